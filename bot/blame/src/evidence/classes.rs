//! Changes to a C++ class that leave every signature as it was.

use super::{Finding, Side, Weight, declarations::Declared};
use crate::{
    EvidenceKind as Kind,
    case::Case,
    code::{Code, Language, has_word, squash},
    complaint::Fault,
    timeline::Result,
};

/// The member that the failing line may not touch used to be within its reach.
pub fn access_narrowed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let access = ["private", "protected"]
        .into_iter()
        .find(|it| has_word(&case.error.message, it));
    let name = case
        .complaint
        .subject()
        .filter(|_| case.complaint.fault == Fault::Mismatch);
    let (Some(access), Some(name)) = (access, name) else {
        return Ok(());
    };
    let picks = case.picks(|path| case.names_path(path))?;
    for edit in case.read_each(picks, &name.text) {
        let Declared { edit, old, new } = Declared::of(case, name, edit?);
        let narrowed = new.iter().find(|new| {
            let mut same = old
                .iter()
                .filter(|old| old.owner == new.owner && old.signature == new.signature);
            edit.new.access(new.line) == Some(access)
                && same.any(|old| edit.old.access(old.line) != Some(access))
        });
        findings.extend(narrowed.map(|member| {
            let text = format!("It made {} {access}.", edit.cite(member.line));
            Side::Definition.finding(edit.commit, Kind::SignatureChanged, Weight::Cause, text)
        }));
    }
    Ok(())
}

/// A class's vtable and type information are emitted with its first virtual function that is
/// not inline, so they are what the linker misses when that function has no definition.
pub fn virtual_undefined(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let is_table = ["vtable for", "typeinfo for", "VTT for"]
        .iter()
        .any(|it| case.error.message.contains(it));
    let Some(class) = case
        .complaint
        .subject()
        .filter(|_| is_table)
        .map(|it| &it.text)
    else {
        return Ok(());
    };
    let mut picks = case.picks(|path| Language::of(path) == Language::C)?;
    picks.retain(|it| {
        let mut words = [class.as_str(), "virtual", "override"].into_iter();
        words.any(|word| it.digest.mentions(word))
    });
    let members = |code: &Code| code.text().matches(&format!("{class}::")).count();
    let mut edits = Vec::new();
    for edit in case.read_each(picks, class) {
        let edit = edit?;
        if members(&edit.new) > members(&edit.old) || key_function(&edit.new, class).is_some() {
            edits.push(edit);
        }
    }
    for edit in &edits {
        let (old, new) = (
            key_function(&edit.old, class),
            key_function(&edit.new, class),
        );
        let is_another = |&line: &usize| {
            old.map(|it| edit.old.statement_key(it)) != Some(edit.new.statement_key(line))
        };
        if let Some(line) = new.filter(is_another) {
            let mut own = edits.iter().filter(|it| it.commit == edit.commit);
            let defines_none = own.all(|it| members(&it.new) <= members(&it.old));
            let weight = Weight::cause_if(
                defines_none && old.is_none(),
                Weight::likely_if(defines_none),
            );
            let text = format!(
                "It declared {}, whose definition must bring the vtable of `{class}`.",
                edit.cite(line)
            );
            findings.push(Side::Definition.finding(edit.commit, Kind::NameAdded, weight, text));
        }
    }
    Ok(())
}

/// The line of the class's first virtual function that is declared there and defined elsewhere.
fn key_function(code: &Code, class: &str) -> Option<usize> {
    let lines = [code.lines_with("virtual"), code.lines_with("override")].concat();
    let declared = lines.into_iter().filter(|&line| {
        let text = squash(code.statement_text(line));
        let has_no_body = text.ends_with(';')
            && !text.contains('{')
            && !text.ends_with("=0;")
            && !text.ends_with("=default;");
        has_no_body && code.class_around(line) == Some(class)
    });
    declared.min()
}
