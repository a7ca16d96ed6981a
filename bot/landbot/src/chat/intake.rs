//! Takes Discord's interactions: checks the signature, stores the command, and only then defers.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use ed25519_dalek::Signature;
use landbot_core::{
    Span, Time,
    command::{COMMANDS, CommandMessage, Via, Who},
    model::Target,
    view::actions::OfferedAction,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    TOKEN_LIFE,
    client::{EPHEMERAL, Message, User},
    markdown::{Text, render},
    message::action_of,
    slash::{Repos, Typed},
};
use crate::{
    config::{DiscordConfig, Snowflake},
    web::{Failed, Shared, Visibility},
};

/// The largest has one of landbot's own messages in it, and is a few kilobytes.
const LARGEST_BODY: usize = 256 << 10;
/// How far a signature's time may be from ours.
const FRESH: Span = Span::seconds(5 * 60);

/// The most commands in a token's life from people who are not tied to GitHub. These refuse one before it
/// takes a row in the audit trail, which is never pruned. The handler's limit comes too late for that,
/// but it also covers a tied user without write access, which is not known here.
const MOST_FROM_STRANGER: i64 = 10;
const MOST_FROM_STRANGERS: i64 = 60;

const PING: u8 = 1;
const SLASH_COMMAND: u8 = 2;
const BUTTON: u8 = 3;

const PONG: u8 = 1;
const REPLY: u8 = 4;
const DEFER: u8 = 5;

#[derive(Deserialize)]
struct Interaction {
    id: Snowflake,
    #[serde(rename = "type")]
    kind: u8,
    token: String,
    /// The caller, in a server. The commands are registered nowhere else.
    member: Option<Member>,
    #[serde(default)]
    data: Value,
}

#[derive(Deserialize)]
struct Member {
    user: User,
}

pub fn routes() -> Router<Arc<Shared>> {
    let receive = post(receive).layer(DefaultBodyLimit::max(LARGEST_BODY));
    Router::new().route("/webhooks/discord", receive)
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Failed> {
    let refuse = |status: StatusCode, why: &'static str| Ok((status, why).into_response());
    let Some(config) = &shared.config.discord else {
        return refuse(
            StatusCode::NOT_FOUND,
            "Discord is off: there is no [discord], or this is a dry run\n",
        );
    };
    let Some(at) = signed_at(config, &headers, &body) else {
        let why = "the signature does not match; check `public_key` under [discord]\n";
        return refuse(StatusCode::UNAUTHORIZED, why);
    };
    let now = shared.clock.now();
    if !(FRESH.before(now)..=now + FRESH).contains(&at) {
        tracing::warn!("an interaction was signed at {at}: it is a replay, or the clock is wrong");
        return refuse(
            StatusCode::UNAUTHORIZED,
            "the signature is stale; check the clock\n",
        );
    }
    let Ok(interaction) = serde_json::from_slice::<Interaction>(&body) else {
        return refuse(StatusCode::BAD_REQUEST, "this is not an interaction\n");
    };
    if interaction.kind == PING {
        return Ok(Json(json!({"type": PONG})).into_response());
    }
    let reply = match accept(&shared, config, interaction, at.min(now)).await? {
        Ok(flags) => json!({"type": DEFER, "data": {"flags": flags}}),
        Err(why) => {
            let content = render(&Text::of(&why), &shared.config.github.git_url);
            json!({"type": REPLY, "data": Message::of(content).json(EPHEMERAL)})
        }
    };
    Ok(Json(reply).into_response())
}

/// When Discord signed `body`, if it did.
fn signed_at(config: &DiscordConfig, headers: &HeaderMap, body: &[u8]) -> Option<Time> {
    let timestamp = headers.get("x-signature-timestamp")?;
    let signature = hex::decode(headers.get("x-signature-ed25519")?).ok()?;
    let signed = [timestamp.as_bytes(), body].concat();
    (config.public_key.0)
        .verify_strict(&signed, &Signature::from_slice(&signature).ok()?)
        .ok()?;
    Time::from_timestamp(timestamp.to_str().ok()?.parse().ok()?, 0)
}

/// Returns the flags of the reply to come, or why the command is not taken, as Markdown.
async fn accept(
    shared: &Shared,
    config: &DiscordConfig,
    interaction: Interaction,
    at: Time,
) -> Result<Result<u32, String>> {
    let snapshot = shared.store.snapshot().await?;
    let visibility = Visibility::new(&snapshot, &shared.config.web);
    let watched = snapshot.branches.into_keys();
    let all: Vec<_> = watched.filter(|repo| visibility.shows_repo(repo)).collect();
    let default = shared.config.default_repo.as_ref();
    let (caller, said) = match read(config, &interaction, &Repos { all: &all, default }, at) {
        Ok(read) => read,
        Err(why) => return Ok(Err(why)),
    };

    let expired = TOKEN_LIFE.before(shared.clock.now());
    if said.by.is_none() {
        let traffic = shared.store.chat_traffic(&said.id, caller, expired).await?;
        if traffic.from_caller >= MOST_FROM_STRANGER
            || traffic.from_strangers >= MOST_FROM_STRANGERS
        {
            return Ok(Err(format!(
                "I have done nothing, because there have been too many commands from Discord users who are not linked to GitHub. Try again in {TOKEN_LIFE}."
            )));
        }
    }
    let token = interaction.token.into();
    shared
        .store
        .receive_chat(&said, caller, &token, expired)
        .await?;
    shared.arrivals.notify_one();
    // The channel sees what may change something. A question and its answer are the asker's alone.
    Ok(Ok(if said.by.is_some() && !is_question(&said) {
        0
    } else {
        EPHEMERAL
    }))
}

fn is_question(said: &CommandMessage) -> bool {
    let name = said.text.split(' ').nth(1);
    (COMMANDS.iter()).any(|spec| Some(spec.name) == name && spec.who == Who::Anyone)
}

fn read(
    config: &DiscordConfig,
    interaction: &Interaction,
    repos: &Repos<'_>,
    at: Time,
) -> Result<(Snowflake, CommandMessage), String> {
    let unknown = || {
        "I do not know that command. Whoever runs landbot can update the list of commands with `landbot discord register`.".to_owned()
    };
    let caller = interaction.member.as_ref().ok_or_else(unknown)?.user.id;
    let (on, text, head) = match interaction.kind {
        SLASH_COMMAND => {
            let typed = Typed::deserialize(&interaction.data).map_err(|_| unknown())?;
            let (on, text) = typed.read(repos)?;
            (on, text, None)
        }
        BUTTON => {
            let press = interaction.data["custom_id"].as_str().and_then(action_of);
            let (pr, text, head) = match press.ok_or_else(unknown)? {
                OfferedAction::Hold(pr) => (pr, "/landbot hold", None),
                OfferedAction::Land(pr, head) => (pr, "/landbot land", Some(head)),
            };
            repos.named(pr.repo.as_str())?;
            (Target::Pr(pr), text.to_owned(), head)
        }
        _ => return Err(unknown()),
    };
    let said = CommandMessage {
        edited_by: None,
        id: format!("discord-{}", interaction.id),
        on,
        by: config.users.get(&caller).cloned(),
        at,
        text,
        in_review: false,
        via: Via::Discord {
            user: caller.to_string(),
            head,
        },
    };
    Ok((caller, said))
}
