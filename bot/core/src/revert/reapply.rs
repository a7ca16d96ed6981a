//! Gets a reverted change back in, fixed, or gives it up.

use super::words;
use crate::{
    landing,
    model::{Pull, Sha, Status, Time},
    policy::{Mode, Offer},
    record::{Action, Authority, Proposal, Stage, Tracked},
    revert::context::{PrKind, RevertContext},
    text::spelling,
    world::{Change, ChangeKind, Fetch, Trial, approvals},
};

pub(super) fn advance(case: &mut RevertContext<'_>, revert: &Sha) -> Fetch<()> {
    let (world, rules) = (case.world, &case.policy.reapply);
    let mut idle_since = match &case.it.stage {
        Stage::Reverted { idle_since, .. } => *idle_since,
        _ => world.now,
    };
    let revert_is_settled = case.close(
        PrKind::Revert,
        &format!("{revert} has reverted the change already"),
    )?;
    let before = case.it.reapply.clone();
    let reapply = current_reapply(case, revert)?;
    let is_queued = reapply.is_some_and(|pull| world.state.queued(&pull.pr).is_some());
    if case.it.reapply.is_some() && case.it.reapply != before {
        idle_since = world.now;
    }
    let last_review = reapply.and_then(|pull| pull.reviews.iter().map(|review| review.at).max());
    idle_since = idle_since.max(last_review.unwrap_or(idle_since));
    case.it.stage = Stage::Reverted {
        by: revert.clone(),
        idle_since,
    };

    if !is_queued && world.now >= idle_since + rules.give_up_after {
        return give_up(case, revert, reapply, revert_is_settled);
    }
    if !is_queued {
        case.decision.wake_at(idle_since + rules.give_up_after);
    }
    // GitHub may tell of the reapply's merge before it tells of the push.
    case.decision.can_wait = reapply.is_none_or(Pull::is_open);
    if !may_speak(case, revert)? {
        return Ok(());
    }
    let missing = match reapply {
        Some(pull)
            if pull.is_open()
                && case.it.reapply.as_ref().is_some_and(Tracked::is_own)
                && !is_queued =>
        {
            queue_if_asked(case, pull)?
        }
        Some(_) => Vec::new(),
        // The author is told once there is a draft to point at.
        None if offer_draft(case, revert)? => return Ok(()),
        None => Vec::new(),
    };
    let dependents = case.landed_dependents()?;
    words::report_reverted(case, revert, reapply, &missing, &dependents)?;
    remind(case, reapply, idle_since, is_queued);
    Ok(())
}

pub(super) fn finish(case: &mut RevertContext<'_>, revert: &Sha, with: &Sha) -> Fetch<()> {
    let world = case.world;
    let settled = [
        case.close(PrKind::Revert, "the change was reverted by other means")?,
        case.close(
            PrKind::Reapply,
            &format!("{with} has brought the change back already"),
        )?,
    ];
    let pull = world.pull_of(&case.it.commit.repo.commit(with))?;
    let pushed = case
        .own(PrKind::Reapply)?
        .map(|(_, own)| own)
        .filter(|own| Some(&own.pr) == pull.map(|pull| &pull.pr));
    case.it.reapply = pushed.or(pull.map(Tracked::of_person));
    case.it.stage = Stage::Reapplied { with: with.clone() };
    if settled == [true, true] {
        case.it.ended = Some(world.now);
    }
    if may_speak(case, revert)? {
        words::report_reapplied(case, with);
    }
    Ok(())
}

fn may_speak(case: &RevertContext<'_>, revert: &Sha) -> Fetch<bool> {
    let (state, it) = (case.world.state, &case.it);
    let is_involved = it.requested.is_some()
        || state.incidents.values().any(|incident| {
            incident.culprit().as_ref() == Some(&it.commit)
                || incident.questioned.contains(&it.commit)
        })
        || it.pr.as_ref().is_some_and(|pr| {
            state
                .landings
                .values()
                .any(|landing| landing.pins.contains_key(pr))
        });
    // Taking out a workaround undoes a commit too, and nobody wants that back.
    let message = case.world.message_of(&it.commit.repo.commit(revert))?;
    let is_offered =
        case.policy.reapply.offer == Offer::Always && spelling::claim(message).is_some();
    Ok(case.policy.revert.mode > Mode::Observe
        && (is_involved || it.reapply_requested.is_some() || is_offered))
}

/// The reapply pull request: one that a person opened, if there is one, or else landbot's draft.
fn current_reapply<'a>(case: &mut RevertContext<'a>, revert: &Sha) -> Fetch<Option<&'a Pull>> {
    let (world, commit) = (case.world, case.it.commit.clone());
    let own = case
        .own(PrKind::Reapply)?
        .filter(|(pull, _)| pull.status != Status::Closed);
    let known = case
        .it
        .reapply
        .as_ref()
        .map_or(Ok(None), |it| world.pull(&it.pr))?
        .filter(|pull| pull.status != Status::Closed);
    for pull in known.into_iter().chain(case.neighbours()?) {
        if own.as_ref().is_some_and(|(own, _)| own.pr == pull.pr) {
            continue;
        }
        // One reapply may cover several originals, and may be landbot's draft for another of them.
        let shared = world
            .state
            .reapplied_by(&pull.pr)
            .filter(|other| other.commit != commit)
            .find_map(|other| other.reapply.clone());
        let is_it = pull.merge().is_some()
            || is_draft_for_all(case, pull, revert)
            || world.reapplies(
                Change::Proposed(pull.pr.clone(), pull.head.clone()),
                &pull.message(),
                &commit,
            )?;
        if !is_it {
            continue;
        }
        // A stranger's lookalike must not displace the author's draft.
        let is_vouched_for = known.is_some_and(|known| known.pr == pull.pr)
            || shared.is_some()
            || case.it.author.as_ref() == Some(&pull.author)
            || world.state.queued(&pull.pr).is_some()
            || world.can_write(&commit.repo, &pull.author)?;
        if is_vouched_for {
            case.it.reapply = Some(Tracked {
                pushed: shared.and_then(|shared| shared.pushed),
                ..Tracked::of_person(pull)
            });
            case.close(
                PrKind::Reapply,
                &format!("{} reapplies the change instead", pull.pr),
            )?;
            return Ok(Some(pull));
        }
    }
    let (pull, tracked) = own.unzip();
    case.it.reapply = tracked;
    Ok(pull)
}

/// Whether `pull` is landbot's draft for another commit that `revert` took out along with this one.
fn is_draft_for_all(case: &RevertContext<'_>, pull: &Pull, revert: &Sha) -> bool {
    case.world.state.reapplied_by(&pull.pr).any(|other| {
        other.reapply.as_ref().is_some_and(Tracked::is_own)
            && matches!(&other.stage, Stage::Reverted { by, .. } if by == revert)
    })
}

/// Returns whether a draft is on its way.
fn offer_draft(case: &mut RevertContext<'_>, revert: &Sha) -> Fetch<bool> {
    let (world, repo) = (case.world, &case.it.commit.repo);
    // A revert of the revert is a reapply too.
    let undoing = world.state.reversals.get(&repo.commit(revert));
    let is_undone_by_hand =
        undoing.is_some_and(|it| it.requested.is_some()) && case.it.reapply_requested.is_none();
    if case.outcome(PrKind::Reapply).is_some() || is_undone_by_hand {
        return Ok(false);
    }
    let undone = match world.kind_of_commit(&repo.commit(revert))? {
        ChangeKind::Revert(undone) => undone,
        ChangeKind::Ordinary | ChangeKind::Reapply => Vec::new(),
    };
    // Commits that were reverted together come back together, in the draft for the oldest of them.
    let is_wanted = case.it.reapply_requested.is_some()
        || (world.mode(repo) >= Mode::Open
            && undone.last() == Some(&case.it.commit.sha)
            && case
                .it
                .author
                .as_ref()
                .map_or(Ok(false), |author| world.can_write(repo, author))?);
    if !is_wanted
        || world.state.halt_of(repo).is_some()
        || *world
            .facts
            .trials
            .get(&(case.tip.clone(), vec![revert.clone()]))?
            != Trial::Clean
    {
        return Ok(false);
    }
    let proposal = Proposal {
        onto: case.tip.clone(),
        undo: vec![revert.clone()],
        dated: world.now,
        branch: case.branch(PrKind::Reapply),
        base: case.policy.branch.clone(),
        title: words::title("Reapply", case),
        body: words::reapply_description(case, revert, &undone)?,
        draft: !case.it.may_return_unchanged,
        is_reapply: true,
    };
    case.decision
        .intend(case.it.key(PrKind::Reapply), Action::Open(proposal));
    Ok(true)
}

/// Queues landbot's own reapply once an approval asks for that. Returns what is still missing.
fn queue_if_asked(case: &mut RevertContext<'_>, pull: &Pull) -> Fetch<Vec<&'static str>> {
    let world = case.world;
    let change = Change::Proposed(pull.pr.clone(), pull.head.clone());
    // Where the original was several commits, it is unchanged if it just undoes their revert.
    let is_unchanged = world.kind_of_pull(pull)? == ChangeKind::Reapply
        || world
            .facts
            .likeness
            .get(&(change, case.it.commit.sha.clone()))?
            .identical;
    // An approval asks for nothing if it is from before this head was stopped, or any head was cancelled.
    let ends = world.state.landings.values().filter_map(|landing| {
        let pin = landing.pins.get(&pull.pr)?;
        let ended = landing.ended.unwrap_or(world.now);
        (pin.head == pull.head).then_some(ended).or(pin.cancelled)
    });
    let spent = ends.max();
    let is_fresh = |at: Time| Some(at) >= pull.edited && Some(at) > spent;
    let approval = approvals(world, pull)?
        .into_iter()
        .find(|review| is_fresh(review.at));
    let missing = [
        (
            is_unchanged && !case.it.may_return_unchanged,
            "a push with the fix (to land it unchanged, a committer comments `/landbot land`)",
        ),
        (pull.draft, "to be marked ready for review"),
        (
            approval.is_none(),
            "an approval by someone else, given after the last push, edit or cancel",
        ),
    ];
    let missing: Vec<&str> = missing
        .iter()
        .filter(|(is_missing, _)| *is_missing)
        .map(|(_, what)| *what)
        .collect();
    if let Some(approval) = approval.filter(|_| missing.is_empty()) {
        let authority = Authority::Approval(approval.by.clone());
        landing::queue(world, pull, authority, &mut case.decision);
    }
    Ok(missing)
}

fn remind(case: &mut RevertContext<'_>, reapply: Option<&Pull>, idle_since: Time, is_queued: bool) {
    let due = idle_since + case.policy.reapply.remind_after;
    if case.world.now < due {
        case.decision.wake_at(due);
    } else if !is_queued {
        // Always in one place, so that there is one reminder however the reapply changes hands.
        let text = words::reminder(case, reapply);
        case.decision.notify(
            case.place(),
            format!("reminder:{}", case.it.name(PrKind::Reapply)),
            text,
        );
    }
}

fn give_up(
    case: &mut RevertContext<'_>,
    revert: &Sha,
    reapply: Option<&Pull>,
    mut is_settled: bool,
) -> Fetch<()> {
    let why = format!(
        "nothing has happened to the reapply for {}",
        case.policy.reapply.give_up_after
    );
    if reapply.is_some_and(|pull| pull.draft) {
        is_settled &= case.close(PrKind::Reapply, &why)?;
    }
    if is_settled {
        case.it.stage = Stage::GivenUp;
        case.it.ended = Some(case.world.now);
        case.it.reapply = None;
        if may_speak(case, revert)? {
            let text = format!(
                "**Reverted.** I have stopped following it, because {why}. `/landbot reapply` starts again."
            );
            case.decision.status(case.place(), "reversal", text);
        }
    }
    Ok(())
}
