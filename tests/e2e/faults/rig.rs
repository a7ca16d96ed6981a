//! What the tests of faults share: a [`Scene`] in which the binary plays landbot's part.

use std::path::PathBuf;

use anyhow::Result;
use landbot_sandbox::{BOT_LOGIN, Pr, PrView, story::wait_for};
use serde_json::{Value, json};

use crate::support::{
    http,
    process::{Service, deliver},
    scene::{COMPILER, Scene},
};

pub fn on_postgres(url: &str, lease: &str) -> String {
    format!("[database]\nurl = '{url}'\nlease = '{lease}'\n")
}

impl Scene {
    /// The scene's configuration with `name` as its data directory, `more` at its end, and each of `changes` made.
    pub fn instance(&self, name: &str, more: &str, changes: &[(&str, &str)]) -> Result<PathBuf> {
        let text = std::fs::read_to_string(self.config_file())?
            .replace("\"service\"", &format!("'{name}'"));
        let text = changes
            .iter()
            .fold(text, |text, (old, new)| text.replace(old, new));
        let file = self.dir().join(format!("{name}.toml"));
        std::fs::write(&file, text + more)?;
        Ok(file)
    }

    pub async fn serve(&self, name: &str, more: &str, changes: &[(&str, &str)]) -> Result<Service> {
        let service = Service::spawn(&self.instance(name, more, changes)?, &[]).await?;
        self.hear(service).await
    }

    /// The service takes no comment from before its first start, by the real clock.
    pub async fn hear(&self, service: Service) -> Result<Service> {
        let service = service.ready().await?;
        let behind = chrono::Utc::now() - self.github.now();
        self.pass(behind.num_seconds().max(0).unsigned_abs() + 1);
        Ok(service)
    }

    pub async fn ask_to_land(&self, repo: &str) -> Result<Pr> {
        let path = format!("docs/{}", self.github.now().timestamp());
        let pr = self
            .approved(repo, "A change", "", &[(&path, "text\n")])
            .await?;
        self.reviewer.command(&pr, "/landbot land").await?;
        Ok(pr)
    }

    pub async fn merging_of(&self, pr: &Pr) -> Result<()> {
        let landed = || async {
            Ok(self
                .status_on(pr)
                .await
                .ok()
                .filter(|it| it.contains("**Landed.**")))
        };
        wait_for(&format!("{pr} to land"), landed).await.map(drop)
    }

    /// Gives a command, and waits for the reply that has `words`.
    pub async fn is_answered(&self, pr: &Pr, command: &str, words: &str) -> Result<()> {
        self.reviewer
            .command(pr, &format!("/landbot {command}"))
            .await?;
        let replied = || async {
            Ok(self
                .said_on(pr)
                .await?
                .into_iter()
                .find(|it| it.contains(words)))
        };
        wait_for(&format!("the answer to `{command}`"), replied)
            .await
            .map(drop)
    }

    pub async fn lands_in(&self, repo: &str) -> Result<()> {
        self.merging_of(&self.ask_to_land(repo).await?).await
    }

    pub async fn revert_of(&self, title: &str) -> Result<PrView> {
        let title = format!("Revert \"{title}");
        wait_for(&title, || async {
            Ok(self.opened(COMPILER, &title).await?.pop())
        })
        .await
    }

    /// The method and path of each write that GitHub has applied for landbot.
    pub fn writes(&self) -> Vec<String> {
        let sent = self.github.transcript().by(BOT_LOGIN).exchanges.into_iter();
        let writes = sent.filter(|it| it.wrote && it.path.starts_with("/repos"));
        writes
            .map(|it| format!("{} {}", it.method, it.path))
            .collect()
    }

    /// Delivers a comment of the reviewer's on `pr` that no poll would find. Returns the status of the answer.
    pub async fn deliver(&self, to: &str, id: u64, pr: &Pr, text: &str) -> Result<u16> {
        let now = self.github.now();
        let comment = json!({ "id": id, "body": text, "user": { "login": "reviewer" }, "created_at": now, "updated_at": now, "issue_url": pr.path("issues", "") });
        let body = json!({ "action": "created", "comment": comment, "repository": { "full_name": pr.repo } });
        deliver(to, id, &body, Some(&self.github.webhook_secret())).await
    }
}

impl Service {
    /// The status, once `is_so`.
    pub async fn status_when(&self, what: &str, is_so: impl Fn(&Value) -> bool) -> Result<Value> {
        wait_for(what, || async {
            Ok(Some(self.get("/api/v1/status").await?).filter(&is_so))
        })
        .await
    }

    pub async fn untroubled(&self) -> Result<()> {
        let is_well = |status: &Value| status["troubles"] == json!({});
        self.status_when("the troubles to end", is_well)
            .await
            .map(drop)
    }

    pub async fn troubled_by(&self, words: &str) -> Result<Value> {
        (self.status_when(words, |status| {
            status["troubles"].to_string().contains(words)
        }))
        .await
    }

    pub async fn unready(&self) -> Result<()> {
        let url = format!("{}/readyz", self.url);
        let unready = || async { Ok((http::get(&url).await?.status() == 503).then_some(())) };
        wait_for("the service to say that it is not ready", unready).await
    }
}
