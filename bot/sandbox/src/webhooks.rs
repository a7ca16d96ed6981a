//! Signs and sends webhooks, one at a time, and never a second time after a failure.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use tokio::sync::{mpsc, oneshot};

use crate::auth::{APP_ID, random_hex};
use crate::faults::WebhookFault;
use crate::transcript::{Delivery, Recorder};

/// How long a reordered webhook waits for another to overtake it.
const REORDER_WINDOW: Duration = Duration::from_millis(100);
/// So that a steady stream of webhooks cannot hold one back for ever.
const MOST_HELD: usize = 8;
const RECEIVER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Letter {
    url: String,
    id: String,
    event: String,
    signature: String,
    body: String,
    receipt: Arc<Mutex<Option<Attempt>>>,
}

#[derive(Clone)]
pub struct Attempt {
    pub id: String,
    pub event: String,
    /// `None` if nothing answered.
    pub status: Option<u16>,
}

pub enum Message {
    Send(Letter),
    SendLate(Letter),
    Flush(oneshot::Sender<()>),
}

pub struct Outbox {
    pub url: Option<String>,
    pub secret: String,
    pub fault: WebhookFault,
    pub latest: Arc<Mutex<Option<Attempt>>>,
    queue: mpsc::UnboundedSender<Message>,
    recorder: Arc<Recorder>,
}

impl Outbox {
    pub fn new(recorder: Arc<Recorder>) -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (queue, receiver) = mpsc::unbounded_channel();
        (
            Self {
                url: None,
                secret: random_hex(20),
                fault: WebhookFault::None,
                latest: Arc::default(),
                queue,
                recorder,
            },
            receiver,
        )
    }

    pub fn has_audience(&self) -> bool {
        self.url.is_some() || self.recorder.on
    }

    pub fn post(&self, event: &str, payload: Value) {
        let delivery = Delivery {
            id: uuid(),
            event: event.to_owned(),
            payload,
        };
        self.recorder.webhook(&delivery);
        let Some(url) = self.url.clone() else { return };
        let body = delivery.payload.to_string();
        let mac =
            Hmac::<Sha256>::new_from_slice(self.secret.as_bytes()).expect("HMAC takes any key");
        let signature = format!(
            "sha256={}",
            hex::encode(mac.chain_update(&body).finalize().into_bytes())
        );
        let letter = Letter {
            url,
            id: delivery.id,
            event: delivery.event,
            signature,
            body,
            receipt: self.latest.clone(),
        };
        let messages = match self.fault {
            WebhookFault::None => vec![Message::Send(letter)],
            WebhookFault::Drop => vec![],
            WebhookFault::Repeat => vec![Message::Send(letter.clone()), Message::Send(letter)],
            WebhookFault::Reorder => vec![Message::SendLate(letter)],
        };
        for message in messages {
            let _ = self.queue.send(message);
        }
    }

    pub fn flush(&self) -> oneshot::Receiver<()> {
        let (done, receiver) = oneshot::channel();
        let _ = self.queue.send(Message::Flush(done));
        receiver
    }
}

pub fn uuid() -> String {
    [4, 2, 2, 2, 6].map(random_hex).join("-")
}

pub async fn deliver(mut queue: mpsc::UnboundedReceiver<Message>, client: reqwest::Client) {
    let mut held = Vec::new();
    loop {
        let mut flushed = None;
        tokio::select! {
            biased;
            message = queue.recv() => match message {
                None => return,
                Some(Message::SendLate(letter)) if held.len() < MOST_HELD => {
                    held.push(letter);
                    continue;
                }
                Some(Message::Send(letter) | Message::SendLate(letter)) => held.push(letter),
                Some(Message::Flush(done)) => flushed = Some(done),
            },
            () = tokio::time::sleep(REORDER_WINDOW), if !held.is_empty() => {}
        }
        while let Some(letter) = held.pop() {
            send(&client, letter).await;
        }
        if let Some(done) = flushed {
            let _ = done.send(());
        }
    }
}

async fn send(client: &reqwest::Client, letter: Letter) {
    let request = client
        .post(letter.url)
        .timeout(RECEIVER_TIMEOUT)
        .header("user-agent", "GitHub-Hookshot/sandbox")
        .header("content-type", "application/json")
        .header("x-github-event", &letter.event)
        .header("x-github-delivery", &letter.id)
        .header("x-github-hook-installation-target-type", "integration")
        .header("x-github-hook-installation-target-id", APP_ID)
        .header("x-hub-signature-256", letter.signature)
        .body(letter.body);
    // GitHub does nothing about a failed delivery but list it.
    let status = request
        .send()
        .await
        .ok()
        .map(|reply| reply.status().as_u16());
    *crate::lock(&letter.receipt) = Some(Attempt {
        id: letter.id,
        event: letter.event,
        status,
    });
}
