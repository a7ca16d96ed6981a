//! Who is asked about an error that has no culprit.

use landbot_blame::{Class, EvidenceKind, Verdict};

use crate::{
    incident::{IncidentNews, IncidentStep},
    model::CommitRef,
    policy::Mode,
    record::{Incident, commit_of},
    world::World,
};

const MOST_QUESTIONS: usize = 3;

/// Having touched a file is reason to be asked only when nobody did more.
fn worth_asking(incident: &Incident) -> Vec<CommitRef> {
    let all = incident
        .finding
        .iter()
        .flat_map(|finding| &finding.suspects);
    // The ranking for a test is too often wrong to trouble its top suspect with.
    if incident.may_flake() {
        let sure =
            all.filter(|it| it.has_evidence(EvidenceKind::OnlyCommit) || it.added_the_test());
        return sure.filter_map(commit_of).collect();
    }
    let did_more = all.filter(|suspect| {
        suspect
            .evidence
            .iter()
            .any(|evidence| evidence.kind != EvidenceKind::TouchedFile)
    });
    let did_more: Vec<CommitRef> = did_more.filter_map(commit_of).collect();
    if did_more.is_empty() {
        incident.suspects()
    } else {
        did_more
    }
}

/// Whether one commit alone lies between green and red.
fn is_alone(incident: &Incident) -> bool {
    let mut suspects = incident.finding.iter().flat_map(|it| &it.suspects);
    suspects.any(|it| it.has_evidence(EvidenceKind::OnlyCommit))
}

/// The one commit that changed a test just before it first flaked, once that is known to have been a flake.
fn made_it_flaky(world: World<'_>, incident: &Incident) -> Option<CommitRef> {
    let suspects = incident.finding.iter().flat_map(|it| &it.suspects);
    let mut editors =
        suspects.filter(|it| it.added_the_test() || it.has_evidence(EvidenceKind::TestChanged));
    let editor = editors
        .next()
        .filter(|_| editors.next().is_none())
        .and_then(commit_of)?;
    (incident.gone.is_some()
        && world.state.is_flaky(incident, world.now)
        && world.policy(&editor.repo).revert.mode >= Mode::Comment)
        .then_some(editor)
}

/// Asks the likeliest suspects, and withdraws each question that no longer stands.
pub(super) fn ask_suspects(world: World<'_>, step: &mut IncidentStep) {
    let incident = &mut step.incident;
    let is_unsure = incident.is_red()
        && incident
            .finding
            .as_ref()
            .is_some_and(|finding| finding.verdict == Verdict::Suspects);
    let mut suspects = if is_unsure {
        worth_asking(incident)
    } else {
        Vec::new()
    };
    // One commit often causes several errors. If it stands accused of one, leave the others in peace.
    let is_alone = is_alone(incident);
    let has_heard = |top: &CommitRef| {
        let mut others = world
            .state
            .incidents
            .values()
            .filter(|it| it.id != incident.id);
        world
            .state
            .accusers(top)
            .any(|other| other.id != incident.id)
            || (is_alone
                && !incident.questioned.contains(top)
                && others.any(|it| it.is_red() && it.questioned.contains(top)))
    };
    if suspects.first().is_some_and(has_heard) {
        suspects.clear();
    }
    suspects.truncate(MOST_QUESTIONS);
    for suspect in &suspects {
        // A rebuild may yet answer the question without troubling anyone.
        let may_speak = world.policy(&suspect.repo).revert.mode >= Mode::Comment
            && (is_alone || !incident.is_rebuilding());
        if may_speak
            && incident.questioned.len() < MOST_QUESTIONS
            && !incident.questioned.contains(suspect)
        {
            incident.questioned.push(suspect.clone());
        }
    }
    let editor = made_it_flaky(world, incident);
    step.news
        .extend(editor.clone().map(IncidentNews::MadeFlaky));
    step.news.extend(
        incident
            .questioned
            .iter()
            .filter(|it| Some(*it) != editor.as_ref())
            .map(|suspect| IncidentNews::Question {
                suspect: suspect.clone(),
                stands: suspects.contains(suspect),
            }),
    );
}

/// A failure that comes back with no commit to explain it is for whoever keeps the worker.
pub(super) fn is_for_the_contact(world: World<'_>, incident: &Incident) -> bool {
    let is_unexplained = incident.finding.as_ref().is_some_and(|finding| {
        let mut evidence = finding.suspects.iter().flat_map(|it| &it.evidence);
        evidence.all(|it| it.kind == EvidenceKind::OnlyCommit)
            && !incident.may_flake()
            && (matches!(incident.error.class, Class::Infra | Class::Unknown)
                || !finding.ranges.is_empty())
    });
    world.policy(&incident.lead().home).revert.mode >= Mode::Comment
        && is_unexplained
        && !incident.is_rebuilding()
        && incident.gone.is_none()
        && incident.builds.len() > 1
}
