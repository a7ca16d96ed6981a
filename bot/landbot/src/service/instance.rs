//! One instance's life: it stands by until it gets the lease, then runs an engine until it loses it.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, atomic::Ordering},
    time::Duration,
};

use anyhow::Result;
use futures_util::future::join_all;
use landbot_core::{
    Span,
    policy::{Policies, Policy},
};
use tokio::{sync::Notify, time::sleep};

use super::{DRAIN, Readiness, answer, lease::LeaseGuard};
use crate::{
    chat, ci,
    config::{Config, policies},
    engine::{Engine, Reach, Settings},
    git::Mirrors,
    github::GitHub,
    sources::{Sources, Tasks},
    store::Store,
    web::Shared,
};

/// How often an instance that stands by asks for the lease.
const ASK_EVERY: Duration = Duration::from_millis(500);
/// How often the leader looks for what another instance has stored.
const LISTEN_EVERY: Duration = Duration::from_millis(200);
/// Turns start at least this far apart, so a burst of webhooks is taken in a few writes and not one each.
const GATHER: Duration = Duration::from_millis(100);
const WARM_EVERY: Duration = Duration::from_secs(600);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
/// A read or a write that outlasts a poll is a trouble. These are the least and the most time that it gets.
const LATE: (Span, Span) = (Span::seconds(10), Span::seconds(30));
/// After a turn that failed. It doubles, up to the poll.
const FIRST_RETRY: u64 = 1;

pub(super) struct Instance<'a> {
    pub config: &'a Config,
    /// The last good ones, which an engine starts with.
    pub policies: Mutex<Policies>,
    pub settings: Settings,
    pub github: Arc<GitHub>,
    pub mirrors: Arc<Mirrors>,
    pub shared: Arc<Shared>,
    pub readiness: Readiness,
}

impl Instance<'_> {
    /// Until it is told to stop.
    pub async fn run(&self) -> Result<()> {
        let holder = format!("{:016x}", getrandom::u64().map_err(anyhow::Error::msg)?);
        while let Some(guard) = self
            .shared
            .stopping
            .run_until_cancelled(self.stand_by(&holder))
            .await
        {
            match self.settings.dry_run {
                true => tracing::info!("this instance holds the lease of a dry run"),
                false => tracing::info!("this instance holds the lease, and writes"),
            }
            self.shared.is_leader.store(true, Ordering::Relaxed);
            let led = guard.term.during(self.lead(&guard)).await;
            self.shared.is_leader.store(false, Ordering::Relaxed);
            match led {
                Some(Ok(Drained::Wholly)) => guard.give_up().await,
                // The lease is left to run out, which gives that write time to arrive.
                Some(Ok(Drained::ButForAWrite)) => {
                    tracing::warn!("a write is unanswered; the next leader looks for its effect");
                }
                Some(Err(error)) => {
                    tracing::error!("cannot start: {error:#}");
                    self.readiness.note_engine(false);
                    guard.give_up().await;
                    self.shared
                        .stopping
                        .run_until_cancelled(sleep(self.config.database.lease.duration()))
                        .await;
                }
                None => tracing::warn!("lost the lease"),
            }
        }
        Ok(())
    }

    async fn stand_by(&self, holder: &str) -> LeaseGuard {
        let (lease, waiting) = (self.config.database.lease, Notify::new());
        let ask = async {
            let mut has_said = false;
            loop {
                let taken = LeaseGuard::take(&self.shared.store, holder, lease, &self.readiness);
                match self
                    .readiness
                    .note_database(answer(lease.duration(), taken).await)
                {
                    Some(Some(guard)) => return guard,
                    Some(None) if !has_said => {
                        tracing::info!("another instance holds the lease; this one stands by");
                        self.readiness.note_engine(true);
                        waiting.notify_one();
                        has_said = true;
                    }
                    _ => {}
                }
                sleep(ASK_EVERY).await;
            }
        };
        let warm = async {
            waiting.notified().await;
            self.keep_mirrors_warm().await
        };
        tokio::select! {
            guard = ask => guard,
            never = warm => never,
            never = self.follow_policies() => never,
        }
    }

    fn policies(&self) -> MutexGuard<'_, Policies> {
        self.policies.lock().expect("no panic under the lock")
    }

    /// Reads the files again, and keeps them as an engine would.
    fn load_policies(&self) -> Result<Policies> {
        let (loaded, mut kept) = (policies::load_again(self.config)?, self.policies());
        kept.extend(loaded.clone());
        Ok(loaded)
    }

    /// So that a takeover with a broken file does not bring back the policies of the start.
    async fn follow_policies(&self) -> ! {
        loop {
            let before = self.policies().clone();
            if self.load_policies().is_ok() && *self.policies() != before {
                tracing::info!("the policies have changed");
            }
            sleep(self.config.timing.poll.duration()).await;
        }
    }

    /// So that a takeover does not begin with a clone.
    async fn keep_mirrors_warm(&self) -> ! {
        loop {
            let mut policies = self.policies().clone();
            if let Err(error) = self.github.name_default_branches(&mut policies).await {
                tracing::warn!("{error:#}");
            }
            let branches = Vec::from_iter(policies.values().map(Policy::watched));
            let fetches = branches.iter().map(async |branch| {
                if let Err(error) = self.mirrors.fetch(branch).await {
                    tracing::warn!("mirror of {}: {error:#}", branch.repo);
                }
            });
            join_all(fetches).await;
            sleep(WARM_EVERY).await;
        }
    }

    /// With a new engine, because all that an earlier one knew may have changed under another leader.
    async fn lead(&self, guard: &LeaseGuard) -> Result<Drained> {
        let (store, late) = (&guard.store, self.config.timing.poll.clamp(LATE.0, LATE.1));
        let tasks = Tasks::in_background(late, guard.for_tasks());
        let sources = Sources::on_github(self.github.clone(), Some(self.mirrors.clone()))
            .with_rebuilders(ci::rebuilders(&self.config.rebuilds, &self.github)?)
            .with_tasks(tasks.clone());
        let policies = self.policies().clone();
        let start = Engine::start(
            sources,
            store.clone(),
            self.shared.clock.clone(),
            policies,
            self.settings.clone(),
        );
        let Some(engine) = self
            .shared
            .stopping
            .run_until_cancelled(start)
            .await
            .transpose()?
        else {
            return Ok(Drained::Wholly);
        };
        let write_lock = engine.write_lock();
        let drain = async {
            self.shared.stopping.cancelled().await;
            match tokio::time::timeout(DRAIN, write_lock.write()).await {
                Ok(_) => Drained::Wholly,
                Err(_) => Drained::ButForAWrite,
            }
        };
        let beside = async {
            tokio::join!(
                chat::keep_posting(self.shared.clone(), store.clone()),
                self.listen(),
                self.keep_pruning(store)
            );
            std::future::pending().await
        };
        tokio::select! {
            biased;
            drained = drain => Ok(drained),
            never = self.keep_turning(engine, &tasks) => never,
            never = beside => never,
        }
    }

    async fn keep_turning(&self, mut engine: Engine, tasks: &Tasks) -> ! {
        let (clock, poll) = (&self.shared.clock, self.config.timing.poll);
        let (mut next_poll, mut retry) = (clock.steady(), FIRST_RETRY);
        let mut has_caught_up = false;
        loop {
            let reach = if clock.steady() >= next_poll {
                engine.reload(self.load_policies());
                Reach::Everything
            } else {
                Reach::Hinted
            };
            let gathered = sleep(GATHER);
            let turned = engine.turn(reach).await;
            if reach == Reach::Everything {
                next_poll = clock.steady() + poll;
            }
            has_caught_up |= engine.has_caught_up();
            if has_caught_up || turned.is_err() {
                self.readiness.note_engine(turned.is_ok());
            }
            if let Err(error) = turned {
                tracing::error!("the database cannot be used, so nothing is written: {error:#}");
                let rest = Span::seconds(retry).min(poll);
                retry = 2 * rest.duration().as_secs().max(FIRST_RETRY);
                clock.sleep(rest).await;
                next_poll = clock.steady();
                continue;
            }
            retry = FIRST_RETRY;
            gathered.await;
            let to_poll = Span::between(clock.steady(), next_poll);
            let to_wake = engine.wake().map(|wake| Span::between(clock.now(), wake));
            tokio::select! {
                () = self.shared.arrivals.notified() => {}
                () = tasks.news() => {}
                () = clock.sleep(to_wake.unwrap_or(to_poll).min(to_poll)) => {}
            }
        }
    }

    /// Tells the engine of deliveries and commands that other instances took.
    async fn listen(&self) {
        let mut heard = BTreeSet::new();
        while self.shared.store.is_shared() {
            if let Ok(waiting) = self.shared.store.waiting().await {
                if !waiting.is_subset(&heard) {
                    self.shared.arrivals.notify_one();
                }
                heard = waiting;
            }
            sleep(LISTEN_EVERY).await;
        }
    }

    async fn keep_pruning(&self, store: &Store) {
        loop {
            match store
                .prune(self.config.database.retention, self.shared.clock.now())
                .await
            {
                Ok(0) => {}
                Ok(rows) => {
                    tracing::info!("pruned {rows} old builds, deliveries and chat messages")
                }
                Err(error) => tracing::warn!("cannot prune: {error:#}"),
            }
            sleep(PRUNE_EVERY).await;
        }
    }
}

/// How much was finished when the engine was stopped.
enum Drained {
    Wholly,
    ButForAWrite,
}
