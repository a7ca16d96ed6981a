//! Comments: the commands in other people's, and landbot's own.

use anyhow::Result;
use http::{Method, StatusCode};
use landbot_core::{
    Login, PrNumber, RepoName, Time,
    command::{self, Said},
    decision::Place,
};
use serde::Deserialize;
use serde_json::json;

use super::GitHub;
use crate::forge::Refusal;

/// A comment, in a listing or in a webhook.
#[derive(Deserialize)]
pub struct WireComment {
    id: u64,
    body: Option<String>,
    user: Option<User>,
    created_at: Time,
    updated_at: Time,
    issue_url: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct User {
    pub login: Login,
}

impl WireComment {
    /// The comment as a command, if it is one. An edited comment never is: its words may not be its writer's.
    pub fn said(self, repo: &RepoName) -> Option<Said> {
        let by = self.user?.login;
        let text = self.body.filter(|body| {
            !by.is_bot() && self.updated_at == self.created_at && command::parse(body).is_some()
        })?;
        let number = PrNumber(self.issue_url?.rsplit('/').next()?.parse().ok()?);
        // Padded, so that ids sort as comments were made.
        Some(Said {
            id: format!("github-{:020}", self.id),
            on: repo.pr(number),
            by,
            at: self.created_at,
            text,
            in_review: false,
        })
    }
}

/// The path of a place's comments, and the start of the path of any one of them.
fn paths(place: &Place) -> (String, &'static str) {
    match place {
        Place::Thread(pr) => (format!("issues/{}/comments", pr.number), "issues/comments"),
        Place::Commit(commit) => (format!("commits/{}/comments", commit.sha), "comments"),
    }
}

impl GitHub {
    pub(super) async fn read_commands(
        &self,
        repo: &RepoName,
        since: Time,
    ) -> Result<(Vec<Said>, Option<Time>)> {
        let path = format!(
            "issues/comments?sort=updated&direction=asc&per_page=100&since={}",
            since.format("%Y-%m-%dT%H:%M:%SZ")
        );
        let comments: Vec<WireComment> = self
            .pages(repo, self.get(repo, &path).await?, None, |_| true)
            .await?;
        let latest = comments.iter().map(|comment| comment.updated_at).max();
        Ok((
            comments
                .into_iter()
                .filter_map(|comment| comment.said(repo))
                .collect(),
            latest,
        ))
    }

    pub(super) async fn own_comment(
        &self,
        place: &Place,
        marker: &str,
    ) -> Result<Option<(u64, String)>> {
        let first = self
            .get(place.repo(), &format!("{}?per_page=100", paths(place).0))
            .await?;
        if first.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let comments: Vec<WireComment> = self.pages(place.repo(), first, None, |_| true).await?;
        let is_it = |comment: &&WireComment| {
            comment.user.as_ref().map(|user| &user.login) == self.login.as_ref()
                && comment
                    .body
                    .as_ref()
                    .is_some_and(|body| body.trim_end().ends_with(marker))
        };
        Ok(comments
            .iter()
            .find(is_it)
            .and_then(|comment| Some((comment.id, comment.body.clone()?))))
    }

    pub(super) async fn put_comment(
        &self,
        place: &Place,
        id: Option<u64>,
        body: &str,
    ) -> Result<Result<u64, Refusal>> {
        let (all, one) = paths(place);
        let (method, path) = id.map_or((Method::POST, all), |id| {
            (Method::PATCH, format!("{one}/{id}"))
        });
        let reply = self
            .write(place.repo(), method, &path, &json!({ "body": body }))
            .await?;
        match reply.refusal() {
            Some(why) => Ok(Err(Refusal(why))),
            None => Ok(Ok(reply.json::<WireComment>()?.id)),
        }
    }
}
