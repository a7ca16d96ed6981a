//! What people do in Discord, signed and sent to the application's endpoint.

use anyhow::{Context, Result, ensure};
use ed25519_dalek::Signer;
use serde_json::{Value, json};

use super::{APPLICATION, CHANNEL, Discord, GUILD, Message, messages::flaw, user};
use crate::auth::random_hex;
use crate::{Channel, Exchange};

/// A slash command or the press of a button, signed. It can be delivered any number of times.
#[derive(Clone, Debug)]
pub struct Interaction {
    pub body: String,
    pub timestamp: String,
    pub signature: String,
    id: u64,
    token: String,
}

/// The message that an interaction was answered with. It is empty while the answer is deferred.
pub(super) struct Reply {
    pub token: String,
    pub message: Message,
}

impl Discord {
    /// Takes `url` only if it answers a ping and refuses a bad signature, as Discord does.
    pub async fn set_endpoint(&self, url: &str) -> Result<()> {
        let ping = self.sign(json!({"type": 1}));
        let (status, answer) = self.send(url, &ping).await?;
        ensure!(
            status == 200 && answer == json!({"type": 1}),
            "{url} answered a ping with {status} {answer}"
        );
        let signature = self.sign(json!({"type": 1})).signature;
        let (status, _) = self.send(url, &Interaction { signature, ..ping }).await?;
        ensure!(
            status == 401,
            "{url} answered a bad signature with {status}"
        );
        self.server().endpoint = Some(url.to_owned());
        Ok(())
    }

    /// `/landbot NAME` with `options`. As in Discord's client, only what is registered can be typed.
    pub fn slash(&self, by: u64, name: &str, options: &[(&str, &str)]) -> Result<Interaction> {
        let named = |list: &Value, name: &str| {
            let mut all = list.as_array().into_iter().flatten();
            let found = all.find(|it| it["name"] == name).cloned();
            found.with_context(|| format!("no `{name}` is registered"))
        };
        let command = named(&json!(self.server().commands), "landbot")?;
        let known = &named(&command["options"], name)?["options"];
        for option in known.as_array().into_iter().flatten() {
            ensure!(
                option["required"] != true || options.iter().any(|it| option["name"] == it.0),
                "`{name}` requires {}",
                option["name"]
            );
        }
        let given = options.iter().map(|(name, value)| {
            Ok(json!({"name": name, "type": named(known, name)?["type"], "value": value}))
        });
        let options = given.collect::<Result<Vec<Value>>>()?;
        let data = json!({
            "id": command["id"], "name": "landbot", "type": 1, "guild_id": GUILD,
            "options": [{"name": name, "type": 1, "options": options}],
        });
        Ok(self.sign_as(by, json!({"type": 2, "data": data})))
    }

    /// Presses the button whose label starts with `label`, on `message` as it was when it was seen.
    pub fn press(&self, by: u64, message: &Message, label: &str) -> Result<Interaction> {
        let (_, custom_id) = (message.buttons.iter())
            .find(|it| it.0.starts_with(label))
            .with_context(|| format!("no button {label:?} on {message:#?}"))?;
        let data = json!({"component_type": 2, "custom_id": custom_id});
        let body = json!({"type": 3, "data": data, "message": message.json()});
        Ok(self.sign_as(by, body))
    }

    fn sign_as(&self, by: u64, mut body: Value) -> Interaction {
        body["member"] = json!({"user": user(&by.to_string()), "roles": []});
        body["guild_id"] = json!(GUILD);
        body["channel_id"] = json!(CHANNEL);
        self.sign(body)
    }

    fn sign(&self, mut body: Value) -> Interaction {
        let now = self.shared.clock.now();
        let (id, token) = (self.server().next_id(now), random_hex(32));
        body["id"] = json!(id.to_string());
        body["application_id"] = json!(APPLICATION);
        body["token"] = json!(token);
        body["version"] = json!(1);
        let (body, timestamp) = (body.to_string(), now.timestamp().to_string());
        let signature = self
            .shared
            .key
            .sign(format!("{timestamp}{body}").as_bytes());
        Interaction {
            body,
            timestamp,
            signature: hex::encode(signature.to_bytes()),
            id,
            token,
        }
    }

    /// Returns the endpoint's status. Its first good answer becomes the [`Self::reply`].
    pub async fn deliver(&self, interaction: &Interaction) -> Result<u16> {
        let url = self.server().endpoint.clone().context("no endpoint")?;
        let (status, answer) = self.send(&url, interaction).await?;
        if status != 200 {
            return Ok(status);
        }
        ensure!(
            answer["type"] == 5 || answer["type"] == 4 && flaw(&answer["data"]).is_none(),
            "Discord would not take {answer}"
        );
        let now = self.shared.clock.now();
        let mut server = self.server();
        if server
            .replies
            .iter()
            .all(|it| it.token != interaction.token)
        {
            let message = Message::new(server.next_id(now), APPLICATION, now, &answer["data"]);
            let token = interaction.token.clone();
            server.replies.push(Reply { token, message });
        }
        Ok(status)
    }

    /// `None` while Discord still shows that the application is thinking.
    pub fn reply(&self, interaction: &Interaction) -> Option<Message> {
        let server = self.server();
        let mut replies = server.replies.iter();
        let reply = replies.find(|it| it.token == interaction.token)?;
        Some(reply.message.clone()).filter(|message| !message.content.is_empty())
    }

    async fn send(&self, url: &str, interaction: &Interaction) -> Result<(u16, Value)> {
        let arrived = self.shared.recorder.tick();
        let response = (self.shared.client.post(url))
            .header("content-type", "application/json")
            .header("x-signature-timestamp", &interaction.timestamp)
            .header("x-signature-ed25519", &interaction.signature)
            .body(interaction.body.clone())
            .send()
            .await?;
        let status = response.status().as_u16();
        let answer: Value = response.json().await.unwrap_or_default();
        if status == 200 {
            let Interaction { id, token, .. } = interaction;
            self.shared.recorder.exchange(|answered| Exchange {
                who: None,
                channel: Channel::Rest,
                method: "POST".to_owned(),
                path: format!("/interactions/{id}/{token}/callback"),
                query: Vec::new(),
                request: Some(answer.clone()),
                status: 204,
                reply: None,
                wrote: false,
                arrived,
                answered,
            });
        }
        Ok((status, answer))
    }
}
