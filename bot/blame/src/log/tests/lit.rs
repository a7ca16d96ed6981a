//! lit, with its shell tests and the unit tests that it runs through gtest.

use super::model::{Extent, FailedTest, FailureKind, TestRunner::Lit};
use super::output::Output;
use super::{Flow, Ledger, RunReader, literal_pattern, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{base_name, clip, is_number, starts_with_any};

const RULE: &str = "********************";
/// How many dead shards are remembered.
const MAX_SHARDS: usize = 1000;

/// Each failing verdict, the heading of its list in the summary, and its count's label there.
#[rustfmt::skip]
const FAILURES: &[(&str, &str, FailureKind)] = &[
    ("FAIL", "Failed", FailureKind::Other),
    ("FAIL", "Failing", FailureKind::Other),
    ("UNRESOLVED", "Unresolved", FailureKind::Other),
    ("NOEXE", "Executable Missing", FailureKind::Other),
    ("TIMEOUT", "Timed Out", FailureKind::Timeout),
    ("XPASS", "Unexpectedly Passed", FailureKind::UnexpectedPass),
    ("XPASS", "Unexpected Passing", FailureKind::UnexpectedPass),
];

pub fn open(line: &str, _: &Cursor) -> Option<Box<dyn RunReader>> {
    let text = line.trim_start();
    let is_lit = text.starts_with("-- Testing: ")
        || verdict(text).is_some()
        || banner(text).is_some()
        || list_heading(text).is_some();
    is_lit.then(|| Box::<Run>::default() as _)
}

#[derive(Default)]
struct Run {
    has_begun: bool,
    size: Option<u32>,
    is_filtered: bool,
    is_partial: bool,
    /// The test whose verdict was the last line, or whose output is being read.
    failure: Option<Failure>,
    /// The kind of the tests that the summary is listing.
    listing: Option<FailureKind>,
    /// Whether the summary's counts have begun.
    has_ended: bool,
    counted_failures: u32,
    /// The shards that died, as lit names them.
    dead_shards: Vec<String>,
}

struct Failure {
    /// As lit prints it.
    label: String,
    kind: FailureKind,
    has_output: bool,
    output: Output,
    /// The test's own file, if a command names it.
    file: Option<String>,
    /// In a shard: the case whose output is being read.
    case: Option<String>,
    /// Whether the program did not live to say that this case had failed.
    has_died: bool,
    /// Whether the next line is lit's echo of a command.
    is_at_command: bool,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, place: &Cursor, ledger: &mut Ledger) -> Flow {
        let text = line.trim_start();
        let verdict = verdict(text);
        if let Some(failure) = &mut self.failure {
            // A test may run lit, whose verdicts then count to another total.
            let is_next = verdict.is_some_and(|it| it.total.is_some() && it.total == self.size);
            if !failure.has_output && banner(text).is_some() {
                failure.has_output = true;
                return Flow::Continues;
            }
            if failure.has_output && text != RULE && !is_next {
                failure.read(line, ledger);
                return Flow::Continues;
            }
            self.end_failure(ledger);
        }
        if let Some(counts) = text.strip_prefix("-- Testing: ") {
            if self.has_begun {
                return Flow::Ended;
            }
            self.size = counts.split(' ').next().and_then(|it| it.parse().ok());
            self.is_filtered = counts.contains(" of ");
            let is_shard = |it: String| it.contains("Selecting shard");
            self.is_partial = self.is_filtered && place.preceding().take(10).any(is_shard);
        } else if let Some(verdict) = verdict {
            if self.has_ended {
                return Flow::Ended;
            }
            self.size = self.size.or(verdict.total);
            self.judge(verdict, ledger);
        } else if let Some(label) = banner(text) {
            self.failure = Some(Failure::new(label, FailureKind::Other, true));
        } else if let Some(kind) = list_heading(text) {
            self.listing = Some(kind);
        } else if let Some(kind) = self.listing.filter(|_| text.contains(" :: ")) {
            self.list(text, kind, ledger);
        } else {
            self.listing = None;
            return self.read_summary(text, place);
        }
        self.has_begun = true;
        Flow::Continues
    }

    fn close(mut self: Box<Self>, _: bool, ledger: &mut Ledger) {
        self.end_failure(ledger);
        let extent = if self.has_ended && !self.is_partial {
            ledger.extent(self.counted_failures, self.is_filtered)
        } else {
            Extent::Partial
        };
        ledger.end_run(Lit, [""], self.size, extent);
        for shard in &self.dead_shards {
            let program = stable_name(shard_program(shard).unwrap_or(shard));
            ledger.add_run(Lit, &program, None, Extent::Partial);
        }
    }

    fn needs_every_line(&self) -> bool {
        self.failure.is_some() || self.listing.is_some() || self.has_ended
    }
}

impl Run {
    fn judge(&mut self, verdict: Verdict, ledger: &mut Ledger) {
        match verdict.word {
            "PASS" if ledger.has_failures() => ledger.pass(Lit, &stable_name(verdict.label)),
            "FLAKYPASS" => ledger.pass_on_retry(test(verdict.label)),
            word => {
                let failure = FAILURES.iter().find(|(it, ..)| *it == word);
                self.failure = failure.map(|(.., kind)| Failure::new(verdict.label, *kind, false));
            }
        }
    }

    fn end_failure(&mut self, ledger: &mut Ledger) {
        let Some(mut failure) = self.failure.take() else {
            return;
        };
        if shard_program(&failure.label).is_none() {
            let mut test = test(&failure.label);
            test.file = failure.file;
            ledger.fail(failure.output.describe(test).judged(failure.kind));
        } else if failure.case.is_some() {
            if failure.has_died {
                self.add_dead_shard(&failure.label);
            }
            failure.end_case(ledger);
        }
    }

    /// The summary lists the cases that failed in a shard, and the shard itself if it died.
    fn list(&mut self, label: &str, kind: FailureKind, ledger: &mut Ledger) {
        match shard_program(label) {
            Some(_) if self.dead_shards.iter().any(|it| it == label) => {}
            Some(program) => {
                self.add_dead_shard(label);
                ledger.fail(test(program).judged(kind));
            }
            None => ledger.fail(test(label).judged(kind)),
        }
    }

    fn add_dead_shard(&mut self, label: &str) {
        if self.dead_shards.len() < MAX_SHARDS {
            self.dead_shards.push(clip(label, 500));
        } else {
            self.is_partial = true;
        }
    }

    fn read_summary(&mut self, text: &str, place: &Cursor) -> Flow {
        const STOPPED: &str = "skipping remaining tests";
        self.is_partial |= text.ends_with(STOPPED);
        if starts_with_any(text, &["Testing Time: ", "Total Discovered Tests: "]) {
            self.has_ended = true;
            return Flow::Continues;
        }
        // Before version 11, the lists came between the time and the counts.
        if !self.has_ended || text.is_empty() || text == RULE {
            return Flow::Continues;
        }
        let count = text.split_once(": ").and_then(|(label, rest)| {
            let count = rest.split_whitespace().next()?.parse::<u32>().ok()?;
            Some((label.trim_end(), count))
        });
        match count {
            // gtest's skipped cases are counted here too.
            Some(("Skipped", _)) => {
                self.is_partial |= place.preceding().take(100).any(|it| it.ends_with(STOPPED));
            }
            Some((label, count))
                if label == "Unexpected Failures" || FAILURES.iter().any(|it| it.1 == label) =>
            {
                self.counted_failures = self.counted_failures.saturating_add(count);
            }
            Some(_) => {}
            None => return Flow::Ended,
        }
        Flow::Continues
    }
}

impl Failure {
    fn new(label: &str, kind: FailureKind, has_output: bool) -> Self {
        Self {
            label: label.to_owned(),
            kind,
            has_output,
            output: Output::default(),
            file: None,
            case: None,
            has_died: false,
            is_at_command: false,
        }
    }

    fn read(&mut self, line: &str, ledger: &mut Ledger) {
        let text = line.trim_start();
        if shard_program(&self.label).is_some() {
            // lit gives the command of each case that failed, or else all that the shard printed.
            let started = text.strip_prefix("[ RUN      ] ");
            if let Some(case) = started.or(text.split_once(" --gtest_filter=").map(|it| it.1)) {
                self.end_case(ledger);
                (self.case, self.has_died) = (Some(case.to_owned()), started.is_some());
                return;
            }
            if starts_with_any(text, &["[       OK ]", "[  SKIPPED ]"]) {
                (self.case, self.output) = (None, Output::default());
            } else if text.starts_with("[  FAILED  ]") {
                self.end_case(ledger);
            }
        } else if self.file.is_none() {
            self.file = own_file(&self.label, text);
        }
        if std::mem::replace(&mut self.is_at_command, text.starts_with("# RUN: at line")) {
            return;
        }
        match text.strip_prefix("# |") {
            Some(output) => self.output.read(output.strip_prefix(' ').unwrap_or(output)),
            None if text == "--" || starts_with_any(text, OWN_LINES) => {}
            None => self.output.read(line),
        }
    }

    fn end_case(&mut self, ledger: &mut Ledger) {
        let output = std::mem::take(&mut self.output);
        if let Some((case, program)) = self.case.take().zip(shard_program(&self.label)) {
            let mut test = test(&format!("{program}/{}", case.replace('.', "/")));
            let filter = shell_word(&format!("--gtest_filter={case}"));
            let program = stable_name(program);
            let file = program.rsplit(['/', ' ']).next().unwrap_or(&program);
            test.command = clip(&format!("{file} {filter}"), 1500);
            ledger.fail(output.describe(test).judged(self.kind));
        }
    }
}

/// The word of `text` that is the whole path of the test.
fn own_file(label: &str, text: &str) -> Option<String> {
    let (_, path) = label.split_once(" :: ")?;
    let words = text
        .contains(base_name(path))
        .then_some(text)?
        .split([' ', '"', '\'']);
    let tail = format!("/{path}");
    let mut own = words.filter(|word| word.replace('\\', "/").ends_with(&tail));
    own.next().map(|word| clip(word, 500))
}

/// How lit begins the lines that it puts around a test's output. A command may quote any words.
const OWN_LINES: &[&str] = &[
    "# ",
    "$ ",
    "+ ",
    ": 'RUN: ",
    "RUN: at line",
    "Script",
    "Command Output (",
    "GTEST_OUTPUT=",
];

#[derive(Clone, Copy)]
struct Verdict<'a> {
    word: &'a str,
    label: &'a str,
    total: Option<u32>,
}

/// Reads `FAIL: Suite :: path (3 of 90)`.
fn verdict(text: &str) -> Option<Verdict<'_>> {
    let word = &text[..text.find(|c: char| !c.is_ascii_uppercase())?];
    let rest = text[word.len()..].strip_prefix(": ")?;
    let progress = rest.rsplit_once(" (").and_then(|(label, progress)| {
        let total = progress.split_once(" of ")?.1.split([',', ')']).next()?;
        Some((label, total.parse().ok()))
    });
    let (label, total) = progress.unwrap_or((rest, None));
    let is_known = matches!(word, "PASS" | "FLAKYPASS" | "XFAIL" | "UNSUPPORTED")
        || FAILURES.iter().any(|it| it.0 == word);
    (is_known && label.contains(" :: ")).then_some(Verdict { word, label, total })
}

/// The test that a banner above its output names.
fn banner(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(RULE)?.strip_prefix(" TEST '")?;
    Some(rest.rsplit_once("' FAILED")?.0)
}

fn list_heading(text: &str) -> Option<FailureKind> {
    let (heading, _) = text.strip_suffix("):")?.split_once(" Tests (")?;
    let failure = FAILURES.iter().find(|it| it.1 == heading);
    failure.map(|it| it.2)
}

/// `Suite :: dir/./Program`, if the label is that of a shard, `Suite :: dir/./Program/3/16`.
fn shard_program(label: &str) -> Option<&str> {
    let (rest, count) = label.rsplit_once('/')?;
    let (program, index) = rest.rsplit_once('/')?;
    (is_number(count) && is_number(index) && is_unit_test(label)).then_some(program)
}

fn is_unit_test(label: &str) -> bool {
    let (suite, path) = label.split_once(" :: ").unwrap_or((label, ""));
    suite.to_ascii_lowercase().ends_with("unit") || path.starts_with("./") || path.contains("/./")
}

/// A unit test is named as today's lit lists it, without what differs between platforms.
fn stable_name(label: &str) -> String {
    let label = label.replace('\\', "/");
    let Some((suite, path)) = label.split_once(" :: ").filter(|_| is_unit_test(&label)) else {
        return label;
    };
    let configurations = [".", "Debug", "Release", "RelWithDebInfo", "MinSizeRel"];
    let parts = path.split('/').filter(|it| !configurations.contains(it));
    let parts: Vec<_> = parts.map(|it| it.trim_end_matches(".exe")).collect();
    let path = parts.join("/");
    // Such a suite may also hold files, whose extensions are no names of cases.
    match path.rsplit_once('.') {
        Some((_, end)) if end.len() <= 4 && !end.contains(char::is_uppercase) => {
            format!("{suite} :: {path}")
        }
        _ => format!("{suite} :: {}", path.replace('.', "/")),
    }
}

fn test(label: &str) -> FailedTest {
    let name = stable_name(label);
    let path = name.split_once(" :: ").map_or(&*name, |it| it.1);
    // lit filters a unit test by its program, which comes before the suite and the case.
    let filter = if is_unit_test(label) {
        let mut parts = path.split('/');
        let program = parts.find(|it| it.ends_with("Tests") || it.ends_with("Test"));
        literal_pattern(program.unwrap_or(base_name(path)))
    } else {
        format!("{}$", literal_pattern(path))
    };
    let command = format!("lit -v --filter {} TEST_DIR", shell_word(&filter));
    FailedTest::new(Lit, &name, &command)
}
