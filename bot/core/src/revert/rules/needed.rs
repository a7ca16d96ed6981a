//! Whether there is still anything for a revert to do.

use crate::{
    model::Span,
    record::{AttemptState, Stage, Tracked},
    revert::{context::RevertContext, rules::Reason},
    world::{CommitStatus, Fetch, Trial},
};

/// Whoever asks to land it after being told has the last word.
pub(super) fn withdrawn(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let is_unanswered = |ended| context.pin.is_some_and(|pin| pin.at <= ended);
    Ok(match &context.reversal.stage {
        Stage::Withdrawn { why } if context.reversal.ended.is_none_or(is_unanswered) => {
            Some(Reason::Withdrawn(why.clone()))
        }
        _ => None,
    })
}

pub(super) fn undone_already(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok((context.trial == Some(&Trial::Empty)).then_some(Reason::UndoneAlready))
}

pub(super) fn error_gone(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    if !context.accusers.is_empty() {
        return Ok(None);
    }
    let mut former = context.world.state.incidents_of(context.reversal);
    let pass = former
        .rfind(|it| it.gone.is_some())
        .and_then(|it| it.gone.as_ref());
    Ok(Some(pass.map_or(Reason::NoLongerBlamed, |pass| {
        Reason::ErrorGone {
            builder: pass.builder.clone(),
        }
    })))
}

pub(super) fn overtaken(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(since_queued(context)?.filter(|it| it.until().is_none()))
}

pub(super) fn ending(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let (Some(revert), reversal) = (context.revert, context.reversal) else {
        return Ok(None);
    };
    let own = reversal.attempts.reverts.present();
    let is_it = |tracked: Option<&Tracked>| tracked.is_some_and(|it| it.pr == revert.pr);
    // Without a trial, landbot has queued a revert that it is no longer after.
    let is_left_over =
        context.trial.is_none() && context.pin.is_some_and(|pin| pin.asker().is_none());
    Ok(match since_queued(context)? {
        None if own.state == AttemptState::Closing && is_it(own.pull.as_ref()) => {
            Some(Reason::Closing)
        }
        None => is_left_over.then_some(Reason::Replaced),
        just_reverted => just_reverted,
    })
}

/// Whether, since it was queued, all that it undoes has gone out by other means, or some has come back with its fix.
fn since_queued(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    /// GitHub may tell of a merge so much later than of its push.
    const LAG: Span = Span::seconds(120);
    let (world, Some(pin)) = (context.world, context.pin) else {
        return Ok(None);
    };
    let (mut gone, mut is_any_left) = (None, false);
    for commit in context.undone()? {
        let (sha, is_back) = match world.status_of(&commit)? {
            CommitStatus::Standing => {
                is_any_left = true;
                continue;
            }
            CommitStatus::Reverted { by } => (by, false),
            CommitStatus::Reapplied { with, .. } => (with, true),
        };
        let landed = world.landed_at(&commit.repo.commit(&sha))?;
        if pin.asker().is_some() && landed.is_none_or(|at| at < pin.at) {
            continue;
        }
        if is_back {
            return Ok(Some(Reason::ReappliedIn(commit, sha)));
        }
        gone = Some(
            match landed.map(|at| at + LAG).filter(|until| world.now < *until) {
                Some(until) => Reason::JustReverted(commit, sha, until),
                None => Reason::RevertedIn(commit, sha),
            },
        );
    }
    Ok(gone.filter(|_| !is_any_left))
}
