//! Commit statuses and check runs.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::BOT_LOGIN;
use crate::clock::Time;
use crate::http::call::{Answer, Call, Refusal, created, ok};
use crate::world::actions::Conclusion;
use crate::world::checks::{CheckRun, Status};
use crate::world::{RepoId, World};

const LONGEST_DESCRIPTION: usize = 140;
const LONGEST_OUTPUT: usize = 65_535;

pub fn create_status(world: &mut World, call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct New {
        state: String,
        context: Option<String>,
        description: Option<String>,
        target_url: Option<String>,
    }
    let (repo, new) = (call.writable_repo(world)?, call.json::<New>()?);
    let commit = call.commit(world, repo)?;
    if !["pending", "success", "failure", "error"].contains(&new.state.as_str()) {
        return Err(Refusal::invalid(
            "Status",
            "state",
            "state is not included in the list",
        ));
    }
    if new
        .description
        .as_ref()
        .is_some_and(|text| text.chars().count() > LONGEST_DESCRIPTION)
    {
        return Err(Refusal::invalid(
            "Status",
            "description",
            "description is too long (maximum is 140 characters)",
        ));
    }
    let status = Status {
        id: world.new_id(),
        sha: commit.sha.clone(),
        context: new.context.unwrap_or_else(|| "default".to_owned()),
        state: new.state,
        description: new.description,
        target_url: new.target_url,
        creator: call.actor()?.to_owned(),
        created_at: world.now(),
    };
    world.repos[repo].statuses.push(status.clone());
    world.status_hook(repo, &status, &commit);
    created(world.status_json(repo, &status))
}

pub fn list_statuses(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let sha = call.commit(world, repo)?.sha;
    let newest_first = world.repos[repo]
        .statuses
        .iter()
        .rev()
        .filter(|status| status.sha == sha);
    Ok(call.page(world, newest_first, |status| {
        world.status_json(repo, status)
    }))
}

pub fn combined_status(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let sha = call.commit(world, repo)?.sha;
    let latest = world.repos[repo].latest_statuses(&sha);
    let any = |state: &str| latest.iter().any(|status| status.state == state);
    let state = match () {
        () if any("failure") || any("error") => "failure",
        () if any("pending") || latest.is_empty() => "pending",
        () => "success",
    };
    let url = format!("{}/commits/{sha}", world.api_url(repo));
    let wrap = |total, statuses| {
        json!({
            "state": state,
            "sha": sha,
            "total_count": total,
            "statuses": statuses,
            "repository": world.repo_json(repo),
            "commit_url": url,
            "url": format!("{url}/status"),
        })
    };
    Ok(call.wrapped_page(
        world,
        latest,
        |status| world.status_json(repo, status),
        wrap,
    ))
}

#[derive(Deserialize)]
struct Change {
    name: Option<String>,
    head_sha: Option<String>,
    status: Option<String>,
    conclusion: Option<Conclusion>,
    completed_at: Option<Time>,
    details_url: Option<String>,
    external_id: Option<String>,
    output: Option<Value>,
}

impl Change {
    fn read(world: &World, call: &Call) -> Result<(RepoId, Self), Refusal> {
        let (repo, change) = (call.repo(world)?, call.json::<Self>()?);
        if !call.who.is_bot() {
            return Err(Refusal::new(403, "You must authenticate via a GitHub App."));
        }
        if change.status.as_deref() == Some("completed") && change.conclusion.is_none() {
            return Err(Refusal::invalid(
                "CheckRun",
                "conclusion",
                "is required when the status is completed",
            ));
        }
        let texts = change
            .output
            .iter()
            .flat_map(|output| [&output["summary"], &output["text"]]);
        if texts
            .filter_map(Value::as_str)
            .any(|text| text.chars().count() > LONGEST_OUTPUT)
        {
            return Err(Refusal::invalid(
                "CheckRun",
                "output",
                "Only 65535 characters are allowed",
            ));
        }
        Ok((repo, change))
    }

    fn apply(self, check: &mut CheckRun, now: Time) {
        if let Some(status) = self.status {
            (check.queued, check.result) = (status == "queued", None);
        }
        if let Some(conclusion) = self.conclusion {
            check.result = Some((conclusion, self.completed_at.unwrap_or(now)));
        }
        check.name = self.name.unwrap_or_else(|| check.name.clone());
        check.external_id = self
            .external_id
            .unwrap_or_else(|| check.external_id.clone());
        check.details_url = self.details_url.or(check.details_url.take());
        check.output = self.output.unwrap_or_else(|| check.output.take());
    }
}

pub fn create_run(world: &mut World, call: &Call) -> Answer {
    let (repo, change) = Change::read(world, call)?;
    let name = change
        .name
        .clone()
        .ok_or_else(|| Refusal::invalid("CheckRun", "name", "is missing"))?;
    let commit = change
        .head_sha
        .as_ref()
        .and_then(|sha| world.repos[repo].commit(sha));
    let sha = commit
        .ok_or_else(|| Refusal::invalid("CheckRun", "head_sha", "No commit found for SHA"))?
        .sha;
    // An App has one suite on each commit.
    let sibling = world.repos[repo]
        .check_runs
        .iter()
        .find(|check| check.app == BOT_LOGIN && check.sha == sha);
    let mut check = CheckRun {
        suite: sibling
            .map(|check| check.suite)
            .unwrap_or_else(|| world.new_id()),
        id: world.new_id(),
        app: BOT_LOGIN,
        sha,
        name,
        queued: true,
        started_at: world.now(),
        result: None,
        details_url: None,
        external_id: String::new(),
        output: Value::Null,
    };
    change.apply(&mut check, world.now());
    world.repos[repo].check_runs.push(check.clone());
    world.check_hook(repo, &check, "created");
    if check.result.is_some() {
        world.check_hook(repo, &check, "completed");
    }
    created(world.check_run_json(repo, &check))
}

pub fn get_run(world: &mut World, call: &Call) -> Answer {
    let (repo, id) = (call.repo(world)?, call.id("id")?);
    let check = world.repos[repo].check_runs.iter().find(|it| it.id == id);
    ok(world.check_run_json(repo, check.ok_or_else(Refusal::not_found)?))
}

pub fn update_run(world: &mut World, call: &Call) -> Answer {
    let ((repo, change), id, now) = (Change::read(world, call)?, call.id("id")?, world.now());
    let check = world.repos[repo]
        .check_runs
        .iter_mut()
        .find(|check| check.id == id)
        .ok_or_else(Refusal::not_found)?;
    if check.app != BOT_LOGIN {
        return Err(call.forbidden());
    }
    let completes = change.conclusion.is_some();
    change.apply(check, now);
    let check = check.clone();
    if completes {
        world.check_hook(repo, &check, "completed");
    }
    ok(world.check_run_json(repo, &check))
}

pub fn list_runs(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let sha = call.commit(world, repo)?.sha;
    let runs = match call.query("filter") {
        Some("all") => world.repos[repo]
            .check_runs
            .iter()
            .filter(|check| check.sha == sha)
            .collect(),
        _ => world.repos[repo].latest_check_runs(&sha),
    };
    let wanted = runs.into_iter().rev().filter(|check| {
        call.admits("check_name", &check.name)
            && call.admits("status", check.status())
            && call.admits("app_id", &crate::render::app_id(check.app).to_string())
    });
    Ok(call.counted_page(world, "check_runs", wanted, |check| {
        world.check_run_json(repo, check)
    }))
}
