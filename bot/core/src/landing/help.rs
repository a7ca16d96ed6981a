//! The waits that only people can end, and when people are told of each.

use super::{LandingNews, blocked, plan};
use crate::{
    model::{Check, CheckState, MergeQueue, Pull, Span},
    record::{Decision, Pin, Step, WaitKind},
    world::{CHECKS_TO_START, Fetch, World},
};

/// How long after a request a check may be pending unremarked. A job on GitHub's runners gets no longer.
const CHECKS_TO_FINISH: Span = Span::hours(6);

pub(super) fn calls_for_help(
    world: World<'_>,
    pin: &Pin,
    pull: &Pull,
    step: &Step,
    decision: &mut Decision,
) -> Fetch<Vec<LandingNews>> {
    let wait = |kind| step.waits.iter().find(|wait| wait.kind == kind);
    let mut is_overdue = |patience: Span| {
        let due = pin.at + patience;
        if world.now < due {
            decision.wake_at(due);
        }
        world.now >= due
    };
    let mut news = Vec::new();
    // The reversal calls for help with the checks of a revert that landbot has queued itself.
    let is_asked = pin.asker().is_some();
    let is_red = |check: &Check| check.state == CheckState::Failed;
    if is_asked
        && pull.checks.iter().any(is_red)
        && wait(WaitKind::Checks).is_some()
        && (step.is_revert || step.checks.iter().any(is_red))
    {
        news.push(LandingNews::CheckFailed);
    }

    let running = (step.checks.iter()).filter(|check| check.state == CheckState::Running);
    let running: Vec<String> = running.map(|check| check.name.clone()).collect();
    let unapproved = step.checks.iter().filter(|check| check.awaits_approval);
    let unapproved: Vec<String> = unapproved.map(|check| check.name.clone()).collect();
    let mut absent = world.absent_checks(pull);
    absent.retain(|_| !step.is_revert);
    let lacks_checks = !absent.is_empty() || plan::lacks_checks(world, pull, step)?;
    let is_blocked = pull.blocked == Some(true) || wait(WaitKind::BranchRules).is_some();
    if let Some((why, _)) = blocked::refusal(world, pin, pull) {
        news.push(LandingNews::Refused(why.clone()));
    } else if is_asked && !unapproved.is_empty() {
        news.push(LandingNews::RunNeedsApproval(unapproved));
    } else if is_asked && !running.is_empty() {
        // A job that needs others appears only when they end, so nothing counts as absent until then.
        news.extend(is_overdue(CHECKS_TO_FINISH).then_some(LandingNews::NotFinished(running)));
    } else if is_asked && (lacks_checks || is_blocked) && is_overdue(CHECKS_TO_START) {
        let required = world.absent_required_checks(pull)?;
        if !required.is_empty() {
            news.push(LandingNews::RequiredNotStarted(required));
        } else if lacks_checks {
            news.push(LandingNews::NotStarted(absent));
        } else if let Some(wait) = wait(WaitKind::BranchRules).filter(|_| pull.blocked.is_some()) {
            news.push(LandingNews::Blocked(wait.text.clone()));
        }
    }

    if pull.merge_queue == MergeQueue::Inside && wait(WaitKind::Hold).is_some() {
        news.push(LandingNews::HeldTooLate);
    }
    Ok(news)
}
