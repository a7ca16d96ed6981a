//! A file is missing: who took it away, and who asked for it.

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::Case,
    code::{Code, Language, quote},
    modules, paths,
    timeline::Result,
    trace::How,
};

pub fn removed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some(missing) = &case.complaint.file else {
        return Ok(());
    };
    let site = case.site.as_ref();
    let beside = site.map(|site| paths::join(paths::directory(&site.path), missing));
    for (commit, step) in case.commits() {
        for change in step.changes.iter().filter(|change| change.new.is_none()) {
            let path = change.path.as_str();
            let made = paths::filled_in(path).unwrap_or(path);
            let spellings = [path, made, made.trim_end_matches(".cmake")];
            let Some(spelling) = spellings
                .into_iter()
                .find(|it| paths::same_file(it, missing))
            else {
                continue;
            };
            if case.timelines[commit.repo].at_bad(path)?.is_some() {
                continue;
            }
            let is_exact =
                beside.as_deref() == Some(spelling) || paths::shared_suffix(spelling, missing) > 1;
            let is_same_repo = site.is_none_or(|site| site.repo == commit.repo);
            let weight = Weight::cause_if(is_exact, Weight::likely_if(is_same_repo));
            let mut added = step.changes.iter().filter(|other| other.old.is_none());
            let (kind, text) = match added.find(|other| other.new == change.old) {
                Some(new) => (
                    Kind::FileMoved,
                    format!("It moved the missing `{path}` to `{}`.", new.path),
                ),
                None => (
                    Kind::FileRemoved,
                    format!("It deleted the missing `{path}`."),
                ),
            };
            findings.push(Side::Definition.finding(commit, kind, weight, text));
        }
    }
    Ok(())
}

/// The missing module or package was there until a commit deleted or moved its files.
pub fn module_removed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let (Some(module), Some(site)) = (&case.complaint.module, &case.site) else {
        return Ok(());
    };
    let is_meant = |path: &str| modules::is_meant(&site.path, module, path);
    // A package is gone only with the last of its files, and only if none has come since.
    let changes = case.changes(is_meant).filter(|it| it.0.repo == site.repo);
    let last = changes.max_by_key(|(commit, change)| (*commit, change.new.is_some()));
    if let Some((commit, change)) = last.filter(|(_, it)| it.new.is_none()) {
        let text = format!(
            "It deleted or moved `{}`, and `{module}` is not found.",
            change.path
        );
        findings.push(Side::Definition.finding(commit, Kind::FileRemoved, Weight::Cause, text));
    }
    Ok(())
}

/// A file that moves leaves behind the neighbours that it includes.
pub fn includer_moved(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let (Some(missing), Some(site)) = (&case.complaint.file, &case.site) else {
        return Ok(());
    };
    for touch in &site.touches {
        if let How::Moved { from } = &touch.how
            && paths::directory(from) != paths::directory(&touch.path)
            && let left = paths::join(paths::directory(from), missing)
            && case.timelines[site.repo]
                .before_step(touch.step, &left)?
                .is_some()
        {
            let text = format!(
                "It moved code from `{from}` to `{}`, away from `{left}`.",
                touch.path
            );
            let commit = site.commit(touch);
            findings.push(
                Side::Use
                    .finding(commit, Kind::FileMoved, Weight::Cause, text)
                    .at(site),
            );
        }
    }
    Ok(())
}

/// A build file began to name the missing file.
pub fn listed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let is_included = case
        .site
        .as_ref()
        .is_some_and(|site| site.code.language == Language::C);
    let Some(wanted) = case.complaint.listed_path().filter(|_| !is_included) else {
        return Ok(());
    };
    let name = paths::name(wanted);
    let mut edits = case.build_edits(name)?;
    // A project may have build files for several tools.
    edits.retain(|edit| {
        case.site
            .as_ref()
            .is_none_or(|site| site.code.language == edit.new.language)
    });
    for edit in edits
        .iter()
        .filter(|it| listings(&it.old, wanted).is_empty())
    {
        let Some(&line) = listings(&edit.new, wanted).first() else {
            continue;
        };
        let mut own = edits.iter().filter(|other| other.commit == edit.commit);
        let was_moved = own.any(|other| other.old.holds(name) && !other.new.holds(name));
        let directory = paths::directory(edit.path);
        let is_above = !directory.is_empty() && wanted.contains(&format!("{directory}/"));
        let is_near = case.names(edit) || is_above;
        let is_same_repo = case.places().all(|it| it.repo == edit.commit.repo);
        let weight = Weight::cause_if(is_near && !was_moved, Weight::likely_if(is_same_repo));
        let text = format!("It added {}, and that file is missing.", edit.cite(line));
        findings.push(Side::Use.finding(edit.commit, Kind::BuildList, weight, text));
        if weight == Weight::Cause {
            // Later commits may list the same file for other targets.
            break;
        }
    }
    Ok(())
}

/// The lines that name the file, and not a namesake in another directory.
fn listings(code: &Code, wanted: &str) -> Vec<usize> {
    let mut lines = code.lines_with(paths::name(wanted));
    lines.retain(|&line| {
        let mut arguments = code
            .line(line)
            .split(|c: char| c.is_whitespace() || "()\"},>;".contains(c));
        arguments.any(|argument| paths::same_file(argument, wanted))
    });
    lines
}

/// The missing file was generated, and a commit removed the command that made it.
pub fn no_longer_made(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    const MAKERS: [&str; 4] = ["configure_file", "custom_command", "tablegen", "generate"];
    let Some(name) = case.complaint.file.as_deref().map(paths::name) else {
        return Ok(());
    };
    let maker = |code: &Code| {
        let mut lines = code.lines_with(name).into_iter();
        lines.find(|&line| MAKERS.iter().any(|it| code.command(line).contains(it)))
    };
    let edits = case.build_edits(name)?;
    for edit in &edits {
        let is_made = edits
            .iter()
            .any(|it| it.commit >= edit.commit && maker(&it.new).is_some());
        if let Some(line) = maker(&edit.old).filter(|_| !is_made) {
            let command = quote(edit.old.statement_text(line));
            let text = format!(
                "It removed {command}, which made `{name}`, from `{}`.",
                edit.path
            );
            findings.push(Side::Definition.finding(
                edit.commit,
                Kind::BuildList,
                Weight::Likely,
                text,
            ));
        }
    }
    Ok(())
}
