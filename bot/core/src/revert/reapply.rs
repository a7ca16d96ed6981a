//! Gets a reverted change back in, fixed, or gives it up.

use super::{
    candidates::{Candidates, current_reapply},
    issues,
    neighbours::landed_dependents,
    trial,
};
use crate::{
    model::{Pull, Review, Sha, Time},
    policy::{Mode, Offer},
    record::{AttemptState, Authority, Origin, PrKind, Stage, Tracked},
    revert::step::{CloseReason, Dependents, Missing, ReversalNews, ReversalStep, ToOpen},
    text::spelling,
    world::{Change, ChangeKind, Fetch, Trial, approvals},
};

pub(super) fn advance(step: &mut ReversalStep<'_>, revert: &Sha) -> Fetch<()> {
    let (world, rules) = (step.world, step.policy.reapply.clone());
    let mut idle_since = match &step.reversal.stage {
        Stage::Reverted { idle_since, .. } => *idle_since,
        _ => world.now,
    };
    step.reversal.stage = Stage::Reverted {
        by: revert.clone(),
        idle_since,
    };
    let revert_is_settled = step.close(PrKind::Revert, CloseReason::RevertedBy(revert.clone()));
    let Candidates {
        reapply,
        guesses,
        is_proposed,
    } = current_reapply(step, revert)?;
    // A draft that landbot is about to close is the one that it had, so that is no new activity.
    let before = (world.state.reversals.get(&step.reversal.commit)).and_then(|stored| {
        let own = stored.attempts.reapplies.present();
        let is_closing = own.state == AttemptState::Closing;
        stored
            .reapply()
            .or(own.pull.as_ref().filter(|_| is_closing))
    });
    if reapply.is_some() && step.reversal.reapply() != before {
        idle_since = world.now;
    }
    let reviews = reapply.into_iter().flat_map(|pull| &pull.reviews);
    idle_since = reviews.map(|review| review.at).fold(idle_since, Time::max);
    step.reversal.stage = Stage::Reverted {
        by: revert.clone(),
        idle_since,
    };

    let is_queued = reapply.is_some_and(|pull| world.state.queued(&pull.pr).is_some());
    if !is_queued && world.now >= idle_since + rules.give_up_after {
        return give_up(step, revert, reapply, revert_is_settled);
    }
    if !is_queued {
        step.decision.wake_at(idle_since + rules.give_up_after);
    }
    // GitHub may tell of the reapply's merge before it tells of the push.
    step.decision.can_wait = reapply.is_none_or(Pull::is_open);
    if !may_speak(step, revert)? {
        return Ok(());
    }
    if step.reversal.closed_issues.is_none() {
        step.reversal.closed_issues = Some(issues::closed_by(step)?);
    }
    step.news.push(ReversalNews::FixIsOut(revert.clone()));
    let is_own = step.reversal.reapply().is_some_and(Tracked::is_own);
    let missing = match reapply {
        Some(pull) if pull.is_open() && is_own && !is_queued => queue_if_approved(step, pull)?,
        // The author is told once there is a draft to point at.
        None if offer_draft(step, revert, is_proposed)? => return Ok(()),
        _ => Vec::new(),
    };
    let dependents = Dependents {
        linked: landed_dependents(world, &step.reversal)?,
        users: Vec::new(),
    };
    step.news.push(ReversalNews::Reverted {
        by: revert.clone(),
        missing,
        guesses,
        dependents,
    });
    let due = idle_since + rules.remind_after;
    if world.now < due {
        step.decision.wake_at(due);
    } else if !is_queued {
        step.news.push(ReversalNews::Reminder);
    }
    Ok(())
}

pub(super) fn finish(step: &mut ReversalStep<'_>, revert: &Sha, with: &Sha) -> Fetch<()> {
    let settled = [
        step.close(PrKind::Revert, CloseReason::RevertedBy(revert.clone())),
        step.close(PrKind::Reapply, CloseReason::ReappliedBy(with.clone())),
    ];
    let pull = step
        .world
        .pull_of(&step.reversal.commit.repo.commit(with))?;
    let own = step.own(PrKind::Reapply)?;
    let theirs = pull.filter(|pull| own.is_none_or(|own| own.pr != pull.pr));
    step.reversal
        .attempts
        .reapplies
        .adopt(theirs.map(Tracked::of_person));
    step.reversal.stage = Stage::Reapplied { with: with.clone() };
    if settled == [true, true] {
        step.end();
    }
    if may_speak(step, revert)? {
        step.news.push(ReversalNews::Reapplied(with.clone()));
    }
    Ok(())
}

/// A change that is in has no reapply. If it had one, a force-push has dropped the revert. Returns whether nothing
/// is left to do.
pub(super) fn withdraw(step: &mut ReversalStep<'_>) -> bool {
    // The issues are looked for when people are first told of the revert.
    if matches!(step.reversal.stage, Stage::Reverted { .. })
        && step.reversal.closed_issues.is_some()
    {
        step.news.push(ReversalNews::RevertDropped);
    }
    step.reversal.attempts.reapplies.adopt(None);
    let is_settled = step.close(PrKind::Reapply, CloseReason::RevertDropped);
    let attempts = &mut step.reversal.attempts;
    if is_settled && attempts.reapplies.present().pull.is_some() {
        attempts.start(PrKind::Reapply, Origin::Landbot);
    }
    is_settled
}

fn may_speak(step: &ReversalStep<'_>, revert: &Sha) -> Fetch<bool> {
    let (state, it) = (step.world.state, &step.reversal);
    let mut questioned = state
        .incidents
        .values()
        .flat_map(|incident| &incident.questioned);
    let is_involved = it.requested.is_some()
        || it.reapply_requested.is_some()
        || !it.stated_reapplies.is_empty()
        || state.incidents_of(it).next().is_some()
        || questioned.any(|suspect| it.includes(suspect))
        || (it.pr.iter()).any(|pr| {
            state
                .landings
                .values()
                .any(|landing| landing.pins.contains_key(pr))
        });
    // Taking out a workaround undoes a commit too, and nobody wants that back.
    let message = step.world.message_of(&it.commit.repo.commit(revert))?;
    let is_offered =
        step.policy.reapply.offer == Offer::Always && spelling::claim(message).is_some();
    Ok(step.policy.revert.mode > Mode::Observe && (is_involved || is_offered))
}

/// Returns whether a draft is on its way.
fn offer_draft(step: &mut ReversalStep<'_>, revert: &Sha, is_proposed: bool) -> Fetch<bool> {
    let (world, reversal) = (step.world, &step.reversal);
    let repo = &reversal.commit.repo;
    // A revert of the revert is a reapply too.
    let undoing = world.reversal_of(&repo.commit(revert))?;
    let is_undone_by_hand = (is_proposed || undoing.is_some_and(|it| it.requested.is_some()))
        && reversal.reapply_requested.is_none();
    if reversal.attempts.reapplies.present().state != AttemptState::Planned || is_undone_by_hand {
        return Ok(false);
    }
    let originals = match world.kind_of_commit(&repo.commit(revert))? {
        ChangeKind::Revert(undone) => undone,
        ChangeKind::Ordinary | ChangeKind::Reapply => Vec::new(),
    };
    // Commits that were reverted together come back together, in the draft for the oldest of them.
    let is_wanted = reversal.reapply_requested.is_some()
        || (world.mode(repo)? >= Mode::Open
            && originals
                .last()
                .is_some_and(|oldest| reversal.includes(&repo.commit(oldest)))
            && reversal
                .author
                .as_ref()
                .map_or(Ok(false), |author| world.can_write(repo, author))?);
    if is_wanted
        && world.halt_of(repo)?.is_none()
        && trial(world, repo, std::slice::from_ref(revert))? == Some(&Trial::Clean)
    {
        step.to_open = Some(ToOpen::Reapply {
            revert: revert.clone(),
            originals,
        });
    }
    Ok(step.to_open.is_some())
}

/// Queues landbot's own reapply once an approval asks for that. Returns what is still missing.
fn queue_if_approved<'a>(step: &mut ReversalStep<'a>, pull: &'a Pull) -> Fetch<Vec<Missing>> {
    let (world, reversal) = (step.world, &step.reversal);
    let change = Change::Proposed(pull.pr.clone(), pull.head.clone());
    // Where the original was several commits, it is unchanged if it just undoes their revert.
    let is_unchanged = world.kind_of_pull(pull)? == ChangeKind::Reapply
        || world
            .facts
            .likeness
            .get(&(change, reversal.commit.sha.clone()))?
            .identical;
    // An approval asks for nothing if it is from before this head was stopped, or any head was cancelled.
    let ends = world.state.landings.values().filter_map(|landing| {
        let pin = landing.pins.get(&pull.pr)?;
        (pin.head == pull.head)
            .then_some(landing.ended.unwrap_or(world.now))
            .or(pin.cancelled)
    });
    let spent = ends.max();
    let is_fresh = |review: &&Review| Some(review.at) >= pull.edited && Some(review.at) > spent;
    let approval = approvals(world, pull)?.into_iter().find(is_fresh);
    let missing = [
        (is_unchanged && !reversal.may_return_unchanged).then_some(Missing::Fix),
        pull.draft.then_some(Missing::ReadyForReview),
        approval.is_none().then_some(Missing::Approval),
    ];
    let missing: Vec<Missing> = missing.into_iter().flatten().collect();
    if let Some(approval) = approval.filter(|_| missing.is_empty()) {
        step.to_queue = Some((pull, Authority::Approval(approval.by.clone())));
    }
    Ok(missing)
}

fn give_up(
    step: &mut ReversalStep<'_>,
    revert: &Sha,
    reapply: Option<&Pull>,
    mut is_settled: bool,
) -> Fetch<()> {
    if reapply.is_some_and(|pull| pull.draft) {
        is_settled &= step.close(
            PrKind::Reapply,
            CloseReason::Idle(step.policy.reapply.give_up_after),
        );
    }
    if is_settled {
        step.reversal.stage = Stage::GivenUp;
        step.end();
        if may_speak(step, revert)? {
            step.news.push(ReversalNews::GivenUp);
        }
    }
    Ok(())
}
