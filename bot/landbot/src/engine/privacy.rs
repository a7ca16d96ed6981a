//! What GitHub has said of whether each repository is public.
//!
//! A repository can turn private at any moment. So whenever something new is read of one, GitHub is asked
//! again, and what has been stored since is not shown until it has answered.

use std::collections::BTreeMap;

use landbot_core::{RepoName, Time};

use crate::store::StatusSnapshot;

/// The fields are those of [`StatusSnapshot`].
#[derive(Default)]
pub(super) struct Privacy {
    private: BTreeMap<RepoName, Option<bool>>,
    unconfirmed: BTreeMap<RepoName, Time>,
}

impl Privacy {
    pub fn of(snapshot: StatusSnapshot) -> Self {
        Self {
            private: snapshot.private,
            unconfirmed: snapshot.unconfirmed,
        }
    }

    /// Returns whether that changes what may be shown.
    pub fn write_to(&self, snapshot: &mut StatusSnapshot) -> bool {
        let has_changed =
            snapshot.private != self.private || snapshot.unconfirmed != self.unconfirmed;
        snapshot.private.clone_from(&self.private);
        snapshot.unconfirmed.clone_from(&self.unconfirmed);
        has_changed
    }

    /// Keeps what is known of `repos`, and of no others.
    pub fn follow<'a>(&mut self, repos: impl Iterator<Item = &'a RepoName>) {
        let known = |repo: &RepoName| (repo.clone(), self.private.get(repo).copied().flatten());
        self.private = repos.map(known).collect();
        (self.unconfirmed).retain(|repo, _| self.private.contains_key(repo));
    }

    pub fn is_public(&self, repo: &RepoName) -> bool {
        self.private.get(repo) == Some(&Some(false))
    }

    pub fn is_private(&self, repo: &RepoName) -> bool {
        self.private.get(repo) == Some(&Some(true))
    }

    pub fn is_unconfirmed(&self, repo: &RepoName) -> bool {
        self.unconfirmed.contains_key(repo)
    }

    /// Something new has been read of `repo`.
    pub fn doubt(&mut self, repo: &RepoName, now: Time) {
        if self.is_public(repo) {
            let since = self.unconfirmed.entry(repo.clone()).or_insert(now);
            *since = now.min(*since);
        }
    }

    pub fn hide(&mut self, repo: &RepoName) {
        self.private.insert(repo.clone(), Some(true));
        self.unconfirmed.remove(repo);
    }

    /// GitHub was asked after all that has been read of `repo`.
    pub fn confirm(&mut self, repo: &RepoName) {
        self.private.insert(repo.clone(), Some(false));
        self.unconfirmed.remove(repo);
    }
}
