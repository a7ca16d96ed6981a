//! What is around every page.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
    response::{Html, IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};

use super::parts::{Site, moment, prose};
use crate::web::{Shared, context::PageContext};

const SECTIONS: [(&str, &str); 5] = [
    ("", "Status"),
    ("queue", "Queue"),
    ("incidents", "Incidents"),
    ("builders", "Builders"),
    ("reverts", "Reverts"),
];

/// A request for a page, with the store read.
pub(super) struct Visit {
    pub context: PageContext,
    pub site: Site,
    pub path: String,
}

impl FromRequestParts<Arc<Shared>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Response> {
        let path = parts.uri.path().to_owned();
        let context = PageContext::take(shared).await.map_err(|error| {
            tracing::error!("{error:#}");
            let why = "landbot cannot read its database, so it can show nothing. Whoever runs it can find the cause in its log.";
            apology(StatusCode::SERVICE_UNAVAILABLE, &path, "Unknown", why)
        })?;
        let mut site = Site::new(&context.git_url, context.now, context.commits());
        site.root = Some(root(&path));
        Ok(Self {
            context,
            site,
            path,
        })
    }
}

impl Visit {
    pub(super) fn page(&self, title: &str, body: Markup) -> Response {
        let context = &self.context;
        let body = html! {
            @if context.is_stale {
                p.banner.amber {
                    strong { "This may be out of date. " }
                    @if let Some(at) = context.snapshot.at {
                        "landbot last finished reading GitHub and the builders " (self.site.ago(at)) "."
                    } @else {
                        "landbot has not yet finished reading GitHub and the builders."
                    }
                }
            }
            (body)
            p { small {
                @if let Some(at) = context.snapshot.at { "As of " (moment(at)) ". " }
                @if context.withholds() { "Whatever involves a private repository is left out. " }
                "This page is read-only. For the commands, comment " code { "/landbot help" } " on any pull request."
            } }
        };
        frame(&self.path, title, body).into_response()
    }
}

pub(super) fn not_found(path: &str) -> Response {
    let why = "There is no such page, or it is about a private repository.";
    apology(StatusCode::NOT_FOUND, path, "Not found", why)
}

pub(in crate::web) fn bad_address(path: &str, why: &str) -> Response {
    let why =
        format!("In this page's address, {why} The links above lead to each list's first page.");
    apology(
        StatusCode::BAD_REQUEST,
        path,
        "This address has a mistake",
        &why,
    )
}

pub(super) fn is_section(name: &str) -> bool {
    !name.is_empty() && SECTIONS.iter().any(|(own, _)| *own == name)
}

fn apology(status: StatusCode, path: &str, title: &str, why: &str) -> Response {
    let body = html! { h1 { (title) } p { (prose(why)) } };
    (status, frame(path, title, body)).into_response()
}

/// Links are relative, so that a proxy may serve the pages below a path of its own.
fn root(path: &str) -> String {
    format!("./{}", "../".repeat(path.matches('/').skip(1).count()))
}

fn frame(path: &str, title: &str, body: Markup) -> Html<String> {
    let root = root(path);
    let section = path.split('/').nth(1);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · landbot" }
                link rel="icon" type="image/svg+xml" href={ (root) "favicon.ico" };
                link rel="stylesheet" href={ (root) "style.css" };
                script defer src={ (root) "refresh.js" } {}
            }
            body {
                a.unseen href="#content" { "Skip to the content" }
                p #offline .banner.amber role="status" {}
                header {
                    nav.top aria-label="Sections" {
                        strong { "landbot" }
                        @for (name, label) in SECTIONS {
                            a href={ (root) (name) } aria-current=[(section == Some(name)).then_some("page")] { (label) }
                        }
                    }
                }
                main #content tabindex="-1" { (body) }
            }
        }
    };
    Html(page.into_string())
}
