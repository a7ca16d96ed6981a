//! A search by rebuilding for the commit that broke a test, which allows for flakes.

use std::collections::BTreeSet;

use landbot_blame::{
    Evidence, EvidenceKind, Extent, FailedTest, Signature, Suspect, TestOutcome, Verdict,
    bisect::{Doubt, Outcome, Revision, Step, Trial},
    flake_search::FlakeSearch,
};

use super::search::{Search, parent};
use crate::{
    model::{Colour, Failure},
    record::{Finding, RebuildOrder, RebuildResult},
    text::count,
    world::Rebuilt,
};

/// The greatest chance of error at which a commit is named.
const RISK: f64 = 0.001;

impl Rebuilt {
    /// What it shows of each of `tests`, which first failed in `step`.
    pub(crate) fn attempt_of_tests(
        &self,
        order: &RebuildOrder,
        tests: &[FailedTest],
        step: &str,
    ) -> RebuildResult {
        // No error has an empty signature, so this says only whether the step or the whole run passed.
        let whole = self.attempt(order, &Signature(String::new()), Some(step));
        let failures = || {
            self.details
                .failures
                .iter()
                .filter(|_| self.colour != Colour::Grey)
        };
        let outcome = |test: &FailedTest| {
            if failures()
                .flat_map(Failure::failed_tests)
                .any(|it| it.name == test.name)
            {
                Outcome::Fails
            } else if failures().any(|it| has_passed(test, it, order)) {
                Outcome::Passes
            } else {
                whole.outcome
            }
        };
        let each = Vec::from_iter(tests.iter().map(outcome));
        let names = tests.iter().map(|it| it.name.clone());
        RebuildResult {
            outcome: [Outcome::Fails, Outcome::Inconclusive]
                .into_iter()
                .find(|it| each.contains(it))
                .unwrap_or(Outcome::Passes),
            tests: names.zip(each).collect(),
            ..whole
        }
    }
}

/// A run that was told to take just some tests is smaller than the builder's, so its size shows nothing.
fn has_passed(test: &FailedTest, failure: &Failure, order: &RebuildOrder) -> bool {
    let runs = &failure.tests.runs;
    matches!(
        failure.tests.outcome(test),
        TestOutcome::Passed | TestOutcome::Flaky
    ) || (order.tests.contains(&test.name)
        && !failure.tests.is_cut
        && runs.iter().all(|it| it.extent != Extent::Partial)
        && runs
            .iter()
            .any(|it| (it.runner, &it.suite) == (test.run.runner, &test.run.suite)))
}

pub struct TestSearch<'a> {
    range: &'a Search<'a>,
    scores: Vec<f64>,
    flake_rate: f64,
    /// The commit that added the test, if one of the range did.
    added: Option<usize>,
    trials: Vec<Trial>,
}

impl<'a> TestSearch<'a> {
    /// `suspects` are the log's, and `flake_rate` is how often the test is taken to fail by chance.
    pub fn new(range: &'a Search<'a>, suspects: &[Suspect], flake_rate: f64) -> Self {
        let added =
            (suspects.iter().filter(|it| it.added_the_test())).find_map(|it| range.index_of(it));
        // A test cannot fail before it exists, and a command that asks for it there may well fail.
        let before = added.map(|index| Trial {
            revision: parent(index),
            outcome: Outcome::Passes,
        });
        // A run can be lost, so a commit is given up only when a second one tells nothing either.
        let mut lost = BTreeSet::new();
        let trials = range.trials().map(|(trial, _)| trial);
        let trials =
            trials.filter(|it| it.outcome != Outcome::Inconclusive || !lost.insert(it.revision));
        Self {
            scores: range.scores(suspects),
            trials: before.into_iter().chain(trials).collect(),
            range,
            flake_rate,
            added,
        }
    }

    fn planner(&self) -> FlakeSearch<'_> {
        FlakeSearch {
            scores: &self.scores,
            flake_rate: self.flake_rate,
            risk: RISK,
        }
    }

    pub fn next(&self) -> Step {
        self.planner().plan(&self.trials)
    }

    /// Makes the commit at `index`, which the runs single out, the culprit.
    pub fn confirm(&self, index: usize, finding: &mut Finding) {
        let before = match self.added == Some(index) {
            true => "does not exist at its parent".to_owned(),
            false => format!(
                "passes at its parent{}",
                self.range.link(parent(index), Outcome::Passes)
            ),
        };
        let text = format!(
            "Confirmed by rebuilds: the test fails with this commit{}, and {before}.",
            self.range.link(Revision::Commit(index), Outcome::Fails)
        );
        let kind = EvidenceKind::Rebuilt;
        self.range.name(index, Evidence { kind, text }, finding);
        finding.explanation = vec![format!(
            "The chance of another cause is under 1 in {:.0}, if the test flakes in up to {:.0}% of runs.",
            RISK.recip(),
            100.0 * self.flake_rate.max(0.01)
        )];
    }

    pub fn why(doubt: Doubt) -> String {
        match doubt {
            Doubt::NotReproduced => {
                "the test passes at the end of the range, so it is flaky or fails only on the builder".to_owned()
            }
            doubt => doubt.to_string(),
        }
    }

    /// A pass clears a commit only if the rebuilder can show the failure at all.
    pub(super) fn drop_cleared(&self, finding: &mut Finding) {
        if self.trials.iter().any(|it| it.outcome == Outcome::Fails) {
            let chances = self.planner().belief(&self.trials).commits;
            (finding.suspects).retain(|it| {
                self.range
                    .index_of(it)
                    .is_none_or(|index| chances[index] > RISK)
            });
        }
        if finding.suspects.is_empty() {
            (finding.verdict, finding.explanation) = (Verdict::None, Vec::new());
        }
    }

    /// Leaves no culprit, says `why`, and drops the suspects that the runs have cleared.
    pub fn give_up(&self, why: &str, finding: &mut Finding) {
        self.drop_cleared(finding);
        let line = match self.range.trials().count() {
            0 => format!("Nothing was rebuilt: {why}."),
            made => format!("Unsure after {}: {why}.", count(made, "rebuild")),
        };
        finding.explanation.insert(0, line);
    }
}
