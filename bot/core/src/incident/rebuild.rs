//! Gets more evidence from the operator's rebuilders, when the log names no culprit or a merge needs proof.

use crate::{
    incident::{
        search::{Candidate, Search},
        sightings::Sightings,
    },
    model::{Ranges, RepoName, Span},
    policy::Mode,
    record::{
        Action, Commits, Decision, Finding, Incident, Outcome, RebuildJob, RebuildOrder,
        RebuildResult, Rebuilds, Reversal, Running, Stage, Tracked, commit_of,
    },
    text::{code, count},
    world::{Allowance, Fetch, RebuildOffer, RebuildStatus, World},
};
use landbot_blame::{
    Verdict,
    bisect::{Outcome as Shown, Step},
};

/// How long after its start a run may still be missing from its service's lists.
const TO_APPEAR: Span = Span::seconds(5 * 60);

/// Reads the rebuild under way, amends the log's finding with all results, and asks for the next.
pub(super) fn advance(
    world: World<'_>,
    incident: &mut Incident,
    decision: &mut Decision,
) -> Fetch<()> {
    let Some(mut finding) = incident.finding.clone() else {
        return Ok(());
    };
    let mut rebuilds = match incident.rebuilds.take() {
        Some(rebuilds) => rebuilds,
        None => match begin(world, incident, &finding)? {
            Some(rebuilds) => rebuilds,
            None => return Ok(()),
        },
    };
    follow(world, incident, &mut rebuilds)?;
    let attempts = rebuilds.attempts.clone();
    let search = search(world, &rebuilds.ranges, &attempts)?;
    let is_log_sure = finding.verdict == Verdict::Culprit
        && (finding.suspects.first()).is_some_and(|top| !search.contradicts(top));
    match search.next(&finding.suspects) {
        Step::Culprit(index) => {
            let ranges = finding.ranges.clone();
            let mut confirmed = finding.clone();
            search.confirm(index, &mut confirmed);
            if is_within(world, &confirmed, &ranges)? {
                finding = confirmed;
            } else {
                let why = "the commit that they single out is cleared by the builders' own builds";
                search.give_up(why, &mut finding);
            }
        }
        Step::Build(revision) if is_log_sure && lacks_proof_to_merge(world, incident)? => {
            if rebuilds.running.is_none() && rebuilds.stopped.is_none() {
                start(world, incident, &mut rebuilds, search.commits_at(revision))?;
            }
            request(world, &rebuilds, decision)?;
        }
        // Later builds have narrowed the range enough for the log alone.
        _ if is_log_sure => {}
        Step::Unsure(doubt) => search.give_up(&doubt.to_string(), &mut finding),
        Step::Build(revision) => {
            if rebuilds.running.is_none() && rebuilds.stopped.is_none() {
                start(world, incident, &mut rebuilds, search.commits_at(revision))?;
            }
            match &rebuilds.stopped {
                Some(why) => search.give_up(why, &mut finding),
                None => wait(world, &rebuilds, &mut finding, decision)?,
            }
        }
    }
    incident.finding = Some(finding);
    incident.rebuilds = Some(rebuilds);
    Ok(())
}

fn allowance(world: World<'_>) -> Fetch<&Allowance> {
    world.facts.allowance.get(&())
}

fn offer<'a>(world: World<'a>, repo: &RepoName, builder: &str) -> Fetch<Option<&'a RebuildOffer>> {
    let mut offers = allowance(world)?.offers.iter();
    Ok(offers.find(|offer| offer.covers(repo, builder)))
}

/// Whether landbot would merge a revert of the culprit if the error were seen once more.
fn lacks_proof_to_merge(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    let Some(culprit) = incident.culprit() else {
        return Ok(false);
    };
    let is_unasked = |it: &Reversal| {
        it.stage == Stage::Proposed
            && it.requested.is_none()
            && it.revert().is_none_or(Tracked::is_own)
    };
    Ok(!allowance(world)?.offers.is_empty()
        && world.mode(&culprit.repo)? == Mode::Merge
        && world.state.reversal_of(&culprit).is_some_and(is_unasked)
        && Sightings::of(world, incident)?.unconfirmed()?.is_some())
}

fn begin(world: World<'_>, incident: &Incident, finding: &Finding) -> Fetch<Option<Rebuilds>> {
    let is_wanted = finding.verdict != Verdict::Culprit || lacks_proof_to_merge(world, incident)?;
    if !is_wanted
        || !incident.error.class.is_build_breakage()
        || finding.ranges.values().all(|(good, bad)| good == bad)
    {
        return Ok(None);
    }
    for streak in [incident.lead()].into_iter().chain(&incident.streaks) {
        if world.policy(&streak.home).revert.mode > Mode::Observe
            && world.state.halt_of(&streak.home).is_none()
            && world
                .state
                .mute_on(&streak.home, streak.builder(), world.now)
                .is_none()
            && offer(world, &streak.home, streak.builder())?.is_some()
        {
            let mut ranges = finding.ranges.clone();
            ranges.retain(|repo, _| streak.first.revisions.contains_key(repo));
            return Ok(Some(Rebuilds {
                home: streak.home.clone(),
                builder: streak.builder().to_owned(),
                step: streak.step.clone(),
                ranges,
                asked: Vec::new(),
                attempts: Vec::new(),
                running: None,
                stopped: None,
            }));
        }
    }
    Ok(None)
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

/// Ends the rebuild under way, if it has a result or never will.
fn follow(world: World<'_>, incident: &Incident, rebuilds: &mut Rebuilds) -> Fetch<()> {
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
            let mut attempt = rebuilt.attempt(order, &incident.signature, Some(&rebuilds.step));
            let obstacle = obstacle(world, rebuilds)?;
            if obstacle.is_some() {
                attempt.outcome = Shown::Inconclusive;
            }
            rebuilds.attempts.push(attempt);
            obstacle
        }
        RebuildStatus::Absent
            if running
                .sent
                .is_some_and(|sent| sent + TO_APPEAR <= world.now) =>
        {
            Some("the rebuild that I asked for is nowhere to be found".to_owned())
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

fn over_budget(world: World<'_>, rebuilds: &Rebuilds) -> Fetch<Option<String>> {
    let allowance = allowance(world)?;
    let all = (world.state.incidents.values()).filter_map(|incident| incident.rebuilds.as_ref());
    let today = all
        .flat_map(|it| &it.asked)
        .filter(|&&asked| asked + Span::DAY > world.now);
    let spent = |limit, per| {
        Some(format!(
            "the budget of {} {per} is spent",
            count(limit, "rebuild")
        ))
    };
    Ok(if rebuilds.asked.len() >= allowance.per_incident {
        spent(allowance.per_incident, "for one error")
    } else if today.count() >= allowance.per_day {
        spent(allowance.per_day, "a day")
    } else {
        None
    })
}

fn start(
    world: World<'_>,
    incident: &Incident,
    rebuilds: &mut Rebuilds,
    commits: Commits,
) -> Fetch<()> {
    rebuilds.stopped = obstacle(world, rebuilds)?.or(over_budget(world, rebuilds)?);
    if rebuilds.stopped.is_none() {
        rebuilds.asked.push(world.now);
        let label = format!("{}-{}", incident.id, rebuilds.asked.len());
        rebuilds.running = Some(Running {
            job: RebuildJob {
                repo: rebuilds.home.clone(),
                branch: world.watched_branch(&rebuilds.home).name,
                builder: rebuilds.builder.clone(),
                order: RebuildOrder::new(&label, commits, &incident.error, world.now),
            },
            sent: None,
            url: None,
        });
    }
    Ok(())
}

/// Asks for the rebuild that is due, and wakes when its time is up.
fn request(world: World<'_>, rebuilds: &Rebuilds, decision: &mut Decision) -> Fetch<()> {
    if let Some(Running { job, .. }) = &rebuilds.running {
        decision.intend(job.order.name.clone(), Action::Rebuild(job.clone()));
        decision.wake_at(job.order.asked + allowance(world)?.timeout);
    }
    Ok(())
}

fn wait(
    world: World<'_>,
    rebuilds: &Rebuilds,
    finding: &mut Finding,
    decision: &mut Decision,
) -> Fetch<()> {
    let Some(Running { url, .. }) = &rebuilds.running else {
        return Ok(());
    };
    request(world, rebuilds, decision)?;
    if finding.verdict == Verdict::Culprit {
        finding.verdict = Verdict::Suspects;
        finding.explanation = vec!["A rebuild contradicts the log.".to_owned()];
    }
    let page = url
        .as_ref()
        .map(|url| format!(" ({url})"))
        .unwrap_or_default();
    let news = format!("Rebuild {} is under way{page}.", rebuilds.asked.len());
    finding.explanation.insert(0, news);
    Ok(())
}
