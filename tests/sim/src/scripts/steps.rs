//! What scripts are made of.

use landbot_core::{PrRef, Span};

use crate::world::{
    World,
    code::{Error, Repo},
    hub::{Approval, LANDBOT, MAINTAINER, Who},
    lab::{Builder, Run, Verdict},
    orders::Ask,
    people::merge,
};

pub(super) fn pr(name: &str) -> PrRef {
    name.parse().expect("a valid name")
}

/// Lands a pull request that gives each of these lines another name.
pub(super) fn change_app(world: &mut World, names: &[(usize, Option<u32>)]) {
    change_app_as(world, "bo", names);
}

pub(super) fn change_app_as(world: &mut World, author: Who, names: &[(usize, Option<u32>)]) {
    let mut tree = world.tip_tree(Repo::App);
    for &(at, name) in names {
        tree.0[at].name = name;
    }
    let pr = world.pr_with(Repo::App, tree, author, &format!("Change {names:?}"));
    merge(world, &pr);
}

/// As acme/app#2.
pub(super) fn break_main(world: &mut World) {
    change_app(world, &[(Repo::App.uses().start, Some(9))]);
}

/// Only the incremental builder gets to a sound change, and shows an error on its line.
pub(super) fn frame_a_change(world: &mut World) {
    change_for_a_stale_build(world, 10, 10, 2);
}

/// Gives line `changed` the name. Only the incremental builder builds that, and misses the name at line `at`.
pub(super) fn change_for_a_stale_build(world: &mut World, changed: usize, at: usize, name: u32) {
    unbuilt(world, |world| change_app(world, &[(changed, Some(name))]));
    report(
        world,
        Builder::Incremental,
        Verdict::Phantom(Error::undeclared(Repo::App, at, name)),
    );
}

/// What `work` lands starts no build.
pub(super) fn unbuilt(world: &mut World, work: impl FnOnce(&mut World)) {
    let builders = std::mem::take(&mut world.setup.builders);
    work(world);
    world.setup.builders = builders;
}

/// A build of the tip ends so in a minute.
pub(super) fn report(world: &mut World, builder: Builder, verdict: Verdict) {
    let finished = world.second() + Span::seconds(60);
    world.runs.push(Run {
        builder,
        app: world.hub.tip(Repo::App).clone(),
        tests: None,
        started: world.second(),
        finished,
        listed: finished,
        verdict,
    });
}

pub(super) fn use_and_rename(world: &mut World) {
    for (repo, at, name) in [(Repo::Tests, 13, 3), (Repo::App, 2, 9)] {
        let mut tree = world.tip_tree(repo);
        tree.0[at].name = Some(name);
        world.put_on_main(repo, tree, format!("Change {repo:?}"));
        world.pass(world.now + Span::seconds(30));
    }
}

pub(super) fn land_a_pair_and_cancel(world: &mut World) {
    world.open_pair();
    let first = pr("acme/app#2");
    approve(world, &first);
    for (ask, on) in [(Ask::Land, pr("acme/tests#3")), (Ask::Cancel, first)] {
        world.pass(world.now + Span::seconds(10));
        world.order(ask, &on, MAINTAINER);
    }
    world.failing = &["comments of acme/tests"];
}

pub(super) fn approve(world: &mut World, pr: &PrRef) {
    let at = world.second();
    let it = world.pr_mut(pr);
    let (by, head) = (
        if it.author == "bo" { "cy" } else { "bo" },
        it.head().clone(),
    );
    it.approvals.push(Approval { by, head, at });
}

pub(super) fn wait(_: &mut World) {}

pub(super) fn has_merged_a_revert(world: &mut World) -> bool {
    let mut reverts = world.hub.prs.values().filter(|pr| pr.is_landbots_revert());
    reverts.any(|pr| pr.merged_by().is_some_and(|who| who.as_str() == LANDBOT))
}

pub(super) fn has_a_revert_open(world: &mut World) -> bool {
    (world.hub.prs.values()).any(|pr| pr.is_landbots_revert() && pr.is_open())
}

pub(super) fn revert_as_a_person(world: &mut World, change: &str) {
    let landed = &world.hub.prs[&pr(change)].landed[0];
    let (repo, tree, message) = world.revert_of(landed).expect("no conflict");
    let revert = world.pr_with(repo, tree, MAINTAINER, &message);
    merge(world, &revert);
}
