//! Gets a change that still stands reverted, or finds that it need not be: observe, assess, act.

use std::collections::BTreeMap;

use landbot_blame::ConflictKind;

use super::{
    conflicts, fixes,
    merging::{escalate, see_to_merge},
    neighbours::{landed_dependents, neighbours},
    replacement::reason_to_replace,
    rules,
};
use crate::{
    model::{Pull, Span, Status},
    policy::Mode,
    record::{AttemptState, Origin, Pin, PrKind, Stage, Tracked},
    revert::{
        context::RevertContext,
        rules::{Awaited, Effect, Gate, Objection, Reason},
        step::{CloseReason, Dependents, ReversalNews, ReversalStep, ToOpen},
    },
    world::{Fetch, World},
};

pub(super) fn advance<'a>(step: &mut ReversalStep<'a>) -> Fetch<()> {
    let world = step.world;
    consider_builds(step)?;
    let revert = current_revert(step)?;
    if is_merged_but_not_fetched(world, revert)? {
        return Ok(());
    }
    let reversal = step.reversal.clone();
    let context = RevertContext::of(world, &reversal, revert)?;
    let open = revert.filter(|it| it.is_open());
    // A person's closing is final, whatever else is seen in the same turn.
    let is_dismissed = revert.is_some_and(|it| it.status == Status::Closed)
        && !matches!(reversal.stage, Stage::Withdrawn { .. });
    let objections = if is_dismissed {
        Vec::new()
    } else {
        rules::assess(&context)?
    };
    let first = objections.first().cloned();

    step.reversal.stage = match first.as_ref().filter(|it| it.gate == Gate::Open) {
        Some(Objection {
            effect: Effect::Needless,
            reason,
            ..
        }) => Stage::Withdrawn {
            why: reason.to_string(),
        },
        _ if revert.is_some() && open.is_none() => Stage::Dismissed,
        Some(Objection {
            effect: Effect::LeaveToPeople,
            reason,
            ..
        }) => Stage::Declined {
            why: reason.to_string(),
        },
        Some(Objection { reason, .. }) => Stage::Waiting {
            why: reason.to_string(),
            until: reason.until(),
        },
        None => Stage::Proposed,
    };
    keep_time(step, &context, &objections)?;

    let mut dependents = Dependents {
        linked: landed_dependents(world, &reversal)?,
        users: Vec::new(),
    };
    if open.is_some() || step.reversal.stage == Stage::Proposed {
        let conflicts = conflicts::semantic(&context)?.into_iter();
        dependents.users = conflicts
            .filter(|it| it.kind == ConflictKind::Uses)
            .cloned()
            .collect();
    }
    match (&step.reversal.stage, &first, open) {
        (Stage::Withdrawn { .. }, Some(objection), _) => {
            let is_closed = step.close(
                PrKind::Revert,
                CloseReason::Needless(objection.reason.clone()),
            );
            step.reversal.ended = is_closed.then_some(world.now);
        }
        (Stage::Dismissed, ..) => {
            step.reversal.is_merged_inexactly = revert.and_then(Pull::merge).is_some();
            step.end();
        }
        // A request that cannot be met must not come true by surprise weeks later.
        (Stage::Declined { .. }, _, None) if context.accusers.is_empty() => step.end(),
        // The author is told once there is a pull request to point at.
        (Stage::Proposed, _, None) => {
            step.to_open = Some(ToOpen::Revert {
                undo: context.undo.clone(),
                dependents,
            });
            return Ok(());
        }
        (Stage::Proposed, _, Some(revert)) => {
            if let Some(why) = reason_to_replace(&context, revert)?
                && !step.close(PrKind::Revert, why)
            {
                return Ok(());
            }
            see_to_merge(step, &context, revert, &objections)?;
            escalate(step, revert);
        }
        // No end is set to a wait for builds, so it goes to people in time.
        (
            Stage::Waiting { until: None, .. },
            Some(Objection {
                effect: Effect::Wait(Awaited::Builds),
                ..
            }),
            Some(revert),
        ) => {
            see_to_merge(step, &context, revert, &objections)?;
            escalate(step, revert);
        }
        _ => {}
    }
    tell(step, &context, first, dependents)
}

/// Notes the red builds that the reversal has taken into account, so that only a new one starts it again.
fn consider_builds(step: &mut ReversalStep<'_>) -> Fetch<()> {
    let accusers = step.world.accusers(&step.reversal.commit)?;
    let considered = &mut step.reversal.considered;
    considered.extend(
        accusers
            .iter()
            .flat_map(|it| &it.streaks)
            .map(|streak| streak.last.build.clone()),
    );
    considered
        .retain(|build| accusers.is_empty() || accusers.iter().any(|it| it.builds.contains(build)));
    Ok(())
}

/// The revert pull request: a person's, if there is one, or else landbot's.
fn current_revert<'a>(step: &mut ReversalStep<'a>) -> Fetch<Option<&'a Pull>> {
    let (world, commit) = (step.world, step.reversal.commit.clone());
    let own = step.own(PrKind::Revert)?;
    let adopted = step
        .reversal
        .attempts
        .reverts
        .adopted
        .as_ref()
        .map_or(Ok(None), |it| world.pull(&it.pr))?;
    // A committer's closing of their own revert is a decision. A stranger's is not.
    if let Some(pull) = adopted
        && (pull.merge().is_some()
            || (pull.status == Status::Closed && world.can_write(&commit.repo, &pull.author)?))
    {
        return Ok(adopted);
    }
    let along = step
        .reversal
        .along
        .iter()
        .map(|sha| commit.repo.commit(sha));
    let wanted = Vec::from_iter(along.chain([commit.clone()]));
    for pull in adopted
        .filter(|pull| pull.is_open())
        .into_iter()
        .chain(neighbours(world, &step.reversal)?)
    {
        if own.is_none_or(|own| own.pr != pull.pr)
            && world
                .undone_by(pull)
                .map(|it| wanted.iter().all(|commit| it.contains(commit)))?
            && (own.is_none() || world.can_write(&commit.repo, &pull.author)?)
        {
            step.reversal
                .attempts
                .reverts
                .adopt(Some(Tracked::of_person(pull)));
            make_way(step, own, pull);
            return Ok(Some(pull));
        }
    }
    let attempts = &mut step.reversal.attempts;
    attempts.reverts.adopt(None);
    // landbot closed its own for a revert that is not there, or to open another.
    if attempts.reverts.present().state == AttemptState::Withdrawn
        && !matches!(step.reversal.stage, Stage::Withdrawn { .. })
    {
        let origin = step
            .reversal
            .requested
            .as_ref()
            .map_or(Origin::Landbot, |_| Origin::Request(world.now));
        attempts.start(PrKind::Revert, origin);
        return Ok(None);
    }
    Ok(own)
}

/// Closes landbot's revert in favour of a person's, and tells whoever had queued it.
fn make_way(step: &mut ReversalStep<'_>, own: Option<&Pull>, theirs: &Pull) {
    if !step.close(
        PrKind::Revert,
        CloseReason::ReplacedBy(PrKind::Revert, theirs.pr.clone()),
    ) && let Some(own) = own
        && let Some(asker) = step.world.state.queued(&own.pr).and_then(Pin::asker)
    {
        step.news.push(ReversalNews::MadeWay {
            own: own.pr.clone(),
            theirs: theirs.pr.clone(),
            asker: asker.clone(),
        });
    }
}

/// GitHub can report a merge before a fetch shows it. One that stays missing was force-pushed away.
fn is_merged_but_not_fetched(world: World<'_>, revert: Option<&Pull>) -> Fetch<bool> {
    const LONGEST_LAG: Span = Span::hours(1);
    let Some((revert, merge)) = revert.zip(revert.and_then(Pull::merge)) else {
        return Ok(false);
    };
    Ok(world.now < merge.at + LONGEST_LAG
        && world
            .mainline(&revert.pr.repo)?
            .position(&merge.commit)
            .is_none())
}

/// Keeps the moments that later assessments go by, and wakes when a wait ends.
fn keep_time(
    step: &mut ReversalStep<'_>,
    context: &RevertContext<'_>,
    objections: &[Objection],
) -> Fetch<()> {
    let (world, reversal) = (step.world, &mut step.reversal);
    for until in objections
        .iter()
        .filter(|it| it.is_wait())
        .filter_map(|it| it.reason.until())
    {
        step.decision.wake_at(until);
    }
    if let Some(Objection {
        reason: Reason::LikelyFix(.., until),
        ..
    }) = objections.first()
    {
        reversal.fix_wait = Some(*until);
    } else if reversal.fix_wait.is_some_and(|until| world.now < until) {
        // The one wait is spent as soon as a build shows that the fix was none.
        let untried = context
            .accusers
            .iter()
            .map(|it| fixes::likely_and_untried(world, it));
        if untried
            .collect::<Fetch<Vec<_>>>()?
            .iter()
            .all(Vec::is_empty)
        {
            reversal.fix_wait = Some(world.now);
        }
    }
    let is_ready = !objections.is_empty()
        && (objections.iter()).all(|it| matches!(it.reason, Reason::UntriedFix(..)));
    if is_ready && reversal.ready_at.is_none() {
        let mut tips = BTreeMap::new();
        for repo in context
            .accusers
            .iter()
            .flat_map(|it| it.lead().first.revisions.keys())
        {
            tips.extend(
                world
                    .mainline(repo)?
                    .tip()
                    .map(|tip| (repo.clone(), tip.clone())),
            );
        }
        reversal.ready_at = Some(tips);
    } else if !is_ready && !objections.is_empty() {
        reversal.ready_at = None;
    }
    Ok(())
}

fn tell(
    step: &mut ReversalStep<'_>,
    context: &RevertContext<'_>,
    objection: Option<Objection>,
    dependents: Dependents,
) -> Fetch<()> {
    // While the blame itself is in doubt, the author is not troubled with it.
    let is_quiet =
        !step.reversal.told && context.revert.is_none() && rules::is_blame_in_doubt(context)?;
    if step.policy.revert.mode == Mode::Observe || is_quiet {
        return Ok(());
    }
    let reversal = &mut step.reversal;
    reversal.told |= !matches!(reversal.stage, Stage::Withdrawn { .. } | Stage::Dismissed);
    step.news.push(ReversalNews::Standing {
        objection,
        dependents,
    });
    if reversal.stage == Stage::Proposed && reversal.revert().is_some_and(Tracked::is_own) {
        step.news.extend(
            context
                .follow_ups()?
                .into_iter()
                .map(ReversalNews::GoesAlong),
        );
    }
    Ok(())
}
