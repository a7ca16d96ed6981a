//! The pull requests and people around a landed change.

use std::collections::BTreeSet;

use crate::{
    model::{Login, PrRef, Pull, Time},
    record::Reversal,
    world::{Fetch, Needs, World, links::dependents},
};

/// The paths that the change's commits changed.
pub(super) fn paths_of<'a>(world: World<'a>, reversal: &Reversal) -> Fetch<BTreeSet<&'a String>> {
    let mut paths = BTreeSet::new();
    for commit in reversal.commits() {
        paths.extend(world.facts.paths.get(&commit)?);
    }
    Ok(paths)
}

/// The open pull requests that change much the same files, and all that are queued.
pub(super) fn neighbours<'a>(world: World<'a>, reversal: &Reversal) -> Fetch<Vec<&'a Pull>> {
    let (repo, paths) = (&reversal.commit.repo, paths_of(world, reversal)?);
    let branch = world.watched_branch(repo);
    let shared = |theirs: &[String]| theirs.iter().filter(|path| paths.contains(path)).count();
    let open = world.open_into(&branch)?.iter();
    let alike = open.filter(|open| 2 * shared(&open.paths) >= paths.len().clamp(1, 100));
    let queued = world
        .state
        .open_landings()
        .flat_map(|landing| landing.pins.keys());
    let prs: BTreeSet<&PrRef> = alike
        .map(|open| &open.pr)
        .chain(queued.filter(|pr| pr.repo == *repo))
        .collect();
    let mut needs = Needs::default();
    let mut pulls: Vec<&Pull> = prs
        .into_iter()
        .filter_map(|pr| needs.gather(world.pull(pr))?)
        .collect();
    needs.settle()?;
    pulls.retain(|pull| {
        pull.is_open()
            && pull.base == branch.name
            && (pull.has_more_paths || shared(&pull.paths) > 0)
    });
    Ok(pulls)
}

/// The landed pull requests that depend on this one and are still in, newest first.
pub(super) fn landed_dependents(world: World<'_>, reversal: &Reversal) -> Fetch<Vec<PrRef>> {
    let mut landed: Vec<(Time, PrRef)> = Vec::new();
    // A plan does not follow the links of what has landed, so each is asked for its own.
    let mut unasked: Vec<PrRef> = reversal.pr.iter().cloned().collect();
    let mut seen: BTreeSet<PrRef> = unasked.iter().cloned().collect();
    while let Some(pr) = unasked.pop() {
        for dependent in dependents(world, &pr)? {
            let merge = world.pull(&dependent)?.and_then(Pull::merge);
            let Some(merge) = merge.filter(|_| seen.insert(dependent.clone())) else {
                continue;
            };
            let (_, revert) = world.latest_form(&dependent.repo.commit(&merge.commit))?;
            if revert.is_none() {
                landed.push((merge.at, dependent.clone()));
            }
            unasked.push(dependent);
        }
    }
    landed.sort_by_key(|(at, _)| *at);
    Ok(landed.into_iter().rev().map(|(_, pr)| pr).collect())
}

/// landbot's own reapply is the work of whoever wrote the original.
pub(crate) fn author_of<'a>(world: World<'a>, pull: &'a Pull) -> &'a Login {
    let mut originals = world.state.reapplied_by(&pull.pr);
    let original = originals.find_map(|it| it.author.as_ref());
    original
        .filter(|_| pull.author.is_bot())
        .unwrap_or(&pull.author)
}
