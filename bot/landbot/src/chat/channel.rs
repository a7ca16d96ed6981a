//! Keeps one message in the channel for each incident.

use anyhow::Result;
use landbot_core::{Span, Time, record::Incident, view::summary, world::State};
use sha2::{Digest, Sha256};

use super::{
    Poster,
    client::{Failure, Message},
    markdown::small_print,
    message,
};
use crate::{config::Snowflake, store::Posting, web::Visibility};

/// An incident that began longer ago than this is no news, and gets no message.
const NEWS: Span = Span::hours(24);
/// The same for one that began before landbot first had the channel.
const NEWS_AT_FIRST: Span = Span::hours(1);

const UNKNOWN_MESSAGE: u32 = 10008;
const INVALID_MESSAGE: u32 = 50035;

impl Poster {
    pub(super) async fn update_channel(&self) -> Result<()> {
        let (store, channel) = (&self.store, self.config.channel);
        let now = self.shared.clock.now();
        let joined = self.joined(now).await?;
        let oldest = NEWS.before(now).max(NEWS_AT_FIRST.before(joined));
        let is_news = |it: &Incident| {
            it.opened >= oldest && (it.opened >= joined || it.gone.is_none() && it.ended.is_none())
        };
        let mut incidents = store.chat_incidents(channel, oldest).await?;
        incidents.retain(|(it, posting)| !matches!(posting, Posting::Unsent) || is_news(it));
        if incidents.is_empty() {
            return Ok(());
        }

        let mut state = store.records_since(now).await?;
        let visibility = Visibility::load(store, &self.shared.config.web).await?;
        for (incident, posting) in incidents {
            store
                .recall_reversal(&mut state, incident.culprit())
                .await?;
            visibility.withhold_from(&mut state);
            let is_out = !matches!(posting, Posting::Unsent) && !visibility.withholds(&incident);
            let is_settled =
                match message::of(&state, &incident, now, &visibility, &self.shared.config) {
                    Some(message) => self.bring_up_to_date(&incident, posting, &message).await?,
                    // A repository has turned private since the message was posted.
                    None if is_out => {
                        let message = message::withdrawn(&incident, &self.shared.config);
                        self.bring_up_to_date(&incident, posting, &message).await?
                    }
                    None => false,
                };
            if is_settled && is_final(&state, &incident) {
                store.leave_message(channel, &incident.id).await?;
            }
        }
        Ok(())
    }

    /// When landbot first had this channel.
    async fn joined(&self, now: Time) -> Result<Time> {
        let name = format!("joined channel {}", self.config.channel);
        let known = self.store.mark(&name).await?;
        if known.is_none() {
            self.store.set_mark(&name, &now).await?;
        }
        Ok(known.unwrap_or(now))
    }

    /// Returns whether the channel now has `message`.
    async fn bring_up_to_date(
        &self,
        incident: &Incident,
        posting: Posting,
        message: &Message,
    ) -> Result<bool> {
        let (store, channel) = (&self.store, self.config.channel);
        let wanted = serde_json::to_string(message)?;
        let sent = match posting {
            Posting::Sent { posted, .. } if posted == wanted => return Ok(true),
            Posting::Sent { id, .. } => self.edit(incident, id, message).await,
            Posting::Unsent => self.post(incident, message).await,
            Posting::InDoubt(sent) => {
                let ending = small_print(&message::footer(incident));
                // Either way it may be an earlier attempt's message, with that attempt's text.
                let id = match self.client.find(sent, &ending).await? {
                    Some(id) => Ok(id),
                    None => self.post(incident, message).await,
                };
                match id {
                    Ok(id) => self.edit(incident, id, message).await,
                    failed => failed,
                }
            }
        };
        match sent {
            Ok(id) => store
                .settle_message(channel, &incident.id, id, &wanted)
                .await
                .map(|()| true),
            // What a moderator deleted stays deleted, and one bad message must not hold up the rest.
            Err(error) if is_hopeless(&error) => {
                tracing::warn!(
                    incident = incident.id,
                    "its message is left as it is: {error}"
                );
                store
                    .leave_message(channel, &incident.id)
                    .await
                    .map(|()| false)
            }
            Err(error) => Err(error),
        }
    }

    async fn post(&self, incident: &Incident, message: &Message) -> Result<Snowflake> {
        let (store, channel) = (&self.store, self.config.channel);
        store
            .attempt_message(channel, &incident.id, self.shared.clock.now())
            .await?;
        // A nonce holds 25 characters.
        let nonce = Sha256::digest(format!(
            "{channel} {} {}",
            incident.id, incident.signature.0
        ));
        Ok(self
            .client
            .post(message, &hex::encode(&nonce[..12]))
            .await?)
    }

    async fn edit(
        &self,
        incident: &Incident,
        id: Snowflake,
        message: &Message,
    ) -> Result<Snowflake> {
        let (store, channel) = (&self.store, self.config.channel);
        store.settle_message(channel, &incident.id, id, "").await?;
        self.client.edit(id, message).await?;
        Ok(id)
    }
}

fn is_hopeless(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(Failure::Refused {
            code: UNKNOWN_MESSAGE | INVALID_MESSAGE,
            ..
        })
    )
}

/// A reapply comes long after the error has gone.
fn is_final(state: &State, incident: &Incident) -> bool {
    incident.ended.is_some()
        && summary::reversal(state, incident).is_none_or(|it| it.ended.is_some())
}
