//! Runs the decisions, and stores each with what it intends.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{
    Fetch, Time, World,
    command::{self, Command, CommandMessage},
    decide::{admit, decide, news},
    model::Target,
    record::{Decision, Intent, Note, Subject},
};
use tracing::Instrument;

use super::{Engine, caution::Doubts, writes::is_weighty};
use crate::store::{Applied, Changes};

/// One decision can change another's facts. A longer chain than this goes on at the next turn.
const MOST_ROUNDS: usize = 6;

/// `None` for a subject that could not be decided.
type Decided = BTreeMap<Subject, Option<Decision>>;

impl Engine {
    /// Returns the writes that are due, in the order to make them.
    pub(super) async fn think(&mut self) -> Result<Vec<Intent>> {
        let now = self.clock.now();
        let (mut unsure, mut unheard) = (BTreeSet::new(), BTreeSet::new());
        // A build that has joined an incident stays in it, so mutes go before builds. The rest may be about those builds.
        let is_mute = |it: &CommandMessage| {
            matches!(command::parse(&it.text), Some(Ok(Command::Mute { .. })))
        };
        let (mutes, commands) = self.heard_commands().await?.into_iter().partition(is_mute);
        self.apply_commands(mutes, &mut unheard, now).await?;
        for repo in self.repos() {
            let news = |world: World<'_>| news(world, &repo);
            let name = format!("news of {repo}");
            if unheard.contains(&Target::Repo(repo.clone()))
                || self.decide(&name, now, news).await?.is_none()
            {
                unsure.insert(repo);
            }
        }
        self.apply_commands(commands, &mut unheard, now).await?;

        let mut decided = self.decide_all(now).await?;
        let mut intents = decided.values().flatten().flat_map(|it| &it.intents);
        if !self.dormant.is_empty() && intents.any(|it| is_weighty(&it.action)) {
            // Any of them may trip the breaker, or find a merge needless.
            self.dormant.clear();
            decided = self.decide_all(now).await?;
        }
        let made = || {
            decided
                .iter()
                .filter_map(|(subject, made)| Some((subject, made.as_ref()?)))
        };
        let wakes = made().map(|(_, it)| &it.wake).chain(self.dormant.values());
        // A time that is past would have the service turn without rest.
        self.wake = wakes.flatten().filter(|wake| **wake >= now).min().copied();
        let idle =
            made().filter(|(_, it)| it.can_wait && it.records.is_empty() && it.intents.is_empty());
        self.dormant
            .extend(idle.map(|(subject, it)| (subject.clone(), it.wake)));

        let failed: Vec<Subject> = decided
            .iter()
            .filter(|(_, made)| made.is_none())
            .map(|(subject, _)| subject.clone())
            .collect();
        self.end_moot_troubles(&decided);
        self.troubled_work
            .extend(failed.iter().map(Subject::to_string));
        let doubts = Doubts {
            unsure,
            unheard,
            failed,
        };
        self.resting.retain(|_, until| *until > now);
        let (mut due, mut held_back, mut blocked) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (subject, made) in decided {
            for intent in made.into_iter().flat_map(|it| it.intents) {
                let blocker = self.blocker(&subject, &intent.action, &doubts);
                let is_due = (intent.action.is_urgent() || !self.is_short_of_quota())
                    && !self.resting.contains_key(&intent.key)
                    && !self.may_be_forbidden(&intent.action)
                    && blocker.is_none();
                blocked.extend(blocker.map(|it| (format!("waiting to {}", intent.action), it)));
                if is_due { &mut due } else { &mut held_back }.push(intent);
            }
        }
        self.note_blocked(blocked);
        Ok(admit(due, &held_back))
    }

    /// Decides each subject that is not dormant, until no decision changes a record.
    async fn decide_all(&mut self, now: Time) -> Result<Decided> {
        self.dormant
            .retain(|_, wake| wake.is_none_or(|wake| wake > now));
        let mut decided = Decided::new();
        for _ in 0..MOST_ROUNDS {
            decided.clear();
            let (mut has_changed, asleep) = (false, self.dormant.len());
            let mut open = self.known.state.open_subjects().into_iter();
            while let Some(subject) =
                open.find(|it| !decided.contains_key(it) && !self.dormant.contains_key(it))
            {
                let made = self.decide_about(&subject, now).await?;
                // It may have opened or ended other subjects.
                if made.as_ref().is_some_and(|it| !it.records.is_empty()) {
                    has_changed = true;
                    open = self.known.state.open_subjects().into_iter();
                }
                decided.insert(subject, made);
            }
            // One that was woken after its place in the order has yet to be decided.
            has_changed |= self.dormant.len() < asleep;
            if !has_changed || decided.values().any(Option::is_none) {
                break;
            }
        }
        Ok(decided)
    }

    pub(super) async fn decide_about(
        &mut self,
        subject: &Subject,
        now: Time,
    ) -> Result<Option<Decision>> {
        let span = self.span(subject);
        self.decide(&subject.to_string(), now, |world| decide(world, subject))
            .instrument(span)
            .await
    }

    fn end_moot_troubles(&mut self, decided: &Decided) {
        for name in std::mem::take(&mut self.troubled_work) {
            let mut intents = decided.values().flatten().flat_map(|it| &it.intents);
            if decided.keys().any(|subject| subject.to_string() == name)
                || intents.any(|it| it.action.to_string() == name)
            {
                self.troubled_work.insert(name);
            } else {
                self.note(&name, Ok(()));
            }
        }
    }

    /// Decides and stores the result. Of its records, returns only those that changed. `None` if a fact was not to be had.
    async fn decide(
        &mut self,
        name: &str,
        now: Time,
        decide: impl Fn(World<'_>) -> Fetch<Decision>,
    ) -> Result<Option<Decision>> {
        let made = self.sources.ask(&mut self.known, now, decide).await;
        let Some(mut decision) = self.note(name, made) else {
            return Ok(None);
        };
        self.keep(name, now, None, &mut decision).await?;
        Ok(Some(decision))
    }

    /// Stores a decision, and leaves in it only the records that changed and the writes not yet made.
    pub(super) async fn keep(
        &mut self,
        name: &str,
        now: Time,
        command: Option<Applied<'_>>,
        decision: &mut Decision,
    ) -> Result<()> {
        decision
            .records
            .retain(|record| !self.known.state.has(record));
        (decision.intents).retain(|it| !self.known.state.outcomes.contains_key(&it.key));
        // Most decisions say again what they said last time.
        let section = |it: &Note| (it.place.clone(), it.comment.clone(), it.section.clone());
        let is_noted =
            |it: &Note| (self.noted.get(&section(it))).is_some_and(|(_, text)| *text == it.text);
        if decision.notes.iter().all(is_noted) {
            decision.notes.clear();
        }
        let Decision {
            records,
            notes,
            intents,
            ..
        } = &*decision;
        if command.is_some() || !records.is_empty() || !notes.is_empty() || !intents.is_empty() {
            self.store
                .commit(
                    &Changes {
                        subject: name.to_owned(),
                        records,
                        notes,
                        intents,
                        command,
                    },
                    now,
                )
                .await?;
        }
        for note in notes {
            let before = self
                .noted
                .insert(section(note), (name.to_owned(), note.text.clone()));
            // Where two subjects share a section, the same one must have the last word in every turn.
            if before.is_some_and(|(by, text)| by != name && text != note.text) {
                self.dormant.clear();
            }
        }
        for record in records {
            self.log(record);
            if let Some(subject) = record.subject() {
                self.dormant.remove(&subject);
            }
            self.known.state.put(record.clone());
        }
        Ok(())
    }
}
