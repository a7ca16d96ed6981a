//! How much of one diff another repeats. A reapply is known by this, whatever it is called.

use std::collections::HashMap;

use anyhow::Result;
use git2::{DiffOptions, Patch, Repository};
use landbot_core::world::Likeness;

use super::{diff::ChangedEntry, restores::restores};

/// How many times each piece of text was added to each file, less the times that it was removed.
type Counts = HashMap<(Vec<u8>, Vec<u8>), i64>;

#[derive(Default)]
struct Edits {
    lines: Counts,
    /// A fix often rewrites the very lines that the original added, but keeps most of their words.
    words: Counts,
}

pub(super) fn likeness(
    repo: &Repository,
    original: &[ChangedEntry],
    change: &[ChangedEntry],
) -> Result<Likeness> {
    let restores = restores(repo, original, change)?;
    let (original, change) = (edits(repo, original)?, edits(repo, change)?);
    let identical = original.lines == change.lines && !original.lines.is_empty();
    let total: i64 = original.words.values().map(|count| count.abs()).sum();
    let repeated = original.words.iter().map(|(word, count)| {
        let other = change.words.get(word).copied().unwrap_or(0);
        if other.signum() == count.signum() {
            other.abs().min(count.abs())
        } else {
            0
        }
    });
    let percent = if identical {
        100
    } else {
        (100 * repeated.sum::<i64>())
            .checked_div(total)
            .unwrap_or(0)
    };
    Ok(Likeness {
        percent: percent.try_into()?,
        restores,
        identical,
    })
}

fn edits(repo: &Repository, entries: &[ChangedEntry]) -> Result<Edits> {
    let mut edits = Edits::default();
    for entry in entries {
        // By name alone, so that a file may have moved between the two.
        let name = entry
            .path
            .rsplit(|byte| *byte == b'/')
            .next()
            .unwrap_or_default();
        let mut count = |line: &[u8], by: i64| {
            *edits
                .lines
                .entry((entry.path.clone(), line.to_vec()))
                .or_default() += by;
            for word in line
                .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
                .filter(|word| !word.is_empty())
            {
                *edits
                    .words
                    .entry((name.to_vec(), word.to_vec()))
                    .or_default() += by;
            }
        };
        let [old, new] = [entry.old, entry.new].map(|side| {
            side.and_then(|(id, _)| repo.find_blob(id).ok())
                .filter(|blob| !blob.is_binary())
        });
        // What has no lines counts by its id, and a mode by its number.
        for (side, text, by) in [(entry.old, &old, -1), (entry.new, &new, 1)] {
            if let Some((id, mode)) = side {
                count(
                    format!(
                        "{mode:o} {}",
                        if text.is_some() {
                            String::new()
                        } else {
                            id.to_string()
                        }
                    )
                    .as_bytes(),
                    by,
                );
            }
        }
        let [old, new] =
            [&old, &new].map(|blob| blob.as_ref().map_or(&[][..], git2::Blob::content));
        let mut patch = Patch::from_buffers(
            old,
            None,
            new,
            None,
            Some(DiffOptions::new().context_lines(0)),
        )?;
        patch.print(&mut |_, _, line| {
            match line.origin() {
                '+' => count(line.content(), 1),
                '-' => count(line.content(), -1),
                _ => {}
            }
            true
        })?;
    }
    edits.words.retain(|_, count| *count != 0);
    Ok(edits)
}
