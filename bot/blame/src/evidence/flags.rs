//! Changes to the compiler's flags.

use super::{Finding, Side, Weight};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, arguments, quote},
    paths,
    timeline::Result,
};

/// Parts of the names of the warnings that `-Wall` and `-Wextra` raise most often.
#[rustfmt::skip]
const USUAL: [&str; 14] = [
    "unused", "sign-compare", "uninitialized", "parentheses", "reorder", "return-type", "format",
    "missing-field", "missing-braces", "deprecated", "implicit-f", "incompatible", "misleading", "pedantic",
];

pub fn warning_flag(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some(warning) = &case.complaint.warning else {
        return Ok(());
    };
    let raising = [format!("-W{warning}"), format!("-Werror={warning}")];
    let silencing = [format!("-Wno-{warning}"), format!("-Wno-error={warning}")];
    let broad = ["-Werror", "-Wall", "-Wextra", "-pedantic"].map(str::to_owned);
    let is_usual = warning == "switch" || USUAL.iter().any(|it| warning.contains(it));
    let edits = case.build_edits("-W")?;
    for edit in &edits {
        for (flags, is_added, is_exact) in [
            (&raising[..], true, true),
            (&silencing[..], false, true),
            (&broad[..], true, false),
        ] {
            let (verb, with) = if is_added {
                ("added", &edit.new)
            } else {
                ("removed", &edit.old)
            };
            let is_moved = |flag: &str| {
                let mut own = edits.iter().filter(|it| it.commit == edit.commit);
                own.any(|it| line_of(if is_added { &it.old } else { &it.new }, flag).is_some())
            };
            let Some(line) = flags
                .iter()
                .filter(|it| !is_moved(it))
                .find_map(|it| line_of(with, it))
            else {
                continue;
            };
            // Which branch a builder takes is not in git.
            let applies = with.conditions(line).is_empty() && governs(case, edit);
            // A makefile gives `-Werror` to other tools as well.
            let is_likely = applies && is_usual && with.language == Language::CMake;
            let weight = Weight::cause_if(applies && is_exact, Weight::likely_if(is_likely));
            let code = quote(with.line(line));
            let text = format!(
                "It {verb} {code} in `{}`, and the error is `-W{warning}`.",
                edit.path
            );
            findings.push(Side::Definition.finding(edit.commit, Kind::Flag, weight, text));
        }
    }
    Ok(())
}

/// The line that passes the flag to the build, and not only to a probe, a test or a message.
fn line_of(code: &Code, flag: &str) -> Option<usize> {
    let is_aside = |line| {
        let command = code.command(line);
        ["check_", "try_", "if", "elseif", "message", "option"]
            .iter()
            .any(|it| command.starts_with(it))
            || ["CMAKE_REQUIRED_", "REPLACE"]
                .iter()
                .any(|it| code.statement_text(line).contains(it))
    };
    let mut lines = code.lines_with(flag).into_iter();
    lines.find(|&line| arguments(code.line(line)).any(|it| it == flag) && !is_aside(line))
}

/// Whether the edited build file, or the `cmake` directory that it is in, is above the failing code.
fn governs(case: &Case, edit: &Edit) -> bool {
    // A project may have build files for several tools.
    let target = case.error.target.as_deref().unwrap_or_default();
    if target.contains("CMakeFiles") && Language::of(edit.path) != Language::CMake {
        return false;
    }
    let directory = paths::directory(edit.path);
    let directory = directory.split("cmake").next().unwrap_or(directory);
    case.places()
        .any(|it| it.repo == edit.commit.repo && it.path.starts_with(directory))
}

/// Another language standard or another definition can break any old line, or none.
pub fn settings(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    const SETTINGS: [&str; 4] = ["-std=", "_STANDARD", "_std_", "_definitions"];
    if case.error.class != Class::Compile || findings.iter().any(|it| it.weight >= Weight::Likely) {
        return Ok(());
    }
    for edit in case
        .build_edits("")?
        .iter()
        .filter(|edit| governs(case, edit))
    {
        let added = edit.added_lines().map(|line| edit.new.line(line));
        let mut lines = added.chain(edit.removed_lines().map(|line| edit.old.line(line)));
        if let Some(line) = lines.find(|line| SETTINGS.iter().any(|it| line.contains(it))) {
            let text = format!(
                "It changed {} in `{}`, which may bear on the failing code.",
                quote(line),
                edit.path
            );
            findings.push(Side::Definition.finding(edit.commit, Kind::Flag, Weight::Support, text));
        }
    }
    Ok(())
}
