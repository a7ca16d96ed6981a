//! The failing line is old, and the cause is elsewhere in its function.

use std::ops::Range;

use super::{Finding, Side, Weight, is_open};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, has_word, quote, squash, words},
    complaint::Fault,
    timeline::Result,
};

/// Words of the errors that are about the paths through a function.
#[rustfmt::skip]
const FLOW: [&str; 14] = [
    "control reaches", "control may reach", "control paths", "return a value", "missing return", "uninitialized",
    "not have been initialized", "jump", "crosses initialization", "fall", "unreachable", "never be executed",
    "frame size", "moved value",
];

pub fn changed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let applies = is_open(findings)
        && case.error.class == Class::Compile
        && matches!(
            case.complaint.fault,
            Fault::Duplicate | Fault::Mismatch | Fault::Other
        );
    let Some((site, line)) = case.failing_line().filter(|(it, _)| applies && it.is_old()) else {
        return Ok(());
    };
    // A compiler reports at a closing brace what it has found in the whole block.
    let is_at_end = squash(site.code.line(line)).starts_with('}')
        && words(site.code.line(line)).next().is_none();
    let is_about_flow = FLOW.iter().any(|it| case.error.message.contains(it));
    // tsc's type errors quote types, and a function's other lines only use those.
    let is_a_type = |name: &str| {
        case.language() == Language::TypeScript
            && case
                .error
                .message
                .to_lowercase()
                .contains(&format!("type '{}", name.to_lowercase()))
    };
    let name = case
        .complaint
        .keyword()
        .filter(|it| has_word(site.statement(), it) && !is_a_type(it));
    let scope = |code: &Code, line| match is_at_end {
        true => code.block_around(line),
        false => code
            .function_around(line)
            .or_else(|| code.function_around(code.statement(line).end)),
    };
    let Some(lines) = scope(&site.code, line) else {
        return Ok(());
    };
    let mut picks = case.picks(|path| path == site.path)?;
    picks.retain(|it| {
        let touch = site.touch_by(it.commit);
        touch.is_some_and(|touch| it.digest.old_line(touch.line, 2 * lines.len()).is_none())
    });
    for edit in case.read_each(picks, "") {
        let edit = edit?;
        let lines = site
            .touch_by(edit.commit)
            .and_then(|it| scope(&edit.new, it.line));
        let changes = changed_lines(&edit, lines.unwrap_or_default());
        let telling = name.and_then(|name| changes.iter().find(|it| has_word(it.1, name)));
        let Some((verb, text)) = telling.or(changes.first()) else {
            continue;
        };
        let place = match is_at_end {
            true => "the block that ends at",
            false => "the same function as",
        };
        let text = format!(
            "It {verb} {} in {place} the failing line, {}.",
            quote(text),
            site.label()
        );
        let is_about_it = telling.is_some() && !case.complaint.is_only_a_warning();
        let weight = Weight::likely_if(is_at_end || is_about_flow || is_about_it);
        let finding = Side::Use.finding(edit.commit, Kind::SameFunction, weight, text);
        findings.push(finding.edit(true).at(site));
    }
    Ok(())
}

/// What an edit added and removed within these lines of its new side, apart from layout.
fn changed_lines<'a>(edit: &'a Edit, lines: Range<usize>) -> Vec<(&'static str, &'a str)> {
    let mut changes = Vec::new();
    for hunk in edit.diff().touching(lines.clone()) {
        if squash(edit.old.lines(hunk.old.clone())) != squash(edit.new.lines(hunk.new.clone())) {
            let added = hunk.new.clone().filter(|it| lines.contains(it));
            changes.extend(added.map(|it| ("wrote", edit.new.line(it))));
            changes.extend(hunk.old.clone().map(|it| ("removed", edit.old.line(it))));
        }
    }
    changes.retain(|(_, text)| !text.trim().is_empty());
    changes
}
