//! Builds that other CI systems report as check runs or commit statuses.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use landbot_core::{
    Time,
    model::{Branch, Build, Colour, Details, Failure, Push},
    policy::{Policy, Source, Uses},
};
use serde::Deserialize;
use serde_json::Value;

use super::Provider;
use crate::{
    github::{GitHub, colour},
    ports::{Ci, CiKind, Forge, Listing, Wanted},
};

pub static KIND: CiKind = CiKind {
    source: Source::Checks,
    name: "GitHub's checks",
    key: "GitHub's checks",
    lists_all_builders: false,
    repeats_others: true,
};

/// These can be read only commit by commit, so only the latest pushes are.
const PUSHES: usize = 20;
const PUSHES_AT_FIRST: usize = 5;

pub struct Checks {
    github: Arc<GitHub>,
    branch: Branch,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    started_at: Option<Time>,
    completed_at: Option<Time>,
    details_url: Option<String>,
    html_url: Option<String>,
    app: Option<Value>,
    output: Value,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    state: String,
    target_url: Option<String>,
    created_at: Time,
}

/// A check run or a status is one job of one step, both of its own name. It does not say what machine ran it.
fn one_step(name: &str, colour: Colour) -> Details {
    let passed = Vec::from_iter((colour == Colour::Green).then(|| name.to_owned()));
    Details {
        passed_steps: passed.clone(),
        passed_jobs: passed,
        ..Details::default()
    }
}

impl Checks {
    pub fn new(github: Arc<GitHub>, branch: Branch) -> Self {
        Self { github, branch }
    }

    /// A build that starts and ends with the push, for the caller to fill in.
    fn blank(&self, push: &Push, id: String, builder: &str) -> Build {
        Build {
            id,
            builder: builder.to_owned(),
            url: String::new(),
            repo: self.branch.repo.clone(),
            commit: push.after.clone(),
            started: push.at,
            finished: push.at,
            colour: Colour::Grey,
            worker: None,
            details: None,
        }
    }

    async fn check_runs(
        &self,
        push: &Push,
        wanted: Wanted<'_>,
        listing: &mut Listing,
    ) -> Result<()> {
        let repo = &self.branch.repo;
        let first = self
            .github
            .get(
                repo,
                &format!("commits/{}/check-runs?per_page=100", push.after),
            )
            .await?;
        let runs: Vec<CheckRun> = self
            .github
            .pages(repo, first, Some("check_runs"), |_| true)
            .await?;
        // Each Actions job is a check run too, and does not say which event it ran for.
        let is_of_actions = |run: &CheckRun| {
            run.app
                .as_ref()
                .is_some_and(|app| app["slug"] == "github-actions")
        };
        for run in runs
            .into_iter()
            .filter(|run| wanted(&run.name) && !is_of_actions(run))
        {
            listing.builders.push(run.name.clone());
            let Some((conclusion, finished)) = run.conclusion.zip(run.completed_at) else {
                continue;
            };
            let mut details = one_step(&run.name, colour(&conclusion));
            if conclusion == "skipped" {
                details.skipped_jobs.push(run.name.clone());
            }
            if colour(&conclusion) == Colour::Red {
                let output = ["summary", "text"]
                    .map(|part| run.output[part].as_str().unwrap_or_default())
                    .join("\n");
                details.failures.push(Failure::new(
                    run.name.clone(),
                    landbot_blame::diagnose(output.as_bytes())?,
                ));
            }
            listing.builds.push(Build {
                url: run.details_url.or(run.html_url).unwrap_or_default(),
                started: run.started_at.unwrap_or(push.at),
                finished,
                colour: colour(&conclusion),
                details: Some(details),
                ..self.blank(push, format!("check/{}", run.id), &run.name)
            });
        }
        Ok(())
    }

    /// A status has no log, so it can pass or hold up a soak but never name a culprit.
    async fn statuses(&self, push: &Push, wanted: Wanted<'_>, listing: &mut Listing) -> Result<()> {
        let repo = &self.branch.repo;
        let first = self
            .github
            .get(
                repo,
                &format!("commits/{}/statuses?per_page=100", push.after),
            )
            .await?;
        let statuses: Vec<Status> = self.github.pages(repo, first, None, |_| true).await?;
        for status in statuses.iter().filter(|status| wanted(&status.context)) {
            listing.builders.push(status.context.clone());
            if status.state == "pending" {
                continue;
            }
            let began = statuses.iter().filter(|other| {
                other.context == status.context && other.state == "pending" && other.id < status.id
            });
            let mut details = one_step(&status.context, colour(&status.state));
            if colour(&status.state) == Colour::Red {
                // A status has no log.
                details
                    .failures
                    .push(Failure::new(status.context.clone(), Default::default()));
            }
            listing.builds.push(Build {
                url: status.target_url.clone().unwrap_or_default(),
                started: began.map(|other| other.created_at).min().unwrap_or(push.at),
                finished: status.created_at,
                colour: colour(&status.state),
                details: Some(details),
                ..self.blank(push, format!("status/{}", status.id), &status.context)
            });
        }
        Ok(())
    }
}

#[async_trait]
impl Ci for Checks {
    fn kind(&self) -> &'static CiKind {
        &KIND
    }

    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing> {
        let pushes = self
            .github
            .pushes(&self.branch, None)
            .await?
            .context("GitHub does not list the pushes to the branch")?;
        let mut listing = Listing::default();
        for push in pushes.iter().rev().take(if since.is_some() {
            PUSHES
        } else {
            PUSHES_AT_FIRST
        }) {
            self.check_runs(push, wanted, &mut listing).await?;
            self.statuses(push, wanted, &mut listing).await?;
        }
        Ok(listing)
    }

    async fn details(&self, build: &Build, _: &[Uses]) -> Result<Details> {
        Ok(match build.colour {
            Colour::Green => one_step(&build.builder, build.colour),
            _ => build.details.clone().unwrap_or_default(),
        })
    }

    async fn trail(&self, _: &str) -> Result<Option<Vec<Build>>> {
        Ok(None)
    }
}

pub(super) struct Entry;

impl Provider for Entry {
    fn kind(&self) -> &'static CiKind {
        &KIND
    }

    fn connect(&self, policy: &Policy, github: &Arc<GitHub>) -> Result<Arc<dyn Ci>> {
        Ok(Arc::new(Checks::new(github.clone(), policy.watched())))
    }
}
