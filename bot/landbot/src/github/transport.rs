//! What lies under octocrab. Each of its requests is paced, made conditional, and sent by landbot's own HTTP client.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Result, ensure};
use axum::body::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Full, Limited};
use landbot_core::Time;
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};
use url::Url;

use super::{
    pace::{Charge, Pace},
    reply::{Cache, Reply},
};
use crate::{
    failure::out_of_reach,
    plain_http::credential_client,
    ports::{Clock, Quota, SystemClock},
};

const DEADLINE: Duration = Duration::from_secs(60);
const LARGEST_REPLY: usize = 64 << 20;
const API_VERSION: &str = "2022-11-28";
/// The path by which callers name GraphQL, wherever the server has it.
pub(super) const GRAPHQL: &str = "/graphql";
const ENTERPRISE_ROOT: &str = "/api/v3";

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic under the lock")
}

/// One GitHub, and the connections to it.
pub(super) struct Server {
    /// The root of REST, with no slash at its end.
    pub api: String,
    http: reqwest::Client,
    pub clock: Mutex<Arc<dyn Clock>>,
}

/// Marks a request that only asks whether GitHub answers at all, and so is sent whatever the limits say.
#[derive(Clone)]
pub(super) struct Probe;

/// One credential, with its own token, limits and cached replies.
///
/// It is shared and never cloned, because a clone of an `Octocrab` forgets each token that it mints.
pub(super) struct Session {
    pub octocrab: Octocrab,
    transport: Arc<Transport>,
}

struct Transport {
    server: Arc<Server>,
    pace: Mutex<Pace>,
    cache: Mutex<Cache>,
}

impl Server {
    pub fn new(api: &Url) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            api: api.as_str().trim_end_matches('/').to_owned(),
            http: credential_client(api.as_str(), DEADLINE)?,
            clock: Mutex::new(Arc::new(SystemClock)),
        }))
    }

    pub fn now(&self) -> Time {
        lock(&self.clock).steady()
    }

    pub fn is_enterprise(&self) -> bool {
        self.api.ends_with(ENTERPRISE_ROOT)
    }

    /// Enterprise Server has REST at `/api/v3` and GraphQL at `/api/graphql`.
    fn address(&self, path: &str) -> String {
        match self.api.strip_suffix(ENTERPRISE_ROOT) {
            Some(root) if path == GRAPHQL => format!("{root}/api{GRAPHQL}"),
            _ => format!("{}{path}", self.api),
        }
    }

    async fn exchange(&self, path: &str, head: Parts, body: Bytes) -> Result<Reply> {
        let exchange = async {
            let request = (self.http.request(head.method, self.address(path)))
                .header(header::ACCEPT, "application/vnd.github+json")
                .header("x-github-api-version", API_VERSION)
                .headers(head.headers);
            let (head, body) = Response::from(request.body(body).send().await?).into_parts();
            let body = Limited::new(body, LARGEST_REPLY).collect().await;
            anyhow::Ok(Reply {
                status: head.status,
                headers: head.headers,
                body: body.map_err(anyhow::Error::from_boxed)?.to_bytes(),
            })
        };
        (exchange.await).map_err(|error| out_of_reach("GitHub", &self.api, error))
    }
}

impl Session {
    pub fn new(server: &Arc<Server>, credential: AuthState) -> Self {
        let transport = Arc::new(Transport {
            server: server.clone(),
            pace: Mutex::default(),
            cache: Mutex::default(),
        });
        let below = transport.clone();
        let service = tower::service_fn(move |request| below.clone().serve(request));
        let builder = OctocrabBuilder::new_empty().with_service(service);
        let Ok(octocrab) = builder.with_auth(credential).build();
        Self {
            octocrab,
            transport,
        }
    }

    pub fn quotas(&self) -> impl Iterator<Item = Quota> + use<> {
        let now = self.transport.server.now();
        lock(&self.transport.pace).quotas(now).into_iter().flatten()
    }
}

impl Transport {
    /// Only the request's path is used, so a credential reaches no server but this one.
    async fn serve(self: Arc<Self>, request: Request<OctoBody>) -> Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("/", |it| it.as_str());
        let (path, body) = (path.to_owned(), body.collect().await?.to_bytes());
        let reply = if path.starts_with("/app/installations/") {
            // octocrab would pass a refusal to mint a token off as the answer to the request that needed it.
            let reply = self.server.exchange(&path, head, body).await?;
            ensure!(
                reply.status.is_success(),
                "GitHub gave the App no token: {}; run `landbot doctor`",
                reply.message()
            );
            reply
        } else if head.extensions.get::<Probe>().is_some() {
            self.server.exchange(&path, head, body).await?
        } else {
            self.send_paced(&path, head, body).await?
        };
        let mut response = Response::new(Full::new(reply.body));
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
        Ok(response)
    }

    async fn send_paced(&self, path: &str, mut head: Parts, body: Bytes) -> Result<Reply> {
        let (is_read, is_graphql) = (head.method == Method::GET, path == GRAPHQL);
        let is_query = is_graphql && !body.starts_with(br#"{"query":"mutation"#);
        let charge = Charge {
            is_graphql,
            is_write: !is_read && !is_query,
            request: BuildHasherDefault::<DefaultHasher>::new().hash_one((
                &head.method,
                path,
                &body,
            )),
        };
        lock(&self.pace).admit(charge, self.server.now())?;
        let cached = lock(&self.cache).get(path).filter(|_| is_read);
        let etag: Option<&HeaderValue> = cached.as_ref().and_then(|it| it.headers.get("etag"));
        (head.headers).extend(etag.map(|etag| (header::IF_NONE_MATCH, etag.clone())));
        let reply = self.server.exchange(path, head, body).await;
        lock(&self.pace).learn(charge, reply.as_ref().ok(), self.server.now())?;
        let reply = reply?;
        match (reply.status, cached) {
            (StatusCode::NOT_MODIFIED, Some(cached)) => return Ok(cached),
            (StatusCode::OK, _) if is_read && reply.headers.contains_key("etag") => {
                lock(&self.cache).keep(path, &reply);
            }
            _ => {}
        }
        Ok(reply)
    }
}
