//! Names a compile error by its kind of fault and what that is about.

use super::faults::FAULTS;
use super::faults::Subject::{Declared, File, First, Last, Nothing, Text, Token, Types};
use super::names::{last_name, wording};
use crate::log::model::BuildError;
use crate::log::text::{base_name, contains_any, pattern, split_quotes};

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
