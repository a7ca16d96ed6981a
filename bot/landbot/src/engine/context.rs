//! What the parts of the engine share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::anyhow;
use landbot_core::{
    RepoName, Time,
    model::{Branch, Target, stamp},
    policy::{Policies, Policy},
    record::{Action, Subject},
    world::Unread,
};

use super::{
    Settings,
    health::{Component, Health},
    privacy::Privacy,
    rereads::Rereads,
};
use crate::{
    ports::Clock,
    sources::{Knowledge, Lane, Sources},
    store::Store,
};

/// One part in this many of GitHub's quota is kept for reverts. Polls go on drawing on it, and so do
/// the App's other users.
const RESERVE: u64 = 5;
/// A quota is under strain once one part in this many is spent. LLVM's busiest hour takes half of that.
const STRAIN: u64 = 4;

pub(super) struct Context {
    pub sources: Arc<Sources>,
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub settings: Settings,
    /// The operator's policies, before each repository's own file changes them.
    pub base_policies: Policies,
    /// The branches that GitHub has named for those of them that name none.
    pub default_branches: BTreeMap<RepoName, String>,
    pub known: Knowledge,
    pub health: Health,
    pub privacy: Privacy,
    /// The stored records, comment feeds and branches that could not be read.
    pub unread: BTreeSet<Unread>,
    /// The writes that go on in the background, by their subjects. Those are not decided meanwhile.
    pub writing: BTreeMap<Subject, Action>,
    /// How often [`Self::forget_github`] has been called. A decision from an earlier count may be out of date.
    pub generation: u64,
    pub rereads: Rereads,
}

impl Context {
    pub fn new(sources: Sources, store: Store, clock: Arc<dyn Clock>, settings: Settings) -> Self {
        Self {
            sources: Arc::new(sources),
            store,
            clock,
            settings,
            known: Knowledge::default(),
            base_policies: Policies::new(),
            default_branches: BTreeMap::new(),
            privacy: Privacy::default(),
            health: Health::default(),
            unread: BTreeSet::new(),
            writing: BTreeMap::new(),
            generation: 0,
            rereads: Rereads::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// The time for measuring waits.
    pub fn steady(&self) -> Time {
        self.clock.steady()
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

    /// Whether what is read of `repo` is forgotten along with that of `repos`. Nothing tells when a
    /// repository that is not watched has changed, so each of those always is.
    fn concerns(policies: &Policies, repos: &BTreeSet<RepoName>, repo: &RepoName) -> bool {
        repos.contains(repo) || !policies.contains_key(repo)
    }

    /// Whether a decision waits for an answer from GitHub that [`Self::forget_github`] would throw away.
    pub fn awaits_github(&self, repos: &BTreeSet<RepoName>) -> bool {
        let concerns = |repo: &RepoName| Self::concerns(&self.base_policies, repos, repo);
        (self.known.fetches).awaits(|lane| matches!(lane, Lane::Api(repo) if concerns(repo)))
    }

    /// Forgets all that people can change on GitHub in `repos`, so that their subjects are decided afresh.
    pub fn forget_github(&mut self, repos: &BTreeSet<RepoName>) {
        self.generation += 1;
        let now = self.steady();
        let (facts, policies) = (&mut self.known.facts, &self.base_policies);
        let is_stale = |repo: &RepoName| Self::concerns(policies, repos, repo);
        (self.known.fetches).cancel(|lane| matches!(lane, Lane::Api(repo) if is_stale(repo)));
        for pull in facts.pulls.answers().flatten() {
            if policies.contains_key(&pull.pr.repo) && is_stale(&pull.pr.repo) {
                self.rereads.note(&pull.pr, now);
            }
        }
        facts.pulls.forget(|pr, _| is_stale(&pr.repo));
        facts.open_into.forget(|branch, _| is_stale(&branch.repo));
        facts.can_write.forget(|(repo, _), _| is_stale(repo));
        facts.merge_rules.forget(|branch, _| is_stale(&branch.repo));
        facts.pull_commits.forget(|pr, _| is_stale(&pr.repo));
        facts.closed_issues.forget(|asked, _| is_stale(&asked.repo));
        // The mirror may not yet have had the commit that was merged in.
        (facts.clean_updates).forget(|it, is_clean| !is_clean && is_stale(&it.pr.repo));
        // GitHub takes a moment to tie a merge to its pull request.
        (facts.pull_of).forget(|commit, pr| pr.is_none() && is_stale(&commit.repo));
        let heads = facts.pulls.answers().flatten().filter_map(|pull| {
            Some(Branch {
                repo: pull.head_repo.clone()?,
                name: pull.head_branch.clone(),
            })
        });
        let kept = BTreeSet::from_iter(heads.chain(policies.values().map(Policy::watched)));
        facts.pushes.forget(|branch, _| !kept.contains(branch));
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

    pub fn is_quota_strained(&self) -> bool {
        (self.sources.forge.quota()).is_some_and(|it| it.remaining < it.limit - it.limit / STRAIN)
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
