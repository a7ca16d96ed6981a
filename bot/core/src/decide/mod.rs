//! The entry points: what is new, what to do about each subject, and which writes may go.

mod admit;
mod blocker;

pub use self::{admit::admit, blocker::blocker};
use crate::{
    incident, landing,
    model::RepoName,
    record::{Decision, Record, Subject},
    revert,
    world::{Fetch, World},
};

/// The incidents and reversals that the new builds and commits of `repo` start or add to.
pub fn news(world: World<'_>, repo: &RepoName) -> Fetch<Decision> {
    let incidents = incident::correlate(world, repo)?.into_iter();
    let mut records: Vec<Record> = incidents.map(|it| Record::Incident(Box::new(it))).collect();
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
        Subject::Incident(id) => state
            .incidents
            .get(id)
            .map(|it| incident::decide(world, it)),
        Subject::Reversal(commit) => state
            .reversals
            .get(commit)
            .map(|it| revert::decide(world, it)),
        Subject::Landing(pr) => state.landings.get(pr).map(|it| landing::decide(world, it)),
    };
    decided.unwrap_or_else(|| Ok(Decision::default()))
}
