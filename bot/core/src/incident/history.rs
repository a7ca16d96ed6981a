//! What became of an incident, and whether landbot was right about it.

use serde::{Deserialize, Serialize};

use super::Incident;
use crate::{Asked, CommitRef, Time, World};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    pub named: Option<Naming>,
    pub revert_opened: Option<Time>,
    pub reverted: Option<Time>,
    pub recovered: Option<Time>,
    pub reapplied: Option<Time>,
    /// The revert that landed was one that landbot opened unasked.
    pub by_landbot: bool,
    pub grade: Grade,
    /// The reason for the grade: plain text, with names between backticks.
    pub why: String,
}

/// landbot called a commit the culprit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Naming {
    pub commit: CommitRef,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Right,
    Wrong,
    Missed,
    #[default]
    Unknown,
}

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
                    .map(|at| crate::Span::between(incident.opened, at)),
            );
        }
        times.sort_unstable();
        tally.median_seconds_to_revert =
            times.get(times.len() / 2).map(|it| it.duration().as_secs());
        tally
    }
}

pub(super) fn update(world: World<'_>, incident: &mut Incident) -> Asked<()> {
    if incident.history.named.is_none() {
        let at = world.now;
        incident.history.named = incident.culprit().map(|commit| Naming { commit, at });
    }
    Ok(())
}
