//! Where an incident stands and what happens next, from the stored records alone. The `status`
//! command, the status page and Discord all say this.

use serde::{Deserialize, Serialize};

use crate::{
    model::Time,
    record::{Incident, Reversal, Stage},
    text::{count, list},
    world::State,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Red,
    Reverted,
    Reapplied,
    /// The error went away with no revert of a culprit, or its builders fell silent.
    Over,
}

pub fn reversal<'a>(state: &'a State, incident: &Incident) -> Option<&'a Reversal> {
    state.reversal_of(&incident.culprit()?)
}

pub fn phase(state: &State, incident: &Incident) -> Phase {
    match reversal(state, incident).map(|it| &it.stage) {
        Some(Stage::Reapplied { .. }) => Phase::Reapplied,
        Some(Stage::Reverted { .. } | Stage::GivenUp) => Phase::Reverted,
        _ if incident.is_red() => Phase::Red,
        _ => Phase::Over,
    }
}

/// Plain text with names between backticks. It changes only when something has happened.
pub fn next(state: &State, incident: &Incident, now: Time) -> String {
    let reversal = reversal(state, incident);
    match (phase(state, incident), reversal) {
        (Phase::Over, _) => match &incident.gone {
            Some(pass) => format!("Nothing: a build on `{}` got past the error.", pass.builder),
            None => "Nothing: its builders have fallen silent.".to_owned(),
        },
        (Phase::Reapplied, _) if incident.ended.is_none() => {
            "The change is back in. The builders that failed have yet to pass with it.".to_owned()
        }
        (Phase::Reverted, Some(it)) if incident.is_red() => {
            format!(
                "No build has got past the error since the revert. {}",
                for_reversal(state, it)
            )
        }
        (_, Some(it)) => for_reversal(state, it),
        (_, None) => without_culprit(state, incident, now),
    }
}

/// The same for one commit, which a person may have asked to revert with no incident.
pub fn for_reversal(state: &State, it: &Reversal) -> String {
    let change = it
        .pr
        .as_ref()
        .map_or(it.commit.to_string(), ToString::to_string);
    let revert = it.revert().map(|revert| &revert.pr);
    match (&it.stage, revert) {
        (Stage::Proposed, None) => format!("landbot is opening a revert of {change}."),
        (Stage::Proposed, Some(pr)) if state.queued(pr).is_some() => {
            let waits = state
                .open_landings()
                .filter_map(|landing| landing.plan.step(pr))
                .flat_map(|step| &step.waits);
            match list(waits.map(|wait| &wait.text)).as_str() {
                "" => format!("{pr} reverts {change}, and is being merged."),
                waits => format!("{pr} reverts {change}, and is queued: {waits}."),
            }
        }
        (Stage::Proposed, Some(pr)) => {
            format!("{pr} reverts {change}. It waits for a committer's `/landbot land`.")
        }
        (Stage::Declined { why }, _) => {
            format!("{change} needs a fix or a revert from a person, because {why}.")
        }
        (Stage::Waiting { why, .. }, _) => format!("The revert of {change} is on hold: {why}."),
        (Stage::Withdrawn { why }, _) => format!("No revert of {change} is needed, because {why}."),
        (Stage::Dismissed, _) => {
            format!("A person closed the revert of {change}, so it is left to people.")
        }
        (Stage::Reverted { .. }, _) => match it.reapply() {
            Some(reapply) if state.queued(&reapply.pr).is_some() => {
                format!(
                    "{change} is reverted, and its reapply, {}, is queued.",
                    reapply.pr
                )
            }
            Some(reapply) => format!(
                "{change} is reverted, and waits for its reapply, {}.",
                reapply.pr
            ),
            None => format!("{change} is reverted, and waits for its author to reapply it."),
        },
        (Stage::Reapplied { with }, _) => format!("{change} is back in, as {}.", with.short()),
        (Stage::GivenUp, _) => format!("{change} is reverted, and no reapply is coming."),
    }
}

fn without_culprit(state: &State, incident: &Incident, now: Time) -> String {
    let suspects = incident.suspects().len();
    if state.is_muted(incident, now) {
        "Nothing, while its builders are muted.".to_owned()
    } else if state.is_flaky(incident, now) {
        "Its tests are known to be flaky, so landbot blames nobody. A person should look if they keep failing.".to_owned()
    } else if incident.is_rebuilding() {
        "landbot is rebuilding suspects to find the culprit.".to_owned()
    } else if suspects > 0 {
        format!(
            "landbot has {} and is not sure, so it reverts nothing. A person should look.",
            count(suspects, "suspect")
        )
    } else {
        "No commit explains it, so landbot reverts nothing. A person should look.".to_owned()
    }
}
