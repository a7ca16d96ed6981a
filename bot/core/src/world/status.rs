//! What became of a landed commit. Messages suggest where to look, and diffs decide.

use crate::{
    model::{CommitRef, Pull, RepoName, Sha, Target},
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
    /// The commits before `change` that its message names, newest first.
    pub(super) fn named_by(&self, change: &Change, message: &str) -> Fetch<Vec<Sha>> {
        let mainline = self.mainline(change.repo())?;
        Ok(match change {
            Change::Landed(commit) => mainline.named_by(&commit.repo, &commit.sha).to_vec(),
            Change::Proposed(..) => mainline.named_in(change.repo(), message),
        })
    }

    pub(super) fn undoes(&self, change: Change, message: &str) -> Fetch<&Vec<Sha>> {
        let named = self.named_by(&change, message)?;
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
            // A commit and its revert that go out together bring nothing back.
            if let ChangeKind::Revert(inner) =
                self.kind(Change::Landed(commit), message, depth + 1)?
                && inner.iter().any(|it| !undone.contains(it))
            {
                return Ok(ChangeKind::Reapply);
            }
        }
        Ok(ChangeKind::Revert(undone.clone()))
    }

    /// Whether `commit` only undoes earlier commits of its own pull request. The branch never had those
    /// without it, so it is part of one change and no revert.
    pub(crate) fn is_inner_revert(&self, commit: &CommitRef) -> Fetch<bool> {
        let message = self.message_of(commit)?;
        let undone = self.undoes(Change::Landed(commit.clone()), message)?;
        // A squash has its pull request's number, and is all of it.
        let (_, number) = spelling::split_number(message.lines().next().unwrap_or_default());
        let Some(oldest) = undone.last().filter(|_| number.is_none()) else {
            return Ok(false);
        };
        let own = self.facts.pull_of.get(commit)?;
        Ok(own.is_some() && own == self.facts.pull_of.get(&commit.repo.commit(oldest))?)
    }

    pub fn kind_of_commit(&self, commit: &CommitRef) -> Fetch<ChangeKind> {
        if self.is_inner_revert(commit)? {
            return Ok(ChangeKind::Ordinary);
        }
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

    /// All on which a hold keeps `commit` from being reverted: itself, its pull request, and its reverts.
    pub(crate) fn hold_targets(&self, commit: &CommitRef) -> Fetch<Vec<Target>> {
        let mut all = vec![Target::Commit(commit.clone())];
        all.extend(self.facts.pull_of.get(commit)?.iter().map(Target::from));
        all.extend(
            self.reversal_of(commit)?
                .into_iter()
                .flat_map(Reversal::hold_targets),
        );
        Ok(all)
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

    /// As [`Self::touching`], for all the commits that go out with `commit`. Where they cancel each
    /// other out in a file, their revert leaves that file alone.
    fn touching_change(&self, commit: &CommitRef) -> Fetch<Vec<Sha>> {
        let (mainline, mut later) = (
            self.mainline(&commit.repo)?,
            self.touching(commit)?.to_vec(),
        );
        let reversal = self.state.reversal_of(commit);
        for sibling in reversal.iter().flat_map(|it| it.commits()) {
            later.extend_from_slice(self.touching(&sibling)?);
        }
        later.retain(|sha| mainline.position(sha) > mainline.position(&commit.sha));
        later.sort_by_key(|sha| mainline.position(sha));
        later.dedup();
        Ok(later)
    }

    /// Whether `message`, written in `here`, names `commit`, if only by sharing its title.
    pub fn names(&self, message: &str, here: &RepoName, commit: &CommitRef) -> Fetch<bool> {
        let title = self.message_of(commit)?.lines().next().unwrap_or_default();
        Ok(spelling::named(&commit.repo, message, here).includes(&commit.sha, title))
    }

    pub fn status_of(&self, commit: &CommitRef) -> Fetch<CommitStatus> {
        let later = self.touching_change(commit)?;
        let mut later = later.iter();
        let revert = loop {
            let Some(sha) = later.next() else {
                return Ok(CommitStatus::Standing);
            };
            let it = commit.repo.commit(sha);
            if self
                .undoes(Change::Landed(it.clone()), self.message_of(&it)?)?
                .contains(&commit.sha)
                && !self.is_inner_revert(&it)?
            {
                break sha.clone();
            }
        };
        Ok(
            match self.landed_reapply(commit, &revert, later.as_slice())? {
                Some(with) => CommitStatus::Reapplied {
                    reverted_by: revert,
                    with,
                },
                None => CommitStatus::Reverted { by: revert },
            },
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
