//! Catch2's console reporter, of versions 2 and 3.

use super::model::{Extent, FailedTest, FailureKind, TestRunner::Catch2};
use super::output::Output;
use super::{Flow, Ledger, RunReader, count_of, is_build_tool_failure, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{Place, clip};

/// How far above a failure its heading, and the program's first lines, are looked for.
const MAX_LINES_BACK: usize = 200;

pub fn open(line: &str, place: &Cursor) -> Option<Box<dyn RunReader>> {
    if !is_failure(line) && !line.starts_with("All tests passed (") {
        return None;
    }
    let mut run = Run::default();
    let earlier = place.preceding().take(MAX_LINES_BACK);
    for text in earlier.take_while(|it| summary(it).is_none()) {
        run.is_filtered |= text.starts_with("Filters: ");
        if let Some((program, _)) = text.split_once(" is a Catch") {
            run.program = Some(clip(program, 200));
        }
    }
    Some(Box::new(run))
}

#[derive(Default)]
struct Run {
    program: Option<String>,
    is_filtered: bool,
    /// A fatal signal ends the run, though Catch2 still prints a summary.
    has_crashed: bool,
    failure: Option<(FailedTest, Output)>,
    /// The size and the failures that the summary counts.
    counts: Option<(Option<u32>, u32)>,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, place: &Cursor, ledger: &mut Ledger) -> Flow {
        if is_build_tool_failure(line) {
            return Flow::Ended;
        }
        if let Some(counts) = summary(line) {
            self.counts = Some(counts);
            return Flow::Ends;
        }
        if is_rule(line, '-') || is_rule(line, '=') {
            self.end_failure(ledger);
        } else if is_failure(line) && self.failure.is_none() {
            self.failure = heading(place).map(|name| (self.test(&name), Output::default()));
        }
        self.has_crashed |= line.ends_with("due to a fatal error condition:");
        if let Some((_, output)) = &mut self.failure {
            output.read(line);
        }
        Flow::Continues
    }

    fn close(mut self: Box<Self>, _: bool, ledger: &mut Ledger) {
        self.end_failure(ledger);
        let extent = match self.counts {
            Some((_, failures)) if !self.has_crashed => ledger.extent(failures, self.is_filtered),
            _ => Extent::Partial,
        };
        ledger.end_run(Catch2, [""], self.counts.and_then(|it| it.0), extent);
    }
}

impl Run {
    fn test(&self, name: &str) -> FailedTest {
        // Catch2 gives these characters a meaning in a filter.
        let filter = name.replace('\\', r"\\").replace(',', r"\,");
        let filter = shell_word(&filter.replace('[', r"\["));
        let program = shell_word(self.program.as_deref().unwrap_or("TEST_PROGRAM"));
        FailedTest::new(Catch2, name, &format!("{program} {filter}"))
    }

    fn end_failure(&mut self, ledger: &mut Ledger) {
        if let Some((test, output)) = self.failure.take() {
            let kind = if self.has_crashed {
                FailureKind::Crash
            } else {
                FailureKind::Other
            };
            ledger.fail(output.describe(test).judged(kind));
        }
    }
}

fn is_failure(line: &str) -> bool {
    (line.strip_suffix(": FAILED:")).is_some_and(|it| Place::with_line(it).is_some())
}

fn is_rule(line: &str, mark: char) -> bool {
    line.len() >= 40 && line.chars().all(|c| c == mark)
}

/// The name of the test case, from between the two rules above. Its sections are indented there,
/// and a long name is wrapped.
fn heading(place: &Cursor) -> Option<String> {
    let earlier = place.preceding().take(MAX_LINES_BACK);
    let above = earlier.skip_while(|it| !is_rule(it, '-')).skip(1);
    let mut lines: Vec<_> = above.take_while(|it| !is_rule(it, '-')).collect();
    lines.reverse();
    let name = lines.iter().take_while(|it| !it.starts_with(' '));
    let name = name.map(String::as_str).collect::<Vec<_>>().join(" ");
    (!name.is_empty()).then_some(name)
}

fn summary(line: &str) -> Option<(Option<u32>, u32)> {
    if line.starts_with("All tests passed (") {
        return Some((count_of("test case", line), 0));
    }
    let mut counts = line.strip_prefix("test cases:")?.split('|').map(str::trim);
    let size = counts.next()?.parse().ok();
    let failed = counts.find_map(|it| it.strip_suffix(" failed")?.parse().ok());
    Some((size, failed.unwrap_or(0)))
}
