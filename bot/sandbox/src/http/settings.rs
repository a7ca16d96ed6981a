//! The pages on which a person makes the App from a manifest, and installs it. Nobody signs in.

use axum::http::Method;
use chrono::TimeDelta;
use maud::{DOCTYPE, Markup, html};
use reqwest::Url;

use super::call::{Answer, Body, Call, Refusal, Reply};
use crate::auth::random_hex;
use crate::world::app::{Grant, Manifest, Registration};
use crate::world::{AccountKind, World};

const LONGEST_NAME: usize = 34;

fn page(title: &str, content: Markup) -> Answer {
    let page = html! {
        (DOCTYPE) html lang="en" {
            head { meta charset="utf-8"; title { (title) } link rel="icon" href="data:,"; }
            body { p { "This is landbot's sandbox, not GitHub." } h1 { (title) } (content) }
        }
    };
    Ok(Reply::new(200, Body::Bytes(page.into_string().into()))
        .header("content-type", "text/html; charset=utf-8"))
}

fn question(grant: &Grant, action: &str, button: &str) -> Markup {
    html! {
        ul { @for (name, access) in &grant.permissions { li { (name) ": " (format!("{access:?}")) } } }
        form method="post" action=(action) { button { (button) } }
    }
}

fn read_manifest(call: &Call) -> Result<Manifest, Refusal> {
    let invalid = |why: &str| Refusal::new(422, format!("Invalid GitHub App configuration: {why}"));
    let (_, text) = form_urlencoded::parse(&call.body)
        .find(|(name, _)| name == "manifest")
        .ok_or_else(|| invalid("the form has no manifest"))?;
    let manifest: Manifest =
        serde_json::from_str(&text).map_err(|error| invalid(&error.to_string()))?;
    let hook = &manifest.hook_attributes;
    if [&manifest.url, &manifest.redirect_url, &hook.url]
        .iter()
        .any(|url| Url::parse(url).is_err())
    {
        return Err(invalid("an address is not valid"));
    }
    if manifest.name.chars().count() > LONGEST_NAME {
        return Err(invalid("the name is too long"));
    }
    Ok(manifest)
}

/// For the organisation in the path, or else for the first person that the sandbox got.
pub fn offer(world: &mut World, call: &Call) -> Answer {
    let organization = call.params.get("org");
    let owners = world
        .accounts
        .iter()
        .filter(|(login, account)| match organization {
            Some(name) => {
                account.kind == AccountKind::Organization && login.eq_ignore_ascii_case(name)
            }
            None => account.kind == AccountKind::User,
        });
    let (owner, _) = owners
        .min_by_key(|(_, account)| account.id)
        .ok_or_else(Refusal::not_found)?;
    let (manifest, secret) = (read_manifest(call)?, random_hex(20));
    let reply = page(
        &format!("Create {}", manifest.name),
        question(
            &manifest.grant,
            &format!("/_apps/{secret}"),
            &format!("Create GitHub App for {owner}"),
        ),
    );
    let registration = Registration {
        manifest,
        owner: owner.clone(),
        state: call.query("state").map(str::to_owned),
        lapses: world.now() + TimeDelta::hours(1),
    };
    world.app.offered.insert(secret, registration);
    reply
}

pub fn confirm(world: &mut World, call: &Call) -> Answer {
    let offered = world.app.offered.remove(call.param("secret"));
    let registration = offered.ok_or_else(Refusal::not_found)?;
    let mut back = Url::parse(&registration.manifest.redirect_url).map_err(anyhow::Error::from)?;
    let state = registration.state.clone().map(|state| ("state", state));
    back.query_pairs_mut()
        .append_pair("code", &world.register(registration))
        .extend_pairs(state);
    Ok(Reply::new(302, Body::Empty).header("location", back))
}

pub fn install(world: &mut World, call: &Call) -> Answer {
    let owner = world.app.owner.clone();
    if call.method == Method::GET {
        let form = question(&world.app.asked, &call.path, "Install");
        return page(&format!("Install the App on {owner}"), form);
    }
    world.install();
    page(
        &format!("The App is installed on {owner}"),
        html! { p { "Go back to the terminal." } },
    )
}
