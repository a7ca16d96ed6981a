//! Who added or changed a test, its failing line or its inputs.

use super::{Candidate, Signal, Source, Subject, is_test, weight};
use crate::{
    BlobId, Change, EvidenceKind,
    code::{has_word, quote},
    paths,
    timeline::Result,
};

/// How many of a commit's other files are searched for a test that it may have moved.
const MOST_ORIGINS: usize = 200;

/// Only the first of the failing tests can give `TestAdded`, which a caller may act on.
pub fn signals(subject: &Subject, is_first: bool, candidates: &[Candidate]) -> Result<Vec<Signal>> {
    let Some(source) = &subject.source else {
        return Ok(Vec::new());
    };
    let (path, mut signals, mut adders) = (&source.path, Vec::new(), Vec::new());
    let role = if subject.name.is_empty() {
        "the file being compiled"
    } else {
        "the test's file"
    };
    let own = candidates
        .iter()
        .enumerate()
        .filter(|(_, it)| it.repo == source.repo);
    for (index, candidate) in own {
        let mut add = |points, kind, text| signals.push(Signal::new(index, points, kind, text));
        let changed =
            || (candidate.step.changes.iter().map(|it| &it.path)).filter(|it| *it != path);
        if let Some(config) = changed().find(|it| configures(it, source)) {
            let text = format!("It changed `{config}`, which configures `{path}`.");
            add(weight::CONFIGURATION, EvidenceKind::TestInput, text);
        } else if let Some(input) = changed().find(|it| is_input(it, source)) {
            let text = format!("It changed `{input}`, which `{path}` names.");
            add(weight::INPUT, EvidenceKind::TestInput, text);
        }
        let Some(change) = candidate.step.change(path) else {
            continue;
        };
        let before = candidate.timeline.predecessor(candidate.index, change)?;
        let read = |blob: Option<BlobId>| candidate.timeline.text(path, blob);
        if let Some(line) = source.failing_line()
            && let (Some(old), Some(new)) = (read(before.old)?, read(change.new)?)
            && !old.contains(line)
            && new.contains(line)
        {
            let number = source.line.unwrap_or_default();
            let text = format!(
                "It wrote the failing line, {} at `{path}:{number}`.",
                quote(line)
            );
            add(weight::FAILING_LINE, EvidenceKind::FailingLine, text);
        }
        let verb = if change.old.is_some() {
            "changed"
        } else if before.old.is_some() {
            "moved"
        } else {
            "added"
        };
        add(
            weight::TEST_CHANGED,
            EvidenceKind::TestChanged,
            format!("It {verb} {role}, `{path}`."),
        );
        if adds_test(source, candidate, before, change)? {
            adders.push((signals.len() - 1, candidate));
        }
    }
    if let [(signal, adder)] = adders[..]
        && !source.is_guess
        && !subject.name.is_empty()
        && holds_test(source, adder, path, adder.timeline.before_step(0, path)?)? == Some(false)
    {
        let signal = &mut signals[signal];
        signal.points = weight::TEST_ADDED;
        signal.evidence.text = format!("It added the test {}, in `{path}`.", quote(subject.name));
        if is_first {
            signal.evidence.kind = EvidenceKind::TestAdded;
        }
    }
    Ok(signals)
}

/// Whether the test is new with this change, and did not come from another of the commit's files.
fn adds_test(
    source: &Source,
    candidate: &Candidate,
    before: &Change,
    change: &Change,
) -> Result<bool> {
    let holds = |path: &str, blob| holds_test(source, candidate, path, blob);
    if holds(&before.path, before.old)? != Some(false)
        || holds(&change.path, change.new)? != Some(true)
    {
        return Ok(false);
    }
    if source.case.is_none() {
        return Ok(true);
    }
    let extension = paths::extension(&source.path);
    let others = candidate.step.changes.iter();
    let others = others.filter(|it| it.old.is_some() && paths::extension(&it.path) == extension);
    for (count, other) in others.enumerate() {
        if count == MOST_ORIGINS
            || holds(&other.path, other.old)? != Some(false)
                && holds(&other.path, other.new)? != Some(true)
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// It is unknown where a partial clone lacks the file.
fn holds_test(
    source: &Source,
    candidate: &Candidate,
    path: &str,
    blob: Option<BlobId>,
) -> Result<Option<bool>> {
    Ok(match &source.case {
        None => Some(blob.is_some()),
        Some(case) => (candidate.timeline.text(path, blob)?).map(|text| has_word(&text, case)),
    })
}

/// Whether `inner` lies beside `outer`, or below its directory.
fn is_near(inner: &str, outer: &str) -> bool {
    paths::ancestors(inner).any(|it| it == paths::directory(outer))
}

fn configures(path: &str, source: &Source) -> bool {
    let name = paths::name(path);
    let is_config = name.starts_with("lit.") && name.contains("cfg")
        || name == "conftest.py"
        || name == "Makefile" && is_test(path);
    is_config && is_near(&source.path, path)
}

/// Whether the test names the file: as data beside or below it, or as a helper above it.
fn is_input(path: &str, source: &Source) -> bool {
    let name = paths::name(path);
    if is_near(path, &source.path) {
        return name.contains('.') && has_word(&source.text, name);
    }
    // Python imports a module by its stem.
    let module = name.strip_suffix(".py").unwrap_or(name);
    is_test(path) && is_near(&source.path, path) && has_word(&source.text, module)
}
