//! Nearness, which orders the suspects when nothing better is known and never convicts.

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::Case,
    code::{Code, Language, squash},
    complaint::Name,
    timeline::Result,
};

/// A name that more edits than this touch points to none of them.
const MOST_EDITS: usize = 200;

pub fn touched_file(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    for (commit, step) in case.commits() {
        let mut places = case.places().filter(|place| place.repo == commit.repo);
        if let Some(place) = places.find(|place| step.change(&place.path).is_some()) {
            let text = format!("It changed `{}`, which the error names.", place.path);
            findings.push(Side::Use.finding(commit, Kind::TouchedFile, Weight::Hint, text));
        }
    }
    Ok(())
}

pub fn touched_name(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let is_open = findings
        .iter()
        .all(|finding| finding.weight < Weight::Likely);
    let Some(name) = case
        .complaint
        .keyword()
        .filter(|name| name.len() > 3 && is_open)
    else {
        return Ok(());
    };
    let lines = |code: &Code| -> Vec<String> {
        code.lines_with(name)
            .into_iter()
            .map(|line| squash(code.line(line)))
            .collect()
    };
    let mut picks = case.picks(|path| Language::of(path) != Language::Other)?;
    picks.retain(|it| it.digest.mentions(name));
    if picks.len() > MOST_EDITS {
        return Ok(());
    }
    for edit in case.read_each(picks, name) {
        let edit = edit?;
        let is_far = case
            .site
            .as_ref()
            .is_some_and(|it| it.repo != edit.commit.repo)
            && !Name::plain(name).is_distinctive();
        if !is_far && lines(&edit.old) != lines(&edit.new) {
            let text = format!("It changed lines with `{name}` in `{}`.", edit.path);
            findings.push(Side::Definition.finding(
                edit.commit,
                Kind::TouchedFile,
                Weight::Hint,
                text,
            ));
        }
    }
    Ok(())
}
