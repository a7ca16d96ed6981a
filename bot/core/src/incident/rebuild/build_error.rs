//! Rebuilds for a build error: when the log names no culprit, a merge needs proof, or a committer asks.

use landbot_blame::{Verdict, bisect::Step};

use super::{CLEARED, begin, is_within, proof_lacking, rerun, runs, search};
use crate::{
    record::{Decision, Incident},
    world::{Fetch, World},
};

/// Reads the rebuild under way, amends the log's finding with all results, and asks for the next.
pub(super) fn advance(
    world: World<'_>,
    incident: &mut Incident,
    decision: &mut Decision,
) -> Fetch<()> {
    let Some(mut finding) = incident.finding.clone() else {
        return Ok(());
    };
    // A re-run gives the second sighting with one build, where rebuilds take two.
    let wants_proof =
        proof_lacking(world, incident)?.is_some() && !rerun::comes_first(world, incident)?;
    if incident.rebuilds.is_none() && (finding.verdict != Verdict::Culprit || wants_proof) {
        incident.rebuilds = begin(world, incident)?.ok();
    }
    let Some(mut rebuilds) = incident.rebuilds.take() else {
        return Ok(());
    };
    runs::follow(world, incident, &mut rebuilds)?;
    incident.rebuilds = Some(rebuilds.clone());
    let search = search(world, &rebuilds.ranges, &rebuilds.attempts)?;
    let is_log_sure = finding.verdict == Verdict::Culprit
        && (finding.suspects.first()).is_some_and(|top| !search.contradicts(top));
    match search.next(&finding.suspects) {
        Step::Culprit(index) => {
            let mut confirmed = finding.clone();
            search.confirm(index, &mut confirmed);
            if is_within(world, &confirmed, &finding.ranges)? {
                finding = confirmed;
            } else {
                search.give_up(CLEARED, &mut finding);
            }
        }
        Step::Build(revision) if is_log_sure && (wants_proof || rebuilds.requested.is_some()) => {
            runs::start(world, incident, search.commits_at(revision))?;
            runs::request(world, incident, decision)?;
        }
        // Later builds have narrowed the range enough for the log alone.
        _ if is_log_sure => {}
        Step::Unsure(doubt) => search.give_up(&doubt.to_string(), &mut finding),
        Step::Build(revision) => {
            runs::start(world, incident, search.commits_at(revision))?;
            if let Some(why) = incident.rebuilds.iter().find_map(|it| it.stopped.as_ref()) {
                search.give_up(why, &mut finding);
            } else if let Some(news) = runs::request(world, incident, decision)? {
                if finding.verdict == Verdict::Culprit {
                    finding.verdict = Verdict::Suspects;
                    finding.explanation = vec!["A rebuild contradicts the log.".to_owned()];
                }
                finding.explanation.insert(0, news);
            }
        }
    }
    incident.finding = Some(finding);
    Ok(())
}
