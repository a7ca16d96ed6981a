//! Finds the line of commits from a good one to a bad one, or says why there is none.

use std::{collections::HashSet, iter::successors};

use git2::{Commit, Repository};
use landbot_blame::{HistoryError, Sha};
use landbot_core::{Time, incident::search::Candidate};

use super::GitHistory;

/// The most commits that a range may hold. A merge counts as one.
pub const MOST_COMMITS: usize = 10_000;

enum Search<'repo> {
    /// The commits from the ancestor to the descendant, both included.
    Found(Vec<Commit<'repo>>),
    NotAnAncestor,
    TooFar,
}

impl GitHistory {
    /// The commits after `good` up to `bad`. A checkout knows no times of pushes, so their dates stand in.
    pub fn candidates(&self, label: &str, good: &Sha, bad: &Sha) -> anyhow::Result<Vec<Candidate>> {
        let candidate = |commit: Commit<'_>| {
            Ok(Candidate {
                repo: label.to_owned(),
                sha: commit.id().to_string().parse()?,
                title: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default())
                    .into_owned(),
                landed: Time::from_timestamp(commit.time().seconds(), 0).unwrap_or_default(),
            })
        };
        self.chain(&self.repo(), good, bad)?
            .into_iter()
            .skip(1)
            .map(candidate)
            .collect()
    }

    /// `good`, then each commit up to `bad`. It follows first parents wherever they lead to `good`.
    pub(super) fn chain<'repo>(
        &self,
        repo: &'repo Repository,
        good: &Sha,
        bad: &Sha,
    ) -> Result<Vec<Commit<'repo>>, HistoryError> {
        let (from, to) = (self.commit(repo, good)?, self.commit(repo, bad)?);
        let (good, bad) = (good.short(), bad.short());
        let forward = search(&from, &to);
        let problem = match forward {
            Search::Found(chain) => return Ok(chain),
            _ if matches!(search(&to, &from), Search::Found(_)) => {
                format!("the range is reversed: {bad} is older than {good}, so try {bad}..{good}")
            }
            Search::TooFar => format!(
                "{good} is not among the {MOST_COMMITS} commits before {bad}, \
                 which is the most that a range may hold"
            ),
            Search::NotAnAncestor if self.is_shallow() => format!(
                "this shallow clone has no history that leads from {good} to {bad}: run {}",
                self.command("fetch --unshallow")
            ),
            Search::NotAnAncestor => format!(
                "{good} is not an ancestor of {bad}: give a good commit from the same branch"
            ),
        };
        Err(HistoryError::Unreadable(problem))
    }
}

/// Depth first, first parents first. libgit2's own walk reads on past `ancestor`,
/// where a shallow clone may have nothing.
fn search<'repo>(ancestor: &Commit<'repo>, descendant: &Commit<'repo>) -> Search<'repo> {
    const NEAR: usize = 100;
    let first_parents = |from: &Commit<'repo>| {
        successors(Some(from.clone()), |commit| commit.parent(0).ok()).take(NEAR)
    };
    if let Some(count) = first_parents(descendant).position(|it| it.id() == ancestor.id()) {
        let mut chain: Vec<_> = first_parents(descendant).take(count + 1).collect();
        chain.reverse();
        return Search::Found(chain);
    }
    // First parents may pass `ancestor` by. Its own ancestors cannot lead back to it.
    let mut seen: HashSet<_> = first_parents(ancestor).skip(1).map(|it| it.id()).collect();
    let mut path = vec![(descendant.clone(), 0)];
    let mut is_cut_short = false;
    while let Some((commit, next_parent)) = path.last_mut() {
        if commit.id() == ancestor.id() {
            return Search::Found(path.into_iter().rev().map(|(commit, _)| commit).collect());
        }
        if *next_parent == commit.parent_count() {
            path.pop();
            continue;
        }
        let parent = commit.parent(*next_parent);
        *next_parent += 1;
        if path.len() > MOST_COMMITS || seen.len() > 4 * MOST_COMMITS {
            is_cut_short = true;
            path.pop();
        } else if let Ok(parent) = parent
            && seen.insert(parent.id())
        {
            path.push((parent, 0));
        }
    }
    if is_cut_short {
        Search::TooFar
    } else {
        Search::NotAnAncestor
    }
}
