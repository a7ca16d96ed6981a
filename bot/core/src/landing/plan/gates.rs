//! What an open pull request must pass on its own account before it lands.

use landbot_blame::Class;

use super::{revert_gates, soak::labs_using};
use crate::{
    model::{CheckState, MergeQueue, Pull, stamp},
    policy::{Approval, Policy, Threads},
    record::{BuilderState, Incident, Step, Wait, WaitKind},
    text::{count, list},
    world::{Fetch, World, approval_needed},
};

pub(super) struct GateContext<'a> {
    pub world: World<'a>,
    pub policy: &'a Policy,
    pub pull: &'a Pull,
    pub step: &'a Step,
}

type Gate = fn(&GateContext<'_>) -> Fetch<Option<Wait>>;

const FOR_ALL: [Gate; 6] = [pause, hold, draft, conflict, base, checks];
/// A revert needs no review and waits for no window.
const FOR_CHANGES: [Gate; 6] = [
    approval,
    changes_requested,
    threads,
    window,
    on_a_break,
    one_at_a_time,
];
const FOR_REVERTS: [Gate; 2] = [revert_gates::still_needed, revert_gates::hold_on_undone];

pub(super) fn waits(candidate: &GateContext<'_>) -> Fetch<Vec<Wait>> {
    let is_exact = candidate.step.is_revert;
    // A revert that someone has pushed to passes both.
    let is_revert = is_exact || (candidate.world.state.reverted_by(&candidate.pull.pr)).is_some();
    let for_changes = FOR_CHANGES.iter().filter(|_| !is_exact);
    let for_reverts = FOR_REVERTS.iter().filter(|_| is_revert);
    let mut waits = Vec::new();
    for gate in FOR_ALL.iter().chain(for_changes).chain(for_reverts) {
        waits.extend(gate(candidate)?);
    }
    if candidate.pull.merge_queue == MergeQueue::Inside {
        waits.push(Wait::new(WaitKind::Queue, "it is in GitHub's merge queue"));
    }
    // GitHub does not say which rule, so this is worth saying only when nothing else explains it.
    if waits.is_empty() && candidate.pull.blocked {
        waits.push(Wait::new(
            WaitKind::BranchRules,
            "GitHub's branch rules do not allow the merge yet; see the merge box",
        ));
    }
    Ok(waits)
}

fn pause(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let pause = it.world.state.halt_of(&it.pull.pr.repo);
    Ok(pause.map(|pause| Wait::new(WaitKind::Hold, pause.to_string())))
}

fn hold(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    Ok(it
        .world
        .state
        .hold_on(&it.pull.pr, it.world.now)
        .map(|hold| Wait::new(WaitKind::Hold, hold.to_string()).until(Some(hold.until))))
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
                "its base is `{}`, and landbot lands only on `{}`",
                it.pull.base, it.policy.branch
            ),
        )
    }))
}

fn checks(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let named = |state| {
        it.step
            .checks
            .iter()
            .filter(move |check| check.state == state)
            .map(|check| &check.name)
    };
    let absent = it.policy.checks.iter().filter(|name| {
        !it.step.is_revert && it.step.checks.iter().all(|check| check.name != **name)
    });
    let groups: [(Vec<&String>, &str); 3] = [
        (named(CheckState::Failed).collect(), "failed"),
        (named(CheckState::Running).collect(), "must finish"),
        (absent.collect(), "must run"),
    ];
    let groups = groups.iter().filter(|(names, _)| !names.is_empty());
    let parts: Vec<String> = groups
        .map(|(names, what)| {
            format!(
                "{} {what}",
                list(names.iter().map(|name| format!("`{name}`")))
            )
        })
        .collect();
    Ok((!parts.is_empty()).then(|| Wait::new(WaitKind::Checks, parts.join("; "))))
}

fn approval(it: &GateContext<'_>) -> Fetch<Option<Wait>> {
    let needed = approval_needed(it.world, it.pull);
    if needed == Approval::None
        || !it.step.approvals.is_empty()
        || (it.pull.has_label(it.policy.approval_waiver.as_ref())
            && it.world.can_write(&it.pull.pr.repo, &it.pull.author)?)
    {
        return Ok(None);
    }
    let of_what = if needed == Approval::AtHead {
        " of its present head"
    } else {
        ""
    };
    let mut text = format!(
        "it needs an approval{of_what} from someone with write access who neither wrote it nor pushed to it"
    );
    if it.pull.reviews.iter().any(|review| review.approves)
        && it.world.head_pushes(it.pull)?.is_none()
    {
        text.push_str(" (landbot cannot read who pushed to its branch, so no approval can count)");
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
    let labs = labs_using(world, &it.pull.pr.repo)?;
    if let Some(trouble) = labs
        .iter()
        .find_map(|(_, lab)| lab.trouble.as_ref())
        .filter(|_| !soak.builders.is_empty())
    {
        return Ok(Some(Wait::new(
            WaitKind::Break,
            format!("{trouble}, so whether the builders that it soaks on are broken is unknown"),
        )));
    }
    let mut broken = Vec::new();
    for builder in soak
        .builders
        .iter()
        .filter(|builder| builder.state == BuilderState::Red)
    {
        let build = world.furthest(
            labs.iter()
                .flat_map(|(_, lab)| lab.builds_of(&builder.name)),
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
        if !is_the_worker && !is_the_fix {
            broken.push(format!("`{}`", builder.name));
        }
    }
    Ok((!broken.is_empty()).then(|| {
        Wait::new(
            WaitKind::Break,
            format!(
                "{} must be green again first, because it soaks there; a maintainer can override that with `/landbot skip-soak REASON`",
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
    let file = incident
        .error
        .file
        .as_deref()
        .unwrap_or_default()
        .replace('\\', "/");
    Ok(pull
        .paths
        .iter()
        .any(|path| file == *path || file.ends_with(&format!("/{path}"))))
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
