//! Turns a description into the body of a commit message.

use std::{fmt, ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::{defuse, paragraphs, pattern};
use crate::model::{Login, PullCommit};

const CO_AUTHOR: &str = "Co-authored-by";
const SIGN_OFF: &str = "Signed-off-by";

/// The ways in which a commit message tells GitHub, or another CI system, not to build it.
pub(super) static SKIP_CI: LazyLock<Regex> = LazyLock::new(|| {
    const CI: &str = "(?:ci|actions|azp|azure[ -]?pipelines|appveyor|cirrus|travis(?:[ -]?ci)?)";
    pattern(&format!(
        r"(?i-u)\[(?:(?:skip|no)[ _-]{CI}|{CI}[ _-]skip)\]|\*\*\*no_ci\*\*\*|skip-checks: *true"
    ))
});

/// `text` less some parts of it, which are in order. A line that they leave empty goes with them.
fn without(text: &str, parts: impl IntoIterator<Item = Range<usize>>) -> String {
    static GAP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n(?:[ \t]*\n){2,}"));
    let (mut kept, mut read_to) = (String::new(), 0);
    for part in parts {
        if part.end <= read_to {
            continue;
        }
        kept.push_str(&text[read_to..part.start.max(read_to)]);
        let (before, after) = (kept.trim_end_matches(' '), &text[part.end..]);
        read_to = part.end;
        if before.is_empty() || before.ends_with('\n') {
            let rest = after.trim_start_matches(' ');
            let is_whole = text[part].ends_with('\n');
            let rest = rest.strip_prefix('\n').unwrap_or(rest);
            read_to = if is_whole {
                read_to
            } else {
                text.len() - rest.len()
            };
            kept.truncate(before.len());
        } else if after.is_empty() || after.starts_with([' ', '\n', '"']) {
            kept.truncate(before.len());
        }
    }
    kept.push_str(&text[read_to..]);
    let kept = GAP.replace_all(&kept, "\n\n");
    kept.trim_start_matches('\n').trim_end().to_owned()
}

/// Where the blocks or spans of one kind are in some Markdown.
fn spans(markdown: &str, is_wanted: impl Fn(&Event<'_>) -> bool) -> Vec<Range<usize>> {
    let events = Parser::new(markdown).into_offset_iter();
    events
        .filter_map(|(event, span)| is_wanted(&event).then_some(span))
        .collect()
}

/// Markdown less its lines like `[//]: # (a remark)`. They define a link to nowhere, so that they are not shown.
fn without_remarks(markdown: &str) -> String {
    static REMARK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^ {0,3}\[[^\]\n]+\]: *(?:#|<>)(?: .*)?$"));
    let shown = spans(markdown, |_| true);
    let lines = REMARK.find_iter(markdown).map(|it| it.range());
    let is_hidden = |line: &Range<usize>| !shown.iter().any(|it| it.contains(&(line.end - 1)));
    without(markdown, lines.filter(is_hidden))
}

/// A description less its comments, which GitHub hides. One in code is shown, and stays.
pub fn without_hidden(markdown: &str) -> String {
    let text = without_remarks(&markdown.replace("\r\n", "\n"));
    let html = spans(&text, |event| {
        matches!(event, Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_))
    });
    let starts = html.into_iter().flat_map(|span| {
        let found = text[span.clone()].match_indices("<!--");
        found.map(move |(at, _)| span.start + at)
    });
    // One that is never closed hides all the rest.
    let end_of = |start: usize| {
        text[start..]
            .find("-->")
            .map_or(text.len(), |at| start + at + 3)
    };
    without(&text, starts.map(|start| start..end_of(start)))
}

/// Markdown less its block quotes.
pub fn without_quotes(markdown: &str) -> String {
    let is_quote = |event: &Event<'_>| matches!(event, Event::Start(Tag::BlockQuote(_)));
    without(markdown, spans(markdown, is_quote))
}

/// A title or a message less its requests to skip CI.
pub fn without_skip_ci(text: &str) -> String {
    let mut text = text.to_owned();
    // Taking one out may join the text around it into another.
    while SKIP_CI.is_match(&text) {
        text = without(&text, SKIP_CI.find_iter(&text).map(|it| it.range()));
    }
    text
}

/// The same for Markdown, which keeps one that it only quotes as code. What is left must be defused.
pub fn without_unquoted_skip_ci(markdown: &str) -> String {
    let code = spans(markdown, |event| matches!(event, Event::Code(_)));
    let requests = SKIP_CI.find_iter(markdown).map(|it| it.range());
    without(
        markdown,
        requests.filter(|it| !code.iter().any(|span| span.contains(&it.start))),
    )
}

/// The key and the `Name <address>` of a line that credits a person, such as `Signed-off-by: A <a@b>`.
fn credit_in(line: &str) -> Option<(&str, &str)> {
    static CREDIT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([A-Za-z-]+-[bB][yY]): *([^<> ][^<>]*<[^<> ]+@[^<> ]+>) *$"));
    let (_, [key, person]) = CREDIT.captures(line)?.extract();
    Some((key, person))
}

/// The people whom a commit message names as co-authors, as `Name <address>`.
pub(crate) fn co_authors(message: &str) -> impl Iterator<Item = &str> {
    let credits = message.lines().filter_map(credit_in);
    credits.filter_map(|(key, person)| key.eq_ignore_ascii_case(CO_AUTHOR).then_some(person))
}

fn is_same_person(one: &str, other: &str) -> bool {
    let address = |person: &str| person.rsplit('<').next().map(str::to_lowercase);
    address(one) == address(other)
}

/// The body of a commit message. Git takes only its last paragraph for trailers, so the lines that
/// credit people are gathered there, each once, wherever they were written.
#[derive(Default)]
pub struct Message {
    pub text: String,
    /// Each is a key and a `Name <address>`.
    credits: Vec<(String, String)>,
}

impl Message {
    pub fn of(body: &str) -> Self {
        let code = spans(body, |event| {
            matches!(event, Event::Start(Tag::CodeBlock(_)))
        });
        let (mut message, mut moved, mut start) = (Self::default(), Vec::new(), 0);
        for line in body.split_inclusive('\n') {
            let is_code = code.iter().any(|span| span.contains(&start));
            if let Some((key, person)) = credit_in(line.trim_end()).filter(|_| !is_code) {
                message.add(key, person);
                moved.push(start..start + line.len());
            }
            start += line.len();
        }
        message.text = without(body, moved);
        message
    }

    fn add(&mut self, key: &str, person: &str) {
        let mut usual = [CO_AUTHOR, SIGN_OFF].into_iter();
        let key = usual.find(|it| it.eq_ignore_ascii_case(key)).unwrap_or(key);
        let is_it =
            |it: &(String, String)| it.0.eq_ignore_ascii_case(key) && is_same_person(&it.1, person);
        if !self.credits.iter().any(is_it) {
            self.credits.push((key.to_owned(), person.to_owned()));
        }
    }

    /// Credits a `Name <address>`, unless it is a bot's.
    pub fn add_co_author(&mut self, person: &str) {
        if !person.contains("[bot]") && credit_in(&format!("{CO_AUTHOR}: {person}")).is_some() {
            self.add(CO_AUTHOR, &defuse(person));
        }
    }

    /// Takes over the co-authors and sign-offs of another commit's message.
    pub fn inherit(&mut self, message: &str) {
        for (key, person) in Self::of(message).credits {
            match key.as_str() {
                CO_AUTHOR => self.add_co_author(&person),
                SIGN_OFF => self.add(SIGN_OFF, &defuse(&person)),
                _ => {}
            }
        }
    }

    /// Keeps the credit that `commits` give, for one commit by `author` that takes their place.
    pub fn credit(&mut self, commits: &[PullCommit], author: &Login) {
        let mut credited = vec![author];
        // Whoever merged the base in wrote nothing of the change.
        for commit in commits.iter().filter(|it| !it.is_merge()) {
            let login = commit.login.as_ref();
            if login.is_none_or(|it| !it.is_bot() && !credited.contains(&it)) {
                self.add_co_author(&commit.author);
                credited.extend(login);
            }
            self.inherit(&commit.message);
        }
        for own in commits
            .iter()
            .filter(|it| it.login.as_ref() == Some(author))
        {
            self.drop_co_author(&own.author);
        }
    }

    /// For a `Name <address>` that is the commit's own author.
    pub fn drop_co_author(&mut self, author: &str) {
        (self.credits).retain(|(key, person)| key != CO_AUTHOR || !is_same_person(person, author));
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        static ENDS_IN_TRAILERS: LazyLock<Regex> = LazyLock::new(|| {
            const TRAILER: &str = r"[A-Za-z][A-Za-z0-9-]*: [^\n]+(?:\n[ \t]+[^ \t\n][^\n]*)*";
            pattern(&format!(r"(?:\A|\n\n){TRAILER}(?:\n{TRAILER})*\z"))
        });
        let mut credits = Vec::from_iter(&self.credits);
        // A sign-off is for all that stands above it.
        credits.sort_by_key(|(key, _)| key == SIGN_OFF);
        let lines = credits
            .iter()
            .map(|(key, person)| format!("{key}: {person}"));
        let block = Vec::from_iter(lines).join("\n");
        if !block.is_empty() && ENDS_IN_TRAILERS.is_match(&self.text) {
            write!(f, "{}\n{block}", self.text)
        } else {
            f.write_str(&paragraphs([self.text.clone(), block]))
        }
    }
}
