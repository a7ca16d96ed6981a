//! Old runs, a page at a time.

use anyhow::Result;
use landbot_core::Time;

use super::{Actions, escaped};
use crate::ports::Past;

const PAGE: usize = 100;

impl Actions {
    /// By the time of their making. GitHub ends a filtered list at 1,000, so each page is a query of its own.
    pub(super) async fn page_of_past(&self, from: Time, to: Time) -> Result<Past> {
        let [from, to] = [from, to].map(|time| time.format("%Y-%m-%dT%H:%M:%SZ"));
        let created = escaped(&format!("{from}..{to}"));
        let mut past = Past::default();
        for event in ["push", "schedule"] {
            let filter = format!("&event={event}&created={created}");
            let runs = self.runs("actions/runs", &filter, None).await?;
            past.rest = past.rest.max(runs.get(PAGE - 1).map(|run| run.created_at));
            past.builds.extend(self.earlier_attempts(&runs).await?);
            past.builds
                .extend(runs.iter().filter_map(|run| self.build(run)));
        }
        Ok(past)
    }
}
