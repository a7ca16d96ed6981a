//! `/landbot retry` and `/landbot bisect`.

use super::{holds::accused, topic::Topic};
use crate::{
    command::Answer,
    incident::rebuild::{self, budget, rerun},
    model::RepoName,
    policy::Mode,
    record::{Decision, Incident, Record},
    text::{code, link, list, prose},
    view::incident::builders,
    world::{CommitStatus, Fetch, World},
};

/// The id that a command gives, and the change that it is on.
type Named<'a> = (Option<String>, Option<Topic<'a>>);

/// The incident that a command is about, or why it is refused.
fn choose<'a>(
    world: World<'a>,
    repo: &RepoName,
    (id, topic): Named<'a>,
) -> Fetch<Result<&'a Incident, String>> {
    let red = world
        .state
        .incidents
        .values()
        .filter(|it| it.is_red() && it.lead().home == *repo);
    let mut red = Vec::from_iter(red);
    if let Some(id) = &id {
        red.retain(|it| it.id == *id);
    } else if let Some(topic) = &topic
        && let Some(accused) = accused(world, topic)?
        && accused.incidents.iter().any(|it| it.lead().home == *repo)
    {
        red.retain(|it| accused.incidents.iter().any(|own| own.id == it.id));
    }
    let incident = match (red.as_slice(), id) {
        ([only], _) => *only,
        ([], Some(id)) => {
            return Ok(Err(format!(
                "No build of {repo} is failing with the incident {}. `/landbot status` lists those that are.",
                code(&id)
            )));
        }
        ([], None) => {
            return Ok(Err(format!(
                "No build of the main branch of {repo} is failing, so there is nothing to run again."
            )));
        }
        (all, _) => {
            let each = all
                .iter()
                .take(10)
                .map(|it| format!("{} for {}", code(&it.id), code(&it.error.message)));
            return Ok(Err(format!(
                "Several things are failing, so please add the id of one to the command: {}.",
                list(each)
            )));
        }
    };
    if let Some(culprit) = incident.culprit()
        && world.status_of(&culprit)? != CommitStatus::Standing
    {
        return Ok(Err(format!(
            "{culprit} is reverted already. The next build will show whether that helped."
        )));
    }
    Ok(if world.policy(repo).revert.mode == Mode::Observe {
        Err(format!(
            "The policy of {repo} has `mode = \"observe\"`, in which I start no builds."
        ))
    } else if let Some(pause) = world.state.halt_of(repo) {
        Err(format!(
            "I start no builds just now: {}.",
            prose(&pause.to_string())
        ))
    } else if incident.is_rebuilding() {
        Err("A build that I started for this failure is still running. `/landbot why` shows what I know so far.".to_owned())
    } else if let Some(why) = budget::refusal_today(world, incident)? {
        Err(format!("I start no more builds today, because {why}."))
    } else {
        Ok(incident)
    })
}

pub(super) fn retry<'a>(
    world: World<'a>,
    repo: &RepoName,
    named: Named<'a>,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let incident = match choose(world, repo, named)? {
        Ok(incident) => incident,
        Err(why) => return Ok(Answer::refused(why)),
    };
    let Some((_, build)) = rerun::candidate(world, incident)? else {
        return Ok(Answer::refused(format!(
            "I cannot re-run {}. I re-run only the latest run of a GitHub Actions workflow that is not muted, and that landbot's operator \
             has listed under `[[rebuilds.reruns]]`. You can run it again from its own page.",
            builders(incident)
        )));
    };
    let mut changed = incident.clone();
    changed.reruns.push(rerun::of(world, incident, build)?);
    decision.records.push(Record::Incident(Box::new(changed)));
    Ok(Answer::done(format!(
        "I am re-running the failed jobs of {}. Once they end, `/landbot why` shows what that proves.",
        link(&build.builder, &build.url)
    )))
}

pub(super) fn bisect<'a>(
    world: World<'a>,
    repo: &RepoName,
    named: Named<'a>,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let mut incident = match choose(world, repo, named)? {
        Ok(incident) => incident.clone(),
        Err(why) => return Ok(Answer::refused(why)),
    };
    let failing = builders(&incident);
    let search = match incident.rebuilds.take() {
        Some(search) if search.stopped.is_some() => Ok(search),
        // One that has begun and has not been stopped has come to its own end.
        Some(search) if !search.asked.is_empty() => {
            return Ok(Answer::refused(
                "I have rebuilt the commits that could tell already. `/landbot why` shows the result.",
            ));
        }
        _ => rebuild::begin(world, &incident)?,
    };
    let mut search = match search {
        Ok(search) => search,
        Err(why) => {
            return Ok(Answer::refused(format!(
                "I cannot bisect the failure of {failing}, because {why}."
            )));
        }
    };
    (search.requested, search.stopped) = (Some(world.now), None);
    incident.rebuilds = Some(search);
    decision.records.push(Record::Incident(Box::new(incident)));
    Ok(Answer::done(format!(
        "I am rebuilding older commits to find the one that broke {failing}. If I find it, I tell its author. `/landbot why` shows how far I am."
    )))
}
