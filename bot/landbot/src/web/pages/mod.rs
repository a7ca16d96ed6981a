//! The status page. It is drawn from the API's own types, so the two cannot differ.

mod frame;
mod graph;
mod grid;
mod incident;
mod overview;
pub(crate) mod parts;
mod queue;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, Query},
    http::{Uri, header::CONTENT_TYPE},
    response::Response,
    routing::get,
};
use landbot_core::text::count;
use maud::html;

use self::{
    frame::Visit,
    parts::{card, pager, rows},
};
use super::{
    Failed, Shared,
    api::{BUILDERS_A_PAGE, Before, Numbered},
};

pub const STYLE: &str = include_str!("../style.css");

const INCIDENTS_A_PAGE: usize = 10;
const LANDINGS_A_PAGE: usize = 5;
const REVERTS_A_PAGE: usize = 10;

type Shows = Result<Response, Failed>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    let asset = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    let (script, icon) = (include_str!("../refresh.js"), include_str!("../icon.svg"));
    Router::new()
        .route("/", get(home))
        .route("/queue", get(landings))
        .route("/incidents", get(incidents))
        .route("/incidents/{id}", get(one_incident))
        .route("/builders", get(builders))
        .route("/reverts", get(reverts))
        .route("/style.css", asset("text/css; charset=utf-8", STYLE))
        .route(
            "/refresh.js",
            asset("text/javascript; charset=utf-8", script),
        )
        // A browser asks for this name even when it shows JSON.
        .route("/favicon.ico", asset("image/svg+xml", icon))
}

pub(super) async fn not_found(uri: Uri) -> Response {
    frame::not_found(uri.path())
}

async fn home(visit: Visit) -> Shows {
    let context = &visit.context;
    let (status, builders) = (context.status(), context.builders());
    let first = &builders[..builders.len().min(overview::BUILDERS)];
    let (grids, record) = (context.grids(first).await?, context.record().await?);
    let commands = context.commands().await?;
    let body = html! {
        h1.unseen { "Status" }
        (overview::branches(&visit.site, &status))
        (overview::notices(&visit.site, &status))
        .columns {
            .stack {
                (overview::queue(&visit.site, &status.queue))
                (overview::builders(&visit.site, &grids, builders.len()))
                (overview::flaky_tests(&visit.site, &status.flaky_tests))
            }
            .stack {
                (overview::reverts(&visit.site, &status.reverts))
                (overview::record(&record))
                (overview::commands(&visit.site, &commands))
            }
        }
    };
    Ok(visit.page(&overview::title(&status), body))
}

async fn landings(Query(at): Query<Numbered>, visit: Visit) -> Response {
    let queue = visit.context.queue();
    let (page, paging) = at.of(&queue, LANDINGS_A_PAGE);
    let body = html! {
        h1 { "Queue" }
        .card { (queue::list(&visit.site, page, LANDINGS_A_PAGE)) }
        (pager(paging))
    };
    visit.page("Queue", body)
}

async fn incidents(Query(at): Query<Before>, mut visit: Visit) -> Shows {
    let (page, next) = visit
        .context
        .incidents(at.before.as_ref(), INCIDENTS_A_PAGE)
        .await?;
    let body = html! {
        h1 { "Incidents" }
        .card { (rows(&page, page.len(), "There are none here.", |it| incident::row(&visit.site, it))) }
        nav.pager aria-label="Pages" {
            @if at.before.is_some() { a href="incidents" { "Newest" } }
            @if let Some(next) = next { a rel="next" href={ "?before=" (next) } { "Older" } }
        }
    };
    Ok(visit.page("Incidents", body))
}

async fn one_incident(Path(id): Path<String>, mut visit: Visit) -> Shows {
    Ok(match visit.context.incident(&id).await? {
        Some(it) => visit.page(&format!("Incident {id}"), incident::page(&visit.site, &it)),
        None => frame::not_found(&visit.path),
    })
}

async fn builders(Query(at): Query<Numbered>, visit: Visit) -> Shows {
    let all = visit.context.builders();
    let (page, paging) = at.of(&all, BUILDERS_A_PAGE);
    let grids = visit.context.grids(page).await?;
    let tables = grid::tables(&visit.site, &grids, usize::MAX);
    let body = html! {
        h1 { "Builders" }
        (card("builders", &count(all.len(), "builder"), grid::legend(), tables))
        (pager(paging))
    };
    Ok(visit.page("Builders", body))
}

async fn reverts(Query(at): Query<Numbered>, visit: Visit) -> Response {
    let all = visit.context.reverts();
    let (page, paging) = at.of(&all, REVERTS_A_PAGE);
    let body = html! {
        h1 { "Reverts and reapplies" }
        .card { (overview::revert_rows(&visit.site, page, REVERTS_A_PAGE)) }
        (pager(paging))
    };
    visit.page("Reverts", body)
}
