//! The rulebook: may this revert open, may it merge, and why not.
//!
//! The reversal, the plan, the queue and the manual's table all come from [`RULES`].

mod checks;
mod limits;
mod needed;
mod older_errors;
mod proof;
mod reason;
mod waits;

pub use self::reason::{Exemption, Reason};
use self::{
    Effect::{LeaveToPeople, Needless, Wait},
    Waiver::{Land, Revert},
};
pub(super) use self::{
    limits::{of_follow_ups, of_opening_cap},
    waits::is_blame_in_doubt,
};
use crate::{revert::context::RevertContext, world::Fetch};

pub struct Rule {
    /// When it objects, in the manual's words.
    pub when: &'static str,
    pub effect: Effect,
    /// The commands that take a revert past it.
    pub waived_by: &'static [Waiver],
    check: fn(&RevertContext<'_>) -> Fetch<Option<Reason>>,
}

/// What a rule stands in the way of. A rule on opening holds for merging too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Open,
    Merge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// The revert is closed, or never opened.
    Needless,
    /// landbot does no more by itself.
    LeaveToPeople,
    /// The revert keeps its place, in the queue too, and goes on when the objection ends.
    Wait(Awaited),
}

/// What ends a wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    /// Time, or the person who asked for the wait.
    Time,
    /// GitHub, which will soon show the revert as merged or closed.
    GitHub,
    Builds,
    Checks,
    /// A person has to run a check again.
    Rerun,
    /// Nothing is on its way that would end it.
    Committer,
}

/// A committer's command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiver {
    /// `/landbot revert` on the change.
    Revert,
    /// `/landbot land` on the revert.
    Land,
}

#[derive(Clone, Debug)]
pub struct Objection {
    pub gate: Gate,
    pub effect: Effect,
    pub reason: Reason,
    pub waived_by: &'static [Waiver],
}

const fn rule(
    check: fn(&RevertContext<'_>) -> Fetch<Option<Reason>>,
    effect: Effect,
    waived_by: &'static [Waiver],
    when: &'static str,
) -> Rule {
    Rule {
        when,
        effect,
        waived_by,
        check,
    }
}

const EITHER: &[Waiver] = &[Revert, Land];

/// In the order in which they are asked.
pub static RULES: [(Gate, &[Rule]); 2] = [(Gate::Open, TO_OPEN), (Gate::Merge, TO_MERGE)];

#[rustfmt::skip]
const TO_OPEN: &[Rule] = &[
    rule(needed::withdrawn, Needless, &[], "landbot has withdrawn the revert, and nobody has asked for it since"),
    rule(needed::undone_already, Needless, &[], "Later commits have undone the change already"),
    rule(needed::error_gone, Needless, &[Revert], "A later build ran the failing step and passed it, or the change is no longer the culprit"),
    rule(limits::refused, LeaveToPeople, &[Land], "GitHub refused the revert's branch or pull request"),
    rule(limits::dismissed, LeaveToPeople, EITHER, "A person has closed a revert of the change"),
    rule(limits::reapply_is_open, LeaveToPeople, &[Land], "The change is a revert, and a reapply of what it took out is open"),
    rule(limits::is_a_revert, LeaveToPeople, EITHER, "The culprit is itself a revert"),
    rule(limits::mode_to_open, LeaveToPeople, EITHER, "`mode` is `observe` or `comment`"),
    rule(limits::breaker, LeaveToPeople, EITHER, "The breaker has tripped"),
    rule(limits::class, LeaveToPeople, EITHER, "`on` does not list the class of the error"),
    rule(limits::age, LeaveToPeople, EITHER, "The culprit is older than `max_age`, or its age is unknown"),
    rule(limits::exemption, LeaveToPeople, EITHER, "`comment_only`, `exempt_authors` or `opt_out_label` covers the culprit"),
    rule(limits::lasting_outage, LeaveToPeople, EITHER, "The error is part of an outage that has lasted `fix_wait`"),
    rule(limits::opening_cap, LeaveToPeople, EITHER, "landbot has opened `max_opened_per_day` reverts unasked in 24 hours"),
    rule(limits::follow_ups, LeaveToPeople, EITHER, "Failed fixes would go too, and they are exempt or make more than `max_commits` changes"),
    rule(waits::paused, Wait(Awaited::Time), &[], "The repository is paused"),
    rule(waits::held, Wait(Awaited::Time), &[], "There is a hold on the revert, or on anything that it takes out"),
    rule(waits::muted, Wait(Awaited::Time), EITHER, "Only muted builders have the error"),
    rule(waits::outage, Wait(Awaited::Time), EITHER, "The error is part of an outage that began less than `fix_wait` ago"),
    rule(waits::builds_unread, Wait(Awaited::Builds), &[Revert], "The failing builders' new builds cannot be read"),
    rule(waits::person_is_reverting, Wait(Awaited::Time), EITHER, "A committer opened a different revert of it less than `fix_wait` ago"),
    rule(waits::fix_may_have_worked, Wait(Awaited::Builds), EITHER, "A build with a likely fix stops at another error, and no longer shows this one"),
    rule(waits::likely_fix, Wait(Awaited::Builds), &[Revert], "A likely fix has landed, and no build has tried it. This wait comes once, for at most `fix_wait`"),
    rule(limits::conflict, LeaveToPeople, &[Land], "The revert conflicts with later commits"),
];

#[rustfmt::skip]
const TO_MERGE: &[Rule] = &[
    rule(needed::overtaken, Needless, &[], "Since the revert was queued, the change has been reverted by other means"),
    rule(needed::ending, Wait(Awaited::GitHub), &[], "landbot is closing the revert, or GitHub may have just merged it"),
    rule(limits::mode_to_merge, LeaveToPeople, &[Land], "`mode` is not `merge`, or the breaker has tripped"),
    rule(limits::not_as_opened, LeaveToPeople, &[Land], "A person opened the revert, or has pushed to it"),
    rule(limits::more_than_the_change, LeaveToPeople, &[Land], "The revert takes out anything but the one change"),
    rule(waits::changes_requested, Wait(Awaited::Time), &[Land], "A committer has asked for changes in a review of the revert"),
    rule(proof::real, Wait(Awaited::Builds), EITHER, "The error has not been seen twice, or only in one incremental or self-hosted directory. A test or a crash has not failed eleven times in a row, at the culprit itself unless rebuilds have proved it"),
    rule(proof::still_shown, Wait(Awaited::Builds), EITHER, "The latest red build stops at another error"),
    rule(proof::fixes_failed, Wait(Awaited::Builds), EITHER, "A possible fix has not been built, or only in one such directory"),
    rule(checks::new_failure, Wait(Awaited::Rerun), &[], "A check on the revert fails with an error that the branch does not have, or that cannot be read"),
    rule(checks::new_breakage_in_optional_check, Wait(Awaited::Rerun), &[Land], "An optional check on the revert has a build error that the branch does not have"),
    rule(checks::enforced_failure, Wait(Awaited::Rerun), &[Land], "A check that GitHub enforces has failed"),
    rule(checks::not_past_the_error, Wait(Awaited::Rerun), &[Land], "A check on the revert fails before it gets past the error"),
    rule(checks::pending, Wait(Awaited::Checks), &[Land], "The revert's checks have not started or finished"),
    rule(checks::branch_rules, Wait(Awaited::Checks), &[Land], "One of GitHub's branch rules, such as a required check or review, is not met"),
    rule(checks::semantic_conflict, Wait(Awaited::Committer), &[Land], "The revert removes what another commit uses, needs what one has removed, or undoes what may be the fix of a commit that never passed a build, and no builder has checked it with that commit"),
    rule(older_errors::went, Wait(Awaited::Committer), &[Land], "An older error went away with the change"),
    rule(older_errors::unshown, Wait(Awaited::Builds), &[Land], "The change is a possible fix of an older error, which no build has shown since"),
    rule(limits::merging_cap, Wait(Awaited::Committer), EITHER, "landbot has merged `max_merged_per_day` reverts unasked in 24 hours"),
];

/// The first objection to opening the revert. If there is none and it is open, the objections to merging it.
pub(super) fn assess(context: &RevertContext<'_>) -> Fetch<Vec<Objection>> {
    let mut objections = Vec::new();
    for (gate, rules) in RULES
        .into_iter()
        .filter(|(gate, _)| *gate == Gate::Open || context.revert.is_some())
    {
        for rule in rules
            .iter()
            .filter(|rule| !rule.waived_by.iter().any(|it| context.waivers.contains(it)))
        {
            let Some(reason) = (rule.check)(context)? else {
                continue;
            };
            let objection = Objection {
                gate,
                effect: rule.effect,
                waived_by: rule.waived_by,
                reason,
            };
            if gate == Gate::Open || !objection.is_wait() {
                return Ok(vec![objection]);
            }
            objections.push(objection);
        }
    }
    Ok(objections)
}

impl Objection {
    /// Whether a committer's `land` would get the revert merged in spite of it. Nobody can waive GitHub's own rules.
    pub fn yields_to_land(&self) -> bool {
        self.waived_by.contains(&Land)
            && !matches!(
                self.reason,
                Reason::CheckEnforced(_) | Reason::BranchRules(_)
            )
    }

    /// Whether it can end with no person doing anything.
    pub(crate) fn may_end_by_itself(&self) -> bool {
        match (self.effect, &self.reason) {
            (_, Reason::BranchRules(_)) => false,
            (Wait(Awaited::Rerun | Awaited::Committer), reason) => reason.until().is_some(),
            _ => self.is_wait(),
        }
    }

    pub fn is_wait(&self) -> bool {
        matches!(self.effect, Wait(_))
    }
}
