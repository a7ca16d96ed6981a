//! The App, its installations and tokens, and the calling user.

use std::collections::BTreeSet;

use serde_json::json;

use crate::BOT_LOGIN;
use crate::http::call::{Answer, Call, Refusal, created, ok};
use crate::render::app_permissions;
use crate::world::World;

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
    let (token, expires) = world.mint_installation_token(&owner);
    created(
        json!({"token": token, "expires_at": expires, "permissions": app_permissions(), "repository_selection": "all"}),
    )
}

pub fn user(world: &mut World, call: &Call) -> Answer {
    if call.who.is_bot() {
        return Err(call.forbidden());
    }
    ok(world.profile_json(call.actor()?))
}
