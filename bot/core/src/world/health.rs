//! A builder's health, once the open incidents are taken into account.

use super::State;
use crate::{
    model::{BuilderHealth, RepoName},
    record::{Incident, Streak},
};

impl State {
    /// The errors that a builder has shown and that no build has got past, each with the builder's streak.
    pub fn errors_on<'a>(
        &'a self,
        repo: &RepoName,
        builder: &str,
    ) -> impl Iterator<Item = (&'a Incident, &'a Streak)> {
        let red = self.incidents.values().filter(|incident| incident.is_red());
        red.filter_map(move |incident| {
            let is_its = |streak: &&Streak| streak.home == *repo && streak.builder() == builder;
            Some((incident, incident.streaks.iter().find(is_its)?))
        })
    }

    /// Corrects what a builder's builds say. A green run that left an incident open has not shown that the
    /// error is gone, as when it skipped the job that failed, so the builder stays red.
    pub fn builder_health(
        &self,
        repo: &RepoName,
        builder: &str,
        by_builds: &BuilderHealth,
    ) -> BuilderHealth {
        let errors = self.errors_on(repo, builder);
        match (
            by_builds,
            errors.min_by_key(|(incident, _)| incident.opened),
        ) {
            (BuilderHealth::Green, Some((incident, streak))) => BuilderHealth::Red {
                since: incident.opened,
                build: streak.last.build.clone(),
                url: streak.last.url.clone(),
            },
            _ => by_builds.clone(),
        }
    }
}
