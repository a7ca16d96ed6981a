//! Holds a sandbox [`Transcript`] to GitHub's published OpenAPI and GraphQL schemas, which
//! `tests/setup/schemas.sh` installs, and the exchanges of its Discord to Discord's.

mod discord;
mod graphql;
mod openapi;
mod rest;

use std::fmt;
use std::path::Path;

use landbot_sandbox::{Channel, Exchange, Transcript};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The client sent something that the service does not describe.
    Request,
    /// The sandbox did.
    Reply,
    Webhook,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Violation {
    pub side: Side,
    /// The method and path, or the webhook's event.
    pub place: String,
    pub problem: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}: {}", self.side, self.place, self.problem)
    }
}

/// One line each, since these are mostly read in a failed `assert_eq!`.
impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Everything in the transcript that the schemas do not allow, each fault once.
///
/// # Panics
/// If the schemas are not installed.
pub fn check(transcript: &Transcript) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut report = |place: &str, problems: Vec<(Side, String)>| {
        for (side, problem) in problems {
            let violation = Violation {
                side,
                place: place.to_owned(),
                problem,
            };
            if !violations.contains(&violation) {
                violations.push(violation);
            }
        }
    };
    for exchange in &transcript.exchanges {
        let problems = match exchange.channel {
            Channel::Rest => rest::check(exchange),
            Channel::GraphQl => graphql::check(exchange),
            Channel::Git | Channel::Web => continue,
        };
        report(&format!("{} {}", exchange.method, exchange.path), problems);
    }
    for delivery in &transcript.webhooks {
        report(
            &delivery.event,
            on(Side::Webhook, rest::check_webhook(delivery)).collect(),
        );
    }
    violations
}

/// As [`check`], for the exchanges of a sandbox Discord.
pub fn check_discord(exchanges: &[Exchange]) -> Vec<Violation> {
    let violations = exchanges.iter().flat_map(|exchange| {
        let problems = discord::check(exchange).into_iter();
        problems.map(|(side, problem)| Violation {
            side,
            place: format!("{} {}", exchange.method, exchange.path),
            problem,
        })
    });
    violations.collect()
}

fn on(side: Side, problems: Vec<String>) -> impl Iterator<Item = (Side, String)> {
    problems.into_iter().map(move |problem| (side, problem))
}

/// The text of a file that `tests/setup/` installs.
///
/// # Panics
/// If it is not installed.
pub fn read_schema(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../.cache/schemas")
        .join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| {
        panic!(
            "cannot read {}: {error}. Run tests/setup/schemas.sh and tests/setup/discord.sh.",
            path.display()
        )
    })
}
