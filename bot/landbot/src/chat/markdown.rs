//! Rewrites GitHub's Markdown as Discord's, which has no tables, no HTML and no links of its own to
//! pull requests, and cuts it to what a message holds.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use regex::Regex;
use url::Url;

/// Discord's limit. It is counted in UTF-16 units here, of which there are never fewer.
const LONGEST: usize = 2000;
const JOINER: char = '\u{2060}';

fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// GitHub Markdown, as the parts of one message.
pub struct Text<'a> {
    pub body: &'a str,
    /// Follows the body if that has to be cut, and says where the rest is.
    pub rest: &'a str,
    /// A last line in small print, which is never cut.
    pub footer: Option<&'a str>,
}

impl<'a> Text<'a> {
    pub fn of(body: &'a str) -> Self {
        Self {
            body,
            rest: "",
            footer: None,
        }
    }
}

/// `site` is what comes before `owner/name` in GitHub's addresses.
pub fn render(text: &Text<'_>, site: &Url) -> String {
    let footer = text.footer.map(small_print).unwrap_or_default();
    let room = LONGEST.saturating_sub(length(&footer));
    let (whole, is_cut) = Writer::write(text.body, site, room);
    if !is_cut {
        return whole + &footer;
    }
    let rest = format!("\n… {}", Writer::write(text.rest, site, room / 2).0);
    let (start, _) = Writer::write(text.body, site, room.saturating_sub(length(&rest)));
    start + &rest + &footer
}

/// How a message with this footer ends.
pub fn small_print(footer: &str) -> String {
    format!("\n-# {}", escape(footer))
}

/// `allowed_mentions` keeps a mention from notifying. This keeps it from looking like one.
fn unmention(text: &str) -> String {
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"@(everyone|here|[!&]?[0-9]+>)").expect("a valid pattern"));
    (MENTION.replace_all(text, format!("@{JOINER}$1"))).into_owned()
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (index, c) in unmention(text).chars().enumerate() {
        if r"\*_~|`<>[]".contains(c) || index == 0 && "#-".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

struct Writer<'a> {
    site: &'a str,
    out: String,
    room: usize,
    is_cut: bool,
    /// What closes each piece of markup that is open, innermost last.
    open: Vec<&'static str>,
    /// The next number of each list that is open.
    lists: Vec<Option<u64>>,
}

impl<'a> Writer<'a> {
    /// As much as fits in `room`, and whether there was more.
    fn write(markdown: &str, site: &'a Url, room: usize) -> (String, bool) {
        let mut writer = Self {
            site: site.as_str().trim_end_matches('/'),
            out: String::new(),
            room,
            is_cut: false,
            open: Vec::new(),
            lists: Vec::new(),
        };
        let mut events = TextMergeStream::new(Parser::new_ext(markdown, Options::ENABLE_TABLES));
        while let Some(event) = events.next().filter(|_| !writer.is_cut) {
            writer.event(event, &mut events);
        }
        let closers: String = writer.open.into_iter().rev().collect();
        (format!("{}{closers}", writer.out.trim()), writer.is_cut)
    }

    /// All of `piece` or nothing, and nothing more after that.
    fn push(&mut self, piece: &str) {
        let closers: usize = self.open.iter().map(|it| it.len()).sum();
        self.is_cut |= length(piece) + closers > self.room;
        if !self.is_cut {
            self.room -= length(piece);
            self.out.push_str(piece);
        }
    }

    fn start(&mut self, opener: &str, closer: &'static str) {
        self.open.push(closer);
        self.push(opener);
        if self.is_cut {
            self.open.pop();
        }
    }

    fn end(&mut self) {
        if !self.is_cut
            && let Some(closer) = self.open.pop()
        {
            self.push(closer);
        }
    }

    fn new_line(&mut self) {
        if !self.out.ends_with('\n') {
            self.push("\n");
        }
    }

    fn event<'e>(&mut self, event: Event<'e>, more: &mut impl Iterator<Item = Event<'e>>) {
        match event {
            Event::Text(text) => text.split_inclusive(' ').for_each(|word| self.word(word)),
            Event::Code(code) => self.push(&code_span(&code)),
            Event::Start(Tag::Strong | Tag::Heading { .. }) => self.start("**", "**"),
            Event::Start(Tag::Emphasis) => self.start("*", "*"),
            Event::End(TagEnd::Strong | TagEnd::Emphasis) => self.end(),
            Event::End(TagEnd::Heading(_)) => {
                self.end();
                self.new_line();
            }
            Event::Start(Tag::CodeBlock(_)) => self.code_block(&plain(more, TagEnd::CodeBlock)),
            Event::Start(Tag::Link { dest_url, .. }) => {
                self.push(&link(&plain(more, TagEnd::Link), &dest_url));
            }
            Event::Start(Tag::List(first)) => self.lists.push(first),
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::Start(Tag::Item) => self.item(),
            // A table becomes a list of its rows.
            Event::Start(Tag::TableHead) => drop(plain(more, TagEnd::TableHead)),
            Event::Start(Tag::TableRow) => self.push("-"),
            Event::Start(Tag::TableCell) if self.out.ends_with("\n-") || self.out == "-" => {
                self.push(" ");
            }
            Event::Start(Tag::TableCell) => self.push(" · "),
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow)
            | Event::SoftBreak
            | Event::HardBreak => self.new_line(),
            // Any HTML is landbot's own markers and folds: what others wrote arrives as text.
            _ => {}
        }
    }

    fn item(&mut self) {
        let indent = "  ".repeat(self.lists.len().saturating_sub(1));
        let mark = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}.", std::mem::replace(number, *number + 1)),
            _ => "-".to_owned(),
        };
        self.new_line();
        self.push(&format!("{indent}{mark} "));
    }

    /// Links what GitHub would link: an address, `owner/name#1` and `owner/name@commit`.
    fn word(&mut self, word: &str) {
        static LINKED: LazyLock<Regex> = LazyLock::new(|| {
            let reference = r"([a-z0-9-]+/[a-z0-9_.-]+)(?:#([0-9]+)|@([0-9a-f]{12,40}))";
            Regex::new(&format!(
                r"^(\(?)(https?://[^\s<>]*[^\s<>.,:;)]|{reference})([.,:;)]*\s*)$"
            ))
            .expect("a valid pattern")
        });
        let Some(found) = LINKED.captures(word) else {
            return self.push(&escape(word));
        };
        let label = &found[2];
        let page = |kind: &str, name: &str| format!("{}/{}/{kind}/{name}", self.site, &found[3]);
        let url = match (found.get(4), found.get(5)) {
            (Some(number), _) => page("pull", number.as_str()),
            (_, Some(sha)) => page("commit", sha.as_str()),
            _ => label.to_owned(),
        };
        self.push(&format!("{}{}{}", &found[1], link(label, &url), &found[6]));
    }

    /// Discord ends a block at any three backticks, however long its fence.
    fn code_block(&mut self, code: &str) {
        self.new_line();
        self.start("```", "\n```");
        for line in code.lines() {
            let line = unmention(line).replace("``", &format!("`{JOINER}`{JOINER}"));
            self.push(&format!("\n{line}"));
        }
        self.end();
        self.new_line();
    }
}

/// The text up to `end`, without its markup.
fn plain<'e>(events: &mut impl Iterator<Item = Event<'e>>, end: TagEnd) -> String {
    let inside = events.take_while(|event| *event != Event::End(end));
    let texts = inside.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    texts.collect()
}

/// Nothing escapes a backtick in Discord's code spans.
fn code_span(code: &str) -> String {
    format!("`{}`", unmention(code).replace('`', "'"))
}

/// The angle brackets keep Discord from showing a preview.
fn link(label: &str, url: &str) -> String {
    let Some(url) = (Url::parse(url).ok()).filter(|url| ["http", "https"].contains(&url.scheme()))
    else {
        return escape(label);
    };
    let url = url.as_str().replace('(', "%28").replace(')', "%29");
    let is_plain = |c: char| c.is_alphanumeric() || " #/@.,-".contains(c);
    match label {
        // Discord shows no link whose label looks like an address.
        _ if label.contains("://") => format!("<{url}>"),
        _ if label.chars().all(is_plain) => format!("[{}](<{url}>)", unmention(label)),
        // Nor does it honour escapes in a label.
        _ => {
            let label = code_span(label).replace('[', "(").replace(']', ")");
            format!("[{label}](<{url}>)")
        }
    }
}

#[cfg(test)]
mod tests {
    use landbot_core::text::{block, code, link, prose};

    use super::*;

    fn rendered(body: &str) -> String {
        let text = Text {
            body,
            rest: "[The rest](https://bot.test/incidents/1)",
            footer: None,
        };
        render(&text, &"https://github.test".parse().unwrap())
    }

    #[test]
    fn markup_is_translated() {
        for (github, discord) in [
            (
                "| Command | Does |\n|---|---|\n| `a` | this |\n| `b` | that |",
                "- `a` · this\n- `b` · that",
            ),
            (
                "**Queued:** a/b#1, then (a/c@0123456789ab).",
                "**Queued:** [a/b#1](<https://github.test/a/b/pull/1>), then \
                 ([a/c@0123456789ab](<https://github.test/a/c/commit/0123456789ab>)).",
            ),
            (
                "1. one\n    - why\n2. two\n\nEnd <!-- landbot status -->",
                "1. one\n  - why\n2. two\nEnd",
            ),
            ("See https://x.test/a_b_c.", "See <https://x.test/a_b_c>."),
            ("## Red\ntext", "**Red**\ntext"),
        ] {
            assert_eq!(rendered(github), discord);
        }
    }

    #[test]
    fn what_others_wrote_stays_text() {
        for (github, discord) in [
            (
                prose("x # ||a|| __b__ [c](d) <@1>"),
                "x \\# \\|\\|a\\|\\| \\_\\_b\\_\\_ \\[c\\](d) \\<@\u{2060}1\\>",
            ),
            ("@everyone".to_owned(), "@\u{2060}everyone"),
            (code("a ``` **b**"), "`a ''' **b**`"),
            (
                block(&["``` **b**".to_owned()]),
                "```\n`\u{2060}`\u{2060}` **b**\n```",
            ),
            (
                link("a](https:b) [c", "https://ci.test/1"),
                "[`a)(https:b) (c`](<https://ci.test/1>)",
            ),
        ] {
            assert_eq!(rendered(&github), discord);
        }
    }

    #[test]
    fn a_cut_at_any_place_fits_and_closes_its_markup() {
        let tail = format!(
            "**a b** a/b#1\n\n{}\n\nend",
            block(&vec!["😀 line".to_owned(); 4])
        );
        let whole = rendered(&tail);
        for padding in LONGEST - 200..LONGEST + 5 {
            let message = rendered(&format!("{}\n\n{tail}", "x".repeat(padding)));
            assert!(length(&message) <= LONGEST, "{message}");
            if padding + 1 + length(&whole) < LONGEST {
                assert!(message.ends_with(&whole), "{message}");
            } else if !message.ends_with(&whole) {
                assert!(message.ends_with("… [The rest](<https://bot.test/incidents/1>)"));
            }
            for mark in ["**", "```"] {
                assert_eq!(message.matches(mark).count() % 2, 0, "{message}");
            }
        }
    }
}
