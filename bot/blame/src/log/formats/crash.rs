//! A compiler or another build tool that has crashed.

use super::compiler::gutter;
use super::{Event, Format};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::stack::Stack;
use crate::log::text::{Place, base_name, contains_any, starts_with_any};

pub const CRASH: Format = Format {
    triggers: &[
        "ror:",
        " error ",
        "ERROR",
        "PLEASE submit",
        " dump",
        // `UNREACHABLE`, in a form that lit's `UNRESOLVED` shares.
        "UNRE",
        "Assertion ",
        "Segmentation fault",
    ],
    late_triggers: &[],
    read,
};

/// How compilers begin a crash report.
const OPENINGS: &[&str] = &[
    "fatal error: error in backend: ",
    "LLVM ERROR: ",
    "UNREACHABLE executed",
    "PLEASE submit a bug report",
    "Stack dump:",
    "Assertion failed: ",
];

const SIGNALS: &[&str] = &[
    "Segmentation fault",
    "Aborted (core",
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
    ": internal error in ",
    "signal terminated program",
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
        || starts_with_any(line, OPENINGS)
        || starts_with_any(line, SIGNALS))
    {
        return None;
    }
    let place = Place::with_line(line.split(": ").next()?).filter(|_| !is_assertion);
    let message = internal
        .filter(|_| place.is_some())
        .map_or(line, |(head, _)| &line[head.len()..]);
    // gcc echoes the source line above its backtrace.
    let is_of_report = |text: &String| is_backtrace(text) || gutter(text).is_some();
    let mut stack = Stack::default();
    stack.read(line);
    (cursor.following().take_while(is_of_report)).for_each(|text| stack.read(&text));
    let backtrace: Vec<_> = std::iter::from_fn(|| cursor.take_if(is_backtrace)).collect();
    let summary = starts_with_any(line, &["PLEASE", "Stack dump"]).then(|| summary(&backtrace));
    let message = summary.as_deref().unwrap_or(message);
    let mut error = BuildError::new(Class::Crash, message)
        .at(place)
        .quoting(line);
    error.stack = stack.frames();
    // The first entry is a whole command line.
    let entries = backtrace.iter().filter(|text| !text.starts_with("0.\t"));
    entries.for_each(|text| error.quote(text));
    Some(Event::Error(error))
}

/// Names a crash that came with no message: the program, what it was doing, and the signal.
fn summary(backtrace: &[String]) -> String {
    let command = backtrace
        .iter()
        .find_map(|text| text.split_once("Program arguments: "));
    let program = command.and_then(|(_, command)| command.split(' ').next());
    let pass = backtrace
        .iter()
        .rev()
        .find_map(|text| Some(text.split_once("\tRunning pass ")?.1));
    let signal = backtrace
        .iter()
        .find_map(|text| SIGNALS.iter().find(|name| text.contains(**name)));
    let parts = [
        Some(format!("{} crashed", program.map_or("a tool", base_name))),
        pass.map(|pass| format!(" in pass {pass}")),
        signal.map(|signal| format!(": {signal}")),
    ];
    parts.into_iter().flatten().collect()
}

fn is_backtrace(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    starts_with_any(line, &["PLEASE submit", "Stack dump", "0x", "\t"])
        || starts_with_any(line, SIGNALS)
        || after_number.starts_with(".\t")
        || line.contains("0x")
            && (line.trim_start().starts_with('#')
                || line.ends_with(']')
                || after_number.starts_with(' '))
        || contains_any(line, REPORTS) && !line.contains("Killed")
}
