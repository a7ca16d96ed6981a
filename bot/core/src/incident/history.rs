//! What became of an incident, and whether landbot was right about it.

mod judge;
mod recovery;

use serde::{Deserialize, Serialize};

use self::{judge::Judge, recovery::How};
use super::Incident;
use crate::{
    Asked, CommitRef, Span, Time, World, fate::Fate, policy::Mode, reversal::Stage, text::list,
};

/// How long after the first pass slower builders may still change the grade.
const SETTLING: Span = Span::hours(24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// Each commit that was called the culprit, in turn.
    pub namings: Vec<Naming>,
    /// The one of them that the grade is about.
    pub named: Option<Naming>,
    /// When nothing stood in the way of a revert by landbot. Below `open`, when the culprit was named.
    pub revert_due: Option<Time>,
    pub revert_opened: Option<Time>,
    pub reverted: Option<Time>,
    /// When the revert or fix landed that the error went away with.
    pub mended: Option<Time>,
    /// When the first build that got past the error finished.
    pub recovered: Option<Time>,
    pub reapplied: Option<Time>,
    /// A revert of `named` landed that landbot had opened unasked.
    pub by_landbot: bool,
    pub grade: Grade,
    /// One sentence, with code between backticks.
    pub why: String,
}

/// landbot called a commit the culprit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Naming {
    pub commit: CommitRef,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// The error went away with a revert or a fix of the commit that was named.
    Right,
    /// A commit was named that did not cause it. This is final.
    Wrong,
    /// None was named, and people found one.
    Missed,
    #[default]
    Unknown,
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The sum of some incidents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub right: usize,
    pub wrong: usize,
    pub missed: usize,
    pub unknown: usize,
    pub disputed: usize,
    /// From the first red build until the revert landed.
    pub median_seconds_to_revert: Option<u64>,
}

impl Tally {
    pub fn of<'a>(incidents: impl IntoIterator<Item = &'a Incident>) -> Self {
        let (mut tally, mut times) = (Self::default(), Vec::new());
        for incident in incidents {
            *match incident.history.grade {
                Grade::Right => &mut tally.right,
                Grade::Wrong => &mut tally.wrong,
                Grade::Missed => &mut tally.missed,
                Grade::Unknown => &mut tally.unknown,
            } += 1;
            tally.disputed += usize::from(incident.disputes().next().is_some());
            times.extend(
                incident
                    .history
                    .reverted
                    .map(|at| Span::between(incident.opened, at)),
            );
        }
        tally.median_seconds_to_revert = Span::median(times).map(|it| it.duration().as_secs());
        tally
    }
}

/// Brings the history up to date with the rest of the incident.
pub(super) fn update(world: World<'_>, incident: &mut Incident) -> Asked<()> {
    let mut history = incident.history.clone();
    if let Some(commit) = incident.culprit()
        && history.namings.iter().all(|it| it.commit != commit)
    {
        let at = world.now;
        history.namings.push(Naming { commit, at });
    }
    if let Some(last) = history.namings.last().cloned() {
        history.follow(world, &last.commit)?;
    }
    if history.revert_due.is_none() && is_revert_due(world, incident) {
        history.revert_due = Some(world.now);
    }
    if !history.is_settled(world.now) {
        history.grade(world, incident)?;
    }
    if history.recovered.is_none() {
        history.recovered = recovered(world, incident)?;
    }
    incident.history = history;
    Ok(())
}

impl History {
    /// Whether landbot's unasked revert of `commit` is known to have landed. That stays so.
    pub fn shows_own_revert(&self, commit: &CommitRef) -> bool {
        self.by_landbot && self.named.as_ref().is_some_and(|it| it.commit == *commit)
    }

    /// Whether the grade can no longer change.
    pub(crate) fn is_settled(&self, now: Time) -> bool {
        self.recovered.is_some_and(|at| now >= at + SETTLING)
    }

    /// Push times are forgotten after a week, so each time is taken once.
    fn follow(&mut self, world: World<'_>, culprit: &CommitRef) -> Asked<()> {
        let reversal = world.state.reversals.get(culprit);
        if self.revert_opened.is_none()
            && let Some(revert) = reversal.and_then(|it| it.revert.as_ref())
        {
            self.revert_opened = world.pull(&revert.pr)?.map(|pull| pull.created);
        }
        let (revert, reapply) = out_and_back(world.fate(culprit)?, culprit);
        for (time, commit) in [(&mut self.reverted, revert), (&mut self.reapplied, reapply)] {
            if let (None, Some(commit)) = (&time, commit) {
                *time = Some(landed(world, &commit)?);
            }
        }
        Ok(())
    }

    fn grade(&mut self, world: World<'_>, incident: &Incident) -> Asked<()> {
        let judge = Judge::new(world, incident)?;
        let mut judged = Vec::new();
        for naming in &self.namings {
            let by_landbot = self.shows_own_revert(&naming.commit)
                || is_reverted_by_landbot(world, &naming.commit)?;
            let judgement = judge.naming(&naming.commit, by_landbot)?;
            judged.push((judgement, Some(naming.clone()), by_landbot));
        }
        if judged.is_empty() {
            judged.push((judge.silence()?, None, false));
        }
        let remedy = judged.iter().rev().find_map(|(it, ..)| it.remedy.as_ref());
        if let Some(remedy) = remedy.filter(|_| self.mended.is_none()) {
            self.mended = Some(landed(world, &remedy.by)?);
            if remedy.how == How::Revert && self.namings.is_empty() {
                self.follow(world, &remedy.of)?;
            }
        }

        // The breaker goes by the naming chosen here, so one with a revert or a dispute comes
        // first if it is proved wrong, and last if it is not.
        let worst = judged.into_iter().max_by_key(|(it, naming, by_landbot)| {
            let is_wrong = it.grade == Grade::Wrong;
            let is_disputed = naming.iter().any(|it| judge.is_disputed(&it.commit));
            let is_grave = *by_landbot || is_disputed;
            (is_wrong, it.grade != Grade::Right, is_grave == is_wrong)
        });
        let (mut it, named, by_landbot) = worst.expect("there is at least one");
        if it.grade != Grade::Wrong && self.grade == Grade::Wrong {
            return Ok(());
        }
        if it.grade != Grade::Wrong && self.namings.len() > 1 && incident.gone.is_some() {
            let all = list(self.namings.iter().map(|it| &it.commit));
            it = Grade::Wrong.because(format!("landbot named {all}, and only one can be right."));
        }
        (self.grade, self.why) = (it.grade, it.why);
        (self.named, self.by_landbot) = (named, by_landbot);
        Ok(())
    }
}

/// The revert of `commit`, and its reapply.
fn out_and_back(fate: Fate, commit: &CommitRef) -> (Option<CommitRef>, Option<CommitRef>) {
    let there = |sha| Some(commit.repo.commit(&sha));
    match fate {
        Fate::Standing => (None, None),
        Fate::Reverted { by } => (there(by), None),
        Fate::Reapplied { reverted_by, with } => (there(reverted_by), there(with)),
    }
}

fn landed(world: World<'_>, commit: &CommitRef) -> Asked<Time> {
    Ok(world.landed_at(commit)?.unwrap_or(world.now))
}

fn is_reverted_by_landbot(world: World<'_>, commit: &CommitRef) -> Asked<bool> {
    match world.state.unasked_revert_of(commit) {
        Some(revert) => Ok((world.pull(revert)?).is_some_and(|pull| pull.merge().is_some())),
        None => Ok(false),
    }
}

fn is_revert_due(world: World<'_>, incident: &Incident) -> bool {
    let Some(culprit) = incident.culprit().filter(|_| incident.gone.is_none()) else {
        return false;
    };
    // A new reversal is proposed until its guards have had their say, which `considered` shows.
    world.policy(&culprit.repo).revert.mode < Mode::Open
        || world.state.reversals.get(&culprit).is_some_and(|it| {
            it.stage == Stage::Proposed
                && !it.considered.is_disjoint(&incident.builds)
                && it.revert.as_ref().is_none_or(|revert| revert.is_own())
        })
}

fn recovered(world: World<'_>, incident: &Incident) -> Asked<Option<Time>> {
    let Some(pass) = &incident.gone else {
        return Ok(None);
    };
    for streak in incident.streaks.iter().filter(|it| world.watches(&it.home)) {
        let builds = world.facts.labs.get(&streak.home)?.builds_of(&pass.builder);
        if let Some(build) = builds.iter().find(|build| build.id == pass.build) {
            return Ok(Some(build.finished));
        }
    }
    Ok(Some(world.now))
}
