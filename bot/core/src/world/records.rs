//! The records that can stop a write. Rules read them here and not from the [`State`], because
//! these lookups fail while something unread could change their answer.

use crate::{
    model::{CommitRef, PrRef, RepoName, Target, Time},
    policy::Mode,
    record::{Grade, Hold, Incident, Mute, Pause, Pin, PrKind, Reversal, Subject},
    world::{Fetch, Unread, World},
};

impl<'a> World<'a> {
    pub(crate) fn hold_on(&self, on: impl Into<Target>) -> Fetch<Option<&'a Hold>> {
        let on = on.into();
        self.unless_unread(|it| match (it, &on) {
            // A command on a change that has come back counts for its reapply.
            (Unread::Commands(Target::Pr(other)), Target::Pr(pr)) => {
                other == pr || self.state.stand_in(other) == pr
            }
            // Which pull request a commit belongs with may be the very thing that cannot be read.
            (Unread::Commands(other @ (Target::Repo(_) | Target::Commit(_))), _) => {
                other.repo() == on.repo()
            }
            (it, _) => it.is_record(Hold::key_of(&on)),
        })?;
        Ok(self.state.hold_on(on, self.now))
    }

    /// The pause under which nothing is opened or merged.
    pub(crate) fn halt_of(&self, repo: &RepoName) -> Fetch<Option<&'a Pause>> {
        self.unless_unread(|it| it.may_be_pause_of(repo) || it.is_commands_of(repo))?;
        Ok(self.state.halt_of(repo))
    }

    /// Why the breaker has tripped, if it has.
    pub(crate) fn tripped_by(&self, repo: &RepoName) -> Fetch<Option<&'a String>> {
        self.unless_unread(|it| match it {
            Unread::Decision(Subject::Incident(id)) => self
                .state
                .incidents
                .get(id)
                .is_some_and(|it| self.may_trip(it, repo)),
            it => it.may_be_pause_of(repo),
        })?;
        Ok(self.state.tripped_by(repo))
    }

    /// Whether deciding `incident` again could trip the breaker of `repo`.
    fn may_trip(&self, incident: &Incident, repo: &RepoName) -> bool {
        let is_at_stake = |commit: &CommitRef| {
            self.state.unasked_revert_of(commit).is_some()
                || incident.disputes().any(|it| it.commit == *commit)
        };
        let history = &incident.history;
        let mut named = history.namings.iter().map(|it| &it.commit);
        (history.grade == Grade::Wrong || !history.is_settled(self.now))
            && !incident.has_tripped
            && named.any(|commit| commit.repo == *repo && is_at_stake(commit))
    }

    /// The policy's mode, as the breaker leaves it.
    pub(crate) fn mode(&self, repo: &RepoName) -> Fetch<Mode> {
        let mode = self.policy(repo).revert.mode;
        Ok(self
            .tripped_by(repo)?
            .map_or(mode, |_| mode.min(Mode::Comment)))
    }

    /// The builder's mute, if it had not ended by `time`. `repo` is the one whose commits start it.
    pub(crate) fn mute_on(
        &self,
        repo: &RepoName,
        builder: &str,
        time: Time,
    ) -> Fetch<Option<&'a Mute>> {
        self.unless_unread(|it| {
            it.is_commands_of(repo) || it.is_record(Mute::key_of(repo, builder))
        })?;
        Ok(self.state.mute_on(repo, builder, time))
    }

    /// The incidents that blame the change that `commit` is part of, and whose error has not gone away.
    pub(crate) fn accusers(&self, commit: &CommitRef) -> Fetch<Vec<&'a Incident>> {
        let accusers: Vec<&Incident> = self.state.accusers(commit).collect();
        for incident in &accusers {
            self.unless_unread(|it| it.bears_on(&Subject::Incident(incident.id.clone())))?;
        }
        // A reversal that nobody asked for and that no incident explains has lost the one that it came from.
        let is_orphan = |it: &Reversal| {
            it.stage.is_standing()
                && it.requested.is_none()
                && self.state.incidents_of(it).next().is_none()
        };
        self.unless_unread(|it| {
            matches!(it, Unread::Record(kind, _) if kind == Incident::KIND)
                && self.state.reversal_of(commit).is_some_and(is_orphan)
        })?;
        Ok(accusers)
    }

    /// The reversal of the change that `commit` is part of.
    pub(crate) fn reversal_of(&self, commit: &CommitRef) -> Fetch<Option<&'a Reversal>> {
        let reversal = self.state.reversal_of(commit);
        let commit = reversal.map_or(commit, |it| &it.commit);
        self.unless_unread(|it| it.bears_on(&Subject::Reversal(commit.clone())))?;
        Ok(reversal)
    }

    /// The reversals that `pr` is or has been a revert or a reapply of.
    pub(crate) fn reversals_with(&self, kind: PrKind, pr: &PrRef) -> Fetch<Vec<&'a Reversal>> {
        let mut found = Vec::new();
        for it in self.state.reversals.values() {
            if it.attempts.of(kind).pulls().any(|other| other == pr) {
                found.extend(self.reversal_of(&it.commit)?);
            }
        }
        Ok(found)
    }

    /// The request to land `pr`, if it is in the queue. One that cannot be read may have cancelled it.
    pub(crate) fn queued(&self, pr: &PrRef) -> Fetch<Option<&'a Pin>> {
        self.unless_unread(|it| it.is_record(Subject::Landing(pr.clone()).record_key()))?;
        Ok(self.state.queued(pr))
    }
}
