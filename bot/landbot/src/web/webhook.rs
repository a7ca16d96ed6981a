//! Takes GitHub's webhooks: checks the signature, stores the delivery, and only then answers.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::State,
    http::{HeaderMap, StatusCode},
};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::ExposeSecret;
use sha2::Sha256;
use tokio::sync::Semaphore;

use super::{Failed, Shared};
use crate::github::webhook;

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
    if let Some((hint, command)) = webhook::read(event, &payload) {
        shared
            .store
            .receive(delivery, &hint, command.as_ref(), shared.clock.now())
            .await?;
        shared.arrivals.notify_one();
    }
    Ok((StatusCode::ACCEPTED, "accepted\n"))
}
