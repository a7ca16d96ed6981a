//! GitHub: octocrab signs requests and makes the typed writes, over landbot's own HTTP client.
//!
//! Replies and webhooks are read into small, lenient types, because one odd field must not lose a command.

pub(crate) mod app;
mod client;
mod closed_issues;
mod comments;
mod commit_comments;
mod credentials;
mod graphql;
mod graphql_errors;
mod history;
mod jobs;
mod merge;
mod merge_rules;
mod open_pulls;
mod origin;
mod own_check;
mod pace;
mod pull_checks;
mod reply;
mod rest;
mod rollup;
mod thread;
mod transport;
pub mod webhook;
mod wire;
mod writes;

pub use self::{client::GitHub, credentials::user_token, jobs::RunPage, thread::Posted};
pub(crate) use self::{client::escaped, jobs::colour, merge_rules::Rule};
