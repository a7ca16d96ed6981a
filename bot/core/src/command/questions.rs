//! `/landbot plan`, `status` and `why`, which change nothing.

use super::{holds::accused, topic::Topic};
use crate::{
    landing::plan,
    model::{CommitRef, Pull, RepoName, Status, stamp},
    record::{Decision, Grade, Incident, Progress, Request},
    text::{code, paragraphs, prose},
    view::{self, health, incident as words, summary},
    world::{Fetch, World},
};

const MOST_LISTED: usize = 10;
const MOST_EXPLAINED: usize = 3;
const NOT_ASKED: &str =
    "Nobody has asked me to land it. To queue it, a committer can comment `/landbot land`.";

fn steps(world: World<'_>, pull: &Pull) -> Fetch<String> {
    let mut landings = world.state.open_landings();
    let queued = landings.find(|it| it.pins.contains_key(&pull.pr));
    let request = queued.map_or_else(|| Request::of(&pull.pr), |it| it.request.clone());
    let plan = plan::plan(world, &request)?.unwrap_or_default();
    Ok(view::landing::steps(&plan, |step| step.queued))
}

/// A stranger's question puts no check run on another's pull request.
pub(super) fn plan(
    world: World<'_>,
    pull: &Pull,
    uses_it: bool,
    decision: &mut Decision,
) -> Fetch<String> {
    let steps = steps(world, pull)?;
    let is_unqueued = pull.is_open() && world.state.queued(&pull.pr).is_none();
    if uses_it && is_unqueued {
        let text = format!(
            "Not queued\n\nThe plan as of {}:\n\n{steps}",
            stamp(world.now)
        );
        decision.check(pull.pr.repo.commit(&pull.head), text);
    }
    let next = match is_unqueued {
        true => format!(
            "To queue {}, a committer can comment `/landbot land` on it.",
            pull.pr
        ),
        false => String::new(),
    };
    Ok(paragraphs([
        format!("The plan for {}, in landing order:", pull.pr),
        steps,
        next,
    ]))
}

fn red_in<'a>(world: World<'a>, repo: &'a RepoName) -> impl Iterator<Item = &'a Incident> {
    let incidents = world.state.incidents.values();
    incidents.filter(move |it| {
        it.is_red()
            && it
                .streaks
                .iter()
                .any(|streak| streak.home == *repo || streak.first.revisions.contains_key(repo))
    })
}

fn section(title: &str, lines: Vec<String>) -> Option<String> {
    let mut items: Vec<String> = lines
        .iter()
        .take(MOST_LISTED)
        .map(|line| format!("- {line}"))
        .collect();
    if lines.len() > MOST_LISTED {
        items.push(format!("- and {} more", lines.len() - MOST_LISTED));
    }
    (!lines.is_empty()).then(|| format!("**{title}**\n{}", items.join("\n")))
}

pub(super) fn status(world: World<'_>, repo: &RepoName) -> Fetch<String> {
    let (state, now) = (world.state, world.now);
    let errors = red_in(world, repo).map(|it| {
        let next = prose(&summary::next(state, it, now));
        format!(
            "{} on {}. {next}",
            code(&it.error.message),
            words::builders(it)
        )
    });
    let landings = state.open_landings().flat_map(|landing| {
        let waiting = landing
            .pins
            .iter()
            .filter(|(pr, pin)| pr.repo == *repo && pin.is_waiting());
        waiting.map(
            |(pr, _)| match landing.plan.step(pr).and_then(|step| step.waits.first()) {
                Some(wait) => format!("{pr}: {}", prose(&wait.text)),
                None => format!("{pr}: landing now"),
            },
        )
    });
    let is_listed =
        |commit: &CommitRef| red_in(world, repo).any(|it| it.culprit().as_ref() == Some(commit));
    let reversals = (state.reversals.values())
        .filter(|it| it.commit.repo == *repo && it.ended.is_none() && !is_listed(&it.commit))
        .map(|it| prose(&summary::for_reversal(state, it)));
    let mutes = state
        .mutes
        .values()
        .filter(|it| it.repo == *repo && it.until > now);
    let holds = state
        .holds
        .values()
        .filter(|it| it.on.repo() == repo && it.until > now);
    let overrides = (state.pause_of(repo).map(ToString::to_string).into_iter())
        .chain(mutes.map(ToString::to_string))
        .chain(holds.map(|hold| format!("{} is {hold}", hold.on)));
    let parts = [
        Some(health::headline(world, repo)?),
        section("Errors", errors.collect()),
        section("Queue", landings.collect()).or(Some("Nothing is queued.".to_owned())),
        section("Reverts", reversals.collect()),
        section(
            "Paused, muted or held",
            overrides.map(|line| prose(&line)).collect(),
        ),
    ];
    Ok(parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}

fn evidence(world: World<'_>, incident: &Incident, commit: Option<&CommitRef>) -> String {
    let (builders, history) = (words::builders(incident), &incident.history);
    let failure = format!("the failure of {builders} (incident {})", incident.id);
    let was_wrong = |commit: &CommitRef| {
        history.grade == Grade::Wrong
            && history
                .named
                .as_ref()
                .is_some_and(|it| it.commit == *commit)
    };
    let lead = match commit {
        Some(commit) if was_wrong(commit) => {
            format!(
                "**I was wrong to blame {commit}** for {failure}. {}",
                prose(&history.why)
            )
        }
        Some(commit) if incident.culprit().as_ref() == Some(commit) => {
            format!("**{commit} is the culprit** for {failure}.")
        }
        Some(commit) => format!("**{commit} is only a suspect** for {failure}."),
        None => format!("**I have no suspect** for {failure}."),
    };
    paragraphs([
        lead,
        words::error(incident),
        words::reasons(incident, commit),
        prose(&summary::next(world.state, incident, world.now)),
    ])
}

pub(super) fn why_red(world: World<'_>, repo: &RepoName) -> String {
    let red: Vec<&Incident> = red_in(world, repo).collect();
    let mut parts: Vec<String> = (red.iter().take(MOST_EXPLAINED))
        .map(|it| evidence(world, it, it.suspects().first()))
        .collect();
    match red.len().checked_sub(MOST_EXPLAINED + 1) {
        _ if red.is_empty() => parts.push(format!("I know of no broken build of {repo}.")),
        Some(_) => parts.push("`/landbot status` lists the other errors.".to_owned()),
        None => {}
    }
    parts.join("\n\n")
}

pub(super) fn why(world: World<'_>, topic: &Topic<'_>) -> Fetch<String> {
    let state = world.state;
    let mut parts = Vec::new();
    if let Some(accused) = accused(world, &topic.in_its_place(world)?)? {
        let commit = &accused.commit;
        // Once the error is gone, the evidence still says why the change was reverted.
        let former = match state.reversal_of(commit) {
            Some(reversal) => state.incidents_of(reversal).next_back(),
            None => state
                .incidents
                .values()
                .rfind(|it| it.culprit().as_ref() == Some(commit)),
        };
        let incidents = match accused.incidents.is_empty() {
            true => Vec::from_iter(former),
            false => accused.incidents,
        };
        parts.extend(
            incidents
                .iter()
                .take(MOST_EXPLAINED)
                .map(|it| evidence(world, it, it.culprit().as_ref().or(Some(commit)))),
        );
        if let Some(reversal) = state.reversal_of(commit).filter(|_| parts.is_empty()) {
            let asked = reversal
                .requested
                .iter()
                .map(|word| match word.reason.as_str() {
                    "" => format!("{} asked for a revert.", word.by),
                    reason => format!("{} asked for a revert: {}", word.by, code(reason)),
                });
            parts.extend(asked.chain([prose(&summary::for_reversal(state, reversal))]));
        }
    }
    match topic.pull() {
        Some(pull) if pull.status == Status::Open => {
            let pins = state
                .landings
                .values()
                .filter_map(|it| it.pins.get(&pull.pr));
            parts.push(
                match pins
                    .max_by_key(|pin| (pin.is_waiting(), pin.at))
                    .map(|pin| &pin.progress)
                {
                    Some(Progress::Waiting) => "It is queued.".to_owned(),
                    Some(Progress::Stopped(why)) => format!("It left the queue: {}.", prose(why)),
                    Some(Progress::Cancelled(who)) => format!("{who} took it out of the queue."),
                    _ => NOT_ASKED.to_owned(),
                },
            );
            parts.push(steps(world, pull)?);
        }
        _ if !parts.is_empty() => {}
        Some(pull) if pull.status == Status::Closed => {
            parts.push("It is closed, and waits for nothing.".to_owned())
        }
        _ => parts.push("It has landed, and I have not linked it to any failing build.".to_owned()),
    }
    Ok(parts.join("\n\n"))
}
