//! Comments: the commands in other people's, and landbot's own.

use std::{collections::BTreeMap, time::Instant};

use anyhow::{Context, Result, bail};
use http::{Method, StatusCode};
use landbot_core::{
    Login, PrNumber, RepoName, Sha, Span, Time,
    command::{self, CommandMessage, Editor, Via},
    model::Target,
    record::Place,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHub, reply::Reply, transport::GRAPHQL};
use crate::ports::Refusal;

/// A comment, in a listing or in a webhook.
#[derive(Deserialize)]
pub(super) struct WireComment {
    id: u64,
    node_id: Option<String>,
    body: Option<String>,
    user: Option<User>,
    pub created_at: Time,
    pub updated_at: Time,
    /// A comment is on an issue or on a commit.
    issue_url: Option<String>,
    commit_id: Option<Sha>,
}

#[derive(Deserialize)]
pub(super) struct User {
    pub login: Login,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Edited {
    body: String,
    last_edited_at: Option<Time>,
    author: Option<User>,
    editor: Option<User>,
}

impl WireComment {
    /// The comment as a command, if it is one, taken for unedited.
    pub fn command(self, repo: &RepoName) -> Option<CommandMessage> {
        let by = self.user?.login;
        let text = self
            .body
            .filter(|body| !by.is_bot() && command::parse(body).is_some())?;
        let id = command_id(self.id, self.commit_id.is_some());
        let on = match self.commit_id {
            Some(sha) => Target::Commit(repo.commit(&sha)),
            None => {
                let number = PrNumber(self.issue_url?.rsplit('/').next()?.parse().ok()?);
                Target::Pr(repo.pr(number))
            }
        };
        Some(CommandMessage {
            edited_by: None,
            id,
            on,
            by: Some(by),
            via: Via::GitHub,
            at: self.created_at,
            text,
            in_review: false,
        })
    }
}

/// The two kinds of comment are numbered apart. The number is padded, so that ids sort as comments were made.
pub(super) fn command_id(comment: u64, is_on_commit: bool) -> String {
    let kind = if is_on_commit { "commit-" } else { "" };
    format!("github-{kind}{comment:020}")
}

/// The path of a place's comments, and the start of the path of any one of them.
pub(super) fn paths(place: &Place) -> (String, &'static str) {
    match place {
        Place::Thread(pr) => (format!("issues/{}/comments", pr.number), "issues/comments"),
        Place::Commit(commit) | Place::Check(commit) => {
            (format!("commits/{}/comments", commit.sha), "comments")
        }
    }
}

impl GitHub {
    pub(super) fn is_own(&self, user: Option<&User>) -> bool {
        user.map(|user| &user.login) == self.login.as_ref()
    }

    pub(super) async fn read_commands(
        &self,
        repo: &RepoName,
        since: Time,
    ) -> Result<(Vec<CommandMessage>, Option<Time>)> {
        let started = Instant::now();
        let (mut comments, on_commits) = tokio::try_join!(biased;
            self.thread_comments_since(repo, since),
            self.commit_comments_since(repo, since),
        )?;
        comments.extend(on_commits);
        // One list may have been read so much earlier than the other, and lack what was said in between.
        let apart = Span::seconds(started.elapsed().as_secs());
        let latest = comments.iter().map(|it| apart.before(it.updated_at)).max();
        let mut commands = Vec::new();
        for comment in comments {
            let (is_changed, node) = (
                comment.updated_at != comment.created_at,
                comment.node_id.clone(),
            );
            commands.extend(match comment.command(repo) {
                Some(command) if is_changed => self.as_edited(command, node).await?,
                command => command,
            });
        }
        Ok((commands, latest))
    }

    /// Every comment on an issue or a pull request that was made or edited since a time, however many there are.
    async fn thread_comments_since(
        &self,
        repo: &RepoName,
        mut since: Time,
    ) -> Result<Vec<WireComment>> {
        const AT_A_TIME: usize = 1000;
        let mut all = BTreeMap::new();
        loop {
            let from = since.format("%Y-%m-%dT%H:%M:%SZ");
            let path = |order| format!("issues/comments?{order}per_page=100&since={from}");
            let first = self.get(repo, &path("sort=updated&direction=asc&")).await?;
            // Sorting can time out in a large repository. A list by id cannot be resumed, so it is read whole.
            let is_sorted = !first.status.is_server_error();
            let first = match is_sorted {
                true => first,
                false => self.get(repo, &path("")).await?,
            };
            let is_enough = |read: &[WireComment]| {
                let has_advanced = read.last().is_some_and(|last| last.updated_at > since);
                is_sorted && read.len() >= AT_A_TIME && has_advanced
            };
            let read = self.pages(repo, first, None, |it| !is_enough(it)).await?;
            let resume_at = read
                .last()
                .filter(|_| is_enough(&read))
                .map(|it| it.updated_at);
            all.extend(read.into_iter().map(|it| (it.id, it)));
            match resume_at {
                Some(time) => since = time,
                None => return Ok(all.into_values().collect()),
            }
        }
    }

    /// Anyone with write access can edit a comment, and only GraphQL says who did. The text is read again
    /// along with that, so that the two belong together. `None` if the comment is gone.
    async fn last_edit(&self, repo: &RepoName, node: Option<String>) -> Result<Option<Edited>> {
        const QUERY: &str = "query($id: ID!) { node(id: $id) {
            ... on Comment { body lastEditedAt author { login } editor { login } } } }";
        let body = json!({ "query": QUERY, "variables": { "id": node.context("it has no id")? } });
        let reply = self.request(repo, Method::POST, GRAPHQL, Some(&body));
        let reply: Value = reply.await?.json()?;
        match reply["errors"].get(0) {
            None => Ok(Some(Edited::deserialize(&reply["data"]["node"])?)),
            Some(error) if error["type"] == "NOT_FOUND" => Ok(None),
            Some(error) => bail!("GitHub answered: {}", error["message"]),
        }
    }

    /// Asks who edited one of the repository's comments. `None` if it has none.
    pub(crate) async fn try_an_edit(&self, repo: &RepoName) -> Result<Option<()>> {
        let listed = self.get(repo, "issues/comments?per_page=1").await?;
        match listed.json::<Vec<WireComment>>()?.pop() {
            Some(comment) => Ok(self.last_edit(repo, comment.node_id).await?.map(drop)),
            None => Ok(None),
        }
    }

    /// A command whose comment has changed, with who edited it. `None` if the comment is gone, or no longer a command.
    async fn as_edited(
        &self,
        command: CommandMessage,
        node: Option<String>,
    ) -> Result<Option<CommandMessage>> {
        let read = self.last_edit(command.on.repo(), node);
        let unread = || format!("cannot tell who edited a command on {}", command.on);
        let Some(comment) = read.await.with_context(unread)? else {
            return Ok(None);
        };
        let editor = match (comment.author, comment.editor) {
            (Some(author), Some(editor)) if author.login == editor.login => Editor::Author,
            _ => Editor::Other,
        };
        Ok(command::parse(&comment.body).map(|_| CommandMessage {
            edited_by: comment.last_edited_at.map(|_| editor),
            text: comment.body,
            ..command
        }))
    }

    pub(super) async fn own_comments(
        &self,
        place: &Place,
        marker: &str,
    ) -> Result<Vec<(u64, String)>> {
        let first = self
            .get(place.repo(), &format!("{}?per_page=100", paths(place).0))
            .await?;
        if first.status == StatusCode::NOT_FOUND {
            return Ok(Vec::new());
        }
        let comments: Vec<WireComment> = self.pages(place.repo(), first, None, |_| true).await?;
        let is_it = |comment: &&WireComment| {
            self.is_own(comment.user.as_ref())
                && comment
                    .body
                    .as_ref()
                    .is_some_and(|body| body.trim_end().ends_with(marker))
        };
        Ok(comments
            .iter()
            .filter(is_it)
            .filter_map(|comment| Some((comment.id, comment.body.clone()?)))
            .collect())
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
        id_of(
            self.write(place.repo(), method, &path, &json!({ "body": body }))
                .await?,
        )
    }

    pub(super) async fn remove_comment(&self, place: &Place, id: u64) -> Result<()> {
        let path = format!("/repos/{}/{}/{id}", place.repo(), paths(place).1);
        let reply = self
            .request(place.repo(), Method::DELETE, &path, None)
            .await?;
        anyhow::ensure!(
            reply.status.is_success() || reply.refusal().is_some(),
            "{}",
            reply.message()
        );
        Ok(())
    }

    pub(super) async fn react_to(&self, said: &CommandMessage) -> Result<()> {
        let id: u64 = said.id.rsplit('-').next().unwrap_or_default().parse()?;
        let path = match said.on {
            Target::Commit(_) => format!("comments/{id}/reactions"),
            _ => format!("issues/comments/{id}/reactions"),
        };
        id_of(
            self.write(
                said.on.repo(),
                Method::POST,
                &path,
                &json!({ "content": "+1" }),
            )
            .await?,
        )
        .map(drop)
    }
}

/// The id of what a write made or changed.
pub(super) fn id_of(reply: Reply) -> Result<Result<u64, Refusal>> {
    #[derive(Deserialize)]
    struct Made {
        id: u64,
    }
    match reply.refusal() {
        Some(why) => Ok(Err(Refusal(why))),
        None => Ok(Ok(reply.json::<Made>()?.id)),
    }
}
