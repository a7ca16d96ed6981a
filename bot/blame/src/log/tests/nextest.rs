//! cargo-nextest, which runs each test in a process of its own.

use super::model::{Extent, FailedTest, FailureKind, TestRunner::Nextest};
use super::output::Output;
use super::{Flow, Ledger, RunReader, count_of, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{pattern, starts_with_any};

pub fn open(line: &str, _: &Cursor) -> Option<Box<dyn RunReader>> {
    let text = line.trim_start();
    (text.starts_with("Nextest run ID") || verdict(text).is_some() || summary(text).is_some())
        .then(|| Box::<Run>::default() as _)
}

#[derive(Default)]
struct Run {
    /// The test whose output is being read.
    failure: Option<(FailedTest, FailureKind, Output)>,
    /// The counts of the summary. The failures are listed again below it.
    summary: Option<String>,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, _: &Cursor, ledger: &mut Ledger) -> Flow {
        let text = line.trim_start();
        if let Some((status, name)) = verdict(text) {
            self.end_failure(ledger);
            self.judge(status, name, ledger);
        } else if self.summary.is_some() {
            return Flow::Ended;
        } else if let Some(counts) = summary(text) {
            self.end_failure(ledger);
            self.summary = Some(counts.to_owned());
        } else if let Some((.., output)) = &mut self.failure
            && !starts_with_any(text, &["──", "Cancelling due to", "Canceling due to"])
        {
            output.read(line);
        }
        Flow::Continues
    }

    fn close(mut self: Box<Self>, _: bool, ledger: &mut Ledger) {
        self.end_failure(ledger);
        let summary = self.summary.as_deref().unwrap_or("");
        // A run that was cancelled counts `3/90 tests run`.
        let ran = summary.split(' ').next().unwrap_or("");
        let size = ran.rsplit('/').next().and_then(|it| it.parse().ok());
        let count = |word| count_of(word, summary).unwrap_or(0);
        let failures = count("failed").saturating_add(count("timed out"));
        // The tests that a filter leaves out are counted with those that are ignored.
        let extent = if size.is_none() || ran.contains('/') {
            Extent::Partial
        } else {
            ledger.extent(failures, count("skipped") > 0)
        };
        ledger.end_run(Nextest, [""], size, extent);
    }
}

impl Run {
    fn judge(&mut self, status: &str, name: &str, ledger: &mut Ledger) {
        let kind = match status {
            "PASS" | "LEAK" => return ledger.pass(Nextest, name),
            "FLAKY" => return ledger.pass_on_retry(test(name)),
            "FAIL" | "XFAIL" | "LEAK-FAIL" | "LKFAIL" | "FL+LK" => FailureKind::Other,
            "TIMEOUT" | "TMT" => FailureKind::Timeout,
            "ABORT" | "ABRT" | "SEGV" | "ILL" | "BUS" | "FPE" | "KILL" => FailureKind::Crash,
            _ if status.starts_with("SIG") => FailureKind::Crash,
            _ => return,
        };
        self.failure = Some((test(name), kind, Output::default()));
    }

    fn end_failure(&mut self, ledger: &mut Ledger) {
        if let Some((test, kind, output)) = self.failure.take() {
            ledger.fail(output.describe(test).judged(kind));
        }
    }
}

/// The status and the name in `TRY 2 FAIL [   0.023s] (3/5) kettle tests::fills`.
fn verdict(text: &str) -> Option<(&str, &str)> {
    if !text.contains("s] ") {
        return None;
    }
    let verdict = pattern!(
        r"^(?:TRY [0-9]+ )?([A-Z][A-Z+-]+)(?: [0-9/]+)? \[[ >]*[0-9.]+s\] (?:\([^)]*\) )?([^ ]+) +([^ ]+)$"
    );
    let found = verdict.captures(text)?;
    Some((found.get(1)?.as_str(), &text[found.get(2)?.start()..]))
}

fn summary(text: &str) -> Option<&str> {
    let (_, counts) = text.strip_prefix("Summary [")?.split_once("s] ")?;
    counts.contains(" run: ").then_some(counts)
}

fn test(name: &str) -> FailedTest {
    let (program, path) = name.split_once(' ').unwrap_or((name, ""));
    let filter = format!("binary_id(={program}) & test(={})", path.trim());
    let command = format!("cargo nextest run -E {}", shell_word(&filter));
    FailedTest::new(Nextest, name, &command)
}
