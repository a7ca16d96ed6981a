//! Follows `#include`s without knowing the build's search path.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    rc::Rc,
};

use crate::{
    code::Code,
    paths,
    timeline::{Result, Timeline},
};

/// The search stops after this many files, nearest first.
const MOST_FILES: usize = 150;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    All,
    /// Only the includes that no `#if` governs.
    Unconditional,
}

/// The files that `roots` include at the red build, directly or not, and the roots themselves.
pub fn closure(
    timeline: &Timeline,
    roots: &[&str],
    follow: Follow,
) -> Result<BTreeMap<String, Rc<Code>>> {
    let finder = Finder::new(timeline);
    let mut found = BTreeMap::new();
    let mut pending: VecDeque<String> = roots.iter().map(|root| (*root).to_owned()).collect();
    while found.len() < MOST_FILES
        && let Some(path) = pending.pop_front()
    {
        if !found.contains_key(&path)
            && let Some(code) = timeline.code_at_bad(&path)?
        {
            for (line, spelled) in code.includes() {
                if pending.len() < 4 * MOST_FILES
                    && (follow == Follow::All || code.conditions(line).is_empty())
                {
                    pending.extend(finder.resolve(&path, spelled)?);
                }
            }
            found.insert(path, code);
        }
    }
    Ok(found)
}

pub struct Finder<'a> {
    timeline: &'a Timeline<'a>,
    /// The changed paths, by the name that an `#include` would give them.
    changed: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Finder<'a> {
    pub fn new(timeline: &'a Timeline<'a>) -> Self {
        let mut changed: HashMap<_, Vec<_>> = HashMap::new();
        for path in timeline.changed_paths() {
            let name = paths::name(paths::filled_in(path).unwrap_or(path));
            changed.entry(name).or_default().push(path);
        }
        Self { timeline, changed }
    }

    /// The file that `includer` most likely means by `spelled`.
    pub fn resolve(&self, includer: &str, spelled: &str) -> Result<Option<String>> {
        let nearby = paths::ancestors(includer).flat_map(|directory| {
            ["", "include", "src"].map(|sub| paths::join(directory, &format!("{sub}/{spelled}")))
        });
        let namesakes = self.changed.get(paths::name(spelled)).into_iter().flatten();
        let changed = namesakes
            .filter(|path| paths::same_file(paths::filled_in(path).unwrap_or(path), spelled))
            .map(|path| (*path).to_owned());
        for path in nearby.chain(changed) {
            if self.timeline.at_bad(&path)?.is_some() {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}
