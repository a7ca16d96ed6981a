//! Runs the failed jobs of a red build again. The result comes in as one more build of the branch.

use super::{budget, is_idle, proof_lacking};
use crate::{
    incident::{repeats, sightings::Unconfirmed},
    model::Build,
    policy::Source,
    record::{Action, Decision, Incident, Outcome, Rerun, RerunJob, RerunState, Streak},
    text::code,
    world::{Fetch, World},
};

/// A builder whose latest build has the incident, and that build.
type Red<'a> = (&'a Streak, &'a Build);

/// Those of the builders that may be spent on.
fn latest_red<'a>(world: World<'a>, incident: &'a Incident) -> Fetch<Vec<Red<'a>>> {
    let mut found = Vec::new();
    for streak in incident
        .streaks
        .iter()
        .filter(|it| budget::may_spend_on(world, it))
    {
        let latest = world.furthest(world.builds_of(streak)?)?;
        let red = latest.filter(|it| incident.builds.contains(&it.id));
        found.extend(red.map(|build| (streak, build)));
    }
    Ok(found)
}

/// The first of `red` that the operator has listed. No other is run again, since it may deploy something.
fn first_listed<'a>(world: World<'_>, red: &[Red<'a>]) -> Fetch<Option<Red<'a>>> {
    let offers = &budget::allowance(world)?.reruns;
    let is_listed = |(_, build): &Red<'_>| {
        offers
            .iter()
            .any(|it| it.covers(&build.repo, &build.builder))
    };
    Ok(red.iter().copied().find(is_listed))
}

/// The build whose failed jobs a re-run would run.
pub(crate) fn candidate<'a>(world: World<'a>, incident: &'a Incident) -> Fetch<Option<Red<'a>>> {
    if budget::allowance(world)?.reruns.is_empty() {
        return Ok(None);
    }
    first_listed(world, &latest_red(world, incident)?)
}

/// Whether a first re-run is under way or can be made. It is cheaper than a search.
pub(super) fn comes_first(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    Ok(incident.is_rerunning()
        || (incident.reruns.is_empty()
            && incident.builds.len() == 1
            && candidate(world, incident)?.is_some()
            && budget::refusal(world, incident)?.is_none()))
}

fn builds_of_its_commit(world: World<'_>, job: &RerunJob) -> Fetch<usize> {
    let builds = world.build_history(&job.repo)?.builds_of(&job.builder);
    Ok(builds.iter().filter(|it| it.commit == job.commit).count())
}

/// The record of a re-run of `build` that is asked for now.
pub(crate) fn of(world: World<'_>, incident: &Incident, build: &Build) -> Fetch<Rerun> {
    let job = RerunJob {
        repo: build.repo.clone(),
        builder: build.builder.clone(),
        build: build.id.clone(),
        commit: build.commit.clone(),
    };
    Ok(Rerun {
        key: format!("rerun:{}:{}", incident.id, incident.reruns.len() + 1),
        builds_before: builds_of_its_commit(world, &job)?,
        job,
        asked: world.now,
        state: RerunState::Running,
    })
}

/// Ends the re-run under way, if its build has come or never will.
pub(super) fn follow(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    let Some(rerun) = (incident.reruns.last_mut()).filter(|it| it.state == RerunState::Running)
    else {
        return Ok(());
    };
    let timeout = budget::allowance(world)?.timeout;
    if builds_of_its_commit(world, &rerun.job)? > rerun.builds_before {
        rerun.state = RerunState::Ended;
    } else if let Some(Outcome::Refused(why)) = world.state.outcomes.get(&rerun.key) {
        rerun.state = RerunState::Failed(format!("GitHub refused ({})", code(why)));
    } else if rerun.asked + timeout <= world.now {
        rerun.state = RerunState::Failed(format!("it did not end within {timeout}"));
    }
    Ok(())
}

/// Whether one more run of the failed jobs could change what landbot does.
fn would_tell(world: World<'_>, incident: &Incident, red: &[Red<'_>]) -> Fetch<bool> {
    let listed = first_listed(world, red)?;
    if let Some(culprit) = incident.culprit() {
        return Ok(match (proof_lacking(world, incident)?, listed) {
            (Some(Unconfirmed::SeenOnce), _) => true,
            (Some(Unconfirmed::MayBeFlaky(_)), Some((_, build))) => {
                incident.is_proved() || repeats::counts(world, Some(&culprit), build)?
            }
            _ => false,
        });
    }
    if !incident.may_flake() || world.state.is_flaky(incident, world.now) {
        return Ok(false);
    }
    let latest = listed.or(red.last().copied());
    Ok(incident.builds.len() == 1
        || (repeats::awaits_only_repeats(world, incident)?
            && latest.map_or(Ok(false), |(_, build)| {
                repeats::would_count(world, incident, build)
            })?))
}

/// Starts a re-run if one is due, asks for the one under way, and says in the finding what stands in its way.
pub(super) fn advance(
    world: World<'_>,
    incident: &mut Incident,
    decision: &mut Decision,
) -> Fetch<()> {
    // A rebuild runs only the failed tests, so a search that is going on makes the repeats too.
    let is_searching = incident.rebuilds.iter().any(|it| it.stopped.is_none());
    let mut news = None;
    if !incident.is_rerunning()
        && !is_searching
        && let red = latest_red(world, incident)?
        && would_tell(world, incident, &red)?
    {
        match (incident.reruns.last(), first_listed(world, &red)?) {
            (
                Some(Rerun {
                    job,
                    state: RerunState::Failed(why),
                    ..
                }),
                _,
            ) => {
                news = Some(format!(
                    "I tried to re-run the failed jobs of {}, but {why}.",
                    code(&job.builder)
                ));
            }
            (_, Some((streak, build))) => match budget::refusal(world, incident)? {
                Some(why) => news = Some(format!("I re-run no more jobs, because {why}.")),
                None if is_idle(world, streak, decision)? => {
                    let rerun = of(world, incident, build)?;
                    incident.reruns.push(rerun);
                }
                None => {}
            },
            (_, None) => news = not_allowed(world, &red),
        }
    }
    if let Some(rerun) = incident.reruns.last().filter(|_| incident.is_rerunning()) {
        decision.intend(rerun.key.clone(), Action::Rerun(rerun.job.clone()));
        decision.wake_at(rerun.asked + budget::allowance(world)?.timeout);
        news = Some(format!(
            "I am re-running the failed jobs of {}.",
            code(&rerun.job.builder)
        ));
    }
    if incident.culprit().is_none()
        && let Some(finding) = &mut incident.finding
    {
        finding.explanation.extend(news);
    }
    Ok(())
}

/// What landbot would have done, if a workflow failed that the operator has not listed.
fn not_allowed(world: World<'_>, red: &[Red<'_>]) -> Option<String> {
    let is_workflow = |build: &Build| {
        world
            .group_of(build)
            .is_some_and(|it| it.source == Source::Actions)
    };
    red.iter().find(|(_, build)| is_workflow(build)).map(|(_, build)| {
        format!(
            "I would re-run the failed jobs of {} to rule out a flaky test, but landbot's operator has not allowed that. You can re-run them on GitHub.",
            code(&build.builder)
        )
    })
}
