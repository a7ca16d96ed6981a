//! Stores what only the engine knows, so that any instance can serve the pages from the store alone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{
    RepoName, Sha, Span, Time,
    model::{Build, BuildHistory, BuilderHealth, Colour, Mainline},
    text::one_line,
};

use super::context::Context;
use crate::store::{BranchSnapshot, Cell, Headline, Row, StatusSnapshot};

/// How many commits the grid has.
const COLUMNS: usize = 20;
/// While nothing else changes, the time of the last turn is stored this often.
const BEAT: Span = Span::seconds(15);
/// How long GitHub's word on whether a repository is private stands, and how long a failure to get it.
const VISIBILITY: Span = Span::seconds(5 * 60);
const RETRY: Span = Span::seconds(30);

/// Its fields are what has been stored already. Most turns change none of it.
#[derive(Default)]
pub(super) struct Publisher {
    snapshot: Option<StatusSnapshot>,
    /// When to ask again whether each repository is private.
    ask_again: BTreeMap<RepoName, Time>,
    /// With the tip of the branch at the time.
    builders: BTreeMap<RepoName, (Option<Sha>, Standings)>,
}

/// Has the builders of the build history, in its order, so that the two are gone through side by side.
type Standings = BTreeMap<String, Option<Standing>>;

/// How one builder stands.
struct Standing {
    /// The number of builds, and the latest one, that this was worked out from.
    basis: (usize, Option<String>),
    /// No further commit can change it.
    is_all_placed: bool,
    health: BuilderHealth,
    row: Row,
}

impl Publisher {
    pub async fn publish(&mut self, cx: &Context) -> Result<()> {
        let last = match self.snapshot.take() {
            Some(last) => last,
            None => cx.store.snapshot().await?,
        };
        let troubles = cx.health.troubles();
        let mut snapshot = StatusSnapshot {
            at: last.at,
            quota: last.quota,
            troubles,
            private: self.visibilities(cx, &last).await,
            branches: BTreeMap::new(),
        };
        for repo in cx.repos() {
            let branch = self.publish_branch(cx, &repo).await?;
            snapshot.branches.insert(repo, branch);
        }
        let now = cx.clock.now();
        if snapshot != last || last.at.is_none_or(|at| at + BEAT <= now) {
            (snapshot.at, snapshot.quota) = (Some(now), cx.sources.forge.quota());
            cx.store.set_snapshot(&snapshot).await?;
        }
        self.snapshot = Some(snapshot);
        Ok(())
    }

    /// While GitHub cannot be asked, its last word stands: an outage is when the page is wanted most.
    async fn visibilities(
        &mut self,
        cx: &Context,
        last: &StatusSnapshot,
    ) -> BTreeMap<RepoName, Option<bool>> {
        let plans = cx.known.state.open_landings().map(|it| &it.plan);
        let planned = plans.flat_map(|plan| {
            let steps = plan.steps.iter().map(|it| &it.repo);
            steps.chain(plan.guesses.iter().map(|it| &it.repo))
        });
        let groups = cx.base_policies.values().flat_map(|it| &it.builders);
        let used = groups.flat_map(|it| &it.uses).map(|it| &it.repo);
        let repos: BTreeSet<&RepoName> =
            (cx.base_policies.keys().chain(used).chain(planned)).collect();

        let (now, ask_again) = (cx.clock.now(), &mut self.ask_again);
        ask_again.retain(|repo, at| *at > now && repos.contains(repo));
        let mut private = BTreeMap::new();
        for repo in repos {
            let mut answer = last.private.get(repo).copied().flatten();
            if !ask_again.contains_key(repo) {
                let wait = match cx.sources.forge.is_private(repo).await {
                    Ok(is_private) => {
                        answer = Some(is_private);
                        VISIBILITY
                    }
                    Err(error) => {
                        tracing::warn!("cannot tell whether {repo} is private: {error:#}");
                        RETRY
                    }
                };
                ask_again.insert(repo.clone(), now + wait);
            }
            private.insert(repo.clone(), answer);
        }
        private
    }

    async fn publish_branch(&mut self, cx: &Context, repo: &RepoName) -> Result<BranchSnapshot> {
        let (policy, facts) = (&cx.base_policies[repo], &cx.known.facts);
        let uses = policy.builders.iter().flat_map(|group| &group.uses);
        let mut branch = BranchSnapshot {
            name: policy.branch.clone(),
            uses: uses.map(|it| it.repo.clone()).collect(),
            ..BranchSnapshot::default()
        };
        let (no_builds, no_commits) = (BuildHistory::default(), Mainline::default());
        let history = facts.builds.get(repo).unwrap_or(&no_builds);
        branch.trouble.clone_from(&history.trouble);
        let mainline = facts.mainlines.get(repo).unwrap_or_else(|_| {
            branch.trouble = Some("the branch cannot be read".to_owned());
            &no_commits
        });
        let latest = mainline.commits().iter().rev().take(COLUMNS);
        branch.commits.extend(latest.map(|commit| Headline {
            sha: commit.sha.clone(),
            title: one_line(commit.title()),
        }));

        let (tip, standings) = self.builders.entry(repo.clone()).or_default();
        let has_moved = tip.as_ref() != mainline.tip();
        let has_only_grown = tip.iter().any(|tip| mainline.position(tip).is_some());
        if !standings.keys().eq(history.builders.keys()) {
            let names = history.builders.keys();
            *standings = names
                .map(|name| (name.clone(), standings.remove(name).flatten()))
                .collect();
        }
        for ((name, builds), standing) in history.builders.iter().zip(standings.values_mut()) {
            let latest = builds.last().map(|build| &build.id);
            let before = standing.as_ref();
            if before.is_some_and(|it| {
                (it.basis.0, it.basis.1.as_ref()) == (builds.len(), latest)
                    && (!has_moved || (has_only_grown && it.is_all_placed))
            }) {
                continue;
            }
            let row = row_of(builds, mainline);
            if before.is_none_or(|it| it.row != row) {
                cx.store.set_row(repo, name, &row).await?;
            }
            *standing = Some(Standing {
                basis: (builds.len(), latest.cloned()),
                is_all_placed: (builds.iter()).all(|it| mainline.position(&it.commit).is_some()),
                health: BuilderHealth::of(builds, mainline),
                row,
            });
        }
        *tip = mainline.tip().cloned();
        let furthest = standings.values().flatten().flat_map(|it| &it.row.furthest);
        branch.unbuilt = (furthest
            .filter_map(|it| mainline.position(&it.commit))
            .max())
        .map_or(0, |position| mainline.commits().len() - 1 - position);
        branch.builders = history.health(|name, _| match standings.get(name) {
            Some(Some(standing)) => standing.health.clone(),
            _ => BuilderHealth::Unknown,
        });
        Ok(branch)
    }
}

fn row_of(builds: &[Build], mainline: &Mainline) -> Row {
    let builds = mainline.furthest_first(builds);
    let cell = |build: &&Build| Cell {
        commit: build.commit.clone(),
        colour: build.colour,
        finished: build.finished,
        url: build.url.clone(),
    };
    Row {
        furthest: (builds.iter().find(|build| build.colour != Colour::Grey)).map(cell),
        builds: builds.iter().take(COLUMNS).map(cell).collect(),
    }
}
