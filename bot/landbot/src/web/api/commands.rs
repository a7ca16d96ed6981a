//! The audit trail.

use anyhow::Result;
use landbot_core::{
    Login, Time,
    command::{Reception, Via},
    model::Target,
    text::one_line,
};
use serde::Serialize;

use crate::{store::Audited, web::context::PageContext};

const LATEST: u32 = 50;

#[derive(Serialize)]
pub struct CommandView {
    pub on: Target,
    pub by: Login,
    pub via: &'static str,
    pub at: Time,
    pub text: String,
    /// `None` until it has been applied.
    pub outcome: Option<Reception>,
}

impl PageContext {
    /// The latest first.
    pub(in crate::web) async fn commands(&self) -> Result<Vec<CommandView>> {
        let latest = self.store.latest_commands(LATEST).await?.into_iter();
        Ok(latest.filter_map(|it| self.command(it)).collect())
    }

    /// What was no command is left out, and so is a chat user who could only read.
    pub(super) fn command(&self, Audited { said, answer }: Audited) -> Option<CommandView> {
        let outcome = answer.map(|it| it.reception);
        let is_shown = self.visibility.shows_repo(said.on.repo())
            && self.visibility.shows_text(&said.text)
            && !matches!(outcome, Some(Reception::Unreadable | Reception::Ignored));
        Some(CommandView {
            by: said.by.filter(|_| is_shown)?,
            on: said.on,
            via: match said.via {
                Via::GitHub => "github",
                Via::Discord { .. } => "discord",
            },
            at: said.at,
            text: one_line(&said.text),
            outcome,
        })
    }
}
