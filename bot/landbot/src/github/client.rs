//! Requests to GitHub by path, and its lists page by page. Nothing here sends a write twice.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, OnceLock},
};

use anyhow::{Context, Result, anyhow, ensure};
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use landbot_core::{Login, RepoName};
use octocrab::AuthState;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    credentials::Installations,
    open_pulls::KnownPaths,
    reply::Reply,
    transport::{GRAPHQL, Probe, Server, Session, lock},
};
use crate::{
    config::GitHubConfig, failure::root_cause, hang::Hangs, plain_http::download_client,
    ports::Clock,
};

/// The most pages that are read of one list.
pub(super) const MOST_PAGES: usize = 50;

pub struct GitHub {
    pub(super) server: Arc<Server>,
    /// A person's token, or the App's key.
    pub(super) credential: AuthState,
    /// Signs with that, and not as an installation.
    pub(super) itself: Arc<Session>,
    anonymous: Session,
    pub(super) installations: Mutex<Installations>,
    pub(crate) login: Option<Login>,
    hangs: Hangs,
    downloads: OnceLock<reqwest::Client>,
    /// The fields of a pull request that this server has said it does not have.
    pub(super) lacking: Mutex<BTreeSet<&'static str>>,
    pub(super) known_paths: Mutex<KnownPaths>,
}

impl GitHub {
    pub(super) fn new(config: &GitHubConfig, credential: AuthState) -> Result<Self> {
        let server = Server::new(&config.api_url)?;
        Ok(Self {
            itself: Arc::new(Session::new(&server, credential.clone())),
            anonymous: Session::new(&server, AuthState::None),
            server,
            credential,
            installations: Mutex::default(),
            login: None,
            hangs: Hangs::default(),
            downloads: OnceLock::new(),
            lacking: Mutex::default(),
            known_paths: Mutex::default(),
        })
    }

    /// The clock by which it waits out limits and failures.
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        *lock(&self.server.clock) = clock;
        self
    }

    /// The client for the log storage that GitHub names, which is given no token.
    pub(super) fn downloads(&self, link: &str) -> Result<&reqwest::Client> {
        if let Some(client) = self.downloads.get() {
            return Ok(client);
        }
        let client = download_client(link)?;
        Ok(self.downloads.get_or_init(|| client))
    }

    pub(super) async fn request(
        &self,
        repo: &RepoName,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let (is_read, session) = (method == Method::GET, self.session(repo).1);
        let api = if path == GRAPHQL { "GraphQL" } else { "REST" };
        let request = self.send(&session, method, path, body);
        let reply = self.unless_hanging(repo, api, request).await?;
        // An organisation's IP allow list refuses every token, even for a public fork that anyone may read without one.
        let is_walled_off =
            reply.status == StatusCode::FORBIDDEN && reply.message().contains("IP allow list");
        if is_walled_off && is_read && !self.serves(repo) {
            let request = self.send(&self.anonymous, Method::GET, path, None);
            return self.unless_hanging(repo, api, request).await;
        }
        Ok(reply)
    }

    /// Fails at once while `api` does not answer about `repo`.
    pub(super) async fn unless_hanging<T>(
        &self,
        repo: &RepoName,
        api: &str,
        request: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (session, cheap) = (self.session(repo).1, format!("/repos/{repo}"));
        let probe = move || {
            let (session, request) = (session.clone(), Request::get(&cheap).extension(Probe));
            async move {
                match session.octocrab.build_request(request, None::<&()>) {
                    Ok(request) => session.octocrab.execute(request).await.is_ok(),
                    Err(_) => false,
                }
            }
        };
        let server = format!("GitHub's {api} API for {repo}");
        self.hangs.watch(&server, request, probe).await
    }

    /// `path` is below the repository's own.
    pub(crate) async fn get(&self, repo: &RepoName, path: &str) -> Result<Reply> {
        self.request(repo, Method::GET, &format!("/repos/{repo}/{path}"), None)
            .await
    }

    pub(crate) async fn write(
        &self,
        repo: &RepoName,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Reply> {
        self.request(repo, method, &format!("/repos/{repo}/{path}"), Some(body))
            .await
    }

    /// The items of `first` and of the pages after it, while `wants_more`. `key` names the list, if it is wrapped.
    ///
    /// Part of a list must not pass for the whole, so it is an error if more is wanted than can be read.
    pub(crate) async fn pages<T: DeserializeOwned>(
        &self,
        repo: &RepoName,
        first: Reply,
        key: Option<&str>,
        wants_more: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        let (mut items, mut reply, mut pages) = (Vec::new(), first, 1);
        loop {
            let mut page: Value = reply.json()?;
            let page = if let Some(key) = key {
                page.get_mut(key).map(Value::take).into()
            } else {
                page
            };
            items.extend(
                serde_json::from_value::<Vec<T>>(page)
                    .context("GitHub sent a list that landbot cannot read")?,
            );
            let Some(next) = reply.next().filter(|_| wants_more(&items)) else {
                return Ok(items);
            };
            ensure!(
                pages < MOST_PAGES,
                "GitHub has a list of more than {MOST_PAGES} pages for {repo}, which is the limit"
            );
            // The token goes only to the API's own host.
            let next = next
                .strip_prefix(&self.server.api)
                .filter(|path| path.starts_with('/'))
                .context("GitHub's next page is on another server; check `api_url`")?;
            reply = self.request(repo, Method::GET, next, None).await?;
            pages += 1;
        }
    }

    pub(super) async fn send(
        &self,
        Session { octocrab, .. }: &Session,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let request = octocrab.build_request(Request::builder().method(method).uri(path), body)?;
        let response = octocrab.execute(request).await;
        let (head, body) = (response.map_err(|error| anyhow!(root_cause(error)))?).into_parts();
        if head.status == StatusCode::UNAUTHORIZED {
            return Err(self.bad_credentials());
        }
        Ok(Reply {
            status: head.status,
            headers: head.headers,
            body: body.collect().await?.to_bytes(),
        })
    }
}

/// Text as one value of a query.
pub(crate) fn escaped(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
