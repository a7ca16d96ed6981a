//! Unknown blocks writes: each waits while anything that could forbid it is unread or unreadable.

use std::collections::BTreeSet;

use landbot_core::{
    PrRef, RepoName,
    command::On,
    decision::{Action, Intent, Squash},
    incident::Streak,
    reversal::Reversal,
    state::{Record, Subject},
};

use super::{
    Engine,
    refresh::{comments_of, mirror_of},
    writes::is_weighty,
};

/// What could not be decided this time.
pub(super) struct Doubts {
    pub unsure: BTreeSet<RepoName>,
    /// Where a command is still to be applied.
    pub unheard: BTreeSet<On>,
    pub failed: Vec<Subject>,
}

impl Engine {
    pub(super) fn is_blocked(&self, subject: &Subject, intent: &Intent, doubts: &Doubts) -> bool {
        let state = &self.known.state;
        let (repo, own_pr, reversal) = match (&intent.action, subject) {
            (action, _) if !is_weighty(action) => return false,
            (Action::Merge(squash), _) => (
                &squash.pr.repo,
                Some(&squash.pr),
                state.reverted_by(&squash.pr),
            ),
            (_, Subject::Reversal(commit)) => (&commit.repo, None, state.reversals.get(commit)),
            _ => return false,
        };
        let rests_on = |other: &Subject| {
            reversal.is_some_and(|reversal| match other {
                Subject::Reversal(commit) => *commit == reversal.commit,
                Subject::Incident(id) => state
                    .accusers(&reversal.commit)
                    .any(|incident| incident.id == *id),
                Subject::Landing(_) => false,
            })
        };
        doubts.unsure.contains(repo)
            || [comments_of(repo), mirror_of(repo)]
                .iter()
                .any(|part| self.troubles.borrow().contains_key(part))
            || own_pr
                .into_iter()
                .chain(reversal.into_iter().flat_map(Reversal::threads))
                .any(|pr| doubts.unheard.contains(&On::Pr(pr.clone())))
            || doubts.unheard.contains(&On::Repo(repo.clone()))
            || doubts.failed.iter().any(rests_on)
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
