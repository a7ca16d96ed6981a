//! Merges a pull request, and reads the commits whose credit a squash must keep.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::{Method, StatusCode};
use landbot_core::{
    PrRef, Sha,
    model::{MergeMethod, PullCommit},
    record::{MergeRequest, Outcome},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHub, escaped, rest::outcome, transport::GRAPHQL};

#[derive(Deserialize)]
struct WireCommit {
    sha: Sha,
    /// Its message, and its author as git has it.
    commit: Value,
    /// Null or `{}` if no account has the author's address.
    author: Value,
    parents: Vec<Parent>,
}

#[derive(Deserialize)]
struct Parent {
    sha: Sha,
}

impl From<WireCommit> for PullCommit {
    fn from(it: WireCommit) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let author = &it.commit["author"];
        Self {
            sha: it.sha,
            message: text(&it.commit["message"]),
            author: format!("{} <{}>", text(&author["name"]), text(&author["email"])),
            login: it.author["login"].as_str().map(|it| it.to_owned().into()),
            parents: it.parents.into_iter().map(|it| it.sha).collect(),
        }
    }
}

impl GitHub {
    pub(super) async fn commits_of(&self, pr: &PrRef) -> Result<Vec<PullCommit>> {
        let path = format!("pulls/{}/commits?per_page=100", pr.number);
        let first = self.get(&pr.repo, &path).await?;
        let commits: Vec<WireCommit> = self.pages(&pr.repo, first, None, |_| true).await?;
        Ok(commits.into_iter().map(PullCommit::from).collect())
    }

    pub(super) async fn merge_pull(&self, merge: &MergeRequest) -> Result<Outcome> {
        let (pr, mut request) = (&merge.pr, json!({ "sha": merge.head }));
        // A merge queue refuses a request that has a method or a message.
        if !merge.enqueues {
            request["merge_method"] = merge.method.name().into();
            if merge.method != MergeMethod::Rebase {
                request["commit_title"] = merge.title.as_str().into();
                request["commit_message"] = merge.body.as_str().into();
            }
        }
        if merge.asynchronous {
            // The other merge uses a bypass without being asked.
            if merge.bypasses {
                request["bypass_rules"] = true.into();
            }
            return self.merge_asynchronously(merge, &request).await;
        }
        let path = format!("pulls/{}/merge", pr.number);
        outcome(&self.write(&pr.repo, Method::PUT, &path, &request).await?)
    }

    /// The only merge that stacks and merge queues take. A broken rule shows only in its result.
    async fn merge_asynchronously(&self, merge: &MergeRequest, body: &Value) -> Result<Outcome> {
        const LOOKS: u32 = 40;
        let pr = &merge.pr;
        let path = format!("pulls/{}/merge-async", pr.number);
        let reply = self.write(&pr.repo, Method::PUT, &path, body).await?;
        if reply.status == StatusCode::NOT_FOUND && merge.enqueues {
            return self.enqueue(pr, &merge.head).await;
        }
        // Here 409 means that an earlier request is still being worked on.
        if let Some(why) = reply
            .refusal()
            .filter(|_| reply.status != StatusCode::CONFLICT)
        {
            return Ok(Outcome::Refused(why));
        }
        let mut result = if reply.status == StatusCode::CONFLICT {
            reply.value()
        } else {
            reply.json()?
        };
        let id = result["details"]["uuid"].as_str().map(escaped);
        for look in 0..LOOKS {
            match result["status"].as_str() {
                Some("merged") => return Ok(Outcome::Done),
                Some("enqueued") => return Ok(Outcome::Enqueued),
                Some("failed") => {
                    return Ok(Outcome::Refused(
                        result["details"]["message"]
                            .as_str()
                            .unwrap_or("it failed")
                            .to_owned(),
                    ));
                }
                _ => tokio::time::sleep(Duration::from_millis(25) * look).await,
            }
            result = self
                .get(
                    &pr.repo,
                    &format!(
                        "{path}/{}",
                        id.as_ref().context("GitHub did not name the merge")?
                    ),
                )
                .await?
                .json()?;
        }
        bail!("GitHub is still merging {pr}")
    }

    /// The way into a merge queue on an Enterprise Server that has no `merge-async`.
    async fn enqueue(&self, pr: &PrRef, head: &Sha) -> Result<Outcome> {
        const MUTATION: &str = "mutation($id: ID!, $head: GitObjectID!) {
            enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $head }) { mergeQueueEntry { id } } }";
        let path = format!("pulls/{}", pr.number);
        let pull: Value = self.get(&pr.repo, &path).await?.json()?;
        let body =
            json!({ "query": MUTATION, "variables": { "id": pull["node_id"], "head": head } });
        let reply = self.request(&pr.repo, Method::POST, GRAPHQL, Some(&body));
        let reply: Value = reply.await?.json()?;
        let error = &reply["errors"][0];
        let why = error["message"].as_str().unwrap_or("nothing").to_owned();
        match error["type"].as_str() {
            _ if reply["data"]["enqueuePullRequest"]["mergeQueueEntry"].is_object() => {
                Ok(Outcome::Enqueued)
            }
            Some("UNPROCESSABLE" | "FORBIDDEN") => Ok(Outcome::Refused(why)),
            _ => bail!("GitHub answered: {why}"),
        }
    }
}
