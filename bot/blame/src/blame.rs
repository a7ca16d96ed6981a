//! Blame from start to finish: gather the evidence, hear the doubts, decide, and say why.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    Blame, BuildError, Class, Evidence, EvidenceKind, HistoryError, Range, Suspect, Verdict,
    case::{Case, CommitId},
    doubts::{self, Hearing},
    evidence::{self, Finding, Weight},
    explain,
    timeline::{Result, Timeline},
    verdict::{self, Decision},
};

const MOST_SUSPECTS: usize = 10;
/// How many pieces of evidence are shown for one suspect.
const MOST_EVIDENCE: usize = 4;
/// How many later errors are blamed, when the first names no culprit.
const MOST_LATER_ERRORS: usize = 3;

/// What is known of the build apart from its log and its revisions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// The worker or its toolchain differs from the last good build's.
    pub environment_changed: bool,
}

/// Ranks the commits of `ranges` as causes of `errors[0]`. No commit after a range is read.
pub fn blame(
    errors: &[BuildError],
    ranges: &[Range<'_>],
    circumstances: &Circumstances,
) -> std::result::Result<Blame, HistoryError> {
    let class = errors.first().map_or(Class::None, |error| error.class);
    let Some((error, others)) = errors
        .split_first()
        .filter(|_| !matches!(class, Class::Infra | Class::None))
    else {
        return Ok(Blame {
            verdict: Verdict::None,
            class,
            suspects: Vec::new(),
            explanation: vec![explain::nothing_to_blame(class)],
            warnings: Vec::new(),
        });
    };
    // A compiler that names a line of its input is judged by that line, as for any error.
    if class == Class::Crash && error.file.is_none() {
        return crate::ranking::blame_crash(error, ranges);
    }
    let timelines: Vec<Timeline> = ranges.iter().map(Timeline::new).collect::<Result<_>>()?;
    let case = Case::new(&timelines, error, others)?;
    let mut findings = evidence::gather(&case)?;
    let decision = verdict::decide(&findings);
    let doubt = doubts::first(&Hearing {
        case: &case,
        findings: &findings,
        suspect: decision.culprit(),
        circumstances,
    })?;
    let culprit = decision.culprit().filter(|_| doubt.is_none());
    if culprit.is_none()
        && class.is_build_breakage()
        && (doubt.is_none() || decision.culprit().is_some())
    {
        findings.extend(later_errors(&case)?);
    }
    if doubt.is_some() && class.is_build_breakage() {
        findings.retain(|finding| finding.weight > Weight::Hint);
    }
    let suspects = rank(&case, &findings, &decision, culprit);
    Ok(Blame {
        verdict: match culprit {
            Some(_) => Verdict::Culprit,
            None if suspects.is_empty() => Verdict::None,
            None => Verdict::Suspects,
        },
        class,
        explanation: explain::verdict(&case, &findings, &decision, doubt)?,
        suspects,
        warnings: explain::warnings(&timelines),
    })
}

/// A later error may be a break of its own, so its culprit is only a suspect for the first.
fn later_errors(case: &Case) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let distinct = case
        .others
        .iter()
        .filter(|it| it.message != case.error.message);
    for error in distinct.take(MOST_LATER_ERRORS) {
        let Some(other) = case.of_other(error)? else {
            continue;
        };
        let gathered = evidence::gather_if_here(&other)?;
        let culprit = verdict::decide(&gathered).culprit();
        let own = gathered.into_iter().filter(|it| Some(it.commit) == culprit);
        findings.extend(own.max_by_key(|it| it.weight).map(|finding| Finding {
            kind: EvidenceKind::LaterError,
            weight: Weight::Support,
            text: format!(
                "It explains a later error, {}. {}",
                crate::code::quote(&error.message),
                finding.text
            ),
            ..finding
        }));
    }
    Ok(findings)
}

fn rank(
    case: &Case,
    findings: &[Finding],
    decision: &Decision,
    culprit: Option<CommitId>,
) -> Vec<Suspect> {
    let mut by_commit: BTreeMap<CommitId, Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        by_commit.entry(finding.commit).or_default().push(finding);
    }
    if culprit.is_some() {
        by_commit.retain(|_, own| own.iter().any(|finding| finding.weight > Weight::Hint));
    }
    let mut ranked: Vec<(u32, CommitId, Vec<&Finding>)> = by_commit
        .into_iter()
        .map(|(commit, own)| match decision.culprit() {
            Some(first) if first == commit => {
                (if culprit.is_some() { 100 } else { 99 }, commit, own)
            }
            _ => (verdict::score(&own).min(98), commit, own),
        })
        .collect();
    ranked.sort_by_key(|(score, commit, _)| (Reverse(*score), *commit));
    ranked.truncate(MOST_SUSPECTS);
    let suspects = ranked.into_iter().map(|(score, commit, own)| Suspect {
        repo: case.timelines[commit.repo].range.repo.clone(),
        sha: case.step(commit).sha.clone(),
        title: case.step(commit).title.clone(),
        score,
        evidence: shown(own),
    });
    suspects.collect()
}

/// The strongest findings, each once. Hints are shown only for want of anything else.
fn shown(mut findings: Vec<&Finding>) -> Vec<Evidence> {
    findings.sort_by_key(|finding| Reverse(finding.weight));
    let has_more = findings.iter().any(|finding| finding.weight > Weight::Hint);
    let mut evidence: Vec<Evidence> = Vec::new();
    for finding in findings {
        let is_new = evidence.iter().all(|shown| shown.text != finding.text);
        if is_new && evidence.len() < MOST_EVIDENCE && !(has_more && finding.weight == Weight::Hint)
        {
            evidence.push(Evidence {
                kind: finding.kind,
                text: finding.text.clone(),
            });
        }
    }
    evidence
}
