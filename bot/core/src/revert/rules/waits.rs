//! Reasons to put a revert off for a time.

use crate::{
    incident::{
        observe::{Observation, observe},
        outage::{self, Outage},
    },
    model::{CommitRef, Status, Target},
    record::{Hold, HoldKind, Incident, Mute},
    revert::{context::RevertContext, fixes, neighbours::neighbours, rules::Reason},
    text::spelling,
    world::{Fetch, World},
};

pub(super) fn paused(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(context
        .world
        .halt_of(context.repo())?
        .cloned()
        .map(Reason::Paused))
}

pub(super) fn held(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let world = context.world;
    let revert = context.revert.map(|it| Target::from(&it.pr));
    let own: Vec<Target> = context.reversal.hold_targets().chain(revert).collect();
    for on in &own {
        if let Some(hold) = world.hold_on(on.clone())?
            && !is_spent(context, hold)?
        {
            return Ok(Some(Reason::Held(hold.clone())));
        }
    }
    for commit in context.undone()? {
        for on in world.hold_targets(&commit)? {
            if !own.contains(&on)
                && let Some(hold) = world.hold_on(on)?
            {
                return Ok(Some(Reason::HeldAlong(hold.clone())));
            }
        }
    }
    Ok(None)
}

/// A wait for a named fix ends early if that is closed, or a build with it still fails.
fn is_spent(context: &RevertContext<'_>, hold: &Hold) -> Fetch<bool> {
    let HoldKind::Fixing(Some(fix)) = &hold.kind else {
        return Ok(false);
    };
    match (
        context.world.pull(fix)?.map(|pull| &pull.status),
        context.accusers.first(),
    ) {
        (Some(Status::Closed), _) => Ok(true),
        (Some(Status::Merged(merge)), Some(incident)) => {
            incident.failed_with(context.world, &fix.repo.commit(&merge.commit))
        }
        _ => Ok(false),
    }
}

pub(super) fn changes_requested(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let mut reviews = context.revert.into_iter().flat_map(|it| &it.reviews);
    let against = reviews.find(|review| review.can_write && !review.approves);
    Ok(against.map(|review| Reason::ChangesRequested(review.by.clone())))
}

pub(super) fn muted(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let world = context.world;
    let streaks = context.accusers.iter().flat_map(|it| &it.streaks);
    let mutes = streaks.map(|it| world.mute_on(&it.home, it.builder(), world.now));
    let mutes: Option<Vec<&Mute>> = mutes.collect::<Fetch<_>>()?;
    let first_to_end = mutes.into_iter().flatten().min_by_key(|mute| mute.until);
    Ok(first_to_end.cloned().map(Reason::Muted))
}

/// The outage that every error blamed on the change is part of.
pub(super) fn shared_outage(context: &RevertContext<'_>) -> Option<Outage> {
    let each = context
        .accusers
        .iter()
        .map(|it| outage::outage(context.world, it));
    each.collect::<Option<Vec<_>>>()?.into_iter().next()
}

pub(super) fn outage(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(shared_outage(context).map(Reason::Outage))
}

pub(super) fn builds_unread(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let streaks = context.accusers.iter().flat_map(|it| &it.streaks);
    for streak in streaks.filter(|it| context.world.watches(&it.home)) {
        if let Some(trouble) = &context.world.facts.builds.get(&streak.home)?.trouble {
            return Ok(Some(Reason::BuildsUnread(trouble.clone())));
        }
    }
    Ok(None)
}

/// A committer's revert that does more or less than undo the change cannot be adopted, because it
/// needs review. It gets as long as a likely fix does before landbot opens another.
pub(super) fn person_is_reverting(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let (world, reversal) = (context.world, context.reversal);
    if context.revert.is_some() || reversal.attempts.reverts.present().number > 1 {
        return Ok(None);
    }
    for pull in neighbours(world, reversal)? {
        let (message, until) = (
            pull.message(),
            pull.created + context.policy.revert.fix_wait,
        );
        if world.now < until
            && spelling::claims_revert(&message)
            && world.names(&message, context.repo(), &reversal.commit)?
            && world.can_write(context.repo(), &pull.author)?
        {
            return Ok(Some(Reason::PersonIsReverting(pull.pr.clone(), until)));
        }
    }
    Ok(None)
}

/// On a builder that stays red for another reason, this is all the sign there is that a fix has worked.
pub(super) fn fix_may_have_worked(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let mut last = None;
    for incident in &context.accusers {
        last = fix_that_hides(context.world, incident)?;
        if last.is_none() {
            break;
        }
    }
    Ok(last.map(Reason::FixMayHaveWorked))
}

/// An untried likely fix with which a build broke in the error's step, but without the error.
fn fix_that_hides(world: World<'_>, incident: &Incident) -> Fetch<Option<CommitRef>> {
    for (fix, _) in fixes::likely_and_untried(world, incident)? {
        for streak in &incident.streaks {
            let symptom = incident.symptom(streak);
            for build in world
                .builds_of(streak)?
                .iter()
                .filter(|it| symptom.step_broke_in(it))
            {
                if observe(world, build, symptom)? != Observation::Present
                    && world
                        .mute_on(&build.repo, &build.builder, build.finished)?
                        .is_none()
                    && world.build_contains(build, &fix.repo, &fix.sha)?
                {
                    return Ok(Some(fix));
                }
            }
        }
    }
    Ok(None)
}

pub(super) fn likely_fix(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let world = context.world;
    let until = context
        .reversal
        .fix_wait
        .unwrap_or(world.now + context.policy.revert.fix_wait);
    for incident in context.accusers.iter().filter(|_| world.now < until) {
        if let Some((fix, sign)) = fixes::likely_and_untried(world, incident)?
            .into_iter()
            .next()
        {
            return Ok(Some(Reason::LikelyFix(fix, sign, until)));
        }
    }
    Ok(None)
}

/// Whether the error may be the machines' fault, so that even the blame is in doubt.
pub(in crate::revert) fn is_blame_in_doubt(context: &RevertContext<'_>) -> Fetch<bool> {
    let is_early_outage =
        shared_outage(context).is_some_and(|it| context.world.now < it.quiet_until);
    Ok(context.waivers.is_empty() && (is_early_outage || muted(context)?.is_some()))
}
