//! Which later commits change the paths of one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{CommitRef, Sha, World};

use super::Learn;
use crate::ports::Git;

/// Each push asks this again of every commit that is followed, so it goes on from the last answer.
pub(super) async fn touching(
    world: World<'_>,
    git: &dyn Git,
    commit: CommitRef,
    tip: Sha,
) -> Result<Learn> {
    /// With more new commits than this, one walk of the mirror is quicker.
    const MOST_NEW: usize = 20;
    let mainline = world.mainline(&commit.repo).ok();
    let mainline = mainline.filter(|it| it.tip() == Some(&tip));
    let later = mainline.map_or(&[][..], |it| it.after(&commit.sha));
    let last = (later.len().saturating_sub(MOST_NEW)..later.len())
        .rev()
        .find_map(|at| {
            let question = (commit.clone(), later[at].sha.clone());
            Some((world.facts.touching.get(&question).ok()?, &later[at + 1..]))
        });
    let mut paths = BTreeMap::new();
    let answer = match last {
        None => git.touching(&commit, &tip).await?,
        Some((earlier, new)) => {
            for sha in new.iter().map(|it| &it.sha).chain([&commit.sha]) {
                let it = commit.repo.commit(sha);
                let changed = match world.facts.paths.get(&it) {
                    Ok(known) => known.clone(),
                    Err(_) => git.paths(&it).await?,
                };
                paths.insert(it, changed);
            }
            let own: BTreeSet<&String> = paths[&commit].iter().collect();
            let touches = |sha: &&Sha| {
                (paths[&commit.repo.commit(sha)].iter()).any(|path| own.contains(path))
            };
            let new = new.iter().map(|it| &it.sha).filter(touches);
            earlier.iter().chain(new).cloned().collect()
        }
    };
    Ok(Box::new(move |facts| {
        facts.touching.forget(|(of, _), _| *of == commit);
        facts.touching.set((commit, tip), answer);
        (paths.into_iter()).for_each(|(commit, paths)| facts.paths.set(commit, paths));
        Ok(())
    }))
}
