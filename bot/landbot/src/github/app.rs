//! The App itself: what it must be allowed, how it is made, and what GitHub says of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use http::{Method, StatusCode};
use landbot_core::{RepoName, Time};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::{GitHub, escaped};
use crate::{config::GitHubConfig, failure::out_of_reach, plain_http::plain_client};

pub const WEBHOOK_PATH: &str = "/webhooks/github";

/// The one statement of the permissions and events that landbot needs.
pub fn manifest() -> Value {
    serde_json::from_str(include_str!("../../../../deploy/app-manifest.json"))
        .expect("a test reads the manifest")
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
    #[serde(other)]
    Admin,
}

/// What a manifest or an App asks for, or an installation has accepted.
#[derive(Clone, Debug, Deserialize)]
pub struct Grant {
    #[serde(alias = "default_permissions")]
    pub permissions: BTreeMap<String, Access>,
    #[serde(alias = "default_events")]
    pub events: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
pub enum AccountKind {
    Organization,
    #[serde(other)]
    User,
}

/// An enterprise has neither field.
#[derive(Debug, Deserialize)]
pub struct Account {
    pub login: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<AccountKind>,
}

#[derive(Debug, Deserialize)]
pub struct App {
    pub id: u64,
    pub slug: String,
    pub html_url: Url,
    pub owner: Account,
    #[serde(flatten)]
    pub grant: Grant,
}

/// What GitHub hands over, once, for the code that the manifest flow ends with.
/// It holds secrets, so it is not `Debug`.
#[derive(Deserialize)]
pub struct NewApp {
    #[serde(flatten)]
    pub app: App,
    pub pem: String,
    pub webhook_secret: Option<String>,
}

#[derive(Deserialize)]
pub struct Installation {
    pub html_url: String,
    pub suspended_at: Option<Time>,
    #[serde(flatten)]
    pub grant: Grant,
}

#[derive(Default, Deserialize)]
pub struct Webhook {
    pub url: Option<String>,
    pub content_type: Option<String>,
}

#[derive(Deserialize)]
pub struct Delivery {
    /// Zero if nothing answered.
    pub status_code: u16,
    pub status: String,
}

/// Where an account's Apps are made and changed.
pub fn settings_url(config: &GitHubConfig, login: &str, kind: AccountKind) -> String {
    let web = config.git_url.as_str().trim_end_matches('/');
    match kind {
        AccountKind::Organization => format!("{web}/organizations/{login}/settings/apps"),
        AccountKind::User => format!("{web}/settings/apps"),
    }
}

impl App {
    pub fn settings_url(&self, config: &GitHubConfig) -> String {
        let Account { login, kind } = &self.owner;
        let (login, kind) = (login.as_deref(), kind.unwrap_or(AccountKind::User));
        let apps = settings_url(config, login.unwrap_or_default(), kind);
        format!("{apps}/{}", self.slug)
    }

    pub fn install_url(&self) -> String {
        format!("{}/installations/new", self.html_url)
    }
}

/// A request before there is any credential. `None` if there is no such thing.
pub async fn anonymously<T: DeserializeOwned>(
    config: &GitHubConfig,
    method: Method,
    path: &str,
) -> Result<Option<T>> {
    let api = config.api_url.as_str().trim_end_matches('/');
    // The path may hold a code, so no error may quote the address.
    let lost = |error: reqwest::Error| out_of_reach("GitHub", api, error.without_url());
    let request = plain_client(api, Duration::from_secs(60))?
        .request(method, format!("{api}{path}"))
        .header("accept", "application/vnd.github+json")
        .header("content-length", 0);
    let reply = request.send().await.map_err(lost)?;
    match reply.status() {
        StatusCode::NOT_FOUND => Ok(None),
        status if status.is_success() => {
            let read = serde_json::from_slice(&reply.bytes().await.map_err(lost)?);
            read.with_context(|| format!("{api} did not answer as GitHub's API does"))
        }
        status => bail!("GitHub answered {status}"),
    }
}

/// `None` if the code is used or more than an hour old.
pub async fn convert(config: &GitHubConfig, code: &str) -> Result<Option<NewApp>> {
    let path = format!("/app-manifests/{}/conversions", escaped(code));
    anonymously(config, Method::POST, &path).await
}

/// Signs as the App itself, and not as one of its installations.
pub struct AsApp(GitHub);

impl AsApp {
    pub async fn new(config: &GitHubConfig) -> Result<Self> {
        GitHub::as_app(config, []).await.map(Self)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let reply = self.0.get_as_itself(path).await?;
        let exists = reply.status != StatusCode::NOT_FOUND;
        exists.then(|| reply.json()).transpose()
    }

    pub async fn about(&self) -> Result<App> {
        self.get("/app").await?.context("GitHub knows no such App")
    }

    pub async fn installation(&self, repo: &RepoName) -> Result<Option<Installation>> {
        self.get(&format!("/repos/{repo}/installation")).await
    }

    pub async fn webhook(&self) -> Result<Webhook> {
        Ok(self.get("/app/hook/config").await?.unwrap_or_default())
    }

    pub async fn last_delivery(&self) -> Result<Option<Delivery>> {
        let latest: Option<Vec<Delivery>> = self.get("/app/hook/deliveries?per_page=1").await?;
        Ok(latest.into_iter().flatten().next())
    }
}

impl GitHub {
    pub(crate) async fn settings_of(&self, repo: &RepoName) -> Result<Value> {
        self.request(repo, Method::GET, &format!("/repos/{repo}"), None)
            .await?
            .json()
    }
}
