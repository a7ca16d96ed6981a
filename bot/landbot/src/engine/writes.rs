//! Sends intents, and finds out what became of those whose answer was lost.

use anyhow::{Context, Result};
use landbot_core::{
    PrRef, Span,
    model::{Branch, MergeQueue, Pull},
    record::{Action, Intent, Outcome, Proposal},
};

use super::{Engine, refresh::Stale};
use crate::{
    ports::{Found, Lookup},
    store::Attempt,
};

/// GitHub refuses a merge for a passing race in the same words as for a lasting reason.
const MERGE_ATTEMPTS: i64 = 3;
/// A write that fails more often than this rests between attempts.
const PROMPT_ATTEMPTS: i64 = 3;
/// With the rests between them, these take about an hour and a half.
const MOST_ATTEMPTS: i64 = 9;

/// Whether everything is read again before this is sent.
pub(super) fn is_weighty(action: &Action) -> bool {
    matches!(action, Action::Open(_) | Action::Merge(_))
}

pub(super) fn branch_of(proposal: &Proposal) -> Branch {
    Branch {
        repo: proposal.onto.repo.clone(),
        name: proposal.branch.clone(),
    }
}

impl Engine {
    /// Returns what the write has made stale.
    pub(super) async fn send(&mut self, intent: &Intent) -> Result<Stale> {
        if self.settings.dry_run {
            if self.logged.insert(intent.key.clone()) {
                tracing::info!("would {}", intent.action);
            }
            return Ok(Stale::branches(None));
        }
        // Until an earlier attempt is settled, a second could double it.
        if self
            .store
            .intents_in_doubt()
            .await?
            .iter()
            .any(|doubt| doubt.key == intent.key)
        {
            return Ok(Stale::branches(None));
        }
        self.take_write_slot().await;
        let _pen = self.write_lock().lock_owned().await;
        let mut stored = match self.store.attempt(&intent.key).await? {
            Attempt::Due(stored) => *stored,
            Attempt::Settled(outcome) => {
                self.known
                    .state
                    .outcomes
                    .insert(intent.key.clone(), outcome);
                return Ok(Stale::branches(None));
            }
        };
        if self.is_outdated(&stored.action, &intent.action) {
            self.store.restate(intent).await?;
            stored.action = intent.action.clone();
        }
        let sent = self.write(&stored.action).await;
        match (self.note(&stored.action.to_string(), sent), &stored.action) {
            (Some(Outcome::Refused(why)), Action::Merge(_)) if stored.attempts < MERGE_ATTEMPTS => {
                tracing::info!("GitHub did not {}: {why}", stored.action);
                self.store.settle(&stored.key, None).await?;
            }
            (Some(outcome), action) => self.record(&stored.key, action, outcome).await?,
            // Others go ahead meanwhile. One that never works is given up, so that someone is told.
            (None, _) if stored.attempts >= PROMPT_ATTEMPTS => {
                let rest = Span::seconds(10 << stored.attempts.min(MOST_ATTEMPTS));
                self.resting.insert(stored.key, self.clock.now() + rest);
            }
            (None, _) => {}
        }
        match &stored.action {
            Action::Label { pr, .. } => self.known.facts.pulls.forget(|known, _| known == pr),
            _ => self.forget_github(),
        }
        Ok(Stale::branches(match &stored.action {
            Action::Merge(squash) => Some(squash.pr.repo.clone()),
            _ => None,
        }))
    }

    /// A repeat sends the commit of the first attempt, which may have been pushed. That will not do if
    /// other commits are to be undone by now, or if a force-push has dropped its parent.
    fn is_outdated(&self, first: &Action, wanted: &Action) -> bool {
        let (Action::Open(first), Action::Open(wanted)) = (first, wanted) else {
            return false;
        };
        let mainline = self.known.facts.mainlines.get(&first.onto.repo);
        first.undo != wanted.undo || mainline.is_ok_and(|it| it.position(&first.onto.sha).is_none())
    }

    async fn write(&self, action: &Action) -> Result<Outcome> {
        let forge = &self.sources.forge;
        match action {
            Action::Open(proposal) => {
                let git = self.sources.git()?;
                // The database may have been restored from before it was opened, and a person may have closed it.
                let branch = branch_of(proposal);
                let (earlier, head) =
                    tokio::try_join!(biased; forge.pull_from(&branch), git.commit(proposal))?;
                if let Some(pr) = earlier {
                    return Ok(Outcome::Opened { pr, head });
                }
                if let Err(refusal) = git.push(&branch, &head).await? {
                    return Ok(Outcome::Refused(refusal.0));
                }
                // A push can take long enough for another leader to have opened it, and a person to have closed it.
                if self.store.is_shared() {
                    self.store.renew_lease().await?;
                }
                Ok(match forge.open(proposal).await? {
                    Outcome::Opened { pr, .. } => Outcome::Opened { pr, head },
                    other => other,
                })
            }
            Action::Label { pr, labels } => forge.label(pr, labels).await,
            Action::Close { pr } => forge.close(pr).await,
            Action::Merge(squash) => forge.merge(squash).await,
            Action::Rebuild(job) => self.sources.rebuilders.start(job).await,
        }
    }

    pub(super) async fn record(
        &mut self,
        key: &str,
        action: &Action,
        outcome: Outcome,
    ) -> Result<()> {
        self.store.settle(key, Some(&outcome)).await?;
        match &outcome {
            Outcome::Refused(why) => tracing::warn!("refused: {action}: {why}"),
            Outcome::Opened { pr, .. } => tracing::info!("done: {action}, as {pr}"),
            Outcome::Done | Outcome::Enqueued => tracing::info!("done: {action}"),
        }
        self.known.state.outcomes.insert(key.to_owned(), outcome);
        Ok(())
    }

    pub(super) async fn settle_doubts(&mut self) -> Result<()> {
        for intent in self.store.intents_in_doubt().await? {
            match self.effect_of(&intent.action).await {
                Ok(Some(outcome)) => {
                    self.note(&intent.action.to_string(), Ok(()));
                    self.record(&intent.key, &intent.action, outcome).await?;
                    self.forget_github();
                }
                Ok(None) if intent.attempts >= MOST_ATTEMPTS => {
                    self.note(&intent.action.to_string(), Ok(()));
                    let outcome =
                        Outcome::Refused(format!("{MOST_ATTEMPTS} attempts ended in an error"));
                    self.record(&intent.key, &intent.action, outcome).await?;
                }
                Ok(None) => {
                    self.troubled_work.insert(intent.action.to_string());
                    self.store.settle(&intent.key, None).await?;
                }
                Err(error) => drop(self.note::<()>(&intent.action.to_string(), Err(error))),
            }
        }
        Ok(())
    }

    async fn effect_of(&self, action: &Action) -> Result<Option<Outcome>> {
        Ok(match action {
            Action::Open(proposal) => {
                match self.sources.forge.pull_from(&branch_of(proposal)).await? {
                    // Its present head may be a person's by now.
                    Some(pr) => Some(Outcome::Opened {
                        pr,
                        head: self.sources.git()?.commit(proposal).await?,
                    }),
                    None => None,
                }
            }
            Action::Label { pr, labels } => {
                let pull = self.pull_now(pr).await?;
                labels
                    .iter()
                    .all(|label| pull.has_label(Some(label)))
                    .then_some(Outcome::Done)
            }
            Action::Rebuild(job) => Some(self.sources.rebuilders.effect_of(job).await),
            Action::Close { pr } => (!self.pull_now(pr).await?.is_open()).then_some(Outcome::Done),
            Action::Merge(squash) => match self.pull_now(&squash.pr).await? {
                pull if pull.merge().is_some() => Some(Outcome::Done),
                pull => (pull.merge_queue == MergeQueue::Inside).then_some(Outcome::Enqueued),
            },
        })
    }

    async fn pull_now(&self, pr: &PrRef) -> Result<Box<Pull>> {
        let found = self
            .sources
            .forge
            .look_up(&[Lookup::Pull(pr.clone())])
            .await?
            .pop();
        found
            .and_then(|found| {
                if let Found::Pull(_, pull) = found {
                    pull
                } else {
                    None
                }
            })
            .with_context(|| format!("GitHub no longer shows {pr}"))
    }
}
