//! Old code fails because an `#if` now lets it in, or shuts out what it needs.

use std::collections::BTreeSet;

use super::{Finding, Side, Weight, declarations::Declared, is_open};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, Usage, quote, squash, words},
    complaint::{Fault, Name, is_identifier},
    timeline::Result,
    trace::trace,
};

/// How many of the conditions around the failing line are followed back, innermost first.
const MOST_CONDITIONS: usize = 3;

/// One condition that governs a line.
#[derive(PartialEq, Eq)]
struct Guard {
    text: String,
    /// Whether the line is in a later branch, so that the condition must not hold.
    is_negated: bool,
}

/// The conditions around a line, outermost first.
fn guards(code: &Code, line: usize) -> Vec<Guard> {
    let lines = code.conditions(line);
    let keyword = |line: &usize| words(code.line(*line)).next().unwrap_or_default();
    let guards = lines.iter().enumerate().map(|(index, &line)| Guard {
        text: code.statement_text(line).to_owned(),
        is_negated: lines
            .get(index + 1)
            .is_some_and(|it| keyword(it).starts_with("el")),
    });
    guards.collect()
}

/// Whether a line is surely built in more configurations under `new` than it was under `old`.
fn is_wider(old: &[Guard], new: &[Guard]) -> bool {
    let is_among = |it: &Guard, others: &[Guard]| {
        let is_same = |other: &Guard| squash(&other.text) == squash(&it.text);
        others
            .iter()
            .any(|other| is_same(other) && other.is_negated == it.is_negated)
    };
    if old.len() != new.len() {
        return new.len() < old.len() && new.iter().all(|it| is_among(it, old));
    }
    old.iter()
        .zip(new)
        .any(|(old, new)| match (old.is_negated, new.is_negated) {
            (false, false) => is_looser(&old.text, &new.text),
            (true, true) => is_looser(&new.text, &old.text),
            _ => false,
        })
}

/// Whether a condition gained an alternative, or lost a demand.
fn is_looser(old: &str, new: &str) -> bool {
    let count = |text: &str, signs: [&str; 2]| {
        signs
            .map(|it| text.matches(it).count())
            .iter()
            .sum::<usize>()
    };
    let (or, and) = (["||", " OR "], ["&&", " AND "]);
    let (before, after) = (names(old), names(new));
    count(new, or) > count(old, or) && before.is_subset(&after)
        || count(new, and) < count(old, and)
            && count(new, or) == count(old, or)
            && after.is_subset(&before)
}

fn names(condition: &str) -> BTreeSet<&str> {
    let is_name = |it: &&str| is_identifier(it) && !matches!(*it, "OR" | "AND");
    words(condition).skip(1).filter(is_name).collect()
}

fn innermost(guards: &[Guard]) -> String {
    let telling = guards.iter().rfind(|it| !names(&it.text).is_empty());
    telling.map_or_else(|| "no condition".to_owned(), |it| quote(&it.text))
}

/// The first condition that differs, on each side.
fn describe(old: &[Guard], new: &[Guard]) -> String {
    let same = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let [old, new] = [old, new].map(|it| innermost(&it[same..it.len().min(same + 1)]));
    format!("from {old} to {new}")
}

/// A commit wrote one of the conditions around the failing line.
pub fn written(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some((site, line)) = case.failing_line().filter(|(site, _)| site.is_old()) else {
        return Ok(());
    };
    let conditions = site.code.conditions(line);
    for condition in conditions.into_iter().rev().take(MOST_CONDITIONS) {
        let touches = trace(&case.timelines[site.repo], &site.path, condition)?;
        if let Some(touch) = touches.iter().find(|touch| touch.changed_code()) {
            let cited = site.code.cite(&site.path, condition);
            let text =
                format!("It wrote {cited}, which decides whether the failing line is built.");
            let commit = site.commit(touch);
            findings.push(Side::Chain.finding(commit, Kind::Condition, Weight::Support, text));
        }
    }
    Ok(())
}

/// The failing line, or an include that leads to it, is built where it was not.
pub fn widened(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    if !is_open(findings) || case.complaint.fault == Fault::Requirement {
        return Ok(());
    }
    let chain = case.frames_of(crate::FrameKind::Include);
    for place in case.site.iter().chain(chain).filter(|it| it.is_old()) {
        let mut picks = case.picks(|path| path == place.path)?;
        picks.retain(|it| it.digest.changes_conditions() || place.code.language == Language::CMake);
        for edit in case.read_each(picks, "") {
            let edit = edit?;
            let Some(line) = place.touch_by(edit.commit).map(|it| it.line) else {
                continue;
            };
            let (old, new) = (
                guards(&edit.old, edit.diff().old_line(line)),
                guards(&edit.new, line),
            );
            if is_wider(&old, &new) {
                let text = format!(
                    "It made {} build in more configurations, by changing the condition around it {}.",
                    place.label(),
                    describe(&old, &new)
                );
                let finding =
                    Side::Chain.finding(edit.commit, Kind::Condition, Weight::Likely, text);
                findings.push(finding.at(place));
            }
        }
    }
    Ok(())
}

/// What the error is about is declared, or defined, in fewer configurations than it was.
pub fn narrowed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    use Fault::{Incomplete, Mismatch, Other, Undeclared, Undefined};
    let applies = matches!(
        case.complaint.fault,
        Undeclared | Incomplete | Undefined | Mismatch | Other
    ) && case.error.class != Class::Configure
        && case.language() == Language::C;
    let Some(name) = case
        .complaint
        .subject()
        .filter(|_| applies && is_open(findings))
    else {
        return Ok(());
    };
    let is_link = case.error.class == Class::Link;
    let mut picks =
        case.picks(|path| case.may_declare(path) || is_link && Language::of(path) == Language::C)?;
    picks.retain(|it| it.digest.changes_conditions());
    for edit in case.read_each(picks, &name.text) {
        let edit = edit?;
        let Some((old, new)) = shut_out(&edit, name, is_link) else {
            continue;
        };
        let is_meant = if is_link {
            name.is_distinctive()
        } else {
            case.sees(&edit)?
        };
        let text = format!(
            "It left `{}` out of more configurations, by changing the condition around it in `{}` {}.",
            name.text,
            edit.path,
            describe(&old, &new)
        );
        let weight = Weight::likely_if(is_meant);
        findings.push(Side::Definition.finding(edit.commit, Kind::Condition, weight, text));
    }
    Ok(())
}

/// The conditions before and after an edit that narrowed those of the name's only declaration.
fn shut_out(edit: &Edit, name: &Name, is_link: bool) -> Option<(Vec<Guard>, Vec<Guard>)> {
    let only = |code: &Code| {
        let mut found = code.declarations(&name.text);
        found.retain(|it| {
            (it.owner.is_none() || it.owner == name.owner)
                && (!is_link || it.usage == Usage::Definition)
        });
        let mut all = found.iter().map(|it| guards(code, it.line));
        let first = all.next()?;
        all.all(|it| it == first).then_some(first)
    };
    let (old, new) = (only(&edit.old)?, only(&edit.new)?);
    is_wider(&new, &old).then_some((old, new))
}

/// A macro that the conditions around the failing line test has another value now.
pub fn macro_changed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let applies = is_open(findings) && case.error.class == Class::Compile;
    let Some((site, line)) = case.failing_line().filter(|(it, _)| applies && it.is_old()) else {
        return Ok(());
    };
    let guards = guards(&site.code, line);
    let Some(guard) = guards.iter().rfind(|it| !names(&it.text).is_empty()) else {
        return Ok(());
    };
    let tested = format!("which {} tests around the failing line", quote(&guard.text));
    for name in names(&guard.text).into_iter().take(MOST_CONDITIONS) {
        // A commit that changed the test too may only have renamed the macro.
        let is_renamer = |edit: &Edit, findings: &[Finding]| {
            findings
                .iter()
                .any(|it| it.commit == edit.commit && it.kind == Kind::Condition)
        };
        for Declared { edit, old, new } in Declared::all(case, &Name::plain(name))? {
            if old.iter().chain(&new).any(|it| it.usage == Usage::Macro) && case.sees(&edit)? {
                let text = format!("It changed `{name}` in `{}`, {tested}.", edit.path);
                let weight = Weight::likely_if(!is_renamer(&edit, findings));
                findings.push(Side::Chain.finding(edit.commit, Kind::Condition, weight, text));
            }
        }
        let flag = format!("-D{name}");
        for edit in case.build_edits(&flag)? {
            if edit.old.holds(&flag) != edit.new.holds(&flag) && super::flags::governs(case, &edit)
            {
                let text = format!("It added or removed `{flag}` in `{}`, {tested}.", edit.path);
                // Which branch of an `if()` a builder takes is not in git.
                let is_for_all = [&edit.old, &edit.new].iter().all(|code| {
                    let lines = code.lines_with(&flag);
                    lines.iter().all(|&it| code.conditions(it).is_empty())
                });
                let weight = Weight::likely_if(is_for_all && !is_renamer(&edit, findings));
                findings.push(Side::Chain.finding(edit.commit, Kind::Flag, weight, text));
            }
        }
    }
    Ok(())
}
