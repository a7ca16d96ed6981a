//! Reads TOML into a policy, with errors that give the line and a hint.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use toml::de::{DeTable, DeValue};

use super::{Policy, Soak, Source, Window};
use crate::text::nearest;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct FormatError {
    pub line: usize,
    pub message: String,
}

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl FormatError {
    fn at(text: &str, offset: usize, message: String) -> Self {
        let line = 1 + text
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count();
        Self { line, message }
    }
}

/// Reads any of landbot's TOML formats. Keys and keywords may be in any letter case.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, FormatError> {
    /// Each costs a parse of the whole text.
    const MOST_RESPELLED: usize = 200;
    let mut text = text.to_owned();
    let mut respelled = 0;
    loop {
        let error = match toml::from_str(&text) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let (place, message) = (
            error.span().unwrap_or_default(),
            error.message().trim().replace('\n', "; "),
        );
        match text.get_mut(place.clone()) {
            Some(word)
                if message.starts_with("unknown ")
                    && word.contains(|c: char| c.is_ascii_uppercase())
                    && respelled < MOST_RESPELLED =>
            {
                word.make_ascii_lowercase();
                respelled += 1;
            }
            _ => return Err(FormatError::at(&text, place.start, with_hint(&message))),
        }
    }
}

/// Turns serde's list of what it expected into the one word that was likely meant.
fn with_hint(message: &str) -> String {
    let kinds = [("unknown field", "key"), ("unknown variant", "value")];
    let Some((_, noun)) = kinds.iter().find(|(start, _)| message.starts_with(start)) else {
        return message.replace("missing field", "missing key");
    };
    let mut quoted = message.split('`').skip(1).step_by(2);
    let written = quoted.next().unwrap_or_default();
    let known: Vec<&str> = quoted.collect();
    match nearest(written, known.iter().copied()) {
        Some(meant) => format!("unknown {noun} `{written}`; did you mean `{meant}`?"),
        None => format!(
            "unknown {noun} `{written}`; use one of: {}",
            known.join(", ")
        ),
    }
}

/// A value that parses but cannot be meant: its top-level key, its place in that list, and why.
pub(super) struct Flaw(pub &'static str, pub usize, pub &'static str);

impl Flaw {
    pub(super) fn locate(self, text: &str) -> FormatError {
        let Self(key, index, message) = self;
        let offset = DeTable::parse(text).ok().and_then(|table| {
            let value = table.get_ref().get(key)?;
            match value.get_ref() {
                DeValue::Array(entries) => Some(entries.get(index)?.span().start),
                _ => Some(value.span().start),
            }
        });
        FormatError::at(text, offset.unwrap_or(0), message.to_owned())
    }
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let policy: Self = from_toml(text)?;
        policy.check().map_err(|flaw| flaw.locate(text))?;
        Ok(policy)
    }

    fn check(&self) -> Result<(), Flaw> {
        if !is_branch_name(&format!("{}x", self.branch_prefix)) {
            return Err(Flaw(
                "branch_prefix",
                0,
                "`branch_prefix` must start a branch name, such as \"landbot/\"",
            ));
        }
        if self
            .buildbot
            .as_ref()
            .is_some_and(|url| !url.starts_with("https://") && !url.starts_with("http://"))
        {
            return Err(Flaw(
                "buildbot",
                0,
                "`buildbot` must be the master's address, starting with https:// or http://",
            ));
        }
        // It is the start of each build's address, which comments and logs show.
        if (self.buildbot.as_ref()).is_some_and(|url| url.contains(['@', '?', '#'])) {
            return Err(Flaw(
                "buildbot",
                0,
                "`buildbot` must have no login, query or `#` in it; landbot reads the master anonymously",
            ));
        }
        each("builders", &self.builders, |group| {
            if group.names.is_empty() {
                Some("`names` is empty; name at least one builder")
            } else if group.source == Source::Buildbot && self.buildbot.is_none() {
                Some(
                    "these builders are Buildbot's; give its address as `buildbot` at the top of the file",
                )
            } else if group.uses.iter().any(|uses| uses.repo == self.repo) {
                Some("`uses` is for other repositories; every build here uses this one")
            } else {
                None
            }
        })?;
        check_rules(self)
    }
}

/// The part that a repository's own file may change.
pub(super) fn check_rules(policy: &Policy) -> Result<(), Flaw> {
    each("order", &policy.order, |rule| {
        match (&rule.after, &rule.before) {
            (Some(_), Some(_)) | (None, None) => {
                Some("an order rule needs one of `after` and `before`")
            }
            (Some(other), _) | (_, Some(other)) if *other == policy.repo => {
                Some("an order rule must name another repository")
            }
            _ => rule.soak.as_ref().and_then(soak_flaw),
        }
    })?;
    each("soak", &policy.soak, soak_flaw)?;
    each("window", &policy.window, Window::flaw)?;
    each("freeze", &policy.freeze, |freeze| {
        (freeze.until <= freeze.from).then_some("`until` must be later than `from`")
    })
}

fn soak_flaw(soak: &Soak) -> Option<&'static str> {
    if soak.builders.is_empty() != soak.manual {
        Some("a soak needs either names in `builders` or `manual = true`")
    } else {
        (soak.at_least > soak.timeout)
            .then_some("`at_least` is longer than `timeout`; raise the timeout")
    }
}

fn each<T>(
    key: &'static str,
    entries: &[T],
    flaw: impl Fn(&T) -> Option<&'static str>,
) -> Result<(), Flaw> {
    let found = entries
        .iter()
        .enumerate()
        .find_map(|(index, entry)| Some(Flaw(key, index, flaw(entry)?)));
    found.map_or(Ok(()), Err)
}

pub(super) fn branch_name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let advice = "`branch` must be a branch name; leave it out for the repository's default branch";
    Some(String::deserialize(from)?)
        .filter(|name| is_branch_name(name))
        .ok_or_else(|| D::Error::custom(advice))
}

/// Stricter than git, so that a name is safe in a URL, a refspec and a shell command.
pub fn is_branch_name(name: &str) -> bool {
    !name.contains("..")
        && name.split('/').all(|part| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        })
}
