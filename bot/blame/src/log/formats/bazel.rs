//! Bazel: errors in BUILD files, failed actions and failed tests.

use super::{Event, Format, Runner};
use crate::log::meaning::{is_about_io, is_about_transfer};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, quoted, starts_with_any};

pub const TESTS: Format = Format {
    triggers: &["FAIL", " Test"],
    late_triggers: &[],
    read: read_tests,
};

pub const BAZEL: Format = Format {
    triggers: &["ERROR", "INFO: Build comp"],
    late_triggers: &[],
    read,
};

/// Faults in the build's description that Bazel reports with no place.
const UNPLACED: &[&str] = &[
    "no such target",
    "no such package",
    "error loading package",
    "Error loading package",
    "cycle in dependency graph",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if line.starts_with("INFO: Build completed successfully") {
        return Some(Event::Tolerated);
    }
    let text = line.strip_prefix("ERROR: ")?;
    let placed = text
        .split_once(": ")
        .and_then(|(place, rest)| Some((Place::with_line(place)?, rest)));
    let Some((place, message)) = placed else {
        let class = if contains_any(text, UNPLACED) && !is_about_transfer(text) {
            Class::Configure
        } else {
            Class::Unknown
        };
        let error = BuildError::new(class, text)
            .about(quoted(text))
            .quoting(line);
        return Some(if text.starts_with("Build did NOT") {
            Event::FailedAbove(error)
        } else {
            Event::Symptom(error)
        });
    };
    let action = message
        .split_once(" failed: (")
        .or(message.split_once(" failed: error executing"));
    if let Some((action, _)) = action {
        let label = message
            .split_once("(from target ")
            .and_then(|(_, rest)| rest.split(')').next());
        let step =
            BuildError::new(Class::Unknown, message).making(label.or(action.split(' ').nth(1)));
        let mut ahead = cursor.clone();
        let is_output = |text: &str| !starts_with_any(text, &["ERROR: ", "INFO: "]);
        while ahead.take_if(is_output).is_some() {}
        return Some(Event::FailedBelow {
            step: step.quoting(line),
            end: ahead.offset(),
            follows_success: true,
        });
    }
    // Bazel checks a compiler's includes itself.
    let has_run = message.contains(" failed: ") && !message.contains("missing input file");
    let class = if message.contains("undeclared inclusion") {
        Class::Compile
    } else if has_run || is_about_transfer(message) || is_about_io(message) {
        Class::Unknown
    } else {
        Class::Configure
    };
    let mut error = BuildError::new(class, message)
        .at(Some(place))
        .quoting(line);
    // A Starlark traceback ends with the error itself.
    while let Some(text) = cursor.take_if(|text| starts_with_any(text, &["\t", "  ", "Error"])) {
        error.quote(&text);
        if text.starts_with("Error") {
            error.message = BuildError::new(Class::Configure, &text).message;
            if is_about_transfer(&text) {
                error.class = Class::Unknown;
            }
        }
    }
    let names = quoted(&error.message);
    Some(Event::Fatal(error.about(names)))
}

fn read_tests(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if line.starts_with("==================== Test output for ") {
        let is_rule = |text: &str| text.len() > 20 && text.bytes().all(|byte| byte == b'=');
        while cursor.take_if(|text| !is_rule(text)).is_some() {}
        let is_whole = cursor.take_if(is_rule).is_some();
        return Some(if is_whole {
            Event::Noise
        } else {
            Event::TestsBegan(Runner::Case)
        });
    }
    let error = super::testing::failed(failed_test(line)?);
    Some(Event::TestFailed(error.quoting(line), None))
}

/// `FAIL: //a:b (see ...)`, or `//a:b   FAILED in 1.0s` in the summary.
fn failed_test(line: &str) -> Option<&str> {
    let text = line
        .strip_prefix("FAIL: ")
        .or(line.contains(" FAILED in ").then_some(line))?;
    text.split(' ')
        .next()
        .filter(|label| label.starts_with(['/', '@']) && label.contains("//"))
}
