//! What a log says of its tests. The service stores these, so a new field needs a default.

use serde::{Deserialize, Serialize};

use crate::log::model::StackFrame;

/// The tests of one log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tests {
    /// In the log's order. No two have the same runner and name.
    pub failed: Vec<FailedTest>,
    /// The tests that failed and then passed in this log.
    pub flaky: Vec<FailedTest>,
    /// Whether more tests failed than are listed.
    pub is_cut: bool,
    pub runs: Vec<TestRun>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FailedTest {
    /// The same on every builder and in every run: it has no shard, time or build directory.
    pub name: String,
    pub kind: FailureKind,
    /// The line of its output that says most. It is empty if the log has no output.
    pub message: String,
    /// Where the test failed, or else its own file, as the log spells it.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The text of the check that failed, where the runner echoes it.
    pub check: Option<String>,
    /// A shell command that runs it. A word in capitals stands for what the log does not give.
    pub command: String,
    /// The frames of its crash or sanitizer report, innermost first.
    pub stack: Vec<StackFrame>,
    pub excerpt: Vec<String>,
    /// The run that it failed in.
    pub run: TestRun,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// One of the test's own assertions or expectations does not hold.
    Assertion,
    /// A line of `FileCheck` does not match.
    FileCheck,
    /// A program died of a signal, or of an assertion outside the test.
    Crash,
    Sanitizer,
    Timeout,
    UnexpectedPass,
    /// It failed in another way, or the log does not show how.
    #[default]
    Other,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum TestRunner {
    #[default]
    Lit,
    Gtest,
    Ctest,
    Catch2,
    Pytest,
    Cargo,
    Nextest,
    Go,
}

/// One run of one suite.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestRun {
    pub runner: TestRunner,
    /// A suite of gtest, a test program of cargo or a package of Go. It is empty for the runners
    /// that do not name a suite when it passes.
    pub suite: String,
    /// How many runs of this runner and suite came before it in the log.
    pub position: u32,
    /// How many tests the runner set out to run.
    pub size: Option<u32>,
    pub extent: Extent,
}

/// How much of a suite a log shows to have run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// It ran to its end, and the log names each of its failures.
    Whole,
    /// The same, for the tests that a filter chose.
    Filtered,
    /// It stopped early or was one shard of several, or the log lacks its end or a failure's name.
    #[default]
    Partial,
}

/// What a log shows of one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestOutcome {
    Failed,
    /// It failed and then passed.
    Flaky,
    /// Its suite ran to the end and it did not fail. It may have been skipped or removed.
    Passed,
    Unknown,
}

impl Tests {
    /// How many names are kept of the failed and flaky tests together.
    pub const MOST_NAMES: usize = 10_000;
    /// How many tests keep their excerpt and stack.
    pub const MOST_WITH_OUTPUT: usize = 20;
    /// How many runs are kept. A later one proves nothing.
    pub const MOST_RUNS: usize = 2_000;

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What this log shows of a test that failed in another log of the same CI step.
    pub fn outcome(&self, test: &FailedTest) -> TestOutcome {
        if self.failed.iter().any(|it| it.is_same(test)) {
            TestOutcome::Failed
        } else if self.flaky.iter().any(|it| it.is_same(test)) {
            TestOutcome::Flaky
        } else if !self.is_cut && self.ran(test) {
            TestOutcome::Passed
        } else {
            TestOutcome::Unknown
        }
    }

    /// A step may hold several runs that have one name or none, and stop after the first that
    /// fails. So it must have got as far as it did then, and have a run like that one.
    fn ran(&self, test: &FailedTest) -> bool {
        let then = &test.run;
        let of_runner = || self.runs.iter().filter(|it| it.runner == then.runner);
        let alike = || of_runner().filter(|it| it.suite == then.suite);
        // lit goes on when a program of unit tests dies, and that program has a run of its own.
        let may_hold_it = |it: &&TestRun| {
            it.suite == then.suite || then.suite.is_empty() && test.name.starts_with(&it.suite)
        };
        (of_runner().filter(may_hold_it)).all(|it| it.extent != Extent::Partial)
            && alike().any(|it| it.position >= then.position)
            && alike().any(|it| it.repeats(then))
    }
}

impl TestRun {
    /// Whether it ran the tests that `earlier` did, but for the few that commits add and remove.
    fn repeats(&self, earlier: &Self) -> bool {
        let is_near = |slack: u32| {
            let sizes = self.size.zip(earlier.size);
            sizes.is_some_and(|(now, then)| now.abs_diff(then) <= slack.max(then / 10))
        };
        match self.extent {
            Extent::Whole => !self.suite.is_empty() || is_near(10),
            Extent::Filtered => earlier.extent != Extent::Whole && is_near(0),
            Extent::Partial => false,
        }
    }
}

impl FailedTest {
    pub fn is_same(&self, other: &Self) -> bool {
        self.run.runner == other.run.runner && self.name == other.name
    }
}

impl std::fmt::Display for TestRunner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for FailureKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Assertion => "failed an assertion",
            Self::FileCheck => "failed a FileCheck line",
            Self::Crash => "crashed",
            Self::Sanitizer => "triggered a sanitizer report",
            Self::Timeout => "timed out",
            Self::UnexpectedPass => "passed, though it is expected to fail",
            Self::Other => "failed",
        })
    }
}
