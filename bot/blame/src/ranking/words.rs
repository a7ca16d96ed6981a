//! Who used the words of a test's name, its text or its failing check.
//!
//! A word counts for more the fewer commits of the range use it.

use std::collections::BTreeMap;

use super::{Candidate, Signal, Subject, scaled, weight};
use crate::{EvidenceKind, timeline::Result};

/// How much of a commit's diff, and of a test's text, is read.
const MOST_FILES: usize = 100;
const MOST_BYTES: usize = 200_000;
/// Added to the number of a commit's words, so that a tiny commit does not win by one of them.
const SMALL_COMMIT: f64 = 20.0;
const ORDINARY_COMMIT: usize = 100;
/// In a shorter range it is no surprise that only one commit has a word.
const SHORT_RANGE: usize = 10;
const MOST_CITED: usize = 3;
/// Words that mean nothing, however few commits of a short range use them.
const FILLERS: &str = "an and are as at be but by can do for from has have if in is it no not of on or \
    should so that the then this to use was we when which will with check run test expected";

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

    fn settled(mut self) -> Self {
        self.0.sort_unstable();
        self.0.dedup();
        self
    }

    fn has(&self, word: u64) -> bool {
        self.0.binary_search(&word).is_ok()
    }

    pub fn count_in(&self, other: &Self) -> usize {
        self.0.iter().filter(|it| other.has(**it)).count()
    }
}

/// Splits `parseHTMLTags_v2` into `parse`, `HTML` and `Tag`: letters only, and with no plural.
fn split<'a>(text: &'a [u8], mut found: impl FnMut(&'a [u8])) {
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

/// FNV-1a, in lower case.
fn hash(word: &[u8]) -> u64 {
    let mix =
        |hash: u64, letter: &u8| (hash ^ u64::from(letter | 0x20)).wrapping_mul(0x100_0000_01b3);
    word.iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

/// The words of one commit.
struct Vocabulary {
    /// Those of the lines that it changed in the product.
    changed: Words,
    /// Those of its message and its paths.
    described: Words,
    all: Words,
}

impl Vocabulary {
    fn of(candidate: &Candidate, tests: &[&str]) -> Result<Self> {
        let mut changed = Words::default();
        for change in candidate.product.iter().take(MOST_FILES) {
            changed.add(&candidate.timeline.changed_lines(change)?);
        }
        let changed = changed.settled();
        let mut described = Words::default();
        described.add(candidate.step.message.as_bytes());
        // That it changed the test itself is another signal.
        for change in (candidate.step.changes.iter()).filter(|it| !tests.contains(&&*it.path)) {
            described.add(without_extension(&change.path).as_bytes());
        }
        let described = described.settled();
        Ok(Self {
            all: Words([&changed.0[..], &described.0].concat()).settled(),
            changed,
            described,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Name,
    /// The test's text, against the whole commit or against its message and paths alone.
    Text,
    Description,
    Check,
}

/// Words of a subject, and which of them each commit has.
struct Query {
    topic: Topic,
    /// Each word's spelling, and how many commits have it.
    words: BTreeMap<u64, (String, u32)>,
    /// For each commit, the words that it shares and how many it has in all.
    matches: Vec<(Vec<u64>, usize)>,
}

pub fn signals(subjects: &[Subject], candidates: &[Candidate]) -> Result<Vec<Signal>> {
    let (mut queries, mut tests) = (Vec::new(), Vec::new());
    for subject in subjects {
        let source = subject.source.as_ref();
        tests.extend(source.map(|it| it.path.as_str()));
        let path = source.map_or("", |it| without_extension(&it.path));
        // lit's names are mostly the path again, after a suite's name that many commits have.
        let is_path = source.is_some_and(|it| it.case.is_none());
        let name = subject
            .name
            .rsplit(" :: ")
            .next()
            .filter(|_| !is_path)
            .unwrap_or("");
        let text = source.map_or("", |it| &it.text);
        let functions = Vec::from_iter(subject.stack.iter().take(3).map(|it| it.function.as_str()));
        if !subject.name.is_empty() {
            queries.extend([
                Query::new(Topic::Name, &[path, name]),
                Query::new(Topic::Text, &[path, name, text]),
                Query::new(Topic::Description, &[path, name, text]),
            ]);
        }
        queries.push(Query::new(
            Topic::Check,
            &[&subject.complaint, &functions.join(" ")],
        ));
    }
    // A long range has too many words to hold, so only those that a query has are kept.
    for candidate in candidates {
        let vocabulary = Vocabulary::of(candidate, &tests)?;
        queries.iter_mut().for_each(|it| it.compare(&vocabulary));
    }
    Ok(queries.iter().flat_map(Query::signals).collect())
}

impl Query {
    fn new(topic: Topic, texts: &[&str]) -> Self {
        let (mut words, fillers) = (BTreeMap::new(), Words::of(FILLERS));
        for text in texts {
            split(text.as_bytes(), |word| {
                let spelling = || (String::from_utf8_lossy(word).to_lowercase(), 0);
                words.entry(hash(word)).or_insert_with(spelling);
            });
        }
        words.retain(|word, _| !fillers.has(*word));
        Self {
            topic,
            words,
            matches: Vec::new(),
        }
    }

    fn compare(&mut self, vocabulary: &Vocabulary) {
        let own = match self.topic {
            Topic::Name | Topic::Text => &vocabulary.all,
            Topic::Description => &vocabulary.described,
            Topic::Check => &vocabulary.changed,
        };
        let mut shared = Vec::new();
        for (word, (_, users)) in self.words.iter_mut().filter(|(word, _)| own.has(**word)) {
            *users += 1;
            shared.push(*word);
        }
        self.matches.push((shared, own.0.len()));
    }

    fn signals(&self) -> Vec<Signal> {
        let commits = self.matches.len();
        let rarity =
            |users: u32, commits: usize| ((commits + 1) as f64 / f64::from(users)).ln().powi(2);
        // A long diff shares some words with anything, and the more so with a long text.
        let power = if self.topic == Topic::Text { 0.75 } else { 0.5 };
        let length = |size: usize| (size as f64 + SMALL_COMMIT).powf(power);
        let likeness = self.matches.iter().map(|(shared, size)| {
            shared
                .iter()
                .map(|it| rarity(self.words[it].1, commits))
                .sum::<f64>()
                / length(*size)
        });
        // All of the weight takes at least one word that no other commit has, in an ordinary commit.
        let full = rarity(1, commits.max(SHORT_RANGE)) / length(ORDINARY_COMMIT);
        let parts = scaled(likeness.collect(), full);
        let (weight, kind, whose, what) = match self.topic {
            Topic::Name => (
                weight::NAME_WORDS,
                EvidenceKind::SharedWords,
                "Its diff or message shares",
                "the test's name",
            ),
            Topic::Text => (
                weight::TEXT_WORDS,
                EvidenceKind::SharedWords,
                "Its diff or message shares",
                "the test",
            ),
            Topic::Description => (
                weight::DESCRIPTION_WORDS,
                EvidenceKind::SharedWords,
                "Its message or paths share",
                "the test",
            ),
            Topic::Check => (
                weight::CHECK_WORDS,
                EvidenceKind::CheckText,
                "The lines that it changed share",
                "what failed",
            ),
        };
        let alike = parts
            .into_iter()
            .enumerate()
            .filter(|(_, part)| *part > 0.0);
        let signals = alike.map(|(index, part)| {
            let text = format!(
                "{whose} {} with {what}.",
                self.rarest(&self.matches[index].0)
            );
            Signal::new(index, weight * part, kind, text)
        });
        signals.collect()
    }

    fn rarest(&self, shared: &[u64]) -> String {
        let mut words = Vec::from_iter(shared.iter().map(|it| &self.words[it]));
        words.sort_by_key(|(spelling, users)| (*users, std::cmp::Reverse(spelling.len())));
        let cited = words
            .iter()
            .take(MOST_CITED)
            .map(|(spelling, _)| crate::code::quote(spelling));
        crate::explain::list(cited)
    }
}

fn without_extension(path: &str) -> &str {
    let extension = crate::paths::extension(path);
    path[..path.len() - extension.len()].trim_end_matches('.')
}
