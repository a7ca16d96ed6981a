//! One line of a log, without what the CI system, the terminal or a mail client put around it.

use std::borrow::Cow;

use super::text::{is_number, pattern};

/// The rest of a longer line is not read.
pub const MAX_LINE: usize = 16 << 10;

/// Whether each line starts with Buildbot's stream letter: `o`, `e`, or `h` for a header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    Lettered,
    Plain,
}

impl Streams {
    /// One line cannot tell (`error: ...` starts with a stream letter), but the first few can.
    pub fn of(head: &[u8]) -> Self {
        let lines = head.split(|&byte| byte == b'\n').take(64);
        let lines = lines.map(|raw| Line::new(raw, Self::Plain).text);
        let lines: Vec<_> = lines.filter(|text| !text.is_empty()).collect();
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
        if has_header || lettered.len() * 5 > lines.len() * 4 && lettered.iter().any(is_no_word) {
            Self::Lettered
        } else {
            Self::Plain
        }
    }
}

pub struct Line {
    pub text: String,
    /// Buildbot's headers list the worker's environment, so they must never be quoted.
    pub is_header: bool,
}

impl Line {
    pub fn new(raw: &[u8], streams: Streams) -> Self {
        let decoded = String::from_utf8_lossy(&raw[..raw.len().min(MAX_LINE)]);
        let colourless = strip_escapes(&decoded);
        let mut text = strip_prefixes(colourless.trim_end());
        let mut is_header = false;
        if streams == Streams::Lettered {
            is_header = text.starts_with('h');
            text = text.strip_prefix(['h', 'o', 'e']).unwrap_or(text);
        }
        // A terminal shows only what follows the last carriage return.
        let shown = text.rsplit('\r').next().unwrap_or(text);
        Self {
            // Text copied from a web page has no-break spaces.
            text: strip_prefixes(shown).replace('\u{a0}', " "),
            is_header,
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

fn strip_prefixes(mut text: &str) -> &str {
    while let Some(rest) = strip_mail_quote(text)
        .or_else(|| strip_timestamp(text))
        .or_else(|| strip_job_names(text))
        .or_else(|| strip_project_number(text))
        .or_else(|| strip_container_step(text))
        .or_else(|| text.strip_prefix("##[error]"))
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

/// `gh run view --log` puts the job and the step before the timestamp.
fn strip_job_names(text: &str) -> Option<&str> {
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

/// The step and the seconds that a container build puts in front: `#9 41.27`.
fn strip_container_step(text: &str) -> Option<&str> {
    let (step, rest) = text.strip_prefix('#')?.split_once(' ')?;
    let (seconds, rest) = rest.split_once(' ').unwrap_or((rest, ""));
    let (whole, fraction) = seconds.split_once('.')?;
    [step, whole, fraction]
        .into_iter()
        .all(is_number)
        .then_some(rest)
}

fn end_of_prefix(rest: &str) -> Option<&str> {
    rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))
}
