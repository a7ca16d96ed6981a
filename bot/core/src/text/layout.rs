//! The parts of a comment that are more than sentences: folded sections, links to incidents, and the cut of a long one.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::{address, pattern};

const OPENS_FOLD: &str = "<details>";
const CLOSES_FOLD: &str = "</details>";

/// A section that GitHub shows as `summary` until the reader opens it. Nothing escapes `summary`.
pub fn fold(summary: &'static str, markdown: &str) -> String {
    match markdown {
        "" => String::new(),
        _ => format!("{OPENS_FOLD}\n<summary>{summary}</summary>\n\n{markdown}\n\n{CLOSES_FOLD}"),
    }
}

/// The start of some Markdown, of at most `longest` bytes, that ends after a whole block, list item or fold.
pub fn cut(markdown: &str, longest: usize) -> &str {
    let mut is_folded = false;
    let events = Parser::new(markdown).into_offset_iter();
    let ends = events.filter_map(|(event, span)| {
        let is_whole = match event {
            Event::Html(html) => {
                let closes = html.starts_with(CLOSES_FOLD);
                is_folded = !closes && (is_folded || html.starts_with(OPENS_FOLD));
                closes
            }
            Event::End(TagEnd::Paragraph | TagEnd::CodeBlock | TagEnd::Item) => !is_folded,
            _ => false,
        };
        (is_whole && span.end <= longest).then_some(span.end)
    });
    markdown[..ends.max().unwrap_or(0)].trim_end()
}

/// Links each `incident ID` to its page, as GitHub links `#12`. Code and other links stay as they are.
pub fn link_incidents(markdown: &str, page_of: impl Fn(&str) -> Option<String>) -> String {
    static INCIDENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bincident ([0-9]{8}-[0-9]+)\b"));
    let (mut linked, mut read_to, mut depth) = (String::new(), 0, 0_usize);
    for (event, span) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::Link { .. }) => depth += 1,
            Event::End(TagEnd::CodeBlock | TagEnd::Link) => depth -= 1,
            Event::Text(_) if depth == 0 => {
                for found in INCIDENT.captures_iter(&markdown[span.clone()]) {
                    let Some(page) = page_of(&found[1]).as_deref().and_then(address) else {
                        continue;
                    };
                    let start = span.start + found.get(0).map_or(0, |it| it.start());
                    linked.push_str(&format!(
                        "{}[{}]({page})",
                        &markdown[read_to..start],
                        &found[0]
                    ));
                    read_to = start + found[0].len();
                }
            }
            _ => {}
        }
    }
    linked + &markdown[read_to..]
}
