//! Holds a write back while anything that could stop it is unread.

use std::collections::BTreeSet;

use super::decide;
use crate::{
    record::{Action, Intent, Subject},
    world::{Need, Unread, World},
};

/// What `intent`, which the decision about `subject` asked for, has to wait for.
///
/// The subject is decided again, and this time a lookup fails if something unread could change its
/// answer. So a write waits for exactly what its rules read, and no list of that is kept.
pub fn blocker(
    world: World<'_>,
    unread: &BTreeSet<Unread>,
    subject: &Subject,
    intent: &Intent,
) -> Option<Unread> {
    if unread.is_empty() {
        return None;
    }
    let lesser = match &intent.action {
        Action::Open(_) | Action::Merge(_) => None,
        Action::Close { pr } if !unread.iter().any(|it| it.may_be_pause_of(&pr.repo)) => None,
        Action::Label { pr, .. } | Action::Close { pr } => Some(&pr.repo),
        Action::Rebuild(_) | Action::Rerun(_) => Some(intent.action.repo()),
    };
    if let Some(repo) = lesser {
        return unread.iter().find(|it| it.may_be_pause_of(repo)).cloned();
    }
    let needs = match decide(world.minding(unread), subject) {
        Ok(again) if again.intents.iter().any(|it| it.key == intent.key) => return None,
        Ok(_) => Vec::new(),
        Err(needs) => needs.0,
    };
    let missing = needs.into_iter().find_map(|need| match need {
        Need::Unread(unread) => Some(unread),
        _ => None,
    });
    Some(missing.unwrap_or_else(|| Unread::Decision(subject.clone())))
}
