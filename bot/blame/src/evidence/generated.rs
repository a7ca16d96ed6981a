//! The error is in a generated file, whose lines cannot be traced, and its input changed.

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::Case,
    code::{has_word, words},
    complaint::Name,
    locate::Route,
    paths,
    timeline::Result,
};

pub fn input_changed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let input = case
        .site
        .as_ref()
        .filter(|site| site.route == Route::Generated);
    let (Some(input), Some(output)) = (input, case.error.file.as_deref().map(paths::name)) else {
        return Ok(());
    };
    let echoed = words(case.error.source.as_deref().unwrap_or_default());
    let echoed: Vec<&str> = echoed
        .filter(|it| Name::plain(it).is_distinctive())
        .collect();
    for edit in case.edits_of(input, "")? {
        let edit = edit?;
        if edit.diff().hunks.is_empty() {
            continue;
        }
        let brought = |word: &str| {
            let is_new = !edit.old.holds(word) && input.code.holds(word);
            edit.added_lines()
                .find(|&line| is_new && has_word(edit.new.line(line), word))
        };
        let named = case.complaint.keyword().and_then(brought);
        let line = named.or_else(|| echoed.iter().find_map(|word| brought(word)));
        let weight = Weight::cause_if(named.is_some(), Weight::likely_if(line.is_some()));
        let what = match line {
            Some(line) => format!("added {}", edit.cite(line)),
            None => format!("changed `{}`", edit.path),
        };
        let text = format!("It {what}, from which the failing `{output}` is generated.");
        findings.push(
            Side::Use
                .finding(edit.commit, Kind::GeneratorInput, weight, text)
                .at(input),
        );
    }
    Ok(())
}
