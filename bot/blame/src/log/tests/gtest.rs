//! GoogleTest, and the harnesses that print as it does, such as that of LLVM's libc.

use std::collections::BTreeSet;

use super::model::{Extent, FailedTest, TestRunner::Gtest, Tests};
use super::output::Output;
use super::{Flow, Ledger, RunReader, count_of, is_build_tool_failure, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{clip, starts_with_any};

const HEADER: &str = "[==========] Running ";
const STARTED: &str = "[ RUN      ] ";
const FAILED: &str = "[  FAILED  ] ";

pub fn open(line: &str, _: &Cursor) -> Option<Box<dyn RunReader>> {
    let text = line.trim_start();
    (starts_with_any(text, &[HEADER, STARTED])
        || text.strip_prefix(FAILED).and_then(case).is_some())
    .then(|| Box::<Run>::default() as _)
}

#[derive(Default)]
struct Run {
    /// It is known only if the log has the run's first line.
    size: Option<u32>,
    is_filtered: bool,
    is_shard: bool,
    suites: BTreeSet<String>,
    running: Option<(String, Output)>,
    /// Whether every case has run. The list of those that failed follows.
    has_ended: bool,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, place: &Cursor, ledger: &mut Ledger) -> Flow {
        let text = line.trim_start();
        if self.has_ended && !starts_with_any(text, &["[  PASSED  ]", "[  SKIPPED ]", FAILED]) {
            return Flow::Ended;
        }
        let is_other_run = starts_with_any(text, &[HEADER, "-- Testing: ", "Test project "]);
        if is_other_run && (self.size.is_some() || self.running.is_some())
            || is_build_tool_failure(text)
        {
            return Flow::Ended;
        }
        if text.starts_with(HEADER) {
            self.size = count_of("test", text);
            for note in place.preceding().take(4) {
                self.is_filtered |=
                    note.contains("Google Test filter = ") && !note.ends_with("= *");
                self.is_shard |= note.contains("This is test shard ");
            }
        } else if let Some(name) = text.strip_prefix(STARTED) {
            if self.size.is_some() && self.suites.len() < Tests::MOST_RUNS {
                self.suites.insert(clip(suite(name), 500));
            }
            self.running = Some((name.to_owned(), Output::default()));
            return Flow::Continues;
        } else if let Some((_, rest)) = text.split_once("[       OK ] ") {
            self.running = None;
            ledger.pass(Gtest, case(rest).unwrap_or(rest));
        } else if text.contains("[  SKIPPED ] ") {
            self.running = None;
        } else if let Some(name) = text.split_once(FAILED).and_then(|it| case(it.1)) {
            self.fail(name, ledger);
        } else if let Some((_, output)) = &mut self.running {
            output.read(line);
            return Flow::Continues;
        } else if text.starts_with("[==========] ") || text.starts_with("Ran ") {
            self.has_ended = true;
        }
        // Without its first line, there is no telling what else belongs to the run.
        if self.size.is_some() {
            Flow::Continues
        } else {
            Flow::Ends
        }
    }

    fn close(mut self: Box<Self>, has_died: bool, ledger: &mut Ledger) {
        // A log may also be cut off in the middle of a healthy test.
        if let Some((name, output)) = &self.running
            && (has_died || output.kind() != super::FailureKind::Other)
        {
            self.fail(&name.clone(), ledger);
        }
        let extent = if self.has_ended && !self.is_shard {
            ledger.extent(0, self.is_filtered)
        } else {
            Extent::Partial
        };
        let suites = self.suites.iter().map(String::as_str);
        ledger.end_run(Gtest, suites, self.size, extent);
    }
}

impl Run {
    fn fail(&mut self, name: &str, ledger: &mut Ledger) {
        let filter = shell_word(&format!("--gtest_filter={name}"));
        let test = FailedTest::new(Gtest, name, &format!("TEST_PROGRAM {filter}"));
        let output = self.running.take().map(|it| it.1).unwrap_or_default();
        ledger.fail(output.describe(test.in_suite(suite(name))));
    }
}

/// The name that `text` begins with. A count of failures stands in the same place.
fn case(text: &str) -> Option<&str> {
    text.split([' ', ',']).next().filter(|it| it.contains('.'))
}

fn suite(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}
