//! From a build log to its errors, and from those to ranked suspects.

pub mod bisect;
mod blame;
mod case;
mod code;
mod complaint;
mod conflicts;
mod digest;
mod doubts;
mod evidence;
mod explain;
mod fixes;
pub mod flake_search;
mod history;
mod includes;
mod locate;
pub mod log;
mod modules;
mod paths;
mod ranking;
mod report;
mod setup;
mod sha;
mod timeline;
mod trace;
mod users;
mod verdict;

pub use blame::{Circumstances, blame};
pub use code::is_translation_unit;
pub use conflicts::{ConflictKind, SemanticConflict, semantic_conflicts};
pub use fixes::possible_fixes;
pub use history::{BlobId, Change, Commit, History, HistoryError, Range};
pub use log::{
    BuildError, Class, Diagnosis, Extent, FailedTest, FailureKind, Frame, FrameKind, Signature,
    StackFrame, TestOutcome, TestRun, TestRunner, Tests, diagnose, diagnose_file,
};
pub use ranking::blame_tests;
pub use report::{Blame, Evidence, EvidenceKind, PossibleFix, Suspect, Verdict};
pub use sha::Sha;
pub use users::ConflictMemo;
