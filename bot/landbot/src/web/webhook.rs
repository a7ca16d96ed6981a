//! Takes GitHub's webhooks: checks the signature, stores the delivery, and only then answers.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::State,
    http::{HeaderMap, StatusCode},
};
use hmac::{Hmac, KeyInit, Mac};
use landbot_core::{
    command::{self, CommandMessage, Via},
    model::Target,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::Sha256;
use tokio::sync::Semaphore;

use super::{Failed, Shared};
use crate::{github::WireComment, store::Hint};

type Answer = (StatusCode, &'static str);

/// GitHub sends no larger payload.
const LARGEST_WEBHOOK: usize = 25 << 20;
/// GitHub itself waits no longer for an answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// Nearly every delivery is smaller.
const SMALL: u64 = 1 << 20;
/// A body must be held whole before its signature shows who sent it, so large ones take turns.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

const UNSIGNED: Answer = (
    StatusCode::UNAUTHORIZED,
    "the signature does not match; check the App's webhook secret\n",
);
const TOO_LARGE: Answer = (
    StatusCode::PAYLOAD_TOO_LARGE,
    "a delivery is at most 25 MiB\n",
);
const TOO_SLOW: Answer = (
    StatusCode::REQUEST_TIMEOUT,
    "a delivery must arrive within 10 s\n",
);

/// The body, if it is within the limits and has the signature.
async fn signed_body(secret: &str, signature: Option<&str>, body: Body) -> Result<Bytes, Answer> {
    let given = signature.and_then(|it| hex::decode(it.strip_prefix("sha256=")?).ok());
    let (given, size) = (given.ok_or(UNSIGNED)?, body.size_hint());
    if size.lower() > LARGEST_WEBHOOK as u64 {
        return Err(TOO_LARGE);
    }
    let read = async {
        let _turn = match size.upper() {
            Some(..=SMALL) => None,
            _ => Some(LARGE_BODIES.acquire().await),
        };
        axum::body::to_bytes(body, LARGEST_WEBHOOK).await
    };
    let body = tokio::time::timeout(PATIENCE, read).await;
    let body = body.or(Err(TOO_SLOW))?.or(Err(TOO_LARGE))?;
    let mac =
        Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    let verified = mac.chain_update(&body).verify_slice(&given);
    verified.map(|()| body).or(Err(UNSIGNED))
}

pub(super) async fn receive(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Answer, Failed> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let secret = shared.webhook_secret.expose_secret();
    let body = match signed_body(secret, header("x-hub-signature-256"), body).await {
        Ok(body) => body,
        Err(refusal) => return Ok(refusal),
    };
    let (Some(event), Some(delivery), Ok(payload)) = (
        header("x-github-event"),
        header("x-github-delivery"),
        serde_json::from_slice(&body),
    ) else {
        return Ok((
            StatusCode::BAD_REQUEST,
            "a delivery is JSON of at most 128 levels, with X-GitHub-Event and X-GitHub-Delivery\n",
        ));
    };
    if let Some(hint) = hint(event, &payload) {
        let is_new_comment = event == "issue_comment" && payload["action"] == "created";
        let command = WireComment::deserialize(&payload["comment"])
            .ok()
            .filter(|_| is_new_comment)
            .and_then(|comment| comment.said(&hint.repo));
        let command = command.or_else(|| said_in_review(event, &payload, &hint));
        shared
            .store
            .receive(delivery, &hint, command.as_ref(), shared.clock.now())
            .await?;
        shared.arrivals.notify_one();
    }
    Ok((StatusCode::ACCEPTED, "accepted\n"))
}

fn first<T: DeserializeOwned>(payload: &Value, pointers: &[&str]) -> Option<T> {
    pointers
        .iter()
        .find_map(|pointer| T::deserialize(payload.pointer(pointer)?).ok())
}

fn said_in_review(event: &str, payload: &Value, hint: &Hint) -> Option<CommandMessage> {
    let text: String = first(payload, &["/review/body"])
        .filter(|_| event == "pull_request_review" && payload["action"] == "submitted")?;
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

/// `None` for an event about no repository, such as a ping.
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
