//! What the operator's rebuilders offer, and how far a rebuild has come.

use crate::{
    model::{Colour, Details, RepoName, Span},
    policy::Globs,
};

/// What the operator's configuration allows. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    pub offers: Vec<RebuildOffer>,
    /// The workflows whose failed jobs may be run again.
    pub reruns: Vec<BuilderSet>,
    pub per_incident: usize,
    /// For failing tests or a crash, which have to be repeated.
    pub per_test_incident: usize,
    pub per_day: usize,
    /// For each rebuild, with its time in a queue.
    pub timeout: Span,
}

/// Some of the builders that one repository's commits start.
#[derive(Clone, Debug)]
pub struct BuilderSet {
    pub repo: RepoName,
    pub builders: Globs,
}

impl BuilderSet {
    pub fn covers(&self, repo: &RepoName, builder: &str) -> bool {
        self.repo == *repo && self.builders.matches(builder)
    }
}

/// A rebuilder, for the errors of some builders.
#[derive(Clone, Debug)]
pub struct RebuildOffer {
    pub serves: BuilderSet,
    /// Without this, a rebuild takes every other repository at its latest.
    pub pins_others: bool,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "there are only a few at a time")]
pub enum RebuildStatus {
    /// The rebuilder cannot be read just now.
    Unknown,
    Absent,
    /// Or queued. With its page, once it has one.
    Running(Option<String>),
    Ended(Rebuilt),
}

/// A rebuild that has ended.
#[derive(Clone, Debug)]
pub struct Rebuilt {
    pub url: Option<String>,
    pub colour: Colour,
    pub details: Details,
}
