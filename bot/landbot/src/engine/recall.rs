//! Reads the stored state into mind, and holds back the writes that an unreadable part of it might forbid.

use anyhow::{Result, anyhow};
use landbot_core::{PrRef, RepoName, Span, decision::Action, state::Record};

use super::{Engine, MEMORY};

/// Reading it again also drops the outcomes that no longer matter.
const RECALL_EVERY: Span = Span::hours(24);

impl Engine {
    pub(super) async fn recall(&mut self) -> Result<()> {
        let now = self.clock.now();
        let (state, unreadable) = self.store.recall(MEMORY.before(now)).await?;
        self.known.state = state;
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
        let (repo, pr, reversal) = match action {
            Action::Merge(squash) => (
                &squash.pr.repo,
                Some(&squash.pr),
                state.reverted_by(&squash.pr),
            ),
            Action::Open(proposal) => {
                let repo = &proposal.onto.repo;
                let mut undone = proposal.undo.iter().map(|sha| repo.commit(sha));
                (
                    repo,
                    None,
                    undone.find_map(|commit| state.reversals.get(&commit)),
                )
            }
            Action::Label { pr, .. } | Action::Close { pr } => (&pr.repo, None, None),
            Action::Rebuild(job) => (&job.repo, None, None),
        };
        let mut prs = pr.into_iter().chain(reversal.and_then(|it| it.pr.as_ref()));
        self.may_be_paused(repo)
            || prs.any(|pr: &PrRef| self.is_unreadable(("hold", pr.to_string())))
            || reversal.is_some_and(|reversal| {
                self.is_unreadable(Record::Reversal(Box::new(reversal.clone())).key())
                    || (state.accusers(&reversal.commit))
                        .any(|incident| self.is_unreadable(("incident", incident.id.clone())))
            })
    }
}
