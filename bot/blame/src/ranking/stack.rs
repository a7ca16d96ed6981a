//! Who changed the code in the stack of a crash.

use super::{Candidate, Signal, Subject, weight};
use crate::{EvidenceKind, StackFrame, code::quote, paths};

/// A frame this far from the innermost gives half the points. The outer ones are in every stack.
const HALF_DEPTH: f64 = 3.0;

pub fn signals(subject: &Subject, candidates: &[Candidate]) -> Vec<Signal> {
    let signal = |(index, candidate): (usize, &Candidate)| {
        let (depth, frame, path) = (0_u32..).zip(subject.stack).find_map(|(depth, frame)| {
            let change = candidate.product.iter().find(|it| holds(&it.path, frame))?;
            Some((depth, frame, &change.path))
        })?;
        let text = match (&frame.file, frame.function.as_str()) {
            (_, "") => format!("It changed `{path}`, which is in the stack trace."),
            (Some(_), name) => format!(
                "It changed `{path}`, where {} from the stack trace is.",
                quote(name)
            ),
            (None, name) => format!(
                "It changed `{path}`, and {} is in the stack trace.",
                quote(name)
            ),
        };
        let points = weight::STACK * HALF_DEPTH / (HALF_DEPTH + f64::from(depth));
        Some(Signal::new(index, points, EvidenceKind::Stack, text))
    };
    candidates.iter().enumerate().filter_map(signal).collect()
}

/// Without debug information a frame has only a name, and a class tends to have a file of its name.
fn holds(path: &str, frame: &StackFrame) -> bool {
    match &frame.file {
        Some(file) => paths::same_file(&paths::components(file).join("/"), path),
        None => frame.function.rsplit("::").nth(1) == Some(paths::stem(path)),
    }
}
