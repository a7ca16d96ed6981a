//! Forgets the facts that may have gone stale, and reads again those that every decision rests on.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use landbot_core::{
    Need, RepoName, Span, Time,
    facts::Branch,
    policy::{OWN_POLICY_PATH, Policy},
};

use super::Engine;
use crate::{sources::PUSHES_REACH, store::Hint};

/// A comment can show in a listing a moment after one that is newer.
const OVERLAP: Span = Span::seconds(10);

pub(super) enum Stale {
    Everything,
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
    pub(super) async fn stale_by_hints(&mut self) -> Result<Stale> {
        let hints = self.store.take_hints().await?;
        // A command is judged on fresh facts, and after any earlier one whose webhook was lost.
        if self
            .store
            .pending_commands()
            .await?
            .iter()
            .any(|said| !self.failed_commands.contains(&said.id))
        {
            return Ok(Stale::Everything);
        }
        let (mut branches, mut builds) = (BTreeSet::new(), BTreeSet::new());
        for Hint {
            event,
            repo,
            pull,
            commit,
            branch,
        } in hints
        {
            let Some(policy) = self.known.policies.get(&repo) else {
                continue;
            };
            let facts = &mut self.known.facts;
            let is_watched = branch.as_ref() == Some(&policy.branch);
            let is_landed = commit.as_ref().is_some_and(|sha| {
                facts
                    .mainlines
                    .get(&repo)
                    .is_ok_and(|it| it.position(sha).is_some())
            });
            let mut heads = Vec::new();
            facts.pulls.forget(|pr, known| {
                let is_stale = pr.repo == repo
                    && (Some(pr.number) == pull
                        || known
                            .as_ref()
                            .is_some_and(|it| Some(&it.head) == commit.as_ref()));
                heads.extend(
                    known
                        .iter()
                        .filter(|_| is_stale)
                        .map(|it| it.head_branch.clone()),
                );
                is_stale
            });
            facts
                .pushes
                .forget(|branch, _| heads.contains(&branch.name));
            match event.as_str() {
                "push" if is_watched => branches.extend([repo]),
                "pull_request" => facts.open_into.forget(|into, _| into.repo == repo),
                "status" | "check_run" | "workflow_run"
                    if is_landed || branches.contains(&repo) =>
                {
                    builds.extend([repo])
                }
                _ => {}
            }
        }
        Ok(Stale::Parts { branches, builds })
    }

    pub(super) async fn refresh(&mut self, stale: Stale) -> Result<()> {
        let is_everything = matches!(stale, Stale::Everything);
        let all: BTreeSet<RepoName> = self.repos().into_iter().collect();
        let (mut branches, builds) = match stale {
            Stale::Everything => (all.clone(), all.clone()),
            Stale::Parts { branches, builds } => (branches, builds),
        };
        if is_everything {
            for repo in &all {
                self.read_comments(repo).await?;
            }
        }
        if !builds.is_empty() {
            self.known.facts.progress.clear();
        }
        // Builds come before branches, so that every commit that a build may hold is known.
        for repo in &builds {
            if self.read_builds(repo).await? {
                branches.clone_from(&all);
            }
        }
        for repo in &branches {
            let synced = self.sync(repo).await;
            if self.note(&mirror_of(repo), synced).is_none() {
                self.known.facts.mainlines.forget(|known, _| known == repo);
            }
            self.apply_own_policy(repo).await?;
        }
        if is_everything {
            self.forget_github();
            self.read_known_pulls().await;
        }
        Ok(())
    }

    /// Forgets all that people can change on GitHub.
    pub(super) fn forget_github(&mut self) {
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
            .map(landbot_core::plan::Step::pr);
        let reversals = state.reversals.values().filter(|it| it.ended.is_none());
        let tracked = reversals.flat_map(|it| {
            it.pr.iter().chain(
                it.revert
                    .iter()
                    .chain(&it.reapply)
                    .map(|tracked| &tracked.pr),
            )
        });
        let needs: BTreeSet<Need> = steps.chain(tracked.cloned()).map(Need::Pull).collect();
        // Whoever needs one that fails here asks again, and notes the trouble.
        self.sources
            .fetch(&mut self.known, self.clock.now(), &Vec::from_iter(needs))
            .await
            .ok();
    }

    async fn sync(&mut self, repo: &RepoName) -> Result<()> {
        let branch = Branch {
            repo: repo.clone(),
            name: self.base_policies[repo].branch.clone(),
        };
        let facts = &mut self.known.facts;
        if let Some(mainline) = self
            .sources
            .git()?
            .sync(&branch, facts.mainlines.get(repo).ok())
            .await?
        {
            facts.mainlines.set(repo.clone(), mainline);
        }
        let tip = facts
            .mainlines
            .get(repo)
            .ok()
            .and_then(|mainline| mainline.tip());
        let mut pushes = facts
            .pushes
            .get(&branch)
            .ok()
            .cloned()
            .flatten()
            .unwrap_or_default();
        if pushes.last().map(|push| &push.after) != tip {
            let horizon = PUSHES_REACH.before(self.clock.now());
            let since = pushes.last().map_or(horizon, |push| push.at);
            let newer = self
                .sources
                .forge
                .pushes(&branch, Some(since))
                .await?
                .context("GitHub does not show the pushes to the branch")?;
            pushes.retain(|push| !newer.contains(push) && push.at >= horizon);
            pushes.extend(newer);
            facts.pushes.set(branch, Some(pushes));
        }
        Ok(())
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

    async fn read_comments(&self, repo: &RepoName) -> Result<()> {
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
            self.store
                .set_mark(&name, &(first_run, latest.unwrap_or(read_to).max(read_to)))
                .await?;
        }
        Ok(())
    }
}
