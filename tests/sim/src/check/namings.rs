//! Whom landbot named in a seed about tests. A wrong naming is counted, since chance alone must cause a few.

use landbot_core::{Sha, record::Place};

use crate::world::{World, code::Repo, hub::LANDBOT, suite::BROKEN};

pub const RIGHT: &str = "namings that were right";
pub const WRONG: &str = "namings that were wrong";
/// For each of a rebuilder, only re-runs, and neither: the counts of the breaks that were named, and that were not.
pub const BREAKS: [[&str; 2]; 3] = [
    [
        "breaks named, with a rebuilder",
        "breaks not named, with a rebuilder",
    ],
    [
        "breaks named, with only re-runs",
        "breaks not named, with only re-runs",
    ],
    [
        "breaks named, with neither",
        "breaks not named, with neither",
    ],
];

/// Fewer than this share of the namings may be wrong.
const GOAL: f64 = 0.001;
/// So many namings measure the rate well enough for it to be held to the goal as it is.
const ENOUGH: u64 = 5_000;
/// How often a shorter run may fail by bad luck, if landbot just meets the goal.
const BAD_LUCK: f64 = 0.01;

/// Whether `wrong` namings of `all` miss the goal. In a short run a single one is over it, and shows nothing.
pub fn are_too_many(wrong: u64, all: u64) -> bool {
    if all >= ENOUGH {
        return wrong as f64 >= GOAL * all as f64;
    }
    // The binomial odds of exactly 0, 1, 2 and so on.
    let (mut exactly, mut fewer) = ((1.0 - GOAL).powf(all as f64), 0.0);
    for count in 0..wrong {
        fewer += exactly;
        exactly *= (all - count) as f64 / (count + 1) as f64 * GOAL / (1.0 - GOAL);
    }
    1.0 - fewer < BAD_LUCK
}

fn is_named(world: &World, sha: &Sha) -> bool {
    let place = Place::of(
        &Repo::App.name().commit(sha),
        world.hub.pr_of(sha).map(|it| &it.pr),
    );
    world.asks_to_revert(sha).next().is_none()
        && (world.comments.iter()).any(|it| it.place == place && it.name().starts_with("blamed:"))
}

/// Whether a person mended one of the tests that `sha` broke.
fn is_overtaken(world: &World, sha: &Sha) -> bool {
    let (commits, broken) = (&world.commits, world.tests_broken_by(sha));
    let mut later = commits.after(sha, world.hub.tip(Repo::App)).into_iter();
    let fix = later.find(|it| {
        broken
            .iter()
            .any(|test| world.suite.rate(&commits[*it].tree, *test) < BROKEN)
    });
    fix.is_some_and(|it| commits[it].author != LANDBOT)
}

pub fn count(world: &mut World) {
    let [named, missed] = match world.setup.tests {
        Some(it) if it.rebuilds => BREAKS[0],
        Some(it) if it.reruns => BREAKS[1],
        _ => BREAKS[2],
    };
    let mut counts = Vec::new();
    for sha in world.commits.ancestry(world.hub.tip(Repo::App)) {
        let names: &[&str] = match (is_named(world, sha), !world.tests_broken_by(sha).is_empty()) {
            (true, true) => &[RIGHT, named],
            (true, false) => &[WRONG],
            (false, true) if is_overtaken(world, sha) => {
                &["breaks that people mended before a naming"]
            }
            (false, true) => &[missed],
            (false, false) => &[],
        };
        counts.extend(names.iter().map(|name| (sha.clone(), *name)));
    }
    for (sha, name) in counts {
        world.log(format!("{sha:?} is among the {name}"));
        world.count(name);
    }
}
