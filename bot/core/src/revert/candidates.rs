//! Finds the pull request that reapplies a reverted change, among those that may.

use super::neighbours::neighbours;
use crate::{
    model::{CommitRef, PrRef, Pull, Sha, Status},
    record::{PrKind, Reversal, Stage, Tracked},
    revert::step::{CloseReason, ReversalStep},
    world::{Change, ChangeKind, Fetch, ReapplyMatch, World},
};

#[derive(Default)]
pub(super) struct Candidates<'a> {
    /// One that a person opened, if there is one, or else landbot's draft.
    pub reapply: Option<&'a Pull>,
    /// Those, open or landed, that only look like one, or that nobody has vouched for.
    pub guesses: Vec<PrRef>,
    /// One of the guesses is open and does bring the change back, so a draft would double it.
    pub is_proposed: bool,
}

/// Adopts a person's reapply if there is one, and closes landbot's draft for it.
pub(super) fn current_reapply<'a>(
    step: &mut ReversalStep<'a>,
    revert: &Sha,
) -> Fetch<Candidates<'a>> {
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
    let (mut guesses, mut is_proposed) = (landed_guesses(world, commit, revert)?, false);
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
            return Ok(Candidates {
                reapply: Some(pull),
                ..Candidates::default()
            });
        }
        // Where there is no draft yet, people are shown it, and can ask for one all the same.
        let would_be_doubled = own.is_none()
            && (found == ReapplyMatch::Yes || world.kind_of_pull(pull)? == ChangeKind::Reapply);
        is_proposed |= would_be_doubled;
        if (is_trusted || would_be_doubled) && !guesses.contains(&pull.pr) {
            guesses.push(pull.pr.clone());
        }
    }
    step.reversal.attempts.reapplies.adopt(None);
    Ok(Candidates {
        reapply: own.filter(|_| step.reversal.reapply().is_some()),
        guesses,
        is_proposed,
    })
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
