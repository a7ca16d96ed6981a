//! All that follows from a branch moving: activity, PR heads, closed PRs, webhooks.

use std::collections::BTreeSet;

use anyhow::Result;

use super::issues::{Closer, Happening};
use super::{Event, Key, Repo, RepoId, World};
use crate::clock::Time;
use crate::git::{Commit, ZERO_SHA};

/// As many commits as a `push` webhook lists.
const MOST_COMMITS: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    Push,
    ForcePush,
    BranchCreation,
    BranchDeletion,
    PrMerge,
    MergeQueueMerge,
}

#[derive(Clone)]
pub struct Activity {
    pub id: u64,
    pub branch: String,
    pub before: String,
    pub after: String,
    pub kind: Move,
    pub actor: String,
    pub at: Time,
}

impl Repo {
    pub fn rename_default_branch(&mut self, name: &str) -> Result<()> {
        let old = std::mem::replace(&mut self.default_branch, name.to_owned());
        self.git.run(&["branch", "--move", &old, name])?;
        self.branches = self.git.branches()?;
        let bases = self.pulls.values_mut().map(|pull| &mut pull.base_branch);
        let moved = self.activity.iter_mut().map(|push| &mut push.branch);
        for branch in bases.chain(moved).filter(|it| **it == old) {
            name.clone_into(branch);
        }
        Ok(())
    }
}

impl World {
    /// Takes in what a push did to the bare repository. Returns whether any branch moved.
    pub fn absorb_push(&mut self, repo: RepoId, actor: &str) -> Result<bool> {
        let old = self.repos[repo].branches.clone();
        let new = self.repos[repo].git.branches()?;
        for branch in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let kind = match (old.get(branch), new.get(branch)) {
                (before, after) if before == after => continue,
                (None, _) => Move::BranchCreation,
                (_, None) => Move::BranchDeletion,
                (Some(before), Some(after)) => self.kind_of_push(repo, before, after),
            };
            self.branch_moved(
                repo,
                branch,
                new.get(branch).map_or(ZERO_SHA, String::as_str),
                kind,
                actor,
            )?;
        }
        Ok(old != new)
    }

    pub fn kind_of_push(&self, repo: RepoId, before: &str, after: &str) -> Move {
        match self.repos[repo].git.merge_base(before, after) {
            Some(base) if base == before => Move::Push,
            _ => Move::ForcePush,
        }
    }

    /// Moves a branch from the server's side. Forty zeros delete it.
    pub fn move_branch(
        &mut self,
        repo: RepoId,
        branch: &str,
        to: &str,
        kind: Move,
        actor: &str,
    ) -> Result<()> {
        self.repos[repo]
            .git
            .set_ref(&format!("refs/heads/{branch}"), to)?;
        self.branch_moved(repo, branch, to, kind, actor)
    }

    fn branch_moved(
        &mut self,
        repo: RepoId,
        branch: &str,
        after: &str,
        kind: Move,
        actor: &str,
    ) -> Result<()> {
        let branches = &mut self.repos[repo].branches;
        let before = match kind {
            Move::BranchDeletion => branches.remove(branch),
            _ => branches.insert(branch.to_owned(), after.to_owned()),
        };
        let activity = Activity {
            id: self.new_id(),
            branch: branch.to_owned(),
            before: before.unwrap_or_else(|| ZERO_SHA.to_owned()),
            after: after.to_owned(),
            kind,
            actor: actor.to_owned(),
            at: self.now(),
        };
        self.repos[repo].activity.push(activity.clone());
        let commits = self.new_commits(repo, &activity)?;
        self.push_hook(repo, &activity, &commits);
        self.update_pulls(repo, &activity, &commits)?;
        if branch == self.repos[repo].default_branch {
            for commit in &commits {
                let closer = Closer::Commit(repo, commit.sha.clone());
                self.close_fixed(repo, actor, &commit.message, &closer);
            }
        }
        let Activity {
            branch,
            before,
            after,
            actor,
            ..
        } = activity;
        self.announce(&Event::Push {
            repo: self.repos[repo].full_name(),
            branch,
            before,
            after,
            actor,
        });
        Ok(())
    }

    /// Newest first.
    fn new_commits(&mut self, repo: RepoId, activity: &Activity) -> Result<Vec<Commit>> {
        let (repo, after) = (&mut self.repos[repo], &activity.after);
        let range = match (activity.kind, repo.branches.get(&repo.default_branch)) {
            (Move::BranchDeletion, _) => return Ok(Vec::new()),
            (Move::BranchCreation, Some(main)) if activity.branch != repo.default_branch => {
                format!("{main}..{after}")
            }
            (Move::BranchCreation, _) => after.clone(),
            _ => format!("{}..{after}", activity.before),
        };
        repo.log(&range, MOST_COMMITS)
    }

    fn update_pulls(
        &mut self,
        repo: RepoId,
        activity: &Activity,
        commits: &[Commit],
    ) -> Result<()> {
        let Activity {
            branch,
            actor,
            kind,
            ..
        } = activity;
        let homes = [Some(repo), self.repos[repo].parent].into_iter().flatten();
        let open: Vec<Key> = homes.flat_map(|home| self.open_pulls(home)).collect();
        for key in open {
            let pull = self.pull(key);
            let is_head = pull.head_repo == repo && pull.head_branch == *branch;
            let is_base = key.repo == repo && pull.base_branch == *branch;
            if *kind == Move::BranchDeletion && (is_head || is_base) {
                self.close(key, actor);
            } else if is_head {
                if *kind == Move::ForcePush {
                    self.note(key, actor, Happening::ForcePushed);
                }
                self.synchronize(key, actor)?;
            } else if is_base && commits.iter().any(|commit| commit.sha == pull.head_sha) {
                // GitHub calls a PR merged once its head is on its base, however it got there.
                let head = pull.head_sha.clone();
                self.mark_merged(key, actor, &head, &[]);
            }
        }
        Ok(())
    }
}
