//! Discord: slash commands and buttons in, replies and one message per incident out.
//!
//! All of it goes through the store. The engine never waits for Discord, and does not know of it.

mod channel;
mod client;
mod intake;
mod markdown;
mod message;
mod replies;
mod setup;
mod slash;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use landbot_core::{Span, Time};

use self::client::{Client, Failure};
pub use self::{
    intake::routes,
    setup::{check, register},
};
use crate::{config::DiscordConfig, store::Store, web::Shared};

/// How long Discord takes the reply to an interaction.
const TOKEN_LIFE: Span = Span::seconds(15 * 60);
/// Short enough that a reply gets several tries in its token's life.
const LONGEST_REST: u64 = 120;

/// Runs beside the engine, and never ends.
pub async fn keep_posting(shared: Arc<Shared>, store: Store) {
    match Poster::new(shared, store) {
        Ok(Some(poster)) => {
            tokio::join!(
                poster.repeat(Lane::Replies, Duration::from_millis(250)),
                poster.repeat(Lane::Channel, Duration::from_secs(2)),
            );
        }
        Ok(None) => {}
        Err(error) => tracing::error!("nothing is sent to Discord: {error:#}"),
    }
    std::future::pending().await
}

/// Discord limits these apart, so neither waits for the other.
#[derive(Clone, Copy, Debug)]
pub enum Lane {
    Replies,
    Channel,
}

/// When a lane that failed may try again.
#[derive(Default)]
pub struct Rest {
    until: Time,
    failures: u32,
}

pub struct Poster {
    shared: Arc<Shared>,
    /// Fenced by the lease, as that of `shared` is not.
    store: Store,
    config: DiscordConfig,
    client: Client,
}

impl Poster {
    /// `None` without `[discord]`.
    pub fn new(shared: Arc<Shared>, store: Store) -> Result<Option<Self>> {
        let Some(config) = shared.config.discord.clone() else {
            return Ok(None);
        };
        Ok(Some(Self {
            client: Client::new(&config)?,
            config,
            shared,
            store,
        }))
    }

    async fn repeat(&self, lane: Lane, period: Duration) {
        let mut rest = Rest::default();
        loop {
            self.turn(lane, &mut rest).await;
            tokio::time::sleep(period).await;
        }
    }

    /// Sends all that is due, unless the lane is resting. It stops at the first failure.
    pub async fn turn(&self, lane: Lane, rest: &mut Rest) {
        if self.shared.clock.steady() < rest.until {
            return;
        }
        let sent = match lane {
            Lane::Replies => self.send_replies().await,
            Lane::Channel => self.update_channel().await,
        };
        let Err(error) = sent else {
            if std::mem::take(rest).failures > 0 {
                tracing::info!(?lane, "Discord works again");
            }
            return;
        };
        let wait = match error.downcast_ref() {
            Some(Failure::Limited(wait)) => *wait,
            _ => {
                if rest.failures == 0 {
                    tracing::warn!(?lane, "{error:#}; `landbot doctor` checks the set-up");
                }
                rest.failures += 1;
                Span::seconds(2_u64.saturating_pow(rest.failures - 1).min(LONGEST_REST))
            }
        };
        rest.until = self.shared.clock.steady() + wait;
    }
}
