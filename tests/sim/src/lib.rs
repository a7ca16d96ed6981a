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

/// How often each kind of thing happened.
pub type Counts = BTreeMap<&'static str, u64>;

/// A run of many seeds in which one of these never happened has shown too little.
const EXPECTED: [&str; 23] = [
    "answers to writes lost",
    "builds out of order",
    "commands",
    "comments edited",
    "comments made",
    "crashes",
    "expired tokens and outages",
    "fixes by people",
    "flaky builds",
    "merges by command",
    "merges of approved reapplies",
    "merges of its own reverts",
    "pull requests withdrawn",
    "pushes to pull requests",
    "reads that failed",
    "reapplies opened",
    "reverts by people",
    "reverts opened",
    "rewrites of main",
    "webhooks lost",
    "webhooks repeated",
    "writes that failed",
    "writes to the database that failed",
];

#[derive(Debug, PartialEq)]
pub struct Report {
    /// The first invariant that was broken.
    pub violation: Option<String>,
    pub counts: Counts,
    pub trace: Vec<String>,
}

/// The same seed gives the same report.
pub fn play(seed: u64) -> Report {
    run(world::World::new(seed), &[])
}

fn run(world: world::World, script: scripts::Script) -> Report {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().build().expect("a runtime");
    runtime
        .block_on(driver::play(world, script))
        .expect("a database in memory")
}

/// The sum of many seeds.
#[derive(Default)]
pub struct Summary {
    pub seeds: u64,
    pub violations: BTreeMap<u64, String>,
    pub counts: Counts,
}

impl Summary {
    /// Plays `seeds` on every core, and calls `progress` after each.
    pub fn of(seeds: Range<u64>, progress: impl Fn(u64, &Self) + Sync) -> Self {
        let (next, summary) = (AtomicU64::new(seeds.start), Mutex::new(Self::default()));
        let work = || {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for seed in taken.take_while(|seed| *seed < seeds.end) {
                let report = play(seed);
                let mut summary = summary.lock().expect("no panic under the lock");
                summary.seeds += 1;
                (summary.violations).extend(report.violation.map(|it| (seed, it)));
                for (what, count) in report.counts {
                    *summary.counts.entry(what).or_default() += count;
                }
                progress(seed, &summary);
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
        summary.into_inner().expect("no panic under the lock")
    }

    pub fn never_happened(&self) -> Vec<&'static str> {
        let expected = EXPECTED.into_iter();
        expected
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
