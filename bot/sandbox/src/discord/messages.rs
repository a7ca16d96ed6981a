//! Messages: what Discord takes, keeps and gives back.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{CHANNEL, user};
use crate::clock::Time;

const LONGEST: usize = 2000;
const SUPPRESS_EMBEDS: u64 = 1 << 2;
const EPHEMERAL: u64 = 1 << 6;

#[derive(Clone, Debug)]
pub struct Message {
    pub id: u64,
    pub content: String,
    /// Each button's label and `custom_id`.
    pub buttons: Vec<(String, String)>,
    pub edits: usize,
    /// Whether it, or any edit of it, could have notified someone.
    pub has_pinged: bool,
    pub(super) author: String,
    pub(super) sent: Time,
    pub(super) nonce: Value,
    flags: u64,
    edited: Option<Time>,
}

/// Why Discord would refuse `body` as a message or an edit.
pub(super) fn flaw(body: &Value) -> Option<&'static str> {
    let content = body["content"].as_str().unwrap_or_default();
    if content.trim().is_empty() {
        Some("Cannot send an empty message")
    } else if content.encode_utf16().count() > LONGEST {
        Some("content: Must be 2000 or fewer in length.")
    } else if buttons(body).any(|(label, id)| label.len() > 80 || id.len() > 100) {
        Some("components: A label or a custom_id is too long.")
    } else {
        None
    }
}

fn buttons(body: &Value) -> impl Iterator<Item = (String, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let rows = body["components"].as_array().into_iter().flatten();
    rows.filter_map(|row| row["components"].as_array())
        .flatten()
        .map(move |button| (text(&button["label"]), text(&button["custom_id"])))
}

impl Message {
    pub(super) fn new(id: u64, author: &str, now: Time, body: &Value) -> Self {
        let mut message = Self {
            id,
            content: String::new(),
            buttons: Vec::new(),
            edits: 0,
            has_pinged: false,
            author: author.to_owned(),
            sent: now,
            nonce: body["nonce"].clone(),
            flags: body["flags"].as_u64().unwrap_or(0),
            edited: None,
        };
        message.write(body);
        message
    }

    pub(super) fn edit(&mut self, body: &Value, now: Time) {
        self.write(body);
        self.edits += 1;
        self.edited = Some(now);
    }

    /// What `body` leaves out stays as it was, except `allowed_mentions`.
    fn write(&mut self, body: &Value) {
        static MENTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"@everyone|@here|<@[!&]?[0-9]+>").expect("a valid pattern")
        });
        if let Some(content) = body["content"].as_str() {
            content.trim().clone_into(&mut self.content);
        }
        if body["components"].is_array() {
            self.buttons = buttons(body).collect();
        }
        if let Some(flags) = body["flags"].as_u64() {
            self.flags = self.flags & EPHEMERAL | flags & SUPPRESS_EMBEDS;
        }
        self.has_pinged |=
            body["allowed_mentions"] != json!({"parse": []}) && MENTION.is_match(&self.content);
    }

    /// Only the person who asked can see it.
    pub fn is_ephemeral(&self) -> bool {
        self.flags & EPHEMERAL != 0
    }

    /// Discord would show a preview of a link in it.
    pub fn unfurls(&self) -> bool {
        self.flags & SUPPRESS_EMBEDS == 0 && self.content.contains("://")
    }

    /// Its first line, with no markup.
    pub fn headline(&self) -> String {
        static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r" \[Evidence.*|\]\(<[^>]*>\)|[\[*`]").expect("a valid pattern")
        });
        let line = self.content.lines().next().unwrap_or_default();
        MARKUP.replace_all(line, "").into_owned()
    }

    pub fn labels(&self) -> Vec<&str> {
        self.buttons.iter().map(|it| it.0.as_str()).collect()
    }

    /// Without its nonce, which Discord does not keep for those who list messages.
    pub(super) fn json(&self) -> Value {
        let buttons: Vec<Value> = (self.buttons.iter().zip(2..))
            .map(|((label, custom_id), id): (_, u32)| {
                json!({"type": 2, "id": id, "style": 2, "label": label, "custom_id": custom_id})
            })
            .collect();
        let rows =
            (!buttons.is_empty()).then(|| json!({"type": 1, "id": 1, "components": buttons}));
        json!({
            "id": self.id.to_string(), "type": 0, "channel_id": CHANNEL, "author": user(&self.author),
            "content": self.content, "components": Vec::from_iter(rows), "flags": self.flags,
            "timestamp": self.sent, "edited_timestamp": self.edited,
            "mentions": [], "mention_roles": [], "mention_everyone": false,
            "attachments": [], "embeds": [], "pinned": false, "tts": false,
        })
    }
}
