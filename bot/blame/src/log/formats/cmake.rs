//! CMake's errors, with their call stacks.

use super::{Event, Format};
use crate::log::meaning::{is_about_io, is_about_transfer, is_foreign, speaks_of_building};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, pattern, quoted, starts_with_any};

pub const CMAKE: Format = Format {
    triggers: &[" Error", " Warning", "-- Configuring", " fail"],
    late_triggers: &[],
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
        error.class = Class::Unknown;
        return Some(Event::Symptom(error));
    }
    if message.starts_with("Error running test executable") {
        // CMake ran a built test, to list its cases.
        error.class = Class::Test;
    } else if message.starts_with("The source directory") && message.ends_with("does not exist.") {
        // The checkout is missing. A subdirectory's error has other words.
        error.class = Class::Infra;
    } else if !judges_project(&error, call.map(|(_, command)| command)) {
        error.class = Class::Unknown;
    }
    Some(Event::Error(error))
}

/// Whether CMake found fault with the project's files, and not with something that it ran, fetched,
/// wrote or found on the machine.
fn judges_project(error: &BuildError, command: Option<&str>) -> bool {
    let message = error.message.as_str();
    let file = error.file.as_deref().unwrap_or("");
    let is_cmakes_own = |file: &str| pattern!(r"(?i)/share/cmake[^/]*/Modules/").is_match(file);
    let caller = error
        .frames
        .iter()
        .find(|frame| !is_cmakes_own(&frame.file));
    let probes_toolchain = is_cmakes_own(file)
        && caller.map_or(!file.contains("/Find"), |it| {
            matches!(it.text.as_str(), "project" | "enable_language")
        });
    let is_generated_step =
        contains_any(file, &["-stamp/", "-subbuild/", "-gitclone", "-gitupdate"]);
    let lacks_file = contains_any(message, &["No such file", "does not exist"]);
    let is_sound = match command.map(str::to_ascii_lowercase).as_deref() {
        Some("execute_process" | "try_compile" | "try_run") => false,
        Some("message") => !is_about_transfer(message),
        Some("file") => {
            !is_about_transfer(message)
                && (lacks_file || !message.contains(" failed") && !is_about_io(message))
        }
        Some(_) => true,
        None => {
            speaks_of_building(message) && !is_about_io(message) && !message.contains("generator")
        }
    };
    is_sound && !probes_toolchain && !is_generated_step && !is_foreign(message)
}

/// The indented lines under a heading. Two blank lines end them.
fn body(margin: &str, cursor: &mut Cursor) -> Vec<String> {
    let indent = format!("{margin}  ");
    let mut lines: Vec<String> = Vec::new();
    let is_body = |text: &str| text.is_empty() || starts_with_any(text, &[&indent, "\t"]);
    while let Some(text) = cursor.take_if(is_body) {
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
