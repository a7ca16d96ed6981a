//! Authenticated requests, with paging, ETags and rate limits. Nothing here sends a write twice.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use landbot_core::{Login, RepoName};
use octocrab::{EncodingKey, Octocrab, models::InstallationId};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    config::GitHubConfig,
    failure::{bad_input, root_cause},
};

const CONNECT: Duration = Duration::from_secs(10);
const DEADLINE: Duration = Duration::from_secs(60);
const LARGEST_REPLY: usize = 64 << 20;
const MOST_CACHED: usize = 500;

pub struct GitHub {
    api_url: url::Url,
    /// By owner, each with its own token cache. The first also reads public repositories elsewhere.
    installations: BTreeMap<String, Octocrab>,
    /// Set when acting for a person and not as an App.
    token: Option<SecretString>,
    pub(crate) login: Option<Login>,
    cache: Mutex<HashMap<String, Reply>>,
    limited_until: Mutex<Option<Instant>>,
}

#[derive(Clone)]
pub(crate) struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    body: axum::body::Bytes,
}

/// For servers that take no token.
pub fn plain_client(read_timeout: Duration) -> Result<reqwest::Client> {
    let agent = concat!("landbot/", env!("CARGO_PKG_VERSION"));
    Ok(reqwest::Client::builder()
        .user_agent(agent)
        .connect_timeout(CONNECT)
        .read_timeout(read_timeout)
        .build()?)
}

pub async fn user_token(config: &GitHubConfig) -> Result<SecretString> {
    let from_env = ["GITHUB_TOKEN", "GH_TOKEN"]
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|token| !token.trim().is_empty());
    let token = match from_env {
        Some(token) => token,
        None => {
            let host = config.git_url.host_str().unwrap_or_default();
            let asked = tokio::process::Command::new("gh")
                .args(["auth", "token", "--hostname", host])
                .output()
                .await;
            asked
                .ok()
                .filter(|output| output.status.success())
                .and_then(|output| String::from_utf8(output.stdout).ok())
                .unwrap_or_default()
        }
    };
    match token.trim() {
        "" => bail!("no GitHub token; set GITHUB_TOKEN or GH_TOKEN, or run `gh auth login`"),
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token.into()),
        _ => Err(bad_input(
            "the GitHub token has a space or another character that no token has; set GITHUB_TOKEN again",
        )),
    }
}

macro_rules! builder {
    ($config:expr) => {
        Octocrab::builder()
            .base_uri($config.api_url.as_str())?
            .set_connect_timeout(Some(CONNECT))
            .set_read_timeout(Some(DEADLINE))
            .set_write_timeout(Some(DEADLINE))
    };
}

impl GitHub {
    fn new(config: &GitHubConfig, client: Octocrab, token: Option<SecretString>) -> Self {
        Self {
            api_url: config.api_url.clone(),
            installations: BTreeMap::from([(String::new(), client)]),
            token,
            login: None,
            cache: Mutex::default(),
            limited_until: Mutex::default(),
        }
    }

    pub fn as_user(config: &GitHubConfig, token: SecretString) -> Result<Self> {
        Ok(Self::new(
            config,
            builder!(config).personal_token(token.clone()).build()?,
            Some(token),
        ))
    }

    /// As the App, which must be installed on each of `repos`.
    pub async fn as_app(
        config: &GitHubConfig,
        repos: impl IntoIterator<Item = &RepoName>,
    ) -> Result<Self> {
        let id = config.app_id.ok_or_else(|| bad_input("the service runs as a GitHub App; set `app_id` under [github] in the configuration"))?;
        let key = EncodingKey::from_rsa_pem(config.private_key()?.expose_secret().as_bytes())
            .map_err(|_| bad_input("the App's private key is not an RSA key in PEM; download a new one from the App's settings"))?;
        let app = builder!(config).app(id.into(), key).build()?;
        let mut github = Self::new(config, app.clone(), None);
        let about: Value = github.send(&app, Method::GET, "/app", None).await?.json()?;
        github.login = about["slug"]
            .as_str()
            .map(|slug| format!("{slug}[bot]").into());
        let mut installations = BTreeMap::new();
        for repo in repos {
            let reply = github
                .send(
                    &app,
                    Method::GET,
                    &format!("/repos/{repo}/installation"),
                    None,
                )
                .await?;
            if reply.status == StatusCode::NOT_FOUND {
                bail!(
                    "the App is not installed on {repo}; install it there, or leave that repository out of `repos`"
                );
            }
            let id = reply.json::<Value>()?["id"]
                .as_u64()
                .context("GitHub named no installation")?;
            installations.insert(
                repo.owner().to_owned(),
                app.installation(InstallationId(id))?,
            );
        }
        if !installations.is_empty() {
            github.installations = installations;
        }
        Ok(github)
    }

    /// The owner whose token is used for `repo`, and its client.
    pub(super) fn installation(&self, repo: &RepoName) -> (&String, &Octocrab) {
        let found = self
            .installations
            .get_key_value(repo.owner())
            .or(self.installations.first_key_value());
        found.expect("there is always a client")
    }

    pub(super) async fn token(&self, repo: &RepoName) -> Result<SecretString> {
        match &self.token {
            Some(token) => Ok(token.clone()),
            None => {
                let lasting = self
                    .installation(repo)
                    .1
                    .installation_token_with_buffer(Duration::from_secs(600).try_into()?);
                lasting.await.map_err(|error| {
                    anyhow!("GitHub gave no token for {repo}: {}", root_cause(error))
                })
            }
        }
    }

    pub(super) async fn request(
        &self,
        repo: &RepoName,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        self.send(self.installation(repo).1, method, path, body)
            .await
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
    pub(crate) async fn pages<T: DeserializeOwned>(
        &self,
        repo: &RepoName,
        first: Reply,
        key: Option<&str>,
        wants_more: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        const MOST_PAGES: usize = 50;
        let (mut items, mut reply) = (Vec::new(), first);
        for _ in 0..MOST_PAGES {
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
            // The token goes only to the API's own host.
            let next = reply
                .next()
                .and_then(|next| next.strip_prefix(self.api_url.as_str().trim_end_matches('/')));
            let Some(next) = next.filter(|next| next.starts_with('/') && wants_more(&items)) else {
                break;
            };
            reply = self.request(repo, Method::GET, next, None).await?;
        }
        Ok(items)
    }

    async fn send(
        &self,
        client: &Octocrab,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let limited = *self.limited_until.lock().expect("no panic under the lock");
        if let Some(left) = limited.and_then(|until| until.checked_duration_since(Instant::now())) {
            bail!(
                "GitHub's rate limit is used up; try again in {} s",
                left.as_secs() + 1
            );
        }
        let is_read = method == Method::GET;
        let cached = self
            .cache
            .lock()
            .expect("no panic under the lock")
            .get(path)
            .filter(|_| is_read)
            .cloned();
        let mut request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("accept", "application/vnd.github+json");
        if let Some(etag) = cached.as_ref().and_then(|reply| reply.headers.get("etag")) {
            request = request.header("if-none-match", etag);
        }
        let exchange = async {
            let (head, body) = client
                .execute(client.build_request(request, body)?)
                .await?
                .into_parts();
            let body = Limited::new(body, LARGEST_REPLY)
                .collect()
                .await
                .map_err(|error| anyhow!(error))?
                .to_bytes();
            anyhow::Ok(Reply {
                status: head.status,
                headers: head.headers,
                body,
            })
        };
        let reply = tokio::time::timeout(DEADLINE, exchange)
            .await
            .unwrap_or_else(|late| Err(late.into()));
        let reply = reply.map_err(|error| {
            anyhow!(
                "cannot reach GitHub at {}: {}; check the address and the network",
                self.api_url,
                root_cause(error)
            )
        })?;

        if let Some(pause) = reply.rate_limit() {
            *self.limited_until.lock().expect("no panic under the lock") =
                Some(Instant::now() + pause);
            bail!(
                "GitHub's rate limit is used up; try again in {} s",
                pause.as_secs()
            );
        }
        match (reply.status, cached) {
            (StatusCode::NOT_MODIFIED, Some(cached)) => return Ok(cached),
            (StatusCode::UNAUTHORIZED, _) if self.token.is_some() => {
                bail!("GitHub refused the token; set a valid GITHUB_TOKEN, or run `gh auth login`")
            }
            (StatusCode::UNAUTHORIZED, _) => bail!(
                "GitHub refused the App's credentials; check `app_id`, the private key and this machine's clock"
            ),
            (StatusCode::OK, _) if is_read && reply.headers.contains_key("etag") => {
                let mut cache = self.cache.lock().expect("no panic under the lock");
                if cache.len() >= MOST_CACHED {
                    cache.clear();
                }
                cache.insert(path.to_owned(), reply.clone());
            }
            _ => {}
        }
        Ok(reply)
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            bail!(
                "GitHub answered {}: {}",
                self.status.as_u16(),
                self.message()
            );
        }
        serde_json::from_slice(&self.body)
            .context("GitHub's answer is not what its API describes; check `api_url`")
    }

    /// The body, whatever the status. Null if it is not JSON.
    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn message(&self) -> String {
        let body = self.value();
        let details = body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|error| &error["message"]);
        let parts: Vec<&str> = [&body["message"], &body["details"]["message"]]
            .into_iter()
            .chain(details)
            .filter_map(Value::as_str)
            .collect();
        if parts.is_empty() {
            self.status
                .canonical_reason()
                .unwrap_or("no reason")
                .to_owned()
        } else {
            parts.join(": ")
        }
    }

    /// Why GitHub will not do it, if it said so.
    pub fn refusal(&self) -> Option<String> {
        self.status.is_client_error().then(|| self.message())
    }

    fn next(&self) -> Option<&str> {
        let link = self
            .header("link")?
            .split(',')
            .find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('<')?.1.split_once('>')?.0)
    }

    /// How long to keep quiet. A 403 may be a limit or a missing permission.
    fn rate_limit(&self) -> Option<Duration> {
        // GraphQL says so with 200, in a reply that has nothing else.
        let is_graphql_limit = self.body.len() < 1000
            && self.value()["errors"][0]["type"]
                .as_str()
                .is_some_and(|kind| kind.starts_with("RATE_LIMIT"));
        if !is_graphql_limit
            && !matches!(
                self.status,
                StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS
            )
        {
            return None;
        }
        let number = |name| self.header(name)?.parse::<i64>().ok();
        let seconds = match (number("retry-after"), number("x-ratelimit-remaining")) {
            (Some(seconds), _) => seconds,
            (None, Some(0)) => {
                number("x-ratelimit-reset")?.saturating_sub(chrono::Utc::now().timestamp())
            }
            _ if self.status == StatusCode::TOO_MANY_REQUESTS
                || self.message().contains("rate limit") =>
            {
                60
            }
            _ => return None,
        };
        Some(Duration::from_secs(seconds.clamp(1, 3600).unsigned_abs()))
    }
}

/// Text as one value of a query.
pub(crate) fn escaped(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
