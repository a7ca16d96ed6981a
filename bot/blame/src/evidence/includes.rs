//! Who removed the `#include` that the missing name came through.

use std::collections::HashSet;

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, Usage},
    complaint::{Fault, Name},
    includes::{Finder, Follow, closure},
    paths,
    timeline::Result,
};

pub fn removed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some(name) = case
        .complaint
        .subject()
        .filter(|_| case.misses_a_declaration())
    else {
        return Ok(());
    };
    if case.language() != Language::C {
        return Ok(());
    }
    let visible: HashSet<&str> = case.visible()?.keys().map(|it| it.1.as_str()).collect();
    let mut picks = case.picks(|path| visible.contains(path))?;
    picks.retain(|it| it.digest.mentions("include") || it.digest.mentions("import"));
    for edit in case.read_each(picks, "") {
        let edit = edit?;
        for (_, spelled) in edit.old.includes() {
            if includes(&edit.new, spelled)
                || !case.sees(&edit)?
                || case
                    .at_bad(&edit)?
                    .is_none_or(|code| includes(&code, spelled))
            {
                continue;
            }
            let start = format!("It removed the include of `{spelled}` from `{}`", edit.path);
            let (weight, text) = match supply(case, &edit, spelled, name)? {
                Supply::From(file) => (
                    Weight::Cause,
                    format!("{start}, and `{}` is in `{file}`.", name.text),
                ),
                Supply::Maybe(weight) => (weight, format!("{start}.")),
                Supply::No => continue,
            };
            findings.push(Side::Definition.finding(
                edit.commit,
                Kind::IncludeRemoved,
                weight,
                text,
            ));
        }
    }
    Ok(())
}

/// Whether a header supplied the missing name.
enum Supply {
    From(String),
    Maybe(Weight),
    No,
}

fn includes(code: &Code, spelled: &str) -> bool {
    code.includes().any(|(_, other)| other == spelled)
}

fn supply(case: &Case, edit: &Edit, spelled: &str, name: &Name) -> Result<Supply> {
    let repo = edit.commit.repo;
    let timeline = &case.timelines[repo];
    let is_wanted = |header: &str| hints_at(case, header) || header == name.text;
    let visible = case.always_visible()?;
    let Some(header) = Finder::new(timeline).resolve(edit.path, spelled)? else {
        if is_wanted(spelled) {
            return Ok(Supply::From(spelled.to_owned()));
        }
        // What a system header or a deleted one declares is not in the tree.
        let is_still_included = visible.values().any(|code| includes(code, spelled));
        let may_give = !is_still_included
            && (is_from_a_library(case) || name.owner.is_none() && !is_ours(case, name)?);
        return Ok(Supply::Maybe(Weight::likely_if(may_give)));
    };
    let mut lost = closure(timeline, &[&header], Follow::All)?;
    lost.retain(|path, _| !visible.contains_key(&(repo, path.clone())));
    for (path, code) in &lost {
        let declares = code.declarations(&name.text).iter().any(|it| {
            let is_enough =
                case.complaint.fault != Fault::Incomplete || it.usage != Usage::Declaration;
            is_enough && (it.owner.is_none() || it.owner == name.owner || name.is_distinctive())
        });
        let system = code.includes().map(|(_, it)| it).find(|it| is_wanted(it));
        if let Some(file) = declares.then_some(path.as_str()).or(system) {
            return Ok(Supply::From(file.to_owned()));
        }
    }
    Ok(match lost.is_empty() {
        true => Supply::No,
        false => Supply::Maybe(Weight::likely_if(is_from_a_library(case))),
    })
}

/// Whether the compiler suggests including this header, by its C or its C++ name.
fn hints_at(case: &Case, header: &str) -> bool {
    let spellings = [format!("<{header}>"), format!("<c{}>", paths::stem(header))];
    let c_header = header.strip_prefix('c').map(|rest| format!("<{rest}.h>"));
    notes(case).any(|note| {
        spellings
            .iter()
            .chain(&c_header)
            .any(|it| note.contains(it))
    })
}

fn notes<'a>(case: &'a Case) -> impl Iterator<Item = &'a String> {
    let frames = case.error.frames.iter().map(|frame| &frame.text);
    frames.chain(
        case.error
            .excerpt
            .iter()
            .filter(|line| line.contains("note:")),
    )
}

/// Whether the compiler itself knows the missing name as the standard library's.
pub fn is_from_a_library(case: &Case) -> bool {
    let owner = case
        .complaint
        .subject()
        .and_then(|name| name.owner.as_deref());
    owner == Some("std")
        || case.error.message.contains("library function")
        || notes(case).any(|note| note.contains("include ") && note.contains('<'))
}

/// Whether the range shows the project declaring the name itself.
fn is_ours(case: &Case, name: &Name) -> Result<bool> {
    let is_source = |path: &str| Language::of(path) == Language::C;
    for edit in case.read_each(case.picks_near(&name.text, is_source)?, &name.text) {
        if edit?.new.declares(&name.text) {
            return Ok(true);
        }
    }
    for code in case.old_files_with(&name.text, is_source) {
        if code?.declares(&name.text) {
            return Ok(true);
        }
    }
    Ok(false)
}
