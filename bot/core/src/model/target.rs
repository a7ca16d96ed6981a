//! What a command is given on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{PrRef, RepoName};

/// What a command was given on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Target {
    /// A pull request, or an issue.
    Pr(PrRef),
    Repo(RepoName),
}

impl Target {
    pub fn repo(&self) -> &RepoName {
        match self {
            Self::Pr(pr) => &pr.repo,
            Self::Repo(repo) => repo,
        }
    }

    pub fn pr(&self) -> Option<&PrRef> {
        match self {
            Self::Pr(pr) => Some(pr),
            Self::Repo(_) => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pr(pr) => pr.fmt(f),
            Self::Repo(repo) => repo.fmt(f),
        }
    }
}
