//! What must have happened once the faults have stopped and landbot has had time.
//!
//! Each request to land, and each change that has broken main, is a duty. It was done, or it has an
//! excuse, which is counted by name, or else it is a violation. A request that people have overtaken is void.

use std::collections::BTreeMap;

use landbot_core::{Sha, Span, Time, model::CheckState, policy::Mode, record::Place};

use super::{Judged, merges::is_revert, proof};
use crate::world::{
    World,
    code::{Edit, Error, HEADER, Repo},
    hub::{COMMITTERS, LANDBOT, LEAVER, Pr, login},
    lab::{Builder, Run, Verdict},
    orders::{Ask, Order},
};

/// After this many failed tries landbot may give a merge up, and say so.
const TRIES: u32 = 3;

/// How the counts of each duty start.
pub const DUTIES: [&str; 2] = ["landing", "breakage"];

/// Returns the name of the first of these counts whose condition holds.
macro_rules! first_of {
    ($($name:literal if $holds:expr,)+) => {
        $(if $holds { return Ok($name); })+
    };
}

pub fn all_that_is_due_is_done(world: &mut World) -> Judged {
    let mut counts = Vec::new();
    for pr in world.hub.prs.values() {
        if let Some(request) = request_for(world, pr) {
            counts.push(landing(world, pr, &request)?);
        }
    }
    let reverts = world.hub.prs.values().filter(|pr| pr.is_landbots_revert());
    let merged = reverts.filter(|pr| pr.merged_unasked(world).is_some());
    counts.extend(merged.map(|_| "breakage done: it merged the revert"));
    let mut culprits = BTreeMap::new();
    for error in world.hub.errors(&world.commits) {
        match world.plain_culprit(&error) {
            Some(sha) => drop(culprits.insert(sha, error)),
            None => counts.push("breakage excused: several commits touch the name"),
        }
    }
    for (sha, error) in culprits {
        counts.push(breakage(world, sha, &error)?);
    }
    counts.into_iter().for_each(|it| world.count(it));
    Ok(())
}

enum Request<'a> {
    Command(&'a Order),
    /// An approval of landbot's reapply at its head.
    Approval(Time),
}

fn request_for<'a>(world: &'a World, pr: &Pr) -> Option<Request<'a>> {
    let latest = world
        .orders
        .iter()
        .rfind(|it| it.lands(&pr.pr) && it.known.is_some() && it.saw.can_write(it.by));
    let approved = approved_at(world, pr, true);
    let approved = approved.filter(|_| pr.is_landbots_reapply() && world.setup.mode >= Mode::Open);
    latest
        .map(Request::Command)
        .or(approved.map(Request::Approval))
}

/// The commits that `pr` brings back, if it is landbot's reapply.
fn originals<'a>(world: &'a World, pr: &'a Pr) -> impl Iterator<Item = &'a Sha> {
    let reverts = pr.undoes.iter().filter(|_| pr.is_reapply);
    reverts.flat_map(|revert| {
        // A failed fix may have rewritten all that the first of them wrote.
        let message = &world.commits[revert].message;
        let named = (world.commits.ancestry(revert)).filter(|sha| message.contains(sha.as_str()));
        world.originals_of(revert).chain(named)
    })
}

/// The latest approval that counts. On a reapply, that of the original's author does not.
fn approved_at(world: &World, pr: &Pr, at_head: bool) -> Option<Time> {
    let authors = Vec::from_iter(originals(world, pr).map(|sha| world.commits[sha].author));
    let approvals = pr
        .approvals(&world.hub, at_head)
        .filter(|it| !authors.contains(&it.by));
    approvals.map(|it| it.at).max()
}

fn has_tried_enough(world: &World, pr: &Pr) -> bool {
    world.merges_tried.get(&pr.pr) >= Some(&TRIES)
}

fn landing(world: &World, pr: &Pr, request: &Request<'_>) -> Judged<&'static str> {
    let (hub, commits) = (&world.hub, &world.commits);
    let (asked, order) = match request {
        Request::Command(order) => (order.said.at, Some(*order)),
        Request::Approval(at) => (*at, None),
    };
    let is_left_alone = |pr: &Pr| {
        let stops = |it: &Order| it.on == pr.pr && (it.ask == Ask::Cancel || it.by == LEAVER);
        pr.disturbed + Span::seconds(1) < asked
            && !(world.orders.iter()).any(|it| stops(it) && it.known >= Some(asked))
    };
    let is_revert = is_revert(world, pr, pr.head());
    let is_green = hub.errors(commits).is_empty();
    let soaks = pr.repo == Repo::App
        && (hub.edits_of(commits, pr).iter()).any(|it| HEADER.contains(&it.at));
    // A reapply depends on whatever its original did.
    let originals = originals(world, pr).filter_map(|sha| hub.pr_of(sha));
    let may_follow = originals.chain([pr]).flat_map(|it| &it.needs).all(|first| {
        let (first, tip) = (&hub.prs[first], hub.tip(Repo::App));
        // A commit that a force-push has dropped is out for good, and people are told to change the link.
        let landed = first.landed_as().filter(|sha| commits.holds(tip, sha));
        let edits = landed.map(|sha| commits.edits(sha));
        let is_in =
            edits.is_some_and(|all| all.iter().all(|it| commits[tip].tree.0[it.at] == it.new));
        let is_wanted_out = |it: &Order| it.ask == Ask::Revert && it.on == first.pr;
        is_in && is_green && is_left_alone(first) && !world.allowing().any(is_wanted_out)
    });
    let is_approved = approved_at(world, pr, world.setup.needs_approval_at_head).is_some();
    let has_landed = pr.landed_as().is_some();
    first_of! {
        "landing done" if has_landed && pr.merged_by() == Some(&login(LANDBOT)),
        "landing void: it was closed, or merged by hand" if !pr.is_open(),
        "landing void: it was changed or cancelled after the request" if !is_left_alone(pr),
        "landing excused: the command was edited" if order.is_some_and(|it| it.edit.is_some()),
        "landing excused: an approval does not ask for a reapply with no fix" if order.is_none() && commits[pr.head()].tree == commits[&pr.pushes[0].after].tree,
        "landing excused: a cancel was read after the approval that followed it" if order.is_none() && was_stopped_by_cancel(world, pr),
        "landing excused: it is a draft, or conflicts" if pr.draft || hub.merged(commits, pr).is_none(),
        "landing excused: it is built on a commit that a force-push has dropped" if !hub.dropped_beneath(commits, pr).is_empty(),
        "landing excused: it has no approval" if !is_revert && !is_approved,
        "landing excused: a check has failed" if !pr.is_green(world),
        "landing excused: its dependency is out, or main is red and it needs a soak" if !may_follow || (soaks && !is_green && !is_revert),
        "landing excused: it was asked for only as a dependency" if order.is_some_and(|it| it.on != pr.pr),
        "landing excused: someone who may lose write access took part"
            if order.is_some_and(|it| !COMMITTERS.contains(&it.by)) || pr.approvals.iter().any(|it| it.by == LEAVER),
        "landing excused: the merge failed three times" if has_tried_enough(world, pr),
        "landing excused: main no longer has what the revert is for" if is_revert && !cures(world, pr),
    }
    Err(format!(
        "{} was asked for and is ready, but has not landed",
        pr.pr
    ))
}

/// Whether a `cancel` was given before `pr` was queued, and answered only after its approval.
fn was_stopped_by_cancel(world: &World, pr: &Pr) -> bool {
    let cancels = world
        .orders
        .iter()
        .filter(|it| it.on == pr.pr && it.ask == Ask::Cancel);
    let approved = approved_at(world, pr, true);
    let mut early = cancels.filter(|it| !it.saw_it_queued());
    early.any(|it| {
        let reply = format!("reply:{}", it.said.id);
        (world.comments.iter()).any(|it| it.name() == reply && Some(it.written) > approved)
    })
}

fn cures(world: &World, revert: &Pr) -> bool {
    let edits = world.hub.edits_of(&world.commits, revert);
    let is_cured = |error: &Error| {
        world.plain_culprit(error).is_some()
            && error.repo == revert.repo
            && edits.iter().any(|it| it.at == error.at)
    };
    world.hub.errors(&world.commits).iter().any(is_cured)
}

/// `error` is still on main, and `sha` plainly brought it.
fn breakage(world: &World, sha: &Sha, error: &Error) -> Judged<&'static str> {
    let (hub, setup) = (&world.hub, &world.setup);
    let repo = error.repo;
    let original = hub.pr_of(sha).map(|pr| &pr.pr);
    let place = Place::of(&repo.name().commit(sha), original);
    let has_comment = |place: &Place, name: &str| {
        (world.comments.iter()).any(|it| it.place == *place && it.name().starts_with(name))
    };
    let is_blamed = has_comment(&place, "blamed:");
    let reverts = Vec::from_iter(hub.prs.values().filter(|pr| pr.undoes.contains(sha)));
    let open = reverts.iter().find(|pr| pr.is_open());
    let is_meddled_with = |pr: &&Pr| {
        pr.closed_by.is_some_and(|who| who != LANDBOT)
            || pr.pushes.len() > 1
            || pr.edited.is_some()
            || (world.orders.iter()).any(|it| it.on == pr.pr && it.ask == Ask::Cancel)
    };
    let is_persons_revert = |pr: &Pr| {
        let undoes = || {
            world
                .commits
                .edits(sha)
                .iter()
                .all(|it| hub.edits_of(&world.commits, pr).contains(&it.undone()))
        };
        pr.author != LANDBOT && (pr.body.contains(sha.as_str()) || undoes())
    };
    let has_asked = |pr: &Pr| {
        // Whoever has asked for the merge hears of a failed check instead.
        let names = [ASKS_A_COMMITTER].into_iter().chain(
            world
                .allowing()
                .any(|it| it.lands(&pr.pr))
                .then_some("failed:"),
        );
        names
            .into_iter()
            .any(|name| has_comment(&Place::from(&pr.pr), name))
    };
    let undo = Vec::from_iter(hub.change_of(sha).iter().rev().cloned());
    let conflicts = world.commits.revert(hub.tip(repo), &undo).is_err();
    let is_crowded = |run: &Run| matches!(&run.verdict, Verdict::Broken(all) if all.len() > 1);
    let sightings = Vec::from_iter(world.runs.iter().filter(|run| run.shows(error)));
    let is_shown_at_tip = sightings.iter().any(|run| {
        run.revision(repo) == Some(hub.tip(repo))
            && run.app == *hub.tip(Repo::App)
            && run.builder != Builder::Incremental
    });
    // Such errors pass for one breakage, until the other is mended.
    let is_tangled = hub.errors(&world.commits).iter().any(|other| {
        let is_first_of_both = |run: &&Run| {
            let mut earlier = world.runs.iter().filter(|it| {
                it.listed < run.listed
                    && !world.may_be_muted(it)
                    && world.commits.holds(&run.app, &it.app)
            });
            run.shows(other) && !earlier.any(|it| it.shows(other) || it.shows(error))
        };
        // Once the other has its culprit, what that does not explain must be traced too.
        let is_traced = world.plain_culprit(other).is_some_and(|sha| {
            let place = Place::of(
                &other.repo.name().commit(sha),
                hub.pr_of(sha).map(|it| &it.pr),
            );
            has_comment(&place, "blamed:")
        });
        other != error
            && other.flaw == error.flaw
            && (other.file() == error.file()
                || (!is_traced && sightings.iter().any(is_first_of_both)))
    });
    let is_unproven = |earlier: &Sha| {
        let passed = |builder| {
            let mut own = world
                .runs
                .iter()
                .filter(|run| run.builder == builder && run.verdict == Verdict::Passed);
            own.any(|run| {
                run.revision(repo)
                    .is_some_and(|had| world.commits.holds(had, earlier))
            })
        };
        let edits = Vec::from_iter(
            hub.change_of(sha)
                .iter()
                .flat_map(|it| world.commits.edits(it)),
        );
        !hub.change_of(sha).contains(earlier)
            && world
                .commits
                .edits(earlier)
                .iter()
                .any(|it| edits.iter().any(|own| own.at == it.at))
            && !sightings
                .iter()
                .all(|run| run.builder != Builder::Laggard && passed(run.builder))
    };
    let rewrote_another_error = || {
        let errors = hub.errors(&world.commits);
        let is_kept = |edit: &Edit| {
            (errors.iter())
                .any(|it| (it.repo, it.at, Some(it.name)) == (repo, edit.at, edit.old.name))
        };
        (hub.change_of(sha).iter()).any(|it| world.commits.edits(it).iter().any(is_kept))
    };
    let own = || {
        hub.prs
            .values()
            .filter(|pr| pr.repo == repo && pr.is_landbots_revert() && !world.was_asked_for(pr))
    };
    first_of! {
        "breakage done: the mode asks for nothing" if setup.mode == Mode::Observe,
        "breakage done: it told the author" if setup.mode == Mode::Comment && is_blamed,
        "breakage done: it opened the revert" if setup.mode == Mode::Open && open.is_some(),
        "breakage done: it told the author that the revert conflicts" if conflicts && is_blamed,
        "breakage done: it lacks proof, and asked a committer"
            if open.is_some_and(|pr| !(is_shown_at_tip && is_proved(world, pr, &sightings)) && has_asked(pr)),
        "breakage excused: people have closed, changed or cancelled the revert" if reverts.iter().any(is_meddled_with),
        "breakage excused: a person has made a revert" if hub.prs.values().any(is_persons_revert),
        "breakage excused: it rewrote a line that had never passed, and a committer was asked"
            if world.commits.ancestry(sha).any(is_unproven) && open.is_some_and(|pr| has_asked(pr)),
        "breakage excused: it rewrote a line with another error, and a committer was asked"
            if rewrote_another_error() && open.is_some_and(|pr| has_asked(pr)),
        "breakage excused: it may have mended an older error, and a committer was asked"
            if proof::may_have_mended(world, sha) && open.is_some_and(|pr| has_asked(pr)),
        "breakage excused: another error hides it" if !is_shown_at_tip && open.is_none(),
        "breakage excused: it is in the same file as another error, or came with one that has no culprit" if is_tangled,
        "breakage excused: it was seen with other errors, and the author was asked"
            if sightings.iter().any(|run| is_crowded(run)) && has_comment(&place, "question"),
        "breakage excused: the test landed before its dependency, and the author was asked"
            if hub.pr_of(sha).is_some_and(|pr| pr.needs.is_some()) && has_comment(&place, "question"),
        "breakage excused: no build says which tests it had, and the author was asked"
            if repo == Repo::Tests && setup.builders.contains(&Builder::Laggard) && has_comment(&place, "question"),
        "breakage excused: the cap on opening" if is_blamed && open.is_none() && own().count() >= setup.most_opened,
        "breakage excused: the cap on merging" if open.is_some() && own().filter(|pr| pr.landed_as().is_some()).count() >= setup.most_merged,
        "breakage excused: the merge failed three times" if open.is_some_and(|pr| has_tried_enough(world, pr)),
        "breakage excused: main was rewritten" if world.rewritten.is_some(),
    }
    Err(format!(
        "{sha:?} plainly broke main, and landbot has not done what the mode asks"
    ))
}

/// How the name of the comment starts that leaves a revert to a committer.
const ASKS_A_COMMITTER: &str = "needs-committer:";

/// Whether all the evidence is in that a merge could wait for.
fn is_proved(world: &World, revert: &Pr, sightings: &[&Run]) -> bool {
    let change = world.hub.change_of(&revert.undoes[revert.undoes.len() - 1]);
    sightings.iter().filter(|it| !world.is_doubted(it)).count() > 1
        && revert.undoes.len() == change.len()
        && revert
            .binding_checks()
            .all(|it| it.state == CheckState::Passed)
        && proof::harm(world, &world.hub, revert).is_some_and(|it| it.is_empty())
}
