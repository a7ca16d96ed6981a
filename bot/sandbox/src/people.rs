//! People, who act as people on GitHub do: through the API and `git push`, with their own token.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::auth::random_hex;
use crate::{Checkout, MAIN, Sandbox};

/// Names a pull request, or a plain issue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pr {
    pub repo: String,
    pub number: u64,
}

impl Pr {
    pub fn new(repo: &str, number: u64) -> Self {
        Self {
            repo: repo.to_owned(),
            number,
        }
    }

    /// The REST path of `kind` (`pulls` or `issues`) for this number, followed by `rest`.
    pub fn path(&self, kind: &str, rest: &str) -> String {
        format!("/repos/{}/{kind}/{}{rest}", self.repo, self.number)
    }
}

impl fmt::Display for Pr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct NewPr<'a> {
    /// `branch`, or `login:branch` for a fork's.
    pub head: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

impl<'a> NewPr<'a> {
    pub fn new(head: &'a str, title: &'a str, body: &'a str) -> Self {
        Self {
            head,
            base: MAIN,
            title,
            body,
            draft: false,
        }
    }
}

/// A pull request as a person sees it.
#[derive(Clone, Debug)]
pub struct PrView {
    pub pr: Pr,
    pub node_id: String,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: String,
    pub open: bool,
    pub draft: bool,
    pub head_branch: String,
    pub head_sha: String,
    pub base_branch: String,
    pub labels: Vec<String>,
    /// The commit that it landed as.
    pub merged_as: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub updated_at: DateTime<Utc>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn number(value: &Value) -> Result<u64> {
    value.as_u64().context("the reply lacks a number")
}

impl PrView {
    fn read(repo: &str, json: &Value) -> Result<Self> {
        let labels = json["labels"].as_array().into_iter().flatten();
        Ok(Self {
            pr: Pr::new(repo, number(&json["number"])?),
            node_id: text(&json["node_id"]),
            url: text(&json["html_url"]),
            title: text(&json["title"]),
            body: text(&json["body"]),
            author: text(&json["user"]["login"]),
            open: json["state"] == "open",
            draft: json["draft"] == true,
            head_branch: text(&json["head"]["ref"]),
            head_sha: text(&json["head"]["sha"]),
            base_branch: text(&json["base"]["ref"]),
            labels: labels.map(|label| text(&label["name"])).collect(),
            merged_as: json["merged_at"]
                .is_string()
                .then(|| text(&json["merge_commit_sha"])),
        })
    }
}

impl Comment {
    fn read(json: &Value) -> Result<Self> {
        Ok(Self {
            id: number(&json["id"])?,
            author: text(&json["user"]["login"]),
            body: text(&json["body"]),
            updated_at: text(&json["updated_at"]).parse()?,
        })
    }
}

#[derive(Clone)]
pub struct Person {
    pub(crate) sandbox: Sandbox,
    /// Where the work trees are, and whose turn it is in them.
    pub(crate) home: PathBuf,
    pub(crate) desk: Arc<tokio::sync::Mutex<()>>,
    login: String,
    token: String,
}

impl Person {
    pub(crate) fn new(sandbox: Sandbox, login: &str, token: String) -> Self {
        let home = sandbox
            .shared
            .dir
            .join("people")
            .join(format!("{login}-{}", random_hex(4)));
        Self {
            sandbox,
            home,
            desk: Arc::default(),
            login: login.to_owned(),
            token,
        }
    }

    pub fn login(&self) -> &str {
        &self.login
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// A request with this person's token, for a caller that wants the status or the headers.
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let url = format!("{}{path}", self.sandbox.url());
        self.sandbox
            .shared
            .client
            .request(method, url)
            .bearer_auth(&self.token)
    }

    /// Any REST call; a null `body` sends none. A status of 400 or more is an error.
    pub async fn api(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let request = self.request(method.clone(), path);
        let reply = if body.is_null() {
            request
        } else {
            request.json(&body)
        }
        .send()
        .await?;
        let (status, body) = (reply.status(), reply.text().await?);
        ensure!(
            status.is_success(),
            "{}: {method} {path} got {status}: {body}",
            self.login
        );
        Ok(if body.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&body)?
        })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.api(Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.api(Method::POST, path, body).await
    }

    /// Every page of a list.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1.. {
            let page = self
                .get(&format!("{path}{joint}per_page=100&page={page}"))
                .await?;
            let items: Vec<Value> = serde_json::from_value(page)?;
            let last = items.len() < 100;
            all.extend(items);
            if last {
                break;
            }
        }
        Ok(all)
    }

    /// The `data` of a GraphQL reply. Any entry in `errors` is an error.
    pub async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let mut reply = self
            .post("/graphql", json!({"query": query, "variables": variables}))
            .await?;
        ensure!(
            reply["errors"].is_null(),
            "{}: GraphQL answered {}",
            self.login,
            reply["errors"]
        );
        Ok(reply["data"].take())
    }

    /// Checks out `branch` as it is on the server now, or starts it from main.
    pub async fn checkout(&self, repo: &str, branch: &str) -> Result<Checkout> {
        Checkout::open(self, repo, branch).await
    }

    /// Commits `(path, text)` files to `branch`, which may be main or new, and pushes. Returns the commit.
    pub async fn commit(
        &self,
        repo: &str,
        branch: &str,
        message: &str,
        files: &[(&str, &str)],
    ) -> Result<String> {
        if let Some(sha) = self.commit_on_server(repo, branch, message, files).await? {
            return Ok(sha);
        }
        let checkout = self.checkout(repo, branch).await?;
        checkout.write(files).await?;
        checkout.commit(message).await?;
        checkout.push().await
    }

    /// `git revert` of `sha` on `branch`, pushed. Returns the new commit.
    pub async fn revert(&self, repo: &str, branch: &str, sha: &str) -> Result<String> {
        let checkout = self.checkout(repo, branch).await?;
        checkout.git(&["revert", "--no-edit", sha]).await?;
        checkout.push().await
    }

    /// Starts `branch` at the tip of `from`, for a PR that builds on another.
    pub async fn branch_from(&self, repo: &str, branch: &str, from: &str) -> Result<String> {
        let checkout = self.checkout(repo, branch).await?;
        checkout
            .git(&["reset", "--hard", &format!("origin/{from}")])
            .await?;
        checkout.push().await
    }

    pub async fn delete_branch(&self, repo: &str, branch: &str) -> Result<()> {
        let path = format!("/repos/{repo}/git/refs/heads/{branch}");
        self.api(Method::DELETE, &path, Value::Null).await.map(drop)
    }

    /// Opens a PR against the default branch. `head` is `branch`, or `login:branch` for a fork's.
    pub async fn open_pr(&self, repo: &str, head: &str, title: &str, body: &str) -> Result<Pr> {
        let base = &self.sandbox.default_branch(repo)?;
        let pr = NewPr {
            base,
            ..NewPr::new(head, title, body)
        };
        self.open(repo, pr).await
    }

    pub async fn open(&self, repo: &str, pr: NewPr<'_>) -> Result<Pr> {
        let body = json!({"head": pr.head, "base": pr.base, "title": pr.title, "body": pr.body, "draft": pr.draft});
        Ok(Pr::new(
            repo,
            number(&self.post(&format!("/repos/{repo}/pulls"), body).await?["number"])?,
        ))
    }

    pub async fn open_issue(&self, repo: &str, title: &str, body: &str) -> Result<Pr> {
        let issue = self
            .post(
                &format!("/repos/{repo}/issues"),
                json!({"title": title, "body": body}),
            )
            .await?;
        Ok(Pr::new(repo, number(&issue["number"])?))
    }

    async fn edit(&self, pr: &Pr, change: Value) -> Result<()> {
        self.api(Method::PATCH, &pr.path("pulls", ""), change)
            .await
            .map(drop)
    }

    pub async fn set_title(&self, pr: &Pr, title: &str) -> Result<()> {
        self.edit(pr, json!({"title": title})).await
    }

    pub async fn set_body(&self, pr: &Pr, body: &str) -> Result<()> {
        self.edit(pr, json!({"body": body})).await
    }

    pub async fn set_base(&self, pr: &Pr, base: &str) -> Result<()> {
        self.edit(pr, json!({"base": base})).await
    }

    /// Presses "Update branch".
    pub async fn update_branch(&self, pr: &Pr) -> Result<()> {
        let path = pr.path("pulls", "/update-branch");
        self.api(Method::PUT, &path, json!({})).await.map(drop)
    }

    pub async fn close(&self, pr: &Pr) -> Result<()> {
        self.edit(pr, json!({"state": "closed"})).await
    }

    pub async fn reopen(&self, pr: &Pr) -> Result<()> {
        self.edit(pr, json!({"state": "open"})).await
    }

    pub async fn mark_ready(&self, pr: &Pr) -> Result<()> {
        let query = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }";
        self.graphql(query, json!({"id": self.pr(pr).await?.node_id}))
            .await
            .map(drop)
    }

    /// Approves the present head. Returns the review's id.
    pub async fn approve(&self, pr: &Pr) -> Result<u64> {
        self.review(pr, json!({"event": "APPROVE"})).await
    }

    pub async fn request_changes(&self, pr: &Pr, why: &str) -> Result<u64> {
        self.review(pr, json!({"event": "REQUEST_CHANGES", "body": why}))
            .await
    }

    async fn review(&self, pr: &Pr, review: Value) -> Result<u64> {
        number(&self.post(&pr.path("pulls", "/reviews"), review).await?["id"])
    }

    pub async fn dismiss_review(&self, pr: &Pr, review: u64, why: &str) -> Result<()> {
        let path = pr.path("pulls", &format!("/reviews/{review}/dismissals"));
        self.api(Method::PUT, &path, json!({"message": why}))
            .await
            .map(drop)
    }

    /// Starts a review thread on a line of a file that the PR changes.
    pub async fn start_thread(&self, pr: &Pr, path: &str, line: u64, body: &str) -> Result<()> {
        let head = self.pr(pr).await?.head_sha;
        let comment = json!({"body": body, "commit_id": head, "path": path, "line": line});
        self.post(&pr.path("pulls", "/comments"), comment)
            .await
            .map(drop)
    }

    /// Resolves the PR's review threads, up to a hundred.
    pub async fn resolve_threads(&self, pr: &Pr) -> Result<()> {
        let list = "query($id: ID!) { node(id: $id) { ... on PullRequest { reviewThreads(first: 100) { nodes { id } } } } }";
        let resolve = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }";
        let found = self
            .graphql(list, json!({"id": self.pr(pr).await?.node_id}))
            .await?;
        for thread in found["node"]["reviewThreads"]["nodes"]
            .as_array()
            .into_iter()
            .flatten()
        {
            self.graphql(resolve, thread.clone()).await?;
        }
        Ok(())
    }

    /// Returns the comment's id.
    pub async fn comment(&self, pr: &Pr, body: &str) -> Result<u64> {
        number(
            &self
                .post(&pr.path("issues", "/comments"), json!({"body": body}))
                .await?["id"],
        )
    }

    /// Comments in a later second than all that came before, so that timestamps show the order.
    pub async fn command(&self, pr: &Pr, body: &str) -> Result<u64> {
        self.sandbox.next_second().await;
        self.comment(pr, body).await
    }

    pub async fn edit_comment(&self, repo: &str, id: u64, body: &str) -> Result<()> {
        let path = format!("/repos/{repo}/issues/comments/{id}");
        self.api(Method::PATCH, &path, json!({"body": body}))
            .await
            .map(drop)
    }

    pub async fn label(&self, pr: &Pr, label: &str) -> Result<()> {
        self.post(&pr.path("issues", "/labels"), json!({"labels": [label]}))
            .await
            .map(drop)
    }

    pub async fn unlabel(&self, pr: &Pr, label: &str) -> Result<()> {
        let label = crate::render::escaped(label).to_string();
        self.api(
            Method::DELETE,
            &pr.path("issues", &format!("/labels/{label}")),
            Value::Null,
        )
        .await
        .map(drop)
    }

    /// Squashes and merges, with GitHub's own title, `title (#N)`. Returns the landed commit.
    pub async fn merge(&self, pr: &Pr) -> Result<String> {
        self.merge_by(pr, "squash").await
    }

    /// Merges by `squash`, `merge` or `rebase`. Returns the newest landed commit.
    pub async fn merge_by(&self, pr: &Pr, method: &str) -> Result<String> {
        let merged = self
            .api(
                Method::PUT,
                &pr.path("pulls", "/merge"),
                json!({"merge_method": method}),
            )
            .await?;
        Ok(text(&merged["sha"]))
    }

    /// Sets a commit status: `state` is `pending`, `success`, `failure` or `error`.
    pub async fn set_status(
        &self,
        repo: &str,
        sha: &str,
        context: &str,
        state: &str,
        url: Option<&str>,
    ) -> Result<()> {
        let status = json!({"context": context, "state": state, "target_url": url});
        self.post(&format!("/repos/{repo}/statuses/{sha}"), status)
            .await
            .map(drop)
    }

    pub async fn pr(&self, pr: &Pr) -> Result<PrView> {
        PrView::read(&pr.repo, &self.get(&pr.path("pulls", "")).await?)
    }

    /// Every PR, open or not, oldest first.
    pub async fn prs(&self, repo: &str) -> Result<Vec<PrView>> {
        let all = self
            .list(&format!("/repos/{repo}/pulls?state=all&direction=asc"))
            .await?;
        all.iter().map(|json| PrView::read(repo, json)).collect()
    }

    /// The conversation, oldest first.
    pub async fn comments(&self, pr: &Pr) -> Result<Vec<Comment>> {
        self.list(&pr.path("issues", "/comments"))
            .await?
            .iter()
            .map(Comment::read)
            .collect()
    }

    /// As [`Self::command`], on a commit.
    pub async fn comment_on_commit(&self, repo: &str, sha: &str, body: &str) -> Result<u64> {
        self.sandbox.next_second().await;
        let path = format!("/repos/{repo}/commits/{sha}/comments");
        number(&self.post(&path, json!({"body": body})).await?["id"])
    }

    pub async fn commit_comments(&self, repo: &str, sha: &str) -> Result<Vec<Comment>> {
        self.list(&format!("/repos/{repo}/commits/{sha}/comments"))
            .await?
            .iter()
            .map(Comment::read)
            .collect()
    }
}
