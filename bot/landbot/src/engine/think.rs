//! Runs the decisions, and stores each with what it intends.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{
    Asked, Time, World,
    admit::admit,
    decision::{Decision, Intent, Note, decide},
    incident, reversal,
    state::{Record, Subject},
};
use tracing::Instrument;

use super::{Engine, caution::Doubts};
use crate::store::{Applied, Changes};

/// One decision can change another's facts. A longer chain than this goes on at the next turn.
const MOST_ROUNDS: usize = 6;

impl Engine {
    /// Returns the writes that are due, in the order to make them.
    pub(super) async fn think(&mut self) -> Result<Vec<Intent>> {
        let now = self.clock.now();
        let mut unsure = BTreeSet::new();
        for repo in self.repos() {
            let news = |world: World<'_>| {
                let mut records: Vec<Record> = incident::correlate(world, &repo)?
                    .into_iter()
                    .map(|it| Record::Incident(Box::new(it)))
                    .collect();
                records.extend(reversal::notice_reverts(world, &repo)?);
                Ok(Decision {
                    records,
                    ..Decision::default()
                })
            };
            if self
                .decide(&format!("news of {repo}"), now, news)
                .await?
                .is_none()
            {
                unsure.insert(repo);
            }
        }
        let unheard = self.apply_commands(now).await?;

        let mut decided = BTreeMap::new();
        for _ in 0..MOST_ROUNDS {
            decided.clear();
            let mut has_changed = false;
            let mut is_sound = true;
            while let Some(subject) = self
                .known
                .state
                .open_subjects()
                .into_iter()
                .find(|subject| !decided.contains_key(subject))
            {
                let span = self.span(&subject);
                let made = self
                    .decide(&subject.to_string(), now, |world| decide(world, &subject))
                    .instrument(span)
                    .await?;
                is_sound &= made.is_some();
                has_changed |= made
                    .as_ref()
                    .is_some_and(|decision| !decision.records.is_empty());
                decided.insert(subject, made);
            }
            if !has_changed || !is_sound {
                break;
            }
        }
        self.wake = decided
            .values()
            .flatten()
            .filter_map(|decision| decision.wake)
            .min();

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
        let intents = decided.into_iter().flat_map(|(subject, made)| {
            made.into_iter()
                .flat_map(|it| it.intents)
                .map(move |intent| (subject.clone(), intent))
        });
        self.resting.retain(|_, until| *until > now);
        let due = intents.filter(|(subject, intent)| {
            (intent.action.is_urgent() || !self.is_short_of_quota())
                && !self.resting.contains_key(&intent.key)
                && !self.known.state.outcomes.contains_key(&intent.key)
                && !self.may_be_forbidden(&intent.action)
                && !self.is_blocked(subject, intent, &doubts)
        });
        Ok(admit(due.map(|(_, intent)| intent).collect()))
    }

    fn end_moot_troubles(&mut self, decided: &BTreeMap<Subject, Option<Decision>>) {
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
        decide: impl Fn(World<'_>) -> Asked<Decision>,
    ) -> Result<Option<Decision>> {
        let made = self.sources.ask(&mut self.known, now, decide).await;
        let Some(mut decision) = self.note(name, made) else {
            return Ok(None);
        };
        self.keep(name, now, None, &mut decision).await?;
        Ok(Some(decision))
    }

    /// Stores a decision, and leaves in it only the records that changed.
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
        // Most decisions say again what they said last time.
        let section = |it: &Note| (it.place.clone(), it.comment.clone(), it.section.clone());
        if (decision.notes.iter()).all(|it| self.noted.get(&section(it)) == Some(&it.text)) {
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
        self.noted
            .extend(notes.iter().map(|it| (section(it), it.text.clone())));
        for record in records {
            self.log(record);
            self.known.state.put(record.clone());
        }
        Ok(())
    }
}
