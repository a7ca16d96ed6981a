//! Reading what people wrote, and writing it back harmlessly.

mod inert;
mod layout;
pub mod links;
pub mod message;
pub mod spelling;

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

pub use self::{
    inert::{address, block, code, defuse, indented, link, one_line, prose},
    layout::{cut, fold, link_incidents},
};
use crate::model::Login;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The word among `known` that `written` is likely a slip for.
pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let distances = known.into_iter().map(|word| {
        (
            strsim::damerau_levenshtein(&written, &word.to_lowercase()),
            word,
        )
    });
    let (distance, word) = distances.min()?;
    (distance <= word.len().div_ceil(3)).then_some(word)
}

/// `a`, `a and b`, or `a, b and c`.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} and {last}", items.join(", ")),
        None => String::new(),
    }
}

/// `@a @b `, for those of `people` who can be notified.
pub fn mention<'a>(people: impl IntoIterator<Item = Option<&'a Login>>) -> String {
    let people: BTreeSet<&Login> = people
        .into_iter()
        .flatten()
        .filter(|who| !who.is_bot())
        .collect();
    people.iter().map(|who| format!("@{who} ")).collect()
}

/// `1 build` or `2 builds`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The lines that the writer of some Markdown says in their own voice: no quote, code block or
/// HTML comment. Links come out as their addresses, and code spans and list items stay marked.
pub fn own_words(markdown: &str) -> Vec<String> {
    let is_code_tag = |html: &str| {
        ["code", "kbd", "tt", "pre"]
            .iter()
            .any(|tag| html.trim_matches(['<', '/', '>']).eq_ignore_ascii_case(tag))
    };
    let mut words = String::new();
    let (mut hidden, mut items) = (0_usize, 0_usize);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => hidden += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Link) => hidden -= 1,
            Event::Start(Tag::Link { dest_url, .. }) => {
                if hidden == 0 {
                    words.push_str(&dest_url);
                }
                hidden += 1;
            }
            _ if hidden > 0 => {}
            Event::Text(text) => words.push_str(&text),
            Event::Code(code) => words.push_str(&format!("`{}`", code.replace('`', "'"))),
            Event::InlineHtml(html) if is_code_tag(&html) => words.push('`'),
            Event::SoftBreak
            | Event::HardBreak
            | Event::Start(Tag::Item)
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_)) => {
                items = items + usize::from(event == Event::Start(Tag::Item))
                    - usize::from(event == Event::End(TagEnd::Item));
                words.push_str(if items > 0 { "\n- " } else { "\n" });
            }
            _ => {}
        }
    }
    words
        .lines()
        .map(str::trim)
        .filter(|line| !["", "-"].contains(line))
        .map(str::to_owned)
        .collect()
}

/// Those of `parts` that are not empty, as paragraphs.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}

/// `items` as a list with one to a line.
pub fn bullets(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| format!("- {item}"))).join("\n")
}
