//! Gets a reverted change back in, fixed, or gives it up.

use super::{
    issues,
    neighbours::{landed_dependents, neighbours},
    trial,
};
use crate::{
    model::{CommitRef, PrRef, Pull, Review, Sha, Status, Time},
    policy::{Mode, Offer},
    record::{AttemptState, Authority, PrKind, Reversal, Stage, Tracked},
    revert::step::{CloseReason, Dependents, Missing, ReversalNews, ReversalStep, ToOpen},
    text::spelling,
    world::{Change, ChangeKind, Fetch, ReapplyMatch, Trial, World, approvals},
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
    let (reapply, guesses) = current_reapply(step, revert)?;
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
        None if offer_draft(step, revert)? => return Ok(()),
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

/// The reapply pull request: one that a person opened, if there is one, or else landbot's draft. Also
/// those, open or landed, that only look like one.
fn current_reapply<'a>(
    step: &mut ReversalStep<'a>,
    revert: &Sha,
) -> Fetch<(Option<&'a Pull>, Vec<PrRef>)> {
    let (world, reversal) = (step.world, step.reversal.clone());
    let (commit, own) = (&reversal.commit, step.own(PrKind::Reapply)?);
    let known = reversal.attempts.reapplies.adopted.iter().map(|it| &it.pr);
    let stated = reversal
        .stated_reapplies
        .iter()
        .filter(|(_, is_it)| **is_it)
        .map(|(pr, _)| pr);
    let mut vouched_for = Vec::new();
    for pr in stated.chain(known) {
        vouched_for.extend(world.pull(pr)?.filter(|pull| pull.status != Status::Closed));
    }
    let mut guesses = landed_guesses(world, commit, revert)?;
    for pull in vouched_for
        .iter()
        .copied()
        .chain(neighbours(world, &reversal)?)
    {
        if own.is_some_and(|own| own.pr == pull.pr)
            || reversal.stated_reapplies.get(&pull.pr) == Some(&false)
        {
            continue;
        }
        let change = Change::Proposed(pull.pr.clone(), pull.head.clone());
        let found = match pull.merge().is_some() || is_draft_for_all(world, pull, commit, revert) {
            true => ReapplyMatch::Yes,
            false => world.reapply_match(&change, &pull.message(), commit, revert)?,
        };
        if found == ReapplyMatch::No {
            continue;
        }
        // One reapply may cover several originals, and may be landbot's draft for another of them.
        let shared = world
            .state
            .reapplied_by(&pull.pr)
            .filter(|other| other.commit != *commit)
            .find_map(Reversal::reapply);
        // A stranger's lookalike must not displace the author's draft.
        let is_trusted = vouched_for.iter().any(|it| it.pr == pull.pr)
            || shared.is_some()
            || reversal.author.as_ref() == Some(&pull.author)
            || world.state.queued(&pull.pr).is_some()
            || world.can_write(&commit.repo, &pull.author)?;
        if is_trusted && found == ReapplyMatch::Yes {
            let pushed = shared.and_then(|shared| shared.pushed.clone());
            step.reversal.attempts.reapplies.adopt(Some(Tracked {
                pushed,
                ..Tracked::of_person(pull)
            }));
            step.close(
                PrKind::Reapply,
                CloseReason::ReplacedBy(PrKind::Reapply, pull.pr.clone()),
            );
            return Ok((Some(pull), Vec::new()));
        }
        guesses.extend((is_trusted && !guesses.contains(&pull.pr)).then(|| pull.pr.clone()));
    }
    step.reversal.attempts.reapplies.adopt(None);
    Ok((own.filter(|_| step.reversal.reapply().is_some()), guesses))
}

/// The pull requests that have landed since `revert` and look like `original`.
fn landed_guesses(world: World<'_>, original: &CommitRef, revert: &Sha) -> Fetch<Vec<PrRef>> {
    let mut guesses = Vec::new();
    for sha in world
        .touching(original)?
        .iter()
        .skip_while(|sha| *sha != revert)
        .skip(1)
    {
        let commit = original.repo.commit(sha);
        let message = world.message_of(&commit)?;
        if world.reapply_match(&Change::Landed(commit.clone()), message, original, revert)?
            == ReapplyMatch::Guess
        {
            guesses.extend(world.facts.pull_of.get(&commit)?.clone());
        }
    }
    guesses.dedup();
    Ok(guesses)
}

/// Whether `pull` is landbot's draft for another commit that `revert` took out along with `commit`.
fn is_draft_for_all(world: World<'_>, pull: &Pull, commit: &CommitRef, revert: &Sha) -> bool {
    world.state.reapplied_by(&pull.pr).any(|other| {
        other.commit != *commit
            && other.reapply().is_some_and(Tracked::is_own)
            && matches!(&other.stage, Stage::Reverted { by, .. } if by == revert)
    })
}

/// Returns whether a draft is on its way.
fn offer_draft(step: &mut ReversalStep<'_>, revert: &Sha) -> Fetch<bool> {
    let (world, reversal) = (step.world, &step.reversal);
    let repo = &reversal.commit.repo;
    // A revert of the revert is a reapply too.
    let undoing = world.reversal_of(&repo.commit(revert))?;
    let is_undone_by_hand =
        undoing.is_some_and(|it| it.requested.is_some()) && reversal.reapply_requested.is_none();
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
