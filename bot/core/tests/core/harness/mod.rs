//! Plays the text scenarios in `scenarios/` against the core, with no process, network or database.
//! `scenarios/README.md` describes the steps.

mod answers;
mod bot;
mod builders;
mod changes;
mod comments;
mod compiler;
mod diffs;
mod expectations;
mod forge;
mod repository;
mod script;
mod stage;
mod steps;
mod transcript;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use self::{script::Scenario, stage::Stage};

pub fn directory(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/core/{name}"))
}

/// Returns a report of the step that failed, if one did.
fn play(scenario: &Scenario, openings: &BTreeMap<String, Scenario>) -> Option<String> {
    let mut stage = Stage::new(openings);
    let panic = catch_unwind(AssertUnwindSafe(|| {
        stage.give("start");
        stage.play(&scenario.steps);
    }))
    .err()?;
    let why = (panic.downcast_ref::<String>().map(String::as_str))
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or("the snapshot differs; UPDATE_EXPECT=1 rewrites it");
    let why = format!("== {}\n{}\n{why}\n", scenario.name, stage.trail.join("\n"));
    println!("{why}\n{}", transcript::for_failure(&stage));
    Some(why)
}

/// A report of each scenario that failed. They are played once, for whichever test asks first.
pub static FAILURES: LazyLock<Vec<String>> = LazyLock::new(play_all);

#[test]
fn scenarios() {
    let (count, reports) = (FAILURES.len(), FAILURES.join("\n"));
    assert!(count == 0, "{count} scenarios failed:\n\n{reports}");
}

/// With `SCENARIO` set, plays only those whose name or file contains it.
fn play_all() -> Vec<String> {
    let wanted = std::env::var("SCENARIO").unwrap_or_default();
    let files = std::fs::read_dir(directory("scenarios")).unwrap();
    let mut files: Vec<PathBuf> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "txt"));
    files.sort();

    let all = files.iter().flat_map(|path| script::read(path));
    let (openings, mut scenarios): (Vec<_>, Vec<_>) = all.partition(|it| it.file == "given.txt");
    let openings = (openings.into_iter().map(|it| (it.name.clone(), it))).collect();
    scenarios.retain(|it| it.name.contains(&wanted) || it.file.contains(&wanted));
    assert!(!scenarios.is_empty(), "no scenario matches {wanted:?}");

    (scenarios.iter())
        .filter_map(|scenario| play(scenario, &openings))
        .collect()
}
