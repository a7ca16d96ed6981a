//! Everything that a decision may look at.

mod approvals;
mod branch_rules;
mod checks;
mod facts;
mod force_pushes;
mod health;
pub(crate) mod links;
mod reapplies;
mod rebuilders;
mod records;
mod revisions;
mod state;
mod status;
mod summaries;
mod unread;

use landbot_blame::BuildError;

use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

pub(crate) use self::{
    approvals::{approval_needed, approvals},
    checks::CHECKS_TO_START,
};
pub use self::{
    branch_rules::UnmetRule, facts::*, reapplies::*, rebuilders::*, state::*, status::*, unread::*,
};
use crate::{
    model::{
        Branch, Build, BuildHistory, CommitRef, Glance, Login, Mainline, PrRef, Pull, Push,
        RepoName, Sha, Time,
    },
    policy::{Builders, Policies, Policy},
    record::Streak,
};

#[derive(Clone, Copy)]
pub struct World<'a> {
    pub policies: &'a Policies,
    pub state: &'a State,
    pub facts: &'a Facts,
    pub now: Time,
    /// The pull requests that a committer is asking to land, while that command is being answered.
    pub(crate) commanded: Option<&'a BTreeSet<PrRef>>,
    /// What no lookup may rest on. Failed reads are here only while a write is being cleared, so that a
    /// status can be worked out all the same.
    unread: Option<&'a BTreeSet<Unread>>,
}

impl<'a> World<'a> {
    pub fn new(policies: &'a Policies, state: &'a State, facts: &'a Facts, now: Time) -> Self {
        Self {
            policies,
            state,
            facts,
            now,
            commanded: None,
            unread: None,
        }
    }

    pub(crate) fn is_commanded(&self, pr: &PrRef) -> bool {
        self.commanded.is_some_and(|it| it.contains(pr))
    }

    pub fn watches(&self, repo: &RepoName) -> bool {
        self.policies.contains_key(repo)
    }

    pub fn policy(&self, repo: &RepoName) -> Cow<'a, Policy> {
        self.policies
            .get(repo)
            .map_or_else(|| Cow::Owned(Policy::plain(repo)), Cow::Borrowed)
    }

    pub fn watched_branch(&self, repo: &RepoName) -> Branch {
        self.policy(repo).watched()
    }

    /// Empty for a repository with no policy.
    pub fn mainline(&self, repo: &RepoName) -> Fetch<&'a Mainline> {
        static NONE: LazyLock<Mainline> = LazyLock::new(Mainline::default);
        if self.watches(repo) {
            self.unless_unread(|it| matches!(it, Unread::News(of) if of == repo))?;
            self.facts.mainlines.get(repo)
        } else {
            Ok(&NONE)
        }
    }

    pub fn branch_pushes(&self, repo: &RepoName) -> Fetch<&'a [Push]> {
        if !self.watches(repo) {
            return Ok(&[]);
        }
        Ok(self
            .facts
            .pushes
            .get(&self.watched_branch(repo))?
            .as_deref()
            .unwrap_or_default())
    }

    /// Who pushed `commit` to the watched branch, if that push is still known.
    pub(crate) fn pusher_of(&self, commit: &CommitRef) -> Fetch<Option<&'a Login>> {
        let mainline = self.mainline(&commit.repo)?;
        let push = mainline.push_of(&commit.sha, self.branch_pushes(&commit.repo)?);
        Ok(push.and_then(|push| push.by.as_ref()))
    }

    /// The pushes to a pull request's branch, if they can be read.
    pub fn head_pushes(&self, pull: &Pull) -> Fetch<Option<&'a [Push]>> {
        let Some(repo) = pull.head_repo.clone() else {
            return Ok(None);
        };
        Ok(self
            .facts
            .pushes
            .get(&Branch {
                repo,
                name: pull.head_branch.clone(),
            })?
            .as_deref())
    }

    /// When a commit reached the watched branch.
    pub fn landed_at(&self, commit: &CommitRef) -> Fetch<Option<Time>> {
        Ok(self
            .mainline(&commit.repo)?
            .pushed(&commit.sha, self.branch_pushes(&commit.repo)?))
    }

    /// The same, but by the merge of its pull request if it has one: the list of pushes may lag, and is short.
    pub(crate) fn merged_or_landed_at(
        &self,
        commit: &CommitRef,
        pull: Option<&Pull>,
    ) -> Fetch<Option<Time>> {
        let merged = pull.and_then(Pull::merge).map(|it| it.at);
        Ok(merged.or(self.landed_at(commit)?))
    }

    pub fn pull(&self, pr: &PrRef) -> Fetch<Option<&'a Pull>> {
        self.unless_pulls_are_unread(&pr.repo)?;
        Ok(self.facts.pulls.get(pr)?.as_ref())
    }

    /// The open pull requests into a branch, the most recently active first.
    pub(crate) fn open_into(&self, branch: &Branch) -> Fetch<&'a [Glance]> {
        self.unless_pulls_are_unread(&branch.repo)?;
        Ok(self.facts.open_into.get(branch)?)
    }

    fn unless_pulls_are_unread(&self, repo: &RepoName) -> Fetch<()> {
        self.unless_unread(|it| matches!(it, Unread::Pulls(of) if of == repo))
    }

    /// The pull request that landed as `commit`, whatever number its title ends in.
    pub fn pull_of(&self, commit: &CommitRef) -> Fetch<Option<&'a Pull>> {
        self.facts
            .pull_of
            .get(commit)?
            .as_ref()
            .map_or(Ok(None), |pr| self.pull(pr))
    }

    /// Whether someone has write access. `None` if that cannot be read.
    pub(crate) fn permission(&self, repo: &RepoName, who: &Login) -> Fetch<Option<bool>> {
        if who.is_bot() {
            return Ok(Some(false));
        }
        self.unless_pulls_are_unread(repo)?;
        self.facts
            .can_write
            .get(&(repo.clone(), who.clone()))
            .copied()
    }

    /// The same for a decision that cannot be made without it. Unknown is neither yes nor no.
    pub fn can_write(&self, repo: &RepoName, who: &Login) -> Fetch<bool> {
        let unknown = || Needs(vec![Need::CanWrite((repo.clone(), who.clone()))]);
        self.permission(repo, who)?.ok_or_else(unknown)
    }

    /// The commits that the pull request of `commit` landed as, newest first. A rebase makes several.
    pub(crate) fn commits_of_change(&self, commit: &CommitRef) -> Fetch<Vec<Sha>> {
        let (repo, mut commits) = (&commit.repo, Vec::new());
        let pull = self.pull_of(commit)?.filter(|pull| pull.commit_count > 1);
        if let Some((pull, merge)) = pull.zip(pull.and_then(Pull::merge)) {
            let mainline = self.mainline(repo)?;
            let end = mainline.position(&merge.commit).map_or(0, |at| at + 1);
            for landed in mainline.commits()[..end]
                .iter()
                .rev()
                .take(pull.commit_count)
            {
                if self.facts.pull_of.get(&repo.commit(&landed.sha))?.as_ref() != Some(&pull.pr) {
                    break;
                }
                commits.push(landed.sha.clone());
            }
        }
        Ok(if commits.contains(&commit.sha) {
            commits
        } else {
            vec![commit.sha.clone()]
        })
    }

    /// The errors or tests that blame is asked about: those of the incident, as the build in question shows them.
    pub fn symptoms_of(&self, question: &BlameQuestion) -> Option<Symptoms> {
        let incident = self.state.incidents.get(&question.incident)?;
        if !incident.tests.is_empty() {
            return Some(Symptoms::Tests(incident.tests.clone()));
        }
        if question.signature != incident.signature {
            return Some(Symptoms::Errors(incident.errors_like(&question.signature)));
        }
        if question.witness == incident.witness {
            return Some(Symptoms::Errors(incident.errors()));
        }
        let builds = incident
            .streaks
            .iter()
            .filter_map(|it| self.builds_of(it).ok());
        let witness = builds.flatten().find(|it| it.id == question.witness)?;
        let shown = |known: BuildError| witness.error_with(&known.signature()).cloned();
        Some(Symptoms::Errors(
            incident.errors().into_iter().filter_map(shown).collect(),
        ))
    }

    /// The builders that the commits of `repo` start, with their recent builds.
    pub(crate) fn build_history(&self, repo: &RepoName) -> Fetch<&'a BuildHistory> {
        self.unless_unread(|it| matches!(it, Unread::Builds(of) if of == repo))?;
        self.facts.builds.get(repo)
    }

    /// The recent builds of the builder that `streak` is on.
    pub(crate) fn builds_of(&self, streak: &Streak) -> Fetch<&'a [Build]> {
        if !self.watches(&streak.home) {
            return Ok(&[]);
        }
        Ok(self
            .build_history(&streak.home)?
            .builds_of(streak.builder()))
    }

    /// The repositories whose commits start builds that use `repo`, with their builders.
    pub(crate) fn builds_using(
        &self,
        repo: &RepoName,
    ) -> Fetch<Vec<(&'a RepoName, &'a BuildHistory)>> {
        let homes = self.policies.values().filter(|policy| {
            policy.builders.iter().any(|group| {
                policy.repo == *repo || group.uses.iter().any(|uses| uses.repo == *repo)
            })
        });
        let mut needs = Needs::default();
        let histories = homes
            .filter_map(|policy| {
                Some((
                    &policy.repo,
                    needs.gather(self.build_history(&policy.repo))?,
                ))
            })
            .collect();
        needs.settle().map(|()| histories)
    }

    /// The other watched repositories that some builder builds together with `repo`.
    pub(crate) fn built_with(&self, repo: &RepoName) -> BTreeSet<&'a RepoName> {
        let mut others = BTreeSet::new();
        for policy in self.policies.values() {
            for group in &policy.builders {
                let used = group.uses.iter().map(|uses| &uses.repo);
                let together: Vec<&RepoName> = used.chain([&policy.repo]).collect();
                if together.contains(&repo) {
                    others.extend(together);
                }
            }
        }
        others.retain(|other| *other != repo && self.watches(other));
        others
    }

    pub fn group_of(&self, build: &Build) -> Option<&'a Builders> {
        self.policies.get(&build.repo)?.group_of(&build.builder)
    }

    /// Whether it started in an empty directory.
    pub(crate) fn is_clean(&self, build: &Build) -> bool {
        let stated = self.group_of(build).and_then(|group| group.clean);
        stated.unwrap_or(build.details.as_ref().is_some_and(|it| it.is_fresh))
    }
}
