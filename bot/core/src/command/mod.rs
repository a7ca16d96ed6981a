//! What people tell landbot to do in a comment.

mod apply;
mod grammar;
mod land;

use serde::{Deserialize, Serialize};

pub use self::{
    apply::apply,
    grammar::{Command, Unreadable, help, parse},
};
use crate::{Login, PrRef, Time};

/// A comment that may hold a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    /// The same however the comment reached landbot, so that it is applied once.
    pub id: String,
    pub on: PrRef,
    pub by: Login,
    pub at: Time,
    pub text: String,
    /// No poll would make up for a review's lost webhook, so this only gets an answer.
    pub in_review: bool,
}
