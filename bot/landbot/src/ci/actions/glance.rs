//! A quick look at the latest runs, which reads no log and no earlier attempt.

use anyhow::{Context, Result};
use landbot_core::model::{Build, Details};

use super::Actions;
use crate::ports::{Listing, Wanted};

impl Actions {
    pub(super) async fn latest_attempts(&self, wanted: Wanted<'_>) -> Result<Listing> {
        let (pushed, scheduled) = tokio::try_join!(
            self.runs("actions/runs", "&event=push", None),
            self.runs("actions/runs", "&event=schedule", None),
        )?;
        let builds = (pushed.iter().chain(&scheduled)).filter_map(|run| self.build(run));
        Ok(Listing {
            builds: builds.filter(|build| wanted(&build.builder)).collect(),
            ..Listing::default()
        })
    }

    pub(super) async fn steps_of(&self, build: &Build) -> Result<Option<Details>> {
        let mut numbers = build.id.split('/').filter_map(|it| it.parse().ok());
        let run = numbers.next().context("not an Actions run")?;
        (self.github)
            .steps_of(&build.repo, run, numbers.next(), build.colour)
            .await
    }
}
