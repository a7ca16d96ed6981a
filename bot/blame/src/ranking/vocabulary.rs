//! Splits a text into words, and gathers those of a commit.

use super::Candidate;
use crate::{digest::differences, paths, timeline::Result};

/// How much of a commit's diff, and of a test's text, is read.
const MOST_FILES: usize = 100;
const MOST_BYTES: usize = 200_000;
/// git cuts the heading of a hunk to this length too.
const LONGEST_HEADING: usize = 80;

/// The distinct words of a text, as sorted hashes.
#[derive(Default)]
pub struct Words(Vec<u64>);

impl Words {
    pub fn of(text: &str) -> Self {
        let mut words = Self::default();
        words.add(text.as_bytes());
        words.settled()
    }

    fn add(&mut self, text: &[u8]) {
        split(text, |word| self.0.push(hash(word)));
    }

    fn add_identifiers(&mut self, text: &[u8]) {
        identifiers(text, |name| self.0.push(hash(name)));
    }

    fn settled(mut self) -> Self {
        self.0.sort_unstable();
        self.0.dedup();
        self
    }

    pub fn has(&self, word: u64) -> bool {
        self.0.binary_search(&word).is_ok()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn count_in(&self, other: &Self) -> usize {
        self.0.iter().filter(|it| other.has(**it)).count()
    }
}

/// Splits `parseHTMLTags_v2` into `parse`, `HTML` and `Tag`: letters only, and with no plural.
pub fn split<'a>(text: &'a [u8], mut found: impl FnMut(&'a [u8])) {
    let text = &text[..text.len().min(MOST_BYTES)];
    let mut at = 0;
    while at < text.len() {
        let start = at;
        while at < text.len() && text[at].is_ascii_uppercase() {
            at += 1;
        }
        let capitals = at - start;
        while at < text.len() && text[at].is_ascii_lowercase() {
            at += 1;
        }
        if capitals > 1 && at > start + capitals {
            // The last capital begins the next word.
            at = start + capitals - 1;
        }
        match at - start {
            0 => at += 1,
            1 => {}
            4.. if matches!(text[at - 1], b's' | b'S') => found(&text[start..at - 1]),
            _ => found(&text[start..at]),
        }
    }
}

/// Finds the identifiers and options that have several words, such as `getCups` and `fast-pour`.
pub fn identifiers<'a>(text: &'a [u8], mut found: impl FnMut(&'a [u8])) {
    let text = &text[..text.len().min(MOST_BYTES)];
    for mut name in text.split(|it| !it.is_ascii_alphanumeric() && !is_joiner(it)) {
        while let [b'-', rest @ ..] | [rest @ .., b'-'] = name {
            name = rest;
        }
        let mut words = 0;
        split(name, |_| words += 1);
        if words > 1 && !name[0].is_ascii_digit() {
            found(name);
        }
    }
}

fn is_joiner(byte: &u8) -> bool {
    matches!(byte, b'-' | b'_')
}

/// FNV-1a, by which `fast-pour`, `fast_pour` and `FastPour` are the same.
pub fn hash(word: &[u8]) -> u64 {
    let mix =
        |hash: u64, letter: &u8| (hash ^ u64::from(letter | 0x20)).wrapping_mul(0x100_0000_01b3);
    let letters = word.iter().filter(|it| !is_joiner(it));
    letters.fold(0xcbf2_9ce4_8422_2325, mix)
}

/// The words of one commit.
pub struct Vocabulary {
    pub title: Words,
    /// Those of the lines that it changed in the product.
    pub changed: Words,
    /// Those of the lines that begin the functions and types around its changes.
    pub headings: Words,
    /// Those of its message and its paths.
    pub described: Words,
    /// Those of its changed lines, its message and its paths.
    pub all: Words,
    /// The whole identifiers of its changed lines and its message.
    pub identifiers: Words,
}

impl Vocabulary {
    pub fn of(candidate: &Candidate, tests: &[&str]) -> Result<Self> {
        let [mut changed, mut headings, mut described, mut identifiers] =
            std::array::from_fn(|_| Words::default());
        for change in candidate.product.iter().take(MOST_FILES) {
            let Some((old, new)) = candidate.timeline.versions(change)? else {
                continue;
            };
            let (mut lines, mut searched) = (Vec::new(), 0);
            for (before, after) in differences(&old, &new) {
                headings.add(heading(&old[searched..before.start]));
                searched = before.start;
                lines.extend_from_slice(&old[before]);
                lines.extend_from_slice(&new[after]);
            }
            changed.add(&lines);
            identifiers.add_identifiers(&lines);
        }
        let changed = changed.settled();
        let step = candidate.step;
        identifiers.add_identifiers(step.message.as_bytes());
        described.add(step.message.as_bytes());
        // That it changed the test itself is another signal.
        for change in step.changes.iter().filter(|it| !tests.contains(&&*it.path)) {
            described.add(without_extension(&change.path).as_bytes());
        }
        let described = described.settled();
        Ok(Self {
            title: Words::of(&step.title),
            all: Words([&changed.0[..], &described.0].concat()).settled(),
            changed,
            headings: headings.settled(),
            described,
            identifiers: identifiers.settled(),
        })
    }
}

/// The last line that starts with a name, which `git diff` would show as the next hunk's heading.
fn heading(text: &[u8]) -> &[u8] {
    let mut lines = text.rsplit(|it| *it == b'\n');
    let line = lines.find(|it| matches!(it, [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..]));
    line.map_or(&[], |it| &it[..it.len().min(LONGEST_HEADING)])
}

pub fn without_extension(path: &str) -> &str {
    path[..path.len() - paths::extension(path).len()].trim_end_matches('.')
}
