//! What the engine's log says of incidents, and which incident and pull request each line is about.

use landbot_core::{
    record::{Action, MergeRequest, Record, Subject},
    world::State,
};

pub(super) fn span_of_subject(state: &State, subject: &Subject) -> tracing::Span {
    let (incident, pr) = match subject {
        Subject::Incident(id) => (Some(id), None),
        Subject::Reversal(commit) => (
            state.accusers(commit).next().map(|it| &it.id),
            state.reversals.get(commit).and_then(|it| it.pr.as_ref()),
        ),
        Subject::Landing(pr) => (None, Some(pr)),
    };
    tracing::info_span!("about", incident, pr = pr.map(tracing::field::display))
}

pub(super) fn span_of_action(state: &State, action: &Action) -> tracing::Span {
    let subject = match action {
        Action::Open(it) => it
            .undo
            .last()
            .map(|sha| Subject::Reversal(it.onto.repo.commit(sha))),
        Action::Merge(MergeRequest { pr, .. })
        | Action::Label { pr, .. }
        | Action::Close { pr } => {
            let reversal = state.reverted_by(pr);
            Some(reversal.map_or(Subject::Landing(pr.clone()), |it| {
                Subject::Reversal(it.commit.clone())
            }))
        }
        Action::Rebuild(_) | Action::Rerun(_) => None,
    };
    subject.map_or_else(tracing::Span::none, |it| span_of_subject(state, &it))
}

/// Logs how `record` differs from the one in `state`.
pub(super) fn log_change(state: &State, record: &Record) {
    let Record::Incident(incident) = record else {
        return;
    };
    let before = state.incidents.get(&incident.id);
    let (id, message) = (
        &incident.id,
        landbot_core::text::one_line(&incident.error.message),
    );
    match (before, incident.culprit()) {
        (None, _) => tracing::info!(
            incident = id,
            "{} is red: {message}",
            incident.lead().builder()
        ),
        (Some(before), Some(culprit)) if before.culprit().as_ref() != Some(&culprit) => {
            tracing::info!(incident = id, "the culprit is {culprit}")
        }
        (Some(before), _) if before.ended != incident.ended => {
            tracing::info!(incident = id, "it is over")
        }
        _ => {}
    }
}
