//! The watched branches as they stood at each moment, and the clock that says which moment it is.

use std::{collections::BTreeMap, sync::Mutex};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use landbot_core::{
    CommitRef, RepoName, Span, Time,
    model::{Commit, Mainline, Push},
};

use crate::ports::Clock;

/// A branch's commits today, and the pushes that brought them.
pub(super) struct Moves {
    mainline: Mainline,
    /// Oldest first.
    pushes: Vec<Push>,
}

impl Moves {
    /// A push that was later rewritten is left out, because its commits can no longer be fetched.
    pub fn new(mainline: Mainline, mut pushes: Vec<Push>) -> Self {
        pushes.retain(|push| mainline.position(&push.after).is_some());
        pushes.sort_by_key(|push| push.at);
        Self { mainline, pushes }
    }

    /// The moment before which it is unknown where the branch stood.
    pub fn known_from(&self) -> Option<Time> {
        let first = self.pushes.first()?;
        let made_it = first.before.as_str().bytes().all(|digit| digit == b'0');
        (!made_it).then_some(first.at)
    }

    pub fn times(&self) -> impl Iterator<Item = Time> {
        self.pushes.iter().map(|push| push.at)
    }

    fn pushes_until(&self, now: Time) -> &[Push] {
        &self.pushes[..self.pushes.partition_point(|push| push.at <= now)]
    }

    /// A commit shows with the first known push that holds it, whatever its own date.
    fn commits_until(&self, now: Time) -> &[Commit] {
        let commits = self.mainline.commits();
        // It has not moved for as long as GitHub has kept count.
        if self.pushes.is_empty() {
            return commits;
        }
        let tip = self.pushes_until(now).last();
        let position = tip.and_then(|push| self.mainline.position(&push.after));
        position.map_or(&[], |position| &commits[..=position])
    }
}

/// Every answer is as of the present moment of the replay.
pub(super) struct Then {
    now: Mutex<Time>,
    branches: BTreeMap<RepoName, Moves>,
}

impl Then {
    pub fn new(now: Time, branches: BTreeMap<RepoName, Moves>) -> Self {
        Self {
            now: Mutex::new(now),
            branches,
        }
    }

    pub fn go_to(&self, moment: Time) {
        *self.now.lock().expect("no panic under the lock") = moment;
    }

    fn branch(&self, repo: &RepoName) -> Result<&Moves> {
        let moves = self.branches.get(repo);
        moves.with_context(|| format!("{repo} is not replayed"))
    }

    pub fn pushes(&self, repo: &RepoName) -> Result<&[Push]> {
        Ok(self.branch(repo)?.pushes_until(self.now()))
    }

    pub fn commits(&self, repo: &RepoName) -> Result<&[Commit]> {
        Ok(self.branch(repo)?.commits_until(self.now()))
    }

    /// Fails for a commit that has yet to land.
    pub fn landed(&self, commit: &CommitRef) -> Result<&Commit> {
        let position = self.branch(&commit.repo)?.mainline.position(&commit.sha);
        match (self.commits(&commit.repo)?, position) {
            (commits, Some(position)) if position < commits.len() => Ok(&commits[position]),
            _ => bail!("{commit} is not on the branch at {}", self.now()),
        }
    }

    /// The whole branch, for an answer that is worked out once and then cut to each moment.
    pub fn today(&self, repo: &RepoName) -> Result<&Mainline> {
        Ok(&self.branch(repo)?.mainline)
    }
}

#[async_trait]
impl Clock for Then {
    fn now(&self) -> Time {
        *self.now.lock().expect("no panic under the lock")
    }

    /// The engine waits only between writes.
    async fn sleep(&self, _: Span) {}
}
