//! Looks for the pull requests that an unanswered request has opened late, here or in a leader that was paused.

use anyhow::Result;
use landbot_core::{
    decide::{self, Late},
    record::{Action, Outcome, Proposal},
};

use super::{Engine, writes::branch_of};

impl Engine {
    pub(super) async fn look_for_late_pulls(&mut self) -> Result<()> {
        let now = self.clock.now();
        for (key, proposal) in self.store.doubted_proposals(now).await? {
            if self.is_short_of_quota() || self.may_be_paused(&proposal.onto.repo) {
                continue;
            }
            match self.late_pull(&key, &proposal).await {
                Ok(None) => {}
                Ok(Some((outcome, Late::Wanted))) => {
                    self.record(&key, &Action::Open(proposal), outcome).await?;
                    self.forget_github();
                    self.wake = Some(now);
                }
                Ok(Some((_, Late::Unwanted(mut decision)))) => {
                    self.keep(&key, now, None, &mut decision).await?;
                    for intent in &decision.intents {
                        self.send(intent).await?;
                    }
                }
                Err(error) => tracing::warn!(
                    "cannot look for a late pull request from {}: {error:#}",
                    proposal.branch
                ),
            }
        }
        Ok(())
    }

    async fn late_pull(
        &mut self,
        key: &str,
        proposal: &Proposal,
    ) -> Result<Option<(Outcome, Late)>> {
        let recorded = self.known.state.outcomes.get(key);
        let latest = self.sources.forge.pull_from(&branch_of(proposal)).await?;
        let Some(pr) =
            latest.filter(|it| !matches!(recorded, Some(Outcome::Opened { pr, .. }) if pr == it))
        else {
            return Ok(None);
        };
        let head = self.sources.git()?.commit(proposal).await?;
        let now = self.clock.now();
        let late = (self.sources)
            .ask(&mut self.known, now, |world| {
                decide::late(world, key, &pr, &head)
            })
            .await?;
        Ok(Some((Outcome::Opened { pr, head }, late)))
    }
}
