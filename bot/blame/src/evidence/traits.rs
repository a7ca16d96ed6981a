//! A Rust type no longer has a trait that the failing code needs.

use std::collections::BTreeSet;

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::Case,
    code::{Code, Language, has_word, words},
    timeline::Result,
};

/// The errors that a missing trait gives: a bound, a method, an operator, a move.
const CODES: [&str; 6] = ["E0277", "E0599", "E0369", "E0382", "E0507", "E0204"];
/// How many of the types that the error names are looked up.
const MOST_TYPES: usize = 4;

pub fn removed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let error = case.error;
    if case.language() != Language::Rust || !CODES.iter().any(|it| error.message.starts_with(it)) {
        return Ok(());
    }
    let mut types: Vec<&str> = Vec::new();
    for word in error.symbols.iter().flat_map(|it| words(it)) {
        if word.len() > 1 && word.starts_with(char::is_uppercase) && !types.contains(&word) {
            types.push(word);
        }
    }
    for kind in types.into_iter().take(MOST_TYPES) {
        let edits = case.header_edits(kind)?;
        for edit in &edits {
            let since = edits.iter().filter(|it| it.commit >= edit.commit);
            let is_back = |name: &str| since.clone().any(|it| of(&it.new, kind).contains(name));
            let is_needed = |name: &str| error.excerpt.iter().any(|it| has_word(it, name));
            let had = of(&edit.old, kind);
            if let Some(name) = had.into_iter().find(|it| is_needed(it) && !is_back(it)) {
                let text = format!(
                    "It removed the trait `{name}` from `{kind}` in `{}`.",
                    edit.path
                );
                findings.push(Side::Definition.finding(
                    edit.commit,
                    Kind::NameRemoved,
                    Weight::Likely,
                    text,
                ));
            }
        }
    }
    Ok(())
}

/// The traits that the code derives or implements for a type.
fn of<'a>(code: &'a Code, kind: &str) -> BTreeSet<&'a str> {
    let mut traits = BTreeSet::new();
    for line in code.lines_with(kind) {
        let text = code.line(line).trim();
        let head: Vec<&str> = words(text).collect();
        if head
            .windows(2)
            .any(|it| matches!(it[0], "struct" | "enum") && it[1] == kind)
        {
            let lists = code
                .attributes(line)
                .filter_map(|it| Some(it.split_once("derive(")?.1));
            traits.extend(lists.flat_map(words));
        } else if let Some((before, after)) = text.split_once(" for ")
            && text.starts_with("impl")
            && words(after).next() == Some(kind)
        {
            // In `impl<T> From<T>`, the trait is the last word outside the angle brackets.
            let name = before.rsplit_once("> ").map_or(before, |(_, it)| it);
            traits.extend(words(name.split('<').next().unwrap_or(name)).next_back());
        }
    }
    traits
}
