//! `landbot serve`.

use std::{
    fs::File,
    sync::{Arc, atomic::Ordering},
};

use anyhow::{Context, Result, anyhow};
use landbot_core::Span;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    clock::SystemClock,
    config::Config,
    engine::{Engine, Reach, Settings},
    git::Mirrors,
    github::GitHub,
    policies,
    rebuild::Rebuilders,
    sources::Sources,
    store::Store,
    web::{self, Shared},
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Decide as usual, but only log each write. This keeps a database of its own
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(args: Args, mut config: Config) -> Result<()> {
    // A dry run leaves Discord alone. Otherwise a missing token is told now, not at the first incident.
    config.discord = config.discord.filter(|_| !args.dry_run);
    config.discord.as_ref().map(|it| it.token()).transpose()?;
    let listener = TcpListener::bind(config.listen).await;
    let listener = listener.map_err(|error| {
        anyhow!(
            "cannot listen on {}: {error}; set `listen` to a free address",
            config.listen
        )
    })?;
    serve(listener, &config, args.dry_run, stop_signal()?).await
}

/// Ends at SIGTERM or Ctrl-C.
pub(super) fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub(super) async fn serve(
    listener: TcpListener,
    config: &Config,
    dry_run: bool,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let policies = policies::load(config)?;
    let github = Arc::new(GitHub::as_app(&config.github, policies.keys()).await?);
    let rebuilders = Rebuilders::new(&config.rebuilds, &github)?;
    config.github.webhook_secret()?;
    for warning in policies
        .values()
        .flat_map(|policy| policies::warnings(policy, &policies))
    {
        tracing::warn!("{warning}");
    }

    let dir = &config.data_dir;
    let lock = std::fs::create_dir_all(dir).and_then(|()| File::create(dir.join("lock")));
    let lock = lock.map_err(|error| {
        anyhow!(
            "cannot write to {}: {error}; set `data_dir` to a directory of landbot's own",
            dir.display()
        )
    })?;
    lock.try_lock().map_err(|_| {
        anyhow!(
            "another landbot is using {}; stop it, or set another `data_dir`",
            dir.display()
        )
    })?;
    let store =
        Store::open_sqlite(&dir.join(if dry_run { "dry-run.db" } else { "landbot.db" })).await?;

    let clock = Arc::new(SystemClock);
    let mirrors = Mirrors::new(dir.join("mirrors"), &config.github, github.clone(), None);
    let settings = Settings {
        write_spacing: config.timing.write_spacing,
        dry_run,
        public_url: config.web.public_url.clone(),
    };
    let engine = Engine::start(
        Sources::on_github(github, Some(Arc::new(mirrors))).with_rebuilders(rebuilders),
        store.clone(),
        clock.clone(),
        policies,
        settings,
    )
    .await?;
    let shared = Shared::new(config, store, clock)?;
    shared.is_leader.store(true, Ordering::Relaxed);
    tracing::info!("listening on http://{}", listener.local_addr()?);
    let server = tokio::spawn(web::serve(listener, shared.clone()));

    // The engine may be cut off anywhere: what it was about to write is stored, and is settled at the next start.
    tokio::select! {
        () = keep_turning(engine, &shared, config) => Ok(()),
        () = crate::chat::keep_posting(shared.clone()) => Ok(()),
        served = server => served?.context("the listener failed"),
        () = stop => Ok(()),
    }
}

async fn keep_turning(mut engine: Engine, shared: &Shared, config: &Config) {
    let clock = &shared.clock;
    let mut next_poll = clock.now();
    loop {
        let reach = if clock.now() >= next_poll {
            Reach::Everything
        } else {
            Reach::Hinted
        };
        if reach == Reach::Everything {
            engine.reload(policies::load(config));
        }
        let turned = engine.turn(reach).await;
        if reach == Reach::Everything {
            next_poll = clock.now() + config.timing.poll;
        }
        shared.is_ready.store(turned.is_ok(), Ordering::Relaxed);
        let wake = turned
            .inspect_err(|error| tracing::error!("{error:#}"))
            .ok()
            .and(engine.wake());
        tokio::select! {
            () = shared.arrivals.notified() => {}
            () = clock.sleep(Span::between(clock.now(), wake.map_or(next_poll, |wake| wake.min(next_poll)))) => {}
        }
    }
}
