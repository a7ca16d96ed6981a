//! What a log says went wrong. The service stores these, so a new field needs a default.

use serde::{Deserialize, Serialize};

use super::tests::{FailedTest, Tests};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Configure,
    Compile,
    Link,
    Crash,
    Test,
    /// The log shows that the machine failed.
    Infra,
    /// Something failed, and the cause was not understood.
    Unknown,
    /// The log shows no failure.
    #[default]
    None,
}

impl Class {
    /// Whether the same sources would fail the same way again, so that a log can name a commit.
    pub fn is_build_breakage(self) -> bool {
        matches!(self, Self::Configure | Self::Compile | Self::Link)
    }
}

impl std::fmt::Display for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnosis {
    pub class: Class,
    /// The first root cause comes first. No two are the same error.
    pub errors: Vec<BuildError>,
    /// It is filled in whatever the class is: a step may pass though its tests fail.
    #[serde(skip_serializing_if = "Tests::is_empty")]
    pub tests: Tests,
}

impl Diagnosis {
    /// The failed tests, if they are what the step failed for.
    pub fn failed_tests(&self) -> &[FailedTest] {
        match self.class {
            Class::Test => &self.tests.failed,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildError {
    pub class: Class,
    /// The path as the log spells it.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub message: String,
    /// The other places that the tool names, nearest to the error first.
    pub frames: Vec<Frame>,
    /// What the build tool was making: an object file, a binary or a CMake target.
    pub target: Option<String>,
    /// The names that the error is about, as the tool spells them.
    pub symbols: Vec<String>,
    /// The failing source line, where the tool echoes it.
    pub source: Option<String>,
    /// The log's own lines for this error, for people to read.
    pub excerpt: Vec<String>,
    /// The frames of a tool that crashed, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<StackFrame>,
}

/// A call in the stack of a crash. The frames that only report the crash are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StackFrame {
    /// The qualified name, without types. It is empty if the log gives only the place.
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub kind: FrameKind,
    pub file: String,
    pub line: Option<u32>,
    /// A note's text, a CMake command, or the function that holds the place.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FrameKind {
    Include,
    Instantiation,
    Macro,
    Note,
    /// A frame of CMake's call stack.
    Call,
    /// A source or object file that uses the symbol of a link error.
    Reference,
    /// A source or object file that defines the symbol of a link error.
    Definition,
}

/// Names an error apart from its line, the worker's paths and the compiler's wording.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Signature(pub String);
