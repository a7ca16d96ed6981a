//! Decides, from a log's events, which errors the build failed for.

use super::formats::{Event, Runner};
use super::machine::Trouble;
use super::model::{BuildError, Class, Diagnosis};
use super::text::{base_name, ends_with_any};

/// How many distinct errors are kept of each class and weight.
const MAX_ALIKE: usize = 100;
const MAX_FINDINGS: usize = 6 * MAX_ALIKE;
/// After this many errors, repeats included, reading more is not worth the time.
const FLOOD: usize = 5000;

/// How well a finding explains a failure, from least to most. Only the best are reported.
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
    /// Its class is `None` while nothing says what kind of program printed it.
    error: BuildError,
    weight: Weight,
    /// The stretch of the log that holds it.
    stretch: u64,
    misleads_tools: bool,
}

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
    /// The first stretch of the current CI step.
    step_start: u64,
    step_is_marked_failed: bool,
    /// How many errors the current CI step has had that may yet count.
    errors_read: usize,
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
            Event::Aborted(error) => self.add(error, Weight::Cause),
            Event::Exited { is_success } => self.exited(is_success),
            Event::MarkedFailed => self.step_is_marked_failed = true,
            Event::Section => self.end_section(),
            Event::TestsBegan(runner) => self.runner = self.runner.or(Some(runner)),
            Event::TestsEnded(runner) => self.tests_ended(runner),
            Event::TestFailed(error, runner) => {
                self.tests_ended(Runner::Case);
                self.runner = self.runner.or(runner);
                self.add(error, Weight::Cause);
            }
            _ if self.runner.is_some() => self.record_in_test(event),
            Event::Fatal(error) => self.add(error, Weight::Cause),
            Event::Error(error) => self.add(error, Weight::Unconfirmed),
            Event::Symptom(error) => self.add(error, Weight::Symptom),
            Event::Warning(error) => self.add(error, Weight::Warning),
            Event::WarningsWereFatal => self.confirm(|found| found.weight == Weight::Warning),
            Event::ConfigureFailed => self.confirm(|found| {
                found.weight == Weight::Unconfirmed
                    && matches!(found.error.class, Class::Configure | Class::Infra)
            }),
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
            Event::Tolerated => self.tolerate(),
            Event::Noise => {}
        }
    }

    pub fn is_flooded(&self) -> bool {
        self.errors_read >= FLOOD
    }

    fn record_in_test(&mut self, event: Event) {
        match event {
            Event::Error(error) | Event::Symptom(error) | Event::Fatal(error) => {
                let is_disk = Trouble::of(&error.message) == Some(Trouble::Disk);
                if is_disk || matches!(error.class, Class::Crash | Class::Test) {
                    let class = if is_disk { Class::Infra } else { Class::Test };
                    self.under_runner
                        .get_or_insert(BuildError { class, ..error });
                }
            }
            Event::FailedBelow { step, .. } | Event::FailedAbove(step) => {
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
        }
    }

    fn end_section(&mut self) {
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
            Class::Infra
        };
        self.end_section();
        if is_success && !self.step_is_marked_failed {
            self.all.retain(|found| found.stretch < self.step_start);
        } else {
            self.add_unexplained(class);
        }
        (self.step_start, self.step_is_marked_failed) = (self.stretch, false);
        self.errors_read = 0;
    }

    fn add_unexplained(&mut self, class: Class) {
        if self.all.iter().all(|found| found.weight == Weight::Warning) {
            let message = "the step failed with no error that landbot knows";
            self.add(BuildError::new(class, message), Weight::Step);
        }
    }

    fn tolerate(&mut self) {
        self.all.retain(|found| {
            let is_open = matches!(found.weight, Weight::Symptom | Weight::Unconfirmed);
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
                if is_source_of(&found.error, target) && found.stretch + 1 >= self.stretch {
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
        if step.class == Class::Infra && step.target.as_deref().is_some_and(is_test_target) {
            step.class = Class::Test;
        }
        self.add(step, Weight::Step);
    }

    fn add(&mut self, error: BuildError, weight: Weight) {
        let mut new = Finding::new(error, weight, self.stretch);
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
        if self.step_is_marked_failed {
            self.add_unexplained(Class::Infra);
        }
        let misled = self.all.iter().filter(|found| found.misleads_tools);
        let misled: Vec<_> = misled.map(|found| found.stretch).collect();
        self.all.retain(|found| {
            let is_misled = !matches!(found.error.class, Class::Infra | Class::Test)
                && misled.contains(&found.stretch);
            found.weight != Weight::Warning && !is_misled
        });
        let best = self.all.iter().map(|found| found.weight).max();
        let best = self
            .all
            .into_iter()
            .filter(|found| Some(found.weight) == best);
        let mut errors: Vec<_> = best.map(|found| found.error).collect();
        for error in errors.iter_mut().filter(|error| error.class == Class::None) {
            error.class = Class::Infra;
        }
        let class = errors.first().map_or(Class::None, |error| error.class);
        Diagnosis { class, errors }
    }
}

impl Finding {
    fn new(mut error: BuildError, mut weight: Weight, stretch: u64) -> Self {
        let may_be_machine = error.class != Class::Test && weight != Weight::Warning;
        let trouble = may_be_machine
            .then(|| Trouble::of(&error.message))
            .flatten();
        if trouble.is_some() {
            error.class = Class::Infra;
        }
        // A build tool that names the signal or the trouble has said all that is needed.
        if weight == Weight::Step && (trouble.is_some() || error.class == Class::Crash) {
            weight = Weight::Cause;
        }
        let misleads_tools = trouble.is_some_and(Trouble::misleads_tools);
        Self {
            error,
            weight,
            stretch,
            misleads_tools,
        }
    }

    /// Notes that the command which printed this has failed to make `target`.
    fn account_to(&mut self, target: Option<&str>) {
        if self.error.class == Class::None && target.is_some_and(is_compiled) {
            (self.error.class, self.weight) = (Class::Compile, Weight::Cause);
        }
        // Objects have targets of their own, so it was a test that ran this compiler.
        if self.error.class == Class::Compile
            && self.weight == Weight::Unconfirmed
            && target.is_some_and(is_test_target)
        {
            self.error.class = Class::Test;
        }
        if self.weight == Weight::Unconfirmed || self.misleads_tools {
            self.weight = Weight::Cause;
        }
        if self.error.class != Class::Configure && self.error.target.is_none() {
            self.error.target = target.map(str::to_owned);
        }
    }

    /// One missing symbol is one error, however many places use it.
    fn is_same(&self, other: &Self) -> bool {
        let (a, b) = (&self.error, &other.error);
        (a.class == Class::Link || (a.line, a.column) == (b.line, b.column) && a.file == b.file)
            && a.message == b.message
    }

    fn absorb(&mut self, repeat: Self) {
        if self.weight < Weight::Cause {
            // The repeat's command may yet turn out to have failed.
            (self.weight, self.stretch) = (self.weight.max(repeat.weight), repeat.stretch);
        }
        self.error.target = self.error.target.take().or(repeat.error.target);
        if self.error.class == Class::Link {
            for frame in repeat.error.frames {
                self.error.add_frame(frame);
            }
        }
    }
}

/// Whether `target` is the object of a file that the error names.
fn is_source_of(error: &BuildError, target: &str) -> bool {
    let Some((stem, "o" | "obj")) = base_name(target).rsplit_once('.') else {
        return false;
    };
    let mut files = error
        .file
        .iter()
        .chain(error.frames.iter().map(|frame| &frame.file));
    error.class == Class::Compile && files.any(|file| base_name(file) == stem)
}

fn is_compiled(target: &str) -> bool {
    ends_with_any(
        target,
        &[".o", ".obj", ".bc", ".pch", ".gch", ".pcm", ".mod", ".inc"],
    )
}

fn is_test_target(target: &str) -> bool {
    let name = base_name(target);
    matches!(
        name,
        "check" | "test" | "test.util" | "RUN_TESTS" | "test-suite.log"
    ) || name.starts_with("check-") && !name.contains('.')
}
