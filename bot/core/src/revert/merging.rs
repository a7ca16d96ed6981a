//! Queues landbot's own revert, and calls on people when that will not get it merged.

use crate::{
    model::{Pull, Time},
    policy::Mode,
    record::{Authority, Progress, Tracked},
    revert::{
        context::RevertContext,
        rules::{Awaited, Effect, Gate, Objection, Reason, Waiver},
        step::{ReversalNews, ReversalStep},
    },
    world::{CHECKS_TO_START, Fetch},
};

/// Queues landbot's own revert if the rules may come to let it merge, and calls a committer if they will not.
pub(super) fn see_to_merge<'a>(
    step: &mut ReversalStep<'a>,
    context: &RevertContext<'_>,
    revert: &'a Pull,
    objections: &[Objection],
) -> Fetch<()> {
    let world = step.world;
    // What a person has cancelled or GitHub has refused stays out of the queue.
    let was_stopped = world
        .state
        .landings
        .values()
        .any(|it| match it.pins.get(&revert.pr) {
            Some(pin) => !pin.is_waiting() && !pin.may_requeue,
            None => it.request.root == revert.pr,
        });
    // A cancel is about the change, so it outlasts the pull request that it was given on.
    let pins = world.state.landings.values().flat_map(|it| &it.pins);
    let mut cancelled = pins.filter(|(_, pin)| matches!(pin.progress, Progress::Cancelled(_)));
    let was_stopped = was_stopped
        || (step.reversal.requested.is_none()
            && cancelled.any(|(pr, _)| step.reversal.attempts.reverts.pulls().any(|it| it == pr)));
    let is_own = step.reversal.revert().is_some_and(Tracked::is_own);
    if !is_own
        || context.waivers.contains(&Waiver::Land)
        || (was_stopped && context.pin.is_none())
        || world.mode(context.repo())? != Mode::Merge
    {
        return Ok(());
    }
    if context.pin.is_none() && objections.iter().all(Objection::is_wait) {
        step.to_queue = Some((revert, Authority::Policy));
    }
    let mut overdue = Vec::new();
    for objection in objections {
        match committer_due(context, revert, objection)? {
            Some(due) if world.now < due => step.decision.wake_at(due),
            Some(_) => overdue.push(objection.clone()),
            None => {}
        }
    }
    step.news
        .extend((!overdue.is_empty()).then_some(ReversalNews::NeedsCommitter(overdue)));
    Ok(())
}

/// When an objection to merging goes to a committer: at once, unless evidence is on its way.
fn committer_due(
    context: &RevertContext<'_>,
    revert: &Pull,
    objection: &Objection,
) -> Fetch<Option<Time>> {
    let patience = revert.created + context.policy.revert.fix_wait;
    Ok(match (objection.effect, &objection.reason) {
        (Effect::Needless | Effect::Wait(Awaited::Time | Awaited::GitHub), _) => None,
        (_, Reason::NoChecksYet(due)) => Some(*due),
        (_, Reason::BranchRules(_)) => Some(revert.created + CHECKS_TO_START),
        (Effect::Wait(Awaited::Checks), _) => Some(patience),
        _ if objection.gate == Gate::Open => Some(patience),
        (Effect::Wait(Awaited::Builds), _) if are_builds_due(context)? => Some(patience),
        _ => Some(context.world.now),
    })
}

/// Whether a build that could add to the evidence is running, or has a commit to start on.
fn are_builds_due(context: &RevertContext<'_>) -> Fetch<bool> {
    let world = context.world;
    let culprit = &context.reversal.commit;
    for (home, history) in world.builds_using(&culprit.repo)? {
        let (tip, retired) = (world.mainline(home)?.tip(), history.retired());
        for (name, builds) in history
            .builders
            .iter()
            .filter(|(name, _)| !retired.contains(name))
        {
            let Some(furthest) = world.furthest(builds)?.filter(|it| Some(&it.commit) != tip)
            else {
                continue;
            };
            let has_the_error = context.accusers.iter().any(|it| it.is_open_on(name));
            if world.mute_on(home, name, world.now)?.is_none()
                && (has_the_error
                    || !world.build_contains(furthest, &culprit.repo, &culprit.sha)?)
            {
                return Ok(true);
            }
        }
    }
    Ok(context.accusers.iter().any(|it| it.is_rebuilding()))
}

/// Tells the contact of a revert that nobody lands.
pub(super) fn escalate(step: &mut ReversalStep<'_>, revert: &Pull) {
    let rules = &step.policy.revert;
    let due = revert.created + rules.escalate_after;
    if rules.mode == Mode::Observe || step.policy.contact.is_none() {
        return;
    }
    if step.world.now >= due {
        step.news.push(ReversalNews::Unlanded(revert.pr.clone()));
    } else {
        step.decision.wake_at(due);
    }
}
