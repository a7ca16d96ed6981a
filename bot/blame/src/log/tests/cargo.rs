//! `cargo test`: one run of Rust's own harness, in one test program.

use super::model::{Extent, FailedTest, FailureKind, TestRunner::Cargo};
use super::output::Output;
use super::{Flow, Ledger, RunReader, count_of, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{base_name, clip, pattern};

pub fn open(line: &str, place: &Cursor) -> Option<Box<dyn RunReader>> {
    let size = size(line);
    if size.is_none() && verdict(line).is_none_or(|(_, word)| word != "FAILED") {
        return None;
    }
    let mut earlier = place.preceding().take(6);
    let program = size.and_then(|_| earlier.find_map(|it| Program::of(it.trim_start())));
    Some(Box::new(Run {
        program: program.unwrap_or_default(),
        ..Run::default()
    }))
}

/// A test program. All of it is empty under `--quiet`.
#[derive(Default)]
struct Program {
    /// Its crate's name, without the hash.
    name: String,
    /// The name and the root source, since a package's library and binary share a name.
    suite: String,
    /// The options of cargo that choose it.
    selection: String,
}

impl Program {
    fn of(text: &str) -> Option<Self> {
        if let Some(name) = text.strip_prefix("Doc-tests ") {
            return Some(Self {
                name: clip(name, 200),
                suite: format!("{name} (doc)"),
                selection: " --doc".to_owned(),
            });
        }
        let (source, path) = text.strip_prefix("Running ")?.rsplit_once(" (")?;
        let name = base_name(path).rsplit_once('-')?.0;
        let source = source.replace('\\', "/");
        let (source, selection) = match source.strip_prefix("unittests ") {
            Some(source) if source.ends_with("lib.rs") => (source, " --lib".to_owned()),
            Some(source) => (source, String::new()),
            None => (&*source, format!(" --test {}", shell_word(name))),
        };
        Some(Self {
            name: clip(name, 200),
            suite: format!("{name} ({source})"),
            selection,
        })
    }
}

#[derive(Default)]
struct Run {
    program: Program,
    size: Option<u32>,
    /// The test whose captured output is being read.
    report: Option<(String, Output)>,
    /// Whether the verdicts are over. What follows is the output of tests, and may look like more.
    is_in_reports: bool,
    /// The test that the program would be in if it died now, and what is outside any report.
    running: Option<String>,
    uncaptured: Output,
    result: Option<String>,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, _: &Cursor, ledger: &mut Ledger) -> Flow {
        let heading = line.strip_prefix("---- ");
        if let Some(name) = heading.and_then(|it| it.strip_suffix(" stdout ----")) {
            self.end_report(ledger);
            self.report = Some((name.to_owned(), Output::default()));
        } else if line == "failures:" {
            self.end_report(ledger);
            self.is_in_reports = true;
        } else if let Some((_, output)) = &mut self.report {
            output.read(line);
        } else if line.starts_with("test result: ") {
            self.result = Some(line.to_owned());
            return Flow::Ends;
        } else if self.is_in_reports {
            if let Some(name) = line.strip_prefix("    ") {
                ledger.fail(self.test(name));
            }
        } else if let Some(size) = size(line) {
            if self.size.replace(size).is_some() {
                return Flow::Ended;
            }
        } else if line.contains("process didn't exit successfully: ") {
            self.die(line, ledger);
            return Flow::Ends;
        } else {
            self.read_progress(line, ledger);
        }
        Flow::Continues
    }

    fn close(mut self: Box<Self>, _: bool, ledger: &mut Ledger) {
        self.end_report(ledger);
        let extent = self.result.as_deref().map_or(Extent::Partial, |result| {
            let count = |word| count_of(word, result).unwrap_or(0);
            ledger.extent(count("failed"), count("filtered out") > 0)
        });
        ledger.end_run(Cargo, [&*self.program.suite], self.size, extent);
    }
}

impl Run {
    fn read_progress(&mut self, line: &str, ledger: &mut Ledger) {
        match verdict(line) {
            Some((name, "FAILED")) => {
                ledger.fail(self.test(name));
                self.running = None;
            }
            Some((name, "ok" | "ignored")) => {
                // Without a line or a program, two tests may have one name.
                if ledger.has_failures()
                    && !name.contains(" (line ")
                    && !self.program.name.is_empty()
                {
                    ledger.pass(Cargo, &self.test(name).name);
                }
                self.running = None;
            }
            Some((name, rest)) if !rest.starts_with("ignored") => {
                self.running = Some(name.to_owned());
            }
            Some(_) => {}
            None => {
                let thread = line
                    .strip_prefix("thread '")
                    .and_then(|it| it.split_once('\''));
                if let Some((name, _)) = thread.filter(|it| it.1.ends_with("overflowed its stack"))
                {
                    self.running = Some(name.to_owned());
                }
                self.uncaptured.read(line);
            }
        }
    }

    /// Enters the test that the program died in, or else the program itself.
    fn die(&mut self, line: &str, ledger: &mut Ledger) {
        let name = self.running.take().unwrap_or_default();
        let mut test = std::mem::take(&mut self.uncaptured).describe(self.test(&name));
        if test.kind == FailureKind::Other {
            let cause = line.rsplit_once("` (").map_or(line, |it| it.1);
            test.message = clip(cause.trim_end_matches(')'), 300);
        }
        if !test.name.is_empty() {
            ledger.fail(test.judged(FailureKind::Crash));
        }
    }

    fn end_report(&mut self, ledger: &mut Ledger) {
        if let Some((name, output)) = self.report.take() {
            ledger.fail(output.describe(self.test(&name)));
        }
    }

    fn test(&self, printed: &str) -> FailedTest {
        // A documentation test's line moves with every edit above it.
        let mode = pattern!(r"( \(line [0-9]+\))?( - (should panic|compile fail|compile))?$");
        let path = mode.replace(printed, "").replace('\\', "/");
        let filter = match path.split_once(" -") {
            Some((_, item)) => format!(" {}", shell_word(item.trim())),
            None if path.is_empty() => String::new(),
            None => format!(" -- --exact {}", shell_word(&path)),
        };
        let command = format!("cargo test{}{filter}", self.program.selection);
        let name = format!("{} {path}", self.program.name);
        FailedTest::new(Cargo, name.trim(), command.trim_end()).in_suite(&self.program.suite)
    }
}

fn size(line: &str) -> Option<u32> {
    let (count, word) = line.strip_prefix("running ")?.split_once(' ')?;
    count
        .parse()
        .ok()
        .filter(|_| matches!(word, "test" | "tests"))
}

/// A test's name and what follows it: its verdict, or nothing while it runs.
fn verdict(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix("test ")?.split_once(" ...")?;
    Some((name, rest.trim()))
}
