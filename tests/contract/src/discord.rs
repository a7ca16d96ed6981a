//! Discord's exchanges, against the schemas that `tests/setup/discord.sh` installs.

use std::sync::LazyLock;

use landbot_sandbox::Exchange;
use serde_json::{Value, json};

use crate::openapi::validate_with;
use crate::{Side, on};

static DISCORD: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(&crate::read_schema("discord-10.0.266135.json"))
        .expect("the schemas are JSON")
});

/// The package has each path and each schema as data, but says only in TypeScript which schema goes
/// with which path. So that is repeated here: the request, then the query or the body, then the reply.
/// `[A]` is a list, and `A|B` is either.
const OPERATIONS: [(&str, &str, &str); 9] = [
    ("get /applications/@me", "", "PrivateApplicationResponse"),
    (
        "get /applications/{application_id}/guilds/{guild_id}/commands",
        "with_localizations",
        "[ApplicationCommandResponse]",
    ),
    (
        "put /applications/{application_id}/guilds/{guild_id}/commands",
        "[ApplicationCommandUpdateRequest]",
        "[ApplicationCommandResponse]",
    ),
    ("get /channels/{channel_id}", "", "GuildChannelResponse"),
    (
        "get /channels/{channel_id}/messages",
        "around|before|after|limit",
        "[MessageResponse]",
    ),
    (
        "post /channels/{channel_id}/messages",
        "MessageCreateRequest",
        "MessageResponse",
    ),
    (
        "patch /channels/{channel_id}/messages/{message_id}",
        "MessageEditRequestPartial",
        "MessageResponse",
    ),
    (
        "patch /webhooks/{webhook_id}/{webhook_token}/messages/@original",
        "IncomingWebhookUpdateRequestPartial",
        "MessageResponse",
    ),
    (
        "post /interactions/{interaction_id}/{interaction_token}/callback",
        "CreateMessageInteractionCallbackRequest|PongInteractionCallbackRequest",
        "",
    ),
];

fn fits(operation: &str, exchange: &Exchange) -> bool {
    let method = exchange.method.to_lowercase();
    let Some(template) = operation.strip_prefix(&format!("{method} ")) else {
        return false;
    };
    let is_published =
        (DISCORD["paths"][&method].as_array().into_iter().flatten()).any(|path| path == template);
    let fits_part = |(wanted, part): (&str, &str)| match wanted {
        _ if wanted.ends_with("_id}") => part.parse::<u64>().is_ok(),
        _ => wanted.starts_with('{') || wanted == part,
    };
    let (wanted, parts) = (template.split('/'), exchange.path.split('/'));
    is_published
        && wanted.clone().count() == parts.clone().count()
        && wanted.zip(parts).all(fits_part)
}

fn schema(names: &str) -> Value {
    match names.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(item) => json!({"type": "array", "items": schema(item)}),
        None if names.contains('|') => {
            json!({"anyOf": Vec::from_iter(names.split('|').map(schema))})
        }
        None => json!({"$ref": format!("#/schemas/{names}")}),
    }
}

/// Discord would ignore a misspelt field, and with it a guard such as `allowed_mentions`.
fn forbid_unknown_fields(schema: &mut Value) {
    match schema {
        Value::Array(each) => each.iter_mut().for_each(forbid_unknown_fields),
        Value::Object(keywords) => {
            // Each part of an intersection knows only its own fields.
            let inner = keywords.iter_mut().filter(|(name, _)| *name != "allOf");
            inner.for_each(|(_, inner)| forbid_unknown_fields(inner));
            if keywords.contains_key("properties") && keywords.get("type") == Some(&json!("object"))
            {
                keywords
                    .entry("additionalProperties")
                    .or_insert(json!(false));
            }
        }
        _ => {}
    }
}

fn check_body(names: &str, body: Option<&Value>, side: Side) -> Vec<String> {
    let body = match (names, body) {
        ("", None) => return Vec::new(),
        ("", Some(_)) => return vec!["there should be no body".to_owned()],
        (_, None) => return vec!["the body is missing".to_owned()],
        (_, Some(body)) => body,
    };
    let compile = || {
        let mut root = json!({"allOf": [schema(names)], "schemas": DISCORD["schemas"]});
        if side == Side::Request {
            forbid_unknown_fields(&mut root["schemas"]);
        }
        jsonschema::draft202012::new(&root).expect("Discord's schemas compile")
    };
    validate_with(format!("Discord {side:?} {names}"), compile, body)
}

pub fn check(exchange: &Exchange) -> Vec<(Side, String)> {
    let Some((_, takes, gives)) = OPERATIONS.iter().find(|it| fits(it.0, exchange)) else {
        return vec![(Side::Request, "no such operation is known".to_owned())];
    };
    let (query, body) = match exchange.method.as_str() {
        "GET" => (*takes, ""),
        _ => ("", *takes),
    };
    let mut request = check_body(body, exchange.request.as_ref(), Side::Request);
    let unknown = (exchange.query.iter()).filter(|it| query.split('|').all(|name| name != it.0));
    request.extend(unknown.map(|(name, _)| format!("there is no query parameter {name}")));
    let gives = match exchange.status {
        429 => "RatelimitedResponse",
        400..500 => "ErrorResponse",
        500.. => "",
        _ => gives,
    };
    let reply = check_body(gives, exchange.reply.as_ref(), Side::Reply);
    on(Side::Request, request)
        .chain(on(Side::Reply, reply))
        .collect()
}
