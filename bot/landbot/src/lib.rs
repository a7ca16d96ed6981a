//! The engine that runs the decisions of `landbot-core`, and its adapters to the outside.
//!
//! The modules are layers, whose order `tests/e2e/layers.rs` holds. The engine knows the outside only
//! through [`ports`], and [`service`] connects the adapters to it.
//!
//! This library exists for the binary and its tests. It is no public interface.

pub mod build_log;
pub mod chat;
pub mod ci;
pub mod cli;
pub mod config;
pub mod engine;
pub mod failure;
pub mod git;
pub mod github;
mod hang;
pub mod plain_http;
pub mod ports;
pub mod service;
pub mod sources;
pub mod store;
pub mod web;
