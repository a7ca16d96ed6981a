//! A pull request as GitHub shows it at one moment.

use serde::{Deserialize, Serialize};

use crate::model::{Login, PrRef, RepoName, ReviewDecision, Sha, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    pub pr: PrRef,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: Login,
    pub status: Status,
    pub draft: bool,
    pub head: Sha,
    pub head_branch: String,
    /// `None` once a fork is deleted.
    pub head_repo: Option<RepoName>,
    pub base: String,
    pub created: Time,

    /// The last change of title, description or base.
    pub edited: Option<Time>,
    /// `None` while GitHub works it out.
    pub mergeable: Option<bool>,
    /// Whether a branch rule of GitHub's own is not met, even one that landbot may bypass. `None` while
    /// GitHub works it out.
    pub blocked: Option<bool>,
    /// `None` if the branch requires no review, or GitHub does not say.
    pub review_decision: Option<ReviewDecision>,
    pub merge_queue: MergeQueue,
    pub labels: Vec<String>,
    pub paths: Vec<String>,
    /// GitHub has cut `paths` short, so it may change any other path too.
    pub has_more_paths: bool,
    pub commit_count: usize,
    /// Each reviewer's latest approval or request for changes.
    pub reviews: Vec<Review>,
    pub unresolved_threads: usize,
    pub checks: Vec<Check>,
    /// The pull requests that this one is stacked on.
    pub below: Vec<PrRef>,
    /// The pull requests above it in one of GitHub's own stacks.
    pub above: Vec<PrRef>,
    pub in_native_stack: bool,
    /// Pull requests that name this one, with their descriptions.
    pub named_by: Vec<(PrRef, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Open,
    Closed,
    Merged(Merge),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub commit: Sha,
    pub at: Time,
    pub by: Option<Login>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MergeQueue {
    Off,
    Outside,
    Inside,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    pub by: Login,
    pub can_write: bool,
    pub approves: bool,
    pub commit: Option<Sha>,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub finished: Option<Time>,
    /// GitHub refuses the merge without it.
    pub enforced: bool,
    /// The App, workflow and event that it comes from. Checks of one name from two sources are two checks.
    #[serde(default)]
    pub source: String,
    /// The name of its Actions workflow.
    #[serde(default)]
    pub workflow: Option<String>,
    /// It counts as passed, but nothing ran.
    #[serde(default)]
    pub skipped: bool,
    /// It counts as running, but starts only once a committer approves its workflow run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_approval: bool,
    /// The id of its check run, by which its log is found. A commit status has none.
    #[serde(default)]
    pub log: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Passed,
    Running,
    Failed,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    pub fn merge(&self) -> Option<&Merge> {
        match &self.status {
            Status::Merged(merge) => Some(merge),
            Status::Open | Status::Closed => None,
        }
    }

    pub fn has_label(&self, label: Option<&String>) -> bool {
        label.is_some_and(|label| {
            self.labels
                .iter()
                .any(|has| has.eq_ignore_ascii_case(label))
        })
    }

    /// The commit message that it would land with, less the number.
    pub fn message(&self) -> String {
        format!("{}\n\n{}", self.title, self.body)
    }
}

/// An open pull request in a listing: enough to tell whether it deserves a closer look.
#[derive(Clone, Debug, PartialEq)]
pub struct Glance {
    pub pr: PrRef,
    /// Its first hundred changed paths.
    pub paths: Vec<String>,
}
