//! When a failing test or a crash has a culprit. One red log never names one, since the test may be flaky.

use landbot_blame::{FailedTest, Verdict};

use super::{
    flakes::has_failed,
    observe::{Observation, observe},
    only_commit, range,
    sightings::Sightings,
};
use crate::{
    model::{Build, CommitRef},
    record::{FlakyTest, Incident, commit_of},
    world::{Fetch, Needs, World},
};

/// The highest rate of failure that is taken for a flake, in percent.
const WORST_FLAKE: u8 = 30;
/// The first failure is why anyone is looking. Six more have a chance of less than 1 in 1,000 at the worst rate.
/// A clean history does not lower it, since a test can turn flaky at any time.
const FAILURES_TO_NAME: usize = 7;
/// Ten more than the first have a chance of less than 1 in 100,000 at the worst rate.
pub(crate) const FAILURES_TO_MERGE: usize = 11;
/// A test that a commit has just added has no history, and that commit is the one to ask even if it is flaky.
const FAILURES_OF_A_NEW_TEST: usize = 2;
/// So many passes in a row are a clean history.
const MOST_PASSES: usize = 6;

/// The rate of flakes that a search by rebuilds allows for, in percent.
pub(super) fn flake_percent(world: World<'_>, incident: &Incident) -> Fetch<u8> {
    let home = &incident.lead().home;
    let known =
        (incident.tests.iter()).filter_map(|it| world.state.flaky_test(home, &it.name, world.now));
    Ok(match known.map(FlakyTest::percent).max() {
        Some(percent) => u8::try_from(percent).unwrap_or(u8::MAX).max(WORST_FLAKE),
        None if passes(world, incident)? == MOST_PASSES => WORST_FLAKE / 2,
        None => WORST_FLAKE,
    })
}

/// Whether `test` failed in another build than the incident's, with no culprit to explain that.
fn has_failed_before(world: World<'_>, incident: &Incident, test: &FailedTest) -> Fetch<bool> {
    let is_explained = |build: &Build| {
        let mut others = world.state.incidents.values();
        incident.builds.contains(&build.id)
            || others.any(|it| {
                it.builds.contains(&build.id)
                    && it.culprit().is_some()
                    && it.tests.iter().any(|own| own.is_same(test))
            })
    };
    for streak in &incident.streaks {
        let mut builds = world.builds_of(streak)?.iter();
        if builds.any(|it| has_failed(it, &test.name) && !is_explained(it)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the top suspect is the only one that it can be, so that only repeats of the failure are missing.
pub(super) fn awaits_only_repeats(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    let Some((finding, top)) =
        (incident.finding.as_ref()).and_then(|it| Some((it, it.suspects.first()?)))
    else {
        return Ok(false);
    };
    Ok(top.added_the_test()
        || incident.is_proved()
        || only_commit::of(world, &finding.ranges)?.is_some_and(|it| Some(it) == commit_of(top)))
}

/// Whether one more failure of `build` would count against the top suspect.
pub(super) fn would_count(world: World<'_>, incident: &Incident, build: &Build) -> Fetch<bool> {
    let tests = incident.followed_tests();
    for test in tests {
        if counts(
            world,
            counted_only_at(world, incident, test)?.as_ref(),
            build,
        )? {
            return Ok(true);
        }
    }
    Ok(tests.is_empty())
}

/// The top suspect, if only failures of `test` at that very commit count against it.
///
/// Without a clean history, the first failure may have been a flake, and the later ones another commit's fault.
pub(super) fn counted_only_at(
    world: World<'_>,
    incident: &Incident,
    test: &FailedTest,
) -> Fetch<Option<CommitRef>> {
    let top = incident.finding.iter().find_map(|it| it.suspects.first());
    let Some(top) = top.filter(|it| !it.added_the_test() && !incident.is_proved()) else {
        return Ok(None);
    };
    // The passes are read only once they can make a difference.
    let is_clean = !has_failed_before(world, incident, test)?
        && (incident.builds.len() == 1
            || !awaits_only_repeats(world, incident)?
            || passes(world, incident)? == MOST_PASSES);
    Ok(commit_of(top).filter(|_| !is_clean))
}

pub(super) fn counts(world: World<'_>, only_at: Option<&CommitRef>, build: &Build) -> Fetch<bool> {
    let Some(commit) = only_at else {
        return Ok(true);
    };
    Ok((world.revision(build, &commit.repo)?).is_some_and(|it| it.high() == Some(&commit.sha)))
}

/// Makes the top suspect the culprit if the builds prove it, and otherwise says what is missing.
pub(super) fn judge(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    let Some(mut finding) = incident.finding.clone() else {
        return Ok(());
    };
    let Some(top) = finding.suspects.first() else {
        return Ok(());
    };
    let failures = Sightings::of(world, incident)?.failures(None)?;
    let needed = awaits_only_repeats(world, incident)?.then(|| match top.added_the_test() {
        true => FAILURES_OF_A_NEW_TEST,
        false => FAILURES_TO_NAME,
    });
    finding.verdict = Verdict::Suspects;
    let why = match (needed, failures) {
        (Some(needed), _) if failures >= needed => {
            finding.verdict = Verdict::Culprit;
            finding.suspects.truncate(1);
            if !incident.is_proved() {
                finding.explanation.clear();
            }
            format!(
                "The test has failed at least {needed} times in a row with this commit, and has not passed with it."
            )
        }
        (_, 0) => "No run shows for sure that the test keeps failing with this commit.".to_owned(),
        (Some(_), _) => {
            "The test has not yet failed often enough with this commit to rule out a flaky test."
                .to_owned()
        }
        (None, _) => {
            "Several commits may have broken the test. I blame none until builds leave only one."
                .to_owned()
        }
    };
    finding.explanation.insert(0, why);
    incident.finding = Some(finding);
    Ok(())
}

/// How many builds in a row passed on the failing builders, before they failed.
fn passes(world: World<'_>, incident: &Incident) -> Fetch<usize> {
    let (mut passes, mut needs) = (0, Needs::default());
    for streak in &incident.streaks {
        for build in world
            .mainline(&streak.home)?
            .furthest_first(world.builds_of(streak)?)
        {
            if passes == MOST_PASSES {
                break;
            }
            if incident.builds.contains(&build.id)
                || range::build_follows(world, build, &streak.first)?
            {
                continue;
            }
            match needs.gather(observe(world, build, incident.symptom(streak))) {
                Some(Observation::Present) => break,
                Some(Observation::Unknown) => {}
                Some(Observation::Absent) | None => passes += 1,
            }
        }
    }
    needs.settle().map(|()| passes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_repeats_for_a_naming_and_for_a_merge_rule_out_the_worst_flake() {
        let chance = |failures: usize| (f64::from(WORST_FLAKE) / 100.0).powf(failures as f64 - 1.0);
        assert!(chance(FAILURES_TO_NAME) < 1e-3 && chance(FAILURES_TO_MERGE) < 1e-5);
    }
}
