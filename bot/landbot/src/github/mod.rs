//! GitHub: octocrab for authentication and transport, under small, lenient types of our own.

mod actions;
pub(crate) mod app;
mod checks;
mod client;
mod comments;
mod graphql;
mod own_check;
mod pace;
mod reply;
mod rest;
mod wire;

pub(crate) use self::{actions::colour, client::escaped};
pub use self::{
    actions::{Actions, RunPage},
    checks::Checks,
    client::{GitHub, user_token},
    comments::WireComment,
};
