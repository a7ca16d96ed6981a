//! Unknown blocks writes: each waits while anything that could forbid it is unread or unreadable.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;

use landbot_core::{
    PrRef, RepoName, World,
    model::Target,
    record::{Action, Authority, Incident, Record, Reversal, Squash, Stage, Streak, Subject},
};

use super::{
    Engine,
    refresh::{comments_of, mirror_of},
};

/// What could not be decided this time.
pub(super) struct Doubts {
    pub unsure: BTreeSet<RepoName>,
    /// Where a command is still to be applied.
    pub unheard: BTreeSet<Target>,
    pub failed: Vec<Subject>,
}

/// What a merge or a new pull request rests on.
struct Grounds<'a> {
    world: World<'a>,
    repo: &'a RepoName,
    merged: Option<&'a PrRef>,
    reversal: Option<&'a Reversal>,
    accusers: Vec<&'a Incident>,
    is_unasked_revert: bool,
}

impl<'a> Grounds<'a> {
    fn of(world: World<'a>, subject: &Subject, action: &'a Action) -> Option<Self> {
        let state = world.state;
        let (repo, merged, reversal) = match (action, subject) {
            (Action::Merge(Squash { pr, .. }), _) => (&pr.repo, Some(pr), state.reverted_by(pr)),
            (Action::Open(proposal), Subject::Reversal(commit)) => {
                (&proposal.onto.repo, None, state.reversals.get(commit))
            }
            _ => return None,
        };
        let is_unasked_revert = match merged {
            Some(pr) => (state.queued(pr)).is_some_and(|pin| pin.authority == Authority::Policy),
            None => {
                reversal.is_some_and(|it| it.stage == Stage::Proposed && it.requested.is_none())
            }
        };
        let accusers = reversal
            .into_iter()
            .flat_map(|it| state.accusers(&it.commit));
        Some(Self {
            world,
            repo,
            merged,
            reversal,
            accusers: accusers.collect(),
            is_unasked_revert,
        })
    }

    /// Where a command could stop it. A builder is muted in the repository whose commits start it.
    fn repos(&self) -> BTreeSet<&RepoName> {
        let streaks = self.accusers.iter().flat_map(|it| &it.streaks);
        let homes = streaks
            .filter(|_| self.is_unasked_revert)
            .map(|it| &it.home);
        homes.chain([self.repo]).collect()
    }

    /// Whether a decision about `subject` could stop it.
    fn include(&self, subject: &Subject) -> bool {
        let state = self.world.state;
        match subject {
            Subject::Reversal(commit) => {
                self.reversal.is_some_and(|it| it.commit == *commit)
                    || (self.merged.zip(state.reversals.get(commit)))
                        .is_some_and(|(pr, it)| it.attempts.reapplies.pulls().any(|it| it == pr))
            }
            Subject::Incident(id) => {
                self.accusers.iter().any(|it| it.id == *id)
                    || (self.is_unasked_revert
                        && (state.incidents.get(id))
                            .is_some_and(|it| self.world.may_trip(it, self.repo)))
            }
            Subject::Landing(_) => false,
        }
    }
}

impl Engine {
    /// What a merge or a new pull request has to wait for, if anything.
    pub(super) fn blocker(
        &self,
        subject: &Subject,
        action: &Action,
        doubts: &Doubts,
    ) -> Option<String> {
        let grounds = Grounds::of(self.known.world(self.clock.now()), subject, action)?;
        let (repo, repos) = (grounds.repo, grounds.repos());
        let mut parts = (repos.iter().map(|repo| comments_of(repo))).chain([mirror_of(repo)]);
        if let Some(part) = parts.find(|part| self.troubles.borrow().contains_key(part)) {
            return Some(format!("the {part}"));
        }
        if doubts.unsure.contains(repo) {
            return Some(format!("the news of {repo}"));
        }

        let mut threads = self.threads_of(action);
        let own = grounds.reversal.into_iter().flat_map(Reversal::threads);
        threads.extend(own.chain(grounds.merged).cloned());
        let bears_on_it = |on: &&Target| match on {
            Target::Repo(repo) => repos.contains(repo),
            Target::Pr(pr) => {
                threads.contains(pr) || threads.contains(self.known.state.stand_in(pr))
            }
        };
        if let Some(on) = doubts.unheard.iter().find(bears_on_it) {
            return Some(format!("a command on {on}"));
        }
        let failed = doubts.failed.iter().find(|it| grounds.include(it));
        failed.map(Subject::to_string)
    }

    /// Keeps a trouble for each write that is blocked, with its blocker, and ends those of the rest.
    pub(super) fn note_blocked(&mut self, blocked: BTreeMap<String, String>) {
        let names = blocked.keys().cloned().collect();
        for name in std::mem::replace(&mut self.blocked, names) {
            if !blocked.contains_key(&name) {
                self.note(&name, Ok(()));
            }
        }
        for (name, blocker) in blocked {
            let why = anyhow!("it could be stopped by {blocker}, which is in trouble");
            self.note::<()>(&name, Err(why));
        }
    }

    /// The threads of the commits that `action` takes out. The decision to make it has read them.
    fn threads_of(&self, action: &Action) -> Vec<PrRef> {
        let world = self.known.world(self.clock.now());
        let undone = match action {
            Action::Merge(squash) if squash.is_revert => {
                let pull = world.pull(&squash.pr).ok().flatten();
                pull.and_then(|pull| world.undone_by(pull).ok())
                    .unwrap_or_default()
            }
            Action::Open(proposal) => (proposal.undo.iter())
                .map(|sha| proposal.onto.repo.commit(sha))
                .collect(),
            _ => Vec::new(),
        };
        let threads = undone.iter().filter_map(|it| world.threads_of(it).ok());
        threads.flatten().collect()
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
        if self
            .threads_of(action)
            .iter()
            .any(|pr| self.may_be_held(pr))
        {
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
