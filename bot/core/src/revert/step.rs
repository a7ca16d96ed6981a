//! One reversal while it is being decided, and what comes of that.

use std::borrow::Cow;

use landbot_blame::SemanticConflict;

use crate::{
    model::{CommitRef, Login, PrRef, Pull, Sha, Span},
    policy::Policy,
    record::{Action, Authority, Decision, PrKind, Reversal, Tracked},
    revert::rules::{Objection, Reason},
    world::World,
};

pub(crate) struct ReversalStep<'a> {
    pub world: World<'a>,
    pub policy: Cow<'a, Policy>,
    pub reversal: Reversal,
    /// The pull request that the change landed as.
    pub pull: Option<&'a Pull>,
    pub decision: Decision,
    pub to_open: Option<ToOpen>,
    pub to_queue: Option<(&'a Pull, Authority)>,
    pub news: Vec<ReversalNews>,
}

/// A pull request that is to be opened, less its wording.
pub(crate) enum ToOpen {
    Revert {
        undo: Vec<Sha>,
        dependents: Dependents,
    },
    Reapply {
        revert: Sha,
        originals: Vec<Sha>,
    },
}

/// What people are to hear about a reversal.
pub(crate) enum ReversalNews {
    Closing(PrRef, CloseReason),
    /// landbot closes its revert, which someone had queued, in favour of a person's.
    MadeWay {
        own: PrRef,
        theirs: PrRef,
        asker: Login,
    },
    /// The change is still in. With the first objection to its revert.
    Standing {
        objection: Option<Objection>,
        dependents: Dependents,
    },
    /// landbot's revert takes this later commit out too.
    GoesAlong(CommitRef),
    /// The mode lets landbot merge its revert, but the proof is missing.
    NeedsCommitter(Vec<Objection>),
    /// The revert has been open for longer than the policy expects.
    Unlanded(PrRef),
    /// The change was itself a revert, and this commit has undone it.
    Undone(Sha),
    Reverted {
        by: Sha,
        missing: Vec<Missing>,
        guesses: Vec<PrRef>,
        dependents: Dependents,
    },
    /// A force-push has taken the revert off the branch.
    RevertDropped,
    /// The change itself is no longer on the branch.
    Dropped,
    /// For the issues that the change closed: this commit has reverted it.
    FixIsOut(Sha),
    Reminder,
    GivenUp,
    Reapplied(Sha),
}

/// Why landbot closes a pull request of its own.
#[derive(Clone)]
pub enum CloseReason {
    Needless(Reason),
    ReplacedBy(PrKind, PrRef),
    /// A failed fix has to go too, so a revert of both takes its place.
    Outgrown,
    /// A force-push has removed this commit from beneath the revert.
    BaseDropped(Sha),
    RevertedBy(Sha),
    ReappliedBy(Sha),
    /// The change is in after all, so there is nothing to reapply.
    RevertDropped,
    Idle(Span),
    /// A request that landbot had taken for lost opened it after all. With the one that it doubles, if any.
    OpenedLate(Option<PrRef>),
}

/// What landbot's draft of a reapply lacks to be queued with no command.
#[derive(Clone, Copy)]
pub(crate) enum Missing {
    Fix,
    ReadyForReview,
    Approval,
}

/// What has landed on top of a change.
#[derive(Default)]
pub(crate) struct Dependents {
    /// The pull requests that say so, newest first.
    pub linked: Vec<PrRef>,
    /// The commits that use something which its revert removes.
    pub users: Vec<SemanticConflict>,
}

impl<'a> ReversalStep<'a> {
    pub(super) fn new(world: World<'a>, reversal: Reversal) -> Self {
        Self {
            world,
            policy: world.policy(&reversal.commit.repo),
            reversal,
            pull: None,
            decision: Decision::default(),
            to_open: None,
            to_queue: None,
            news: Vec::new(),
        }
    }

    pub(super) fn end(&mut self) {
        self.reversal.ended = Some(self.world.now);
    }

    /// Labels landbot's revert, even once it is merged: the merge is more urgent, and may have gone first.
    pub(super) fn label_revert(&mut self) {
        let labels = self.policy.revert.labels.clone();
        if let Some(Tracked { pr, .. }) = &self.reversal.attempts.reverts.present().pull
            && !labels.is_empty()
        {
            self.decision.intend(
                format!("label:{pr}"),
                Action::Label {
                    pr: pr.clone(),
                    labels,
                },
            );
        }
    }
}
