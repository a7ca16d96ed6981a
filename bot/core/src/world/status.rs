//! What became of a landed commit. Messages suggest where to look, and diffs decide.

use crate::{
    model::{CommitRef, PrRef, Pull, RepoName, Sha},
    record::Reversal,
    text::spelling,
    world::{Change, Fetch, World},
};

#[derive(Clone, Debug, PartialEq)]
pub enum CommitStatus {
    Standing,
    Reverted { by: Sha },
    Reapplied { reverted_by: Sha, with: Sha },
}

/// What a change is, going by its diff.
#[derive(Clone, Debug, PartialEq)]
pub enum ChangeKind {
    Ordinary,
    /// It exactly undoes these commits, newest first.
    Revert(Vec<Sha>),
    /// It exactly undoes a revert. That needs review like any other change.
    Reapply,
}

/// Bounds every walk along a chain of reverts and reapplies.
const LONGEST_CHAIN: usize = 16;

impl World<'_> {
    fn undoes(&self, change: Change, message: &str) -> Fetch<&Vec<Sha>> {
        let mainline = self.mainline(change.repo())?;
        let named = match &change {
            Change::Landed(commit) => mainline.named_by(&commit.repo, &commit.sha).to_vec(),
            Change::Proposed(..) => mainline.named_in(change.repo(), message),
        };
        self.facts.undoes.get(&(change, named))
    }

    pub(crate) fn message_of(&self, commit: &CommitRef) -> Fetch<&str> {
        Ok(self
            .mainline(&commit.repo)?
            .get(&commit.sha)
            .map_or("", |commit| &commit.message))
    }

    fn kind(&self, change: Change, message: &str, depth: usize) -> Fetch<ChangeKind> {
        let repo = change.repo().clone();
        let undone = self.undoes(change, message)?;
        if undone.is_empty() || depth == LONGEST_CHAIN {
            return Ok(ChangeKind::Ordinary);
        }
        for sha in undone {
            let commit = repo.commit(sha);
            let message = self.message_of(&commit)?;
            if let ChangeKind::Revert(_) = self.kind(Change::Landed(commit), message, depth + 1)? {
                return Ok(ChangeKind::Reapply);
            }
        }
        Ok(ChangeKind::Revert(undone.clone()))
    }

    pub fn kind_of_commit(&self, commit: &CommitRef) -> Fetch<ChangeKind> {
        self.kind(Change::Landed(commit.clone()), self.message_of(commit)?, 0)
    }

    pub fn kind_of_pull(&self, pull: &Pull) -> Fetch<ChangeKind> {
        if !self.watches(&pull.pr.repo) {
            return Ok(ChangeKind::Ordinary);
        }
        self.kind(
            Change::Proposed(pull.pr.clone(), pull.head.clone()),
            &pull.message(),
            0,
        )
    }

    /// The commits that `pull` exactly reverts.
    pub fn undone_by(&self, pull: &Pull) -> Fetch<Vec<CommitRef>> {
        Ok(match self.kind_of_pull(pull)? {
            ChangeKind::Revert(undone) => {
                undone.iter().map(|sha| pull.pr.repo.commit(sha)).collect()
            }
            ChangeKind::Ordinary | ChangeKind::Reapply => Vec::new(),
        })
    }

    /// The pull requests on which a hold keeps `commit` from being reverted: its own, and its reverts.
    pub fn threads_of(&self, commit: &CommitRef) -> Fetch<Vec<PrRef>> {
        let own = self.facts.pull_of.get(commit)?;
        let reversal = self.state.reversals.get(commit);
        let reverts = reversal.into_iter().flat_map(Reversal::threads);
        Ok(own.iter().chain(reverts).cloned().collect())
    }

    /// The later commits that change a path that `commit` changed, oldest first.
    pub fn touching(&self, commit: &CommitRef) -> Fetch<&[Sha]> {
        match self.mainline(&commit.repo)?.after(&commit.sha).last() {
            Some(tip) => Ok(self
                .facts
                .touching
                .get(&(commit.clone(), tip.sha.clone()))?),
            None => Ok(&[]),
        }
    }

    /// Whether `message`, written in `here`, names `commit`, if only by sharing its title.
    pub fn names(&self, message: &str, here: &RepoName, commit: &CommitRef) -> Fetch<bool> {
        let title = self.message_of(commit)?.lines().next().unwrap_or_default();
        Ok(spelling::named(&commit.repo, message, here).includes(&commit.sha, title))
    }

    /// Whether `change` brings `original` back.
    pub fn reapplies(&self, change: Change, message: &str, original: &CommitRef) -> Fetch<bool> {
        // A fix may rewrite much of a small change, so less will do when the message vouches for it.
        const NAMED: u8 = 35;
        const UNNAMED: u8 = 70;
        let likeness = *self.facts.likeness.get(&(change, original.sha.clone()))?;
        let enough = if self.names(message, &original.repo, original)? {
            NAMED
        } else {
            UNNAMED
        };
        Ok(likeness.percent >= enough)
    }

    /// A pull request that began as the reapply is still that, however much its fix rewrote.
    fn is_known_reapply(&self, sha: &Sha, original: &CommitRef) -> Fetch<bool> {
        let reversal = self.state.reversals.get(original);
        let Some(reapply) = reversal.and_then(|it| it.reapply.as_ref()) else {
            return Ok(false);
        };
        let merge = self.pull(&reapply.pr)?.and_then(Pull::merge);
        Ok(merge.is_some_and(|merge| merge.commit == *sha))
    }

    pub fn status_of(&self, commit: &CommitRef) -> Fetch<CommitStatus> {
        let mut reverted_by: Option<&Sha> = None;
        for sha in self.touching(commit)? {
            let later = commit.repo.commit(sha);
            let message = self.message_of(&later)?;
            let change = Change::Landed(later);
            match reverted_by {
                None if self.undoes(change.clone(), message)?.contains(&commit.sha) => {
                    reverted_by = Some(sha)
                }
                Some(revert)
                    if self.reapplies(change, message, commit)?
                        || self.is_known_reapply(sha, commit)? =>
                {
                    return Ok(CommitStatus::Reapplied {
                        reverted_by: revert.clone(),
                        with: sha.clone(),
                    });
                }
                _ => {}
            }
        }
        Ok(
            reverted_by.map_or(CommitStatus::Standing, |by| CommitStatus::Reverted {
                by: by.clone(),
            }),
        )
    }

    /// The commit that carries the change of `commit` now, and the revert of it if that is out too.
    pub fn latest_form(&self, commit: &CommitRef) -> Fetch<(CommitRef, Option<Sha>)> {
        let mut latest = commit.clone();
        for _ in 0..LONGEST_CHAIN {
            match self.status_of(&latest)? {
                CommitStatus::Standing => break,
                CommitStatus::Reverted { by } => return Ok((latest, Some(by))),
                CommitStatus::Reapplied { with, .. } => latest.sha = with,
            }
        }
        Ok((latest, None))
    }
}
