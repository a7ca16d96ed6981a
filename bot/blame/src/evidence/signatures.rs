//! Who changed a declaration so that the failing statement no longer fits it.

use super::{
    Finding, Side, Weight,
    declarations::{Declared, MOST_NAMES, names_on_the_line, weigh},
    least_after_a_use,
};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Language, Mention, Usage, argument_counts, has_word, words},
    complaint::{Fault, Name},
    timeline::Result,
};

/// A function, type, macro or variable of the failing statement is declared differently now.
pub fn changed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let complaint = &case.complaint;
    let subject = complaint.subject();
    let is_relevant = match complaint.fault {
        Fault::Mismatch | Fault::Other | Fault::Syntax => true,
        // The other names of an import have no bearing on the one that is missing.
        Fault::Undeclared if case.language() == Language::TypeScript => complaint.is_about_a_member,
        // The object whose member is missing may have another type now.
        Fault::Undeclared => subject.is_some_and(|it| it.owner.is_some()),
        _ => false,
    };
    if case.error.class != Class::Compile || !is_relevant {
        return Ok(());
    }
    let mut names = complaint.names.clone();
    let is_new = |name: &Name| complaint.names.iter().all(|it| it.text != name.text);
    names.extend(names_on_the_line(case).into_iter().filter(is_new));
    names.retain(|name| complaint.fault != Fault::Undeclared || Some(name) != subject);
    for name in names.iter().take(MOST_NAMES) {
        let all = Declared::all(case, name)?;
        let demand = Demand::of(case, name);
        let was_broken = |it: &Declared| demand.is_met(&it.old) && !demand.is_met(&it.new);
        let breaker = all
            .iter()
            .rfind(|it| was_broken(it))
            .map(|it| it.edit.commit);
        for this in &all {
            let Declared { edit, old, new } = this;
            let mut lost = old.iter().filter(|it| {
                !it.is_among(new) && !it.is_out_of_line && !it.signature.starts_with("namespace")
            });
            let Some(lost) = lost.clone().find(|it| demand.fits(it)).or(lost.next()) else {
                continue;
            };
            let successor = successor(case, lost, old, new);
            let is_retyped =
                successor.is_some_and(|it| has_quoted_type(case, edit, name, lost, it));
            let least = least_after_a_use(case, findings, edit.commit);
            let ceiling = match breaker {
                Some(commit) => Weight::cause_if(commit == edit.commit, Weight::Support),
                // It did not fit before the change either.
                None if demand.rules_out(old) => Weight::Support,
                None if is_harmless(case, this, &demand, lost, successor) => Weight::Support,
                None if is_beside_the_point(case, edit, name, lost, successor) => {
                    least.min(ceiling(case, name, lost, successor))
                }
                None if is_retyped => {
                    Weight::cause_if(!complaint.is_only_a_warning(), Weight::Likely)
                }
                None => ceiling(case, name, lost, successor),
            };
            let mut weight = weigh(case, edit, name, lost.owner.as_deref())?;
            // A method is called without an import of its module.
            if complaint.names.contains(name) {
                weight = weight.max(least);
            }
            let weight = weight.min(ceiling);
            let text = edit.describe_change(lost, successor);
            let finding =
                Side::Definition.finding(edit.commit, Kind::SignatureChanged, weight, text);
            // Unless the old declaration is seen to have fitted, the change may have done no harm.
            findings.push(
                finding.edit(
                    breaker.is_none() && !(is_retyped && complaint.fault == Fault::Undeclared),
                ),
            );
        }
    }
    Ok(())
}

/// The declaration that took the place of `lost`. In the languages with modules one file often has
/// namesakes in several types.
fn successor<'a>(
    case: &Case,
    lost: &Mention,
    old: &[Mention],
    new: &'a [Mention],
) -> Option<&'a Mention> {
    let count = |it: &Mention| it.parameters.as_ref().map(Vec::len);
    let mut added = new.iter().filter(|it| !it.is_among(old));
    match case.language().has_modules() {
        true => added.min_by_key(|it| (it.owner != lost.owner, count(it) != count(lost))),
        false => added.next(),
    }
}

/// The words that only one of two versions of a declaration has.
fn changed_words<'a>(edit: &'a Edit, old: &Mention, new: &Mention) -> Vec<&'a str> {
    let before = edit.old.statement_text(old.line);
    let after = edit.new.statement_text(new.line);
    let only_in = |text, other| words(text).filter(move |it| !has_word(other, it));
    only_in(before, after)
        .chain(only_in(after, before))
        .collect()
}

/// Whether a change cannot have brought this error, in the languages with modules.
fn is_harmless(
    case: &Case,
    this: &Declared,
    demand: &Demand,
    lost: &Mention,
    successor: Option<&Mention>,
) -> bool {
    #[rustfmt::skip]
    const ACCESS: [&str; 8] = ["pub", "crate", "super", "public", "protected", "private", "export", "final"];
    const ABOUT_ACCESS: [&str; 6] = [
        "private",
        "protected",
        "public",
        "override",
        "final",
        "export",
    ];
    let Some(successor) = successor.filter(|_| case.language().has_modules()) else {
        return false;
    };
    if case.complaint.is_about_arity {
        return demand.is_met(&this.new);
    }
    let changed = changed_words(&this.edit, lost, successor);
    !changed.is_empty()
        && changed.iter().all(|it| ACCESS.contains(it))
        && !ABOUT_ACCESS
            .iter()
            .any(|it| case.error.message.contains(it))
}

/// Whether the error speaks neither of a changed declaration nor of what changed in it. The
/// compilers of the languages with modules spell out both types that do not fit, so a change that
/// brought the misfit usually adds or removes one of the error's words.
fn is_beside_the_point(
    case: &Case,
    edit: &Edit,
    name: &Name,
    lost: &Mention,
    successor: Option<&Mention>,
) -> bool {
    let (complaint, error) = (&case.complaint, case.error);
    let applies = case.language().has_modules()
        && !complaint.is_about_arity
        && !complaint.names.contains(name)
        && !error.message.contains("type argument");
    let Some(successor) = successor.filter(|_| applies) else {
        return false;
    };
    let changed = changed_words(edit, lost, successor);
    if changed.is_empty() {
        // Signs such as `&` and `[]` are part of a type too.
        return lost.signature == successor.signature;
    }
    // The echoed source has every word of the line, which says nothing of what is wrong with it.
    let is_echo = |line: &&String| {
        line.trim_start().starts_with(|c: char| c.is_ascii_digit())
            || error.source.as_deref() == Some(line.trim())
    };
    let said = error.excerpt.iter().skip(1).filter(|it| !is_echo(it));
    !changed
        .iter()
        .any(|word| has_word(&error.message, word) || said.clone().any(|line| has_word(line, word)))
}

/// Whether a variable, a member or a result now has a type that the error quotes, and did not.
fn has_quoted_type(case: &Case, edit: &Edit, name: &Name, old: &Mention, new: &Mention) -> bool {
    let complaint = &case.complaint;
    let types: Vec<&str> = match complaint.fault {
        Fault::Undeclared => complaint
            .subject()
            .and_then(|it| it.owner.as_deref())
            .into_iter()
            .collect(),
        Fault::Syntax => Vec::new(),
        _ => complaint.names.iter().map(|it| it.text.as_str()).collect(),
    };
    let (before, after) = (
        edit.old.statement_text(old.line),
        edit.new.statement_text(new.line),
    );
    let is_new = |it: &&str| *it != name.text && has_word(after, it) && !has_word(before, it);
    old.parameters == new.parameters && old.owner == new.owner && types.iter().any(is_new)
}

/// What the failing statement is seen to ask of a function's declaration.
enum Demand {
    /// It is a call with this many arguments.
    Arguments(usize),
    /// It declares or defines the function with these parameters.
    Parameters(Mention),
    Unknown,
}

impl Demand {
    fn of(case: &Case, name: &Name) -> Self {
        let Some((site, line)) = case.failing_line() else {
            return Self::Unknown;
        };
        let lines = site.code.statement(line);
        let mut own = site.code.declarations(&name.text).into_iter();
        let own = own
            .find(|it| lines.contains(&it.line))
            .filter(|it| it.parameters.is_some());
        let counts = argument_counts(site.statement(), &name.text);
        match (own, counts.first()) {
            _ if case.complaint.fault != Fault::Mismatch => Self::Unknown,
            (Some(own), _) => Self::Parameters(own),
            (None, Some(&count)) => Self::Arguments(count),
            (None, None) => {
                gcc_call(&case.error.message, name).map_or(Self::Unknown, Self::Arguments)
            }
        }
    }

    fn fits(&self, declaration: &Mention) -> bool {
        let shape = |it: &Mention| {
            let is_const = it
                .signature
                .rsplit(')')
                .next()
                .is_some_and(|it| it.starts_with("const"));
            it.parameters
                .as_ref()
                .map(|types| (types.concat().replace('=', ""), is_const))
        };
        match self {
            Self::Arguments(count) => declaration.takes(*count),
            Self::Parameters(own) => shape(declaration) == shape(own),
            Self::Unknown => false,
        }
    }

    /// Types can be spelled in many ways, so only the number of parameters proves a misfit.
    fn rules_out(&self, declarations: &[Mention]) -> bool {
        let count = |it: &Mention| it.parameters.as_ref().map(Vec::len);
        let mut functions = declarations
            .iter()
            .filter(|it| count(it).is_some() && !it.is_out_of_line)
            .peekable();
        functions.peek().is_some()
            && functions.all(|it| match self {
                Self::Arguments(given) => !it.takes(*given),
                Self::Parameters(own) => count(it) != count(own),
                Self::Unknown => false,
            })
    }

    /// A member's own definition, outside its class, meets no demand.
    fn is_met(&self, declarations: &[Mention]) -> bool {
        declarations
            .iter()
            .any(|it| !it.is_out_of_line && self.fits(it))
    }
}

/// gcc spells out a failed call, which the source may not: `Box box(1, 2)`.
fn gcc_call(message: &str, name: &Name) -> Option<usize> {
    let (_, call) = message.split_once("for call to")?;
    argument_counts(call, &name.text).pop()
}

/// The most that a changed declaration can weigh when it is not seen what broke the fit.
fn ceiling(case: &Case, name: &Name, lost: &Mention, successor: Option<&Mention>) -> Weight {
    let complaint = &case.complaint;
    let is_the_misfit = Some(name) == complaint.subject() && complaint.fault == Fault::Mismatch;
    let count = |it: &Mention| it.parameters.as_ref().map(Vec::len);
    match complaint.fault {
        _ if complaint.is_about_arity => {
            Weight::likely_if(count(lost).is_some() && successor.and_then(count) != count(lost))
        }
        // With no line to go by, the declaration of the warning's subject is the best lead.
        _ if complaint.is_only_a_warning() => {
            let is_the_lead = case.site.is_none() && Some(name) == complaint.subject();
            Weight::likely_if(is_the_misfit || is_the_lead)
        }
        Fault::Syntax => Weight::likely_if(lost.usage == Usage::Macro || successor.is_none()),
        Fault::Undeclared => Weight::Support,
        _ => Weight::cause_if(is_the_misfit, Weight::Likely),
    }
}
