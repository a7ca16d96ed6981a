//! The App, its installations and tokens, and the calling user.

use std::collections::BTreeSet;

use serde_json::json;

use crate::auth::{private_key_pem, random_hex};
use crate::http::call::{Answer, Call, Refusal, created, ok};
use crate::render::joined;
use crate::world::World;
use crate::{BOT_LOGIN, lock};

fn owners(world: &World) -> BTreeSet<String> {
    world
        .repos
        .iter()
        .filter(|repo| repo.has_app())
        .map(|repo| repo.owner.clone())
        .collect()
}

pub fn get(world: &mut World, _: &Call) -> Answer {
    ok(world.app_json(BOT_LOGIN))
}

pub fn installations(world: &mut World, call: &Call) -> Answer {
    Ok(call.page(world, owners(world), |owner| {
        world.installation_json(&owner)
    }))
}

pub fn installation(world: &mut World, call: &Call) -> Answer {
    let repo = world
        .find_repo(call.param("owner"), call.param("repo"))
        .map(|repo| &world.repos[repo]);
    ok(world.installation_json(
        &repo
            .filter(|repo| repo.has_app())
            .ok_or_else(Refusal::not_found)?
            .owner,
    ))
}

pub fn mint_token(world: &mut World, call: &Call) -> Answer {
    let id = call.id("id")?;
    let owner = owners(world)
        .into_iter()
        .find(|owner| world.installation_id(owner) == id)
        .ok_or_else(Refusal::not_found)?;
    if world.app.is_suspended {
        return Err(Refusal::new(403, "This installation has been suspended"));
    }
    let (token, expires) = world.mint_installation_token(&owner);
    created(
        json!({"token": token, "expires_at": expires, "permissions": world.app.accepted.permissions, "repository_selection": "all"}),
    )
}

pub fn user(world: &mut World, call: &Call) -> Answer {
    if call.who.is_bot() {
        return Err(call.forbidden());
    }
    ok(world.profile_json(call.actor()?))
}

pub fn account(world: &mut World, call: &Call) -> Answer {
    let mut logins = world.accounts.keys();
    let login = logins.find(|login| login.eq_ignore_ascii_case(call.param("login")));
    ok(world.profile_json(login.ok_or_else(Refusal::not_found)?))
}

/// The last step of the manifest flow.
pub fn convert(world: &mut World, call: &Call) -> Answer {
    let confirmed = world.app.confirmed.remove(call.param("code"));
    let confirmed = confirmed.filter(|registration| world.now() < registration.lapses);
    let hook = confirmed
        .ok_or_else(Refusal::not_found)?
        .manifest
        .hook_attributes;
    let secrets = json!({
        "client_id": format!("Iv1.{}", random_hex(8)),
        "client_secret": random_hex(20),
        "webhook_secret": (hook.active != Some(false)).then_some(&world.outbox.secret),
        "pem": private_key_pem()?,
    });
    created(joined(world.app_json(BOT_LOGIN), secrets))
}

pub fn webhook(world: &mut World, _: &Call) -> Answer {
    let url = world.outbox.url.as_ref().ok_or_else(Refusal::not_found)?;
    ok(json!({"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}))
}

/// Only the latest is kept.
pub fn deliveries(world: &mut World, _: &Call) -> Answer {
    let latest = lock(&world.outbox.latest).clone();
    let listed = latest.map(|attempt| {
        json!({
            "id": 1, "guid": attempt.id, "event": attempt.event, "action": null,
            "delivered_at": world.now(), "redelivery": false, "duration": 0,
            "status_code": attempt.status.unwrap_or(0),
            "status": match attempt.status {
                Some(200..300) => "OK".to_owned(),
                Some(status) => format!("Invalid HTTP Response: {status}"),
                None => "failed to connect to host".to_owned(),
            },
            "installation_id": null, "repository_id": null,
        })
    });
    ok(listed.into_iter().collect())
}
