//! Where an incident stands and what happens next, from the stored records alone. The `status`
//! command, the status page and Discord all say this.

use landbot_blame::Class;
use serde::{Deserialize, Serialize};

use crate::{
    model::{CommitRef, Time},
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

/// The commit that is blamed, unless builds have cleared it. The record still follows its revert and reapply.
pub fn culprit(incident: &Incident) -> Option<CommitRef> {
    let culprit = incident.culprit();
    culprit.filter(|it| !incident.history.has_cleared(it))
}

/// What went wrong, in two or three words.
pub fn what_failed(incident: &Incident) -> String {
    let tests = incident.tests.len() + incident.unlisted_tests;
    match incident.error.class {
        _ if tests > 0 => count(tests, "failing test"),
        class @ (Class::Configure | Class::Compile | Class::Link) => format!("{class} error"),
        Class::Test => "test failure".to_owned(),
        Class::Crash => "crash".to_owned(),
        Class::Infra => "machine failure".to_owned(),
        Class::Unknown | Class::None => "failed step".to_owned(),
    }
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
    let is_cleared = culprit(incident).is_none();
    match (phase(state, incident), reversal) {
        (Phase::Over, _) => match (&incident.gone, incident.ended) {
            (Some(pass), Some(_)) => format!(
                "A later build on `{}` did not have this error, so there is nothing to do.",
                pass.builder
            ),
            (Some(pass), None) => format!(
                "A later build on `{}` did not have this error. Not every builder that failed has confirmed that yet.",
                pass.builder
            ),
            (None, _) => {
                "landbot no longer follows this error, because no build has shown it for a month."
                    .to_owned()
            }
        },
        (Phase::Reverted, Some(it)) if is_cleared => format!(
            "Builds have shown that {} did not cause this error. {}",
            change(it),
            about(state, it, "It")
        ),
        (Phase::Reapplied, Some(it)) if incident.ended.is_none() => format!(
            "{} Not every builder that failed has passed with it yet.",
            for_reversal(state, it)
        ),
        (Phase::Reverted, Some(it)) if incident.is_red() => format!(
            "{} No build has shown yet whether the revert fixed the error.",
            for_reversal(state, it)
        ),
        (_, Some(it)) => for_reversal(state, it),
        (_, None) => without_revert(state, incident, now),
    }
}

fn change(it: &Reversal) -> String {
    (it.pr.as_ref()).map_or(it.commit.to_string(), ToString::to_string)
}

/// The same for one commit, which a person may have asked to revert with no incident.
pub fn for_reversal(state: &State, it: &Reversal) -> String {
    about(state, it, &change(it))
}

fn about(state: &State, it: &Reversal, change: &str) -> String {
    let revert = it.revert().map(|revert| &revert.pr);
    match (&it.stage, revert) {
        (Stage::Proposed, None) => format!("landbot is opening a revert of {change}."),
        (Stage::Proposed, Some(pr)) if state.queued(pr).is_some() => {
            let step = state.open_landings().find_map(|it| it.plan.step(pr));
            let waits = step.iter().flat_map(|step| &step.waits);
            match list(waits.map(|wait| &wait.text)).as_str() {
                "" => format!("landbot is merging {pr}, the revert of {change}."),
                waits => format!(
                    "{pr}, the revert of {change}, is queued but cannot merge yet: {waits}."
                ),
            }
        }
        (Stage::Proposed, Some(pr)) => format!(
            "A revert of {change} is open as {pr}. To merge it, a committer can comment `/landbot land` there."
        ),
        (Stage::Declined { why }, _) => {
            format!("A person needs to fix or revert {change}. landbot will not, because {why}.")
        }
        (Stage::Waiting { why, .. }, _) => format!("The revert of {change} is waiting: {why}."),
        (Stage::Withdrawn { why }, _) => format!("{change} does not need a revert, because {why}."),
        (Stage::Dismissed, Some(pr)) if it.is_merged_inexactly => {
            format!(
                "{pr} was merged, but no commit undoes exactly {change}. A person needs to check how much of it is still in."
            )
        }
        (Stage::Dismissed, _) => format!(
            "Someone closed the revert of {change} without merging it. landbot opens another only if a committer comments `/landbot revert`."
        ),
        (Stage::Reverted { .. }, _) => match it.reapply().map(|it| &it.pr) {
            Some(pr) if state.queued(pr).is_some() => {
                format!("{change} was reverted. Its reapply, {pr}, is queued.")
            }
            Some(pr) => format!("{change} was reverted. Its reapply, {pr}, has not landed yet."),
            None => format!("{change} was reverted, and no pull request reapplies it yet."),
        },
        (Stage::Reapplied { with }, _) => {
            format!("{change} was reapplied as {}.", it.commit.repo.commit(with))
        }
        (Stage::GivenUp, _) => {
            format!("{change} was reverted, and landbot no longer waits for a reapply.")
        }
    }
}

fn without_revert(state: &State, incident: &Incident, now: Time) -> String {
    let suspects = incident.suspects().len();
    if state.is_muted(incident, now) {
        "landbot does nothing about this while the builders that failed are muted.".to_owned()
    } else if state.is_flaky(incident, now) {
        "These tests are known to be flaky, so landbot blames no commit. If they keep failing, a person needs to look at them.".to_owned()
    } else if incident.error.class == Class::Infra {
        "The log shows that the machine failed, so landbot blames no commit. Whoever runs the builder needs to look at it.".to_owned()
    } else if let Some(culprit) = culprit(incident) {
        format!("landbot blames {culprit}, and has not opened a revert.")
    } else if incident.finding.is_none() {
        "landbot is looking for the cause.".to_owned()
    } else if incident.is_rebuilding() {
        "landbot is running more builds to find the commit that caused this.".to_owned()
    } else if suspects > 0 {
        format!(
            "landbot suspects {}, but is not sure enough to revert anything. Unless later builds settle it, a person needs to look.",
            count(suspects, "commit")
        )
    } else if let Some(dropped) = incident.history.dropped.last() {
        format!(
            "A force-push has removed {}, which landbot had blamed. No build has shown yet that the error is gone.",
            dropped.commit
        )
    } else {
        "landbot has found no commit that explains this, so it reverts nothing. A person needs to read the log.".to_owned()
    }
}
