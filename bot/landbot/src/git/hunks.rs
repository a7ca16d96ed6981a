//! Picks the lines of a diff that its author should see beside an error.

use std::cmp::Reverse;

use anyhow::Result;
use git2::{Oid, Patch, Repository};
use landbot_blame::BuildError;
use landbot_core::text::one_line;

use super::diff::ChangedEntry;
use crate::ports::{DiffLine, Hunk};

const MOST_FILES: usize = 30;
const LARGEST_FILE: usize = 2 << 20;
const MOST_HUNKS: usize = 3;
/// How many lines are shown on either side of the one that matters.
const AROUND: usize = 5;

/// Why a line is worth showing, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bearing {
    Changed,
    InNamedFile,
    /// It has the number that the log gives, though a later commit may have moved the lines.
    AtNamedLine,
    HasSymbol,
    IsFailingLine,
}

/// The most telling first.
pub(super) fn hunks(
    repo: &Repository,
    changed: &[ChangedEntry],
    error: &BuildError,
) -> Result<Vec<Hunk>> {
    let mut files: Vec<_> = (changed.iter())
        .map(|it| (String::from_utf8_lossy(&it.path), it))
        .collect();
    files.sort_by_cached_key(|(path, _)| places_in(error, path).is_empty());
    let mut found = Vec::new();
    for (path, entry) in files.into_iter().take(MOST_FILES) {
        if let (Some(old), Some(new)) = (text(repo, entry.old), text(repo, entry.new)) {
            found.extend(of_file(&path, &old, &new, error)?);
        }
    }
    found.sort_by_key(|(bearing, _)| Reverse(*bearing));
    // Next to lines that the error points at, the rest of the diff is noise.
    let least = found
        .first()
        .map(|(best, _)| Bearing::AtNamedLine.min(*best));
    let telling = found.into_iter().filter(|(it, _)| Some(*it) >= least);
    Ok(telling.take(MOST_HUNKS).map(|(_, hunk)| hunk).collect())
}

/// `None` for a submodule, and for a file that is binary or too large.
fn text(repo: &Repository, side: Option<(Oid, i32)>) -> Option<Vec<u8>> {
    let Some((id, _)) = side else {
        return Some(Vec::new());
    };
    let (size, _) = repo.odb().ok()?.read_header(id).ok()?;
    let blob = (size <= LARGEST_FILE).then(|| repo.find_blob(id).ok())??;
    (!blob.is_binary()).then(|| blob.content().to_vec())
}

/// The line of each place that the error names in `path`. A log may name an installed copy of a file, so
/// the file's name and its directory's are enough.
fn places_in(error: &BuildError, path: &str) -> Vec<Option<u32>> {
    let frames = error.frames.iter().map(|it| (Some(&it.file), it.line));
    let calls = error.stack.iter().map(|it| (it.file.as_ref(), it.line));
    let is_it = |logged: &String| {
        let parts = logged.rsplit(['/', '\\']);
        let parts = parts.take_while(|it| !matches!(*it, "." | ".."));
        let mut pairs = parts.zip(path.rsplit('/')).take(2).peekable();
        pairs.peek().is_some() && pairs.all(|(logged, own)| logged == own)
    };
    let all = [(error.file.as_ref(), error.line)].into_iter();
    let all = all.chain(frames).chain(calls);
    all.filter_map(|(file, line)| file.is_some_and(is_it).then_some(line))
        .collect()
}

/// The lines around the most telling one of each hunk.
fn of_file(path: &str, old: &[u8], new: &[u8], error: &BuildError) -> Result<Vec<(Bearing, Hunk)>> {
    let places = places_in(error, path);
    let source = error.source.as_deref().map(str::trim);
    let has_symbol = |text: &str| {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let names = || {
            error
                .symbols
                .iter()
                .filter_map(|it| it.split('(').next()?.rsplit("::").next())
        };
        words.any(|word| !word.is_empty() && names().any(|name| name == word))
    };
    let bearing = |line: &git2::DiffLine<'_>| {
        let text = String::from_utf8_lossy(line.content());
        let is_in_place = !places.is_empty() && line.origin() != '-';
        Some(match line.origin() {
            _ if is_in_place && source == Some(text.trim()) => Bearing::IsFailingLine,
            '+' | '-' if has_symbol(&text) => Bearing::HasSymbol,
            _ if is_in_place && places.contains(&line.new_lineno()) => Bearing::AtNamedLine,
            '+' | '-' if !places.is_empty() => Bearing::InNamedFile,
            '+' | '-' => Bearing::Changed,
            _ => return None,
        })
    };
    let patch = Patch::from_buffers(old, None, new, None, None)?;
    let mut found = Vec::new();
    for hunk in 0..patch.num_hunks() {
        let mut lines = Vec::new();
        for index in 0..patch.num_lines_in_hunk(hunk)? {
            let line = patch.line_in_hunk(hunk, index)?;
            if " +-".contains(line.origin()) {
                lines.push((bearing(&line), line));
            }
        }
        let best = lines
            .iter()
            .enumerate()
            .min_by_key(|(_, (it, _))| Reverse(*it));
        let Some((at, &(Some(best), _))) = best else {
            continue;
        };
        let shown = lines
            .iter()
            .skip(at.saturating_sub(AROUND))
            .take(2 * AROUND + 1);
        let lines = shown.map(|(bearing, line)| DiffLine {
            sign: line.origin(),
            number: line.new_lineno(),
            text: one_line(
                &String::from_utf8_lossy(line.content())
                    .trim_end()
                    .replace('\t', "    "),
            ),
            is_named: *bearing >= Some(Bearing::HasSymbol),
        });
        let (path, lines) = (one_line(path), lines.collect());
        found.push((best, Hunk { path, lines }));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_new_file_is_cut_to_the_failing_line_wherever_the_log_puts_it() -> Result<()> {
        let new = String::from_iter((1..=500).map(|it| format!("int v{it} = {it};\n")));
        let error = BuildError {
            file: Some("C:\\w\\lib\\a.c".to_owned()),
            line: Some(320),
            source: Some("  int v300 = 300;".to_owned()),
            ..BuildError::default()
        };
        let (bearing, hunk) = of_file("lib/a.c", b"", new.as_bytes(), &error)?.remove(0);
        let named = hunk.lines.iter().filter(|it| it.is_named);
        assert!(bearing == Bearing::IsFailingLine);
        assert_eq!(Vec::from_iter(named.map(|it| it.number)), [Some(300)]);
        assert_eq!(hunk.lines.len(), 2 * AROUND + 1);
        assert!(of_file("other/a.c", b"", new.as_bytes(), &error)?[0].0 == Bearing::Changed);
        Ok(())
    }
}
