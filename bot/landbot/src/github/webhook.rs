//! What a webhook says: what may have changed, and perhaps a command.
//!
//! Only the few fields that are needed are read. octocrab's events refuse whole deliveries that GitHub
//! describes, such as a comment that is `pinned` or whose author's account is gone.

use landbot_core::{
    command::{self, CommandMessage, Via},
    model::Target,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::comments::WireComment;
use crate::store::Hint;

/// `None` for an event about no repository, such as a ping.
pub fn read(event: &str, payload: &Value) -> Option<(Hint, Option<CommandMessage>)> {
    let hint = hint(event, payload)?;
    let command = match (event, payload["action"].as_str()) {
        // This has the words as their writer gave them, whatever edit comes after.
        ("issue_comment" | "commit_comment", Some("created")) => {
            (WireComment::deserialize(&payload["comment"]).ok())
                .and_then(|comment| comment.command(&hint.repo))
        }
        ("pull_request_review", Some("submitted")) => command_in_review(payload, &hint),
        _ => None,
    };
    Some((hint, command))
}

fn first<T: DeserializeOwned>(payload: &Value, pointers: &[&str]) -> Option<T> {
    pointers
        .iter()
        .find_map(|pointer| T::deserialize(payload.pointer(pointer)?).ok())
}

fn command_in_review(payload: &Value, hint: &Hint) -> Option<CommandMessage> {
    let text: String = first(payload, &["/review/body"])?;
    command::parse(&text)?.ok()?;
    Some(CommandMessage {
        edited_by: None,
        id: format!("review-{}", first::<u64>(payload, &["/review/id"])?),
        on: Target::Pr(hint.repo.pr(hint.pull?)),
        by: Some(first(payload, &["/review/user/login"])?),
        via: Via::GitHub,
        at: first(payload, &["/review/submitted_at"])?,
        text,
        in_review: true,
    })
}

fn hint(event: &str, payload: &Value) -> Option<Hint> {
    let pushed: Option<String> = first(payload, &["/ref"]);
    let result = [
        "/state",
        "/check_run/conclusion",
        "/workflow_run/conclusion",
    ];
    let has_failed = first::<String>(payload, &result).is_some_and(|it| it == "failure");
    // A run's own name may be its title.
    let name = [
        "/context",
        "/check_run/name",
        "/workflow/name",
        "/workflow_run/name",
    ];
    Some(Hint {
        failed: first(payload, &name).filter(|_| has_failed),
        is_private: payload["repository"]["private"] == true,
        event: event.to_owned(),
        repo: first(payload, &["/repository/full_name"])?,
        pull: first(payload, &["/pull_request/number"]),
        // A check of a fork's pull request names only its commit.
        commit: first(
            payload,
            &[
                "/sha",
                "/check_run/head_sha",
                "/check_suite/head_sha",
                "/workflow_run/head_sha",
            ],
        ),
        branch: pushed.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())),
    })
}
