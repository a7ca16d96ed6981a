//! Incidents: listed, one by one, and added up.

use anyhow::Result;
use landbot_blame::{Class, Suspect, Verdict};
use landbot_core::{
    Time,
    record::{Grade, Incident, Record, Tally},
    text::one_line,
    view::summary::{self, Phase},
};
use serde::{Deserialize, Serialize};

use super::Event;
use crate::web::context::PageContext;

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
    /// Whether landbot was right about it, and why.
    pub grade: Grade,
    pub grade_why: String,
}

/// How often landbot was right.
#[derive(Serialize)]
pub struct RecordView {
    /// How many were counted, and when the first of them began.
    pub incidents: usize,
    pub since: Option<Time>,
    #[serde(flatten)]
    pub tally: Tally,
}

/// A place in the list of incidents. That has the open ones by their start and then the others by
/// their end, each the latest first.
#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    is_open: bool,
    at: i64,
    id: String,
}

impl Cursor {
    fn of(it: &Incident) -> Self {
        Self {
            is_open: it.ended.is_none(),
            at: it.ended.unwrap_or(it.opened).timestamp(),
            id: it.id.clone(),
        }
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = || {
            let (list, rest) = text.split_once('.')?;
            let (at, id) = rest.split_once('.')?;
            (["open", "ended"].contains(&list) && is_id(id)).then_some(Self {
                is_open: list == "open",
                at: at.parse().ok()?,
                id: id.to_owned(),
            })
        };
        read().ok_or("this is no place in the list; take one from a page's `next`")
    }
}

impl From<Cursor> for String {
    fn from(it: Cursor) -> Self {
        it.to_string()
    }
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = if self.is_open { "open" } else { "ended" };
        write!(f, "{list}.{}.{}", self.at, self.id)
    }
}

/// PostgreSQL fails a query that holds a NUL, which would pass for an outage.
fn is_id(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

impl PageContext {
    pub(super) fn view(&self, it: &Incident) -> IncidentView {
        let finding = it.finding.as_ref();
        let first_builds = it.streaks.iter().map(|streak| BuildView {
            builder: streak.first.builder.clone(),
            url: streak.first.url.clone(),
        });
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
            verdict: finding.map_or(Verdict::None, |it| it.verdict),
            suspects: finding.map(|it| it.suspects.clone()).unwrap_or_default(),
            explanation: finding.map(|it| it.explanation.clone()).unwrap_or_default(),
            phase: Some(summary::phase(&self.state, it)),
            next: Some(summary::next(&self.state, it, self.now))
                .filter(|it| self.visibility.shows_text(it)),
        }
    }

    /// Up to `size` of them, and where the list goes on. Hidden ones make a page shorter, not dearer.
    pub(in crate::web) async fn incidents(
        &mut self,
        before: Option<&Cursor>,
        size: usize,
    ) -> Result<(Vec<IncidentView>, Option<Cursor>)> {
        let open = self.open_incidents().into_iter();
        let open = open.filter(|it| before.is_none_or(|before| Cursor::of(it) < *before));
        let mut read: Vec<Incident> = open.take(size + 1).cloned().collect();
        let from = before
            .filter(|it| !it.is_open)
            .map(|it| (it.at, it.id.as_str()));
        let room = u32::try_from(size + 1 - read.len())?;
        read.extend(self.store.ended_incidents(from, room).await?);

        let next = (read.len() > size).then(|| Cursor::of(&read[size - 1]));
        read.truncate(size);
        read.retain(|it| self.visibility.shows_incident(it));
        for it in &read {
            self.recall(it).await?;
        }
        Ok((read.iter().map(|it| self.view(it)).collect(), next))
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
        Ok(Some(IncidentDetail {
            incident: self.view(&it),
            excerpt: (it.error.excerpt.iter().take(EXCERPT_LINES))
                .map(|line| one_line(line))
                .collect(),
            other_errors: others.take(OTHER_ERRORS).map(|it| one_line(&it)).collect(),
            timeline: self.timeline(&it).await?,
            grade: it.history.grade,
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
            tally: Tally::of(all),
        })
    }
}
