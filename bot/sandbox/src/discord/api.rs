//! The part of Discord's HTTP API that a bot without a gateway connection uses.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::messages::{Message, flaw};
use super::{APPLICATION, CHANNEL, Fault, GUILD, Server, Shared, user};
use crate::clock::Time;
use crate::{Channel, Exchange, lock};

pub(super) const ROOT: &str = "/api/v10";

/// Discord says "a few minutes".
const NONCE_LIFE: Duration = Duration::from_secs(2 * 60);
const TOKEN_LIFE: Duration = Duration::from_secs(15 * 60);

type Answer = Result<Value, (u16, Value)>;

fn error(status: u16, code: u32, message: &str) -> (u16, Value) {
    (status, json!({"code": code, "message": message}))
}

pub(super) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let routes = Router::new()
        .route("/", get(show_channel))
        .nest(ROOT, Router::new().route("/{*path}", any(respond)));
    let _ = axum::serve(listener, routes.with_state(shared)).await;
}

async fn show_channel(State(shared): State<Arc<Shared>>) -> String {
    let show = |message: &Message| {
        let buttons = message.labels().into_iter().map(|it| format!("[{it}] "));
        format!("{}\n{}\n\n", message.content, buttons.collect::<String>())
    };
    let messages: String = lock(&shared.server).messages.iter().map(show).collect();
    format!("#builds\n\n{messages}")
}

async fn respond(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let arrived = shared.recorder.tick();
    let _ = shared.is_stalled.subscribe().wait_for(|on| !on).await;
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let call = Call {
        shared: &shared,
        now: shared.clock.now(),
        method: method.as_str(),
        path: uri.path().split('/').skip(1).collect(),
        query: form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        is_bot: header("authorization") == Some(&format!("Bot {}", shared.token)),
        has_agent: header("user-agent").is_some_and(|it| it.starts_with("DiscordBot (")),
    };
    let (answer, is_lost) = call.meet_faults(&mut lock(&shared.server));
    let wrote = answer.is_ok() && method != Method::GET;
    let (status, reply) = match answer {
        _ if is_lost => (502, None),
        Ok(reply) => (200, Some(reply)),
        Err((status, reply)) => (status, Some(reply)),
    };
    shared.recorder.exchange(|answered| Exchange {
        who: call.is_bot.then(|| APPLICATION.to_owned()),
        channel: Channel::Rest,
        method: method.to_string(),
        path: uri.path().to_owned(),
        query: call.query.clone(),
        request: Some(call.body.clone()).filter(|_| !body.is_empty()),
        status,
        reply: reply.clone(),
        wrote,
        arrived,
        answered,
    });
    let status = StatusCode::from_u16(status).unwrap_or_default();
    match reply {
        Some(reply) => (status, Json(reply)).into_response(),
        None => (status, "upstream connect error").into_response(),
    }
}

struct Call<'a> {
    shared: &'a Shared,
    now: Time,
    method: &'a str,
    path: Vec<&'a str>,
    query: Vec<(String, String)>,
    body: Value,
    is_bot: bool,
    has_agent: bool,
}

impl Call<'_> {
    /// The answer, and whether it is lost on its way.
    fn meet_faults(&self, server: &mut Server) -> (Answer, bool) {
        let fault = server.faults.pop_front();
        if let Some(Fault::RateLimit(wait)) = fault {
            server.limited_until = Some(self.now + wait);
        }
        if let Some(until) = server.limited_until.filter(|until| *until > self.now) {
            let body = json!({
                "code": 0, "message": "You are being rate limited.", "global": false,
                "retry_after": (until - self.now).as_seconds_f64(),
            });
            return (Err((429, body)), false);
        }
        match fault {
            Some(Fault::Down) => (Err((502, Value::Null)), true),
            _ => (self.route(server), fault == Some(Fault::LostAnswer)),
        }
    }

    fn route(&self, server: &mut Server) -> Answer {
        match (self.method, self.path.as_slice()) {
            _ if !self.has_agent => Err(error(403, 40333, "internal network error")),
            ("PATCH", ["webhooks", APPLICATION, token, "messages", "@original"]) => {
                self.edit_reply(server, token)
            }
            _ if !self.is_bot => Err(error(401, 0, "401: Unauthorized")),
            ("GET", ["applications", "@me"]) => Ok(self.application(server)),
            ("GET", ["applications", APPLICATION, "guilds", GUILD, "commands"]) => {
                Ok(json!(server.commands))
            }
            ("PUT", ["applications", APPLICATION, "guilds", GUILD, "commands"]) => {
                self.set_commands(server)
            }
            (_, ["applications", ..]) => Err(error(403, 50001, "Missing Access")),
            ("GET", ["channels", CHANNEL]) => Ok(json!({
                "id": CHANNEL, "type": 0, "flags": 0, "guild_id": GUILD, "name": "builds", "position": 0,
            })),
            ("GET", ["channels", CHANNEL, "messages"]) if server.is_history_hidden => Ok(json!([])),
            ("GET", ["channels", CHANNEL, "messages"]) => Ok(self.list(server)),
            ("POST", ["channels", CHANNEL, "messages"]) => self.create(server),
            ("PATCH", ["channels", CHANNEL, "messages", id]) => self.edit(server, id),
            (_, ["channels", id, ..]) if *id != CHANNEL => {
                Err(error(404, 10003, "Unknown Channel"))
            }
            _ => Err(error(404, 0, "404: Not Found")),
        }
    }

    fn application(&self, server: &Server) -> Value {
        json!({
            "id": APPLICATION, "name": "landbot", "icon": null, "description": "", "type": null,
            "verify_key": self.shared.public_key(), "interactions_endpoint_url": server.endpoint,
            "flags": 0, "flags_new": "0", "redirect_uris": [], "role_connections_verification_url": null,
            "owner": user("1"), "team": null, "explicit_content_filter": 0, "eligible_oauth2_scopes": [],
            "approximate_guild_count": 1, "approximate_user_install_count": 0,
            "approximate_user_authorization_count": 0,
        })
    }

    fn set_commands(&self, server: &mut Server) -> Answer {
        let mut commands = self.body.as_array().cloned().unwrap_or_default();
        for command in &mut commands {
            normalise(command).map_err(|why| error(400, 50035, why))?;
            let id = server.next_id(self.now).to_string();
            for (field, value) in [
                ("id", json!(id)),
                ("version", json!(id)),
                ("type", json!(1)),
                ("application_id", json!(APPLICATION)),
                ("guild_id", json!(GUILD)),
                ("default_member_permissions", Value::Null),
            ] {
                command[field] = value;
            }
        }
        server.commands = commands;
        Ok(json!(server.commands))
    }

    /// Newest first. With `after`, the page is of the messages that come next after it.
    fn list(&self, server: &Server) -> Value {
        let number = |name: &str| {
            let (_, value) = self.query.iter().find(|(key, _)| key == name)?;
            value.parse::<u64>().ok()
        };
        let (all, limit) = (&server.messages, number("limit").unwrap_or(50) as usize);
        let start = match number("after") {
            Some(after) => all.partition_point(|message| message.id <= after),
            None => all.len().saturating_sub(limit),
        };
        let page = all[start..].iter().take(limit);
        page.rev().map(Message::json).collect()
    }

    fn checked(&self) -> Result<&Value, (u16, Value)> {
        flaw(&self.body).map_or(Ok(&self.body), |why| Err(error(400, 50035, why)))
    }

    fn create(&self, server: &mut Server) -> Answer {
        let body = self.checked()?;
        let is_same = |it: &&Message| {
            body["enforce_nonce"] == true
                && !it.nonce.is_null()
                && it.nonce == body["nonce"]
                && self.now < it.sent + NONCE_LIFE
        };
        if let Some(earlier) = server.messages.iter().find(is_same) {
            return Ok(earlier.json());
        }
        let message = Message::new(server.next_id(self.now), APPLICATION, self.now, body);
        let reply = message.json();
        server.messages.push(message);
        Ok(reply)
    }

    fn edit(&self, server: &mut Server, id: &str) -> Answer {
        let message = (server.messages.iter_mut())
            .find(|message| message.id.to_string() == id)
            .ok_or_else(|| error(404, 10008, "Unknown Message"))?;
        if message.author != APPLICATION {
            let why = "Cannot edit a message authored by another user";
            return Err(error(403, 50005, why));
        }
        message.edit(self.checked()?, self.now);
        Ok(message.json())
    }

    fn edit_reply(&self, server: &mut Server, token: &str) -> Answer {
        let reply = (server.replies.iter_mut())
            .find(|reply| reply.token == token)
            .ok_or_else(|| error(404, 10015, "Unknown Webhook"))?;
        if self.now >= reply.message.sent + TOKEN_LIFE {
            return Err(error(401, 50027, "Invalid Webhook Token"));
        }
        reply.message.edit(self.checked()?, self.now);
        Ok(reply.message.json())
    }
}

/// Applies the rules for a command that no schema states, and drops the defaults, as Discord does.
fn normalise(command: &mut Value) -> Result<(), &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    let name = command["name"].as_str().ok_or("A name is required")?;
    if !name.chars().all(is_allowed) {
        return Err("Command name is invalid");
    }
    if let Some(fields) = command.as_object_mut() {
        fields.retain(|_, value| *value != false && *value != json!([]));
    }
    let Some(options) = command.get_mut("options").and_then(Value::as_array_mut) else {
        return Ok(());
    };
    if !options.is_sorted_by_key(|option| option["required"] != true) {
        return Err("Required options must be placed before non-required options");
    }
    options.iter_mut().try_for_each(normalise)
}
