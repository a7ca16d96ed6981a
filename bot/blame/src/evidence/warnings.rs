//! Warnings that a change to one line raises on another.

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::Case,
    code::{Code, quote},
    complaint::Fault,
    timeline::Result,
};

pub fn last_use_removed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let name = case
        .complaint
        .subject()
        .filter(|_| case.complaint.fault == Fault::Unused);
    let (Some(name), Some(site)) = (name.map(|it| &it.text), &case.site) else {
        return Ok(());
    };
    let mut picks = case.picks_near(name, |path| path == site.path)?;
    picks.reverse();
    for edit in case.read_each(picks, name) {
        let edit = edit?;
        let Some(touch) = site.touch_by(edit.commit) else {
            continue;
        };
        let before = reads(&edit.old, name, edit.diff().old_line(touch.line));
        let after = reads(&edit.new, name, touch.line);
        let is_unused = |code, lines: &[usize]| lines.iter().all(|&it| may_be_unbuilt(code, it));
        let weight = match (is_unused(&edit.old, &before), is_unused(&edit.new, &after)) {
            (false, true) => Weight::cause_if(after.is_empty(), Weight::Likely),
            _ if after.len() < before.len() => Weight::Support,
            _ => continue,
        };
        let was = quote(edit.old.line(before[before.len() - 1]));
        let text = format!(
            "It removed or hid a use of the unused `{name}` in `{}`: {was}.",
            edit.path
        );
        findings.push(
            Side::Definition
                .finding(edit.commit, Kind::UseRemoved, weight, text)
                .at(site),
        );
        break;
    }
    Ok(())
}

/// The lines that read the name which is declared at `line`.
fn reads(code: &Code, name: &str, line: usize) -> Vec<usize> {
    let mentions = code.mentions(name);
    let is_local = mentions.iter().any(|it| it.line == line && it.is_local);
    let scope = code.scope_of_variable(line);
    let in_scope = |at: &usize| !is_local || scope.as_ref().is_none_or(|it| it.contains(at));
    let is_assigned = |at: &usize| {
        let rest = code
            .line(*at)
            .trim_start()
            .strip_prefix(name)
            .unwrap_or_default();
        rest.trim_start().starts_with('=') && !rest.contains("==")
    };
    // A declaration in the head of an `if` can look like a product.
    let own = mentions.iter().position(|it| it.line == line);
    let uses = mentions
        .iter()
        .enumerate()
        .filter_map(|(index, it)| (Some(index) != own && !it.declares()).then_some(it))
        .map(|it| it.line);
    uses.filter(|at| in_scope(at) && !is_assigned(at)).collect()
}

fn may_be_unbuilt(code: &Code, line: usize) -> bool {
    let statement = code.statement_text(line);
    !code.conditions(line).is_empty() || statement.contains("assert") || statement.contains("DEBUG")
}

/// A `switch` does not handle a value that a commit added to its enum.
pub fn enumerator_added(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let message = &case.error.message;
    if !message.contains("switch") || !message.contains("handled") {
        return Ok(());
    }
    let mut additions = Vec::new();
    for name in &case.complaint.names {
        let edits = case.header_edits(&name.text)?;
        for edit in edits.iter().filter(|it| !it.old.holds(&name.text)) {
            let mut earlier = edits.iter().filter(|it| it.commit <= edit.commit);
            let was_there = earlier.any(|it| it.old.declares(&name.text));
            // An enum may be made from a table, which declares nothing itself.
            let is_its_home = edit.new.declares(&name.text) || !case.names(edit);
            if let Some(&line) = edit
                .new
                .lines_with(&name.text)
                .first()
                .filter(|_| is_its_home && !was_there)
            {
                let text = format!(
                    "It added {}, which the failing `switch` does not handle.",
                    edit.cite(line)
                );
                let weight =
                    Weight::cause_if(name.is_distinctive() || case.sees(edit)?, Weight::Support);
                additions.push(Side::Definition.finding(
                    edit.commit,
                    Kind::NameAdded,
                    weight,
                    text,
                ));
            }
        }
    }
    // The first value that went unhandled broke the build.
    findings.extend(additions.into_iter().min_by_key(|finding| finding.commit));
    Ok(())
}
