//! `/landbot hold`, `fixing`, `not-me` and `release`.

use std::{collections::BTreeSet, mem::discriminant};

use super::topic::Topic;
use crate::{
    command::{Answer, Call, Reception},
    model::{CommitRef, Login, MergeQueue, PrRef, Span, Status, Target, stamp},
    record::{BlameResponse, Decision, Hold, HoldKind, Incident, Place, Record, Reversal},
    text::{list, prose},
    view::{dispute, landing::does_not_stop},
    world::{CommitStatus, Fetch, World},
};

/// The landed commit that a change is or reverts, and the errors that it is blamed or suspected for.
pub(super) struct Accused<'a> {
    pub commit: CommitRef,
    pub incidents: Vec<&'a Incident>,
    pr: Option<&'a PrRef>,
    author: Option<&'a Login>,
}

pub(super) fn accused<'a>(world: World<'a>, topic: &Topic<'a>) -> Fetch<Option<Accused<'a>>> {
    let (state, pr) = (world.state, topic.pull().map(|pull| &pull.pr));
    let (commit, pr, author) = match topic.landed() {
        Some(commit) => {
            // landbot's own reapply is the work of whoever wrote the original.
            let author = state.reversal_of(&commit).and_then(|it| it.author.as_ref());
            (commit, pr, author.or(topic.author()))
        }
        None => {
            let Some(it) = pr.and_then(|pr| state.reverted_by(pr)) else {
                return Ok(None);
            };
            (it.commit.clone(), it.pr.as_ref(), it.author.as_ref())
        }
    };
    // A pull request may have landed as several commits, and any of them may be the one in question.
    let commits: Vec<CommitRef> = (world.commits_of_change(&commit)?.iter())
        .map(|sha| commit.repo.commit(sha))
        .collect();
    let named = |it: &Incident| {
        it.culprit()
            .map_or_else(|| it.suspects(), |culprit| vec![culprit])
    };
    let mut all_named = state
        .incidents
        .values()
        .filter(|it| it.is_red())
        .flat_map(named);
    let commit = all_named.find(|it| commits.contains(it)).unwrap_or(commit);
    let names_it = |it: &&Incident| named(it).contains(&commit);
    let incidents = state
        .incidents
        .values()
        .filter(|it| it.is_red())
        .filter(names_it)
        .collect();
    Ok(Some(Accused {
        commit,
        incidents,
        pr,
        author,
    }))
}

/// The kind of a hold, its length and its reason.
type Asked = (HoldKind, Span, String);

/// `None` if the caller may not hold this change.
pub(super) fn hold(
    call: &Call<'_>,
    topic: &Topic<'_>,
    asked: Asked,
    decision: &mut Decision,
) -> Fetch<Option<Answer>> {
    let topic = topic.in_its_place(call.world)?;
    let mut answer = set_hold(call, &topic, asked, decision)?;
    if let Some(answer) = answer.as_mut().filter(|it| it.reception == Reception::Done)
        && let Some(pr) = past_holding(call.world, &topic)?
    {
        answer.text = format!(
            "{}\n\nThe rest applies only if someone removes it. {}",
            does_not_stop(pr),
            answer.text
        );
    }
    Ok(answer)
}

/// Whichever of a pull request and the revert of a change is in GitHub's merge queue.
fn past_holding<'a>(world: World<'a>, topic: &Topic<'a>) -> Fetch<Option<&'a PrRef>> {
    let reversal = topic.landed().and_then(|it| world.state.reversal_of(&it));
    let held = match reversal.and_then(|it| it.revert()) {
        Some(revert) => world.pull(&revert.pr)?,
        None => topic.pull(),
    };
    Ok(held
        .filter(|it| it.is_open() && it.merge_queue == MergeQueue::Inside)
        .map(|it| &it.pr))
}

fn set_hold(
    call: &Call<'_>,
    topic: &Topic<'_>,
    (kind, span, reason): Asked,
    decision: &mut Decision,
) -> Fetch<Option<Answer>> {
    let Call {
        world,
        by,
        can_write,
        ..
    } = *call;
    let accused = accused(world, topic)?.filter(|it| !it.incidents.is_empty());
    let refuse = |why: &str| Ok(Some(Answer::refused(why)));
    let mut hold = Hold {
        on: topic.target(),
        by: by.clone(),
        until: world.now + span,
        reason,
        kind,
    };
    let is_reverted = match &accused {
        Some(it) => world.status_of(&it.commit)? != CommitStatus::Standing,
        None => false,
    };
    let afterwards = match &accused {
        Some(it) => dispute::after_the_hold(world, &it.commit)?,
        None => String::new(),
    };
    let (is_plain, mut asked) = (hold.kind == HoldKind::Hold, String::new());
    match accused {
        _ if can_write && is_plain => {
            let standing = world.state.hold_on(hold.on.clone(), world.now);
            if let Some(standing) = standing.filter(|it| it.by != *by && it.until > hold.until) {
                return add_to(call, standing, hold, decision).map(Some);
            }
        }
        None if !is_plain && (can_write || topic.author() == Some(by)) => {
            return refuse(
                "This change is not blamed for a build that is failing now, so there is nothing to answer. To delay a merge or a revert, a committer can comment `/landbot hold 2h`.",
            );
        }
        Some(accused) if can_write || accused.author == Some(by) => {
            if is_reverted && hold.kind != HoldKind::NotMe {
                return refuse("This change is reverted already.");
            }
            if let Some(why) = objection(call, &accused, &hold.kind)? {
                return refuse(&why);
            }
            hold.until = hold
                .until
                .min(world.now + world.policy(hold.on.repo()).revert.fix_wait);
            hold.on =
                (accused.pr).map_or_else(|| Target::Commit(accused.commit.clone()), Target::from);
            record_response(world, &accused, &hold, decision);
            if hold.kind == HoldKind::NotMe {
                asked = ask_who_is_right(world, &accused, &hold, decision)?;
            }
            if let Some(standing) = world.state.hold_on(hold.on.clone(), world.now) {
                return add_to(call, standing, hold, decision).map(Some);
            }
        }
        _ => return Ok(None),
    }
    let held = format!("Held until {}", stamp(hold.until));
    let answer = match hold.kind {
        HoldKind::Hold => format!(
            "{held}{}. I will not {} this before then. To end the hold sooner, comment `/landbot release`.",
            if hold.until < world.now + span {
                ", which is the longest hold for someone without write access"
            } else {
                ""
            },
            if topic.landed().is_some() {
                "revert"
            } else {
                "merge"
            },
        ),
        HoldKind::Fixing(None) => format!("{held}, to give time for the fix. {afterwards}"),
        HoldKind::Fixing(Some(ref fix)) => format!(
            "{held}, to give time for the fix. {afterwards} The hold ends sooner if {fix} is closed, or lands and does not help."
        ),
        HoldKind::NotMe if is_reverted => format!("Noted, but it is reverted already. {asked}"),
        HoldKind::NotMe => format!("{held}. {afterwards} {asked}"),
    };
    decision.records.push(Record::Hold(hold));
    Ok(Some(Answer::done(answer)))
}

/// Joins `hold` to one that stands, so that neither ends sooner or more easily than it would alone.
fn add_to(call: &Call<'_>, standing: &Hold, hold: Hold, decision: &mut Decision) -> Fetch<Answer> {
    let mut joined = standing.clone();
    joined.until = standing.until.max(hold.until);
    // The wait for a named fix can end early.
    if matches!(standing.kind, HoldKind::Fixing(Some(_))) {
        (joined.kind, joined.reason) = (hold.kind, hold.reason);
    }
    // Its holder can release it, even without write access.
    if call.can_write && !call.world.can_write(hold.on.repo(), &standing.by)? {
        joined.by = hold.by;
    }
    let answer = format!(
        "Noted. This had a hold already, and is now {}.",
        prose(&joined.to_string())
    );
    decision.records.push(Record::Hold(joined));
    Ok(Answer::done(answer))
}

/// An author gets one plea of any kind for an incident, and `fixing` and `not-me` each work once.
fn objection(call: &Call<'_>, accused: &Accused<'_>, kind: &HoldKind) -> Fetch<Option<String>> {
    let world = call.world;
    let mut responses = accused.incidents.iter().flat_map(|it| &it.responses);
    let is_repeat = |response: &&BlameResponse| {
        response.commit == accused.commit
            && (discriminant(&response.kind) == discriminant(kind)
                || (!call.can_write && response.by == *call.by))
    };
    if let Some(response) = responses.find(is_repeat) {
        return Ok(Some(format!(
            "I have done nothing: delaying a revert this way works once for each breakage, and {} did that at {}. For more time, a committer can comment `/landbot hold 2h`.",
            response.by,
            stamp(response.at)
        )));
    }
    let HoldKind::Fixing(Some(fix)) = kind else {
        return Ok(None);
    };
    let pull = if world.watches(&fix.repo) {
        world.pull(fix)?
    } else {
        None
    };
    Ok(match pull.map(|pull| &pull.status) {
        None => Some(format!(
            "{fix} is not a pull request in a repository that I work on."
        )),
        Some(Status::Closed) => Some(format!("{fix} is closed, so it cannot be the fix.")),
        _ if Some(fix) == accused.pr => Some("A change cannot be its own fix.".to_owned()),
        _ => None,
    })
}

fn record_response(world: World<'_>, accused: &Accused<'_>, hold: &Hold, decision: &mut Decision) {
    for incident in &accused.incidents {
        let mut incident = (*incident).clone();
        incident.responses.push(BlameResponse {
            commit: accused.commit.clone(),
            by: hold.by.clone(),
            at: world.now,
            kind: hold.kind.clone(),
            reason: hold.reason.clone(),
        });
        decision.records.push(Record::Incident(Box::new(incident)));
    }
}

/// Puts a dispute to the maintainers and to whoever merged the change. Returns a sentence that says so.
fn ask_who_is_right(
    world: World<'_>,
    accused: &Accused<'_>,
    hold: &Hold,
    decision: &mut Decision,
) -> Fetch<String> {
    let (commit, incident) = (&accused.commit, accused.incidents[0]);
    let merger = world
        .pull_of(commit)?
        .and_then(|pull| pull.merge()?.by.as_ref());
    let policy = world.policy(&commit.repo);
    let asked = policy
        .maintainers
        .iter()
        .chain(merger)
        .chain(world.state.lander_of(accused.pr));
    let asked = BTreeSet::from_iter(asked.filter(|who| **who != hold.by && !who.is_bot()));
    let asked = Vec::from_iter(asked);
    decision.notify(
        Place::of(commit, accused.pr),
        dispute::name(incident),
        dispute::question(world, (incident, commit), hold, &asked)?,
    );
    Ok(match list(asked).as_str() {
        "" => "I have notified nobody, because I know of no other maintainer. For a second opinion, mention someone here.".to_owned(),
        people => format!("I have asked {people} to look."),
    })
}

/// A hold on a change and one on a revert of it do the same, so this ends all. `None` if they are others'.
pub(super) fn release(
    call: &Call<'_>,
    topic: &Topic<'_>,
    decision: &mut Decision,
) -> Fetch<Option<Answer>> {
    let (state, now) = (call.world.state, call.world.now);
    let topic = topic.in_its_place(call.world)?;
    let is_of_it = |it: &&Reversal| match &topic {
        Topic::Pull(pull) => {
            it.pr.as_ref() == Some(&pull.pr) || it.revert().is_some_and(|it| it.pr == pull.pr)
        }
        Topic::Pushed(commit) => it.includes(commit),
    };
    let mut targets = BTreeSet::from([topic.target()]);
    targets.extend(
        state
            .reversals
            .values()
            .filter(is_of_it)
            .flat_map(Reversal::hold_targets),
    );
    let holds = targets.into_iter().filter_map(|on| state.hold_on(on, now));
    for hold in holds.filter(|hold| call.can_write || hold.by == *call.by) {
        decision.records.push(Record::Hold(Hold {
            until: now,
            ..hold.clone()
        }));
    }
    Ok(match decision.records.is_empty() {
        false => Some(Answer::done("Released: the hold has ended.")),
        true => call.can_write.then(|| match topic {
            Topic::Pull(_) => Answer::refused("There is no hold on this pull request."),
            Topic::Pushed(_) => Answer::refused("There is no hold on this commit."),
        }),
    })
}
