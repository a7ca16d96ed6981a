//! Comments as a person at the command line makes and reads them.

use anyhow::Result;
use http::{Method, StatusCode};
use landbot_core::{Login, PrRef, RepoName, Time, record::Place};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    GitHub,
    comments::{User, command_id, paths},
};
use crate::ports::Refusal;

/// A comment that is on GitHub.
#[derive(Deserialize)]
pub struct Posted {
    pub id: u64,
    #[serde(rename = "html_url")]
    pub url: String,
    pub created_at: Time,
    body: Option<String>,
    user: Option<User>,
    commit_id: Option<String>,
}

impl Posted {
    pub fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn is_by_a_bot(&self) -> bool {
        self.user.as_ref().is_some_and(|it| it.login.is_bot())
    }

    /// What the service calls the command in it.
    pub fn command_id(&self) -> String {
        command_id(self.id, self.commit_id.is_some())
    }
}

impl GitHub {
    pub async fn post(&self, place: &Place, body: &str) -> Result<Result<Posted, Refusal>> {
        let (path, body) = (paths(place).0, json!({ "body": body }));
        let reply = self.write(place.repo(), Method::POST, &path, &body).await?;
        match reply.refusal() {
            Some(why) => Ok(Err(Refusal(why))),
            None => reply.json().map(Ok),
        }
    }

    /// Oldest first. `since` may leave out those that have not been made or edited since then.
    pub async fn comments_on(&self, place: &Place, since: Option<Time>) -> Result<Vec<Posted>> {
        let since = since
            .filter(|_| matches!(place, Place::Thread(_)))
            .map(|it| it.format("&since=%Y-%m-%dT%H:%M:%SZ").to_string());
        let path = format!(
            "{}?per_page=100{}",
            paths(place).0,
            since.unwrap_or_default()
        );
        let first = self.get(place.repo(), &path).await?;
        self.pages(place.repo(), first, None, |_| true).await
    }

    pub async fn has_issue(&self, issue: &PrRef) -> Result<bool> {
        let path = format!("issues/{}", issue.number);
        let reply = self.get(&issue.repo, &path).await?;
        if matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Ok(false);
        }
        reply.json::<Value>().map(|_| true)
    }

    /// Whose token this is. `None` for one that is no person's, such as a workflow's.
    pub async fn user(&self, repo: &RepoName) -> Result<Option<Login>> {
        let reply = self.request(repo, Method::GET, "/user", None).await?;
        Ok(reply.json::<User>().ok().map(|it| it.login))
    }
}
