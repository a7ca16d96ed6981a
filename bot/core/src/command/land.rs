//! `/landbot land`: pins each pull request as the committer saw it.

use std::collections::{BTreeMap, BTreeSet};

use super::Said;
use crate::{
    Asked, Login, PrRef, World,
    decision::Decision,
    ids::PrSpec,
    landing::{Authority, Landing, Pin},
    plan::{self, Plan, Request, StepState},
    pull::{Pull, Status},
    state::Record,
    text::{
        links::{self, Relation},
        list, prose,
    },
};

pub(super) fn land(
    world: World<'_>,
    said: &Said,
    pull: &Pull,
    with: &[PrSpec],
    after: &[PrSpec],
    decision: &mut Decision,
) -> Asked<String> {
    let resolve = |specs: &[PrSpec]| {
        specs
            .iter()
            .map(|spec| spec.seen_from(&pull.pr.repo))
            .collect()
    };
    let request = Request {
        root: pull.pr.clone(),
        with: resolve(with),
        after: resolve(after),
    };
    queue(world, said, pull, request, None, decision)
}

pub(super) fn skip_soak(
    world: World<'_>,
    said: &Said,
    pull: &Pull,
    decision: &mut Decision,
) -> Asked<String> {
    let policy = world.policy(&pull.pr.repo);
    if !policy.maintainers.is_empty() && !policy.maintainers.contains(&said.by) {
        return Ok(format!(
            "Only the policy's maintainers may skip a soak: {}.",
            list(&policy.maintainers)
        ));
    }
    let earlier = world
        .state
        .landings
        .get(&pull.pr)
        .map(|landing| landing.request.clone());
    queue(
        world,
        said,
        pull,
        earlier.unwrap_or_else(|| Request::of(&pull.pr)),
        Some(&said.by),
        decision,
    )
}

fn queue(
    world: World<'_>,
    said: &Said,
    root: &Pull,
    request: Request,
    skipper: Option<&Login>,
    decision: &mut Decision,
) -> Asked<String> {
    let refuse = |why: String| Ok(format!("Nothing is queued: {}.", prose(&why)));
    match root.status {
        Status::Open => {}
        Status::Closed => return refuse("this pull request is closed".to_owned()),
        Status::Merged(_) => return refuse("this pull request has landed already".to_owned()),
    }
    let plan = plan::plan(world, &request)?.unwrap_or_default();
    for pr in request.with.iter().chain(&request.after) {
        match world.pull(pr)? {
            None => return refuse(format!("{pr} is no pull request")),
            Some(pull) if pull.status == Status::Closed => {
                return refuse(format!("{pr} is closed"));
            }
            Some(pull)
                if pull.is_open() && request.with.contains(pr) && !world.watches(&pr.repo) =>
            {
                return refuse(format!("I do not work on {}", pr.repo));
            }
            Some(_) => {}
        }
    }
    let declared = links::read(&root.pr, &root.body)
        .links
        .into_iter()
        .filter(|link| link.relation == Relation::Declared);
    let mut wanted: BTreeSet<PrRef> = declared
        .map(|link| link.to)
        .filter(|pr| world.watches(&pr.repo))
        .collect();
    wanted.extend(request.with.iter().cloned().chain([root.pr.clone()]));
    if let Some(problem) = plan
        .problems
        .iter()
        .find(|problem| problem.blocks.iter().any(|pr| wanted.contains(pr)))
    {
        return refuse(problem.text.clone());
    }

    let mut pins = BTreeMap::new();
    for pr in &wanted {
        let Some(pull) = world.pull(pr)?.filter(|pull| pull.is_open()) else {
            continue;
        };
        if !world.can_write(&pr.repo, &said.by)? {
            return refuse(format!("landing {pr} needs write access to {}", pr.repo));
        }
        if let Some(why) = unseen(world, said, pull)? {
            return refuse(why);
        }
        let mut pin = Pin::new(pull, Authority::Command(said.by.clone()), said.at);
        pin.soak_skipped_by = skipper.filter(|_| *pr == root.pr).cloned();
        pins.insert(pr.clone(), pin);
    }

    // A pull request is in one landing at most, and the latest word counts. Its old ties still hold.
    let mut request = request;
    for other in world.state.open_landings() {
        if other.request.root == root.pr {
            let kept = other
                .pins
                .iter()
                .filter(|(pr, pin)| pin.is_waiting() && !wanted.contains(pr));
            for (pr, pin) in kept {
                pins.insert(pr.clone(), pin.clone());
                request.with.push(pr.clone());
            }
        } else if other.pins.keys().any(|pr| wanted.contains(pr)) {
            let mut other = other.clone();
            other.pins.retain(|pr, _| !wanted.contains(pr));
            decision.records.push(Record::Landing(Box::new(other)));
        }
    }
    let reply = reply(world, &plan, &request, &pins);
    decision
        .records
        .push(Record::Landing(Box::new(Landing::new(request, pins))));
    Ok(reply)
}

/// A comment names no head, so what the committer saw is whatever provably stood before it. GitHub's
/// times are whole seconds, and a change in the comment's own second may have come after it.
fn unseen(world: World<'_>, said: &Said, pull: &Pull) -> Asked<Option<String>> {
    let Some(pushes) = world.head_pushes(pull)? else {
        return Ok(Some(format!(
            "I cannot read the pushes to the branch of {}, so I cannot tell which head you saw",
            pull.pr
        )));
    };
    let pushed = pushes
        .last()
        .filter(|push| push.after == pull.head)
        .map(|push| push.at);
    let change = if pushed.is_none_or(|pushed| pushed >= said.at) {
        "was pushed to"
    } else if pull.edited.is_some_and(|edited| edited >= said.at) {
        "was edited"
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "{} {change} as or after you commented. Look at it again, and repeat the command",
        pull.pr
    )))
}

fn reply(world: World<'_>, plan: &Plan, request: &Request, pins: &BTreeMap<PrRef, Pin>) -> String {
    let (queued, others): (Vec<PrRef>, Vec<PrRef>) = plan
        .steps
        .iter()
        .filter(|step| step.state == StepState::Open)
        .map(plan::Step::pr)
        .partition(|pr| pins.contains_key(pr));
    let queued: Vec<String> = queued.iter().map(PrRef::to_string).collect();
    let mut reply = format!(
        "Queued: {}. The status comment says what each step waits for.",
        queued.join(", then ")
    );
    let left_out: Vec<&PrRef> = others
        .iter()
        .filter(|pr| world.state.queued(pr).is_none())
        .collect();
    let command = |more: &[&PrRef]| {
        let with: Vec<String> = request
            .with
            .iter()
            .chain(more.iter().copied())
            .map(PrRef::to_string)
            .collect();
        format!("`/landbot land with {}`", with.join(" "))
    };
    if !left_out.is_empty() {
        reply.push_str(&format!(
            "\n\nRelated, but not queued: {}. Any that come first are waited for. To add them: {}",
            list(&left_out),
            command(&left_out)
        ));
    }
    for guess in &plan.guesses {
        let pr = guess.repo.pr(guess.number);
        if world.watches(&pr.repo) && matches!(world.pull(&pr), Ok(Some(pull)) if pull.is_open()) {
            reply.push_str(&format!(
                "\n\n{pr} is only mentioned. If it belongs with this: {}",
                command(&[&pr])
            ));
        }
    }
    reply
}
