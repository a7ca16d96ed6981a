//! Ranks a range for failing tests or a crash.
//!
//! No line of a log ties such a failure to its cause, so each commit collects points from a few
//! signals, and the verdict is never `Culprit`.

mod edits;
mod source;
mod stack;
mod together;
mod vocabulary;
mod words;

use std::collections::BTreeMap;

use self::source::Source;
use crate::{
    Blame, BuildError, Change, Class, Evidence, EvidenceKind, FailedTest, HistoryError, Range,
    StackFrame, Suspect, Verdict,
    code::{Language, has_word},
    explain, paths,
    timeline::{Result, Step, Timeline},
};

/// The most points that each signal gives. One point makes a commit about 2.7 times as likely.
mod weight {
    /// More than all the words shared with a test together, since no build has seen the test pass.
    pub const TEST_ADDED: f64 = 8.0;
    pub const TEST_CHANGED: f64 = 4.0;
    pub const CONFIGURATION: f64 = 4.0;
    pub const STACK: f64 = 4.0;
    pub const FAILING_LINE: f64 = 2.0;
    pub const INPUT: f64 = 2.0;
    pub const WITH_DIRECTORY: f64 = 2.0;
    pub const WITH_TEST: f64 = 1.0;
    pub const NAME_WORDS: f64 = 1.5;
    pub const TITLE_WORDS: f64 = 1.5;
    pub const PATH_WORDS: f64 = 1.0;
    pub const TEXT_WORDS: f64 = 1.0;
    pub const HEADING_WORDS: f64 = 1.0;
    pub const IDENTIFIERS: f64 = 1.0;
    pub const DESCRIPTION_WORDS: f64 = 0.5;
    pub const CHECK_WORDS: f64 = 1.0;
    pub const CHANGES_PRODUCT: f64 = 1.0;
    pub const REAPPLY: f64 = 1.0;
    pub const REVERT: f64 = -1.0;
    pub const NO_FUNCTIONAL_CHANGE: f64 = -1.0;
}

/// How many of the failing tests are looked at. A commit's points are their mean.
const MOST_TESTS: usize = 5;
const MOST_SUSPECTS: usize = 10;
const MOST_EVIDENCE: usize = 4;
/// A weaker signal still counts, and is no reason to give.
const LEAST_REASON: f64 = 0.15;

/// A failing test or a crash.
struct Subject<'a> {
    /// It is empty for a crash.
    name: &'a str,
    source: Option<Source>,
    /// What the log says went wrong.
    complaint: String,
    stack: &'a [StackFrame],
}

/// A commit that the range does not revert.
struct Candidate<'a> {
    repo: usize,
    timeline: &'a Timeline<'a>,
    index: usize,
    step: &'a Step,
    /// Its changes but for those of tests and documents.
    product: Vec<&'a Change>,
}

struct Signal {
    /// An index into the candidates.
    candidate: usize,
    points: f64,
    evidence: Evidence,
}

impl Signal {
    fn new(candidate: usize, points: f64, kind: EvidenceKind, text: String) -> Self {
        let evidence = Evidence { kind, text };
        Self {
            candidate,
            points,
            evidence,
        }
    }
}

/// Ranks the commits of `ranges` as causes of `tests`, which began to fail together. No commit
/// after a range is read.
pub fn blame_tests(
    tests: &[FailedTest],
    ranges: &[Range<'_>],
) -> std::result::Result<Blame, HistoryError> {
    let timelines: Vec<Timeline> = ranges.iter().map(Timeline::new).collect::<Result<_>>()?;
    let subjects = tests.iter().take(MOST_TESTS).map(|test| {
        let source = source::find(&timelines, test)?;
        let failing_line = source.as_ref().and_then(Source::failing_line);
        let check = test.check.as_deref().or(failing_line).unwrap_or("");
        Ok(Subject {
            name: &test.name,
            complaint: format!("{check}\n{}", test.message),
            source,
            stack: &test.stack,
        })
    });
    let subjects: Vec<_> = subjects.collect::<Result<_>>()?;
    rank(Class::Test, &subjects, &timelines)
}

/// Ranks the commits of `ranges` as causes of a crash of a tool that they build.
pub fn blame_crash(error: &BuildError, ranges: &[Range<'_>]) -> Result<Blame> {
    let timelines: Vec<Timeline> = ranges.iter().map(Timeline::new).collect::<Result<_>>()?;
    let subject = Subject {
        name: "",
        source: source::compiled(&timelines, error)?,
        complaint: error.message.clone(),
        stack: &error.stack,
    };
    rank(Class::Crash, &[subject], &timelines)
}

fn rank<'a>(class: Class, subjects: &[Subject], timelines: &'a [Timeline<'a>]) -> Result<Blame> {
    let candidates = candidates(timelines);
    let mut signals = words::signals(subjects, &candidates)?;
    signals.extend(together::signals(subjects, &candidates, timelines)?);
    for (index, subject) in subjects.iter().enumerate() {
        signals.extend(edits::signals(subject, index == 0, &candidates)?);
        signals.extend(stack::signals(subject, &candidates));
    }
    let points = candidates.iter().map(Candidate::own_points);
    let mut points: Vec<f64> = points.collect::<Result<_>>()?;
    let mut reasons: BTreeMap<usize, Vec<Signal>> = BTreeMap::new();
    for signal in signals {
        points[signal.candidate] += signal.points / subjects.len() as f64;
        if signal.points >= LEAST_REASON {
            reasons.entry(signal.candidate).or_default().push(signal);
        }
    }
    let total: f64 = points.iter().map(|it| it.exp()).sum();
    let mut ranked = Vec::from_iter(reasons);
    ranked.sort_by(|a, b| points[b.0].total_cmp(&points[a.0]));
    let suspects = ranked.into_iter().take(MOST_SUSPECTS).map(|(index, own)| {
        let share = points[index].exp() / total;
        candidates[index].suspect(share, own)
    });
    let suspects: Vec<_> = suspects.collect();
    Ok(Blame {
        verdict: if suspects.is_empty() {
            Verdict::None
        } else {
            Verdict::Suspects
        },
        class,
        explanation: explanation(subjects, &suspects),
        suspects,
        warnings: explain::warnings(timelines),
    })
}

fn candidates<'a>(timelines: &'a [Timeline<'a>]) -> Vec<Candidate<'a>> {
    let of_repo = |(repo, timeline): (usize, &'a Timeline<'a>)| {
        let steps = timeline.steps.iter().enumerate();
        let standing = steps.filter(|(_, step)| step.cancels.is_none());
        standing.map(move |(index, step)| Candidate {
            repo,
            timeline,
            index,
            step,
            product: Vec::from_iter(step.changes.iter().filter(|it| is_product(&it.path))),
        })
    };
    timelines.iter().enumerate().flat_map(of_repo).collect()
}

impl Candidate<'_> {
    /// The points that it has whatever failed.
    fn own_points(&self) -> Result<f64> {
        let is_revert = self.title_words().take(3).any(|it| it == "revert");
        let history = match (self.is_reapply(), is_revert) {
            (true, _) => weight::REAPPLY,
            (false, true) => weight::REVERT,
            (false, false) => 0.0,
        };
        Ok(history
            + weight::CHANGES_PRODUCT * f64::from(self.changes_product()?)
            + weight::NO_FUNCTIONAL_CHANGE * f64::from(self.claims_no_functional_change()))
    }

    /// Whether it changed more of the product than comments.
    fn changes_product(&self) -> Result<bool> {
        for change in &self.product {
            if !Language::of(&change.path).is_source()
                || (self.timeline.digest(change)?).is_none_or(|it| it.changes_code())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Its author may be mistaken, so this clears nobody.
    fn claims_no_functional_change(&self) -> bool {
        let message = &self.step.message;
        let lower = message.to_lowercase();
        ["NFC", "NFCI"].iter().any(|it| has_word(message, it))
            || lower.contains("no functional change")
            || lower.contains("no functionality change")
    }

    fn title_words(&self) -> impl Iterator<Item = String> {
        let words = self
            .step
            .title
            .split(|c: char| !c.is_alphabetic() && c != '-');
        (words.filter(|it| !it.is_empty())).map(|it| it.to_lowercase().replace('-', ""))
    }

    /// What was reverted once tends to break something again.
    fn is_reapply(&self) -> bool {
        let verbs = ["reapply", "reland", "recommit", "resubmit", "retry"];
        let mut words = self.title_words().take(4);
        let verb = words.find(|it| it == "revert" || verbs.contains(&it.as_str()));
        verb.is_some_and(|it| it != "revert")
    }

    fn suspect(&self, share: f64, mut signals: Vec<Signal>) -> Suspect {
        signals.sort_by(|a, b| b.points.total_cmp(&a.points));
        let mut evidence: Vec<Evidence> = Vec::new();
        for signal in signals {
            if evidence.iter().all(|it| it.kind != signal.evidence.kind) {
                evidence.push(signal.evidence);
            }
        }
        if self.is_reapply() {
            evidence.push(Evidence {
                kind: EvidenceKind::Reapply,
                text: "Its title says that it lands a change again.".to_owned(),
            });
        }
        evidence.truncate(MOST_EVIDENCE);
        Suspect {
            repo: self.timeline.range.repo.clone(),
            sha: self.step.sha.clone(),
            title: self.step.title.clone(),
            score: ((100.0 * share).round() as u32).clamp(1, 98),
            evidence,
        }
    }
}

fn explanation(subjects: &[Subject], suspects: &[Suspect]) -> Vec<String> {
    let verdict = if suspects.is_empty() {
        "Nothing in the log points to a particular commit."
    } else {
        "One log cannot name the culprit, because the failure may be a flake. These are the likeliest commits."
    };
    let lost = subjects
        .iter()
        .filter(|it| it.source.is_none() && !it.name.is_empty());
    let lost = lost.take(1).map(|it| {
        let name = crate::code::quote(it.name);
        format!("I could not find the source file of {name}.")
    });
    std::iter::once(verdict.to_owned()).chain(lost).collect()
}

/// Whether a file is part of what tests test, as far as its path tells.
fn is_product(path: &str) -> bool {
    let is_document = matches!(paths::extension(path), "md" | "rst" | "html")
        || (path.split('/')).any(|it| matches!(it, "doc" | "docs" | "www"));
    !is_document && !is_test(path)
}

fn is_test(path: &str) -> bool {
    let is_test_directory = |name: &str| {
        matches!(
            name,
            "test" | "tests" | "unittest" | "unittests" | "testdata" | "lit"
        ) || name.ends_with("_tests")
    };
    let stem = paths::stem(path);
    paths::directory(path).split('/').any(is_test_directory)
        || stem.starts_with("test_")
        || ["_test", "_unittest", "Test", "Tests"]
            .iter()
            .any(|it| stem.ends_with(it))
}

/// Scales `values` so that the greatest is 1, unless it is under `floor`.
fn scaled(values: Vec<f64>, floor: f64) -> Vec<f64> {
    let greatest = values
        .iter()
        .copied()
        .fold(floor.max(f64::MIN_POSITIVE), f64::max);
    values.into_iter().map(|it| it / greatest).collect()
}
