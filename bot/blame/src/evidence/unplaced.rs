//! The error is in a file that no repository has, so only its names and its path tie it to a commit.

use super::{Finding, Side, Weight, is_open};
use crate::{
    Class, EvidenceKind as Kind,
    case::Case,
    code::{Language, is_header},
    complaint::Fault,
    paths,
    timeline::Result,
};

/// The failing file, if it is in no repository and the log names no other that is.
fn foreign_file<'a>(case: &Case<'a>, findings: &[Finding]) -> Option<&'a str> {
    let applies = is_open(findings) && case.error.class == Class::Compile && case.site.is_none();
    let file = case.error.file.as_deref();
    file.filter(|it| applies && !paths::is_system(it))
}

fn is_c(path: &str) -> bool {
    Language::of(path) == Language::C
}

/// No error can be about a name before some commit has brought that name into the project.
pub fn name_introduced(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let name = case.complaint.subject().filter(|it| it.is_distinctive());
    let (Some(_), Some(name)) = (foreign_file(case, findings), name) else {
        return Ok(());
    };
    let name = &name.text;
    let is_source = |path: &str| Language::of(path).is_source();
    // A missing name may be one that a later commit took away again.
    if case.misses_a_declaration() || case.old_files_with(name, is_source).next().is_some() {
        return Ok(());
    }
    let edits = case.source_edits(name)?;
    let first = edits.iter().map(|it| it.commit).min();
    let declaration = edits
        .iter()
        .filter(|it| Some(it.commit) == first)
        .find_map(|edit| Some((edit, edit.new.declarations(name).first()?.line)));
    if let Some((edit, line)) = declaration {
        let text = format!(
            "It introduced `{name}`, which the error is about: {}.",
            edit.cite(line)
        );
        let weight = Weight::likely_if(edits.iter().all(|it| Some(it.commit) == first));
        findings.push(Side::Use.finding(edit.commit, Kind::NameAdded, weight, text));
    }
    Ok(())
}

/// Another project's header fails, and a commit began to include it. MSVC does not say who did.
pub fn header_included(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let is_untold = case.error.frames.is_empty() && case.complaint.fault != Fault::MissingFile;
    let Some(file) = foreign_file(case, findings).filter(|it| is_untold && is_header(it)) else {
        return Ok(());
    };
    let name = paths::name(file);
    let is_it = |spelled: &str| spelled.contains('/') && paths::same_file(spelled, file);
    let mut was_included = false;
    for code in case.old_files_with(name, is_c) {
        was_included |= code?.includes().any(|(_, it)| is_it(it));
    }
    for edit in case.edits_near(name, is_c)? {
        if let Some((line, _)) = edit.new.includes().find(|(_, it)| is_it(it))
            && !edit.old.includes().any(|(_, it)| is_it(it))
        {
            let is_built = case.unit.is_none() || case.sees(&edit)?;
            let weight = Weight::likely_if(is_built && !was_included);
            let text = format!(
                "It added {}, and the error is in that header.",
                edit.cite(line)
            );
            findings.push(Side::Chain.finding(edit.commit, Kind::UseAdded, weight, text));
        }
    }
    Ok(())
}
