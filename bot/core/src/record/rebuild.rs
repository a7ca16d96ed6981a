//! The rebuilds and re-runs that an incident has asked for, and what each showed.

use std::collections::BTreeMap;

use landbot_blame::{BuildError, Class, FailedTest, bisect::Outcome};
use serde::{Deserialize, Serialize};

use crate::model::{Ranges, RepoName, Sha, Time};

/// A commit of each repository, by the label that its suspects have.
pub type Commits = BTreeMap<String, Sha>;

/// One rebuild to make.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RebuildOrder {
    /// No other rebuild has this name, so the run can be found again by it.
    pub name: String,
    pub commits: Commits,
    pub class: Class,
    /// Without one, everything is built.
    pub target: Option<String>,
    /// For a failing test, the only ones to run. With none, all are run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    pub asked: Time,
}

impl RebuildOrder {
    /// How each name starts.
    pub const PREFIX: &str = "landbot-rebuild-";

    pub fn new(label: &str, commits: Commits, error: &BuildError, now: Time) -> Self {
        Self {
            name: format!("{}{label}-{}", Self::PREFIX, now.timestamp()),
            commits,
            class: error.class,
            // What a configure error or a test names cannot be built, and may not exist before the culprit.
            target: (error.target.clone()).filter(|target| {
                !matches!(error.class, Class::Configure | Class::Test)
                    && is_plain(target)
                    && !target.contains(' ')
            }),
            tests: Vec::new(),
            asked: now,
        }
    }

    /// Narrows it to `tests`, unless they are many or one has a name that is not safe to pass on.
    pub fn of_tests<'a>(mut self, tests: impl IntoIterator<Item = &'a FailedTest>) -> Self {
        const MOST: usize = 20;
        let names = Vec::from_iter(tests.into_iter().map(|it| it.name.clone()));
        if names.len() <= MOST && names.iter().all(|it| is_plain(it)) {
            self.tests = names;
        }
        self
    }
}

/// A target or a test's name is log text, and someone else's script may make a shell word or an option of it.
fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || "_./".contains(c))
        && !name.contains(" -")
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "_./+-:@ ".contains(c))
}

/// What one rebuild showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RebuildResult {
    pub commits: Commits,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The outcome for each of the incident's tests, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tests: BTreeMap<String, Outcome>,
}

impl RebuildResult {
    /// Its outcome for one test, or else as a whole.
    pub(crate) fn outcome_of(&self, test: Option<&FailedTest>) -> Outcome {
        test.map_or(self.outcome, |test| {
            self.tests
                .get(&test.name)
                .copied()
                .unwrap_or(Outcome::Inconclusive)
        })
    }
}

/// A red build whose failed jobs are to be run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RerunJob {
    pub repo: RepoName,
    pub builder: String,
    /// Its id.
    pub build: String,
    pub commit: Sha,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rerun {
    /// That of its intent.
    pub(crate) key: String,
    pub(crate) job: RerunJob,
    /// How many builds of that commit the builder had made. One more is the re-run.
    pub(crate) builds_before: usize,
    pub(crate) asked: Time,
    pub(crate) state: RerunState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RerunState {
    Running,
    Ended,
    /// No build came of it, for this reason.
    Failed(String),
}

/// An order, and the builder whose failure it is to repeat.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RebuildJob {
    pub repo: RepoName,
    pub branch: String,
    pub builder: String,
    pub order: RebuildOrder,
}

/// An incident's rebuilds, which go one at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebuilds {
    pub(crate) home: RepoName,
    pub(crate) builder: String,
    pub(crate) step: String,
    /// As they were at the first rebuild, so that every result keeps its place.
    pub(crate) ranges: Ranges,
    /// How often a test is taken to fail by chance.
    #[serde(default)]
    pub(crate) flake_percent: u8,
    /// When a committer last asked for the search.
    #[serde(default)]
    pub(crate) requested: Option<Time>,
    /// When each was asked for.
    pub(crate) asked: Vec<Time>,
    pub attempts: Vec<RebuildResult>,
    pub(crate) running: Option<Running>,
    /// Why there will be no more, although the planner would go on.
    pub(crate) stopped: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) job: RebuildJob,
    pub(crate) sent: Option<Time>,
    pub(crate) url: Option<String>,
}

impl Rebuilds {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// The pages of the runs so far.
    pub fn urls(&self) -> impl Iterator<Item = &String> {
        let ended = self.attempts.iter().flat_map(|attempt| &attempt.url);
        ended.chain(self.running.iter().flat_map(|running| &running.url))
    }
}
