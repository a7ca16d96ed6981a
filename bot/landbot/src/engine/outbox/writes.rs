//! Sends intents, and finds out what became of those whose answer was lost.

use anyhow::{Context as _, Result};
use landbot_core::{
    PrRef, RepoName, Span,
    model::{Branch, MergeQueue, Pull},
    record::{Action, Intent, Outcome, Proposal},
};

use super::Outbox;
use crate::{
    engine::{
        context::Context,
        health::{Component, Labelled},
    },
    ports::{Found, Lookup},
    store::{Attempt, StoredIntent},
};

/// GitHub refuses a merge for a passing race in the same words as for a lasting reason.
const MERGE_ATTEMPTS: i64 = 3;
/// A write that fails more often than this rests between attempts.
const PROMPT_ATTEMPTS: i64 = 3;
/// With the rests between them, these take about an hour and a half.
const MOST_ATTEMPTS: i64 = 9;

pub(super) fn branch_of(proposal: &Proposal) -> Branch {
    Branch {
        repo: proposal.onto.repo.clone(),
        name: proposal.branch.clone(),
    }
}

fn component(intent: &StoredIntent) -> Component {
    Component::Write(Labelled::write(&intent.key, &intent.action))
}

impl Outbox {
    /// Returns the repository whose watched branch the write may have moved.
    pub(in crate::engine) async fn send(
        &mut self,
        cx: &mut Context,
        intent: &Intent,
    ) -> Result<Option<RepoName>> {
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
        let _writing = self.write_lock().lock_owned().await;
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
        let sent = write(cx, &stored.action).await;
        match (cx.health.report(component(&stored), sent), &stored.action) {
            (Some(Outcome::Refused(why)), Action::Merge(_)) if stored.attempts < MERGE_ATTEMPTS => {
                tracing::info!("GitHub did not {}: {why}", stored.action);
                cx.store.settle(&stored.key, None).await?;
            }
            (Some(outcome), action) => record(cx, &stored.key, action, outcome).await?,
            // Others go ahead meanwhile. One that never works is given up, so that someone is told.
            (None, _) if stored.attempts >= PROMPT_ATTEMPTS => {
                let rest = Span::seconds(10 << stored.attempts.min(MOST_ATTEMPTS));
                self.resting.insert(stored.key, cx.now() + rest);
            }
            (None, _) => {}
        }
        match &stored.action {
            Action::Label { pr, .. } => cx.known.facts.pulls.forget(|known, _| known == pr),
            _ => cx.forget_github(),
        }
        Ok(match stored.action {
            Action::Merge(squash) => Some(squash.pr.repo),
            _ => None,
        })
    }

    /// Looks for the effect of each write that got no answer.
    pub(in crate::engine) async fn settle_unanswered(&mut self, cx: &mut Context) -> Result<()> {
        self.unanswered.clear();
        for intent in cx.store.intents_in_doubt().await? {
            match effect_of(cx, &intent.action).await {
                Ok(Some(outcome)) => {
                    cx.health.clear(&component(&intent));
                    record(cx, &intent.key, &intent.action, outcome).await?;
                    cx.forget_github();
                }
                Ok(None) if intent.attempts >= MOST_ATTEMPTS => {
                    cx.health.clear(&component(&intent));
                    let why = format!("{MOST_ATTEMPTS} attempts ended in an error");
                    record(cx, &intent.key, &intent.action, Outcome::Refused(why)).await?;
                }
                Ok(None) => cx.store.settle(&intent.key, None).await?,
                Err(error) => {
                    cx.health.fail(component(&intent), format!("{error:#}"));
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

async fn write(cx: &Context, action: &Action) -> Result<Outcome> {
    let forge = &cx.sources.forge;
    match action {
        Action::Open(proposal) => open(cx, proposal).await,
        Action::Label { pr, labels } => forge.label(pr, labels).await,
        Action::Close { pr } => forge.close(pr).await,
        Action::Merge(squash) => forge.merge(squash).await,
        Action::Rebuild(job) => cx.sources.rebuilders.start(job).await,
    }
}

async fn open(cx: &Context, proposal: &Proposal) -> Result<Outcome> {
    let (forge, git) = (&cx.sources.forge, cx.sources.git()?);
    // The database may have been restored from before it was opened, and a person may have closed it.
    let branch = branch_of(proposal);
    let (earlier, head) = tokio::try_join!(biased; forge.pull_from(&branch), git.commit(proposal))?;
    if let Some(pr) = earlier {
        return Ok(Outcome::Opened { pr, head });
    }
    if let Err(refusal) = git.push(&branch, &head).await? {
        return Ok(Outcome::Refused(refusal.0));
    }
    // A push can take long enough for another leader to have opened it, and a person to have closed it.
    if cx.store.is_shared() {
        cx.store.renew_lease().await?;
    }
    Ok(match forge.open(proposal).await? {
        Outcome::Opened { pr, .. } => Outcome::Opened { pr, head },
        other => other,
    })
}

/// `None` if the write has had none.
async fn effect_of(cx: &Context, action: &Action) -> Result<Option<Outcome>> {
    Ok(match action {
        Action::Open(proposal) => match cx.sources.forge.pull_from(&branch_of(proposal)).await? {
            // Its present head may be a person's by now.
            Some(pr) => Some(Outcome::Opened {
                pr,
                head: cx.sources.git()?.commit(proposal).await?,
            }),
            None => None,
        },
        Action::Label { pr, labels } => {
            let pull = read_pull(cx, pr).await?;
            let has_all = labels.iter().all(|label| pull.has_label(Some(label)));
            has_all.then_some(Outcome::Done)
        }
        Action::Rebuild(job) => Some(cx.sources.rebuilders.effect_of(job).await),
        Action::Close { pr } => (!read_pull(cx, pr).await?.is_open()).then_some(Outcome::Done),
        Action::Merge(squash) => match read_pull(cx, &squash.pr).await? {
            pull if pull.merge().is_some() => Some(Outcome::Done),
            pull => (pull.merge_queue == MergeQueue::Inside).then_some(Outcome::Enqueued),
        },
    })
}

async fn read_pull(cx: &Context, pr: &PrRef) -> Result<Box<Pull>> {
    let lookup = [Lookup::Pull(pr.clone())];
    let pull = match cx.sources.forge.look_up(&lookup).await?.pop() {
        Some(Found::Pull(_, pull)) => pull,
        _ => None,
    };
    pull.with_context(|| format!("GitHub no longer shows {pr}"))
}
