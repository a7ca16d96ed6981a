//! The conflicts that show in the lines that a revert takes back, though no name links the two commits.

use std::ops::Range;

use super::inverse;
use crate::{
    Change,
    code::{Diff, Language, arguments, is_import, words},
    paths,
    timeline::{Result, Timeline},
    users::new_lines,
};

/// A file of code in which one of the steps `undone` took back a line that `step` had written or removed.
pub(super) fn overwritten<'t>(
    timeline: &'t Timeline<'_>,
    step: usize,
    undone: &[usize],
) -> Result<Option<&'t str>> {
    for (at, later) in changes_after(timeline, step, undone) {
        let language = Language::of(&later.path);
        let earlier = timeline.steps[step].change(&later.path);
        let Some(earlier) = earlier.filter(|_| language.is_source() || language.is_build()) else {
            continue;
        };
        for (first, second) in [(earlier, later), (later, earlier)] {
            let written = new_lines(timeline.range, first)?;
            let removed = new_lines(timeline.range, &inverse(second))?;
            let mut shared = written
                .intersection(&removed)
                .filter(|it| words(it).next().is_some())
                .peekable();
            if shared.peek().is_none() {
                continue;
            }
            // A line such as `return 0;` is all over a file, so its text alone links nothing.
            let before = timeline.code(&first.path, first.old)?;
            let is_rare = |line: &String| before.text().lines().filter(|it| it == line).count() < 2;
            if shared.any(is_rare) || have_met(timeline, &later.path, step..at)? {
                return Ok(Some(&later.path));
            }
        }
    }
    Ok(None)
}

/// Whether the steps at the two ends of `steps` changed the same place of a file.
fn have_met(timeline: &Timeline<'_>, path: &str, steps: Range<usize>) -> Result<bool> {
    let mut diffs = Vec::new();
    for step in &timeline.steps[steps.start..=steps.end] {
        if let Some(Change { old, new, .. }) = step.change(path) {
            let (old, new) = (timeline.code(path, *old)?, timeline.code(path, *new)?);
            diffs.push(Diff::new(&old, &new));
        }
    }
    let [first, between @ .., last] = &diffs[..] else {
        return Ok(false);
    };
    let carry = |line| between.iter().fold(line, |line, diff| diff.new_line(line));
    Ok(first.hunks.iter().any(|hunk| {
        let (start, end) = (carry(hunk.new.start), carry(hunk.new.end));
        (last.hunks.iter()).any(|it| it.old.start <= end && start <= it.old.end)
    }))
}

/// The steps of `kept` that wrote to a source file after one of the steps `undone` had added it to a build file.
/// Each is with the source file.
pub(super) fn listed<'t>(
    timeline: &'t Timeline<'_>,
    kept: &[usize],
    undone: &[usize],
) -> Result<Vec<(usize, &'t str)>> {
    let (mut added, mut removed, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for &step in undone {
        let changes = timeline.steps[step].changes.iter();
        for change in changes.filter(|it| Language::of(&it.path).is_build()) {
            added.extend(
                sources_added(timeline, change)?
                    .into_iter()
                    .map(|it| (step, it)),
            );
            removed.extend(sources_added(timeline, &inverse(change))?);
        }
    }
    // What was only moved from one list to another is still built after the revert.
    added.retain(|(_, source)| {
        removed
            .iter()
            .all(|it| paths::name(it) != paths::name(source))
    });
    for (lister, source) in added {
        for &step in kept.iter().filter(|&&it| it > lister) {
            let is_it = |it: &&Change| {
                it.path == source
                    || (source.contains('/') && it.path.ends_with(&format!("/{source}")))
            };
            if let Some(change) = timeline.steps[step].changes.iter().find(is_it)
                && timeline.at_bad(&change.path)?.is_some()
            {
                found.push((step, change.path.as_str()));
            }
        }
    }
    Ok(found)
}

/// The source files that the new lines of a build file name. Where a variable stands before a path with directories,
/// only the end of the path is known.
fn sources_added(timeline: &Timeline<'_>, change: &Change) -> Result<Vec<String>> {
    let mut sources = Vec::new();
    for line in new_lines(timeline.range, change)? {
        let named = arguments(&line).map(|it| it.trim_matches(['\'', '[', ']']));
        for source in named.filter(|it| Language::of(it).is_source()) {
            sources.push(match line.contains("}/") && source.contains('/') {
                true => source.to_owned(),
                false => paths::join(paths::directory(&change.path), source),
            });
        }
    }
    Ok(sources)
}

/// A file to which one of the steps `undone` added what the code of `step` may have lacked.
pub(super) fn completed<'t>(
    timeline: &'t Timeline<'_>,
    step: usize,
    undone: &[usize],
) -> Result<Option<&'t str>> {
    let earlier = timeline.steps[step].changes.iter();
    let sources = Vec::from_iter(earlier.filter(|it| Language::of(&it.path).is_source()));
    for (_, later) in changes_after(timeline, step, undone).filter(|_| !sources.is_empty()) {
        let language = Language::of(&later.path);
        if language.is_source() {
            let mut imports = new_lines(timeline.range, later)?;
            imports.retain(|line| brings_in_names(line));
            for source in sources.iter().filter(|_| !imports.is_empty()) {
                // A file may have got those names through a header that no longer includes them.
                if source.path == later.path
                    || !new_lines(timeline.range, &inverse(source))?.is_disjoint(&imports)
                {
                    return Ok(Some(&later.path));
                }
            }
        } else if language.is_build() || language == Language::Settings {
            let directory = paths::directory(&later.path);
            let is_below = |it: &&Change| paths::ancestors(&it.path).any(|it| it == directory);
            if sources.iter().any(is_below) && !new_lines(timeline.range, later)?.is_empty() {
                return Ok(Some(&later.path));
            }
        }
    }
    Ok(None)
}

/// Whether a line is an `#include`, a `using`, or an import.
fn brings_in_names(line: &str) -> bool {
    let line = line.trim_start();
    let is_comment = line.starts_with(['/', '*']);
    !is_comment && (is_import(line) || matches!(words(line).next(), Some("include" | "using")))
}

/// The changes of those of the steps `undone` that came after `step`, each with its step.
fn changes_after<'t>(
    timeline: &'t Timeline<'_>,
    step: usize,
    undone: &[usize],
) -> impl Iterator<Item = (usize, &'t Change)> {
    let later = undone.iter().filter(move |&&it| it > step);
    later.flat_map(|&at| timeline.steps[at].changes.iter().map(move |it| (at, it)))
}
