//! What rustc, Go, tsc and javac complain of. Where a compiler has error codes, they decide.

use super::{Complaint, Fault, Name, split_quotes, warning};
use crate::{
    BuildError,
    code::{Language, words},
    paths,
};

/// Codes, and phrases in lower case with their quotes emptied. The first match counts.
#[rustfmt::skip]
const FAULTS: &[(Fault, &[&str])] = &[
    (Fault::Unmet, &[
        "e0004", "e0027", "e0046", "e0063", "ts2420", "ts2515", "ts2739", "ts2741", "is missing in type",
        "missing method", "does not override abstract method",
    ]),
    (Fault::Undeclared, &[
        "e0026", "e0405", "e0407", "e0412", "e0422", "e0425", "e0432", "e0433", "e0531", "e0559", "e0560",
        "e0583", "e0599", "e0609", "cannot find macro",
        "ts2304", "ts2305", "ts2307", "ts2339", "ts2353", "ts2459", "ts2551", "ts2552", "ts2561", "ts2614",
        "ts2694", "ts2724",
        "undefined:", " undefined (", "unknown field", "is not in std", "is not in goroot",
        "no required module provides", "cannot find package",
        "cannot find symbol", "does not exist",
    ]),
    (Fault::Duplicate, &[
        "e0124", "e0201", "e0252", "e0255", "e0428", "e0592", "ts2300", "ts2393", "ts2440", "ts2451",
        "redeclared", "already declared", "already defined", "duplicate class",
    ]),
    (Fault::Mismatch, &[
        "e0023", "e0050", "e0053", "e0061", "e0107", "e0603", "e0616", "e0624", "ts2341", "ts2416",
        "ts2445", "ts2554", "ts2555", "ts2769", "arguments in call", "in argument to", "assignment mismatch",
        "wrong type for method", "cannot be applied to", "no suitable", "private access",
        "protected access", "is not public", "does not override or implement", "cannot override",
    ]),
    (Fault::Unused, &[
        "unused ", "never used", "never read", "never constructed", "and not used", "but not used",
        "ts6133", "ts6196",
    ]),
    (Fault::Syntax, &["syntax error", "delimiter", "'' expected", "expected one of", "illegal start", "end of file while"]),
];

#[rustfmt::skip]
const ARITY: [&str; 7] = [
    "e0023", "e0050", "e0061", "ts2554", "ts2555", "arguments in call", "differ in length",
];
/// The message says that a type lacks a field, a method or a variant.
#[rustfmt::skip]
const MEMBERS: [&str; 12] = [
    "e0026", "e0407", "e0559", "e0560", "e0599", "e0609", "ts2339", "ts2353", "ts2551", "ts2561",
    "no field or method", "unknown field",
];
/// The message names a module, a package or a file that is not found.
#[rustfmt::skip]
const MODULES: [&str; 7] = [
    "e0583", "ts2307", "is not in std", "is not in goroot", "no required module", "cannot find package", "package ",
];
/// The message names the type or the module first, and its member second.
#[rustfmt::skip]
const OWNER_FIRST: [&str; 8] = ["e0026", "e0559", "e0560", "ts2305", "ts2459", "ts2614", "ts2694", "ts2724"];
/// The second name of the message is the owner of the first.
#[rustfmt::skip]
const OWNER_SECOND: [&str; 15] = [
    "e0063", "e0407", "e0599", "e0609", "e0616", " in module", "'' in ''", "ts2339", "ts2341", "ts2353",
    "ts2551", "ts2561", "undefined", "unknown field", "cannot find symbol",
];

/// The complaint of an error in a file of one of these languages.
pub fn complaint(error: &BuildError) -> Option<Complaint> {
    let language = Language::of(error.file.as_deref()?);
    if !language.has_modules() {
        return None;
    }
    let phrase = split_quotes(&error.message.replace('`', "'")).0;
    let says = |phrases: &[&str]| phrases.iter().any(|it| phrase.contains(it));
    let found = FAULTS.iter().find(|(_, phrases)| says(phrases));
    let fault = found.map_or(Fault::Other, |(fault, _)| *fault);
    let symbols: Vec<&str> = error.symbols.iter().map(String::as_str).collect();
    let is_module = fault == Fault::Undeclared && says(&MODULES) && !says(&["cannot find symbol"]);
    let module = symbols.first().filter(|_| is_module);
    let names = match (module, fault) {
        (Some(module), _) => vec![Name::plain(last_part(language, module))],
        (None, Fault::Undeclared) => missing_name(language, &phrase, &symbols)
            .into_iter()
            .collect(),
        (None, Fault::Unmet) => unmet_names(error, &symbols),
        (None, Fault::Unused) if language == Language::Go => symbols
            .iter()
            .map(|it| Name::plain(paths::name(it)))
            .collect(),
        _ => symbols.iter().filter_map(|it| name(it)).collect(),
    };
    // Of several overloads, one may have the right number of parameters and other types.
    let notes_say = |phrase| error.excerpt.iter().any(|it| it.contains(phrase));
    let is_miscounted = notes_say("lists differ in length") && !notes_say("argument mismatch");
    Some(Complaint {
        fault,
        names,
        file: None,
        module: module.map(|it| (*it).to_owned()),
        warning: warning(&error.message),
        is_about_arity: says(&ARITY) || is_miscounted,
        is_about_a_member: says(&MEMBERS) && !error.message.contains("typeof import("),
    })
}

fn name(symbol: &str) -> Option<Name> {
    let name = Name::declared_by(&symbol.replace('.', "::"));
    // C's keywords, such as `new` and `delete`, are common names here.
    let last = || {
        words(symbol.split(['(', '<']).next()?)
            .next_back()
            .map(Name::plain)
    };
    match (name, last()) {
        (Some(name), _) => Some(name),
        (None, last) => last,
    }
}

fn last_part(language: Language, module: &str) -> &str {
    match language {
        Language::Java => module.rsplit('.').next().unwrap_or(module),
        _ => paths::stem(module.trim_end_matches("/index")),
    }
}

fn missing_name(language: Language, phrase: &str, symbols: &[&str]) -> Option<Name> {
    let says = |phrases: &[&str]| phrases.iter().any(|it| phrase.contains(it));
    let (missing, owner) = match *symbols {
        [owner, missing, ..] if says(&OWNER_FIRST) => (missing, Some(owner)),
        [missing, owner, ..] if says(&OWNER_SECOND) => (missing, Some(owner)),
        // The label of an unresolved import says which part of its path is missing.
        [path, .., missing, owner] if path.split("::").any(|it| it == missing) => {
            (missing, Some(owner))
        }
        [missing, ..] => (missing, None),
        [] => return None,
    };
    let mut missing = name(missing)?;
    let owner = owner.and_then(
        |it| match language == Language::TypeScript && it.contains('/') {
            true => Some(last_part(language, it.trim_matches('"')).to_owned()),
            false => name(it).map(|it| it.text),
        },
    );
    missing.owner = owner.or(missing.owner);
    Some(missing)
}

/// The member that is not supplied comes first.
fn unmet_names(error: &BuildError, symbols: &[&str]) -> Vec<Name> {
    const LEADS: [&str; 4] = ["missing method ", "abstract method ", "Property '", "': "];
    let mut texts = std::iter::once(&error.message).chain(&error.excerpt);
    let member = texts.find_map(|text| {
        let rest = LEADS.iter().find_map(|it| Some(text.rsplit_once(it)?.1))?;
        words(rest).next().map(Name::plain)
    });
    member
        .into_iter()
        .chain(symbols.iter().filter_map(|it| name(it)))
        .collect()
}
