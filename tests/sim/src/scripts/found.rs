//! What seeds once found wrong, written out so that it outlasts any change to what a seed plays.

use landbot_core::{Span, policy::Mode};

use super::{Script, steps::*};
use crate::world::{
    checks::Job,
    code::{Repo, Tree},
    hub::{LANDBOT, MAINTAINER, STRANGER},
    orders::Ask,
    people::merge,
};

pub(super) const SCRIPTS: &[Script] = &[
    Script::new(
        "the revert that people ask for in a seed is opened",
        Mode::Open,
        &[
            |world| change_app(world, &[(3, Some(8))]),
            |world| world.order(Ask::Revert, &pr("acme/app#2"), MAINTAINER),
        ],
    )
    .expecting(has_a_revert_open),
    Script::new(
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
    Script::new(
        "a later commit's error does not confirm that of a stale build directory",
        Mode::Merge,
        &[frame_a_change, |world| change_app(world, &[(1, Some(9))])],
    ),
    Script::new(
        "a stale build directory does not show that a fix has failed",
        Mode::Merge,
        &[|world| {
            break_main(world);
            world.pass(world.now + Span::seconds(400));
            change_for_a_stale_build(world, 3, Repo::App.uses().start, 9);
        }],
    ),
    Script::new(
        "a revert is not merged for the same words at another commit's line",
        Mode::Merge,
        &[
            |world| {
                change_app(world, &[(0, Some(9))]);
                world.order(Ask::Hold(20), &pr("acme/app#2"), MAINTAINER);
            },
            |world| change_app(world, &[(17, Some(9)), (16, Some(1))]),
        ],
    ),
    Script::new(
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
    )
    .with(|setup| setup.most_opened = 1),
    Script::new(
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
    Script::new(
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
    Script::new(
        "a test is not reverted for a later rename in the app",
        Mode::Open,
        &[use_and_rename],
    ),
    Script::new(
        "a reversal ends though its merged revert was force-pushed away",
        Mode::Merge,
        &[break_main, |world| {
            world.rewrite_main(Repo::App);
        }],
    ),
    Script::new(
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
    Script::new(
        "an incident ends though its red commit was force-pushed away",
        Mode::Comment,
        &[break_main, |world| {
            world.rewrite_main(Repo::App);
        }],
    ),
    Script::new(
        "a revert of a revert does not double the reapply",
        Mode::Merge,
        &[break_main, |world| {
            world.order(Ask::Revert, &pr("acme/app#3"), MAINTAINER)
        }],
    ),
    Script::new(
        "a reapply does not double the revert of a revert",
        Mode::Open,
        &[break_main, |world| {
            merge(world, &pr("acme/app#3"));
            world.order(Ask::Revert, &pr("acme/app#3"), MAINTAINER);
        }],
    ),
    Script::new(
        "a draft reapply that nobody touches is closed in the end",
        Mode::Open,
        &[
            break_main,
            |world| {
                merge(world, &pr("acme/app#3"));
            },
            wait,
            wait,
        ],
    )
    .pausing(Span::hours(30))
    .expecting(|world| world.hub.prs[&pr("acme/app#4")].closed_by == Some(LANDBOT)),
    Script::new(
        "a revert is not merged if it brings back an error that its change had mended",
        Mode::Merge,
        &[
            |world| {
                break_main(world);
                world.order(Ask::Hold(60), &pr("acme/app#2"), MAINTAINER);
            },
            |world| change_app_as(world, "cy", &[(Repo::App.uses().start, Some(8))]),
            wait,
            wait,
        ],
    )
    .with(|setup| setup.jobs = vec![Job::Build])
    .expecting(|world| !has_merged_a_revert(world)),
    Script::new(
        "a reapply is not reverted from under a commit that uses what its original added",
        Mode::Merge,
        &[
            |world| {
                unbuilt(world, |world| {
                    change_app(world, &[(3, Some(8)), (6, Some(9))]);
                    change_app_as(world, "cy", &[(12, Some(8))]);
                    revert_as_a_person(world, "acme/app#2");
                });
                revert_as_a_person(world, "acme/app#4");
            },
            wait,
        ],
    )
    .expecting(|world| !has_merged_a_revert(world)),
    Script::new(
        "a cancel is not overtaken by an earlier land in another repository",
        Mode::Observe,
        &[land_a_pair_and_cancel, |world| world.failing = &[]],
    ),
    Script::new(
        "a draft reapply does not double a stranger's",
        Mode::Open,
        &[break_main, |world| {
            merge(world, &pr("acme/app#3"));
            let revert = world.revert_of(world.hub.tip(Repo::App));
            let (repo, tree, message) = revert.expect("no conflict");
            world.pr_with(repo, tree, STRANGER, &message);
        }],
    ),
    Script::new(
        "a landing goes on once a force-push has dropped the revert of its dependency",
        Mode::Open,
        &[
            |world| {
                let (first, second) = world.open_pair().expect("the header has room");
                merge(world, &first);
                revert_as_a_person(world, "acme/app#2");
                approve(world, &second);
                world.pass(world.now + Span::seconds(10));
                world.order(Ask::Land, &second, MAINTAINER);
            },
            |world| {
                world.rewrite_main(Repo::App);
            },
            wait,
        ],
    )
    .expecting(|world| world.hub.prs[&pr("acme/tests#3")].landed_as().is_some()),
    Script::new(
        "a revert that a committer lands does not bring back what a force-push has dropped",
        Mode::Open,
        &[
            |world| {
                break_main(world);
                change_app_as(world, "cy", &[(17, Some(2))]);
            },
            |world| {
                world.rewrite_main(Repo::App);
                world.order(Ask::Land, &pr("acme/app#4"), MAINTAINER);
            },
            wait,
        ],
    )
    .expecting(has_a_revert_open),
    Script::new(
        "a second error that came with a first is traced while the first stays",
        Mode::Open,
        &[
            |world| {
                unbuilt(world, break_main);
                change_app_as(world, "cy", &[(12, Some(8))]);
            },
            wait,
        ],
    )
    .expecting(|world| {
        world
            .hub
            .prs
            .values()
            .filter(|it| it.is_landbots_revert())
            .count()
            == 2
    }),
];
