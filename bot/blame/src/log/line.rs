//! One line of a log, without what the CI system, the terminal or a mail client put around it.

use std::borrow::Cow;

use super::prefix::Prefix;
use super::text::{is_number, pattern};

/// The rest of a longer line is not read.
pub const MAX_LINE: usize = 16 << 10;

const ANNOTATION: &str = "##[error]";
/// How many prefixes are learned of one log.
const MAX_PREFIXES: usize = 8;

/// What stands in front of the lines of one log.
#[derive(Default)]
pub struct Layout {
    /// Whether each line starts with Buildbot's stream letter: `o`, `e`, or `h` for a header.
    is_lettered: bool,
    /// The outermost comes first.
    prefixes: Vec<Prefix>,
}

impl Layout {
    pub fn of(head: &[u8]) -> Self {
        let mut layout = Self::default();
        layout.is_lettered = Self::has_letters(&layout.first_lines(head));
        layout.prefixes = Vec::from_iter(Prefix::of_all(&layout.first_lines(head)));
        layout
    }

    pub fn can_learn(&self, prefix: &Prefix) -> bool {
        self.prefixes.len() < MAX_PREFIXES && !self.prefixes.contains(prefix)
    }

    pub fn learn(&mut self, prefix: Prefix) {
        self.prefixes.push(prefix);
    }

    fn first_lines(&self, head: &[u8]) -> Vec<String> {
        let lines = head.split(|&byte| byte == b'\n').take(64);
        let lines = lines.map(|raw| Line::new(raw, self));
        let lines = lines.filter(|line| !line.is_header && !line.text.is_empty());
        lines.map(|line| line.text).collect()
    }

    /// One line cannot tell (`error: ...` starts with a stream letter), but the first few can.
    fn has_letters(lines: &[String]) -> bool {
        let lettered = lines
            .iter()
            .filter_map(|text| text.strip_prefix(['h', 'o', 'e']));
        let lettered: Vec<_> = lettered.collect();
        let is_no_word = |rest: &&str| {
            rest.is_empty()
                || rest.starts_with(|c: char| {
                    c.is_ascii_uppercase() || c.is_ascii_digit() || " [(/-@+#".contains(c)
                })
        };
        let has_header = lines.iter().any(|text| text.starts_with("h in dir "));
        has_header || lettered.len() * 5 > lines.len() * 4 && lettered.iter().any(is_no_word)
    }
}

pub struct Line {
    pub text: String,
    /// Buildbot's headers list the worker's environment, so they must never be quoted.
    pub is_header: bool,
    /// Whether GitHub Actions marked it as an error.
    pub is_annotated: bool,
}

impl Line {
    pub fn new(raw: &[u8], layout: &Layout) -> Self {
        let decoded = String::from_utf8_lossy(&raw[..raw.len().min(MAX_LINE)]);
        let mut colourless = strip_escapes(&decoded);
        // Text copied from a web page has no-break spaces.
        if colourless.contains('\u{a0}') {
            colourless = colourless.replace('\u{a0}', " ").into();
        }
        let mut text = strip_prefixes(colourless.trim_end());
        let mut is_header = false;
        if layout.is_lettered {
            is_header = text.starts_with('h');
            text = text.strip_prefix(['h', 'o', 'e']).unwrap_or(text);
        }
        // A terminal shows only what follows the last carriage return.
        let shown = text.rsplit('\r').next().unwrap_or(text);
        let prefixes = layout.prefixes.iter();
        let text = prefixes.fold(strip_prefixes(shown), |text, prefix| {
            strip_prefixes(prefix.strip(text))
        });
        let front = colourless.trim_end().strip_suffix(text).unwrap_or("");
        Self {
            text: text.to_owned(),
            is_header,
            is_annotated: front.contains(ANNOTATION),
        }
    }
}

fn strip_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    // Colours and cursor moves; then hyperlinks and Buildkite's timestamps; then character sets.
    pattern!(r"\x1b(\[[0-9;?]*[A-Za-z]|[\]_][^\x07\x1b]*(\x07|\x1b\\)|\(B)").replace_all(text, "")
}

/// Strips the marks that one line is enough to tell. `Prefix` finds the others.
fn strip_prefixes(mut text: &str) -> &str {
    while let Some(rest) = strip_mail_quote(text)
        .or_else(|| strip_timestamp(text))
        .or_else(|| strip_columns(text))
        .or_else(|| strip_project_number(text))
        .or_else(|| text.strip_prefix(ANNOTATION))
    {
        text = rest;
    }
    text
}

/// Three marks are left alone: they are lld's own.
fn strip_mail_quote(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(">>").or_else(|| text.strip_prefix('>'))?;
    end_of_prefix(rest)
}

/// `2030-01-02T03:04:05.678Z`, `03:04:05`, or either in brackets.
fn strip_timestamp(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !"[]()-:.TZ+".contains(c));
    let (stamp, rest) = text.split_at(end.unwrap_or(text.len()));
    let is_time = stamp.len() >= 8 && stamp.matches(':').count() >= 2;
    end_of_prefix(rest).filter(|_| is_time)
}

/// A timestamp may be the third column of a table, after the job and the step.
fn strip_columns(text: &str) -> Option<&str> {
    strip_timestamp(text.splitn(3, '\t').nth(2)?)
}

/// MSBuild's `12>`.
fn strip_project_number(text: &str) -> Option<&str> {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_ascii_digit())?;
    text[end..]
        .strip_prefix('>')
        .filter(|_| is_number(&text[..end]))
}

fn end_of_prefix(rest: &str) -> Option<&str> {
    rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))
}
