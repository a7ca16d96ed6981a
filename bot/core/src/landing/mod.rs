//! Follows a plan on a committer's word, merging only what they saw.

pub mod plan;
pub mod words;

use std::collections::BTreeMap;

use crate::{
    model::{CheckState, MergeQueue, PrRef, Pull, Status},
    policy::Mode,
    record::{
        Action, Authority, Decision, Landing, Outcome, Pin, Progress, Record, Request, Squash,
        Step, Wait, WaitKind,
    },
    revert::refusal_to_close,
    world::{Fetch, World},
};

impl Landing {
    /// A pull request is in one landing at most, and the latest word counts. So this takes `pins` out of
    /// the other landings, and keeps what still waits in the one that it replaces.
    pub(crate) fn taking_over(
        world: World<'_>,
        request: Request,
        mut pins: BTreeMap<PrRef, Pin>,
        decision: &mut Decision,
    ) -> Self {
        let mut kept = Vec::new();
        for other in world.state.open_landings() {
            let mut other = other.clone();
            let count = other.pins.len();
            other.pins.retain(|pr, _| !pins.contains_key(pr));
            if other.request.root == request.root {
                kept.extend(other.pins.into_iter().filter(|(_, pin)| pin.is_waiting()));
            } else if other.pins.len() < count {
                decision.records.push(Record::Landing(Box::new(other)));
            }
        }
        pins.extend(kept);
        Self::new(request, pins)
    }
}

/// What a command has asked for `root`. It outlasts a stop, and ends only with a `cancel`.
pub(crate) fn earlier_request<'a>(world: World<'a>, root: &PrRef) -> Option<&'a Request> {
    let earlier = world.state.landings.get(root).filter(|it| it.binds(root));
    earlier.map(|it| &it.request)
}

/// Queues a pull request that needs no command, in the order that any earlier command gave it.
pub(crate) fn queue(world: World<'_>, pull: &Pull, authority: Authority, decision: &mut Decision) {
    let request =
        earlier_request(world, &pull.pr).map_or_else(|| Request::of(&pull.pr), Request::clone);
    let pins = BTreeMap::from([(pull.pr.clone(), Pin::new(pull, authority, world.now))]);
    let landing = Landing::taking_over(world, request, pins, decision);
    decision.records.push(Record::Landing(Box::new(landing)));
}

pub(crate) fn decide(world: World<'_>, landing: &Landing) -> Fetch<Decision> {
    let mut landing = landing.clone();
    let mut decision = Decision::default();
    let plan = plan::plan(world, &landing.request)?.unwrap_or_default();
    for (pr, pin) in landing.pins.iter_mut().filter(|(_, pin)| pin.is_waiting()) {
        let Some(pull) = world.pull(pr)? else {
            pin.progress = Progress::Stopped("GitHub no longer shows it".to_owned());
            continue;
        };
        let step = plan.step(pr);
        if pull.merge().is_some() {
            pin.progress = Progress::Landed;
        } else if let Some(why) = reason_to_stop(world, pin, pull, step)? {
            // Whoever closed it knows that it will not land.
            if pull.is_open() {
                decision.notify(
                    pr,
                    format!("stopped:{}", pin.key(pr)),
                    words::stopped(pin, pull, &why),
                );
            }
            pin.progress = Progress::Stopped(why);
        } else if let Some(step) = step {
            pin.was_approved |= !step.approvals.is_empty();
            call_for_help(world, &mut decision, pin, pull, step);
            step.waits
                .iter()
                .filter_map(|wait| wait.until)
                .for_each(|until| decision.wake_at(until));
            if step.ready {
                decision.intend(
                    format!("merge:{}", pin.key(pr)),
                    Action::Merge(squash(pin, pull, step)),
                );
            }
        }
    }
    if landing.pins.values().all(|pin| !pin.is_waiting()) {
        landing.ended = Some(world.now);
    }
    landing.plan = plan;
    for (pr, pin) in &landing.pins {
        decision.check(pr.repo.commit(&pin.head), words::check(world, &landing, pr));
        decision.status(pr, "landing", words::status(world, &landing, pr));
    }
    decision.records.push(Record::Landing(Box::new(landing)));
    Ok(decision)
}

/// A wait that only a change to the pull request, or a new command, can end.
pub(crate) fn dead_end<'a>(step: &'a Step, pull: &Pull) -> Option<&'a Wait> {
    // What it conflicts with, or is based on, may yet land or come back.
    let is_first = !step
        .waits
        .iter()
        .any(|wait| matches!(wait.kind, WaitKind::Dependency | WaitKind::Hold));
    step.waits.iter().find(|wait| match wait.kind {
        WaitKind::Problem | WaitKind::SoakTimeout => true,
        WaitKind::Conflict => is_first,
        WaitKind::Base => is_first && !pull.in_native_stack,
        _ => false,
    })
}

/// Tells those concerned, once, of a wait that only they can end.
fn call_for_help(world: World<'_>, decision: &mut Decision, pin: &Pin, pull: &Pull, step: &Step) {
    let (pr, key) = (&pull.pr, pin.key(&pull.pr));
    if step
        .checks
        .iter()
        .any(|check| check.state == CheckState::Failed)
    {
        decision.notify(pr, format!("failed:{key}"), words::check_failed(pin, pull));
    }
    if pull.merge_queue == MergeQueue::Inside
        && step.waits.iter().any(|wait| wait.kind == WaitKind::Hold)
    {
        decision.notify(
            pr,
            format!("enqueued:{key}"),
            words::held_too_late(world, pin, pull),
        );
    }
}

fn squash(pin: &Pin, pull: &Pull, step: &Step) -> Squash {
    Squash {
        pr: pull.pr.clone(),
        head: pin.head.clone(),
        title: format!("{} (#{})", pin.title, pull.pr.number),
        body: pin.body.replace("\r\n", "\n"),
        asynchronous: pull.in_native_stack || pull.merge_queue != MergeQueue::Off,
        is_revert: step.is_revert,
        queued: pin.at,
    }
}

fn reason_to_stop(
    world: World<'_>,
    pin: &Pin,
    pull: &Pull,
    step: Option<&Step>,
) -> Fetch<Option<String>> {
    let repo = &pull.pr.repo;
    let policy = world.policy(repo);
    let stop = |why: &str| Ok(Some(why.to_owned()));
    if pull.status == Status::Closed {
        return stop("it was closed");
    }
    if let Some(why) = refusal_to_close(world, &pull.pr) {
        return stop(&format!(
            "I meant to close it and could not (`{why}`), so `/landbot land` does not merge it. Close it, or merge it on GitHub"
        ));
    }
    if pull.head != pin.head {
        return stop(&format!(
            "it was pushed to after the request, which was for {}",
            pin.head.short()
        ));
    }
    // GitHub itself moves a stacked pull request onto the branch when what it was stacked on lands.
    let mut unstacked = !pin.below.is_empty() && pull.base == policy.branch;
    for below in &pin.below {
        unstacked &= world
            .pull(below)?
            .is_some_and(|below| below.merge().is_some());
    }
    if pull.base != pin.base && !unstacked {
        return stop(&format!(
            "its base changed from `{}` to `{}` after the request",
            pin.base, pull.base
        ));
    }
    if pull.title != pin.title || pull.body != pin.body {
        return stop("its title or description changed after the request");
    }
    match pin.asker() {
        Some(who) if !world.can_write(repo, who)? => {
            return stop(&format!("{who} no longer has write access to {repo}"));
        }
        None if world.mode(repo) < policy.revert.mode => {
            return stop("the breaker has tripped, so landbot merges no reverts unasked");
        }
        None if policy.revert.mode != Mode::Merge => {
            return stop("the policy no longer lets landbot merge reverts");
        }
        _ => {}
    }
    let Some(step) = step else {
        return stop("it is no longer part of the plan");
    };
    if pin.authority == Authority::Policy && !step.is_revert {
        return stop("it no longer exactly undoes a landed commit");
    }
    if pin.was_approved
        && step.approvals.is_empty()
        && step
            .waits
            .iter()
            .any(|wait| wait.kind == WaitKind::Approval)
    {
        return stop("its approval was dismissed or no longer counts");
    }
    if let Some(problem) = dead_end(step, pull) {
        return stop(&problem.text);
    }
    match world
        .state
        .outcomes
        .get(&format!("merge:{}", pin.key(&pull.pr)))
    {
        Some(Outcome::Refused(why)) => stop(&format!("GitHub refused the merge: `{why}`")),
        Some(Outcome::Enqueued) if pull.merge_queue != MergeQueue::Inside => {
            stop("it was dropped from GitHub's merge queue")
        }
        _ => Ok(None),
    }
}
