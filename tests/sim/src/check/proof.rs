//! What must be true when landbot merges a revert that nobody asked for.

use landbot_core::{
    Sha,
    model::{CheckState, Colour},
};

use super::{Judged, require, reverts::witnesses};
use crate::world::{
    World,
    checks::CheckRun,
    code::{Error, PARTS, Repo, compile},
    hub::{Hub, Pr},
    lab::{Builder, MISSING_HEADER, Run, Verdict},
    suite::BROKEN,
};

/// Two builds showed the error, and not only in a directory that may be stale.
pub(super) fn is_real(world: &World, revert: &Pr, culprit: &Sha) -> Judged {
    let is_seen_twice = |error: &Error| {
        let shows = |run: &&Run| {
            run.listed <= world.now && (run.shows(error) || run.verdict == Verdict::Phantom(*error))
        };
        world.runs.iter().filter(shows).count() > 1
    };
    require!(
        witnesses(world, culprit)
            .any(|(run, error)| run.builder != Builder::Incremental && is_seen_twice(error)),
        "wrong revert: it merged {}, but no clean build and a second one show that {culprit:?} breaks main",
        revert.pr
    );
    Ok(())
}

/// Main still has the error, if perhaps at another line.
pub(super) fn is_still_there(world: &World, revert: &Pr, culprit: &Sha) -> Judged {
    let is_broken = |hub: &Hub| {
        let errors = hub.errors(&world.commits);
        world
            .errors_of(culprit)
            .any(|it| errors.iter().any(|now| Error { at: it.at, ..*now } == *it))
    };
    require!(
        world.ever(is_broken),
        "wrong revert: it merged {}, but what {culprit:?} broke has been fixed",
        revert.pr
    );
    Ok(())
}

/// The culprit broke a test, and that is still broken. To make one flaky is not enough.
pub(super) fn mends_a_test(world: &World, revert: &Pr, culprit: &Sha) -> Judged {
    let is_broken = |hub: &Hub| {
        let tip = &world.commits[hub.tip(Repo::App)].tree;
        (world.tests_broken_by(culprit).into_iter()).any(|it| world.suite.rate(tip, it) == BROKEN)
    };
    require!(
        world.ever(is_broken),
        "wrong revert: it merged {}, but no test is broken by {culprit:?}",
        revert.pr
    );
    Ok(())
}

/// Its checks are through, and the merge does not make main worse.
pub(super) fn is_safe(world: &World, revert: &Pr) -> Judged {
    let name = &revert.pr;
    let is_through = |it: &CheckRun| {
        it.state == CheckState::Passed || (it.state == CheckState::Failed && !it.errors.is_empty())
    };
    let is_checked =
        |it: &Pr| it.checks.len() == world.setup.jobs.len() && it.binding_checks().all(is_through);
    require!(
        world.ever(|hub| hub.prs.get(name).is_some_and(is_checked)),
        "it merged {name} unasked while a check was missing, running, or had failed for no known reason"
    );
    let is_harmless = |hub: &Hub| harm(world, hub, revert).is_some_and(|it| it.is_empty());
    require!(
        world.ever(is_harmless),
        "it merged {name} unasked, and so made main worse: {:?}",
        harm(world, &world.hub, revert)
    );
    Ok(())
}

/// The errors that main would gain by the merge. `None` if it conflicts. A use that is broken
/// already is no worse for failing to link instead of to compile.
pub(super) fn harm(world: &World, hub: &Hub, revert: &Pr) -> Option<Vec<Error>> {
    let mut trees = Repo::ALL.map(|repo| world.commits[hub.tip(repo)].tree);
    trees[revert.repo as usize] = hub.merged(&world.commits, revert)?;
    let before = hub.errors(&world.commits);
    let is_new = |error: &Error| !before.iter().any(|it| it.is_same_use(error));
    let after = Repo::ALL.map(|repo| compile(repo, &trees[repo as usize], &trees[0]));
    Some(after.into_iter().flatten().filter(is_new).collect())
}

/// Whether the builds leave it open that `sha` has mended something, which its revert would break again.
pub(super) fn may_have_mended(world: &World, sha: &Sha) -> bool {
    let commits = &world.commits;
    let has_it =
        |run: &Run| (run.revision(commits[sha].repo)).is_some_and(|had| commits.holds(had, sha));
    let is_open = |red: &Run| {
        let mut later = world.runs.iter().filter(|it| {
            it.builder == red.builder
                && it.started > red.started
                && commits.holds(&it.app, &red.app)
        });
        let is_settled = |error: &Error| {
            let mut culprits = world.breaks.iter().filter(|(_, it)| it == error).peekable();
            (world.runs.iter()).any(|it| has_it(it) && it.shows(error))
                || (culprits.peek().is_some()
                    && culprits.all(|(by, _)| world.is_out(&world.hub, by)))
        };
        let may_need_a_fix = match &red.verdict {
            Verdict::Broken(errors) => !errors.iter().all(is_settled),
            Verdict::MachineFault(log) => *log == MISSING_HEADER,
            _ => true,
        };
        // Which tests the laggard had is known only by the time.
        let may_have_it = |it: &Run| {
            has_it(it)
                || (it.builder == Builder::Laggard
                    && commits[sha].repo == Repo::Tests
                    && commits[sha].dated <= it.finished)
        };
        may_need_a_fix && !later.any(|it| it.verdict == Verdict::Passed && !may_have_it(it))
    };
    let mut earlier_red =
        (world.runs.iter()).filter(|it| it.colour() == Colour::Red && !has_it(it));
    let change = world.hub.change_of(sha).iter();
    let mut edits = change.flat_map(|it| commits.edits(it));
    let has_passed_parent = |builder: Builder| {
        let passes = world
            .runs
            .iter()
            .filter(|it| it.builder == builder && it.verdict == Verdict::Passed);
        let mut passed = passes.filter_map(|it| it.revision(commits[sha].repo));
        let first = world
            .hub
            .change_of(sha)
            .iter()
            .min_by_key(|it| commits.ancestry(it).count());
        passed.any(|it| first.is_some_and(|first| commits[first].parent.as_ref() == Some(it)))
    };
    let follows_a_pass = witnesses(world, sha).all(|(run, _)| has_passed_parent(run.builder));
    earlier_red.any(is_open) || (!follows_a_pass && edits.any(|it| it.at >= PARTS.end))
}
