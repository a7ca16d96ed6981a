//! What must have happened once the faults have stopped and landbot has had time.

use landbot_core::{Sha, Span, model::CheckState, policy::Mode, record::Place};

use super::{Judged, merges::is_revert, require};
use crate::world::{
    World,
    code::{Error, LINES_IN_A_FILE, Repo},
    hub::{COMMITTERS, LANDBOT, LEAVER, Pr},
    lab::{Run, Verdict},
    orders::{Ask, Order},
};

/// After this many failed tries landbot may give a merge up, and say so.
const TRIES: u32 = 3;

pub fn all_that_is_due_is_done(world: &World) -> Judged {
    for pr in world.hub.prs.values().filter(|pr| pr.is_open()) {
        require!(
            !is_due_to_land(world, pr),
            "{} was asked for and is ready, but has not landed",
            pr.pr
        );
    }
    let errors = world.hub.errors(&world.commits);
    let culprits: Option<Vec<&Sha>> = errors.iter().map(|it| plain_culprit(world, it)).collect();
    // One error can hide another until people land the revert.
    if let Some(culprits) = culprits.filter(|it| !it.is_empty()) {
        require!(
            culprits.iter().any(|sha| is_dealt_with(world, sha)),
            "{culprits:?} plainly broke main, and landbot has not done what the mode asks"
        );
    }
    Ok(())
}

fn has_tried_enough(world: &World, pr: &Pr) -> bool {
    world.merges_tried.get(&pr.pr) >= Some(&TRIES)
}

fn is_due_to_land(world: &World, pr: &Pr) -> bool {
    let (hub, commits) = (&world.hub, &world.commits);
    let Some(land) = world.allowing().filter(|it| it.lands(&pr.pr)).last() else {
        return false;
    };
    let is_left_alone = |pr: &Pr| {
        pr.disturbed + Span::seconds(1) < land.said.at
            && !(world.orders.iter()).any(|it| {
                it.on == pr.pr && (it.ask == Ask::Cancel || it.by == LEAVER) && it.may_follow(land)
            })
    };
    let is_green = hub.errors(commits).is_empty();
    let soaks = pr.repo == Repo::App
        && (hub.edits_of(commits, pr).iter()).any(|edit| edit.at < LINES_IN_A_FILE);
    let may_follow = pr.needs.as_ref().is_none_or(|first| {
        let (first, tip) = (&hub.prs[first], hub.tip(Repo::App));
        let edits = first.landed_as().map(|sha| commits.edits(sha));
        let is_in =
            edits.is_some_and(|all| all.iter().all(|it| commits[tip].tree.0[it.at] == it.new));
        let is_wanted_out = |it: &Order| it.ask == Ask::Revert && it.on == first.pr;
        is_in && is_green && is_left_alone(first) && !world.allowing().any(is_wanted_out)
    });
    land.on == pr.pr
        && COMMITTERS.contains(&land.by)
        && is_left_alone(pr)
        && may_follow
        && (is_green || !soaks)
        && !pr.draft
        && hub.merged(commits, pr).is_some()
        && pr.check == CheckState::Passed
        && pr.approvals.iter().all(|it| it.by != LEAVER)
        && pr.approvals(hub, world.setup.needs_approval_at_head).next().is_some()
        // These take their place in a plan from the change that they undo or bring back.
        && pr.author != LANDBOT
        && !is_revert(world, pr, pr.head())
        && !has_tried_enough(world, pr)
}

/// The commit that wrote a line of the app with a name that was never declared or used before, if
/// nobody has touched that line or spoken about it since.
fn plain_culprit<'a>(world: &'a World, error: &Error) -> Option<&'a Sha> {
    let (hub, commits) = (&world.hub, &world.commits);
    let (sha, _) = world.breaks.iter().find(|(_, it)| it == error)?;
    let mut on_main = commits.ancestry(hub.tip(Repo::App));
    let is_alone = on_main.all(|other| {
        let names =
            |it: &crate::world::code::Edit| [it.old.name, it.new.name].contains(&Some(error.name));
        other == sha || !commits.edits(other).iter().any(names)
    });
    let is_spoken_of = |pr: &Pr| pr.author != LANDBOT && pr.body.contains(sha.as_str());
    let is_plain = error.repo == Repo::App
        && commits.edits(sha).iter().map(|it| it.at).eq([error.at])
        && error.name > 3
        && is_alone
        && !hub.prs.values().any(is_spoken_of)
        && world.rewritten.is_none();
    is_plain.then_some(sha)
}

fn is_dealt_with(world: &World, sha: &Sha) -> bool {
    let original = world.hub.pr_of(sha).map(|pr| &pr.pr);
    let place = Place::of(&Repo::App.name().commit(sha), original);
    let mut reverts = world.hub.prs.values().filter(|pr| pr.undoes.contains(sha));
    let is_dismissed = |pr: &Pr| pr.closed_by.is_some_and(|who| who != LANDBOT);
    // It queues a revert once. A build that stops at another error takes it out again, and it says so.
    let was_unqueued = |pr: &Pr| {
        const WORDS: &str = "I have not landed this: the latest build no longer shows this error";
        (world.comments.iter()).any(|it| it.place == Place::from(&pr.pr) && it.body.contains(WORDS))
    };
    let is_left_to_people = |pr: &Pr| {
        is_dismissed(pr)
            || was_unqueued(pr)
            || pr.pushes.len() > 1
            || pr.edited.is_some()
            || world.orders.iter().any(|it| it.on == pr.pr)
            || has_tried_enough(world, pr)
    };
    // Any of its reverts may count: a command can come too late, and one that it has queued counts whoever merges it.
    let is_capped = |counts: fn(&Pr) -> bool, cap| {
        let own =
            (world.hub.prs.values()).filter(|it| it.repo == Repo::App && it.is_landbots_revert());
        own.filter(|it| counts(it)).count() >= cap
    };
    let was_told = |words: &str| {
        (world.comments.iter()).any(|it| it.place == place && it.body.contains(words))
    };
    // When unsure, it asks. It may be unsure of an error that came along with others.
    let mut errors = world.breaks.iter().filter(|(by, _)| by == sha);
    let is_tangled = errors.any(|(_, error)| {
        let is_crowded = |run: &Run| matches!(&run.verdict, Verdict::Broken(all) if all.len() > 1);
        world
            .runs
            .iter()
            .any(|run| run.shows(error) && is_crowded(run))
    });
    match world.setup.mode {
        _ if is_tangled && was_told("Could this change be why") => true,
        _ if is_capped(|_| true, world.setup.most_opened) => true,
        Mode::Observe => true,
        // The closing of a revert that was asked for takes the blame's place in the comment.
        Mode::Comment => was_told("**Blamed") || reverts.any(is_dismissed),
        Mode::Open => reverts.any(|pr| pr.is_open() || is_left_to_people(pr)),
        Mode::Merge => reverts.any(|pr| {
            is_left_to_people(pr)
                || is_capped(|it| it.landed_as().is_some(), world.setup.most_merged)
        }),
    }
}
