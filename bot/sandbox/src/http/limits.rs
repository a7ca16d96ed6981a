//! GitHub's rate limits: each caller's hourly quotas, and the secondary limits on the App's writes.

use std::time::Duration;

use axum::http::Method;
use serde_json::json;

use super::call::{Answer, Call, Refusal, Reply};
use crate::auth::Who;
use crate::clock::Time;
use crate::world::World;

const EXCEEDED: &str = "API rate limit exceeded";
const SECONDARY: &str = "You have exceeded a secondary rate limit";

/// What the App's installations have been charged since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    pub rest: u64,
    /// In points.
    pub graphql: u64,
    /// The REST requests that are not reads.
    pub writes: u64,
}

#[derive(Default)]
pub struct Ledger {
    pub spent: Spent,
    /// The most writes in each length of time.
    pub write_limits: Vec<(Duration, usize)>,
    writes: Vec<Time>,
}

impl Ledger {
    /// Counts a write, or gives the seconds until there is room for it.
    fn admit_write(&mut self, now: Time) -> Result<(), i64> {
        let frees_at = |&(span, most): &(Duration, usize)| {
            Some(*self.writes.get(self.writes.len().checked_sub(most)?)? + span)
        };
        match self.write_limits.iter().filter_map(frees_at).max() {
            Some(free) if free > now => Err((free - now).num_seconds()),
            _ => {
                self.writes.push(now);
                self.spent.writes += 1;
                Ok(())
            }
        }
    }
}

/// Charges a request to its caller's quota, or refuses it if a limit is reached.
pub fn metered(
    world: &mut World,
    call: &Call,
    resource: &'static str,
    handler: impl FnOnce(&mut World, &Call) -> Answer,
) -> Reply {
    world.request_number += 1;
    let now = world.now();
    let before = *world.credentials.quota(&call.who, resource, now);
    // The App's own calls, by JWT, are not charged to an installation.
    let spent = before.used >= before.limit && call.who != Who::App;
    let is_installation = matches!(call.who, Who::Installation(_));
    let is_graphql = resource == "graphql";
    let reply = if spent && is_graphql {
        Reply::json(
            200,
            json!({"errors": [{"type": "RATE_LIMITED", "message": EXCEEDED}]}),
        )
    } else if spent {
        Refusal::new(403, EXCEEDED).into()
    } else if is_installation
        && !is_graphql
        && call.method != Method::GET
        && let Err(wait) = world.credentials.ledger.admit_write(now)
    {
        Reply::from(Refusal::new(403, SECONDARY)).header("retry-after", wait)
    } else {
        handler(world, call).unwrap_or_else(Reply::from)
    };
    let quota = world.credentials.quota(&call.who, resource, now);
    quota.used += u64::from(!spent && reply.status != 304);
    let quota = *quota;
    if is_installation {
        let total = &mut world.credentials.ledger.spent;
        *if is_graphql {
            &mut total.graphql
        } else {
            &mut total.rest
        } += quota.used.saturating_sub(before.used);
    }
    reply
        .header("x-ratelimit-limit", quota.limit)
        .header("x-ratelimit-used", quota.used)
        .header(
            "x-ratelimit-remaining",
            quota.limit.saturating_sub(quota.used),
        )
        .header("x-ratelimit-reset", quota.reset.timestamp())
        .header("x-ratelimit-resource", resource)
}
