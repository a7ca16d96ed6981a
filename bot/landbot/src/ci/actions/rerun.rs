//! GitHub's "Re-run failed jobs".

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use http::Method;
use landbot_core::record::RerunJob;
use serde_json::json;

use super::{Run, run_and_attempt};
use crate::{
    github::GitHub,
    ports::{Refusal, Rerunner},
};

pub(super) struct FailedJobs(pub Arc<GitHub>);

#[async_trait]
impl Rerunner for FailedJobs {
    async fn rerun(&self, job: &RerunJob) -> Result<Result<(), Refusal>> {
        let Some((run, _)) = run_and_attempt(&job.build) else {
            return Ok(Err(Refusal(format!("{} is not a workflow", job.builder))));
        };
        let path = format!("actions/runs/{run}/rerun-failed-jobs");
        let reply = self
            .0
            .write(&job.repo, Method::POST, &path, &json!({}))
            .await?;
        reply.accepted().map(|it| it.map_err(Refusal))
    }

    async fn has_rerun(&self, job: &RerunJob) -> Result<bool> {
        let Some((run, attempt)) = run_and_attempt(&job.build) else {
            return Ok(false);
        };
        let reply = self
            .0
            .get(&job.repo, &format!("actions/runs/{run}"))
            .await?;
        // For a run that is gone, the re-run itself gets the refusal.
        Ok(reply.refusal().is_none() && reply.json::<Run>()?.attempt() > attempt.unwrap_or(1))
    }
}
