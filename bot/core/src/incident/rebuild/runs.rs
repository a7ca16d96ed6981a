//! Starts an incident's rebuilds, one at a time, and reads how each ends.

use landbot_blame::bisect::Outcome as Shown;

use super::budget::{self, allowance, offer};
use crate::{
    model::Span,
    record::{
        Action, Commits, Decision, Incident, Outcome, RebuildJob, RebuildOrder, Rebuilds, Running,
    },
    text::code,
    world::{Fetch, RebuildStatus, World},
};

/// How long after its start a run may still be missing from its service's lists.
const TO_APPEAR: Span = Span::seconds(5 * 60);

/// Ends the rebuild under way, if it has a result or never will.
pub(super) fn follow(world: World<'_>, incident: &Incident, rebuilds: &mut Rebuilds) -> Fetch<()> {
    let Some(mut running) = rebuilds.running.take() else {
        return Ok(());
    };
    let (order, timeout) = (&running.job.order, allowance(world)?.timeout);
    let progress = match world.state.outcomes.get(&order.name) {
        None => &RebuildStatus::Unknown,
        Some(Outcome::Refused(why)) => {
            rebuilds.stopped = Some(format!("the rebuilder refused ({})", code(why)));
            return Ok(());
        }
        Some(_) => {
            running.sent.get_or_insert(world.now);
            world.facts.progress.get(&running.job)?
        }
    };
    rebuilds.stopped = match progress {
        RebuildStatus::Ended(rebuilt) => {
            let mut attempt = match incident.followed_tests() {
                [] => rebuilt.attempt(order, &incident.signature, Some(&rebuilds.step)),
                tests => rebuilt.attempt_of_tests(order, tests, &rebuilds.step),
            };
            let obstacle = obstacle(world, rebuilds)?;
            if obstacle.is_some() {
                attempt.outcome = Shown::Inconclusive;
                attempt.tests.clear();
            }
            rebuilds.attempts.push(attempt);
            obstacle
        }
        RebuildStatus::Absent
            if running
                .sent
                .is_some_and(|sent| sent + TO_APPEAR <= world.now) =>
        {
            // If the request itself may have been lost, the search goes on with a new one.
            let was_taken = world.state.outcomes.get(&order.name) == Some(&Outcome::Done);
            was_taken.then(|| "the rebuild that I asked for is nowhere to be found".to_owned())
        }
        _ if order.asked + timeout <= world.now => {
            Some(format!("a rebuild did not end within {timeout}"))
        }
        _ => {
            if let RebuildStatus::Running(url) = progress {
                running.url.clone_from(url);
            }
            rebuilds.running = Some(running);
            None
        }
    };
    Ok(())
}

/// Why a rebuild that ends now would not be one of the commits that it was meant to be of.
fn obstacle(world: World<'_>, rebuilds: &Rebuilds) -> Fetch<Option<String>> {
    let Some(offer) = offer(world, &rebuilds.home, &rebuilds.builder)? else {
        return Ok(Some("the rebuilder is no longer configured".to_owned()));
    };
    for (repo, (good, bad)) in &rebuilds.ranges {
        let mainline = world.mainline(repo)?;
        if !mainline.contains(bad, good) {
            return Ok(Some(format!(
                "the range is no longer on the branch of {repo}"
            )));
        }
        if !offer.pins_others && *repo != rebuilds.home && mainline.tip() != Some(good) {
            return Ok(Some(format!(
                "the rebuilder can only take {repo} at its latest, and that has moved since the last good build"
            )));
        }
    }
    Ok(None)
}

/// Begins a rebuild of `commits`, unless one is under way or the search has stopped or has to.
pub(super) fn start(world: World<'_>, incident: &mut Incident, commits: Commits) -> Fetch<()> {
    let refusal = budget::refusal(world, incident)?;
    let Some(rebuilds) =
        (incident.rebuilds.as_mut()).filter(|it| !it.is_running() && it.stopped.is_none())
    else {
        return Ok(());
    };
    rebuilds.stopped = obstacle(world, rebuilds)?.or(refusal);
    if rebuilds.stopped.is_none() {
        rebuilds.asked.push(world.now);
        let label = format!("{}-{}", incident.id, rebuilds.asked.len());
        // Of a long list, the rebuilder runs all.
        let tests = incident
            .tests
            .iter()
            .filter(|_| incident.unlisted_tests == 0);
        rebuilds.running = Some(Running {
            job: RebuildJob {
                repo: rebuilds.home.clone(),
                branch: world.watched_branch(&rebuilds.home).name,
                builder: rebuilds.builder.clone(),
                order: RebuildOrder::new(&label, commits, &incident.error, world.now)
                    .of_tests(tests),
            },
            sent: None,
            url: None,
        });
    }
    Ok(())
}

/// Asks for the rebuild that is due, and wakes when its time is up. Returns a sentence that tells of it.
pub(super) fn request(
    world: World<'_>,
    incident: &Incident,
    decision: &mut Decision,
) -> Fetch<Option<String>> {
    let Some(Rebuilds {
        running: Some(Running { job, url, .. }),
        asked,
        ..
    }) = &incident.rebuilds
    else {
        return Ok(None);
    };
    decision.intend(job.order.name.clone(), Action::Rebuild(job.clone()));
    decision.wake_at(job.order.asked + allowance(world)?.timeout);
    let page = url
        .as_ref()
        .map(|url| format!(" ({url})"))
        .unwrap_or_default();
    Ok(Some(format!("Rebuild {} is under way{page}.", asked.len())))
}
