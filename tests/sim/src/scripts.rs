//! What seeds once found wrong, written out so that it outlasts any change to what a seed plays.

use landbot_core::{PrRef, Span, policy::Mode};

use crate::{
    Report,
    world::{
        World,
        code::Repo,
        hub::{Approval, MAINTAINER},
        lab::Builder,
        orders::Ask,
        people::merge,
    },
};

/// After each step the builders report, and landbot takes a turn.
pub(crate) type Script = &'static [fn(&mut World)];

const SCRIPTS: [(&str, Mode, Script); 6] = [
    (
        "a test is not reverted for a later rename in the app",
        Mode::Open,
        &[use_and_rename],
    ),
    (
        "a reversal ends though its merged revert was force-pushed away",
        Mode::Merge,
        &[break_main, |world| {
            world.rewrite_main(Repo::App);
        }],
    ),
    (
        "an incident ends though its red commit was force-pushed away",
        Mode::Comment,
        &[break_main, |world| {
            world.rewrite_main(Repo::App);
        }],
    ),
    (
        "a revert of a revert does not double the reapply",
        Mode::Merge,
        &[break_main, |world| {
            world.order(Ask::Revert, &pr("acme/app#3"), MAINTAINER)
        }],
    ),
    (
        "a reapply does not double the revert of a revert",
        Mode::Open,
        &[break_main, |world| {
            merge(world, &pr("acme/app#3"));
            world.order(Ask::Revert, &pr("acme/app#3"), MAINTAINER);
        }],
    ),
    (
        "a cancel is not overtaken by an earlier land in another repository",
        Mode::Observe,
        &[land_a_pair_and_cancel, |world| world.unlisted = None],
    ),
];

pub fn play_all() -> impl Iterator<Item = (&'static str, Report)> {
    SCRIPTS.into_iter().map(|(name, mode, script)| {
        let mut world = World::new(0);
        world.setup.mode = mode;
        world.setup.builders = vec![Builder::Clean, Builder::Suite];
        (name, crate::run(world, script))
    })
}

fn pr(name: &str) -> PrRef {
    name.parse().expect("a valid name")
}

/// As acme/app#2.
fn break_main(world: &mut World) {
    let mut tree = world.tip_tree(Repo::App);
    let line = &mut tree.0[Repo::App.uses().start];
    (line.name, line.number) = (Some(9), 1);
    let pr = world.pr_with(Repo::App, tree, "bo", "Use a name that is not there");
    merge(world, &pr);
}

fn use_and_rename(world: &mut World) {
    for (repo, at, name) in [(Repo::Tests, 13, 3), (Repo::App, 2, 9)] {
        let mut tree = world.tip_tree(repo);
        tree.0[at].name = Some(name);
        world.put_on_main(repo, tree, format!("Change {repo:?}"));
        world.pass(world.now + Span::seconds(30));
    }
}

fn land_a_pair_and_cancel(world: &mut World) {
    world.propose_pair();
    let (first, at) = (pr("acme/app#2"), world.second());
    let it = world.pr_mut(&first);
    let (by, head) = (
        if it.author == "bo" { "cy" } else { "bo" },
        it.head().clone(),
    );
    it.approvals.push(Approval { by, head, at });
    for (ask, on) in [(Ask::Land, pr("acme/tests#3")), (Ask::Cancel, first)] {
        world.pass(world.now + Span::seconds(10));
        world.order(ask, &on, MAINTAINER);
    }
    world.unlisted = Some(Repo::Tests);
}
