//! Orders builds by ancestry, and finds the commits between the last good one and the first bad.

use std::collections::BTreeSet;

use landbot_blame::Class;

use crate::{
    model::{Build, Ranges, RepoName, Revision},
    record::{BuildRef, Incident, Streak},
    world::{Fetch, World},
};

/// Whether `later` provably held all that `earlier` may have, in every repository that both use.
/// Only between builds of the very same commits does the clock decide.
pub(crate) fn follows(world: World<'_>, later: &BuildRef, earlier: &BuildRef) -> Fetch<bool> {
    let mut is_ahead = false;
    for (repo, then) in &earlier.revisions {
        let Some(now) = later.revisions.get(repo) else {
            continue;
        };
        match (now.low(), then.high()) {
            (Some(now), Some(then)) if world.mainline(repo)?.contains(now, then) => {
                is_ahead |= now != then
            }
            // A force-push has dropped `then`, so nothing will ever hold it.
            (Some(now), Some(then))
                if later.started > earlier.started
                    && world.mainline(repo)?.position(then).is_none()
                    && world.mainline(repo)?.position(now).is_some() => {}
            // Such a repository is always checked out at its latest.
            (_, None) if later.started > earlier.started => {}
            _ => return Ok(false),
        }
    }
    Ok(is_ahead || (later.build != earlier.build && later.started >= earlier.started))
}

pub(super) fn last_good(
    world: World<'_>,
    streak: &Streak,
    class: Class,
) -> Fetch<Option<BuildRef>> {
    let mut placed = Vec::new();
    for build in streak.builds(world)? {
        if build.got_past(&streak.step, class) {
            placed.extend(world.place(build)?.map(|place| (place, build)));
        }
    }
    placed.sort_by_key(|(place, _)| *place);
    for (_, build) in placed.into_iter().rev() {
        let mark = BuildRef::of(world, build)?;
        let mut precedes = !follows(world, &mark, &streak.first)?;
        for (repo, bad) in &streak.first.revisions {
            let bounds = bad
                .high()
                .zip(mark.revisions.get(repo).and_then(Revision::low));
            precedes &= match bounds {
                Some((bad, good)) => world.mainline(repo)?.contains(bad, good),
                None => false,
            };
        }
        if precedes {
            return Ok(Some(mark));
        }
    }
    Ok(None)
}

/// The builds that got past the error's step, on a builder that had the error or on one just like it.
pub(super) fn passes<'i>(
    world: World<'_>,
    incident: &'i Incident,
) -> Fetch<Vec<(&'i Streak, BuildRef)>> {
    let mut passes = Vec::new();
    for streak in incident
        .streaks
        .iter()
        .filter(|streak| world.watches(&streak.home))
    {
        let policy = world.policy(&streak.home);
        let twins = policy
            .group_of(streak.builder())
            .filter(|group| group.identical);
        let lab = world.facts.builds.get(&streak.home)?;
        let alike: Vec<&Build> = match twins {
            None => lab.builds_of(streak.builder()).iter().collect(),
            Some(_) => (lab.builders.iter())
                .filter(|(name, _)| policy.group_of(name) == twins)
                .flat_map(|(_, builds)| builds)
                .collect(),
        };
        for build in alike
            .into_iter()
            .filter(|build| build.got_past(&streak.step, incident.error.class))
        {
            passes.push((streak, BuildRef::of(world, build)?));
        }
    }
    Ok(passes)
}

/// The earliest build that got past the error after it was seen.
pub(super) fn pass_after_failure(world: World<'_>, incident: &Incident) -> Fetch<Option<BuildRef>> {
    let mut earliest: Option<BuildRef> = None;
    for (streak, mark) in passes(world, incident)? {
        // A twin's pass on the very same commits counts whichever of the two started first.
        let is_twin_of_failure =
            mark.builder != streak.first.builder && mark.revisions == streak.first.revisions;
        let is_earlier = earliest
            .as_ref()
            .map_or(Ok(true), |other| follows(world, other, &mark))?;
        if is_earlier && (is_twin_of_failure || follows(world, &mark, &streak.first)?) {
            earliest = Some(mark);
        }
    }
    Ok(earliest)
}

/// The commits that every builder's range holds, or why they cannot be known.
pub(super) fn ranges(world: World<'_>, incident: &Incident) -> Fetch<Result<Ranges, String>> {
    let repos: BTreeSet<&RepoName> = incident
        .streaks
        .iter()
        .flat_map(|streak| streak.first.revisions.keys())
        .collect();
    let mut ranges = Ranges::new();
    for repo in repos {
        let mainline = world.mainline(repo)?;
        let place = |sha| Some((mainline.position(sha)?, sha));
        let bad = incident
            .streaks
            .iter()
            .filter_map(|streak| place(streak.first.revisions.get(repo)?.high()?))
            .min();
        let Some(bad) = bad else {
            return Ok(Err(format!(
                "Which commit of {repo} the failing builds used is unknown."
            )));
        };
        let good = if !incident.is_always_built_with(repo) {
            Some(bad)
        } else {
            incident
                .streaks
                .iter()
                .filter_map(|streak| place(streak.good.as_ref()?.revisions.get(repo)?.low()?))
                .max()
        };
        let Some(good) = good else {
            return Ok(Err("No earlier build that got past this point is known, so there is no range to search.".to_owned()));
        };
        ranges.insert(repo.clone(), (good.min(bad).1.clone(), bad.1.clone()));
    }
    Ok(Ok(ranges))
}
