//! Builds from GitHub Actions: a workflow is a builder, and each attempt of a run is a build.

mod attempts;
mod glance;
mod past;
mod rebuild;
mod rerun;
mod unindexed;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use http::StatusCode;
use landbot_core::{
    RepoName, Sha, Span, Time,
    model::{Branch, Build, Colour, Details, Failure},
    policy::{Policy, Source, Uses},
    world::{BuilderSet, RebuildOffer},
};
use serde::Deserialize;

use self::{attempts::Attempts, rebuild::Dispatch, unindexed::Unindexed};
use super::{LazyGitHub, Provider};
use crate::{
    config::RebuildsConfig,
    failure::bad_input,
    github::{GitHub, RunPage, colour, escaped},
    ports::{Ci, CiKind, Listing, Past, Rebuilders, Wanted},
};

pub static KIND: CiKind = CiKind {
    source: Source::Actions,
    name: "GitHub Actions",
    key: "GitHub Actions",
    lists_all_builders: false,
    repeats_others: false,
};

/// Runs are listed by when they were made, so a listing must reach back over the longest one.
const LONGEST_RUN: Span = Span::hours(12);

pub struct Actions {
    github: Arc<GitHub>,
    branch: Branch,
    attempts: Attempts,
    unindexed: Unindexed,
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

impl Run {
    fn attempt(&self) -> u64 {
        self.run_attempt.unwrap_or(1)
    }

    /// The run's own page shows its latest attempt.
    fn page_of_attempt(&self) -> String {
        format!("{}/attempts/{}", self.html_url, self.attempt())
    }
}

/// What the id of a build is made of.
fn run_and_attempt(id: &str) -> Option<(u64, Option<u64>)> {
    let mut numbers = id
        .strip_prefix("actions/")?
        .split('/')
        .map(|it| it.parse().ok());
    Some((numbers.next()??, numbers.next().flatten()))
}

impl Actions {
    pub fn new(github: Arc<GitHub>, branch: Branch) -> Self {
        Self {
            github,
            branch,
            attempts: Attempts::default(),
            unindexed: Unindexed::default(),
        }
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
            id: format!("actions/{}/{}", run.id, run.attempt()),
            builder: run.name.clone().filter(|_| self.is_of_branch(run))?,
            url: if run.attempt() == 1 {
                run.html_url.clone()
            } else {
                run.page_of_attempt()
            },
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

    /// `None` if GitHub no longer has it.
    async fn run_at(&self, path: &str) -> Result<Option<Run>> {
        let reply = self.github.get(&self.branch.repo, path).await?;
        match reply.status {
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            _ => reply.json().map(Some),
        }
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
    fn kind(&self) -> &'static CiKind {
        &KIND
    }

    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing> {
        // Unfiltered, a busy repository's comment and label workflows would fill the pages.
        let back_to = since.map(|since| LONGEST_RUN.before(since));
        let is_poll = since.is_some();
        let (mut runs, scheduled, newest) = tokio::try_join!(
            self.runs("actions/runs", "&event=push", back_to),
            self.runs("actions/runs", "&event=schedule", back_to),
            async {
                Ok(if is_poll {
                    self.newest_runs().await
                } else {
                    Vec::new()
                })
            },
        )?;
        runs.extend(scheduled);
        runs.extend(self.lacking_from(&runs, newest).await?);
        runs.retain(|run| self.is_of_branch(run) && run.name.as_deref().is_some_and(wanted));
        let mut builds = self.earlier_attempts(&runs).await?;
        builds.extend(runs.iter().filter_map(|run| self.build(run)));
        Ok(Listing {
            builds,
            builders: runs.into_iter().filter_map(|run| run.name).collect(),
            read_to: None,
        })
    }

    async fn details(&self, build: &Build, uses: &[Uses]) -> Result<Details> {
        let (run, attempt) = run_and_attempt(&build.id).context("not an Actions run")?;
        let mut jobs = match self.github.jobs(&build.repo, run, attempt).await? {
            Some(jobs) => jobs,
            // The run has expired or was deleted, so it proves nothing.
            None if build.colour == Colour::Green => return Ok(Details::default()),
            None => bail!("GitHub does not list the jobs of this run; it may have expired"),
        };
        // A failure that was only carried over must not count as seen again.
        jobs.retain(|job| {
            attempt == Some(1) || build.colour == Colour::Green || !job.failed_before(build.started)
        });
        (self
            .github
            .details_of(&build.repo, &jobs, build.colour, uses))
        .await
    }

    async fn latest(&self, wanted: Wanted<'_>) -> Result<Listing> {
        self.latest_attempts(wanted).await
    }

    async fn steps(&self, build: &Build) -> Result<Option<Details>> {
        self.steps_of(build).await
    }

    async fn try_a_log(&self, build: &Build) -> Result<()> {
        let (run, attempt) = run_and_attempt(&build.id).context("not an Actions run")?;
        let jobs = self.github.jobs(&build.repo, run, attempt).await?;
        (self
            .github
            .try_a_log(&build.repo, &jobs.unwrap_or_default()))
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
        let build = match page.attempt.filter(|it| *it != run.attempt()) {
            Some(attempt) => self.attempt_of(&run, attempt).await?,
            None => self.build(&run),
        };
        let build = build.with_context(|| {
            format!(
                "that run has not finished, or was not started by a push to `{}` or by a schedule",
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

pub(super) struct Entry;

#[async_trait]
impl Provider for Entry {
    fn kind(&self) -> &'static CiKind {
        &KIND
    }

    fn connect(&self, policy: &Policy, github: &Arc<GitHub>) -> Result<Arc<dyn Ci>> {
        Ok(Arc::new(Actions::new(github.clone(), policy.watched())))
    }

    fn is_build_page(&self, url: &str) -> bool {
        RunPage::parse(url).is_some()
    }

    async fn failures_at(&self, url: &str, github: LazyGitHub<'_>) -> Result<Option<Vec<Failure>>> {
        match RunPage::parse(url) {
            Some(page) => github().await?.failures_at(&page).await.map(Some),
            None => Ok(None),
        }
    }

    fn add_rebuilders(
        &self,
        config: &RebuildsConfig,
        github: &Arc<GitHub>,
        all: &mut Rebuilders,
    ) -> Result<()> {
        for named in &config.reruns {
            let offer = BuilderSet {
                repo: named.repo.clone(),
                builders: named.workflows.clone(),
            };
            all.add_reruns(offer, Arc::new(rerun::FailedJobs(github.clone())));
        }
        for named in &config.actions {
            let offer = RebuildOffer {
                serves: BuilderSet {
                    repo: named.repo.clone(),
                    builders: named.builders.clone(),
                },
                pins_others: true,
            };
            let (github, workflow) = (github.clone(), named.workflow.clone());
            all.add(
                offer,
                Box::new(move |job| {
                    Box::new(Dispatch {
                        github: github.clone(),
                        workflow: workflow.clone(),
                        job,
                    })
                }),
            );
        }
        Ok(())
    }
}
