//! Many unrelated errors at once, for which the machines are likelier to be at fault than the commits.

use std::collections::BTreeSet;

use crate::{
    model::{CommitRef, Time},
    record::Incident,
    world::World,
};

#[derive(Clone, Debug)]
pub struct Outage {
    pub errors: usize,
    /// Until then nobody is blamed, since it may pass by itself.
    pub quiet_until: Time,
    /// Errors that have yet to be looked into may turn out to be related.
    pub is_sure: bool,
}

/// Errors with one top suspect are related. One that rebuilds have proved is no part of an outage.
pub(crate) fn outage(world: World<'_>, incident: &Incident) -> Option<Outage> {
    let home = &incident.lead().home;
    let rules = &world.policy(home).revert;
    let window = rules.outage_window;
    let (from, to) = (window.before(incident.opened), incident.opened + window);
    let is_alongside = |other: &&Incident| {
        other.is_red()
            && from < other.opened
            && other.opened < to
            && other.lead().home == *home
            && !other.is_proved()
            // A test that has failed once may be a flake, and a large suite always has a few.
            && !(other.may_flake() && (other.builds.len() < 2 || world.state.is_flaky(other, world.now)))
            && !world.state.is_muted(other, world.now)
    };
    if !is_alongside(&incident) {
        return None;
    }
    let others = world
        .state
        .incidents
        .values()
        .filter(|it| it.id != incident.id);
    let all: Vec<&Incident> = others.chain([incident]).filter(is_alongside).collect();
    let causes: BTreeSet<Result<CommitRef, &String>> = (all.iter())
        .map(|it| it.suspects().into_iter().next().ok_or(&it.id))
        .collect();
    (causes.len() >= rules.outage_errors).then(|| Outage {
        errors: causes.len(),
        quiet_until: incident.opened + rules.fix_wait,
        is_sure: all.iter().all(|it| it.finding.is_some()),
    })
}
