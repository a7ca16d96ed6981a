//! The server: what happens to every request around its handler. That is authentication, rate
//! limits, ETags, faults and the transcript.

pub mod call;
pub mod limits;
mod pages;
mod settings;
mod smart;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use self::call::{Answer, Body, Call, Refusal, Reply};
use self::limits::metered;
pub use self::smart::install_hook;
use crate::auth::Who;
use crate::quirks::ENTERPRISE_ROOT;
use crate::transcript::{Channel, Exchange};
use crate::world::World;
use crate::{Shared, graphql, lock, rest};

/// Long enough that a client which polls at once sees `pending`.
const BACKGROUND_MERGE_DELAY: Duration = Duration::from_millis(30);

pub type Handler = fn(&mut World, &Call) -> Answer;

#[derive(Clone, Copy)]
enum Target {
    Rest(Handler),
    GraphQl,
    Git,
    Web(Handler),
}

impl Target {
    fn channel(self) -> Channel {
        match self {
            Self::Rest(_) => Channel::Rest,
            Self::GraphQl => Channel::GraphQl,
            Self::Git => Channel::Git,
            Self::Web(_) => Channel::Web,
        }
    }
}

pub async fn serve(listener: tokio::net::TcpListener, shared: Arc<Shared>) {
    let others = [
        (
            MethodFilter::POST,
            "/settings/apps/new",
            Target::Web(settings::offer),
        ),
        (
            MethodFilter::POST,
            "/organizations/{org}/settings/apps/new",
            Target::Web(settings::offer),
        ),
        (
            MethodFilter::POST,
            "/_apps/{secret}",
            Target::Web(settings::confirm),
        ),
        (
            MethodFilter::GET.or(MethodFilter::POST),
            "/apps/{slug}/installations/new",
            Target::Web(settings::install),
        ),
        (MethodFilter::POST, "/graphql", Target::GraphQl),
        (MethodFilter::POST, "/api/graphql", Target::GraphQl),
        (MethodFilter::GET, "/{owner}/{repo}/info/refs", Target::Git),
        (
            MethodFilter::POST,
            "/{owner}/{repo}/git-upload-pack",
            Target::Git,
        ),
        (
            MethodFilter::POST,
            "/{owner}/{repo}/git-receive-pack",
            Target::Git,
        ),
        (
            MethodFilter::GET,
            "/{owner}/{repo}/pull/{number}",
            Target::Web(pages::issue),
        ),
        (
            MethodFilter::GET,
            "/{owner}/{repo}/issues/{number}",
            Target::Web(pages::issue),
        ),
        (
            MethodFilter::GET,
            "/{owner}/{repo}/commit/{ref}",
            Target::Web(pages::commit),
        ),
        (
            MethodFilter::GET,
            "/{owner}/{repo}/actions/runs/{run}",
            Target::Web(pages::run),
        ),
        (
            MethodFilter::GET,
            "/{owner}/{repo}/actions/runs/{run}/job/{job}",
            Target::Web(pages::run),
        ),
        (
            MethodFilter::GET,
            "/_logs/{secret}",
            Target::Web(pages::log),
        ),
    ];
    let rest = rest::routes()
        .into_iter()
        .flat_map(|(method, path, handler)| {
            ["", ENTERPRISE_ROOT]
                .map(|root| (method, format!("{root}{path}"), Target::Rest(handler)))
        });
    let mut router = Router::new();
    for (method, path, target) in
        rest.chain(others.map(|(method, path, target)| (method, path.to_owned(), target)))
    {
        let handler = move |State(shared), Path(params), parts, body| {
            accept(shared, target, params, parts, body)
        };
        router = router.route(&path, on(method, handler));
    }
    let unknown = |State(shared), parts, body| {
        accept(
            shared,
            Target::Rest(|_, _| Err(Refusal::not_found())),
            HashMap::new(),
            parts,
            body,
        )
    };
    let router = router
        .fallback(unknown)
        .method_not_allowed_fallback(unknown);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    // axum's loop never ends: it retries a failed accept.
    let _ = axum::serve(
        listener,
        router.layer(DefaultBodyLimit::disable()).with_state(shared),
    )
    .await;
}

async fn accept(
    shared: Arc<Shared>,
    target: Target,
    params: HashMap<String, String>,
    parts: Parts,
    body: Bytes,
) -> Response {
    let path = parts.uri.path();
    let root = [ENTERPRISE_ROOT, "/api"]
        .into_iter()
        .find(|root| {
            path.strip_prefix(root)
                .is_some_and(|it| it.starts_with('/'))
        })
        .unwrap_or_default();
    let call = Call {
        who: Who::Anonymous,
        method: parts.method,
        root,
        path: path[root.len()..].to_owned(),
        params,
        query: form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
        headers: parts.headers,
        body,
    };
    // A task of its own, so that a request is carried through even if its client dies.
    match tokio::spawn(exchange(shared, target, call)).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// Runs `work` where it may wait for the world's lock and for git.
async fn blocking<T: Send + 'static>(
    shared: &Arc<Shared>,
    work: impl FnOnce(&Shared) -> T + Send + 'static,
) -> anyhow::Result<T> {
    let shared = shared.clone();
    Ok(spawn_blocking(move || work(&shared)).await?)
}

async fn exchange(shared: Arc<Shared>, target: Target, mut call: Call) -> anyhow::Result<Response> {
    let arrived = shared.recorder.tick();
    let credentials = call.header("authorization").map(str::to_owned);
    let who = blocking(&shared, move |shared| {
        lock(&shared.world).authenticate(credentials.as_deref())
    })
    .await?;
    call.who = who.clone().unwrap_or(Who::Anonymous);
    (shared
        .faults
        .before_request(call.who.is_bot(), &call.path, &call.body))
    .await;
    let (call, mut reply) = blocking(&shared, move |shared| {
        let reply = answer(shared, target, &call, who.err()).unwrap_or_else(Reply::from);
        (call, reply)
    })
    .await?;
    if reply.status == 202 {
        tokio::spawn(merge_in_background(shared.clone()));
    }
    let wrote = reply.wrote;
    if wrote
        && call.who.is_bot()
        && shared
            .faults
            .after_write(call.method.as_str(), &call.path)
            .await
    {
        reply = Refusal::new(500, "Server Error").into();
    }
    shared.recorder.exchange(|answered| Exchange {
        who: call.who.login().map(str::to_owned),
        channel: target.channel(),
        method: call.method.to_string(),
        request: (target.channel() != Channel::Git && !call.body.is_empty()).then(|| {
            serde_json::from_slice(&call.body)
                .unwrap_or_else(|_| json!(String::from_utf8_lossy(&call.body)))
        }),
        path: call.path,
        query: call.query,
        status: reply.status,
        reply: if let Body::Json(body) = &reply.body {
            Some(body.clone())
        } else {
            None
        },
        wrote,
        arrived,
        answered,
    });
    respond(reply.header(
        "date",
        shared.clock.stamp().format("%a, %d %b %Y %H:%M:%S GMT"),
    ))
}

async fn merge_in_background(shared: Arc<Shared>) -> anyhow::Result<()> {
    tokio::time::sleep(BACKGROUND_MERGE_DELAY).await;
    shared.faults.before_background_merge().await;
    blocking(&shared, |shared| lock(&shared.world).run_merge_requests()).await
}

fn answer(shared: &Shared, target: Target, call: &Call, bad_credentials: Option<&str>) -> Answer {
    match (target, bad_credentials) {
        (Target::Rest(_) | Target::GraphQl, _) if !is_served_here(&lock(&shared.world), call) => {
            Err(Refusal::not_found())
        }
        (Target::Rest(_) | Target::GraphQl, _)
            if call.who.is_bot() && shared.faults.fails(&call.address(), &call.body) =>
        {
            Err(Refusal::new(500, "Server Error"))
        }
        (Target::Web(handler), _) => handler(&mut lock(&shared.world), call),
        (Target::Git, Some(_)) => Ok(smart::challenge()),
        (Target::Git, None) => smart::serve(shared, call),
        (_, Some(why)) => Err(Refusal::new(401, why)),
        _ if call.header("user-agent").is_none() => Err(Refusal::new(
            403,
            "Please make sure your request has a User-Agent header",
        )),
        (Target::GraphQl, None) => Ok(metered(
            &mut lock(&shared.world),
            call,
            "graphql",
            graphql::serve,
        )),
        (Target::Rest(handler), None) => Ok(metered(
            &mut lock(&shared.world),
            call,
            "core",
            |world, call| rest::serve(handler, world, call).map(|reply| conditional(call, reply)),
        )),
    }
}

/// Whether this kind of server has the API, and this route of it, at the address that was asked.
fn is_served_here(world: &World, call: &Call) -> bool {
    match (world.quirks.is_enterprise, call.root.is_empty()) {
        (false, is_at_top) => is_at_top,
        (true, true) => matches!(call.who, Who::User(_)),
        (true, false) => !call.path.contains("/merge-async"),
    }
}

fn conditional(call: &Call, mut reply: Reply) -> Reply {
    let (&Method::GET, 200, Body::Json(body)) = (&call.method, reply.status, &reply.body) else {
        return reply;
    };
    let tag = format!(
        "\"{}\"",
        hex::encode(Sha256::digest(Value::to_string(body)))
    );
    if call
        .header("if-none-match")
        .is_some_and(|known| known.contains(&tag))
    {
        reply = Reply::new(304, Body::Empty);
    }
    reply.header("etag", format!("W/{tag}"))
}

fn respond(reply: Reply) -> anyhow::Result<Response> {
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    Ok(match reply.body {
        Body::Empty => response.body(axum::body::Body::empty()),
        Body::Bytes(bytes) => response.body(bytes.into()),
        Body::Json(json) => response
            .header("content-type", "application/json; charset=utf-8")
            .body(json.to_string().into()),
    }?)
}
