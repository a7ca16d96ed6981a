//! Reads the stored state into mind, and holds back the writes that an unreadable part of it might forbid.

use anyhow::{Result, anyhow};
use landbot_core::{
    PrRef, RepoName, Span,
    decision::{Action, Squash},
    incident::Streak,
    reversal::Reversal,
    state::Record,
};

use super::{Engine, MEMORY};

/// Reading it again also drops the outcomes that no longer matter.
const RECALL_EVERY: Span = Span::hours(24);

impl Engine {
    pub(super) async fn recall(&mut self) -> Result<()> {
        let now = self.clock.now();
        let (state, unreadable) = self.store.recall(MEMORY.before(now)).await?;
        self.known.state = state;
        self.noted.clear();
        for (kind, id) in unreadable {
            let trouble = anyhow!(
                "it cannot be read, so what rests on it waits; mend or delete its row in `records`, and restart"
            );
            self.note::<()>(&format!("stored {kind} {id}"), Err(trouble));
            // It stays here even if a decision makes the record anew, without the vetoes that it had.
            self.unreadable.insert((kind, id));
        }
        for repo in self.repos() {
            self.start_reading_comments(&repo).await?;
        }
        self.next_recall = now + RECALL_EVERY;
        Ok(())
    }

    fn is_unreadable(&self, (kind, id): (&str, String)) -> bool {
        self.unreadable.contains(&(kind.to_owned(), id))
    }

    /// A pause whose repository cannot be told counts for all.
    pub(super) fn may_be_paused(&self, repo: &RepoName) -> bool {
        let mut pauses = self.unreadable.iter().filter(|(kind, _)| kind == "pause");
        pauses.any(|(_, id)| {
            id.parse::<RepoName>()
                .ok()
                .is_none_or(|paused| paused == *repo)
        })
    }

    pub(super) fn may_be_forbidden(&self, action: &Action) -> bool {
        if self.unreadable.is_empty() {
            return false;
        }
        let state = &self.known.state;
        match action {
            Action::Merge(Squash { pr, .. }) => {
                self.may_be_paused(&pr.repo)
                    || self.may_be_held(pr)
                    // It may have been cancelled, or told to wait for another.
                    || self.is_unreadable(("landing", pr.to_string()))
                    || state.reverted_by(pr).is_some_and(|it| self.may_be_vetoed(it))
            }
            Action::Open(proposal) => {
                let repo = &proposal.onto.repo;
                let mut undone = proposal.undo.iter().map(|sha| repo.commit(sha));
                self.may_be_paused(repo)
                    || undone.any(|commit| {
                        matches!(self.known.facts.pull_of.get(&commit), Ok(Some(pr)) if self.may_be_held(pr))
                            || state.reversals.get(&commit).is_some_and(|it| self.may_be_vetoed(it))
                    })
            }
            Action::Label { pr, .. } | Action::Close { pr } => self.may_be_paused(&pr.repo),
            Action::Rebuild(job) => self.may_be_paused(&job.repo),
        }
    }

    fn may_be_held(&self, pr: &PrRef) -> bool {
        self.is_unreadable(("hold", pr.to_string()))
    }

    fn may_be_vetoed(&self, reversal: &Reversal) -> bool {
        let may_be_muted =
            |it: &Streak| self.is_unreadable(("mute", format!("{} {}", it.home, it.builder())));
        reversal.threads().any(|pr| self.may_be_held(pr))
            || self.is_unreadable(Record::from(reversal.clone()).key())
            || self.known.state.accusers(&reversal.commit).any(|incident| {
                self.is_unreadable(("incident", incident.id.clone()))
                    || incident.streaks.iter().any(may_be_muted)
            })
    }
}
