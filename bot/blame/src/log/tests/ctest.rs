//! CTest. One of its tests is a whole program, however many cases that holds.

use super::model::{Extent, FailedTest, FailureKind, TestRunner::Ctest};
use super::output::Output;
use super::{Flow, Ledger, RunReader, count_of, literal_pattern, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{pattern, starts_with_any};

const LIST: &str = "The following tests FAILED:";
/// How far back `ctest -V` is read for a test's output.
const MAX_LINES_BACK: usize = 300;

pub fn open(line: &str, _: &Cursor) -> Option<Box<dyn RunReader>> {
    let text = line.trim_start();
    (text.starts_with("Test project ") || text == LIST || verdict(text).is_some())
        .then(|| Box::<Run>::default() as _)
}

#[derive(Default)]
struct Run {
    has_begun: bool,
    size: Option<u32>,
    /// How many tests have a verdict, by CTest's own count.
    finished: u32,
    /// The highest number of a test. It is over the size if a filter left some out.
    highest: u32,
    /// The test whose output is being read.
    failure: Option<(FailedTest, FailureKind, Output)>,
    counted_failures: Option<u32>,
    is_listing: bool,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, place: &Cursor, ledger: &mut Ledger) -> Flow {
        let text = line.trim_start();
        if self.is_listing {
            let listed = pattern!(r"^[0-9]+ - (.+?) \(([A-Za-z_ ]+)\)(?: +[^()]*)?$");
            let Some(found) = listed.captures(text) else {
                return Flow::Ended;
            };
            ledger.fail(test(&found[1]).judged(kind(&found[2])));
        } else if let Some(found) = verdict(text) {
            self.end_failure(ledger);
            self.judge(&found, place, ledger);
        } else if text.contains("% tests passed") {
            self.end_failure(ledger);
            self.counted_failures = Some(count_of("tests failed", text).unwrap_or(0));
        } else if text == LIST {
            self.end_failure(ledger);
            self.is_listing = true;
        } else if text.starts_with("Total Test time") && self.counted_failures == Some(0) {
            return Flow::Ends;
        } else if pattern!(r"^Start +[0-9]+: ").is_match(text) {
            self.end_failure(ledger);
        } else if let Some((.., output)) = &mut self.failure {
            if !starts_with_any(text, &["[----------]", "[==========]", "[  PASSED  ]"]) {
                output.read(line);
            }
        } else if text.starts_with("Test project ") && self.has_begun {
            return Flow::Ended;
        }
        self.has_begun = true;
        Flow::Continues
    }

    fn close(mut self: Box<Self>, _: bool, ledger: &mut Ledger) {
        self.end_failure(ledger);
        let extent = match (self.counted_failures, self.size) {
            (Some(failures), Some(size)) if self.finished == size => {
                ledger.extent(failures, self.highest > size)
            }
            _ => Extent::Partial,
        };
        ledger.end_run(Ctest, [""], self.size, extent);
    }
}

impl Run {
    fn judge(&mut self, found: &regex::Captures, place: &Cursor, ledger: &mut Ledger) {
        let number = |name| found.name(name).and_then(|it| it.as_str().parse().ok());
        self.size = number("size").or(self.size);
        self.finished = self.finished.max(number("finished").unwrap_or(0));
        self.highest = self.highest.max(number("number").unwrap_or(0));
        let (name, status) = (&found["name"], &found["status"]);
        if status.starts_with("Passed") {
            ledger.pass(Ctest, name);
        } else if !starts_with_any(status, &["***Skipped", "***Not Run (Disabled)"]) {
            let mark = format!("{}: ", &found["number"]);
            let earlier = place.preceding().take(MAX_LINES_BACK);
            let start = format!("{mark}Test command: ");
            let own = earlier.take_while(|it| !it.starts_with(&start));
            let own: Vec<_> = own.filter(|it| it.starts_with(&mark)).collect();
            let mut output = Output::default();
            (own.iter().rev()).for_each(|it| output.read(&it[mark.len()..]));
            self.failure = Some((test(name), kind(status), output));
        }
    }

    fn end_failure(&mut self, ledger: &mut Ledger) {
        if let Some((test, kind, output)) = self.failure.take() {
            ledger.fail(output.describe(test).judged(kind));
        }
    }
}

/// Reads `3/7 Test #3: boils .....***Timeout   0.21 sec`. A repeat has no `3/7`.
fn verdict(text: &str) -> Option<regex::Captures<'_>> {
    let verdict = pattern!(
        r"(?x)^(?: (?<finished>[0-9]+) / (?<size>[0-9]+) \ + )? Test\ +\#(?<number>[0-9]+):\ (?<name>.+?)\ \.*\ *
          (?<status> Passed\ .* | \*\*\*.* | (?:Subprocess|Child)\ [a-z]+\*\*\*.* ) $"
    );
    verdict.captures(text.ends_with(" sec").then_some(text)?)
}

fn kind(status: &str) -> FailureKind {
    let crashes = ["Exception", "SEGFAULT", "ILLEGAL", "aborted", "NUMERICAL"];
    if status.contains("Timeout") {
        FailureKind::Timeout
    } else if crashes.iter().any(|it| status.contains(it)) {
        FailureKind::Crash
    } else {
        FailureKind::Other
    }
}

fn test(name: &str) -> FailedTest {
    let filter = shell_word(&format!("^{}$", literal_pattern(name)));
    let command = format!("ctest --output-on-failure -R {filter}");
    FailedTest::new(Ctest, name, &command)
}
