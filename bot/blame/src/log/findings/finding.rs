//! One error of a log, and how well it explains the failure.

use crate::log::machine::Trouble;
use crate::log::model::{BuildError, Class};
use crate::log::targets;
use crate::log::text::ends_with_any;

/// How well a finding explains a failure, from least to most. Only the best are reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Counts only if warnings turn out to be fatal.
    Warning,
    /// A line says that something failed, and no more.
    Sign,
    /// A build tool says that a command failed.
    Step,
    Symptom,
    /// An error that no failed command accounts for. A probe or a test may have asked for it.
    Unconfirmed,
    Cause,
}

pub struct Finding {
    /// Its class is `None` while nothing says what kind of program printed it.
    pub error: BuildError,
    pub weight: Weight,
    /// The stretch of the log that holds it.
    pub stretch: u64,
    pub misleads_tools: bool,
}

impl Finding {
    pub fn new(mut error: BuildError, mut weight: Weight, stretch: u64) -> Self {
        // Go and Java do not quote names, and a name may spell any trouble.
        let has_bare_names = error.class == Class::Compile
            && (error.file.as_deref()).is_some_and(|file| ends_with_any(file, &[".go", ".java"]));
        let may_be_machine =
            error.class != Class::Test && weight != Weight::Warning && !has_bare_names;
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
    pub fn account_to(&mut self, target: Option<&str>) {
        let is_for = |purpose: fn(&str) -> bool| target.is_some_and(purpose);
        let is_unconfirmed = self.weight == Weight::Unconfirmed;
        match self.error.class {
            Class::None if is_for(targets::is_compiled) => {
                (self.error.class, self.weight) = (Class::Compile, Weight::Cause);
            }
            Class::None | Class::Unknown if is_for(targets::is_test) && !self.misleads_tools => {
                self.error.class = Class::Test;
            }
            // Objects have targets of their own, so it was a test or a linter that ran this tool.
            Class::Compile | Class::Configure if is_unconfirmed && is_for(targets::is_test) => {
                self.error.class = Class::Test;
            }
            Class::Compile if is_unconfirmed && is_for(targets::is_inspection) => {
                self.error.class = Class::Unknown;
            }
            _ => {}
        }
        if is_unconfirmed || self.misleads_tools && self.weight != Weight::Warning {
            self.weight = Weight::Cause;
        }
        if self.error.class != Class::Configure && self.error.target.is_none() {
            self.error.target = target.map(str::to_owned);
        }
    }

    /// One missing symbol is one error, however many places use it.
    pub fn is_same(&self, other: &Self) -> bool {
        let (a, b) = (&self.error, &other.error);
        (a.class == Class::Link || (a.line, a.column) == (b.line, b.column) && a.file == b.file)
            && a.message == b.message
    }

    pub fn absorb(&mut self, repeat: Self) {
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
