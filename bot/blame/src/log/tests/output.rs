//! Reads how a test failed from its output, whichever runner ran it.

use std::collections::VecDeque;

use super::model::{FailedTest, FailureKind};
use crate::log::stack::Stack;
use crate::log::text::{Place, clip, contains_any, pattern, starts_with_any};

const MAX_EXCERPT: usize = 16;
const MAX_TEXT: usize = 300;

/// A line that tells how a test failed.
struct Cue {
    kind: FailureKind,
    message: String,
    file: Option<String>,
    line: Option<u32>,
}

/// One test's output, in bounded memory.
#[derive(Default)]
pub struct Output {
    /// The first cue of a known kind, since what follows it is usually its echo. Else the first.
    cue: Option<Cue>,
    /// The lines from the cue on, or the last lines while there is no cue.
    excerpt: VecDeque<String>,
    stack: Stack,
}

impl Output {
    pub fn read(&mut self, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        if self.kind() == FailureKind::Other
            && let Some(cue) = cue(line.trim_start())
            && (self.cue.is_none() || cue.kind != FailureKind::Other)
        {
            self.cue = Some(cue);
            self.excerpt.clear();
        }
        if self.cue.is_none() && self.excerpt.len() == MAX_EXCERPT {
            self.excerpt.pop_front();
        }
        if self.excerpt.len() < MAX_EXCERPT {
            self.excerpt.push_back(clip(line, MAX_TEXT));
        }
        if matches!(self.kind(), FailureKind::Crash | FailureKind::Sanitizer) {
            self.stack.read(line);
        }
    }

    pub fn kind(&self) -> FailureKind {
        self.cue.as_ref().map_or(FailureKind::Other, |it| it.kind)
    }

    /// Fills in how `test` failed.
    pub fn describe(self, mut test: FailedTest) -> FailedTest {
        let after_cue = || self.excerpt.iter().skip(1).map(|it| it.trim());
        match self.cue {
            Some(cue) => {
                if cue.kind == FailureKind::FileCheck {
                    test.check = after_cue().next().map(str::to_owned);
                }
                test.message = if cue.message.is_empty() {
                    // The cue was only a place, and the words follow it.
                    let words = after_cue().take_while(|it| !starts_with_any(it, ASIDES));
                    clip(&words.take(3).collect::<Vec<_>>().join(" "), MAX_TEXT)
                } else {
                    cue.message
                };
                test.kind = cue.kind;
                if cue.file.is_some() {
                    (test.file, test.line) = (cue.file, cue.line);
                }
            }
            None => test.message = self.excerpt.back().map_or("", |it| it.trim()).to_owned(),
        }
        test.excerpt = self.excerpt.into();
        test.stack = self.stack.frames();
        test
    }
}

/// How the lines begin that follow an assertion's words and are none of them.
const ASIDES: &[&str] = &[
    "note: run with",
    "stack backtrace:",
    "[  ",
    "-----",
    "=====",
];

const CRASHES: &[&str] = &[
    "UNREACHABLE executed",
    "PLEASE submit a bug report",
    "Stack dump:",
    "LLVM ERROR: ",
    "error in backend: ",
    "internal compiler error",
    "Segmentation fault",
    "(core dumped)",
    "terminate called ",
    "terminating due to uncaught",
    "Fatal Python error: ",
    "has overflowed its stack",
    "aborted with signal",
];

/// How `FileCheck` ends the line that names a failed check.
const MISMATCHES: &[&str] = &[
    "string not found in input",
    "string found in input",
    "string occurred!",
    "the line after the previous match",
    "the same line as previous match",
    "the same line as the previous match",
];

fn cue(line: &str) -> Option<Cue> {
    use FailureKind::{Assertion, Crash, FileCheck, Other, Sanitizer, Timeout, UnexpectedPass};
    let found = |kind, place: Option<Place>, message: &str| {
        Some(Cue {
            kind,
            message: clip(message.trim(), MAX_TEXT),
            file: place.map(|it| clip(it.file, MAX_TEXT)),
            line: place.and_then(|it| it.line),
        })
    };
    let (head, rest) = line.split_once(": ").unwrap_or((line, ""));
    let place = Place::with_line(head);
    let error = rest.strip_prefix("error: ");
    if let Some(message) = error.filter(|it| place.is_some() && contains_any(it, MISMATCHES)) {
        return found(FileCheck, place, message);
    }
    if starts_with_any(line, &["panic: test timed out", "Timeout: Reached timeout"])
        || line.contains("Failed: Timeout ")
    {
        return found(Timeout, None, line.trim_start_matches("E "));
    }
    if line.starts_with("[XPASS(strict)]") {
        return found(UnexpectedPass, None, line);
    }
    if let Some(report) = sanitizer_report(line) {
        return found(Sanitizer, None, report);
    }
    if let Some(message) = rest
        .strip_prefix("runtime error: ")
        .filter(|_| place.is_some())
    {
        return found(Sanitizer, None, message);
    }
    let is_c_assertion = line.contains("Assertion `") && line.contains("' failed")
        || line.starts_with("Assertion failed: ");
    if is_c_assertion
        || contains_any(line, CRASHES)
        || starts_with_any(line, &["panic: ", "fatal error: all goroutines"])
    {
        let start = line.find("Assertion ").filter(|_| is_c_assertion);
        return found(Crash, None, &line[start.unwrap_or(0)..]);
    }
    // gtest and Catch2 give the place on a line of its own, and gtest on Windows does not.
    if place.is_some() && matches!(rest, "Failure" | "FAILURE" | "FAILED:") {
        return found(Assertion, place, "");
    }
    if let Some(message) = error.filter(|it| starts_with_any(it, &["Value of", "Expected"])) {
        return found(Assertion, place, message);
    }
    if let Some((_, at)) = line.split_once(" panicked at ") {
        return found(Assertion, Place::with_line(at.trim_end_matches(':')), "");
    }
    if place.is_some_and(|it| it.file.ends_with("_test.go")) {
        return found(Assertion, place, rest);
    }
    if head == "error" && rest.contains("' diagnostics ") {
        return found(Assertion, None, rest);
    }
    let message = line.trim_start_matches("E ").trim_start();
    if starts_with_any(message, &["assert ", "AssertionError"]) && line != message
        || line.starts_with("AssertionError")
        || line.starts_with("note: test did not panic")
    {
        return found(Assertion, None, message);
    }
    match error {
        Some(message) if place.is_some() => found(Other, place, message),
        _ if line.contains("error: ") || line.starts_with("E  ") => found(Other, None, message),
        _ => None,
    }
}

/// What a sanitizer found, without the process's id and the addresses.
fn sanitizer_report(line: &str) -> Option<&str> {
    if line == "WARNING: DATA RACE" {
        return Some("data race");
    }
    let opening = pattern!(r"(?:ERROR|WARNING|FATAL): ([A-Za-z]+Sanitizer: .*)");
    let report = opening.captures(line.contains("Sanitizer: ").then_some(line)?)?;
    let report = report.get(1)?.as_str();
    let ends = [" on address", " on unknown address", " (pid=", " 0x"];
    let end = ends.iter().filter_map(|end| report.find(end)).min();
    Some(&report[..end.unwrap_or(report.len())])
}
