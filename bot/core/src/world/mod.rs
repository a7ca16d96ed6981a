//! Everything that a decision may look at.

mod approvals;
mod facts;
pub(crate) mod links;
mod rebuilders;
mod revisions;
mod state;
mod status;
mod unread;

use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

pub(crate) use self::approvals::{approval_needed, approvals};
pub use self::{facts::*, rebuilders::*, state::*, status::*, unread::*};
use crate::{
    model::{Branch, Build, CommitRef, Login, Mainline, PrRef, Pull, Push, RepoName, Time},
    policy::{Builders, Policies, Policy},
};

#[derive(Clone, Copy)]
pub struct World<'a> {
    pub policies: &'a Policies,
    pub state: &'a State,
    pub facts: &'a Facts,
    pub now: Time,
    /// Set only while a write is being cleared, so that a status can be worked out all the same.
    unread: Option<&'a BTreeSet<Unread>>,
}

impl<'a> World<'a> {
    pub fn new(policies: &'a Policies, state: &'a State, facts: &'a Facts, now: Time) -> Self {
        Self {
            policies,
            state,
            facts,
            now,
            unread: None,
        }
    }

    pub fn watches(&self, repo: &RepoName) -> bool {
        self.policies.contains_key(repo)
    }

    pub fn policy(&self, repo: &RepoName) -> Cow<'a, Policy> {
        self.policies
            .get(repo)
            .map_or_else(|| Cow::Owned(Policy::plain(repo)), Cow::Borrowed)
    }

    pub fn watched_branch(&self, repo: &RepoName) -> Branch {
        self.policy(repo).watched()
    }

    /// Empty for a repository with no policy.
    pub fn mainline(&self, repo: &RepoName) -> Fetch<&'a Mainline> {
        static NONE: LazyLock<Mainline> = LazyLock::new(Mainline::default);
        if self.watches(repo) {
            self.unless_unread(|it| matches!(it, Unread::News(of) if of == repo))?;
            self.facts.mainlines.get(repo)
        } else {
            Ok(&NONE)
        }
    }

    pub fn branch_pushes(&self, repo: &RepoName) -> Fetch<&'a [Push]> {
        if !self.watches(repo) {
            return Ok(&[]);
        }
        Ok(self
            .facts
            .pushes
            .get(&self.watched_branch(repo))?
            .as_deref()
            .unwrap_or_default())
    }

    /// The pushes to a pull request's branch, if they can be read.
    pub fn head_pushes(&self, pull: &Pull) -> Fetch<Option<&'a [Push]>> {
        let Some(repo) = pull.head_repo.clone() else {
            return Ok(None);
        };
        Ok(self
            .facts
            .pushes
            .get(&Branch {
                repo,
                name: pull.head_branch.clone(),
            })?
            .as_deref())
    }

    /// When a commit reached the watched branch.
    pub fn landed_at(&self, commit: &CommitRef) -> Fetch<Option<Time>> {
        Ok(self
            .mainline(&commit.repo)?
            .pushed(&commit.sha, self.branch_pushes(&commit.repo)?))
    }

    /// The same, but by the merge of its pull request if it has one: the list of pushes may lag, and is short.
    pub(crate) fn merged_or_landed_at(
        &self,
        commit: &CommitRef,
        pull: Option<&Pull>,
    ) -> Fetch<Option<Time>> {
        let merged = pull.and_then(Pull::merge).map(|it| it.at);
        Ok(merged.or(self.landed_at(commit)?))
    }

    pub fn pull(&self, pr: &PrRef) -> Fetch<Option<&'a Pull>> {
        Ok(self.facts.pulls.get(pr)?.as_ref())
    }

    /// The pull request that landed as `commit`, whatever number its title ends in.
    pub fn pull_of(&self, commit: &CommitRef) -> Fetch<Option<&'a Pull>> {
        self.facts
            .pull_of
            .get(commit)?
            .as_ref()
            .map_or(Ok(None), |pr| self.pull(pr))
    }

    pub fn can_write(&self, repo: &RepoName, who: &Login) -> Fetch<bool> {
        Ok(!who.is_bot() && *self.facts.can_write.get(&(repo.clone(), who.clone()))? == Some(true))
    }

    pub fn group_of(&self, build: &Build) -> Option<&'a Builders> {
        self.policies.get(&build.repo)?.group_of(&build.builder)
    }
}
