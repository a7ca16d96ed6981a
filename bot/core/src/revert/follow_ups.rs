//! The commits that a revert takes out along with the culprit. What protects a culprit protects them.

use super::exemptions;
use crate::{
    model::{CommitRef, Pull, Sha},
    record::Hold,
    revert::context::RevertContext,
    world::{ChangeKind, Fetch},
};

pub(super) struct FollowUp<'a> {
    pub commit: CommitRef,
    pub pull: Option<&'a Pull>,
}

impl FollowUp<'_> {
    pub fn hold<'a>(&self, case: &RevertContext<'a>) -> Option<&'a Hold> {
        case.world.state.hold_on(&self.pull?.pr, case.world.now)
    }
}

impl std::fmt::Display for FollowUp<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.pull {
            Some(pull) => pull.pr.fmt(f),
            None => self.commit.fmt(f),
        }
    }
}

/// All of `undo` but the culprit.
pub(super) fn among<'a>(case: &RevertContext<'a>, undo: &[Sha]) -> Fetch<Vec<FollowUp<'a>>> {
    let culprit = &case.it.commit;
    let others = undo.iter().filter(|sha| **sha != culprit.sha);
    others
        .map(|sha| {
            let commit = culprit.repo.commit(sha);
            let pull = case.world.pull_of(&commit)?;
            Ok(FollowUp { commit, pull })
        })
        .collect()
}

/// Those that `revert` takes out, while it is open.
pub(super) fn of<'a>(case: &RevertContext<'a>, revert: &Pull) -> Fetch<Vec<FollowUp<'a>>> {
    if revert.is_open()
        && let ChangeKind::Revert(undone) = case.world.kind_of_pull(revert)?
    {
        return among(case, &undone);
    }
    Ok(Vec::new())
}

/// Why landbot does not take these out unasked.
pub(super) fn objection(
    case: &RevertContext<'_>,
    follow_ups: &[FollowUp<'_>],
) -> Fetch<Option<String>> {
    let commits = follow_ups.len() + 1;
    if commits > case.policy.revert.max_commits.get() {
        return Ok(Some(format!(
            "with the fixes that failed it takes {commits} commits, which is more than the policy allows"
        )));
    }
    for it in follow_ups {
        if let Some(why) = exemptions::of(case, &it.commit, it.pull)? {
            return Ok(Some(format!(
                "{it}, a fix that failed, would have to go too, and {why}"
            )));
        }
    }
    Ok(None)
}
