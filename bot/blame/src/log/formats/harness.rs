//! The test harnesses of other languages and build tools. A test may run a compiler, so from a
//! harness's first verdict on, nothing is taken for the build's.

use super::{Event, Format, Runner, python};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::pattern;

pub const HARNESS: Format = Format {
    // Cut short, the last two also find the first lines of gtest and nextest.
    triggers: &["FAIL", "ERROR", " fail", "unning ", "test r"],
    late_triggers: &["not ok", "TIMEOUT", "test subject"],
    read,
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let opening = pattern!(r"^running [0-9]+ tests?$|^=+ (FAILURES|ERRORS) =+$");
    if opening.is_match(line) {
        return Some(Event::TestsBegan(Runner::Harness));
    }
    if line.starts_with("test result: ok") {
        return Some(Event::TestsEnded(Runner::Harness));
    }
    let verdict = pattern!(
        r"(?x)^(?:
            test\ (.+)\ \.\.\.\ FAILED$ | \ +FAIL\ \[[^\]]+\]\ (.+)          # cargo test, nextest
          | \ *---\ FAIL:\ ([^\ ]+) | FAIL\t([^\t]+)\t[0-9]                  # go test
          | (?:FAIL|ERROR):\ ([A-Za-z0-9_]+\ \([A-Za-z0-9_.]+\))             # unittest
          | (?:FAILED|ERROR)\ ([^\ ]+\.py(?:::[^\ ]+)?)(?:\ |$)              # pytest
          | FAIL:\ ([^\ ]+)                                                  # automake, DejaGnu
          | \ *[0-9]+/[0-9]+\ (.+?)\ +(?:FAIL|TIMEOUT|ERROR)\ +[0-9.]+\ ?s   # Meson
          | \ *FAIL\ +([^\ ]+\.[cm]?[jt]sx?)(?:\ |$)                         # Jest, Vitest
          | (?:\[ERROR\]\ )?([A-Za-z][^\ ]*)\ .*<<<\ (?:FAILURE|ERROR)!$     # Surefire
          | ([^\ ]+\ >\ .+)\ FAILED$                                         # Gradle
          | Test\ Case\ '(.+)'\ failed                                       # XCTest
          | ([^\ ]+[:(][0-9]+\)?):\ FAILED:$                                 # Catch2
          | not\ ok\ [0-9]+\ (?:-\ )?([^\#]+)$                               # TAP
        )"
    );
    let Some(found) = verdict.captures(line) else {
        let summary = pattern!(
            r"^(FAILED \((errors|failures)=|test result: FAILED|The following tests FAILED:| +[1-9][0-9]* failing$|Error when building test subject)|^[ \t]*(Executed )?[0-9]+ (examples?|tests?|specs?|runs?|test cases?)( completed)?, ([0-9]+ [a-z]+, )*[1-9][0-9]* (failures?|failed)|^Tests: +[1-9][0-9]* failed"
        );
        let error = || BuildError::new(Class::Test, line).quoting(line);
        return summary
            .is_match(line)
            .then(|| Event::HarnessFailed(error()));
    };
    let name = found.iter().skip(1).flatten().next()?.as_str();
    let is_own = |text: &String| !text.starts_with("=====") && !text.starts_with("Ran ");
    let output: Vec<_> = cursor.following().take(40).take_while(is_own).collect();
    let error = super::testing::failed(name).at(python::own_place(&output));
    Some(Event::CaseFailed(error.quoting(line)))
}
