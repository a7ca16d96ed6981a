//! Reverts that are under way, and reverted changes that wait for a reapply.

use landbot_core::{
    CommitRef, Login, PrRef, RepoName, Time,
    policy::Mode,
    record::{AttemptState, CommitSummary, Incident, Reversal, Stage},
    view::summary,
};
use serde::{Deserialize, Serialize};

use super::{
    Filter,
    listing::{authors_of, words_of},
};
use crate::web::context::PageContext;

#[derive(Serialize, Deserialize)]
pub struct RevertView {
    pub commit: CommitRef,
    pub pr: Option<PrRef>,
    pub author: Option<Login>,
    pub state: RevertState,
    pub why: Option<String>,
    /// It is never one of landbot's that was closed because a person reverted the change first.
    pub revert: Option<PrRef>,
    /// The commit that reverted it.
    pub reverted_by: Option<CommitRef>,
    pub reapply: Option<PrRef>,
    /// Of a reverted change: when anything last happened towards its reapply.
    pub idle_since: Option<Time>,
    pub ended: Option<Time>,
    /// What happens next.
    pub next: Option<String>,
    /// Builds have shown that it did not cause the error that it was blamed for.
    #[serde(default)]
    pub cleared: bool,
    /// Its repository is in `observe` mode, in which landbot only records what it would do.
    #[serde(default)]
    pub only_observed: bool,
    /// The titles and authors of `commit` and `reverted_by`.
    #[serde(default)]
    pub commits: Vec<CommitSummary>,
}

impl RevertView {
    pub(in crate::web) fn is_found_by(&self, filter: &Filter) -> bool {
        let own = self.commits.iter().filter(|it| it.commit == self.commit);
        let login = self.author.iter().map(Login::as_str);
        let pulls = [&self.pr, &self.revert, &self.reapply]
            .into_iter()
            .flatten();
        let texts = (pulls.map(ToString::to_string)).chain([self.commit.to_string()]);
        filter.has_author(own.flat_map(authors_of).chain(login))
            && filter.has_words(texts.chain(self.commits.iter().map(words_of)))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevertState {
    Proposed,
    Declined,
    Paused,
    Withdrawn,
    Dismissed,
    Reverted,
    Reapplied,
    GivenUp,
}

impl std::fmt::Display for RevertState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl From<Reversal> for RevertView {
    fn from(it: Reversal) -> Self {
        let (reverted_by, idle_since) = match &it.stage {
            Stage::Reverted { by, idle_since } => {
                (Some(it.commit.repo.commit(by)), Some(*idle_since))
            }
            _ => (None, None),
        };
        let is_merged = it.attempts.reverts.present().state == AttemptState::Merged;
        let revert = (it.revert()).filter(|it| reverted_by.is_none() || is_merged || !it.is_own());
        let [revert, reapply] = [revert, it.reapply()].map(|it| it.map(|it| it.pr.clone()));
        let (state, why) = match it.stage {
            Stage::Proposed => (RevertState::Proposed, None),
            Stage::Declined { why } => (RevertState::Declined, Some(why)),
            Stage::Waiting { why, .. } => (RevertState::Paused, Some(why)),
            Stage::Withdrawn { why } => (RevertState::Withdrawn, Some(why)),
            Stage::Dismissed => (RevertState::Dismissed, None),
            Stage::Reverted { .. } => (RevertState::Reverted, None),
            Stage::Reapplied { .. } => (RevertState::Reapplied, None),
            Stage::GivenUp => (RevertState::GivenUp, None),
        };
        Self {
            commit: it.commit,
            pr: it.pr,
            author: it.author,
            state,
            why,
            revert,
            reapply,
            idle_since,
            reverted_by,
            ended: it.ended,
            next: None,
            cleared: false,
            only_observed: false,
            commits: it.summaries,
        }
    }
}

impl PageContext {
    fn open_reversals(&self) -> impl Iterator<Item = &Reversal> {
        (self.state.reversals.values())
            .filter(|it| it.ended.is_none() && self.visibility.shows_repo(&it.commit.repo))
    }

    fn revert_view(&self, it: &Reversal) -> RevertView {
        let is_cause = |cause: &&Incident| cause.culprit().is_some_and(|own| it.includes(&own));
        let causes = Vec::from_iter(self.state.incidents.values().filter(is_cause));
        let has_hidden_cause = causes.iter().any(|it| !self.visibility.shows_incident(it));
        let is_shown = |text: &String| !has_hidden_cause && self.visibility.shows_text(text);
        let branch = self.snapshot.branches.get(&it.commit.repo);
        let mut view = RevertView::from(it.clone());
        view.why = view.why.filter(is_shown);
        view.next = Some(summary::for_reversal(&self.state, it)).filter(is_shown);
        view.cleared = !causes.is_empty() && causes.iter().all(|it| summary::culprit(it).is_none());
        view.only_observed =
            it.requested.is_none() && branch.is_some_and(|it| it.mode == Some(Mode::Observe));
        view.commits.retain(|it| self.visibility.shows_all(it));
        view
    }

    /// Those that a person has to act on, then the others that are still on the branch, and then those that
    /// wait for a reapply, the most recently active first.
    pub(in crate::web) fn reverts(&self) -> Vec<RevertView> {
        let mut all = Vec::from_iter(self.open_reversals().map(|it| self.revert_view(it)));
        all.sort_by_key(|it| {
            let is_queued = it
                .revert
                .as_ref()
                .is_some_and(|pr| self.state.queued(pr).is_some());
            let can_wait =
                is_queued || !matches!(it.state, RevertState::Proposed | RevertState::Declined);
            (it.idle_since.map(std::cmp::Reverse), can_wait)
        });
        all
    }

    pub(in crate::web) fn oldest_open_revert(&self, repo: &RepoName) -> Option<Time> {
        let is_open = |it: &&Reversal| {
            it.commit.repo == *repo
                && it.revert().is_some()
                && matches!(it.stage, Stage::Proposed | Stage::Waiting { .. })
        };
        let opened = |it: &Reversal| {
            let own = it.attempts.reverts.present().opened;
            own.or_else(|| {
                (self.state.accusers(&it.commit)).find_map(|it| it.history.revert_opened)
            })
        };
        self.open_reversals()
            .filter(is_open)
            .filter_map(opened)
            .min()
    }
}
