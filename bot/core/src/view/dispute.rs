//! What landbot says when someone disputes its blame with `/landbot not-me`.

use super::incident as about;
use crate::{
    model::{CommitRef, Login, stamp},
    record::{Hold, Incident, Stage},
    text::{bullets, code, fold, mention, paragraphs},
    world::State,
};

/// Asks `people` who is right about `commit`.
pub(crate) fn question(
    state: &State,
    (incident, commit): (&Incident, &CommitRef),
    hold: &Hold,
    people: &[&Login],
) -> String {
    let reason = match hold.reason.as_str() {
        "" => ".".to_owned(),
        reason => format!(": {}", code(reason)),
    };
    let lead = format!(
        "{}I {} breaking {}, and {} disputes that{reason}",
        mention(people.iter().copied().map(Some)),
        if incident.culprit().is_some() {
            "blamed this change for"
        } else {
            "suspected this change of"
        },
        about::builders(incident),
        hold.by,
    );
    let reversal = state.reversal_of(commit).filter(|it| it.ended.is_none());
    let delay = "comment `/landbot hold 1d` to delay a revert while the real cause is found";
    let (innocent, guilty) = match reversal.map(|it| (&it.stage, it.revert())) {
        Some((stage, _)) if !stage.is_standing() => (
            "comment `/landbot reapply unchanged` to bring it back".to_owned(),
            "there is nothing to do: it has been reverted",
        ),
        Some((_, Some(revert))) => (
            format!("close the revert, {}", revert.pr),
            "comment `/landbot release`, so that the revert can go ahead",
        ),
        Some((Stage::Proposed | Stage::Waiting { .. }, None)) => (
            delay.to_owned(),
            "comment `/landbot release`, so that the revert can go ahead",
        ),
        _ => (
            "there is nothing to do: I am not reverting it".to_owned(),
            "it needs a fix. For a revert, comment `/landbot release` and then `/landbot revert`",
        ),
    };
    let is_going_ahead =
        reversal.is_some_and(|it| matches!(it.stage, Stage::Proposed | Stage::Waiting { .. }));
    let until = (state.holds.get(&hold.on)).map_or(hold.until, |it| it.until.max(hold.until));
    let deadline = match is_going_ahead {
        true => format!(
            "If nobody answers, the revert can go ahead at {}.",
            stamp(until)
        ),
        false => String::new(),
    };
    paragraphs([
        lead,
        about::error(incident),
        "Could you check who is right?".to_owned(),
        bullets([
            format!("If the change is innocent, {innocent}."),
            format!("If the change is the cause, {guilty}."),
        ]),
        deadline,
        fold("My evidence", &about::reasons(incident, Some(commit))),
    ])
}
