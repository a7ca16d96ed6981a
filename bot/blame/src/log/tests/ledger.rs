//! Collects the runners' verdicts, within the limits that `Tests` states.

use std::collections::BTreeMap;

use super::model::{Extent, FailedTest, FailureKind, TestRun, TestRunner, Tests};
use crate::log::text::clip;

const MAX_NAME: usize = 500;

struct Entry {
    test: FailedTest,
    has_passed: bool,
}

#[derive(Default)]
pub struct Ledger {
    entries: Vec<Entry>,
    by_name: BTreeMap<(TestRunner, String), usize>,
    /// The entries that failed in the open run.
    recent: Vec<usize>,
    runs: Vec<TestRun>,
    run_counts: BTreeMap<(TestRunner, String), u32>,
    is_cut: bool,
}

impl FailedTest {
    pub(super) fn new(runner: TestRunner, name: &str, command: &str) -> Self {
        Self {
            name: clip(name, MAX_NAME),
            command: clip(command, 3 * MAX_NAME),
            run: TestRun {
                runner,
                ..TestRun::default()
            },
            ..Self::default()
        }
    }

    pub(super) fn in_suite(mut self, suite: &str) -> Self {
        self.run.suite = clip(suite, MAX_NAME);
        self
    }

    /// Takes the runner's word for how it failed, unless that says less than the output did.
    pub(super) fn judged(mut self, kind: FailureKind) -> Self {
        let is_vaguer = kind == FailureKind::Other
            || kind == FailureKind::Crash && self.kind == FailureKind::Sanitizer;
        if !is_vaguer {
            self.kind = kind;
        }
        self
    }

    /// Drops the output of a test that has `earlier` failures before it, if those are enough.
    pub(super) fn after(mut self, earlier: usize) -> Self {
        if earlier >= Tests::MOST_WITH_OUTPUT {
            (self.excerpt, self.stack) = (Vec::new(), Vec::new());
        }
        self
    }
}

impl Ledger {
    pub fn has_failures(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn has(&self, runner: TestRunner, name: &str) -> bool {
        self.by_name.contains_key(&(runner, clip(name, MAX_NAME)))
    }

    /// How many tests have failed in the open run and not passed since.
    fn recent_failures(&self) -> usize {
        let recent = self.recent.iter().map(|&index| &self.entries[index]);
        recent.filter(|entry| !entry.has_passed).count()
    }

    /// Of several reports of one test, the first that has output is kept.
    pub fn fail(&mut self, test: FailedTest) {
        let key = (test.run.runner, test.name.clone());
        let index = match self.by_name.get(&key) {
            Some(&index) => {
                let entry = &mut self.entries[index];
                entry.has_passed = false;
                if entry.test.message.is_empty() && !test.message.is_empty() {
                    entry.test = test.after(index);
                }
                index
            }
            None if self.entries.len() == Tests::MOST_NAMES => return self.cut(),
            None => {
                let index = self.entries.len();
                self.by_name.insert(key, index);
                self.entries.push(Entry {
                    test: test.after(index),
                    has_passed: false,
                });
                index
            }
        };
        if let Err(place) = self.recent.binary_search(&index) {
            self.recent.insert(place, index);
        }
    }

    /// A pass matters only after a failure of the same test.
    pub fn pass(&mut self, runner: TestRunner, name: &str) {
        if self.has_failures()
            && let Some(&index) = self.by_name.get(&(runner, clip(name, MAX_NAME)))
        {
            self.entries[index].has_passed = true;
        }
    }

    /// Enters a test that the runner itself tried again until it passed.
    pub fn pass_on_retry(&mut self, test: FailedTest) {
        let (runner, name) = (test.run.runner, test.name.clone());
        self.fail(test);
        self.pass(runner, &name);
    }

    /// Notes that a failure is left out.
    pub fn cut(&mut self) {
        self.is_cut = true;
    }

    /// Ends the open run, which ran each of `suites`.
    pub fn end_run<'a>(
        &mut self,
        runner: TestRunner,
        suites: impl IntoIterator<Item = &'a str>,
        size: Option<u32>,
        extent: Extent,
    ) {
        let first = self.runs.len();
        for suite in suites {
            self.add_run(runner, suite, size, extent);
        }
        for index in self.recent.drain(..) {
            let run = &mut self.entries[index].test.run;
            if let Some(ended) = self.runs[first..].iter().find(|it| it.suite == run.suite) {
                run.clone_from(ended);
            }
        }
    }

    pub fn add_run(&mut self, runner: TestRunner, suite: &str, size: Option<u32>, extent: Extent) {
        if self.runs.len() < Tests::MOST_RUNS {
            let suite = clip(suite, MAX_NAME);
            let count = self.run_counts.entry((runner, suite.clone())).or_default();
            self.runs.push(TestRun {
                runner,
                suite,
                position: *count,
                size,
                extent,
            });
            *count += 1;
        } else if extent == Extent::Partial {
            // The runs that are kept must not vouch for one that is not.
            let alike = |it: &&mut TestRun| it.runner == runner && suite.starts_with(&it.suite);
            (self.runs.iter_mut().filter(alike)).for_each(|it| it.extent = Extent::Partial);
        }
    }

    pub fn conclude(self) -> Tests {
        let (flaky, failed): (Vec<_>, _) = self.entries.into_iter().partition(|it| it.has_passed);
        let tests = |entries: Vec<Entry>| entries.into_iter().map(|it| it.test).collect();
        Tests {
            failed: tests(failed),
            flaky: tests(flaky),
            is_cut: self.is_cut,
            runs: self.runs,
        }
    }

    /// The extent of the open run, if its summary counts `failures`.
    pub fn extent(&self, failures: u32, is_filtered: bool) -> Extent {
        if self.recent_failures() < failures as usize {
            Extent::Partial
        } else if is_filtered {
            Extent::Filtered
        } else {
            Extent::Whole
        }
    }
}
