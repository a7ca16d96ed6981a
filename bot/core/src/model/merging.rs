//! How GitHub merges into a branch, and what it lets landbot merge there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Login, PrRef, Sha};

/// How a pull request becomes commits of the branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MergeMethod {
    /// One commit, with its title and description.
    #[default]
    Squash,
    /// Each of its commits, with the message that it has.
    Rebase,
    /// Its commits as they are, under a merge commit with its title and description.
    Merge,
}

impl MergeMethod {
    /// In the order in which landbot prefers them.
    pub const ALL: [Self; 3] = [Self::Squash, Self::Rebase, Self::Merge];

    /// As GitHub and the policy spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Squash => "squash",
            Self::Rebase => "rebase",
            Self::Merge => "merge",
        }
    }
}

/// What a repository's settings and branch rules say about merges into one branch.
#[derive(Clone, Debug, PartialEq)]
pub struct MergeRules {
    /// Those that are allowed, the preferred one first.
    pub methods: Vec<MergeMethod>,
    /// By name.
    pub required_checks: Vec<String>,
    /// What the rules ask for that landbot may bypass. GitHub would not hold its merge to these.
    pub bypassable: Vec<Requirement>,
}

/// A branch with no rules, in a repository that allows every method.
impl Default for MergeRules {
    fn default() -> Self {
        Self {
            methods: MergeMethod::ALL.to_vec(),
            required_checks: Vec::new(),
            bypassable: Vec::new(),
        }
    }
}

/// A verdict on a change that a branch rule asks for, other than a named check.
#[derive(Clone, Debug, PartialEq)]
pub enum Requirement {
    Review,
    ResolvedThreads,
    /// One that landbot cannot check, such as a code scan, by the type of its rule.
    Other(String),
}

/// GitHub's own verdict on whether a pull request has the reviews that its branch requires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReviewDecision {
    Approved,
    ChangesRequested,
    Required,
}

/// One commit of a pull request's own branch.
#[derive(Clone, Debug, PartialEq)]
pub struct PullCommit {
    pub sha: Sha,
    pub message: String,
    /// `Name <address>`.
    pub author: String,
    /// The account that has that address, if any has.
    pub login: Option<Login>,
    pub parents: Vec<Sha>,
}

impl PullCommit {
    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }
}

/// An issue that a change has closed.
#[derive(Clone, Debug, PartialEq)]
pub struct ClosedIssue {
    pub issue: PrRef,
    pub by: Closer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Closer {
    Pull(PrRef),
    Commit(Sha),
}
