//! A failed step of a build, and what landbot keeps of its log.

use std::borrow::Cow;

use landbot_blame::{BuildError, Class, Diagnosis, FailedTest, Signature, Tests};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub step: String,
    pub class: Class,
    pub errors: Vec<BuildError>,
    #[serde(default, skip_serializing_if = "Tests::is_empty")]
    pub tests: Tests,
    /// How many more tests failed than `tests` lists, as far as they were counted.
    #[serde(default)]
    pub unlisted_tests: usize,
}

impl Failure {
    const MOST_ERRORS: usize = 30;
    const MOST_TESTS: usize = 100;
    const MOST_WITH_OUTPUT: usize = 5;

    /// Keeps so little of `diagnosis` that hundreds of builds fit in memory.
    pub fn new(step: String, diagnosis: Diagnosis) -> Self {
        let Diagnosis {
            class,
            mut errors,
            mut tests,
        } = diagnosis;
        errors.truncate(Self::MOST_ERRORS);
        let unlisted_tests = tests.failed.len().saturating_sub(Self::MOST_TESTS);
        tests.is_cut |= unlisted_tests > 0;
        for list in [&mut tests.failed, &mut tests.flaky] {
            if let Some(rest) = list.get_mut(Self::MOST_WITH_OUTPUT..) {
                // Tests run in any order, and two builds should keep the same ones.
                rest.sort_by(|a, b| a.name.cmp(&b.name));
                rest.iter_mut().for_each(|it| *it = without_output(it));
            }
            list.truncate(Self::MOST_TESTS);
            list.shrink_to_fit();
        }
        Self {
            step,
            class,
            errors,
            tests,
            unlisted_tests,
        }
    }

    /// The tests that made the step fail. A step that failed for another reason may list some too.
    pub fn failed_tests(&self) -> &[FailedTest] {
        match self.class {
            Class::Test | Class::Crash => &self.tests.failed,
            _ => &[],
        }
    }

    /// Its errors. If its log has none of its class, or it has no log, the step's failure stands for them.
    pub(crate) fn errors_or_step(&self) -> Cow<'_, [BuildError]> {
        if self.errors.iter().any(|it| it.class == self.class) {
            return Cow::Borrowed(&self.errors);
        }
        let step = BuildError {
            class: Class::Unknown,
            message: format!("{} failed", self.step),
            ..BuildError::default()
        };
        Cow::Owned(self.errors.iter().cloned().chain([step]).collect())
    }

    /// Its errors and its failed tests, each with its signature and its words.
    pub(crate) fn symptoms(&self) -> impl Iterator<Item = (Signature, String)> {
        let tests = self.failed_tests().iter().map(error_of);
        let errors = self
            .errors
            .iter()
            .filter(|it| self.failed_tests().is_empty() || it.class.is_build_breakage());
        (errors.cloned().chain(tests)).map(|it| (it.signature(), it.message))
    }
}

/// Enough of a test to say how it failed, and to know it again in another log.
pub(crate) fn without_output(test: &FailedTest) -> FailedTest {
    FailedTest {
        name: test.name.clone(),
        kind: test.kind,
        run: test.run.clone(),
        ..FailedTest::default()
    }
}

/// A failed test as an error, whose signature has nothing but its name.
pub(crate) fn error_of(test: &FailedTest) -> BuildError {
    BuildError {
        class: Class::Test,
        file: test.file.clone(),
        line: test.line,
        message: format!("{} failed", test.name),
        target: Some(test.name.clone()),
        excerpt: test.excerpt.clone(),
        ..BuildError::default()
    }
}
