//! Discord's HTTP API. Nothing is retried here.

use std::time::Duration;

use anyhow::Result;
use landbot_core::{Span, Time};
use reqwest::{Method, RequestBuilder, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned, de::IgnoredAny};
use serde_json::{Value, json};
use url::Url;

use crate::{
    config::{DiscordConfig, Snowflake},
    failure::root_cause,
    plain_http::credential_client,
};

const TIMEOUT: Duration = Duration::from_secs(15);
/// Discord turns away an agent of any other form.
const AGENT: &str = concat!("DiscordBot (landbot, ", env!("CARGO_PKG_VERSION"), ")");
/// How far from the time of its sending a message is looked for: clocks differ, and requests linger.
const DOUBT: Span = Span::seconds(5 * 60);
const PAGE: usize = 100;

const SUPPRESS_EMBEDS: u32 = 1 << 2;
pub const EPHEMERAL: u32 = 1 << 6;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("Discord asks for a wait of {0}")]
    Limited(Span),
    /// Nothing was done.
    #[error("Discord answered {}: {message}", status.as_u16())]
    Refused {
        status: StatusCode,
        code: u32,
        message: String,
    },
    /// It may have been done.
    #[error("no answer from Discord: {0}")]
    Unanswered(String),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Message {
    /// In Discord's Markdown.
    pub content: String,
    pub buttons: Vec<Button>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Button {
    pub label: String,
    pub custom_id: String,
}

impl Message {
    pub fn of(content: String) -> Self {
        Self {
            content,
            buttons: Vec::new(),
        }
    }

    /// Every message and every edit is made here, so that none pings anyone or unfurls a link.
    pub fn json(&self, flags: u32) -> Value {
        let button = |it: &Button| json!({"type": 2, "style": 2, "label": it.label, "custom_id": it.custom_id});
        let buttons: Vec<Value> = self.buttons.iter().map(button).collect();
        let row = (!buttons.is_empty()).then(|| json!({"type": 1, "components": buttons}));
        json!({
            "content": self.content,
            "components": Vec::from_iter(row),
            "allowed_mentions": {"parse": []},
            "flags": flags | SUPPRESS_EMBEDS,
        })
    }
}

#[derive(Deserialize)]
pub struct Application {
    pub id: Snowflake,
    pub name: String,
    pub verify_key: String,
    pub interactions_endpoint_url: Option<String>,
}

#[derive(Deserialize)]
pub struct Channel {
    pub name: String,
    pub guild_id: Snowflake,
}

#[derive(Deserialize)]
pub struct User {
    pub id: Snowflake,
}

#[derive(Deserialize)]
struct Posted {
    id: Snowflake,
    author: User,
    content: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireError {
    code: u32,
    message: String,
    retry_after: Option<f64>,
}

pub struct Client {
    http: reqwest::Client,
    api: Url,
    token: SecretString,
    application: Snowflake,
    channel: Snowflake,
}

impl Client {
    pub fn new(config: &DiscordConfig) -> Result<Self> {
        Ok(Self {
            http: credential_client(config.api_url.as_str(), TIMEOUT)?,
            api: config.api_url.clone(),
            token: config.token()?,
            application: config.application_id,
            channel: config.channel,
        })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let root = self.api.as_str().trim_end_matches('/');
        (self.http.request(method, format!("{root}/{path}"))).header(header::USER_AGENT, AGENT)
    }

    fn as_bot(&self, method: Method, path: &str) -> RequestBuilder {
        let token = format!("Bot {}", self.token.expose_secret());
        self.request(method, path)
            .header(header::AUTHORIZATION, token)
    }

    pub async fn application(&self) -> Result<Application, Failure> {
        send(self.as_bot(Method::GET, "applications/@me")).await
    }

    pub async fn channel(&self) -> Result<Channel, Failure> {
        send(self.as_bot(Method::GET, &format!("channels/{}", self.channel))).await
    }

    fn on_commands(&self, method: Method, guild: Snowflake) -> RequestBuilder {
        let path = format!("applications/{}/guilds/{guild}/commands", self.application);
        self.as_bot(method, &path)
    }

    pub async fn commands<T: DeserializeOwned>(&self, guild: Snowflake) -> Result<Vec<T>, Failure> {
        send(self.on_commands(Method::GET, guild)).await
    }

    pub async fn set_commands(
        &self,
        guild: Snowflake,
        all: &[impl Serialize],
    ) -> Result<(), Failure> {
        let request = self.on_commands(Method::PUT, guild).json(all);
        send::<IgnoredAny>(request).await.map(drop)
    }

    fn on_messages(&self, method: Method, rest: &str) -> RequestBuilder {
        self.as_bot(method, &format!("channels/{}/messages{rest}", self.channel))
    }

    /// For a few minutes, Discord answers a repeated `nonce` with the message that it has already.
    pub async fn post(&self, message: &Message, nonce: &str) -> Result<Snowflake, Failure> {
        let mut body = message.json(0);
        body["nonce"] = json!(nonce);
        body["enforce_nonce"] = json!(true);
        let posted: Posted = send(self.on_messages(Method::POST, "").json(&body)).await?;
        Ok(posted.id)
    }

    pub async fn edit(&self, id: Snowflake, message: &Message) -> Result<(), Failure> {
        let request = self.on_messages(Method::PATCH, &format!("/{id}"));
        send::<IgnoredAny>(request.json(&message.json(0)))
            .await
            .map(drop)
    }

    /// The bot's own message that was sent at about `sent` and ends with `ending`.
    pub async fn find(&self, sent: Time, ending: &str) -> Result<Option<Snowflake>, Failure> {
        let mut after = Snowflake::at(DOUBT.before(sent));
        while after < Snowflake::at(sent + DOUBT) {
            let request = self.on_messages(Method::GET, &format!("?after={after}&limit={PAGE}"));
            let page = send::<Option<Vec<Posted>>>(request)
                .await?
                .unwrap_or_default();
            let is_it =
                |it: &&Posted| it.author.id == self.application && it.content.ends_with(ending);
            if let Some(found) = page.iter().find(is_it) {
                return Ok(Some(found.id));
            }
            match page.iter().map(|it| it.id).max() {
                Some(last) if page.len() == PAGE && last > after => after = last,
                _ => break,
            }
        }
        Ok(None)
    }

    /// Fills in the deferred reply to the interaction that came with `token`.
    pub async fn answer(&self, token: &SecretString, message: &Message) -> Result<(), Failure> {
        let (application, token) = (self.application, token.expose_secret());
        let path = format!("webhooks/{application}/{token}/messages/@original");
        let request = self.request(Method::PATCH, &path).json(&message.json(0));
        send::<IgnoredAny>(request).await.map(drop)
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    // An interaction's token is part of the address.
    let unanswered = |error: reqwest::Error| Failure::Unanswered(root_cause(error.without_url()));
    let response = request.send().await.map_err(unanswered)?;
    let status = response.status();
    if status.is_success() {
        return response.json().await.map_err(unanswered);
    }
    if !status.is_client_error() {
        return Err(Failure::Unanswered(status.to_string()));
    }
    // The proxy in front of Discord has limits of its own, and answers in HTML.
    let by_header = (response.headers().get(header::RETRY_AFTER))
        .and_then(|value| value.to_str().ok()?.parse().ok());
    let error: WireError = response.json().await.unwrap_or_default();
    Err(if status == StatusCode::TOO_MANY_REQUESTS {
        let seconds: f64 = error.retry_after.or(by_header).unwrap_or(60.0);
        Failure::Limited(Span::seconds(seconds.clamp(1.0, 86_400.0).ceil() as u64))
    } else {
        Failure::Refused {
            status,
            code: error.code,
            message: landbot_core::text::one_line(&error.message),
        }
    })
}
