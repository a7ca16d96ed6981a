//! What a command is given on, and how people name a commit.

use std::{fmt, str::FromStr, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::{BadName, CommitRef, PrRef, RepoName, Sha};

/// What a command was given on. It is stored as `owner/name#123`, `owner/name@COMMIT` or `owner/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Target {
    /// A pull request, or an issue.
    Pr(PrRef),
    Commit(CommitRef),
    Repo(RepoName),
}

impl Target {
    pub fn repo(&self) -> &RepoName {
        match self {
            Self::Pr(pr) => &pr.repo,
            Self::Commit(commit) => &commit.repo,
            Self::Repo(repo) => repo,
        }
    }

    pub fn pr(&self) -> Option<&PrRef> {
        match self {
            Self::Pr(pr) => Some(pr),
            Self::Commit(_) | Self::Repo(_) => None,
        }
    }
}

impl From<&PrRef> for Target {
    fn from(pr: &PrRef) -> Self {
        Self::Pr(pr.clone())
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        match target {
            Target::Commit(CommitRef { repo, sha }) => format!("{repo}@{sha}"),
            other => other.to_string(),
        }
    }
}

impl TryFrom<String> for Target {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        let Some((repo, sha)) = text.split_once('@') else {
            return (text.parse().map(Self::Pr)).or_else(|_| text.parse().map(Self::Repo));
        };
        let sha = sha.parse().map_err(|_| BadName::Commit(text.clone()))?;
        Ok(Self::Commit(repo.parse::<RepoName>()?.commit(&sha)))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pr(pr) => pr.fmt(f),
            Self::Commit(commit) => commit.fmt(f),
            Self::Repo(repo) => repo.fmt(f),
        }
    }
}

/// A commit as a person writes it: the start of its id, perhaps after a repository, or its URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitSpec {
    /// `owner/name` or `name`.
    pub repo: Option<String>,
    /// At least seven hex digits, in lower case.
    pub id: String,
}

impl CommitSpec {
    /// Whether it can mean a commit of `repo`.
    pub fn may_be_of(&self, repo: &RepoName) -> bool {
        (self.repo.as_deref()).is_none_or(|it| it == repo.as_str() || it == repo.name())
    }

    pub fn matches(&self, sha: &Sha) -> bool {
        sha.as_str().starts_with(&self.id)
    }
}

impl FromStr for CommitSpec {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        const PART: &str = "[a-z0-9_.-]+";
        const ID: &str = "([0-9a-f]{7,40})";
        static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [
                format!("^(?:((?:{PART}/)?{PART})@)?{ID}$"),
                format!("^(?:https?://)?[^/ ]+/({PART}/{PART})/commit/{ID}(?:[/?#].*)?$"),
            ]
            .map(|form| Regex::new(&form).expect("a valid pattern"))
        });
        let lower = text.trim().to_ascii_lowercase();
        let found = FORMS.iter().find_map(|form| form.captures(&lower));
        let found = found.ok_or_else(|| BadName::Commit(text.to_owned()))?;
        Ok(Self {
            repo: found.get(1).map(|it| it.as_str().to_owned()),
            id: found[2].to_owned(),
        })
    }
}

impl fmt::Display for CommitSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.repo {
            Some(repo) => write!(f, "{repo}@{}", self.id),
            None => f.write_str(&self.id),
        }
    }
}
