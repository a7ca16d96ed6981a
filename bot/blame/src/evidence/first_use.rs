//! A build stops at its first error, which need not be at the first use of what is missing.

use super::{Finding, Side, Weight, includes::is_from_a_library};
use crate::{
    EvidenceKind as Kind,
    case::{Case, CommitId, Edit},
    code::{Code, Language, is_header},
    complaint::Fault,
    includes::{Finder, Follow, closure},
    paths,
    timeline::Result,
};

/// How many files that began to use a name have their includes searched for it.
const MOST_USERS: usize = 4;

/// The first commit that is seen to cause the error.
fn author(findings: &[Finding]) -> Option<CommitId> {
    let causes = findings.iter().filter(|it| it.weight == Weight::Cause);
    causes.map(|it| it.commit).min()
}

fn is_before(edit: &Edit, author: CommitId) -> bool {
    edit.commit.repo == author.repo && edit.commit < author
}

pub fn of_name(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let name = case.complaint.subject().filter(|it| it.is_distinctive());
    let (Some(author), Some(name)) = (author(findings), name) else {
        return Ok(());
    };
    let is_c = case.language() == Language::C;
    if !is_c || case.complaint.fault != Fault::Undeclared || is_from_a_library(case) {
        return Ok(());
    }
    let name = &name.text;
    // A member's definition outside its class needs a declaration too.
    let declares = |code: &Code| {
        let mentions = code.mentions(name);
        mentions
            .iter()
            .any(|it| it.declares() && !it.is_out_of_line)
    };
    let edits = case.source_edits(name)?;
    let mut shared = edits
        .iter()
        .filter(|it| is_header(it.path) || case.names(it));
    if shared.any(|it| declares(&it.old) || declares(&it.new)) {
        return Ok(());
    }
    let begins = |it: &&Edit| {
        is_before(it, author) && !it.old.holds(name) && it.new.holds(name) && !declares(&it.new)
    };
    if edits.iter().any(|it| begins(&it)) {
        for code in case.old_files_with(name, is_header) {
            if declares(&*code?) {
                return Ok(());
            }
        }
    }
    for edit in edits.iter().filter(begins).take(MOST_USERS) {
        let path = edit.path;
        let seen = closure(&case.timelines[author.repo], &[path], Follow::All)?;
        if !seen.values().any(|code| declares(code)) {
            let text =
                format!("It first used `{name}`, in `{path}`, with no declaration in sight.");
            findings.push(Side::Use.finding(edit.commit, Kind::UseAdded, Weight::Cause, text));
            break;
        }
    }
    Ok(())
}

pub fn of_header(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let missing = case.complaint.file.as_deref().filter(|it| is_header(it));
    let (Some(author), Some(name)) = (author(findings), missing.map(paths::name)) else {
        return Ok(());
    };
    let timeline = &case.timelines[author.repo];
    let mut changed = timeline.changed_paths();
    // The header was there for a part of the range, so an earlier include may have found it.
    if changed.any(|it| paths::name(paths::filled_in(it).unwrap_or(it)) == name) {
        return Ok(());
    }
    for edit in case.source_edits(name)? {
        let mut includes = edit.new.includes();
        if is_before(&edit, author)
            && !edit.old.holds(name)
            && let Some((line, spelled)) = includes.find(|(_, it)| paths::name(it) == name)
            && Finder::new(timeline).resolve(edit.path, spelled)?.is_none()
        {
            let text = format!("It first included the missing file: {}.", edit.cite(line));
            findings.push(Side::Use.finding(edit.commit, Kind::UseAdded, Weight::Cause, text));
            break;
        }
    }
    Ok(())
}
