//! Sends the bulk of the webhooks, as copies of the sandbox's own, so that it need not act out each.

use anyhow::{Context, Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use landbot_sandbox::{Conclusion, Delivery, MAIN, Options, Permission, Sandbox};
use serde_json::Value;
use sha2::Sha256;

use super::stage::PROJECT;

/// No pull request of a run has this number.
const BYSTANDER: u64 = 900_000;

#[derive(Clone)]
pub struct Hooks {
    client: reqwest::Client,
    secret: String,
    status: Value,
    /// What a pull request that does not use landbot brings: its push, its opening, its checks, its review.
    noise: Vec<Letter>,
}

#[derive(Clone)]
pub struct Letter {
    event: String,
    body: String,
    signature: String,
}

impl Letter {
    fn signed(secret: &str, event: &str, payload: &Value) -> Result<Self> {
        let body = payload.to_string();
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())?.chain_update(&body);
        Ok(Self {
            event: event.to_owned(),
            signature: format!("sha256={}", hex::encode(mac.finalize().into_bytes())),
            body,
        })
    }
}

async fn samples() -> Result<Vec<Delivery>> {
    let dir = tempfile::tempdir()?;
    let options = Options {
        virtual_time: true,
        record: true,
    };
    let github = Sandbox::start(dir.path(), options).await?;
    github.create_repo(PROJECT)?;
    github.set_next_number(PROJECT, BYSTANDER)?;
    let [author, reviewer] =
        ["author", "reviewer"].map(|login| github.add_user(login, &[(PROJECT, Permission::Write)]));
    let author = author?;
    author.commit(PROJECT, MAIN, "Start", &[("a", "")]).await?;
    github.take_transcript();
    let head = author.commit(PROJECT, "topic", "Add", &[("b", "")]).await?;
    let pr = author.open_pr(PROJECT, "topic", "Add", "").await?;
    github.report_check(&pr, "Pre-merge", Conclusion::Failure)?;
    reviewer?.approve(&pr).await?;
    author
        .set_status(PROJECT, &head, "Other", "success", None)
        .await?;
    Ok(github.take_transcript().webhooks)
}

impl Hooks {
    pub async fn new(secret: String) -> Result<Self> {
        let mut samples = samples().await?;
        let status = samples.pop().context("no webhook")?.payload;
        let noise = samples
            .iter()
            .map(|it| Letter::signed(&secret, &it.event, &it.payload))
            .collect::<Result<_>>()?;
        Ok(Self {
            // Sooner than the listener closes an idle connection, which a request could otherwise cross.
            client: (reqwest::Client::builder().no_proxy())
                .pool_idle_timeout(std::time::Duration::from_secs(5))
                .build()?,
            secret,
            status,
            noise,
        })
    }

    pub fn noise(&self, number: usize) -> Letter {
        self.noise[number % self.noise.len()].clone()
    }

    /// What a builder tells GitHub: `pending`, `success` or `failure`.
    pub fn status(&mut self, builder: &str, commit: &str, state: &str) -> Result<Letter> {
        for (key, value) in [("context", builder), ("sha", commit), ("state", state)] {
            self.status[key] = value.into();
        }
        Letter::signed(&self.secret, "status", &self.status)
    }

    pub async fn send(&self, url: &str, letter: Letter) -> Result<()> {
        let request = (self.client.post(url))
            .header("content-type", "application/json")
            .header("x-github-event", letter.event)
            .header("x-github-delivery", format!("{:032x}", fastrand::u128(..)))
            .header("x-hub-signature-256", letter.signature);
        let response = request.body(letter.body).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "a webhook got {status}: {text}");
        Ok(())
    }
}
