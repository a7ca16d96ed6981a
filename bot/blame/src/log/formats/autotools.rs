//! automake, autoconf and the scripts that they write.

use super::{Event, Format};
use crate::log::meaning::{is_about_io, is_foreign};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, pattern, quoted};

pub const AUTOTOOLS: Format = Format {
    triggers: &["ror:", "ERROR", " error "],
    late_triggers: &[],
    read,
};

fn read(line: &str, _: &mut Cursor) -> Option<Event> {
    let placed = pattern!(
        r"^(?:[^ ]*m4:)?([^ :]+\.(?:am|ac|m4)(?::[0-9]+)?|configure\.in:[0-9]+): (?:error|ERROR): (.*)"
    );
    let error = |class, message| BuildError::new(class, message).quoting(line);
    if let Some(found) = placed.captures(line) {
        let message = found.get(2)?.as_str();
        let class = match is_about_io(message) || is_foreign(message) {
            true => Class::Unknown,
            false => Class::Configure,
        };
        let names = pattern!(r"\b[A-Za-z][A-Za-z0-9]*_[A-Za-z0-9_]+\b|^[A-Z]{2,}\b").find(message);
        let error = error(class, message)
            .at(Place::parse(&found[1]))
            .about(names.map(|name| name.as_str()))
            .about(quoted(message));
        return Some(Event::Error(error));
    }
    if let Some(message) = line.strip_prefix("config.status: error: ")
        && message.starts_with("cannot find input file")
    {
        return Some(Event::Fatal(
            error(Class::Configure, message).about(quoted(message)),
        ));
    }
    // A script's own verdict is as often about the machine as about the project. What follows
    // it is mostly `config.log`, with the errors of every probe.
    let message = line.strip_prefix("configure: error: ")?;
    Some(Event::Derailed(error(Class::Unknown, message)))
}
