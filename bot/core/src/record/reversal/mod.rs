//! A reversal follows one landed change out and back in: accused, reverted, reapplied.

mod attempts;
mod schema_5;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::attempts::*;

use crate::{
    model::{CommitRef, Login, PrRef, RepoName, Sha, Target, Time},
    record::{CommitSummary, Record},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reversal {
    /// The commit that was blamed, or that a person named.
    pub commit: CommitRef,
    /// The other commits that its pull request landed as. They go out and come back with it.
    #[serde(default)]
    pub siblings: Vec<Sha>,
    /// `None` for a commit that was pushed directly.
    pub pr: Option<PrRef>,
    /// For a commit that was pushed directly it is the pusher, from when the commit is reverted.
    pub author: Option<Login>,
    pub stage: Stage,
    /// A person's `/landbot revert`.
    #[serde(rename = "asked")]
    pub requested: Option<RequestedBy>,
    /// The commits of the other changes that the same `/landbot revert` named. One revert takes them all out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub along: Vec<Sha>,
    /// A person's `/landbot reapply`.
    #[serde(rename = "reapply_asked")]
    pub reapply_requested: Option<RequestedBy>,
    /// A committer has said that it may come back with no fix.
    pub may_return_unchanged: bool,
    /// When the one wait for a likely fix ends.
    pub fix_wait: Option<Time>,
    /// The tip of each branch when nothing but possible fixes stood in the way of merging the revert.
    #[serde(default)]
    pub ready_at: Option<BTreeMap<RepoName, Sha>>,
    /// The latest red builds that have been taken into account.
    pub considered: BTreeSet<String>,
    /// Its author has been told that it is to be reverted.
    pub told: bool,
    /// Its revert was merged, and yet no commit undoes exactly the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_merged_inexactly: bool,
    /// The revert that a person closed before this reversal was restarted, unless one has been asked for since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dismissed: Option<PrRef>,
    #[serde(flatten, deserialize_with = "schema_5::attempts")]
    pub attempts: AllAttempts,
    /// The pull requests that a committer has said are, or are not, its reapply.
    #[serde(default)]
    pub stated_reapplies: BTreeMap<PrRef, bool>,
    /// The issues that the change closed. They are looked for once, when it has been reverted.
    #[serde(default)]
    pub closed_issues: Option<Vec<PrRef>>,
    /// The titles and authors of its commit, and of the one that reverted or reapplied that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub summaries: Vec<CommitSummary>,
    pub ended: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestedBy {
    pub by: Login,
    pub reason: String,
}

/// Where a reversal stands. The first three are its latest assessment, and are kept only to be shown.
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

impl Stage {
    /// Whether landbot means to see the change reverted, now or after a wait.
    pub(crate) fn is_going_ahead(&self) -> bool {
        matches!(self, Self::Proposed | Self::Waiting { .. })
    }

    /// Whether the change was still in when it was last seen.
    pub(crate) fn is_standing(&self) -> bool {
        !matches!(
            self,
            Self::Reverted { .. } | Self::Reapplied { .. } | Self::GivenUp
        )
    }
}

impl Reversal {
    pub fn new(commit: &CommitRef) -> Self {
        Self {
            commit: commit.clone(),
            siblings: Vec::new(),
            pr: None,
            author: None,
            stage: Stage::Proposed,
            requested: None,
            along: Vec::new(),
            reapply_requested: None,
            may_return_unchanged: false,
            fix_wait: None,
            ready_at: None,
            considered: BTreeSet::new(),
            told: false,
            is_merged_inexactly: false,
            dismissed: None,
            attempts: AllAttempts::default(),
            stated_reapplies: BTreeMap::new(),
            closed_issues: None,
            summaries: Vec::new(),
            ended: None,
        }
    }

    /// As much of a reversal as a plan needs, for a caller that has it only from the service's API.
    pub fn outline(commit: &CommitRef, pr: Option<PrRef>, reapply: Option<&PrRef>) -> Self {
        let mut outline = Self {
            pr,
            ..Self::new(commit)
        };
        outline.attempts.reapplies.adopt(reapply.map(|pr| Tracked {
            pr: pr.clone(),
            pushed: None,
            head: commit.sha.clone(),
        }));
        outline
    }

    /// A fresh start after it has ended. It keeps what must not happen twice.
    pub(crate) fn restarted(&self) -> Self {
        let mut attempts = self.attempts.clone();
        attempts.start(PrKind::Revert, Origin::Landbot);
        attempts.reverts.adopt(None);
        attempts.reapplies.adopt(None);
        let is_dismissed = self.stage == Stage::Dismissed && !self.is_merged_inexactly;
        let dismissed = self.revert().filter(|_| is_dismissed).map(|it| &it.pr);
        Self {
            dismissed: dismissed.or(self.dismissed.as_ref()).cloned(),
            siblings: self.siblings.clone(),
            pr: self.pr.clone(),
            author: self.author.clone(),
            fix_wait: self.fix_wait,
            stated_reapplies: self.stated_reapplies.clone(),
            attempts,
            ..Self::new(&self.commit)
        }
    }

    /// A person's `/landbot revert`. What was declined before is tried again under a new name.
    pub(crate) fn request_revert(&mut self, by: RequestedBy, at: Time) {
        if self.revert().is_none() {
            if matches!(self.stage, Stage::Declined { .. }) {
                self.attempts.start(PrKind::Revert, Origin::Request(at));
            }
            self.attempts.reverts.present_mut().origin = Origin::Request(at);
        }
        self.stage = Stage::Proposed;
        self.dismissed = None;
        self.requested = Some(by);
    }

    /// A person's `/landbot reapply`. It brings a new draft even if the last one was closed.
    pub(crate) fn request_reapply(&mut self, by: RequestedBy, at: Time) {
        if self.reapply().is_none() {
            if matches!(self.stage, Stage::Reverted { .. }) {
                self.attempts.start(PrKind::Reapply, Origin::Request(at));
            }
            self.attempts.reapplies.present_mut().origin = Origin::Request(at);
        }
        self.reapply_requested = Some(by);
    }

    /// Every commit of the change.
    pub fn commits(&self) -> impl Iterator<Item = CommitRef> {
        let all = self.siblings.iter().chain([&self.commit.sha]);
        all.map(|sha| self.commit.repo.commit(sha))
    }

    pub fn includes(&self, commit: &CommitRef) -> bool {
        self.commit.repo == commit.repo
            && (self.commit.sha == commit.sha || self.siblings.contains(&commit.sha))
    }

    /// Its revert: a person's if there is one, or else landbot's, even once that is closed.
    pub fn revert(&self) -> Option<&Tracked> {
        let reverts = &self.attempts.reverts;
        reverts.adopted.as_ref().or(reverts.present().pull.as_ref())
    }

    /// Its reapply: a person's if there is one, or else landbot's while that can still land.
    pub fn reapply(&self) -> Option<&Tracked> {
        let (reapplies, own) = (&self.attempts.reapplies, self.attempts.reapplies.present());
        let is_alive = matches!(own.state, AttemptState::Open | AttemptState::Merged);
        let reapply = reapplies
            .adopted
            .as_ref()
            .or(own.pull.as_ref().filter(|_| is_alive));
        reapply.filter(|_| self.stage != Stage::GivenUp)
    }

    /// Names the branch of the present attempt. Branches and comments on GitHub keep this spelling.
    pub(crate) fn name(&self, kind: PrKind) -> String {
        self.numbered(kind, self.attempts.of(kind).present().number)
    }

    pub(crate) fn numbered(&self, kind: PrKind, number: u32) -> String {
        let verb = match kind {
            PrKind::Revert => "revert",
            PrKind::Reapply => "reapply",
        };
        match number {
            ..=1 => format!("{verb}-{}", self.commit.sha.short()),
            number => format!("{verb}-{}-{number}", self.commit.sha.short()),
        }
    }

    /// The stored key of the intent that opens the present attempt's pull request.
    pub(crate) fn open_key(&self, kind: PrKind) -> String {
        format!("open:{}:{}", self.commit.repo, self.name(kind))
    }

    /// All on which a hold holds the revert.
    pub(crate) fn hold_targets(&self) -> impl Iterator<Item = Target> {
        (self.threads().map(Target::from)).chain(self.commits().map(Target::Commit))
    }

    /// The change and its reverts, past and present.
    pub fn threads(&self) -> impl Iterator<Item = &PrRef> {
        self.pr.iter().chain(self.attempts.reverts.pulls())
    }

    /// The change, and its present revert and reapply.
    pub fn pulls(&self) -> impl Iterator<Item = &PrRef> {
        let tracked = self.revert().into_iter().chain(self.reapply());
        self.pr.iter().chain(tracked.map(|it| &it.pr))
    }
}

impl From<Reversal> for Record {
    fn from(reversal: Reversal) -> Self {
        Self::Reversal(Box::new(reversal))
    }
}
