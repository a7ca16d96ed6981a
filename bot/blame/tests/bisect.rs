//! The rebuild planner, against every culprit and every wrong hint.

use fastrand::Rng;
use landbot_blame::bisect::Outcome::{Fails, Inconclusive, Passes};
use landbot_blame::bisect::Revision::{Base, Commit};
use landbot_blame::bisect::{Doubt, Outcome, Revision, Step, Trial, plan};

/// Follows the planner to its end, and counts the builds.
fn run(scores: &[f64], mut build: impl FnMut(Revision) -> Outcome) -> (Step, usize) {
    let mut trials: Vec<Trial> = Vec::new();
    loop {
        let Step::Build(revision) = plan(scores, &trials) else {
            return (plan(scores, &trials), trials.len());
        };
        assert!(
            trials.iter().all(|trial| trial.revision != revision),
            "built twice"
        );
        trials.push(Trial {
            revision,
            outcome: build(revision),
        });
    }
}

fn broken_from(culprit: usize) -> impl Fn(Revision) -> Outcome {
    move |revision| {
        if revision >= Commit(culprit) {
            Fails
        } else {
            Passes
        }
    }
}

fn suspecting(top: usize, commits: usize) -> Vec<f64> {
    (0..commits)
        .map(|index| if index == top { 5.0 } else { 0.0 })
        .collect()
}

#[test]
fn a_right_top_suspect_takes_two_builds() {
    for culprit in 0..32 {
        let mut scores = vec![1.0; 32];
        scores[culprit] = 1.5;
        assert_eq!(
            run(&scores, broken_from(culprit)),
            (Step::Culprit(culprit), 2)
        );
    }
}

#[test]
fn no_evidence_takes_at_most_six_builds_of_32_commits() {
    for culprit in 0..32 {
        let (step, builds) = run(&[0.0; 32], broken_from(culprit));
        assert_eq!(step, Step::Culprit(culprit));
        assert!(builds <= 6, "{builds} builds for {culprit}");
    }
}

#[test]
fn any_wrong_top_suspect_stays_within_the_budget() {
    for commits in 1..=40_usize {
        let budget = commits.next_power_of_two().ilog2() as usize + 2;
        for (top, culprit) in (0..commits).flat_map(|top| (0..commits).map(move |c| (top, c))) {
            let (step, builds) = run(&suspecting(top, commits), broken_from(culprit));
            assert_eq!(step, Step::Culprit(culprit));
            assert!(
                builds <= budget,
                "{builds} builds: {culprit} of {commits}, top {top}"
            );
        }
    }
}

#[test]
fn any_scores_take_at_most_seven_builds_of_32_commits() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let scores: Vec<_> = (0..32)
            .map(|_| (rng.f64() * 2.0).floor() * 1e3_f64.powf(rng.f64()))
            .collect();
        for culprit in 0..32 {
            let (step, builds) = run(&scores, broken_from(culprit));
            assert_eq!(step, Step::Culprit(culprit));
            assert!(builds <= 7, "{builds} builds for {culprit} with {scores:?}");
        }
    }
}

#[test]
fn a_second_suspect_is_found_sooner_than_by_plain_bisection() {
    let mut scores = suspecting(3, 32);
    scores[20] = 4.0;
    assert_eq!(run(&scores, broken_from(20)), (Step::Culprit(20), 3));
}

#[test]
fn a_rebuilder_that_always_says_the_same_names_no_one() {
    for top in 0..=32 {
        let end = |outcome| run(&suspecting(top, 32), |_| outcome).0;
        assert_eq!(end(Passes), Step::Unsure(Doubt::NotReproduced));
        assert_eq!(end(Fails), Step::Unsure(Doubt::FailsAtBase));
        assert_eq!(end(Inconclusive), Step::Unsure(Doubt::Inconclusive));
    }
}

#[test]
fn an_unbuildable_commit_is_stepped_round_unless_it_would_decide() {
    for (skipped, culprit) in (0..16).flat_map(|s| (0..16).map(move |c| (s, c))) {
        let build = |revision| {
            if revision == Commit(skipped) {
                Inconclusive
            } else {
                broken_from(culprit)(revision)
            }
        };
        let expected = if culprit == skipped || culprit == skipped + 1 {
            Step::Unsure(Doubt::Inconclusive)
        } else {
            Step::Culprit(culprit)
        };
        assert_eq!(run(&suspecting(skipped, 16), build).0, expected);
    }
}

#[test]
fn of_all_possible_results_only_a_clean_edge_names_a_culprit() {
    let revisions = [Base, Commit(0), Commit(1), Commit(2), Commit(3)];
    let choices = [None, Some(Passes), Some(Fails), Some(Inconclusive)];
    for code in 0..4_usize.pow(5) {
        let seen = [0, 1, 2, 3, 4].map(|position| choices[code >> (2 * position) & 3]);
        let trials = revisions.into_iter().zip(seen);
        let trials = trials.filter_map(|(revision, outcome)| {
            Some(Trial {
                revision,
                outcome: outcome?,
            })
        });
        let step = plan(&[0.0, 2.0, 0.0, 1.0], &trials.collect::<Vec<_>>());
        for index in 0..4 {
            let (before, from) = seen.split_at(index + 1);
            let is_proved = (before[index], from[0]) == (Some(Passes), Some(Fails))
                && !before.contains(&Some(Fails))
                && !from.contains(&Some(Passes));
            assert_eq!(step == Step::Culprit(index), is_proved, "{seen:?}");
        }
    }
}

#[test]
fn odd_input_is_named() {
    let trial = |outcome| Trial {
        revision: Commit(1),
        outcome,
    };
    let flaky = [trial(Fails), trial(Passes)];
    assert_eq!(plan(&[0.0; 3], &flaky), Step::Unsure(Doubt::Contradictory));
    assert_eq!(plan(&[0.0], &flaky), Step::Unsure(Doubt::UnknownCommit));
    assert_eq!(plan(&[], &[]), Step::Unsure(Doubt::EmptyRange));
    assert_eq!(
        run(&[f64::NAN, -1.0, f64::INFINITY], broken_from(1)).0,
        Step::Culprit(1)
    );
}
