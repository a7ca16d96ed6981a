//! The service: connects the adapters to the engine, and runs it while this instance holds the lease.

mod instance;
mod lease;
mod loss;
mod readiness;
pub mod replay;
pub mod report;
mod wiring;

use std::{fs::File, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};

use self::{instance::Instance, readiness::Readiness};
use crate::{
    chat, ci,
    config::{Config, policies},
    engine::Settings,
    git::Mirrors,
    github::GitHub,
    ports::SystemClock,
    store::{Location, Store, TooNew},
    web::{self, Shared},
};

/// How long requests and the write in flight are waited for, once the service is told to stop.
const DRAIN: Duration = Duration::from_secs(20);
/// By then the process has ended, even in the middle of a computation.
const LATEST_EXIT: Duration = Duration::from_secs(28);

pub async fn serve(
    listener: TcpListener,
    config: &Config,
    dry_run: bool,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    let mut stop = Box::pin(stop);
    // The servers that a start depends on may hang.
    let (instance, _lock) = tokio::select! {
        started = start(config, dry_run) => started?,
        () = &mut stop => return Ok(()),
    };
    let shared = instance.shared.clone();
    let stopping = shared.stopping.clone();
    tracing::info!("listening on http://{}", listener.local_addr()?);
    let mut server = tokio::spawn(web::serve(listener, shared.clone(), chat::routes()));
    let reason = tokio::spawn(stop_when(stop, shared));

    let work = async {
        let _stop_all = stopping.drop_guard_ref();
        instance.run().await
    };
    let requests = async {
        let _stop_all = stopping.drop_guard_ref();
        let served = match stopping.run_until_cancelled(&mut server).await {
            Some(served) => served,
            None => timeout(DRAIN, server).await.unwrap_or(Ok(Ok(()))),
        };
        served?.context("the listener failed")
    };
    let (worked, served) = tokio::join!(work, requests);
    worked.and(served).and(reason.await?)
}

async fn start(config: &Config, dry_run: bool) -> Result<(Instance<'_>, File)> {
    let policies = policies::load(config)?;
    let github = Arc::new(GitHub::as_app(&config.github, policies.keys()).await?);
    ci::rebuilders(&config.rebuilds, &github)?;
    config.github.webhook_secret()?;
    for warning in policies
        .values()
        .flat_map(|policy| policies::warnings(policy, &policies))
    {
        tracing::warn!("{warning}");
    }

    let lock = lock(&config.data_dir)?;
    // Only `landbot serve` reads the environment, so that a demo never finds the real database.
    let database = match config.database.url {
        Some(_) => Location::of(config, dry_run)?,
        None => Location::in_data_dir(config, dry_run),
    };
    let shared = Shared::new(config, Store::open(&database).await?, Arc::new(SystemClock))?;
    tracing::info!("the database is {database}");

    let mirrors = config.data_dir.join("mirrors");
    loss::look_for_loss(&shared.store, &mirrors, dry_run).await?;
    let mirrors = Mirrors::new(mirrors, &config.github, github.clone(), None);
    let instance = Instance {
        config,
        policies: policies.into(),
        settings: Settings {
            write_spacing: config.timing.write_spacing,
            dry_run,
            public_url: config.web.public_url.clone(),
        },
        github,
        mirrors: Arc::new(mirrors),
        readiness: Readiness::new(shared.clone()),
        shared,
    };
    Ok((instance, lock))
}

fn lock(dir: &Path) -> Result<File> {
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
    Ok(lock)
}

/// Begins the drain at `stop`, or when a newer release has upgraded the database, which is an error.
async fn stop_when(stop: impl Future<Output = ()>, shared: Arc<Shared>) -> Result<()> {
    let outdated = async {
        loop {
            sleep(
                shared
                    .config
                    .database
                    .lease
                    .duration()
                    .min(Duration::from_secs(5)),
            )
            .await;
            match shared.store.ensure_known().await {
                Err(error) if error.is::<TooNew>() => break error,
                _ => {}
            }
        }
    };
    let reason = tokio::select! {
        () = stop => Ok(()),
        () = shared.stopping.cancelled() => Ok(()),
        error = outdated => Err(error.context("another instance has upgraded the database")),
    };
    tracing::info!("stopping");
    shared.stopping.cancel();
    // What is cut off was stored as an intent, and the next leader settles it.
    std::thread::spawn(|| {
        std::thread::sleep(LATEST_EXIT);
        std::process::exit(1)
    });
    reason
}

/// A database that has stopped answering leaves its connections open.
async fn answer<T>(within: Duration, query: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(within, query)
        .await
        .map_err(|_| anyhow!("it does not answer"))?
}
