//! The recent history of a watched branch, and when each part of it was pushed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use crate::{
    model::{Build, Login, RepoName, Sha, Time},
    text::{message, one_line, spelling},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub sha: Sha,
    pub message: String,
    /// `Name <address>`.
    pub author: String,
    /// The commit's own date, which says nothing sure about when it was pushed.
    pub dated: Time,
    /// It has more than one parent.
    pub is_merge: bool,
}

impl Commit {
    pub fn title(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// Its author, without the address.
    pub fn author_name(&self) -> String {
        let name = self.author.rsplit_once('<').map(|(name, _)| name);
        one_line(name.unwrap_or(&self.author).trim())
    }

    /// Its author and co-authors, as `Name <address>`, without bots.
    pub fn authors(&self) -> impl Iterator<Item = &str> {
        message::co_authors(&self.message)
            .chain([self.author.as_str()])
            .filter(|author| !author.contains("[bot]"))
    }

    /// Whether one person had a hand in both. People commit under several names and addresses, so either will do.
    pub(crate) fn shares_an_author(&self, other: &Self) -> bool {
        let parts = |commit: &Self| -> Vec<String> {
            let parts = commit.authors().flat_map(|author| author.split(['<', '>']));
            parts
                .map(|part| part.trim().to_lowercase())
                .filter(|part| !part.is_empty())
                .collect()
        };
        let theirs = parts(other);
        parts(self).iter().any(|part| theirs.contains(part))
    }
}

/// The newest first-parent commits of a branch, oldest first. A commit holds those at lower positions.
/// A clone shares them.
#[derive(Clone, Debug, Default)]
pub struct Mainline {
    commits: Arc<[Commit]>,
    positions: Arc<HashMap<Sha, usize>>,
    /// By position. Finding them takes a pass over all commits, and every decision asks again.
    named: Arc<[OnceLock<Vec<Sha>>]>,
}

impl Mainline {
    pub fn new(commits: Vec<Commit>) -> Self {
        let positions = commits
            .iter()
            .enumerate()
            .map(|(position, commit)| (commit.sha.clone(), position))
            .collect();
        let named = vec![OnceLock::new(); commits.len()];
        Self {
            commits: commits.into(),
            positions: Arc::new(positions),
            named: named.into(),
        }
    }

    pub fn commits(&self) -> &[Commit] {
        &self.commits
    }

    pub fn tip(&self) -> Option<&Sha> {
        self.commits.last().map(|commit| &commit.sha)
    }

    pub fn position(&self, sha: &Sha) -> Option<usize> {
        self.positions.get(sha).copied()
    }

    /// The commit before `sha`, unless that is the oldest that is known.
    pub(crate) fn parent(&self, sha: &Sha) -> Option<&Sha> {
        Some(&self.commits()[self.position(sha)?.checked_sub(1)?].sha)
    }

    pub fn get(&self, sha: &Sha) -> Option<&Commit> {
        self.position(sha).map(|position| &self.commits[position])
    }

    /// The commits since `sha`, oldest first.
    pub fn after(&self, sha: &Sha) -> &[Commit] {
        self.position(sha)
            .map_or(&[], |position| &self.commits[position + 1..])
    }

    /// The commits after `from` up to `to`, oldest first. None if either is not here.
    pub fn between(&self, from: &Sha, to: &Sha) -> &[Commit] {
        let ends = self.position(from).zip(self.position(to));
        let commits = ends.and_then(|(from, to)| self.commits.get(from + 1..=to));
        commits.unwrap_or_default()
    }

    /// How far along the branch a build is. Of two builds of one commit, the later has the newer
    /// checkout of every other repository.
    pub fn place(&self, build: &Build) -> Option<(usize, Time)> {
        Some((self.position(&build.commit)?, build.started))
    }

    /// Whether `sha` is `other` or comes after it. False if either is not here.
    pub fn contains(&self, sha: &Sha, other: &Sha) -> bool {
        self.position(sha)
            .zip(self.position(other))
            .is_some_and(|(sha, other)| sha >= other)
    }

    /// The oldest commit here that holds one merged at `merged`, which may be older than all of them.
    pub fn first_containing<'a>(&'a self, sha: &'a Sha, merged: Time) -> Option<&'a Sha> {
        let oldest = self.commits.first().filter(|oldest| merged < oldest.dated);
        self.get(sha).or(oldest).map(|commit| &commit.sha)
    }

    /// The commits here that `message` names, newest first.
    pub fn named_in(&self, repo: &RepoName, message: &str) -> Vec<Sha> {
        let named = spelling::named(repo, message, repo);
        if named == spelling::Named::default() {
            return Vec::new();
        }
        let commits = self
            .commits
            .iter()
            .rev()
            .filter(|commit| named.includes(&commit.sha, commit.title()));
        commits.map(|commit| commit.sha.clone()).collect()
    }

    /// The earlier commits that the message of `sha` names, newest first.
    pub(crate) fn named_by(&self, repo: &RepoName, sha: &Sha) -> &[Sha] {
        let Some(position) = self.position(sha) else {
            return &[];
        };
        self.named[position].get_or_init(|| {
            let mut named = self.named_in(repo, &self.commits[position].message);
            named.retain(|other| !self.contains(other, sha));
            named
        })
    }

    /// Whether a force-push explains why `sha`, which was merged into the branch at `merged`, is not here. It may
    /// just not be fetched yet. `pushes` are oldest first.
    pub(crate) fn has_dropped(&self, sha: &Sha, merged: Time, pushes: &[Push]) -> bool {
        let mut drops = self.drops(pushes).filter_map(<[Push]>::last);
        drops.any(|forced| forced.at > merged || forced.before == *sha)
    }

    /// The commits that were once the tip, and that a force-push has removed. `pushes` are oldest first.
    pub(crate) fn dropped_tips<'p>(&self, pushes: &'p [Push]) -> Vec<&'p Sha> {
        let tips = self.drops(pushes).flatten().map(|it| &it.before);
        tips.collect()
    }

    /// Each run of pushes that start from commits which are not here, up to its last force-push. Without one,
    /// those commits may only have become a merge's second parents, as after `git pull`.
    fn drops<'p>(&self, pushes: &'p [Push]) -> impl Iterator<Item = &'p [Push]> {
        let is_here = |sha: &Sha| self.position(sha).is_some();
        // Those before the first that is here are only old, and those after the last have yet to be fetched.
        let first = pushes.iter().position(|it| is_here(&it.before));
        let last = pushes.iter().rposition(|it| is_here(&it.after));
        let known = first
            .zip(last)
            .and_then(|(first, last)| pushes.get(first..=last));
        let runs = known
            .unwrap_or_default()
            .split(move |it| is_here(&it.before));
        runs.filter_map(|run| Some(&run[..=run.iter().rposition(|it| it.is_forced)?]))
    }

    /// When `sha` reached the branch. `pushes` are oldest first.
    pub fn pushed(&self, sha: &Sha, pushes: &[Push]) -> Option<Time> {
        self.push_of(sha, pushes).map(|push| push.at)
    }

    pub fn push_of<'p>(&self, sha: &Sha, pushes: &'p [Push]) -> Option<&'p Push> {
        let brought_it =
            |push: &&Push| self.contains(&push.after, sha) && !self.contains(&push.before, sha);
        let is_forward = |push: &&Push| self.position(&push.before).is_some();
        // A force-push starts from a commit that is gone, and that may have had `sha` already.
        let shows_it =
            |push: &&Push| self.contains(&push.after, sha) || self.contains(&push.before, sha);
        let surely = pushes.iter().rev().filter(is_forward).find(brought_it);
        surely.or_else(|| pushes.iter().find(shows_it).filter(brought_it))
    }
}

/// One move of a branch, as GitHub recorded it.
#[derive(Clone, Debug, PartialEq)]
pub struct Push {
    pub before: Sha,
    pub after: Sha,
    pub at: Time,
    pub by: Option<Login>,
    /// `after` does not contain `before`.
    pub is_forced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    pub repo: RepoName,
    pub name: String,
}

/// For each repository, the commits after the first up to the second.
pub type Ranges = BTreeMap<RepoName, (Sha, Sha)>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_force_push_brings_no_commit_that_it_keeps_and_no_other_push_drops_one() {
        let sha = |number: i64| -> Sha { format!("{number:040}").parse().unwrap() };
        let at = |seconds| Time::from_timestamp(seconds, 0).unwrap();
        let commit = |number| Commit {
            sha: sha(number),
            message: String::new(),
            author: String::new(),
            dated: at(0),
            is_merge: false,
        };
        let mainline = Mainline::new([1, 2, 4].map(commit).into());
        let moves = [(1, 2, 10), (2, 3, 20), (3, 4, 30)];
        let mut pushes = moves.map(|(before, after, time)| Push {
            before: sha(before),
            after: sha(after),
            at: at(time),
            by: None,
            is_forced: after == 4,
        });
        let times = [1, 2, 4].map(|number| mainline.pushed(&sha(number), &pushes));
        assert_eq!(times, [None, Some(at(10)), Some(at(30))]);
        assert_eq!(mainline.dropped_tips(&pushes), [&sha(3)]);
        assert!(mainline.has_dropped(&sha(3), at(20), &pushes));

        // The last is now a merge from `git pull`, whose second parent was the tip.
        pushes[2].is_forced = false;
        assert!(mainline.dropped_tips(&pushes).is_empty());
        assert!(!mainline.has_dropped(&sha(3), at(20), &pushes));
    }
}
