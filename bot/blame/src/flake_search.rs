//! Chooses where to run a failing test next, when any one failure may be a flake.
//!
//! It follows "Flake Aware Culprit Finding" (Henderson and others, ICST 2023). A broken test always
//! fails and a sound one fails at its flake rate, so a pass clears every commit up to its own, and
//! a failure only makes them likelier. Like `bisect`, the planner keeps no state.

use crate::bisect::{Doubt, MAX_INCONCLUSIVE, Outcome, Revision, Step, Trial};

/// After this many runs the search gives up.
pub const MOST_RUNS: usize = 40;
/// How likely it is at first that the test was broken before the range, or by the rebuilder.
const BROKEN_BEFORE: f64 = 0.02;
/// How likely it is at first that even a test that never flakes passes at the end of the range.
const NOT_REPRODUCED: f64 = 0.05;
/// The part of the suspicion that is spread evenly, for a culprit that left no evidence.
const UNRANKED: f64 = 0.2;
/// How many runs the given flake rate counts as, beside the search's own runs of sound commits.
const RATE_WEIGHT: f64 = 10.0;
/// No history is long enough to show that a test never flakes.
const LOWEST_RATE: f64 = 0.01;
const HIGHEST_RATE: f64 = 0.9;

pub struct FlakeSearch<'a> {
    /// The ranking's score of each commit, oldest first (0: no evidence).
    pub scores: &'a [f64],
    /// How often the test fails when nothing is broken, from 0 to 1.
    pub flake_rate: f64,
    /// The greatest chance of error at which a commit is named.
    pub risk: f64,
}

/// How likely each account of the failure is. They sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Belief {
    pub broken_before: f64,
    /// For each commit, that it is the culprit.
    pub commits: Vec<f64>,
    /// That no commit broke the test.
    pub no_culprit: f64,
}

impl FlakeSearch<'_> {
    /// The next step, given every run so far. The run that first showed the failure is not one.
    pub fn plan(&self, trials: &[Trial]) -> Step {
        let count = self.scores.len();
        if count == 0 {
            return Step::Unsure(Doubt::EmptyRange);
        }
        if trials
            .iter()
            .any(|it| it.revision >= Revision::Commit(count))
        {
            return Step::Unsure(Doubt::UnknownCommit);
        }
        let runs = Runs::new(count, trials);
        if runs.earliest > count {
            return Step::Unsure(Doubt::NotReproduced);
        }
        let chances = self.chances(&runs);
        let sure = (0..=count).find(|&position| 1.0 - chances[position] <= self.risk);
        let next = match sure {
            Some(0) => return Step::Unsure(Doubt::FailsAtBase),
            // However strong the ranking, a culprit must be seen to fail, and its parent to pass.
            Some(position) if runs.failures[position] == 0 => Some(position),
            Some(position) if runs.earliest < position => Some(position - 1),
            Some(position) => return Step::Culprit(position - 1),
            None => self.most_telling(&runs, &chances),
        };
        let inconclusive = trials
            .iter()
            .filter(|it| it.outcome == Outcome::Inconclusive);
        match next.filter(|it| runs.can_run(*it)) {
            _ if trials.len() >= MOST_RUNS => Step::Unsure(Doubt::TooFlaky),
            Some(position) if inconclusive.count() < MAX_INCONCLUSIVE => {
                Step::Build(Revision::at(position))
            }
            _ => Step::Unsure(Doubt::Inconclusive),
        }
    }

    /// Runs outside the range are left out.
    pub fn belief(&self, trials: &[Trial]) -> Belief {
        let count = self.scores.len();
        let chances = self.chances(&Runs::new(count, trials));
        Belief {
            broken_before: chances[0],
            commits: chances[1..=count].to_vec(),
            no_culprit: chances[count + 1],
        }
    }

    /// For each position, the chance that it is the first at which the test is broken. Position 0
    /// is the base, and the one after the last commit means that it is broken nowhere.
    fn chances(&self, runs: &Runs) -> Vec<f64> {
        let rate = runs.flake_rate(self.flake_rate);
        let mut chances = self.prior();
        // The failures below a position must all have been flakes, if it is the first broken one.
        let mut flukes = 1.0;
        for (position, chance) in chances.iter_mut().enumerate() {
            if position < runs.earliest {
                *chance = 0.0;
            } else {
                *chance *= flukes;
                flukes *= rate.powi(runs.failures[position].into());
            }
        }
        let total: f64 = chances.iter().sum();
        chances.iter().map(|it| it / total).collect()
    }

    fn prior(&self) -> Vec<f64> {
        let sound = |score: &f64| {
            if score.is_finite() {
                score.max(0.0)
            } else {
                0.0
            }
        };
        let evidence: f64 = self.scores.iter().map(sound).sum();
        let even = (self.scores.len() as f64).recip();
        let commits = self.scores.iter().map(|score| {
            let ranked = if evidence > 0.0 {
                sound(score) / evidence
            } else {
                even
            };
            (1.0 - UNRANKED) * ranked + UNRANKED * even
        });
        let no_culprit = NOT_REPRODUCED + sound_rate(self.flake_rate);
        [BROKEN_BEFORE]
            .into_iter()
            .chain(commits)
            .chain([no_culprit])
            .collect()
    }

    /// The position whose run is expected to tell most, if any can tell enough to matter.
    fn most_telling(&self, runs: &Runs, chances: &[f64]) -> Option<usize> {
        let rate = runs.flake_rate(self.flake_rate);
        let mut broken = 0.0;
        let gains =
            chances[..=self.scores.len()]
                .iter()
                .enumerate()
                .filter_map(|(position, chance)| {
                    broken += chance;
                    let sound = 1.0 - broken;
                    let gain = entropy(sound * (1.0 - rate)) - sound * entropy(rate);
                    let is_open = sound.min(broken) > self.risk / 10.0;
                    (is_open && runs.can_run(position)).then_some((position, gain))
                });
        gains
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(position, _)| position)
    }
}

/// The runs so far, counted by position.
struct Runs {
    failures: Vec<u8>,
    passes: Vec<u8>,
    inconclusive: Vec<u8>,
    /// The position after the last that passed.
    earliest: usize,
}

impl Runs {
    fn new(commits: usize, trials: &[Trial]) -> Self {
        let count = |outcome| {
            let mut counts = vec![0_u8; commits + 2];
            let alike = trials.iter().filter(|it| it.outcome == outcome);
            for trial in alike.filter(|it| it.revision < Revision::Commit(commits)) {
                let count = &mut counts[trial.revision.position()];
                *count = count.saturating_add(1);
            }
            counts
        };
        let passes = count(Outcome::Passes);
        Self {
            earliest: passes.iter().rposition(|it| *it > 0).map_or(0, |it| it + 1),
            failures: count(Outcome::Fails),
            inconclusive: count(Outcome::Inconclusive),
            passes,
        }
    }

    fn can_run(&self, position: usize) -> bool {
        self.inconclusive[position] <= self.failures[position]
    }

    /// A failure at a commit that has been cleared was a flake, so these may show a higher rate.
    fn flake_rate(&self, given: f64) -> f64 {
        let sum = |counts: &[u8]| {
            counts[..self.earliest]
                .iter()
                .map(|it| f64::from(*it))
                .sum::<f64>()
        };
        let (flakes, given) = (sum(&self.failures), sound_rate(given));
        let seen = (flakes + given * RATE_WEIGHT) / (flakes + sum(&self.passes) + RATE_WEIGHT);
        sound_rate(seen.max(given))
    }
}

fn sound_rate(rate: f64) -> f64 {
    if rate.is_nan() {
        HIGHEST_RATE
    } else {
        rate.clamp(LOWEST_RATE, HIGHEST_RATE)
    }
}

/// Of an event that has this chance, in nats.
fn entropy(chance: f64) -> f64 {
    let term = |it: f64| if it > 0.0 { -it * it.ln() } else { 0.0 };
    term(chance) + term(1.0 - chance)
}
