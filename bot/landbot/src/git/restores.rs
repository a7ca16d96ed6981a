//! Whether a change makes every edit of an earlier one: the same lines, in the same files and places.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use git2::{DiffOptions, FileMode, Oid, Patch, Repository};

use super::diff::ChangedEntry;

type Side = Option<(Oid, i32)>;

/// Both lists are sorted by path. A file that was moved counts as one deleted and one added.
pub(super) fn restores(
    repo: &Repository,
    original: &[ChangedEntry],
    change: &[ChangedEntry],
) -> Result<bool> {
    for entry in original {
        let Ok(at) = change.binary_search_by(|it| it.path.cmp(&entry.path)) else {
            return Ok(false);
        };
        if !restores_file(repo, entry, &change[at])? {
            return Ok(false);
        }
    }
    Ok(!original.is_empty())
}

fn restores_file(
    repo: &Repository,
    original: &ChangedEntry,
    change: &ChangedEntry,
) -> Result<bool> {
    let (id, mode) = (|it: Side| it.map(|it| it.0), |it: Side| it.map(|it| it.1));
    // A file that is absent has no mode, so this covers adding and deleting too.
    let sets_mode = mode(change.new) == mode(original.new) && mode(change.old) != mode(change.new);
    if mode(original.old) != mode(original.new) && !sets_mode {
        return Ok(false);
    }
    if original.new.is_none() || id(original.old) == id(original.new) {
        return Ok(true);
    }
    if id(change.new) == id(original.new) {
        return Ok(id(change.old) != id(change.new));
    }
    let texts = [original.old, original.new, change.old, change.new].map(|it| text(repo, it));
    let [old, new, base, head] = texts;
    let (Some(old), Some(new), Some(base), Some(head)) = (old?, new?, base?, head?) else {
        return Ok(false);
    };
    let (wanted, made) = (Lines::between(&old, &new)?, Lines::between(&base, &head)?);
    Ok(wanted.are_among(&made) && wanted.are_in_place(&old, &new, &head)?)
}

/// The content of a text file, which is empty if there is no file. `None` for what has no lines.
fn text(repo: &Repository, side: Side) -> Result<Option<Vec<u8>>> {
    let Some((id, mode)) = side else {
        return Ok(Some(Vec::new()));
    };
    if [FileMode::Link, FileMode::Commit]
        .map(i32::from)
        .contains(&mode)
    {
        return Ok(None);
    }
    let blob = repo.find_blob(id)?;
    Ok((!blob.is_binary()).then(|| blob.content().to_vec()))
}

/// The lines that a diff adds and removes, each with its number in the version that has it.
#[derive(Default)]
struct Lines {
    added: Vec<(u32, Vec<u8>)>,
    removed: Vec<(u32, Vec<u8>)>,
}

impl Lines {
    fn between(old: &[u8], new: &[u8]) -> Result<Self> {
        let mut lines = Self::default();
        let mut options = DiffOptions::new();
        options.context_lines(0).patience(true);
        Patch::from_buffers(old, None, new, None, Some(&mut options))?.print(
            &mut |_, _, line| {
                let text = line.content();
                let text = text.strip_suffix(b"\n").unwrap_or(text).to_vec();
                match (line.origin(), line.old_lineno(), line.new_lineno()) {
                    ('+', _, Some(number)) => lines.added.push((number, text)),
                    ('-', Some(number), _) => lines.removed.push((number, text)),
                    _ => {}
                }
                true
            },
        )?;
        Ok(lines)
    }

    /// For each text, how many more lines have it afterwards. This is the same however a diff is aligned.
    fn gains(&self) -> HashMap<&[u8], i64> {
        let mut gains = HashMap::new();
        for (lines, by) in [(&self.added, 1), (&self.removed, -1)] {
            for (_, text) in lines {
                *gains.entry(&text[..]).or_default() += by;
            }
        }
        gains
    }

    fn are_among(&self, others: &Self) -> bool {
        let theirs = others.gains();
        let has_words = self.gains().keys().any(|text| is_wordy(text));
        self.gains().into_iter().all(|(text, gain)| {
            let other = theirs.get(text).copied().unwrap_or(0);
            // Further edits can make up for a removed brace or empty line.
            gain == 0
                || (gain < 0 && has_words && !is_wordy(text))
                || (gain.signum() == other.signum() && gain.abs() <= other.abs())
        })
    }

    /// Whether `head` has the added lines where `new` has them, and lacks the removed ones where `old` has them.
    /// A diff can pair a brace or an empty line with any other, so those are left out.
    fn are_in_place(&self, old: &[u8], new: &[u8], head: &[u8]) -> Result<bool> {
        let gone_from = |version| -> Result<HashSet<u32>> {
            let removed = Self::between(version, head)?.removed.into_iter();
            Ok(removed.map(|(number, _)| number).collect())
        };
        let (lost, gone) = (gone_from(new)?, gone_from(old)?);
        let is_kept = |(number, text): &(u32, Vec<u8>)| !is_wordy(text) || !lost.contains(number);
        let is_gone = |(number, text): &(u32, Vec<u8>)| !is_wordy(text) || gone.contains(number);
        Ok(self.added.iter().all(is_kept) && self.removed.iter().all(is_gone))
    }
}

fn is_wordy(line: &[u8]) -> bool {
    line.iter()
        .any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}

#[cfg(test)]
mod tests;
