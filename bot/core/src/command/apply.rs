//! Checks who gave a command, and turns it into records and a reply.

use super::{Command, Said, Unreadable, grammar, land};
use crate::{
    Asked, CommitRef, World,
    decision::Decision,
    fate::Fate,
    landing::{self, Pin, Progress},
    plan::{self, Request},
    policy::Mode,
    pull::{MergeQueue, Pull},
    reversal::{Reversal, Word},
    state::{Hold, Record},
    text::mention,
    time::stamp,
};

pub fn apply(world: World<'_>, said: &Said) -> Asked<Decision> {
    let mut decision = Decision::default();
    let Some(command) =
        grammar::parse(&said.text).filter(|_| !said.by.is_bot() && world.watches(&said.on.repo))
    else {
        return Ok(decision);
    };
    let Some(pull) = world.pull(&said.on)? else {
        return Ok(decision);
    };
    let can_write = world.can_write(&said.on.repo, &said.by)?;
    let is_author = said.by == pull.author;
    let reply = match command {
        _ if said.in_review => {
            "I take commands only from comments, not from reviews. Please say it again in one."
                .to_owned()
        }
        Err(Unreadable(why)) => why,
        Ok(Command::Help) => format!("\n\n{}", grammar::help()),
        Ok(Command::Plan) => {
            let plan = plan::plan(world, &Request::of(&pull.pr))?.unwrap_or_default();
            format!("\n\n{}", landing::words::steps(&plan, |step| step.queued))
        }
        Ok(Command::Cancel) if is_author => cancel(world, said, pull, &mut decision),
        Ok(_) if !can_write => format!(
            "That needs write access to {}. Ask a committer to comment it for you.",
            said.on.repo
        ),
        Ok(Command::Cancel) => cancel(world, said, pull, &mut decision),
        Ok(Command::Land { with, after }) => {
            land::land(world, said, pull, &with, &after, &mut decision)?
        }
        Ok(Command::SkipSoak { .. }) => land::skip_soak(world, said, pull, &mut decision)?,
        Ok(Command::Hold { span, reason }) => {
            let until = world.now + span;
            decision.records.push(Record::Hold(Hold {
                pr: pull.pr.clone(),
                by: said.by.clone(),
                until,
                reason,
            }));
            format!(
                "Held until {}. `/landbot release` ends it sooner.",
                stamp(until)
            )
        }
        Ok(Command::Release) => match world.state.hold_on(&pull.pr, world.now) {
            Some(hold) => {
                decision.records.push(Record::Hold(Hold {
                    until: world.now,
                    ..hold.clone()
                }));
                "Released.".to_owned()
            }
            None => "There is no hold on this pull request.".to_owned(),
        },
        Ok(Command::Revert { reason }) => revert(
            world,
            pull,
            Word {
                by: said.by.clone(),
                reason,
            },
            &mut decision,
        )?,
        Ok(Command::Reapply { unchanged }) => reapply(world, said, pull, unchanged, &mut decision)?,
    };
    // Someone without write access gets one comment on a pull request, however much they say.
    let name = if can_write {
        format!("reply:{}", said.id)
    } else {
        format!("reply-to:{}", said.by)
    };
    decision.notify(
        &said.on,
        name,
        format!("{}{reply}", mention([Some(&said.by)])),
    );
    Ok(decision)
}

/// Cancelling a step that has stopped forgets the order that was asked for it.
fn cancel(world: World<'_>, said: &Said, pull: &Pull, decision: &mut Decision) -> String {
    let can_cancel = |pin: &Pin| matches!(pin.progress, Progress::Waiting | Progress::Stopped(_));
    for landing in world
        .state
        .landings
        .values()
        .filter(|landing| landing.pins.get(&pull.pr).is_some_and(can_cancel))
    {
        let mut landing = landing.clone();
        landing
            .pins
            .entry(pull.pr.clone())
            .and_modify(|pin| pin.progress = Progress::Cancelled(said.by.clone()));
        decision.records.push(Record::Landing(Box::new(landing)));
    }
    match pull.merge_queue {
        _ if decision.records.is_empty() => "This pull request is not queued.".to_owned(),
        MergeQueue::Inside => format!("Cancelled. {}", landing::words::STILL_ENQUEUED),
        MergeQueue::Off | MergeQueue::Outside => "Cancelled.".to_owned(),
    }
}

/// The commit that carries a landed pull request's change now, or why there is none to work on.
fn landed(world: World<'_>, pull: &Pull) -> Asked<Result<CommitRef, &'static str>> {
    let repo = &pull.pr.repo;
    let Some(merge) = pull.merge() else {
        return Ok(Err("This pull request has not landed."));
    };
    Ok(if world.policy(repo).revert.mode == Mode::Observe {
        Err("On this repository I only observe, and open no reverts or reapplies.")
    } else if world.mainline(repo)?.position(&merge.commit).is_none() {
        Err("Its commit is not among the recent ones of the branch that I watch.")
    } else {
        Ok(world.latest_form(&repo.commit(&merge.commit))?.0)
    })
}

fn revert(world: World<'_>, pull: &Pull, word: Word, decision: &mut Decision) -> Asked<String> {
    let commit = match landed(world, pull)? {
        Ok(commit) => commit,
        Err(why) => return Ok(why.to_owned()),
    };
    if let Fate::Reverted { by } = world.fate(&commit)? {
        return Ok(format!("It was reverted already, in {by}."));
    }
    let mut reversal = Reversal::under_way(world, &commit);
    reversal.ask_revert(word);
    decision.records.push(reversal.into());
    Ok(format!(
        "I will open a revert of {}, unless one is open already.",
        commit.sha
    ))
}

fn reapply(
    world: World<'_>,
    said: &Said,
    pull: &Pull,
    unchanged: bool,
    decision: &mut Decision,
) -> Asked<String> {
    // The word may be given on the original or on its reapply.
    let on_reapply = world
        .state
        .reapplied_by(&pull.pr)
        .find(|it| it.ended.is_none())
        .map(|it| Ok(it.commit.clone()));
    let commit = match on_reapply.map_or_else(|| landed(world, pull), Ok)? {
        Ok(commit) => commit,
        Err(why) => return Ok(why.to_owned()),
    };
    if !matches!(world.fate(&commit)?, Fate::Reverted { .. }) {
        return Ok("This change is not reverted.".to_owned());
    }
    let mut reversal = Reversal::under_way(world, &commit);
    reversal.ask_reapply(Word {
        by: said.by.clone(),
        reason: String::new(),
    });
    reversal.may_return_unchanged |= unchanged;
    let reply = match &reversal.reapply {
        Some(reapply) if unchanged => format!(
            "{} may land with no fix, once it is ready and approved.",
            reapply.pr
        ),
        Some(reapply) => format!("{} reapplies it.", reapply.pr),
        None => "I will open a reapply, or say here how to make one if it conflicts.".to_owned(),
    };
    decision.records.push(reversal.into());
    Ok(reply)
}
