//! Takes GitHub's webhooks: checks the signature, stores the delivery, and only then answers.

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use hmac::{Hmac, KeyInit, Mac};
use landbot_core::command::{self, On, Said, Via};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::Sha256;

use super::{Failed, Shared};
use crate::{github::WireComment, store::Hint};

pub(super) async fn receive(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, &'static str), Failed> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    if !is_signed(
        shared.webhook_secret.expose_secret(),
        &body,
        header("x-hub-signature-256"),
    ) {
        return Ok((
            StatusCode::UNAUTHORIZED,
            "the signature does not match; check the App's webhook secret\n",
        ));
    }
    let (Some(event), Some(delivery), Ok(payload)) = (
        header("x-github-event"),
        header("x-github-delivery"),
        serde_json::from_slice(&body),
    ) else {
        return Ok((
            StatusCode::BAD_REQUEST,
            "a delivery is JSON, with X-GitHub-Event and X-GitHub-Delivery\n",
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

fn is_signed(secret: &str, body: &[u8], signature: Option<&str>) -> bool {
    let given =
        signature.and_then(|signature| hex::decode(signature.strip_prefix("sha256=")?).ok());
    let mac =
        Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    given.is_some_and(|given| mac.chain_update(body).verify_slice(&given).is_ok())
}

fn first<T: DeserializeOwned>(payload: &Value, pointers: &[&str]) -> Option<T> {
    pointers
        .iter()
        .find_map(|pointer| T::deserialize(payload.pointer(pointer)?).ok())
}

fn said_in_review(event: &str, payload: &Value, hint: &Hint) -> Option<Said> {
    let text: String = first(payload, &["/review/body"])
        .filter(|_| event == "pull_request_review" && payload["action"] == "submitted")?;
    command::parse(&text)?.ok()?;
    Some(Said {
        id: format!("review-{}", first::<u64>(payload, &["/review/id"])?),
        on: On::Pr(hint.repo.pr(hint.pull?)),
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
    Some(Hint {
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
