//! Gives an error its own incident if it only happened to show first in the same build as another.

use std::{borrow::Cow, collections::BTreeSet};

use landbot_blame::{BuildError, Class, FrameKind, Signature, Verdict, is_translation_unit};

use super::correlate::{self, Incidents};
use crate::{
    model::Ranges,
    record::{Incident, Stage, commit_of},
    world::{BlameQuestion, Fetch, Needs, World},
};

/// How many of an incident's other errors are blamed on their own.
const MOST_TRACED: usize = 3;

/// Takes out of `incident` an error that blame gives another culprit, and returns the incidents that this opens.
pub(super) fn other_cause(world: World<'_>, incident: &mut Incident) -> Fetch<Vec<Incident>> {
    let reversal = (incident.culprit()).and_then(|it| world.state.reversal_of(&it));
    // More blame takes time, and the revert of the first culprit is not to wait for it.
    let reversal = reversal.filter(|it| it.stage != Stage::Proposed || it.revert().is_some());
    let (Some(reversal), Some(finding)) = (reversal, &incident.finding) else {
        return Ok(Vec::new());
    };
    let errors = independent_errors(world, incident);
    if errors.is_empty() || count_commits(world, &finding.ranges)? < 2 {
        return Ok(Vec::new());
    }
    let (mut needs, mut found) = (Needs::default(), None);
    for signature in errors {
        let question = BlameQuestion {
            signature,
            ..incident.blame_question(world, finding.ranges.clone())
        };
        if let Some(blame) = needs.gather(world.facts.blames.get(&question))
            && blame.verdict == Verdict::Culprit
            && !(blame.suspects.iter().filter_map(commit_of)).any(|it| reversal.includes(&it))
        {
            found.get_or_insert(question.signature);
        }
    }
    needs.settle()?;
    found.map_or(Ok(Vec::new()), |it| take_out(world, incident, &it))
}

/// The first error of each other file, if it cannot follow from the incident's own and has no incident yet.
fn independent_errors(world: World<'_>, incident: &Incident) -> Vec<Signature> {
    let lead = &incident.error;
    let mut files = BTreeSet::from_iter(&lead.file);
    let is_traced = |signature: &Signature| {
        (world.state.incidents.values()).any(|it| it.is_red() && it.signature == *signature)
    };
    (incident.other_errors.iter())
        .filter(|it| stands_alone(lead) && stands_alone(it) && it.message != lead.message)
        .filter(|it| it.file.as_ref().is_none_or(|file| files.insert(file)))
        .map(BuildError::signature)
        .filter(|it| !is_traced(it))
        .take(MOST_TRACED)
        .collect()
}

/// After an error, a compiler misreads the sound code that it reads in the same run.
fn stands_alone(error: &BuildError) -> bool {
    match error.class {
        Class::Link => true,
        Class::Compile => {
            error.file.as_deref().is_some_and(is_translation_unit)
                && error.frames.iter().all(|it| it.kind != FrameKind::Include)
        }
        _ => false,
    }
}

fn count_commits(world: World<'_>, ranges: &Ranges) -> Fetch<usize> {
    let each = (ranges.iter())
        .map(|(repo, (good, bad))| Ok(world.mainline(repo)?.between(good, bad).len()));
    each.sum()
}

/// Places the builds that have the error once more, now that `incident` no longer accounts for it.
fn take_out(world: World<'_>, incident: &mut Incident, error: &Signature) -> Fetch<Vec<Incident>> {
    let mut builds = Vec::new();
    for streak in &incident.streaks {
        for build in world.builds_of(streak)? {
            if incident.builds.contains(&build.id) && build.error_with(error).is_some() {
                builds.push((world.place(build)?, build));
            }
        }
    }
    builds.sort_by_key(|(place, _)| *place);
    let (mut rest, taken) = (incident.clone(), incident.errors_like(error));
    rest.other_errors.retain(|it| !taken.contains(it));
    let mut incidents: Incidents<'_> = correlate::stored(world);
    incidents.insert(rest.id.clone(), Cow::Borrowed(&rest));
    for (_, build) in builds {
        for failure in (build.failures().iter()).filter(|it| it.failed_tests().is_empty()) {
            correlate::place(world, &mut incidents, build, failure)?;
        }
    }
    incidents.retain(|id, _| !world.state.incidents.contains_key(id));
    let opened = Vec::from_iter(incidents.into_values().map(Cow::into_owned));
    if !opened.is_empty() {
        *incident = rest;
    }
    Ok(opened)
}
