//! Finished builds, and which commits each of them held.

use std::collections::BTreeMap;

use landbot_blame::{BuildError, Signature};
use serde::{Deserialize, Serialize};

use crate::model::{Failure, RepoName, Sha, Span, Time};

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
    /// A step of a job is named `job / step`.
    pub passed_steps: Vec<String>,
    pub skipped_steps: Vec<String>,
    /// The steps that failed without failing the build.
    pub tolerated_steps: Vec<String>,
    pub passed_jobs: Vec<String>,
    pub skipped_jobs: Vec<String>,
    /// The source shows that each failed job had a machine of its own, so no earlier build left files there.
    pub is_fresh: bool,
    pub failures: Vec<Failure>,
    /// For each other repository whose checkout step ran, the commit ids in its log, whole or cut short.
    pub checkouts: BTreeMap<RepoName, Vec<String>>,
    /// The repositories that it checked out, if its source keeps them apart.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub codebases: Vec<Codebase>,
}

/// One of several repositories of a build, as the build's source knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Codebase {
    pub name: String,
    /// Its address, which may be a mirror's.
    pub repository: String,
    /// `None` if the source saw no checkout of it.
    pub commit: Option<Sha>,
}

impl Codebase {
    /// Which of `all` is `repo`: the one whose address ends in its owner and name, or else the only one
    /// whose address ends in its name, or that is called so.
    pub fn position(all: &[Self], repo: &RepoName) -> Option<usize> {
        let ends_in = |it: &Self, path: &str| {
            let address = it.repository.to_ascii_lowercase().replace(':', "/");
            let address = address.trim_end_matches('/').trim_end_matches(".git");
            format!("/{address}").ends_with(&format!("/{path}"))
        };
        let only = |fits: &dyn Fn(&Self) -> bool| {
            let first = all.iter().position(fits);
            first.filter(|_| first == all.iter().rposition(fits))
        };
        only(&|it| ends_in(it, repo.as_str())).or_else(|| {
            only(&|it| ends_in(it, repo.name()) || it.name.eq_ignore_ascii_case(repo.name()))
        })
    }
}

impl Build {
    pub fn failures(&self) -> &[Failure] {
        self.details
            .as_ref()
            .map_or(&[], |details| &details.failures)
    }

    pub fn codebases(&self) -> &[Codebase] {
        self.details
            .as_ref()
            .map_or(&[], |details| &details.codebases)
    }

    /// The failed step that has an error with that signature.
    pub(crate) fn failure_with(&self, signature: &Signature) -> Option<&Failure> {
        (self.failures().iter()).find(|it| it.errors.iter().any(|it| it.signature() == *signature))
    }

    /// Its error with that signature, in whichever step.
    pub fn error_with(&self, signature: &Signature) -> Option<&BuildError> {
        let mut errors = self.failures().iter().flat_map(|it| &it.errors);
        errors.find(|error| error.signature() == *signature)
    }
}

/// The builders that one repository's commits start.
#[derive(Clone, Debug, Default)]
pub struct BuildHistory {
    /// Each builder that the policy names and a source knows, with its recent builds as they finished.
    pub builders: BTreeMap<String, Vec<Build>>,
    /// Why some of them may be missing.
    pub trouble: Option<String>,
}

impl BuildHistory {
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
