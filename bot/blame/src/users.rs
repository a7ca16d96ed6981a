//! Finds the commits that use what other commits added.
//!
//! Only the files that the commits change are read, so the size of the tree does not matter.

mod names;
mod targets;

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::{
    BlobId, Change, Range,
    code::{Code, Diff, Language, words},
    paths,
    timeline::{Result, Timeline},
};

/// A line that one step wrote, and that needs what another added.
pub(crate) struct Use {
    pub user: usize,
    pub adder: usize,
    /// The function, type, macro, variable or target, or the path of the file.
    pub name: String,
}

/// The lines that steps of `readers` wrote, that are still there at its end, and that use what the steps
/// `adders` of `source` added.
pub(crate) fn uses(
    source: &Timeline<'_>,
    adders: &[usize],
    readers: &Timeline<'_>,
) -> Result<Vec<Use>> {
    let is_one = std::ptr::eq(source, readers);
    let may_use = |step: usize| !(is_one && adders.contains(&step));
    // Most names are in no new line at all, and that shows without reading any file as code.
    let mut written: BTreeMap<&str, HashSet<String>> = BTreeMap::new();
    for (index, step) in readers.steps.iter().enumerate() {
        if may_use(index) {
            for change in &step.changes {
                let lines = new_lines(readers.range, change)?;
                let words = lines.iter().flat_map(|it| words(it)).map(str::to_owned);
                written.entry(&change.path).or_default().extend(words);
            }
        }
    }
    let wanted: HashSet<&str> = written.values().flatten().map(String::as_str).collect();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }

    let mut found = Vec::new();
    for addition in additions(source, adders, &wanted)? {
        for (&path, _) in written
            .iter()
            .filter(|(_, words)| words.contains(addition.word()))
        {
            // Another repository's file of the same path is not the one that has the addition.
            let Some(blob) = readers
                .at_bad(path)?
                .filter(|_| is_one || path != addition.path)
            else {
                continue;
            };
            let file = File {
                path,
                code: &*readers.code(path, Some(blob))?,
                timeline: readers,
            };
            for line in addition.uses_in(&file)? {
                let user = file.origin(line)?.filter(|&it| may_use(it));
                found.extend(user.map(|user| Use {
                    user,
                    adder: addition.step,
                    name: addition.name.clone(),
                }));
            }
        }
    }
    Ok(found)
}

/// The lines that a change leaves more of than it found.
pub(crate) fn new_lines(range: &Range<'_>, change: &Change) -> Result<HashSet<String>> {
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
    Ok(new.lines().filter(is_new).map(str::to_owned).collect())
}

/// Something that a commit added, and that other code can refer to.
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

/// One file before and after a commit.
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

/// What the steps `adders` added. Of names in source files, it has only those that are `wanted`.
fn additions(
    timeline: &Timeline<'_>,
    adders: &[usize],
    wanted: &HashSet<&str>,
) -> Result<Vec<Addition>> {
    let (mut additions, mut edits) = (Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    // What the files had before the first of these commits is not added by them.
    let mut restored = Vec::new();
    for &step in adders {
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

    /// Whether it had `name` before the range. If so, the name means something else here.
    fn had(&self, name: &str) -> Result<bool> {
        let before = self.timeline.before_step(0, self.path)?;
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
