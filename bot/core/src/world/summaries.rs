//! The titles and authors that records keep of the commits that they mention.

use super::World;
use crate::{
    model::CommitRef,
    record::{CommitSummary, Reversal, Stage},
};

impl World<'_> {
    /// One summary for each of `commits`. They are only shown, so no decision waits for them, and what
    /// `known` has of a commit is kept when that has left the branch.
    pub(crate) fn summaries(
        &self,
        known: &[CommitSummary],
        commits: impl IntoIterator<Item = CommitRef>,
    ) -> Vec<CommitSummary> {
        let mut all: Vec<CommitSummary> = Vec::new();
        for commit in commits {
            let read = || {
                let mainline = self.facts.mainlines.get(&commit.repo).ok()?;
                Some(CommitSummary::of(&commit.repo, mainline.get(&commit.sha)?))
            };
            let summary = known.iter().find(|it| it.commit == commit).cloned();
            if let Some(mut summary) = summary.or_else(read)
                && all.iter().all(|it| it.commit != commit)
            {
                if let Some(reversal) = self.state.reversals.get(&commit) {
                    summary.pr = reversal.pr.clone().or(summary.pr);
                    summary.login = reversal.author.clone().or(summary.login);
                }
                all.push(summary);
            }
        }
        all
    }

    /// Those of a change, and of the commit that reverted or reapplied it.
    pub(crate) fn summaries_of(&self, reversal: &Reversal) -> Vec<CommitSummary> {
        let later = match &reversal.stage {
            Stage::Reverted { by: sha, .. } | Stage::Reapplied { with: sha } => Some(sha),
            _ => None,
        };
        let later = later.map(|sha| reversal.commit.repo.commit(sha));
        let commits = [reversal.commit.clone()].into_iter().chain(later);
        self.summaries(&reversal.summaries, commits)
    }
}
