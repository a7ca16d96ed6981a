//! CMake's errors, with their call stacks.

use super::{Event, Format};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, pattern, quoted, starts_with_any};

pub const CMAKE: Format = Format {
    triggers: &[" Error", " Warning", "-- Configuring", "Generate step"],
    read,
};

/// These only say that a program that CMake ran has failed.
const ECHOES: &[&str] = &[
    "Command failed: ",
    "Build step for ",
    "CMake step for ",
    "Generator: ",
    ": System Error: ",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    // MSBuild indents what it runs.
    let heading = line.trim_start();
    let margin = &line[..line.len() - heading.len()];
    if heading.starts_with("-- Configuring done") {
        // What compilers said until here, they said to probes.
        return Some(Event::Tolerated);
    }
    if starts_with_any(
        heading,
        &["-- Configuring incomplete", "CMake Generate step failed"],
    ) {
        return Some(Event::ConfigureFailed);
    }
    if starts_with_any(heading, &["CMake Warning", "CMake Deprecation Warning"]) {
        body(margin, cursor);
        return Some(Event::Noise);
    }
    let heading = heading.strip_prefix("CMake Error")?;
    let heading = heading.strip_prefix(" (dev)").unwrap_or(heading);
    let mut body = body(margin, cursor);
    let located = heading
        .strip_prefix(" at ")
        .or(heading.strip_prefix(" in "));
    let call = located.and_then(|rest| call(rest.strip_suffix(':')?));
    let opening = if call.is_some() {
        ""
    } else {
        heading.trim_start_matches(':')
    };
    if opening.ends_with("Error in cmake code at") {
        // A syntax error gives its place on the next line, and its text on the one after.
        body.extend(cursor.take_if(|text| text.ends_with(':')));
        body.extend(cursor.take_if(|text| text.starts_with("Parse error")));
    }
    let words = body.iter().flat_map(|text| text.split_whitespace());
    let message = opening
        .split_whitespace()
        .chain(words)
        .collect::<Vec<_>>()
        .join(" ");

    let place = call.map(|(place, _)| place).or_else(|| {
        let mut places = body.iter().filter_map(|text| text.strip_suffix(':'));
        places.find_map(Place::with_line)
    });
    let mut error = BuildError::new(Class::Configure, &message)
        .at(place)
        .making(target(&message))
        .about(names(&message, &body))
        .quoting(line);
    body.iter().for_each(|text| error.quote(text));
    call_stack(&mut error, cursor);
    if starts_with_any(&message, ECHOES) {
        error.class = Class::Infra;
        return Some(Event::Symptom(error));
    }
    if message.starts_with("Error running test executable") {
        // CMake ran a built test, to list its cases.
        error.class = Class::Test;
    } else if message.starts_with("The source directory") && message.ends_with("does not exist.") {
        // The checkout is missing. A subdirectory's error has other words.
        error.class = Class::Infra;
    }
    Some(Event::Error(error))
}

/// The indented lines under a heading. Two blank lines end them.
fn body(margin: &str, cursor: &mut Cursor) -> Vec<String> {
    let indent = format!("{margin}  ");
    let mut lines: Vec<String> = Vec::new();
    while let Some(text) = cursor.take_if(|text| text.is_empty() || text.starts_with(&indent)) {
        if text.is_empty() && lines.last().is_some_and(String::is_empty) {
            break;
        }
        lines.push(text);
    }
    lines
}

/// Reads `file:1 (command)`, `file:1` or `file`.
fn call(text: &str) -> Option<(Place<'_>, &str)> {
    let split = text
        .strip_suffix(')')
        .and_then(|rest| rest.rsplit_once(" ("));
    let (place, command) = split.unwrap_or((text, ""));
    Some((Place::parse(place)?, command))
}

fn call_stack(error: &mut BuildError, cursor: &mut Cursor) {
    let Some(heading) = cursor.take_if(|text| text.trim_start().starts_with("Call Stack")) else {
        return;
    };
    error.quote(&heading);
    while let Some(text) = cursor.take_if(|text| text.starts_with("  ") && call(text).is_some()) {
        if let Some((place, command)) = call(&text) {
            error.add_frame(Frame::new(FrameKind::Call, place, command));
        }
        error.quote(&text);
    }
}

fn target(message: &str) -> Option<&str> {
    let found = pattern!(r#"[Tt]arget(?:: ([^ "]+)| "([^"]+)")"#).captures(message)?;
    Some(found.get(1).or(found.get(2))?.as_str())
}

/// CMake quotes a name, or sets it on a line of its own with a deeper indent.
fn names(message: &str, body: &[String]) -> Vec<String> {
    let set_off = body.iter().filter(|text| text.starts_with("    "));
    let mut names: Vec<_> = set_off
        .map(|text| text.trim().trim_matches('"').to_owned())
        .filter(|name| !name.contains(' '))
        .collect();
    names.extend(quoted(message));
    let unquoted = pattern!(r"(?:^File|Could NOT find|given to target:) ([^ ]+)").captures(message);
    names.extend(unquoted.map(|found| found[1].to_owned()));
    names
}
