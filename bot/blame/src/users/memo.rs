//! What earlier searches have learned of single files and edits.
//!
//! Each push asks again about every revert that waits. With this, an edit is read only the first time.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::{Arc, Mutex, MutexGuard},
};

use super::new_lines;
use crate::{Change, Range, code::words, timeline::Result};

/// Words and searches, together. That is about 10 MB, and then all is dropped to be read again.
const MOST_KEPT: usize = 1 << 20;

/// Stands for a word or a search, in less room than its text takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(value: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
    }
}

/// It goes by the ids of blobs, so it holds for any range. It changes no answer.
#[derive(Default)]
pub struct ConflictMemo(Mutex<Learned>);

#[derive(Default)]
struct Learned {
    /// By the two versions of a file.
    new_words: HashMap<Fingerprint, Arc<[Fingerprint]>>,
    fruitless: HashSet<Fingerprint>,
    size: usize,
}

impl ConflictMemo {
    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.0.lock().expect("no panic under the lock")
    }

    fn with_room_for(&self, size: usize) -> MutexGuard<'_, Learned> {
        let mut learned = self.learned();
        if learned.size > MOST_KEPT {
            *learned = Learned::default();
        }
        learned.size += size;
        learned
    }

    /// The words in the [`new_lines`] of a change.
    pub(super) fn new_words(
        &self,
        range: &Range<'_>,
        change: &Change,
    ) -> Result<Arc<[Fingerprint]>> {
        let key = Fingerprint::of((change.old, change.new));
        if let Some(known) = self.learned().new_words.get(&key) {
            return Ok(known.clone());
        }
        let lines = new_lines(range, change)?;
        let distinct: HashSet<&str> = lines.iter().flat_map(|it| words(it)).collect();
        let all: Arc<[_]> = distinct.into_iter().map(Fingerprint::of).collect();
        let mut learned = self.with_room_for(1 + all.len());
        learned.new_words.insert(key, all.clone());
        Ok(all)
    }

    /// Runs `search`, unless it has found nothing before. `key` is all that its result depends on.
    pub(super) fn unless_fruitless<T>(
        &self,
        key: impl Hash,
        search: impl FnOnce() -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let key = Fingerprint::of(key);
        if self.learned().fruitless.contains(&key) {
            return Ok(Vec::new());
        }
        let found = search()?;
        if found.is_empty() {
            self.with_room_for(1).fruitless.insert(key);
        }
        Ok(found)
    }
}
