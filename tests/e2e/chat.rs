//! Discord, and the commands as they are given there and on GitHub.

mod channel;
mod commands;
mod commits;
mod inert;
mod interactions;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use landbot::{
    chat::{self, Lane, Poster, Rest},
    config::Config,
    ports::Clock,
    web::{self, Shared},
};
use landbot_core::{Span, Time};
use landbot_sandbox::{
    Sandbox,
    discord::{Discord, Interaction, Message},
};
use tokio::{net::TcpListener, task::JoinSet};

use crate::support::scene::{COMPILER, Scene};

const AUTHOR: u64 = 101;
const REVIEWER: u64 = 102;
const NEIGHBOUR: u64 = 103;
/// Tied to a GitHub account that has no write access.
const STRANGER: u64 = 104;
/// Tied to none, as is every higher id.
const UNKNOWN: u64 = 105;
const USERS: [(u64, &str); 4] = [
    (AUTHOR, "author"),
    (REVIEWER, "reviewer"),
    (NEIGHBOUR, "neighbour"),
    (STRANGER, "stranger"),
];

struct SandboxClock(Sandbox);

#[async_trait]
impl Clock for SandboxClock {
    fn now(&self) -> Time {
        self.0.now()
    }

    async fn sleep(&self, span: Span) {
        self.0.advance(span.duration());
    }
}

/// A [`Scene`] with the service's routes and a Discord. Nothing is sent until [`Self::post`].
struct Chat {
    scene: Scene,
    discord: Discord,
    shared: Arc<Shared>,
    url: String,
    rests: [Rest; 2],
    server: JoinSet<Result<()>>,
}

impl Chat {
    async fn around(scene: Scene) -> Result<Self> {
        let discord = Discord::start(&scene.github).await?;
        discord.configure(&scene.config_file(), &USERS)?;
        let mut config = Config::load(Some(&scene.config_file()))?;
        config.default_repo = Some(COMPILER.parse()?);
        chat::register(&config).await?;
        let clock = Arc::new(SandboxClock(scene.github.clone()));
        let mut chat = Self {
            shared: Shared::new(&config, scene.store.clone(), clock)?,
            scene,
            discord,
            url: String::new(),
            rests: Default::default(),
            server: JoinSet::new(),
        };
        chat.restart(|_| {}).await?;
        Ok(chat)
    }

    /// Forgets all that is not in the database, and goes on with a changed configuration.
    async fn restart(&mut self, change: impl FnOnce(&mut Config)) -> Result<()> {
        let mut config = self.shared.config.clone();
        change(&mut config);
        self.shared = Shared::new(&config, self.scene.store.clone(), self.shared.clock.clone())?;
        self.rests = Default::default();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        self.url = format!("http://{}/webhooks", listener.local_addr()?);
        self.server.spawn(web::serve(
            listener,
            self.shared.clone(),
            landbot::chat::routes(),
        ));
        self.discord
            .set_endpoint(&format!("{}/discord", self.url))
            .await
    }

    /// Lets landbot send Discord all that is due.
    async fn post(&mut self) -> Result<()> {
        let poster = Poster::new(self.shared.clone(), self.shared.store.clone())?
            .context("Discord is off")?;
        for (lane, rest) in [Lane::Replies, Lane::Channel]
            .into_iter()
            .zip(&mut self.rests)
        {
            poster.turn(lane, rest).await;
        }
        Ok(())
    }

    async fn tick(&mut self) -> Result<()> {
        self.scene.tick().await?;
        self.post().await
    }

    /// Delivers `interaction` twice, and returns the reply.
    async fn send(&mut self, interaction: &Interaction) -> Result<Message> {
        for _ in 0..2 {
            assert_eq!(self.discord.deliver(interaction).await?, 200);
        }
        if self.discord.reply(interaction).is_none() {
            self.tick().await?;
        }
        self.discord.reply(interaction).context("no reply")
    }

    async fn slash(&mut self, by: u64, name: &str, options: &[(&str, &str)]) -> Result<Message> {
        self.scene.pass(1);
        self.send(&self.discord.slash(by, name, options)?).await
    }

    async fn press(&mut self, by: u64, message: &Message, label: &str) -> Result<Message> {
        self.scene.pass(1);
        self.send(&self.discord.press(by, message, label)?).await
    }

    /// The channel's one message. There must be no second.
    #[track_caller]
    fn message(&self) -> Message {
        let mut messages = self.discord.messages();
        assert_eq!(messages.len(), 1, "{messages:#?}");
        messages.remove(0)
    }

    fn assert_within_contract(&self) {
        assert_eq!(
            landbot_contract::check_discord(&self.discord.exchanges()),
            []
        );
    }
}
