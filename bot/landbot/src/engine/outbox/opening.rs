//! Opens a pull request: makes its commit, pushes that, and asks GitHub.

use anyhow::Result;
use landbot_core::{
    PrRef, Sha,
    model::Branch,
    record::{Outcome, Proposal},
};

use crate::{
    engine::context::Context,
    sources::{Lane, Sources, Task},
    store::Store,
};

/// The part of an opening that writes nothing to GitHub. It is done during the second look.
pub(in crate::engine) struct HeadStart {
    proposal: Proposal,
    task: Task<Prepared>,
}

struct Prepared {
    /// The database may have been restored from before it was opened, and a person may have closed it.
    earlier: Option<PrRef>,
    head: Sha,
}

impl HeadStart {
    pub async fn of(cx: &Context, proposal: &Proposal) -> Self {
        let (sources, own) = (cx.sources.clone(), proposal.clone());
        let work = async move { prepare(&sources, &own).await };
        let lane = Lane::Git(proposal.onto.repo.clone());
        Self {
            proposal: proposal.clone(),
            task: cx.sources.tasks.start(lane, work).await,
        }
    }
}

pub(super) fn branch_of(proposal: &Proposal) -> Branch {
    Branch {
        repo: proposal.onto.repo.clone(),
        name: proposal.branch.clone(),
    }
}

async fn prepare(sources: &Sources, proposal: &Proposal) -> Result<Prepared> {
    let (forge, git, branch) = (&sources.forge, sources.git()?, branch_of(proposal));
    let (earlier, head) = tokio::try_join!(biased; forge.pull_from(&branch), git.commit(proposal))?;
    Ok(Prepared { earlier, head })
}

pub(super) async fn open(
    sources: &Sources,
    store: &Store,
    proposal: &Proposal,
    head_start: Option<HeadStart>,
) -> Result<Outcome> {
    let Prepared { earlier, head } = match head_start.filter(|it| it.proposal == *proposal) {
        Some(mut it) => it.task.result().await?,
        None => prepare(sources, proposal).await?,
    };
    if let Some(pr) = earlier {
        return Ok(Outcome::Opened { pr, head });
    }
    if let Err(refusal) = sources.git()?.push(&branch_of(proposal), &head).await? {
        return Ok(Outcome::Refused(refusal.0));
    }
    // A push can take long enough for another leader to have opened it, and a person to have closed it.
    if store.is_shared() {
        store.renew_lease().await?;
    }
    Ok(match sources.forge.open(proposal).await? {
        Outcome::Opened { pr, .. } => Outcome::Opened { pr, head },
        other => other,
    })
}
