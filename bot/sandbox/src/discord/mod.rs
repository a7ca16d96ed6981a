//! A Discord on loopback: one application, in one server with one channel.

mod api;
mod interactions;
mod messages;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use ed25519_dalek::SigningKey;
use rsa::rand_core::{OsRng, RngCore};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use interactions::Interaction;
pub use messages::Message;

use crate::auth::random_hex;
use crate::clock::{Clock, Time};
use crate::transcript::Recorder;
use crate::{Exchange, Sandbox, lock};

/// Also the id of its bot.
pub const APPLICATION: &str = "1100000000000000001";
pub const GUILD: &str = "1100000000000000002";
pub const CHANNEL: &str = "1100000000000000003";

/// What happens to one request in place of the usual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Nothing, so that a later request can be aimed at.
    None,
    /// 502, with nothing applied.
    Down,
    /// It is applied, and then answered with 502.
    LostAnswer,
    /// 429, for it and for every request until that much sandbox time has passed.
    RateLimit(Duration),
}

/// A handle on a running Discord. It stops listening when the last clone is dropped.
#[derive(Clone)]
pub struct Discord {
    shared: Arc<Shared>,
    _tasks: Arc<JoinSet<()>>,
}

struct Shared {
    url: String,
    token: String,
    key: SigningKey,
    clock: Arc<Clock>,
    client: reqwest::Client,
    recorder: Recorder,
    is_stalled: watch::Sender<bool>,
    server: Mutex<Server>,
}

#[derive(Default)]
struct Server {
    last_id: u64,
    endpoint: Option<String>,
    commands: Vec<Value>,
    /// Oldest first.
    messages: Vec<Message>,
    replies: Vec<interactions::Reply>,
    faults: VecDeque<Fault>,
    limited_until: Option<Time>,
    is_history_hidden: bool,
}

impl Server {
    /// Discord's ids start with the milliseconds since 2015.
    fn next_id(&mut self, now: Time) -> u64 {
        let since_epoch = (now.timestamp_millis() - 1_420_070_400_000).unsigned_abs();
        self.last_id = (since_epoch << 22).max(self.last_id + 1);
        self.last_id
    }
}

impl Discord {
    /// Serves on a free port of 127.0.0.1. It goes by `github`'s clock, and records if that does.
    pub async fn start(github: &Sandbox) -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let mut seed = [0; 32];
        OsRng.fill_bytes(&mut seed);
        let shared = Arc::new(Shared {
            url: format!("http://{}", listener.local_addr()?),
            token: random_hex(24),
            key: SigningKey::from_bytes(&seed),
            clock: github.shared.clock.clone(),
            client: github.shared.client.clone(),
            recorder: Recorder::new(github.shared.recorder.on),
            is_stalled: watch::Sender::new(false),
            server: Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(api::serve(listener, shared.clone()));
        Ok(Self {
            shared,
            _tasks: Arc::new(tasks),
        })
    }

    fn server(&self) -> MutexGuard<'_, Server> {
        lock(&self.shared.server)
    }

    /// Shows the channel as plain text. The API is under `/api/v10`.
    pub fn url(&self) -> &str {
        &self.shared.url
    }

    pub fn token(&self) -> &str {
        &self.shared.token
    }

    /// Adds a `[discord]` section to landbot's configuration file, and puts the token beside it.
    /// `users` are Discord ids, each with its GitHub login.
    pub fn configure(&self, file: &Path, users: &[(u64, &str)]) -> Result<()> {
        crate::story::write_secret(&file.with_file_name("discord-token"), self.token())?;
        let (url, key) = (self.url(), self.shared.public_key());
        let mut config = std::fs::read_to_string(file)?;
        config.push_str(&format!(
            "\n[discord]\napi_url = \"{url}{}\"\napplication_id = \"{APPLICATION}\"\n\
             public_key = \"{key}\"\ntoken_file = \"discord-token\"\nchannel = \"{CHANNEL}\"\n\
             \n[discord.users]\n",
            api::ROOT
        ));
        for (id, login) in users {
            config.push_str(&format!("{id} = \"{login}\"\n"));
        }
        std::fs::write(file, config).with_context(|| format!("cannot write {}", file.display()))
    }

    /// The bot's messages in the channel, oldest first.
    pub fn messages(&self) -> Vec<Message> {
        let mut messages = self.server().messages.clone();
        messages.retain(|message| message.author == APPLICATION);
        messages
    }

    /// A person writes in the channel.
    pub fn say(&self, user: u64, text: &str) {
        let now = self.shared.clock.now();
        let mut server = self.server();
        let id = server.next_id(now);
        let message = Message::new(id, &user.to_string(), now, &json!({"content": text}));
        server.messages.push(message);
    }

    /// A moderator deletes a message.
    pub fn delete(&self, message: &Message) {
        self.server().messages.retain(|it| it.id != message.id);
    }

    /// Each of the next requests meets the next of these.
    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.server().faults = faults.into_iter().collect();
    }

    /// Takes Read Message History from the bot, which then sees an empty channel and no error.
    pub fn hide_history(&self) {
        self.server().is_history_hidden = true;
    }

    /// While it is on, requests wait, unapplied.
    pub fn stall(&self, on: bool) {
        self.shared.is_stalled.send_replace(on);
    }

    /// Every request so far. The answer to an interaction is there as a call of its callback.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.shared.recorder.transcript().exchanges
    }
}

impl Shared {
    fn public_key(&self) -> String {
        hex::encode(self.key.verifying_key().as_bytes())
    }
}

fn user(id: &str) -> Value {
    let is_bot = id == APPLICATION;
    json!({
        "id": id, "username": if is_bot { "landbot" } else { "someone" }, "bot": is_bot,
        "avatar": null, "discriminator": "0", "public_flags": 0, "flags": 0,
        "global_name": null, "primary_guild": null,
    })
}
