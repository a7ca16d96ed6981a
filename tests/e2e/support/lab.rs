//! A real Buildbot master and worker on loopback, as the story's lab.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use landbot_sandbox::MAIN;
use landbot_sandbox::story::{BUILDERS, Failure, Lab, Outcome, PROJECT, SUITE, Stage, wait_for};
use serde_json::Value;
use tempfile::TempDir;

use super::http;

/// The login that may force builds.
pub const USER: &str = "committer";
pub const PASSWORD: &str = "lab-password";
const WORKER: &str = "cuda-worker";
const WORKER_PASSWORD: &str = "worker-password";

/// Buildbot's code for a green step or build.
const SUCCESS: u64 = 0;

/// The master is slow to answer, and runs the builds in the same thread.
const BETWEEN_QUERIES: Duration = Duration::from_millis(250);

/// A release of Buildbot, which tests/setup/buildbot.sh installs.
#[derive(Clone, Copy)]
pub enum Release {
    V3,
    V4,
}

/// Whether the master keeps the two repositories apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Codebases {
    One,
    Two,
}

pub struct BuildbotLab {
    release: Release,
    url: String,
    client: reqwest::Client,
    // Before `dir`, so that they end before their files go.
    daemons: Mutex<Vec<Daemon>>,
    dir: TempDir,
}

impl BuildbotLab {
    /// Returns once the master answers, with a build of llvm-project's main asked for.
    pub async fn start(stage: &Stage, release: Release, codebases: Codebases) -> Result<Self> {
        Self::start_with(
            stage,
            release,
            (codebases == Codebases::Two).then_some("LAB_CODEBASES"),
        )
        .await
    }

    /// A lab whose builds only run llvm-project's `check.sh`.
    pub async fn start_checking(stage: &Stage) -> Result<Self> {
        Self::start_with(stage, Release::V3, Some("LAB_CHECKS")).await
    }

    /// `switch` is a variable of tests/buildbot/lab.py to set.
    async fn start_with(stage: &Stage, release: Release, switch: Option<&str>) -> Result<Self> {
        let (web_port, worker_port) = free_ports()?;
        let lab = Self {
            release,
            url: format!("http://127.0.0.1:{web_port}/"),
            client: http::client(),
            daemons: Mutex::default(),
            dir: tempfile::tempdir()?,
        };
        lab.release()?;
        let address = format!("127.0.0.1:{worker_port}");
        tokio::try_join!(
            finish(lab.command("buildbot", &["create-master", "master"])?),
            finish(lab.command(
                "buildbot-worker",
                &["create-worker", "worker", &address, WORKER, WORKER_PASSWORD]
            )?),
        )?;
        for file in ["master.cfg", "lab.py"] {
            fs::copy(
                root().join("tests/buildbot").join(file),
                lab.dir.path().join("master").join(file),
            )?;
        }

        let project_url = stage.github.clone_url(PROJECT);
        let mut master = lab.command("buildbot", &["start", "--nodaemon", "master"])?;
        master
            .env("LAB_WEB_PORT", web_port.to_string())
            .env("LAB_WORKER_PORT", worker_port.to_string())
            .env("LAB_PROJECT_URL", &project_url)
            .env("LAB_SUITE_URL", stage.github.clone_url(SUITE))
            .env("LAB_USER", USER)
            .env("LAB_PASSWORD", PASSWORD)
            .env("LAB_WORKER_PASSWORD", WORKER_PASSWORD)
            .env("LAB_GATE", lab.gate())
            .envs(switch.map(|name| (name, "1")));
        lab.spawn("master", master)?;
        wait_for("the Buildbot master to start", || lab.is_scheduling()).await?;
        lab.spawn(
            "worker",
            lab.command("buildbot-worker", &["start", "--nodaemon", "worker"])?,
        )?;

        let tip = stage.tip(PROJECT)?;
        let change = [
            ("revision", tip.as_str()),
            ("branch", MAIN),
            ("repository", &project_url),
            ("author", stage.neighbour.login()),
            ("comments", "The tip when the lab started"),
        ];
        lab.client
            .post(format!("{}change_hook/base", lab.url))
            .query(&change)
            .send()
            .await?
            .error_for_status()?;
        Ok(lab)
    }

    /// The master's address, with a trailing slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Forcing a build, or building one again, adds to this number.
    pub async fn build_requests(&self) -> Result<usize> {
        Ok(self.list("buildrequests", "buildrequests").await?.len())
    }

    fn command(&self, program: &str, args: &[&str]) -> Result<Command> {
        let programs = match self.release {
            Release::V3 => ".cache/buildbot/bin",
            Release::V4 => ".cache/buildbot4/bin",
        };
        let program = root().join(programs).join(program);
        ensure!(
            program.exists(),
            "Buildbot is not installed: run tests/setup/buildbot.sh"
        );
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(self.dir.path())
            .stdin(Stdio::null());
        // Without the user's environment, no proxy, git setting or make option reaches a build.
        command.env_clear().env("HOME", self.dir.path());
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "CXX"));
        Ok(command)
    }

    fn spawn(&self, name: &str, mut command: Command) -> Result<()> {
        // Twisted appends its own log to what was printed before it started.
        let log = self.log_of(name);
        let file = File::options().create(true).append(true).open(&log)?;
        let child = command.stdout(file.try_clone()?).stderr(file).spawn()?;
        self.daemons
            .lock()
            .expect("no holder panics")
            .push(Daemon { child, log });
        Ok(())
    }

    fn log_of(&self, daemon: &str) -> PathBuf {
        self.dir.path().join(daemon).join("twistd.log")
    }

    fn check_daemons(&self) -> Result<()> {
        for daemon in self.daemons.lock().expect("no holder panics").iter_mut() {
            if let Some(status) = daemon.child.try_wait()? {
                bail!(
                    "Buildbot ended ({status}):\n{}",
                    fs::read_to_string(&daemon.log)?
                );
            }
        }
        Ok(())
    }

    fn gate(&self) -> PathBuf {
        self.dir.path().join("gate")
    }

    /// By a rename, because the master would take a half-written file for an open gate.
    fn set_gate(&self, commit: &str) -> Result<()> {
        let next = self.gate().with_extension("next");
        fs::write(&next, commit)?;
        Ok(fs::rename(next, self.gate())?)
    }

    /// The list `kind` at `path` of the REST API.
    async fn list(&self, path: &str, kind: &str) -> Result<Vec<Value>> {
        let reply = self
            .client
            .get(format!("{}api/v2/{path}", self.url))
            .send()
            .await?;
        let mut reply: Value = reply.error_for_status()?.json().await?;
        Ok(serde_json::from_value(reply[kind].take())?)
    }

    /// The port opens before the schedulers listen, and a change sent in between starts no build.
    async fn is_scheduling(&self) -> Result<Option<()>> {
        self.check_daemons()?;
        let log = fs::read_to_string(self.log_of("master"))?;
        Ok(log.contains("BuildMaster is running").then_some(()))
    }

    async fn finished(&self, commit: &str) -> Result<Option<Vec<Outcome>>> {
        tokio::time::sleep(BETWEEN_QUERIES).await;
        self.check_daemons()?;
        let newest = "builds?complete=true&order=-buildid&limit=10&property=revision&property=got_revision&property=buildername";
        let builds = self.list(newest, "builds").await?;
        let mut outcomes = Vec::new();
        for builder in BUILDERS {
            let is_it = |build: &&Value| {
                let of = |name: &str| &build["properties"][name][0];
                of("buildername") == builder
                    && (of("revision") == commit || of("got_revision")["compiler"] == commit)
            };
            let Some(build) = builds.iter().find(is_it) else {
                return Ok(None);
            };
            let failure = if build["results"] == SUCCESS {
                None
            } else {
                Some(self.failure(build).await?)
            };
            outcomes.push(Outcome { builder, failure });
        }
        Ok(Some(outcomes))
    }

    async fn failure(&self, build: &Value) -> Result<Failure> {
        let steps = self
            .list(&format!("builds/{}/steps", build["buildid"]), "steps")
            .await?;
        let step = steps.iter().find(|step| step["results"] != SUCCESS);
        let step = step.with_context(|| format!("no step of this build failed: {build}"))?;
        let mut log = String::new();
        for part in self
            .list(&format!("steps/{}/logs", step["stepid"]), "logs")
            .await?
        {
            let raw = format!("{}api/v2/logs/{}/raw", self.url, part["logid"]);
            log += &self.client.get(raw).send().await?.text().await?;
        }
        Ok(Failure {
            step: serde_json::from_value(step["name"].clone())?,
            log,
        })
    }
}

impl Lab for BuildbotLab {
    async fn build_and_hold(&self, commit: &str) -> Result<Vec<Outcome>> {
        self.set_gate(commit)?;
        wait_for(&format!("Buildbot's builds of {commit}"), || {
            self.finished(commit)
        })
        .await
    }

    fn release(&self) -> Result<()> {
        self.set_gate("")
    }
}

/// A master or a worker, which is killed when this is dropped.
struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // An error means that it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn free_ports() -> Result<(u16, u16)> {
    let (first, second) = (
        TcpListener::bind("127.0.0.1:0")?,
        TcpListener::bind("127.0.0.1:0")?,
    );
    Ok((first.local_addr()?.port(), second.local_addr()?.port()))
}

async fn finish(command: Command) -> Result<()> {
    let output = tokio::process::Command::from(command).output().await?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(
        output.status.success(),
        "cannot set Buildbot up:\n{}",
        String::from_utf8_lossy(&printed)
    );
    Ok(())
}
