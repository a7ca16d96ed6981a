//! Works out from the webhooks what a turn must read again.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{PrRef, RepoName};

use crate::{engine::context::Context, sources::Knowledge, store::Hint};

/// What webhooks report that cannot wait for the next poll. Most of a busy repository's bring none of it.
#[derive(Default)]
pub(in crate::engine) struct Hinted {
    /// The repositories whose watched branch has moved.
    pub moved: BTreeSet<RepoName>,
    /// Those with a new red build.
    pub red: BTreeSet<RepoName>,
    /// The pull requests that have changed, of those that landbot follows.
    pub pulls: BTreeSet<PrRef>,
}

/// Takes the waiting webhooks from the store, and forgets the facts that they make stale.
pub(in crate::engine) async fn take_hints(cx: &mut Context) -> Result<Hinted> {
    let mut hinted = Hinted::default();
    for hint in cx.store.take_hints().await? {
        hinted.add(&hint, &mut cx.known);
    }
    Ok(hinted)
}

impl Hinted {
    fn add(&mut self, hint: &Hint, known: &mut Knowledge) {
        let Hint { repo, commit, .. } = hint;
        let Some(policy) = known.policies.get(repo) else {
            return;
        };
        let facts = &mut known.facts;
        let mut heads = Vec::new();
        facts.pulls.forget(|pr, pull| {
            let pull = pull.as_ref();
            let is_stale = pr.repo == *repo
                && (Some(pr.number) == hint.pull
                    || pull.is_some_and(|it| Some(&it.head) == commit.as_ref()));
            heads.extend(pull.filter(|_| is_stale).map(|it| it.head_branch.clone()));
            self.pulls.extend(is_stale.then(|| pr.clone()));
            is_stale
        });
        facts.pushes.forget(|branch, _| {
            // A fork's pull request may come from a branch of the same name as the watched one.
            heads.contains(&branch.name) && (branch.repo != *repo || branch.name != policy.branch)
        });
        match hint.event.as_str() {
            "push" if hint.branch.as_ref() == Some(&policy.branch) => {
                self.moved.insert(repo.clone());
            }
            "pull_request" => facts.open_into.forget(|into, _| into.repo == *repo),
            _ => {}
        }
        let is_landed = commit.as_ref().is_some_and(|sha| {
            (facts.mainlines.get(repo)).is_ok_and(|it| it.position(sha).is_some())
        });
        // A lab may give its statuses any name.
        let is_builder = |name: &String| hint.event == "status" || policy.group_of(name).is_some();
        if hint.failed.as_ref().is_some_and(is_builder) && (is_landed || self.moved.contains(repo))
        {
            self.red.insert(repo.clone());
        }
    }
}
