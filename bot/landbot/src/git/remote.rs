//! Transfers, by the git program. The token reaches it through its environment alone.

use std::{
    path::PathBuf,
    process::{Output, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use landbot_core::{RepoName, Sha, Span};
use secrecy::{ExposeSecret, SecretString};
use tokio::{io::AsyncReadExt, process::Child};

use super::progress::Progress;
use crate::ports::{Forge, Refusal};

/// The words in which git and GitHub refuse a push for a rule or a permission. Any other refusal may pass:
/// GitHub also refuses when its own check for changed workflows times out, or when it has a fault.
const LASTING: [&str; 4] = ["declined", "refusing", "denied", "deny"];

/// The words in which git says that the server refused the token, at its first request or at a later one.
const TOKEN_REFUSED: [&str; 2] = ["Authentication failed", "HTTP 401"];

/// How long a whole transfer may take, however steadily the server trickles.
#[derive(Clone, Copy)]
pub struct Deadlines {
    /// It brings the whole history, which for a large project is gigabytes.
    pub first_fetch: Duration,
    pub fetch: Duration,
    /// For a push, and for a look at the server's branches.
    pub push: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        Self {
            first_fetch: Duration::from_hours(4),
            fetch: Duration::from_mins(15),
            push: Duration::from_mins(2),
        }
    }
}

#[derive(Clone)]
pub(super) struct Remote {
    pub dir: PathBuf,
    pub url: String,
    pub token: SecretString,
    pub repo: RepoName,
    /// It gives another token if that one is refused.
    pub forge: Arc<dyn Forge>,
    pub deadlines: Deadlines,
}

/// Ends a process group when it is dropped. git leaves the network to a child, which would outlive it.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let mut kill = std::process::Command::new("sh");
            kill.args(["-c", r#"kill -s TERM -- "-$0""#, &leader.to_string()]);
            // It fails if they have all ended.
            kill.output().ok();
        }
    }
}

impl Remote {
    fn start(&self, arguments: &[&str]) -> Result<Child> {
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
            // Saves the round trip of a request that is refused for want of the token.
            ("http.proactiveAuth".to_owned(), "basic"),
            // Without it, a push leaves out only what the server's branches reach and the mirror has. Once
            // the watched branch has moved past the mirror, that is nothing, and all history is sent.
            ("push.negotiate".to_owned(), "true"),
            // git's own upkeep walks all history and now and then rewrites it. `packs` does with less.
            ("maintenance.auto".to_owned(), "false"),
        ];
        let mut git = tokio::process::Command::new("git");
        git.arg("--git-dir")
            .arg(&self.dir)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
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

    /// GitHub can end a token early, so git is run once more with a new one if its own is refused.
    async fn git(&self, verb: &str, arguments: &[&str], deadline: Duration) -> Result<Output> {
        let output = self.git_once(verb, arguments, deadline).await?;
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success()
            && TOKEN_REFUSED.iter().any(|words| said.contains(words))
            && let Some(token) = self.forge.next_git_token(&self.repo, &self.token).await?
        {
            let renewed = Self {
                token,
                ..self.clone()
            };
            return renewed.git_once(verb, arguments, deadline).await;
        }
        Ok(output)
    }

    async fn git_once(&self, verb: &str, arguments: &[&str], deadline: Duration) -> Result<Output> {
        let git = self.start(arguments)?;
        let mut group = Group(git.id());
        let output = tokio::time::timeout(deadline, self.watch(git)).await;
        let output = output.map_err(|_| {
            let limit = Span::seconds(deadline.as_secs());
            anyhow!("cannot {verb} {}: it took more than {limit}", self.url)
        })??;
        group.0 = None;
        Ok(output)
    }

    /// Shows git's reports of progress as they come, and keeps what else it says.
    async fn watch(&self, mut git: Child) -> Result<Output> {
        const MOST_KEPT: usize = 64 << 10;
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
        Ok(Output {
            stderr: kept,
            ..output
        })
    }

    fn failure(&self, verb: &str, output: &Output) -> String {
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

    pub async fn fetch(&self, refspec: &str, depth: Option<u32>, is_first: bool) -> Result<()> {
        let (noise, deadline) = match is_first {
            true => ("--progress", self.deadlines.first_fetch),
            false => ("--quiet", self.deadlines.fetch),
        };
        let depth = depth.map(|depth| format!("--depth={depth}"));
        let mut arguments = vec!["fetch", "--no-tags", "--no-write-fetch-head", noise];
        arguments.extend(
            depth
                .as_deref()
                .into_iter()
                .chain([self.url.as_str(), refspec]),
        );
        let output = self.git("fetch", &arguments, deadline).await?;
        if !output.status.success() {
            bail!(self.failure("fetch", &output));
        }
        Ok(())
    }

    /// Fails unless the server has the branch. It needs no mirror.
    pub async fn look_for(&self, branch: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let arguments = ["ls-remote", "--heads", &self.url, &name];
        let output = self.git("read", &arguments, self.deadlines.push).await?;
        if !output.status.success() {
            bail!(self.failure("read", &output));
        }
        if output.stdout.is_empty() {
            bail!("git finds no branch `{branch}` at {}", self.url);
        }
        Ok(())
    }

    /// An error may pass, and a refusal will not.
    pub async fn create(&self, branch: &str, head: &Sha) -> Result<Result<(), Refusal>> {
        // A lease on no value means that the branch must not exist. One already at `head` needs no update.
        let (lease, refspec) = (
            format!("--force-with-lease=refs/heads/{branch}:"),
            format!("{head}:refs/heads/{branch}"),
        );
        let arguments = ["push", "--porcelain", &lease, &self.url, &refspec];
        let output = self.git("push to", &arguments, self.deadlines.push).await?;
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
            Some(why) if LASTING.iter().any(|word| why.contains(word)) => {
                Ok(Err(Refusal(format!("the push of {branch}: {why}"))))
            }
            Some(why) => bail!("cannot push to {}: {why}", self.url),
            None => bail!(self.failure("push to", &output)),
        }
    }
}
