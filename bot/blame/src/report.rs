//! What blame answers. The service stores these, and the CLI prints them as JSON.

use serde::{Deserialize, Serialize};

use crate::{Class, Sha};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blame {
    pub verdict: Verdict,
    pub class: Class,
    /// Best first.
    pub suspects: Vec<Suspect>,
    /// Why this verdict, and why not the other commits.
    pub explanation: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Sure enough to open a revert of the first suspect.
    Culprit,
    Suspects,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspect {
    pub repo: String,
    pub sha: Sha,
    pub title: String,
    /// From 1 to 100. It orders the suspects, and is no probability.
    pub score: u32,
    /// Strongest first.
    pub evidence: Vec<Evidence>,
}

impl Suspect {
    pub fn has_evidence(&self, kind: EvidenceKind) -> bool {
        self.evidence.iter().any(|it| it.kind == kind)
    }

    /// Whether it is the one commit of the range that added the first of the failing tests.
    pub fn added_the_test(&self) -> bool {
        self.has_evidence(EvidenceKind::TestAdded)
    }

    /// Whether it removed or changed something that the failing code uses.
    pub fn changed_what_is_used(&self) -> bool {
        use EvidenceKind::{FileMoved, FileRemoved, NameRemoved, SignatureChanged};
        let mut kinds = self.evidence.iter().map(|it| it.kind);
        kinds.any(|it| matches!(it, NameRemoved | SignatureChanged | FileRemoved | FileMoved))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: EvidenceKind,
    /// One sentence that an author can check, with code and paths between backticks.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    /// A rebuild of it failed with the error, and one of its parent passed.
    Rebuilt,
    /// Wrote or changed the failing line.
    FailingLine,
    /// Wrote or changed another line that the error names: a note, a call, an include.
    Frame,
    /// Only moved one of those lines.
    MovedCode,
    /// Changed the lines before a syntax error, or left a bracket or an `#if` unmatched.
    Syntax,
    /// Changed a condition that decides whether the failing line counts.
    Condition,
    /// Changed another line of the failing function.
    SameFunction,
    NameAdded,
    NameRemoved,
    SignatureChanged,
    UseAdded,
    UseRemoved,
    IncludeRemoved,
    FileRemoved,
    FileMoved,
    /// Changed a list of sources, targets or libraries.
    BuildList,
    Flag,
    /// Changed a workflow, a toolchain or container file, a pinned version or a submodule.
    BuildSetup,
    /// Changed the input of a generated file.
    GeneratorInput,
    /// Is behind a later error of the same log.
    LaterError,
    TouchedFile,
    /// Added the first of the failing tests, which no commit before it had.
    TestAdded,
    /// Changed the file of a failing test, or the file that a compiler crashed on.
    TestChanged,
    /// Changed a file that the test reads, or the configuration of its suite.
    TestInput,
    /// Changed a file in the stack of the crash.
    Stack,
    /// Changed lines that have words of the failing check or of the crash's message.
    CheckText,
    /// Changed files that have changed with the test, or with its directory, before.
    ChangedTogether,
    /// Uses words of the test's name or text that few other commits use.
    SharedWords,
    /// Lands a change that was reverted before.
    Reapply,
    /// Lies alone between the last build that passed and the first that failed.
    OnlyCommit,
}

/// A later commit that may have made a revert needless.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PossibleFix {
    pub repo: String,
    pub sha: Sha,
    pub why: String,
}
