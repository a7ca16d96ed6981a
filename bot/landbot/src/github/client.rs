//! Authenticated requests, with paging, ETags and rate limits. Nothing here sends a write twice.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use landbot_core::{Login, RepoName};
use octocrab::{EncodingKey, Octocrab, models::InstallationId};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    pace::{Charge, Pace},
    reply::{Cache, Reply},
};
use crate::{
    config::GitHubConfig,
    failure::{bad_input, root_cause},
    hang::Hangs,
    ports::{Clock, Quota, SystemClock},
};

const CONNECT: Duration = Duration::from_secs(10);
const DEADLINE: Duration = Duration::from_secs(60);
const LARGEST_REPLY: usize = 64 << 20;

pub struct GitHub {
    api_url: url::Url,
    /// By owner, each with its own token cache. The first also reads public repositories elsewhere.
    installations: BTreeMap<String, Octocrab>,
    /// The repositories that the App was asked to work on, and was not installed on.
    uninstalled: BTreeSet<RepoName>,
    /// Set when acting for a person and not as an App.
    token: Option<SecretString>,
    pub(crate) login: Option<Login>,
    cache: Mutex<Cache>,
    hangs: Hangs,
    /// By owner, as the installations are.
    paces: Mutex<HashMap<String, Pace>>,
    clock: Arc<dyn Clock>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic under the lock")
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

fn not_installed(repo: &RepoName) -> anyhow::Error {
    anyhow!(
        "the App is not installed on {repo}, or that has been renamed; mend that or leave it out of `repos`, and restart"
    )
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
            uninstalled: BTreeSet::new(),
            token,
            login: None,
            cache: Mutex::default(),
            hangs: Hangs::default(),
            paces: Mutex::default(),
            clock: Arc::new(SystemClock),
        }
    }

    /// The clock by which it waits out limits and failures.
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    pub(super) fn scarcest_quota(&self) -> Option<Quota> {
        let (paces, now) = (lock(&self.paces), self.clock.now());
        let paces = self.installations.keys().filter_map(|it| paces.get(it));
        (paces.flat_map(|pace| pace.quotas(now)).flatten())
            .min_by_key(|quota| quota.remaining.saturating_mul(1000) / quota.limit.max(1))
    }

    pub fn as_user(config: &GitHubConfig, token: SecretString) -> Result<Self> {
        Ok(Self::new(
            config,
            builder!(config).personal_token(token.clone()).build()?,
            Some(token),
        ))
    }

    /// As the App, which must be installed on one of `repos` at least. The others get no token for git.
    pub async fn as_app(
        config: &GitHubConfig,
        repos: impl IntoIterator<Item = &RepoName>,
    ) -> Result<Self> {
        let id = config.app_id.ok_or_else(|| bad_input("the service runs as a GitHub App; set `app_id` under [github] in the configuration"))?;
        let key = EncodingKey::from_rsa_pem(config.private_key()?.expose_secret().as_bytes())
            .map_err(|_| bad_input("the App's private key is not an RSA key in PEM; download a new one from the App's settings"))?;
        let app = builder!(config).app(id.into(), key).build()?;
        let mut github = Self::new(config, app.clone(), None);
        let about: Value = github
            .send(("", &app), Method::GET, "/app", None)
            .await?
            .json()?;
        github.login = about["slug"]
            .as_str()
            .map(|slug| format!("{slug}[bot]").into());
        let mut installations = BTreeMap::new();
        for repo in repos {
            let reply = github
                .send(
                    ("", &app),
                    Method::GET,
                    &format!("/repos/{repo}/installation"),
                    None,
                )
                .await?;
            if matches!(
                reply.status,
                StatusCode::NOT_FOUND | StatusCode::MOVED_PERMANENTLY
            ) {
                github.uninstalled.insert(repo.clone());
                continue;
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
        } else if let Some(repo) = github.uninstalled.first() {
            return Err(not_installed(repo));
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
            None if self.uninstalled.contains(repo) => Err(not_installed(repo)),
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
        let (owner, client) = self.installation(repo);
        let (prober, cheap) = (client.clone(), format!("/repos/{repo}"));
        let probe = move || {
            let (client, path) = (prober.clone(), cheap.clone());
            async move { client._get(path).await.is_ok() }
        };
        let api = if path == "/graphql" {
            "GraphQL"
        } else {
            "REST"
        };
        let request = self.send((owner, client), method, path, body);
        self.hangs
            .watch(&format!("GitHub's {api} API for {repo}"), request, probe)
            .await
    }

    /// For a client that was made for no repository, and so signs as the App itself.
    pub(super) async fn get_as_itself(&self, path: &str) -> Result<Reply> {
        let app = self
            .installations
            .get("")
            .context("this client acts as an installation")?;
        self.send(("", app), Method::GET, path, None).await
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
            let Some(next) = reply.next().filter(|_| wants_more(&items)) else {
                break;
            };
            // The token goes only to the API's own host. Half a list must not pass for the whole.
            let next = next
                .strip_prefix(self.api_url.as_str().trim_end_matches('/'))
                .filter(|path| path.starts_with('/'))
                .context("GitHub's next page is on another server; check `api_url`")?;
            reply = self.request(repo, Method::GET, next, None).await?;
        }
        Ok(items)
    }

    async fn send(
        &self,
        (owner, client): (&str, &Octocrab),
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let (is_read, is_graphql) = (method == Method::GET, path == "/graphql");
        let charge = Charge {
            is_graphql,
            // landbot sends no mutation.
            is_write: !is_read && !is_graphql,
            request: BuildHasherDefault::<DefaultHasher>::new().hash_one((&method, path, body)),
        };
        (lock(&self.paces).entry(owner.to_owned()).or_default()).admit(charge, self.clock.now())?;
        let cached = lock(&self.cache).get(path).filter(|_| is_read);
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
        let (answer, now) = (reply.as_ref().ok(), self.clock.now());
        (lock(&self.paces).entry(owner.to_owned()).or_default()).learn(charge, answer, now)?;
        let reply = reply.map_err(|error| {
            anyhow!(
                "cannot reach GitHub at {}: {}; check the address and the network",
                self.api_url,
                root_cause(error)
            )
        })?;
        match (reply.status, cached) {
            (StatusCode::NOT_MODIFIED, Some(cached)) => return Ok(cached),
            (StatusCode::UNAUTHORIZED, _) if self.token.is_some() => {
                bail!("GitHub refused the token; set a valid GITHUB_TOKEN, or run `gh auth login`")
            }
            (StatusCode::UNAUTHORIZED, _) => bail!(
                "GitHub refused the App's credentials; check `app_id`, the private key and this machine's clock"
            ),
            (StatusCode::OK, _) if is_read && reply.headers.contains_key("etag") => {
                lock(&self.cache).keep(path, &reply);
            }
            _ => {}
        }
        Ok(reply)
    }
}

/// Text as one value of a query.
pub(crate) fn escaped(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
