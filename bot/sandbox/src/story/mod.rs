//! The demo's world: two small repositories, their builders, three people and what they do.
//!
//! [`Stage::set`] makes the world, a [`Lab`] builds it, and [`play`] acts the people's parts while
//! landbot, which is started apart from all this, acts its own.

mod actions;
pub mod changes;
mod config;
mod ending;
mod lab;
mod narration;
mod playground;
mod repos;
mod script;
mod stage;
mod wait;
mod worker;

pub use actions::ActionsLab;
pub(crate) use config::write_secret;
pub use ending::verify_ending;
pub use lab::{BUILDERS, Failure, Lab, Outcome};
pub use narration::Line;
pub use playground::{Playground, WIDGET};
pub use script::{play, play_by_hand};
pub use stage::Stage;
pub use wait::wait_for;

pub const PROJECT: &str = "llvm/llvm-project";
pub const SUITE: &str = "llvm/llvm-test-suite";

/// The test, in [`SUITE`].
pub const TEST_PR: u64 = 244;
/// The compiler change, in [`PROJECT`].
pub const HEADER_PR: u64 = 136_133;
/// The bystander, in [`PROJECT`].
pub const SPIRV_PR: u64 = 149_522;

/// The check that runs on each pull request to [`PROJECT`].
pub const PRE_MERGE_CHECK: &str = "Build and Test Linux";

/// `name`, of `owner/name`.
fn short_name(repo: &str) -> &str {
    repo.split_once('/').map_or(repo, |(_, name)| name)
}
