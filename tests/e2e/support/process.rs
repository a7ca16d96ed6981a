//! The real binary, as a command and as a service.

use std::{
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use hmac::{Hmac, KeyInit, Mac};
use landbot_sandbox::story::wait_for;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::http;

/// The binary, cut off from the settings of whoever runs the tests.
pub fn landbot(dir: &Path) -> Command {
    landbot_under(&[], dir)
}

/// `wrapper` is a command that runs the rest of its arguments.
fn landbot_under(wrapper: &[&str], dir: &Path) -> Command {
    let words = [wrapper, &[env!("CARGO_BIN_EXE_landbot")]].concat();
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOME", dir);
    command
        .current_dir(dir)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub async fn run(command: &mut Command) -> Ran {
    let output = command.output().await.expect("the binary runs");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
    Ran {
        code: output.status.code().expect("an exit code"),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).expect("JSON")
    }

    /// It failed with one line on standard error, which holds each of `words`.
    #[track_caller]
    pub fn fails(&self, code: i32, words: &[&str]) {
        assert_eq!(
            (self.code, self.out.as_str(), self.err.lines().count()),
            (code, "", 1),
            "{self:#?}"
        );
        assert!(
            words.iter().all(|word| self.err.contains(word)),
            "{self:#?}"
        );
    }
}

/// Sends a comment's webhook, signed if there is a secret. Returns the status of the answer.
pub async fn deliver(to: &str, id: u64, payload: &Value, secret: Option<&str>) -> Result<u16> {
    let body = payload.to_string();
    let mut request = http::client()
        .post(to)
        .header("x-github-event", "issue_comment")
        .header("x-github-delivery", id);
    if let Some(secret) = secret {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())?.chain_update(&body);
        let signature = hex::encode(mac.finalize().into_bytes());
        request = request.header("x-hub-signature-256", format!("sha256={signature}"));
    }
    Ok(request.body(body).send().await?.status().as_u16())
}

pub struct Service {
    child: Child,
    pub url: String,
    log: Arc<Mutex<String>>,
    reader: tokio::task::JoinHandle<()>,
}

impl Service {
    /// Returns once it listens. The configuration should ask for port 0.
    pub async fn spawn(config: &Path, flags: &[&str]) -> Result<Self> {
        Self::spawn_under(&[], config, flags).await
    }

    pub async fn spawn_under(wrapper: &[&str], config: &Path, flags: &[&str]) -> Result<Self> {
        let mut command = landbot_under(wrapper, config.parent().context("no directory")?);
        let mut child = command
            .arg("serve")
            .arg("--config")
            .arg(config)
            .args(flags)
            .stderr(Stdio::piped())
            .spawn()?;
        let mut lines = BufReader::new(child.stderr.take().context("no standard error")?).lines();
        let log = Arc::new(Mutex::new(String::new()));
        let keep = |log: &Mutex<String>, line: &str| {
            eprintln!("{line}");
            log.lock().unwrap().push_str(&format!("{line}\n"));
        };
        let url = loop {
            let line = lines
                .next_line()
                .await?
                .context("the service ended before it listened")?;
            keep(&log, &line);
            if let Some((_, url)) = line.split_once("listening on ") {
                break url.to_owned();
            }
        };
        let kept = log.clone();
        let reader = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                keep(&kept, &line);
            }
        });
        Ok(Self {
            child,
            url,
            log,
            reader,
        })
    }

    pub async fn ready(self) -> Result<Self> {
        let url = format!("{}/readyz", self.url);
        wait_for("the service to be ready", || async {
            Ok(http::get(&url).await?.status().is_success().then_some(()))
        })
        .await?;
        Ok(self)
    }

    pub fn webhook_url(&self) -> String {
        format!("{}/webhooks/github", self.url)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(http::get(format!("{}{path}", self.url))
            .await?
            .error_for_status()?
            .json()
            .await?)
    }

    pub async fn logs(&self, text: &str) -> Result<()> {
        wait_for(&format!("the log to say {text:?}"), || async {
            Ok(self.log.lock().unwrap().contains(text).then_some(()))
        })
        .await
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn id(&self) -> u32 {
        self.child.id().expect("it is running")
    }

    pub async fn signal(&self, name: &str) -> Result<()> {
        let kill = format!("kill -{name} {}", self.id());
        anyhow::ensure!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .await?
                .success()
        );
        Ok(())
    }

    /// Waits for it to end by itself. Returns its exit code and its whole log.
    pub async fn end(mut self) -> Result<(Option<i32>, String)> {
        let status =
            tokio::time::timeout(std::time::Duration::from_secs(120), self.child.wait()).await??;
        (&mut self.reader).await?;
        Ok((status.code(), self.log()))
    }

    /// As `kill -9`.
    pub async fn kill(mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }
}

/// A shell in `dir` that finds the binary under test, and has none of our settings.
pub fn shell(dir: &Path, script: &str) -> Result<Command> {
    let bin = Path::new(env!("CARGO_BIN_EXE_landbot")).with_file_name("");
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .env_clear()
        .env(
            "PATH",
            format!("{}:{}", bin.display(), std::env::var("PATH")?),
        )
        .env("HOME", dir)
        .current_dir(dir)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    Ok(shell)
}
