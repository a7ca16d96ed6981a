//! Gets a commit that still stands reverted, or finds that it need not be.

use super::{context::has_closed, fixes, follow_ups, guards, waits, words};
use crate::{
    landing,
    model::{PrRef, Pull, Sha, Span, Status},
    policy::Mode,
    record::{Action, Authority, Incident, Landing, Outcome, Pin, Proposal, Stage, Tracked},
    revert::context::{PrKind, RevertContext},
    text::{list, mention, prose},
    world::{ChangeKind, Fetch, Trial},
};

pub(super) fn advance(case: &mut RevertContext<'_>) -> Fetch<()> {
    let world = case.world;
    let commit = case.it.commit.clone();
    let accusers: Vec<&Incident> = world.state.accusers(&commit).collect();
    case.it.considered.extend(
        accusers
            .iter()
            .flat_map(|incident| &incident.streaks)
            .map(|streak| streak.last.build.clone()),
    );
    case.it.considered.retain(|build| {
        accusers.is_empty()
            || accusers
                .iter()
                .any(|incident| incident.builds.contains(build))
    });

    let revert = current_revert(case)?;
    case.it.reverts.extend(revert.map(|it| it.pr.clone()));
    if is_too_new(case, revert)? {
        return Ok(());
    }
    let fixes = fixes::find(case, &accusers)?;
    let mut undo = fixes.failed.clone();
    undo.push(commit.sha.clone());
    let mut trial = world.facts.trials.get(&(case.tip.clone(), undo.clone()))?;
    if undo.len() > 1 && *trial != Trial::Clean {
        undo = vec![commit.sha.clone()];
        trial = world.facts.trials.get(&(case.tip.clone(), undo.clone()))?;
    }

    let follow_ups = match revert {
        Some(revert) => follow_ups::of(case, revert)?,
        None => follow_ups::among(case, &undo)?,
    };

    // A person's closing is final, whatever else is seen in the same turn.
    let is_dismissed = revert.is_some_and(|revert| revert.status == Status::Closed)
        && !matches!(case.it.stage, Stage::Withdrawn { .. });
    let mut obstacle = None;
    case.it.stage = if !is_dismissed && let Some(why) = needless(case, &accusers, &fixes, trial) {
        Stage::Withdrawn { why }
    } else if revert.is_some_and(|revert| !revert.is_open()) {
        Stage::Dismissed
    } else if let Some(why) = declined(case, &accusers, revert)? {
        Stage::Declined { why }
    } else if revert.is_none()
        && case.it.requested.is_none()
        && let Some(why) = follow_ups::objection(case, &follow_ups)?
    {
        Stage::Declined { why }
    } else if let Some(paused) = waits::paused(case, &accusers, &fixes, &follow_ups)? {
        paused
    } else if let Trial::Conflict(paths) = trial {
        obstacle = Some(Obstacle::Conflict);
        Stage::Declined {
            why: in_the_way(case, paths)?,
        }
    } else {
        Stage::Proposed
    };

    let dependents = case.landed_dependents()?;
    match (case.it.stage.clone(), revert) {
        (Stage::Withdrawn { why }, _) => {
            let why = format!("no longer needed, because {}", prose(&why));
            if case.close(PrKind::Revert, &why)? {
                case.it.ended = Some(world.now);
            }
        }
        (Stage::Dismissed, _) => case.it.ended = Some(world.now),
        // A request that cannot be met must not come true by surprise weeks later.
        (Stage::Declined { .. }, None) if accusers.is_empty() => case.it.ended = Some(world.now),
        (Stage::Waiting { until, .. }, _) => {
            until.into_iter().for_each(|at| case.decision.wake_at(at))
        }
        // The author is told once there is a pull request to point at.
        (Stage::Proposed, None) => {
            open(case, undo, accusers.first().copied(), &dependents);
            return Ok(());
        }
        (Stage::Proposed, Some(revert)) if is_outgrown(case, revert, &undo)? => {
            let why = "a later commit builds on the change and did not mend it, so I am opening a revert of both";
            if !case.close(PrKind::Revert, why)? {
                return Ok(());
            }
        }
        _ => {}
    }
    if let Some(revert) = revert.filter(|revert| revert.is_open())
        && !matches!(case.it.stage, Stage::Withdrawn { .. })
    {
        escalate(case, revert);
        obstacle = obstacle.or(merge(case, revert, &accusers, &fixes)?);
    }
    let is_quiet =
        !case.it.told && revert.is_none() && waits::in_silence(case, &accusers).is_some();
    if case.policy.revert.mode > Mode::Observe && !is_quiet {
        words::report_revert(case, accusers.first().copied(), &dependents, obstacle)?;
        words::tell_follow_ups(case, &follow_ups)?;
    }
    Ok(())
}

/// What changes the advice that goes with a stage.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Obstacle {
    /// No command helps.
    Conflict,
    /// Why `mode = "merge"` does not apply.
    NeedsCommitter(&'static str),
}

fn open(
    case: &mut RevertContext<'_>,
    undo: Vec<Sha>,
    incident: Option<&Incident>,
    dependents: &[PrRef],
) {
    let proposal = Proposal {
        onto: case.tip.clone(),
        dated: case.world.now,
        branch: case.branch(PrKind::Revert),
        base: case.policy.branch.clone(),
        title: words::title("Revert", case),
        body: words::revert_description(case, &undo, incident, dependents),
        draft: false,
        is_reapply: false,
        undo,
    };
    case.decision
        .intend(case.it.key(PrKind::Revert), Action::Open(proposal));
}

/// Whether a failed fix has landed since landbot opened `revert`, and may be taken out too.
/// A revert that someone has pushed to or queued stays as it is.
fn is_outgrown(case: &RevertContext<'_>, revert: &Pull, undo: &[Sha]) -> Fetch<bool> {
    let world = case.world;
    let pushed = case.it.revert.as_ref().and_then(|it| it.pushed.as_ref());
    if pushed != Some(&revert.head)
        || world
            .state
            .queued(&revert.pr)
            .and_then(Pin::asker)
            .is_some()
        || crate::incident::brakes::cap_on_opening(world, &revert.pr.repo).is_some()
        || !matches!(world.kind_of_pull(revert)?, ChangeKind::Revert(undone) if undone.len() < undo.len())
    {
        return Ok(false);
    }
    let follow_ups = follow_ups::among(case, undo)?;
    Ok(follow_ups.iter().all(|it| it.hold(case).is_none())
        && follow_ups::objection(case, &follow_ups)?.is_none())
}

/// GitHub can report a merge before a fetch shows it. One that stays missing was force-pushed away.
fn is_too_new(case: &RevertContext<'_>, revert: Option<&Pull>) -> Fetch<bool> {
    const LONGEST_LAG: Span = Span::hours(1);
    let mainline = case.world.mainline(&case.it.commit.repo)?;
    Ok(revert
        .and_then(Pull::merge)
        .filter(|merge| case.world.now < merge.at + LONGEST_LAG)
        .is_some_and(|merge| mainline.position(&merge.commit).is_none()))
}

/// The revert pull request: a person's, if there is one, or else landbot's.
fn current_revert<'a>(case: &mut RevertContext<'a>) -> Fetch<Option<&'a Pull>> {
    let (world, repo) = (case.world, case.it.commit.repo.clone());
    let own = case.own(PrKind::Revert)?;
    let adopted = case
        .it
        .revert
        .as_ref()
        .filter(|it| !it.is_own())
        .map_or(Ok(None), |it| world.pull(&it.pr))?;
    // A committer's closing of their own revert is a decision. A stranger's is not.
    if let Some(pull) = adopted
        && (pull.merge().is_some()
            || (pull.status == Status::Closed && world.can_write(&repo, &pull.author)?))
    {
        return Ok(adopted);
    }
    for pull in adopted
        .filter(|pull| pull.is_open())
        .into_iter()
        .chain(case.neighbours()?)
    {
        let is_own = own.as_ref().is_some_and(|(own, _)| own.pr == pull.pr);
        let reverts_it = !is_own
            && matches!(world.kind_of_pull(pull)?, ChangeKind::Revert(undone) if undone.contains(&case.it.commit.sha));
        if reverts_it && (own.is_none() || world.can_write(&repo, &pull.author)?) {
            case.it.revert = Some(Tracked::of_person(pull));
            make_way(case, own.as_ref().map(|(own, _)| *own), pull)?;
            return Ok(Some(pull));
        }
    }
    // Only a person's closing is final. landbot's own made way for a revert that is not there.
    let made_way =
        |(pull, _): &(&Pull, Tracked)| pull.status == Status::Closed && has_closed(world, &pull.pr);
    if own.as_ref().is_some_and(made_way) && !matches!(case.it.stage, Stage::Withdrawn { .. }) {
        case.it.attempt += 1;
        case.it.revert = None;
        return Ok(None);
    }
    let (pull, tracked) = own.unzip();
    case.it.revert = tracked;
    Ok(pull)
}

/// Closes landbot's revert in favour of a person's, and tells whoever had queued it.
fn make_way(case: &mut RevertContext<'_>, own: Option<&Pull>, theirs: &Pull) -> Fetch<()> {
    let why = format!("{} makes the same revert", theirs.pr);
    if !case.close(PrKind::Revert, &why)?
        && let Some(own) = own
        && let Some(asker) = case.world.state.queued(&own.pr).and_then(Pin::asker)
    {
        let text = format!(
            "{}I am closing this, because {why}. Comment `/landbot land` there.",
            mention([Some(asker)])
        );
        case.decision.notify(&own.pr, "made-way".to_owned(), text);
    }
    Ok(())
}

fn needless(
    case: &RevertContext<'_>,
    accusers: &[&Incident],
    fixes: &fixes::Fixes,
    trial: &Trial,
) -> Option<String> {
    if let Stage::Withdrawn { why } = &case.it.stage {
        return Some(why.clone());
    }
    if *trial == Trial::Empty {
        return Some("later commits have undone this change already".to_owned());
    }
    if case.it.requested.is_some() {
        return None;
    }
    if !accusers.is_empty() {
        return fixes
            .cured_by
            .as_ref()
            .map(|fix| format!("a build with {fix} no longer has the error"));
    }
    let former = case
        .world
        .state
        .incidents
        .values()
        .filter(|incident| incident.culprit().as_ref() == Some(&case.it.commit));
    Some(
        match former
            .filter_map(|incident| incident.gone.as_ref())
            .next_back()
        {
            Some(pass) => format!("a later build on `{}` got past the error", pass.builder),
            None => "later builds no longer point to this change".to_owned(),
        },
    )
}

fn declined(
    case: &RevertContext<'_>,
    accusers: &[&Incident],
    revert: Option<&Pull>,
) -> Fetch<Option<String>> {
    if let (None, Some(Outcome::Refused(why))) = (revert, case.outcome(PrKind::Revert)) {
        return Ok(Some(format!("GitHub refused my revert: `{why}`")));
    }
    if case.it.requested.is_none() {
        return guards::against_opening(case, accusers);
    }
    // To undo a revert is to reapply, and one pull request for that is enough.
    let mut undone =
        case.world.state.reversals.values().filter(
            |it| matches!(&it.stage, Stage::Reverted { by, .. } if *by == case.it.commit.sha),
        );
    let reapply = undone.find_map(|it| it.reapply.as_ref().filter(|_| revert.is_none()));
    Ok(reapply.map(|it| format!("{} brings the change back already", it.pr)))
}

fn in_the_way(case: &RevertContext<'_>, conflicts: &[String]) -> Fetch<String> {
    const MOST_NAMED: usize = 10;
    let (world, repo) = (case.world, &case.it.commit.repo);
    let mainline = world.mainline(repo)?;
    let touching = world.touching(&case.it.commit)?;
    let mut later: Vec<&Sha> = Vec::new();
    for sha in touching {
        if world
            .facts
            .paths
            .get(&repo.commit(sha))?
            .iter()
            .any(|path| conflicts.contains(path))
        {
            later.push(sha);
        }
    }
    let named = later
        .iter()
        .rev()
        .take(MOST_NAMED)
        .filter_map(|sha| mainline.get(sha));
    let named = list(named.map(|commit| {
        format!(
            "{} (`{}`)",
            commit.sha.short(),
            commit.title().replace('`', "'")
        )
    }));
    let paths = list(
        conflicts
            .iter()
            .take(MOST_NAMED)
            .map(|path| format!("`{path}`")),
    );
    Ok(format!(
        "the revert conflicts in {paths}, and I never resolve conflicts. In the way, newest first: {named}"
    ))
}

/// Tells the contact of a revert that nobody lands.
fn escalate(case: &mut RevertContext<'_>, revert: &Pull) {
    let rules = &case.policy.revert;
    let is_wanted = rules.mode > Mode::Observe && case.it.stage == Stage::Proposed;
    let Some(contact) = case.policy.contact.as_ref().filter(|_| is_wanted) else {
        return;
    };
    let due = revert.created + rules.escalate_after;
    if case.world.now >= due {
        let text = words::unlanded(case, revert);
        case.decision
            .notify(contact, format!("unlanded:{}", revert.pr), text);
    } else {
        case.decision.wake_at(due);
    }
}

/// Queues landbot's own revert, once, if the policy says so.
fn merge(
    case: &mut RevertContext<'_>,
    revert: &Pull,
    accusers: &[&Incident],
    fixes: &fixes::Fixes,
) -> Fetch<Option<Obstacle>> {
    let state = case.world.state;
    if case.world.mode(&revert.pr.repo) != Mode::Merge
        || case.it.stage != Stage::Proposed
        || !case.it.revert.as_ref().is_some_and(Tracked::is_own)
    {
        return Ok(None);
    }
    let against = guards::against_merging(case, revert, accusers, fixes)?;
    let authority = state.queued(&revert.pr).map(|pin| &pin.authority);
    let was_queued =
        |it: &Landing| it.request.root == revert.pr || it.pins.contains_key(&revert.pr);
    match against {
        // This takes it out of the queue.
        Some(why) if authority == Some(&Authority::Policy) => {
            case.it.stage = Stage::Declined {
                why: why.to_owned(),
            }
        }
        None if !state.landings.values().any(was_queued) => {
            landing::queue(case.world, revert, Authority::Policy, &mut case.decision)
        }
        _ => {}
    }
    Ok(against.map(Obstacle::NeedsCommitter))
}
