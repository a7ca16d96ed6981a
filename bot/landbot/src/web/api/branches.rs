//! Whether each watched branch is green, and the builders that say so.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{RepoName, Sha, Time, model::Colour, record::Incident};
use serde::{Deserialize, Serialize};

use crate::{
    store::{BranchSnapshot, Cell, Light},
    web::look::Look,
};

/// In the order in which builders are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Red,
    Unknown,
    /// Only of a builder, which then does not count for its branch.
    Muted,
    Green,
}

impl std::fmt::Display for Health {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Serialize, Deserialize)]
pub struct BranchView {
    pub repo: RepoName,
    pub branch: String,
    pub state: Health,
    /// When it went red.
    pub since: Option<Time>,
    /// Why the state is unknown, or may be worse than it seems.
    pub doubt: Option<String>,
    /// The ids of the incidents that keep it red, the oldest first.
    pub incidents: Vec<String>,
    /// The red builders that none of those explains.
    pub unexplained: Vec<super::BuildView>,
    pub builders: Counts,
    /// How many commits no builder has built.
    pub unbuilt: usize,
    /// The other repositories that its builders check out.
    pub uses: Vec<RepoName>,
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

impl Look {
    fn shown_branches(&self) -> impl Iterator<Item = (&RepoName, &BranchSnapshot)> {
        (self.snapshot.branches.iter()).filter(|(repo, _)| self.shown.repo(repo))
    }

    fn health(&self, repo: &RepoName, builder: &str, light: &Light) -> Health {
        match light {
            _ if self.state.mute_on(repo, builder, self.now).is_some() => Health::Muted,
            Light::Green => Health::Green,
            Light::Red { .. } => Health::Red,
            Light::Unknown => Health::Unknown,
        }
    }

    /// The worst first. A repository that only another's builders build is among the `uses` of that one.
    pub(in crate::web) fn branches(&self) -> Vec<BranchView> {
        let used: BTreeSet<&RepoName> =
            self.shown_branches().flat_map(|(_, it)| &it.uses).collect();
        let open = self.open_incidents();
        let mut branches: Vec<BranchView> = self
            .shown_branches()
            .filter(|(repo, it)| {
                !it.builders.is_empty() || !it.uses.is_empty() || !used.contains(repo)
            })
            .map(|(repo, it)| self.branch(repo, it, &open))
            .collect();
        branches.sort_by_key(|it| {
            (
                it.builders.each().iter().all(|(_, count)| *count == 0),
                it.state,
            )
        });
        branches
    }

    fn branch(&self, repo: &RepoName, it: &BranchSnapshot, open: &[&Incident]) -> BranchView {
        let with = |health| {
            (it.builders.iter())
                .filter(move |(name, light)| self.health(repo, name, light) == health)
        };
        let builders = Counts {
            red: with(Health::Red).count(),
            unknown: with(Health::Unknown).count(),
            muted: with(Health::Muted).count(),
            green: with(Health::Green).count(),
        };
        let (mut causes, mut unexplained, mut starts) = (BTreeSet::new(), Vec::new(), Vec::new());
        for (name, light) in with(Health::Red) {
            let Light::Red { since, build, url } = light else {
                continue;
            };
            // An error that a later one hides is still there.
            let is_cause = |incident: &&&Incident| {
                let mut streaks = incident.streaks.iter();
                incident.builds.contains(build)
                    || incident.gone.is_none()
                        && streaks.any(|it| it.home == *repo && it.builder() == name)
            };
            let own: Vec<_> = open
                .iter()
                .filter(is_cause)
                .map(|it| (it.opened, &it.id))
                .collect();
            if own.is_empty() {
                unexplained.push(super::BuildView {
                    builder: name.clone(),
                    url: url.clone(),
                });
            }
            causes.extend(own);
            starts.push(*since);
        }
        let doubt = if self.is_stale {
            Some("landbot has not read the builders lately")
        } else if it.trouble.is_none() && builders.red + builders.green == 0 {
            Some("no builder that counts has built it")
        } else {
            it.trouble.as_deref()
        };
        let state = match doubt {
            _ if builders.red > 0 && !self.is_stale => Health::Red,
            Some(_) => Health::Unknown,
            None => Health::Green,
        };
        BranchView {
            repo: repo.clone(),
            branch: it.name.clone(),
            state,
            since: starts.into_iter().min().filter(|_| state == Health::Red),
            doubt: doubt.map(str::to_owned),
            incidents: causes.into_iter().map(|(_, id)| id.clone()).collect(),
            unexplained,
            builders,
            unbuilt: it.unbuilt,
            uses: it
                .uses
                .iter()
                .filter(|it| self.shown.repo(it))
                .cloned()
                .collect(),
        }
    }

    /// Red first.
    pub(in crate::web) fn builders(&self) -> Vec<Listed<'_>> {
        let mut all = Vec::new();
        for (repo, branch) in self.shown_branches() {
            let builders = branch
                .builders
                .iter()
                .filter(|(name, _)| self.shown.text(name));
            all.extend(
                builders.map(|(name, it)| (self.health(repo, name, it), repo, name.as_str())),
            );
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
                                title: Some(it.title.clone())
                                    .filter(|title| self.shown.text(title)),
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
