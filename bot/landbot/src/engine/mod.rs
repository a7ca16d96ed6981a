//! The loop around the decisions: read, decide, store, read again, write.
//!
//! It has four parts, each with its own fields, which share a [`Context`]. The [`Reader`] keeps the
//! facts fresh, the [`Decider`] runs the core and stores what it says, the [`Outbox`] makes the
//! writes, and the [`Publisher`] stores what the status page shows.

mod context;
mod decider;
mod health;
mod load;
mod logging;
mod outbox;
mod publisher;
mod reader;

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use landbot_core::{Span, Time, decide::Late, policy::Policies, record::Action};
use tokio::sync::Mutex;
use tracing::Instrument;

pub use self::health::Component;
use self::{
    context::Context,
    decider::Decider,
    outbox::{LatePull, Outbox},
    publisher::Publisher,
    reader::{Reader, Stale},
};
use crate::{
    ports::{Clock, Troubles},
    sources::Sources,
    store::Store,
};

/// How long what has ended still bears on decisions.
const MEMORY: Span = Span::hours(30 * 24);
/// How often the stored state is loaded again, which drops the outcomes that no longer matter.
const LOAD_EVERY: Span = Span::hours(24);

#[derive(Clone, Default)]
pub struct Settings {
    pub write_spacing: Span,
    /// Decide as usual, and only log each write.
    pub dry_run: bool,
    /// The status page, which has the rest of what is cut from a comment.
    pub public_url: Option<url::Url>,
}

pub struct Engine {
    cx: Context,
    reader: Reader,
    decider: Decider,
    outbox: Outbox,
    publisher: Publisher,
    /// The last turn failed. Its change may have been stored all the same, so the next loads the state again.
    has_failed: bool,
    next_load: Time,
    wake: Option<Time>,
}

/// How much a turn reads again before it decides.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// What webhooks say has changed.
    Hinted,
    Everything,
}

impl Engine {
    pub async fn start(
        sources: Sources,
        store: Store,
        clock: Arc<dyn Clock>,
        policies: Policies,
        settings: Settings,
    ) -> Result<Self> {
        let now = clock.now();
        let mut engine = Self {
            cx: Context::new(sources, store, clock, policies, settings),
            reader: Reader::default(),
            decider: Decider::default(),
            outbox: Outbox::default(),
            publisher: Publisher::default(),
            has_failed: false,
            next_load: now,
            wake: None,
        };
        engine.load_state().await?;
        load::builds(&mut engine.cx).await?;
        Ok(engine)
    }

    pub fn troubles(&self) -> Troubles {
        self.cx.health.troubles()
    }

    /// The lock that the engine holds from before a write until its outcome is stored. Whoever takes it
    /// can drop a running turn without cutting a write off.
    pub fn write_lock(&self) -> Arc<Mutex<()>> {
        self.outbox.write_lock()
    }

    /// When the next turn is due even if nothing happens.
    pub fn wake(&self) -> Option<Time> {
        self.wake
    }

    /// Takes the operator's policies as they now read. If they are broken, the last good ones stay.
    pub fn reload(&mut self, policies: Result<Policies>) {
        let cx = &mut self.cx;
        let policies = policies.and_then(|policies| {
            ensure!(
                policies.keys().eq(cx.base_policies.keys()),
                "the set of repositories has changed, which takes a restart"
            );
            Ok(policies)
        });
        let policies =
            policies.map_err(|error| anyhow!("{error:#}; the last good policies stay in force"));
        let policies = cx.health.report(Component::Policies, policies);
        let policies = policies.map(|it| cx.with_default_branches(it));
        if let Some(policies) = policies.filter(|it| *it != cx.base_policies) {
            tracing::info!("the policies have changed");
            cx.base_policies = policies;
            self.reader.expect_new_builders();
        }
    }

    /// Catches up with the outside and does all that is due. Only a failing database is an error:
    /// any other failure is noted in the troubles, and holds up only what depends on it.
    pub async fn turn(&mut self, reach: Reach) -> Result<()> {
        let had_failed = std::mem::replace(&mut self.has_failed, true);
        if had_failed || self.cx.now() >= self.next_load {
            self.load_state().await?;
        }
        // The hints that a failed turn took are gone.
        let reach = if had_failed { Reach::Everything } else { reach };
        if let Some(stale) = self.what_is_stale(reach).await? {
            self.decide_and_write(stale).await?;
            if reach == Reach::Everything {
                self.settle_late_pulls().await?;
            }
            if self.outbox.post_comments(&mut self.cx).await? {
                self.wake = Some(self.cx.now());
            }
            self.publisher.publish(&self.cx).await?;
        }
        self.has_failed = false;
        Ok(())
    }

    async fn load_state(&mut self) -> Result<()> {
        load::state(&mut self.cx).await?;
        self.decider.forget_earlier_decisions();
        self.next_load = self.cx.now() + LOAD_EVERY;
        Ok(())
    }

    /// What this turn must read again. `None` if no decision is due.
    async fn what_is_stale(&mut self, reach: Reach) -> Result<Option<Stale>> {
        let hinted = reader::take_hints(&mut self.cx).await?;
        self.decider.wake_reversals_of(&self.cx, &hinted.pulls);
        let commands = self.cx.store.pending_commands().await?;
        let has_command = commands.iter().any(|it| !self.decider.has_tried(it));
        let is_prompted = has_command || !hinted.pulls.is_empty() || !hinted.moved.is_empty();
        let is_due = reach == Reach::Everything
            || self.wake.is_some_and(|wake| wake <= self.cx.now())
            || !hinted.red.is_empty()
            || (is_prompted && !self.cx.is_short_of_quota());
        Ok(is_due.then_some(match reach {
            // A command is judged on fresh facts, and after any earlier one whose webhook was lost.
            _ if has_command => Stale::Everything,
            Reach::Everything => Stale::Polled(hinted.moved),
            Reach::Hinted => Stale::Parts {
                branches: hinted.moved,
                builds: hinted.red,
            },
        }))
    }

    /// Makes one write at a time, and decides again after each, until none is due.
    async fn decide_and_write(&mut self, mut stale: Stale) -> Result<()> {
        let cx = &mut self.cx;
        cx.known.facts.trim();
        cx.known.state.forget_before(MEMORY.before(cx.clock.now()));
        // A write that fails waits for the next turn.
        let mut tried = BTreeSet::new();
        let mut is_fresh = false;
        loop {
            self.reader.refresh(cx, stale).await?;
            self.outbox.settle_unanswered(cx).await?;
            let commands = self.reader.pending_commands(cx).await?;
            let wanted = self.decider.decide(cx, commands).await?;
            self.wake = wanted.wake;
            let mut due = self.outbox.select(cx, wanted.writes).into_iter();
            let next = due.find(|intent| !tried.contains(&intent.key));
            if !is_fresh && !next.as_ref().is_some_and(|it| it.action.is_urgent()) {
                self.outbox.acknowledge_commands(cx).await?;
            }
            let Some(intent) = next else { return Ok(()) };
            if outbox::needs_second_look(&intent.action) && !is_fresh && !cx.settings.dry_run {
                // The intent is stored. It is sent only if a second look at everything wants it too.
                self.outbox.wait_for_slot(cx).await;
                if let Action::Merge(squash) = &intent.action {
                    // Checks may have been set up since, and a merge must not go without them.
                    (cx.known.facts.checks_pulls)
                        .forget(|repo, has_checks| !has_checks && *repo == squash.pr.repo);
                }
                (stale, is_fresh) = (Stale::Everything, true);
                continue;
            }
            tried.insert(intent.key.clone());
            let span = logging::span_of_action(&cx.known.state, &intent.action);
            let moved = self.outbox.send(cx, &intent).instrument(span).await?;
            (stale, is_fresh) = (Stale::branches(moved), false);
        }
    }

    /// Adopts or closes each pull request that an unanswered request has opened after all.
    async fn settle_late_pulls(&mut self) -> Result<()> {
        let cx = &mut self.cx;
        let now = cx.now();
        for (key, proposal) in cx.store.doubted_proposals(now).await? {
            match outbox::find_late_pull(cx, &key, &proposal).await {
                None => {}
                Some(LatePull {
                    outcome,
                    verdict: Late::Wanted,
                }) => {
                    outbox::record(cx, &key, &Action::Open(proposal), outcome).await?;
                    cx.forget_github();
                    self.wake = Some(now);
                }
                Some(LatePull {
                    verdict: Late::Unwanted(mut decision),
                    ..
                }) => {
                    self.decider
                        .save(cx, &key, now, None, &mut decision)
                        .await?;
                    for intent in &decision.intents {
                        self.outbox.send(cx, intent).await?;
                    }
                }
            }
        }
        Ok(())
    }
}
