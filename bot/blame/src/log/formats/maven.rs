//! Maven, which names the failed goal after its output.

use super::{Event, Format};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, pattern, quoted};

pub const MAVEN: Format = Format {
    triggers: &["ERROR"],
    late_triggers: &["FATAL"],
    read,
};

fn read(line: &str, _: &mut Cursor) -> Option<Event> {
    let text = line
        .strip_prefix("[ERROR] ")
        .or(line.strip_prefix("[FATAL] "));
    let text = text?.trim_start().trim_end_matches(" -> [Help 1]");
    let error = |class| BuildError::new(class, text).quoting(line);
    if text.starts_with("Failed to execute goal") || text.contains("could not be resolved") {
        let goal =
            pattern!(r"goal [^ :]+:(?:maven-)?([^ :]+?)(?:-maven)?(?:-plugin)?:[^ :]+:([^ :]+)");
        let goal = goal
            .captures(text)
            .map(|it| format!("{}:{}", &it[1], &it[2]));
        return Some(Event::FailedAbove(
            error(Class::Unknown).making(goal.as_deref()),
        ));
    }
    let found = pattern!(r" @ (?:.*, )?line ([0-9]+), column ([0-9]+)").captures(text)?;
    let file = pattern!(r"[^ ]*pom\.xml").find(text);
    let place = Place {
        file: file.map_or("pom.xml", |file| file.as_str()),
        line: found[1].parse().ok(),
        column: found[2].parse().ok(),
    };
    // A parent or an import comes from a repository, which may be down.
    let class = match contains_any(text, &["Non-resolvable", "Unresolveable"]) {
        true => Class::Unknown,
        false => Class::Configure,
    };
    Some(Event::Fatal(
        error(class).at(Some(place)).about(quoted(text)),
    ))
}
