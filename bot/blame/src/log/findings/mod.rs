//! Decides, from a log's events, which errors the build failed for.

mod finding;

use self::finding::{Finding, Weight};
use super::formats::{Event, Runner};
use super::machine::Trouble;
use super::model::{BuildError, Class, Diagnosis};
use super::targets;
use super::tests::{Extent, TestReader, Tests};

/// How many distinct errors are kept of each class and weight.
const MAX_ALIKE: usize = 100;
const MAX_FINDINGS: usize = 6 * MAX_ALIKE;
/// After this many errors, repeats included, reading more is not worth the time.
const FLOOD: usize = 5000;

/// A failed command whose output is being read.
struct Command {
    target: Option<String>,
    end: u64,
}

#[derive(Default)]
pub struct Findings {
    all: Vec<Finding>,
    /// Counts the stretches of the log. One ends wherever the fate of a command is told.
    stretch: u64,
    command: Option<Command>,
    runner: Option<Runner>,
    /// What went wrong under a runner. It counts only if the runner never ends.
    under_runner: Option<BuildError>,
    has_failure_under_runner: bool,
    /// The first stretch of the current CI step.
    step_start: u64,
    step_is_marked_failed: bool,
    /// Whether the current step is one of GitHub Actions, and none of its lines is marked as an error.
    step_is_unmarked: bool,
    /// How many errors the current CI step has had that may yet count.
    errors_read: usize,
    has_failed_step: bool,
    pub tests: TestReader,
}

impl Findings {
    pub fn record(&mut self, event: Event, offset: u64) {
        if self
            .command
            .take_if(|command| command.end <= offset)
            .is_some()
        {
            self.stretch += 1;
        }
        match event {
            Event::Aborted(_) | Event::Exited { is_success: false } => self.tests.end_run(true),
            Event::Exited { .. } | Event::Section | Event::NextStep => self.tests.end_run(false),
            _ => {}
        }
        match event {
            Event::Aborted(error) => self.add(error, Weight::Cause),
            Event::Exited { is_success } => self.exited(is_success),
            Event::MarkedFailed => self.step_is_marked_failed = true,
            Event::Section => self.end_section(),
            Event::NextStep => {
                // GitHub Actions prints nothing when a step succeeds.
                if self.step_is_unmarked {
                    self.exited(true);
                }
                self.end_section();
                (self.step_start, self.step_is_unmarked) = (self.stretch, true);
            }
            Event::TestsBegan(runner) => self.runner = self.runner.or(Some(runner)),
            Event::TestsEnded(runner) => self.tests_ended(runner),
            Event::TestFailed(error, runner) => {
                self.tests_ended(Runner::Case);
                self.runner = self.runner.or(runner);
                self.add(error, Weight::Cause);
            }
            Event::CaseFailed(error) if self.runner != Some(Runner::Suite) => {
                // What compilers said until here, they may have said to the test.
                self.stretch += 1;
                self.runner = Some(Runner::Harness);
                self.add(error, Weight::Cause);
            }
            Event::HarnessFailed(error) if self.runner != Some(Runner::Suite) => {
                let has_verdict = |found: &Finding| {
                    found.error.class == Class::Test && found.weight == Weight::Cause
                };
                if !self.all.iter().any(has_verdict) {
                    self.record(Event::CaseFailed(error), offset);
                }
            }
            // The suite gives its own verdict on the test that holds the case.
            Event::CaseFailed(error) | Event::HarnessFailed(error) => {
                self.under_runner.get_or_insert(error);
            }
            _ if self.runner.is_some() => self.record_in_test(event),
            Event::Fatal(error) => self.add(error, Weight::Cause),
            Event::Error(error) => self.add(error, Weight::Unconfirmed),
            Event::Derailed(error) => self.add_misleading(error, Weight::Unconfirmed),
            Event::Symptom(error) => self.add(error, Weight::Symptom),
            Event::Failure(error) => self.add(error, Weight::Sign),
            Event::Outage(error) => self.add_misleading(error, Weight::Warning),
            Event::Warning(error) => self.add(error, Weight::Warning),
            Event::WarningsWereFatal => self.confirm(|found| found.weight == Weight::Warning),
            Event::ConfigureFailed => {
                self.confirm(|found| {
                    found.weight == Weight::Unconfirmed
                        && matches!(
                            found.error.class,
                            Class::Configure | Class::Infra | Class::Unknown
                        )
                });
                self.add(
                    BuildError::new(Class::Unknown, "CMake failed"),
                    Weight::Sign,
                );
            }
            Event::FailedBelow {
                step,
                end,
                follows_success,
            } => {
                if follows_success {
                    self.tolerate();
                }
                self.stretch += 1;
                self.command = Some(Command {
                    target: step.target.clone(),
                    end,
                });
                self.add_step(step);
            }
            Event::FailedAbove(step) => self.failed_above(step),
            Event::CompilerFailed(step) => {
                let stretch = self.stretch;
                self.confirm(|found| {
                    found.stretch == stretch && found.weight == Weight::Unconfirmed
                });
                self.failed_above(step);
            }
            Event::Tolerated => self.tolerate(),
            Event::Noise => {}
        }
    }

    pub fn is_flooded(&self) -> bool {
        self.errors_read >= FLOOD
    }

    pub fn note_annotation(&mut self) {
        self.step_is_unmarked = false;
    }

    /// Where the output of a failed command ends, if `offset` is in it.
    pub fn failed_output_end(&self, offset: u64) -> Option<u64> {
        let end = self.command.as_ref().map(|command| command.end);
        end.filter(|end| offset < *end && *end != u64::MAX)
    }

    /// Offsets start again in the next file of the same job.
    pub fn end_file(&mut self) {
        self.end_section();
    }

    fn record_in_test(&mut self, event: Event) {
        match event {
            Event::Error(error)
            | Event::Symptom(error)
            | Event::Fatal(error)
            | Event::Derailed(error) => {
                let is_disk = Trouble::of(&error.message) == Some(Trouble::Disk);
                if is_disk || matches!(error.class, Class::Crash | Class::Test) {
                    let class = if is_disk { Class::Infra } else { Class::Test };
                    self.under_runner
                        .get_or_insert(BuildError { class, ..error });
                }
            }
            Event::Failure(_) => self.has_failure_under_runner = true,
            Event::FailedBelow { step, .. }
            | Event::FailedAbove(step)
            | Event::CompilerFailed(step) => {
                self.under_runner.get_or_insert(BuildError {
                    class: Class::Test,
                    ..step
                });
                // A suite's tests may run build tools, but a case that meets one has crashed.
                if self.runner == Some(Runner::Case) {
                    self.end_section();
                }
            }
            _ => {}
        }
    }

    fn tests_ended(&mut self, runner: Runner) {
        if runner == Runner::Suite {
            // With the runner's first line cut off, its tests' output was taken for the build's.
            self.tolerate();
        }
        if runner == Runner::Suite || self.runner == Some(runner) {
            (self.runner, self.under_runner) = (None, None);
            self.has_failure_under_runner = false;
        }
    }

    fn end_section(&mut self) {
        if std::mem::take(&mut self.has_failure_under_runner) {
            let error = BuildError::new(Class::Test, "the tests ended with a failure");
            self.add(error, Weight::Sign);
        }
        if let Some(error) = self.under_runner.take() {
            self.add(error, Weight::Cause);
        }
        (self.runner, self.command) = (None, None);
        self.stretch += 1;
    }

    fn exited(&mut self, is_success: bool) {
        let class = if self.runner.is_some() {
            Class::Test
        } else {
            Class::Unknown
        };
        self.end_section();
        if is_success && !self.step_is_marked_failed {
            self.all.retain(|found| found.stretch < self.step_start);
        } else {
            self.has_failed_step = true;
            self.add_unexplained(class);
        }
        (self.step_start, self.step_is_marked_failed) = (self.stretch, false);
        (self.errors_read, self.step_is_unmarked) = (0, false);
    }

    fn add_unexplained(&mut self, class: Class) {
        // A sign of failure says as much, unless the step is known to have been running tests.
        let ignored = if class == Class::Test {
            Weight::Sign
        } else {
            Weight::Warning
        };
        if self.all.iter().all(|found| found.weight <= ignored) {
            let message = "the step failed with no error that landbot knows";
            self.add(BuildError::new(class, message), Weight::Step);
        }
    }

    fn tolerate(&mut self) {
        self.all.retain(|found| {
            let is_open = matches!(
                found.weight,
                Weight::Sign | Weight::Symptom | Weight::Unconfirmed
            );
            found.stretch != self.stretch || !is_open
        });
        if self
            .all
            .iter()
            .all(|found| found.weight < Weight::Unconfirmed)
        {
            self.errors_read = 0;
        }
        self.stretch += 1;
    }

    fn confirm(&mut self, wanted: impl Fn(&Finding) -> bool) {
        for found in self.all.iter_mut().filter(|found| wanted(found)) {
            found.weight = Weight::Cause;
        }
    }

    fn failed_above(&mut self, step: BuildError) {
        if let Some(target) = step.target.as_deref() {
            for found in &mut self.all {
                // Parallel jobs mix their output, so an object's name says more than the order.
                if targets::is_source_of(&found.error, target) && found.stretch + 1 >= self.stretch
                {
                    found.error.target = Some(target.to_owned());
                }
                if found.stretch == self.stretch {
                    found.account_to(Some(target));
                }
            }
        }
        self.command = None;
        self.add_step(step);
        self.stretch += 1;
    }

    fn add_step(&mut self, mut step: BuildError) {
        if step.class == Class::Unknown && step.target.as_deref().is_some_and(targets::is_test) {
            step.class = Class::Test;
        }
        self.add(step, Weight::Step);
    }

    fn add(&mut self, error: BuildError, weight: Weight) {
        self.insert(Finding::new(error, weight, self.stretch));
    }

    fn add_misleading(&mut self, error: BuildError, weight: Weight) {
        self.insert(Finding {
            misleads_tools: true,
            ..Finding::new(error, weight, self.stretch)
        });
    }

    fn insert(&mut self, mut new: Finding) {
        if let Some(command) = &self.command {
            new.account_to(command.target.as_deref());
        }
        self.errors_read += usize::from(new.weight >= Weight::Unconfirmed);
        let mut alike = 0;
        for found in self
            .all
            .iter_mut()
            .filter(|found| found.error.class == new.error.class)
        {
            if found.is_same(&new) {
                return found.absorb(new);
            }
            alike += usize::from(found.weight == new.weight);
        }
        if alike < MAX_ALIKE && self.all.len() < MAX_FINDINGS {
            self.all.push(new);
        }
    }

    pub fn conclude(mut self) -> Diagnosis {
        self.end_section();
        let tests = std::mem::take(&mut self.tests).conclude();
        self.reconcile(&tests);
        if self.step_is_marked_failed || self.has_failed_step && !tests.flaky.is_empty() {
            self.add_unexplained(Class::Unknown);
        }
        self.all.retain(|found| found.weight != Weight::Warning);
        let misled = self.all.iter().filter(|found| found.misleads_tools);
        let misled: Vec<_> = misled.map(|found| found.stretch).collect();
        self.all.retain(|found| {
            let class = found.error.class;
            let is_judgement = class.is_build_breakage() || class == Class::Crash;
            !is_judgement || !misled.contains(&found.stretch)
        });
        for found in &mut self.all {
            if found.error.class == Class::None {
                found.error.class = Class::Unknown;
            }
        }
        let best = self.all.iter().map(|found| found.weight).max();
        let is_best = |found: &Finding| Some(found.weight) == best;
        let first = self.all.iter().position(is_best);
        let trouble = first.and_then(|first| self.trouble_behind(first));
        let trouble = trouble.map(|index| self.all.remove(index));
        let findings = trouble
            .into_iter()
            .chain(self.all.into_iter().filter(is_best));
        let mut errors: Vec<_> = findings.map(|found| found.error).collect();
        super::formats::put_missing_module_first(&mut errors);
        let class = errors.first().map_or(Class::None, |error| error.class);
        Diagnosis {
            class,
            errors,
            tests,
        }
    }

    /// Makes the findings agree with the runners: a test that passed on a retry is no failure, and
    /// one that failed explains a step that nothing else does.
    fn reconcile(&mut self, tests: &Tests) {
        let has_ended = tests.runs.iter().all(|run| run.extent != Extent::Partial);
        let only_flaked = has_ended && tests.failed.is_empty() && !tests.flaky.is_empty();
        self.all.retain(|found| {
            let target = found.error.target.as_deref();
            let is_flaky = tests.flaky.iter().any(|it| Some(&*it.name) == target);
            let is_of_tests = found.error.class == Class::Test || found.weight == Weight::Sign;
            !(is_of_tests && (is_flaky || only_flaked))
        });
        let is_vague = |found: &Finding| {
            found.weight == Weight::Warning
                || matches!(found.error.class, Class::Unknown | Class::None)
                    && found.error.file.is_none()
        };
        if let Some(test) = tests.failed.first()
            && self.all.iter().any(|found| found.weight > Weight::Warning)
            && self.all.iter().all(is_vague)
        {
            self.add(super::formats::failed(&test.name), Weight::Cause);
        }
    }

    /// The machine's trouble that the same command showed, if the finding at `index` is not
    /// understood. Trouble from before an error with a place of its own was got over.
    fn trouble_behind(&self, index: usize) -> Option<usize> {
        let unknown = &self.all[index];
        let start = if unknown.error.line.is_some() {
            index
        } else {
            0
        };
        (start..self.all.len()).find(|&other| {
            let other = &self.all[other];
            unknown.error.class == Class::Unknown
                && other.error.class == Class::Infra
                && other.stretch == unknown.stretch
        })
    }
}
