//! Finished builds, and which commits each of them held.

use std::collections::BTreeMap;

use landbot_blame::{BuildError, Class};
use serde::{Deserialize, Serialize};

use crate::{Asked, RepoName, Sha, Span, Time, World};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// Unique among all sources.
    pub id: String,
    pub builder: String,
    pub url: String,
    /// The repository whose commit started it.
    pub repo: RepoName,
    pub commit: Sha,
    pub started: Time,
    pub finished: Time,
    pub colour: Colour,
    /// Only where workers last from build to build.
    pub worker: Option<String>,
    /// What its steps and logs say. `None` if they were not read.
    pub details: Option<Details>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Colour {
    Green,
    Red,
    /// Cancelled, skipped or lost: it says nothing about the sources.
    Grey,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub passed_steps: Vec<String>,
    pub failures: Vec<Failure>,
    /// For each other repository whose checkout step ran, the commit ids in its log, whole or cut short.
    pub checkouts: BTreeMap<RepoName, Vec<String>>,
}

/// A failed step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub step: String,
    pub class: Class,
    pub errors: Vec<BuildError>,
}

impl Build {
    pub fn failures(&self) -> &[Failure] {
        self.details
            .as_ref()
            .map_or(&[], |details| &details.failures)
    }

    /// Whether it got beyond the point at which another build of its builder failed.
    pub fn got_past(&self, step: &str, class: Class) -> bool {
        // A tool that builds in parallel can fail to link before it has compiled everything.
        let stage = |class| match class {
            Class::Configure => Some(0),
            Class::Compile | Class::Link => Some(1),
            Class::Test => Some(2),
            Class::Crash | Class::Infra | Class::Unknown | Class::None => None,
        };
        let failed_later = |failure: &Failure| {
            failure.step == step
                && stage(class)
                    .zip(stage(failure.class))
                    .is_some_and(|(then, now)| now > then)
        };
        self.colour == Colour::Green
            || self
                .details
                .as_ref()
                .is_some_and(|details| details.passed_steps.iter().any(|passed| passed == step))
            || self.failures().iter().any(failed_later)
    }
}

/// The builders that one repository's commits start.
#[derive(Clone, Debug, Default)]
pub struct Lab {
    /// Each builder that the policy names and a source knows, with its recent builds as they finished.
    pub builders: BTreeMap<String, Vec<Build>>,
    /// Why some of them may be missing.
    pub trouble: Option<String>,
}

impl Lab {
    /// Returns all of that builder's builds.
    pub fn add(&mut self, build: Build) -> &mut Vec<Build> {
        let builds = self.builders.entry(build.builder.clone()).or_default();
        builds.insert(
            builds.partition_point(|it| it.finished <= build.finished),
            build,
        );
        builds
    }

    pub fn builds_of(&self, builder: &str) -> &[Build] {
        self.builders.get(builder).map_or(&[], Vec::as_slice)
    }

    /// The builders that have been silent for a week while others went on building.
    pub fn retired(&self) -> Vec<&String> {
        const SILENCE: Span = Span::hours(7 * 24);
        let last = |builds: &Vec<Build>| builds.last().map(|build| build.finished);
        let latest = self.builders.values().filter_map(last).max();
        let silent = self
            .builders
            .iter()
            .filter(|(_, builds)| last(builds).is_some_and(|last| Some(last + SILENCE) < latest));
        silent.map(|(name, _)| name).collect()
    }

    /// The median length of a builder's recent green builds.
    pub fn usual_time(&self, builder: &str) -> Option<Span> {
        let green = self
            .builds_of(builder)
            .iter()
            .filter(|build| build.colour == Colour::Green);
        Span::median(green.map(|build| Span::between(build.started, build.finished)))
    }
}

/// Which commit of one repository a build used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revision {
    Exact(Sha),
    /// Somewhere from the branch at the build's start to the branch at its end.
    Estimated {
        low: Sha,
        high: Sha,
    },
    Unknown,
}

pub type Revisions = BTreeMap<RepoName, Revision>;

impl Revision {
    /// The newest commit that the build provably held.
    pub fn low(&self) -> Option<&Sha> {
        match self {
            Self::Exact(low) | Self::Estimated { low, .. } => Some(low),
            Self::Unknown => None,
        }
    }

    /// The newest commit that the build may have held.
    pub fn high(&self) -> Option<&Sha> {
        match self {
            Self::Exact(high) | Self::Estimated { high, .. } => Some(high),
            Self::Unknown => None,
        }
    }
}

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exact(sha) => f.write_str(sha.short()),
            Self::Estimated { low, high } if low == high => {
                write!(f, "{} (estimated)", low.short())
            }
            Self::Estimated { low, high } => {
                write!(f, "{} to {} (estimated)", low.short(), high.short())
            }
            Self::Unknown => f.write_str("an unknown commit"),
        }
    }
}

impl World<'_> {
    /// The revision of `repo` in `build`. `None` if it did not use that repository.
    pub fn revision(&self, build: &Build, repo: &RepoName) -> Asked<Option<Revision>> {
        if *repo == build.repo {
            let on_branch = self.mainline(repo)?.position(&build.commit).is_some();
            return Ok(Some(if on_branch {
                Revision::Exact(build.commit.clone())
            } else {
                Revision::Unknown
            }));
        }
        let Some(uses) = self
            .group_of(build)
            .and_then(|group| group.uses.iter().find(|uses| uses.repo == *repo))
        else {
            return Ok(None);
        };
        let logged = match (&uses.step, &build.details) {
            (Some(_), Some(details)) => match details.checkouts.get(repo) {
                Some(ids) => ids.as_slice(),
                None if self.stopped_before_checkout(build, repo)? => return Ok(None),
                // The step did not run, so nothing shows that the repository was built at all.
                None => return Ok(Some(Revision::Unknown)),
            },
            _ => &[],
        };
        let mainline = self.mainline(repo)?;
        let exact = logged.iter().rev().find_map(|id| {
            mainline
                .commits()
                .iter()
                .rev()
                .find(|commit| commit.sha.as_str().starts_with(id.as_str()))
        });
        if let Some(commit) = exact {
            return Ok(Some(Revision::Exact(commit.sha.clone())));
        }
        // Times are whole seconds, so a push in the second of the start may have come too late.
        let pushes = self.branch_pushes(repo)?;
        let (earlier, later) = pushes.split_at(pushes.partition_point(|it| it.at < build.started));
        let low = earlier.last().map(|push| &push.after);
        let high = later
            .iter()
            .find(|push| push.at > build.finished)
            .map(|push| &push.before);
        let high = high
            .filter(|high| mainline.position(high).is_some())
            .or(mainline.tip());
        Ok(Some(match low.zip(high) {
            Some((low, high)) if mainline.holds(high, low) => Revision::Estimated {
                low: low.clone(),
                high: high.clone(),
            },
            _ => Revision::Unknown,
        }))
    }

    /// Whether a build with no checkout of `repo` failed too early for it. Another build must have
    /// the step, or else the policy may just have its name wrong.
    fn stopped_before_checkout(&self, build: &Build, repo: &RepoName) -> Asked<bool> {
        if build.colour != Colour::Red {
            return Ok(false);
        }
        let others = self.facts.labs.get(&build.repo)?.builds_of(&build.builder);
        Ok(others
            .iter()
            .filter_map(|other| other.details.as_ref())
            .any(|details| details.checkouts.contains_key(repo)))
    }

    /// The revision of every repository that `build` used.
    pub fn revisions(&self, build: &Build) -> Asked<Revisions> {
        let others = self
            .group_of(build)
            .into_iter()
            .flat_map(|group| &group.uses)
            .map(|uses| &uses.repo);
        let mut revisions = Revisions::new();
        for repo in others.chain([&build.repo]) {
            revisions.extend(
                self.revision(build, repo)?
                    .map(|revision| (repo.clone(), revision)),
            );
        }
        Ok(revisions)
    }

    /// Whether `build` provably held `sha` of `repo`.
    pub fn build_holds(&self, build: &Build, repo: &RepoName, sha: &Sha) -> Asked<bool> {
        self.revision_holds(self.revision(build, repo)?.as_ref(), repo, sha)
    }

    pub fn revision_holds(
        &self,
        revision: Option<&Revision>,
        repo: &RepoName,
        sha: &Sha,
    ) -> Asked<bool> {
        match revision.and_then(Revision::low) {
            Some(low) => Ok(self.mainline(repo)?.holds(low, sha)),
            None => Ok(false),
        }
    }

    /// How far along the watched branch a green or red build is.
    pub(crate) fn place(&self, build: &Build) -> Asked<Option<(usize, Time)>> {
        if build.colour == Colour::Grey {
            return Ok(None);
        }
        Ok(self.mainline(&build.repo)?.place(build))
    }

    /// The green or red build among `builds` that is furthest along the watched branch.
    pub fn furthest<'b>(
        &self,
        builds: impl IntoIterator<Item = &'b Build>,
    ) -> Asked<Option<&'b Build>> {
        let mut placed = Vec::new();
        for build in builds {
            placed.extend(self.place(build)?.map(|place| (place, build)));
        }
        Ok(placed
            .into_iter()
            .max_by_key(|(place, _)| *place)
            .map(|(_, build)| build))
    }
}
