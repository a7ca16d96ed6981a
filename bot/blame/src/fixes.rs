//! Looks for commits after a red build that may have fixed it. It errs toward finding one,
//! since a possible fix costs only a short wait.

use std::{
    collections::{BTreeMap, HashSet},
    ops,
};

use crate::{
    BuildError, HistoryError, PossibleFix, Range, Sha,
    case::{Case, CommitId, Edit},
    code::{Code, Diff, Language, has_word},
    complaint::Fault,
    paths,
    timeline::{Result, Timeline},
};

/// How many lines from a hunk or a failing statement still count as touching it.
const MARGIN: usize = 1;

/// The commits of `later` that may have fixed `error`, oldest first in each repository.
///
/// `culprit` holds just the culprit. `later` has one range per repository, from the red build's
/// revision onward. Ranges of one repository must have the same label.
///
/// `cleared` gets the commits that are surely no fix. Given back when the ranges have only grown at their ends,
/// it spares the search of those commits' files.
pub fn possible_fixes(
    error: &BuildError,
    culprit: &Range<'_>,
    later: &[Range<'_>],
    cleared: &mut HashSet<Sha>,
) -> std::result::Result<Vec<PossibleFix>, HistoryError> {
    // The log's lines are those of the red build, which is where the later ranges start.
    let red: Vec<Range> = later
        .iter()
        .map(|range| Range {
            repo: range.repo.clone(),
            history: range.history,
            good: if range.repo == culprit.repo {
                culprit.good.clone()
            } else {
                range.good.clone()
            },
            bad: range.good.clone(),
        })
        .collect();
    let red: Vec<Timeline> = red.iter().map(Timeline::new).collect::<Result<_>>()?;
    let at_red = Case::new(&red, error, &[])?;
    let mut timelines: Vec<Timeline> = later.iter().map(Timeline::new).collect::<Result<_>>()?;
    let no_places = BuildError::default();
    let since = Case::new(&timelines, &no_places, &[])?;

    let mut reasons = BTreeMap::new();
    for watched in watched_lines(&at_red, culprit)? {
        for commit in touching(&since, &watched)? {
            reasons.entry(commit).or_insert_with(|| watched.why.clone());
        }
    }
    drop(since);
    let steps = timelines.iter_mut().flat_map(|it| &mut it.steps);
    for step in steps.filter(|step| cleared.contains(&step.sha)) {
        step.changes.clear();
    }
    let since = Case::new(&timelines, &no_places, &[])?;
    reasons.extend(restoring(&at_red, &since)?);
    let others = since.commits().filter(|(it, _)| !reasons.contains_key(it));
    if red
        .iter()
        .chain(&timelines)
        .all(|it| it.skipped.borrow().is_empty())
    {
        cleared.extend(others.map(|(_, step)| step.sha.clone()));
    }
    let fixes = reasons.into_iter().map(|(commit, why)| PossibleFix {
        repo: later[commit.repo].repo.clone(),
        sha: since.step(commit).sha.clone(),
        why,
    });
    Ok(fixes.collect())
}

/// Lines of the red build whose change may be a fix.
struct Watched {
    repo: usize,
    path: String,
    lines: Vec<ops::Range<usize>>,
    why: String,
}

fn watched_lines(at_red: &Case, culprit: &Range) -> Result<Vec<Watched>> {
    let mut watched = Vec::new();
    for place in at_red.places() {
        watched.extend(place.line.map(|line| Watched {
            repo: place.repo,
            path: place.path.clone(),
            lines: vec![place.code.statement(line)],
            why: format!("It changes {}, which the error names.", place.label()),
        }));
    }
    let Some(repo) = at_red
        .timelines
        .iter()
        .position(|it| it.range.repo == culprit.repo)
    else {
        return Ok(watched);
    };
    let own = Timeline::new(culprit)?;
    for change in own.steps.iter().flat_map(|step| &step.changes) {
        let path = &change.path;
        let now = at_red.timelines[repo].at_bad(path)?;
        let versions = [change.old, change.new, now].map(|blob| own.code_if_here(path, blob));
        let [old, new, now] = versions;
        if let (Some(old), Some(new), Some(now)) = (old?, new?, now?) {
            let hunks = Diff::new(&old, &new).hunks.into_iter();
            watched.push(Watched {
                repo,
                path: path.clone(),
                lines: carried(hunks.map(|hunk| hunk.new), &Diff::new(&new, &now)),
                why: format!("It changes lines of `{path}` that the culprit changed."),
            });
        }
    }
    Ok(watched)
}

fn carried(lines: impl Iterator<Item = ops::Range<usize>>, diff: &Diff) -> Vec<ops::Range<usize>> {
    let carry = |lines: ops::Range<usize>| {
        let last = lines.end.saturating_sub(1).max(lines.start);
        diff.new_line(lines.start)..diff.new_line(last) + 1
    };
    lines.map(carry).collect()
}

fn touching(since: &Case, watched: &Watched) -> Result<Vec<CommitId>> {
    let mut lines = watched.lines.clone();
    let mut commits = Vec::new();
    for (commit, change) in since.changes(|path| path == watched.path) {
        let edit = since.read(commit, change)?;
        let Some(edit) = edit.filter(|_| commit.repo == watched.repo) else {
            continue;
        };
        let diff = edit.diff();
        let is_near = |hunk: &ops::Range<usize>, lines: &ops::Range<usize>| {
            hunk.start < lines.end + MARGIN && lines.start < hunk.end + MARGIN
        };
        if diff
            .hunks
            .iter()
            .any(|hunk| lines.iter().any(|lines| is_near(&hunk.old, lines)))
        {
            commits.push(edit.commit);
        }
        lines = carried(lines.into_iter(), &diff);
    }
    Ok(commits)
}

/// The commits that add what the error misses.
fn restoring(at_red: &Case, since: &Case) -> Result<Vec<(CommitId, String)>> {
    let complaint = &at_red.complaint;
    let subject = complaint.subject().map(|name| name.text.as_str());
    let mut found = Vec::new();
    for (commit, step) in since.commits() {
        let added = step.changes.iter().filter(|change| change.old.is_none());
        let mut added = added.map(|change| change.path.as_str());
        let is_wanted = |path: &&str| match &complaint.file {
            Some(missing) => {
                paths::same_file(paths::filled_in(path).unwrap_or(path), missing)
                    || paths::same_file(path, missing)
            }
            // A target is often named after its source.
            None => {
                at_red.error.class == crate::Class::Configure
                    && Language::of(path) == Language::C
                    && subject.is_some_and(|name| has_word(name, paths::stem(path)))
            }
        };
        found.extend(added.find(is_wanted).map(|path| {
            (
                commit,
                format!("It adds `{path}`, which the build may have missed."),
            )
        }));
    }
    if let Some(name) = subject.filter(|_| complaint.fault != Fault::Syntax) {
        let signatures = |code: &Code| -> Vec<_> {
            code.declarations(name)
                .into_iter()
                .map(|it| (it.usage, it.signature))
                .collect()
        };
        let picks = since.picks_near(name, |path| Language::of(path).is_source())?;
        for edit in since.read_each(picks, name) {
            let edit = edit?;
            if signatures(&edit.old) != signatures(&edit.new) {
                found.push((
                    edit.commit,
                    format!(
                        "It adds or changes a declaration of `{name}` in `{}`.",
                        edit.path
                    ),
                ));
            }
        }
    }
    let is_named = |edit: &Edit| at_red.names(edit);
    let is_missing = matches!(complaint.fault, Fault::Undeclared | Fault::Incomplete);
    if is_missing {
        for edit in since.edits("include", |path| at_red.places().any(|it| it.path == path))? {
            let is_new =
                |(_, spelled): &(usize, &str)| edit.old.includes().all(|(_, old)| old != *spelled);
            if let Some((_, header)) = edit.new.includes().find(is_new).filter(|_| is_named(&edit))
            {
                found.push((
                    edit.commit,
                    format!(
                        "It includes `{header}` in `{}`, which misses a name.",
                        edit.path
                    ),
                ));
            }
        }
    }
    if complaint.fault == Fault::Undefined || complaint.fault == Fault::MissingFile {
        let is_beside = |path: &str| {
            Language::of(path).is_build()
                && at_red
                    .places()
                    .any(|it| paths::directory(&it.path) == paths::directory(path))
        };
        for edit in since.edits("", is_beside)? {
            found.push((
                edit.commit,
                format!("It changes `{}`, which builds the failing code.", edit.path),
            ));
        }
    }
    found.reverse();
    Ok(found)
}
