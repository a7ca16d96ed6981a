//! One reading of the store, from which a page, an API reply or the metrics are made.

use anyhow::Result;
use landbot_core::{
    CommitRef, Span, Time,
    record::{CommitSummary, Incident},
    world::State,
};
use url::Url;

use super::{Shared, Visibility};
use crate::{
    config::WebConfig,
    store::{StatusSnapshot, Store},
};

/// The engine is late once it has missed this many polls, with this long for the turn itself.
const MISSED_POLLS: u64 = 3;
const A_LONG_TURN: Span = Span::seconds(120);

pub(super) struct PageContext {
    pub store: Store,
    pub config: WebConfig,
    /// What comes before `owner/name` in GitHub's addresses.
    pub git_url: Url,
    pub now: Time,
    pub snapshot: StatusSnapshot,
    /// The engine has not finished a turn for too long, or ever.
    pub is_stale: bool,
    pub visibility: Visibility,
    /// What is not over, whether or not it may be shown.
    pub state: State,
}

impl PageContext {
    pub(super) async fn take(shared: &Shared) -> Result<Self> {
        let (store, now) = (&shared.store, shared.clock.now());
        let mut state = store.records_since(now).await?;
        let mut snapshot = store.snapshot().await?;
        let visibility = Visibility::of(store, &mut snapshot, &shared.config.web).await?;
        visibility.withhold_from(&mut state);
        let missed = Span::seconds(MISSED_POLLS * shared.config.timing.poll.duration().as_secs());
        let mut context = Self {
            store: store.clone(),
            now,
            is_stale: snapshot.at.is_none_or(|at| at + missed + A_LONG_TURN < now),
            config: shared.config.web.clone(),
            git_url: shared.config.github.git_url.clone(),
            visibility,
            snapshot,
            state,
        };
        for incident in context
            .open_incidents()
            .into_iter()
            .cloned()
            .collect::<Vec<_>>()
        {
            context.recall(&incident).await?;
        }
        Ok(context)
    }

    /// Adds what became of an incident's culprit, even if that is over.
    pub(super) async fn recall(&mut self, incident: &Incident) -> Result<()> {
        self.store
            .recall_reversal(&mut self.state, last_blamed(incident))
            .await?;
        self.visibility.withhold_from(&mut self.state);
        Ok(())
    }

    /// The commits that may be shown of those that the open records mention, and of each branch's latest.
    pub(super) fn commits(&self) -> Vec<CommitSummary> {
        let of_incidents = self
            .open_incidents()
            .into_iter()
            .flat_map(|it| &it.history.commits);
        let of_reversals = self.state.reversals.values().flat_map(|it| &it.summaries);
        let latest = self.snapshot.branches.iter().flat_map(|(repo, branch)| {
            branch.commits.iter().map(|it| CommitSummary {
                author: it.author.clone(),
                ..CommitSummary::titled(repo.commit(&it.sha), &it.title)
            })
        });
        let all = of_incidents.chain(of_reversals).cloned().chain(latest);
        let visibility = &self.visibility;
        all.filter(|it| visibility.shows_repo(&it.commit.repo) && visibility.shows_text(&it.title))
            .collect()
    }

    /// Those that may be shown, the newest first.
    pub(super) fn open_incidents(&self) -> Vec<&Incident> {
        let mut open: Vec<&Incident> = (self.state.incidents.values())
            .filter(|it| it.ended.is_none() && self.visibility.shows_incident(it))
            .collect();
        open.sort_by_key(|it| std::cmp::Reverse((it.opened.timestamp(), &it.id)));
        open
    }
}

/// The culprit, or else the last commit that was called that.
pub(super) fn last_blamed(incident: &Incident) -> Option<CommitRef> {
    let named = incident.history.namings.last().map(|it| it.commit.clone());
    incident.culprit().or(named)
}
