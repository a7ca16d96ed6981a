//! Transfers, by the git program. The token reaches it through its environment alone.

use std::{path::PathBuf, process::Stdio};

use anyhow::{Context, Result, bail};
use landbot_core::Sha;
use secrecy::{ExposeSecret, SecretString};

use crate::forge::Refusal;

pub(super) struct Remote {
    pub dir: PathBuf,
    pub url: String,
    pub token: SecretString,
}

impl Remote {
    async fn git(&self, arguments: &[&str], show_progress: bool) -> Result<std::process::Output> {
        let settings = [
            ("credential.helper".to_owned(), ""),
            (
                format!("credential.{}.helper", self.url),
                r#"!f() { echo username=x-access-token; echo "password=$LANDBOT_GIT_TOKEN"; }; f"#,
            ),
            // Gives up on a server that hangs.
            ("http.lowSpeedLimit".to_owned(), "1"),
            ("http.lowSpeedTime".to_owned(), "120"),
            ("core.hooksPath".to_owned(), "/dev/null"),
        ];
        let mut git = tokio::process::Command::new("git");
        git.arg("--git-dir")
            .arg(&self.dir)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        git.stderr(if show_progress {
            Stdio::inherit()
        } else {
            Stdio::piped()
        });
        git.env("LANDBOT_GIT_TOKEN", self.token.expose_secret())
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C");
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        Ok(git
            .spawn()
            .context("cannot run git; install it")?
            .wait_with_output()
            .await?)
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
        let output = self.git(&arguments, show_progress).await?;
        if !output.status.success() {
            bail!(self.failure("fetch", &output));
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
            .git(&["push", "--porcelain", &lease, &self.url, &refspec], false)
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
