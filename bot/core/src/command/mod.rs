//! What people tell landbot to do, on GitHub or in chat.

mod apply;
mod arguments;
mod evidence;
mod grammar;
mod holds;
mod land;
mod maintain;
mod questions;
mod suggestions;
mod topic;
mod undo;

use serde::{Deserialize, Serialize};

pub use self::{
    apply::{
        Handled, MOST_FROM_A_STRANGER, MOST_FROM_ANYONE, RATE_WINDOW, Traffic, apply, give_up,
    },
    grammar::{About, COMMANDS, Command, Spec, Unreadable, Who, help, parse},
};
use crate::{
    model::{Login, Sha, Target, Time},
    world::World,
};

/// A message that may hold a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandMessage {
    /// The same however the message reached landbot, so that it is applied once.
    pub id: String,
    pub on: Target,
    /// `None` for a chat user who is tied to no GitHub account, and so can only read.
    pub by: Option<Login>,
    pub at: Time,
    pub text: String,
    /// No poll would make up for a review's lost webhook, so this only gets an answer.
    pub in_review: bool,
    #[serde(default)]
    pub via: Via,
    /// Who edited the comment before landbot first read it.
    #[serde(default)]
    pub edited_by: Option<Editor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Editor {
    /// Only the person who wrote the comment.
    Author,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    #[default]
    #[serde(rename = "github")]
    GitHub,
    Discord {
        /// The caller's id there.
        user: String,
        /// The head that the message with the pressed button showed.
        #[serde(default)]
        head: Option<Sha>,
    },
}

/// What became of a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub reception: Reception,
    /// GitHub's Markdown, in which nobody is mentioned.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reception {
    Done,
    Refused,
    Unreadable,
    /// It gets no reply on GitHub.
    Ignored,
}

impl Answer {
    fn new(reception: Reception, text: impl Into<String>) -> Self {
        Self {
            reception,
            text: text.into(),
        }
    }

    fn done(text: impl Into<String>) -> Self {
        Self::new(Reception::Done, text)
    }

    pub fn refused(text: impl Into<String>) -> Self {
        Self::new(Reception::Refused, text)
    }
}

impl CommandMessage {
    /// What it may change: the pull request or the commit, or wherever it was given, the whole repository.
    pub fn bears_on(&self) -> Option<Target> {
        let (spec, _) = grammar::read(&self.text)?.ok()?;
        (spec.impact != grammar::Impact::Nothing).then(|| match spec.about {
            About::Repo => Target::Repo(self.on.repo().clone()),
            About::Pull | About::Either => self.on.clone(),
        })
    }

    /// Whether it stops something. Such a command is never dropped, however long it cannot be applied.
    pub fn is_stop(&self) -> bool {
        matches!(grammar::read(&self.text), Some(Ok((spec, _))) if spec.impact == grammar::Impact::Stops)
    }

    /// The change whose revert or landing it stops. With none under way, it is refused.
    pub fn objects_to(&self) -> Option<&Target> {
        let (spec, _) = grammar::read(&self.text)?.ok()?;
        let is_objection = spec.impact == grammar::Impact::Stops && spec.about == About::Pull;
        is_objection.then_some(&self.on)
    }

    /// Whoever gave it, as one name for counting and for the log.
    pub fn caller(&self) -> String {
        match (&self.by, &self.via) {
            (Some(login), _) => login.to_string(),
            (None, Via::Discord { user, .. }) => format!("Discord user {user}"),
            (None, Via::GitHub) => "a deleted account".to_owned(),
        }
    }
}

/// A command from a known person, while it is being applied.
struct Call<'a> {
    world: World<'a>,
    said: &'a CommandMessage,
    by: &'a Login,
    can_write: bool,
}
