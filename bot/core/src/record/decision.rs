//! What deciding yields: records to keep, things to say, and writes to make.

use serde::{Deserialize, Serialize};

use crate::{
    model::{CommitRef, PrRef, RepoName, Time},
    record::{Action, Intent, Record},
};

#[derive(Debug, Default)]
pub struct Decision {
    pub records: Vec<Record>,
    pub notes: Vec<Note>,
    pub intents: Vec<Intent>,
    /// When the decision will change even if nothing else does.
    pub wake: Option<Time>,
    /// No push or red build makes it urgent to decide again, so the next poll will do.
    pub can_wait: bool,
}

impl Decision {
    /// Sets one section of the status comment, which is edited in place and so notifies nobody.
    pub fn status(&mut self, place: impl Into<Place>, section: &str, text: String) {
        self.say(place, STATUS, section, text);
    }

    /// Sets the check run on `head`. The first line of `text` is its title.
    pub fn check(&mut self, head: CommitRef, text: String) {
        self.say(Place::Check(head), "plan", "", text);
    }

    pub fn say(&mut self, place: impl Into<Place>, comment: &str, section: &str, text: String) {
        self.notes.push(Note {
            place: place.into(),
            comment: comment.to_owned(),
            section: section.to_owned(),
            text,
        });
    }

    /// Says something in a comment of its own. However often it is said, each `name` is one comment.
    pub fn notify(&mut self, place: impl Into<Place>, name: String, text: String) {
        self.say(place, &name, "", text);
    }

    /// Asks for a write. However often it is asked for, each `key` is one write.
    pub fn intend(&mut self, key: String, action: Action) {
        self.intents.push(Intent { key, action });
    }

    pub fn wake_at(&mut self, time: Time) {
        self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
    }
}

/// The name of the status comment.
pub const STATUS: &str = "status";

/// Where a comment goes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A pull request or an issue.
    Thread(PrRef),
    Commit(CommitRef),
    /// landbot's check run on the head of a pull request.
    Check(CommitRef),
}

impl Place {
    /// The pull request of a commit, or else the commit itself.
    pub fn of(commit: &CommitRef, pr: Option<&PrRef>) -> Self {
        pr.map_or_else(|| Self::Commit(commit.clone()), Self::from)
    }

    pub fn repo(&self) -> &RepoName {
        match self {
            Self::Thread(pr) => &pr.repo,
            Self::Commit(commit) | Self::Check(commit) => &commit.repo,
        }
    }
}

impl From<&PrRef> for Place {
    fn from(pr: &PrRef) -> Self {
        Self::Thread(pr.clone())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Thread(pr) => pr.fmt(f),
            Self::Commit(commit) => commit.fmt(f),
            Self::Check(commit) => write!(f, "the check run of {commit}"),
        }
    }
}

/// One section of one comment. It stands until a later note replaces it.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub place: Place,
    pub comment: String,
    pub section: String,
    pub text: String,
}
