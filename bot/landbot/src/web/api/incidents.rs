//! Incidents: one by one, and added up.

use anyhow::Result;
use landbot_blame::{Class, Suspect, Verdict};
use landbot_core::{
    CommitRef, RepoName, Sha, Time,
    record::{CommitSummary, Grade, Incident, IncidentKind, Record, Tally},
    text::one_line,
    view::summary::{self, Phase},
};
use serde::{Deserialize, Serialize};

use super::{Event, search::is_id};
use crate::{store::SuspectDiff, web::context::PageContext};

const TESTS: usize = 20;
const EXCERPT_LINES: usize = 40;
const OTHER_ERRORS: usize = 20;
/// How many ended incidents landbot's record is over.
const TALLIED: u32 = 100;

#[derive(Serialize, Deserialize)]
pub struct IncidentView {
    pub id: String,
    pub opened: Time,
    pub ended: Option<Time>,
    /// A later build got past the error.
    pub gone: bool,
    pub class: Class,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    pub builds: Vec<BuildView>,
    pub verdict: Verdict,
    pub suspects: Vec<Suspect>,
    pub explanation: Vec<String>,
    pub phase: Option<Phase>,
    /// What happens next.
    pub next: Option<String>,
    /// Whether landbot was right about it.
    #[serde(default)]
    pub grade: Grade,
    #[serde(default)]
    pub kind: IncidentKind,
    /// Such as `link error` or `3 failing tests`.
    #[serde(default)]
    pub what_failed: String,
    /// The first few that fail.
    #[serde(default)]
    pub tests: Vec<TestView>,
    /// The commits that were searched, in each repository that has any.
    #[serde(default)]
    pub ranges: Vec<RangeView>,
    /// The commits that landbot blamed and no longer does.
    #[serde(default)]
    pub retracted: Vec<Retracted>,
    /// The title and author of each commit that the incident mentions.
    #[serde(default)]
    pub commits: Vec<CommitSummary>,
}

#[derive(Serialize, Deserialize)]
pub struct TestView {
    pub name: String,
    /// Such as `timed out`.
    pub how: String,
    /// A shell command that runs it. It may be empty.
    pub command: String,
}

/// The commits after `good`, up to `bad`.
#[derive(Serialize, Deserialize)]
pub struct RangeView {
    pub repo: RepoName,
    pub good: Sha,
    pub bad: Sha,
}

#[derive(Serialize, Deserialize)]
pub struct Retracted {
    pub commit: CommitRef,
    pub why: Retraction,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retraction {
    /// Builds have shown that it was not the cause.
    Cleared,
    /// A force-push has taken it off the branch.
    Dropped,
    /// Later builds have changed the range or the evidence.
    Reconsidered,
}

/// A red build of one builder.
#[derive(Serialize, Deserialize)]
pub struct BuildView {
    pub builder: String,
    pub url: String,
}

#[derive(Serialize)]
pub struct IncidentDetail {
    #[serde(flatten)]
    pub incident: IncidentView,
    /// The log's own lines for the error.
    pub excerpt: Vec<String>,
    pub other_errors: Vec<String>,
    /// Oldest first.
    pub timeline: Vec<Event>,
    /// Why it has its grade.
    pub grade_why: String,
    /// Of the likeliest suspects, the best first.
    pub diffs: Vec<SuspectDiff>,
}

/// How often landbot was right.
#[derive(Serialize)]
pub struct RecordView {
    /// How many were counted, and when the first of them began.
    pub incidents: usize,
    pub since: Option<Time>,
    #[serde(flatten)]
    pub tally: Tally,
    /// Of configure, compile and link errors alone.
    pub builds: Tally,
    /// Of failing tests and crashes alone.
    pub tests: Tally,
}

/// An incident from an earlier release has only the titles of its suspects.
pub fn commits_of(it: &Incident) -> Vec<CommitSummary> {
    let suspects = it.finding.iter().flat_map(|it| &it.suspects);
    let titled = suspects.filter_map(|suspect| {
        let commit = suspect.repo.parse::<RepoName>().ok()?.commit(&suspect.sha);
        let is_missing = it.history.summary_of(&commit).is_none();
        is_missing.then(|| CommitSummary::titled(commit, &suspect.title))
    });
    it.history.commits.iter().cloned().chain(titled).collect()
}

fn retracted(it: &Incident) -> Vec<Retracted> {
    let (history, culprit) = (&it.history, summary::culprit(it));
    let named = history.namings.iter().map(|it| it.commit.clone());
    let retracted = named.filter(|commit| Some(commit) != culprit.as_ref());
    let with_reason = retracted.map(|commit| Retracted {
        why: if history.has_cleared(&commit) {
            Retraction::Cleared
        } else if history.dropped.iter().any(|it| it.commit == commit) {
            Retraction::Dropped
        } else {
            Retraction::Reconsidered
        },
        commit,
    });
    with_reason.collect()
}

/// The verdict, the suspects and the reasons, less any commit that builds have cleared since.
fn finding(it: &Incident) -> (Verdict, Vec<Suspect>, Vec<String>) {
    let Some(finding) = &it.finding else {
        return (Verdict::None, Vec::new(), Vec::new());
    };
    let mut suspects = finding.suspects.clone();
    suspects.retain(|suspect| {
        let repo = suspect.repo.parse::<RepoName>();
        !repo.is_ok_and(|repo| it.history.has_cleared(&repo.commit(&suspect.sha)))
    });
    match suspects.first() {
        None if !it.history.dropped.is_empty() => {
            let why = "The first failing build used a commit that is no longer on the branch.";
            (Verdict::None, suspects, vec![why.to_owned()])
        }
        top if top == finding.suspects.first() => {
            (finding.verdict, suspects, finding.explanation.clone())
        }
        Some(_) => (Verdict::Suspects, suspects, vec![it.history.why.clone()]),
        None => (Verdict::None, suspects, vec![it.history.why.clone()]),
    }
}

impl PageContext {
    pub(super) fn view(&self, it: &Incident) -> IncidentView {
        let first_builds = it.streaks.iter().map(|streak| BuildView {
            builder: streak.first.builder.clone(),
            url: streak.first.url.clone(),
        });
        let tests = it.tests.iter().take(TESTS).map(|test| TestView {
            name: one_line(&test.name),
            how: test.kind.to_string(),
            command: one_line(&test.command),
        });
        let ranges = it.finding.iter().flat_map(|it| it.ranges.clone());
        let ranges = ranges.map(|(repo, (good, bad))| RangeView { repo, good, bad });
        let (verdict, suspects, explanation) = finding(it);
        IncidentView {
            id: it.id.clone(),
            opened: it.opened,
            ended: it.ended,
            gone: it.gone.is_some(),
            class: it.error.class,
            file: it.error.file.clone(),
            line: it.error.line,
            message: it.error.message.clone(),
            builds: first_builds.collect(),
            verdict,
            suspects,
            explanation,
            phase: Some(summary::phase(&self.state, it)),
            next: Some(summary::next(&self.state, it, self.now))
                .filter(|it| self.visibility.shows_text(it)),
            grade: it.history.grade,
            kind: IncidentKind::of(it.error.class),
            what_failed: summary::what_failed(it),
            tests: tests.collect(),
            ranges: ranges.filter(|it| it.good != it.bad).collect(),
            retracted: retracted(it),
            commits: commits_of(it),
        }
    }

    pub(in crate::web) async fn incident(&mut self, id: &str) -> Result<Option<IncidentDetail>> {
        if !is_id(id) {
            return Ok(None);
        }
        let it = match self.store.record(("incident", id.to_owned())).await? {
            Some(Record::Incident(it)) if self.visibility.shows_incident(&it) => it,
            _ => return Ok(None),
        };
        self.recall(&it).await?;
        let other_tests = it
            .tests
            .iter()
            .skip(1)
            .map(|it| format!("{} {}", it.name, it.kind));
        let others = it
            .other_errors
            .iter()
            .map(|it| it.message.clone())
            .chain(other_tests);
        let incident = self.view(&it);
        let mut diffs = self.store.suspect_diffs(id).await?;
        diffs.retain(|diff| {
            incident.suspects.iter().any(|it| it.sha == diff.commit.sha)
                && self.visibility.shows_all(diff)
        });
        Ok(Some(IncidentDetail {
            incident,
            diffs,
            excerpt: (it.error.excerpt.iter().take(EXCERPT_LINES))
                .map(|line| one_line(line))
                .collect(),
            other_errors: others.take(OTHER_ERRORS).map(|it| one_line(&it)).collect(),
            timeline: self.timeline(&it).await?,
            grade_why: it.history.why.clone(),
        }))
    }

    pub(in crate::web) async fn record(&self) -> Result<RecordView> {
        let ended = self.store.ended_incidents(None, TALLIED).await?;
        let ended = ended.iter().filter(|it| self.visibility.shows_incident(it));
        let all: Vec<&Incident> = self.open_incidents().into_iter().chain(ended).collect();
        Ok(RecordView {
            incidents: all.len(),
            since: all.iter().map(|it| it.opened).min(),
            builds: Tally::of_kind(IncidentKind::Build, all.iter().copied()),
            tests: Tally::of_kind(IncidentKind::Test, all.iter().copied()),
            tally: Tally::of(all),
        })
    }
}
