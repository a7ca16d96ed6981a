//! Reads which tests failed, and which suites ran to their end.
//!
//! One runner is read at a time, the outermost. What a test prints is only that test's output,
//! even if it is another runner's. A healthy log costs little, because until a run is open or a
//! test has failed the reader is shown only the lines that hold a trigger word.

mod cargo;
mod catch2;
mod ctest;
mod go;
mod gtest;
mod ledger;
mod lit;
mod model;
mod nextest;
mod output;
mod pytest;

use ledger::Ledger;
pub use model::{Extent, FailedTest, FailureKind, TestOutcome, TestRun, TestRunner, Tests};

use super::scan::Cursor;

/// Reads one run of one runner, from the line that opened it.
trait RunReader {
    /// `place` gives the lines before `line`.
    fn read(&mut self, line: &str, place: &Cursor, ledger: &mut Ledger) -> Flow;

    /// Enters the run in the ledger. `has_died` says that its program is known to have failed.
    fn close(self: Box<Self>, has_died: bool, ledger: &mut Ledger);

    /// Whether it needs the lines that hold no trigger word.
    fn needs_every_line(&self) -> bool {
        true
    }
}

enum Flow {
    Continues,
    /// The line was the run's last.
    Ends,
    /// The run ended before the line, which may open another.
    Ended,
}

/// Makes a reader if the line shows its runner at work. The reader is then given that line.
type Opener = fn(&str, &Cursor) -> Option<Box<dyn RunReader>>;

const OPENERS: &[Opener] = &[
    lit::open,
    gtest::open,
    ctest::open,
    nextest::open,
    cargo::open,
    go::open,
    pytest::open,
    catch2::open,
];

#[derive(Default)]
pub struct TestReader {
    run: Option<Box<dyn RunReader>>,
    ledger: Ledger,
}

impl TestReader {
    /// After a failure, any line may be the test's pass on a retry.
    pub fn needs_every_line(&self) -> bool {
        self.ledger.has_failures() || self.run.as_ref().is_some_and(|it| it.needs_every_line())
    }

    pub fn read(&mut self, line: &str, place: &Cursor) {
        if let Some(run) = &mut self.run {
            match run.read(line, place, &mut self.ledger) {
                Flow::Continues => return,
                Flow::Ends => return self.end_run(false),
                Flow::Ended => self.end_run(true),
            }
        }
        self.run = OPENERS.iter().find_map(|open| open(line, place));
        let flow = (self.run.as_mut()).map(|run| run.read(line, place, &mut self.ledger));
        if matches!(flow, Some(Flow::Ends | Flow::Ended)) {
            self.end_run(false);
        }
    }

    /// Ends the open run, as the end of a CI step does.
    pub fn end_run(&mut self, has_died: bool) {
        if let Some(run) = self.run.take() {
            run.close(has_died, &mut self.ledger);
        }
    }

    pub fn conclude(mut self) -> Tests {
        self.end_run(false);
        self.ledger.conclude()
    }
}

/// Whether a build tool says that the command which it ran has failed.
fn is_build_tool_failure(line: &str) -> bool {
    line.starts_with("ninja: build stopped") || line.contains(": *** [")
}

/// The number that stands before `word` in a summary such as `3 passed, 1 failed`.
fn count_of(word: &str, summary: &str) -> Option<u32> {
    summary.match_indices(word).find_map(|(at, _)| {
        let mut before = summary[..at].strip_suffix(' ')?.rsplit([' ', '(']);
        before.next()?.parse().ok()
    })
}

/// `text` as one word of a shell command.
fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=+,@".contains(c);
    if text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// A regular expression that matches `text`, in the syntax that Python, Go and CMake share.
fn literal_pattern(text: &str) -> String {
    let escaped = text.chars().flat_map(|c| {
        let escape = r"\.+*?()|[]{}^$".contains(c).then_some('\\');
        escape.into_iter().chain([c])
    });
    escaped.collect()
}
