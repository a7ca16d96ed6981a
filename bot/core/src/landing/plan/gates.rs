//! What an open pull request must pass on its own account before it lands.

use landbot_blame::Class;

use super::inherited;
use crate::{
    incident::flakes::is_only_flaky,
    landing::{blocked, stops::refused},
    model::{CheckState, MergeQueue, Pull, is_logged_as, stamp},
    policy::{Approval, Policy, Threads},
    record::{BuilderState, Incident, Pin, Step, Wait, WaitKind},
    revert::{
        objections_to_landing,
        rules::{Awaited, Effect, Objection},
    },
    text::{count, list},
    world::{Fetch, World, approval_needed},
};

pub(super) struct GateContext<'a> {
    pub world: World<'a>,
    pub policy: &'a Policy,
    pub pull: &'a Pull,
    pub step: &'a Step,
}

type LandingGate = fn(&GateContext<'_>) -> Fetch<Option<Wait>>;

const FOR_ALL: [LandingGate; 8] = [
    access,
    pause,
    hold,
    draft,
    conflict,
    base,
    missing_base,
    checks,
];
/// A revert needs no review and waits for no window.
const FOR_CHANGES: [LandingGate; 6] = [
    approval,
    changes_requested,
    threads,
    window,
    on_a_break,
    one_at_a_time,
];

pub(super) fn waits(candidate: &GateContext<'_>) -> Fetch<Vec<Wait>> {
    let for_changes = FOR_CHANGES.iter().filter(|_| !candidate.step.is_revert);
    let mut waits: Vec<Wait> = Vec::new();
    for gate in FOR_ALL.iter().chain(for_changes) {
        waits.extend(gate(candidate)?);
    }
    for wait in objections_to_landing(candidate.world, candidate.pull)?
        .iter()
        .map(wait_for)
    {
        // A pause, or a hold on the revert itself, is also a gate for every pull request.
        if !waits.contains(&wait) {
            waits.push(wait);
        }
    }
    if candidate.pull.merge_queue == MergeQueue::Inside {
        waits.push(Wait::new(WaitKind::Queue, "it is in GitHub's merge queue"));
    }
    if waits.is_empty() {
        waits.extend(branch_rules(candidate)?);
    }
    Ok(waits)
}

/// What GitHub's own rules hold it for. They are read only when nothing else does.
fn branch_rules(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let (world, pull) = (it.world, it.pull);
    let pin = world.queued(&pull.pr)?;
    if pin.is_none() && pull.blocked != Some(true) {
        return Ok(None);
    }
    let wait = |text: &str| Wait::new(WaitKind::BranchRules, text);
    Ok(match (world.unmet_rule(pull)?, pin) {
        (Some(rule), _) => Some(wait(&rule.to_string())),
        (None, Some(pin)) => blocked::refusal(world, pin, pull)
            .map(|(why, next_try)| wait(&refused(why)).until(Some(next_try))),
        (None, None) if world.is_commanded(&pull.pr) => None,
        (None, None) => Some(wait(
            "GitHub's branch rules block the merge; when it is queued I try anyway, in case I am allowed to bypass them",
        )),
    })
}

/// An objection to a revert, as a plan shows it.
fn wait_for(objection: &Objection) -> Wait {
    let reason = &objection.reason;
    let kind = match objection.effect {
        Effect::Needless => {
            return Wait::new(
                WaitKind::Problem,
                format!("the revert is no longer needed, because {reason}"),
            );
        }
        Effect::LeaveToPeople => WaitKind::Problem,
        Effect::Wait(Awaited::Checks | Awaited::Rerun) => WaitKind::Checks,
        Effect::Wait(Awaited::GitHub) => WaitKind::Queue,
        Effect::Wait(Awaited::Time | Awaited::Builds | Awaited::Committer) => WaitKind::Hold,
    };
    Wait::new(kind, reason.to_string()).until(reason.until())
}

/// Unknown access is neither lost nor kept.
fn access(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let Some(who) = it.world.queued(&it.pull.pr)?.and_then(Pin::asker) else {
        return Ok(None);
    };
    let is_unknown = it.world.permission(&it.pull.pr.repo, who)?.is_none();
    Ok(is_unknown.then(|| {
        Wait::new(
            WaitKind::Hold,
            format!("I cannot read whether {who} still has write access"),
        )
    }))
}

fn pause(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let pause = it.world.halt_of(&it.pull.pr.repo)?;
    Ok(pause.map(|pause| Wait::new(WaitKind::Hold, pause.to_string())))
}

fn hold(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    Ok(it
        .world
        .hold_on(&it.pull.pr)?
        .map(|hold| Wait::new(WaitKind::Hold, format!("it is {hold}")).until(Some(hold.until))))
}

fn draft(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    Ok(it
        .pull
        .draft
        .then(|| Wait::new(WaitKind::Draft, "it is a draft")))
}

fn conflict(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    Ok((it.pull.mergeable == Some(false)).then(|| {
        Wait::new(
            WaitKind::Conflict,
            format!("it conflicts with `{}`", it.pull.base),
        )
    }))
}

fn base(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let is_elsewhere = it.world.watches(&it.pull.pr.repo) && it.pull.base != it.policy.branch;
    Ok(is_elsewhere.then(|| {
        Wait::new(
            WaitKind::Base,
            format!(
                "its base is `{}`, and I land only on `{}`",
                it.pull.base, it.policy.branch
            ),
        )
    }))
}

/// It lasts only moments, so it is not worth the reads until the pull request is queued.
fn missing_base(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    if it.world.queued(&it.pull.pr)?.is_none() {
        return Ok(None);
    }
    Ok(it.world.missing_base(it.pull)?.map(|sha| {
        Wait::new(
            WaitKind::Hold,
            format!(
                "it is built on {}, which I do not find on `{}`, and I must rule out that a force-push has removed it",
                sha.short(),
                it.policy.branch
            ),
        )
    }))
}

fn checks(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    if lacks_checks(it.world, it.pull, it.step)? {
        return Ok(Some(Wait::new(
            WaitKind::Checks,
            "no check has started on its latest commit yet",
        )));
    }
    let all = &it.step.checks;
    let named = |state, awaits_approval| -> Vec<String> {
        let checks =
            (all.iter()).filter(|it| (it.state, it.awaits_approval) == (state, awaits_approval));
        checks
            .map(
                |check| match all.iter().filter(|other| other.name == check.name).count() {
                    ..=1 => format!("`{}`", check.name),
                    _ => format!(
                        "`{}` of `{}`",
                        check.name,
                        check.workflow.as_ref().unwrap_or(&check.source)
                    ),
                },
            )
            .collect()
    };
    let absent = it
        .world
        .absent_checks(it.pull)
        .into_iter()
        .filter(|_| !it.step.is_revert);
    let groups = [
        (named(CheckState::Failed, false), "failed"),
        (
            named(CheckState::Running, true),
            "cannot start until a committer approves the run on GitHub",
        ),
        (named(CheckState::Running, false), "must finish"),
        (absent.map(|name| format!("`{name}`")).collect(), "must run"),
    ];
    let groups = groups.iter().filter(|(names, _)| !names.is_empty());
    let mut parts: Vec<String> = groups
        .map(|(names, what)| format!("{} {what}", list(names)))
        .collect();
    for check in all.iter().filter(|check| check.state == CheckState::Failed) {
        parts.extend(inherited::explain(it.world, &it.pull.pr.repo, check)?);
    }
    Ok((!parts.is_empty()).then(|| Wait::new(WaitKind::Checks, parts.join("; "))))
}

/// Whether it waits for its first check. The rules on reverts say when one of those does.
pub(in crate::landing) fn lacks_checks(world: World<'_>, pull: &Pull, step: &Step) -> Fetch<bool> {
    let is_waived = step.is_revert
        || world
            .queued(&pull.pr)?
            .is_some_and(|pin| pin.lands_unchecked);
    Ok(!is_waived && world.awaits_first_check(pull)?)
}

fn approval(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let needed = approval_needed(it.world, it.pull)?;
    if needed == Approval::None
        || !it.step.approvals.is_empty()
        || (it.pull.has_label(it.policy.approval_waiver.as_ref())
            && it.world.permission(&it.pull.pr.repo, &it.pull.author)? == Some(true))
    {
        return Ok(None);
    }
    let of_what = if needed == Approval::AtHead {
        " of its latest commit"
    } else {
        ""
    };
    let mut text = format!(
        "it needs an approval{of_what} from someone with write access who neither wrote it nor pushed to it"
    );
    if it.pull.reviews.iter().any(|review| review.approves)
        && it.world.head_pushes(it.pull)?.is_none()
    {
        text.push_str(" (I cannot read who pushed to its branch, so no approval can count)");
    }
    Ok(Some(Wait::new(WaitKind::Approval, text)))
}

fn changes_requested(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let who = list(
        it.pull
            .reviews
            .iter()
            .filter(|review| !review.approves && review.can_write)
            .map(|review| &review.by),
    );
    Ok(
        (!who.is_empty())
            .then(|| Wait::new(WaitKind::Approval, format!("{who} asked for changes"))),
    )
}

fn threads(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let open = it.pull.unresolved_threads;
    Ok(
        (open > 0 && it.policy.threads == Threads::Resolved).then(|| {
            Wait::new(
                WaitKind::Threads,
                format!("it has {}", count(open, "unresolved review thread")),
            )
        }),
    )
}

fn window(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let now = it.world.now;
    let next = it.policy.next_landing_time(now);
    if next == Some(now) {
        return Ok(None);
    }
    let why = match it.policy.freeze_at(now) {
        Some(freeze) => format!("the branch is frozen (`{}`)", freeze.reason),
        None => "the landing window is closed".to_owned(),
    };
    let until = next
        .map(|next| format!(" until {}", stamp(next)))
        .unwrap_or_default();
    Ok(Some(
        Wait::new(WaitKind::Window, format!("{why}{until}")).until(next),
    ))
}

/// A soak on a builder that is red already would show nothing, and would hide a second break.
fn on_a_break(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let world = it.world;
    let Some(soak) = &it.step.soak else {
        return Ok(None);
    };
    if world
        .state
        .queued(&it.pull.pr)
        .is_some_and(|pin| pin.soak_skipped_by.is_some())
    {
        return Ok(None);
    }
    let histories = world.builds_using(&it.pull.pr.repo)?;
    if let Some(trouble) = histories
        .iter()
        .find_map(|(_, history)| history.trouble.as_ref())
        .filter(|_| !soak.builders.is_empty())
    {
        return Ok(Some(Wait::new(
            WaitKind::Break,
            format!("{trouble}, so I cannot tell whether the builders that will test it are green"),
        )));
    }
    let mut broken = Vec::new();
    for builder in soak
        .builders
        .iter()
        .filter(|builder| builder.state == BuilderState::Red)
    {
        let build = world.furthest(
            histories
                .iter()
                .flat_map(|(_, history)| history.builds_of(&builder.name)),
        )?;
        let is_the_worker = build
            .and_then(|build| build.failures().first())
            .is_some_and(|failure| failure.class == Class::Infra);
        let mut is_the_fix = false;
        for incident in world
            .state
            .incidents
            .values()
            .filter(|incident| incident.is_open_on(&builder.name))
        {
            is_the_fix |= may_fix(world, it.pull, incident)?;
        }
        let is_a_flake = build.map_or(Ok(false), |build| is_only_flaky(world, build))?;
        if !is_the_worker && !is_a_flake && !is_the_fix {
            broken.push(format!("`{}`", builder.name));
        }
    }
    Ok((!broken.is_empty()).then(|| {
        Wait::new(
            WaitKind::Break,
            format!(
                "{} must be green again first, because a red builder cannot show whether this change is good; a maintainer can override that with `/landbot skip-soak REASON`",
                list(broken)
            ),
        )
    }))
}

fn may_fix(world: World<'_>, pull: &Pull, incident: &Incident) -> Fetch<bool> {
    // Once the culprit is out, what is missing is a build, and its reapply is no fix.
    if world.state.reapplied_by(&pull.pr).next().is_some() {
        return Ok(false);
    }
    for suspect in incident.suspects() {
        let touches_it = suspect.repo == pull.pr.repo
            && world
                .facts
                .paths
                .get(&suspect)?
                .iter()
                .any(|path| pull.paths.contains(path));
        if touches_it || world.names(&pull.message(), &pull.pr.repo, &suspect)? {
            return Ok(true);
        }
    }
    let file = incident.files().next();
    Ok(file.is_some_and(|file| pull.paths.iter().any(|path| is_logged_as(path, &file))))
}

fn one_at_a_time(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    if it.pull.merge_queue != MergeQueue::Outside {
        return Ok(None);
    }
    let waiting = it
        .world
        .state
        .open_landings()
        .flat_map(|landing| &landing.pins)
        .filter(|(_, pin)| pin.is_waiting());
    for (pr, _) in waiting.filter(|(pr, _)| pr.repo == it.pull.pr.repo) {
        if it
            .world
            .pull(pr)?
            .is_some_and(|other| other.is_open() && other.merge_queue == MergeQueue::Inside)
        {
            return Ok(Some(Wait::new(
                WaitKind::Queue,
                format!("{pr} is ahead of it in GitHub's merge queue"),
            )));
        }
    }
    Ok(None)
}
