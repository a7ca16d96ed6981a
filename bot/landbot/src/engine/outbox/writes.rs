//! Sends intents, and finds out what became of those whose answer was lost.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use landbot_core::{
    PrRef, RepoName, Span,
    model::{MergeQueue, Pull},
    record::{Action, Intent, Outcome, Subject},
};
use tokio::sync::OwnedRwLockReadGuard;

use super::{
    Outbox, lane_of,
    opening::{HeadStart, branch_of, open},
};
use crate::{
    engine::{
        context::Context,
        health::{Component, Labelled},
    },
    ports::{Found, Lookup},
    sources::{Lane, Sources, Task},
    store::{Attempt, Store, StoredIntent},
};

/// GitHub refuses a merge for a passing race in the same words as for a lasting reason.
const MERGE_ATTEMPTS: i64 = 3;
/// A write that fails more often than this rests between attempts.
const PROMPT_ATTEMPTS: i64 = 3;
/// With the rests between them, these take about an hour and a half.
const MOST_ATTEMPTS: i64 = 9;

fn component(intent: &StoredIntent) -> Component {
    Component::Write(Labelled::write(&intent.key, &intent.action))
}

/// A write that has been sent and has no outcome yet.
pub(super) struct Sending {
    stored: StoredIntent,
    subject: Option<Subject>,
    task: Task<Outcome>,
    _writing: OwnedRwLockReadGuard<()>,
}

impl Outbox {
    pub(super) fn is_sending(&self, key: &str) -> bool {
        self.sending.iter().any(|it| it.stored.key == key)
    }

    /// Whether a write to the same repository, or to the same lab, is under way.
    pub(super) fn is_writing_beside(&self, action: &Action) -> bool {
        let place = |it: &Action| {
            (
                it.repo().clone(),
                matches!(it, Action::Rebuild(_) | Action::Rerun(_)),
            )
        };
        (self.sending.iter()).any(|it| place(&it.stored.action) == place(action))
    }

    /// Returns the repository whose watched branch the write may have moved.
    pub(in crate::engine) async fn send(
        &mut self,
        cx: &mut Context,
        subject: Option<Subject>,
        intent: &Intent,
        head_start: Option<HeadStart>,
    ) -> Result<Option<RepoName>> {
        self.tried.insert(intent.key.clone());
        if cx.settings.dry_run {
            if self.logged.insert(intent.key.clone()) {
                tracing::info!("would {}", intent.action);
            }
            return Ok(None);
        }
        // Until an earlier attempt is settled, a second could double it.
        let unsettled = cx.store.intents_in_doubt().await?;
        if unsettled.iter().any(|it| it.key == intent.key) {
            return Ok(None);
        }
        self.take_slot(cx).await;
        let _writing = self.write_lock().read_owned().await;
        let mut stored = match cx.store.attempt(&intent.key).await? {
            Attempt::Due(stored) => *stored,
            Attempt::Settled(outcome) => {
                cx.known.state.outcomes.insert(intent.key.clone(), outcome);
                return Ok(None);
            }
        };
        if is_outdated(cx, &stored.action, &intent.action) {
            cx.store.restate(intent).await?;
            stored.action = intent.action.clone();
        }
        let work = write(
            cx.sources.clone(),
            cx.store.clone(),
            stored.action.clone(),
            head_start,
        );
        let mut task = cx.sources.tasks.start(lane_of(&stored.action), work).await;
        if let Some(sent) = task.wait().await {
            return self.conclude(cx, stored, sent).await;
        }
        (cx.writing).extend(subject.clone().map(|it| (it, stored.action.clone())));
        self.sending.push(Sending {
            stored,
            subject,
            task,
            _writing,
        });
        Ok(None)
    }

    /// Stores the outcomes of the writes that have ended in the background. Returns the repositories whose
    /// watched branch they may have moved.
    pub(in crate::engine) async fn collect(&mut self, cx: &mut Context) -> Result<Vec<RepoName>> {
        let mut moved = Vec::new();
        for at in (0..self.sending.len()).rev() {
            let Sending { stored, task, .. } = &mut self.sending[at];
            let Some(sent) = task.take() else {
                cx.health.report::<()>(component(stored), Err(task.delay()));
                continue;
            };
            let ended = self.sending.remove(at);
            cx.writing
                .retain(|it, _| Some(it) != ended.subject.as_ref());
            moved.extend(self.conclude(cx, ended.stored, sent).await?);
        }
        Ok(moved)
    }

    async fn conclude(
        &mut self,
        cx: &mut Context,
        stored: StoredIntent,
        sent: Result<Outcome>,
    ) -> Result<Option<RepoName>> {
        self.tried.insert(stored.key.clone());
        match (cx.health.report(component(&stored), sent), &stored.action) {
            (Some(Outcome::Refused(why)), Action::Merge(_)) if stored.attempts < MERGE_ATTEMPTS => {
                tracing::info!("GitHub did not {}: {why}", stored.action);
                cx.store.settle(&stored.key, None).await?;
            }
            (Some(outcome), action) => record(cx, &stored.key, action, outcome).await?,
            // Others go ahead meanwhile. One that never works is given up, so that someone is told.
            (None, _) if stored.attempts >= PROMPT_ATTEMPTS => {
                let rest = Span::seconds(10 << stored.attempts.min(MOST_ATTEMPTS));
                self.resting.insert(stored.key, cx.steady() + rest);
            }
            (None, _) => {}
        }
        match &stored.action {
            Action::Label { pr, .. } => cx.known.facts.pulls.forget(|known, _| known == pr),
            action => cx.forget_github(&[action.repo().clone()].into()),
        }
        Ok(match stored.action {
            Action::Merge(squash) => Some(squash.pr.repo),
            _ => None,
        })
    }

    /// Looks for the effect of each write that got no answer.
    pub(in crate::engine) async fn settle_unanswered(&mut self, cx: &mut Context) -> Result<()> {
        self.unanswered.clear();
        let mut intents = cx.store.intents_in_doubt().await?;
        intents.retain(|it| !self.is_sending(&it.key));
        for intent in intents {
            let lane = match lane_of(&intent.action) {
                Lane::Git(repo) => Lane::Api(repo),
                lane => lane,
            };
            let search = effect_of(cx.sources.clone(), intent.action.clone());
            let effect = self
                .effects
                .read(&cx.sources.tasks, (intent.key.clone(), lane), search);
            match effect.await {
                Ok(Some(outcome)) => {
                    cx.health.clear(&component(&intent));
                    record(cx, &intent.key, &intent.action, outcome).await?;
                    cx.forget_github(&[intent.action.repo().clone()].into());
                }
                Ok(None) if intent.attempts >= MOST_ATTEMPTS => {
                    cx.health.clear(&component(&intent));
                    let why = format!("{MOST_ATTEMPTS} attempts ended in an error");
                    record(cx, &intent.key, &intent.action, Outcome::Refused(why)).await?;
                }
                Ok(None) => cx.store.settle(&intent.key, None).await?,
                Err(error) => {
                    cx.health.report::<()>(component(&intent), Err(error));
                    self.unanswered.insert(intent.key);
                }
            }
        }
        Ok(())
    }
}

/// Stores how a write ended.
pub(in crate::engine) async fn record(
    cx: &mut Context,
    key: &str,
    action: &Action,
    outcome: Outcome,
) -> Result<()> {
    cx.store.settle(key, Some(&outcome)).await?;
    match &outcome {
        Outcome::Refused(why) => tracing::warn!("refused: {action}: {why}"),
        Outcome::Opened { pr, .. } => tracing::info!("done: {action}, as {pr}"),
        Outcome::Done | Outcome::Enqueued => tracing::info!("done: {action}"),
    }
    cx.known.state.outcomes.insert(key.to_owned(), outcome);
    Ok(())
}

/// A repeat sends the commit of the first attempt, which may have been pushed. That will not do if
/// other commits are to be undone by now, or if a force-push has dropped its parent. A merge is made as
/// the branch's settings are now.
fn is_outdated(cx: &Context, first: &Action, wanted: &Action) -> bool {
    if matches!(first, Action::Merge(_)) {
        return first != wanted;
    }
    let (Action::Open(first), Action::Open(wanted)) = (first, wanted) else {
        return false;
    };
    let mainline = cx.known.facts.mainlines.get(&first.onto.repo);
    first.undo != wanted.undo || mainline.is_ok_and(|it| it.position(&first.onto.sha).is_none())
}

async fn write(
    sources: Arc<Sources>,
    store: Store,
    action: Action,
    head_start: Option<HeadStart>,
) -> Result<Outcome> {
    let forge = &sources.forge;
    match &action {
        Action::Open(proposal) => open(&sources, &store, proposal, head_start).await,
        Action::Label { pr, labels } => forge.label(pr, labels).await,
        Action::Close { pr } => forge.close(pr).await,
        Action::Merge(squash) => forge.merge(squash).await,
        Action::Rebuild(job) => sources.rebuilders.start(job).await,
        Action::Rerun(job) => sources.rebuilders.rerun(job).await,
    }
}

/// `None` if the write has had none.
async fn effect_of(sources: Arc<Sources>, action: Action) -> Result<Option<Outcome>> {
    Ok(match &action {
        Action::Open(proposal) => match sources.forge.pull_from(&branch_of(proposal)).await? {
            // Its present head may be a person's by now.
            Some(pr) => Some(Outcome::Opened {
                pr,
                head: sources.git()?.commit(proposal).await?,
            }),
            None => None,
        },
        Action::Label { pr, labels } => {
            let pull = read_pull(&sources, pr).await?;
            let has_all = labels.iter().all(|label| pull.has_label(Some(label)));
            has_all.then_some(Outcome::Done)
        }
        Action::Rebuild(job) => Some(sources.rebuilders.effect_of(job).await),
        Action::Rerun(job) => sources
            .rebuilders
            .has_rerun(job)
            .await?
            .then_some(Outcome::Done),
        Action::Close { pr } => {
            (!read_pull(&sources, pr).await?.is_open()).then_some(Outcome::Done)
        }
        Action::Merge(squash) => match read_pull(&sources, &squash.pr).await? {
            pull if pull.merge().is_some() => Some(Outcome::Done),
            pull => (pull.merge_queue == MergeQueue::Inside).then_some(Outcome::Enqueued),
        },
    })
}

async fn read_pull(sources: &Sources, pr: &PrRef) -> Result<Box<Pull>> {
    let lookup = [Lookup::Pull(pr.clone())];
    let pull = match sources.forge.look_up(&lookup).await?.pop() {
        Some(Found::Pull(_, pull)) => pull,
        _ => None,
    };
    pull.with_context(|| format!("GitHub no longer shows {pr}"))
}
