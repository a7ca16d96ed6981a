//! Looks for the pull requests that an unanswered request has opened late, here or in a leader that was paused.

use anyhow::Result;
use landbot_core::{
    World,
    decide::{self, Late},
    record::{Outcome, Proposal},
};

use super::{Outbox, opening::branch_of};
use crate::{
    engine::context::Context,
    sources::{Lane, Pending},
};

pub(in crate::engine) struct LatePull {
    pub outcome: Outcome,
    pub verdict: Late,
}

impl Outbox {
    /// `None` if there is none, or if that cannot be told now. The next poll looks again.
    pub(in crate::engine) async fn find_late_pull(
        &mut self,
        cx: &mut Context,
        key: &str,
        proposal: &Proposal,
    ) -> Option<LatePull> {
        if cx.is_short_of_quota() || cx.may_be_paused(&proposal.onto.repo) {
            return None;
        }
        self.look(cx, key, proposal).await.unwrap_or_else(|error| {
            if !error.is::<Pending>() {
                let branch = &proposal.branch;
                tracing::warn!("cannot look for a late pull request from {branch}: {error:#}");
            }
            None
        })
    }

    async fn look(
        &mut self,
        cx: &mut Context,
        key: &str,
        proposal: &Proposal,
    ) -> Result<Option<LatePull>> {
        let (forge, branch) = (cx.sources.forge.clone(), branch_of(proposal));
        let place = (key.to_owned(), Lane::Api(branch.repo.clone()));
        let search = async move { forge.pull_from(&branch).await };
        let latest = self
            .late_pulls
            .read(&cx.sources.tasks, place, search)
            .await?;
        let recorded = cx.known.state.outcomes.get(key);
        let Some(pr) =
            latest.filter(|it| !matches!(recorded, Some(Outcome::Opened { pr, .. }) if pr == it))
        else {
            return Ok(None);
        };
        let head = cx.sources.git()?.commit(proposal).await?;
        let (now, judge) = (cx.now(), |world: World<'_>| {
            decide::late(world, key, &pr, &head)
        });
        let verdict = cx.sources.ask(&mut cx.known, now, judge).await?;
        let outcome = Outcome::Opened { pr, head };
        Ok(Some(LatePull { outcome, verdict }))
    }
}
