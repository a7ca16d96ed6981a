//! Works out from the webhooks what a turn must read again.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{PrRef, RepoName};

use crate::{
    engine::context::Context,
    sources::{Knowledge, Lane},
    store::Hint,
};

/// What webhooks report that cannot wait for the next poll. Most of a busy repository's bring none of it.
#[derive(Default)]
pub(in crate::engine) struct Hinted {
    /// The repositories whose watched branch has moved.
    pub moved: BTreeSet<RepoName>,
    /// Those whose branch is still being read or could not be, so that a commit which is not on it yet may be.
    moving: BTreeSet<RepoName>,
    /// Those with a new red build.
    pub red: BTreeSet<RepoName>,
    /// The pull requests that have changed, of those that landbot follows.
    pub pulls: BTreeSet<PrRef>,
    /// The repositories that they say are private.
    pub private: BTreeSet<RepoName>,
}

/// The webhooks that came while pull requests of their repository were being read. The answer may be
/// from before them, so they count once more after it.
#[derive(Default)]
pub(super) struct Overtaking(Vec<Hint>);

impl Overtaking {
    /// Takes the waiting webhooks from the store, and forgets the facts that they make stale.
    pub async fn take_hints(
        &mut self,
        cx: &mut Context,
        moving: BTreeSet<RepoName>,
    ) -> Result<Hinted> {
        let mut hinted = Hinted {
            moving,
            ..Hinted::default()
        };
        for hint in cx.store.take_hints().await? {
            hinted.add(&hint, &mut cx.known);
            hinted
                .private
                .extend(hint.is_private.then(|| hint.repo.clone()));
            if hint.pull.is_some() || hint.commit.is_some() {
                self.0.extend(is_being_read(&hint, cx).then_some(hint));
            }
        }
        Ok(hinted)
    }

    /// Returns the pull requests that have to be read again.
    pub fn apply_again(&mut self, cx: &mut Context) -> BTreeSet<PrRef> {
        let mut hinted = Hinted::default();
        let due: Vec<Hint> = (self.0.extract_if(.., |it| !is_being_read(it, cx))).collect();
        due.iter().for_each(|it| hinted.add(it, &mut cx.known));
        hinted.pulls
    }
}

fn is_being_read(hint: &Hint, cx: &Context) -> bool {
    (cx.known.fetches).awaits(|lane| matches!(lane, Lane::Api(repo) if *repo == hint.repo))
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
        let may_have_landed = is_landed || self.moved.contains(repo) || self.moving.contains(repo);
        if hint.failed.as_ref().is_some_and(is_builder) && may_have_landed {
            self.red.insert(repo.clone());
        }
    }
}
