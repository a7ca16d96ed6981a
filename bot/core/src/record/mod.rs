//! What landbot stores. Each [`Record`] is kept as JSON, so a new field needs a default, and a renamed
//! one keeps its stored spelling.

mod commit;
mod decision;
mod flake;
mod history;
mod incident;
mod intent;
mod landing;
mod overrides;
mod plan;
mod rebuild;
mod reversal;

use serde::{Deserialize, Serialize};

pub use self::{
    commit::*, decision::*, flake::*, history::*, incident::*, intent::*, landing::*, overrides::*,
    plan::*, rebuild::*, reversal::*,
};

use crate::model::{CommitRef, PrRef, RepoName, Target, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Incident(Box<Incident>),
    Reversal(Box<Reversal>),
    Landing(Box<Landing>),
    Hold(Hold),
    Pause(Pause),
    Mute(Mute),
    FlakyTest(FlakyTest),
    Scanned(CommitRef),
}

/// Something that is decided about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Incident(String),
    Reversal(CommitRef),
    Landing(PrRef),
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Incident(id) => write!(f, "incident {id}"),
            Self::Reversal(commit) => write!(f, "revert of {commit}"),
            Self::Landing(pr) => write!(f, "landing of {pr}"),
        }
    }
}

impl Record {
    pub fn key(&self) -> RecordKey {
        match self {
            Self::Incident(it) => Subject::Incident(it.id.clone()).record_key(),
            Self::Reversal(it) => Subject::Reversal(it.commit.clone()).record_key(),
            Self::Landing(it) => Subject::Landing(it.request.root.clone()).record_key(),
            Self::Hold(hold) => Hold::key_of(&hold.on),
            Self::Pause(pause) => (Pause::KIND, pause.repo.to_string()),
            Self::Mute(mute) => Mute::key_of(&mute.repo, &mute.builder),
            Self::FlakyTest(it) => FlakyTest::key_of(&it.repo, &it.name),
            Self::Scanned(commit) => ("scanned", commit.repo.to_string()),
        }
    }

    /// What it is the record of, if that is decided about.
    pub fn subject(&self) -> Option<Subject> {
        match self {
            Self::Incident(it) => Some(Subject::Incident(it.id.clone())),
            Self::Reversal(it) => Some(Subject::Reversal(it.commit.clone())),
            Self::Landing(it) => Some(Subject::Landing(it.request.root.clone())),
            Self::Hold(_)
            | Self::Pause(_)
            | Self::Mute(_)
            | Self::FlakyTest(_)
            | Self::Scanned(_) => None,
        }
    }

    /// When it ended, or will.
    pub fn ended(&self) -> Option<Time> {
        match self {
            Self::Incident(incident) => incident.ended,
            Self::Reversal(reversal) => reversal.ended,
            Self::Landing(landing) => landing.ended,
            Self::Hold(hold) => Some(hold.until),
            Self::Pause(pause) => pause.resumed,
            Self::Mute(mute) => Some(mute.until),
            Self::FlakyTest(it) => Some(it.until),
            Self::Scanned(_) => None,
        }
    }
}

/// A record's kind, and its name among that kind. Databases hold these, so their spelling is frozen.
pub type RecordKey = (&'static str, String);

impl Subject {
    pub(crate) fn record_key(&self) -> RecordKey {
        match self {
            Self::Incident(id) => (Incident::KIND, id.clone()),
            Self::Reversal(commit) => ("reversal", format!("{}@{}", commit.repo, commit.sha)),
            Self::Landing(root) => ("landing", root.to_string()),
        }
    }
}

impl Hold {
    pub(crate) fn key_of(on: &Target) -> RecordKey {
        ("hold", on.clone().into())
    }
}

impl Mute {
    pub(crate) fn key_of(repo: &RepoName, builder: &str) -> RecordKey {
        ("mute", format!("{repo} {builder}"))
    }
}

impl FlakyTest {
    pub(crate) fn key_of(repo: &RepoName, name: &str) -> RecordKey {
        ("flaky_test", format!("{repo} {name}"))
    }
}

impl Pause {
    pub(crate) const KIND: &str = "pause";
}

impl Incident {
    pub(crate) const KIND: &str = "incident";
}
