//! Unknown blocks writes: each waits while anything that could forbid it is unread or unreadable.

use std::collections::BTreeSet;

use landbot_core::{
    PrRef, RepoName,
    command::On,
    decision::{Action, Squash},
    incident::Streak,
    landing::Authority,
    reversal::Reversal,
    state::{Record, Subject},
};

use super::{
    Engine,
    refresh::{comments_of, mirror_of},
};

/// What could not be decided this time.
pub(super) struct Doubts {
    pub unsure: BTreeSet<RepoName>,
    /// Where a command is still to be applied.
    pub unheard: BTreeSet<On>,
    pub failed: Vec<Subject>,
}

impl Engine {
    pub(super) fn is_blocked(&self, subject: &Subject, action: &Action, doubts: &Doubts) -> bool {
        let state = &self.known.state;
        let (repo, merged, reversal) = match (action, subject) {
            (Action::Merge(Squash { pr, .. }), _) => (&pr.repo, Some(pr), state.reverted_by(pr)),
            (Action::Open(_), Subject::Reversal(commit)) => {
                (&commit.repo, None, state.reversals.get(commit))
            }
            _ => return false,
        };
        let is_unasked_revert = action.is_urgent()
            && match merged {
                Some(pr) => state
                    .queued(pr)
                    .is_some_and(|pin| pin.authority == Authority::Policy),
                None => reversal.is_some_and(|it| it.asked.is_none()),
            };
        let rests_on = |other: &Subject| match other {
            Subject::Reversal(commit) => {
                let reapplied = merged.into_iter().flat_map(|pr| state.reapplied_by(pr));
                reapplied.chain(reversal).any(|it| it.commit == *commit)
            }
            Subject::Incident(id) => {
                let mut accusers = reversal.iter().flat_map(|it| state.accusers(&it.commit));
                accusers.any(|it| it.id == *id)
                    || (is_unasked_revert
                        && state
                            .incidents
                            .get(id)
                            .is_some_and(|it| it.may_trip(state, repo)))
            }
            Subject::Landing(_) => false,
        };
        doubts.unsure.contains(repo)
            || [comments_of(repo), mirror_of(repo)]
                .iter()
                .any(|part| self.troubles.borrow().contains_key(part))
            || (merged.into_iter().chain(&self.undone_by(action)))
                .chain(reversal.into_iter().flat_map(Reversal::threads))
                .any(|pr| doubts.unheard.contains(&On::Pr(pr.clone())))
            || doubts.unheard.contains(&On::Repo(repo.clone()))
            || doubts.failed.iter().any(rests_on)
    }

    /// The pull requests whose commits `action` takes out. The decision to make it has read them.
    fn undone_by(&self, action: &Action) -> Vec<PrRef> {
        let world = self.known.world(self.clock.now());
        match action {
            Action::Merge(squash) if squash.is_revert => {
                let pull = world.pull(&squash.pr).ok().flatten();
                pull.and_then(|pull| world.undone_by(pull).ok())
                    .unwrap_or_default()
            }
            Action::Open(proposal) => (proposal.undo.iter())
                .filter_map(|sha| {
                    world
                        .facts
                        .pull_of
                        .get(&proposal.onto.repo.commit(sha))
                        .ok()?
                        .clone()
                })
                .collect(),
            _ => Vec::new(),
        }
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
        if self.undone_by(action).iter().any(|pr| self.may_be_held(pr)) {
            return true;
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
                        state
                            .reversals
                            .get(&commit)
                            .is_some_and(|it| self.may_be_vetoed(it))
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
