//! All that is not over.

use landbot_core::{
    Time,
    record::{FlakyTest, Hold, Mute, Pause, RequestedBy},
};
use serde::{Deserialize, Serialize};

use super::{BranchView, IncidentView, LandingView, RevertView};
use crate::{ports::Troubles, web::context::PageContext};

/// The defaults are for the CLI, which may be newer than the service.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// When the engine last finished a turn.
    pub as_of: Option<Time>,
    pub stale: bool,
    /// Something is left out because it involves a private repository.
    pub withheld: bool,
    pub branches: Vec<BranchView>,
    pub incidents: Vec<IncidentView>,
    pub reverts: Vec<RevertView>,
    pub queue: Vec<LandingView>,
    pub holds: Vec<Hold>,
    pub pauses: Vec<Pause>,
    pub mutes: Vec<Mute>,
    /// The flakiest first.
    pub flaky_tests: Vec<FlakyTest>,
    pub troubles: Troubles,
}

impl PageContext {
    pub(in crate::web) fn status(&self) -> Status {
        let visibility = &self.visibility;
        let holds = (self.state.holds.values()).filter(|it| {
            it.until > self.now && visibility.shows_repo(it.on.repo()) && visibility.shows_all(it)
        });
        let mutes = (self.state.mutes.values()).filter(|it| {
            it.until > self.now && visibility.shows_repo(&it.repo) && visibility.shows_all(it)
        });
        let troubles = (self.snapshot.troubles.clone().into_iter())
            .filter(|(what, why)| visibility.shows_trouble(what, why));
        Status {
            as_of: self.snapshot.at,
            stale: self.is_stale,
            withheld: self.withholds(),
            branches: self.branches(),
            incidents: (self.open_incidents().into_iter())
                .map(|it| self.view(it))
                .collect(),
            reverts: self.reverts(),
            queue: self.queue(),
            holds: holds.cloned().collect(),
            pauses: self.pauses(),
            mutes: mutes.cloned().collect(),
            flaky_tests: self.flaky_tests(),
            troubles: troubles.collect(),
        }
    }

    /// A test's name does not say which repository it is from, so none is shown while any is hidden.
    fn flaky_tests(&self) -> Vec<FlakyTest> {
        const MOST: usize = 100;
        let visibility = &self.visibility;
        let is_shown = |it: &&FlakyTest| {
            it.until > self.now
                && !visibility.hides_watched()
                && visibility.shows_repo(&it.repo)
                && visibility.is_confirmed(&it.repo)
        };
        let mut all: Vec<&FlakyTest> = self.state.flaky_tests.values().filter(is_shown).collect();
        all.sort_by_key(|it| std::cmp::Reverse(it.percent()));
        all.into_iter().take(MOST).cloned().collect()
    }

    pub(in crate::web) fn withholds(&self) -> bool {
        let mut incidents = self.state.incidents.values();
        self.visibility.hides_watched()
            || !self.snapshot.unconfirmed.is_empty()
            || incidents.any(|it| it.ended.is_none() && !self.visibility.shows_incident(it))
            || self
                .state
                .open_landings()
                .any(|it| self.visibility.shown_landing(it).is_none())
    }

    /// That a repository is paused is shown even if the reason cannot be.
    pub(in crate::web) fn pauses(&self) -> Vec<Pause> {
        let visibility = &self.visibility;
        let standing = (self.state.pauses.values())
            .filter(|it| it.resumed.is_none() && visibility.shows_repo(&it.repo));
        let told = standing.cloned().map(|mut it| {
            let asked = it
                .requested
                .iter_mut()
                .map(|RequestedBy { reason, .. }| reason);
            for reason in asked
                .chain(&mut it.tripped)
                .filter(|it| !visibility.shows_text(it))
            {
                "of something in a private repository".clone_into(reason);
            }
            it
        });
        told.collect()
    }
}
