//! Makes the writes that decisions intend, one at a time, and none of them twice.

mod comments;
mod late;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use landbot_core::{
    Span, Time,
    decide::admit,
    record::{Action, Intent, Place},
};
use tokio::sync::Mutex;

pub(super) use self::{
    late::{LatePull, find_late_pull},
    writes::record,
};
use super::{
    context::Context,
    decider::WantedWrite,
    health::{Component, Labelled},
};

#[derive(Default)]
pub(super) struct Outbox {
    /// Held from before a write until its outcome is stored.
    write_lock: Arc<Mutex<()>>,
    next_slot: Time,
    /// The writes that keep failing, by key, each with when to try it again.
    resting: BTreeMap<String, Time>,
    /// The keys of the writes that got no answer, and whose effect could not be read either.
    unanswered: BTreeSet<String>,
    /// How often in a row each comment has failed, by its place and name.
    failed_comments: BTreeMap<(Place, String), u32>,
    /// The keys of the writes that a dry run has logged.
    logged: BTreeSet<String>,
}

/// Whether everything is read again before this is sent.
pub(super) fn needs_second_look(action: &Action) -> bool {
    matches!(action, Action::Open(_) | Action::Merge(_))
}

impl Outbox {
    pub fn write_lock(&self) -> Arc<Mutex<()>> {
        self.write_lock.clone()
    }

    /// The writes that may go now, in the order to make them. Each that is blocked is a trouble meanwhile.
    pub fn select(&mut self, cx: &mut Context, wanted: Vec<WantedWrite>) -> Vec<Intent> {
        let find = |write: &Labelled| wanted.iter().find(|it| it.intent.key == write.id);
        cx.health.clear_where(|component| match component {
            Component::Write(it) => find(it).is_none() && !self.unanswered.contains(&it.id),
            Component::BlockedWrite(it) => find(it).is_none_or(|it| it.blocker.is_none()),
            _ => false,
        });
        let now = cx.now();
        self.resting.retain(|_, until| *until > now);
        let (mut due, mut held_back) = (Vec::new(), Vec::new());
        for WantedWrite { intent, blocker } in wanted {
            if let Some(blocker) = &blocker {
                let write = Labelled::write(&intent.key, &intent.action);
                let why = format!("it could be stopped by {blocker}, which is in trouble");
                cx.health.fail(Component::BlockedWrite(write), why);
            }
            let is_due = (intent.action.is_urgent() || !cx.is_short_of_quota())
                && !self.resting.contains_key(&intent.key)
                && blocker.is_none();
            if is_due { &mut due } else { &mut held_back }.push(intent);
        }
        admit(due, &held_back)
    }

    pub async fn wait_for_slot(&self, cx: &Context) {
        let wait = Span::between(cx.now(), self.next_slot);
        cx.clock.sleep(wait).await;
    }

    /// GitHub asks for writes one at a time and a second apart.
    async fn take_slot(&mut self, cx: &Context) {
        self.wait_for_slot(cx).await;
        self.next_slot = cx.now() + cx.settings.write_spacing;
    }
}
