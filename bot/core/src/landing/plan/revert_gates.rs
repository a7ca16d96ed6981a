//! What a revert must pass before it lands: it is still needed, and what it takes out is not held.

use crate::{
    landing::plan::gates::GateContext,
    model::{MergeQueue, Span},
    record::{Authority, Reversal, Stage, Wait, WaitKind},
    world::{CommitStatus, Fetch},
};

pub(super) fn still_needed(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    by_its_reversal(it).map_or_else(|| overtaken(it), |wait| Ok(Some(wait)))
}

fn by_its_reversal(it: &GateContext<'_>) -> Option<Wait> {
    let (state, pr) = (it.world.state, &it.pull.pr);
    let (current, pin) = (state.reverted_by(pr), state.queued(pr));
    // A revert of landbot's that has made way for another stays queued until it is closed.
    let mut former = state
        .reversals
        .values()
        .filter(|reversal| reversal.reverts.contains(pr));
    let reversal = current.or_else(|| former.find(|_| it.pull.author.is_bot()))?;
    let is_unasked = pin.is_some_and(|pin| pin.authority == Authority::Policy);
    match &reversal.stage {
        _ if is_unasked && current.is_none() => Some(Wait::new(
            WaitKind::Hold,
            "another revert has taken its place",
        )),
        // The gate for a pause says so.
        Stage::Waiting { .. } if it.world.state.halt_of(&it.pull.pr.repo).is_some() => None,
        Stage::Waiting { why, until } => Some(Wait::new(WaitKind::Hold, why).until(*until)),
        Stage::Declined { why } if is_unasked => Some(Wait::new(WaitKind::Problem, why)),
        // Another revert came first, and landbot is about to close its own.
        Stage::Reverted { .. } | Stage::Reapplied { .. } | Stage::GivenUp
            if reversal.ended.is_none()
                && it.pull.merge_queue != MergeQueue::Inside
                && reversal.revert.as_ref().is_some_and(|it| it.is_own()) =>
        {
            Some(Wait::new(
                WaitKind::Hold,
                "the change has been reverted by other means",
            ))
        }
        // Whoever asks again after being told has the last word.
        Stage::Withdrawn { why }
            if reversal
                .ended
                .is_none_or(|ended| pin.is_some_and(|pin| pin.at <= ended)) =>
        {
            Some(Wait::new(
                WaitKind::Problem,
                format!("the revert is no longer needed: {why}"),
            ))
        }
        _ => None,
    }
}

/// Since the request, all that it undoes has gone out by other means, or some has come back with its fix.
fn overtaken(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    /// GitHub may tell of a merge so much later than of its push.
    const LAG: Span = Span::seconds(120);
    let (world, pr) = (it.world, &it.pull.pr);
    let Some(pin) = world.state.queued(pr) else {
        return Ok(None);
    };
    let (mut gone, mut is_any_left) = (None, false);
    for commit in world.undone_by(it.pull)? {
        let (sha, is_back) = match world.status_of(&commit)? {
            CommitStatus::Standing => {
                is_any_left = true;
                continue;
            }
            CommitStatus::Reverted { by } => (by, false),
            CommitStatus::Reapplied { with, .. } => (with, true),
        };
        let landed = world.landed_at(&pr.repo.commit(&sha))?;
        if pin.asker().is_some() && landed.is_none_or(|at| at < pin.at) {
            continue;
        }
        if is_back {
            let text = format!("{commit} has been reverted, and then reapplied in {sha}");
            return Ok(Some(Wait::new(WaitKind::Problem, text)));
        }
        let text = format!("{commit} has been reverted in {sha}");
        // That may be this very revert.
        gone = Some(
            match landed.map(|at| at + LAG).filter(|until| world.now < *until) {
                Some(until) => Wait::new(WaitKind::Queue, text).until(Some(until)),
                None => Wait::new(WaitKind::Problem, text),
            },
        );
    }
    Ok(gone.filter(|_| !is_any_left))
}

/// A hold on what goes out counts whoever asks for the revert.
pub(super) fn hold_on_undone(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let (state, pr) = (it.world.state, &it.pull.pr);
    let reversal = state.reverted_by(pr);
    let mut threads = Vec::new();
    for commit in it.world.undone_by(it.pull)? {
        threads.extend(it.world.threads_of(&commit)?);
    }
    // A paused reversal gives its own reason. One that goes ahead has found the holds on its threads spent.
    let is_minded = |other| match reversal.map(|it| (it, &it.stage)) {
        Some((_, Stage::Waiting { .. })) => true,
        Some((it, Stage::Proposed)) => it.threads().any(|own| own == other),
        _ => false,
    };
    let hold = (threads.iter())
        .chain(reversal.into_iter().flat_map(Reversal::threads))
        .filter(|other| *other != pr && !is_minded(*other))
        .find_map(|other| state.hold_on(other, it.world.now));
    Ok(hold.map(|hold| {
        let text = format!("{} is {hold}, which holds this revert too", hold.pr);
        Wait::new(WaitKind::Hold, text).until(Some(hold.until))
    }))
}
