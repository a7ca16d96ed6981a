//! What landbot should know and could not read. To a write, each of these is a missing fact.

use std::collections::BTreeSet;

use crate::{
    model::{RepoName, Target},
    record::{Pause, RecordKey, Subject},
    world::{Fetch, World},
};

/// Something that could stop a write, and could not be read or worked out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unread {
    /// A stored record, by its [`Record::key`].
    Record(String, String),
    /// The comments of a repository, or a command that has yet to be applied.
    Commands(Target),
    /// The branch of a repository, or the incidents that its new builds open.
    News(RepoName),
    /// The builds of a repository's commits.
    Builds(RepoName),
    /// The pull requests of a repository, and who may write to it.
    Pulls(RepoName),
    /// A subject that could not be decided, so that its record may be out of date.
    Decision(Subject),
}

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Record(kind, id) => write!(f, "the stored {kind} {id}"),
            Self::Commands(target) => write!(f, "a command on {target}"),
            Self::News(repo) => write!(f, "the new commits and builds of {repo}"),
            Self::Builds(repo) => write!(f, "the builds of {repo}"),
            Self::Pulls(repo) => write!(f, "the pull requests of {repo}"),
            Self::Decision(subject) => subject.fmt(f),
        }
    }
}

impl<'a> World<'a> {
    /// The same world, in which a lookup fails if one of `unread` could change its answer.
    pub fn minding(self, unread: &'a BTreeSet<Unread>) -> Self {
        Self {
            unread: Some(unread),
            ..self
        }
    }

    pub(super) fn unless_unread(&self, matters: impl Fn(&Unread) -> bool) -> Fetch<()> {
        match self.unread.into_iter().flatten().find(|it| matters(it)) {
            Some(unread) => self.facts.unread.get(unread).copied(),
            None => Ok(()),
        }
    }
}

impl Unread {
    pub(super) fn is_record(&self, key: RecordKey) -> bool {
        matches!(self, Self::Record(kind, id) if (kind.as_str(), id) == (key.0, &key.1))
    }

    pub(super) fn is_commands_of(&self, repo: &RepoName) -> bool {
        matches!(self, Self::Commands(Target::Repo(of)) if of == repo)
    }

    /// Whether it leaves the record of `subject` in doubt.
    pub(super) fn bears_on(&self, subject: &Subject) -> bool {
        matches!(self, Self::Decision(of) if of == subject) || self.is_record(subject.record_key())
    }

    /// Whether it is a stored pause that may be that of `repo`. One whose repository cannot be told counts for all.
    pub fn may_be_pause_of(&self, repo: &RepoName) -> bool {
        matches!(self, Self::Record(kind, id) if kind == Pause::KIND && !id.parse().is_ok_and(|of: RepoName| of != *repo))
    }
}
