//! Counts the builds of the search for a flaky test's culprit, and how often it is right.

use fastrand::Rng;
use landbot_blame::{
    bisect::{Doubt, Outcome, Revision, Step, Trial},
    flake_search::FlakeSearch,
};

const COMMITS: usize = 32;
const RANGES: u32 = 10_000;
const RATES: [f64; 6] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3];
const REPEATS: u32 = 3;

/// A range whose test flakes. Its culprit is past the end if it has none.
struct Case {
    culprit: usize,
    rate: f64,
    rng: Rng,
    builds: u32,
}

impl Case {
    fn fails(&mut self, revision: Revision) -> bool {
        self.builds += 1;
        revision >= Revision::Commit(self.culprit) || self.rng.f64() < self.rate
    }

    /// Scores like those of blame on LLVM's history: the culprit is first in about seven ranges of
    /// ten, and in about one of seven nothing points to it.
    fn ranking(&mut self) -> Vec<f64> {
        const SIGNAL: f64 = 3.2;
        let has_evidence = self.rng.f64() > 0.15;
        let odds = (0..COMMITS).map(|index| {
            let noise = (0..12).map(|_| self.rng.f64()).sum::<f64>() - 6.0;
            (2.0 * (noise + SIGNAL * f64::from(has_evidence && index == self.culprit))).exp()
        });
        let odds = Vec::from_iter(odds);
        let total: f64 = odds.iter().sum();
        odds.iter().map(|it| (100.0 * it / total).round()).collect()
    }

    /// The chance that one step of the bisection goes wrong. The search is asked to be as sure.
    fn risk(&self) -> f64 {
        self.rate.powi(REPEATS as i32)
    }

    fn ranked_search(&mut self) -> bool {
        let scores = self.ranking();
        self.search(&scores)
    }

    fn search(&mut self, scores: &[f64]) -> bool {
        let search = FlakeSearch {
            scores,
            flake_rate: self.rate,
            risk: self.risk(),
        };
        let mut trials = Vec::new();
        loop {
            match search.plan(&trials) {
                Step::Build(revision) => {
                    let outcome = if self.fails(revision) {
                        Outcome::Fails
                    } else {
                        Outcome::Passes
                    };
                    trials.push(Trial { revision, outcome });
                }
                Step::Culprit(index) => return index == self.culprit,
                Step::Unsure(doubt) => {
                    return doubt == Doubt::NotReproduced && self.culprit == COMMITS;
                }
            }
        }
    }

    /// A step passes if any of its runs does, which is right more often than their majority.
    fn bisect(&mut self) -> bool {
        let (mut first, mut last) = (0, COMMITS - 1);
        while first < last {
            let middle = (first + last) / 2;
            let failures = (0..REPEATS).map(|_| u32::from(self.fails(Revision::Commit(middle))));
            if failures.sum::<u32>() == REPEATS {
                last = middle;
            } else {
                first = middle + 1;
            }
        }
        first == self.culprit
    }
}

/// The percentage of ranges that `method` gets right, and its mean number of builds.
fn measure(rates: &[f64], has_culprit: bool, method: fn(&mut Case) -> bool) -> (f64, f64) {
    let (mut right, mut builds) = (0, 0);
    for seed in 0..RANGES {
        let mut rng = Rng::with_seed(seed.into());
        let mut case = Case {
            culprit: if has_culprit {
                rng.usize(..COMMITS)
            } else {
                COMMITS
            },
            rate: rates[seed as usize % rates.len()],
            rng,
            builds: 0,
        };
        right += u32::from(method(&mut case));
        builds += case.builds;
    }
    let mean = |sum: u32| f64::from(sum) / f64::from(RANGES);
    (100.0 * mean(right), mean(builds))
}

pub fn print() {
    println!("| Flake rate | Bisection | Search | Goal | With no ranking | With no culprit |");
    println!("|---|---|---|---|---|---|");
    for rates in RATES.chunks(1).chain([&RATES[..]]) {
        let (theirs, ours) = (
            measure(rates, true, Case::bisect),
            measure(rates, true, Case::ranked_search),
        );
        let show = |(right, builds): (f64, f64)| format!("{right:.2}%, {builds:.1}");
        let name = match rates {
            [rate] => format!("{:.0}%", 100.0 * rate),
            _ => "All".to_owned(),
        };
        println!(
            "| {name} | {} | {} | {} | {} | {} |",
            show(theirs),
            show(ours),
            crate::verdict(ours.0 >= theirs.0 && ours.1 <= theirs.1 / 2.0),
            show(measure(rates, true, |case| case.search(&[0.0; COMMITS]))),
            show(measure(rates, false, Case::ranked_search)),
        );
    }
}
