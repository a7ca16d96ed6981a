//! An incident is one error or one set of failing tests, on however many builders, from its first red build until it is over.

use std::collections::BTreeSet;

use landbot_blame::{BuildError, Class, EvidenceKind, FailedTest, Signature, Suspect, Verdict};
use serde::{Deserialize, Serialize};

use crate::{
    model::{CommitRef, Ranges, RepoName, Revisions, Time, is_logged_as},
    record::{BlameResponse, History, HoldKind, Rebuilds, Rerun, RerunState},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub id: String,
    pub signature: Signature,
    pub error: BuildError,
    /// The errors that came with it.
    pub other_errors: Vec<BuildError>,
    /// The tests that began to fail together and still do. `error` stands for the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<FailedTest>,
    /// How many more tests failed with them than were kept.
    #[serde(default)]
    pub unlisted_tests: usize,
    /// The build that the errors are from: the earliest along the branch.
    pub witness: String,
    /// Every red build that showed it.
    pub builds: BTreeSet<String>,
    pub streaks: Vec<Streak>,
    pub finding: Option<Finding>,
    #[serde(default)]
    pub rebuilds: Option<Rebuilds>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reruns: Vec<Rerun>,
    /// A later build that got past it.
    pub gone: Option<BuildRef>,
    /// The suspects that were asked about it.
    #[serde(rename = "asked")]
    pub questioned: Vec<CommitRef>,
    #[serde(default, rename = "pleas")]
    pub responses: Vec<BlameResponse>,
    #[serde(default)]
    pub history: History,
    /// It has tripped the breaker, and must not do so again after a maintainer resumes.
    #[serde(default)]
    pub has_tripped: bool,
    pub opened: Time,
    pub ended: Option<Time>,
}

/// The error on one builder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    /// The repository whose commits start its builds.
    pub home: RepoName,
    pub step: String,
    /// Some of the incident's tests that fail here, as this builder runs them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<FailedTest>,
    /// The last build before `first` that got past the failing point.
    pub good: Option<BuildRef>,
    pub first: BuildRef,
    pub last: BuildRef,
}

/// A build, as much of it as an incident needs after the build itself is forgotten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuildRef {
    pub build: String,
    pub builder: String,
    pub url: String,
    pub worker: Option<String>,
    pub started: Time,
    pub revisions: Revisions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub verdict: Verdict,
    /// Best first.
    pub suspects: Vec<Suspect>,
    pub explanation: Vec<String>,
    pub ranges: Ranges,
}

impl Streak {
    pub fn builder(&self) -> &str {
        &self.first.builder
    }
}

impl Incident {
    /// How many of its tests each builder and each rebuild is followed by.
    pub(crate) const MOST_FOLLOWED: usize = 20;

    pub(crate) fn followed_tests(&self) -> &[FailedTest] {
        &self.tests[..self.tests.len().min(Self::MOST_FOLLOWED)]
    }

    pub fn suspects(&self) -> Vec<CommitRef> {
        self.finding
            .iter()
            .flat_map(|finding| &finding.suspects)
            .filter_map(commit_of)
            .collect()
    }

    pub fn culprit(&self) -> Option<CommitRef> {
        commit_of(
            self.finding
                .as_ref()
                .filter(|finding| finding.verdict == Verdict::Culprit)?
                .suspects
                .first()?,
        )
    }

    /// Whether rebuilds showed the culprit to fail and its parent to pass.
    pub fn is_proved(&self) -> bool {
        let top = self.finding.iter().flat_map(|it| it.suspects.first());
        top.flat_map(|suspect| &suspect.evidence)
            .any(|evidence| evidence.kind == EvidenceKind::Rebuilt)
    }

    /// Whether no build has got past the error yet.
    pub fn is_red(&self) -> bool {
        self.ended.is_none() && self.gone.is_none()
    }

    /// Each `/landbot not-me`.
    pub fn disputes(&self) -> impl Iterator<Item = &BlameResponse> {
        self.responses
            .iter()
            .filter(|it| it.kind == HoldKind::NotMe)
    }

    /// Whether a rebuild or a re-run that landbot asked for is under way.
    pub fn is_rebuilding(&self) -> bool {
        self.rebuilds.as_ref().is_some_and(|it| it.is_running()) || self.is_rerunning()
    }

    pub fn is_rerunning(&self) -> bool {
        self.reruns
            .last()
            .is_some_and(|it| it.state == RerunState::Running)
    }

    pub fn errors(&self) -> Vec<BuildError> {
        [&self.error]
            .into_iter()
            .chain(&self.other_errors)
            .cloned()
            .collect()
    }

    /// One of its other errors, and then those that are in the same file or make the same complaint. Blame needs
    /// those to tell a new mistake from a new compiler. Empty if it has no such error.
    pub(crate) fn errors_like(&self, signature: &Signature) -> Vec<BuildError> {
        /// The flag of a warning, or else the whole message.
        fn complaint(error: &BuildError) -> &str {
            let flag = error.message.rsplit_once(" [-W");
            flag.map_or(&error.message, |(_, flag)| flag)
        }
        let mut others = self.other_errors.iter();
        let Some(first) = others.find(|it| it.signature() == *signature) else {
            return Vec::new();
        };
        let is_like = |it: &&BuildError| {
            *it != first
                && ((it.file.is_some() && it.file == first.file)
                    || complaint(it) == complaint(first))
        };
        let like = self.other_errors.iter().filter(is_like);
        [first].into_iter().chain(like).cloned().collect()
    }

    /// Whether it can fail in one run and pass in the next: a test, or a crash.
    pub fn may_flake(&self) -> bool {
        matches!(self.error.class, Class::Test | Class::Crash)
    }

    pub fn is_open_on(&self, builder: &str) -> bool {
        self.ended.is_none()
            && self
                .streaks
                .iter()
                .any(|streak| streak.builder() == builder)
    }

    /// The files that its error names, as the log spells them but with forward slashes.
    pub(crate) fn files(&self) -> impl Iterator<Item = String> {
        let frames = self.error.frames.iter().map(|frame| &frame.file);
        let files = self.error.file.iter().chain(frames);
        files.map(|file| file.replace('\\', "/"))
    }

    /// Whether one of those is at `path` in a repository.
    pub(crate) fn names_file(&self, path: &str) -> bool {
        self.files().any(|file| is_logged_as(path, &file))
    }

    /// The streak that the errors are from.
    pub fn lead(&self) -> &Streak {
        self.streaks
            .iter()
            .find(|streak| streak.first.build == self.witness)
            .unwrap_or(&self.streaks[0])
    }

    /// If a builder fails the same way without `repo`, nothing in it is to blame.
    pub(crate) fn is_always_built_with(&self, repo: &RepoName) -> bool {
        (self.streaks.iter()).all(|it| it.first.revisions.contains_key(repo))
    }
}

/// The commit that a suspect is.
pub(crate) fn commit_of(suspect: &Suspect) -> Option<CommitRef> {
    Some(suspect.repo.parse::<RepoName>().ok()?.commit(&suspect.sha))
}
