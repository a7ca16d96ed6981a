//! The targets and files that a commit adds, and the lines that name them.

use std::collections::BTreeSet;

use super::{Addition, Edit, File, Kind, Restored};
use crate::{
    code::{Code, Language, arguments},
    paths,
    timeline::Result,
};

/// The target, function or macro that the statement at `line` makes.
fn made_at(code: &Code, line: usize) -> Option<&str> {
    let statement = code.statement_text(line);
    let name = if code.language == Language::CMake {
        let command = code.command(line);
        let kinds = ["library", "executable", "target", "tool", "unittest"];
        let makes = matches!(command.as_str(), "function" | "macro")
            || (command.starts_with("add_") && kinds.iter().any(|kind| command.ends_with(kind)));
        arguments(statement).nth(1).filter(|_| makes)?
    } else {
        // Bazel has `name = "x"`, GN has `source_set("x") {`, and Make has `x: y`.
        let text = statement.trim();
        let is_quoted =
            text.starts_with("name = \"") || (text.ends_with("\") {") && !text.starts_with("if"));
        match statement.split_once(':') {
            _ if is_quoted => text.split('"').nth(1)?,
            Some((rule, rest)) if !rest.starts_with('=') && !rule.starts_with('.') => rule,
            _ => return None,
        }
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+.:".contains(c);
    Some(name).filter(|name| !name.is_empty() && name.chars().all(is_plain))
}

/// The lines that make `name`.
fn makers(code: &Code, name: &str) -> Vec<usize> {
    let mut lines = code.lines_with(name);
    lines.retain(|&line| code.language.is_build() && made_at(code, line) == Some(name));
    lines
}

pub(super) fn made(edit: &Edit<'_>) -> Vec<Addition> {
    let written = edit.written.iter();
    let names: BTreeSet<&str> = written.filter_map(|&it| made_at(&edit.new, it)).collect();
    (names.into_iter())
        .map(|name| edit.adds(name, Kind::Target))
        .collect()
}

pub(super) fn is_new(name: &str, restored: &Restored<'_>) -> Result<bool> {
    let earlier = restored.search(("target", name), |code| makers(code, name))?;
    Ok(earlier.is_empty())
}

pub(super) fn target_uses(target: &Addition, file: &File<'_>) -> Vec<usize> {
    let (name, code) = (target.name.as_str(), file.code);
    if code.language != Language::of(&target.path)
        || (file.path != target.path && !makers(code, name).is_empty())
    {
        return Vec::new();
    }
    // It may end a label, as in `//lib:x`, or a generator expression, as in `$<TARGET_FILE:x>`.
    let is_it = |argument: &str| {
        let rest = argument.trim_end_matches(['>', ']']).strip_suffix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(':'))
    };
    let mut lines = code.lines_with(name);
    lines.retain(|&line| arguments(code.line(line)).any(is_it));
    lines
}

/// The shortest name by which other files refer to the one at `path`.
pub(super) fn known_as(path: &str) -> &str {
    match paths::name(path) {
        "CMakeLists.txt" | "meson.build" => paths::name(paths::directory(path)),
        _ => paths::stem(path),
    }
}

/// The lines of `file` that include, build or import the file at `path`.
pub(super) fn file_uses(path: &str, file: &File<'_>) -> Result<Vec<usize>> {
    let (code, name) = (file.code, known_as(path));
    if code.language == Language::C {
        return file.inclusions(path);
    }
    let mut lines = Vec::new();
    for line in code.lines_with(name) {
        let is_used = if code.language.is_build() {
            lists(file, line, path)?
        } else {
            let first = code.line(line).split_whitespace().next();
            paths::extension(file.path) == paths::extension(path)
                && matches!(first, Some("import" | "from" | "mod" | "use"))
                && !file.had(name)?
        };
        lines.extend(is_used.then_some(line));
    }
    Ok(lines)
}

fn lists(file: &File<'_>, line: usize, path: &str) -> Result<bool> {
    let command = file.code.command(line);
    for argument in arguments(file.code.line(line)) {
        let argument = argument.trim_matches(['\'', '[', ']']);
        let argument = match command.as_str() {
            "add_subdirectory" => format!("{argument}/CMakeLists.txt"),
            "subdir" => format!("{argument}/meson.build"),
            "include" if !argument.contains('.') => format!("{argument}.cmake"),
            _ => argument.to_owned(),
        };
        // A variable may have stood before it, so it can be relative to any directory.
        let beside = paths::join(paths::directory(file.path), &argument);
        if beside == path
            || (paths::same_file(path, &argument) && file.timeline.at_bad(&beside)?.is_none())
        {
            return Ok(true);
        }
    }
    Ok(false)
}
