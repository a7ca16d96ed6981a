//! Merges: direct, in the background, through the merge queue, and of native stacks.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::issues::{Closer, Happening};
use super::pulls::Merged;
use super::refs::Move;
use super::{Key, QUEUE_LOGIN, RepoId, World};
use crate::clock::Time;
use crate::git::{Signature, ZERO_SHA};

pub const NOT_MERGEABLE: &str = "Pull Request is not mergeable";
pub const HEAD_MOVED: &str = "Head branch was modified. Review and try the merge again.";

const CUSTOM_IN_QUEUE: &str =
    "Custom merge params are not supported when merging via a merge queue";

/// What was done, or GitHub's reason for refusing.
pub type Ruling<T> = Result<T, String>;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Method {
    #[default]
    Squash,
    Merge,
    Rebase,
}

impl Method {
    pub fn named(name: &str) -> Self {
        match name {
            "merge" => Self::Merge,
            "rebase" => Self::Rebase,
            _ => Self::Squash,
        }
    }
}

/// How a PR is to become commits.
#[derive(Clone, Default)]
pub struct Manner {
    pub method: Method,
    pub title: Option<String>,
    pub message: Option<String>,
    /// Whether the merger uses the bypasses that it has.
    pub bypasses: bool,
}

#[derive(Clone)]
pub struct QueueEntry {
    pub id: u64,
    pub number: u64,
    pub by: String,
    pub at: Time,
}

#[derive(Clone)]
pub struct Stack {
    pub id: u64,
    pub number: u64,
    pub base: String,
    /// Bottom first. Merged PRs keep their places.
    pub pulls: Vec<u64>,
}

/// One call of `merge-async`.
#[derive(Clone)]
pub struct MergeRequest {
    pub uuid: String,
    pub key: Key,
    pub by: String,
    pub head: String,
    pub method: String,
    pub action: String,
    pub manner: Manner,
    /// It names a method, a title or a message.
    pub is_custom: bool,
    pub outcome: Option<Ruling<Landing>>,
}

#[derive(Clone)]
pub enum Landing {
    Merged(String),
    Enqueued,
}

impl World {
    pub fn refused_method(&self, key: Key, method: Method) -> Option<String> {
        let kind = match method {
            Method::Squash => "Squash merges",
            Method::Merge => "Merge commits",
            Method::Rebase => "Rebase merges",
        };
        let is_allowed = self.repos[key.repo].merge_methods.contains(&method)
            && self.rulesets_on(key).all(|set| set.allows(method));
        (!is_allowed).then(|| format!("{kind} are not allowed on this repository."))
    }

    /// The PR's stack, and its position there, from 1 at the bottom.
    pub fn stack_of(&self, key: Key) -> Option<(&Stack, usize)> {
        let mut stacks = self.repos[key.repo].stacks.iter();
        stacks.find_map(|stack| {
            Some((
                stack,
                stack
                    .pulls
                    .iter()
                    .position(|&number| number == key.number)?
                    + 1,
            ))
        })
    }

    /// The branch that the PR is bound for, which in a stack is not its own base.
    pub fn final_base(&self, key: Key) -> &str {
        self.stack_of(key)
            .map_or(&self.pull(key).base_branch, |(stack, _)| &stack.base)
    }

    /// The open PRs of the stack, bottom first, or the PR alone.
    fn open_stack(&self, key: Key) -> Vec<Key> {
        let numbers = self
            .stack_of(key)
            .map_or_else(|| vec![key.number], |(stack, _)| stack.pulls.clone());
        numbers
            .into_iter()
            .map(|number| Key { number, ..key })
            .filter(|&key| self.issue(key).is_open())
            .collect()
    }

    pub fn create_stack(&mut self, repo: RepoId, numbers: &[u64]) -> Result<()> {
        ensure!(numbers.len() > 1, "a stack needs two pull requests or more");
        let mut below = None;
        for &number in numbers {
            let key = Key { repo, number };
            ensure!(
                self.is_pull(key) && self.issue(key).is_open(),
                "#{number} is not an open pull request"
            );
            ensure!(
                self.stack_of(key).is_none(),
                "#{number} is in a stack already"
            );
            let pull = self.pull(key);
            ensure!(pull.head_repo == repo, "#{number} is from a fork");
            ensure!(
                below.is_none_or(|below| below == &pull.base_branch),
                "#{number} is not based on the one below"
            );
            below = Some(&pull.head_branch);
        }
        let base = self
            .pull(Key {
                repo,
                number: numbers[0],
            })
            .base_branch
            .clone();
        let stack = Stack {
            id: self.new_id(),
            number: self.repos[repo].stacks.len() as u64 + 1,
            base,
            pulls: numbers.to_vec(),
        };
        self.repos[repo].stacks.push(stack);
        Ok(())
    }

    pub fn uses_queue(&self, key: Key) -> bool {
        self.repos[key.repo].has_merge_queue && self.is_for_default_branch(key)
    }

    pub(super) fn is_for_default_branch(&self, key: Key) -> bool {
        self.final_base(key) == self.repos[key.repo].default_branch
    }

    /// From 1 at the front.
    pub fn queue_position(&self, key: Key) -> Option<usize> {
        Some(
            self.repos[key.repo]
                .queue
                .iter()
                .position(|entry| entry.number == key.number)?
                + 1,
        )
    }

    /// The tree that merging would give.
    fn merged_tree(&self, key: Key) -> Result<Ruling<String>> {
        let pull = self.pull(key);
        if !self.issue(key).is_open() {
            return Ok(Err(NOT_MERGEABLE.to_owned()));
        }
        if pull.draft {
            return Ok(Err("Pull Request is still a draft".to_owned()));
        }
        if let Some(unmet) = self.unmet_check(key) {
            return Ok(Err(unmet));
        }
        let repo = &self.repos[key.repo];
        let tree = repo
            .git
            .merge_tree(&repo.branches[&pull.base_branch], &pull.head_sha, None)?;
        Ok(tree.ok_or_else(|| NOT_MERGEABLE.to_owned()))
    }

    /// Merges the PR into its base. Returns the newest commit.
    pub fn merge(
        &mut self,
        key: Key,
        actor: &str,
        manner: &Manner,
        kind: Move,
    ) -> Result<Ruling<String>> {
        let tree = match self.merged_tree(key)? {
            Ok(tree) => tree,
            refused => return Ok(refused),
        };
        let (base, body) = (
            self.pull(key).base_branch.clone(),
            self.issue(key).body.clone(),
        );
        let made = self.make_commits(key, actor, &tree, manner)?;
        let Some((sha, rebased)) = made.split_last().map(|(sha, rest)| (sha.clone(), rest)) else {
            return Ok(Err("This branch can't be rebased".to_owned()));
        };
        self.mark_merged(key, actor, &sha, rebased);
        if base == self.repos[key.repo].default_branch {
            self.close_fixed(key.repo, actor, &body, &Closer::Pull(key));
        }
        self.move_branch(
            key.repo,
            &base,
            &sha,
            kind,
            if kind == Move::MergeQueueMerge {
                QUEUE_LOGIN
            } else {
                actor
            },
        )?;
        self.restack(key, actor, &sha)?;
        self.delete_merged_branch(key, actor)?;
        Ok(Ok(sha))
    }

    /// The commits that the PR becomes on its base, oldest first. None if a rebase conflicts.
    fn make_commits(
        &mut self,
        key: Key,
        actor: &str,
        tree: &str,
        manner: &Manner,
    ) -> Result<Vec<String>> {
        let (issue, pull, repo) = (self.issue(key), self.pull(key), &self.repos[key.repo]);
        let tip = repo.branches[&pull.base_branch].clone();
        let (title, body, author, parents) = match manner.method {
            Method::Rebase => {
                let commits = pull.commits.clone();
                return Ok(self.rebase(key.repo, &commits, &tip)?.unwrap_or_default());
            }
            Method::Squash => (
                format!("{} (#{})", issue.title, key.number),
                &issue.body,
                issue.author.as_str(),
                vec![tip.as_str()],
            ),
            Method::Merge => (
                format!(
                    "Merge pull request #{} from {}/{}",
                    key.number, self.repos[pull.head_repo].owner, pull.head_branch
                ),
                &issue.title,
                actor,
                vec![tip.as_str(), &pull.head_sha],
            ),
        };
        let title = manner.title.as_ref().unwrap_or(&title);
        let message = format!("{title}\n\n{}", manner.message.as_ref().unwrap_or(body));
        let author = Signature::of(author, self.now());
        Ok(vec![repo.git.commit_tree(
            tree,
            &parents,
            &message,
            &author,
            self.now(),
        )?])
    }

    /// The "Update branch" button: merges the base into the PR's branch, as a push by `actor`.
    pub fn update_branch(&mut self, key: Key, actor: &str) -> Result<Ruling<()>> {
        let pull = self.pull(key);
        let (source, branch) = (pull.head_repo, pull.head_branch.clone());
        let (home, git) = (&self.repos[key.repo], &self.repos[source].git);
        let base = &home.branches[&pull.base_branch];
        if source != key.repo {
            git.fetch(&home.git, &format!("refs/heads/{}", pull.base_branch))?;
        }
        let Some(tree) = git.merge_tree(&pull.head_sha, base, None)? else {
            return Ok(Err("merge conflict between base and head".to_owned()));
        };
        let message = format!("Merge branch '{}' into {branch}", pull.base_branch);
        let author = Signature::of(actor, self.now());
        let sha = git.commit_tree(
            &tree,
            &[&pull.head_sha, base],
            &message,
            &author,
            self.now(),
        )?;
        self.move_branch(source, &branch, &sha, Move::Push, actor)
            .map(Ok)
    }

    pub(super) fn mark_merged(&mut self, key: Key, actor: &str, sha: &str, rebased: &[String]) {
        self.pull_mut(key).merged = Some(Merged {
            sha: sha.to_owned(),
            rebased: rebased.to_vec(),
            by: actor.to_owned(),
            at: self.now(),
        });
        self.dequeue(key, "MERGE");
        self.note(key, actor, Happening::Merged);
        self.close(key, actor);
    }

    fn follow_base(&mut self, key: Key, actor: &str, merged: Key) -> Result<()> {
        let base = self.pull(merged).base_branch.clone();
        self.retarget(key, actor, &base, |from, to| Happening::BaseFollowed {
            from,
            to,
        })
    }

    fn delete_merged_branch(&mut self, key: Key, actor: &str) -> Result<()> {
        let branch = self.pull(key).head_branch.clone();
        if !self.repos[key.repo].delete_branch_on_merge
            || self.pull(key).head_repo != key.repo
            || branch == self.repos[key.repo].default_branch
        {
            return Ok(());
        }
        for other in self.open_pulls(key.repo) {
            if self.pull(other).base_branch == branch {
                self.follow_base(other, actor, key)?;
            }
        }
        self.move_branch(key.repo, &branch, ZERO_SHA, Move::BranchDeletion, actor)
    }

    /// Rebases what is left of a stack onto the commit that its bottom landed as, up to any conflict.
    fn restack(&mut self, merged: Key, actor: &str, landed: &str) -> Result<()> {
        let rest = self.open_stack(merged);
        let Some(&bottom) = rest.first() else {
            return Ok(());
        };
        // GitHub's own rebase costs a PR neither its place in the queue nor its checks.
        let queue = std::mem::take(&mut self.repos[merged.repo].queue);
        let own_commits: Vec<_> = rest
            .iter()
            .map(|&key| self.pull(key).commits.clone())
            .collect();
        self.follow_base(bottom, actor, merged)?;
        let mut onto = landed.to_owned();
        for (key, commits) in rest.into_iter().zip(own_commits) {
            let Some(head) = self.rebase(key.repo, &commits, &onto)? else {
                break;
            };
            let head = head.last().unwrap_or(&onto).clone();
            let (old, branch) = (
                self.pull(key).head_sha.clone(),
                self.pull(key).head_branch.clone(),
            );
            self.carry_checks(key.repo, &old, &head);
            self.move_branch(key.repo, &branch, &head, Move::ForcePush, actor)?;
            onto = head;
        }
        self.repos[merged.repo].queue = queue;
        Ok(())
    }

    /// The new commits, oldest first, or `None` on a conflict. Merges, and those that were empty, are dropped.
    fn rebase(
        &mut self,
        repo: RepoId,
        commits: &[String],
        onto: &str,
    ) -> Result<Option<Vec<String>>> {
        let mut made = Vec::new();
        let (now, repo, mut tip) = (self.now(), &mut self.repos[repo], onto.to_owned());
        for sha in commits {
            let commit = repo
                .commit(sha)
                .context("a pull request's commit is gone")?;
            let parent = commit.parents.first().and_then(|it| repo.commit(it));
            if commit.parents.len() > 1 || parent.is_some_and(|parent| parent.tree == commit.tree) {
                continue;
            }
            let Some(tree) =
                repo.git
                    .merge_tree(&tip, sha, commit.parents.first().map(String::as_str))?
            else {
                return Ok(None);
            };
            tip = repo
                .git
                .commit_tree(&tree, &[&tip], &commit.message, &commit.author, now)?;
            made.push(tip.clone());
        }
        Ok(Some(made))
    }

    fn carry_checks(&mut self, repo: RepoId, from: &str, to: &str) {
        let runs: Vec<_> = self.repos[repo]
            .latest_check_runs(from)
            .into_iter()
            .cloned()
            .collect();
        for mut run in runs {
            (run.id, run.sha) = (self.new_id(), to.to_owned());
            self.repos[repo].check_runs.push(run);
        }
        let statuses: Vec<_> = self.repos[repo]
            .latest_statuses(from)
            .into_iter()
            .cloned()
            .collect();
        for mut status in statuses {
            (status.id, status.sha) = (self.new_id(), to.to_owned());
            self.repos[repo].statuses.push(status);
        }
    }

    /// Merges or queues a PR and every open PR below it in its stack, if all of them may.
    pub fn land(
        &mut self,
        key: Key,
        actor: &str,
        manner: &Manner,
        queue: bool,
    ) -> Result<Ruling<Landing>> {
        match (queue, self.uses_queue(key)) {
            (true, false) => return Ok(Err("The base branch has no merge queue.".to_owned())),
            (false, true) => {
                return Ok(Err(
                    "Changes must be made through the merge queue".to_owned()
                ));
            }
            _ => {}
        }
        let below: Vec<Key> = self
            .open_stack(key)
            .into_iter()
            .take_while(|&other| other != key)
            .collect();
        for &each in below.iter().chain([&key]) {
            if let Err(why) = self.merged_tree(each)? {
                return Ok(Err(why));
            }
            let violation = self.violation(each, manner.bypasses && actor == crate::BOT_LOGIN);
            if let Some(why) = violation.or(self.forbidden_workflow(each, actor)) {
                return Ok(Err(why));
            }
        }
        if queue {
            below
                .into_iter()
                .chain([key])
                .for_each(|each| self.enqueue(each, actor));
            return Ok(Ok(Landing::Enqueued));
        }
        for each in below {
            if let Err(why) = self.merge(each, actor, &Manner::default(), Move::PrMerge)? {
                return Ok(Err(why));
            }
        }
        Ok(self
            .merge(key, actor, manner, Move::PrMerge)?
            .map(Landing::Merged))
    }

    /// Does the work that `merge-async` promised.
    pub fn run_merge_requests(&mut self) {
        while let Some(index) = self
            .merge_requests
            .iter()
            .position(|request| request.outcome.is_none())
        {
            let MergeRequest {
                key,
                by,
                head,
                action,
                manner,
                is_custom,
                ..
            } = self.merge_requests[index].clone();
            let queue = action == "merge_queue" || (action == "default" && self.uses_queue(key));
            let outcome = match self.refused_method(key, manner.method) {
                _ if head != self.pull(key).head_sha => Err(HEAD_MOVED.to_owned()),
                _ if queue && is_custom => Err(CUSTOM_IN_QUEUE.to_owned()),
                Some(why) if !queue => Err(why),
                _ => self
                    .land(key, &by, &manner, queue)
                    .unwrap_or_else(|error| Err(format!("{error:#}"))),
            };
            self.merge_requests[index].outcome = Some(outcome);
        }
    }

    fn enqueue(&mut self, key: Key, actor: &str) {
        if self.queue_position(key).is_none() {
            let entry = QueueEntry {
                id: self.new_id(),
                number: key.number,
                by: actor.to_owned(),
                at: self.now(),
            };
            self.repos[key.repo].queue.push(entry);
            self.touch(key);
            self.pull_hook(key, "enqueued", actor, json!({}));
        }
    }

    /// Takes the PR out of the queue, if it is in it.
    pub fn dequeue(&mut self, key: Key, reason: &str) {
        if let Some(position) = self.queue_position(key) {
            self.repos[key.repo].queue.remove(position - 1);
            self.touch(key);
            self.pull_hook(key, "dequeued", QUEUE_LOGIN, json!({"reason": reason}));
        }
    }

    pub fn advance_queue(&mut self, repo: RepoId) -> Result<Option<u64>> {
        let Some(entry) = self.repos[repo].queue.first().cloned() else {
            return Ok(None);
        };
        let key = Key {
            repo,
            number: entry.number,
        };
        // A stacked PR still has another base if the one below it fell out of the queue.
        let merged = self.pull(key).base_branch == self.repos[repo].default_branch
            && self
                .merge(key, &entry.by, &Manner::default(), Move::MergeQueueMerge)?
                .is_ok();
        if !merged {
            self.dequeue(key, "MERGE_CONFLICT");
        }
        Ok(Some(entry.number))
    }
}
