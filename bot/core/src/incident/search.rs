//! A search for the culprit by rebuilding, over the ranges of one repository or of several.

use std::collections::BTreeMap;

use crate::{
    incident::observe::{Observation, Symptom},
    model::{Colour, Sha, Time},
    record::{Commits, Finding, RebuildOrder, RebuildResult},
    text::count,
    world::Rebuilt,
};
use landbot_blame::{
    Evidence, EvidenceKind, Signature, Suspect, Verdict,
    bisect::{self, Doubt, Outcome, Revision, Step, Trial},
};

impl Rebuilt {
    /// `step` is where the first build failed. A rebuild that passed it may fail later for any reason.
    pub fn attempt(
        &self,
        order: &RebuildOrder,
        signature: &Signature,
        step: Option<&str>,
    ) -> RebuildResult {
        let symptom = Symptom {
            signature,
            class: order.class,
            step: step.unwrap_or_default(),
            tests: &[],
        };
        let outcome = match (self.colour, symptom.seen_in(&self.details)) {
            (Colour::Grey, _) => Outcome::Inconclusive,
            (_, Observation::Present) => Outcome::Fails,
            (_, Observation::Absent) => Outcome::Passes,
            // A rebuilder is told what to build, and may do that in steps of other names.
            (Colour::Green, _)
                if !symptom.was_passed_over(&self.details)
                    && self.details.tolerated_steps.is_empty() =>
            {
                Outcome::Passes
            }
            (_, Observation::Unknown) => Outcome::Inconclusive,
        };
        RebuildResult {
            commits: order.commits.clone(),
            outcome,
            url: self.url.clone(),
            tests: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub repo: String,
    pub sha: Sha,
    pub title: String,
    pub landed: Time,
}

/// The commits of every range in the order that they landed. So each rebuild pairs commits that once
/// were the tips together, and of two that collide the later one fails first.
pub struct Search<'a> {
    base: Commits,
    line: Vec<Candidate>,
    attempts: &'a [RebuildResult],
}

impl<'a> Search<'a> {
    /// `base` has the good commits, and each of `ranges` is oldest first.
    pub fn new(
        base: Commits,
        mut ranges: Vec<Vec<Candidate>>,
        attempts: &'a [RebuildResult],
    ) -> Self {
        for range in &mut ranges {
            // Whatever its date says, no commit landed before its parent.
            let mut latest = Time::MIN_UTC;
            for candidate in range {
                latest = latest.max(candidate.landed);
                candidate.landed = latest;
            }
        }
        let mut line = ranges.concat();
        line.sort_by_key(|candidate| candidate.landed);
        Self {
            base,
            line,
            attempts,
        }
    }

    /// The newest commit that `revision` holds. `None` for the base.
    pub fn candidate(&self, revision: Revision) -> Option<&Candidate> {
        match revision {
            Revision::Base => None,
            Revision::Commit(index) => self.line.get(index),
        }
    }

    pub fn commits_at(&self, revision: Revision) -> Commits {
        let held = (0..self.line.len()).filter(|&index| Revision::Commit(index) <= revision);
        let mut commits = self.base.clone();
        commits.extend(held.map(|at| (self.line[at].repo.clone(), self.line[at].sha.clone())));
        commits
    }

    /// The score of each commit, oldest first.
    pub(super) fn scores(&self, suspects: &[Suspect]) -> Vec<f64> {
        let mut scores = vec![0.0; self.line.len()];
        for (rank, suspect) in (1_u32..).zip(suspects) {
            if let Some(index) = self.index_of(suspect) {
                // The fraction keeps the log's order among equal scores.
                scores[index] = f64::from(suspect.score) + 0.5 / f64::from(rank);
            }
        }
        scores
    }

    /// `suspects` are the log's, best first.
    pub fn next(&self, suspects: &[Suspect]) -> Step {
        let scores = self.scores(suspects);
        let trials: Vec<Trial> = self.trials().map(|(trial, _)| trial).collect();
        match bisect::plan(&scores, &trials) {
            Step::Culprit(index)
                if suspects.first().and_then(|it| self.index_of(it)) != Some(index) =>
            {
                self.double_check(index, &trials)
            }
            step => step,
        }
    }

    /// A bisection builds nothing twice, so noise would lead it to some commit all the same. Where
    /// the log does not agree, what is left of the planner's allowance repeats the deciding builds.
    fn double_check(&self, index: usize, trials: &[Trial]) -> Step {
        let deciding = [Revision::Commit(index), parent(index)];
        let of_deciding = || trials.iter().filter(|it| deciding.contains(&it.revision));
        if of_deciding().any(|trial| trial.outcome == Outcome::Inconclusive) {
            return Step::Unsure(Doubt::Inconclusive);
        }
        let allowance = self.line.len().next_power_of_two().ilog2() as usize + 2;
        let spent = (trials.iter()).filter(|trial| trial.outcome != Outcome::Inconclusive);
        let is_single = |trial: &&Trial| of_deciding().filter(|other| other == trial).count() == 1;
        match of_deciding().rfind(is_single) {
            Some(trial) if spent.count() < allowance => Step::Build(trial.revision),
            _ => Step::Culprit(index),
        }
    }

    /// Makes the commit at `index`, which the rebuilds single out, the culprit.
    pub fn confirm(&self, index: usize, finding: &mut Finding) {
        let culprit = &self.line[index];
        let proof = Evidence {
            kind: EvidenceKind::Rebuilt,
            text: format!(
                "Confirmed by rebuilds: this commit fails with the same error{}, and its parent passes{}.",
                self.link(Revision::Commit(index), Outcome::Fails),
                self.link(parent(index), Outcome::Passes)
            ),
        };
        let short = culprit.sha.short();
        let summary = format!(
            "{} show that the error starts at {short}.",
            count(self.attempts.len(), "rebuild")
        );
        match finding.suspects.first() {
            Some(top) if self.index_of(top) != Some(index) => {
                let overruled = format!("The log pointed to {}.", top.sha.short());
                finding.explanation = vec![summary, overruled];
            }
            // The log's own account may name the other side of a collision.
            _ if finding.verdict == Verdict::Culprit => finding.explanation.insert(0, summary),
            _ => finding.explanation = vec![summary],
        }
        self.name(index, proof, finding);
    }

    /// The address of the first rebuild of `revision` that ended so, in brackets, if it has one.
    pub(super) fn link(&self, revision: Revision, outcome: Outcome) -> String {
        let first = self
            .trials()
            .find(|(it, _)| *it == Trial { revision, outcome });
        (first.and_then(|(_, attempt)| attempt.url.as_ref()))
            .map_or(String::new(), |url| format!(" ({url})"))
    }

    /// Leaves the commit at `index` as the culprit, with `proof` before its other evidence.
    pub(super) fn name(&self, index: usize, proof: Evidence, finding: &mut Finding) {
        let (culprit, mut evidence) = (&self.line[index], vec![proof]);
        let own = (finding.suspects.drain(..)).filter(|it| self.index_of(it) == Some(index));
        evidence.extend(own.flat_map(|suspect| suspect.evidence));
        finding.verdict = Verdict::Culprit;
        finding.suspects = vec![Suspect {
            repo: culprit.repo.clone(),
            sha: culprit.sha.clone(),
            title: culprit.title.clone(),
            score: 100,
            evidence,
        }];
    }

    /// Leaves no culprit, says `why`, and drops the suspects that the rebuilds so far have cleared.
    pub fn give_up(&self, why: &str, finding: &mut Finding) {
        let mut lines = vec![match self.attempts.len() {
            0 => format!("Nothing was rebuilt: {why}."),
            made => format!("Unsure after {}: {why}.", count(made, "rebuild")),
        }];
        // A pass clears a commit only if the rebuilder can show the error at all.
        let passed = self.revisions_that(Outcome::Passes).max();
        let failed = self.revisions_that(Outcome::Fails).min();
        if let Some(last) = failed.and_then(|it| self.candidate(it))
            && passed < failed
        {
            finding.suspects.retain(|it| !self.contradicts(it));
            lines.push(format!("The error is there by {}.", last.sha.short()));
        }
        if finding.verdict != Verdict::Culprit {
            lines.append(&mut finding.explanation);
        }
        finding.explanation = lines;
        finding.verdict = if finding.suspects.is_empty() {
            Verdict::None
        } else {
            Verdict::Suspects
        };
    }

    /// Whether a rebuild passed with `suspect`, or failed without it.
    pub fn contradicts(&self, suspect: &Suspect) -> bool {
        self.index_of(suspect)
            .map(Revision::Commit)
            .is_some_and(|at| {
                self.revisions_that(Outcome::Passes).any(|it| it >= at)
                    || self.revisions_that(Outcome::Fails).any(|it| it < at)
            })
    }

    pub(super) fn index_of(&self, suspect: &Suspect) -> Option<usize> {
        (self.line.iter()).position(|it| it.repo == suspect.repo && it.sha == suspect.sha)
    }

    fn revisions_that(&self, outcome: Outcome) -> impl Iterator<Item = Revision> {
        self.trials()
            .filter(move |(trial, _)| trial.outcome == outcome)
            .map(|(trial, _)| trial.revision)
    }

    pub(super) fn trials(&self) -> impl Iterator<Item = (Trial, &RebuildResult)> {
        self.attempts.iter().filter_map(|attempt| {
            let is_held = |it: &Candidate| attempt.commits.get(&it.repo) == Some(&it.sha);
            let revision =
                (self.line.iter().rposition(is_held)).map_or(Revision::Base, Revision::Commit);
            let outcome = attempt.outcome;
            (self.commits_at(revision) == attempt.commits)
                .then_some((Trial { revision, outcome }, attempt))
        })
    }
}

pub(super) fn parent(index: usize) -> Revision {
    index
        .checked_sub(1)
        .map_or(Revision::Base, Revision::Commit)
}
