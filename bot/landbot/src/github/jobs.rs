//! The jobs of an Actions run, and their logs.

use std::{sync::LazyLock, time::Duration};

use anyhow::{Result, anyhow, bail};
use http::StatusCode;
use landbot_core::{
    RepoName,
    model::{Colour, Details, Failure},
    policy::Uses,
};
use regex::Regex;
use serde::Deserialize;

use super::GitHub;
use crate::{
    build_log::{Spool, failure},
    failure::{bad_input, root_cause},
    plain_http::plain_client,
};

const MOST_FAILED_JOBS: usize = 8;

/// The address of a run's page, or of one of its jobs.
#[derive(Debug, PartialEq)]
pub struct RunPage {
    pub repo: RepoName,
    pub(crate) run: u64,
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

/// The name of a job whose log is gone, or is not there yet.
#[derive(Debug, thiserror::Error)]
#[error("GitHub has no log of the job `{0}`; it may have expired")]
pub(super) struct NoLog(String);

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
            bail!(NoLog(job.clone()));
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
