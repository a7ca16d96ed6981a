//! Reasons for landbot to leave a revert to people. Opening and merging have separate gates.

use landbot_blame::BuildError;

use crate::{
    incident::brakes,
    model::{Build, Pull},
    policy::Mode,
    record::Incident,
    revert::{context::RevertContext, fixes::Fixes},
    text::spelling::claims_revert,
    world::{ChangeKind, CommitStatus, Fetch},
};

type Guard = fn(&RevertContext<'_>, &[&Incident]) -> Fetch<Option<String>>;

const TO_OPEN: [Guard; 8] = [
    is_a_revert,
    mode,
    breaker,
    class,
    age,
    exemption,
    outage,
    cap,
];

pub(super) fn against_opening(
    case: &RevertContext<'_>,
    accusers: &[&Incident],
) -> Fetch<Option<String>> {
    for guard in TO_OPEN {
        if let Some(why) = guard(case, accusers)? {
            return Ok(Some(why));
        }
    }
    Ok(None)
}

/// Why landbot's own revert needs a committer's word even under `mode = "merge"`.
pub(super) fn against_merging(
    case: &RevertContext<'_>,
    revert: &Pull,
    accusers: &[&Incident],
    fixes: &Fixes,
) -> Fetch<Option<&'static str>> {
    let pushed = case.it.revert.as_ref().and_then(|it| it.pushed.as_ref());
    let kind = case.world.kind_of_pull(revert)?;
    Ok(if pushed != Some(&revert.head) {
        Some("someone has pushed to it")
    } else if !matches!(kind, ChangeKind::Revert(undone) if undone.len() == 1) {
        Some("it takes out more than the culprit")
    } else if case.it.requested.is_some() {
        None
    } else if !fixes.untried.is_empty() {
        Some("a possible fix has landed, and no build has tried it")
    } else if !is_still_shown(case, accusers)? {
        Some("the latest build no longer shows this error at its line")
    } else if !is_confirmed(case, accusers)? {
        Some("only one builder, which does not build clean, points to this change")
    } else if fixes.is_any_barely_tried {
        Some("only one builder, which does not build clean, has tried a possible fix")
    } else if !brakes::may_merge_another(case.world, &revert.pr) {
        Some("I have merged as many reverts in 24 hours as the policy allows")
    } else {
        None
    })
}

/// On a builder that stays red for another reason, an error can be mended with no pass to show it.
fn is_still_shown(case: &RevertContext<'_>, accusers: &[&Incident]) -> Fetch<bool> {
    let world = case.world;
    for incident in accusers {
        let mut broken = Vec::new();
        for streak in &incident.streaks {
            broken.extend(streak.builds(world)?.iter().filter(|build| {
                let mut failures = build.failures().iter();
                failures.any(|it| it.step == streak.step && it.class.is_build_breakage())
                    && world
                        .state
                        .mute_on(&build.repo, &build.builder, build.finished)
                        .is_none()
            }));
        }
        // The same words at another line may be another commit's fault.
        let is_it = |error: &BuildError| {
            error.line == incident.error.line && error.signature() == incident.signature
        };
        let shows_it = |build: &Build| build.failures().iter().flat_map(|it| &it.errors).any(is_it);
        if world.furthest(broken)?.is_none_or(shows_it) {
            return Ok(true);
        }
    }
    Ok(accusers.is_empty())
}

fn is_confirmed(case: &RevertContext<'_>, accusers: &[&Incident]) -> Fetch<bool> {
    for incident in accusers {
        if incident.is_confirmed(case.world)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_a_revert(case: &RevertContext<'_>, _: &[&Incident]) -> Fetch<Option<String>> {
    let is_one = match case.world.kind_of_commit(&case.it.commit)? {
        ChangeKind::Revert(_) => true,
        ChangeKind::Reapply => false,
        ChangeKind::Ordinary => is_an_inexact_revert(case)?,
    };
    Ok(is_one.then(|| {
        "it is itself a revert, and undoing it would bring back what it took out".to_owned()
    }))
}

/// A partial revert, or one with a conflict resolved by hand, is known only by its message.
fn is_an_inexact_revert(case: &RevertContext<'_>) -> Fetch<bool> {
    let (world, commit, message) = (case.world, &case.it.commit, &case.landed.message);
    if !claims_revert(message) || claims_revert(case.landed.title()) {
        return Ok(claims_revert(message));
    }
    // A body also says "This reverts commit" of a revert, or of a commit that never left its branch.
    for sha in world
        .mainline(&commit.repo)?
        .named_in(&commit.repo, message)
    {
        let named = commit.repo.commit(&sha);
        if world.touching(&named)?.contains(&commit.sha)
            && !matches!(world.kind_of_commit(&named)?, ChangeKind::Revert(_))
            && world.status_of(&named)? == CommitStatus::Standing
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn mode(case: &RevertContext<'_>, _: &[&Incident]) -> Fetch<Option<String>> {
    Ok((case.policy.revert.mode < Mode::Open)
        .then(|| "the policy of this repository leaves reverts to people".to_owned()))
}

fn class(case: &RevertContext<'_>, accusers: &[&Incident]) -> Fetch<Option<String>> {
    let is_covered = accusers
        .iter()
        .any(|incident| case.policy.revert.covers(incident.error.class));
    Ok((!is_covered).then(|| "the policy does not revert for this class of failure".to_owned()))
}

fn age(case: &RevertContext<'_>, _: &[&Incident]) -> Fetch<Option<String>> {
    let max_age = case.policy.revert.max_age;
    let landed = case.world.merged_or_landed_at(&case.it.commit, case.pull)?;
    Ok(match landed {
        Some(landed) => (landed + max_age < case.world.now)
            .then(|| format!("it landed more than {max_age} ago")),
        None => Some("I cannot tell when it landed".to_owned()),
    })
}

fn exemption(case: &RevertContext<'_>, _: &[&Incident]) -> Fetch<Option<String>> {
    super::exemptions::of(case, &case.it.commit, case.pull)
}

fn breaker(case: &RevertContext<'_>, _: &[&Incident]) -> Fetch<Option<String>> {
    let why = case.world.state.tripped_by(&case.it.commit.repo);
    Ok(why.map(|why| {
        format!("landbot only comments until a maintainer's `/landbot resume`, since {why}")
    }))
}

/// The outage that every error blamed on the commit is part of.
pub(super) fn shared_outage(
    case: &RevertContext<'_>,
    accusers: &[&Incident],
) -> Option<brakes::Outage> {
    let each = accusers.iter().map(|it| brakes::outage(case.world, it));
    each.collect::<Option<Vec<_>>>()?.into_iter().next()
}

fn outage(case: &RevertContext<'_>, accusers: &[&Incident]) -> Fetch<Option<String>> {
    let lasting = shared_outage(case, accusers).filter(|it| it.quiet_until <= case.world.now);
    Ok(lasting.map(|it| it.why))
}

fn cap(case: &RevertContext<'_>, _: &[&Incident]) -> Fetch<Option<String>> {
    let cap = brakes::cap_on_opening(case.world, &case.it.commit.repo);
    Ok(cap.filter(|_| case.it.revert.is_none()))
}
