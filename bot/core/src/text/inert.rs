//! Makes titles, logs and names safe to repeat in a comment or a commit message.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::pattern;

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

/// One line in which an invisible joiner breaks each mention, closing keyword and slash command.
///
/// Code fences are not enough: a description becomes a commit message, where they mean nothing,
/// and other bots look for their commands anywhere in a comment.
pub fn defuse(text: &str) -> String {
    static LIVE: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"((?:^|[^A-Za-z0-9_])@)([A-Za-z0-9])",
            r"(?i)\b(clo|fi|resol)((?:se[sd]?|x|xe[sd]|ve[sd]?):? *(?:[^ ]*#[0-9]|gh-[0-9]|https?://))",
            r"((?:^|[^A-Za-z0-9_./-])/)([A-Za-z][A-Za-z-]*(?:[^A-Za-z0-9_./-]|$))",
        ]
        .map(pattern)
    });
    let mut text = one_line(text);
    for live in LIVE.iter() {
        // Twice, because one match can swallow the character that the next must start with.
        for _ in 0..2 {
            match live.replace_all(&text, "${1}\u{2060}${2}") {
                Cow::Owned(defused) => text = defused,
                Cow::Borrowed(_) => break,
            }
        }
    }
    text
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
        for c in defuse(part).chars() {
            if r"\*_[]<>&~|$".contains(c) || (c == '#' && safe.trim().is_empty()) {
                safe.push('\\');
            }
            safe.push(c);
        }
    }
    safe
}

/// `label` as code, linked to `url` if that is a plain web address.
pub fn link(label: &str, url: &str) -> String {
    let is_plain = |c: char| c.is_ascii_graphic() && !r"()<>\`@".contains(c);
    if (url.starts_with("https://") || url.starts_with("http://")) && url.chars().all(is_plain) {
        format!("[{}]({url})", code(label))
    } else {
        code(label)
    }
}
