//! What landbot promises about unasked merges, each in its plainest case.

use landbot_core::{Span, policy::Mode};

use super::{Script, steps::*};
use crate::world::{
    World,
    checks::Job,
    code::{Error, PARTS, Repo, listing_of},
    hub::{COMMITTERS, MAINTAINER},
    lab::{Builder, Verdict},
    orders::Ask,
    people::merge,
};

/// Main breaks, and then takes a commit at each step.
const BUSY_MAIN: [fn(&mut World); 24] = {
    let mut steps: [fn(&mut World); 24] = [keep_main_busy; 24];
    steps[0] = |world| {
        world.setup.build_time = 1790..1800;
        break_main(world);
    };
    steps
};

pub(super) const SCRIPTS: &[Script] = &[
    Script::new(
        "a revert merges on a main that takes a commit every five minutes, with builds of half an hour",
        Mode::Merge,
        &BUSY_MAIN,)
    .with(|setup| (setup.builders, setup.jobs) = (vec![Builder::Clean], vec![Job::Build]))
    .pausing(Span::seconds(300))
    .expecting(has_merged_a_revert),
    Script::new(
        "a revert waits for the build of a fix in a build file",
        Mode::Merge,
        &[|world| {
            forget_a_part(world);
            let fix = [(listing_of(PARTS.start), Some(0))];
            unbuilt(world, |world| change_app_as(world, "cy", &fix));
        }],
    )
    .expecting(|world| !has_merged_a_revert(world)),
    Script::new(
        "a revert whose check shows that it does not build is not merged",
        Mode::Merge,
        &[break_what_is_then_used, wait, wait],
    )
    .with(|setup| setup.jobs = vec![Job::Build])
    .expecting(has_a_revert_open),
    Script::new(
        "with no checks, a revert of what a later commit uses is not merged",
        Mode::Merge,
        &[break_what_is_then_used, wait],
    )
    .expecting(has_a_revert_open),
    Script::new(
        "a revert is not merged on a check from before a commit that uses what it removes",
        Mode::Merge,
        &[
            |world| {
                world.failing = &["WRITE merge"];
                change_app(world, &[(3, Some(8)), (6, Some(9))]);
            },
            |world| change_app_as(world, "cy", &[(12, Some(8))]),
            |world| world.failing = &[], ], ) .with(|setup| setup.jobs = vec![Job::Build])
    .expecting(has_a_revert_open),
    Script::new(
        "a revert is not merged if its change mended an older error in a build file",
        Mode::Merge,
        &[
            |world| {
                forget_a_part(world);
                world.order(Ask::Hold(20), &pr("acme/app#2"), MAINTAINER);
            },
            list_the_part_with_a_typo,
            wait,
        ],
    )
    .expecting(|world| !has_merged_a_revert(world)),
    Script::new(
        "a revert is not merged if its change mended an error that no build has shown",
        Mode::Merge,
        &[
            |world| {
                unbuilt(world, forget_a_part);
                list_the_part_with_a_typo(world);
            },
            wait,
        ],
    )
    .expecting(has_a_revert_open),
    Script::new(
        "one red build merges no revert",
        Mode::Merge,
        &[
            |world| {
                unbuilt(world, |world| change_app(world, &[(10, Some(2))]));
                let error = Error::undeclared(Repo::App, 10, 2);
                report(world, Builder::Suite, Verdict::Phantom(error));
            },
            wait,
        ],
    )
    .expecting(has_a_revert_open),
    Script::new(
        "a green run that skipped the build withdraws no revert",
        Mode::Open,
        &[break_main, |world| {
            unbuilt(world, |world| change_app_as(world, "cy", &[(12, Some(1))]));
            report(world, Builder::Clean, Verdict::Skipped);
        }],
    )
    .with(|setup| setup.builders = vec![Builder::Clean])
    .expecting(has_a_revert_open),
    Script::new(
        "a green run that skipped the build passes no soak",
        Mode::Observe,
        &[|world| {
            let (first, second) = world.open_pair().expect("the header has room");
            unbuilt(world, |world| { merge(world, &first); });
            approve(world, &second);
            world.pass(world.now + Span::seconds(10));
            world.order(Ask::Land, &second, MAINTAINER);
            report(world, Builder::Clean, Verdict::Skipped);
        }],
    )
    .expecting(|world| world.hub.prs[&pr("acme/tests#3")].is_open()),
    Script::new(
        "a lookalike of a reverted change unblocks and closes nothing",
        Mode::Open,
        &[
            |world| {
                let (first, second) = world.open_pair().expect("the header has room");
                merge(world, &first);
                let (repo, tree, message) = world.revert_of(world.hub.tip(Repo::App)).expect("no conflict");
                world.put_on_main(repo, tree, message);
                approve(world, &second);
                world.pass(world.now + Span::seconds(10));
                world.order(Ask::Land, &second, MAINTAINER);
            },
            |world| {
                let original = world.hub.prs[&pr("acme/app#2")].landed[0].clone();
                let lookalike = world.open_lookalike(&original).expect("it builds");
                merge(world, &lookalike);
            },
        ],
    )
    .expecting(|world| world.hub.prs[&pr("acme/tests#3")].is_open()),
    Script::new(
        "a pull request that landed as three commits is reverted whole",
        Mode::Merge,
        &[|world| {
            world.land_series(&[6, 8, 12], 8);
        }],
    )
    .expecting(has_merged_a_revert),
];

/// A typo comes with a new name, which a second commit uses in another file.
fn break_what_is_then_used(world: &mut World) {
    change_app(world, &[(3, Some(8)), (6, Some(9))]);
    change_app_as(world, "cy", &[(12, Some(8))]);
}

/// A new source is used and not built.
fn forget_a_part(world: &mut World) {
    change_app(world, &[(3, Some(9)), (PARTS.start, Some(9)), (6, Some(9))]);
}

fn list_the_part_with_a_typo(world: &mut World) {
    let lines = [(listing_of(PARTS.start), Some(0)), (12, Some(8))];
    change_app_as(world, "cy", &lines);
}

/// The committers take turns at another file. The builder takes the tip whenever it is free.
fn keep_main_busy(world: &mut World) {
    let turn = world.hub.pushes[Repo::App as usize].len();
    let (author, name) = (COMMITTERS[turn % 3], Some(turn as u32 % 2 + 1));
    unbuilt(world, |world| {
        change_app_as(world, author, &[(12 + turn % 5, name)])
    });
    if (world.runs.iter()).all(|run| run.finished <= world.now + Span::seconds(60)) {
        world.request_builds();
    }
}
