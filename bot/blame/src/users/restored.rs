//! The files that some commits change, as a revert of them all would leave them.

use super::ConflictMemo;
use crate::{
    BlobId,
    code::{Code, words},
    timeline::{Result, Timeline},
};

pub(super) struct Restored<'a> {
    timeline: &'a Timeline<'a>,
    files: Vec<(&'a str, BlobId)>,
    memo: &'a ConflictMemo,
}

impl<'a> Restored<'a> {
    pub fn new(
        timeline: &'a Timeline<'a>,
        files: Vec<(&'a str, BlobId)>,
        memo: &'a ConflictMemo,
    ) -> Self {
        Self {
            timeline,
            files,
            memo,
        }
    }

    /// All that `find` finds of `name` in the files that have it. `sought` tells one such function from another.
    pub fn search<T>(
        &self,
        (sought, name): (&str, &str),
        find: impl Fn(&Code) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let (word, mut found) = (words(name).next().unwrap_or(name), Vec::new());
        for &(path, blob) in &self.files {
            let search = || match self.timeline.has_bytes(path, blob, word)? {
                true => Ok(find(&*self.timeline.code(path, Some(blob))?)),
                false => Ok(Vec::new()),
            };
            found.extend((self.memo).unless_fruitless((sought, name, path, blob), search)?);
        }
        Ok(found)
    }
}
