//! Opens a pull request: makes its commit, pushes that, and asks GitHub.

use anyhow::Result;
use landbot_core::{
    PrRef,
    model::Branch,
    record::{Outcome, Proposal},
};

use crate::{
    engine::context::Context,
    sources::{Lane, Sources, Task},
    store::Store,
};

/// The search for a pull request that is from the branch already, begun during the second look. The database may
/// have been restored from before it was opened, and a person may have closed it.
pub(in crate::engine) struct HeadStart {
    branch: Branch,
    search: Task<Option<PrRef>>,
}

impl HeadStart {
    pub async fn of(cx: &Context, proposal: &Proposal) -> Self {
        let (sources, branch) = (cx.sources.clone(), branch_of(proposal));
        let lane = Lane::Git(branch.repo.clone());
        let search = async move { sources.forge.pull_from(&branch).await };
        Self {
            branch: branch_of(proposal),
            search: cx.sources.tasks.start(lane, search).await,
        }
    }
}

pub(super) fn branch_of(proposal: &Proposal) -> Branch {
    Branch {
        repo: proposal.onto.repo.clone(),
        name: proposal.branch.clone(),
    }
}

pub(super) async fn open(
    sources: &Sources,
    store: &Store,
    proposal: &Proposal,
    head_start: Option<HeadStart>,
) -> Result<Outcome> {
    let (git, branch) = (sources.git()?, branch_of(proposal));
    let search = async {
        match head_start.filter(|it| it.branch == branch) {
            Some(mut it) => it.search.result().await,
            None => sources.forge.pull_from(&branch).await,
        }
    };
    let (earlier, head) = tokio::try_join!(biased; search, git.commit(proposal))?;
    if let Some(pr) = earlier {
        return Ok(Outcome::Opened { pr, head });
    }
    if let Err(refusal) = git.push(&branch, &head).await? {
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
