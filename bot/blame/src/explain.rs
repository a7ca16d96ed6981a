//! Puts a verdict into words. The suspects' own evidence is not repeated.

use std::collections::BTreeSet;

use crate::{
    Change, Class,
    case::{Case, CommitId},
    code::Language,
    complaint::Name,
    evidence::{Finding, Weight},
    timeline::{Result, Step, Timeline},
    trace::How,
    verdict::Decision,
};

/// How many commits or paths one sentence lists.
const MOST_LISTED: usize = 4;
/// How many files of a reverted commit are searched for a missing name.
const MOST_SEARCHED: usize = 200;

pub fn nothing_to_blame(class: Class) -> String {
    match class {
        Class::Infra => "The machine failed, not the code, so no commit is a suspect.",
        Class::Unknown => "The build failed, and the log does not show why in a form that I know.",
        _ => "The log shows no error.",
    }
    .to_owned()
}

pub fn verdict(
    case: &Case,
    findings: &[Finding],
    decision: &Decision,
    doubt: Option<String>,
) -> Result<Vec<String>> {
    let ids = |commits: &[CommitId]| {
        list(
            commits
                .iter()
                .map(|&it| case.step(it).sha.short().to_owned()),
        )
    };
    let mut lines = Vec::new();
    match (doubt, decision) {
        (Some(doubt), _) => lines.push(doubt),
        (None, Decision::Alone(commit)) => {
            lines.push(match case.timelines.iter().map(|it| it.steps.len()).sum() {
                1_usize => format!("{} is the only commit between the last good build and the first bad one.", ids(&[*commit])),
                count => format!(
                    "Of the {count} commits between the last good build and the first bad one, only {} changed something that explains the error.",
                    ids(&[*commit])
                ),
            });
        }
        (None, Decision::Collision { later, earlier }) => lines.push(format!(
            "{} collides with {}. The error appears only with both changes, so the later one is the culprit.",
            ids(&[*later]),
            ids(earlier)
        )),
        (None, Decision::Rivals(rivals)) => lines.push(format!(
            "{} could each be the cause, and the log cannot tell which.",
            ids(rivals)
        )),
        (None, Decision::Unexplained) => lines.push(unexplained(case)),
    }
    let strong: BTreeSet<CommitId> = findings
        .iter()
        .filter(|it| it.weight > Weight::Hint)
        .map(|it| it.commit)
        .collect();
    if let Some(site) = &case.site {
        let who = |how: How| -> Vec<CommitId> {
            let touches = site.touches.iter().filter(|touch| touch.how == how);
            touches
                .map(|touch| site.commit(touch))
                .filter(|it| !strong.contains(it))
                .collect()
        };
        if let formatters @ [_, ..] = &who(How::Reformatted)[..] {
            lines.push(format!(
                "{} changed only the layout of the failing line.",
                ids(formatters)
            ));
        }
    }
    let near: BTreeSet<CommitId> = findings
        .iter()
        .map(|it| it.commit)
        .filter(|it| !strong.contains(it))
        .collect();
    if !near.is_empty() && decision.culprit().is_some() {
        let near: Vec<CommitId> = near.into_iter().collect();
        lines.push(format!(
            "{} changed files that the error names, but not the code that it is about.",
            ids(&near)
        ));
    }
    let mut said = Vec::new();
    for timeline in case.timelines {
        said.extend(reverts(case, timeline)?);
    }
    lines.extend(said.into_iter().take(MOST_LISTED));
    Ok(lines)
}

fn unexplained(case: &Case) -> String {
    if case.timelines.iter().all(|it| it.steps.is_empty()) {
        return "No commit lies between the good build and the bad one.".to_owned();
    }
    match (&case.site, &case.error.file) {
        (Some(site), _) if site.is_old() => format!(
            "The failing line, {}, has not changed since the last good build, and I found no commit that would break it. The error may be old, or the worker may have changed.",
            site.label()
        ),
        (None, Some(file)) if case.frames.is_empty() => {
            format!(
                "`{file}` matches no file of the repositories, and I found no commit that explains the error."
            )
        }
        _ => "I found no commit that explains the error.".to_owned(),
    }
}

/// The reverted commits that a reader would otherwise suspect, and those that took a missing name with them.
fn reverts(case: &Case, timeline: &Timeline) -> Result<Vec<String>> {
    let missing = (case.complaint.subject()).filter(|_| case.misses_a_declaration());
    let mut lines = Vec::new();
    for (index, step) in timeline.steps.iter().enumerate() {
        let Some(revert) = step.cancels.filter(|&other| other > index) else {
            continue;
        };
        let (commit, revert) = (step.sha.short(), timeline.steps[revert].sha.short());
        if let Some(Name { text, .. }) = missing
            && has_added(timeline, step, text)?
        {
            lines.push(format!(
                "A declaration of `{text}` came with {commit}, and went when {revert} reverted that."
            ));
        } else if case.places().any(|it| step.change(&it.path).is_some()) {
            lines.push(format!(
                "{commit} was reverted by {revert}, so neither is a suspect."
            ));
        }
    }
    Ok(lines)
}

/// Whether a commit brought a declaration of `name` into a file that the red build has without it.
fn has_added(timeline: &Timeline, step: &Step, name: &str) -> Result<bool> {
    let sources = (step.changes.iter()).filter(|it| Language::of(&it.path).is_source());
    for Change { path, old, new } in sources.take(MOST_SEARCHED) {
        if timeline.contains(path, *new, name)?
            && !timeline.contains(path, *old, name)?
            && !timeline.contains(path, timeline.at_bad(path)?, name)?
            && !timeline.code(path, *new)?.declarations(name).is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn warnings(timelines: &[Timeline]) -> Vec<String> {
    let partial = timelines
        .iter()
        .filter(|it| !it.skipped.borrow().is_empty());
    let warnings = partial.map(|timeline| {
        format!(
            "{} lacks the content of {}, which blame skipped: to fetch what the range changes, run {} there.",
            timeline.range.repo,
            list(timeline.skipped.borrow().iter().map(|path| format!("`{path}`"))),
            timeline.fetch_command()
        )
    });
    warnings.collect()
}

/// `a`, `a and b`, or `a, b, c, d and 3 more`.
pub fn list(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<String> = items.collect();
    if items.len() > MOST_LISTED + 1 {
        let more = items.split_off(MOST_LISTED).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
