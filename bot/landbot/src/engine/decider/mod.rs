//! Runs the core's decisions, and stores each with the writes that it intends.

mod commands;
mod save;

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
};

use anyhow::Result;
use landbot_core::{
    Fetch, PrRef, Time, World,
    command::{self, Command, CommandMessage},
    decide,
    model::Target,
    record::{Decision, Intent, Subject},
    world::Unread,
};
use tracing::Instrument;

use self::{commands::Applying, save::StoredNotes};
use super::{
    context::Context, health::Component, logging, outbox::needs_second_look, reader::Reader,
};
use crate::store::keys;

/// One decision can change another's facts. A longer chain than this goes on at the next turn.
const MOST_ROUNDS: usize = 6;

#[derive(Default)]
pub(super) struct Decider {
    /// The subjects that no push or red build makes urgent, each with when its decision changes by itself.
    /// A turn for a webhook passes over them.
    dormant: BTreeMap<Subject, Option<Time>>,
    /// The [`Context::generation`] of the facts that those were decided on.
    generation: u64,
    notes: StoredNotes,
    /// The commands that could not be applied, each with when it was first tried, by the steady clock.
    failed_commands: BTreeMap<String, Time>,
}

/// What the decisions want done.
pub(super) struct Wanted {
    pub writes: Vec<WantedWrite>,
    /// When a decision will change even if nothing happens.
    pub wake: Option<Time>,
}

pub(super) struct WantedWrite {
    pub subject: Subject,
    pub intent: Intent,
    /// Something unread that could stop it, which it has to wait for.
    pub blocker: Option<Unread>,
    /// That is in trouble, and not just on its way.
    pub is_stuck: bool,
}

/// `None` for a subject that could not be decided.
type Decided = BTreeMap<Subject, Option<Decision>>;

impl Decider {
    /// The state has been loaded again, and may differ from what was last decided and stored.
    pub fn forget_earlier_decisions(&mut self) {
        self.notes.clear();
        self.dormant.clear();
    }

    pub fn has_tried(&self, command: &CommandMessage) -> bool {
        self.failed_commands.contains_key(&command.id)
    }

    /// Has the reversals that follow any of `changed` decided at the next turn.
    pub fn wake_reversals_of(&mut self, cx: &Context, changed: &BTreeSet<PrRef>) {
        self.dormant.retain(|subject, _| match subject {
            Subject::Reversal(commit) => (cx.known.state.reversals.get(commit))
                .is_some_and(|it| !it.pulls().any(|pr| changed.contains(pr))),
            Subject::Incident(_) | Subject::Landing(_) => true,
        });
    }

    /// Applies `commands`, and decides all that is due. `None` if the reader has to catch up first.
    pub async fn decide(
        &mut self,
        cx: &mut Context,
        reader: &mut Reader,
        commands: &[CommandMessage],
    ) -> Result<Option<Wanted>> {
        let now = cx.now();
        if std::mem::replace(&mut self.generation, cx.generation) != cx.generation {
            self.dormant.clear();
        }
        let mut unread = &cx.unread | &cx.known.awaited;
        let mut applying = Applying::new(reader, now);
        // A build that has joined an incident stays in it, so mutes go before builds. The rest may be about those builds.
        let is_mute = |it: &&CommandMessage| {
            matches!(command::parse(&it.text), Some(Ok(Command::Mute { .. })))
        };
        let (mutes, commands) = commands.iter().partition(is_mute);
        if self
            .apply_commands(cx, mutes, &mut applying)
            .await?
            .is_break()
        {
            return Ok(None);
        }
        for repo in cx.repos() {
            let (component, key) = (Component::News(repo.clone()), keys::news(&repo));
            let news = |world: World<'_>| decide::news(world, &repo);
            if applying.unapplied.contains(&Target::Repo(repo.clone()))
                || (self.run(cx, component, &key, now, news).await?).is_none()
            {
                unread.insert(Unread::News(repo));
            }
        }
        if self
            .apply_commands(cx, commands, &mut applying)
            .await?
            .is_break()
        {
            return Ok(None);
        }
        unread.extend(applying.unapplied.into_iter().map(Unread::Commands));

        let mut decided = self.decide_all(cx, now).await?;
        let mut intents = decided.values().flatten().flat_map(|it| &it.intents);
        if !self.dormant.is_empty() && intents.any(|it| needs_second_look(&it.action)) {
            // Any of them may trip the breaker, or find a merge needless.
            self.dormant.clear();
            decided = self.decide_all(cx, now).await?;
        }
        (cx.health)
            .clear_where(|it| matches!(it, Component::Decision(it) if !decided.contains_key(it)));
        let failed = decided.iter().filter(|(_, made)| made.is_none());
        unread.extend(failed.map(|(subject, _)| Unread::Decision(subject.clone())));
        let is_in_trouble = (cx.health).has(|it| !matches!(it, Component::BlockedWrite(_)));
        Ok(Some(Wanted {
            wake: self.schedule(&decided, now),
            writes: wanted_writes(cx.known.world(now), decided, &unread, is_in_trouble),
        }))
    }

    /// Lets the subjects that can wait go dormant. Returns when the next decision changes by itself.
    fn schedule(&mut self, decided: &Decided, now: Time) -> Option<Time> {
        let made = || (decided.iter()).filter_map(|(subject, it)| Some((subject, it.as_ref()?)));
        let wakes = made().map(|(_, it)| &it.wake).chain(self.dormant.values());
        // A time that is past would have the service turn without rest.
        let wake = wakes.flatten().filter(|wake| **wake >= now).min().copied();
        let idle =
            made().filter(|(_, it)| it.can_wait && it.records.is_empty() && it.intents.is_empty());
        (self.dormant).extend(idle.map(|(subject, it)| (subject.clone(), it.wake)));
        wake
    }

    /// Decides each subject that is not dormant, until no decision changes a record.
    async fn decide_all(&mut self, cx: &mut Context, now: Time) -> Result<Decided> {
        self.dormant
            .retain(|_, wake| wake.is_none_or(|wake| wake > now));
        let mut decided = Decided::new();
        for _ in 0..MOST_ROUNDS {
            // One that lacks a fact is not tried again, and keeps no other from its next round.
            decided.retain(|_, made| made.is_none());
            let (mut has_changed, asleep) = (false, self.dormant.len());
            let mut open = cx.known.state.open_subjects().into_iter();
            while let Some(subject) =
                open.find(|it| !decided.contains_key(it) && !self.dormant.contains_key(it))
            {
                let made = self.decide_about(cx, &subject, now).await?;
                // It may have opened or ended other subjects.
                if made.as_ref().is_some_and(|it| !it.records.is_empty()) {
                    has_changed = true;
                    open = cx.known.state.open_subjects().into_iter();
                }
                decided.insert(subject, made);
            }
            // One that was woken after its place in the order has yet to be decided.
            has_changed |= self.dormant.len() < asleep;
            if !has_changed {
                break;
            }
        }
        Ok(decided)
    }

    async fn decide_about(
        &mut self,
        cx: &mut Context,
        subject: &Subject,
        now: Time,
    ) -> Result<Option<Decision>> {
        if cx.writing.contains_key(subject) {
            return Ok(None);
        }
        let span = logging::span_of_subject(&cx.known.state, subject);
        let (component, key) = (Component::Decision(subject.clone()), keys::subject(subject));
        self.run(cx, component, &key, now, |world| {
            decide::decide(world, subject)
        })
        .instrument(span)
        .await
    }

    /// Runs one decision, and stores the result under `key`. Of its records, returns only those that
    /// changed. `None` if a fact was not to be had.
    async fn run(
        &mut self,
        cx: &mut Context,
        component: Component,
        key: &str,
        now: Time,
        decide: impl Fn(World<'_>) -> Fetch<Decision>,
    ) -> Result<Option<Decision>> {
        let made = cx.sources.ask(&mut cx.known, now, decide).await;
        let Some(mut decision) = cx.health.report(component, made) else {
            return Ok(None);
        };
        self.save(cx, key, now, None, &mut decision).await?;
        Ok(Some(decision))
    }
}

/// Asks the core of each write whether anything in `unread` could stop it.
fn wanted_writes(
    world: World<'_>,
    decided: Decided,
    unread: &BTreeSet<Unread>,
    is_in_trouble: bool,
) -> Vec<WantedWrite> {
    let mut writes = Vec::new();
    for (subject, made) in decided {
        for intent in made.into_iter().flat_map(|it| it.intents) {
            let ask = AssertUnwindSafe(|| decide::blocker(world, unread, &subject, &intent));
            // A fault of landbot's own on one odd subject stops only that subject's writes.
            let blocker = catch_unwind(ask).unwrap_or(Some(Unread::Decision(subject.clone())));
            writes.push(WantedWrite {
                subject: subject.clone(),
                is_stuck: (blocker.as_ref())
                    .is_some_and(|it| is_in_trouble || !unread.contains(it)),
                intent,
                blocker,
            });
        }
    }
    writes
}
