//! Pull requests, their reviews, and whether they can merge.

use anyhow::{Context, Result};
use serde_json::json;

use super::issues::{Comment, Happening};
use super::{Event, Key, RepoId, World};
use crate::clock::Time;
use crate::git::ChangedFile;

/// GitHub lists no more of a PR's commits than this.
const MOST_COMMITS: usize = 250;
/// It lists no more of its files than this, and only `changedFiles` tells that there are more.
pub const MOST_FILES: usize = 3000;

#[derive(Default)]
pub struct Pull {
    pub head_repo: RepoId,
    pub head_branch: String,
    pub head_sha: String,
    pub base_branch: String,
    /// The base when the PR last changed: as on GitHub, it does not follow the branch.
    pub base_sha: String,
    pub draft: bool,
    /// Oldest first.
    pub commits: Vec<String>,
    pub files: Vec<ChangedFile>,
    pub reviews: Vec<Review>,
    pub threads: Vec<Thread>,
    pub merged: Option<Merged>,
    trial: Option<Trial>,
}

pub struct Merged {
    pub sha: String,
    /// The commits before `sha` that a rebase merge made.
    pub rebased: Vec<String>,
    pub by: String,
    pub at: Time,
}

/// GitHub's background test merge of one head into one base.
struct Trial {
    of: (String, String),
    asked_in_request: u64,
    clean: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Approved,
    ChangesRequested,
    Commented,
    Dismissed,
    Pending,
}

#[derive(Clone)]
pub struct Review {
    pub id: u64,
    pub author: String,
    pub verdict: Verdict,
    pub body: String,
    pub sha: String,
    pub submitted_at: Option<Time>,
}

#[derive(Clone)]
pub struct Thread {
    pub id: u64,
    pub path: String,
    pub line: Option<u64>,
    pub sha: String,
    /// The file's diff when the thread began.
    pub patch: String,
    pub resolved: bool,
    /// Each is on the review that it came with.
    pub comments: Vec<Comment<u64>>,
}

impl Pull {
    pub fn is_outdated(&self, thread: &Thread) -> bool {
        !self
            .files
            .iter()
            .any(|file| file.path == thread.path && file.patch == thread.patch)
    }

    pub fn lines(&self, sign: char) -> usize {
        self.files.iter().map(|file| file.count(sign)).sum()
    }

    /// Each reviewer's last approval or objection, unless it was dismissed.
    pub fn opinions(&self) -> Vec<&Review> {
        let mut latest: Vec<&Review> = Vec::new();
        for review in self
            .reviews
            .iter()
            .filter(|review| !matches!(review.verdict, Verdict::Commented | Verdict::Pending))
        {
            latest.retain(|earlier| earlier.author != review.author);
            latest.extend((review.verdict != Verdict::Dismissed).then_some(review));
        }
        latest
    }
}

impl World {
    pub fn pull(&self, key: Key) -> &Pull {
        &self.repos[key.repo].pulls[&key.number]
    }

    pub fn pull_mut(&mut self, key: Key) -> &mut Pull {
        self.repos[key.repo]
            .pulls
            .get_mut(&key.number)
            .expect("a key names a pull request")
    }

    pub fn is_pull(&self, key: Key) -> bool {
        self.repos[key.repo].pulls.contains_key(&key.number)
    }

    /// In the order opened.
    pub fn all_pulls(&self, repo: RepoId) -> Vec<Key> {
        let mut keys: Vec<Key> = self.repos[repo]
            .pulls
            .keys()
            .map(|&number| Key { repo, number })
            .collect();
        keys.sort_by_key(|&key| self.issue(key).id);
        keys
    }

    pub fn open_pulls(&self, repo: RepoId) -> Vec<Key> {
        self.all_pulls(repo)
            .into_iter()
            .filter(|&key| self.issue(key).is_open())
            .collect()
    }

    /// The PR that merged `sha`, or that holds it and is open or merged.
    pub fn pulls_with_commit(&self, repo: RepoId, sha: &str) -> Vec<Key> {
        let holds = |&key: &Key| {
            let pull = self.pull(key);
            let live = self.issue(key).is_open() || pull.merged.is_some();
            (pull.merged.iter())
                .any(|merged| merged.sha == sha || merged.rebased.iter().any(|own| own == sha))
                || (live && pull.commits.iter().any(|own| own == sha))
        };
        self.all_pulls(repo).into_iter().filter(holds).collect()
    }

    /// Gives a new issue its branches, which the caller has checked.
    pub fn open_pull(
        &mut self,
        key: Key,
        head: (RepoId, &str),
        base: &str,
        draft: bool,
    ) -> Result<()> {
        let pull = Pull {
            head_repo: head.0,
            head_branch: head.1.to_owned(),
            base_branch: base.to_owned(),
            draft,
            ..Pull::default()
        };
        self.repos[key.repo].pulls.insert(key.number, pull);
        self.read_branches(key)?;
        self.pull_hook(key, "opened", &self.issue(key).author, json!({}));
        self.announce_head(key);
        Ok(())
    }

    /// Brings the PR and `refs/pull/N/head` up to date with its two branches.
    fn read_branches(&mut self, key: Key) -> Result<()> {
        let pull = self.pull(key);
        let (home, source) = (&self.repos[key.repo], &self.repos[pull.head_repo]);
        let head = source
            .branches
            .get(&pull.head_branch)
            .context("the head branch is gone")?
            .clone();
        let base = home
            .branches
            .get(&pull.base_branch)
            .context("the base branch is gone")?
            .clone();
        let pull_ref = format!("refs/pull/{}/head", key.number);
        if pull.head_repo == key.repo {
            home.git.set_ref(&pull_ref, &head)?;
        } else {
            home.git.fetch(
                &source.git,
                &format!("+refs/heads/{}:{pull_ref}", pull.head_branch),
            )?;
        }
        // Unrelated histories, which a force push can make, have no diff.
        let files = home.git.changed_files(&base, &head).unwrap_or_default();
        let commits = self.repos[key.repo].log(&format!("{base}..{head}"), MOST_COMMITS)?;
        let pull = self.pull_mut(key);
        pull.commits = commits.into_iter().rev().map(|commit| commit.sha).collect();
        (pull.head_sha, pull.base_sha, pull.files) = (head, base, files);
        self.touch(key);
        Ok(())
    }

    fn announce_head(&mut self, key: Key) {
        let pr = crate::Pr::new(&self.repos[key.repo].full_name(), key.number);
        self.announce(&Event::PrHead {
            pr,
            sha: self.pull(key).head_sha.clone(),
        });
    }

    pub(super) fn synchronize(&mut self, key: Key, actor: &str) -> Result<()> {
        let before = self.pull(key).head_sha.clone();
        self.dequeue(key, "MANUAL");
        self.read_branches(key)?;
        self.pull_hook(
            key,
            "synchronize",
            actor,
            json!({"before": before, "after": self.pull(key).head_sha}),
        );
        self.announce_head(key);
        Ok(())
    }

    pub fn reopen(&mut self, key: Key, actor: &str) -> Result<()> {
        self.read_branches(key)?;
        self.issue_mut(key).closed_at = None;
        self.note(key, actor, Happening::Reopened);
        self.pull_hook(key, "reopened", actor, json!({}));
        self.announce_head(key);
        Ok(())
    }

    pub fn edit_pull(&mut self, key: Key, actor: &str, title: Option<&str>, body: Option<&str>) {
        let mut changes = serde_json::Map::new();
        if let Some(title) = title.filter(|&title| title != self.issue(key).title) {
            let from = std::mem::replace(&mut self.touch(key).title, title.to_owned());
            changes.insert("title".to_owned(), json!({"from": from}));
            self.note(
                key,
                actor,
                Happening::Renamed {
                    from,
                    to: title.to_owned(),
                },
            );
        }
        if let Some(body) = body.filter(|&body| body != self.issue(key).body) {
            let from = std::mem::replace(&mut self.touch(key).body, body.to_owned());
            changes.insert("body".to_owned(), json!({"from": from}));
            self.issue_mut(key).edited_at = Some(self.now());
            self.cross_reference(key, actor, body);
        }
        if !changes.is_empty() {
            self.pull_hook(key, "edited", actor, json!({"changes": changes}));
        }
    }

    /// `happening` is given the old and the new base.
    pub fn retarget(
        &mut self,
        key: Key,
        actor: &str,
        base: &str,
        happening: fn(String, String) -> Happening,
    ) -> Result<()> {
        let pull = self.pull_mut(key);
        let from = std::mem::replace(&mut pull.base_branch, base.to_owned());
        let changes = json!({"base": {"ref": {"from": from}, "sha": {"from": pull.base_sha}}});
        self.dequeue(key, "MANUAL");
        self.read_branches(key)?;
        self.note(key, actor, happening(from, base.to_owned()));
        self.pull_hook(key, "edited", actor, json!({"changes": changes}));
        Ok(())
    }

    pub fn mark_ready(&mut self, key: Key, actor: &str) {
        if std::mem::take(&mut self.pull_mut(key).draft) {
            self.touch(key);
            self.note(key, actor, Happening::ReadyForReview);
            self.pull_hook(key, "ready_for_review", actor, json!({}));
        }
    }

    /// Unknown to the request that first asks after either branch moved, and for a closed PR.
    pub fn mergeable(&mut self, key: Key) -> Result<Option<bool>> {
        let (repo, request) = (&self.repos[key.repo], self.request_number);
        let base = repo
            .branches
            .get(&self.pull(key).base_branch)
            .filter(|_| self.issue(key).is_open());
        let Some(base) = base else { return Ok(None) };
        let (git, of) = (
            repo.git.clone(),
            (base.clone(), self.pull(key).head_sha.clone()),
        );
        let slot = &mut self.pull_mut(key).trial;
        slot.take_if(|trial| trial.of != of);
        let trial = slot.get_or_insert(Trial {
            of,
            asked_in_request: request,
            clean: None,
        });
        if trial.clean.is_none() && trial.asked_in_request < request {
            trial.clean = Some(git.merge_tree(&trial.of.0, &trial.of.1, None)?.is_some());
        }
        Ok(trial.clean)
    }

    /// GraphQL's `mergeStateStatus`. REST's `mergeable_state` is the same in lower case.
    pub fn merge_state(&mut self, key: Key) -> Result<&'static str> {
        Ok(match self.mergeable(key)? {
            None => "UNKNOWN",
            Some(false) => "DIRTY",
            Some(true) if self.pull(key).draft => "DRAFT",
            // It takes no account of who may bypass a rule.
            Some(true)
                if self
                    .unmet_check(key)
                    .or(self.violation(key, false))
                    .is_some() =>
            {
                "BLOCKED"
            }
            Some(true)
                if self.repos[key.repo]
                    .rollup(&self.pull(key).head_sha)
                    .is_some_and(|state| state != "SUCCESS") =>
            {
                "UNSTABLE"
            }
            Some(true) => "CLEAN",
        })
    }
}
