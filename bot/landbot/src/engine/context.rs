//! What the parts of the engine share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::anyhow;
use landbot_core::{
    RepoName, Time,
    model::{Target, stamp},
    policy::Policies,
    world::Unread,
};

use super::{
    Settings,
    health::{Component, Health},
};
use crate::{
    ports::Clock,
    sources::{Knowledge, Sources},
    store::Store,
};

/// One part in this many of GitHub's quota is kept for reverts. Polls go on drawing on it, and so do
/// the App's other users.
const RESERVE: u64 = 5;

pub(super) struct Context {
    pub sources: Sources,
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub settings: Settings,
    /// The operator's policies, before each repository's own file changes them.
    pub base_policies: Policies,
    /// The branches that GitHub has named for those of them that name none.
    pub default_branches: BTreeMap<RepoName, String>,
    pub known: Knowledge,
    pub health: Health,
    /// The stored records, comment feeds and branches that could not be read.
    pub unread: BTreeSet<Unread>,
    /// How often [`Self::forget_github`] has been called. A decision from an earlier count may be out of date.
    pub generation: u64,
}

impl Context {
    pub fn new(
        sources: Sources,
        store: Store,
        clock: Arc<dyn Clock>,
        policies: Policies,
        settings: Settings,
    ) -> Self {
        Self {
            sources,
            store,
            clock,
            settings,
            known: Knowledge {
                policies: policies.clone(),
                ..Knowledge::default()
            },
            base_policies: policies,
            default_branches: BTreeMap::new(),
            health: Health::default(),
            unread: BTreeSet::new(),
            generation: 0,
        }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn repos(&self) -> Vec<RepoName> {
        self.base_policies.keys().cloned().collect()
    }

    /// Fills in the default branches that are known, in policies that have just been loaded.
    pub fn with_default_branches(&mut self, mut policies: Policies) -> Policies {
        self.default_branches.retain(|repo, name| {
            let unnamed = policies.get_mut(repo).filter(|it| it.branch.is_empty());
            unnamed.map(|it| it.branch.clone_from(name)).is_some()
        });
        policies
    }

    /// Forgets all that people can change on GitHub, so that every subject is decided afresh.
    pub fn forget_github(&mut self) {
        self.generation += 1;
        let (facts, policies) = (&mut self.known.facts, &self.known.policies);
        facts.pulls.clear();
        facts.open_into.clear();
        facts.can_write.clear();
        facts.merge_rules.clear();
        facts.pull_commits.clear();
        facts.closed_issues.clear();
        // The mirror may not yet have had the commit that was merged in.
        facts.clean_updates.forget(|_, is_clean| !is_clean);
        facts.pushes.forget(|branch, _| {
            policies
                .get(&branch.repo)
                .is_none_or(|policy| policy.branch != branch.name)
        });
        // GitHub takes a moment to tie a merge to its pull request.
        facts.pull_of.forget(|_, pr| pr.is_none());
    }

    pub fn set_unread(&mut self, what: Unread, is_unread: bool) {
        if is_unread {
            self.unread.insert(what);
        } else {
            self.unread.remove(&what);
        }
    }

    pub fn has_unread_comments(&self, repo: &RepoName) -> bool {
        (self.unread).contains(&Unread::Commands(Target::Repo(repo.clone())))
    }

    /// Whether a stored pause that cannot be read may be this repository's. It stops even the writes
    /// that no decision is asked about again, such as comments.
    pub fn may_be_paused(&self, repo: &RepoName) -> bool {
        self.unread.iter().any(|it| it.may_be_pause_of(repo))
    }

    /// Whether only reverts may be written. The troubles say so meanwhile.
    pub fn is_short_of_quota(&mut self) -> bool {
        let quota = self.sources.forge.quota();
        let standing = match quota.filter(|it| it.remaining < it.limit / RESERVE) {
            Some(quota) => Err(anyhow!(
                "little is left of {} an hour, and that is kept for reverts; landings and comments wait until {}",
                quota.limit,
                stamp(quota.resets)
            )),
            None => Ok(()),
        };
        self.health.report(Component::RateLimit, standing).is_none()
    }
}
