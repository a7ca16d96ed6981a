//! A request to open a pull request can arrive after landbot has taken it for lost.

use super::attempts::closing;
use crate::{
    model::{PrRef, Sha},
    record::{Intent, Outcome, PrKind, Reversal},
    revert::step::CloseReason,
    world::{Fetch, World},
};

fn under_way<'a>(world: World<'a>) -> impl Iterator<Item = &'a Reversal> {
    world
        .state
        .reversals
        .values()
        .filter(|it| it.ended.is_none())
}

/// The pull request that the intent with `key` is known to have opened.
fn opened_by<'a>(world: World<'a>, key: &str) -> Option<&'a PrRef> {
    match world.state.outcomes.get(key)? {
        Outcome::Opened { pr, .. } => Some(pr),
        _ => None,
    }
}

/// Whether an attempt still waits for the pull request of the intent with `key`.
pub(crate) fn is_awaited(world: World<'_>, key: &str) -> bool {
    let is_its =
        |it: &Reversal| it.open_key(PrKind::Revert) == key || it.open_key(PrKind::Reapply) == key;
    opened_by(world, key).is_none() && under_way(world).any(is_its)
}

/// The write that closes one that nothing waits for. Whoever has pushed to it, queued it or taken it up has a use for it.
pub(crate) fn closing_of(
    world: World<'_>,
    key: &str,
    pr: &PrRef,
    pushed: &Sha,
) -> Fetch<Option<(Intent, CloseReason)>> {
    let is_useless = world
        .pull(pr)?
        .is_some_and(|pull| pull.is_open() && pull.head == *pushed)
        && world.state.queued(pr).is_none()
        && !under_way(world)
            .flat_map(Reversal::pulls)
            .any(|it| it == pr);
    let why = CloseReason::OpenedLate(opened_by(world, key).cloned());
    Ok(closing(world, pr)
        .filter(|_| is_useless)
        .map(|intent| (intent, why)))
}
