//! Actions runs, jobs, logs and dispatches.

use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::auth::random_hex;
use crate::clock::Time;
use crate::http::call::{Answer, Body, Call, Refusal, Reply, created, no_content, ok};
use crate::world::actions::{Run, RunId, Workflow};
use crate::world::{Event, RepoId, World};

const LOG_LINK_LIFE: Duration = Duration::from_secs(60);
/// A filtered list of runs ends here, whatever its page.
const MOST_FILTERED_RUNS: usize = 1000;

/// The seconds that a date or a time covers.
fn span(text: &str) -> Option<RangeInclusive<i64>> {
    if text == "*" {
        return Some(i64::MIN..=i64::MAX);
    }
    if let Ok(time) = text.parse::<Time>() {
        return Some(time.timestamp()..=time.timestamp());
    }
    let midnight = text
        .parse::<NaiveDate>()
        .ok()?
        .and_hms_opt(0, 0, 0)?
        .and_utc()
        .timestamp();
    Some(midnight..=midnight + 86_399)
}

/// The seconds that GitHub's search syntax selects: `>=T`, `>T`, `<=T`, `<T`, `A..B` or `T`.
fn date_filter(text: &str) -> Option<RangeInclusive<i64>> {
    if let Some((from, to)) = text.split_once("..") {
        return Some(*span(from)?.start()..=*span(to)?.end());
    }
    let date = text.trim_start_matches(['<', '>', '=']);
    let (first, last) = span(date)?.into_inner();
    match text.strip_suffix(date)? {
        "" => Some(first..=last),
        ">=" => Some(first..=i64::MAX),
        ">" => Some(last.checked_add(1)?..=i64::MAX),
        "<=" => Some(i64::MIN..=last),
        "<" => Some(i64::MIN..=first.checked_sub(1)?),
        _ => None,
    }
}

/// The workflow in the path, by file name or id: one that is known, or whose file is on main.
fn workflow(world: &mut World, call: &Call, repo: RepoId) -> Result<Workflow, Refusal> {
    let name = call.param("workflow");
    let mut known = world.repos[repo].workflows.iter();
    if let Some(known) =
        known.find(|workflow| workflow.file == name || workflow.id.to_string() == name)
    {
        return Ok(known.clone());
    }
    let path = format!(".github/workflows/{name}");
    world.repos[repo]
        .git
        .object(&format!("HEAD:{path}"))?
        .ok_or_else(Refusal::not_found)?;
    Ok(world.workflow(repo, name, &path))
}

pub fn list_workflows(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    Ok(call.counted_page(
        world,
        "workflows",
        &world.repos[repo].workflows,
        |workflow| world.workflow_json(repo, workflow),
    ))
}

pub fn list_runs(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let only = call
        .params
        .contains_key("workflow")
        .then(|| workflow(world, call, repo))
        .transpose()?;
    let created = call.query("created").map(|text| {
        date_filter(text).ok_or_else(|| Refusal::new(422, format!("{text} is not a date range")))
    });
    let created = created.transpose()?;
    let wanted = |run: &&Run| {
        only.as_ref()
            .is_none_or(|workflow| workflow.id == run.workflow.id)
            && call.admits("branch", &run.branch)
            && call.admits("event", &run.event)
            && call.admits("actor", &run.actor)
            && call.admits("head_sha", &run.commit.sha)
            && call.admits("check_suite_id", &run.suite.to_string())
            && call
                .query("status")
                .is_none_or(|status| status == run.status() || json!(run.conclusion()) == status)
            && created
                .as_ref()
                .is_none_or(|range| range.contains(&run.created_at.timestamp()))
    };
    let filtered = [
        "actor",
        "branch",
        "check_suite_id",
        "created",
        "event",
        "head_sha",
        "status",
    ]
    .iter()
    .any(|name| call.query(name).is_some());
    let last = world.quirks.last_indexed_run.filter(|_| filtered);
    let runs = world.repos[repo]
        .runs
        .iter()
        .rev()
        .filter(|run| last.is_none_or(|last| run.id <= last))
        .filter(wanted)
        .take(if filtered {
            MOST_FILTERED_RUNS
        } else {
            usize::MAX
        });
    Ok(call.counted_page(world, "workflow_runs", runs, |run| {
        world.run_json(repo, run)
    }))
}

/// The attempt in the path, or else the latest.
fn run<'a>(world: &'a World, call: &Call) -> Result<(RepoId, &'a Run), Refusal> {
    let (repo, id) = (call.repo(world)?, call.id("id")?);
    let latest = world.repos[repo].runs.iter().rfind(|run| run.id == id);
    let latest = latest.ok_or_else(Refusal::not_found)?;
    if !call.params.contains_key("attempt") {
        return Ok((repo, latest));
    }
    let attempt = call.id("attempt")?;
    let mut attempts = latest.earlier.iter().chain([latest]);
    let run = attempts.find(|run| run.attempt == attempt);
    Ok((repo, run.ok_or_else(Refusal::not_found)?))
}

pub fn get_run(world: &mut World, call: &Call) -> Answer {
    let (repo, run) = run(world, call)?;
    ok(world.run_json(repo, run))
}

pub fn list_jobs(world: &mut World, call: &Call) -> Answer {
    let (repo, run) = run(world, call)?;
    let jobs = run
        .jobs
        .iter()
        .filter_map(|&(id, _)| world.find_job(repo, id));
    Ok(call.counted_page(world, "jobs", jobs, |job| world.job_json(repo, job)))
}

pub fn rerun_failed_jobs(world: &mut World, call: &Call) -> Answer {
    const MOST_RERUNS: u64 = 50;
    call.writable_repo(world)?;
    let run = run(world, call)?.1.clone();
    let failed = run
        .jobs
        .iter()
        .filter(|(_, job)| !job.conclusion().passes());
    let names = Vec::from_iter(failed.map(|(_, job)| job.name.as_str()));
    if run.result.is_none() {
        return Err(Refusal::new(403, "This workflow is already running"));
    } else if names.is_empty() || run.attempt > MOST_RERUNS {
        return Err(Refusal::new(403, "This workflow run cannot be retried"));
    }
    world.rerun(RunId(run.id), &names)?;
    world.announce(&Event::Rerun {
        run: RunId(run.id),
        sha: run.commit.sha.clone(),
    });
    created(json!({}))
}

pub fn get_job(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    ok(world.job_json(
        repo,
        world
            .find_job(repo, call.id("id")?)
            .ok_or_else(Refusal::not_found)?,
    ))
}

pub fn job_log(world: &mut World, call: &Call) -> Answer {
    let (repo, id, now) = (call.repo(world)?, call.id("id")?, world.now());
    // Even a public repository's logs need a token.
    call.actor()
        .map_err(|_| Refusal::new(403, "Must have admin rights to Repository."))?;
    let (_, ended) = world
        .find_job(repo, id)
        .and_then(|(_, _, check)| check.result)
        .ok_or_else(Refusal::not_found)?;
    if Some(ended) < world.logs_kept_from {
        return Err(Refusal::new(410, "Gone"));
    }
    let secret = random_hex(16);
    world
        .log_links
        .retain(|_, &mut (_, _, lapses)| now < lapses);
    world
        .log_links
        .insert(secret.clone(), (repo, id, now + LOG_LINK_LIFE));
    Ok(Reply::new(302, Body::Empty).header("location", format!("{}/_logs/{secret}", world.url)))
}

pub fn dispatch(world: &mut World, call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct New {
        r#ref: String,
        #[serde(default)]
        inputs: Map<String, Value>,
        #[serde(default)]
        return_run_details: bool,
    }
    let (repo, new) = (call.writable_repo(world)?, call.json::<New>()?);
    let workflow = workflow(world, call, repo)?;
    // A commit id will not do.
    let branch = new.r#ref.strip_prefix("refs/heads/").unwrap_or(&new.r#ref);
    if !world.repos[repo].branches.contains_key(branch) {
        return Err(Refusal::new(422, format!("No ref found for: {branch}")));
    }
    let id = world
        .dispatch(repo, call.actor()?, &workflow, branch, new.inputs)?
        .0;
    if !new.return_run_details {
        return no_content();
    }
    let [api, web] =
        [world.api_url(repo), world.web_url(repo)].map(|root| format!("{root}/actions/runs/{id}"));
    ok(json!({"workflow_run_id": id, "run_url": api, "html_url": web}))
}
