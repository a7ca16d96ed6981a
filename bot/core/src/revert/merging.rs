//! Queues landbot's own revert, and calls on people when that will not get it merged.

use crate::{
    model::{CommitRef, PrRef, Pull, Time},
    policy::Mode,
    record::{Authority, Progress, Reversal, Tracked},
    revert::{
        context::RevertContext,
        rules::{Awaited, Effect, Gate, Objection, Reason, Waiver},
        step::{ReversalNews, ReversalStep},
    },
    world::{CHECKS_TO_START, Fetch, World},
};

/// Queues landbot's own revert if the rules may come to let it merge, and calls a committer if they will not.
pub(super) fn see_to_merge<'a>(
    step: &mut ReversalStep<'a>,
    context: &RevertContext<'_>,
    revert: &'a Pull,
    objections: &[Objection],
) -> Fetch<()> {
    let world = step.world;
    let is_own = step.reversal.revert().is_some_and(Tracked::is_own);
    if !is_own
        || context.waivers.contains(&Waiver::Land)
        || (was_stopped(world, &step.reversal, &revert.pr) && context.pin.is_none())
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

/// What a person has cancelled or GitHub has refused stays out of the queue.
fn was_stopped(world: World<'_>, reversal: &Reversal, revert: &PrRef) -> bool {
    let landings = || world.state.landings.values();
    let is_stopped = landings().any(|it| match it.pins.get(revert) {
        Some(pin) => !pin.is_waiting() && !pin.may_requeue,
        None => it.request.root == *revert,
    });
    // A cancel is about the change, so it outlasts the pull request that it was given on.
    let pins = landings().flat_map(|it| &it.pins);
    let mut cancelled = pins.filter(|(_, pin)| matches!(pin.progress, Progress::Cancelled(_)));
    is_stopped
        || (reversal.requested.is_none()
            && cancelled.any(|(pr, _)| reversal.attempts.reverts.pulls().any(|it| it == pr)))
}

/// Whether the open revert will take a committer's `land` even when all its waits are over. This is only for
/// telling people what to expect: the rules decide.
pub(crate) fn awaits_land(world: World<'_>, reversal: &Reversal) -> Fetch<bool> {
    let Some(revert) = reversal.revert() else {
        return Ok(false);
    };
    let pin = world.state.queued(&revert.pr);
    if pin.is_some_and(|it| it.asker().is_some()) {
        return Ok(false);
    }
    if !reversal.stage.is_going_ahead()
        || revert.pushed.as_ref() != Some(&revert.head)
        || world.mode(&revert.pr.repo)? != Mode::Merge
        || (pin.is_none() && was_stopped(world, reversal, &revert.pr))
    {
        return Ok(true);
    }
    Ok(!also_undone(world, reversal)?.is_empty())
}

/// The commits that the open revert takes out besides the change itself.
pub(crate) fn also_undone(world: World<'_>, reversal: &Reversal) -> Fetch<Vec<CommitRef>> {
    let revert = reversal
        .revert()
        .map_or(Ok(None), |it| world.pull(&it.pr))?;
    let mut undone =
        (revert.filter(|it| it.is_open())).map_or(Ok(Vec::new()), |it| world.undone_by(it))?;
    undone.retain(|commit| !reversal.includes(commit));
    Ok(undone)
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
