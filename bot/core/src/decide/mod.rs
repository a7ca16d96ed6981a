//! The entry points: what is new, what to do about each subject, and which writes may go.

mod admit;
mod blocker;
mod inputs;

pub use self::{admit::admit, blocker::blocker, inputs::inputs};
use crate::{
    incident, landing,
    model::{PrRef, RepoName, Sha},
    record::{Decision, Incident, Landing, Record, Reversal, Subject},
    revert, view,
    world::{Fetch, World},
};

/// The incidents, flaky tests and reversals that the new builds and commits of `repo` start or add to.
pub fn news(world: World<'_>, repo: &RepoName) -> Fetch<Decision> {
    let incidents = incident::correlate(world, repo)?.into_iter();
    let mut records: Vec<Record> = incidents.map(|it| Record::Incident(Box::new(it))).collect();
    records.extend(
        incident::flakes::find(world, repo)?
            .into_iter()
            .map(Record::FlakyTest),
    );
    records.extend(revert::notice_reverts(world, repo)?);
    Ok(Decision {
        records,
        ..Decision::default()
    })
}

/// Decides what to do next about one incident, reversal or landing.
pub fn decide(world: World<'_>, subject: &Subject) -> Fetch<Decision> {
    let state = world.state;
    let decided = match subject {
        Subject::Incident(id) => state.incidents.get(id).map(|it| about_incident(world, it)),
        Subject::Reversal(commit) => state
            .reversals
            .get(commit)
            .map(|it| about_reversal(world, it)),
        Subject::Landing(pr) => state.landings.get(pr).map(|it| about_landing(world, it)),
    };
    decided.unwrap_or_else(|| Ok(Decision::default()))
}

fn about_incident(world: World<'_>, incident: &Incident) -> Fetch<Decision> {
    let mut step = incident::advance(world, incident)?;
    view::incident::tell(world, &mut step)?;
    let mut decision = step.decision;
    if let Some(culprit) = &step.accused {
        decision
            .records
            .extend(revert::accuse(world, culprit, &step.incident)?.map(Record::from));
    }
    decision
        .records
        .push(Record::Incident(Box::new(step.incident)));
    Ok(decision)
}

fn about_reversal(world: World<'_>, reversal: &Reversal) -> Fetch<Decision> {
    let mut step = revert::advance(world, reversal)?;
    view::reversal::tell(&mut step)?;
    let opening = view::description::opening(&step)?;
    let mut decision = step.decision;
    decision.intents.extend(opening);
    if let Some((pull, authority)) = step.to_queue {
        landing::queue(world, pull, authority, &mut decision);
    }
    step.reversal.summaries = world.summaries_of(&step.reversal);
    decision.records.push(step.reversal.into());
    Ok(decision)
}

fn about_landing(world: World<'_>, landing: &Landing) -> Fetch<Decision> {
    let mut step = landing::advance(world, landing)?;
    view::landing::tell(world, &mut step)?;
    step.decision
        .records
        .push(Record::Landing(Box::new(step.landing)));
    Ok(step.decision)
}

/// What to do with a pull request that a request opened after landbot had taken it for lost.
pub enum Late {
    /// It is the outcome of its intent, and its reversal goes on from there.
    Wanted,
    Unwanted(Decision),
}

/// `key` is the intent's, and `pushed` the head that landbot gave `pr`.
pub fn late(world: World<'_>, key: &str, pr: &PrRef, pushed: &Sha) -> Fetch<Late> {
    if revert::late::is_awaited(world, key) {
        return Ok(Late::Wanted);
    }
    let mut decision = Decision::default();
    if let Some((intent, why)) = revert::late::closing_of(world, key, pr, pushed)? {
        view::reversal::closing(pr, &why, &mut decision);
        decision.intents.push(intent);
    }
    Ok(Late::Unwanted(decision))
}
