//! GitHub: octocrab for authentication and transport, under small, lenient types of our own.

pub(crate) mod app;
mod client;
mod closed_issues;
mod comments;
mod commit_comments;
mod graphql;
mod jobs;
mod merge;
mod merge_rules;
mod origin;
mod own_check;
mod pace;
mod pull_checks;
mod reply;
mod rest;
mod rollup;
pub mod webhook;
mod wire;

pub(crate) use self::{client::escaped, jobs::colour};
pub use self::{
    client::{GitHub, user_token},
    jobs::RunPage,
};
