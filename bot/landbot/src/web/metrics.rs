//! `/metrics`. The gauges are read from the store at each scrape, so every instance gives the same.

use std::sync::{Arc, atomic::Ordering};

use anyhow::Result;
use axum::{
    extract::{Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::Next,
    response::{IntoResponse, Response},
};
use landbot_core::RepoName;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

use super::{Failed, Shared, api::Health, context::PageContext};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// The deliveries that this process has answered.
pub(super) struct Webhooks(Family<[(&'static str, &'static str); 2], Counter>);

const SERVICES: [&str; 2] = ["github", "discord"];
const OUTCOMES: [&str; 4] = ["accepted", "unauthorized", "refused", "failed"];

impl Default for Webhooks {
    /// A series that appears with its first event hides that event from `increase`.
    fn default() -> Self {
        let it = Self(Family::default());
        for service in SERVICES {
            for outcome in OUTCOMES {
                it.counter(service, outcome);
            }
        }
        it
    }
}

impl Webhooks {
    fn counter(&self, service: &'static str, outcome: &'static str) -> Counter {
        self.0
            .get_or_create_owned(&[("service", service), ("outcome", outcome)])
    }
}

pub(super) async fn count_webhook(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let service = SERVICES.iter().find(|it| path.ends_with(*it));
    let response = next.run(request).await;
    let [accepted, unauthorized, refused, failed] = OUTCOMES;
    let outcome = match response.status() {
        status if status.is_success() => accepted,
        StatusCode::UNAUTHORIZED => unauthorized,
        status if status.is_client_error() => refused,
        _ => failed,
    };
    if let Some(service) = service {
        shared.webhooks.counter(service, outcome).inc();
    }
    response
}

pub(super) async fn scrape(State(shared): State<Arc<Shared>>) -> Result<Response, Failed> {
    let mut registry = Registry::with_prefix("landbot");
    // An outage of the database is something to measure, not a reason to fail.
    let stored = from_store(&shared, &mut registry).await;
    let is_up = stored
        .inspect_err(|error| tracing::error!("{error:#}"))
        .is_ok();
    let is_leader = shared.is_leader.load(Ordering::Relaxed);
    single(
        &mut registry,
        "database_up",
        "Whether this instance can read the database",
        is_up,
    );
    single(
        &mut registry,
        "leader",
        "Whether this instance decides and writes",
        is_leader,
    );
    registry.register(
        "webhooks",
        "Deliveries to this instance",
        shared.webhooks.0.clone(),
    );
    let mut text = String::new();
    encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}

fn single(registry: &mut Registry, name: &str, help: &str, value: impl TryInto<i64>) {
    registry.register(
        name,
        help,
        ConstGauge::new(value.try_into().unwrap_or(i64::MAX)),
    );
}

/// A gauge for each repository, and for each value of at most one more label.
struct ByRepo(Family<Labels, Gauge>);

impl ByRepo {
    fn new(registry: &mut Registry, name: &str, help: &str) -> Self {
        let family = Family::default();
        registry.register(name, help, family.clone());
        Self(family)
    }

    fn set(
        &self,
        repo: &RepoName,
        label: Option<(&'static str, String)>,
        value: impl TryInto<i64>,
    ) {
        let labels = [("repo", repo.to_string())]
            .into_iter()
            .chain(label)
            .collect();
        self.0
            .get_or_create(&labels)
            .set(value.try_into().unwrap_or(i64::MAX));
    }
}

async fn from_store(shared: &Shared, registry: &mut Registry) -> Result<()> {
    let context = PageContext::take(shared).await?;
    let pending = context.store.count_pending_commands().await?;
    let (snapshot, queued) = (&context.snapshot, context.state.open_landings().count());
    let last_turn = snapshot.at.map_or(0, |at| at.timestamp());
    single(
        registry,
        "last_turn_timestamp_seconds",
        "When the engine last finished a turn",
        last_turn,
    );
    single(
        registry,
        "troubles",
        "Things that the engine cannot read or write",
        snapshot.troubles.len(),
    );
    single(
        registry,
        "pending_commands",
        "Commands that are stored and not yet applied",
        pending,
    );
    single(
        registry,
        "queued_landings",
        "Requests to land that are not over",
        queued,
    );
    if let Some(quota) = &snapshot.quota {
        single(
            registry,
            "github_quota_remaining",
            "What is left this hour of the scarcest of REST requests, GraphQL points and writes",
            quota.remaining,
        );
        single(
            registry,
            "github_quota_limit",
            "The hourly limit of that scarcest quota",
            quota.limit,
        );
    }

    let mut family = |name, help| ByRepo::new(registry, name, help);
    let states = family(
        "branch_state",
        "1 for the state that the watched branch is in",
    );
    let red_since = family("red_since_timestamp_seconds", "When the branch went red");
    let builders = family("builders", "Builders, by their state");
    for it in context.branches() {
        for (state, count) in it.builders.each() {
            let label = Some(("state", state.to_string()));
            builders.set(&it.repo, label.clone(), count);
            if state != Health::Muted {
                states.set(&it.repo, label, state == it.state);
            }
        }
        if let Some(since) = it.since {
            red_since.set(&it.repo, None, since.timestamp());
        }
    }

    let incidents = family("open_incidents", "Incidents that are not over");
    let reverts = family(
        "revert_opened_timestamp_seconds",
        "When the oldest revert that is still open was opened",
    );
    let open = context.open_incidents();
    for repo in snapshot
        .branches
        .keys()
        .filter(|repo| context.visibility.shows_repo(repo))
    {
        incidents.set(
            repo,
            None,
            open.iter().filter(|it| it.lead().home == *repo).count(),
        );
        if let Some(opened) = context.oldest_open_revert(repo) {
            reverts.set(repo, None, opened.timestamp());
        }
    }
    let paused = family(
        "paused",
        "1 while a maintainer or the breaker has paused the repository",
    );
    for it in context.pauses() {
        let causes = [
            it.requested.map(|_| "maintainer"),
            it.tripped.map(|_| "breaker"),
            it.database.map(|_| "database"),
        ];
        for by in causes.into_iter().flatten() {
            paused.set(&it.repo, Some(("by", by.to_owned())), 1);
        }
    }
    Ok(())
}
