//! The spellings under which values are stored. They look like prose, but every database has rows
//! under them, so they never change and are never made from what people are shown.

use landbot_core::{RepoName, record::Subject};

use crate::ports::CiKind;

/// What the status page shows of the engine's last turn.
pub(super) const SNAPSHOT: &str = "pulse";
/// That the database was restored or lost, until the engine has paused for it.
pub(super) const LOSS: &str = "loss";

/// How far the comments of a repository have been read.
pub fn comment_cursor(repo: &RepoName) -> String {
    format!("comments of {repo}")
}

/// How far one source's builds of a repository have been read.
pub fn build_cursor(ci: &CiKind, repo: &RepoName) -> String {
    format!("{} builds of {repo}", ci.key)
}

/// The last good text of the policy file that a repository keeps itself.
pub fn own_policy(repo: &RepoName) -> String {
    format!(".github/landbot.toml of {repo}")
}

/// One builder's row of the status page's grid.
pub fn row(repo: &RepoName, builder: &str) -> String {
    format!("row of {repo} for {builder}")
}

/// What the writes of a subject are stored under, so that their outcomes are loaded while it is open.
pub fn subject(subject: &Subject) -> String {
    match subject {
        Subject::Incident(id) => format!("incident {id}"),
        Subject::Reversal(commit) => {
            format!("revert of {}@{:.12}", commit.repo, commit.sha.as_str())
        }
        Subject::Landing(pr) => format!("landing of {}#{}", pr.repo, pr.number),
    }
}

/// The same, for the decision about the new builds and commits of a repository.
pub fn news(repo: &RepoName) -> String {
    format!("news of {repo}")
}

/// The lines of its suspects' changes that an incident's page shows.
pub fn suspect_diffs(incident: &str) -> String {
    format!("diffs of incident {incident}")
}
