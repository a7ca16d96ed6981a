//! The search that is aware of flakes, against seeded flakes and misleading rankings.

use fastrand::Rng;
use landbot_blame::bisect::Outcome::{Fails, Inconclusive, Passes};
use landbot_blame::bisect::Revision::{Base, Commit};
use landbot_blame::bisect::{Doubt, Outcome, Revision, Step, Trial};
use landbot_blame::flake_search::{FlakeSearch, MOST_RUNS};

/// A search that is as sure as three failures in a row would make it, and at least 99% sure.
fn planner(scores: &[f64], flake_rate: f64) -> FlakeSearch<'_> {
    let risk = flake_rate.powi(3).min(0.01);
    FlakeSearch {
        scores,
        flake_rate,
        risk,
    }
}

fn follow(search: &FlakeSearch, mut run: impl FnMut(Revision) -> Outcome) -> (Step, Vec<Trial>) {
    let mut trials = Vec::new();
    loop {
        let step = search.plan(&trials);
        let Step::Build(revision) = step else {
            return (step, trials);
        };
        assert!(trials.len() < MOST_RUNS);
        let outcome = run(revision);
        trials.push(Trial { revision, outcome });
    }
}

fn broken_from(culprit: usize, rate: f64, seed: u64) -> impl FnMut(Revision) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    move |revision| {
        if revision >= Commit(culprit) || rng.f64() < rate {
            Fails
        } else {
            Passes
        }
    }
}

fn suspecting(index: usize) -> Vec<f64> {
    (0..32)
        .map(|it| if it == index { 90.0 } else { 0.0 })
        .collect()
}

#[test]
fn a_culprit_is_seen_to_fail_and_its_parent_to_pass_whatever_the_ranking_says() {
    for (culprit, suspect) in (0..32).flat_map(|it| [(it, it), (it, 0), (it, 17), (it, 31)]) {
        let scores = suspecting(suspect);
        let search = planner(&scores, 0.1);
        let (step, trials) = follow(&search, broken_from(culprit, 0.0, 0));
        assert_eq!(step, Step::Culprit(culprit));
        let parent = culprit.checked_sub(1).map_or(Base, Commit);
        let has = |revision, outcome| trials.contains(&Trial { revision, outcome });
        assert!(
            has(Commit(culprit), Fails) && has(parent, Passes),
            "{trials:?}"
        );
        assert!(
            trials.len() <= if culprit == suspect { 5 } else { 13 },
            "{trials:?}"
        );
        assert!(search.belief(&trials).commits[culprit] >= 0.999);
    }
}

#[test]
fn flakes_mislead_it_no_more_often_than_its_risk() {
    let mut wrong = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        // One range in five has no culprit, and the ranking is right in half of the others.
        let culprit = rng.usize(..40);
        let scores = suspecting(if rng.bool() {
            culprit % 32
        } else {
            rng.usize(..32)
        });
        let (step, _) = follow(&planner(&scores, 0.3), broken_from(culprit, 0.3, !seed));
        let right = if culprit < 32 {
            Step::Culprit(culprit)
        } else {
            Step::Unsure(Doubt::NotReproduced)
        };
        wrong += usize::from(step != right);
    }
    assert!(wrong <= 10, "{wrong}");
}

#[test]
fn a_lower_risk_takes_more_failures() {
    let scores = suspecting(9);
    let runs = |risk| {
        let search = FlakeSearch {
            scores: &scores,
            flake_rate: 0.3,
            risk,
        };
        follow(&search, broken_from(9, 0.0, 0)).1.len()
    };
    assert!(runs(1e-5) >= runs(1e-2) + 5);
}

#[test]
fn a_flake_that_the_search_sees_raises_the_rate() {
    let scores = [0.0; 4];
    let belief = |runs: &[(usize, Outcome)]| {
        let trials = runs.iter().map(|&(index, outcome)| Trial {
            revision: Commit(index),
            outcome,
        });
        planner(&scores, 0.01).belief(&Vec::from_iter(trials))
    };
    let clean = belief(&[(0, Passes), (1, Fails)]);
    let flaked = belief(&[(0, Fails), (0, Passes), (1, Fails)]);
    assert!(
        clean.commits[1] > 0.95 && flaked.commits[1] < 0.85,
        "{flaked:?}"
    );
    assert_eq!((flaked.broken_before, flaked.commits[0]), (0.0, 0.0));
    assert!((flaked.commits.iter().sum::<f64>() + flaked.no_culprit - 1.0).abs() < 1e-9);
}

#[test]
fn it_names_nobody_where_the_runs_cannot_tell() {
    let scores = suspecting(9);
    let end = |rate, run: &dyn Fn(Revision) -> Outcome| follow(&planner(&scores, rate), run).0;
    assert_eq!(end(0.1, &|_| Passes), Step::Unsure(Doubt::NotReproduced));
    assert_eq!(end(0.1, &|_| Fails), Step::Unsure(Doubt::FailsAtBase));
    assert_eq!(end(f64::NAN, &|_| Fails), Step::Unsure(Doubt::TooFlaky));
    assert_eq!(
        end(0.1, &|_| Inconclusive),
        Step::Unsure(Doubt::Inconclusive)
    );
    let parent_does_not_build = |revision: Revision| match revision.cmp(&Commit(8)) {
        std::cmp::Ordering::Less => Passes,
        std::cmp::Ordering::Equal => Inconclusive,
        std::cmp::Ordering::Greater => Fails,
    };
    assert_eq!(
        end(0.1, &parent_does_not_build),
        Step::Unsure(Doubt::Inconclusive)
    );
    assert_eq!(planner(&[], 0.1).plan(&[]), Step::Unsure(Doubt::EmptyRange));
    let outside = Trial {
        revision: Commit(32),
        outcome: Fails,
    };
    assert_eq!(
        planner(&scores, 0.1).plan(&[outside]),
        Step::Unsure(Doubt::UnknownCommit)
    );
}
