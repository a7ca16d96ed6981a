//! The loop around the decisions: read, decide, store, read again, write.
//!
//! It has four parts, each with its own fields, which share a [`Context`]. The [`Reader`] keeps the
//! facts fresh, the [`Decider`] runs the core and stores what it says, the [`Outbox`] makes the
//! writes, and the [`Publisher`] stores what the status page shows.
//!
//! Each read and write of the outside is a task, which a turn waits for only briefly.

mod context;
mod decider;
mod health;
mod load;
mod logging;
mod outbox;
mod page_reader;
mod privacy;
mod publisher;
mod reader;
pub mod receipt;
mod rereads;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use landbot_core::{
    Span, Time,
    command::CommandMessage,
    decide::{self, Late},
    policy::Policies,
    record::{Action, Intent, Subject},
};
use tokio::sync::RwLock;
use tracing::Instrument;

pub use self::health::Component;
use self::{
    context::Context,
    decider::Decider,
    outbox::{HeadStart, LatePull, Outbox},
    page_reader::PageReader,
    privacy::Privacy,
    publisher::Publisher,
    reader::{Freshness, Inputs, Looker, Order, Reader},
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
    /// `None` if nobody can see a status page.
    page_reader: Option<PageReader>,
    /// Those that are new or have changed, and are yet to be taken.
    next_policies: Policies,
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
        let mut engine = Self {
            next_load: clock.steady(),
            cx: Context::new(sources, store, clock, settings),
            reader: Reader::default(),
            decider: Decider::default(),
            outbox: Outbox::default(),
            publisher: Publisher::default(),
            page_reader: Some(PageReader::default()),
            next_policies: policies,
            has_failed: false,
            wake: None,
        };
        engine.cx.privacy = Privacy::of(engine.cx.store.snapshot().await?);
        engine.take_policies().await?;
        engine.load_state().await?;
        Ok(engine)
    }

    /// Spares the reads that only the status page needs.
    pub fn forgo_pages(&mut self) {
        self.page_reader = None;
    }

    pub fn troubles(&self) -> Troubles {
        self.cx.health.troubles(|_| true)
    }

    /// The lock that each write shares from before it is sent until its outcome is stored. Whoever takes it
    /// for writing can drop the engine without cutting a write off.
    pub fn write_lock(&self) -> Arc<RwLock<()>> {
        self.outbox.write_lock()
    }

    /// When the next turn is due even if nothing happens. One is also due at [`Tasks::news`].
    ///
    /// [`Tasks::news`]: crate::sources::Tasks::news
    pub fn wake(&self) -> Option<Time> {
        self.wake
    }

    /// Whether all that it watches has been read once, or has been found to be in trouble.
    pub fn has_caught_up(&self) -> bool {
        self.reader.has_caught_up()
    }

    /// Takes the operator's policies as they now read, from the next turn on. If they are broken, the last
    /// good ones stay. So does that of a repository which they no longer name: its file may only be
    /// missing for a moment, and its open work would be ended.
    pub fn reload(&mut self, policies: Result<Policies>) {
        let cx = &mut self.cx;
        let kept = |error| anyhow!("{error:#}; the last good policies stay in force");
        let reloaded = policies.map_err(kept).and_then(|policies| {
            let gone = cx
                .base_policies
                .keys()
                .find(|it| !policies.contains_key(it));
            let gone = gone
                .map(|it| anyhow!("{it} is no longer named; landbot works on it until a restart"));
            self.next_policies = cx.with_default_branches(policies);
            (self.next_policies).retain(|repo, it| cx.base_policies.get(repo) != Some(it));
            gone.map_or(Ok(()), Err)
        });
        cx.health.report(Component::Policies, reloaded);
        if !self.next_policies.is_empty() {
            tracing::info!("the policies have changed");
        }
    }

    /// Catches up with the outside and does all that is due. Only a failing database is an error:
    /// any other failure is noted in the troubles, and holds up only what depends on it.
    pub async fn turn(&mut self, reach: Reach) -> Result<()> {
        let had_failed = std::mem::replace(&mut self.has_failed, true);
        if had_failed || self.cx.steady() >= self.next_load {
            self.load_state().await?;
        }
        self.take_policies().await?;
        // The hints that a failed turn took are gone.
        let reach = if had_failed { Reach::Everything } else { reach };
        let has_news = self.cx.sources.tasks.take_news();
        let is_prompted = self.is_prompted(reach).await?;
        // The end of a task begins no round, or two that keep failing would start each other without rest.
        if is_prompted {
            self.cx.known.fetches.forget_failures();
            self.outbox.begin_round();
        }
        if reach == Reach::Everything {
            self.reader.poll(&mut self.cx);
        }
        if is_prompted || has_news {
            let waiting = self.decide_and_write().await?;
            if reach == Reach::Everything {
                self.settle_late_pulls().await?;
            }
            if self.outbox.post_comments(&mut self.cx).await? {
                self.wake = Some(self.cx.now());
            }
            if let Some(page_reader) = &mut self.page_reader {
                page_reader.store_diffs(&self.cx).await?;
                if reach == Reach::Everything {
                    page_reader.read_steps(&mut self.cx).await;
                }
            }
            self.publisher.publish(&self.cx, &waiting).await?;
        }
        self.has_failed = false;
        Ok(())
    }

    async fn take_policies(&mut self) -> Result<()> {
        for policy in self.next_policies.values() {
            self.reader.watch(&mut self.cx, policy.clone()).await?;
        }
        self.next_policies.clear();
        Ok(())
    }

    async fn load_state(&mut self) -> Result<()> {
        load::state(&mut self.cx).await?;
        self.decider.forget_earlier_decisions();
        self.next_load = self.cx.steady() + LOAD_EVERY;
        Ok(())
    }

    /// Takes the webhooks. Returns whether a poll, a time, a webhook or a command makes a decision due.
    async fn is_prompted(&mut self, reach: Reach) -> Result<bool> {
        let hinted = self.reader.take_hints(&mut self.cx).await?;
        self.decider.wake_reversals_of(&self.cx, &hinted.pulls);
        let commands = self.cx.store.pending_commands().await?;
        let has_command = commands.iter().any(|it| !self.decider.has_tried(it));
        let can_wait = has_command || !hinted.pulls.is_empty() || !hinted.moved.is_empty();
        Ok(reach == Reach::Everything
            || self.wake.is_some_and(|wake| wake <= self.cx.now())
            || !hinted.red.is_empty()
            || !hinted.private.is_empty()
            || (can_wait && !self.cx.is_short_of_quota()))
    }

    /// Makes one write at a time, and decides again after each, until none is due. Returns the commands
    /// that are still to be applied.
    async fn decide_and_write(&mut self) -> Result<Vec<CommandMessage>> {
        let (cx, reader) = (&mut self.cx, &mut self.reader);
        cx.known.facts.trim();
        cx.known.state.forget_before(MEMORY.before(cx.clock.now()));
        reader.age_looks(cx);
        // Like a look, it lasts only until the turn ends or a write is made.
        let mut head_start = None;
        loop {
            for repo in self.outbox.collect(cx).await? {
                reader.expect_move(&repo);
            }
            let (mut commands, changed) = reader.catch_up(cx).await?;
            self.decider.wake_reversals_of(cx, &changed);
            self.publisher.publish_privacy(cx).await?;
            self.outbox.settle_unanswered(cx).await?;
            let Some(wanted) = self.decider.decide(cx, reader, &commands).await? else {
                continue;
            };
            self.wake = wanted.wake;
            let mut due = self.outbox.select(cx, wanted.writes).into_iter();
            let next = due.find_map(|(subject, intent)| {
                let look = second_look(cx, &subject, &intent);
                let freshness = look
                    .as_ref()
                    .map(|(it, inputs)| reader.freshness(it, inputs));
                let look = look.filter(|_| freshness == Some(Freshness::Stale));
                let can_wait = freshness != Some(Freshness::Fresh) && !intent.action.is_urgent();
                (freshness != Some(Freshness::Waiting)).then_some((subject, intent, look, can_wait))
            });
            if next.as_ref().is_none_or(|(.., can_wait)| *can_wait) {
                self.outbox.acknowledge_commands(cx).await?;
            }
            match next {
                // A new plan may name a repository that the pages know nothing of.
                None if reader.follow_visibilities(cx) => {}
                None => {
                    commands.retain(|it| self.decider.has_tried(it));
                    return Ok(commands);
                }
                // The intent is stored. It is sent only if it is wanted again after a second look.
                Some((_, intent, Some((looker, inputs)), _)) => {
                    self.outbox.wait_for_slot(cx).await;
                    let order = match &intent.action {
                        // Unlike a merge, an opening can be undone, so slightly older facts will do.
                        Action::Open(proposal) => {
                            head_start = Some(HeadStart::of(cx, proposal).await);
                            Order::BesideFeeds
                        }
                        Action::Close { .. } => Order::AfterFeeds,
                        merge => {
                            // Checks may have been set up since, and a merge must not go without them.
                            (cx.known.facts.checks_pulls)
                                .forget(|repo, has_checks| !has_checks && repo == merge.repo());
                            Order::AfterFeeds
                        }
                    };
                    reader.look(&looker, inputs, order);
                }
                Some((subject, intent, None, _)) => {
                    let span = logging::span_of_action(&cx.known.state, &intent.action);
                    let sent = self
                        .outbox
                        .send(cx, Some(subject), &intent, head_start.take());
                    if let Some(moved) = sent.instrument(span).await? {
                        reader.expect_move(&moved);
                    }
                    reader.age_looks(cx);
                }
            }
        }
    }

    /// Adopts or closes each pull request that an unanswered request has opened after all.
    async fn settle_late_pulls(&mut self) -> Result<()> {
        let cx = &mut self.cx;
        let now = cx.now();
        for (key, proposal) in cx.store.doubted_proposals(now).await? {
            match self.outbox.find_late_pull(cx, &key, &proposal).await {
                None => {}
                Some(LatePull {
                    outcome,
                    verdict: Late::Wanted,
                }) => {
                    cx.forget_github(&[proposal.onto.repo.clone()].into());
                    outbox::record(cx, &key, &Action::Open(proposal), outcome).await?;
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
                        self.outbox.send(cx, None, intent, None).await?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// What is read again before `intent` is sent, if anything is: every repository that its decision reads.
fn second_look(cx: &Context, subject: &Subject, intent: &Intent) -> Option<(Looker, Inputs)> {
    (outbox::needs_second_look(&intent.action) && !cx.settings.dry_run).then(|| {
        let world = cx.known.world(cx.now());
        let mut read = decide::inputs(world, |world| decide::decide(world, subject));
        read.insert(reader::comments_of(intent.action.repo()));
        (
            Looker::Write(intent.key.clone()),
            reader::all_around(cx, &read),
        )
    })
}
