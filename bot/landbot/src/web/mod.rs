//! The service's routes.

pub mod api;
mod webhook;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use secrecy::SecretString;
use tokio::{net::TcpListener, sync::Notify};

use crate::{clock::Clock, config::Config, store::Store};

/// GitHub sends no larger payload.
const LARGEST_WEBHOOK: usize = 25 << 20;

pub struct Shared {
    pub config: Config,
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub webhook_secret: SecretString,

    /// Told of each delivery.
    pub arrivals: Notify,
    /// Set once the engine has caught up for the first time.
    pub is_ready: AtomicBool,
}

impl Shared {
    pub fn new(config: &Config, store: Store, clock: Arc<dyn Clock>) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            webhook_secret: config.github.webhook_secret()?,
            config: config.clone(),
            store,
            clock,
            arrivals: Notify::new(),
            is_ready: false.into(),
        }))
    }
}

pub async fn serve(listener: TcpListener, shared: Arc<Shared>) -> anyhow::Result<()> {
    Ok(axum::serve(listener, router(shared)).await?)
}

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route(
            "/webhooks/github",
            post(webhook::receive).layer(DefaultBodyLimit::max(LARGEST_WEBHOOK)),
        )
        .route("/api/v1/incidents", get(api::incidents))
        .route("/api/v1/status", get(api::status))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .merge(crate::chat::routes())
        .with_state(shared)
}

async fn ready(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if shared.is_ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "catching up\n")
    }
}

/// A failure of the service's own. Its cause goes to the log, not to the caller.
struct Failed(anyhow::Error);

impl From<anyhow::Error> for Failed {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failed {
    fn into_response(self) -> Response {
        tracing::error!("{:#}", self.0);
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database cannot be used; see the service's log\n",
        )
            .into_response()
    }
}
