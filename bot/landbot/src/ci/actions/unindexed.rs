//! The runs that the filtered lists lack. GitHub answers those from a search index, which has at times
//! been days behind, and the list with no filter from its database.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Actions, Run};

/// The ids of the runs that the filtered lists lacked, and that had yet to end.
pub(super) type Unindexed = Mutex<BTreeSet<u64>>;

impl Actions {
    /// The newest runs of any branch and event. They only add to the filtered lists, which must not fail with them.
    pub(super) async fn newest_runs(&self) -> Vec<Run> {
        #[derive(Deserialize)]
        struct Page {
            workflow_runs: Vec<Run>,
        }
        let path = "actions/runs?per_page=100&exclude_pull_requests=true";
        let reply = self.github.get(&self.branch.repo, path).await;
        match reply.and_then(|it| it.json::<Page>()) {
            Ok(page) => page.workflow_runs,
            Err(error) => {
                tracing::debug!("cannot list the runs of {}: {error:#}", self.branch.repo);
                Vec::new()
            }
        }
    }

    /// The branch's runs that `listed` lacks. In a busy repository a run leaves the page of the `newest`
    /// before it ends, and is then read by its id.
    pub(super) async fn lacking_from(&self, listed: &[Run], newest: Vec<Run>) -> Result<Vec<Run>> {
        let has = |runs: &[Run], id: u64| runs.iter().any(|run| run.id == id);
        let (mut unindexed, mut runs) = (self.unindexed.lock().await, newest);
        runs.retain(|run| self.is_of_branch(run) && !has(listed, run.id));
        for &id in unindexed.iter().filter(|id| !has(listed, **id)) {
            if !has(&runs, id) {
                runs.extend(self.run_at(&format!("actions/runs/{id}")).await?);
            }
        }
        self.name_by_workflow(&mut runs).await?;
        let unended = runs.iter().filter(|run| run.conclusion.is_none());
        *unindexed = unended.map(|run| run.id).collect();
        Ok(runs)
    }
}
