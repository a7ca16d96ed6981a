//! The reverts that landbot leaves to people: by the policy, by its brakes, or because it cannot make them.

use super::waits::shared_outage;
use crate::{
    model::{CommitRef, Login, MergeQueue, PrRef, Span},
    policy::Mode,
    record::{AttemptState, Authority, Origin, Outcome, Pin, Place, PrKind, Reversal, Stage},
    revert::{
        author_of,
        context::RevertContext,
        rules::{Exemption, Reason},
    },
    text::spelling::claims_revert,
    world::{ChangeKind, CommitStatus, Fetch, Trial, World},
};

pub(super) fn refused(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(match &context.reversal.attempts.reverts.present().state {
        AttemptState::Refused(why) if context.revert.is_none() => {
            Some(Reason::Refused(why.clone()))
        }
        _ => None,
    })
}

/// A person's closing is final, though a force-push or a partial revert can start the reversal again.
pub(super) fn dismissed(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let dismissed = (context.reversal.dismissed.clone()).filter(|_| context.revert.is_none());
    Ok(dismissed.map(Reason::Dismissed))
}

/// To undo a revert is to reapply, and one pull request for that is enough.
pub(super) fn reapply_is_open(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let (commit, all) = (
        &context.reversal.commit,
        context.world.state.reversals.values(),
    );
    let undone =
        all.filter(|it| matches!(&it.stage, Stage::Reverted { by, .. } if *by == commit.sha));
    let reapply = undone
        .filter_map(Reversal::reapply)
        .find(|_| context.revert.is_none() && context.reversal.requested.is_some());
    Ok(reapply.map(|it| Reason::ReapplyIsOpen(it.pr.clone())))
}

pub(super) fn is_a_revert(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    for commit in context.reversal.commits() {
        let is_one = match context.world.kind_of_commit(&commit)? {
            ChangeKind::Revert(_) => true,
            ChangeKind::Reapply => false,
            ChangeKind::Ordinary => {
                !context.world.is_inner_revert(&commit)?
                    && is_an_inexact_revert(context.world, &commit)?
            }
        };
        if is_one {
            return Ok(Some(Reason::IsARevert));
        }
    }
    Ok(None)
}

/// A partial revert, or one with a conflict resolved by hand, is known only by its message.
fn is_an_inexact_revert(world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
    let message = world.message_of(commit)?;
    if !claims_revert(message) || claims_revert(message.lines().next().unwrap_or_default()) {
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

pub(super) fn mode_to_open(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok((context.policy.revert.mode < Mode::Open).then_some(Reason::ModeOpensNone))
}

pub(super) fn mode_to_merge(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    if context.policy.revert.mode < Mode::Merge {
        return Ok(Some(Reason::ModeMergesNone));
    }
    breaker(context)
}

pub(super) fn breaker(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(context
        .world
        .tripped_by(context.repo())?
        .cloned()
        .map(Reason::Breaker))
}

pub(super) fn class(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let mut classes = context.accusers.iter().map(|it| it.error.class);
    let is_covered = classes
        .clone()
        .any(|class| context.policy.revert.covers(class));
    Ok(classes.next().filter(|_| !is_covered).map(Reason::Class))
}

pub(super) fn age(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let (world, commit, max_age) = (
        context.world,
        &context.reversal.commit,
        context.policy.revert.max_age,
    );
    Ok(
        match world.merged_or_landed_at(commit, world.pull_of(commit)?)? {
            Some(landed) => (landed + max_age < world.now).then_some(Reason::TooOld(max_age)),
            None => Some(Reason::AgeUnknown),
        },
    )
}

pub(super) fn exemption(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    for commit in context.reversal.commits() {
        if let Some(why) = exemption_of(context, &commit)? {
            return Ok(Some(Reason::Exempt(why)));
        }
    }
    Ok(None)
}

fn exemption_of(context: &RevertContext<'_>, commit: &CommitRef) -> Fetch<Option<Exemption>> {
    let (world, rules) = (context.world, &context.policy.revert);
    if let Some(pattern) = rules
        .comment_only
        .first_match(world.facts.paths.get(commit)?)
    {
        return Ok(Some(Exemption::Path(pattern.to_owned())));
    }
    let Some(pull) = world.pull_of(commit)? else {
        return Ok(None);
    };
    let (author, label) = (author_of(world, pull), rules.opt_out_label.as_ref());
    if rules.exempt_authors.contains(author) {
        return Ok(Some(Exemption::Author(author.clone())));
    }
    Ok(label
        .filter(|_| pull.has_label(label))
        .cloned()
        .map(Exemption::Label))
}

pub(super) fn lasting_outage(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(shared_outage(context)
        .filter(|it| it.quiet_until <= context.world.now)
        .map(Reason::Outage))
}

pub(super) fn opening_cap(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(of_opening_cap(context).filter(|_| context.revert.is_none()))
}

/// Why no further revert may be opened unasked just now.
pub(in crate::revert) fn of_opening_cap(context: &RevertContext<'_>) -> Option<Reason> {
    let (world, own) = (context.world, context.reversal);
    let others = world
        .state
        .reversals
        .values()
        .filter(|it| it.commit.repo == own.commit.repo && it.commit != own.commit);
    let mut opened = 0;
    for reversal in others.chain([own]) {
        for attempt in reversal
            .attempts
            .reverts
            .own()
            .filter(|it| it.origin == Origin::Landbot)
        {
            // Another reversal may have yet to read the outcome of its attempt.
            let outcome = || world.state.outcomes.get(&reversal.open_key(PrKind::Revert));
            opened += usize::from(match attempt.opened {
                Some(at) => world.now < at + Span::DAY,
                None => {
                    attempt.state == AttemptState::Planned
                        && reversal.ended.is_none()
                        && matches!(outcome(), Some(Outcome::Opened { .. }))
                }
            });
        }
    }
    (opened >= context.policy.revert.max_opened_per_day).then_some(Reason::OpeningCap(opened))
}

/// A revert that is in GitHub's merge queue counts, so that two cannot both take the last place.
pub(super) fn merging_cap(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let world = context.world;
    let recent = world
        .state
        .landings
        .values()
        .filter(|it| it.ended.is_none_or(|ended| world.now < ended + Span::DAY));
    let may_count = |(pr, pin): &(&PrRef, &Pin)| {
        pin.authority == Authority::Policy
            && (world.state.reverted_by(pr)).is_none_or(|it| it.requested.is_none())
            && pr.repo == *context.repo()
            && context.revert.is_none_or(|it| it.pr != **pr)
    };
    let queued = Vec::from_iter(recent.flat_map(|it| &it.pins).filter(may_count));
    let cap = context.policy.revert.max_merged_per_day;
    // Far from the cap, there is no need to read each of the day's reverts again at every poll.
    if queued.len() < cap {
        return Ok(None);
    }
    let mut merged = Vec::new();
    for (pr, pin) in queued {
        let mut outcomes = world.state.blocked_merges(pin, pr);
        outcomes.extend(world.state.outcomes.get(&pin.merge_key(pr)));
        let was_enqueued = outcomes.contains(&&Outcome::Enqueued);
        merged.extend(world.pull(pr)?.and_then(|pull| {
            match pull.merge() {
                Some(merge) => (was_enqueued || merge.by.as_ref().is_none_or(Login::is_bot))
                    .then_some(Some(merge.at + Span::DAY)),
                None => (pull.is_open() && pull.merge_queue == MergeQueue::Inside).then_some(None),
            }
        }));
    }
    merged.retain(|until| until.is_none_or(|until| world.now < until));
    let is_full = merged.len() >= cap;
    Ok(is_full.then(|| Reason::MergingCap(merged.len(), merged.iter().flatten().min().copied())))
}

pub(super) fn follow_ups(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    match context.revert {
        None => of_follow_ups(context),
        Some(_) => Ok(None),
    }
}

/// Why the failed fixes that a new revert would take out are not to go unasked. What protects a culprit protects them.
pub(in crate::revert) fn of_follow_ups(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let undo = context.undo.iter().map(|sha| context.repo().commit(sha));
    let fixes: Vec<CommitRef> = undo.filter(|it| !context.reversal.includes(it)).collect();
    if fixes.len() >= context.policy.revert.max_commits.get() {
        return Ok(Some(Reason::TooManyCommits(fixes.len() + 1)));
    }
    for fix in fixes {
        if let Some(why) = exemption_of(context, &fix)? {
            let place = Place::of(&fix, context.world.pull_of(&fix)?.map(|pull| &pull.pr));
            return Ok(Some(Reason::FollowUpExempt(place, why)));
        }
    }
    Ok(None)
}

pub(super) fn conflict(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    const MOST_NAMED: usize = 10;
    let Some(Trial::Conflict(paths)) = context.trial else {
        return Ok(None);
    };
    let (world, repo) = (context.world, context.repo());
    let (mainline, mut later) = (world.mainline(repo)?, Vec::new());
    for commit in context.reversal.commits() {
        for sha in world
            .touching(&commit)?
            .iter()
            .filter(|sha| !context.undo.contains(sha))
        {
            if (world.facts.paths.get(&repo.commit(sha))?.iter()).any(|path| paths.contains(path)) {
                later.extend(mainline.get(sha));
            }
        }
    }
    later.sort_by_key(|it| std::cmp::Reverse(mainline.position(&it.sha)));
    later.dedup();
    let later = later
        .iter()
        .take(MOST_NAMED)
        .map(|it| (it.sha.clone(), it.title().to_owned()));
    Ok(Some(Reason::Conflict(
        paths.iter().take(MOST_NAMED).cloned().collect(),
        later.collect(),
    )))
}

pub(super) fn not_as_opened(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let head = context.revert.map(|it| &it.head);
    Ok(
        match context.reversal.revert().and_then(|it| it.pushed.as_ref()) {
            None => Some(Reason::NotOwn),
            pushed => (pushed != head).then_some(Reason::PushedTo),
        },
    )
}

pub(super) fn more_than_the_change(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let is_exact = !context.undone()?.is_empty() && context.follow_ups()?.is_empty();
    Ok((!is_exact).then_some(Reason::NotExact))
}
