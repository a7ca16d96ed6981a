//! CMake's errors about the whole graph of targets, which often name no line that a commit wrote.

use super::{Finding, Side, Weight, cmake::makers, is_open};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, arguments},
    complaint::Fault,
    paths,
    timeline::Result,
};

/// A commit added one of the edges of a cycle. The last to do so closed it.
pub fn cycle(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    if case.error.class != Class::Configure || !case.error.message.contains("(cycle)") {
        return Ok(());
    }
    let mut found = Vec::new();
    for (from, to) in edges(&case.error.excerpt) {
        for edit in case.build_edits(to)? {
            let is_kept = case
                .at_bad(&edit)?
                .is_some_and(|it| dependency(&it, from, to).is_some());
            if let Some(line) = dependency(&edit.new, from, to)
                && dependency(&edit.old, from, to).is_none()
                && is_kept
            {
                let text = format!(
                    "It made `{from}` depend on `{to}`, which is part of the cycle: {}.",
                    edit.cite(line)
                );
                found.push(Side::Definition.finding(
                    edit.commit,
                    Kind::BuildList,
                    Weight::Cause,
                    text,
                ));
            }
        }
    }
    // With more edges than targets there are several cycles, and the first may have been enough.
    let edges = edges(&case.error.excerpt);
    let is_one_cycle = edges.windows(2).all(|pair| pair[0].0 != pair[1].0);
    let last = found
        .iter()
        .map(|it| it.commit)
        .max()
        .filter(|_| is_one_cycle);
    for finding in found.iter_mut().filter(|it| Some(it.commit) == last) {
        finding.side = Side::Use;
    }
    findings.append(&mut found);
    Ok(())
}

/// The edges in CMake's listing: `"a" of type …`, then `depends on "b"` for each of its own.
fn edges(lines: &[String]) -> Vec<(&str, &str)> {
    let mut from = "";
    let mut edges = Vec::new();
    for line in lines {
        match line.trim().split('"').collect::<Vec<_>>()[..] {
            ["", name, _] => from = name,
            ["depends on ", name, _] => edges.push((from, name)),
            _ => {}
        }
    }
    edges
}

/// The line that names `to` in a command about `from`, or in a list of the file that makes `from`.
fn dependency(code: &Code, from: &str, to: &str) -> Option<usize> {
    let makes_it = !makers(code, from).is_empty();
    code.lines_with(to).into_iter().find(|&line| {
        let is_list = matches!(code.command(line).as_str(), "set" | "list");
        let first = arguments(code.statement_text(line)).nth(1);
        arguments(code.line(line)).any(|it| it == to)
            && (first == Some(from) || makes_it && is_list)
    })
}

/// Some projects refuse a source that no target lists.
pub fn unlisted_source(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    if case.error.class != Class::Configure || case.complaint.fault != Fault::Other {
        return Ok(());
    }
    let named = arguments(&case.error.message).map(|it| it.trim_matches(['\'', '.', ':']));
    for file in named.filter(|it| Language::of(it) == Language::C).take(3) {
        let name = paths::name(file);
        for (commit, change) in case.changes(|path| paths::same_file(path, file)) {
            let timeline = &case.timelines[commit.repo];
            let list = paths::join(paths::directory(&change.path), "CMakeLists.txt");
            if change.old.is_none()
                && timeline.at_bad(&change.path)?.is_some()
                && timeline
                    .code_at_bad(&list)?
                    .is_some_and(|it| !it.holds(name))
            {
                let text = format!("It added `{}`, which `{list}` does not list.", change.path);
                findings.push(Side::Use.finding(commit, Kind::BuildList, Weight::Cause, text));
            }
        }
        for edit in case.build_edits(name)? {
            let path = paths::join(paths::directory(edit.path), name);
            if edit.old.holds(name)
                && !edit.new.holds(name)
                && paths::same_file(&path, file)
                && case.at_bad(&edit)?.is_some_and(|it| !it.holds(name))
                && case.timelines[edit.commit.repo].at_bad(&path)?.is_some()
            {
                let text = format!(
                    "It took `{name}` out of `{}`, and left the file.",
                    edit.path
                );
                findings.push(Side::Definition.finding(
                    edit.commit,
                    Kind::BuildList,
                    Weight::Cause,
                    text,
                ));
            }
        }
    }
    Ok(())
}

/// A commit tied together the targets that the error names, moved one, or put one under a condition.
pub fn missing(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let applies = case.error.class == Class::Configure
        && (case.complaint.fault == Fault::Other || case.complaint.unmade_target().is_some())
        && case.error.message.to_ascii_lowercase().contains("target");
    if !applies || !is_open(findings) {
        return Ok(());
    }
    let named = case.complaint.names.iter().map(|it| it.text.as_str());
    let names: Vec<&str> = named
        .chain(case.complaint.unmade_target())
        .take(3)
        .collect();
    for &name in &names {
        let edits = case.build_edits(name)?;
        for edit in &edits {
            // A target is known only after its directory has been added, and to a rule only there.
            let makes = |code: &Code| !makers(code, name).is_empty();
            let mut own = edits.iter().filter(|it| it.commit == edit.commit);
            if makes(&edit.old)
                && !makes(&edit.new)
                && let Some(home) = own.find(|it| makes(&it.new) && !makes(&it.old))
            {
                let text = format!(
                    "It moved the target `{name}` from `{}` to `{}`.",
                    edit.path, home.path
                );
                findings.push(Side::Definition.finding(
                    edit.commit,
                    Kind::BuildList,
                    Weight::Likely,
                    text,
                ));
            }
            if let Some(text) = made_optional(edit, name) {
                findings.push(Side::Definition.finding(
                    edit.commit,
                    Kind::Condition,
                    Weight::Likely,
                    text,
                ));
            }
            for &user in names.iter().filter(|it| **it != name) {
                if let Some(line) = dependency(&edit.new, user, name)
                    && dependency(&edit.old, user, name).is_none()
                {
                    let text = format!("It made `{user}` depend on `{name}`: {}.", edit.cite(line));
                    findings.push(Side::Use.finding(
                        edit.commit,
                        Kind::BuildList,
                        Weight::Likely,
                        text,
                    ));
                }
            }
        }
    }
    Ok(())
}

fn made_optional(edit: &Edit, name: &str) -> Option<String> {
    let conditions = |code: &Code| match makers(code, name)[..] {
        [line] => Some(code.conditions(line)),
        _ => None,
    };
    let (old, new) = (conditions(&edit.old)?, conditions(&edit.new)?);
    let added = new.last().filter(|_| new.len() > old.len())?;
    Some(format!(
        "It made the target `{name}` depend on {}.",
        edit.cite(*added)
    ))
}
