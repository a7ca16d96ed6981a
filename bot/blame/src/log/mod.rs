//! Reads a build log into its errors.
//!
//! `input` turns bytes into text, `scan` finds the few lines that hold a trigger word, one of the
//! `formats` reads each such line with its neighbours into an event, and `findings` decides which
//! events the build failed for. `tests` follows the test runners through the same lines.

mod archive;
mod findings;
mod formats;
mod input;
mod line;
mod machine;
mod meaning;
mod model;
mod prefix;
mod scan;
mod signature;
mod stack;
mod targets;
mod tests;
mod text;
mod triggers;

use std::io::{self, Read};

use findings::Findings;
use input::Input;
pub use model::{BuildError, Class, Diagnosis, Frame, FrameKind, Signature, StackFrame};
pub use tests::{Extent, FailedTest, FailureKind, TestOutcome, TestRun, TestRunner, Tests};

/// Reads a step's output of any size, plain or gzipped, in bounded memory. Output that is not a
/// log has the class `Unknown`.
///
/// # Errors
/// Only when `log` cannot be read or is a damaged gzip stream.
pub fn diagnose(log: impl Read) -> io::Result<Diagnosis> {
    read_as_log(Input::open(log)?)
}

/// Reads a file that a person has given: a log, or a zip of logs such as GitHub makes of a run.
///
/// # Errors
/// As `diagnose`, and when the file is something else. The message then says what it is.
pub fn diagnose_file(file: impl Read) -> io::Result<Diagnosis> {
    let input = Input::open(file)?;
    if input.is_zip() {
        return archive::diagnose(input);
    }
    let objection = input.objection();
    let diagnosis = read_as_log(input)?;
    match objection {
        Some(cause) if diagnosis == not_a_log(cause) => Err(io::Error::other(cause)),
        _ => Ok(diagnosis),
    }
}

fn read_as_log(input: Input) -> io::Result<Diagnosis> {
    if let Some(cause) = input.other_format() {
        return Ok(not_a_log(cause));
    }
    let objection = input.objection();
    let mut findings = Findings::default();
    scan::scan(input, &mut findings)?;
    let diagnosis = findings.conclude();
    // A program may print binary data into a log, so what is understood of it still counts.
    Ok(match (objection, diagnosis.class) {
        (Some(cause), Class::None | Class::Unknown) => not_a_log(cause),
        _ => diagnosis,
    })
}

fn not_a_log(cause: &str) -> Diagnosis {
    Diagnosis {
        class: Class::Unknown,
        errors: vec![BuildError::new(Class::Unknown, cause)],
        tests: Tests::default(),
    }
}
