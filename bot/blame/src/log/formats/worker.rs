//! What the CI system and the operating system say.

use super::compiler::{gutter, is_caret};
use super::{Event, Format};
use crate::log::machine::Trouble;
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{contains_any, starts_with_any};

/// The only format that is shown Buildbot's header lines, so it reports in its own words.
pub const STATUS: Format = Format {
    triggers: &[
        "exit code",
        "@@@B",
        "@@@S",
        "##[group]R",
        "timed out",
        "killed by",
        "remoteFailed",
        "Finished: ",
        " runner",
        "was canceled",
        " failure",
        "exceeded",
    ],
    read: read_status,
};

pub const TROUBLE: Format = Format {
    triggers: &[
        "ror:",
        "ERROR",
        " error ",
        "fatal: ",
        "space left",
        "exceeded",
        " memory",
        "bad_alloc",
        "Killed",
        "timed out",
        "denied",
        "another process",
        "not found",
        "not recognized",
    ],
    read: read_trouble,
};

/// How a line starts, what it holds, and what to say.
const ABORTS: &[(&str, &str, &str)] = &[
    ("command timed out", "", "command timed out"),
    ("Build timed out", "", "the build timed out"),
    ("The action ", "has timed out", "the action has timed out"),
    (
        "The job ",
        "has exceeded the maximum",
        "the job has exceeded the maximum execution time",
    ),
    ("process killed by signal", "", "process killed by signal"),
    ("remoteFailed", "", "the connection to the worker was lost"),
    (
        "The ",
        "lost communication with the server",
        "the runner lost communication with the server",
    ),
    (
        "The runner has received a shutdown signal",
        "",
        "The runner has received a shutdown signal",
    ),
    (
        "The operation was canceled",
        "",
        "The operation was canceled",
    ),
];

fn read_status(line: &str, _: &mut Cursor) -> Option<Event> {
    let exits = [
        "program finished with exit code ",
        "Process completed with exit code ",
    ];
    if let Some(code) = exits.iter().find_map(|start| line.strip_prefix(start)) {
        return Some(Event::Exited {
            is_success: code.trim_end_matches('.') == "0",
        });
    }
    if matches!(line, "Finished: SUCCESS" | "Finished: FAILURE") {
        return Some(Event::Exited {
            is_success: line.ends_with("SUCCESS"),
        });
    }
    if matches!(line, "@@@STEP_FAILURE@@@" | "@@@STEP_EXCEPTION@@@")
        || line.ends_with("marked build as failure")
    {
        return Some(Event::MarkedFailed);
    }
    if starts_with_any(line, &["@@@BUILD_STEP", "##[group]Run "]) {
        return Some(Event::Section);
    }
    let mut aborts = ABORTS.iter();
    let (_, _, message) =
        aborts.find(|(start, part, _)| line.starts_with(start) && line.contains(part))?;
    Some(Event::Aborted(BuildError::new(Class::Infra, message)))
}

fn is_python_exception(line: &str) -> bool {
    line.split_once("Error: ")
        .is_some_and(|(kind, _)| !kind.is_empty() && !kind.contains(' '))
}

fn read_trouble(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let is_trouble = Trouble::of(line).is_some()
        || is_python_exception(line)
        || starts_with_any(line, &["Killed"])
        || line.contains(" Killed  ")
        || line.ends_with(": command not found")
        || line.starts_with("/bin/sh: ") && line.ends_with(": not found");
    if !is_trouble {
        return None;
    }
    let is_source = gutter(line).is_some()
        || cursor
            .following()
            .next()
            .is_some_and(|text| is_caret(&text));
    let is_remark = contains_any(line, &["warning: ", "note: ", "WARNING: "])
        || starts_with_any(line, &["-- ", "+ ", "[", " ", "PASS: ", "XFAIL: "]);
    (!is_source && !is_remark)
        .then(|| Event::Symptom(BuildError::new(Class::Infra, line).quoting(line)))
}
