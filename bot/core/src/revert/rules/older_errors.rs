//! Whether the revert would bring back an error that the branch had before the change.
//!
//! One change can break the build and also fix something. A build with the change that still has the older error
//! proves that it did not. So does the revert's own check on the builder that had it.

use landbot_blame::Class;

use super::checks::passed_builders;
use crate::{
    incident::flakes::IN_A_ROW,
    model::{CommitRef, Revision},
    record::{BuildRef, Incident},
    revert::{context::RevertContext, fixes, rules::Reason},
    world::{Fetch, World},
};

/// Which commit since the last red build made it go away is unknown, so any of them may have.
pub(super) fn went(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    first(context, true, Reason::OlderErrorWent)
}

/// The builder has yet to build the change, or the change's own error hides the older one.
pub(super) fn unshown(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    first(context, false, Reason::OlderErrorUnshown)
}

/// An error that no build with the change has shown, and that no build without it has got past. With `is_gone`,
/// a build that may have had the change has got past it.
fn first(
    context: &RevertContext<'_>,
    is_gone: bool,
    reason: fn(String, String) -> Reason,
) -> Fetch<Option<Reason>> {
    let world = context.world;
    let change = Vec::from_iter(context.reversal.commits());
    for incident in world.state.incidents.values() {
        let is_blamed_on_it = (incident.culprit()).is_some_and(|it| change.contains(&it));
        if is_blamed_on_it
            || incident.error.class == Class::Infra
            || (incident.gone.is_some() && !is_gone)
            || (incident.ended.is_some() && incident.gone.is_none())
            || !incident.is_always_built_with(context.repo())
        {
            continue;
        }
        // A large lab always has tests that have just failed by chance, and passed again.
        let needs_a_fix = needs_a_fix(world, incident)?;
        if !needs_a_fix
            && (world.state.is_flaky(incident, world.now) || !fixes::is_about(context, incident)?)
        {
            continue;
        }
        let (pass, mut is_open) = (incident.first_pass(world)?, false);
        for commit in change.iter().filter(|_| pass.is_some() == is_gone) {
            is_open |= !incident.failed_with(world, commit)?
                && (pass.as_ref()).map_or(Ok(true), |it| may_have_had(world, it, commit))?;
        }
        if is_open
            && !is_culprit_out(world, incident)?
            && (is_gone || fixes::may_be_fix_of(context, incident)?)
            && let Some(builder) = unchecked_builder(context, incident)?
        {
            return Ok(Some(reason(
                builder.to_owned(),
                incident.error.message.clone(),
            )));
        }
    }
    Ok(None)
}

/// While its own culprit is reverted and not reapplied, the error has nothing to come back from.
fn is_culprit_out(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    (incident.culprit()).map_or(Ok(false), |it| Ok(world.latest_form(&it)?.1.is_some()))
}

/// Whether the error would not have gone away by itself.
fn needs_a_fix(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    if incident.error.class.is_build_breakage() || incident.culprit().is_some() {
        return Ok(true);
    }
    let mut repeated = (incident.streaks.iter()).filter(|it| it.first.build != it.last.build);
    if !world.state.is_flaky(incident, world.now) {
        return Ok(repeated.next().is_some());
    }
    for streak in repeated {
        let builds = world.builds_of(streak)?.iter();
        if builds.filter(|it| incident.builds.contains(&it.id)).count() >= IN_A_ROW {
            return Ok(true);
        }
    }
    Ok(false)
}

fn may_have_had(world: World<'_>, build: &BuildRef, commit: &CommitRef) -> Fetch<bool> {
    Ok(
        match build.revisions.get(&commit.repo).and_then(Revision::high) {
            Some(high) => world.mainline(&commit.repo)?.contains(high, &commit.sha),
            None => world
                .landed_at(commit)?
                .is_none_or(|at| at <= build.started),
        },
    )
}

/// A builder that had the error, that still counts, and that has not passed the revert.
fn unchecked_builder<'a>(
    context: &RevertContext<'_>,
    incident: &'a Incident,
) -> Fetch<Option<&'a str>> {
    let world = context.world;
    for streak in incident.streaks.iter().filter(|it| world.watches(&it.home)) {
        let (home, builder) = (&streak.home, streak.builder());
        let has_passed = home == context.repo() && passed_builders(context).any(|it| it == builder);
        let is_retired = |all: Vec<&String>| all.iter().any(|it| *it == builder);
        if !has_passed
            && !is_retired(world.build_history(home)?.retired())
            && world.mute_on(home, builder, world.now)?.is_none()
        {
            return Ok(Some(builder));
        }
    }
    Ok(None)
}
