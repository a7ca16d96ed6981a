//! The engine that runs the decisions of `landbot-core`, and its adapters to the outside.
//!
//! This library exists for the binary and its tests. It is no public interface.

pub mod buildbot;
pub mod chat;
pub mod ci;
pub mod cli;
pub mod clock;
pub mod config;
pub mod engine;
pub mod failure;
pub mod forge;
pub mod git;
pub mod github;
mod hang;
mod plain_http;
pub mod policies;
pub mod rebuild;
pub mod replay;
pub mod report;
pub mod sources;
pub mod store;
pub mod web;
