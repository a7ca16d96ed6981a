//! Takes a landed change out and brings it back. [`rules`] says when a revert may open or merge.

mod attempts;
mod candidates;
mod conflicts;
mod context;
pub mod fixes;
mod issues;
pub(crate) mod late;
mod lifecycle;
mod merging;
mod neighbours;
mod reapply;
mod replacement;
pub mod rules;
pub mod step;

pub(crate) use self::{
    attempts::refusal_to_close,
    context::{objections_to_landing, trial},
    merging::{also_undone, awaits_land},
    neighbours::author_of,
};

use crate::{
    model::{Commit, CommitRef, RepoName, Sha},
    record::{Incident, PrKind, Record, Reversal, Stage},
    revert::{
        rules::Reason,
        step::{CloseReason, ReversalNews, ReversalStep},
    },
    text::spelling,
    world::{ChangeKind, CommitStatus, Fetch, Needs, Trial, World},
};

/// The reversal of the change that `commit` is part of, made anew or started afresh if it is not under way.
pub(crate) fn under_way(world: World<'_>, commit: &CommitRef) -> Fetch<Reversal> {
    Ok(match world.state.reversal_of(commit) {
        Some(it) if it.ended.is_none() => it.clone(),
        Some(it) => it.restarted(),
        None => Reversal {
            siblings: siblings(world, commit)?,
            ..Reversal::new(commit)
        },
    })
}

fn siblings(world: World<'_>, commit: &CommitRef) -> Fetch<Vec<Sha>> {
    let commits = world.commits_of_change(commit);
    let mut commits = commits.map_err(|needs| with_next_questions(world, commit, needs))?;
    // A commit that a person has reverted by itself has a reversal of its own.
    let is_free = |sha: &Sha| {
        (world.state.reversal_of(&commit.repo.commit(sha))).is_none_or(|it| it.commit == *commit)
    };
    commits.retain(|sha| *sha != commit.sha && is_free(sha));
    Ok(commits)
}

/// Adds to the first questions about a commit those that nearly always follow, which saves a revert two round
/// trips. The number in the title is only a guess at what to read: GitHub says which pull request it came from.
fn with_next_questions(world: World<'_>, commit: &CommitRef, mut needs: Needs) -> Needs {
    let mainline = world.mainline(&commit.repo).ok();
    let title = mainline
        .and_then(|it| it.get(&commit.sha))
        .map(Commit::title);
    if let Some(number) = title.and_then(|title| spelling::split_number(title).1) {
        needs.gather(world.facts.pulls.get(&commit.repo.pr(number)));
    }
    needs.gather((world.facts.open_into).get(&world.watched_branch(&commit.repo)));
    needs
}

/// Starts the reversal of a culprit. One that was withdrawn, or asked for in vain, comes back only with a new
/// red build. One that a person closed never does.
pub(crate) fn accuse(
    world: World<'_>,
    culprit: &CommitRef,
    incident: &Incident,
) -> Fetch<Option<Reversal>> {
    let is_news = world.state.reversal_of(culprit).is_none_or(|it| {
        it.ended.is_some()
            && matches!(it.stage, Stage::Withdrawn { .. } | Stage::Declined { .. })
            && (incident.streaks.iter()).any(|streak| !it.considered.contains(&streak.last.build))
    });
    is_news.then(|| under_way(world, culprit)).transpose()
}

/// Starts to follow each change that a new commit reverts, whoever made that commit.
pub fn notice_reverts(world: World<'_>, repo: &RepoName) -> Fetch<Vec<Record>> {
    let mut reversals: Vec<Reversal> = Vec::new();
    let mut needs = Needs::default();
    let mainline = world.mainline(repo)?;
    let mut scanned = world.state.scanned.get(repo);
    // What has landed since a force-push is news. What the force-push itself brought is not.
    if let Some(dropped) = scanned.filter(|it| mainline.position(it).is_none()) {
        let tips = world.branch_pushes(repo)?.iter().map(|push| &push.after);
        scanned = tips
            .skip_while(|tip| *tip != dropped)
            .find(|tip| mainline.position(tip).is_some());
    }
    for commit in scanned.map_or(&[][..], |scanned| mainline.after(scanned)) {
        let Some(ChangeKind::Revert(undone)) =
            needs.gather(world.kind_of_commit(&repo.commit(&commit.sha)))
        else {
            continue;
        };
        for commit in undone.iter().map(|sha| repo.commit(sha)) {
            if !reversals.iter().any(|it| it.includes(&commit)) {
                reversals.extend(needs.gather(of_undone(world, &commit, &undone)));
            }
        }
    }
    let scanned = mainline.tip().map(|tip| Record::Scanned(repo.commit(tip)));
    needs.settle()?;
    Ok(reversals
        .into_iter()
        .map(Record::from)
        .chain(scanned)
        .collect())
}

/// A person may revert only some commits of a pull request, and then only those are to come back.
fn of_undone(world: World<'_>, commit: &CommitRef, undone: &[Sha]) -> Fetch<Reversal> {
    let is_new = world.state.reversal_of(commit).is_none();
    if is_new && undone.len() == 1 {
        return Ok(Reversal::new(commit));
    }
    let mut reversal = under_way(world, commit)?;
    reversal
        .siblings
        .retain(|sha| !is_new || undone.contains(sha));
    Ok(reversal)
}

/// Reads what has become of the change and its pull requests, and works out what to do next.
pub(crate) fn advance<'a>(world: World<'a>, reversal: &Reversal) -> Fetch<ReversalStep<'a>> {
    let commit = &reversal.commit;
    let mut step = ReversalStep::new(world, reversal.clone());
    if world.mainline(&commit.repo)?.get(&commit.sha).is_none() {
        withdraw_stray(&mut step)?;
        return Ok(step);
    }
    step.observe_attempts()?;
    step.pull = match &reversal.pr {
        Some(pr) => world.pull(pr)?,
        None => world.pull_of(commit)?,
    };
    step.reversal.pr = step.pull.map(|pull| pull.pr.clone());
    let author = step.pull.map(|pull| author_of(world, pull));
    step.reversal.author = author.or(reversal.author.as_ref()).cloned();
    match world.status_of(commit)? {
        CommitStatus::Standing => {
            // GitHub takes a moment to tie a merge's commits to their pull request.
            if reversal.siblings.is_empty() && step.reversal.revert().is_none() {
                step.reversal.siblings = siblings(world, commit)?;
            }
            let is_settled = reapply::withdraw(&mut step);
            lifecycle::advance(&mut step)?;
            step.reversal.ended.take_if(|_| !is_settled);
        }
        CommitStatus::Reverted { .. } if is_partly_in(world, reversal)? => {
            lifecycle::advance(&mut step)?
        }
        // To undo a revert is to reapply, and nobody wants the revert back.
        CommitStatus::Reverted { by }
            if matches!(world.kind_of_commit(commit)?, ChangeKind::Revert(_)) =>
        {
            step.reversal.stage = Stage::GivenUp;
            if step.close(PrKind::Revert, CloseReason::RevertedBy(by.clone())) {
                step.end();
            }
            step.news
                .extend(reversal.told.then_some(ReversalNews::Undone(by)));
        }
        CommitStatus::Reverted { by } => {
            if step.reversal.author.is_none() {
                let pusher = world.pusher_of(commit)?.filter(|it| !it.is_bot());
                step.reversal.author = pusher.cloned();
            }
            reapply::advance(&mut step, &by)?
        }
        CommitStatus::Reapplied { reverted_by, with } => {
            reapply::finish(&mut step, &reverted_by, &with)?
        }
    }
    step.label_revert();
    Ok(step)
}

/// Whether a person has reverted only part of a change that is to go out whole.
fn is_partly_in(world: World<'_>, reversal: &Reversal) -> Fetch<bool> {
    if reversal.siblings.is_empty() || matches!(reversal.stage, Stage::Reverted { .. }) {
        return Ok(false);
    }
    let standing = context::standing_commits(world, reversal)?;
    let mut culprits = world
        .accusers(&reversal.commit)?
        .into_iter()
        .filter_map(Incident::culprit);
    let is_wanted_out =
        reversal.requested.is_some() || culprits.any(|it| standing.contains(&it.sha));
    Ok(is_wanted_out
        && !standing.is_empty()
        && trial(world, &reversal.commit.repo, &standing)? == Some(&Trial::Clean))
}

/// Ends the reversal of a commit that has left the branch. landbot's own pull requests about it are closed first,
/// unless a person has pushed to them: merging one would bring the dropped history's other changes back.
fn withdraw_stray(step: &mut ReversalStep<'_>) -> Fetch<()> {
    let mut is_settled = true;
    if step.world.watches(&step.reversal.commit.repo) {
        step.observe_attempts()?;
        for kind in [PrKind::Revert, PrKind::Reapply] {
            let own = step.reversal.attempts.of(kind).present().pull.as_ref();
            if own.is_some_and(|it| it.pushed.as_ref() == Some(&it.head)) {
                is_settled &= step.close(kind, CloseReason::Needless(Reason::OffTheBranch));
            }
        }
    }
    if is_settled {
        let why = Reason::OffTheBranch.to_string();
        step.reversal.stage = Stage::Withdrawn { why };
        step.news.push(ReversalNews::Dropped);
        step.end();
    }
    Ok(())
}
