//! Sphinx, whose warnings break the build when it runs with `-W`.

use super::{Event, Format};
use crate::log::meaning::{is_about_io, is_foreign};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, pattern, quoted};

pub const SPHINX: Format = Format {
    triggers: &["ror:", "WARNING: ", "ERROR", "CRITICAL: ", "with problems"],
    late_triggers: &[],
    read,
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if line.starts_with("build finished with problems") {
        return Some(Event::WarningsWereFatal);
    }
    if line == "Warning, treated as error:" {
        let text = cursor.take_if(|text| !text.is_empty())?;
        let error = warning(&text).or_else(|| outage(&text));
        let error = error.unwrap_or_else(|| BuildError::new(Class::Unknown, &text));
        return Some(Event::Fatal(error.quoting(line).quoting(&text)));
    }
    if let Some(error) = outage(line) {
        return Some(Event::Outage(error.quoting(line)));
    }
    if !(line.contains(".rst:") || line.contains(".md:"))
        || !(line.contains(": WARNING: ")
            || line.contains(": ERROR: ")
            || line.contains(": CRITICAL: "))
    {
        return None;
    }
    Some(Event::Warning(warning(line)?.quoting(line)))
}

/// With no network, each link to another project's manual is reported as broken.
fn outage(line: &str) -> Option<BuildError> {
    let message = line.trim_start_matches("WARNING: ");
    let is_outage = message.starts_with("failed to reach any of the inventories");
    is_outage.then(|| BuildError::new(Class::Infra, message))
}

fn warning(line: &str) -> Option<BuildError> {
    let found = pattern!(r"^(.+?\.[a-z]+(?::[0-9]+)?):+ ?(?:WARNING: |ERROR: |CRITICAL: )?(.*)")
        .captures(line)?;
    let is_about_more =
        is_about_io(&found[2]) || is_foreign(&found[2]) || found[2].contains("failed to import");
    let class = if is_about_more {
        Class::Unknown
    } else {
        Class::Compile
    };
    let error = BuildError::new(class, &found[2]).at(Some(Place::parse(&found[1])?));
    Some(error.about(quoted(&found[2])))
}
