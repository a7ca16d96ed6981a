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
    let failed_here = |test: &FailedTest| failure.failed_tests().iter().find(|it| it.is_same(test));
    let failed = incident.tests.iter().filter_map(failed_here);
    streak.tests = failed
        .take(Incident::MOST_FOLLOWED)
        .map(without_output)
        .collect();
    if !passed.is_empty() {
        // The test that comes to stand for the incident needs its output.
        let mut left = incident
            .tests
            .iter_mut()
            .filter(|it| !passed.iter().any(|other| other.is_same(it)));
        if let Some(first) = left.next()
            && let Some(with_output) = failed_here(first)
        {
            first.clone_from(with_output);
        }
        remove(incident, &passed);
    }
}

/// Takes tests out of an incident that goes on without them.
pub(super) fn remove(incident: &mut Incident, tests: &[FailedTest]) {
    let is_left = |it: &FailedTest| !tests.iter().any(|other| other.is_same(it));
    incident.tests.retain(is_left);
    for streak in &mut incident.streaks {
        // With none, the streak would be taken for that of a build error.
        if streak.tests.iter().any(is_left) {
            streak.tests.retain(is_left);
        }
    }
    if let Some(first) = incident.tests.first().filter(|_| !tests.is_empty()) {
        incident.error = error_of(first);
        incident.signature = incident.error.signature();
    }
}
