//! Stores what only the engine knows, so that any instance can serve the pages from the store alone.

use std::collections::BTreeMap;

use anyhow::Result;
use landbot_core::{
    RepoName, Sha, Span,
    command::CommandMessage,
    model::{Build, BuildHistory, BuilderHealth, Colour, Mainline},
    text::one_line,
    view::last_green::last_green,
};

use super::{context::Context, health::Component};
use crate::store::{BranchSnapshot, Cell, Headline, Row, StatusSnapshot};

/// How many commits the grid has.
const COLUMNS: usize = 20;
/// While nothing else changes, the time of the last turn is stored this often.
const BEAT: Span = Span::seconds(15);

/// Its fields are what has been stored already. Most turns change none of it.
#[derive(Default)]
pub(super) struct Publisher {
    snapshot: Option<StatusSnapshot>,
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
    async fn take_last(&mut self, cx: &Context) -> Result<StatusSnapshot> {
        match self.snapshot.take() {
            Some(last) => Ok(last),
            None => cx.store.snapshot().await,
        }
    }

    /// Stores what may be shown. This goes before any decision, which may quote what has just been read.
    pub async fn publish_privacy(&mut self, cx: &Context) -> Result<()> {
        let mut snapshot = self.take_last(cx).await?;
        if cx.privacy.write_to(&mut snapshot) {
            cx.store.set_snapshot(&snapshot).await?;
        }
        self.snapshot = Some(snapshot);
        Ok(())
    }

    /// `waiting` are the commands that this turn has seen and not applied.
    pub async fn publish(&mut self, cx: &Context, waiting: &[CommandMessage]) -> Result<()> {
        let last = self.take_last(cx).await?;
        // This one quotes the repository.
        let is_told = |it: &Component| !matches!(it, Component::OwnPolicy(of) if cx.privacy.is_unconfirmed(of));
        let confirmed = waiting
            .iter()
            .filter(|it| !cx.privacy.is_unconfirmed(it.on.repo()));
        let mut snapshot = StatusSnapshot {
            at: last.at,
            quota: last.quota,
            troubles: cx.health.troubles(is_told),
            confirmed_commands: confirmed.map(|it| it.id.clone()).collect(),
            ..StatusSnapshot::default()
        };
        cx.privacy.write_to(&mut snapshot);
        for repo in cx.repos() {
            let before = last.branches.get(&repo);
            let mut branch = match before.filter(|_| is_yet_to_be_read(cx, &repo)) {
                Some(before) => before.clone(),
                None => self.publish_branch(cx, &repo).await?,
            };
            if cx.privacy.is_unconfirmed(&repo) {
                branch.commits = before.map(|it| it.commits.clone()).unwrap_or_default();
                branch.last_green = before.and_then(|it| it.last_green.clone());
            }
            snapshot.branches.insert(repo, branch);
        }
        let now = cx.now();
        if snapshot != last || last.at.is_none_or(|at| !(at..at + BEAT).contains(&now)) {
            (snapshot.at, snapshot.quota) = (Some(now), cx.sources.forge.quota());
            cx.store.set_snapshot(&snapshot).await?;
        }
        self.snapshot = Some(snapshot);
        Ok(())
    }

    async fn publish_branch(&mut self, cx: &Context, repo: &RepoName) -> Result<BranchSnapshot> {
        let (policy, facts) = (&cx.base_policies[repo], &cx.known.facts);
        let uses = policy.builders.iter().flat_map(|group| &group.uses);
        let mut branch = BranchSnapshot {
            name: policy.branch.clone(),
            uses: uses.map(|it| it.repo.clone()).collect(),
            last_green: last_green(cx.known.world(cx.now()), repo).0,
            mode: cx.known.policies.get(repo).map(|it| it.revert.mode),
            ..BranchSnapshot::default()
        };
        let (no_builds, no_commits) = (BuildHistory::default(), Mainline::default());
        let history = facts.builds.get(repo).unwrap_or(&no_builds);
        branch.trouble.clone_from(&history.trouble);
        let mainline = facts.mainlines.get(repo).unwrap_or_else(|_| {
            (branch.trouble).get_or_insert_with(|| "the branch has not been read yet".to_owned());
            &no_commits
        });
        let latest = mainline.commits().iter().rev().take(COLUMNS);
        branch.commits.extend(latest.map(|commit| Headline {
            sha: commit.sha.clone(),
            title: one_line(commit.title()),
            author: commit.author_name(),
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

/// Just after a start. What the last leader stored is then better than nothing.
fn is_yet_to_be_read(cx: &Context, repo: &RepoName) -> bool {
    let facts = &cx.known.facts;
    facts.mainlines.get(repo).is_err()
        && facts.builds.get(repo).is_ok_and(|it| it.trouble.is_none())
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
