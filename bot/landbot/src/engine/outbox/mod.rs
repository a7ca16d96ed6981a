//! Makes the writes that decisions intend, and none of them twice. They go one at a time, except that one
//! which is slow goes on in the background and holds up only those of its own repository.

mod comments;
mod late;
mod opening;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use landbot_core::{
    PrRef, RepoName, Span, Time,
    decide::admit,
    record::{Action, Intent, Outcome, Place, Subject},
};
use tokio::sync::RwLock;

use self::{comments::Posting, writes::Sending};
pub(super) use self::{late::LatePull, opening::HeadStart, writes::record};
use super::{
    context::Context,
    decider::WantedWrite,
    health::{Component, Labelled},
};
use crate::sources::{Lane, Retried, Task};

#[derive(Default)]
pub(super) struct Outbox {
    /// Each write shares it, from before it is sent until its outcome is stored.
    write_lock: Arc<RwLock<()>>,
    /// This and the other times are by the steady clock.
    next_slot: Time,
    /// The writes that go on in the background.
    sending: Vec<Sending>,
    posting: BTreeMap<RepoName, Posting>,
    reacting: Vec<Task<()>>,
    /// The keys of the writes that have been tried in this round.
    tried: BTreeSet<String>,
    /// The comments that have failed in the background in this round, by place and name.
    tried_comments: BTreeSet<(Place, String)>,
    /// The searches for what unanswered requests have done.
    effects: Retried<String, Option<Outcome>>,
    late_pulls: Retried<String, Option<PrRef>>,
    doubles: Retried<(Place, String), Vec<(u64, String)>>,
    /// The writes that keep failing, by key, each with when to try it again.
    resting: BTreeMap<String, Time>,
    /// The keys of the writes that got no answer, and whose effect could not be read either.
    unanswered: BTreeSet<String>,
    /// How often in a row each comment has failed, by its place and name.
    failed_comments: BTreeMap<(Place, String), u32>,
    /// When each comment that was edited lately was last edited.
    edited: BTreeMap<(Place, String), Time>,
    /// The keys of the writes that a dry run has logged.
    logged: BTreeSet<String>,
}

/// Whether everything is read again before this is sent. GitHub does not refuse to close what a person has just closed,
/// and their rejection would then pass for landbot's own withdrawal.
pub(super) fn needs_second_look(action: &Action) -> bool {
    matches!(
        action,
        Action::Open(_) | Action::Merge(_) | Action::Close { .. }
    )
}

fn lane_of(action: &Action) -> Lane {
    let repo = action.repo().clone();
    match action {
        Action::Open(_) => Lane::Git(repo),
        Action::Rebuild(_) | Action::Rerun(_) => Lane::Ci(repo),
        _ => Lane::Api(repo),
    }
}

impl Outbox {
    pub fn write_lock(&self) -> Arc<RwLock<()>> {
        self.write_lock.clone()
    }

    /// Lets what has failed be tried again.
    pub fn begin_round(&mut self) {
        self.tried.clear();
        self.tried_comments.clear();
        self.effects.forget_failures();
        self.late_pulls.forget_failures();
        self.doubles.forget_failures();
    }

    /// The writes that may go now, in the order to make them. Each that is blocked is a trouble meanwhile.
    pub fn select(&mut self, cx: &mut Context, wanted: Vec<WantedWrite>) -> Vec<(Subject, Intent)> {
        let find = |write: &Labelled| wanted.iter().find(|it| it.intent.key == write.id);
        cx.health.clear_where(|component| match component {
            Component::Write(it) => {
                find(it).is_none() && !self.unanswered.contains(&it.id) && !self.is_sending(&it.id)
            }
            Component::BlockedWrite(it) => find(it).is_none_or(|it| !it.is_stuck),
            _ => false,
        });
        let now = cx.steady();
        self.resting.retain(|_, until| *until > now);
        let (mut due, mut held_back) = (Vec::new(), Vec::new());
        let mut subjects = BTreeMap::new();
        for WantedWrite {
            subject,
            intent,
            blocker,
            is_stuck,
        } in wanted
        {
            subjects.insert(intent.key.clone(), subject);
            if let Some(blocker) = blocker.as_ref().filter(|_| is_stuck) {
                let write = Labelled::write(&intent.key, &intent.action);
                let why = format!(
                    "it could be stopped by {blocker}, which cannot be read or worked out just now"
                );
                cx.health.fail(Component::BlockedWrite(write), why);
            }
            let is_due = (intent.action.is_urgent() || !cx.is_short_of_quota())
                && !self.resting.contains_key(&intent.key)
                && !self.is_writing_beside(&intent.action)
                && blocker.is_none();
            if is_due { &mut due } else { &mut held_back }.push(intent);
        }
        let untried =
            (admit(due, &held_back).into_iter()).filter(|it| !self.tried.contains(&it.key));
        untried.map(|it| (subjects[&it.key].clone(), it)).collect()
    }

    pub async fn wait_for_slot(&self, cx: &Context) {
        let wait = Span::between(cx.steady(), self.next_slot);
        cx.clock.sleep(wait).await;
    }

    /// GitHub asks for writes one at a time and a second apart.
    async fn take_slot(&mut self, cx: &Context) {
        self.wait_for_slot(cx).await;
        self.next_slot = cx.steady() + cx.settings.write_spacing;
    }
}
