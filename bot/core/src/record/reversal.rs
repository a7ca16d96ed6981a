//! A reversal follows one landed change out and back in: accused, reverted, reapplied.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    model::{CommitRef, Login, PrRef, Pull, Sha, Time},
    record::Record,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reversal {
    pub commit: CommitRef,
    /// `None` for a commit that was pushed directly.
    pub pr: Option<PrRef>,
    pub author: Option<Login>,
    pub stage: Stage,
    /// Counts fresh starts, each of which may open its own pull request.
    pub attempt: u32,
    /// A person's `/landbot revert`.
    #[serde(rename = "asked")]
    pub requested: Option<RequestedBy>,
    /// A person's `/landbot reapply`.
    #[serde(rename = "reapply_asked")]
    pub reapply_requested: Option<RequestedBy>,
    /// A committer has said that it may come back with no fix.
    pub may_return_unchanged: bool,
    /// When the one wait for a possible fix ends.
    pub fix_wait: Option<Time>,
    /// The latest red builds that have been taken into account.
    pub considered: BTreeSet<String>,
    /// Its author has been told that it is to be reverted.
    pub told: bool,
    /// When each attempt that nobody asked for opened its revert.
    #[serde(default)]
    pub opened: BTreeMap<u32, Time>,
    pub revert: Option<Tracked>,
    /// Every pull request that has been its revert, in any attempt.
    #[serde(default)]
    pub reverts: BTreeSet<PrRef>,
    pub reapply: Option<Tracked>,
    pub ended: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestedBy {
    pub by: Login,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// A revert is open, or about to be.
    Proposed,
    /// landbot leaves the revert to people.
    Declined {
        why: String,
    },
    #[serde(rename = "paused")]
    Waiting {
        why: String,
        until: Option<Time>,
    },
    /// The revert is no longer needed.
    Withdrawn {
        why: String,
    },
    /// A person closed the revert.
    Dismissed,
    Reverted {
        by: Sha,
        idle_since: Time,
    },
    Reapplied {
        with: Sha,
    },
    GivenUp,
}

/// A revert or reapply pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    pub pr: PrRef,
    /// The head that landbot pushed. `None` if a person opened it.
    pub pushed: Option<Sha>,
    /// Its head when last seen.
    pub head: Sha,
}

impl Tracked {
    pub fn is_own(&self) -> bool {
        self.pushed.is_some()
    }

    pub(crate) fn of_person(pull: &Pull) -> Self {
        Self {
            pr: pull.pr.clone(),
            pushed: None,
            head: pull.head.clone(),
        }
    }
}

impl From<Reversal> for Record {
    fn from(reversal: Reversal) -> Self {
        Self::Reversal(Box::new(reversal))
    }
}
