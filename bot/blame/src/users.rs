//! Finds the later commits that use what a revert would remove. Such a revert applies cleanly and does not build.
//!
//! Only the files that the range changes are read, so the size of the tree does not matter.

mod names;
mod targets;

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::{
    BlobId, Change, HistoryError, Range, Sha,
    code::{Code, Diff, Language, words},
    paths,
    timeline::{Result, Timeline},
};

/// A commit that uses something which a revert removes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub sha: Sha,
    /// The function, type, macro, variable or target, or the path of the file.
    pub name: String,
}

/// The commits of `range` whose lines, still there at its end, use what the commits `undone` added.
///
/// `range` starts before the oldest of `undone` and ends at the tip. The answer is oldest first, with
/// one entry for each commit.
pub fn users(range: &Range<'_>, undone: &[Sha]) -> std::result::Result<Vec<User>, HistoryError> {
    let timeline = Timeline::new(range)?;
    let is_undone = |step: usize| undone.contains(&timeline.steps[step].sha);
    let (undone, kept): (Vec<usize>, Vec<usize>) =
        (0..timeline.steps.len()).partition(|&step| is_undone(step));
    // Most names are in no later line at all, and that shows without reading any file as code.
    let mut written: BTreeMap<&str, HashSet<String>> = BTreeMap::new();
    for &step in kept.iter().filter(|&step| Some(step) > undone.first()) {
        for change in &timeline.steps[step].changes {
            let words = new_words(range, change)?;
            written.entry(&change.path).or_default().extend(words);
        }
    }
    let wanted: HashSet<&str> = written.values().flatten().map(String::as_str).collect();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }

    let additions = additions(&timeline, &undone, &wanted)?;
    let mut found: BTreeMap<usize, &str> = BTreeMap::new();
    for (&path, words) in &written {
        let Some(blob) = timeline.at_bad(path)? else {
            continue;
        };
        for addition in additions.iter().filter(|it| words.contains(it.word())) {
            let file = File {
                path,
                code: &*timeline.code(path, Some(blob))?,
                timeline: &timeline,
            };
            for line in addition.uses_in(&file)? {
                let step = file.origin(line)?;
                if let Some(step) = step.filter(|&it| it > addition.step && !is_undone(it)) {
                    let name = found.entry(step).or_insert(&addition.name);
                    *name = (*name).min(&addition.name);
                }
            }
        }
    }
    let user = |(step, name): (usize, &str)| User {
        sha: timeline.steps[step].sha.clone(),
        name: name.to_owned(),
    };
    Ok(found.into_iter().map(user).collect())
}

/// The words of the lines that a change leaves more of than it found.
fn new_words(range: &Range<'_>, change: &Change) -> Result<HashSet<String>> {
    let read = |blob: Option<BlobId>| blob.map_or(Ok(Vec::new()), |id| range.history.blob(id));
    let (old, new) = (read(change.old)?, read(change.new)?);
    let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    for line in old.lines() {
        *unmatched.entry(line).or_default() += 1;
    }
    let is_new = |line: &&str| match unmatched.get_mut(*line).filter(|count| **count > 0) {
        Some(count) => {
            *count -= 1;
            false
        }
        None => true,
    };
    let words = new.lines().filter(is_new).flat_map(words);
    Ok(words.map(str::to_owned).collect())
}

/// Something that an undone commit added, and that other code can refer to.
struct Addition {
    step: usize,
    path: String,
    name: String,
    kind: Kind,
}

enum Kind {
    File,
    /// A target, function or macro of a build system.
    Target,
    Declared(names::Declared),
    /// A definition in a language that is known only by its keywords.
    Defined,
}

impl Addition {
    /// A word that every file which uses it has.
    fn word(&self) -> &str {
        let name = match self.kind {
            Kind::File => targets::known_as(&self.path),
            _ => &self.name,
        };
        words(name).next().unwrap_or_default()
    }

    fn uses_in(&self, file: &File<'_>) -> Result<Vec<usize>> {
        match &self.kind {
            Kind::File => targets::file_uses(&self.path, file),
            Kind::Target => Ok(targets::target_uses(self, file)),
            Kind::Declared(declared) => declared.uses(self, file),
            Kind::Defined => names::defined_uses(self, file),
        }
    }
}

/// One file before and after an undone commit.
struct Edit<'a> {
    step: usize,
    path: &'a str,
    old: std::rc::Rc<Code>,
    new: std::rc::Rc<Code>,
    /// The lines of `new` that the commit wrote.
    written: Vec<usize>,
}

impl Edit<'_> {
    fn adds(&self, name: &str, kind: Kind) -> Addition {
        Addition {
            step: self.step,
            path: self.path.to_owned(),
            name: name.to_owned(),
            kind,
        }
    }
}

/// What the steps `undone` added. Of names in source files, it has only those that are `wanted`.
fn additions(
    timeline: &Timeline<'_>,
    undone: &[usize],
    wanted: &HashSet<&str>,
) -> Result<Vec<Addition>> {
    let (mut additions, mut edits) = (Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    // What the files had before the first of these commits is still there after the revert.
    let mut restored = Vec::new();
    for &step in undone {
        for Change { path, old, new } in &timeline.steps[step].changes {
            let is_new = old.is_none();
            let (old, new) = (timeline.code(path, *old)?, timeline.code(path, *new)?);
            let hunks = Diff::new(&old, &new).hunks.into_iter();
            let edit = Edit {
                step,
                path,
                written: hunks.flat_map(|hunk| hunk.new).collect(),
                old,
                new,
            };
            if seen.insert(path) {
                restored.push(edit.old.clone());
                if is_new && timeline.at_bad(path)?.is_some() {
                    additions.push(edit.adds(path, Kind::File));
                }
            }
            edits.push(edit);
        }
    }
    let restored = names::Restored::new(&restored);
    for edit in &edits {
        additions.extend(match Language::of(edit.path) {
            Language::C => names::declared(edit, &restored, wanted),
            Language::CMake | Language::OtherBuild => targets::added(edit, &restored),
            _ => names::defined(edit, &restored),
        });
    }
    Ok(additions)
}

/// A file as it is at the tip.
struct File<'a> {
    path: &'a str,
    code: &'a Code,
    timeline: &'a Timeline<'a>,
}

impl File<'_> {
    /// The step that wrote a line, if it is in the range. A rename writes none.
    fn origin(&self, mut line: usize) -> Result<Option<usize>> {
        let (timeline, mut path) = (self.timeline, self.path);
        for (index, step) in timeline.steps.iter().enumerate().rev() {
            let Some(change) = step.change(path) else {
                continue;
            };
            let before = timeline.predecessor(index, change)?;
            let (old, new) = (
                timeline.code(&before.path, before.old)?,
                timeline.code(path, change.new)?,
            );
            let diff = Diff::new(&old, &new);
            if diff.hunks.iter().any(|hunk| hunk.new.contains(&line)) {
                return Ok(Some(index));
            }
            (path, line) = (&before.path, diff.old_line(line));
        }
        Ok(None)
    }

    /// Whether it had `name` before `step`. If so, the name means something else here.
    fn had(&self, name: &str, step: usize) -> Result<bool> {
        let before = self.timeline.before_step(step, self.path)?;
        Ok(self.timeline.code(self.path, before)?.holds(name))
    }

    /// The lines that include the file at `path`.
    fn inclusions(&self, path: &str) -> Result<Vec<usize>> {
        let path = paths::filled_in(path).unwrap_or(path);
        let mut lines = Vec::new();
        for (line, spelled) in self.code.includes() {
            if paths::name(spelled) != paths::name(path) {
                continue;
            }
            // A file beside this one is found before any other of its name.
            let beside = paths::join(paths::directory(self.path), spelled);
            if beside == path
                || (paths::same_file(path, &paths::join("", spelled))
                    && self.timeline.at_bad(&beside)?.is_none())
            {
                lines.push(line);
            }
        }
        Ok(lines)
    }
}

#[cfg(test)]
mod tests;
