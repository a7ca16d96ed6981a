//! What seeds once found wrong, written out so that it outlasts any change to what a seed plays.

use landbot_core::{PrRef, Span, policy::Mode};

use crate::{
    Report,
    world::{
        World,
        code::{Error, Repo, Tree},
        hub::{Approval, MAINTAINER},
        lab::{Builder, Run, Verdict},
        orders::Ask,
        people::merge,
    },
};

/// After each step the builders report, and landbot takes a turn.
pub(crate) type Script = &'static [fn(&mut World)];

const SCRIPTS: &[(&str, Mode, Script)] = &[
    (
        "a queued revert stays held when it makes way for a person's",
        Mode::Merge,
        &[
            |world| {
                world.failing = &["WRITE merge"];
                break_main(world);
            },
            |world| {
                world.failing = &[];
                world.order(Ask::Hold(20), &pr("acme/app#2"), MAINTAINER);
                world.pr_with(Repo::App, Tree::first(Repo::App), "cy", "Revert it");
            },
        ],
    ),
    (
        "a later commit's error does not confirm that of a stale build directory",
        Mode::Merge,
        &[frame_a_change, |world| change_app(world, &[(1, Some(9))])],
    ),
    (
        "a stale build directory does not show that a fix has failed",
        Mode::Merge,
        &[|world| {
            break_main(world);
            world.pass(world.now + Span::seconds(400));
            change_for_a_stale_build(world, 3, Repo::App.uses().start, 9);
        }],
    ),
    (
        "a revert is not merged for the same words at another commit's line",
        Mode::Merge,
        &[
            |world| {
                change_app(world, &[(0, Some(9))]);
                world.order(Ask::Hold(20), &pr("acme/app#2"), MAINTAINER);
            },
            |world| change_app(world, &[(17, None), (16, Some(1))]),
        ],
    ),
    (
        "a revert whose answer was lost counts towards the cap",
        Mode::Open,
        &[
            |world| {
                world.failing = &["answer to open", "find the pull"];
                break_main(world);
            },
            |world| world.failing = &[],
            |world| change_app(world, &[(12, Some(8))]),
        ],
    ),
    (
        "an incident ends though its revert came right after a force-push",
        Mode::Open,
        &[
            break_main,
            |world| {
                world.close_pr(&pr("acme/app#3"), MAINTAINER);
                change_app(world, &[(12, Some(1))]);
            },
            |world| {
                world.rewrite_main(Repo::App);
                change_app(world, &[(Repo::App.uses().start, None)]);
            },
        ],
    ),
    (
        "a revert is right once a force-push has dropped the fix",
        Mode::Open,
        &[|world| {
            break_main(world);
            world.pass(world.now + Span::seconds(60));
            change_app(world, &[(3, Some(9))]);
            world.pass(world.now + Span::seconds(400));
            world.rewrite_main(Repo::App);
        }],
    ),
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
        "a reapply that is tried again does not undo a revert that was force-pushed away",
        Mode::Merge,
        &[
            |world| {
                world.failing = &["find no pull from landbot/reapply"];
                break_main(world);
            },
            |world| {
                world.failing = &[];
                world.rewrite_main(Repo::App);
                change_app(world, &[(12, Some(1))]);
                change_app(world, &[(Repo::App.uses().start, None)]);
            },
        ],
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
        &[land_a_pair_and_cancel, |world| world.failing = &[]],
    ),
];

pub fn play_all() -> impl Iterator<Item = (&'static str, Report)> {
    SCRIPTS.iter().map(|&(name, mode, script)| {
        let mut world = World::new(0);
        world.setup.mode = mode;
        world.setup.builders = vec![Builder::Clean, Builder::Incremental, Builder::Suite];
        world.setup.most_opened = 1;
        (name, crate::run(world, script))
    })
}

fn pr(name: &str) -> PrRef {
    name.parse().expect("a valid name")
}

/// Lands a pull request that gives each of these lines another name.
fn change_app(world: &mut World, names: &[(usize, Option<u32>)]) {
    let mut tree = world.tip_tree(Repo::App);
    for &(at, name) in names {
        tree.0[at].name = name;
    }
    let pr = world.pr_with(Repo::App, tree, "bo", &format!("Change {names:?}"));
    merge(world, &pr);
}

/// As acme/app#2.
fn break_main(world: &mut World) {
    change_app(world, &[(Repo::App.uses().start, Some(9))]);
}

/// Only the incremental builder gets to a sound change, and shows an error on its line.
fn frame_a_change(world: &mut World) {
    change_for_a_stale_build(world, 10, 10, 2);
}

/// Gives line `changed` the name. Only the incremental builder builds that, and misses the name at line `at`.
fn change_for_a_stale_build(world: &mut World, changed: usize, at: usize, name: u32) {
    let repo = Repo::App;
    let builders = std::mem::take(&mut world.setup.builders);
    change_app(world, &[(changed, Some(name))]);
    world.setup.builders = builders;
    let finished = world.second() + Span::seconds(60);
    world.runs.push(Run {
        builder: Builder::Incremental,
        app: world.hub.tip(repo).clone(),
        tests: None,
        started: world.second(),
        finished,
        listed: finished,
        verdict: Verdict::Phantom(Error { repo, at, name }),
    });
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
    world.failing = &["comments of acme/tests"];
}
