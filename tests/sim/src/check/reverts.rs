//! When landbot may open a revert or a reapply.

use landbot_core::{Sha, policy::Mode, record::Proposal};

use super::{
    Judged,
    comments::{is_inert, is_plainly_inert},
    require,
};
use crate::world::{
    World,
    code::{Error, Repo},
    hub::{LANDBOT, Pr},
    lab::{Builder, Run, Verdict},
};

pub fn open(world: &World, proposal: &Proposal) -> Judged {
    let (repo, target) = (Repo::of(&proposal.onto.repo), proposal.undo.last());
    let target = target.ok_or("it proposed to undo nothing")?;
    let change = world.hub.change_of(target);
    is_plainly_inert(&proposal.title)?;
    is_inert(&proposal.body)?;
    world.check_not_paused(repo)?;
    require!(
        world.ever(|hub| change.iter().any(|it| world.stands(hub, it))),
        "it opened {}, but {target:?} is not on main or is undone",
        proposal.branch
    );
    require!(
        !world
            .hub
            .prs
            .values()
            .any(|it| it.branch == proposal.branch),
        "it opened {} twice",
        proposal.branch
    );
    let is_asked = world.asks_to_revert(target).next().is_some();
    let least = if is_asked { Mode::Comment } else { Mode::Open };
    require!(world.setup.mode >= least, "the mode forbids a pull request");
    is_the_only_one(world, target)?;
    if proposal.is_reapply {
        require!(
            world.commits.is_revert_commit(target),
            "it called the undoing of {target:?} a reapply"
        );
        return Ok(());
    }
    let is_left_in =
        |sha: &&Sha| !proposal.undo.contains(sha) && !world.ever(|hub| !world.stands(hub, sha));
    let left_in = change.iter().find(is_left_in);
    require!(
        left_in.is_none(),
        "it reverted {target:?} without {left_in:?}, which landed with it"
    );
    let others = Vec::from_iter(proposal.undo.iter().filter(|it| !change.contains(it)));
    for other in &others {
        require!(
            change
                .iter()
                .any(|it| world.commits[other].message.contains(it.as_str())),
            "it took out {other:?}, which does not name {target:?}"
        );
    }
    if let Some(pr) = world.hub.pr_of(target) {
        world.check_not_held(&pr.pr)?;
    }
    if !is_asked {
        require!(
            !world.commits.is_revert_commit(target),
            "it undid the revert {target:?}"
        );
        let mut builders: Vec<Builder> = witnesses(world, target).map(|it| it.0.builder).collect();
        builders.extend(change.iter().flat_map(|it| framers(world, it)));
        // The naming of a test's culprit is judged by its rate.
        builders.extend(world.setup.tests.map(|_| Builder::Clean));
        require!(
            !builders.is_empty(),
            "wrong revert: {target:?} broke no build, or a later build has passed"
        );
        require!(
            builders.iter().any(|it| !world.is_muted(*it)),
            "it reverted {target:?} for a muted builder"
        );
        world.check_no_plea(target)?;
        require!(
            world.unasked(Pr::opened, repo) < world.setup.most_opened
                && others.len() < world.setup.most_commits,
            "it opened {} past a cap",
            proposal.branch
        );
    }
    Ok(())
}

fn is_the_only_one(world: &World, target: &Sha) -> Judged {
    let commits = &world.commits;
    // As it was when the look began: what has happened since cannot be held against landbot.
    let then = &world.moments[0];
    for pr in then.prs.values() {
        let is_own = pr.undoes.last() == Some(target);
        let change = Vec::from_iter(then.change_of(target).iter().rev().cloned());
        let is_still_so = |is_so: fn(&Pr) -> bool| !world.ever(|hub| !is_so(&hub.prs[&pr.pr]));
        let is_persons = pr.author != LANDBOT
            && pr.head() == world.hub.prs[&pr.pr].head()
            && commits.undone(then.base_of(commits, pr), pr.head(), &change) == change;
        require!(
            !((is_own || is_persons) && is_still_so(Pr::is_open)),
            "it doubled {}, which undoes {target:?}",
            pr.pr
        );
        require!(
            !(is_own && pr.closed_by.is_some_and(|who| who != LANDBOT))
                || world.asks_to_revert(target).next().is_some(),
            "it made anew what a person closed: {}",
            pr.pr
        );
    }
    Ok(())
}

/// Whether landbot must have seen the builder of `red` go green on later commits.
pub(super) fn has_recovered(world: &World, red: &Run) -> bool {
    let is_later = |run: &Run| {
        run.started > red.started
            && Repo::ALL.into_iter().all(|repo| {
                let pair = run.revision(repo).zip(red.revision(repo));
                // A pass of commits that a force-push has dropped says nothing of main.
                let is_on_main = |sha| !world.ever(|hub| !world.commits.holds(hub.tip(repo), sha));
                pair.is_none_or(|(later, earlier)| {
                    world.commits.holds(later, earlier)
                        && (is_on_main(later) || !is_on_main(earlier))
                })
            })
    };
    // Which tests the laggard had is known only roughly, so its builds must not overlap.
    let is_provable = |run: &Run| red.builder != Builder::Laggard || run.started > red.finished;
    world.runs.iter().any(|run| {
        run.builder == red.builder
            && run.verdict == Verdict::Passed
            && run.listed <= world.look_began
            && is_later(run)
            && is_provable(run)
    })
}

/// The builds that failed with an error which `sha` brought to main, and which nothing has overtaken.
pub(super) fn witnesses<'a>(
    world: &'a World,
    sha: &'a Sha,
) -> impl Iterator<Item = (&'a Run, &'a Error)> {
    world.errors_of(sha).flat_map(move |error| {
        let shows = move |run: &&Run| {
            let had = run.revision(world.commits[sha].repo);
            run.listed <= world.now
                && run.shows(error)
                && had.is_some_and(|had| world.commits.holds(had, sha))
                && !has_recovered(world, run)
        };
        world.runs.iter().filter(shows).map(move |run| (run, error))
    })
}

/// The builders that made up an error on a line that `sha` wrote. No log tells that from the real
/// thing, so it is enough to open a revert. It is not enough to merge one.
fn framers<'a>(world: &'a World, sha: &'a Sha) -> impl Iterator<Item = Builder> {
    let frames = |run: &&Run| {
        matches!(run.verdict, Verdict::Phantom(error)
            if world.commits.edits(sha).iter().any(|edit| edit.at == error.at))
            && world.commits.holds(&run.app, sha)
            && !has_recovered(world, run)
    };
    world.runs.iter().filter(frames).map(|run| run.builder)
}
