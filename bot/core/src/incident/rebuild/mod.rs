//! Gets more evidence where the operator allows it: re-runs of a red build, and rebuilds of older commits.

pub(crate) mod budget;
mod build_error;
mod failing_test;
pub(crate) mod rerun;
mod runs;

use super::{
    repeats,
    search::{Candidate, Search},
    sightings::{Sightings, Unconfirmed},
};
use crate::{
    model::{Ranges, Span},
    policy::Mode,
    record::{
        Commits, Decision, Finding, Incident, RebuildResult, Rebuilds, Reversal, Stage, Streak,
        Tracked, commit_of,
    },
    world::{Fetch, World},
};

/// Adds what the rebuilds have shown to the log's finding, lets `conclude` finish it, and asks for what is still missing.
pub(super) fn advance(
    world: World<'_>,
    incident: &mut Incident,
    decision: &mut Decision,
    conclude: fn(World<'_>, &mut Incident) -> Fetch<()>,
) -> Fetch<()> {
    rerun::follow(world, incident)?;
    if incident.may_flake() {
        let next = failing_test::amend(world, incident, decision)?;
        conclude(world, incident)?;
        rerun::advance(world, incident, decision)?;
        failing_test::order(world, incident, next, decision)
    } else {
        build_error::advance(world, incident, decision)?;
        conclude(world, incident)?;
        rerun::advance(world, incident, decision)
    }
}

/// What keeps landbot from merging its revert of the culprit, if more sightings would change that.
fn proof_lacking(world: World<'_>, incident: &Incident) -> Fetch<Option<Unconfirmed>> {
    let Some(culprit) = incident.culprit() else {
        return Ok(None);
    };
    let is_unasked = |it: &Reversal| {
        it.stage == Stage::Proposed
            && it.requested.is_none()
            && it.revert().is_none_or(Tracked::is_own)
    };
    let allowance = budget::allowance(world)?;
    if (allowance.offers.is_empty() && allowance.reruns.is_empty())
        || world.mode(&culprit.repo)? != Mode::Merge
        || !world.state.reversal_of(&culprit).is_some_and(is_unasked)
    {
        return Ok(None);
    }
    Sightings::of(world, incident)?.unconfirmed()
}

/// Whether to stop waiting for the builder's next build, which costs nothing. If not yet, it wakes when that changes.
fn is_idle(world: World<'_>, streak: &Streak, decision: &mut Decision) -> Fetch<bool> {
    let Some(latest) = world.furthest(world.builds_of(streak)?)? else {
        return Ok(true);
    };
    let usual = world
        .build_history(&streak.home)?
        .usual_time(streak.builder());
    let usual = usual.unwrap_or(Span::hours(1));
    // A workflow with a filter on paths never builds some commits.
    let overdue = latest.finished + usual + usual;
    if world.mainline(&streak.home)?.tip() == Some(&latest.commit) || overdue <= world.now {
        return Ok(true);
    }
    decision.wake_at(overdue);
    Ok(false)
}

/// A search on the first of the incident's builders that has a rebuilder, or why there can be none.
pub(crate) fn begin(
    world: World<'_>,
    incident: &Incident,
) -> Fetch<Result<Rebuilds, &'static str>> {
    if !incident.may_flake() && !incident.error.class.is_build_breakage() {
        return Ok(Err(
            "its log shows no build error, crash or failing test that I could look for in other builds",
        ));
    }
    let Some(finding) = &incident.finding else {
        return Ok(Err(
            "I have not yet worked out which commits could have caused it",
        ));
    };
    if finding.ranges.values().all(|(good, bad)| good == bad) {
        return Ok(Err(
            "I know of no range of commits between a build that passed and this one",
        ));
    }
    for streak in [incident.lead()].into_iter().chain(&incident.streaks) {
        if budget::may_spend_on(world, streak)
            && budget::offer(world, &streak.home, streak.builder())?.is_some()
        {
            let mut ranges = finding.ranges.clone();
            ranges.retain(|repo, _| streak.first.revisions.contains_key(repo));
            return Ok(Ok(Rebuilds {
                home: streak.home.clone(),
                builder: streak.builder().to_owned(),
                step: streak.step.clone(),
                ranges,
                flake_percent: match incident.may_flake() {
                    true => repeats::flake_percent(world, incident)?,
                    false => 0,
                },
                requested: None,
                asked: Vec::new(),
                attempts: Vec::new(),
                running: None,
                stopped: None,
            }));
        }
    }
    Ok(Err(
        match incident
            .streaks
            .iter()
            .any(|it| budget::may_spend_on(world, it))
        {
            true => {
                "landbot's operator has set up no rebuilder for it under `[rebuilds]`. `landbot blame --verify` bisects on your own machine"
            }
            false => "I start no builds for a builder that is muted",
        },
    ))
}

/// Every candidate comes from a watched branch, so nothing else is ever built.
fn search<'a>(
    world: World<'_>,
    ranges: &Ranges,
    attempts: &'a [RebuildResult],
) -> Fetch<Search<'a>> {
    let (mut base, mut lines) = (Commits::new(), Vec::new());
    for (repo, (good, bad)) in ranges {
        let mainline = world.mainline(repo)?;
        let mut line = Vec::new();
        for commit in mainline.between(good, bad) {
            line.push(Candidate {
                repo: repo.to_string(),
                sha: commit.sha.clone(),
                title: commit.title().to_owned(),
                landed: (world.landed_at(&repo.commit(&commit.sha))?).unwrap_or(commit.dated),
            });
        }
        base.insert(repo.to_string(), good.clone());
        lines.push(line);
    }
    Ok(Search::new(base, lines, attempts))
}

/// Why the commit that the rebuilds single out is no culprit, if [`is_within`] denies it.
const CLEARED: &str = "the commit that they single out is cleared by the builders' own builds";

/// Whether the culprit of `finding` is in `ranges`.
fn is_within(world: World<'_>, finding: &Finding, ranges: &Ranges) -> Fetch<bool> {
    let Some(culprit) = finding.suspects.first().and_then(commit_of) else {
        return Ok(false);
    };
    let mainline = world.mainline(&culprit.repo)?;
    Ok(ranges.get(&culprit.repo).is_some_and(|(good, bad)| {
        mainline.contains(bad, &culprit.sha) && !mainline.contains(good, &culprit.sha)
    }))
}
