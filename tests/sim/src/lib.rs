//! A seeded simulation of landbot's real engine and store in a world that keeps going wrong.

mod check;
mod database;
mod driver;
mod outside;
pub mod scripts;
mod setup;
mod world;

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use check::namings;

/// How often each kind of thing happened.
pub type Counts = BTreeMap<&'static str, u64>;

/// A run of many seeds in which one of these never happened has shown too little.
const EXPECTED: [&str; 36] = [
    "answers to writes lost",
    "breakage done: it lacks proof, and asked a committer",
    "breakage done: it merged the revert",
    "builds out of order",
    "checks failed",
    "checks passed",
    "commands",
    "comments edited",
    "comments made",
    "commits that build on a culprit",
    "crashes",
    "errors that the sources do not have",
    "expired tokens and outages",
    "fixes by people",
    "fixes in build files",
    "fixes that break something else",
    "flaky builds",
    "green runs that prove nothing",
    "lookalikes of reverted changes",
    "merges by command",
    "merges of approved reapplies",
    "merges of its own reverts",
    "polls that met an edited command",
    "pull requests that land as several commits",
    "pull requests withdrawn",
    "pushes to pull requests",
    "reads that failed",
    "reapplies by people",
    "reapplies opened",
    "reverts by people",
    "reverts opened",
    "rewrites of main",
    "webhooks lost",
    "webhooks repeated",
    "writes that failed",
    "writes to the database that failed",
];

const EXPECTED_OF_TESTS: [&str; 8] = [
    "crashes",
    "flakes",
    "merges of its own reverts",
    "re-runs",
    "rebuilds",
    "tests that turn flaky",
    namings::BREAKS[0][0],
    namings::BREAKS[2][0],
];

/// The least share of each duty that must be done rather than excused.
const LEAST_DONE_PERCENT: u64 = 30;

#[derive(Debug, PartialEq)]
pub struct Report {
    /// The first invariant that was broken.
    pub violation: Option<String>,
    pub counts: Counts,
    pub trace: Vec<String>,
}

/// What goes wrong in a seed.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Theme {
    /// Builds break, and people land, revert and meddle
    #[default]
    Builds,
    /// Tests break, flake and turn flaky
    Tests,
}

/// The same seed gives the same report.
pub fn play(theme: Theme, seed: u64) -> Report {
    let mut world = world::World::new(seed);
    if theme == Theme::Tests {
        world.setup.add_tests(&mut world.dice);
    }
    run(world, None)
}

fn run(world: world::World, script: Option<&scripts::Script>) -> Report {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().build().expect("a runtime");
    runtime
        .block_on(driver::play(world, script))
        .expect("a database in memory")
}

/// The sum of many seeds.
#[derive(Default)]
pub struct Summary {
    pub theme: Theme,
    pub seeds: u64,
    pub violations: BTreeMap<u64, String>,
    /// The seeds in which a commit was named for a test that it did not break.
    pub misnamed: Vec<u64>,
    pub counts: Counts,
}

impl Summary {
    /// Plays `seeds` on every core, and calls `progress` after each.
    pub fn of(theme: Theme, seeds: Range<u64>, progress: impl Fn(u64, &Self) + Sync) -> Self {
        let (next, summary) = (
            AtomicU64::new(seeds.start),
            Mutex::new(Self {
                theme,
                ..Self::default()
            }),
        );
        let work = || {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for seed in taken.take_while(|seed| *seed < seeds.end) {
                let report = play(theme, seed);
                let mut summary = summary.lock().expect("no panic under the lock");
                summary.seeds += 1;
                let misnamed = report.counts.contains_key(namings::WRONG).then_some(seed);
                summary.misnamed.extend(misnamed);
                (summary.violations).extend(report.violation.map(|it| (seed, it)));
                for (what, count) in report.counts {
                    *summary.counts.entry(what).or_default() += count;
                }
                progress(seed, &summary);
            }
        };
        thread::scope(|scope| {
            // A seed hands each query to a thread of SQLite's. That is cheapest within one core.
            let cores = core_affinity::get_core_ids().unwrap_or_default();
            for index in 0..thread::available_parallelism().map_or(1, usize::from) {
                let core = cores.get(index).copied();
                scope.spawn(move || {
                    core.map(core_affinity::set_for_current);
                    work();
                });
            }
        });
        summary.into_inner().expect("no panic under the lock")
    }

    /// The duties that were excused so often that the check of them shows little.
    pub fn rarely_reached(&self) -> Vec<&'static str> {
        let sum = |start: String| -> u64 {
            let counts = self
                .counts
                .iter()
                .filter(|(name, _)| name.starts_with(&start));
            counts.map(|(_, count)| count).sum()
        };
        let is_rare = |duty: &&str| {
            let (done, excused) = (sum(format!("{duty} done")), sum(format!("{duty} excused")));
            done * 100 < (done + excused) * LEAST_DONE_PERCENT || done * 4 < self.seeds
        };
        let duties = check::ending::DUTIES
            .into_iter()
            .filter(|_| self.theme == Theme::Builds);
        duties.filter(is_rare).collect()
    }

    fn count_of(&self, name: &str) -> u64 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    /// The percentage that the first of two counts is of both, if either happened.
    fn percent(&self, names: [&str; 2]) -> Option<f64> {
        let [part, rest] = names.map(|it| self.count_of(it) as f64);
        (part + rest > 0.0).then(|| 100.0 * part / (part + rest))
    }

    /// The percentage of the broken tests whose culprit was named, where there was a rebuilder.
    pub fn named_with_a_rebuilder(&self) -> Option<f64> {
        self.percent(namings::BREAKS[0])
    }

    fn has_misnamed_too_many(&self) -> bool {
        let [wrong, right] = [namings::WRONG, namings::RIGHT].map(|it| self.count_of(it));
        namings::are_too_many(wrong, wrong + right)
    }

    pub fn has_passed(&self) -> bool {
        self.violations.is_empty()
            && !self.has_misnamed_too_many()
            && self.never_happened().is_empty()
            && self.rarely_reached().is_empty()
    }

    pub fn never_happened(&self) -> Vec<&'static str> {
        let expected: &[&str] = match self.theme {
            Theme::Builds => &EXPECTED,
            Theme::Tests => &EXPECTED_OF_TESTS,
        };
        (expected.iter().copied())
            .filter(|it| !self.counts.contains_key(it))
            .collect()
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (what, count) in &self.counts {
            writeln!(f, "{count:>9} {what}")?;
        }
        for what in self.never_happened() {
            writeln!(f, "{:>9} {what}", "NO")?;
        }
        for duty in self.rarely_reached() {
            writeln!(f, "{:>9} {duty} done", "TOO FEW")?;
        }
        if self.has_misnamed_too_many() {
            writeln!(f, "{:>9} {}", "TOO MANY", namings::WRONG)?;
        }
        for names in [[namings::WRONG, namings::RIGHT]]
            .into_iter()
            .chain(namings::BREAKS)
        {
            if let Some(percent) = self.percent(names) {
                writeln!(f, "{percent:>8.2}% {}", names[0])?;
            }
        }
        for seed in &self.misnamed {
            writeln!(f, "seed {seed}: a wrong naming")?;
        }
        for (seed, violation) in &self.violations {
            writeln!(f, "seed {seed}: {violation}")?;
        }
        write!(
            f,
            "{} of {} seeds failed",
            self.violations.len(),
            self.seeds
        )
    }
}
