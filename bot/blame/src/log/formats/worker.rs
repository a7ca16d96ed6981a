//! What the CI system and the operating system say.

use super::failure::is_remark;
use super::{Event, Format};
use crate::log::machine::Trouble;
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::starts_with_any;

/// The only format that is shown Buildbot's header lines, so it reports in its own words.
pub const STATUS: Format = Format {
    triggers: &[
        "exit code",
        "@@@B",
        "@@@S",
        "##[group]R",
        "##[e",
        "timed out",
        "illed",
        " fail",
    ],
    late_triggers: &[
        "remoteFailed",
        "Finished: ",
        " runner",
        "was canceled",
        "exceeded",
        "Job succeeded",
        "Post job",
        " output",
        " agent",
        "Cleaning up orphan",
    ],
    read: read_status,
};

pub const TROUBLE: Format = Format {
    triggers: &[
        "ror:",
        "ERROR",
        " error ",
        "fatal",
        "space left",
        " memory",
        "bad_alloc",
        "illed",
        "timed out",
        "denied",
        "another process",
        "not found",
    ],
    late_triggers: &[
        "exceeded",
        "fork",
        "cannot ",
        "not recognized",
        "onnect",
        "resol",
        "fetch",
        "timeout",
        "navailable",
        "ateway",
        "not loaded",
        "error",
        "ERR!",
        "E: ",
        "Exception",
    ],
    read: read_trouble,
};

/// How a line starts, what it holds, and what to say.
const ABORTS: &[(&str, &str, &str)] = &[
    ("command timed out", "", "command timed out"),
    ("Build timed out", "", "the build timed out"),
    ("The action ", "has timed out", "the action has timed out"),
    (
        "The job ",
        "has exceeded the maximum",
        "the job has exceeded the maximum execution time",
    ),
    ("ERROR: Job failed", "took longer", "the build timed out"),
    ("No output has been received", "", "command timed out"),
    ("Too long with no output", "", "command timed out"),
    (
        "ERROR: Job failed (system failure)",
        "",
        "the runner failed",
    ),
    (
        "We stopped hearing from agent",
        "",
        "the connection to the worker was lost",
    ),
    ("process killed by signal", "", "process killed by signal"),
    ("remoteFailed", "", "the connection to the worker was lost"),
    (
        "The ",
        "lost communication with the server",
        "the runner lost communication with the server",
    ),
    (
        "The runner has received a shutdown signal",
        "",
        "The runner has received a shutdown signal",
    ),
    (
        "The operation was canceled",
        "",
        "The operation was canceled",
    ),
];

fn read_status(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let exits = [
        "program finished with exit code ",
        "Process completed with exit code ",
    ];
    if let Some(code) = exits.iter().find_map(|start| line.strip_prefix(start)) {
        return Some(match code.trim_end_matches('.') {
            "137" | "143" => {
                Event::Aborted(BuildError::new(Class::Infra, "process killed by signal"))
            }
            code => Event::Exited {
                is_success: code == "0",
            },
        });
    }
    if matches!(
        line,
        "Finished: SUCCESS" | "Finished: FAILURE" | "Job succeeded"
    ) {
        return Some(Event::Exited {
            is_success: !line.ends_with("FAILURE"),
        });
    }
    if matches!(line, "@@@STEP_FAILURE@@@" | "@@@STEP_EXCEPTION@@@")
        || line.ends_with("marked build as failure")
    {
        return Some(Event::MarkedFailed);
    }
    if line.starts_with("##[group]Run ") && take_step_heading(cursor)
        || matches!(line, "Post job cleanup." | "Cleaning up orphan processes")
    {
        return Some(Event::NextStep);
    }
    if starts_with_any(line, &["@@@BUILD_STEP", "##[group]Run "]) {
        return Some(Event::Section);
    }
    let mut aborts = ABORTS.iter();
    let (_, _, message) =
        aborts.find(|(start, part, _)| line.starts_with(start) && line.contains(part))?;
    Some(Event::Aborted(BuildError::new(Class::Infra, message)))
}

/// Takes the script and the settings that head a step. A script's own groups have no settings.
fn take_step_heading(cursor: &mut Cursor) -> bool {
    let mut ahead = cursor.clone();
    let mut has_settings = false;
    while let Some(text) = ahead.take_if(|text| !text.starts_with("##[")) {
        has_settings |= text.starts_with("shell: ") || text == "with:";
    }
    let is_heading = has_settings && ahead.take_if(|text| text == "##[endgroup]").is_some();
    if is_heading {
        *cursor = ahead;
    }
    is_heading
}

fn read_trouble(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let is_trouble = Trouble::of(line).is_some()
        || starts_with_any(line, &["Killed"])
        || line.contains(" Killed  ")
        || line.ends_with(": command not found")
        || line.starts_with("/bin/sh: ") && line.ends_with(": not found");
    if !is_trouble {
        return None;
    }
    (!is_remark(line, cursor) && !starts_with_any(line, &["+ ", "[", " ", "INFO: "]))
        .then(|| Event::Symptom(BuildError::new(Class::Infra, line).quoting(line)))
}
