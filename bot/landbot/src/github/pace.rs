//! When GitHub may be asked: its quotas, its secondary limits, and rest for a request that keeps failing.

use std::collections::{HashMap, VecDeque};

use anyhow::{Result, bail};
use http::StatusCode;
use landbot_core::{Span, Time};

use super::reply::Reply;
use crate::ports::Quota;

const HOUR: Span = Span::hours(1);
/// GitHub's limit on making content. `write_spacing` keeps to its other one, of 80 a minute.
const WRITES_AN_HOUR: u64 = 500;
/// After a limit with no time given, GitHub asks for a minute, and then for longer each time.
const FIRST_PAUSE: u64 = 60;
/// One or two errors are usual. From this many in a row, the rest doubles from a second.
const FAILURES_BEFORE_REST: u32 = 3;
const MOST_DOUBLINGS: u32 = 8;

/// What a request is charged to.
#[derive(Clone, Copy)]
pub(super) struct Charge {
    pub is_graphql: bool,
    pub is_write: bool,
    /// The same whenever that request is sent. One that always fails must not hold up the others.
    pub request: u64,
}

/// The standing of one token.
#[derive(Default)]
pub(super) struct Pace {
    rest: Option<Quota>,
    graphql: Option<Quota>,
    /// When each of the last hour's writes was sent.
    writes: VecDeque<Time>,
    /// After a secondary limit nothing at all is sent.
    quiet: Setback,
    failing: HashMap<u64, Setback>,
}

#[derive(Default)]
struct Setback {
    in_a_row: u32,
    until: Time,
}

impl Pace {
    /// Those that are known and not yet renewed: of REST, of GraphQL and of writes.
    pub fn quotas(&self, now: Time) -> [Option<Quota>; 3] {
        let first = self.writes.partition_point(|sent| *sent + HOUR <= now);
        let writes = self.writes.get(first).map(|oldest| Quota {
            limit: WRITES_AN_HOUR,
            remaining: WRITES_AN_HOUR.saturating_sub((self.writes.len() - first) as u64),
            resets: *oldest + HOUR,
        });
        [self.rest, self.graphql, writes].map(|it| it.filter(|it| it.resets > now))
    }

    /// Fails if the request must not be sent yet.
    pub fn admit(&mut self, charge: Charge, now: Time) -> Result<()> {
        self.check_limits(charge, now)?;
        let setback = self.failing.get(&charge.request);
        if let Some(Setback { in_a_row, until }) = setback.filter(|it| it.until > now) {
            bail!(
                "GitHub has failed {in_a_row} times in a row; try again at {}",
                time_of_day(*until)
            );
        }
        if charge.is_write {
            self.writes.retain(|sent| *sent + HOUR > now);
            self.writes.push_back(now);
        }
        Ok(())
    }

    fn check_limits(&self, charge: Charge, now: Time) -> Result<()> {
        if self.quiet.until > now {
            bail!(
                "GitHub's secondary rate limit is reached; try again at {}",
                time_of_day(self.quiet.until)
            );
        }
        let [rest, graphql, writes] = self.quotas(now);
        let own = if charge.is_graphql {
            ("GraphQL points", graphql)
        } else {
            ("REST requests", rest)
        };
        for (of, quota) in [own, ("writes", writes.filter(|_| charge.is_write))] {
            if let Some(quota) = quota.filter(|quota| quota.remaining == 0) {
                bail!(
                    "GitHub's rate limit on {of} is used up; try again at {}",
                    time_of_day(quota.resets)
                );
            }
        }
        Ok(())
    }

    /// Takes in a reply, or that none came. Fails if the request met a limit.
    pub fn learn(&mut self, charge: Charge, reply: Option<&Reply>, now: Time) -> Result<()> {
        let asked = reply.and_then(|reply| reply.number("retry-after"));
        let Some(reply) = reply.filter(|reply| !reply.status.is_server_error()) else {
            self.failing.retain(|_, it| it.until + HOUR > now);
            let setback = self.failing.entry(charge.request).or_default();
            setback.in_a_row = setback.in_a_row.saturating_add(1);
            let doublings = setback.in_a_row.checked_sub(FAILURES_BEFORE_REST);
            let rest = doublings.map_or(0, |it| 1 << it.min(MOST_DOUBLINGS));
            setback.until = now + within_an_hour(asked.unwrap_or(rest));
            return Ok(());
        };
        self.failing.remove(&charge.request);
        // It is sent again with a new token, and must not count twice.
        if charge.is_write && reply.status == StatusCode::UNAUTHORIZED {
            self.writes.pop_back();
        }
        let slot = if charge.is_graphql {
            &mut self.graphql
        } else {
            &mut self.rest
        };
        let quota = quota_in(reply, now);
        *slot = quota.or(*slot);
        let is_used_up = quota.is_some_and(|it| it.remaining == 0);
        if !is_limit(reply, is_used_up) {
            if self.quiet.until + Span::seconds(FIRST_PAUSE) < now {
                self.quiet.in_a_row = 0;
            }
            return Ok(());
        }
        // Requests that were sent together meet one limit, not several.
        if (asked.is_some() || !is_used_up) && self.quiet.until <= now {
            let pause = FIRST_PAUSE << self.quiet.in_a_row.min(MOST_DOUBLINGS);
            self.quiet.until = now + within_an_hour(asked.unwrap_or(pause).max(1));
            self.quiet.in_a_row += 1;
        }
        self.check_limits(charge, now)
    }
}

fn within_an_hour(seconds: u64) -> Span {
    Span::seconds(seconds).min(HOUR)
}

fn time_of_day(time: Time) -> impl std::fmt::Display {
    time.format("%H:%M:%S UTC")
}

/// The reset is by GitHub's clock, which this machine's may not agree with.
fn quota_in(reply: &Reply, now: Time) -> Option<Quota> {
    let date = reply.header("date");
    let date = date.and_then(|date| chrono::DateTime::parse_from_rfc2822(date).ok());
    let theirs = date.map_or(now.timestamp(), |date| date.timestamp());
    let wait = (reply.number("x-ratelimit-reset")?).saturating_sub(theirs.unsigned_abs());
    Some(Quota {
        limit: reply.number("x-ratelimit-limit")?,
        remaining: reply.number("x-ratelimit-remaining")?,
        resets: now + within_an_hour(wait.max(1)),
    })
}

fn is_limit(reply: &Reply, is_used_up: bool) -> bool {
    match reply.status {
        StatusCode::TOO_MANY_REQUESTS => true,
        // This may be a missing permission too.
        StatusCode::FORBIDDEN => {
            is_used_up
                || reply.header("retry-after").is_some()
                || reply.message().contains("rate limit")
        }
        // GraphQL says so in a reply that has nothing else.
        StatusCode::OK if reply.body.len() < 1000 => {
            let error = &reply.value()["errors"][0];
            let says = |key: &str, words| error[key].as_str().is_some_and(|it| it.contains(words));
            says("type", "RATE_LIMIT") || says("message", "rate limit")
        }
        _ => false,
    }
}
