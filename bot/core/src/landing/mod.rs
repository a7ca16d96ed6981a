//! Follows a plan on a committer's word, merging only what they saw.

mod blocked;
mod help;
mod merge;
pub mod plan;
pub(crate) mod stops;

use std::collections::BTreeMap;

pub(crate) use self::stops::dead_end;
use self::{help::calls_for_help, stops::reason_to_stop};
use crate::{
    landing::stops::Stop,
    model::{MergeQueue, PrRef, Pull},
    record::{Authority, Decision, Landing, Pin, Progress, Record, Request},
    revert::{
        objections_to_landing,
        rules::{Effect, Gate},
    },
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

/// A landing after one more look.
pub(crate) struct LandingStep {
    pub landing: Landing,
    pub decision: Decision,
    pub news: Vec<(PrRef, LandingNews)>,
}

/// What those concerned are to hear of one queued pull request.
pub(crate) enum LandingNews {
    Stopped(Stop),
    CheckFailed,
    /// The checks that the policy names have not started, or else none has.
    NotStarted(Vec<String>),
    /// GitHub requires these checks, and they have not started.
    RequiredNotStarted(Vec<String>),
    /// These workflows start only once a committer approves their runs.
    RunNeedsApproval(Vec<String>),
    /// These checks are still pending long after the request.
    NotFinished(Vec<String>),
    /// Only one of GitHub's own rules holds it.
    Blocked(String),
    /// It was tried while GitHub showed it as blocked, and was refused in these words.
    Refused(String),
    /// It should now wait, but is in GitHub's merge queue.
    HeldTooLate,
}

pub(crate) fn advance(world: World<'_>, landing: &Landing) -> Fetch<LandingStep> {
    let (mut landing, mut decision, mut news) = (landing.clone(), Decision::default(), Vec::new());
    let plan = plan::plan(world, &landing.request)?.unwrap_or_default();
    for (pr, pin) in landing.pins.iter_mut().filter(|(_, pin)| pin.is_waiting()) {
        let Some(pull) = world.pull(pr)? else {
            pin.progress = Progress::Stopped("GitHub no longer shows it".to_owned());
            continue;
        };
        let step = plan.step(pr);
        if pull.merge().is_some() {
            pin.progress = Progress::Landed;
        } else if let Some(stop) = reason_to_stop(world, pin, pull, step)? {
            pin.progress = Progress::Stopped(stop.why.clone());
            let objections = match pin.authority == Authority::Policy && pull.is_open() {
                true => objections_to_landing(world, pull)?,
                false => Vec::new(),
            };
            pin.may_requeue = objections
                .iter()
                .any(|it| it.effect == Effect::LeaveToPeople);
            // Whoever closed it knows that it will not land, and a reversal gives its own reasons.
            let is_explained = pin.may_requeue
                || objections
                    .iter()
                    .any(|it| it.gate == Gate::Open && !it.is_wait());
            if pull.is_open() && (!is_explained || pull.merge_queue == MergeQueue::Inside) {
                news.push((pr.clone(), LandingNews::Stopped(stop)));
            }
        } else if let Some(step) = step {
            blocked::note_tries(world, pin, pull);
            pin.was_approved |= !step.approvals.is_empty();
            news.extend(
                calls_for_help(world, pin, pull, step, &mut decision)?
                    .into_iter()
                    .map(|it| (pr.clone(), it)),
            );
            for until in step.waits.iter().filter_map(|wait| wait.until) {
                decision.wake_at(until);
            }
            if step.ready {
                decision
                    .intents
                    .push(merge::intent(world, pin, pull, step)?);
            }
        }
    }
    if landing.pins.values().all(|pin| !pin.is_waiting()) {
        landing.ended = Some(world.now);
    }
    landing.plan = plan;
    Ok(LandingStep {
        landing,
        decision,
        news,
    })
}
