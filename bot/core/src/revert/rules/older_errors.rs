//! Whether the revert would bring back an error that the branch had before the change.
//!
//! One change can break the build and also fix something. A build with the change that still has the older error
//! proves that it did not. So does the revert's own check on the builder that had it.

use landbot_blame::Class;

use super::checks::passed_builders;
use crate::{
    incident::flakes::IN_A_ROW,
    model::CommitRef,
    record::{BuildRef, Incident},
    revert::{context::RevertContext, fixes, rules::Reason},
    world::{CommitStatus, Fetch, World},
};

/// Which commit since the last red build made it go away is unknown, so any of them may have. If the revert of the
/// error's own culprit explains that, only a possible fix is in doubt: the reapply may rest on it.
pub(super) fn went(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let world = context.world;
    for incident in others(context) {
        if is_a_concern(context, incident)?
            && let Some(pass) = incident.first_pass(world)?
        {
            for commit in unfailed(context, incident)? {
                if pass.may_contain(world, &commit)?
                    && let Some(builder) = builder_at_risk(context, incident)?
                    && (!had_culprit_out(world, incident, &pass)?
                        || fixes::may_be_fix_of(context, incident)?)
                {
                    let error = incident.error.message.clone();
                    return Ok(Some(Reason::OlderErrorWent(builder, error)));
                }
            }
        }
    }
    Ok(None)
}

/// The builder has yet to build the change, or the change's own error hides the older one.
pub(super) fn unshown(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    for incident in others(context).filter(|it| it.is_red()) {
        if is_a_concern(context, incident)?
            && incident.first_pass(context.world)?.is_none()
            && !unfailed(context, incident)?.is_empty()
            && let Some(builder) = builder_at_risk(context, incident)?
            && fixes::may_be_fix_of(context, incident)?
        {
            let error = incident.error.message.clone();
            return Ok(Some(Reason::OlderErrorUnshown(builder, error)));
        }
    }
    Ok(None)
}

/// The incidents that are blamed neither on the change nor on a machine, and that code in its repository could cause.
fn others<'a>(context: &RevertContext<'a>) -> impl Iterator<Item = &'a Incident> {
    context.world.state.incidents.values().filter(|incident| {
        (incident.culprit()).is_none_or(|it| !context.reversal.includes(&it))
            && incident.error.class != Class::Infra
            && (incident.ended.is_none() || incident.gone.is_some())
            && incident.is_always_built_with(context.repo())
    })
}

/// A large lab always has tests that have just failed by chance, and passed again.
fn is_a_concern(context: &RevertContext<'_>, incident: &Incident) -> Fetch<bool> {
    let world = context.world;
    Ok(needs_a_fix(world, incident)?
        || (!world.state.is_flaky(incident, world.now) && fixes::is_about(context, incident)?))
}

/// The commits of the change that no build with the error has held.
fn unfailed(context: &RevertContext<'_>, incident: &Incident) -> Fetch<Vec<CommitRef>> {
    let mut unfailed = Vec::new();
    for commit in context.reversal.commits() {
        if !incident.failed_with(context.world, &commit)? {
            unfailed.push(commit);
        }
    }
    Ok(unfailed)
}

/// While its own culprit is reverted and not reapplied, the error has nothing to come back from.
fn is_culprit_out(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    (incident.culprit()).map_or(Ok(false), |it| Ok(world.latest_form(&it)?.1.is_some()))
}

/// Whether `pass` provably ran between the revert of the error's culprit and its reapply.
fn had_culprit_out(world: World<'_>, incident: &Incident, pass: &BuildRef) -> Fetch<bool> {
    let Some(culprit) = incident.culprit() else {
        return Ok(false);
    };
    let CommitStatus::Reapplied { reverted_by, with } = world.status_of(&culprit)? else {
        return Ok(false);
    };
    Ok(pass.contains(world, &culprit.repo.commit(&reverted_by))?
        && !pass.may_contain(world, &culprit.repo.commit(&with))?)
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

/// A builder on which the error could come back: it had the error, still counts, and has not passed the revert.
fn builder_at_risk(context: &RevertContext<'_>, incident: &Incident) -> Fetch<Option<String>> {
    let world = context.world;
    if is_culprit_out(world, incident)? {
        return Ok(None);
    }
    for streak in incident.streaks.iter().filter(|it| world.watches(&it.home)) {
        let (home, builder) = (&streak.home, streak.builder());
        let has_passed = home == context.repo() && passed_builders(context).any(|it| it == builder);
        let is_retired = |all: Vec<&String>| all.iter().any(|it| *it == builder);
        if !has_passed
            && !is_retired(world.build_history(home)?.retired())
            && world.mute_on(home, builder, world.now)?.is_none()
        {
            return Ok(Some(builder.to_owned()));
        }
    }
    Ok(None)
}
