//! The pull requests that have set out to revert or to reapply one change.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{PrRef, Pull, Sha, Time};

/// The two pull requests that landbot may open for a reversal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PrKind {
    Revert,
    Reapply,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct AllAttempts {
    #[serde(rename = "revert_attempts")]
    pub reverts: Attempts,
    #[serde(rename = "reapply_attempts")]
    pub reapplies: Attempts,
}

/// The attempts of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    pub(super) present: Attempt,
    pub(super) earlier: Vec<Attempt>,
    /// A pull request from elsewhere that takes the place of landbot's own.
    pub(crate) adopted: Option<Tracked>,
    pub(super) adopted_earlier: BTreeSet<PrRef>,
}

/// One try by landbot at opening a pull request and seeing it merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// It is in the branch's name, so that no two attempts share a branch.
    pub number: u32,
    pub origin: Origin,
    pub state: AttemptState,
    pub pull: Option<Tracked>,
    pub opened: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Landbot,
    /// A person's command, given at that time.
    Request(Time),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    /// Nothing has been opened yet.
    Planned,
    /// GitHub refused to open it, in these words.
    Refused(String),
    Open,
    /// landbot is closing it.
    Closing,
    /// GitHub refused to close it, in these words.
    CloseRefused(String),
    /// landbot has closed it.
    Withdrawn,
    /// A person has closed it.
    Dismissed,
    Merged,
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

impl Default for Attempt {
    fn default() -> Self {
        Self {
            number: 1,
            origin: Origin::Landbot,
            state: AttemptState::Planned,
            pull: None,
            opened: None,
        }
    }
}

impl AllAttempts {
    pub fn of(&self, kind: PrKind) -> &Attempts {
        match kind {
            PrKind::Revert => &self.reverts,
            PrKind::Reapply => &self.reapplies,
        }
    }

    pub(crate) fn of_mut(&mut self, kind: PrKind) -> &mut Attempts {
        match kind {
            PrKind::Revert => &mut self.reverts,
            PrKind::Reapply => &mut self.reapplies,
        }
    }

    /// Starts the next attempt. Each attempt at a revert has its own reapply, of the same number.
    pub(crate) fn start(&mut self, kind: PrKind, origin: Origin) {
        let number = 1 + self
            .reverts
            .present
            .number
            .max(self.reapplies.present.number);
        self.of_mut(kind).start(number, origin);
        if kind == PrKind::Revert {
            self.reapplies.start(number, Origin::Landbot);
        }
    }
}

impl Attempts {
    fn start(&mut self, number: u32, origin: Origin) {
        let next = Attempt {
            number,
            origin,
            ..Attempt::default()
        };
        let last = std::mem::replace(&mut self.present, next);
        self.earlier
            .extend((last.state != AttemptState::Planned).then_some(last));
    }

    /// landbot's latest attempt.
    pub fn present(&self) -> &Attempt {
        &self.present
    }

    pub(crate) fn present_mut(&mut self) -> &mut Attempt {
        &mut self.present
    }

    pub(crate) fn own(&self) -> impl Iterator<Item = &Attempt> {
        self.earlier.iter().chain([&self.present])
    }

    /// Sets the pull request that takes the place of landbot's own.
    pub(crate) fn adopt(&mut self, pull: Option<Tracked>) {
        let last = std::mem::replace(&mut self.adopted, pull).map(|it| it.pr);
        let is_gone = |pr: &PrRef| self.adopted.as_ref().is_none_or(|it| it.pr != *pr);
        self.adopted_earlier.extend(last.filter(is_gone));
    }

    /// Every pull request of any attempt, landbot's or not.
    pub fn pulls(&self) -> impl Iterator<Item = &PrRef> {
        let own = self.own().flat_map(|it| &it.pull);
        own.chain(&self.adopted)
            .map(|it| &it.pr)
            .chain(&self.adopted_earlier)
    }
}
