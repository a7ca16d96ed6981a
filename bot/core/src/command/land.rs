//! `/landbot land` pins each pull request as the committer saw it, and `/landbot cancel` lets go.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    command::{Answer, Call, CommandMessage, Via},
    landing::{self, dead_end, plan},
    model::{MergeQueue, PrRef, PrSpec, Pull, Status},
    record::{Authority, Decision, Landing, Pin, Plan, Progress, Record, Request, WaitKind},
    text::{
        links::{self, Relation},
        prose,
    },
    view::{landing::does_not_stop, queued},
    world::{CHECKS_TO_START, Fetch, World},
};

pub(super) fn land(
    call: &Call<'_>,
    pull: &Pull,
    with: &[PrSpec],
    after: &[PrSpec],
    decision: &mut Decision,
) -> Fetch<Answer> {
    let world = call.world;
    if matches!(&call.said.via, Via::Discord { head: Some(head), .. } if *head != pull.head) {
        return refuse(&format!(
            "{} has changed since that message was written. Look at it on GitHub, and comment `/landbot land` there",
            pull.pr
        ));
    }
    let resolve = |specs: &[PrSpec]| {
        specs
            .iter()
            .map(|spec| spec.seen_from(&pull.pr.repo))
            .collect()
    };
    let request = Request {
        root: pull.pr.clone(),
        with: resolve(with),
        after: resolve(after),
    };
    for pr in request.with.iter().chain(&request.after) {
        match world.pull(pr)? {
            None => return refuse(&format!("{pr} is not a pull request")),
            Some(pull) if pull.status == Status::Closed => {
                return refuse(&format!("{pr} is closed"));
            }
            Some(pull)
                if pull.is_open() && request.with.contains(pr) && !world.watches(&pr.repo) =>
            {
                return refuse(&format!("I do not work on {}", pr.repo));
            }
            Some(_) => {}
        }
    }
    let declared = links::read(&pull.pr, &pull.body)
        .links
        .into_iter()
        .filter(|link| link.relation == Relation::Declared);
    let mut wanted: BTreeSet<PrRef> = declared
        .map(|link| link.to)
        .filter(|pr| world.watches(&pr.repo))
        .collect();
    wanted.extend(request.with.iter().cloned().chain([pull.pr.clone()]));
    queue(
        call,
        pull,
        Asking {
            request,
            wanted,
            skips_soak: false,
        },
        decision,
    )
}

pub(super) fn skip_soak(call: &Call<'_>, pull: &Pull, decision: &mut Decision) -> Fetch<Answer> {
    let asking = Asking {
        request: Request::of(&pull.pr),
        wanted: BTreeSet::from([pull.pr.clone()]),
        skips_soak: true,
    };
    queue(call, pull, asking, decision)
}

struct Asking {
    request: Request,
    /// What this command asks to land. Any other member of the request is only waited for.
    wanted: BTreeSet<PrRef>,
    skips_soak: bool,
}

fn refuse(why: &str) -> Fetch<Answer> {
    Ok(Answer::refused(format!(
        "I have not queued this: {}.",
        prose(why)
    )))
}

/// Asking again after a stop must not drop the order that was asked for before. Only `cancel` does.
fn inherit_ties(world: World<'_>, request: &mut Request) -> Fetch<()> {
    let Some(earlier) = landing::earlier_request(world, &request.root) else {
        return Ok(());
    };
    for (ties, before) in [
        (&mut request.with, &earlier.with),
        (&mut request.after, &earlier.after),
    ] {
        for pr in before {
            if !ties.contains(pr)
                && world
                    .pull(pr)?
                    .is_some_and(|pull| pull.status != Status::Closed)
            {
                ties.push(pr.clone());
            }
        }
    }
    Ok(())
}

fn queue(call: &Call<'_>, root: &Pull, asking: Asking, decision: &mut Decision) -> Fetch<Answer> {
    let Call {
        world, said, by, ..
    } = *call;
    let Asking {
        mut request,
        wanted,
        skips_soak,
    } = asking;
    match root.status {
        Status::Open => {}
        Status::Closed => return refuse("it is closed"),
        Status::Merged(_) => return refuse("it has landed already"),
    }
    inherit_ties(world, &mut request)?;
    let plan = plan_in_landbots_place(world, &request, &wanted)?;

    let mut pins = BTreeMap::new();
    for pr in &wanted {
        let Some(pull) = world.pull(pr)?.filter(|pull| pull.is_open()) else {
            continue;
        };
        if !world.can_write(&pr.repo, by)? {
            return refuse(&format!("landing {pr} needs write access to {}", pr.repo));
        }
        let dead_end = plan
            .step(pr)
            .and_then(|step| dead_end(step, pull))
            .filter(|wait| !skips_soak || wait.kind != WaitKind::SoakTimeout);
        if let Some(wait) = dead_end {
            return refuse(&format!("{pr} cannot land, because {}", wait.text));
        }
        if let Some(why) = unseen(world, said, pull)? {
            return refuse(&why);
        }
        if said.on.pr() != Some(pr) && is_cancelled_since(world, pr, said) {
            return refuse(&format!(
                "{pr} was cancelled after you commented. If it should still land, repeat the command"
            ));
        }
        let pin = Pin::new(pull, Authority::Command(by.clone()), said.at);
        pins.insert(
            pr.clone(),
            Pin {
                soak_skipped_by: skips_soak.then(|| by.clone()),
                lands_unchecked: is_repeated_without_checks(world, said, pull),
                ..pin
            },
        );
    }

    let landing = Landing::taking_over(world, request, pins, decision);
    let reply = queued::answer(world, &plan, &landing.pins);
    decision.records.push(Record::Landing(Box::new(landing)));
    Ok(Answer::done(reply))
}

/// Commands on one pull request are applied in order. One on another may be read later than a `cancel`
/// that followed it, and must not undo that.
fn is_cancelled_since(world: World<'_>, pr: &PrRef, said: &CommandMessage) -> bool {
    let mut pins = (world.state.landings.values()).filter_map(|it| it.pins.get(pr));
    world.state.queued(pr).is_none() && pins.any(|pin| pin.cancel_given >= Some(said.at))
}

/// A committer's request replaces landbot's own, so the rules that hold back only landbot are not for it.
fn plan_in_landbots_place(
    world: World<'_>,
    request: &Request,
    wanted: &BTreeSet<PrRef>,
) -> Fetch<Plan> {
    let is_replaced = |pr: &PrRef, pin: &Pin| wanted.contains(pr) && pin.asker().is_none();
    let mut state = Cow::Borrowed(world.state);
    if (wanted.iter()).any(|pr| world.state.queued(pr).is_some_and(|it| is_replaced(pr, it))) {
        for landing in state.to_mut().landings.values_mut() {
            landing.pins.retain(|pr, pin| !is_replaced(pr, pin));
        }
    }
    let mut world = world;
    world.state = &state;
    world.commanded = Some(wanted);
    Ok(plan::plan(world, request)?.unwrap_or_default())
}

/// Whether the command comes after landbot has said that no check has started on this head.
fn is_repeated_without_checks(world: World<'_>, said: &CommandMessage, pull: &Pull) -> bool {
    let earlier = world
        .state
        .queued(&pull.pr)
        .filter(|pin| pin.head == pull.head);
    !(pull.checks.iter()).any(|check| world.policy(&pull.pr.repo).requires(check))
        && earlier.is_some_and(|pin| pin.lands_unchecked || pin.at + CHECKS_TO_START <= said.at)
}

/// A comment names no head, so what the committer saw is whatever provably stood before it. GitHub's
/// times are whole seconds, and a change in the comment's own second may have come after it.
fn unseen(world: World<'_>, said: &CommandMessage, pull: &Pull) -> Fetch<Option<String>> {
    let Some(pushes) = world.head_pushes(pull)? else {
        return Ok(Some(format!(
            "I cannot read the pushes to the branch of {}, so I cannot tell which commit you saw",
            pull.pr
        )));
    };
    let Some(push) = pushes.last().filter(|push| push.after == pull.head) else {
        return Ok(Some(format!(
            "GitHub lists no push of the latest commit of {}, so I cannot tell whether you saw it. \
             Repeat the command in a minute. If I refuse again, the branch needs a new push",
            pull.pr
        )));
    };
    let change = if push.at >= said.at {
        "was pushed to"
    } else if pull.edited.is_some_and(|edited| edited >= said.at) {
        "was edited"
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "{} {change} after your comment, or in the same second, so you may not have seen that. Look at it again, and repeat the command",
        pull.pr
    )))
}

/// Cancelling a step that has stopped forgets the order that was asked for it.
pub(super) fn cancel(call: &Call<'_>, pull: &Pull, decision: &mut Decision) -> Answer {
    let Call { world, by, .. } = *call;
    if pull.merge().is_some() && world.state.queued(&pull.pr).is_some() {
        return Answer::refused(
            "Too late: it has landed. To revert it, a committer can comment `/landbot revert`.",
        );
    }
    let can_cancel = |pin: &Pin| matches!(pin.progress, Progress::Waiting | Progress::Stopped(_));
    for landing in world
        .state
        .landings
        .values()
        .filter(|landing| landing.pins.get(&pull.pr).is_some_and(can_cancel))
    {
        let mut landing = landing.clone();
        landing.pins.entry(pull.pr.clone()).and_modify(|pin| {
            pin.progress = Progress::Cancelled(by.clone());
            pin.cancelled = Some(world.now);
            pin.cancel_given = Some(call.said.at);
            pin.may_requeue = false;
        });
        decision.records.push(Record::Landing(Box::new(landing)));
    }
    match pull.merge_queue {
        _ if decision.records.is_empty() => {
            Answer::refused("This pull request is not queued, so there is nothing to cancel.")
        }
        MergeQueue::Inside => Answer::done(format!(
            "{} If someone does, I will not put it back.",
            does_not_stop(&pull.pr)
        )),
        MergeQueue::Off | MergeQueue::Outside => {
            Answer::done("Cancelled. To queue it again, a committer can comment `/landbot land`.")
        }
    }
}
