//! Orders builds by ancestry, and finds the commits between the last good one and the first bad.

use std::collections::BTreeSet;

use super::{correlate::streak, observe::observe};
use crate::{
    incident::observe::{Observation, Symptom},
    model::{Build, CommitRef, Ranges, RepoName, Revision},
    record::{BuildRef, Incident, Streak},
    world::{Fetch, Needs, World},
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

/// Whether `build` is of an older commit than `other`, and so cannot follow it. Most of a builder's history is, and
/// this tells so without working out the build's other revisions.
fn is_behind(world: World<'_>, build: &Build, other: &BuildRef) -> Fetch<bool> {
    let Some(then) = other.revisions.get(&build.repo).and_then(Revision::high) else {
        return Ok(false);
    };
    Ok(*then != build.commit && world.mainline(&build.repo)?.contains(then, &build.commit))
}

/// As [`follows`], for a build that is still in its builder's history.
pub(super) fn build_follows(world: World<'_>, build: &Build, earlier: &BuildRef) -> Fetch<bool> {
    Ok(
        !is_behind(world, build, earlier)?
            && follows(world, &BuildRef::of(world, build)?, earlier)?,
    )
}

/// The last build before the streak that was provably without the error.
pub(super) fn last_good(
    world: World<'_>,
    streak: &Streak,
    symptom: Symptom<'_>,
) -> Fetch<Option<BuildRef>> {
    let mut placed = Vec::new();
    for build in world.builds_of(streak)? {
        placed.extend(world.place(build)?.map(|place| (place, build)));
    }
    placed.sort_by_key(|(place, _)| *place);
    for (_, build) in placed.into_iter().rev() {
        let candidate = BuildRef::of(world, build)?;
        let mut precedes = !follows(world, &candidate, &streak.first)?;
        for (repo, bad) in &streak.first.revisions {
            precedes &= match bad
                .high()
                .zip(candidate.revisions.get(repo).and_then(Revision::low))
            {
                Some((bad, good)) => world.mainline(repo)?.contains(bad, good),
                None => false,
            };
        }
        if precedes && observe(world, build, symptom)? == Observation::Absent {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

/// The last good build of each builder that has shown the error. A muted builder is among them, though it has no streak.
pub(crate) fn all_last_good(
    world: World<'_>,
    incident: &Incident,
    culprit: &CommitRef,
) -> Fetch<Vec<BuildRef>> {
    let mut all = Vec::from_iter(incident.streaks.iter().filter_map(|it| it.good.clone()));
    let landed = world.landed_at(culprit)?;
    for (home, history) in world.builds_using(&culprit.repo)? {
        for (builder, builds) in &history.builders {
            if (incident.streaks.iter()).any(|it| it.home == *home && it.builder() == builder) {
                continue;
            }
            for build in &builds[builds.partition_point(|it| Some(it.finished) < landed)..] {
                if let Some(failure) = build.failure_with(&incident.signature)
                    && world.build_contains(build, &culprit.repo, &culprit.sha)?
                {
                    let mut streak = streak(build, failure, &BuildRef::of(world, build)?);
                    streak.tests = incident.followed_tests().to_vec();
                    all.extend(last_good(world, &streak, incident.symptom(&streak))?);
                    break;
                }
            }
        }
    }
    Ok(all)
}

/// The builds of interest that were provably without the error, on a builder that had it or on one just like it.
pub(super) fn passes<'i>(
    world: World<'_>,
    incident: &'i Incident,
    is_of_interest: impl Fn(&Streak, &Build) -> Fetch<bool>,
) -> Fetch<Vec<(&'i Streak, BuildRef)>> {
    let (mut passes, mut needs) = (Vec::new(), Needs::default());
    for streak in incident
        .streaks
        .iter()
        .filter(|streak| world.watches(&streak.home))
    {
        let policy = world.policy(&streak.home);
        let twins = policy
            .group_of(streak.builder())
            .filter(|group| group.identical);
        let history = world.facts.builds.get(&streak.home)?;
        let alike: Vec<&Build> = match twins {
            None => history.builds_of(streak.builder()).iter().collect(),
            Some(_) => (history.builders.iter())
                .filter(|(name, _)| policy.group_of(name) == twins)
                .flat_map(|(_, builds)| builds)
                .collect(),
        };
        for build in alike
            .into_iter()
            .filter(|it| !incident.builds.contains(&it.id))
        {
            if is_of_interest(streak, build)?
                && needs.gather(observe(world, build, incident.symptom(streak)))
                    == Some(Observation::Absent)
            {
                passes.push((streak, BuildRef::of(world, build)?));
            }
        }
    }
    needs.settle().map(|()| passes)
}

/// The earliest build that was provably without the error after it was seen.
pub(super) fn pass_after_failure(world: World<'_>, incident: &Incident) -> Fetch<Option<BuildRef>> {
    let is_after_failure = |streak: &Streak, build: &Build| {
        // A twin's pass on the very same commits counts whichever of the two started first.
        let is_twin = build.builder != streak.first.builder
            && world.revisions(build)? == streak.first.revisions;
        Ok(is_twin || build_follows(world, build, &streak.first)?)
    };
    let mut earliest: Option<BuildRef> = None;
    for (_, pass) in passes(world, incident, is_after_failure)? {
        if earliest
            .as_ref()
            .map_or(Ok(true), |other| follows(world, other, &pass))?
        {
            earliest = Some(pass);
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
                "I cannot tell which commit of {repo} the failing builds used."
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
            return Ok(Err("I know of no earlier build that passed this step, so I cannot tell which commits to search.".to_owned()));
        };
        ranges.insert(repo.clone(), (good.min(bad).1.clone(), bad.1.clone()));
    }
    Ok(Ok(ranges))
}
