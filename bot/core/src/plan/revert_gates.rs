//! What a revert must pass before it lands: it is still needed, and what it takes out is not held.

use super::{Wait, WaitKind, gates::Candidate};
use crate::{
    Asked, CommitRef,
    fate::Fate,
    landing::Authority,
    reversal::{Reversal, Stage},
    text::spelling::split_number,
};

pub(super) fn still_needed(it: &Candidate<'_>) -> Asked<Option<Wait>> {
    by_its_reversal(it).map_or_else(|| overtaken(it), |wait| Ok(Some(wait)))
}

fn by_its_reversal(it: &Candidate<'_>) -> Option<Wait> {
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
        Stage::Paused { .. } if it.world.state.halt_of(&it.pull.pr.repo).is_some() => None,
        Stage::Paused { why, until } => Some(Wait::new(WaitKind::Hold, why).until(*until)),
        Stage::Declined { why } if is_unasked => Some(Wait::new(WaitKind::Problem, why)),
        // Another revert came first, and landbot is about to close its own.
        Stage::Reverted { .. } | Stage::Reapplied { .. } | Stage::GivenUp
            if reversal.ended.is_none()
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

/// Since the request, the change has gone out by other means, or has come back with its fix.
fn overtaken(it: &Candidate<'_>) -> Asked<Option<Wait>> {
    let Some(pin) = it.world.state.queued(&it.pull.pr) else {
        return Ok(None);
    };
    for commit in it.world.undone_by(it.pull)? {
        let (verb, sha) = match it.world.fate(&commit)? {
            Fate::Standing => continue,
            Fate::Reverted { by } if is_its_merge(it, &commit.repo.commit(&by))? => continue,
            Fate::Reverted { by } => ("reverted", by),
            Fate::Reapplied { with, .. } => ("reverted, and then reapplied", with),
        };
        let landed = it.world.landed_at(&commit.repo.commit(&sha))?;
        if pin.asker().is_none() || landed.is_some_and(|at| pin.at <= at) {
            let text = format!("{commit} has been {verb} in {sha} since this was queued");
            return Ok(Some(Wait::new(WaitKind::Problem, text)));
        }
    }
    Ok(None)
}

/// GitHub may tell of the push before it tells of the merge, and takes a moment to tie the two.
fn is_its_merge(it: &Candidate<'_>, commit: &CommitRef) -> Asked<bool> {
    let (world, pr) = (it.world, &it.pull.pr);
    let title = world.message_of(commit)?.lines().next().unwrap_or_default();
    Ok(split_number(title).1 == Some(pr.number)
        || world.facts.pull_of.get(commit)?.as_ref() == Some(pr))
}

/// A hold on what goes out counts whoever asks for the revert.
pub(super) fn hold_on_undone(it: &Candidate<'_>) -> Asked<Option<Wait>> {
    let (state, pr) = (it.world.state, &it.pull.pr);
    let reversal = state.reverted_by(pr);
    let mut threads = Vec::new();
    for commit in it.world.undone_by(it.pull)? {
        threads.extend(it.world.threads_of(&commit)?);
    }
    // A paused reversal gives its own reason. One that goes ahead has found the holds on its threads spent.
    let is_minded = |other| match reversal.map(|it| (it, &it.stage)) {
        Some((_, Stage::Paused { .. })) => true,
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
