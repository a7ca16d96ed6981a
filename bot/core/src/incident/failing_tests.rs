//! Joins failing tests into incidents. Tests that start to fail together are one incident.

use landbot_blame::{FailedTest, TestOutcome};

use super::{
    correlate::{Incidents, add, is_same_outbreak, open},
    flakes,
};
use crate::{
    model::{Build, Failure, error_of, without_output},
    record::{BuildRef, Incident},
    world::{Fetch, World},
};

/// How many of an incident's tests each builder is followed by.
const MOST_FOLLOWED: usize = 20;

/// Adds `build` to the incidents of the tests that it failed, and opens one for the rest.
pub(super) fn place(
    world: World<'_>,
    incidents: &mut Incidents<'_>,
    build: &Build,
    failure: &Failure,
) -> Fetch<()> {
    let mark = BuildRef::of(world, build)?;
    let mut new: Vec<&FailedTest> = failure.failed_tests().iter().collect();
    for incident in incidents.values_mut() {
        let is_its = |test: &FailedTest| incident.tests.iter().any(|it| it.is_same(test));
        if !failure.failed_tests().iter().any(is_its) || !is_same_outbreak(world, incident, &mark)?
        {
            continue;
        }
        // If its list is cut, nothing shows that a test is new.
        let may_hold_all = incident.unlisted_tests > 0;
        new.retain(|it| !may_hold_all && !is_its(it));
        let incident = incident.to_mut();
        add(world, incident, build, failure, &mark)?;
        follow(incident, build, failure);
    }
    let mut tests = Vec::new();
    for test in new {
        if !flakes::is_excused(world, build, test)? {
            tests.push(test.clone());
        }
    }
    if let Some(first) = tests.first() {
        let incident = open(incidents, build, failure, &mark, error_of(first));
        incident.tests = tests;
        incident.unlisted_tests = failure.unlisted_tests;
        follow(incident, build, failure);
    }
    Ok(())
}

/// If `build` is its builder's latest with the incident, notes which tests it failed.
///
/// A test that passes while the others go on failing is no part of the incident. It may be a flake that
/// came along by chance.
fn follow(incident: &mut Incident, build: &Build, failure: &Failure) {
    let Some(streak) = incident
        .streaks
        .iter_mut()
        .find(|it| it.last.build == build.id)
    else {
        return;
    };
    let has_passed = |test: &&FailedTest| {
        streak.step == failure.step
            && matches!(
                failure.tests.outcome(test),
                TestOutcome::Passed | TestOutcome::Flaky
            )
    };
    let passed: Vec<FailedTest> = streak.tests.iter().filter(has_passed).cloned().collect();
    incident
        .tests
        .retain(|it| !passed.iter().any(|passed| passed.is_same(it)));
    let failed_here = |test: &FailedTest| failure.failed_tests().iter().find(|it| it.is_same(test));
    let failed = incident.tests.iter().filter_map(failed_here);
    streak.tests = failed.take(MOST_FOLLOWED).map(without_output).collect();
    for other in &mut incident.streaks {
        let is_left = |it: &FailedTest| incident.tests.iter().any(|own| own.is_same(it));
        if other.tests.iter().any(is_left) {
            other.tests.retain(is_left);
        }
    }
    if let Some(first) = incident.tests.first_mut().filter(|_| !passed.is_empty()) {
        if let Some(with_output) = failed_here(first) {
            first.clone_from(with_output);
        }
        incident.error = error_of(first);
        incident.signature = incident.error.signature();
    }
}
