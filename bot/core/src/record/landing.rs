//! A request to land pull requests, each pinned as it stood when it was asked for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Login, PrRef, Pull, Sha, Time},
    record::{Plan, Request},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub request: Request,
    /// The steps that landbot was asked to land. Any others in the plan are only waited for.
    pub pins: BTreeMap<PrRef, Pin>,
    /// The plan as last worked out.
    pub plan: Plan,
    pub ended: Option<Time>,
}

/// A pull request as it stood when it was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub authority: Authority,
    pub at: Time,
    pub head: Sha,
    pub base: String,
    pub title: String,
    pub body: String,
    /// The pull requests that it was stacked on.
    pub below: Vec<PrRef>,
    pub was_approved: bool,
    pub soak_skipped_by: Option<Login>,
    pub progress: Progress,
    /// When a `cancel` was applied to it.
    #[serde(default)]
    pub cancelled: Option<Time>,
    /// When that `cancel` was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel_given: Option<Time>,
    /// A rule on reverts took it out of the queue, so it is queued again once that rule is met.
    #[serde(default)]
    pub may_requeue: bool,
    /// A committer has repeated `land` on being told that no check had started.
    #[serde(default)]
    pub lands_unchecked: bool,
    /// When each merge ended that was tried while GitHub showed it as blocked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_tries: Vec<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    /// `/landbot land`.
    Command(Login),
    /// An approval at the head of landbot's own reapply.
    Approval(Login),
    /// `mode = "merge"`, for landbot's own revert.
    Policy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Waiting,
    Landed,
    /// With the reason.
    Stopped(String),
    Cancelled(Login),
}

impl Pin {
    pub fn new(pull: &Pull, authority: Authority, at: Time) -> Self {
        Self {
            authority,
            at,
            head: pull.head.clone(),
            base: pull.base.clone(),
            title: pull.title.clone(),
            body: pull.body.clone(),
            below: pull.below.clone(),
            was_approved: false,
            soak_skipped_by: None,
            progress: Progress::Waiting,
            cancelled: None,
            cancel_given: None,
            may_requeue: false,
            lands_unchecked: false,
            blocked_tries: Vec::new(),
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.progress == Progress::Waiting
    }

    pub fn asker(&self) -> Option<&Login> {
        match &self.authority {
            Authority::Command(who) | Authority::Approval(who) => Some(who),
            Authority::Policy => None,
        }
    }

    /// The stored key of the intent that merges `pr` on this request.
    pub(crate) fn merge_key(&self, pr: &PrRef) -> String {
        format!("merge:{}", self.key(pr))
    }

    /// The same for a merge that is tried while GitHub shows `pr` as blocked, after so many `earlier` ones.
    pub(crate) fn blocked_merge_key(&self, pr: &PrRef, earlier: usize) -> String {
        format!("{}:blocked:{earlier}", self.merge_key(pr))
    }

    /// Names this request, so that asking again is a new write and a new notice.
    pub(crate) fn key(&self, pr: &PrRef) -> String {
        format!("{pr}:{}:{}", self.head.short(), self.at.timestamp())
    }
}

impl Landing {
    pub fn new(request: Request, pins: BTreeMap<PrRef, Pin>) -> Self {
        Self {
            request,
            pins,
            plan: Plan::default(),
            ended: None,
        }
    }

    /// Whether the order that it asked for holds for `pr`. It does until `pr` is cancelled.
    pub(crate) fn binds(&self, pr: &PrRef) -> bool {
        match self.pins.get(pr).map(|pin| &pin.progress) {
            Some(Progress::Cancelled(_)) => false,
            Some(_) => true,
            None => self.ended.is_none(),
        }
    }
}
