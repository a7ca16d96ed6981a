//! Test runners. What a test prints is no error of the build, however much it looks like one.

use super::{Event, Format, Runner};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, pattern, starts_with_any};

pub const LIT: Format = Format {
    triggers: &[
        "Testing Time",
        "FAIL",
        "UNRE",
        "TIMEOUT: ",
        "XPASS: ",
        " Test",
    ],
    late_triggers: &[],
    read: read_lit,
};

pub const GTEST: Format = Format {
    triggers: &["[ RUN  ", "  OK ]", "FAIL", "SKIPPED ]"],
    late_triggers: &[],
    read: read_gtest,
};

pub const CTEST: Format = Format {
    triggers: &["Test project ", " Test", "FAIL"],
    late_triggers: &[],
    read: read_ctest,
};

/// Words that only the reader of tests needs. It is shown every line that holds any trigger.
pub const VERDICTS: Format = Format {
    triggers: &["FLAKY", " passed", "ok  \t"],
    late_triggers: &[],
    read: |_, _| None,
};

/// A sanitizer's report comes from a program that was built, and so from a test of it.
pub const SANITIZER: Format = Format {
    triggers: &["Sanitizer: ", "ror:"],
    late_triggers: &[],
    read: read_sanitizer,
};

/// What is left of a lit test's output when the log starts after the test's name.
pub const LIT_TOOLS: Format = Format {
    triggers: &["Output (std", "ror:"],
    late_triggers: &[],
    read: read_lit_tools,
};

pub fn failed(name: &str) -> BuildError {
    BuildError::new(Class::Test, &format!("{name} failed")).making(Some(name))
}

fn read_lit(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let text = line.trim_start();
    if text.starts_with("-- Testing: ") {
        return Some(Event::TestsBegan(Runner::Suite));
    }
    if text.starts_with("Testing Time: ") {
        return Some(Event::TestsEnded(Runner::Suite));
    }
    let lists = [
        "Failed",
        "Unresolved",
        "Timed Out",
        "Unexpectedly Passed",
        "Executable Missing",
    ];
    if text
        .split_once(" Tests (")
        .is_some_and(|(kind, _)| lists.contains(&kind))
    {
        let name = cursor.take_if(|name| name.contains(" :: "))?;
        return Some(Event::TestFailed(
            failed(name.trim()).quoting(line).quoting(&name),
            None,
        ));
    }
    let verdicts = ["FAIL: ", "UNRESOLVED: ", "TIMEOUT: ", "XPASS: ", "NOEXE: "];
    let name = match verdicts
        .iter()
        .find_map(|verdict| text.strip_prefix(verdict))
    {
        Some(rest) if rest.contains(" :: ") => {
            rest.rsplit_once(" (").map_or(rest, |(name, _)| name)
        }
        _ => {
            text.strip_prefix("******************** TEST '")?
                .split_once("' FAILED")?
                .0
        }
    };
    let mut error = failed(name).quoting(line);
    let output = cursor.following().take(60);
    let output = output
        .take_while(|text| text != "********************" && !starts_with_any(text, &verdicts));
    output
        .filter(|text| text.contains("error: "))
        .for_each(|text| error.quote(&text));
    Some(Event::TestFailed(error, Some(Runner::Suite)))
}

fn read_lit_tools(line: &str, _: &mut Cursor) -> Option<Event> {
    if line.starts_with("Command Output (std") {
        return Some(Event::TestsBegan(Runner::Suite));
    }
    let is_verifier = line.starts_with("error: '") && line.contains("' diagnostics ");
    let tools = ["FileCheck error: ", "# error: command failed"];
    (is_verifier || starts_with_any(line, &tools))
        .then(|| Event::Error(BuildError::new(Class::Test, line).quoting(line)))
}

fn read_gtest(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let text = line.trim_start();
    if text.starts_with("[ RUN      ]") {
        return Some(Event::TestsBegan(Runner::Case));
    }
    if contains_any(text, &["[       OK ]", "[  SKIPPED ]"]) {
        return Some(Event::TestsEnded(Runner::Case));
    }
    let name = text
        .strip_prefix("[  FAILED  ] ")?
        .split([' ', ','])
        .next()?;
    if !name.contains('.') {
        return Some(Event::Noise);
    }
    let output: Vec<_> = cursor.preceding().take(20).collect();
    let place = output
        .iter()
        .rev()
        .find_map(|text| Place::with_line(text.strip_suffix(": Failure")?));
    let mut error = failed(name).at(place);
    output.iter().rev().for_each(|text| error.quote(text));
    Some(Event::TestFailed(error.quoting(line), None))
}

fn read_ctest(line: &str, _: &mut Cursor) -> Option<Event> {
    let text = line.trim_start();
    if text.starts_with("Test project ") {
        return Some(Event::TestsBegan(Runner::Suite));
    }
    if text.starts_with("Total Test time") {
        return Some(Event::TestsEnded(Runner::Suite));
    }
    let verdict = pattern!(r"Test +#[0-9]+: ([^ ]+) .*\*\*\*(?:Failed|Exception|Timeout|Not Run$)");
    let name = verdict
        .captures(text.contains("***").then_some(text)?)?
        .get(1)?
        .as_str();
    Some(Event::TestFailed(
        failed(name).quoting(line),
        Some(Runner::Suite),
    ))
}

fn read_sanitizer(line: &str, _: &mut Cursor) -> Option<Event> {
    let report = line
        .strip_prefix("==")
        .and_then(|rest| rest.split_once("ERROR: ").or(rest.split_once("WARNING: ")));
    let (place, message) = match report {
        Some((_, message)) if message.contains("Sanitizer: ") => (None, message),
        _ => {
            let (place, message) = line.split_once(": runtime error: ")?;
            (Some(Place::with_line(place)?), message)
        }
    };
    Some(Event::Error(
        BuildError::new(Class::Test, message)
            .at(place)
            .quoting(line),
    ))
}
