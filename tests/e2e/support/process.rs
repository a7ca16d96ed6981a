//! The real binary, as a command and as a service.

use std::{
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use landbot_sandbox::story::wait_for;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

/// The binary, cut off from the settings of whoever runs the tests.
pub fn landbot(dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_landbot"));
    command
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

pub struct Service {
    child: Child,
    pub url: String,
    log: Arc<Mutex<String>>,
}

impl Service {
    /// Returns once it listens. The configuration should ask for port 0.
    pub async fn spawn(config: &Path, flags: &[&str]) -> Result<Self> {
        let mut command = landbot(config.parent().context("no directory")?);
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
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                keep(&kept, &line);
            }
        });
        Ok(Self { child, url, log })
    }

    pub async fn ready(self) -> Result<Self> {
        let url = format!("{}/readyz", self.url);
        wait_for("the service to be ready", || async {
            Ok(reqwest::get(&url)
                .await?
                .status()
                .is_success()
                .then_some(()))
        })
        .await?;
        Ok(self)
    }

    pub fn webhook_url(&self) -> String {
        format!("{}/webhooks/github", self.url)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(reqwest::get(format!("{}{path}", self.url))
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

    /// As `kill -9`.
    pub async fn kill(mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }
}
