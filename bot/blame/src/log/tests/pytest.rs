//! pytest, which prints each failure under a short heading and gives the full names at the end.

use std::collections::{BTreeMap, VecDeque};

use super::model::{Extent, FailedTest, TestRunner::Pytest, Tests};
use super::output::Output;
use super::{Flow, Ledger, RunReader, count_of, is_build_tool_failure, shell_word};
use crate::log::scan::Cursor;
use crate::log::text::{Place, clip, pattern};

/// How far above the summary the names of tests that were run again are looked for.
const MAX_LINES_BACK: usize = 2000;

pub fn open(line: &str, _: &Cursor) -> Option<Box<dyn RunReader>> {
    (matches!(title(line, '='), Some("FAILURES" | "ERRORS"))
        || verdict(line).is_some()
        || summary(line).is_some())
    .then(|| Box::<Run>::default() as _)
}

#[derive(Default)]
struct Run {
    /// Whether the lines are those of failures, and so may be another run's that a test printed.
    is_in_reports: bool,
    report: Option<Report>,
    /// The reports that wait for their full names, by heading. Two files may share a heading.
    reports: BTreeMap<String, VecDeque<FailedTest>>,
    report_count: usize,
    has_stopped: bool,
    summary: Option<String>,
}

struct Report {
    heading: String,
    output: Output,
    /// The outermost frame, which is the test's own.
    place: Option<(String, Option<u32>)>,
}

impl RunReader for Run {
    fn read(&mut self, line: &str, place: &Cursor, ledger: &mut Ledger) -> Flow {
        if let Some(counts) = summary(line) {
            self.summary = Some(counts.to_owned());
            if counts.contains(" rerun") {
                find_reruns(place, ledger);
            }
            return Flow::Ends;
        }
        if let Some(section) = title(line, '=') {
            self.end_report();
            self.is_in_reports = matches!(section, "FAILURES" | "ERRORS");
        } else if title(line, '!').is_some() {
            self.has_stopped = true;
        } else if !self.is_in_reports {
            match verdict(line) {
                Some(("FAILED" | "ERROR", name, message)) => self.fail(name, message, ledger),
                Some(("PASSED", name, _)) => ledger.pass(Pytest, name),
                _ if is_build_tool_failure(line) => return Flow::Ended,
                _ => {}
            }
        } else if let Some(heading) = title(line, '_').filter(|it| !it.starts_with("_ ")) {
            self.end_report();
            let stages = [
                "ERROR at setup of ",
                "ERROR at teardown of ",
                "ERROR collecting ",
            ];
            let name = stages.iter().find_map(|it| heading.strip_prefix(it));
            self.report = Some(Report {
                heading: clip(name.unwrap_or(heading), 500),
                output: Output::default(),
                place: None,
            });
        } else if let Some(report) = &mut self.report {
            report.output.read(line);
            if report.place.is_none() {
                let place = line.split(": ").next().map(|it| it.trim_end_matches(':'));
                let place = place.and_then(Place::with_line);
                let place = place.filter(|it| it.file.ends_with(".py"));
                report.place = place.map(|it| (clip(it.file, 300), it.line));
            }
        }
        Flow::Continues
    }

    fn close(self: Box<Self>, _: bool, ledger: &mut Ledger) {
        let summary = self.summary.as_deref().unwrap_or("");
        let count = |word| count_of(word, summary).unwrap_or(0);
        // An error in a teardown is counted beside its test's own verdict.
        let verdicts = ["passed", "failed", "skipped", "xfailed", "xpassed", "error"];
        let size = verdicts.map(count).into_iter().fold(0, u32::saturating_add);
        let size = (self.summary.is_some() && !self.has_stopped).then_some(size);
        let extent = size.map_or(Extent::Partial, |_| {
            ledger.extent(count("failed").max(count("error")), count("deselected") > 0)
        });
        ledger.end_run(Pytest, [""], size, extent);
    }
}

impl Run {
    fn end_report(&mut self) {
        let Some(report) = self.report.take() else {
            return;
        };
        if self.report_count < Tests::MOST_NAMES {
            let mut test = report.output.describe(FailedTest::default());
            if let Some((file, line)) = report.place {
                (test.file, test.line) = (Some(file), line);
            }
            let alike = self.reports.entry(report.heading).or_default();
            alike.push_back(test.after(self.report_count));
            self.report_count += 1;
        }
    }

    fn fail(&mut self, name: &str, message: &str, ledger: &mut Ledger) {
        let heading = name.split_once("::").map_or(name, |it| it.1);
        let reports = self.reports.get_mut(&heading.replace("::", "."));
        let named = test(name);
        ledger.fail(match reports.and_then(VecDeque::pop_front) {
            Some(report) => FailedTest {
                name: named.name,
                command: named.command,
                run: named.run,
                file: report.file.or(named.file),
                ..report
            },
            None => FailedTest {
                message: clip(message, 300),
                ..named
            },
        });
    }
}

/// Enters the tests that were run again and did not fail in the end.
fn find_reruns(place: &Cursor, ledger: &mut Ledger) {
    let earlier = place.preceding().take(MAX_LINES_BACK);
    for line in earlier.take_while(|it| summary(it).is_none()) {
        if let Some(("RERUN", name, _)) = verdict(&line)
            && !ledger.has(Pytest, name)
        {
            ledger.pass_on_retry(test(name));
        }
    }
}

/// The words of a line such as `==== FAILURES ====`.
fn title(line: &str, mark: char) -> Option<&str> {
    let words = line.strip_prefix(mark)?.strip_suffix(mark)?;
    words
        .trim_matches(mark)
        .strip_prefix(' ')?
        .strip_suffix(' ')
}

/// The counts of the last line, such as `1 failed, 2 passed in 0.06s`.
fn summary(line: &str) -> Option<&str> {
    let counts = title(line, '=').unwrap_or(line);
    let shape =
        pattern!(r"^[0-9]+ [a-z ]+(, [0-9]+ [a-z ]+)* in [0-9.]+(s| seconds)( \([0-9:]+\))?$");
    let is_summary = counts.starts_with(|c: char| c.is_ascii_digit())
        && ["passed", "failed", "error"]
            .iter()
            .any(|it| count_of(it, counts).is_some())
        && shape.is_match(counts);
    is_summary.then_some(counts)
}

/// A verdict's word, the test's name and the message, whichever of the first two comes first.
fn verdict(line: &str) -> Option<(&str, &str, &str)> {
    if !line.contains(".py") {
        return None;
    }
    let verdict = pattern!(
        r"(?x)^(?:
            (?:\[gw[0-9]+\]\ (?:\[\ *[0-9]+%\]\ )?)? (FAILED|ERROR|PASSED|RERUN)
              \ ([^\ ]+\.py(?:::[^\ \[]+(?:\[.*?\])?)?) (?:\ -\ (.*)|\ -)?
          | ([^\ ]+\.py::[^\ \[]+(?:\[.*\])?) \ (FAILED|ERROR|PASSED|RERUN) (?:\ +\[\ *[0-9]+%\])?
        )$"
    );
    let found = verdict.captures(line)?;
    let part = |first, second| found.get(first).or(found.get(second)).map(|it| it.as_str());
    Some((part(1, 5)?, part(2, 4)?, part(3, 3).unwrap_or("")))
}

fn test(name: &str) -> FailedTest {
    FailedTest {
        file: name.split("::").next().map(|it| clip(it, 300)),
        ..FailedTest::new(Pytest, name, &format!("pytest {}", shell_word(name)))
    }
}
