//! What became of an incident, and whether landbot was right about it.

use landbot_blame::Class;
use serde::{Deserialize, Serialize};

use crate::{
    model::{CommitRef, Span, Time},
    record::{CommitSummary, Incident},
};

/// How long after the first pass slower builders may still change the grade.
const SETTLING: Span = Span::hours(24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// Each commit that was called the culprit, in turn.
    pub namings: Vec<Naming>,
    /// The one of them that the grade is about.
    pub named: Option<Naming>,
    /// Those of them that builds have since shown not to be the cause.
    pub cleared: Vec<CommitRef>,
    /// Those of them that a force-push has taken off the branch, each with when landbot saw that.
    pub dropped: Vec<Naming>,
    /// When nothing stood in the way of a revert by landbot. Below `open`, when the culprit was named.
    pub revert_due: Option<Time>,
    pub revert_opened: Option<Time>,
    /// When a person closed the revert without merging it.
    pub revert_dismissed: Option<Time>,
    pub reverted: Option<Time>,
    pub reverted_by: Option<CommitRef>,
    /// When the revert or fix landed that the error went away with.
    pub mended: Option<Time>,
    pub mended_by: Option<CommitRef>,
    /// When the first build that got past the error finished.
    pub recovered: Option<Time>,
    pub reapplied: Option<Time>,
    pub reapplied_by: Option<CommitRef>,
    /// Only flaky tests failed, so nothing was broken.
    pub is_flaky: bool,
    /// The titles and authors of the suspects, and of each commit here.
    pub commits: Vec<CommitSummary>,
    /// A revert of `named` landed that landbot had opened unasked.
    pub by_landbot: bool,
    pub grade: Grade,
    /// One sentence, with code between backticks.
    pub why: String,
}

/// landbot called a commit the culprit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Naming {
    pub commit: CommitRef,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// The error went away with a revert or a fix of the commit that was named.
    Right,
    /// A commit was named that did not cause it. This is final.
    Wrong,
    /// None was named, and people found one.
    Missed,
    #[default]
    Unknown,
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The parts of the record. A build error is far easier to trace than a failing test, so each has its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IncidentKind {
    /// A configure, compile or link error.
    Build,
    /// Failing tests, or a crash of a tool that was just built.
    Test,
    /// The machine failed, or the failure was not understood.
    #[default]
    Other,
}

impl IncidentKind {
    pub fn of(class: Class) -> Self {
        match class {
            Class::Configure | Class::Compile | Class::Link => Self::Build,
            Class::Test | Class::Crash => Self::Test,
            Class::Infra | Class::Unknown | Class::None => Self::Other,
        }
    }

    /// What a list or a table calls incidents of this kind.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Build => "Build errors",
            Self::Test => "Tests and crashes",
            Self::Other => "Other failures",
        }
    }
}

impl std::fmt::Display for IncidentKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The sum of some incidents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub right: usize,
    pub wrong: usize,
    pub missed: usize,
    pub unknown: usize,
    pub disputed: usize,
    /// From the first red build until the revert landed.
    pub median_seconds_to_revert: Option<u64>,
}

impl Tally {
    pub fn of<'a>(incidents: impl IntoIterator<Item = &'a Incident>) -> Self {
        let (mut tally, mut times) = (Self::default(), Vec::new());
        for incident in incidents {
            *match incident.history.grade {
                Grade::Right => &mut tally.right,
                Grade::Wrong => &mut tally.wrong,
                Grade::Missed => &mut tally.missed,
                Grade::Unknown => &mut tally.unknown,
            } += 1;
            tally.disputed += usize::from(incident.disputes().next().is_some());
            times.extend(
                incident
                    .history
                    .reverted
                    .map(|at| Span::between(incident.opened, at)),
            );
        }
        tally.median_seconds_to_revert = Span::median(times).map(|it| it.duration().as_secs());
        tally
    }

    pub fn of_kind<'a>(
        kind: IncidentKind,
        incidents: impl IntoIterator<Item = &'a Incident>,
    ) -> Self {
        let incidents = incidents.into_iter();
        Self::of(incidents.filter(|it| IncidentKind::of(it.error.class) == kind))
    }

    pub fn grades(&self) -> [(Grade, usize); 4] {
        [
            (Grade::Right, self.right),
            (Grade::Wrong, self.wrong),
            (Grade::Missed, self.missed),
            (Grade::Unknown, self.unknown),
        ]
    }

    pub fn incidents(&self) -> usize {
        self.right + self.wrong + self.missed + self.unknown
    }
}

impl History {
    /// Whether landbot's unasked revert of `commit` is known to have landed. That stays so.
    pub fn shows_own_revert(&self, commit: &CommitRef) -> bool {
        self.by_landbot && self.named.as_ref().is_some_and(|it| it.commit == *commit)
    }

    /// Whether `commit` was blamed, and then shown not to be the cause.
    pub fn has_cleared(&self, commit: &CommitRef) -> bool {
        // Earlier releases stored only the grade.
        let is_the_only = matches!(&self.namings[..], [only] if only.commit == *commit);
        self.cleared.contains(commit) || (is_the_only && self.grade == Grade::Wrong)
    }

    pub fn summary_of(&self, commit: &CommitRef) -> Option<&CommitSummary> {
        self.commits.iter().find(|it| it.commit == *commit)
    }

    /// Whether the grade can no longer change.
    pub(crate) fn is_settled(&self, now: Time) -> bool {
        self.recovered.is_some_and(|at| now >= at + SETTLING)
    }
}
