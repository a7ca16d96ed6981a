//! What the script needs of a set of builders.

use anyhow::Result;

/// The first logs the test suite's commit, and the second does not.
pub const BUILDERS: [&str; 2] = ["clang-cuda-t4", "clang-cuda-l4"];

/// Builders as LLVM has them: only llvm-project commits ask for builds, waiting requests collapse
/// into the newest, and each build takes the test suite at its latest. A new lab builds main.
pub trait Lab: Sync {
    /// Waits until every builder has built `commit`, the tip of llvm-project. From the call on they
    /// start no build of any other commit, so that later ones pile up as they do on a slow builder.
    fn build_and_hold(&self, commit: &str) -> impl Future<Output = Result<Vec<Outcome>>> + Send;

    /// Lets the builders take commits as they come again.
    fn release(&self) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub builder: &'static str,
    /// `None` if the build is green.
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub step: String,
    pub log: String,
}
