//! Sphinx, whose warnings break the build when it runs with `-W`.

use super::{Event, Format};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, pattern, quoted};

pub const SPHINX: Format = Format {
    triggers: &["ror:", "WARNING: ", "ERROR", "CRITICAL: ", "with problems"],
    read,
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if line.starts_with("build finished with problems") {
        return Some(Event::WarningsWereFatal);
    }
    if line == "Warning, treated as error:" {
        let text = cursor.take_if(|text| !text.is_empty())?;
        let error = warning(&text).unwrap_or_else(|| BuildError::new(Class::Compile, &text));
        return Some(Event::Fatal(error.quoting(line).quoting(&text)));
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

fn warning(line: &str) -> Option<BuildError> {
    let found = pattern!(r"^(.+?\.[a-z]+(?::[0-9]+)?):+ ?(?:WARNING: |ERROR: |CRITICAL: )?(.*)")
        .captures(line)?;
    let error = BuildError::new(Class::Compile, &found[2]).at(Some(Place::parse(&found[1])?));
    Some(error.about(quoted(&found[2])))
}
