//! Who changed the files that have changed with a test before.

use std::collections::{BTreeMap, BTreeSet};

use super::{Candidate, Signal, Subject, is_product, scaled, weight};
use crate::{
    Commit, EvidenceKind, paths,
    timeline::{Result, Timeline},
};

/// How many commits before the range are searched, and how many are read for one path.
const DEPTH: usize = 3000;
const MOST_COMMITS: usize = 50;
/// A commit of more files is a sweep, and says nothing of what belongs together.
const MOST_FILES: usize = 50;
/// A directory with fewer commits is judged by its parent. Some suites have one for each test.
const FEWEST_COMMITS: usize = 5;

/// The files of the product that one earlier commit changed.
type Files<'a> = Vec<&'a str>;

pub fn signals(
    subjects: &[Subject],
    candidates: &[Candidate],
    timelines: &[Timeline],
) -> Result<Vec<Signal>> {
    let mut signals = Vec::new();
    for (repo, timeline) in timelines.iter().enumerate() {
        let sources = subjects.iter().filter_map(|it| it.source.as_ref());
        let tests = Vec::from_iter(
            sources
                .filter(|it| it.repo == repo)
                .map(|it| it.path.as_str()),
        );
        if tests.is_empty() || timeline.steps.is_empty() {
            continue;
        }
        let watched = tests
            .iter()
            .flat_map(|path| directories(path).chain([*path]));
        let watched = Vec::from_iter(BTreeSet::from_iter(watched));
        let range = timeline.range;
        let past = range
            .history
            .changes_to(&range.good, &watched, DEPTH, MOST_COMMITS)?;
        let own = Vec::from_iter(
            candidates
                .iter()
                .enumerate()
                .filter(|(_, it)| it.repo == repo),
        );
        for test in tests {
            signals.extend(with_test(test, &changed_with(test, &past), &own));
            let mut histories = directories(test).map(|it| (it, changed_with(it, &past)));
            let (inner, outer) = (histories.next(), histories.next());
            let is_enough =
                |(_, past): &(_, Vec<_>)| outer.is_none() || past.len() >= FEWEST_COMMITS;
            if let Some((directory, past)) = inner.filter(is_enough).or(outer) {
                signals.extend(with_directory(directory, &past, &own));
            }
        }
    }
    Ok(signals)
}

/// A file's directory and the one above it, but never the root.
fn directories(path: &str) -> impl Iterator<Item = &str> {
    paths::ancestors(path).take(2).filter(|it| !it.is_empty())
}

/// The newest commits that changed both the product and the file or directory at `path`.
fn changed_with<'a>(path: &str, past: &'a [Commit]) -> Vec<Files<'a>> {
    let is_within = |it: &str| {
        it.strip_prefix(path)
            .is_some_and(|it| it.is_empty() || it.starts_with('/'))
    };
    let commits = past
        .iter()
        .filter(|it| it.changes.iter().any(|it| is_within(&it.path)));
    let commits = commits
        .take(MOST_COMMITS)
        .filter(|it| it.changes.len() <= MOST_FILES);
    let files = commits.map(|commit| {
        let paths = commit.changes.iter().map(|it| it.path.as_str());
        Vec::from_iter(paths.filter(|it| is_product(it) && *it != path))
    });
    files.filter(|it| !it.is_empty()).collect()
}

/// A file counts for less the more files changed with it, then or now, and the more commits change it.
fn with_test(test: &str, past: &[Files], candidates: &[(usize, &Candidate)]) -> Vec<Signal> {
    let mut ties: BTreeMap<&str, (f64, usize)> = BTreeMap::new();
    for files in past {
        for file in files {
            let (strength, count) = ties.entry(file).or_default();
            *strength += (files.len() as f64).sqrt().recip();
            *count += 1;
        }
    }
    for (file, (strength, _)) in &mut ties {
        let changers = candidates
            .iter()
            .filter(|(_, it)| it.step.change(file).is_some());
        *strength /= changers.count().max(1) as f64;
    }
    let tied = candidates.iter().filter_map(|(index, candidate)| {
        let own = candidate
            .product
            .iter()
            .filter_map(|it| ties.get_key_value(it.path.as_str()));
        let total: f64 = own.clone().map(|(_, (strength, _))| strength).sum();
        let (file, (_, count)) = own.max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        let text = format!(
            "It changed `{file}`, which has changed together with the test before: in {} that changed both code and `{test}`.",
            share(*count, past.len())
        );
        let breadth = (candidate.product.len() as f64).sqrt();
        Some((*index, (total / breadth).sqrt(), text))
    });
    weighed(tied.collect(), 1.0, weight::WITH_TEST)
}

/// A commit is judged by the mean of its files, so that a sweep gains nothing by its breadth.
fn with_directory(
    directory: &str,
    past: &[Files],
    candidates: &[(usize, &Candidate)],
) -> Vec<Signal> {
    let mut ties: BTreeMap<&str, (f64, usize)> = BTreeMap::new();
    for files in past {
        let directories = BTreeSet::from_iter(files.iter().map(|it| paths::directory(it)));
        for other in &directories {
            let (strength, count) = ties.entry(other).or_default();
            *strength += (directories.len() as f64).recip();
            *count += 1;
        }
    }
    let tied = candidates.iter().filter_map(|(index, candidate)| {
        let own = candidate
            .product
            .iter()
            .filter_map(|it| ties.get_key_value(paths::directory(&it.path)));
        let total: f64 = own.clone().map(|(_, (strength, _))| strength).sum();
        let (other, (_, count)) = own.max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        let other = if other.is_empty() { "." } else { other };
        let text = format!(
            "It changed a file in `{other}/`, which has changed together with these tests before: in {} that changed both code and `{directory}/`.",
            share(*count, past.len())
        );
        Some((
            *index,
            (total / candidate.product.len() as f64).sqrt(),
            text,
        ))
    });
    // One earlier commit is too little for all of the weight.
    weighed(tied.collect(), 1.5, weight::WITH_DIRECTORY)
}

/// The strongest tie gets all of `weight` if it reaches `full`, and the others their part of it.
fn weighed(ties: Vec<(usize, f64, String)>, full: f64, weight: f64) -> Vec<Signal> {
    let parts = scaled(ties.iter().map(|it| it.1).collect(), full);
    let signals = ties.into_iter().zip(parts).map(|((index, _, text), part)| {
        Signal::new(index, weight * part, EvidenceKind::ChangedTogether, text)
    });
    signals.collect()
}

fn share(count: usize, commits: usize) -> String {
    match commits {
        1 => "the last commit".to_owned(),
        _ => format!("{count} of the last {commits} commits"),
    }
}
