//! What the operator lets landbot spend on re-runs and rebuilds.

use crate::{
    model::{RepoName, Span, Time},
    policy::Mode,
    record::{Incident, Streak},
    text::count,
    world::{Allowance, Fetch, RebuildOffer, World},
};

pub(super) fn allowance(world: World<'_>) -> Fetch<&Allowance> {
    world.facts.allowance.get(&())
}

pub(super) fn offer<'a>(
    world: World<'a>,
    repo: &RepoName,
    builder: &str,
) -> Fetch<Option<&'a RebuildOffer>> {
    let mut offers = allowance(world)?.offers.iter();
    Ok(offers.find(|offer| offer.serves.covers(repo, builder)))
}

/// Nothing is started in `observe` mode, in a pause, or for a muted builder.
pub(super) fn may_spend_on(world: World<'_>, streak: &Streak) -> bool {
    world.policy(&streak.home).revert.mode > Mode::Observe
        && world.state.halt_of(&streak.home).is_none()
        && (world
            .state
            .mute_on(&streak.home, streak.builder(), world.now))
        .is_none()
}

/// When each of the incident's re-runs and rebuilds was asked for.
fn spent_on(incident: &Incident) -> impl Iterator<Item = Time> {
    let rebuilds = incident.rebuilds.iter().flat_map(|it| &it.asked).copied();
    rebuilds.chain(incident.reruns.iter().map(|it| it.asked))
}

fn is_spent(limit: usize, per: &str) -> String {
    format!("the budget of {} {per} is spent", count(limit, "rebuild"))
}

/// Why `incident` gets no more. A committer's `bisect` gives it a new budget, within the day's.
pub(super) fn refusal(world: World<'_>, incident: &Incident) -> Fetch<Option<String>> {
    let limit = match incident.may_flake() {
        true => allowance(world)?.per_test_incident,
        false => allowance(world)?.per_incident,
    };
    let since = incident.rebuilds.as_ref().and_then(|it| it.requested);
    if spent_on(incident).filter(|it| Some(*it) >= since).count() >= limit {
        return Ok(Some(is_spent(limit, "for one error")));
    }
    refusal_today(world, incident)
}

/// Why nothing more is started today. `incident` may be newer than its stored record.
pub(crate) fn refusal_today(world: World<'_>, incident: &Incident) -> Fetch<Option<String>> {
    let limit = allowance(world)?.per_day;
    let others = world
        .state
        .incidents
        .values()
        .filter(|it| it.id != incident.id);
    let today =
        (others.chain([incident]).flat_map(spent_on)).filter(|it| *it + Span::DAY > world.now);
    Ok((today.count() >= limit).then(|| is_spent(limit, "a day")))
}
