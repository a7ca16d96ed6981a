//! The JSON under `/api/v1`. It is apart from the stored records, so that each can change by itself.

mod branches;
mod commands;
mod incidents;
mod listing;
mod queue;
mod reverts;
mod search;
mod status;
mod timeline;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
pub use landbot_core::view::health::Health;
use serde::Serialize;
use serde_json::{Value, json};

pub(super) use self::listing::{Filter, Listing, Paging};
pub use self::{
    branches::{BranchView, CellView, CommitView, Grid, LastGreenView},
    commands::CommandView,
    incidents::{BuildView, IncidentDetail, IncidentView, RecordView, Retraction, commits_of},
    queue::{LandingView, Tone, is_left_out, other_problems, standing, standing_in_queue},
    reverts::{RevertState, RevertView},
    search::Cursor,
    status::Status,
    timeline::{Event, EventKind},
};
use super::{Failed, Shared, context::PageContext};

pub(super) const BUILDERS_A_PAGE: usize = 20;
/// How many ended incidents a reply has.
const RECENT: usize = 50;

#[derive(Serialize)]
struct Incidents {
    incidents: Vec<IncidentView>,
    next: Option<Cursor>,
}

type Asked = State<Arc<Shared>>;
type Reply<T> = Result<Json<T>, Failed>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/api/v1/status", get(status))
        .route("/api/v1/incidents", get(incidents))
        .route("/api/v1/incidents/{id}", get(incident))
        .route("/api/v1/builders", get(builders))
        .route("/api/v1/commands", get(commands))
        .route("/api/v1/record", get(record))
}

async fn status(State(shared): Asked) -> Reply<Status> {
    Ok(Json(PageContext::take(&shared).await?.status()))
}

async fn incidents(State(shared): Asked, at: Listing) -> Reply<Incidents> {
    let mut context = PageContext::take(&shared).await?;
    let open = if at.before.is_none() {
        context.open_incidents().len()
    } else {
        0
    };
    let (incidents, next) = context.incidents(&at, open + RECENT).await?;
    Ok(Json(Incidents { incidents, next }))
}

async fn incident(State(shared): Asked, Path(id): Path<String>) -> Result<Response, Failed> {
    Ok(
        match PageContext::take(&shared).await?.incident(&id).await? {
            Some(it) => Json(it).into_response(),
            None => (StatusCode::NOT_FOUND, "there is no such incident to show\n").into_response(),
        },
    )
}

async fn builders(State(shared): Asked, at: Listing) -> Reply<Value> {
    let context = PageContext::take(&shared).await?;
    let all = context.builders(&at.filter);
    let (builders, Paging { page, pages }) = at.page_of(&all, BUILDERS_A_PAGE);
    let grids = context.grids(builders).await?;
    Ok(Json(
        json!({ "page": page, "pages": pages, "grids": grids }),
    ))
}

async fn commands(State(shared): Asked) -> Reply<Value> {
    let commands = PageContext::take(&shared).await?.commands().await?;
    Ok(Json(json!({ "commands": commands })))
}

async fn record(State(shared): Asked) -> Reply<RecordView> {
    Ok(Json(PageContext::take(&shared).await?.record().await?))
}
