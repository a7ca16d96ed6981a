//! The writes that a decision asks for, and how each ended.

use serde::{Deserialize, Serialize};

use crate::{
    model::{CommitRef, MergeMethod, PrRef, RepoName, Sha, Time},
    record::{RebuildJob, RerunJob},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    pub key: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Open(Proposal),
    Label { pr: PrRef, labels: Vec<String> },
    Close { pr: PrRef },
    Merge(MergeRequest),
    Rebuild(RebuildJob),
    Rerun(RerunJob),
}

/// A pull request of one commit, which undoes landed ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub onto: CommitRef,
    /// Newest first.
    pub undo: Vec<Sha>,
    /// The commit's date. With it fixed, a second attempt makes the very same commit.
    pub dated: Time,
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    #[serde(default)]
    pub is_reapply: bool,
    /// The body of the commit's message, if that is not the description.
    #[serde(default)]
    pub commit_body: Option<String>,
    /// The commit's author as `Name <address>`, if that is not landbot.
    #[serde(default)]
    pub author: Option<String>,
}

impl Proposal {
    pub fn commit_message(&self) -> String {
        let body = self.commit_body.as_ref().unwrap_or(&self.body);
        format!("{}\n\n{body}\n", self.title)
    }

    /// Only a reapply is ever a draft, whatever a stored proposal says.
    pub fn is_revert(&self) -> bool {
        !self.is_reapply && !self.draft
    }
}

/// The merge of a pull request at one head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergeRequest {
    pub pr: PrRef,
    pub head: Sha,
    #[serde(default)]
    pub method: MergeMethod,
    pub title: String,
    pub body: String,
    /// Stacks and merge queues take only GitHub's asynchronous merge.
    pub asynchronous: bool,
    /// It goes into a merge queue, which chooses the method and the message itself.
    #[serde(default)]
    pub enqueues: bool,
    /// A branch rule blocks it, and landbot has found that to be none which it must not bypass.
    #[serde(default)]
    pub bypasses: bool,
    pub is_revert: bool,
    #[serde(rename = "asked")]
    pub queued: Time,
}

/// How an intent ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Opened {
        pr: PrRef,
        head: Sha,
    },
    /// Handed to GitHub's merge queue or to a rebuilder, which may yet drop it.
    Enqueued,
    /// For good, with the reason given.
    Refused(String),
}

impl Action {
    /// The repository that it is made in, or for.
    pub fn repo(&self) -> &RepoName {
        match self {
            Self::Open(proposal) => &proposal.onto.repo,
            Self::Label { pr, .. } | Self::Close { pr } | Self::Merge(MergeRequest { pr, .. }) => {
                &pr.repo
            }
            Self::Rebuild(job) => &job.repo,
            Self::Rerun(job) => &job.repo,
        }
    }

    /// Whether it gets a revert opened or merged, which goes before all else.
    pub fn is_urgent(&self) -> bool {
        match self {
            Self::Open(proposal) => proposal.is_revert(),
            Self::Merge(squash) => squash.is_revert,
            _ => false,
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Open(proposal) => write!(f, "open {} in {}", proposal.title, proposal.onto.repo),
            Self::Label { pr, .. } => write!(f, "label {pr}"),
            Self::Close { pr } => write!(f, "close {pr}"),
            Self::Merge(squash) => write!(f, "merge {} at {}", squash.pr, squash.head.short()),
            Self::Rebuild(job) => write!(f, "start {} for {}", job.order.name, job.builder),
            Self::Rerun(job) => write!(
                f,
                "re-run the failed jobs of {} in {}",
                job.build, job.builder
            ),
        }
    }
}
