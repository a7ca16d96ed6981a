//! The world as the engine meets it: behind its traits, where each call takes time and may fail.

mod ci;
mod forge;
mod git;
mod rebuilder;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use landbot::{ports::Clock, store::Store};
use landbot_core::{Span, Time};
use tokio::sync::Notify;

use crate::world::{World, hooks::Delivery, orders::Order};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Service {
    /// The API and the git server, which take one token.
    GitHub,
    Buildbot,
    /// The local mirror.
    Disk,
}

#[derive(Clone, Copy)]
enum Fault {
    Error,
    Crash,
    Outage,
    Stall,
    /// Someone acts on a pull request at this very moment.
    Race,
}

/// The odds of each fault in a thousand, before the seed's harshness.
type Odds = [(u32, Fault); 5];

const fn odds(error: u32, crash: u32, outage: u32, stall: u32, race: u32) -> Odds {
    [
        (error, Fault::Error),
        (crash, Fault::Crash),
        (outage, Fault::Outage),
        (stall, Fault::Stall),
        (race, Fault::Race),
    ]
}

const BEFORE_A_READ: Odds = odds(12, 1, 1, 3, 2);
const BEFORE_A_WRITE: Odds = odds(50, 15, 3, 10, 10);
const AFTER_A_WRITE: Odds = odds(60, 25, 0, 10, 10);

#[derive(Clone)]
pub struct Outside {
    world: Arc<Mutex<World>>,
    /// Until when each service is down.
    outages: Arc<Mutex<BTreeMap<Service, Time>>>,
    store: Store,
    crash: Arc<Notify>,
}

impl Outside {
    pub fn new(world: World, store: Store) -> Self {
        Self {
            world: Arc::new(Mutex::new(world)),
            outages: Arc::default(),
            store,
            crash: Arc::default(),
        }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does the work of landbot's listener, which runs beside the engine.
    pub async fn deliver(&self) {
        let arrived = std::mem::take(&mut self.world().arrived);
        for delivery in arrived {
            let now = self.now();
            match delivery {
                // GitHub does not send a failed one again.
                Delivery::Webhook { id, hint, command } => {
                    let stored = self.store.receive(&id, &hint, command.as_ref(), now).await;
                    let mut world = self.world();
                    let is_it = |it: &&mut Order| {
                        command.as_ref().is_some_and(|said| said.id == it.said.id)
                    };
                    if let Some(order) = world.orders.iter_mut().find(is_it) {
                        order.was_given_unedited |= stored.is_ok();
                    }
                }
                Delivery::Chat(said) => {
                    let stored = self.store.add_commands(std::slice::from_ref(&said)).await;
                    let mut world = self.world();
                    let order = world.orders.iter_mut().find(|it| it.said.id == said.id);
                    order.expect("it was given").known = stored.is_ok().then_some(now);
                }
            }
        }
    }

    /// Runs `work` to its end, or drops it at the call where it crashes.
    pub async fn unless_it_crashes<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.crash.notified() => None,
            done = work => Some(done),
        }
    }

    /// Lets the time of half a call pass. Fails with what the service would say.
    async fn risk(&self, service: Service, odds: Odds, what: &str) -> Result<(), &'static str> {
        let Some(result) = self.roll(service, odds, what) else {
            self.crash.notify_waiters();
            return std::future::pending().await;
        };
        result
    }

    /// `None` for a crash.
    fn roll(&self, service: Service, odds: Odds, what: &str) -> Option<Result<(), &'static str>> {
        let mut world = self.world();
        let mut end = world.now + Duration::from_millis(world.dice.u64(20..200));
        let mut outages = self.outages.lock().unwrap_or_else(PoisonError::into_inner);
        let mut roll = world.dice.u32(..1000);
        let fault = odds.into_iter().find_map(|(odds, fault)| {
            let odds = odds * world.setup.harshness * u32::from(world.is_stormy);
            let is_it = roll < odds;
            roll = roll.saturating_sub(odds);
            is_it.then_some(fault)
        });
        let mut result = Ok(());
        match fault {
            Some(Fault::Crash) => {
                world.log(format!("CRASH at: {what}"));
                return None;
            }
            Some(Fault::Error) => result = Err("502 Bad Gateway"),
            Some(Fault::Outage) if service != Service::Disk => {
                let span = Span::seconds(world.dice.u64(5..300));
                outages.insert(service, world.now + span);
                world.count("expired tokens and outages");
            }
            Some(Fault::Stall) => end = end + Span::seconds(world.dice.u64(5..60)),
            Some(Fault::Race) => world.soon(0..1, World::meddle_somewhere),
            Some(Fault::Outage) | None => {}
        }
        if world.is_stormy && outages.get(&service).is_some_and(|it| *it > world.now) {
            result = Err(match service {
                Service::GitHub => "401 Bad credentials",
                Service::Buildbot | Service::Disk => "connection refused",
            });
        }
        if world.failing.iter().any(|start| what.starts_with(start)) {
            result = Err("500 Internal Server Error");
        }
        world.pass(end);
        let outcome = result.err().map(|why| format!(": {why}"));
        world.log(format!("  {what}{}", outcome.unwrap_or_default()));
        Some(result)
    }

    /// Reads never wait, so that those which the engine makes at once keep their order.
    async fn read<T>(
        &self,
        service: Service,
        what: impl AsRef<str>,
        answer: impl FnOnce(&mut World) -> T,
    ) -> Result<T> {
        let risked = self.risk(service, BEFORE_A_READ, what.as_ref()).await;
        let mut world = self.world();
        if let Err(why) = risked {
            world.count("reads that failed");
            return Err(anyhow!(why));
        }
        Ok(answer(&mut world))
    }

    async fn write<T>(&self, what: String, apply: impl FnOnce(&mut World) -> T) -> Result<T> {
        self.deliver().await;
        self.world().writes += 1;
        if let Err(why) = self
            .risk(Service::GitHub, BEFORE_A_WRITE, &format!("WRITE {what}"))
            .await
        {
            self.world().count("writes that failed");
            return Err(anyhow!(why));
        }
        let answer = apply(&mut self.world());
        let verb = what.split(' ').next().unwrap_or_default();
        if let Err(why) = self
            .risk(Service::GitHub, AFTER_A_WRITE, &format!("answer to {verb}"))
            .await
        {
            self.world().count("answers to writes lost");
            return Err(anyhow!(why));
        }
        Ok(answer)
    }
}

#[async_trait]
impl Clock for Outside {
    fn now(&self) -> Time {
        self.world().now
    }

    async fn sleep(&self, span: Span) {
        let end = self.now() + span;
        self.world().pass(end);
        self.deliver().await;
    }
}
