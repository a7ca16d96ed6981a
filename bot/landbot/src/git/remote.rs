//! Transfers, by the git program. The token reaches it through its environment alone.

use std::{path::PathBuf, process::Stdio};

use anyhow::{Context, Result, bail};
use landbot_core::Sha;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::AsyncReadExt;

use super::progress::Progress;
use crate::ports::Refusal;

pub(super) struct Remote {
    pub dir: PathBuf,
    pub url: String,
    pub token: SecretString,
}

impl Remote {
    fn start(&self, arguments: &[&str]) -> Result<tokio::process::Child> {
        let settings = [
            ("credential.helper".to_owned(), ""),
            (
                format!("credential.{}.helper", self.url),
                r#"!f() { echo username=x-access-token; echo "password=$LANDBOT_GIT_TOKEN"; }; f"#,
            ),
            // Gives up on a server that hangs.
            ("http.lowSpeedLimit".to_owned(), "1"),
            ("http.lowSpeedTime".to_owned(), "60"),
            ("core.hooksPath".to_owned(), "/dev/null"),
        ];
        let mut git = tokio::process::Command::new("git");
        git.arg("--git-dir")
            .arg(&self.dir)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        git.env("LANDBOT_GIT_TOKEN", self.token.expose_secret())
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C");
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.spawn().context("cannot run git; install it")
    }

    async fn git(&self, arguments: &[&str]) -> Result<std::process::Output> {
        Ok(self.start(arguments)?.wait_with_output().await?)
    }

    /// Shows git's reports of progress as they come, and keeps what else it says.
    async fn watch(&self, arguments: &[&str]) -> Result<std::process::Output> {
        const MOST_KEPT: usize = 64 << 10;
        let mut git = self.start(arguments)?;
        let mut stderr = git.stderr.take().context("git has no standard error")?;
        let mut progress = Progress::of(&self.url);
        let (mut chunk, mut line, mut kept) = ([0; 1024], Vec::new(), Vec::new());
        while let length @ 1.. = stderr.read(&mut chunk).await? {
            for &byte in &chunk[..length] {
                line.push(byte);
                if matches!(byte, b'\r' | b'\n') || line.len() == MOST_KEPT {
                    if !progress.show(&String::from_utf8_lossy(&line)) && kept.len() < MOST_KEPT {
                        kept.append(&mut line);
                    }
                    line.clear();
                }
            }
        }
        let output = git.wait_with_output().await?;
        if output.status.success() {
            progress.finish();
        }
        Ok(std::process::Output {
            stderr: kept,
            ..output
        })
    }

    fn failure(&self, verb: &str, output: &std::process::Output) -> String {
        let said = String::from_utf8_lossy(&output.stderr);
        let line = said
            .lines()
            .find(|line| line.starts_with("fatal:") || line.starts_with("error:"));
        format!(
            "cannot {verb} {}: {}",
            self.url,
            line.unwrap_or("git failed")
        )
    }

    pub async fn fetch(
        &self,
        refspec: &str,
        depth: Option<u32>,
        show_progress: bool,
    ) -> Result<()> {
        let depth = depth.map(|depth| format!("--depth={depth}"));
        let mut arguments = vec![
            "fetch",
            "--no-tags",
            "--no-write-fetch-head",
            if show_progress {
                "--progress"
            } else {
                "--quiet"
            },
        ];
        arguments.extend(
            depth
                .as_deref()
                .into_iter()
                .chain([self.url.as_str(), refspec]),
        );
        let output = self.watch(&arguments).await?;
        if !output.status.success() {
            bail!(self.failure("fetch", &output));
        }
        Ok(())
    }

    /// Fails unless the server has the branch. It needs no mirror.
    pub async fn look_for(&self, branch: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let output = self
            .git(&["ls-remote", "--heads", &self.url, &name])
            .await?;
        if !output.status.success() {
            bail!(self.failure("read", &output));
        }
        if output.stdout.is_empty() {
            bail!("git finds no branch `{branch}` at {}", self.url);
        }
        Ok(())
    }

    pub async fn create(&self, branch: &str, head: &Sha) -> Result<Result<(), Refusal>> {
        // A lease on no value means that the branch must not exist. One already at `head` needs no update.
        let (lease, refspec) = (
            format!("--force-with-lease=refs/heads/{branch}:"),
            format!("{head}:refs/heads/{branch}"),
        );
        let output = self
            .git(&["push", "--porcelain", &lease, &self.url, &refspec])
            .await?;
        let report = String::from_utf8_lossy(&output.stdout);
        match report
            .lines()
            .find(|line| line.starts_with('!'))
            .and_then(|line| line.rsplit('\t').next())
        {
            _ if output.status.success() => Ok(Ok(())),
            Some(why) if why.contains("stale info") => Ok(Err(Refusal(format!(
                "the branch {branch} holds someone else's commits"
            )))),
            Some(why) if why.contains("rejected") => {
                Ok(Err(Refusal(format!("the push of {branch}: {why}"))))
            }
            _ => bail!(self.failure("push to", &output)),
        }
    }
}
