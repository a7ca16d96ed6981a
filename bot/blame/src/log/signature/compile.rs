//! The kinds of compile fault, in the words of gcc, clang, MSVC and nvcc.

use super::names::{last_name, wording};
use crate::log::model::BuildError;
use crate::log::text::{base_name, contains_any, pattern, split_quotes};

/// What a fault is about, in a form that every compiler's message gives.
#[derive(Clone, Copy)]
enum Subject {
    /// The first quoted name.
    First,
    Last,
    /// The type in a quoted declaration.
    Declared,
    File,
    /// The last two quoted types, in any order.
    Types,
    /// The token that the parser wanted.
    Token,
    /// The author's own text.
    Text,
    /// Some compiler quotes nothing of use.
    Nothing,
}
use Subject::{Declared, File, First, Last, Nothing, Text, Token, Types};

/// The first match counts. `''` stands for anything in quotes.
const FAULTS: &[(&str, Subject, &[&str])] = &[
    (
        "static-assert",
        Text,
        &["static assertion failed", "static_assert failed", "C2338"],
    ),
    (
        "missing-file",
        File,
        &[
            "file not found",
            "No such file or directory",
            "annot open source file",
        ],
    ),
    (
        "undeclared",
        Last,
        &["'' has no member", "does not have any field named"],
    ),
    (
        "undeclared",
        First,
        &[
            "undeclared",
            "was not declared",
            "has not been declared",
            "unknown type name",
            "does not name a",
            "no member named",
            "no type named",
            "no template named",
            "is not a member of",
            "implicit declaration of function",
            "implicitly declaring library",
            "identifier not found",
            "'' is undefined",
            "'' undefined; assuming",
            "is not a class or namespace name",
            "no arguments to '' that depend",
        ],
    ),
    (
        "bad-operands",
        Nothing,
        &[
            "no match for ''",
            "invalid operands to binary",
            "binary '':",
        ],
    ),
    (
        "bad-call",
        First,
        &[
            "no matching function",
            "no matching member function",
            "no matching constructor",
            "function does not take",
            "no overloaded function",
            "no instance of overloaded",
            "no matching overloaded function",
            "too few arguments",
            "too many arguments",
            "cannot convert argument",
            "no appropriate default constructor",
        ],
    ),
    (
        "redefinition",
        First,
        &[
            "redefinition",
            "redeclaration of",
            "already has a body",
            "redeclared",
            "cannot be overloaded",
        ],
    ),
    (
        "mismatch",
        First,
        &[
            "conflicting types for",
            "no declaration matches",
            "does not match any declaration",
            "overloaded member function not found",
            "conflicting declaration",
        ],
    ),
    ("incomplete", Declared, &["'' has incomplete type and"]),
    (
        "incomplete",
        Last,
        &["has incomplete type ''", "uses undefined"],
    ),
    ("incomplete", First, &["incomplete type", "undefined type"]),
    (
        "const-object",
        Nothing,
        &[
            "argument discards qualifiers",
            "is not marked const",
            "cannot convert '' pointer",
        ],
    ),
    (
        "not-a-class",
        Last,
        &["which is of non-class type", "is not a structure or union"],
    ),
    (
        "override",
        Nothing,
        &[
            "does not override",
            "did not override",
            "only virtual member functions can be marked",
            "hides virtual member function",
        ],
    ),
    (
        "access",
        First,
        &[
            "is private",
            "is protected",
            "is a private",
            "is a protected",
            "cannot access pr",
        ],
    ),
    (
        "deleted",
        First,
        &[
            "deleted function",
            "deleted constructor",
            "deleted member function",
            "implicitly-deleted",
        ],
    ),
    (
        "ambiguous",
        First,
        &["is ambiguous", "ambiguous call", "ambiguous symbol"],
    ),
    ("abstract", Last, &["abstract type", "abstract class"]),
    (
        "unhandled-case",
        First,
        &["not handled in switch", "in switch of enum"],
    ),
    (
        "unused",
        First,
        &["unused ", "but not used", "unreferenced ", "not referenced"],
    ),
    ("deprecated", First, &["is deprecated", "C4996"]),
    (
        "no-return",
        Nothing,
        &[
            "control reaches end",
            "does not return a value",
            "not all control paths return",
            "no return statement",
            "must return a value",
        ],
    ),
    (
        "sign-compare",
        Nothing,
        &["of different sign", "signed/unsigned mismatch"],
    ),
    (
        "narrowing",
        Types,
        &["narrowing conversion", "cannot be narrowed"],
    ),
    (
        "conversion",
        Types,
        &[
            "cannot convert",
            "could not convert",
            "invalid conversion",
            "no viable conversion",
            "cannot initialize",
            "incompatible type",
            "no suitable conversion",
            "conversion from ''",
            "incompatible pointer type",
            "from integer without a cast",
            "incompatible integer to pointer",
        ],
    ),
    (
        "syntax",
        Token,
        &[
            "expected ''",
            "expected expression",
            "expected primary-expression",
            "syntax error: missing",
        ],
    ),
];

pub fn fault(error: &BuildError) -> String {
    if let Some(function) = called_function(error) {
        return format!("bad-call {function}");
    }
    let asides = pattern!(r" [({]aka ('[^']*'|‘[^’]*’)[)}]|; did you mean .*| \[-[Wf][^\]]*\]");
    let message = asides.replace_all(&error.message, "");
    let (words, names) = split_quotes(&message);
    let known = FAULTS
        .iter()
        .find(|(_, _, phrases)| contains_any(&words, phrases));
    let Some(&(kind, subject, _)) = known else {
        // clang prints an `#error`'s text alone.
        return wording(
            message
                .rsplit("#error")
                .next()
                .unwrap_or("")
                .trim_start_matches(':'),
        );
    };
    let subject = match subject {
        First => last_name(names.first().unwrap_or(&"")),
        Last => last_name(names.last().unwrap_or(&"")),
        Declared => last_name(
            names
                .first()
                .and_then(|name| name.rsplit_once(' '))
                .map_or("", |(kind, _)| kind),
        ),
        File => base_name(
            names
                .first()
                .copied()
                .or(message.split(": ").next())
                .unwrap_or(""),
        )
        .to_owned(),
        Types => types(&names),
        Token => token(&words, &names).to_owned(),
        Text => assertion_text(&message),
        Nothing => String::new(),
    };
    format!("{kind} {subject}")
}

/// Where a compiler says only how the arguments are wrong, its note names the function.
fn called_function(error: &BuildError) -> Option<String> {
    let is_count = error.message.contains("arguments to function call");
    let note = error.frames.iter().find(|frame| {
        frame.text.starts_with("initializing argument")
            || is_count && frame.text.ends_with("declared here")
    })?;
    Some(last_name(split_quotes(&note.text).1.first()?))
}

fn types(names: &[&str]) -> String {
    // gcc says `long int` for `long`.
    let plain = |name: &&str| {
        last_name(
            &name
                .replace("long int", "long")
                .replace("short int", "short"),
        )
    };
    let mut types: Vec<_> = names.iter().rev().take(2).map(plain).collect();
    types.sort();
    types.join(" ")
}

fn token<'a>(words: &str, names: &[&'a str]) -> &'a str {
    let wanted = words
        .split(" before ")
        .next()
        .unwrap_or("")
        .matches("''")
        .count();
    let wanted = &names[..wanted.min(names.len())];
    // gcc lists every token that could come, and clang only the likeliest.
    let likeliest = wanted.iter().find(|token| **token == ";");
    likeliest.or(wanted.first()).unwrap_or(&"expression")
}

fn assertion_text(message: &str) -> String {
    let opening = pattern!(
        r"^(C2338: )?(static.assert(ion)? failed)?( due to requirement '[^']*')?( with)?:?"
    );
    wording(&opening.replace(message, ""))
}
