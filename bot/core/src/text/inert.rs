//! Makes titles, logs and names safe to repeat in a comment or a commit message.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

use super::{message::SKIP_CI, pattern};

const LONGEST_LINE: usize = 400;

/// Drops control characters, joins lines, and cuts what is too long to read.
pub fn one_line(text: &str) -> String {
    let mut chars = text
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .filter(|c| !c.is_control());
    let mut line: String = chars.by_ref().take(LONGEST_LINE).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// One line in which an invisible joiner breaks each mention, closing keyword, slash command and request to skip CI.
///
/// Code fences are not enough: a description becomes a commit message, where they mean nothing,
/// and other bots look for their commands anywhere in a comment.
pub fn defuse(text: &str) -> String {
    break_live_words(one_line(text))
}

fn break_live_words(mut text: String) -> String {
    static LIVE: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"((?:^|[^A-Za-z0-9_])@)([A-Za-z0-9])",
            r"(?i)\b(clo|fi|resol)((?:se[sd]?|x|xe[sd]|ve[sd]?):? *(?:[^ ]*#[0-9]|gh-[0-9]|https?://))",
            r"((?:^|[^A-Za-z0-9_./-])/)([A-Za-z][A-Za-z-]*(?:[^A-Za-z0-9_./-]|$))",
        ]
        .map(pattern)
    });
    let join = |found: &Captures<'_>| {
        let is_closing_tag =
            &found[1] == "</" && found[2].ends_with('>') && !found[2].contains('-');
        let joiner = if is_closing_tag { "" } else { "\u{2060}" };
        format!("{}{joiner}{}", &found[1], &found[2])
    };
    for live in LIVE.iter() {
        // Twice, because one match can swallow the character that the next must start with.
        for _ in 0..2 {
            match live.replace_all(&text, join) {
                Cow::Owned(defused) => text = defused,
                Cow::Borrowed(_) => break,
            }
        }
    }
    // Each of them starts with a character of one byte.
    let split = |found: &Captures<'_>| format!("{}\u{2060}{}", &found[0][..1], &found[0][1..]);
    SKIP_CI.replace_all(&text, split).into_owned()
}

fn fence(text: &str, shortest: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest_run + 1))
}

/// A code span.
pub fn code(text: &str) -> String {
    let text = defuse(text);
    let fence = fence(&text, 1);
    let pad = if text.is_empty() || text.contains('`') {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A fenced block.
pub fn block(lines: &[String]) -> String {
    let text = lines
        .iter()
        .map(|line| defuse(line))
        .collect::<Vec<_>>()
        .join("\n");
    let fence = fence(&text, 3);
    format!("{fence}text\n{text}\n{fence}")
}

/// A block that is code in Markdown, and reads as plain text in a commit message. No line is cut short.
/// It must follow a blank line, and no list.
pub fn indented(text: &str) -> String {
    let line = |line: &str| {
        let spaced = line.replace(char::is_whitespace, " ");
        let plain = break_live_words(spaced.replace(char::is_control, ""));
        format!("    {plain}").trim_end().to_owned()
    };
    let lines: Vec<String> = text.lines().map(line).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}

/// A sentence whose only markup is code between backticks.
pub fn prose(text: &str) -> String {
    let mut safe = String::new();
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            // Two spans that touched would merge their fences.
            if safe.ends_with('`') {
                safe.push(' ');
            }
            // landbot's own advice must survive being copied, and it takes no command from a bot.
            let is_advice = part.strip_prefix("/landbot ").is_some_and(|rest| {
                rest.bytes()
                    .all(|byte| byte.is_ascii_alphabetic() || b" -".contains(&byte))
            });
            safe.push_str(&if is_advice {
                format!("`{part}`")
            } else {
                code(part)
            });
            continue;
        }
        let part = defuse(part);
        for (at, c) in part.char_indices() {
            // Inside a word an underscore marks nothing, and a backslash would spoil an address.
            let is_in_word = c == '_'
                && part[..at].ends_with(|it: char| it.is_ascii_alphanumeric())
                && part[at + 1..].starts_with(|it: char| it.is_ascii_alphanumeric());
            if (r"\*_[]<>&~|$".contains(c) && !is_in_word) || (c == '#' && safe.trim().is_empty()) {
                safe.push('\\');
            }
            safe.push(c);
        }
    }
    safe
}

fn is_web_address(url: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_graphic() && !r"()<>\`@".contains(c);
    (url.starts_with("https://") || url.starts_with("http://")) && url.chars().all(is_plain)
}

/// `label` as code, linked to `url` if that is a plain web address.
pub fn link(label: &str, url: &str) -> String {
    if is_web_address(url) {
        format!("[{}]({url})", code(label))
    } else {
        code(label)
    }
}

/// `url` as it can stand by itself in plain text, if it is a plain web address.
pub fn address(url: &str) -> Option<String> {
    is_web_address(url).then(|| break_live_words(url.to_owned()))
}
