//! Fills in each deferred reply, once the engine has applied its command.

use anyhow::Result;
use landbot_core::{
    Span,
    command::{Answer, CommandMessage, Reception},
    model::Target,
    text::code,
};

use super::{
    Poster, TOKEN_LIFE,
    client::{Failure, Message},
    markdown::{Text, render},
};
use crate::{config::Config, web::Visibility};

/// Discord does not know the token until it has taken the deferral, which a quick reply can overtake.
const SETTLING: Span = Span::seconds(10);

impl Poster {
    pub(super) async fn send_replies(&self) -> Result<()> {
        let (store, config) = (&self.store, &self.shared.config);
        let now = self.shared.clock.now();
        let all = store.owed_replies(TOKEN_LIFE.before(now)).await?;
        if all.is_empty() {
            return Ok(());
        }
        let visibility = Visibility::load(store, &config.web).await?;
        for owed in all {
            // It waits until GitHub has said that the repository is still public.
            if !visibility.is_confirmed(owed.said.on.repo()) {
                continue;
            }
            let reply = reply(&owed.said, &owed.answer, &visibility, config);
            // Sending it twice only writes the same text over itself.
            match self.client.answer(&owed.token, &reply).await {
                Ok(()) => {}
                Err(failure @ Failure::Refused { .. }) if now > owed.said.at + SETTLING => {
                    tracing::warn!("the reply to {} is lost: {failure}", owed.said.id);
                }
                Err(failure) => return Err(failure.into()),
            }
            store.settle_reply(&owed.said.id).await?;
        }
        Ok(())
    }
}

fn reply(
    said: &CommandMessage,
    answer: &Answer,
    visibility: &Visibility,
    config: &Config,
) -> Message {
    let on = &said.on;
    // Discord shows neither a command's options nor who pressed a button.
    let by = said
        .by
        .as_ref()
        .map(|by| format!(", from {}", code(by.as_str())));
    let command = code(said.text.trim_start_matches("/landbot "));
    let mut body = format!(
        "{command} on {on}{}\n\n{}",
        by.unwrap_or_default(),
        answer.text
    );
    if !visibility.shows_text(&body) {
        let outcome = match answer.reception {
            Reception::Done => "Done.",
            Reception::Refused | Reception::Unreadable | Reception::Ignored => {
                "I have done nothing."
            }
        };
        body = format!("{outcome} The answer names a private repository, so it is not shown here.");
    }
    let rest = match (on, &config.web.public_url) {
        (Target::Pr(_) | Target::Commit(_), _) => {
            format!("The same command on {on} shows the rest.")
        }
        (Target::Repo(_), Some(page)) => format!("[The status page](<{page}>) has the rest."),
        (Target::Repo(_), None) => "`landbot status` in a terminal shows the rest.".to_owned(),
    };
    let text = Text {
        rest: &rest,
        ..Text::of(&body)
    };
    Message::of(render(&text, &config.github.git_url))
}
