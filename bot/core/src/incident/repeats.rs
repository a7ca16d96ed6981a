//! When a failing test or a crash has a culprit. One red log never names one, since the test may be flaky.

use landbot_blame::Verdict;

use super::{
    observe::{Observation, observe},
    only_commit, range,
    sightings::Sightings,
};
use crate::{
    record::{BuildRef, Incident, commit_of},
    text::count,
    world::{Fetch, Needs, World},
};

/// The highest rate of failure that is taken for a flake, in percent.
const WORST_FLAKE: u8 = 30;
/// A culprit is named once a flake would give such runs less often than this.
const CHANCE_TO_NAME: f64 = 1e-3;
/// So many failures in a row have a chance of less than 1 in 100,000 at the worst rate.
pub(crate) const FAILURES_TO_MERGE: usize = 10;
/// A test that a commit has just added has no history, and that commit is the one to ask even if it is flaky.
const FAILURES_OF_A_NEW_TEST: usize = 2;
/// More passes than this would not lower the number of failures that it takes, for what they cost to read.
const MOST_PASSES: usize = 24;

/// Makes the top suspect the culprit if the builds prove it, and otherwise says what is missing.
pub(super) fn judge(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    let Some(mut finding) = incident.finding.clone() else {
        return Ok(());
    };
    let Some(top) = finding.suspects.first() else {
        return Ok(());
    };
    let is_alone =
        only_commit::of(world, &finding.ranges)?.is_some_and(|it| Some(it) == commit_of(top));
    let failures = Sightings::of(world, incident)?.failures();
    let needed = match failures {
        _ if top.added_the_test() => Some(FAILURES_OF_A_NEW_TEST),
        _ if !is_alone => None,
        // The passes are read only once they can make a difference.
        _ if failures < failures_to_name(MOST_PASSES) => Some(failures + 1),
        _ => Some(failures_to_name(passes(world, incident)?)),
    };
    let times = count(failures, "build");
    let why = match needed {
        Some(needed) if failures >= needed => {
            finding.verdict = Verdict::Culprit;
            finding.suspects.truncate(1);
            finding.explanation.clear();
            format!("It has failed in {times} with this commit, and has not passed since.")
        }
        Some(_) => format!("It has failed in {times}, which is too few to rule out a flaky test."),
        None => "I name no culprit for it until builds have narrowed the range to one commit."
            .to_owned(),
    };
    finding.explanation.insert(0, why);
    incident.finding = Some(finding);
    Ok(())
}

/// How many failures in a row make a flake unlikely enough, after so many passes in a row.
fn failures_to_name(passes: usize) -> usize {
    // The first failure is why anyone is looking, so it is no evidence.
    let chance = |failures: usize, rate: f64| {
        (1.0 - rate).powf(passes as f64) * rate.powf(failures as f64 - 1.0)
    };
    let is_enough = |&failures: &usize| {
        (1..=WORST_FLAKE)
            .all(|percent| chance(failures, f64::from(percent) / 100.0) < CHANCE_TO_NAME)
    };
    (2..FAILURES_TO_MERGE)
        .find(is_enough)
        .unwrap_or(FAILURES_TO_MERGE)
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
                || range::follows(world, &BuildRef::of(world, build)?, &streak.first)?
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
    fn a_longer_clean_history_needs_fewer_failures() {
        assert_eq!(
            [0, 3, 6, 10, MOST_PASSES].map(failures_to_name),
            [7, 6, 5, 4, 3]
        );
    }

    #[test]
    fn the_failures_for_a_merge_rule_out_the_worst_flake() {
        assert!((f64::from(WORST_FLAKE) / 100.0).powf(FAILURES_TO_MERGE as f64) < 1e-5);
    }
}
