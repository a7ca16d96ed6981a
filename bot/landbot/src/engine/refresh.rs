//! Forgets the facts that may have gone stale, and reads again those that every decision rests on.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::join_all;
use landbot_core::{
    Need, RepoName, Span, Time,
    command::CommandMessage,
    model::{Build, Mainline, Push},
    policy::{OWN_POLICY_PATH, Policy},
    record::{Incident, Reversal},
};

use super::Engine;
use crate::sources::PUSHES_REACH;

/// A comment can show in a listing a moment after one that is newer.
const OVERLAP: Span = Span::seconds(10);
const LARGEST_OWN_POLICY: usize = 1 << 20;

pub(super) enum Stale {
    Everything,
    /// The same, but only these branches are fetched unless GitHub lists a new push to another.
    Polled(BTreeSet<RepoName>),
    Parts {
        /// The repositories whose watched branch may have moved.
        branches: BTreeSet<RepoName>,
        /// Those whose commits may have new builds.
        builds: BTreeSet<RepoName>,
    },
}

impl Stale {
    pub(super) fn branches(branches: impl IntoIterator<Item = RepoName>) -> Self {
        Self::Parts {
            branches: branches.into_iter().collect(),
            builds: BTreeSet::new(),
        }
    }
}

pub(super) fn mirror_of(repo: &RepoName) -> String {
    format!("mirror of {repo}")
}

pub(super) fn comments_of(repo: &RepoName) -> String {
    format!("comments of {repo}")
}

impl Engine {
    pub(super) async fn refresh(&mut self, stale: Stale) -> Result<()> {
        let all: BTreeSet<RepoName> = self.repos().into_iter().collect();
        let is_everything = !matches!(stale, Stale::Parts { .. });
        let (mut moved, builds) = match stale {
            Stale::Everything => (all.clone(), all.clone()),
            Stale::Polled(moved) => (moved, all.clone()),
            Stale::Parts { branches, builds } => (branches, builds),
        };
        if is_everything {
            self.read_all_comments().await?;
        }
        if !builds.is_empty() {
            self.known.facts.progress.clear();
        }
        // Builds come before branches, so that every commit that a build may hold is known.
        for repo in &builds {
            for build in self.read_builds(repo).await? {
                moved.extend(self.to_fetch_for(&build));
            }
        }
        let branches = if builds.is_empty() { &moved } else { &all };
        let read = (branches.iter()).map(|repo| self.read_branch(repo, moved.contains(repo)));
        for (repo, read) in branches.iter().zip(join_all(read).await) {
            let branch = self.base_policies[repo].watched();
            match self.note(&mirror_of(repo), read) {
                Some((mainline, pushes)) => {
                    let facts = &mut self.known.facts;
                    if let Some(mainline) = mainline {
                        facts.set_mainline(repo, mainline);
                    }
                    if pushes.is_some() {
                        facts.pushes.set(branch, pushes);
                    }
                }
                None => self.known.facts.mainlines.forget(|known, _| known == repo),
            }
            self.apply_own_policy(repo).await?;
        }
        if is_everything {
            self.forget_github();
        }
        self.read_known_pulls().await;
        Ok(())
    }

    /// GitHub's list of pushes may lag, so what blame will rest on is fetched whatever that says.
    fn to_fetch_for(&self, build: &Build) -> Vec<RepoName> {
        let mainline = self.known.facts.mainlines.get(&build.repo);
        let is_placed = mainline.is_ok_and(|it| it.position(&build.commit).is_some());
        let is_breakage = (build.failures().iter()).any(|it| it.class.is_build_breakage());
        let group = self.base_policies[&build.repo].group_of(&build.builder);
        let used = group.filter(|_| is_breakage).into_iter();
        let used = used.flat_map(|group| &group.uses).map(|uses| &uses.repo);
        let repos = used.chain((!is_placed).then_some(&build.repo));
        repos.cloned().collect()
    }

    /// Forgets all that people can change on GitHub, so that every subject is decided afresh.
    pub(super) fn forget_github(&mut self) {
        self.dormant.clear();
        let (facts, policies) = (&mut self.known.facts, &self.known.policies);
        facts.pulls.clear();
        facts.open_into.clear();
        facts.can_write.clear();
        facts.pushes.forget(|branch, _| {
            policies
                .get(&branch.repo)
                .is_none_or(|policy| policy.branch != branch.name)
        });
        // GitHub takes a moment to tie a merge to its pull request.
        facts.pull_of.forget(|_, pr| pr.is_none());
    }

    /// Reads in a few requests what the decisions would otherwise ask for one by one.
    async fn read_known_pulls(&mut self) {
        let state = &self.known.state;
        let steps = state
            .open_landings()
            .flat_map(|landing| &landing.plan.steps)
            .map(landbot_core::record::Step::pr);
        let reversals = state.reversals.values().filter(|it| it.ended.is_none());
        let tracked = reversals.flat_map(Reversal::pulls);
        // An incident outlasts its reversal, and its grade depends on who merged the revert.
        let open = state.incidents.values().filter(|it| it.ended.is_none());
        let named = open.flat_map(|Incident { history, .. }| {
            (history.namings.iter()).filter(|it| !history.shows_own_revert(&it.commit))
        });
        let reverts = named.filter_map(|it| Some(&state.reversal_of(&it.commit)?.revert()?.pr));
        let needs: BTreeSet<Need> = (steps.chain(tracked.chain(reverts).cloned()))
            .filter(|pr| self.known.facts.pulls.get(pr).is_err())
            .map(Need::Pull)
            .collect();
        if needs.is_empty() {
            return;
        }
        // Whoever needs one that fails here asks again, and notes the trouble.
        self.sources
            .fetch(&mut self.known, self.clock.now(), &Vec::from_iter(needs))
            .await
            .ok();
    }

    /// The branch's commits and its pushes, each only if it has changed.
    async fn read_branch(
        &self,
        repo: &RepoName,
        must_fetch: bool,
    ) -> Result<(Option<Mainline>, Option<Vec<Push>>)> {
        let (branch, forge) = (self.base_policies[repo].watched(), &self.sources.forge);
        let known = self.known.facts.mainlines.get(repo).ok();
        // That the pushes are unchanged costs no quota and no process. A fetch also mends a mirror.
        let is_at_rest = !must_fetch
            && known.is_some()
            && self.troubles.borrow().is_empty()
            && matches!(forge.pushes(&branch, None).await, Ok(Some(pushes))
                if pushes.last().map(|push| &push.after) == known.and_then(Mainline::tip));
        let mainline = if is_at_rest {
            None
        } else {
            self.sources.git()?.sync(&branch, known).await?
        };
        let tip = mainline.as_ref().or(known).and_then(Mainline::tip);
        let pushes = self.known.facts.pushes.get(&branch).ok();
        let pushes = pushes.and_then(Option::as_deref).unwrap_or_default();
        if pushes.last().map(|push| &push.after) == tip {
            return Ok((mainline, None));
        }
        let horizon = PUSHES_REACH.before(self.clock.now());
        let since = pushes.last().map_or(horizon, |push| push.at);
        let newer = (forge.pushes(&branch, Some(since)).await?)
            .context("GitHub does not show the pushes to the branch")?;
        let oldest = newer.iter().map(|push| push.at).min();
        let is_kept =
            |push: &&Push| push.at >= horizon && (Some(push.at) < oldest || !newer.contains(push));
        let mut pushes: Vec<Push> = pushes.iter().filter(is_kept).cloned().collect();
        pushes.extend(newer);
        Ok((mainline, Some(pushes)))
    }

    /// The file is read from the watched branch, never from a pull request.
    async fn apply_own_policy(&mut self, repo: &RepoName) -> Result<()> {
        let (base, name) = (
            &self.base_policies[repo],
            format!("{OWN_POLICY_PATH} of {repo}"),
        );
        let with = |text: &str| -> Result<Policy> {
            base.with_own(text)
                .map_err(|error| anyhow!("{error}; the last good one stays in force"))
        };
        let read = async {
            let tip = self
                .known
                .facts
                .mainlines
                .get(repo)
                .ok()
                .and_then(|mainline| mainline.tip())
                .context("the branch cannot be read; the last good one stays in force")?;
            let bytes = self
                .sources
                .git()?
                .file(&repo.commit(tip), OWN_POLICY_PATH)
                .await?
                .unwrap_or_default();
            ensure!(
                bytes.len() <= LARGEST_OWN_POLICY,
                "it is larger than 1 MiB, which is the limit; the last good one stays in force"
            );
            let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
            Ok((with(&text)?, text))
        };
        let policy = match self.note(&name, read.await) {
            Some((policy, text)) => self.store.set_mark(&name, &text).await.map(|()| policy)?,
            None => with(&self.store.mark::<String>(&name).await?.unwrap_or_default())
                .unwrap_or_else(|_| base.clone()),
        };
        self.known.policies.insert(repo.clone(), policy);
        Ok(())
    }

    /// What was said before landbot first ran is not for it.
    pub(super) async fn start_reading_comments(&self, repo: &RepoName) -> Result<()> {
        let name = comments_of(repo);
        if self.store.mark::<(Time, Time)>(&name).await?.is_none() {
            let now = chrono::SubsecRound::trunc_subsecs(self.clock.now(), 0);
            self.store.set_mark(&name, &(now, now)).await?;
        }
        Ok(())
    }

    /// The pending commands. One that has come in during this turn must not overtake one whose webhook was lost.
    pub(super) async fn heard_commands(&mut self) -> Result<Vec<CommandMessage>> {
        let mut pending = self.store.pending_commands().await?;
        if pending.iter().any(|it| !self.heard.contains(&it.id)) {
            self.read_all_comments().await?;
            pending = self.store.pending_commands().await?;
            pending.retain(|it| self.heard.contains(&it.id));
        }
        Ok(pending)
    }

    async fn read_all_comments(&mut self) -> Result<()> {
        let pending = self.store.pending_commands().await?;
        self.heard = pending.into_iter().map(|it| it.id).collect();
        for repo in self.repos() {
            self.read_comments(&repo).await?;
        }
        Ok(())
    }

    async fn read_comments(&mut self, repo: &RepoName) -> Result<()> {
        let name = comments_of(repo);
        let (first_run, read_to): (Time, Time) = self
            .store
            .mark(&name)
            .await?
            .context("no mark for the comments")?;
        let read = self
            .sources
            .forge
            .commands_since(repo, OVERLAP.before(read_to).max(first_run))
            .await;
        if let Some((commands, latest)) = self.note(&name, read) {
            self.store.add_commands(&commands).await?;
            self.heard.extend(commands.into_iter().map(|it| it.id));
            self.store
                .set_mark(&name, &(first_run, latest.unwrap_or(read_to).max(read_to)))
                .await?;
        }
        Ok(())
    }
}
