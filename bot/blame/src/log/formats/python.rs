//! Python's tracebacks. One says where a script stopped, and not whose fault that was.

use super::{Event, Format};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, base_name, contains_any, pattern, quoted};

pub const PYTHON: Format = Format {
    triggers: &["Traceback", "ror:"],
    late_triggers: &[],
    read,
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if line.trim_start() == "error: subprocess-exited-with-error" {
        // pip was building a package, which is mostly another project's.
        return Some(Event::Derailed(
            BuildError::new(Class::Unknown, line).quoting(line),
        ));
    }
    let (frames, exception) = if line.ends_with("Traceback (most recent call last):") {
        let margin = line.len() - line.trim_start().len();
        let is_frame = |text: &str| text.len() - text.trim_start().len() > margin;
        let mut ahead = cursor.clone();
        let frames: Vec<_> = std::iter::from_fn(|| ahead.take_if(is_frame)).collect();
        let exception = ahead.take_if(is_exception);
        // Bazel's tracebacks start alike, behind a place of their own.
        if line.starts_with("ERROR: ") || frames.is_empty() {
            return None;
        }
        *cursor = ahead;
        (frames, exception.unwrap_or_else(|| line.to_owned()))
    } else if is_exception(line) && line.split(':').next()?.ends_with("Error") {
        // A syntax error in the main script has a place but no heading.
        let above = cursor.preceding().take(4);
        let mut above: Vec<_> = above.take_while(|text| text.starts_with("  ")).collect();
        above.reverse();
        above.iter().find_map(|text| frame(text))?;
        (above, line.to_owned())
    } else {
        return None;
    };
    let mut error = BuildError::new(Class::Unknown, &exception)
        .at(own_place(&frames))
        .about(quoted(&exception));
    let last = &frames[frames.len().saturating_sub(20)..];
    last.iter().for_each(|text| error.quote(text));
    error.quote(&exception);
    for (place, function) in frames.iter().rev().filter_map(|text| frame(text)) {
        error.add_frame(Frame::new(FrameKind::Call, place, function));
    }
    let command = pattern!(r"CalledProcessError: Command '(?:\[')?([^' ]+)").captures(&exception);
    let Some(command) = command else {
        return Some(Event::Error(error));
    };
    // The script only passes on the failure of a program that it ran.
    let mut words = base_name(&command[1]).split(['-', '_', '.']);
    if words.any(|word| matches!(word, "test" | "tests")) {
        error.class = Class::Test;
    }
    Some(Event::FailedAbove(error))
}

fn is_exception(line: &str) -> bool {
    pattern!(r"^ *[A-Za-z_][A-Za-z0-9_.]*(: |:?$)").is_match(line)
}

fn frame(line: &str) -> Option<(Place<'_>, &str)> {
    let (file, rest) = line
        .trim_start()
        .strip_prefix("File \"")?
        .split_once("\", line ")?;
    let (number, function) = rest.split_once(", in ").unwrap_or((rest, ""));
    let place = Place {
        file,
        line: Some(number.parse().ok()?),
        column: None,
    };
    Some((place, function))
}

/// The innermost frame that is not in Python's library or an installed package, if there is one.
pub fn own_place(lines: &[String]) -> Option<Place<'_>> {
    const INSTALLED: &[&str] = &["-packages", "/lib/python", "\\lib\\", "\\Lib\\", "<"];
    let mut places = lines.iter().rev().filter_map(|text| Some(frame(text)?.0));
    let innermost = places.clone().next();
    places
        .find(|place| !contains_any(place.file, INSTALLED))
        .or(innermost)
}
