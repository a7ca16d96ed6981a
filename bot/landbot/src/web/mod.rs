//! The service's routes.

pub mod api;
mod context;
mod listener;
mod metrics;
pub(crate) mod pages;
mod visibility;
mod webhook;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, anyhow};
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use secrecy::SecretString;
use tokio::{net::TcpListener, sync::Notify};

pub use self::visibility::Visibility;
use crate::{config::Config, ports::Clock, store::Store};

/// Should a title or a log ever get past the escaping, the browser still runs and loads none of it.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub struct Shared {
    pub config: Config,
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub webhook_secret: SecretString,
    /// Told of each delivery.
    pub arrivals: Notify,
    /// Set once the engine has caught up for the first time.
    pub is_ready: AtomicBool,
    /// Set while this instance runs the engine.
    pub is_leader: AtomicBool,
    webhooks: metrics::Webhooks,
    /// From then on, no new request is taken.
    pub stopping: tokio_util::sync::CancellationToken,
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
            is_leader: false.into(),
            webhooks: metrics::Webhooks::default(),
            stopping: Default::default(),
        }))
    }
}

/// Serves every route on `listener`, and the webhooks alone on `webhook_listen` if that is set.
/// `more_webhooks` are those of other services than GitHub.
pub async fn serve(
    listener: TcpListener,
    shared: Arc<Shared>,
    more_webhooks: Routes,
) -> Result<()> {
    let webhooks = (more_webhooks.route("/webhooks/github", post(webhook::receive)))
        .route_layer(from_fn_with_state(shared.clone(), metrics::count_webhook));
    let all = pages_and_data().merge(webhooks.clone());
    let all = listener::serve(listener, all.with_state(shared.clone()), &shared.stopping);
    let Some(address) = shared.config.web.webhook_listen else {
        all.await;
        return Ok(());
    };
    let second = TcpListener::bind(address).await.map_err(|error| {
        anyhow!("cannot listen on {address}: {error}; set `webhook_listen` to a free address")
    })?;
    tracing::info!("taking webhooks on http://{}", second.local_addr()?);
    let second = listener::serve(
        second,
        webhooks.with_state(shared.clone()),
        &shared.stopping,
    );
    tokio::join!(all, second);
    Ok(())
}

pub type Routes = Router<Arc<Shared>>;

fn pages_and_data() -> Routes {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics::scrape))
        .merge(api::routes())
        .merge(pages::routes())
        .fallback(pages::not_found)
        .layer(map_response(for_browsers))
}

async fn for_browsers(response: Response) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, response)
}

async fn ready(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if shared.is_ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ready\n")
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "catching up, or the database cannot be used\n",
        )
    }
}

/// A failure of the service's own. Its cause goes to the log, not to the caller.
pub(crate) struct Failed(anyhow::Error);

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
