//! Whether each watched branch is green, and the builders that say so.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{
    RepoName, Sha, Time,
    model::Colour,
    policy::Mode,
    record::Incident,
    text::{count, one_line},
    view::{
        health::{BranchHealth, Health, Readings},
        last_green::LastGreen,
    },
};
use serde::{Deserialize, Serialize};

use super::Filter;
use crate::{
    store::{BranchSnapshot, Cell},
    web::{context::PageContext, pages::parts::commit_url},
};

#[derive(Serialize, Deserialize)]
pub struct BranchView {
    pub repo: RepoName,
    pub branch: String,
    pub state: Health,
    /// When it went red.
    pub since: Option<Time>,
    /// Why the state is unknown, or may be worse than it seems.
    pub doubt: Option<String>,
    /// The ids of the incidents that keep it red. Those with no revert yet come first, and then the oldest.
    pub incidents: Vec<String>,
    /// The red builders that none of those explains.
    pub unexplained: Vec<super::BuildView>,
    pub builders: Counts,
    /// How many commits no builder has built.
    pub unbuilt: usize,
    /// The other repositories that its builders check out.
    pub uses: Vec<RepoName>,
    /// The last commit that was green on every builder, if one is known.
    pub last_green: Option<LastGreenView>,
    /// How far its policy lets landbot go with a culprit.
    pub mode: Option<Mode>,
}

#[derive(Serialize, Deserialize)]
pub struct LastGreenView {
    #[serde(flatten)]
    pub commit: LastGreen,
    pub url: String,
}

impl LastGreenView {
    /// Where it is on the branch.
    pub fn place(&self) -> String {
        match self.commit.behind {
            0 => "the latest commit".to_owned(),
            behind => format!("{} behind the latest", count(behind, "commit")),
        }
    }

    /// Its title, its author and its place, for a terminal.
    pub fn description(&self) -> String {
        let it = &self.commit.summary;
        one_line(&format!(
            "{} (by {}), {}",
            it.title,
            it.author,
            self.place()
        ))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Counts {
    pub red: usize,
    pub unknown: usize,
    pub muted: usize,
    pub green: usize,
}

impl Counts {
    pub fn each(&self) -> [(Health, usize); 4] {
        [
            (Health::Red, self.red),
            (Health::Unknown, self.unknown),
            (Health::Muted, self.muted),
            (Health::Green, self.green),
        ]
    }
}

/// Some of one repository's builders against its latest commits.
#[derive(Serialize)]
pub struct Grid {
    pub repo: RepoName,
    /// Newest first.
    pub commits: Vec<CommitView>,
    pub builders: Vec<BuilderView>,
}

#[derive(Serialize)]
pub struct CommitView {
    pub sha: Sha,
    pub title: Option<String>,
    pub author: Option<String>,
}

#[derive(Serialize)]
pub struct BuilderView {
    pub name: String,
    pub state: Health,
    /// Its green or red build that is furthest along the branch.
    pub furthest: Option<CellView>,
    /// Its latest build of each of the grid's commits.
    pub builds: Vec<Option<CellView>>,
}

#[derive(Serialize)]
pub struct CellView {
    pub commit: Sha,
    pub colour: Colour,
    pub finished: Time,
    pub url: String,
}

impl From<&Cell> for CellView {
    fn from(it: &Cell) -> Self {
        Self {
            commit: it.commit.clone(),
            colour: it.colour,
            finished: it.finished,
            url: it.url.clone(),
        }
    }
}

/// A builder, in the order of the grid.
pub(in crate::web) type Listed<'a> = (Health, &'a RepoName, &'a str);

impl PageContext {
    fn shown_branches(&self) -> impl Iterator<Item = (&RepoName, &BranchSnapshot)> {
        (self.snapshot.branches.iter()).filter(|(repo, _)| self.visibility.shows_repo(repo))
    }

    fn health<'a>(&'a self, repo: &'a RepoName, branch: &'a BranchSnapshot) -> BranchHealth<'a> {
        let readings = Readings {
            repo,
            builders: &branch.builders,
            trouble: branch.trouble.as_deref(),
            is_stale: self.is_stale,
        };
        BranchHealth::new(&self.state, readings, self.now)
    }

    /// The worst first. A repository that only another's builders build is among the `uses` of that one.
    pub(in crate::web) fn branches(&self) -> Vec<BranchView> {
        let used: BTreeSet<&RepoName> =
            self.shown_branches().flat_map(|(_, it)| &it.uses).collect();
        let mut branches: Vec<BranchView> = self
            .shown_branches()
            .filter(|(repo, it)| {
                !it.builders.is_empty() || !it.uses.is_empty() || !used.contains(repo)
            })
            .map(|(repo, it)| self.branch(repo, it))
            .collect();
        branches.sort_by_key(|it| {
            (
                it.builders.each().iter().all(|(_, count)| *count == 0),
                it.state,
            )
        });
        branches
    }

    fn branch(&self, repo: &RepoName, it: &BranchSnapshot) -> BranchView {
        let health = self.health(repo, it);
        let shown: BTreeSet<&String> = (self.open_incidents().into_iter())
            .map(|incident| &incident.id)
            .collect();
        let is_shown = |incident: &&Incident| shown.contains(&incident.id);
        let unexplained = (health.red.iter())
            .filter(|builder| !builder.incidents.iter().any(is_shown))
            .map(|builder| super::BuildView {
                builder: builder.name.to_owned(),
                url: builder.url.clone(),
            });
        let causes = health.incidents(&self.state).into_iter().filter(is_shown);
        let last_green = it.last_green.clone().map(|mut commit| {
            if !self.visibility.shows_text(&commit.summary.title) {
                commit.summary.title.clear();
            }
            let url = commit_url(&self.git_url, &commit.summary.commit);
            LastGreenView { commit, url }
        });
        BranchView {
            repo: repo.clone(),
            branch: it.name.clone(),
            state: health.health,
            since: health.since(),
            doubt: health.caveat.map(|caveat| caveat.to_string()),
            incidents: causes.map(|it| it.id.clone()).collect(),
            unexplained: unexplained.collect(),
            last_green,
            mode: it.mode,
            builders: Counts {
                red: health.count(Health::Red),
                unknown: health.count(Health::Unknown),
                muted: health.count(Health::Muted),
                green: health.count(Health::Green),
            },
            unbuilt: it.unbuilt,
            uses: it
                .uses
                .iter()
                .filter(|it| self.visibility.shows_repo(it))
                .cloned()
                .collect(),
        }
    }

    /// Red first.
    pub(in crate::web) fn builders(&self, filter: &Filter) -> Vec<Listed<'_>> {
        let mut all = Vec::new();
        for (repo, branch) in self.shown_branches() {
            let builders = self.health(repo, branch).builders.into_iter();
            let shown = builders.filter(|(name, health)| {
                self.visibility.shows_text(name)
                    && filter.has_builder([*name])
                    && filter.has_words([format!("{repo} {name} {health}")])
            });
            all.extend(shown.map(|(name, health)| (health, repo, name)));
        }
        all.sort();
        all
    }

    /// One grid for each repository among `builders`. Only their rows are read.
    pub(in crate::web) async fn grids(&self, builders: &[Listed<'_>]) -> Result<Vec<Grid>> {
        let mut grids: Vec<Grid> = Vec::new();
        for (state, repo, name) in builders {
            let at = grids
                .iter()
                .position(|it| it.repo == **repo)
                .unwrap_or_else(|| {
                    let commits =
                        self.snapshot.branches[*repo]
                            .commits
                            .iter()
                            .map(|it| CommitView {
                                sha: it.sha.clone(),
                                author: Some(it.author.clone()).filter(|it| !it.is_empty()),
                                title: Some(it.title.clone())
                                    .filter(|title| self.visibility.shows_text(title)),
                            });
                    grids.push(Grid {
                        repo: (*repo).clone(),
                        commits: commits.collect(),
                        builders: Vec::new(),
                    });
                    grids.len() - 1
                });
            let (grid, row) = (&mut grids[at], self.store.row(repo, name).await?);
            let build_of =
                |commit: &CommitView| row.builds.iter().find(|it| it.commit == commit.sha);
            grid.builders.push(BuilderView {
                name: (*name).to_owned(),
                state: *state,
                furthest: row.furthest.as_ref().map(Into::into),
                builds: (grid.commits.iter())
                    .map(|it| build_of(it).map(Into::into))
                    .collect(),
            });
        }
        Ok(grids)
    }
}
