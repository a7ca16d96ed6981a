//! Who used the words of a test's name, its text or its failing check.
//!
//! A word counts for more the fewer commits of the range use it.

use std::collections::BTreeMap;

use super::{
    Candidate, Signal, Subject, scaled,
    vocabulary::{Vocabulary, Words, hash, identifiers, split, without_extension},
    weight,
};
use crate::{EvidenceKind, paths, timeline::Result};

/// In a shorter range it is no surprise that only one commit has a word.
const SHORT_RANGE: usize = 10;
const MOST_CITED: usize = 3;
/// Words that mean nothing, however few commits of a short range use them.
const FILLERS: &str = "an and are as at be but by can do for from has have if in is it no not of on or \
    should so that the then this to use was we when which will with check run test expected";

/// Which words of a failure are compared with which of a commit.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    /// The test's file name and case, against the whole commit.
    Name,
    /// The same with its directories.
    Path,
    /// The test's text against the whole commit. The next four take one part of the commit each.
    Text,
    Description,
    Title,
    Headings,
    Identifiers,
    /// The log's complaint, against the changed lines.
    Check,
}

impl Topic {
    fn words(self, commit: &Vocabulary) -> &Words {
        match self {
            Self::Name | Self::Path | Self::Text => &commit.all,
            Self::Description => &commit.described,
            Self::Title => &commit.title,
            Self::Headings => &commit.headings,
            Self::Identifiers => &commit.identifiers,
            Self::Check => &commit.changed,
        }
    }

    fn weight(self) -> f64 {
        match self {
            Self::Name => weight::NAME_WORDS,
            Self::Path => weight::PATH_WORDS,
            Self::Text => weight::TEXT_WORDS,
            Self::Description => weight::DESCRIPTION_WORDS,
            Self::Title => weight::TITLE_WORDS,
            Self::Headings => weight::HEADING_WORDS,
            Self::Identifiers => weight::IDENTIFIERS,
            Self::Check => weight::CHECK_WORDS,
        }
    }

    /// How many words an ordinary commit has, and how many are added to every commit's number so
    /// that a tiny one does not win by one of them.
    fn sizes(self) -> (usize, usize) {
        match self {
            Self::Title => (10, 5),
            Self::Headings => (20, 10),
            _ => (100, 20),
        }
    }

    fn reason(self, words: &str) -> String {
        match self {
            Self::Name => format!("Its diff or message shares {words} with the test's name."),
            Self::Path => format!("Its diff or message shares {words} with the test's path."),
            Self::Text => format!("Its diff or message shares {words} with the test."),
            Self::Description => format!("Its message or paths share {words} with the test."),
            Self::Title => format!("Its title shares {words} with the test."),
            Self::Headings => {
                format!("The functions or types that it changed share {words} with the test.")
            }
            Self::Identifiers => format!("The test uses {words}, as its diff or message does."),
            Self::Check => format!("The lines that it changed share {words} with what failed."),
        }
    }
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
            let case = source.map_or(name, |it| it.case.as_deref().unwrap_or(""));
            queries.extend([
                Query::new(Topic::Name, &[paths::name(path), case]),
                Query::new(Topic::Path, &[path, name]),
                Query::new(Topic::Text, &[path, name, text]),
                Query::new(Topic::Description, &[path, name, text]),
                Query::new(Topic::Title, &[path, name, text]),
                Query::new(Topic::Headings, &[path, name, text]),
                Query::new(Topic::Identifiers, &[text]),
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
            let mut note = |word: &[u8]| {
                let spelling = || (String::from_utf8_lossy(word).into_owned(), 0);
                words.entry(hash(word)).or_insert_with(spelling);
            };
            match topic {
                Topic::Identifiers => identifiers(text.as_bytes(), note),
                _ => split(text.as_bytes(), |word| note(&word.to_ascii_lowercase())),
            }
        }
        words.retain(|word, _| !fillers.has(*word));
        Self {
            topic,
            words,
            matches: Vec::new(),
        }
    }

    fn compare(&mut self, vocabulary: &Vocabulary) {
        let own = self.topic.words(vocabulary);
        let mut shared = Vec::new();
        for (word, (_, users)) in self.words.iter_mut().filter(|(word, _)| own.has(**word)) {
            *users += 1;
            shared.push(*word);
        }
        self.matches.push((shared, own.count()));
    }

    fn signals(&self) -> Vec<Signal> {
        let commits = self.matches.len();
        let rarity =
            |users: u32, commits: usize| ((commits + 1) as f64 / f64::from(users)).ln().powi(2);
        // A long diff shares some words with anything, and the more so with a long text.
        let power = if self.topic == Topic::Text { 0.75 } else { 0.5 };
        let (ordinary, added) = self.topic.sizes();
        let length = |size: usize| ((size + added) as f64).powf(power);
        let likeness = self.matches.iter().map(|(shared, size)| {
            shared
                .iter()
                .map(|it| rarity(self.words[it].1, commits))
                .sum::<f64>()
                / length(*size)
        });
        // All of the weight takes at least one word that no other commit has, in an ordinary commit.
        let full = rarity(1, commits.max(SHORT_RANGE)) / length(ordinary);
        let parts = scaled(likeness.collect(), full);
        let kind = match self.topic {
            Topic::Check => EvidenceKind::CheckText,
            _ => EvidenceKind::SharedWords,
        };
        let alike = parts
            .into_iter()
            .enumerate()
            .filter(|(_, part)| *part > 0.0);
        let signals = alike.map(|(index, part)| {
            let text = self.topic.reason(&self.rarest(&self.matches[index].0));
            Signal::new(index, self.topic.weight() * part, kind, text)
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
