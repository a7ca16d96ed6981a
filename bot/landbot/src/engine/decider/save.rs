//! Stores a decision, and only then lets later decisions see it.

use std::collections::BTreeMap;

use anyhow::Result;
use landbot_core::{
    Time,
    record::{Decision, Note, Place},
};

use super::Decider;
use crate::{
    engine::{context::Context, logging},
    store::{Applied, Changes},
};

/// The sections of comments that are known to be stored, by place, comment and section. Most decisions
/// say again what they said last time, and that costs no query.
pub(super) type StoredNotes = BTreeMap<(Place, String, String), StoredNote>;

pub(super) struct StoredNote {
    /// The key of the decision that wrote it.
    by: String,
    text: String,
}

fn section_of(note: &Note) -> (Place, String, String) {
    (
        note.place.clone(),
        note.comment.clone(),
        note.section.clone(),
    )
}

impl Decider {
    /// Leaves in `decision` only the records that changed and the writes not yet made. `key` says what it
    /// was about.
    pub(in crate::engine) async fn save(
        &mut self,
        cx: &mut Context,
        key: &str,
        now: Time,
        command: Option<Applied<'_>>,
        decision: &mut Decision,
    ) -> Result<()> {
        let state = &mut cx.known.state;
        decision.records.retain(|record| !state.has(record));
        (decision.intents).retain(|it| !state.outcomes.contains_key(&it.key));
        let is_stored = |note: &Note| {
            (self.notes.get(&section_of(note))).is_some_and(|it| it.text == note.text)
        };
        if decision.notes.iter().all(is_stored) {
            decision.notes.clear();
        }
        let Decision {
            records,
            notes,
            intents,
            ..
        } = &*decision;
        if command.is_some() || !records.is_empty() || !notes.is_empty() || !intents.is_empty() {
            let changes = Changes {
                subject: key.to_owned(),
                records,
                notes,
                intents,
                command,
            };
            cx.store.commit(&changes, now).await?;
        }
        for note in notes {
            let stored = StoredNote {
                by: key.to_owned(),
                text: note.text.clone(),
            };
            let before = self.notes.insert(section_of(note), stored);
            // Where two subjects share a section, the same one must have the last word in every turn.
            if before.is_some_and(|it| it.by != key && it.text != note.text) {
                self.dormant.clear();
            }
        }
        for record in records {
            logging::log_change(state, record);
            if let Some(subject) = record.subject() {
                self.dormant.remove(&subject);
            }
            state.put(record.clone());
        }
        Ok(())
    }
}
