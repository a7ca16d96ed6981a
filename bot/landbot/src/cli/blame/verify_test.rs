//! `landbot blame --verify` for a failing test: runs it here until chance cannot explain the result.

use anyhow::Result;
use landbot_blame::{
    BuildError, Class, FailedTest, TestOutcome,
    bisect::{Outcome, Step},
};
use landbot_core::{
    incident::{
        search::{Candidate, Search},
        test_search::TestSearch,
    },
    model::Colour,
    record::{Commits, Finding, RebuildOrder, RebuildResult},
    text::one_line,
};

use super::verify::{announce, run};
use crate::ci::Local;

/// The test to run, and how often it is taken to fail by chance.
#[derive(Clone, Copy)]
pub(super) struct Flaky<'a> {
    pub test: &'a FailedTest,
    pub rate: f64,
}

pub(super) async fn search(
    local: &Local,
    (base, ranges): (Commits, Vec<Vec<Candidate>>),
    error: &BuildError,
    flaky: Flaky<'_>,
    finding: &mut Finding,
) -> Result<Vec<RebuildResult>> {
    let mut attempts = Vec::new();
    loop {
        let range = Search::new(base.clone(), ranges.clone(), &attempts);
        let search = TestSearch::new(&range, &finding.suspects, flaky.rate);
        let revision = match search.next() {
            Step::Build(revision) => revision,
            Step::Culprit(index) => {
                search.confirm(index, finding);
                return Ok(attempts);
            }
            Step::Unsure(doubt) => {
                search.give_up(&TestSearch::why(doubt), finding);
                return Ok(attempts);
            }
        };
        let order = announce(&range, revision, attempts.len(), error).of_tests([flaky.test]);
        attempts.push(RebuildResult {
            outcome: run_test(local, &order, flaky.test).await?,
            commits: order.commits,
            url: None,
            tests: Default::default(),
        });
    }
}

async fn run_test(local: &Local, order: &RebuildOrder, test: &FailedTest) -> Result<Outcome> {
    let is_green = run(local, order).await?.colour == Colour::Green;
    let diagnosis = local.diagnosis()?;
    // The command may run this test alone, or through another runner than the builder's.
    let is_named = diagnosis.tests.failed.iter().any(|it| it.name == test.name);
    let outcome = match diagnosis.tests.outcome(test) {
        _ if is_named => Outcome::Fails,
        TestOutcome::Passed | TestOutcome::Flaky => Outcome::Passes,
        _ if is_green && diagnosis.class == Class::None => Outcome::Passes,
        _ => Outcome::Inconclusive,
    };
    match outcome {
        Outcome::Passes => eprintln!("  the test passes"),
        Outcome::Fails => eprintln!("  the test fails"),
        Outcome::Inconclusive => {
            let words = one_line(&local.last_words()?);
            eprintln!("  fails, and does not name the test: {words}");
        }
    }
    Ok(outcome)
}
