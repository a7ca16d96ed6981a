//! The app's tests, which break, flake and turn flaky, and the machine that rebuilds old commits to run them.

use std::collections::BTreeMap;

use landbot_core::{Sha, Span, Time};

use super::{
    World,
    code::{Repo, Tree},
    lab::Verdict,
};

pub const TESTS: usize = 40;
/// The rate of failure of a broken test, in percent.
pub const BROKEN: u32 = 100;
const FLAKE_RATES: std::ops::RangeInclusive<u32> = 1..=30;
/// The most commits that land between two builds.
const LONGEST_BURST: usize = 12;

#[derive(Default)]
pub struct Suite {
    /// The tests that have always been flaky, with their rates.
    flaky: BTreeMap<usize, u32>,
    /// By the number in a line: the test that fails while a tree has that line, and how often.
    faults: BTreeMap<u32, (usize, u32)>,
    /// By the names that landbot gave them.
    pub rebuilds: BTreeMap<String, Rebuild>,
}

pub struct Rebuild {
    pub finished: Time,
    pub ran: usize,
    pub verdict: Verdict,
}

pub fn test_name(test: usize) -> String {
    format!("App :: case-{test}.test")
}

impl Suite {
    /// How often `test` fails on `tree`, in percent.
    pub fn rate(&self, tree: &Tree, test: usize) -> u32 {
        let faults = tree
            .0
            .iter()
            .filter_map(|line| self.faults.get(&line.number));
        let rates = faults.filter(|(of, _)| *of == test).map(|(_, rate)| rate);
        rates
            .chain(self.flaky.get(&test))
            .copied()
            .max()
            .unwrap_or(0)
    }

    /// `tree` without the lines that make a test fail.
    pub fn mended(&self, mut tree: Tree) -> Tree {
        for line in tree
            .0
            .iter_mut()
            .filter(|it| self.faults.contains_key(&it.number))
        {
            line.number = 0;
        }
        tree
    }

    /// From now on no test fails.
    pub fn mend_all(&mut self) {
        self.flaky.clear();
        self.faults.clear();
    }
}

impl World {
    pub fn choose_flaky_tests(&mut self) {
        for _ in 0..self.dice.usize(..3) {
            let (test, rate) = (self.dice.usize(..TESTS), self.dice.u32(FLAKE_RATES));
            self.suite.flaky.insert(test, rate);
        }
    }

    /// The tests that `sha` broke.
    pub fn tests_broken_by(&self, sha: &Sha) -> Vec<usize> {
        let is_broken = |sha: &Sha, test| self.suite.rate(&self.commits[sha].tree, test) == BROKEN;
        let parent = self.commits[sha].parent.as_ref();
        Vec::from_iter(
            (0..TESTS)
                .filter(|&it| is_broken(sha, it) && parent.is_some_and(|sha| !is_broken(sha, it))),
        )
    }

    pub(super) fn run_tests(
        &mut self,
        tree: &Tree,
        tests: impl IntoIterator<Item = usize>,
    ) -> Verdict {
        let mut failed = Vec::new();
        for test in tests {
            let rate = self.suite.rate(tree, test);
            if rate > 0 && self.chance(rate) {
                self.count(["flakes", "failures of broken tests"][usize::from(rate == BROKEN)]);
                failed.push(test);
            }
        }
        if failed.is_empty() {
            Verdict::Passed
        } else {
            Verdict::FailedTests(failed)
        }
    }

    /// Runs the tests with these names, or else all. One rebuild in 25 is lost.
    pub fn rebuild(&mut self, name: &str, app: &Sha, only: &[String]) {
        let tests = Vec::from_iter(
            (0..TESTS).filter(|it| only.is_empty() || only.contains(&test_name(*it))),
        );
        let (ran, tree) = (tests.len(), self.commits[app].tree);
        let verdict = if self.chance(4) {
            Verdict::Cancelled
        } else {
            self.run_tests(&tree, tests)
        };
        self.log(format!("{name} of {app:?}: {verdict:?}"));
        self.count("rebuilds");
        let finished = self.now + Span::seconds(self.dice.u64(self.setup.build_time.clone()));
        let is_new = self
            .suite
            .rebuilds
            .insert(
                name.to_owned(),
                Rebuild {
                    finished,
                    ran,
                    verdict,
                },
            )
            .is_none();
        self.judge(
            is_new
                .then_some(())
                .ok_or(format!("it started {name} twice")),
        );
    }

    /// Rewrites a line that no test depends on. With a rate, one does from then on.
    pub fn land_a_change(&mut self, rate: Option<u32>) -> Option<()> {
        let mut tree = self.tip_tree(Repo::App);
        let sound = Repo::App
            .uses()
            .filter(|at| !self.suite.faults.contains_key(&tree.0[*at].number));
        let at = self.dice.choice(Vec::from_iter(sound))?;
        let number = self.fresh_number();
        tree.0[at].number = number;
        if let Some(rate) = rate {
            self.suite
                .faults
                .insert(number, (self.dice.usize(..TESTS), rate));
        }
        self.put_on_main(Repo::App, tree, format!("Change {number}"))
    }

    /// Several commits land, and only the last is built. One of them may break a test or make it flaky.
    pub fn act_on_tests(&mut self) -> Option<()> {
        let rate = match self.dice.u32(..20) {
            0..5 => Some(BROKEN),
            5..8 => {
                self.count("tests that turn flaky");
                Some(self.dice.u32(FLAKE_RATES))
            }
            8 => {
                let (tree, number) = (self.tip_tree(Repo::App), self.fresh_number());
                let mended = Some(self.suite.mended(tree)).filter(|it| *it != tree)?;
                return self.put_on_main(Repo::App, mended, format!("Change {number}"));
            }
            _ => None,
        };
        let length = if self.dice.bool() {
            1
        } else {
            self.dice.usize(2..=LONGEST_BURST)
        };
        let (builders, at) = (
            std::mem::take(&mut self.setup.builders),
            self.dice.usize(..length),
        );
        for index in 0..length {
            self.land_a_change(rate.filter(|_| index == at));
        }
        self.setup.builders = builders;
        self.request_builds();
        Some(())
    }
}
