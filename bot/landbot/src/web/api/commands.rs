//! The audit trail.

use anyhow::Result;
use landbot_core::{
    Login, Time,
    command::{Reception, Via},
    model::Target,
    text::one_line,
};
use serde::Serialize;

use crate::{
    store::Audited,
    web::{Visibility, context::PageContext},
};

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
        self.shown_commands(self.store.latest_commands(LATEST).await?)
            .await
    }

    pub(super) async fn shown_commands(
        &self,
        mut commands: Vec<Audited>,
    ) -> Result<Vec<CommandView>> {
        let visibility = Visibility::load(&self.store, &self.config).await?;
        commands.retain(|it| visibility.shows_command(it));
        Ok(commands.into_iter().filter_map(CommandView::of).collect())
    }
}

impl CommandView {
    /// What was no command is left out, and so is a chat user who could only read.
    fn of(Audited { said, answer }: Audited) -> Option<Self> {
        let outcome = answer.map(|it| it.reception);
        let is_command = !matches!(outcome, Some(Reception::Unreadable | Reception::Ignored));
        Some(Self {
            by: said.by.filter(|_| is_command)?,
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
