//! `go test`: the run of one package, whose name comes on its last line.

use std::collections::BTreeSet;

use super::model::{Extent, FailedTest, FailureKind, TestRunner::Go, Tests};
use super::output::Output;
use super::{Flow, Ledger, RunReader, literal_pattern, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{clip, starts_with_any};

/// How far above its verdict `go test -v` is read for a test's output.
const MAX_LINES_BACK: usize = 300;
const TIMED_OUT: &str = "panic: test timed out";

pub fn open(line: &str, _: &Cursor) -> Option<Box<dyn RunReader>> {
    (verdict(line).is_some() || package(line).is_some() || line.starts_with(TIMED_OUT))
        .then(|| Box::<Run>::default() as _)
}

#[derive(Default)]
struct Run {
    /// The test whose output is being read. A timeout's report names it only later.
    failure: Option<(String, Output)>,
    /// The tests by their last verdicts, named as within their package.
    failed: Vec<FailedTest>,
    passed: BTreeSet<String>,
    /// Whether the harness gave its own verdict, as it does unless the program dies.
    has_ended: bool,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, place: &Cursor, ledger: &mut Ledger) -> Flow {
        if let Some((has_passed, package)) = package(line) {
            self.end_failure(ledger);
            let extent = if line.ends_with("[no tests to run]") {
                Extent::Partial
            } else if has_passed || self.has_ended && !self.failed.is_empty() {
                Extent::Whole
            } else {
                Extent::Partial
            };
            self.enter(package, ledger);
            ledger.end_run(Go, [package], None, extent);
            return Flow::Ends;
        }
        if let Some((word, name)) = verdict(line) {
            self.end_failure(ledger);
            if word == "FAIL" {
                self.passed.remove(name);
                self.failure = Some((name.to_owned(), earlier_output(name, place)));
            } else if word == "PASS" && self.passed.len() < Tests::MOST_NAMES {
                self.passed.insert(clip(name, 500));
            }
        } else if line == "FAIL" || line.starts_with("=== ") {
            self.end_failure(ledger);
            self.has_ended = line == "FAIL";
        } else {
            if line.starts_with(TIMED_OUT) {
                self.end_failure(ledger);
                self.failure = Some(Default::default());
            }
            if let Some((name, output)) = &mut self.failure {
                let running = line.trim_start().split_once(" (").map(|it| it.0);
                if let Some(running) =
                    running.filter(|it| name.is_empty() && it.starts_with("Test"))
                {
                    running.clone_into(name);
                }
                output.read(line);
            }
        }
        Flow::Continues
    }

    fn close(mut self: Box<Self>, _: bool, ledger: &mut Ledger) {
        self.end_failure(ledger);
        self.enter("", ledger);
        ledger.end_run(Go, [], None, Extent::Partial);
    }
}

impl Run {
    fn end_failure(&mut self, ledger: &mut Ledger) {
        let Some((name, output)) = self.failure.take() else {
            return;
        };
        // A test fails when one of its subtests does, and they are listed right after it.
        let is_parent = |it: &mut FailedTest| {
            let rest = name.strip_prefix(&it.name);
            rest.is_some_and(|it| it.starts_with('/')) && it.kind == FailureKind::Other
        };
        self.failed.pop_if(is_parent);
        if self.failed.len() < Tests::MOST_NAMES {
            let test = output.describe(FailedTest::new(Go, &name, ""));
            self.failed.push(test.after(self.failed.len()));
        } else {
            ledger.cut();
        }
    }

    fn enter(&mut self, package: &str, ledger: &mut Ledger) {
        let full_name = |name: &str| format!("{package} {name}").trim().to_owned();
        for test in self.failed.drain(..) {
            let levels = test.name.split('/').filter(|it| !it.is_empty());
            let levels: Vec<_> = levels
                .map(|it| format!("^{}$", literal_pattern(it)))
                .collect();
            let mut command = format!(
                "go test {}",
                if package.is_empty() { "./..." } else { package }
            );
            if !levels.is_empty() {
                command += &format!(" -run {}", shell_word(&levels.join("/")));
            }
            let named = FailedTest::new(Go, &full_name(&test.name), &command).in_suite(package);
            if !named.name.is_empty() {
                ledger.fail(FailedTest {
                    name: named.name,
                    command: named.command,
                    run: named.run,
                    ..test
                });
            }
        }
        for name in &self.passed {
            ledger.pass(Go, &full_name(name));
        }
    }
}

/// What `go test -v` printed for a test before its verdict. Parallel tests take turns, and a line
/// such as `=== NAME  TestPour` begins each turn.
fn earlier_output(name: &str, place: &Cursor) -> Output {
    let (mut own, mut turn) = (Vec::new(), Vec::new());
    let earlier = place.preceding().take(MAX_LINES_BACK);
    for line in earlier.take_while(|it| package(it).is_none()) {
        if !line.starts_with("=== ") {
            turn.extend(verdict(&line).is_none().then_some(line));
        } else if line.split_whitespace().nth(2) != Some(name) {
            turn.clear();
        } else {
            own.append(&mut turn);
            if line.starts_with("=== RUN") {
                break;
            }
        }
    }
    let mut output = Output::default();
    own.iter().rev().for_each(|it| output.read(it));
    output
}

/// The word and the name in `--- FAIL: TestPour/full (0.00s)`.
fn verdict(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
    let (name, _) = rest.split_once(" (")?;
    matches!(word, "FAIL" | "PASS" | "SKIP").then_some((word, name))
}

/// Whether a package passed, and its path, from `ok  \tpath\t0.01s` or `FAIL\tpath\t0.01s`.
fn package(line: &str) -> Option<(bool, &str)> {
    if !starts_with_any(line, &["ok  \t", "FAIL\t"]) {
        return None;
    }
    let path = line.split(['\t', ' ']).filter(|it| !it.is_empty()).nth(1)?;
    Some((line.starts_with("ok"), path))
}
