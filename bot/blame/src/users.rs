//! Finds the commits that use what other commits added.
//!
//! Only the files that the commits change are read, so the size of the tree does not matter.

mod memo;
mod names;
mod restored;
mod targets;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub use self::memo::ConflictMemo;
use self::{memo::Fingerprint, restored::Restored};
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

/// The words that some steps wrote. Most names are in no new line at all, and that shows without reading
/// any file as code.
struct Written<'a> {
    by_path: BTreeMap<&'a str, HashSet<Fingerprint>>,
    all: HashSet<Fingerprint>,
    /// Stands for the changes that wrote them.
    fingerprint: Fingerprint,
}

impl<'a> Written<'a> {
    fn by(steps: &[usize], timeline: &'a Timeline<'_>, memo: &ConflictMemo) -> Result<Self> {
        let changes = || steps.iter().flat_map(|&it| &timeline.steps[it].changes);
        let mut by_path: BTreeMap<&str, HashSet<Fingerprint>> = BTreeMap::new();
        for change in changes() {
            let words = memo.new_words(timeline.range, change)?;
            (by_path.entry(&change.path).or_default()).extend(words.iter());
        }
        let versions = Vec::from_iter(changes().map(|it| (&it.path, it.old, it.new)));
        Ok(Self {
            all: by_path.values().flatten().copied().collect(),
            by_path,
            fingerprint: Fingerprint::of(versions),
        })
    }

    fn has(&self, word: &str) -> bool {
        self.all.contains(&Fingerprint::of(word))
    }

    /// The files in which a new line may use `addition`.
    fn paths_for(&self, addition: &Addition) -> impl Iterator<Item = &'a str> {
        let word = Fingerprint::of(addition.word());
        let with_word = (self.by_path.iter()).filter(move |(_, words)| words.contains(&word));
        let paths = with_word.map(|(path, _)| *path);
        paths.filter(|path| *path == addition.path || !addition.is_private())
    }
}

/// The lines that the steps `users` of `readers` wrote, that are still there at its end, and that use what
/// the steps `adders` of `source` added.
pub(crate) fn uses(
    (source, adders): (&Timeline<'_>, &[usize]),
    (readers, users): (&Timeline<'_>, &[usize]),
    memo: &ConflictMemo,
) -> Result<Vec<Use>> {
    let is_one = std::ptr::eq(source, readers);
    let written = Written::by(users, readers, memo)?;
    if written.all.is_empty() {
        return Ok(Vec::new());
    }

    let mut found = Vec::new();
    for addition in additions(source, adders, &written, memo)? {
        for path in written.paths_for(&addition) {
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
                let user = file.origin(line)?.filter(|it| users.contains(it));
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

    /// Whether only its own file can see it.
    fn is_private(&self) -> bool {
        matches!(&self.kind, Kind::Declared(it) if it.is_private)
    }

    /// Whether it is missing from the files as they were, and so goes with its commit.
    fn is_new(&mut self, restored: &Restored<'_>) -> Result<bool> {
        match &mut self.kind {
            Kind::File => Ok(true),
            Kind::Target => targets::is_new(&self.name, restored),
            Kind::Declared(declared) => declared.compare(&self.name, restored),
            Kind::Defined => names::is_newly_defined(&self.name, restored),
        }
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

impl<'a> Edit<'a> {
    fn new(timeline: &Timeline<'_>, step: usize, change: &'a Change) -> Result<Self> {
        let path = &change.path;
        let old = timeline.code(path, change.old)?;
        let new = timeline.code(path, change.new)?;
        let hunks = Diff::new(&old, &new).hunks.into_iter();
        Ok(Self {
            step,
            path,
            written: hunks.flat_map(|hunk| hunk.new).collect(),
            old,
            new,
        })
    }

    fn adds(&self, name: &str, kind: Kind) -> Addition {
        Addition {
            step: self.step,
            path: self.path.to_owned(),
            name: name.to_owned(),
            kind,
        }
    }

    /// What its lines declare or define, if a line in `written` may use that.
    fn candidates(&self, written: &Written<'_>) -> Vec<Addition> {
        let mut found = match Language::of(self.path) {
            Language::C => names::declared(self, written),
            Language::CMake | Language::OtherBuild => targets::made(self),
            _ => names::defined(self),
        };
        found.retain(|it| written.paths_for(it).next().is_some());
        found
    }
}

/// What the steps `adders` added. It may leave out what no line in `written` can use.
fn additions(
    timeline: &Timeline<'_>,
    adders: &[usize],
    written: &Written<'_>,
    memo: &ConflictMemo,
) -> Result<Vec<Addition>> {
    let (mut candidates, mut seen, mut files) = (Vec::new(), BTreeSet::new(), Vec::new());
    for &step in adders {
        for change in &timeline.steps[step].changes {
            let Change { path, old, new } = change;
            match old {
                _ if !seen.insert(path) => {}
                // What the files had before the first of these commits is not added by them.
                Some(old) => files.push((path.as_str(), *old)),
                None if timeline.at_bad(path)?.is_none() => {}
                None => candidates.push(Addition {
                    step,
                    path: path.clone(),
                    name: path.clone(),
                    kind: Kind::File,
                }),
            }
            let search = || Ok(Edit::new(timeline, step, change)?.candidates(written));
            let key = (path, old, new, written.fingerprint);
            candidates.extend(memo.unless_fruitless(key, search)?);
        }
    }
    let (restored, mut additions) = (Restored::new(timeline, files, memo), Vec::new());
    for mut candidate in candidates {
        if candidate.is_new(&restored)? {
            additions.push(candidate);
        }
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
