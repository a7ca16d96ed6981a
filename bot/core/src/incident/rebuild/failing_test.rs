//! Rebuilds for a failing test or a crash, where any one failure may be a flake.

use landbot_blame::{
    FailedTest,
    bisect::{Outcome, Revision, Step},
};

use super::{CLEARED, begin, is_idle, is_within, proof_lacking, rerun, runs, search};
use crate::{
    incident::{correlate::unused_id, failing_tests, repeats, test_search::TestSearch},
    record::{Commits, Decision, History, Incident, RebuildResult, Rebuilds, Record},
    world::{Fetch, World},
};

/// Reads the rebuild under way and amends the finding with all results. Returns what is best to build next.
pub(super) fn amend(
    world: World<'_>,
    incident: &mut Incident,
    decision: &mut Decision,
) -> Fetch<Option<Commits>> {
    if incident.rebuilds.is_none()
        && let Ok(rebuilds) = begin(world, incident)?
        && is_worth_a_search(world, incident, decision)?
    {
        incident.rebuilds = Some(rebuilds);
    }
    let Some(mut rebuilds) = incident.rebuilds.take() else {
        return Ok(None);
    };
    runs::follow(world, incident, &mut rebuilds)?;
    incident.rebuilds = Some(rebuilds.clone());
    let Some(mut finding) = incident.finding.clone() else {
        return Ok(None);
    };
    if world.state.is_flaky(incident, world.now) {
        rebuilds.flake_percent = repeats::flake_percent(world, incident)?;
    }
    let attempts = of_one_test(incident.followed_tests(), &rebuilds.attempts);
    let range = search(world, &rebuilds.ranges, &attempts)?;
    let search = TestSearch::new(
        &range,
        &finding.suspects,
        f64::from(rebuilds.flake_percent) / 100.0,
    );
    let next = match (search.next(), &rebuilds.stopped) {
        (Step::Culprit(index), _) => {
            let mut confirmed = finding.clone();
            search.confirm(index, &mut confirmed);
            if is_within(world, &confirmed, &finding.ranges)? {
                finding = confirmed;
                let commits = range.commits_at(Revision::Commit(index));
                let other = part_with_other_causes(world, incident, &rebuilds, &commits);
                decision
                    .records
                    .extend(other.map(|it| Record::Incident(Box::new(it))));
                Some(commits)
            } else {
                search.give_up(CLEARED, &mut finding);
                None
            }
        }
        (Step::Unsure(doubt), _) => {
            search.give_up(&TestSearch::why(doubt), &mut finding);
            None
        }
        (Step::Build(_), Some(why)) => {
            search.give_up(why, &mut finding);
            None
        }
        (Step::Build(revision), None) => {
            search.drop_cleared(&mut finding);
            Some(range.commits_at(revision))
        }
    };
    incident.finding = Some(finding);
    Ok(next)
}

/// Builds `next`, if there is no culprit yet or its revert needs more failures to merge.
pub(super) fn order(
    world: World<'_>,
    incident: &mut Incident,
    next: Option<Commits>,
    decision: &mut Decision,
) -> Fetch<()> {
    let is_open = incident.culprit().is_none();
    if let Some(commits) = next.filter(|_| !incident.is_rerunning()) {
        let is_requested = incident.rebuilds.iter().any(|it| it.requested.is_some());
        if is_open
            || (is_requested && !incident.is_proved())
            || proof_lacking(world, incident)?.is_some()
        {
            runs::start(world, incident, commits)?;
        }
    }
    if let Some(news) = runs::request(world, incident, decision)?
        && let Some(finding) = incident.finding.as_mut().filter(|_| is_open)
    {
        finding.explanation.insert(0, news);
    }
    Ok(())
}

/// Most single failures are flakes, so a re-run or the builder's next build goes first if one is coming.
/// A test that is known to be flaky has an incident only once it has failed several builds in a row.
fn is_worth_a_search(
    world: World<'_>,
    incident: &Incident,
    decision: &mut Decision,
) -> Fetch<bool> {
    Ok(incident.builds.len() > 1
        || world.state.is_flaky(incident, world.now)
        || (!rerun::comes_first(world, incident)? && is_idle(world, incident.lead(), decision)?))
}

/// The results as they were for the test that failed most. Another may be a flake that came along.
fn of_one_test(tests: &[FailedTest], attempts: &[RebuildResult]) -> Vec<RebuildResult> {
    let failures = |test: &&FailedTest| {
        let failed = attempts
            .iter()
            .filter(|it| it.outcome_of(Some(test)) == Outcome::Fails);
        failed.count()
    };
    let test = tests.iter().rev().max_by_key(failures);
    let own = |attempt: &RebuildResult| RebuildResult {
        outcome: attempt.outcome_of(test),
        ..attempt.clone()
    };
    attempts.iter().map(own).collect()
}

/// Takes out the tests that passed with the culprit, since they have another cause.
///
/// Returns an incident for those that have failed more than once, which starts from the rebuilds made so far.
fn part_with_other_causes(
    world: World<'_>,
    incident: &mut Incident,
    rebuilds: &Rebuilds,
    culprit: &Commits,
) -> Option<Incident> {
    let has_ended = |test: &FailedTest, outcome, only: Option<&Commits>| {
        let mut all = rebuilds
            .attempts
            .iter()
            .filter(|it| only.is_none_or(|only| it.commits == *only));
        all.any(|it| it.outcome_of(Some(test)) == outcome)
    };
    let followed = incident.followed_tests().iter();
    let passed = Vec::from_iter(
        followed
            .filter(|it| has_ended(it, Outcome::Passes, Some(culprit)))
            .cloned(),
    );
    let is_others = |test: &FailedTest| {
        passed.contains(test)
            && (incident.builds.len() > 1 || has_ended(test, Outcome::Fails, None))
    };
    let other = passed.iter().any(is_others).then(|| {
        let mut other = Incident {
            id: unused_id(incident.opened, |id| world.state.incidents.contains_key(id)),
            finding: None,
            rebuilds: Some(Rebuilds {
                asked: Vec::new(),
                running: None,
                stopped: None,
                ..rebuilds.clone()
            }),
            reruns: Vec::new(),
            questioned: Vec::new(),
            responses: Vec::new(),
            history: History::default(),
            unlisted_tests: 0,
            ..incident.clone()
        };
        let rest = Vec::from_iter(incident.tests.iter().filter(|it| !is_others(it)).cloned());
        failing_tests::remove(&mut other, &rest);
        other
    });
    failing_tests::remove(incident, &passed);
    other
}
