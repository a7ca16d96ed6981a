//! What is kept of a commit, so that it can be shown where there is no git.

use serde::{Deserialize, Serialize};

use crate::{
    model::{Commit, CommitRef, Login, PrRef, RepoName},
    text::one_line,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitSummary {
    #[serde(flatten)]
    pub commit: CommitRef,
    pub title: String,
    /// The name in the commit, without the address. It is empty if it is not known.
    pub author: String,
    /// The pull request that it landed as and that one's author, if landbot has had to look them up.
    pub pr: Option<PrRef>,
    pub login: Option<Login>,
}

impl CommitSummary {
    pub fn of(repo: &RepoName, commit: &Commit) -> Self {
        Self {
            author: commit.author_name(),
            ..Self::titled(repo.commit(&commit.sha), commit.title())
        }
    }

    /// For a commit of which only the title is known.
    pub fn titled(commit: CommitRef, title: &str) -> Self {
        Self {
            commit,
            title: one_line(title),
            author: String::new(),
            pr: None,
            login: None,
        }
    }
}
