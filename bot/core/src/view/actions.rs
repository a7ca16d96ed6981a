//! What a person can do about an incident, for a surface that offers it as buttons.

use super::summary;
use crate::{
    model::{PrRef, Sha},
    record::{Incident, Stage},
    world::State,
};

/// A command on offer. It holds all that the command needs, so choosing it means what the person saw.
#[derive(Clone, Debug, PartialEq)]
pub enum OfferedAction {
    /// `/landbot hold` on this pull request, which holds the revert.
    Hold(PrRef),
    /// `/landbot land` on this revert, at this head.
    Land(PrRef, Sha),
}

/// The actions on offer, which are none unless a revert of the incident's culprit is going ahead.
pub fn actions(state: &State, incident: &Incident) -> Vec<OfferedAction> {
    let reversal = summary::reversal(state, incident);
    let Some(reversal) = reversal.filter(|reversal| reversal.stage == Stage::Proposed) else {
        return Vec::new();
    };
    let revert = reversal.revert();
    // An author without write access may hold only their own change.
    let held = reversal.pr.as_ref().or(revert.map(|revert| &revert.pr));
    // A revert that landbot itself has queued may be waiting for proof, which a committer's word replaces.
    let is_asked_for = |pr| state.queued(pr).is_some_and(|pin| pin.asker().is_some());
    // What anyone else has pushed needs to be looked at on GitHub.
    let landed = revert
        .filter(|revert| revert.pushed.as_ref() == Some(&revert.head) && !is_asked_for(&revert.pr));
    let land = landed.map(|revert| OfferedAction::Land(revert.pr.clone(), revert.head.clone()));
    held.cloned()
        .map(OfferedAction::Hold)
        .into_iter()
        .chain(land)
        .collect()
}
