//! What deciding yields: records to keep, things to say, and writes to make.

use serde::{Deserialize, Serialize};

use crate::{
    Asked, CommitRef, PrRef, RepoName, Sha, Time, World, incident, landing, reversal,
    state::{Record, Subject},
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

/// Decides what to do next about one incident, reversal or landing.
pub fn decide(world: World<'_>, subject: &Subject) -> Asked<Decision> {
    let state = world.state;
    let decided = match subject {
        Subject::Incident(id) => state
            .incidents
            .get(id)
            .map(|it| incident::decide(world, it)),
        Subject::Reversal(commit) => state
            .reversals
            .get(commit)
            .map(|it| reversal::decide(world, it)),
        Subject::Landing(pr) => state.landings.get(pr).map(|it| landing::decide(world, it)),
    };
    decided.unwrap_or_else(|| Ok(Decision::default()))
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

#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    pub key: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Open(Proposal),
    Label { pr: PrRef, labels: Vec<String> },
    Close { pr: PrRef },
    Merge(Squash),
    Rebuild(incident::rebuild::Job),
}

/// A pull request of one commit, which undoes landed ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub onto: CommitRef,
    /// Newest first.
    pub undo: Vec<Sha>,
    /// The commit's date. With it fixed, a second attempt makes the very same commit.
    pub dated: Time,
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Squash {
    pub pr: PrRef,
    pub head: Sha,
    pub title: String,
    pub body: String,
    /// Stacks and merge queues take only GitHub's asynchronous merge.
    pub asynchronous: bool,
    pub is_revert: bool,
    pub asked: Time,
}

/// How an intent ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Opened {
        pr: PrRef,
        head: Sha,
    },
    /// Handed to GitHub's merge queue or to a rebuilder, which may yet drop it.
    Enqueued,
    /// For good, with the reason given.
    Refused(String),
}

impl Action {
    /// Whether it gets a revert opened or merged, which goes before all else.
    pub fn is_urgent(&self) -> bool {
        match self {
            Self::Open(proposal) => !proposal.draft,
            Self::Merge(squash) => squash.is_revert,
            _ => false,
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Open(proposal) => write!(f, "open {} in {}", proposal.title, proposal.onto.repo),
            Self::Label { pr, .. } => write!(f, "label {pr}"),
            Self::Close { pr } => write!(f, "close {pr}"),
            Self::Merge(squash) => write!(f, "merge {} at {}", squash.pr, squash.head.short()),
            Self::Rebuild(job) => write!(f, "start {} for {}", job.order.name, job.builder),
        }
    }
}
