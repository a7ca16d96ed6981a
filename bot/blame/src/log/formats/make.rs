//! make and MSBuild, which name a failed command after its output.

use super::{Event, Format, PROBE};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, base_name, contains_any, ends_with_any, quoted};

pub const MAKE: Format = Format {
    triggers: &[": *** ", "(ignored)", "FAIL", " error "],
    late_triggers: &[],
    read,
};

#[rustfmt::skip]
const SYNTAX_FAULTS: &[&str] = &[
    "missing separator", "missing '", "missing `", "extraneous ", "commence", "unterminated ",
    "invalid syntax", "target pattern", "references itself", "has both : and ::", "mixed implicit",
    "empty variable name", "number of arguments",
];

fn read(line: &str, _: &mut Cursor) -> Option<Event> {
    let error = |class, message| BuildError::new(class, message).quoting(line);
    if line.trim() == "Build FAILED." || line.starts_with("NMAKE : fatal error U1077") {
        return Some(Event::FailedAbove(error(Class::Unknown, line)));
    }
    let (speaker, rest) = line.split_once(": ")?;
    let program = base_name(speaker.split('[').next()?);
    if !ends_with_any(program, &["make", "make.exe"]) {
        // `Makefile:3: *** missing separator.  Stop.`
        let message = rest.strip_prefix("*** ")?.strip_suffix("Stop.")?;
        let place = Place::with_line(speaker)?;
        // Other words are those of a `$(error)`, which mostly speaks of the machine.
        let class = match contains_any(message, SYNTAX_FAULTS) {
            true => Class::Configure,
            false => Class::Unknown,
        };
        return Some(Event::Fatal(error(class, message).at(Some(place))));
    }
    if rest.ends_with("(ignored)") || rest.contains(PROBE) {
        return Some(Event::Tolerated);
    }
    let message = rest.strip_prefix("*** ")?;
    if message.starts_with("No rule to make target") {
        let names = quoted(message);
        let needed_by = names.get(1).map(String::as_str);
        let error = error(Class::Configure, message).making(needed_by);
        return Some(Event::Fatal(error.about(names.first())));
    }
    let Some((rule, _)) = message
        .strip_prefix('[')
        .and_then(|rest| rest.rsplit_once("] "))
    else {
        return Some(Event::Symptom(error(Class::Unknown, message)));
    };
    let signals = [
        "Segmentation fault",
        "Aborted",
        "(core dumped)",
        "Error 134",
        "Error 139",
    ];
    let class = if ends_with_any(message, &signals) {
        Class::Crash
    } else {
        Class::Unknown
    };
    let step = error(class, message).making(rule.rsplit(": ").next());
    Some(Event::FailedAbove(step))
}
