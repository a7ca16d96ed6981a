//! The steps of one build, and their logs.

use anyhow::{Result, ensure};
use landbot_blame::{Class, Diagnosis};
use landbot_core::{
    model::{Colour, Details, Failure},
    policy::Uses,
};
use serde::Deserialize;

use super::master::{FAILURE, Master, Page, SKIPPED, SUCCESS, WARNINGS};
use crate::build_log::Spool;

/// Buildbot cuts a line at 4 KiB, so this many fit in a reply.
const LOG_WINDOW: u64 = 10_000;
/// Of a longer log, this many lines of its start are read, and then its last lines.
const FIRST_LINES: u64 = 5_000_000;
const LAST_LINES: u64 = 5 * LOG_WINDOW;
const MOST_FAILED_STEPS: usize = 8;
const MOST_LOGS: usize = 4;

#[derive(Deserialize)]
struct Step {
    stepid: u64,
    name: String,
    results: Option<i64>,
}

#[derive(Deserialize)]
struct Log {
    logid: u64,
    name: String,
    num_lines: u64,
    #[serde(rename = "type")]
    kind: String,
}

impl Master {
    pub async fn failures_at(&self, page: &Page) -> Result<Vec<Failure>> {
        let build = self.build_at(page).await?.buildid;
        Ok(self.details(build, Colour::Red, &[]).await?.failures)
    }

    /// A worker keeps its directory from build to build, so no build is fresh.
    pub(crate) async fn details(
        &self,
        build: u64,
        colour: Colour,
        uses: &[Uses],
    ) -> Result<Details> {
        let steps: Vec<Step> = self.list(&format!("builds/{build}/steps"), "steps").await?;
        // A master lists no steps for a build that it does not know.
        ensure!(
            colour != Colour::Red || !steps.is_empty(),
            "Buildbot at {} lists no steps of the build",
            self.url()
        );
        let ended_as = |results: &'static [i64]| {
            (steps.iter()).filter(move |step| step.results.is_some_and(|it| results.contains(&it)))
        };
        let names = |results| ended_as(results).map(|step| step.name.clone()).collect();
        let passed = || ended_as(&[SUCCESS, WARNINGS]);
        // A step that may fail, as with `warnOnFailure`, shows its failure and leaves the build green.
        let (tolerated, failed): (&[i64], &[i64]) = match colour {
            Colour::Green => (&[FAILURE], &[]),
            _ => (&[], &[FAILURE]),
        };
        let mut details = Details {
            passed_steps: names(&[SUCCESS, WARNINGS]),
            skipped_steps: names(&[SKIPPED]),
            tolerated_steps: names(tolerated),
            ..Details::default()
        };
        for uses in uses {
            let Some(step) = passed().find(|step| Some(&step.name) == uses.step.as_ref()) else {
                continue;
            };
            let ids = details.checkouts.entry(uses.repo.clone()).or_default();
            if let Some(log) = self.logs(step).await?.first() {
                *ids = self.read(log).await?.checkouts()?;
            }
        }
        for step in ended_as(failed).take(MOST_FAILED_STEPS) {
            let failed = Failure::new(step.name.clone(), self.diagnose(step).await?);
            // A script's own step holds the output of the steps that it opens, which come after it.
            let first = |failure: &Failure| {
                failure
                    .errors
                    .first()
                    .map(landbot_blame::BuildError::signature)
            };
            details
                .failures
                .retain(|earlier| first(earlier).is_none() || first(earlier) != first(&failed));
            details.failures.push(failed);
        }
        Ok(details)
    }

    /// Reads the first log that the build has.
    pub(crate) async fn try_a_log(&self, build: u64) -> Result<()> {
        let steps: Vec<Step> = self.list(&format!("builds/{build}/steps"), "steps").await?;
        for step in &steps {
            if let Some(log) = self.logs(step).await?.iter().find(|it| it.num_lines > 0) {
                return self.read(log).await.map(drop);
            }
        }
        Ok(())
    }

    /// Its text logs, standard output first.
    async fn logs(&self, step: &Step) -> Result<Vec<Log>> {
        let mut logs: Vec<Log> = self
            .list(&format!("steps/{}/logs", step.stepid), "logs")
            .await?;
        // HTML, and one whose lines the master has deleted for their age.
        logs.retain(|log| !matches!(&*log.kind, "h" | "d"));
        logs.sort_by_key(|log| log.name != "stdio");
        Ok(logs)
    }

    /// Side logs speak only when standard output does not, or a failed test's would pass for a build's.
    async fn diagnose(&self, step: &Step) -> Result<Diagnosis> {
        for log in self.logs(step).await?.iter().take(MOST_LOGS) {
            let diagnosis = self.read(log).await?.diagnose().await?;
            if diagnosis.class != Class::None {
                return Ok(diagnosis);
            }
        }
        Ok(Diagnosis::default())
    }

    /// The stream letters stay, so that the reader knows the header, which holds the worker's environment.
    async fn read(&self, log: &Log) -> Result<Spool> {
        #[derive(Deserialize)]
        struct Chunk {
            content: String,
        }
        let mut spool = Spool::new()?;
        let (mut offset, last_lines) = (0, log.num_lines.saturating_sub(LAST_LINES));
        while offset < log.num_lines {
            if offset < last_lines && (spool.is_cut() || offset >= FIRST_LINES) {
                spool.skip();
                offset = last_lines;
            }
            let path = format!(
                "logs/{}/contents?offset={offset}&limit={LOG_WINDOW}",
                log.logid
            );
            let chunks: Vec<Chunk> = self.list(&path, "logchunks").await?;
            let sent: usize = chunks.iter().map(|it| it.content.lines().count()).sum();
            // Buildbot 3 counts some blank lines of a text log that it does not store. A stream has no blank line.
            let due = LOG_WINDOW.min(log.num_lines - offset);
            ensure!(
                !chunks.is_empty() && (log.kind != "s" || sent as u64 >= due),
                "Buildbot at {} sent only a part of the log `{}`",
                self.url(),
                log.name
            );
            for chunk in chunks {
                spool.add(chunk.content.as_bytes())?;
            }
            offset = offset.saturating_add(LOG_WINDOW);
        }
        Ok(spool)
    }
}
