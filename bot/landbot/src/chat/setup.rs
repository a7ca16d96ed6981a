//! Registers the slash commands, and checks the application's set-up.

use anyhow::{Result, anyhow, ensure};
use landbot_core::{
    command::COMMANDS,
    text::{count, one_line},
};
use reqwest::StatusCode;

use super::{
    client::{Application, Channel, Client, Failure},
    slash::{Definition, definition},
};
use crate::{
    config::{Config, DiscordConfig, PublicKey},
    failure::bad_input,
};

/// View Channel, Send Messages and Read Message History.
const PERMISSIONS: u32 = 1 << 10 | 1 << 11 | 1 << 16;

struct Reached<'a> {
    config: &'a DiscordConfig,
    client: Client,
    application: Application,
    channel: Channel,
}

/// `advice` is given if Discord refused with one of `statuses`.
fn explain(failure: Failure, statuses: &[StatusCode], advice: &str) -> anyhow::Error {
    match &failure {
        Failure::Refused { status, .. } if statuses.contains(status) => {
            anyhow!("{failure}; {advice}")
        }
        Failure::Limited(_) => anyhow!("{failure}; try again then"),
        _ => anyhow!("{failure}; check the network, and `api_url` under [discord]"),
    }
}

fn no_access(config: &DiscordConfig, failure: Failure) -> anyhow::Error {
    let advice = format!(
        "check `channel` under [discord], and add the bot to its server at \
         https://discord.com/oauth2/authorize?client_id={}&scope=bot+applications.commands&permissions={PERMISSIONS}",
        config.application_id
    );
    explain(
        failure,
        &[StatusCode::FORBIDDEN, StatusCode::NOT_FOUND],
        &advice,
    )
}

async fn reach(config: &Config) -> Result<Reached<'_>> {
    let config = (config.discord.as_ref()).ok_or_else(|| {
        bad_input("the configuration has no [discord]; docs/discord.md shows one")
    })?;
    let client = Client::new(config)?;
    let application = client.application().await.map_err(|failure| {
        let advice = "reset the token on the application's Bot page, and put it in `token_file` under [discord]";
        explain(failure, &[StatusCode::UNAUTHORIZED], advice)
    })?;
    ensure!(
        application.id == config.application_id,
        "the token is another application's; set `application_id = \"{}\"` under [discord], or use the right token",
        application.id
    );
    ensure!(
        PublicKey::try_from(application.verify_key.clone()).as_ref() == Ok(&config.public_key),
        "the public key is not the application's; set `public_key = {:?}` under [discord]",
        application.verify_key
    );
    let channel = client
        .channel()
        .await
        .map_err(|failure| no_access(config, failure))?;
    Ok(Reached {
        config,
        client,
        application,
        channel,
    })
}

/// Replaces the application's commands in the channel's server. Being there alone, they show
/// nothing to someone who adds the application to a server of their own.
pub async fn register(config: &Config) -> Result<String> {
    let it = reach(config).await?;
    let registered = it
        .client
        .set_commands(it.channel.guild_id, &[definition()])
        .await;
    registered.map_err(|failure| no_access(it.config, failure))?;
    Ok(format!(
        "Registered /landbot with {} in the server of #{}.",
        count(COMMANDS.len(), "command"),
        one_line(&it.channel.name)
    ))
}

/// Says in a line what is set up, or what is wrong and how to mend it. It changes nothing.
pub async fn check(config: &Config) -> Result<String> {
    let it = reach(config).await?;
    let registered = it.client.commands::<Definition>(it.channel.guild_id).await;
    ensure!(
        (registered.map_err(|failure| no_access(it.config, failure))?).contains(&definition()),
        "the slash commands are missing or out of date; run `landbot discord register`"
    );
    ensure!(
        (it.application.interactions_endpoint_url).is_some_and(|url| !url.is_empty()),
        "Discord does not know where to send commands; while the service runs, set the application's \
         Interactions Endpoint URL to its /webhooks/discord"
    );
    Ok(format!(
        "{} sees #{}, has its slash commands, and knows {}",
        one_line(&it.application.name),
        one_line(&it.channel.name),
        count(it.config.users.len(), "user")
    ))
}
