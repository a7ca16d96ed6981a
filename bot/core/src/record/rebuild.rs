//! The rebuilds that an incident has asked for, and what each showed.

use std::collections::BTreeMap;

use landbot_blame::{BuildError, Class, bisect::Outcome};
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
    pub asked: Time,
}

impl RebuildOrder {
    /// How each name starts.
    pub const PREFIX: &str = "landbot-rebuild-";

    pub fn new(label: &str, commits: Commits, error: &BuildError, now: Time) -> Self {
        // A target is log text, and someone else's script may make a shell word or an option of it.
        let is_plain = |target: &String| {
            target.starts_with(|c: char| c.is_ascii_alphanumeric() || "_./".contains(c))
                && target
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_./+-:@".contains(c))
        };
        Self {
            name: format!("{}{label}-{}", Self::PREFIX, now.timestamp()),
            commits,
            class: error.class,
            // What a configure error names cannot be built, and may not exist before the culprit.
            target: (error.target.clone())
                .filter(|target| error.class != Class::Configure && is_plain(target)),
            asked: now,
        }
    }
}

/// What one rebuild showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RebuildResult {
    pub commits: Commits,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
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
