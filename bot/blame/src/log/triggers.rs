//! Searches for every format's trigger words at once.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::formats::{DECIDING_FORMATS, FORMATS, Format};

/// The words that are searched for everywhere.
pub static FAST: LazyLock<Triggers> = LazyLock::new(|| Triggers::new(FORMATS, false));
/// Those and the late ones, for the end of a log and the output of a failed command.
pub static ALL: LazyLock<Triggers> = LazyLock::new(|| Triggers::new(FORMATS, true));
/// What is searched for after a flood of errors, before the end of the log and in it.
pub static DECIDING: LazyLock<Triggers> = LazyLock::new(|| Triggers::new(DECIDING_FORMATS, false));
pub static CLOSING: LazyLock<Triggers> = LazyLock::new(|| Triggers::new(DECIDING_FORMATS, true));

pub struct Triggers {
    /// Only a leftmost search uses vector instructions, and only a standard one finds overlaps.
    first: AhoCorasick,
    all: AhoCorasick,
    /// For each word, a bit for each format that lists it.
    listed_by: Vec<u64>,
    formats: &'static [Format],
}

impl Triggers {
    fn new(formats: &'static [Format], with_late: bool) -> Self {
        let mut words = BTreeMap::new();
        for (index, format) in formats.iter().enumerate() {
            let late = format.late_triggers.iter().filter(|_| with_late);
            for word in format.triggers.iter().chain(late) {
                *words.entry(word).or_insert(0) |= 1 << index;
            }
        }
        let searcher = |kind| {
            let built = AhoCorasick::builder().match_kind(kind).build(words.keys());
            built.expect("a few short words")
        };
        Self {
            first: searcher(MatchKind::LeftmostFirst),
            all: searcher(MatchKind::Standard),
            listed_by: words.into_values().collect(),
            formats,
        }
    }

    /// The offset of the first trigger word.
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        self.first.find(bytes).map(|hit| hit.start())
    }

    /// The formats that want to see `line`, in their order.
    pub fn formats(&self, line: &str) -> impl Iterator<Item = &Format> {
        let hits = self.all.find_overlapping_iter(line);
        let wanted = hits.fold(0, |wanted, hit| wanted | self.listed_by[hit.pattern()]);
        let formats = self.formats.iter().enumerate();
        formats.filter_map(move |(index, format)| (wanted >> index & 1 == 1).then_some(format))
    }
}

#[test]
fn triggers_stay_within_what_the_vector_search_takes() {
    assert!(
        FAST.first.patterns_len() <= 64,
        "{}",
        FAST.first.patterns_len()
    );
    assert!(FAST.first.min_pattern_len() >= 4);
}
