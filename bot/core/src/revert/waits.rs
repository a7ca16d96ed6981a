//! Reasons to put a revert off for a time.

use super::{fixes, guards};
use crate::{
    model::{Status, stamp},
    record::{Hold, HoldKind, Incident, Stage},
    revert::{context::RevertContext, follow_ups::FollowUp},
    text::spelling,
    world::Fetch,
};

pub(super) fn paused(
    case: &mut RevertContext<'_>,
    accusers: &[&Incident],
    fixes: &fixes::Fixes,
    follow_ups: &[FollowUp<'_>],
) -> Fetch<Option<Stage>> {
    let (world, now) = (case.world, case.world.now);
    if let Some(pause) = world.state.halt_of(&case.it.commit.repo) {
        return Ok(Some(Stage::Waiting {
            why: pause.to_string(),
            until: None,
        }));
    }
    for hold in case
        .it
        .threads()
        .filter_map(|pr| world.state.hold_on(pr, now))
    {
        if !is_spent(case, hold, accusers)? {
            return Ok(Some(Stage::Waiting {
                why: hold.to_string(),
                until: Some(hold.until),
            }));
        }
    }
    for it in follow_ups {
        if let Some(hold) = it.hold(case) {
            return Ok(Some(Stage::Waiting {
                why: format!("{it} would go too, and is {hold}"),
                until: Some(hold.until),
            }));
        }
    }
    if let Some(paused) = in_silence(case, accusers) {
        return Ok(Some(paused));
    }
    if case.it.requested.is_some() {
        return Ok(None);
    }
    for streak in accusers
        .iter()
        .flat_map(|incident| &incident.streaks)
        .filter(|streak| world.watches(&streak.home))
    {
        if let Some(trouble) = &world.facts.builds.get(&streak.home)?.trouble {
            return Ok(Some(Stage::Waiting {
                why: format!("{trouble}, so I cannot tell whether the error is still there"),
                until: None,
            }));
        }
    }
    if let Some(paused) = for_inexact_revert(case)? {
        return Ok(Some(paused));
    }
    let Some((fix, why)) = fixes.untried.first() else {
        // The one wait is spent as soon as a build shows that the fix was none.
        case.it.fix_wait = case.it.fix_wait.map(|until| until.min(now));
        return Ok(None);
    };
    let until = *case
        .it
        .fix_wait
        .get_or_insert(now + case.policy.revert.fix_wait);
    let why = format!(
        "{fix} may be a fix ({}), so I am waiting for a build that holds it, until {}",
        why.trim_end_matches('.'),
        stamp(until)
    );
    Ok((now < until).then_some(Stage::Waiting {
        why,
        until: Some(until),
    }))
}

/// A committer's revert that does more or less than undo the commit cannot be adopted, because it
/// needs review. It gets as long as a possible fix does before landbot opens another.
fn for_inexact_revert(case: &RevertContext<'_>) -> Fetch<Option<Stage>> {
    let (world, commit) = (case.world, &case.it.commit);
    if case.it.revert.is_some() || case.it.attempt > 1 {
        return Ok(None);
    }
    for pull in case.neighbours()? {
        let (message, until) = (pull.message(), pull.created + case.policy.revert.fix_wait);
        if world.now < until
            && spelling::claims_revert(&message)
            && world.names(&message, &commit.repo, commit)?
            && world.can_write(&commit.repo, &pull.author)?
        {
            let why = format!(
                "{} sets out to revert it in its own way, so I am waiting for that until {}",
                pull.pr,
                stamp(until)
            );
            return Ok(Some(Stage::Waiting {
                why,
                until: Some(until),
            }));
        }
    }
    Ok(None)
}

/// A wait for a named fix ends early if that is closed, or a build with it still fails.
fn is_spent(case: &RevertContext<'_>, hold: &Hold, accusers: &[&Incident]) -> Fetch<bool> {
    let HoldKind::Fixing(Some(fix)) = &hold.kind else {
        return Ok(false);
    };
    match (
        case.world.pull(fix)?.map(|pull| &pull.status),
        accusers.first(),
    ) {
        (Some(Status::Closed), _) => Ok(true),
        (Some(Status::Merged(merge)), Some(incident)) => {
            incident.failed_with(case.world, &fix.repo.commit(&merge.commit))
        }
        _ => Ok(false),
    }
}

/// The wait during which the blame itself is in doubt, so that the author is not troubled with it.
pub(super) fn in_silence(case: &RevertContext<'_>, accusers: &[&Incident]) -> Option<Stage> {
    let (state, now) = (case.world.state, case.world.now);
    let pin = case.it.revert.as_ref().and_then(|it| state.queued(&it.pr));
    if case.it.requested.is_some() || pin.is_some_and(|pin| pin.asker().is_some()) {
        return None;
    }
    let streaks = accusers.iter().flat_map(|incident| &incident.streaks);
    let mutes: Option<Vec<_>> = streaks
        .map(|it| state.mute_on(&it.home, it.builder(), now))
        .collect();
    let (why, until) = match mutes.and_then(|all| all.into_iter().min_by_key(|mute| mute.until)) {
        Some(mute) => (mute.to_string(), mute.until),
        None => guards::shared_outage(case, accusers).map(|it| (it.why, it.quiet_until))?,
    };
    (now < until).then_some(Stage::Waiting {
        why,
        until: Some(until),
    })
}
