//! The page on loopback that sends a browser to GitHub with the manifest, and receives it back.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::{Query, State},
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use maud::{DOCTYPE, Markup, html};
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use super::files::random_hex;
use crate::failure::bad_input;

pub struct Page {
    pub url: String,
    arrivals: mpsc::Receiver<Arrival>,
    server: JoinHandle<std::io::Result<()>>,
}

/// The browser is back from GitHub. The work is done outside its request, which it may drop.
pub struct Arrival {
    pub code: String,
    reply: oneshot::Sender<Result<String, String>>,
}

impl Arrival {
    /// With the address to go on to, or with what went wrong.
    pub fn answer(self, outcome: Result<String, String>) {
        self.reply.send(outcome).ok();
    }
}

struct Flow {
    /// Ties the way back to this run. The first page shows it, so that page asks for it too.
    state: String,
    action: String,
    manifest: Value,
    arrivals: mpsc::Sender<Arrival>,
}

#[derive(Deserialize)]
struct Visit {
    state: Option<String>,
    code: Option<String>,
}

impl Page {
    pub async fn open(port: u16, new_app: &str, mut manifest: Value) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.map_err(|error| {
            bad_input(format!(
                "cannot listen on port {port}: {error}; give another --port"
            ))
        })?;
        let (here, state) = (format!("http://{}/", listener.local_addr()?), random_hex()?);
        manifest["redirect_url"] = here.as_str().into();
        let url = format!("{here}?state={state}");
        let (sender, arrivals) = mpsc::channel(1);
        let flow = Flow {
            action: format!("{new_app}?state={state}"),
            state,
            manifest,
            arrivals: sender.clone(),
        };
        let router = Router::new().route("/", get(visit));
        let server = axum::serve(listener, router.with_state(Arc::new(flow)))
            .with_graceful_shutdown(async move { sender.closed().await });
        Ok(Self {
            url,
            arrivals,
            server: tokio::spawn(server.into_future()),
        })
    }

    pub async fn arrival(&mut self) -> Result<Arrival> {
        self.arrivals.recv().await.context("the page has stopped")
    }

    /// Lets the last answer reach the browser, which may also hold a spare connection open.
    pub async fn close(self) {
        drop(self.arrivals);
        let ended = tokio::time::timeout(Duration::from_secs(2), self.server);
        ended.await.ok();
    }
}

async fn visit(State(flow): State<Arc<Flow>>, Query(visit): Query<Visit>) -> Response {
    if visit.state.as_ref() != Some(&flow.state) {
        let advice = html! { p { "This address is not of the running set-up. Open the one that landbot init printed." } };
        return (StatusCode::FORBIDDEN, document(advice)).into_response();
    }
    let Some(code) = visit.code else {
        return document(offer(&flow)).into_response();
    };
    let (reply, outcome) = oneshot::channel();
    flow.arrivals.send(Arrival { code, reply }).await.ok();
    let ended = || Err("landbot init has ended; see what it printed".to_owned());
    match outcome.await.unwrap_or_else(|_| ended()) {
        Ok(next) => Redirect::to(&next).into_response(),
        Err(why) => {
            let advice = html! { p { (why) } p { "When that is mended, load this page again." } };
            (StatusCode::INTERNAL_SERVER_ERROR, document(advice)).into_response()
        }
    }
}

fn offer(flow: &Flow) -> Markup {
    let permissions = flow.manifest["default_permissions"].as_object();
    html! {
        p { "GitHub will make a private App with these permissions, and let you change its name." }
        ul { @for (name, access) in permissions.into_iter().flatten() {
            li { (name.replace('_', " ")) ": " (access.as_str().unwrap_or_default()) }
        } }
        form method="post" action=(flow.action) {
            input type="hidden" name="manifest" value=(flow.manifest);
            button autofocus { "Go on to GitHub" }
        }
    }
}

fn document(content: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE) html lang="en" {
            head {
                meta charset="utf-8";
                meta name="color-scheme" content="light dark";
                link rel="icon" href="data:,";
                title { "Set up landbot" }
            }
            body style="font-family: system-ui; max-width: 40rem; margin: 3rem auto" {
                h1 { "Set up landbot" } (content)
            }
        }
    };
    Html(page.into_string())
}
