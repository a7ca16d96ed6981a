//! The earlier attempts of a run that was run again. A listing shows only the latest.

use std::collections::{BTreeMap, btree_map::Entry};

use anyhow::Result;
use landbot_core::model::Build;
use tokio::sync::Mutex;

use super::{Actions, Run};

/// How many attempts before the latest are read.
const MOST: u64 = 5;

/// Those of the runs in the last listing, by run and attempt. They never change, so each is read once.
pub(super) type Attempts = Mutex<BTreeMap<(u64, u64), Option<Build>>>;

impl Actions {
    /// An attempt can end, and the next begin, between two polls.
    pub(super) async fn earlier_attempts(&self, runs: &[Run]) -> Result<Vec<Build>> {
        let mut known = self.attempts.lock().await;
        known.retain(|(id, _), _| runs.iter().any(|run| run.id == *id));
        for run in runs {
            for attempt in run.attempt().saturating_sub(MOST).max(1)..run.attempt() {
                if let Entry::Vacant(entry) = known.entry((run.id, attempt)) {
                    entry.insert(self.attempt_of(run, attempt).await?);
                }
            }
        }
        Ok(known.values().flatten().cloned().collect())
    }

    /// `None` if GitHub no longer has it.
    pub(super) async fn attempt_of(&self, run: &Run, attempt: u64) -> Result<Option<Build>> {
        let path = format!("actions/runs/{}/attempts/{attempt}", run.id);
        let Some(earlier) = self.run_at(&path).await? else {
            return Ok(None);
        };
        let earlier = Run {
            name: run.name.clone(),
            html_url: run.html_url.clone(),
            ..earlier
        };
        let url = earlier.page_of_attempt();
        Ok(self.build(&earlier).map(|build| Build { url, ..build }))
    }
}
