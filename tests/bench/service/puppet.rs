//! The service in a process of its own, on a clock that the benchmark moves.
//!
//! The process prints a line whenever it waits, with the time that it waits for, and reads back the
//! time that it is.

use std::{
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use landbot::{
    config::{Config, policies},
    engine::{Component, Engine, Reach, Settings},
    git::Mirrors,
    github::GitHub,
    ports::Clock,
    sources::Sources,
    store::Store,
    web::{self, Shared},
};
use landbot_core::{Span, Time};
use landbot_sandbox::Sandbox;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout},
};

use super::stage::Stage;

/// The name under which the benchmark runs itself as the service.
pub const ROLE: &str = "puppet";

pub struct Puppet {
    child: Child,
    told: ChildStdin,
    says: Lines<BufReader<ChildStdout>>,
}

pub fn advance_to(github: &Sandbox, time: Time) {
    github.advance(Span::between(github.now(), time).duration());
}

impl Puppet {
    pub fn spawn(stage: &Stage, config: &Path) -> Result<Self> {
        let mut command = stage.command(&std::env::current_exe()?);
        command.arg(ROLE).arg(config);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        Ok(Self {
            told: child.stdin.take().context("no pipe")?,
            says: BufReader::new(child.stdout.take().context("no pipe")?).lines(),
            child,
        })
    }

    pub fn id(&self) -> Result<u32> {
        self.child.id().context("the service has ended")
    }

    /// Lets it do all that is due. Returns when it wants its next turn.
    pub async fn turn(&mut self, github: &Sandbox) -> Result<Time> {
        loop {
            let now = format!("{}\n", github.now().to_rfc3339());
            self.told.write_all(now.as_bytes()).await?;
            let line = self.says.next_line().await?;
            match line.context("the service has ended")?.split_once(' ') {
                Some(("idle", until)) => return Ok(until.parse()?),
                Some(("busy", until)) => advance_to(github, until.parse()?),
                other => bail!("the service said {other:?}"),
            }
        }
    }
}

#[derive(Default)]
struct Told(Mutex<Time>);

impl Told {
    fn listen(&self) {
        let mut line = String::new();
        let read = std::io::stdin().read_line(&mut line);
        match read.ok().and_then(|_| line.trim().parse().ok()) {
            Some(now) => *self.0.lock().expect("no panic under the lock") = now,
            None => std::process::exit(0),
        }
    }

    fn wait(&self, how: &str, until: Time) {
        println!("{how} {}", until.to_rfc3339());
        self.listen();
    }
}

#[async_trait]
impl Clock for Told {
    fn now(&self) -> Time {
        *self.0.lock().expect("no panic under the lock")
    }

    async fn sleep(&self, span: Span) {
        self.wait("busy", self.now() + span);
    }
}

/// What `landbot serve` does, but for the clock. Any trouble ends the benchmark, but for a
/// quota that runs low: the table shows that.
pub async fn play(config: &Path) -> Result<()> {
    let clock = Arc::new(Told::default());
    clock.listen();
    let config = Config::load(Some(config))?;
    let policies = policies::load(&config)?;
    let github = GitHub::as_app(&config.github, policies.keys()).await?;
    let github = Arc::new(github.with_clock(clock.clone()));
    std::fs::create_dir_all(&config.data_dir)?;
    let store = Store::open_sqlite(&config.data_dir.join("landbot.db")).await?;
    let mirrors = config.data_dir.join("mirrors");
    let mirrors = Mirrors::new(mirrors, &config.github, github.clone(), None);
    let settings = Settings {
        write_spacing: config.timing.write_spacing,
        ..Settings::default()
    };
    let sources = Sources::on_github(github, Some(Arc::new(mirrors)));
    let mut engine =
        Engine::start(sources, store.clone(), clock.clone(), policies, settings).await?;
    let listener = tokio::net::TcpListener::bind(config.listen).await?;
    let shared = Shared::new(&config, store, clock.clone())?;
    tokio::spawn(web::serve(listener, shared, web::Routes::new()));

    let mut next_poll = clock.now();
    loop {
        if clock.now() >= next_poll {
            engine.reload(policies::load(&config));
            engine.turn(Reach::Everything).await?;
            next_poll = clock.now() + config.timing.poll;
        } else {
            engine.turn(Reach::Hinted).await?;
        }
        let mut troubles = engine.troubles();
        let low = troubles.remove(&Component::RateLimit.to_string());
        if !troubles.is_empty() {
            bail!("{troubles:#?}\n{}", low.unwrap_or_default());
        }
        let wake = engine.wake().map_or(next_poll, |wake| wake.min(next_poll));
        clock.wait("idle", wake);
    }
}
