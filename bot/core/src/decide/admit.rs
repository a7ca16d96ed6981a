//! The rules that span a repository: reverts first, one landing at a time, and none of what is to be closed.

use std::collections::BTreeSet;

use crate::{
    model::PrRef,
    record::{Action, Intent},
};

/// The intents that may go now, in the order to send them. The rest are decided again afterwards.
/// One that is `held_back` for the time being still rules out a merge of what it closes.
pub fn admit(mut intents: Vec<Intent>, held_back: &[Intent]) -> Vec<Intent> {
    intents.sort_by_key(|intent| match &intent.action {
        Action::Merge(squash) if squash.is_revert => (0, Some(squash.queued)),
        Action::Open(proposal) if proposal.is_revert() => (1, None),
        Action::Merge(squash) => (2, Some(squash.queued)),
        _ => (3, None),
    });
    let closing: BTreeSet<PrRef> = (intents.iter().chain(held_back))
        .filter_map(|intent| match &intent.action {
            Action::Close { pr } => Some(pr.clone()),
            _ => None,
        })
        .collect();
    let mut landing_on = BTreeSet::new();
    intents.retain(|intent| match &intent.action {
        Action::Merge(squash) if closing.contains(&squash.pr) => false,
        Action::Merge(squash) => landing_on.insert(squash.pr.repo.clone()),
        _ => true,
    });
    intents
}
