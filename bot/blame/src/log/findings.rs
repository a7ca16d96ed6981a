//! Decides, from a log's events, which errors the build failed for.

use super::formats::{Event, Runner};
use super::machine;
use super::model::{BuildError, Class, Diagnosis};
use super::text::{base_name, ends_with_any};

/// How many distinct errors are kept of each class and weight.
const MAX_ERRORS: usize = 100;

/// How well a finding explains a failure, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// Counts only if warnings turn out to be fatal.
    Warning,
    /// A build tool says that a command failed.
    Step,
    Symptom,
    /// An error that no failed command accounts for. A probe or a test may have asked for it.
    Unconfirmed,
    Cause,
}

struct Finding {
    error: BuildError,
    weight: Weight,
    offset: u64,
}

#[derive(Default)]
pub struct Findings {
    all: Vec<Finding>,
    /// The failed command whose output is being read: its target, and where the output ends.
    command: Option<(Option<String>, u64)>,
    runner: Option<Runner>,
    /// Where the last failed or tolerated command ended.
    settled: u64,
    /// Where the current CI step began.
    step_start: u64,
    step_failed: bool,
}

impl Findings {
    pub fn record(&mut self, event: Event, offset: u64) {
        self.command.take_if(|(_, end)| *end <= offset);
        match event {
            Event::Error(_) | Event::Symptom(_) | Event::Warning(_) | Event::Tolerated
                if self.runner.is_some() => {}
            Event::FailedBelow { .. } | Event::FailedAbove(_)
                if self.runner == Some(Runner::Suite) => {}
            Event::Error(error) => self.error(error, offset),
            Event::Symptom(error) => self.symptom(error, offset),
            Event::Warning(error) => self.add(error, Weight::Warning, offset),
            Event::WarningsWereFatal => self.promote(Weight::Warning),
            Event::Aborted(error) => self.add(error, Weight::Cause, offset),
            Event::FailedBelow { step, end } => {
                self.command = Some((step.target.clone(), end));
                self.failed(step, offset);
            }
            Event::FailedAbove(step) => self.failed_above(step, offset),
            Event::Tolerated => {
                let settled = std::mem::replace(&mut self.settled, offset);
                self.all
                    .retain(|found| found.offset < settled || found.weight != Weight::Unconfirmed);
            }
            Event::Exited { is_success } => self.exited(is_success, offset),
            Event::MarkedFailed => self.step_failed = true,
            Event::Section => (self.runner, self.command) = (None, None),
            Event::TestsBegan(runner) => self.runner = self.runner.or(Some(runner)),
            Event::TestsEnded(runner) => self.tests_ended(runner),
            Event::TestFailed(error, runner) => {
                self.tests_ended(Runner::Case);
                self.runner = self.runner.or(runner);
                self.add(error, Weight::Cause, offset);
            }
            Event::Noise => {}
        }
    }

    fn tests_ended(&mut self, runner: Runner) {
        self.runner
            .take_if(|open| runner == Runner::Suite || *open == runner);
    }

    fn error(&mut self, mut error: BuildError, offset: u64) {
        machine::reclassify(&mut error);
        let needs_proof = matches!(error.class, Class::Compile | Class::Link);
        let weight = if needs_proof && self.command.is_none() {
            Weight::Unconfirmed
        } else {
            Weight::Cause
        };
        self.add(error, weight, offset);
    }

    /// The machine's trouble is a cause once it has failed a command.
    fn symptom(&mut self, mut error: BuildError, offset: u64) {
        let is_cause = machine::reclassify(&mut error) && self.command.is_some();
        self.add(
            error,
            if is_cause {
                Weight::Cause
            } else {
                Weight::Symptom
            },
            offset,
        );
    }

    fn failed(&mut self, mut step: BuildError, offset: u64) {
        // A gtest case that has crashed never says that it ended.
        let was_testing = self.runner.take().is_some();
        let is_machine = machine::reclassify(&mut step);
        if !is_machine && (was_testing || step.target.as_deref().is_some_and(is_test_target)) {
            step.class = Class::Test;
        }
        self.step_failed = true;
        self.add(
            step,
            if is_machine {
                Weight::Cause
            } else {
                Weight::Step
            },
            offset,
        );
    }

    fn failed_above(&mut self, step: BuildError, offset: u64) {
        // ninja's last word names no target, and its failed commands are known by then.
        if let Some(target) = &step.target {
            for found in self
                .all
                .iter_mut()
                .filter(|found| is_made_by(found, target, self.settled))
            {
                found.error.target.get_or_insert_with(|| target.clone());
                found.weight = if is_test_target(target) {
                    found.weight
                } else {
                    Weight::Cause
                };
            }
        }
        self.settled = offset;
        self.command = None;
        self.failed(step, offset);
    }

    fn promote(&mut self, weight: Weight) {
        for found in self.all.iter_mut().filter(|found| found.weight == weight) {
            found.weight = Weight::Cause;
        }
    }

    fn exited(&mut self, is_success: bool, offset: u64) {
        if is_success && !self.step_failed {
            self.all.retain(|found| found.offset < self.step_start);
        } else if !is_success && self.all.iter().all(|found| found.weight == Weight::Warning) {
            let class = if self.runner.is_some() {
                Class::Test
            } else {
                Class::Infra
            };
            let error = BuildError::new(class, "the step failed with no error that landbot knows");
            self.add(error, Weight::Step, offset);
        }
        (self.step_start, self.settled, self.step_failed) = (offset, offset, false);
        (self.runner, self.command) = (None, None);
    }

    fn add(&mut self, mut error: BuildError, weight: Weight, offset: u64) {
        if let Some((target, _)) = &self.command
            && error.class != Class::Configure
        {
            error.target = error.target.or_else(|| target.clone());
        }
        let mut peers = 0;
        for found in self
            .all
            .iter_mut()
            .filter(|found| found.error.class == error.class)
        {
            if is_same(&found.error, &error) {
                found.weight = found.weight.max(weight);
                found.error.target = found.error.target.take().or(error.target);
                if error.class == Class::Link {
                    error
                        .frames
                        .into_iter()
                        .for_each(|frame| found.error.add_frame(frame));
                }
                return;
            }
            peers += usize::from(found.weight == weight);
        }
        if peers < MAX_ERRORS && self.all.len() < 6 * MAX_ERRORS {
            self.all.push(Finding {
                error,
                weight,
                offset,
            });
        }
    }

    pub fn conclude(mut self) -> Diagnosis {
        let best = self.all.iter().map(|found| found.weight).max();
        self.all
            .retain(|found| Some(found.weight) == best && found.weight != Weight::Warning);
        let errors: Vec<_> = self.all.into_iter().map(|found| found.error).collect();
        Diagnosis {
            class: errors.first().map_or(Class::None, |error| error.class),
            errors,
        }
    }
}

/// One missing symbol is one error, however many places use it.
fn is_same(a: &BuildError, b: &BuildError) -> bool {
    (a.class == Class::Link || (a.line, a.column, &a.file) == (b.line, b.column, &b.file))
        && a.message == b.message
}

/// Whether a finding belongs to the command that failed to make `target`. Parallel jobs mix their
/// output, so an object's name counts for more than the order.
fn is_made_by(found: &Finding, target: &str, settled: u64) -> bool {
    found.weight == Weight::Unconfirmed && found.offset >= settled
        || found.weight == Weight::Unconfirmed && ends_with_any(target, &[".o"])
}

fn is_test_target(target: &str) -> bool {
    let name = base_name(target);
    matches!(name, "check" | "test" | "test.util" | "RUN_TESTS")
        || name.starts_with("check-") && !name.contains('.')
}
