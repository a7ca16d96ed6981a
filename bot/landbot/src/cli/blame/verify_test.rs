//! `landbot blame --verify` for a failing test: runs it here until chance cannot explain the result.

use anyhow::Result;
use landbot_blame::{
    BuildError, Class, Evidence, EvidenceKind, FailedTest, Suspect, TestOutcome, Verdict,
    bisect::{Doubt, Outcome, Revision, Step, Trial},
    flake_search::FlakeSearch,
};
use landbot_core::{
    incident::search::{Candidate, Search},
    model::Colour,
    record::{Finding, RebuildOrder, RebuildResult},
    text::{count, one_line},
};

use super::verify::{announce, run};
use crate::ci::Local;

/// The greatest chance of error at which a commit is named.
const RISK: f64 = 0.001;

/// The test to run, and how often it is taken to fail by chance.
#[derive(Clone, Copy)]
pub(super) struct Flaky<'a> {
    pub test: &'a FailedTest,
    pub rate: f64,
}

pub(super) async fn search(
    local: &Local,
    range: &Search<'_>,
    error: &BuildError,
    flaky: Flaky<'_>,
    finding: &mut Finding,
) -> Result<Vec<RebuildResult>> {
    let commits: Vec<_> = (0..)
        .map_while(|it| range.candidate(Revision::Commit(it)))
        .collect();
    let suspect = |commit: &Candidate| finding.suspects.iter().find(|it| is_of(it, commit));
    let suspects: Vec<_> = commits.iter().map(|it| suspect(it)).collect();
    let scores = Vec::from_iter(
        suspects
            .iter()
            .map(|it| it.map_or(0.0, |it| it.score.into())),
    );
    let planner = FlakeSearch {
        scores: &scores,
        flake_rate: flaky.rate,
        risk: RISK,
    };
    // A test cannot fail before it exists, and a command that asks for it there may well fail.
    let added = suspects
        .iter()
        .position(|it| it.is_some_and(Suspect::added_the_test));
    let mut trials = Vec::from_iter(added.map(|index| {
        Trial {
            revision: index
                .checked_sub(1)
                .map_or(Revision::Base, Revision::Commit),
            outcome: Outcome::Passes,
        }
    }));
    let mut attempts = Vec::new();
    let end = loop {
        let revision = match planner.plan(&trials) {
            Step::Build(revision) => revision,
            Step::Culprit(index) => break Ok(index),
            Step::Unsure(doubt) => break Err(doubt),
        };
        let order = announce(range, revision, attempts.len(), error);
        let outcome = run_test(local, &order, flaky.test).await?;
        trials.push(Trial { revision, outcome });
        attempts.push(RebuildResult {
            commits: order.commits,
            outcome,
            url: None,
        });
    };
    let runs = count(attempts.len(), "run");
    match end {
        Ok(index) => {
            let failures = trials
                .iter()
                .filter(|it| it.revision == Revision::Commit(index));
            let before = if added == Some(index) {
                "does not exist"
            } else {
                "passes"
            };
            let text = format!(
                "Confirmed by rebuilds: the test failed in {} of this commit, and {before} at its parent.",
                count(failures.count(), "run")
            );
            name_culprit(commits[index], text, finding);
            finding.explanation = vec![format!(
                "After {runs}, the chance of another cause is under 1 in {:.0}, if the test flakes in up to {:.0}% of runs.",
                RISK.recip(),
                100.0 * flaky.rate.max(0.01)
            )];
        }
        Err(doubt) => {
            // A pass clears a commit only if the command can show the failure at all.
            if trials.iter().any(|it| it.outcome == Outcome::Fails) {
                let chances = planner.belief(&trials).commits;
                let cleared = commits.iter().zip(chances).filter(|(_, it)| *it <= RISK);
                for (commit, _) in cleared {
                    finding.suspects.retain(|it| !is_of(it, commit));
                }
            }
            if finding.suspects.is_empty() {
                (finding.verdict, finding.explanation) = (Verdict::None, Vec::new());
            }
            let why = match doubt {
                Doubt::NotReproduced => "the test passes at the end of the range, so it is flaky or fails only on the builder".to_owned(),
                doubt => doubt.to_string(),
            };
            finding
                .explanation
                .insert(0, format!("Unsure after {runs}: {why}."));
        }
    }
    Ok(attempts)
}

fn is_of(suspect: &Suspect, commit: &Candidate) -> bool {
    suspect.repo == commit.repo && suspect.sha == commit.sha
}

fn name_culprit(commit: &Candidate, text: String, finding: &mut Finding) {
    let own = finding.suspects.drain(..).filter(|it| is_of(it, commit));
    let proof = Evidence {
        kind: EvidenceKind::Rebuilt,
        text,
    };
    let evidence = [proof]
        .into_iter()
        .chain(own.flat_map(|it| it.evidence))
        .collect();
    finding.verdict = Verdict::Culprit;
    finding.suspects = vec![Suspect {
        repo: commit.repo.clone(),
        sha: commit.sha.clone(),
        title: commit.title.clone(),
        score: 100,
        evidence,
    }];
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
