//! What the end-to-end tests stand on.

pub mod breakage;
pub mod failing_tests;
pub mod http;
pub mod lab;
pub mod postgres;
pub mod process;
pub mod proxy;
pub mod rebuilds;
pub mod repo;
pub mod scene;
pub mod server;
pub mod tls;
pub mod trial;

use landbot_sandbox::Sandbox;

/// Holds all that the sandbox has recorded to GitHub's published schemas.
pub fn assert_within_contract(github: &Sandbox) {
    let transcript = github.transcript();
    assert!(!transcript.exchanges.is_empty(), "nothing was recorded");
    let violations = landbot_contract::check(&transcript);
    assert!(violations.is_empty(), "{violations:#?}");
}
