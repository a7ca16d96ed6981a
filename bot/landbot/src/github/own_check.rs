//! landbot's own check run. It is always neutral, so that it neither blocks a merge nor looks like a result.

use anyhow::Result;
use http::Method;
use landbot_core::CommitRef;
use serde_json::{Value, json};

use super::GitHub;
use crate::ports::Refusal;

pub(super) const NAME: &str = "landbot";

impl GitHub {
    pub(super) async fn own_checks(
        &self,
        head: &CommitRef,
        marker: &str,
    ) -> Result<Vec<(u64, String)>> {
        let path = format!("commits/{}/check-runs?check_name={NAME}", head.sha);
        let reply = self.get(&head.repo, &path).await?;
        if reply.refusal().is_some() {
            return Ok(Vec::new());
        }
        let reply: Value = reply.json()?;
        let runs = reply["check_runs"].as_array().into_iter().flatten();
        let found = runs.filter_map(|run| {
            let (title, summary) = (
                run["output"]["title"].as_str()?,
                run["output"]["summary"].as_str()?,
            );
            summary
                .ends_with(marker)
                .then_some((run["id"].as_u64()?, format!("{title}\n\n{summary}")))
        });
        Ok(found.take(1).collect())
    }

    pub(super) async fn put_check(
        &self,
        head: &CommitRef,
        id: Option<u64>,
        text: &str,
    ) -> Result<Result<u64, Refusal>> {
        let (title, summary) = text.split_once("\n\n").unwrap_or((text, text));
        let mut run = json!({ "name": NAME, "status": "completed", "conclusion": "neutral", "output": { "title": title, "summary": summary } });
        let (method, path) = match id {
            Some(id) => (Method::PATCH, format!("check-runs/{id}")),
            None => {
                run["head_sha"] = json!(head.sha);
                (Method::POST, "check-runs".to_owned())
            }
        };
        self.write(&head.repo, method, &path, &run)
            .await
            .and_then(super::comments::id_of)
    }
}
