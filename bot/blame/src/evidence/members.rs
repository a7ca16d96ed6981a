//! Changes to a type that break code which does not spell the type or the changed member.

use super::{
    Finding, Side, Weight,
    declarations::{Declared, weigh},
    is_open,
};
use crate::{
    Class, EvidenceKind as Kind,
    case::Case,
    code::{Language, Mention, argument_counts, has_word, words},
    complaint::{Fault, Name, is_identifier},
    timeline::Result,
};

/// How many types of the variables that the error names are looked up.
const MOST_TYPES: usize = 3;

/// The error names a variable or a member, and the declaration of its type changed.
pub fn type_changed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let applies = is_open(findings)
        && case.error.class == Class::Compile
        && case.language() == Language::C
        && matches!(case.complaint.fault, Fault::Mismatch | Fault::Other);
    let Some(site) = case.site.as_ref().filter(|it| applies && it.is_old()) else {
        return Ok(());
    };
    let mut types = Vec::new();
    for name in &case.complaint.names {
        let found = site.code.declarations(&name.text);
        let variables = found.iter().filter(|it| it.parameters.is_none());
        for line in variables.map(|it| site.code.line(it.line)) {
            let before = words(line).take_while(|it| *it != name.text);
            let kind = before.filter(|it| is_identifier(it)).last();
            types.extend(kind.map(|kind| (&name.text, Name::plain(kind))));
        }
    }
    for (variable, kind) in types.iter().take(MOST_TYPES) {
        for Declared { edit, old, new } in Declared::all(case, kind)? {
            if let Some(lost) = old
                .iter()
                .find(|it| !it.is_among(&new) && !it.is_out_of_line)
            {
                let change = edit.describe_change(lost, new.iter().find(|it| !it.is_among(&old)));
                let text = format!(
                    "{change} The error is about `{variable}`, which is a `{}`.",
                    kind.text
                );
                let weight =
                    Weight::likely_if(case.sees(&edit)? && !case.complaint.is_only_a_warning());
                let finding =
                    Side::Definition.finding(edit.commit, Kind::SignatureChanged, weight, text);
                findings.push(finding.edit(true));
            }
        }
    }
    Ok(())
}

/// Whether code that supplied the `old` member, or did without it, still may with the `new`.
fn asks_the_same(case: &Case, name: &str, old: &Mention, new: &Mention) -> bool {
    let is_optional = |it: &Mention| match case.language() {
        Language::TypeScript => it.signature.contains(&format!("{name}?")),
        Language::Java => it.signature.starts_with("default"),
        _ => false,
    };
    let is_abstract = |it: &Mention| it.signature.contains("abstract");
    // Only Java tells methods apart by their parameters.
    let is_overload = case.language() == Language::Java && old.parameters != new.parameters;
    old.owner == new.owner
        && !is_overload
        && (is_optional(new) || !is_optional(old))
        && (is_abstract(old) || !is_abstract(new))
}

/// A type gained a field, a method or a variant that the failing code must supply or handle,
/// or the failing code's own type lost its implementation of one.
pub fn unmet(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    // tsc may tell of the missing member only in the reasons below another message.
    let mut reasons = case.error.excerpt.iter().skip(1);
    let reason = reasons.find(|it| it.contains("' is missing in type '"));
    let name = match case.complaint.fault {
        Fault::Unmet => case.complaint.subject().cloned(),
        _ => reason.and_then(|it| it.split('\'').nth(1)).map(Name::plain),
    };
    let Some(name) = &name else {
        return Ok(());
    };
    let is_named = |owner: &str| {
        has_word(&case.error.message, owner)
            || reason.is_some_and(|it| has_word(it, owner))
            || case
                .site
                .as_ref()
                .is_some_and(|it| has_word(it.statement(), owner))
    };
    for this in Declared::all(case, name)? {
        let Declared { edit, old, new } = &this;
        let added = new.iter().filter(|it| {
            !old.iter()
                .any(|old| asks_the_same(case, &name.text, old, it))
        });
        // Of Java's overloads, the error means the one whose parameters it lists.
        let listed = argument_counts(&case.error.message, &name.text);
        let added = added.filter(|it| {
            let count = it.parameters.as_ref().map(Vec::len);
            case.language() != Language::Java || count == listed.first().copied()
        });
        let added = added.map(|it| (Kind::NameAdded, it.owner.clone(), edit.cite(it.line)));
        let lost = this.lost(name);
        let lost =
            lost.map(|(line, owner)| (Kind::NameRemoved, owner, edit.old.cite(edit.path, line)));
        for (kind, owner, cited) in added.chain(lost) {
            let Some(owner) = owner.filter(|it| is_named(it)) else {
                continue;
            };
            let text = match kind {
                Kind::NameAdded => {
                    format!("It added {cited} to `{owner}`, and the failing code lacks it.")
                }
                _ => format!("It removed {cited} from `{owner}`, which must have it."),
            };
            let weight =
                weigh(case, edit, &Name::plain(&name.text), Some(&owner))?.max(Weight::Likely);
            findings.push(Side::Definition.finding(edit.commit, kind, weight, text));
        }
    }
    Ok(())
}
