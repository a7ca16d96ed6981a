//! The stored records that still bear on decisions.

use std::collections::BTreeMap;

use crate::{
    model::{CommitRef, Login, PrRef, RepoName, Sha, Target, Time},
    record::{
        FlakyTest, Hold, Incident, Landing, Mute, Outcome, Pause, Pin, Progress, Record, Reversal,
        Subject,
    },
};

#[derive(Clone, Debug, Default)]
pub struct State {
    pub incidents: BTreeMap<String, Incident>,
    pub reversals: BTreeMap<CommitRef, Reversal>,
    /// By the pull request that the command was given on.
    pub landings: BTreeMap<PrRef, Landing>,
    pub holds: BTreeMap<Target, Hold>,
    pub pauses: BTreeMap<RepoName, Pause>,
    pub mutes: BTreeMap<(RepoName, String), Mute>,
    pub flaky_tests: BTreeMap<(RepoName, String), FlakyTest>,
    /// How far each watched branch has been searched for reverts.
    pub scanned: BTreeMap<RepoName, Sha>,
    /// By the key of the intent.
    pub outcomes: BTreeMap<String, Outcome>,
}

impl State {
    /// Whether `record` is here just as it is.
    pub fn has(&self, record: &Record) -> bool {
        match record {
            Record::Incident(it) => self.incidents.get(&it.id) == Some(it),
            Record::Reversal(it) => self.reversals.get(&it.commit) == Some(it),
            Record::Landing(it) => self.landings.get(&it.request.root) == Some(it),
            Record::Hold(it) => self.holds.get(&it.on) == Some(it),
            Record::Pause(it) => self.pauses.get(&it.repo) == Some(it),
            Record::Mute(it) => self.mute_of(&it.repo, &it.builder) == Some(it),
            Record::FlakyTest(it) => {
                self.flaky_tests.get(&(it.repo.clone(), it.name.clone())) == Some(it)
            }
            Record::Scanned(it) => self.scanned.get(&it.repo) == Some(&it.sha),
        }
    }

    pub fn put(&mut self, record: Record) {
        match record {
            Record::Incident(it) => drop(self.incidents.insert(it.id.clone(), *it)),
            Record::Reversal(it) => drop(self.reversals.insert(it.commit.clone(), *it)),
            Record::Landing(it) => drop(self.landings.insert(it.request.root.clone(), *it)),
            Record::Hold(it) => drop(self.holds.insert(it.on.clone(), it)),
            Record::Pause(it) => drop(self.pauses.insert(it.repo.clone(), it)),
            Record::Mute(it) => drop(self.mutes.insert((it.repo.clone(), it.builder.clone()), it)),
            Record::FlakyTest(it) => drop(
                self.flaky_tests
                    .insert((it.repo.clone(), it.name.clone()), it),
            ),
            Record::Scanned(it) => drop(self.scanned.insert(it.repo, it.sha)),
        }
    }

    /// Drops what ended before `time`.
    pub fn forget_before(&mut self, time: Time) {
        let matters = |ended: Option<Time>| ended.is_none_or(|ended| ended >= time);
        self.incidents.retain(|_, it| matters(it.ended));
        self.reversals.retain(|_, it| matters(it.ended));
        self.landings.retain(|_, it| matters(it.ended));
        self.holds.retain(|_, it| matters(Some(it.until)));
        self.mutes.retain(|_, it| matters(Some(it.until)));
        self.flaky_tests.retain(|_, it| matters(Some(it.until)));
    }

    /// The record of a test of the builders of `repo`, if it counts as flaky at `now`.
    pub fn flaky_test(&self, repo: &RepoName, name: &str, now: Time) -> Option<&FlakyTest> {
        let known = self.flaky_tests.get(&(repo.clone(), name.to_owned()));
        known.filter(|it| it.until > now)
    }

    /// Whether all its tests are known to be flaky.
    pub fn is_flaky(&self, incident: &Incident, now: Time) -> bool {
        let home = &incident.lead().home;
        !incident.tests.is_empty()
            && incident
                .tests
                .iter()
                .all(|it| self.flaky_test(home, &it.name, now).is_some())
    }

    /// What is not over yet, causes before their effects.
    pub fn open_subjects(&self) -> Vec<Subject> {
        let incidents = self
            .incidents
            .values()
            .filter(|it| it.ended.is_none())
            .map(|it| Subject::Incident(it.id.clone()));
        let reversals = self
            .reversals
            .values()
            .filter(|it| it.ended.is_none())
            .map(|it| Subject::Reversal(it.commit.clone()));
        let landings = self
            .open_landings()
            .map(|it| Subject::Landing(it.request.root.clone()));
        incidents.chain(reversals).chain(landings).collect()
    }

    pub fn open_landings(&self) -> impl Iterator<Item = &Landing> {
        self.landings
            .values()
            .filter(|landing| landing.ended.is_none())
    }

    /// The request to land `pr`, if it is in the queue.
    pub fn queued(&self, pr: &PrRef) -> Option<&Pin> {
        self.open_landings()
            .find_map(|landing| landing.pins.get(pr).filter(|pin| pin.is_waiting()))
    }

    /// Whoever had landbot land `pr`.
    pub(crate) fn lander_of(&self, pr: Option<&PrRef>) -> Option<&Login> {
        let pins = self.landings.values().filter_map(|it| it.pins.get(pr?));
        pins.filter(|pin| pin.progress == Progress::Landed)
            .find_map(Pin::asker)
    }

    pub fn hold_on(&self, on: impl Into<Target>, now: Time) -> Option<&Hold> {
        self.holds.get(&on.into()).filter(|hold| hold.until > now)
    }

    pub fn pause_of(&self, repo: &RepoName) -> Option<&Pause> {
        self.pauses.get(repo).filter(|it| it.resumed.is_none())
    }

    /// The pause under which nothing is opened or merged.
    pub fn halt_of(&self, repo: &RepoName) -> Option<&Pause> {
        self.pause_of(repo).filter(|it| it.stops_everything())
    }

    /// Why the breaker has tripped, if it has.
    pub(crate) fn tripped_by(&self, repo: &RepoName) -> Option<&String> {
        self.pause_of(repo)?.tripped.as_ref()
    }

    /// The pause that stands, or a new one with no cause yet.
    pub fn pause_from(&self, repo: &RepoName, now: Time) -> Pause {
        self.pause_of(repo).cloned().unwrap_or(Pause {
            repo: repo.clone(),
            requested: None,
            tripped: None,
            database: None,
            since: now,
            resumed: None,
        })
    }

    fn mute_of(&self, repo: &RepoName, builder: &str) -> Option<&Mute> {
        self.mutes
            .values()
            .find(|it| it.repo == *repo && it.builder == builder)
    }

    /// The builder's mute, if it had not ended by `time`.
    pub fn mute_on(&self, repo: &RepoName, builder: &str, time: Time) -> Option<&Mute> {
        self.mute_of(repo, builder).filter(|it| it.until > time)
    }

    /// The incidents that name part of the change as their culprit, whether or not their error has gone.
    pub(crate) fn incidents_of<'a>(
        &'a self,
        reversal: &'a Reversal,
    ) -> impl DoubleEndedIterator<Item = &'a Incident> {
        (self.incidents.values()).filter(|it| {
            it.culprit()
                .is_some_and(|culprit| reversal.includes(&culprit))
        })
    }

    /// Whether only muted builders show it.
    pub fn is_muted(&self, incident: &Incident, now: Time) -> bool {
        let mut streaks = incident.streaks.iter();
        streaks.all(|it| self.mute_on(&it.home, it.builder(), now).is_some())
    }

    /// The reversal of the change that `commit` is part of.
    pub fn reversal_of(&self, commit: &CommitRef) -> Option<&Reversal> {
        let mut all = self.reversals.values();
        self.reversals
            .get(commit)
            .or_else(|| all.find(|it| it.includes(commit)))
    }

    /// How each merge ended that was tried while GitHub showed `pr` as blocked, oldest first.
    pub(crate) fn blocked_merges(&self, pin: &Pin, pr: &PrRef) -> Vec<&Outcome> {
        let outcome = |earlier| self.outcomes.get(&pin.blocked_merge_key(pr, earlier));
        (0..).map_while(outcome).collect()
    }

    /// The incidents that blame the change that `commit` is part of, and whose error has not gone away.
    pub fn accusers<'a>(
        &'a self,
        commit: &CommitRef,
    ) -> impl Iterator<Item = &'a Incident> + use<'a> {
        let (reversal, commit) = (self.reversal_of(commit), commit.clone());
        let is_it = move |culprit: CommitRef| {
            culprit == commit || reversal.is_some_and(|it| it.includes(&culprit))
        };
        (self.incidents.values()).filter(move |it| it.is_red() && it.culprit().is_some_and(&is_it))
    }

    /// The reversal whose revert is `pr`.
    pub fn reverted_by(&self, pr: &PrRef) -> Option<&Reversal> {
        self.reversals
            .values()
            .find(|it| it.revert().is_some_and(|revert| revert.pr == *pr))
    }

    /// The revert of `commit` that landbot opened unasked.
    pub(crate) fn unasked_revert_of(&self, commit: &CommitRef) -> Option<&PrRef> {
        let reversal = self
            .reversal_of(commit)
            .filter(|it| it.requested.is_none())?;
        let revert = reversal.revert().filter(|it| it.is_own())?;
        Some(&revert.pr)
    }

    /// The reversals whose reapply is `pr`.
    pub fn reapplied_by<'a>(&'a self, pr: &'a PrRef) -> impl Iterator<Item = &'a Reversal> {
        self.reversals
            .values()
            .filter(move |it| it.reapply().is_some_and(|reapply| reapply.pr == *pr))
    }

    /// The pull request that takes the place of `pr` in a plan: its latest reapply, or itself.
    pub fn stand_in<'a>(&'a self, pr: &'a PrRef) -> &'a PrRef {
        let next = |pr: &&'a PrRef| {
            let reversal = self
                .reversals
                .values()
                .find(|it| it.pr.as_ref() == Some(*pr))?;
            reversal.reapply().map(|reapply| &reapply.pr)
        };
        std::iter::successors(Some(pr), next)
            .take(self.reversals.len() + 1)
            .last()
            .unwrap_or(pr)
    }
}
