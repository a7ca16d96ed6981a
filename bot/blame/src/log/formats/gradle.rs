//! Gradle, which says what went wrong after the failed task's output.

use super::{Event, Format};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, pattern, quoted};

pub const GRADLE: Format = Format {
    triggers: &["FAIL"],
    late_triggers: &[],
    read,
};

/// Faults of a build script. A script may also fail for what it does, such as a download.
const SCRIPT_FAULTS: &[&str] = &[
    "Could not find method",
    "unknown property",
    "Could not compile build file",
    "Could not compile settings file",
    "Script compilation error",
    "could not be found in",
    "Circular dependency",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    if !line.starts_with("FAILURE: Build ") {
        return None;
    }
    // The report stays in place, since it may repeat a compiler's errors.
    let report = cursor.following().take(30);
    let report: Vec<_> = report.take_while(|text| text != "* Try:").collect();
    let reasons = report.iter().skip_while(|it| *it != "* What went wrong:");
    let reasons = reasons.skip(1).map(|it| it.trim_start_matches([' ', '>']));
    let reasons: Vec<_> = reasons
        .take_while(|it| !it.is_empty() && !it.contains(" error: "))
        .collect();
    let message = match reasons.join(" ") {
        joined if joined.is_empty() => line.to_owned(),
        joined => joined,
    };
    let error = |class| {
        let error = BuildError::new(class, &message).quoting(line);
        report.iter().fold(error, |error, text| error.quoting(text))
    };
    if contains_any(&message, SCRIPT_FAULTS) {
        let script = pattern!(r"^(?:Build file|Settings file|Script) '(.+)' line: ([0-9]+)");
        let found = report.iter().find_map(|text| script.captures(text));
        let place = found.and_then(|found| {
            Some(Place {
                line: found[2].parse().ok(),
                ..Place::parse(found.get(1)?.as_str())?
            })
        });
        let method = pattern!(r"Could not find method ([^ (]+)").captures(&message);
        let error = error(Class::Configure).about(method.map(|it| it[1].to_owned()));
        return Some(Event::Fatal(error.at(place).about(quoted(&message))));
    }
    let task = pattern!(r"failed for task '([^']+)'").captures(&message);
    let task = task.as_ref().map(|found| &found[1]);
    Some(Event::FailedAbove(error(Class::Unknown).making(task)))
}
