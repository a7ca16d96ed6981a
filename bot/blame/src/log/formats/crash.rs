//! A compiler or another build tool that has crashed.

use super::compiler::gutter;
use super::{Event, Format};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, starts_with_any};

pub const CRASH: Format = Format {
    triggers: &[
        "error:",
        " error ",
        "ERROR",
        "PLEASE submit",
        "Stack dump",
        "UNREACHABLE",
        "Assertion",
        "Segmentation fault",
        "core dumped",
    ],
    read,
};

/// How LLVM-based tools, and the shell, begin a crash report.
const OPENINGS: &[&str] = &[
    "fatal error: error in backend: ",
    "LLVM ERROR: ",
    "UNREACHABLE executed",
    "PLEASE submit a bug report",
    "Stack dump:",
    "Assertion failed: ",
    "Segmentation fault",
    "Aborted (core dumped)",
    "Illegal instruction",
    "Bus error",
];

/// What a driver says of a crash in a program that it ran.
const REPORTS: &[&str] = &[
    "error: unable to execute command: ",
    "command failed due to signal",
    "frontend command failed with exit code",
    "terminated with signal ",
    "fatal error C1001",
    "fatal error LNK1000",
    "died due to signal",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if gutter(line).is_some() || contains_any(line, &["warning: ", ": note: "]) {
        return None;
    }
    let internal = line.split_once("internal compiler error: ");
    let is_assertion = line.contains(": Assertion ") && line.ends_with("failed.");
    let is_shell = line.contains(": line ")
        && contains_any(line, &[" Segmentation fault ", " (core dumped) "]);
    let is_report = !line.starts_with(' ') && contains_any(line, REPORTS)
        || line.contains("): fatal error C1001");
    if !(internal.is_some()
        || is_assertion
        || is_shell
        || is_report
        || starts_with_any(line, OPENINGS))
    {
        return None;
    }
    let place = Place::with_line(line.split(": ").next()?).filter(|_| !is_assertion);
    let message = internal
        .filter(|_| place.is_some())
        .map_or(line, |(head, _)| &line[head.len()..]);
    let mut error = BuildError::new(Class::Crash, message)
        .at(place)
        .quoting(line);
    while let Some(text) = cursor.take_if(is_backtrace) {
        // The numbered entries say what the tool was doing, and the first is a whole command line.
        if !text.starts_with("0.") && !text.contains("0x") {
            error.quote(&text);
        }
    }
    Some(Event::Error(error))
}

fn is_backtrace(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    starts_with_any(line, &["PLEASE submit", "Stack dump", "0x", "\t"])
        || after_number.starts_with(".\t")
        || line.contains("0x")
            && (line.trim_start().starts_with('#')
                || line.ends_with(']')
                || after_number.starts_with(' '))
        || contains_any(line, REPORTS) && !line.contains("Killed")
}
