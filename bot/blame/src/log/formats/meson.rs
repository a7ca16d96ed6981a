//! Meson's errors in a build file.

use super::{Event, Format};
use crate::log::meaning::{is_about_io, is_about_transfer, is_foreign};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, pattern, quoted, starts_with_any};

pub const MESON: Format = Format {
    triggers: &["ERROR"],
    late_triggers: &[],
    read,
};

fn read(line: &str, _: &mut Cursor) -> Option<Event> {
    let found =
        pattern!(r"^(.*meson(?:\.build|\.options|_options\.txt):[0-9:]*[0-9]): ERROR: (.*)")
            .captures(line)?;
    let message = &found[2];
    // These pass on the failure of something that Meson ran.
    let is_passed_on = starts_with_any(message, &["Command ", "Git command", "Unhandled "]);
    let is_about_more = is_about_transfer(message) || is_about_io(message) || is_foreign(message);
    let class = match is_passed_on || is_about_more {
        true => Class::Unknown,
        false => Class::Configure,
    };
    let file = pattern!(r"^(?:File|Include dir) ([^ ]+) does not exist").captures(message);
    let error = BuildError::new(class, message)
        .at(Some(Place::with_line(&found[1])?))
        .about(file.map(|file| file[1].to_owned()))
        .about(quoted(message));
    Some(Event::Fatal(error.quoting(line)))
}
