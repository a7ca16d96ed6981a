//! Builds from GitHub Actions: a workflow is a builder, and a run is a build.

mod past;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use http::StatusCode;
use landbot_core::{
    RepoName, Sha, Span, Time,
    model::{Branch, Build, Colour, Details, Failure},
    policy::{Source, Uses},
};
use regex::Regex;
use serde::Deserialize;

use super::{GitHub, client::escaped};
use crate::{
    ci::{Ci, Listing, Past, Spool, Wanted, failure},
    failure::{bad_input, root_cause},
    plain_http::plain_client,
};

/// Runs are listed by when they were made, so a listing must reach back over the longest one.
const LONGEST_RUN: Span = Span::hours(12);
const MOST_FAILED_JOBS: usize = 8;

pub struct Actions {
    github: Arc<GitHub>,
    branch: Branch,
}

/// The address of a run's page, or of one of its jobs.
#[derive(Debug, PartialEq)]
pub struct RunPage {
    pub repo: RepoName,
    run: u64,
    job: Option<u64>,
}

impl RunPage {
    pub fn parse(url: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^https?://[^/]+/([^/]+/[^/]+)/actions/runs/([0-9]+)(?:/job/([0-9]+))?")
                .expect("a valid pattern")
        });
        let found = FORM.captures(url)?;
        Some(Self {
            repo: found[1].parse().ok()?,
            run: found[2].parse().ok()?,
            job: found.get(3).and_then(|job| job.as_str().parse().ok()),
        })
    }
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: Option<String>,
    display_title: Option<String>,
    workflow_id: u64,
    run_attempt: Option<u64>,
    event: String,
    head_branch: Option<String>,
    head_sha: Sha,
    head_repository: Option<Repository>,
    conclusion: Option<String>,
    html_url: String,
    created_at: Time,
    run_started_at: Option<Time>,
    updated_at: Time,
}

#[derive(Deserialize)]
struct Repository {
    full_name: RepoName,
}

#[derive(Deserialize)]
pub(crate) struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
    #[serde(default)]
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    name: String,
    conclusion: Option<String>,
}

pub(crate) fn colour(conclusion: &str) -> Colour {
    match conclusion {
        "success" => Colour::Green,
        "failure" => Colour::Red,
        _ => Colour::Grey,
    }
}

impl Job {
    fn steps<'a>(&'a self, conclusion: &'a str) -> impl Iterator<Item = &'a Step> {
        self.steps
            .iter()
            .filter(move |step| step.conclusion.as_deref() == Some(conclusion))
    }

    fn name_of(&self, step: &Step) -> String {
        format!("{} / {}", self.name, step.name)
    }
}

impl GitHub {
    pub async fn failures_at(&self, page: &RunPage) -> Result<Vec<Failure>> {
        let mut jobs = self.jobs(&page.repo, page.run).await?;
        jobs.retain(|job| page.job.is_none_or(|id| id == job.id));
        Ok(self.details_of(&page.repo, &jobs, &[]).await?.failures)
    }

    pub(crate) async fn jobs(&self, repo: &RepoName, run: u64) -> Result<Vec<Job>> {
        let first = self
            .get(repo, &format!("actions/runs/{run}/jobs?per_page=100"))
            .await?;
        if first.status == StatusCode::NOT_FOUND {
            return Err(bad_input(format!(
                "{repo} has no run {run}; check the address"
            )));
        }
        self.pages(repo, first, Some("jobs"), |_| true).await
    }

    pub(crate) async fn details_of(
        &self,
        repo: &RepoName,
        jobs: &[Job],
        uses: &[Uses],
    ) -> Result<Details> {
        let (mut details, mut missing) = (Details::default(), None);
        for job in jobs {
            details
                .passed_steps
                .extend(job.steps("success").map(|step| job.name_of(step)));
            let checked_out = |uses: &&Uses| {
                !details.checkouts.contains_key(&uses.repo)
                    && job
                        .steps("success")
                        .any(|step| Some(&step.name) == uses.step.as_ref())
            };
            let checked_out: Vec<&Uses> = uses.iter().filter(checked_out).collect();
            let has_failed = job.conclusion.as_deref() == Some("failure")
                && details.failures.len() < MOST_FAILED_JOBS;
            if !has_failed && checked_out.is_empty() {
                continue;
            }
            let mut log = match self.log(repo, job).await? {
                Some(log) => log,
                None => {
                    missing = Some(&job.name);
                    Spool::new()?
                }
            };
            for uses in checked_out {
                details
                    .checkouts
                    .insert(uses.repo.clone(), log.checkouts()?);
            }
            if has_failed {
                let step = job
                    .steps("failure")
                    .next()
                    .map_or_else(|| job.name.clone(), |step| job.name_of(step));
                details.failures.push(failure(step, log.diagnose().await?));
            }
        }
        // With no error to lose, the caller may as well ask again: a log can come late.
        if let Some(job) = missing
            && details.failures.iter().all(|it| it.errors.is_empty())
        {
            bail!("GitHub has no log of the job `{job}`; it may have expired");
        }
        Ok(details)
    }

    /// `None` if there is none. The link that GitHub redirects to needs no token, and is given none.
    async fn log(&self, repo: &RepoName, job: &Job) -> Result<Option<Spool>> {
        let is_gone = |status| matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE);
        let reply = self
            .get(repo, &format!("actions/jobs/{}/logs", job.id))
            .await?;
        if is_gone(reply.status) {
            return Ok(None);
        }
        let Some(link) = reply.header("location") else {
            bail!(
                "GitHub gave no log of the job `{}`: {}",
                job.name,
                reply.message()
            )
        };
        let lost = |error: reqwest::Error| {
            anyhow!(
                "cannot download the log of `{}`: {}",
                job.name,
                root_cause(error.without_url())
            )
        };
        let request = plain_client(Duration::from_secs(60))?.get(link);
        let response = request.send().await.map_err(lost)?;
        if is_gone(response.status()) {
            return Ok(None);
        }
        let mut response = response.error_for_status().map_err(lost)?;
        let mut spool = Spool::new()?;
        while let Some(bytes) = response.chunk().await.map_err(lost)? {
            if !spool.add(&bytes)? {
                break;
            }
        }
        Ok(Some(spool))
    }
}

impl Actions {
    pub fn new(github: Arc<GitHub>, branch: Branch) -> Self {
        Self { github, branch }
    }

    /// Other events run a pull request's code, a fork's, or whatever commit they were asked to.
    fn is_of_branch(&self, run: &Run) -> bool {
        matches!(run.event.as_str(), "push" | "schedule")
            && run.head_branch.as_ref() == Some(&self.branch.name)
            && run
                .head_repository
                .as_ref()
                .is_some_and(|repo| repo.full_name == self.branch.repo)
    }

    fn build(&self, run: &Run) -> Option<Build> {
        Some(Build {
            id: format!("actions/{}/{}", run.id, run.run_attempt.unwrap_or(1)),
            builder: run.name.clone().filter(|_| self.is_of_branch(run))?,
            url: run.html_url.clone(),
            repo: self.branch.repo.clone(),
            commit: run.head_sha.clone(),
            started: run.run_started_at.unwrap_or(run.created_at),
            finished: run.updated_at,
            colour: colour(run.conclusion.as_ref()?),
            worker: None,
            details: None,
        })
    }

    async fn runs(&self, path: &str, filter: &str, back_to: Option<Time>) -> Result<Vec<Run>> {
        let repo = &self.branch.repo;
        let first = self
            .github
            .get(
                repo,
                &format!(
                    "{path}?per_page=100&branch={}{filter}",
                    escaped(&self.branch.name)
                ),
            )
            .await?;
        let falls_short = |read: &[Run]| {
            back_to
                .zip(read.last())
                .is_some_and(|(time, oldest)| oldest.created_at > time)
        };
        let mut runs = self
            .github
            .pages(repo, first, Some("workflow_runs"), falls_short)
            .await?;
        self.name_by_workflow(&mut runs).await?;
        Ok(runs)
    }

    /// A workflow that sets `run-name` has that for the name of its runs, as well as for their title.
    async fn name_by_workflow(&self, runs: &mut [Run]) -> Result<()> {
        #[derive(Deserialize)]
        struct Workflow {
            id: u64,
            name: String,
        }
        if runs
            .iter()
            .all(|run| run.name != run.display_title || !self.is_of_branch(run))
        {
            return Ok(());
        }
        let first = self
            .github
            .get(&self.branch.repo, "actions/workflows?per_page=100")
            .await?;
        let workflows: Vec<Workflow> = self
            .github
            .pages(&self.branch.repo, first, Some("workflows"), |_| true)
            .await?;
        for run in runs {
            let workflow = workflows
                .iter()
                .find(|workflow| workflow.id == run.workflow_id);
            run.name = workflow
                .map(|workflow| workflow.name.clone())
                .or(run.name.take());
        }
        Ok(())
    }
}

#[async_trait]
impl Ci for Actions {
    fn source(&self) -> Source {
        Source::Actions
    }

    fn name(&self) -> &'static str {
        "GitHub Actions"
    }

    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing> {
        // Unfiltered, a busy repository's comment and label workflows would fill the pages.
        let back_to = since.map(|since| LONGEST_RUN.before(since));
        let (mut runs, scheduled) = tokio::try_join!(
            self.runs("actions/runs", "&event=push", back_to),
            self.runs("actions/runs", "&event=schedule", back_to),
        )?;
        runs.extend(scheduled);
        runs.retain(|run| self.is_of_branch(run) && run.name.as_deref().is_some_and(wanted));
        Ok(Listing {
            builds: runs.iter().filter_map(|run| self.build(run)).collect(),
            builders: runs.into_iter().filter_map(|run| run.name).collect(),
            read_to: None,
        })
    }

    async fn details(&self, build: &Build, uses: &[Uses]) -> Result<Details> {
        let run = build
            .id
            .split('/')
            .nth(1)
            .and_then(|id| id.parse().ok())
            .context("not an Actions run")?;
        self.github
            .details_of(
                &build.repo,
                &self.github.jobs(&build.repo, run).await?,
                uses,
            )
            .await
    }

    async fn past(&self, from: Time, to: Time) -> Result<Option<Past>> {
        self.page_of_past(from, to).await.map(Some)
    }

    async fn trail(&self, url: &str) -> Result<Option<Vec<Build>>> {
        let Some(page) = RunPage::parse(url).filter(|page| page.repo == self.branch.repo) else {
            return Ok(None);
        };
        let reply = self
            .github
            .get(&page.repo, &format!("actions/runs/{}", page.run))
            .await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Err(bad_input(format!(
                "{} has no run {}; check the address",
                page.repo, page.run
            )));
        }
        let mut run: Run = reply.json()?;
        self.name_by_workflow(std::slice::from_mut(&mut run))
            .await?;
        let build = self.build(&run).with_context(|| {
            format!(
                "that is no finished run for a push to `{}`",
                self.branch.name
            )
        })?;
        let until = format!(
            "&created={}",
            escaped(&run.created_at.format("<=%Y-%m-%dT%H:%M:%SZ").to_string())
        );
        let earlier = self
            .runs(
                &format!("actions/workflows/{}/runs", run.workflow_id),
                &until,
                None,
            )
            .await?;
        let earlier = earlier
            .iter()
            .filter(|other| other.id < run.id)
            .filter_map(|other| self.build(other));
        Ok(Some([build].into_iter().chain(earlier).collect()))
    }
}
