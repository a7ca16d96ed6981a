//! Names of repositories, pull requests, commits and people.

use std::{fmt, str::FromStr, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Sha;

/// `owner/name`, in lower case because GitHub ignores case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct RepoName(String);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadName {
    #[error("{0:?} is not a repository; write owner/name")]
    Repo(String),
    #[error("{0:?} is not a pull request; write 123, #123, repo#123, owner/repo#123 or its URL")]
    Pull(String),
    #[error("{0:?} is not a commit; write at least 7 digits of its id, repo@ID or its URL")]
    Commit(String),
}

impl RepoName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn owner(&self) -> &str {
        self.0.split_once('/').map_or("", |(owner, _)| owner)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }

    pub fn pr(&self, number: PrNumber) -> PrRef {
        PrRef {
            repo: self.clone(),
            number,
        }
    }

    pub fn commit(&self, sha: &Sha) -> CommitRef {
        CommitRef {
            repo: self.clone(),
            sha: sha.clone(),
        }
    }
}

impl FromStr for RepoName {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        // The parts go into URLs and directory names, so `..` must not pass.
        let is_part = |part: &str| {
            part.bytes().any(|byte| byte != b'.')
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        match text.split_once('/') {
            Some((owner, name)) if is_part(owner) && is_part(name) => {
                Ok(Self(text.to_ascii_lowercase()))
            }
            _ => Err(BadName::Repo(text.to_owned())),
        }
    }
}

impl TryFrom<String> for RepoName {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        text.parse()
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PrNumber(pub u32);

impl fmt::Display for PrNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `owner/name#123`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PrRef {
    pub repo: RepoName,
    pub number: PrNumber,
}

/// A pull request as a person writes it, which may leave out the owner or the repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrSpec {
    owner: Option<String>,
    name: Option<String>,
    number: PrNumber,
}

impl PrSpec {
    /// The pull request, if enough was written to know it anywhere.
    pub fn absolute(&self) -> Option<PrRef> {
        let repo = RepoName(format!("{}/{}", self.owner.as_ref()?, self.name.as_ref()?));
        Some(repo.pr(self.number))
    }

    pub fn repo_name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The pull request that this means when written in `here`.
    pub fn seen_from(&self, here: &RepoName) -> PrRef {
        let owner = self.owner.as_deref().unwrap_or(here.owner());
        let name = self.name.as_deref().unwrap_or(here.name());
        RepoName(format!("{owner}/{name}")).pr(self.number)
    }
}

impl FromStr for PrSpec {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        const PART: &str = r"(\.*[a-z0-9_-][a-z0-9_.-]*)";
        static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [
                format!(r"^(?:(?:(?:{PART}/)?{PART})?#)?([0-9]+)$"),
                format!(r"^(?:https?://)?[^/ ]+/{PART}/{PART}/pulls?/([0-9]+)(?:[/?#].*)?$"),
            ]
            .map(|form| Regex::new(&form).expect("a valid pattern"))
        });
        let lower = text.trim().to_ascii_lowercase();
        let parsed = FORMS
            .iter()
            .find_map(|form| form.captures(&lower))
            .and_then(|found| {
                let part = |index| found.get(index).map(|part| part.as_str().to_owned());
                // GitHub's GraphQL numbers are signed 32-bit.
                let number = found[3].parse::<i32>().ok().filter(|number| *number > 0)?;
                Some(Self {
                    owner: part(1),
                    name: part(2),
                    number: PrNumber(number.unsigned_abs()),
                })
            });
        parsed.ok_or_else(|| BadName::Pull(text.to_owned()))
    }
}

impl FromStr for PrRef {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        text.parse::<PrSpec>()?
            .absolute()
            .ok_or_else(|| BadName::Pull(text.to_owned()))
    }
}

impl TryFrom<String> for PrRef {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        text.parse()
    }
}

impl From<PrRef> for String {
    fn from(pr: PrRef) -> Self {
        pr.to_string()
    }
}

impl fmt::Display for PrRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CommitRef {
    pub repo: RepoName,
    pub sha: Sha,
}

impl fmt::Display for CommitRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.repo, self.sha.short())
    }
}

/// A GitHub account, in lower case. An App's ends in `[bot]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct Login(String);

impl Login {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_bot(&self) -> bool {
        self.0.ends_with("[bot]")
    }
}

impl From<String> for Login {
    fn from(text: String) -> Self {
        Self(text.trim_start_matches('@').to_ascii_lowercase())
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_way_to_write_a_pull_request() {
        let here: RepoName = "acme/app".parse().unwrap();
        for (text, meant) in [
            ("12", "acme/app#12"),
            (" #12", "acme/app#12"),
            ("tests#12", "acme/tests#12"),
            ("Other/Lib.rs#12", "other/lib.rs#12"),
            ("https://github.com/o/r/pull/12", "o/r#12"),
            ("github.com/o/r/pull/12/", "o/r#12"),
            ("https://github.com/o/r/pull/12/files#diff-1", "o/r#12"),
            ("https://github.com/o/r/pull/12#issuecomment-7", "o/r#12"),
            ("http://127.0.0.1:80/o/r/pull/12?w=1", "o/r#12"),
        ] {
            assert_eq!(
                text.parse::<PrSpec>().unwrap().seen_from(&here).to_string(),
                meant
            );
        }
    }

    #[test]
    fn what_is_no_pull_request() {
        for text in [
            "",
            "#",
            "0",
            "-1",
            "12a",
            "../..#1",
            "9999999999",
            "https://github.com/o/r/issues/1",
        ] {
            assert_eq!(text.parse::<PrSpec>(), Err(BadName::Pull(text.to_owned())));
        }
    }
}
