//! When landbot closes its open revert to make a new one.

use super::{
    context::RevertContext,
    rules::{self, Waiver},
    step::CloseReason,
};
use crate::{
    model::{Pull, Target},
    record::Progress,
    world::Fetch,
};

pub(super) fn reason_to_replace(
    context: &RevertContext<'_>,
    revert: &Pull,
) -> Fetch<Option<CloseReason>> {
    if is_in_peoples_hands(context, revert) {
        return Ok(None);
    }
    if let Some(dropped) = context.world.dropped_base(revert)? {
        return Ok(Some(CloseReason::BaseDropped(dropped.clone())));
    }
    Ok(is_outgrown(context)?.then_some(CloseReason::Outgrown))
}

/// Whether someone has done something to the revert that a new one would lose.
fn is_in_peoples_hands(context: &RevertContext<'_>, revert: &Pull) -> bool {
    let reversal = context.reversal;
    let is_as_opened = (reversal.revert()).is_some_and(|it| it.pushed.as_ref() == Some(&it.head));
    let landings = context.world.state.landings.values();
    let mut pins = landings.filter_map(|it| it.pins.get(&revert.pr));
    // Unless the revert was asked for, a cancel passes to the new one.
    let is_cancelled = reversal.requested.is_some()
        && pins.any(|it| matches!(it.progress, Progress::Cancelled(_)));
    !is_as_opened
        || context.waivers.contains(&Waiver::Land)
        || is_cancelled
        || (revert.reviews.iter()).any(|it| it.can_write && !it.approves)
}

/// Whether a failed fix has landed since landbot opened its revert, and may be taken out too.
fn is_outgrown(context: &RevertContext<'_>) -> Fetch<bool> {
    let undone = context.undone()?;
    let mut undo = context.undo.iter().map(|sha| context.repo().commit(sha));
    if undone.is_empty()
        || undo.all(|it| undone.contains(&it) || context.reversal.includes(&it))
        || rules::of_opening_cap(context).is_some()
    {
        return Ok(false);
    }
    for sha in &context.undo {
        let commit = context.repo().commit(sha);
        let pull = context.world.pull_of(&commit)?;
        let is_own = context.reversal.includes(&commit);
        let on = pull.map_or(Target::Commit(commit), |it| Target::from(&it.pr));
        if !is_own && context.world.hold_on(on)?.is_some() {
            return Ok(false);
        }
    }
    Ok(rules::of_follow_ups(context)?.is_none())
}
