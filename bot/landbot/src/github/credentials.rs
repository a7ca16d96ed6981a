//! Whom landbot signs as: a person, the App itself, or the App's installation for a repository's owner.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use http::{Method, StatusCode};
use landbot_core::RepoName;
use octocrab::{AuthState, EncodingKey, auth::AppAuth};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{
    GitHub,
    reply::Reply,
    transport::{Session, lock},
};
use crate::{
    config::GitHubConfig,
    failure::{bad_input, root_cause},
    ports::Quota,
};

/// A token for git must outlast a slow transfer's requests.
const TOKEN_OUTLASTS: Duration = Duration::from_secs(600);
/// No token lasts this long, so asking for one that does makes octocrab mint a new one.
const NO_TOKEN_OUTLASTS: Duration = Duration::from_hours(100 * 365 * 24);

#[derive(Default)]
pub(super) struct Installations {
    /// By owner, each with its id. The first also reads public repositories elsewhere.
    by_owner: BTreeMap<String, (u64, Arc<Session>)>,
    /// The repositories that the App was asked to work on, whether or not it is installed there.
    served: BTreeSet<RepoName>,
    /// Those of them that it is known to be installed on.
    installed: BTreeSet<RepoName>,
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
        "the App is not installed on {repo}, or that has been renamed; mend that or leave it out of `repos`"
    )
}

impl GitHub {
    pub fn as_user(config: &GitHubConfig, token: SecretString) -> Result<Self> {
        Self::new(config, AuthState::AccessToken { token })
    }

    /// As the App, which must be installed on one of `repos` at least. Any other repository is served
    /// from when git first asks for its token and the App is found there.
    pub async fn as_app(
        config: &GitHubConfig,
        repos: impl IntoIterator<Item = &RepoName>,
    ) -> Result<Self> {
        let id = config.app_id.ok_or_else(|| bad_input("the service runs as a GitHub App; set `app_id` under [github] in the configuration"))?;
        let key = EncodingKey::from_rsa_pem(config.private_key()?.expose_secret().as_bytes())
            .map_err(|_| bad_input("the App's private key is not an RSA key in PEM; download a new one from the App's settings"))?;
        let app_id = id.into();
        let mut github = Self::new(config, AuthState::App(AppAuth { app_id, key }))?;
        let about: Value = github.get_as_itself("/app").await?.json()?;
        github.login = about["slug"]
            .as_str()
            .map(|slug| format!("{slug}[bot]").into());
        let (mut lacking, mut is_anywhere) = (None, false);
        for repo in repos {
            match github.find_installation(repo).await? {
                true => is_anywhere = true,
                false => lacking = lacking.or(Some(repo)),
            }
        }
        match lacking {
            Some(repo) if !is_anywhere => Err(not_installed(repo)),
            _ => Ok(github),
        }
    }

    /// Returns whether the App is installed on `repo`.
    async fn find_installation(&self, repo: &RepoName) -> Result<bool> {
        lock(&self.installations).served.insert(repo.clone());
        let path = format!("/repos/{repo}/installation");
        let reply = self.get_as_itself(&path).await?;
        if matches!(
            reply.status,
            StatusCode::NOT_FOUND | StatusCode::MOVED_PERMANENTLY
        ) {
            return Ok(false);
        }
        let id = reply.json::<Value>()?["id"].as_u64();
        let id = id.context("GitHub named no installation")?;
        let mut known = lock(&self.installations);
        if (known.by_owner.get(repo.owner())).is_none_or(|(earlier, _)| *earlier != id) {
            let mut session = Session::new(&self.server, self.credential.clone());
            session.octocrab = session.octocrab.installation(id.into())?;
            (known.by_owner).insert(repo.owner().to_owned(), (id, Arc::new(session)));
        }
        known.installed.insert(repo.clone());
        Ok(true)
    }

    /// The owner whose token is used for `repo`, and its session.
    pub(super) fn session(&self, repo: &RepoName) -> (String, Arc<Session>) {
        let all = &lock(&self.installations).by_owner;
        match all.get_key_value(repo.owner()).or(all.first_key_value()) {
            Some((owner, (_, session))) => (owner.clone(), session.clone()),
            None => (String::new(), self.itself.clone()),
        }
    }

    /// Whether the App works on `repo`. If GitHub hides such a repository, that is a fault and not an answer.
    pub(super) fn serves(&self, repo: &RepoName) -> bool {
        lock(&self.installations).served.contains(repo)
    }

    pub(super) fn scarcest_quota(&self) -> Option<Quota> {
        let all = &lock(&self.installations).by_owner;
        let sessions = all.values().map(|(_, session)| session);
        (sessions.chain(all.is_empty().then_some(&self.itself)))
            .flat_map(|session| session.quotas())
            .min_by_key(|quota| quota.remaining.saturating_mul(1000) / quota.limit.max(1))
    }

    pub(super) async fn token(&self, repo: &RepoName) -> Result<SecretString> {
        self.token_that_outlasts(repo, TOKEN_OUTLASTS).await
    }

    /// A token in place of one that GitHub has ended early. A person's has no replacement.
    pub(super) async fn token_after(
        &self,
        repo: &RepoName,
        refused: &SecretString,
    ) -> Result<Option<SecretString>> {
        let is_new = |token: &SecretString| token.expose_secret() != refused.expose_secret();
        // Another request may have renewed it already.
        let mut token = self.token(repo).await?;
        if !is_new(&token) {
            token = self.token_that_outlasts(repo, NO_TOKEN_OUTLASTS).await?;
        }
        Ok(Some(token).filter(is_new))
    }

    async fn token_that_outlasts(&self, repo: &RepoName, time: Duration) -> Result<SecretString> {
        if let AuthState::AccessToken { token } = &self.credential {
            return Ok(token.clone());
        }
        let is_known = lock(&self.installations).installed.contains(repo);
        if !is_known && !self.find_installation(repo).await? {
            return Err(not_installed(repo));
        }
        let session = self.session(repo).1;
        let token = (session.octocrab).installation_token_with_buffer(time.try_into()?);
        token.await.map_err(|error| {
            // An App that is removed and installed again has another installation.
            lock(&self.installations).installed.remove(repo);
            anyhow!(root_cause(error))
        })
    }

    pub(super) async fn get_as_itself(&self, path: &str) -> Result<Reply> {
        self.send(&self.itself, Method::GET, path, None).await
    }

    /// The error for a reply of 401.
    pub(super) fn bad_credentials(&self) -> anyhow::Error {
        anyhow!(match self.credential {
            AuthState::AccessToken { .. } =>
                "GitHub refused the token; set a valid GITHUB_TOKEN, or run `gh auth login`",
            _ =>
                "GitHub refused the App's credentials; check `app_id`, the private key and this machine's clock",
        })
    }
}
