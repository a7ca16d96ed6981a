//! The lines of a description as a reader sees them, with Markdown and HTML taken off.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::super::pattern;

#[derive(Default)]
pub(super) struct Line {
    /// A link comes out as its address, and a code span keeps its backticks.
    pub text: String,
    /// How many lists it is in.
    pub depth: usize,
    pub is_heading: bool,
}

/// The lines that the writer says in their own voice: no quote, code block, HTML comment or struck text.
pub(super) fn lines(markdown: &str) -> Vec<Line> {
    let mut reader = Reader::default();
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(markdown, options).for_each(|event| reader.read(event));
    reader.end_line();
    reader.lines
}

#[derive(Default)]
struct Reader {
    lines: Vec<Line>,
    line: Line,
    /// How many quotes, code blocks, links and the like are open.
    hidden: usize,
    /// How many such HTML elements are open. Unlike Markdown's, they need not be closed.
    hidden_in_html: usize,
    html_block: String,
}

impl Reader {
    fn read(&mut self, event: Event<'_>) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::Strikethrough) => {
                self.hidden += 1;
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                self.push(&format!(" {dest_url} "));
                self.hidden += 1;
            }
            Event::End(
                TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Strikethrough | TagEnd::Link,
            ) => self.hidden -= 1,
            _ if self.hidden > 0 => {}
            Event::Text(text) => self.push(&text),
            Event::Code(code) => self.push(&format!("`{}`", code.replace('`', "'"))),
            Event::InlineHtml(html) => self.read_html(&html),
            Event::Html(html) => self.html_block.push_str(&html),
            Event::End(TagEnd::HtmlBlock) => {
                let html = std::mem::take(&mut self.html_block);
                self.read_html(&html);
                self.end_line();
            }
            Event::Start(Tag::Heading { .. }) => self.line.is_heading = true,
            Event::Start(Tag::Item) => {
                self.end_line();
                self.line.depth += 1;
            }
            Event::End(TagEnd::Item) => {
                self.end_line();
                self.line.depth -= 1;
            }
            Event::SoftBreak
            | Event::HardBreak
            | Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => self.end_line(),
            _ => {}
        }
    }

    fn read_html(&mut self, html: &str) {
        static TAG: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|$)|<(/?)([a-zA-Z][a-zA-Z0-9]*)[^>]*>|\n"));
        let mut read_to = 0;
        for tag in TAG.captures_iter(html) {
            let whole = tag.get_match();
            self.push(&html[read_to..whole.start()]);
            read_to = whole.end();
            let name = tag.get(2).map_or(whole.as_str(), |name| name.as_str());
            match name.to_ascii_lowercase().as_str() {
                "code" | "kbd" | "tt" => self.push("`"),
                "pre" | "blockquote" | "del" | "strike" if tag[1].is_empty() => {
                    self.hidden_in_html += 1;
                }
                "pre" | "blockquote" | "del" | "strike" => {
                    self.hidden_in_html = self.hidden_in_html.saturating_sub(1);
                }
                "\n" | "br" | "p" | "li" | "tr" | "div" | "summary" => self.end_line(),
                "td" | "th" => self.push(" | "),
                _ => {}
            }
        }
        self.push(&html[read_to..]);
    }

    fn push(&mut self, text: &str) {
        if self.hidden + self.hidden_in_html == 0 {
            self.line.text.extend(text.chars().filter_map(plain));
        }
    }

    fn end_line(&mut self) {
        let next = Line {
            depth: self.line.depth,
            ..Line::default()
        };
        let mut line = std::mem::replace(&mut self.line, next);
        line.text = line.text.trim().to_owned();
        self.lines.extend((!line.text.is_empty()).then_some(line));
    }
}

/// The ASCII character that one from an input method or a word processor stands for.
fn plain(c: char) -> Option<char> {
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;
    match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - FULL_WIDTH_OFFSET),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        '、' => Some(','),
        '’' => Some('\''),
        _ if c.is_whitespace() => Some(' '),
        _ => Some(c),
    }
}
