//! The list of incidents: where a page of it starts, and which incidents a search finds.

use anyhow::Result;
use landbot_core::{
    Time,
    record::{CommitSummary, Incident, IncidentKind},
};
use serde::Serialize;

use super::{
    Filter, IncidentView, Listing,
    listing::{authors_of, words_of},
};
use crate::web::context::PageContext;

/// A search reads this many ended incidents at a time, and no more than `MOST_SEARCHED` for one page.
const BATCH: usize = 100;
const MOST_SEARCHED: usize = 1000;

/// A place in the list of incidents. That has the open ones by their start and then the others by
/// their end, each the latest first.
#[derive(Clone, PartialEq, PartialOrd, Serialize)]
#[serde(into = "String")]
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

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (list, rest) = text.split_once('.')?;
        let (at, id) = rest.split_once('.')?;
        (["open", "ended"].contains(&list) && is_id(id)).then_some(Self {
            is_open: list == "open",
            at: at.parse().ok()?,
            id: id.to_owned(),
        })
    }

    pub(in crate::web) fn time(&self) -> Option<Time> {
        Time::from_timestamp(self.at, 0)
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
pub(super) fn is_id(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

impl Filter {
    fn finds(&self, it: &Incident) -> bool {
        let (history, suspects) = (&it.history, it.suspects());
        let is_blamed = |commit: &&CommitSummary| {
            suspects.contains(&commit.commit)
                || history.namings.iter().any(|it| it.commit == commit.commit)
        };
        let builders = || it.streaks.iter().map(|streak| streak.builder());
        let own = [&it.id, &it.error.message]
            .into_iter()
            .chain(&it.error.file);
        let texts = own.chain(it.tests.iter().map(|test| &test.name)).cloned();
        let commits = super::incidents::commits_of(it);
        self.grade.is_none_or(|grade| grade == history.grade)
            && (self.kind).is_none_or(|kind| kind == IncidentKind::of(it.error.class))
            && self.has_builder(builders())
            && self.has_author(commits.iter().filter(is_blamed).flat_map(authors_of))
            && self.has_words(
                (texts.chain(builders().map(str::to_owned))).chain(commits.iter().map(words_of)),
            )
    }
}

impl PageContext {
    /// Up to `size` of them, and where the list goes on. The work is bounded, so hidden incidents, and those
    /// that a search passes over, may make a page shorter.
    pub(in crate::web) async fn incidents(
        &mut self,
        Listing { before, filter, .. }: &Listing,
        size: usize,
    ) -> Result<(Vec<IncidentView>, Option<Cursor>)> {
        let open = self.open_incidents().into_iter();
        let open = open.filter(|it| {
            before
                .as_ref()
                .is_none_or(|before| Cursor::of(it) < *before)
        });
        let found = open.filter(|it| filter.finds(it)).take(size + 1);
        let mut found: Vec<Incident> = found.cloned().collect();

        let (batch, most) = match filter.is_empty() {
            true => (size + 1, size + 1),
            false => (BATCH, MOST_SEARCHED),
        };
        let (mut reached, mut read) = (before.clone().filter(|it| !it.is_open), 0);
        while found.len() <= size && read < most {
            let from = reached.as_ref().map(|it| (it.at, it.id.as_str()));
            let ended = self.store.ended_incidents(from, batch.try_into()?).await?;
            reached = ended.get(batch - 1).map(Cursor::of);
            read = if reached.is_some() {
                read + batch
            } else {
                most
            };
            let is_found = |it: &Incident| self.visibility.shows_incident(it) && filter.finds(it);
            found.extend(ended.into_iter().filter(is_found));
        }
        if found.len() > size {
            reached = Some(Cursor::of(&found[size - 1]));
            found.truncate(size);
        }
        for it in &found {
            self.recall(it).await?;
        }
        Ok((found.iter().map(|it| self.view(it)).collect(), reached))
    }
}
