//! Chooses which commit to rebuild next, and says when the rebuilds have proved a culprit.
//!
//! The planner keeps no state: give it the same range and every result so far.

use serde::{Deserialize, Serialize};

/// After this many builds that tell nothing, more are unlikely to.
pub(crate) const MAX_INCONCLUSIVE: usize = 4;

/// A revision that can be rebuilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revision {
    /// The good revision: the parent of the range's first commit.
    Base,
    /// An index into the range, oldest first.
    Commit(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passes,
    /// With the signature of the error under investigation.
    Fails,
    /// It failed with another error, or could not be built.
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub revision: Revision,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Build(Revision),
    /// This commit was seen to fail, and its parent to pass.
    Culprit(usize),
    Unsure(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    #[error("the range has no commits")]
    EmptyRange,
    #[error("a result is for a commit outside the range")]
    UnknownCommit,
    #[error("the rebuild passes at the end of the range, so it does not reproduce the error")]
    NotReproduced,
    #[error("the rebuild fails before the range too")]
    FailsAtBase,
    #[error("a rebuild passed at or after a commit where another failed")]
    Contradictory,
    #[error("the commits that would decide it could not be built, or failed with another error")]
    Inconclusive,
    #[error("the test fails too often by chance for more runs to tell")]
    TooFlaky,
}

/// Plans the next step for a range whose commits, oldest first, have `scores` (0: no evidence).
///
/// A right top suspect takes 2 builds. However the scores mislead, `n` commits take at most
/// `ceil(log2(n)) + 2` builds that are not inconclusive.
pub fn plan(scores: &[f64], trials: &[Trial]) -> Step {
    if scores.is_empty() {
        return Step::Unsure(Doubt::EmptyRange);
    }
    if trials
        .iter()
        .any(|trial| trial.revision >= Revision::Commit(scores.len()))
    {
        return Step::Unsure(Doubt::UnknownCommit);
    }
    let search = Search::new(scores, trials);
    match search.earliest.cmp(&search.latest) {
        std::cmp::Ordering::Greater => Step::Unsure(Doubt::Contradictory),
        std::cmp::Ordering::Equal => match Revision::at(search.latest) {
            Revision::Base => Step::Unsure(Doubt::FailsAtBase),
            Revision::Commit(index) if index == scores.len() => Step::Unsure(Doubt::NotReproduced),
            Revision::Commit(index) => Step::Culprit(index),
        },
        std::cmp::Ordering::Less => match search.next_build() {
            Some(position) => Step::Build(Revision::at(position)),
            None => Step::Unsure(Doubt::Inconclusive),
        },
    }
}

impl Revision {
    pub(crate) fn at(position: usize) -> Self {
        position.checked_sub(1).map_or(Self::Base, Self::Commit)
    }

    pub(crate) fn position(self) -> usize {
        match self {
            Self::Base => 0,
            Self::Commit(index) => index + 1,
        }
    }
}

/// A search for the first position that fails. Position 0 is the base, and the one after the last
/// commit means that nothing fails. Nothing is assumed of either end, because the rebuilder is not
/// the builder that went red.
struct Search {
    /// The score at each position.
    scores: Vec<f64>,
    earliest: usize,
    latest: usize,
    inconclusive: Vec<usize>,
    builds_left: u32,
}

impl Search {
    fn new(scores: &[f64], trials: &[Trial]) -> Self {
        let positions = |outcome| {
            let trials = trials.iter().filter(move |trial| trial.outcome == outcome);
            trials.map(|trial| trial.revision.position())
        };
        let inconclusive: Vec<_> = positions(Outcome::Inconclusive).collect();
        let spent = u32::try_from(trials.len() - inconclusive.len()).unwrap_or(u32::MAX);
        let budget = scores.len().next_power_of_two().ilog2() + 2;
        let sound = |&score: &f64| {
            if score.is_finite() {
                score.max(0.0)
            } else {
                0.0
            }
        };
        Self {
            scores: [0.0]
                .into_iter()
                .chain(scores.iter().map(sound))
                .chain([0.0])
                .collect(),
            earliest: positions(Outcome::Passes)
                .max()
                .map_or(0, |passed| passed + 1),
            latest: positions(Outcome::Fails).min().unwrap_or(scores.len() + 1),
            inconclusive,
            builds_left: budget.saturating_sub(spent),
        }
    }

    fn next_build(&self) -> Option<usize> {
        if self.inconclusive.len() >= MAX_INCONCLUSIVE {
            return None;
        }
        self.top_suspect_or_parent()
            .or_else(|| self.weighted_middle())
    }

    fn is_worth_building(&self, position: usize) -> bool {
        (self.earliest..self.latest).contains(&position) && !self.inconclusive.contains(&position)
    }

    fn top_suspect_or_parent(&self) -> Option<usize> {
        let suspects = self
            .scores
            .iter()
            .enumerate()
            .filter(|(_, score)| **score > 0.0);
        let (top, _) = suspects.max_by(|a, b| a.1.total_cmp(b.1))?;
        [top, top - 1]
            .into_iter()
            .find(|&position| self.is_worth_building(position))
    }

    /// The build that best halves the suspicion, of those that leave few enough positions on each
    /// side for plain bisection to finish within the budget.
    fn weighted_middle(&self) -> Option<usize> {
        let open = &self.scores[self.earliest..=self.latest];
        // A fifth of the suspicion is spread evenly, for a culprit that left no evidence.
        let evidence: f64 = open.iter().sum();
        let floor = if evidence > 0.0 { evidence / 4.0 } else { 1.0 } / open.len() as f64;
        let half = (evidence + floor * open.len() as f64) / 2.0;
        let affordable = 2_usize.saturating_pow(self.builds_left.saturating_sub(1));

        let mut below = 0.0;
        let splits = open.iter().enumerate().map(|(index, score)| {
            below += score + floor;
            let larger_side = (index + 1).max(open.len() - index - 1);
            let excess = larger_side.saturating_sub(affordable);
            (self.earliest + index, excess, (below - half).abs())
        });
        splits
            .filter(|&(position, ..)| self.is_worth_building(position))
            .min_by(|a, b| a.1.cmp(&b.1).then(a.2.total_cmp(&b.2)))
            .map(|(position, ..)| position)
    }
}
