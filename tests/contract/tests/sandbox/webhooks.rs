use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use landbot_sandbox::WebhookFault;
use serde_json::json;

use super::*;

/// A receiver that keeps what it is sent, and answers 500 to all of it.
struct Inbox(Arc<Mutex<Vec<(HeaderMap, String)>>>);

impl Inbox {
    async fn listen(s: &Scene) -> Result<Self> {
        let received = Arc::<Mutex<Vec<_>>>::default();
        let store = received.clone();
        let keep = move |headers: HeaderMap, body: String| {
            store.lock().unwrap().push((headers, body));
            std::future::ready(StatusCode::INTERNAL_SERVER_ERROR)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        s.github
            .set_webhook_url(Some(&format!("http://{}/hook", listener.local_addr()?)));
        tokio::spawn(
            axum::serve(
                listener,
                axum::Router::new().route("/hook", axum::routing::post(keep)),
            )
            .into_future(),
        );
        Ok(Self(received))
    }

    async fn take(&self, s: &Scene) -> Vec<(HeaderMap, String)> {
        s.github.webhooks_delivered().await;
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[tokio::test]
async fn a_webhook_is_signed_and_never_retried() -> Result<()> {
    let s = Scene::new().await?;
    let inbox = Inbox::listen(&s).await?;
    let sha = s.author.commit(REPO, "main", "Second", &[]).await?;
    let [(headers, body)] = &inbox.take(&s).await[..] else {
        panic!("not one delivery")
    };
    let mac = Hmac::<sha2::Sha256>::new_from_slice(s.github.webhook_secret().as_bytes())?
        .chain_update(body);
    assert_eq!(
        headers["x-hub-signature-256"],
        format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
    );
    assert_eq!(headers["x-github-event"], "push");
    let push: Value = serde_json::from_str(body)?;
    assert_eq!(
        json!([push["ref"], push["before"], each(&push["commits"], "/id")]),
        json!(["refs/heads/main", s.first, [sha]])
    );
    assert!(push["installation"]["id"].is_u64());
    assert_eq!(inbox.take(&s).await.len(), 0);
    s.conforms()
}

#[tokio::test]
async fn webhooks_can_be_dropped_repeated_and_reordered() -> Result<()> {
    let s = Scene::new().await?;
    s.pr("topic").await?;
    let inbox = Inbox::listen(&s).await?;
    for (fault, events, distinct) in [
        (WebhookFault::Drop, &[][..], 0),
        (
            WebhookFault::Repeat,
            &["push", "push", "pull_request", "pull_request"],
            2,
        ),
        (WebhookFault::Reorder, &["pull_request", "push"], 2),
        (WebhookFault::None, &["push", "pull_request"], 2),
    ] {
        s.github.set_webhook_fault(fault);
        s.author.commit(REPO, "topic", "More", &[]).await?;
        let received = inbox.take(&s).await;
        let header = |name: &str| {
            received
                .iter()
                .map(|(headers, _)| headers[name].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(header("x-github-event"), events, "{fault:?}");
        let mut ids = header("x-github-delivery");
        ids.dedup();
        assert_eq!(ids.len(), distinct, "{fault:?}");
    }
    s.conforms()
}
