//! The status page. It is drawn from the API's own types, so the two cannot differ.

mod branch;
mod diff;
mod frame;
mod graph;
mod grid;
mod incident;
mod incident_page;
mod lists;
mod overview;
pub(crate) mod parts;
mod queue;
mod reverts;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, rejection::PathRejection},
    http::{Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use landbot_core::text::count;
use maud::html;

pub(super) use self::frame::bad_address;
use self::{
    frame::Visit,
    lists::{Field, form, none, pager},
    parts::{card, moment, rows},
};
use super::{
    Failed, Shared,
    api::{BUILDERS_A_PAGE, Filter, Listing},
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
        .route("/reverts", get(reversals))
        .route("/style.css", asset("text/css; charset=utf-8", STYLE))
        .route(
            "/refresh.js",
            asset("text/javascript; charset=utf-8", script),
        )
        // A browser asks for this name even when it shows JSON.
        .route("/favicon.ico", asset("image/svg+xml", icon))
}

/// A page's address with a slash at its end leads to the page.
pub(super) async fn not_found(uri: Uri) -> Response {
    let name = match Vec::from_iter(uri.path().split('/'))[..] {
        ["", name, ""] if frame::is_section(name) => name,
        ["", "incidents", id, ""] if id.contains('-') => id,
        _ => return frame::not_found(uri.path()),
    };
    let query = String::from_iter(uri.query().map(|it| format!("?{it}")));
    Redirect::permanent(&format!("../{name}{query}")).into_response()
}

async fn home(visit: Visit) -> Shows {
    let (context, site) = (&visit.context, &visit.site);
    let (status, builders) = (context.status(), context.builders(&Filter::default()));
    let first = &builders[..builders.len().min(overview::BUILDERS)];
    let (grids, record) = (context.grids(first).await?, context.record().await?);
    let commands = context.commands().await?;
    let body = html! {
        h1.unseen { "Status" }
        (branch::all(site, &status))
        (overview::notices(site, &status))
        .columns {
            .stack {
                (overview::reverts(site, &status.reverts))
                (overview::queue(site, &context.plans()))
                (overview::builders(site, &grids, builders.len()))
            }
            .stack {
                (overview::record(&record))
                (overview::flaky_tests(site, &status.flaky_tests))
                (overview::commands(site, &commands))
            }
        }
    };
    Ok(visit.page(&branch::title(&status), body))
}

async fn landings(at: Listing, visit: Visit) -> Response {
    let mut plans = visit.context.plans();
    plans.retain(|it| it.is_found_by(&at.filter));
    let (page, paging) = at.page_of(&plans, LANDINGS_A_PAGE);
    let fields = [
        Field::Search("A title or #number"),
        Field::Author("Queued by"),
    ];
    let body = html! {
        h1 { "Queue" }
        (form(&at.filter, &fields))
        .card { (rows(page, page.len(), none(&at.filter, queue::NONE), |it| queue::plan(&visit.site, it))) }
        (pager(&at.filter, paging))
    };
    visit.page("Queue", body)
}

async fn incidents(at: Listing, mut visit: Visit) -> Shows {
    let (page, next) = visit.context.incidents(&at, INCIDENTS_A_PAGE).await?;
    page.iter().for_each(|it| visit.site.learn(&it.commits));
    let filter = &at.filter;
    let fields = [
        Field::Search("An error, test, title, hash or #number"),
        Field::Builder,
        Field::Author("Author"),
        Field::Grade,
        Field::Kind,
    ];
    let is_cut_short = !filter.is_empty() && page.len() < INCIDENTS_A_PAGE;
    let body = html! {
        h1 { "Incidents" }
        (form(filter, &fields))
        .card { (rows(&page, page.len(), none(filter, "There are no incidents to show here."), |it| incident::row(&visit.site, it))) }
        nav.pager aria-label="Pages" {
            @if at.before.is_some() { a href=(filter.link("before", "")) { "Newest" } }
            @if let Some(next) = next {
                @if let Some(at) = next.time().filter(|_| is_cut_short) { span.faint { "Searched back to " (moment(at)) } }
                a rel="next" href=(filter.link("before", next)) { "Older" }
            }
        }
    };
    Ok(visit.page("Incidents", body))
}

async fn one_incident(id: Result<Path<String>, PathRejection>, mut visit: Visit) -> Shows {
    let id = id.map(|Path(id)| id).unwrap_or_default();
    let Some(it) = visit.context.incident(&id).await? else {
        return Ok(frame::not_found(&visit.path));
    };
    visit.site.learn(&it.incident.commits);
    Ok(visit.page(
        &format!("Incident {id}"),
        incident_page::page(&visit.site, &it),
    ))
}

async fn builders(at: Listing, visit: Visit) -> Shows {
    let all = visit.context.builders(&at.filter);
    let (page, paging) = at.page_of(&all, BUILDERS_A_PAGE);
    let grids = visit.context.grids(page).await?;
    let tables = grid::tables(
        &visit.site,
        &grids,
        usize::MAX,
        none(&at.filter, grid::NONE),
    );
    let body = html! {
        h1 { "Builders" }
        (form(&at.filter, &[Field::Search("A name, or red, green, muted or unknown")]))
        (card("builders", &count(all.len(), "builder"), grid::legend(), tables))
        (pager(&at.filter, paging))
    };
    Ok(visit.page("Builders", body))
}

async fn reversals(at: Listing, visit: Visit) -> Response {
    let mut all = visit.context.reverts();
    all.retain(|it| it.is_found_by(&at.filter));
    let (page, paging) = at.page_of(&all, REVERTS_A_PAGE);
    let fields = [
        Field::Search("A title, hash or #number"),
        Field::Author("Author"),
    ];
    let body = html! {
        h1 { "Reverts and reapplies" }
        (form(&at.filter, &fields))
        .card { (rows(page, page.len(), none(&at.filter, reverts::NONE), |it| reverts::row(&visit.site, it))) }
        (pager(&at.filter, paging))
    };
    visit.page("Reverts", body)
}
