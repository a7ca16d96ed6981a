//! What a commit message says of reverts and reapplies. It is only ever a hint: a diff decides.

use std::sync::LazyLock;

use regex::Regex;

use super::{links::references, pattern};
use crate::model::{PrNumber, RepoName, Sha};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Revert,
    PartialRevert,
    Reapply,
}

/// The changes that a message names, in any of the ways that people name them.
#[derive(Debug, Default, PartialEq)]
pub struct Named {
    /// Commit ids, whole or cut short.
    pub commits: Vec<String>,
    pub pulls: Vec<PrNumber>,
    /// The title that it quotes or repeats, which may be cut short.
    pub title: Option<String>,
}

static AGAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\((?:take|attempt|try) #?[0-9]+\)"));

/// A squash merge's title without its closing `(#123)`, and that number.
pub fn split_number(title: &str) -> (&str, Option<PrNumber>) {
    let split = title
        .strip_suffix(')')
        .and_then(|title| title.rsplit_once('('));
    match split.and_then(|(rest, number)| Some((rest, number.strip_prefix('#')?.parse().ok()?))) {
        Some((rest, number)) => (rest.trim_end(), Some(PrNumber(number))),
        None => (title, None),
    }
}

pub fn claim(message: &str) -> Option<Claim> {
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?ix) ^ (?: [\s"':-] | \[[^\]]*\] )*
            (?: (?<part> partial(?:ly)? \s+ revert | revert\w* \s+ (?:a\s+)? parts? \s+ of )
              | (?<revert> revert(?:s|ed|ing)? )
              | re-?appl(?:y|ied) | re-?land(?:s|ed)? | re-?commit | redo | restore \s+ \#[0-9]+ ) \b"#,
        )
    });

    static REAPPLY_BODY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?im)\bthis re-?(?:lands|applies)\b|\bre-?(?:land|commit) (?:of|patch)\b|^(?:original|reversion) pr:",
        )
    });
    static REVERT_BODY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?im)^(?:this reverts (?<part>a part of )?|reverts [\w./-]*#[0-9])")
    });

    let (title, body) = message.split_once('\n').unwrap_or((message, ""));
    // `Revert "Revert "X""` puts X back, so each revert turns over what it wraps.
    let (mut rest, mut reverts, mut reapplies) = (title, 0, AGAIN.is_match(title));
    while let Some(keyword) = KEYWORD.captures(rest) {
        if keyword.name("part").is_some() && reverts == 0 {
            return Some(Claim::PartialRevert);
        }
        if keyword.name("revert").or(keyword.name("part")).is_none() {
            reapplies = true;
            break;
        }
        reverts += 1;
        rest = &rest[keyword[0].len()..];
    }
    match reverts {
        0 if reapplies || REAPPLY_BODY.is_match(body) => Some(Claim::Reapply),
        0 => REVERT_BODY.captures(body).map(|said| {
            said.name("part")
                .map_or(Claim::Revert, |_| Claim::PartialRevert)
        }),
        _ if reverts % 2 == 0 => Some(Claim::Reapply),
        _ => Some(Claim::Revert),
    }
}

/// Whether it says that it undoes a change, wholly or in part.
pub fn claims_revert(message: &str) -> bool {
    matches!(claim(message), Some(Claim::Revert | Claim::PartialRevert))
}

/// As [`named`], but only a revert or a reapply names a change by its title: others may just share one.
pub fn surely_named(repo: &RepoName, message: &str, here: &RepoName) -> Named {
    let mut named = named(repo, message, here);
    named.title.take_if(|_| claim(message).is_none());
    named
}

/// The changes of `repo` that a commit message or a description written in `here` names.
pub fn named(repo: &RepoName, message: &str, here: &RepoName) -> Named {
    static COMMIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9a-fA-F]{7,40}\b"));
    static WRAPPERS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)^[^"]*"(?:re-?(?:vert|land|apply):? ")*"#));
    static PREFIX: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^re-?(?:vert|apply|land|commit|do)\b[ :-]*"));
    let (title, body) = message.split_once('\n').unwrap_or((message, ""));
    let (title, _) = split_number(title.trim_end());
    let pulls = references(&format!("{title}\n{body}"), here)
        .into_iter()
        .filter(|(_, pr)| pr.repo == *repo);
    // Between the innermost quotes, or else all but the words that say "again".
    let quoted = match title.find('"') {
        Some(_) => WRAPPERS
            .replace(title, "")
            .trim_end_matches(['"', '…'])
            .to_owned(),
        None => AGAIN
            .replace(&PREFIX.replace(title, ""), "")
            .trim()
            .to_owned(),
    };
    Named {
        commits: COMMIT
            .find_iter(message)
            .map(|id| id.as_str().to_ascii_lowercase())
            .collect(),
        pulls: pulls.map(|(_, pr)| pr.number).collect(),
        title: Some(quoted).filter(|quoted| repo == here && !quoted.is_empty()),
    }
}

impl Named {
    /// Whether this names the commit with that id and title.
    pub fn includes(&self, sha: &Sha, title: &str) -> bool {
        /// Titles are cut at about 70 characters. A shorter quote must be the whole title.
        const CUT_SHORT: usize = 40;
        let is_numbered = || {
            split_number(title)
                .1
                .is_some_and(|it| self.pulls.contains(&it))
        };
        self.commits.iter().any(|id| sha.as_str().starts_with(id))
            || (!self.pulls.is_empty() && is_numbered())
            || self.title.as_deref().is_some_and(|quoted| {
                title.starts_with(quoted)
                    && (quoted.len() >= CUT_SHORT
                        || quoted == title
                        || quoted == split_number(title).0)
            })
    }
}
