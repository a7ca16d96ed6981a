//! landbot's record over a period: each incident with its grade, and the hours of red.

mod hours;
mod html;
mod plots;
mod words;

use landbot_blame::Class;
use landbot_core::{
    CommitRef, Span, Time,
    record::{CommitSummary, Grade, Incident, IncidentKind, Tally},
    text::one_line,
    view::summary,
};
use serde::Serialize;
use url::Url;

pub use self::hours::Hours;
use crate::web::api::commits_of;

#[derive(Clone, Copy, Serialize)]
pub struct Period {
    pub from: Time,
    pub until: Time,
}

/// Whose decisions these were.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Replay,
    DryRun,
    Live,
}

/// Its JSON is public.
#[derive(Serialize)]
pub struct Report {
    pub operation: Operation,
    #[serde(flatten)]
    pub period: Period,
    pub tally: Tally,
    pub hours: Hours,
    /// The part of the record that is about configure, compile and link errors.
    pub builds: Part,
    /// The part that is about failing tests and crashes.
    pub tests: Part,
    /// Newest first.
    pub incidents: Vec<Entry>,
    /// What could not be read or decided.
    pub gaps: Vec<String>,
    /// What comes before `owner/name` in GitHub's addresses.
    #[serde(skip)]
    pub site: Url,
}

#[derive(Serialize)]
pub struct Part {
    #[serde(flatten)]
    pub tally: Tally,
    /// An hour that was red for both kinds counts in both parts.
    pub hours_red: f64,
}

#[derive(Serialize)]
pub struct Entry {
    pub id: String,
    pub grade: Grade,
    pub why: String,
    pub class: Class,
    pub kind: IncidentKind,
    /// Such as `link error` or `3 failing tests`.
    pub what_failed: String,
    /// Only flaky tests failed.
    pub flaky: bool,
    pub message: String,
    pub builders: Vec<String>,
    /// The page of its first red build.
    pub url: String,
    /// Each commit that landbot called the culprit, in turn.
    pub culprits: Vec<Culprit>,
    pub by_landbot: bool,
    pub opened: Time,
    pub named: Option<Time>,
    pub revert_due: Option<Time>,
    pub mended: Option<Time>,
    pub recovered: Option<Time>,
    pub ended: Option<Time>,
    /// The titles and authors of the commits that `why` mentions.
    #[serde(skip)]
    commits: Vec<CommitSummary>,
}

#[derive(Serialize)]
pub struct Culprit {
    #[serde(flatten)]
    pub commit: CommitRef,
    pub title: Option<String>,
    pub author: Option<String>,
    pub url: String,
}

impl Report {
    /// The order in which people are shown the incidents.
    pub const WORST_FIRST: [Grade; 4] = [Grade::Wrong, Grade::Missed, Grade::Right, Grade::Unknown];

    /// Takes those of `incidents` that began in `period`. Commits are linked under `site`.
    pub fn new(
        operation: Operation,
        period: Period,
        mut incidents: Vec<Incident>,
        baseline: Option<Span>,
        site: &Url,
    ) -> Self {
        incidents.retain(|it| (period.from..=period.until).contains(&it.opened));
        incidents.sort_by_key(|it| std::cmp::Reverse(it.opened));
        let entries: Vec<Entry> = incidents.iter().map(|it| Entry::of(it, site)).collect();
        let part = |kind| Part {
            tally: Tally::of_kind(kind, &incidents),
            hours_red: hours::red(entries.iter().filter(|it| it.kind == kind), period.until),
        };
        Self {
            builds: part(IncidentKind::Build),
            tests: part(IncidentKind::Test),
            operation,
            period,
            tally: Tally::of(&incidents),
            hours: Hours::of(&entries, period.until, baseline),
            incidents: entries,
            gaps: Vec::new(),
            site: site.clone(),
        }
    }

    pub fn parts(&self) -> [(IncidentKind, &Part); 2] {
        [
            (IncidentKind::Build, &self.builds),
            (IncidentKind::Test, &self.tests),
        ]
    }

    pub fn graded(&self, grade: Grade) -> impl Iterator<Item = &Entry> {
        self.incidents.iter().filter(move |it| it.grade == grade)
    }
}

impl Entry {
    fn of(incident: &Incident, site: &Url) -> Self {
        let history = &incident.history;
        let commits = commits_of(incident);
        let culprit = |commit: &CommitRef| {
            let site = site.as_str().trim_end_matches('/');
            let summary = commits.iter().find(|it| it.commit == *commit);
            Culprit {
                title: summary.map(|it| it.title.clone()),
                author: summary
                    .map(|it| it.author.clone())
                    .filter(|it| !it.is_empty()),
                url: format!("{site}/{}/commit/{}", commit.repo, commit.sha),
                commit: commit.clone(),
            }
        };
        Self {
            id: incident.id.clone(),
            grade: history.grade,
            why: match history.why.as_str() {
                "" => "It has not been graded.".to_owned(),
                why => one_line(why),
            },
            class: incident.error.class,
            kind: IncidentKind::of(incident.error.class),
            what_failed: summary::what_failed(incident),
            flaky: history.is_flaky,
            message: one_line(&incident.error.message),
            builders: (incident.streaks.iter())
                .map(|streak| one_line(streak.builder()))
                .collect(),
            url: incident.lead().first.url.clone(),
            culprits: (history.namings.iter().map(|it| culprit(&it.commit))).collect(),
            by_landbot: history.by_landbot,
            opened: incident.opened,
            named: history.namings.first().map(|it| it.at),
            revert_due: history.revert_due,
            mended: history.mended,
            recovered: history.recovered,
            ended: incident.ended,
            commits,
        }
    }

    /// Whether the code was at fault, and not a machine or a flaky test.
    pub fn is_breakage(&self) -> bool {
        self.kind != IncidentKind::Other && !self.flaky
    }

    /// When the branch was whole again, as nearly as is known.
    fn end(&self, until: Time) -> Time {
        let end = self.mended.or(self.recovered).or(self.ended);
        end.unwrap_or(until).clamp(self.opened, until)
    }

    /// When it would have been, had a right revert been merged the moment it was due.
    fn soonest_end(&self, until: Time) -> Time {
        let (end, due) = (self.end(until), self.revert_due);
        let due = due.filter(|_| self.grade == Grade::Right);
        due.map_or(end, |due| due.clamp(self.opened, end))
    }

    fn is_own_cure(&self) -> bool {
        self.grade == Grade::Right && self.by_landbot
    }
}
