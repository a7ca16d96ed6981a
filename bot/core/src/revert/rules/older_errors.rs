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

/// An error that no build with the change has shown, and that no build without it has got past.
struct OlderError<'a> {
    incident: &'a Incident,
    builder: &'a str,
    /// A build that may have had the change has got past it.
    is_gone: bool,
}

impl OlderError<'_> {
    fn reason(&self, of: fn(String, String) -> Reason) -> Reason {
        of(self.builder.to_owned(), self.incident.error.message.clone())
    }
}

/// Which commit since the last red build made it go away is unknown, so any of them may have.
pub(super) fn went(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    for older in older_errors(context)?.iter().filter(|it| it.is_gone) {
        // Whatever else has failed only once mostly passes again by itself.
        let needed_a_fix =
            older.incident.error.class.is_build_breakage() || older.incident.builds.len() > 1;
        if needed_a_fix || fixes::may_be_fix_of(context, older.incident)? {
            return Ok(Some(older.reason(Reason::OlderErrorWent)));
        }
    }
    Ok(None)
}

/// The builder has yet to build the change, or the change's own error hides the older one.
pub(super) fn unshown(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    for older in older_errors(context)?.iter().filter(|it| !it.is_gone) {
        if fixes::may_be_fix_of(context, older.incident)? {
            return Ok(Some(older.reason(Reason::OlderErrorUnshown)));
        }
    }
    Ok(None)
}

fn older_errors<'a>(context: &RevertContext<'a>) -> Fetch<Vec<OlderError<'a>>> {
    let (world, mut found) = (context.world, Vec::new());
    let change = Vec::from_iter(context.reversal.commits());
    for incident in world.state.incidents.values() {
        let is_blamed_on_it = (incident.culprit()).is_some_and(|it| change.contains(&it));
        if is_blamed_on_it
            || incident.error.class == Class::Infra
            || (world.state.is_flaky(incident, world.now) && incident.builds.len() < IN_A_ROW)
            || (incident.ended.is_some() && incident.gone.is_none())
            || !incident.is_always_built_with(context.repo())
        {
            continue;
        }
        let (pass, mut is_open) = (incident.first_pass(world)?, false);
        for commit in &change {
            is_open |= !incident.failed_with(world, commit)?
                && (pass.as_ref()).map_or(Ok(true), |it| may_have_had(world, it, commit))?;
        }
        // With its own culprit out, the error has nothing to come back from.
        if !is_open || incident.is_acted_on(world)? {
            continue;
        }
        found.extend(
            unchecked_builder(context, incident)?.map(|builder| OlderError {
                incident,
                builder,
                is_gone: pass.is_some(),
            }),
        );
    }
    Ok(found)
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
        let retired = world.build_history(home)?.retired();
        if !has_passed
            && retired.iter().all(|it| *it != builder)
            && world.mute_on(home, builder, world.now)?.is_none()
        {
            return Ok(Some(builder));
        }
    }
    Ok(None)
}
