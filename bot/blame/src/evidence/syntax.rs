//! A syntax error shows up after its cause.

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::Case,
    code::{Code, Imbalance, Language},
    complaint::Fault,
    timeline::Result,
    trace::trace,
};

/// A missing `;` is reported at the next statement.
pub fn line_before(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some((site, line)) = case.failing_line() else {
        return Ok(());
    };
    let before = site.code.previous_line(site.code.statement(line).start);
    let Some(before) = before.filter(|_| case.complaint.fault == Fault::Syntax) else {
        return Ok(());
    };
    let touches = trace(&case.timelines[site.repo], &site.path, before)?;
    if let Some(touch) = touches.iter().find(|touch| touch.changed_code()) {
        let code = site.code.line(before).trim();
        let is_finished = code.ends_with([';', '{'])
            || code.starts_with('#')
            || code == "}" && !site.code.is_in_a_type(before);
        let wants_semicolon = case.error.message.contains(';');
        let weight = Weight::likely_if(!is_finished && wants_semicolon && site.is_old());
        let cited = site.code.cite(&site.path, before);
        let text = format!("It wrote {cited}, just before the syntax error.");
        findings.push(
            Side::Use
                .finding(site.commit(touch), Kind::Syntax, weight, text)
                .at(site),
        );
    }
    Ok(())
}

/// An unmatched bracket or `#if` can be reported anywhere after it, even in another file.
pub fn unmatched(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let fault = case.complaint.fault;
    if case.complaint.is_only_a_warning() || matches!(fault, Fault::MissingFile | Fault::Undefined)
    {
        return Ok(());
    }
    let is_syntax = fault == Fault::Syntax;
    // Only a C compiler reads on past an unmatched bracket and complains of something else.
    if case.language().has_modules() && !is_syntax {
        return Ok(());
    }
    let mut suspect_files: Vec<&str> = Vec::new();
    let is_unmatched = |code: &Code| code.imbalance() != Imbalance::default();
    match &case.site {
        Some(site) if is_syntax && site.is_old() && case.language() == Language::C => {
            let files = case
                .visible()?
                .iter()
                .filter(|(_, code)| is_unmatched(code));
            suspect_files.extend(files.map(|((_, path), _)| path.as_str()));
        }
        Some(site) if site.code.language != Language::Other && (is_syntax || site.is_old()) => {
            suspect_files.extend(is_unmatched(&site.code).then_some(site.path.as_str()));
        }
        _ => return Ok(()),
    }
    for edit in case.read_each(case.picks(|path| suspect_files.contains(&path))?, "") {
        let edit = edit?;
        let after = edit.new.imbalance();
        if after != Imbalance::default()
            && edit.old.imbalance() == Imbalance::default()
            && case
                .at_bad(&edit)?
                .is_some_and(|code| code.imbalance() == after)
            && case.sees(&edit)?
        {
            let what = match (after.braces, after.parentheses) {
                (0, 0) => "conditional",
                (0, _) => "parenthesis",
                _ => "brace",
            };
            let text = format!("It left a {what} unmatched in `{}`.", edit.path);
            let weight = Weight::cause_if(is_syntax, Weight::Likely);
            findings.push(Side::Use.finding(edit.commit, Kind::Syntax, weight, text));
        }
    }
    Ok(())
}
