//! Rebuilds in a GitHub Actions workflow like `deploy/rebuild.yml`.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use http::Method;
use landbot_blame::Class;
use landbot_core::{
    Span,
    model::{Colour, Details},
    record::{RebuildJob, RebuildOrder},
    world::{RebuildStatus, Rebuilt},
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    github::{GitHub, colour, escaped},
    ports::{Rebuilder, Refusal},
};

/// How far this machine's clock may be ahead of GitHub's.
const DRIFT: Span = Span::hours(1);

pub(super) struct Dispatch<'a> {
    pub github: Arc<GitHub>,
    pub workflow: String,
    pub job: &'a RebuildJob,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    display_title: String,
    actor: Option<Actor>,
    conclusion: Option<String>,
    html_url: String,
}

#[derive(Deserialize)]
struct Actor {
    login: landbot_core::Login,
}

impl Dispatch<'_> {
    fn path(&self, rest: &str) -> String {
        format!("actions/workflows/{}/{rest}", escaped(&self.workflow))
    }

    /// The steps of a rebuild are not the failing workflow's, whatever their names, so only its colour
    /// and its errors are kept. A green run that skipped a job, or tolerated a failure, may have built nothing.
    async fn result_of(&self, run: u64, colour: Colour) -> Result<(Colour, Details)> {
        let (github, repo) = (&self.github, &self.job.repo);
        if colour == Colour::Grey {
            return Ok((colour, Details::default()));
        }
        let jobs = github.jobs(repo, run, None).await?;
        let jobs = jobs.context("GitHub does not list the jobs of the run")?;
        let read = github.details_of(repo, &jobs, colour, &[]).await?;
        let is_whole = !read.passed_jobs.is_empty()
            && read.skipped_jobs.is_empty()
            && read.tolerated_steps.is_empty();
        let details = Details {
            failures: read.failures,
            is_fresh: read.is_fresh,
            ..Details::default()
        };
        Ok(match colour {
            Colour::Green if !is_whole => (Colour::Grey, details),
            _ => (colour, details),
        })
    }

    /// Whoever may dispatch the workflow can give a run any name, so only landbot's own runs count.
    async fn find(&self, order: &RebuildOrder) -> Result<Option<Run>> {
        let since = DRIFT.before(order.asked).format(">=%Y-%m-%dT%H:%M:%SZ");
        let query = format!(
            "runs?per_page=100&event=workflow_dispatch&created={}",
            escaped(&since.to_string())
        );
        let is_it = |run: &Run| {
            run.display_title == order.name
                && run.actor.as_ref().map(|it| &it.login) == self.github.login.as_ref()
        };
        let (github, repo) = (&self.github, &self.job.repo);
        let first = github.get(repo, &self.path(&query)).await?;
        let lacks_it = |runs: &[Run]| !runs.iter().any(is_it);
        let runs = github
            .pages(repo, first, Some("workflow_runs"), lacks_it)
            .await?;
        Ok(runs.into_iter().find(is_it))
    }
}

#[async_trait]
impl Rebuilder for Dispatch<'_> {
    async fn start(&self, order: &RebuildOrder) -> Result<Result<(), Refusal>> {
        let RebuildJob {
            repo,
            branch,
            builder,
            ..
        } = self.job;
        let mut others = order.commits.clone();
        let commit = others.remove(&repo.to_string());
        let others: Vec<String> = others
            .iter()
            .map(|(repo, sha)| format!("{repo}={sha}"))
            .collect();
        // GitHub dispatches on a branch only, so the commit is an input.
        let mut body = json!({"ref": branch, "inputs": {
            "name": order.name,
            "builder": builder,
            "commit": commit,
            "others": others.join(" "),
            "class": order.class,
            "target": order.target.as_deref().unwrap_or_default(),
        }});
        // GitHub refuses an input that a workflow lacks, so one that only builds never passes for a test.
        if order.class == Class::Test {
            body["inputs"]["tests"] = order.tests.join("\n").into();
        }
        let path = self.path("dispatches");
        let reply = self.github.write(repo, Method::POST, &path, &body).await?;
        reply
            .accepted()
            .map(|it| it.map_err(|why| Refusal(format!("{}: {why}", self.workflow))))
    }

    async fn progress(&self, order: &RebuildOrder) -> Result<RebuildStatus> {
        let Some(run) = self.find(order).await? else {
            return Ok(RebuildStatus::Absent);
        };
        let url = Some(run.html_url);
        let Some(colour) = run.conclusion.as_deref().map(colour) else {
            return Ok(RebuildStatus::Running(url));
        };
        let (colour, details) = self.result_of(run.id, colour).await?;
        Ok(RebuildStatus::Ended(Rebuilt {
            url,
            colour,
            details,
        }))
    }
}
