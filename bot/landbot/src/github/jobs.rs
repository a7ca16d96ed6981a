//! The jobs of an Actions run, and their logs.

use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail};
use http::StatusCode;
use landbot_core::{
    RepoName, Time,
    model::{Colour, Details, Failure},
    policy::Uses,
};
use regex::Regex;
use serde::Deserialize;

use super::GitHub;
use crate::{
    build_log::{Spool, unread},
    failure::{bad_input, root_cause},
    ports::Incomplete,
};

const MOST_FAILED_JOBS: usize = 8;

/// The address of a run's page, or of one of its jobs.
#[derive(Debug, PartialEq)]
pub struct RunPage {
    pub repo: RepoName,
    pub(crate) run: u64,
    /// The latest, if the address names none.
    pub(crate) attempt: Option<u64>,
    job: Option<u64>,
}

impl RunPage {
    pub fn parse(url: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^https?://[^/]+/([^/]+/[^/]+)/actions/runs/([0-9]+)(?:/attempts/([0-9]+))?(?:/job/([0-9]+))?")
                .expect("a valid pattern")
        });
        let found = FORM.captures(url)?;
        Some(Self {
            repo: found[1].parse().ok()?,
            run: found[2].parse().ok()?,
            attempt: found.get(3).and_then(|it| it.as_str().parse().ok()),
            job: found.get(4).and_then(|job| job.as_str().parse().ok()),
        })
    }
}

#[derive(Deserialize)]
pub(crate) struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
    completed_at: Option<Time>,
    runner_group_name: Option<String>,
    #[serde(default)]
    labels: Vec<String>,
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

fn is_gone(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE)
}

impl Job {
    fn has_ended_as(&self, conclusion: &str) -> bool {
        self.conclusion.as_deref() == Some(conclusion)
    }

    /// Whether it ran on one of GitHub's standard runners, each of which is made for one job. A larger
    /// runner is in a group that its owner names, and cannot be told from a self-hosted one.
    fn is_github_hosted(&self) -> bool {
        self.runner_group_name.as_deref() == Some("GitHub Actions")
            && !self
                .labels
                .iter()
                .any(|it| it.eq_ignore_ascii_case("self-hosted"))
    }

    /// Whether it failed before `time`. An attempt lists again the jobs that it did not run again.
    pub fn failed_before(&self, time: Time) -> bool {
        self.has_ended_as("failure") && self.completed_at.is_some_and(|at| at < time)
    }

    /// Adds what it passed, skipped and was allowed to fail.
    fn add_steps_to(&self, details: &mut Details, run: Colour) {
        let named = |conclusion| self.steps(conclusion).map(|step| self.name_of(step));
        details.passed_steps.extend(named("success"));
        details.skipped_steps.extend(named("skipped"));
        match self.conclusion.as_deref() {
            Some("success") => {
                details.passed_jobs.push(self.name.clone());
                details.tolerated_steps.extend(named("failure"));
            }
            Some("skipped") => details.skipped_jobs.push(self.name.clone()),
            // The job has `continue-on-error`.
            _ if run == Colour::Green => details.tolerated_steps.push(self.failed_step()),
            _ => {}
        }
    }

    /// The first that failed, or else the job as a whole.
    fn failed_step(&self) -> String {
        let step = self.steps("failure").next();
        step.map_or_else(|| self.name.clone(), |step| self.name_of(step))
    }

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
        let RunPage { repo, run, .. } = page;
        let jobs = self.jobs(repo, *run, page.attempt).await?;
        let mut jobs =
            jobs.ok_or_else(|| bad_input(format!("{repo} has no run {run}; check the address")))?;
        jobs.retain(|job| page.job.is_none_or(|id| id == job.id));
        let read = self.details_of(repo, &jobs, Colour::Red, &[]).await;
        Ok((read.or_else(|error| Incomplete::salvage(&error).ok_or(error))?).failures)
    }

    /// Those of one attempt, or else of the latest. `None` if there is no such run, or no longer.
    pub(crate) async fn jobs(
        &self,
        repo: &RepoName,
        run: u64,
        attempt: Option<u64>,
    ) -> Result<Option<Vec<Job>>> {
        let attempt = attempt
            .map(|it| format!("/attempts/{it}"))
            .unwrap_or_default();
        let path = format!("actions/runs/{run}{attempt}/jobs?per_page=100");
        let first = self.get(repo, &path).await?;
        if is_gone(first.status) {
            return Ok(None);
        }
        self.pages(repo, first, Some("jobs"), |_| true)
            .await
            .map(Some)
    }

    /// How the steps of a run ended. No log is read, so its failures have no errors.
    pub(crate) async fn steps_of(
        &self,
        repo: &RepoName,
        run: u64,
        attempt: Option<u64>,
        colour: Colour,
    ) -> Result<Option<Details>> {
        let mut details = Details::default();
        let Some(jobs) = self.jobs(repo, run, attempt).await? else {
            return Ok(None);
        };
        for job in jobs {
            job.add_steps_to(&mut details, colour);
            if colour != Colour::Green && job.has_ended_as("failure") {
                let failure = Failure::new(job.failed_step(), Default::default());
                details.failures.push(failure);
            }
        }
        Ok(Some(details))
    }

    /// What the jobs of a run of the colour `run` did. A job that failed in a green run is no failure of it.
    pub(crate) async fn details_of(
        &self,
        repo: &RepoName,
        jobs: &[Job],
        run: Colour,
        uses: &[Uses],
    ) -> Result<Details> {
        let (mut details, mut missing) = (Details::default(), None);
        let is_failure = |job: &Job| run != Colour::Green && job.has_ended_as("failure");
        details.is_fresh = jobs.iter().any(is_failure)
            && jobs
                .iter()
                .all(|job| !is_failure(job) || job.is_github_hosted());
        for job in jobs {
            job.add_steps_to(&mut details, run);
            let checked_out = |uses: &&Uses| {
                !details.checkouts.contains_key(&uses.repo)
                    && job
                        .steps("success")
                        .any(|step| Some(&step.name) == uses.step.as_ref())
            };
            let checked_out: Vec<&Uses> = uses.iter().filter(checked_out).collect();
            let has_failed = is_failure(job) && details.failures.len() < MOST_FAILED_JOBS;
            if !has_failed && checked_out.is_empty() {
                continue;
            }
            let Some(mut log) = self.log(repo, job).await? else {
                missing = Some(job.name.clone());
                // The step ran, so the commit can still be estimated.
                let unknown = checked_out.iter().map(|it| (it.repo.clone(), Vec::new()));
                details.checkouts.extend(unknown);
                let lost = Failure::new(job.failed_step(), unread("GitHub has no log of this job"));
                details.failures.extend(has_failed.then_some(lost));
                continue;
            };
            for uses in checked_out {
                details
                    .checkouts
                    .insert(uses.repo.clone(), log.checkouts()?);
            }
            if has_failed {
                details
                    .failures
                    .push(Failure::new(job.failed_step(), log.diagnose().await?));
            }
        }
        match missing {
            Some(job) => bail!(Incomplete { job, details }),
            None => Ok(details),
        }
    }

    /// Downloads the log of the first job that passed.
    pub(crate) async fn try_a_log(&self, repo: &RepoName, jobs: &[Job]) -> Result<()> {
        if let Some(job) = jobs.iter().find(|job| job.has_ended_as("success"))
            && self.log(repo, job).await?.is_none()
        {
            bail!("there is no log of the job `{}`", job.name);
        }
        Ok(())
    }

    /// `None` if there is none. The link that GitHub redirects to needs no token, and is given none.
    async fn log(&self, repo: &RepoName, job: &Job) -> Result<Option<Spool>> {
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
        let request = self.downloads(link.as_ref())?.get(link);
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
