//! Lists the builds that have finished since a time, and spares the master most of the work.
//!
//! Buildbot has no index on finish times, so a query by time alone reads every build that the lab has ever run. With a
//! lower bound on the ids as well, it reads only the recent ones.

use std::time::{Duration, Instant};

use anyhow::Result;
use landbot_core::Time;

use super::master::{MOST_LISTED, Master, WireBuild};

/// A master that gets a new database gives out low ids again, so a bound is not trusted for longer.
const BOUND_LASTS: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Poll {
    /// The last listing, which the next one overlaps.
    listed: Vec<WireBuild>,
    bound: Option<Bound>,
}

/// No build that finishes at `since` or later has an id below `first_id`.
#[derive(Clone, Copy)]
struct Bound {
    since: Time,
    first_id: u64,
    found: Instant,
}

impl Poll {
    pub async fn finished_since(&mut self, master: &Master, since: Time) -> Result<Vec<WireBuild>> {
        let holds = |it: &Bound| it.since <= since && it.found.elapsed() < BOUND_LASTS;
        if let Some(bound) = self.bound.filter(holds) {
            self.listed = (master.finished_since((since, bound.first_id), &self.listed)).await?;
            return Ok(self.listed.clone());
        }
        // Each build has either finished by now, and so is in the listing, or has at least this id.
        let unfinished = master.first_unfinished_id().await?;
        self.listed = master.finished_since((since, 0), &self.listed).await?;
        let ids = self.listed.iter().map(|it| it.buildid);
        self.bound = (self.listed.len() < MOST_LISTED).then(|| Bound {
            since,
            first_id: ids.fold(unfinished, u64::min),
            found: Instant::now(),
        });
        Ok(self.listed.clone())
    }
}
