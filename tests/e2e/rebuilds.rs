//! The three rebuilders, and the rules around them.

mod actions;
mod buildbot;
mod local;
mod local_tests;
mod tests;
