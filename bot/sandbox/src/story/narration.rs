//! The lines that tell the story.

use std::fmt;

use super::short_name;
use crate::Pr;

const LONGEST_QUOTE: usize = 150;

/// One event, as it happens.
#[derive(Clone, Debug)]
pub struct Line {
    /// A person's login, `landbot`, `builders` or `git`.
    pub who: String,
    pub text: String,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>9}  {}", self.who, self.text)
    }
}

pub(super) fn name(pr: &Pr) -> String {
    format!("{}#{}", short_name(&pr.repo), pr.number)
}

/// The first line of a comment that a reader sees.
pub(super) fn opening(markdown: &str) -> Option<&str> {
    markdown
        .lines()
        .find(|line| !line.trim().is_empty() && !line.starts_with("<!--"))
}

/// The error that a revert's description quotes.
pub(super) fn quoted_error(markdown: &str) -> Option<&str> {
    let mut quoted = markdown.lines().filter(|line| line.starts_with("    "));
    quoted.find(|line| line.to_lowercase().contains("error"))
}

/// The first item of a list.
pub(super) fn first_item(markdown: &str) -> Option<&str> {
    markdown
        .lines()
        .find_map(|line| line.trim_start_matches("> ").strip_prefix("- "))
}

/// A line of Markdown, made short and plain for a terminal.
pub(super) fn quote(line: &str) -> String {
    let plain = line.trim().replace("**", "").replace('\\', "");
    let cut: String = plain.chars().take(LONGEST_QUOTE).collect();
    format!("  | {cut}{}", if cut == plain { "" } else { "…" })
}
