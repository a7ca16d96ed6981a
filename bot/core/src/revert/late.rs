//! A request to open a pull request can arrive after landbot has taken it for lost.

use super::context::close;
use crate::{
    model::{PrRef, Sha},
    record::{Decision, Outcome, Reversal},
    revert::context::PrKind,
    world::{Fetch, World},
};

/// What to do with the pull request that such a request has opened.
pub enum Late {
    /// It is the outcome of its intent, and its reversal goes on from there.
    Wanted,
    Unwanted(Decision),
}

/// `key` is the intent's, and `pushed` the head that landbot gave `pr`.
pub fn late(world: World<'_>, key: &str, pr: &PrRef, pushed: &Sha) -> Fetch<Late> {
    let state = world.state;
    let under_way = || state.reversals.values().filter(|it| it.ended.is_none());
    let why = match state.outcomes.get(key) {
        Some(Outcome::Opened { pr: first, .. }) => {
            format!("a request of mine reached GitHub late, and opened {first} a second time")
        }
        _ if under_way()
            .any(|it| it.key(PrKind::Revert) == key || it.key(PrKind::Reapply) == key) =>
        {
            return Ok(Late::Wanted);
        }
        _ => "a request of mine reached GitHub late, when this was no longer needed".to_owned(),
    };
    let mut decision = Decision::default();
    // Whoever has pushed to it, queued it or taken it up in a later attempt has a use for it.
    if let Some(pull) = world.pull(pr)?
        && pull.head == *pushed
        && state.queued(pr).is_none()
        && !under_way().flat_map(Reversal::pulls).any(|it| it == pr)
    {
        close(world, pull, &why, &mut decision);
    }
    Ok(Late::Unwanted(decision))
}
