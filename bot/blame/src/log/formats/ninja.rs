//! ninja, which names a failed command before its output.

use super::{Event, Format, PROBE};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{contains_any, is_number, quoted};

pub const NINJA: Format = Format {
    triggers: &["FAIL", "ninja: "],
    late_triggers: &[],
    read,
};

/// Faults of the build graph. ninja's other complaints are about the build directory.
const GRAPH_FAULTS: &[&str] = &[
    "no known rule to make it",
    "dependency cycle",
    "multiple rules generate",
    "unknown target",
    "bad $-escape",
    "duplicate rule",
    "unknown build rule",
    "unknown pool name",
    "defined as an output multiple times",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if let Some(outputs) = line.strip_prefix("FAILED: ") {
        return Some(failed_command(line, outputs, cursor));
    }
    let (kind, message) = line.strip_prefix("ninja: ")?.split_once(": ")?;
    let error = |class| BuildError::new(class, message).quoting(line);
    match kind {
        "error" | "fatal" if contains_any(message, GRAPH_FAULTS) => {
            let names = quoted(message);
            let needed_by = names.get(1).map(String::as_str);
            let error = error(Class::Configure).making(needed_by);
            Some(Event::Fatal(error.about(names.first())))
        }
        "error" | "fatal" => Some(Event::Symptom(error(Class::Unknown))),
        "build stopped" => Some(Event::FailedAbove(error(Class::Unknown))),
        _ => None,
    }
}

fn failed_command(line: &str, outputs: &str, cursor: &mut Cursor) -> Event {
    let target = outputs.split(' ').find(|word| !word.starts_with("[code="));
    let mut step = BuildError::new(Class::Unknown, line)
        .making(target)
        .quoting(line);
    // The command's own words must not be read as its output. Trimmed logs leave it out.
    cursor.take_if(|command| !is_boundary(command) && is_command(command));
    let mut ahead = cursor.clone();
    while let Some(output) = ahead.take_if(|output| !is_boundary(output)) {
        step.quote(&output);
    }
    if outputs.contains(PROBE) {
        *cursor = ahead;
        cursor.take_if(|text| text.starts_with("ninja: build stopped"));
        return Event::Noise;
    }
    let follows_success = cursor
        .preceding()
        .next()
        .is_some_and(|text| progress(&text).is_some());
    let is_out_of_reach = ahead.following().next().is_none();
    let end = if is_out_of_reach {
        u64::MAX
    } else {
        ahead.offset()
    };
    Event::FailedBelow {
        step,
        end,
        follows_success,
    }
}

fn is_command(line: &str) -> bool {
    contains_any(line, &[" -o ", " -c ", " && ", " /nologo "])
        && !contains_any(line, &[": error", ": fatal"])
}

fn is_boundary(line: &str) -> bool {
    line.starts_with("FAILED: ") || line.starts_with("ninja: ") || progress(line).is_some()
}

/// The counts of a status line such as `[3/9]` or `1.25 [6/2/3]`.
fn progress(line: &str) -> Option<Vec<&str>> {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ' ');
    let counts: Vec<_> = rest
        .strip_prefix('[')?
        .split_once(']')?
        .0
        .split('/')
        .collect();
    (counts.len() > 1 && counts.iter().all(|count| is_number(count.trim()))).then_some(counts)
}

pub fn is_last_step(line: &str) -> bool {
    matches!(progress(line).as_deref(), Some([done, all]) if done == all)
}
