//! Works out one step of a plan from the steps before it.

use super::{gates, soak};
use crate::{
    landing::plan::{gates::GateContext, soak::Landed},
    model::{CommitRef, PrRef, Pull, Span, Status},
    policy::Soak,
    record::{After, Reversal, SoakState, Step, StepState, Wait, WaitKind},
    revert::trial,
    world::{
        ChangeKind, Fetch, Needs, Trial, World, approvals,
        links::order::{Node, Ordered, leads_to},
    },
};

pub(super) fn step(
    world: World<'_>,
    node: &Node<'_>,
    ordered: &Ordered<'_>,
    earlier: &[Step],
) -> Fetch<Step> {
    let pull = node.pull;
    let policy = world.policy(&pull.pr.repo);
    let (state, landed) = standing(world, pull)?;
    let is_revert = pull.is_open() && matches!(world.kind_of_pull(pull)?, ChangeKind::Revert(_));
    let outgoing = ordered
        .edges
        .iter()
        .filter(|edge| edge.first == pull.pr)
        .filter_map(|edge| edge.soak);
    let soaks: Vec<&Soak> = (policy.soak.iter().chain(outgoing))
        .filter(|soak| {
            soak.paths.is_empty()
                || pull.has_more_paths
                || soak.paths.first_match(&pull.paths).is_some()
        })
        .collect();

    let mut needs = Needs::default();
    let soak = needs.gather(soak::report(world, &pull.pr.repo, &soaks, landed.as_ref()));
    let approvals = if pull.is_open() {
        needs.gather(approvals(world, pull))
    } else {
        None
    };
    needs.settle()?;

    let mut step = Step {
        repo: pull.pr.repo.clone(),
        number: pull.pr.number,
        title: pull.title.clone(),
        url: pull.url.clone(),
        state,
        ready: false,
        queued: pull.is_open() && world.state.queued(&pull.pr).is_some(),
        draft: pull.draft,
        conflicts: pull.mergeable.map(|mergeable| !mergeable),
        is_revert,
        head: pull.head.clone(),
        commit: landed.map(|landed| landed.commit.sha),
        replaces: node.replaces.clone(),
        after: after(ordered, &pull.pr),
        approvals: approvals
            .unwrap_or_default()
            .iter()
            .map(|review| review.by.clone())
            .collect(),
        unresolved_threads: pull.unresolved_threads,
        checks: (pull.checks.iter())
            .filter(|check| check.enforced || (!is_revert && policy.requires(check)))
            .cloned()
            .collect(),
        waits: Vec::new(),
        soak: soak.flatten(),
        estimate_seconds: None,
    };
    if pull.is_open() {
        let blocking = ordered
            .problems
            .iter()
            .filter(|problem| problem.blocks.contains(&pull.pr));
        let mut waits: Vec<Wait> = blocking
            .map(|problem| Wait::new(WaitKind::Problem, &problem.text))
            .collect();
        let ancestors = earlier
            .iter()
            .filter(|other| leads_to(&ordered.edges, &other.pr(), &pull.pr));
        for other in ancestors {
            waits.extend(wait_for(world, &step, other)?);
        }
        waits.extend(gates::waits(&GateContext {
            world,
            policy: &policy,
            pull,
            step: &step,
        })?);
        step.ready = waits.is_empty();
        step.waits = waits;
        step.estimate_seconds = estimate(world, &step, earlier);
    }
    Ok(step)
}

fn standing(world: World<'_>, pull: &Pull) -> Fetch<(StepState, Option<Landed>)> {
    let merge = match &pull.status {
        Status::Open => return Ok((StepState::Open, None)),
        Status::Closed => return Ok((StepState::Closed, None)),
        Status::Merged(merge) => merge,
    };
    let repo = &pull.pr.repo;
    let is_elsewhere =
        world.watches(repo) && pull.base != world.policy(repo).branch && !pull.in_native_stack;
    if (is_elsewhere && world.mainline(repo)?.position(&merge.commit).is_none())
        || is_dropped(world, pull)?
    {
        return Ok((StepState::Closed, None));
    }
    let (commit, reverted) = world.latest_form(&pull.pr.repo.commit(&merge.commit))?;
    if reverted.is_some() || is_undone(world, &commit)? {
        return Ok((StepState::Reverted, None));
    }
    // A pull request that landed as several commits is out if any of them is.
    if pull.commit_count > 1 && commit.sha == merge.commit {
        for sha in world.commits_of_change(&commit)? {
            if world.latest_form(&repo.commit(&sha))?.1.is_some() {
                return Ok((StepState::Reverted, None));
            }
        }
    }
    let at = if commit.sha == merge.commit {
        Some(merge.at)
    } else {
        world.landed_at(&commit)?
    };
    Ok((
        StepState::Landed,
        Some(Landed {
            commit,
            at: at.unwrap_or(world.now),
        }),
    ))
}

/// Whether it was merged, and a force-push has taken it off the branch again.
fn is_dropped(world: World<'_>, pull: &Pull) -> Fetch<bool> {
    let (repo, Some(merge)) = (&pull.pr.repo, pull.merge()) else {
        return Ok(false);
    };
    let mainline = world.mainline(repo)?;
    // Nearly every merge is found on the branch, and then its pushes need not be read.
    Ok(pull.base == world.policy(repo).branch
        && mainline.first_containing(&merge.commit, merge.at).is_none()
        && mainline.has_dropped(&merge.commit, merge.at, world.branch_pushes(repo)?))
}

/// Whether its edits are gone, though no commit is its revert: one may have undone them among other edits.
fn is_undone(world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
    Ok(!world.touching(commit)?.is_empty()
        && trial(world, &commit.repo, std::slice::from_ref(&commit.sha))? == Some(&Trial::Empty))
}

fn after(ordered: &Ordered<'_>, pr: &PrRef) -> Vec<After> {
    let mut after: Vec<After> = Vec::new();
    for edge in ordered.edges.iter().filter(|edge| edge.second == *pr) {
        if after.iter().all(|known| known.pr != edge.first) {
            after.push(After {
                pr: edge.first.clone(),
                why: edge.why.clone(),
            });
        }
    }
    after
}

/// What `step` waits for on account of `earlier`, on which it depends.
fn wait_for(world: World<'_>, step: &Step, earlier: &Step) -> Fetch<Option<Wait>> {
    if let Some(commit) = earlier.commit.as_ref().map(|sha| earlier.repo.commit(sha)) {
        let is_requested_out = |it: &Reversal| it.ended.is_none() && it.requested.is_some();
        if !world.accusers(&commit)?.is_empty() {
            return Ok(held(earlier, "is blamed for a broken build"));
        } else if world.reversal_of(&commit)?.is_some_and(is_requested_out) {
            return Ok(held(earlier, "is to be reverted at a committer's request"));
        }
    }
    let pr = earlier.pr();
    if earlier.state == StepState::Closed
        && step.after.iter().any(|after| after.pr == pr)
        && world
            .pull(&pr)?
            .map_or(Ok(false), |it| is_dropped(world, it))?
    {
        let text = format!(
            "{pr} was merged, but a force-push has since removed its commit from the branch; remove the link to it, or link the pull request that replaces it"
        );
        return Ok(Some(Wait::new(WaitKind::Problem, text)));
    }
    Ok(wait_for_turn(world, step, earlier))
}

fn held(earlier: &Step, why: &str) -> Option<Wait> {
    Some(Wait::new(
        WaitKind::Hold,
        format!("this depends on {}, which {why}", earlier.pr()),
    ))
}

/// The same for an earlier step that nobody wants taken out.
fn wait_for_turn(world: World<'_>, step: &Step, earlier: &Step) -> Option<Wait> {
    let pr = earlier.pr();
    let is_direct = step.after.iter().any(|after| after.pr == pr);
    match earlier.state {
        StepState::Reverted => held(earlier, "was reverted and must be reapplied first"),
        _ if !is_direct => None,
        StepState::Closed => Some(Wait::new(
            WaitKind::Problem,
            format!(
                "{pr} was closed, or merged into another branch, without landing; remove the link to it, or link the pull request that replaces it"
            ),
        )),
        StepState::Open if !earlier.replaces.is_empty() => {
            held(earlier, "is a reapply and must land first")
        }
        StepState::Open => {
            let and_soak = if earlier.soak.is_some() {
                " and pass its soak (post-commit testing)"
            } else {
                ""
            };
            Some(Wait::new(
                WaitKind::Dependency,
                format!("{pr} must land{and_soak} first"),
            ))
        }
        StepState::Landed => {
            let soak = earlier
                .soak
                .as_ref()
                .filter(|soak| soak.state != SoakState::Passed)?;
            if world
                .state
                .queued(&step.pr())
                .is_some_and(|pin| pin.soak_skipped_by.is_some())
            {
                return None;
            }
            let lead = format!("{pr} has landed, but its soak (post-commit testing)");
            Some(if soak.state == SoakState::TimedOut {
                let way_out = "to land this, comment `/landbot land` once the soak has passed, or have a maintainer comment `/landbot skip-soak REASON`";
                Wait::new(
                    WaitKind::SoakTimeout,
                    format!("{lead} {}; {way_out}", soak.text),
                )
            } else {
                Wait::new(WaitKind::Soak, format!("{lead} {}", soak.text)).until(soak.until)
            })
        }
    }
}

fn estimate(world: World<'_>, step: &Step, earlier: &[Step]) -> Option<u64> {
    let mut seconds = 0;
    for other in earlier
        .iter()
        .filter(|other| step.after.iter().any(|after| after.pr == other.pr()))
    {
        let to_land = if other.state == StepState::Landed {
            0
        } else {
            other.estimate_seconds?
        };
        let to_soak = other
            .soak
            .as_ref()
            .map_or(Some(0), |soak| soak.estimate_seconds)?;
        seconds = seconds.max(to_land + to_soak);
    }
    let soonest = world.now + Span::seconds(seconds);
    let at = if step.is_revert {
        soonest
    } else {
        world.policy(&step.repo).next_landing_time(soonest)?
    };
    Some(Span::between(world.now, at).duration().as_secs())
}
