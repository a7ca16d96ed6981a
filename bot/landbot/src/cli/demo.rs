//! `landbot demo`: the ordinary service, against the sandbox.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use landbot_sandbox::{
    discord::Discord,
    story::{ActionsLab, Line, Stage, play, wait_for},
};
use tokio::net::TcpListener;

use super::{
    print, sandbox,
    shell::{quoted, stop_signal},
};
use crate::{chat, config::Config, failure::bad_input, plain_http::plain_client, service::serve};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to leave the repositories; a temporary directory if left out
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Keep the sandbox and the service running after the story
    #[arg(long)]
    keep_running: bool,
    /// Open the pull requests, play nothing, and keep running
    #[arg(long)]
    no_story: bool,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let temporary = tempfile::Builder::new().prefix("landbot-demo-").tempdir()?;
    let dir = args.dir.as_deref().unwrap_or(temporary.path());
    std::fs::create_dir_all(dir)
        .map_err(|error| bad_input(format!("cannot make {}: {error}", dir.display())))?;
    if dir.join("landbot.toml").exists() || dir.join("llvm-project.git").exists() {
        return Err(bad_input(format!(
            "{} holds an earlier demo; remove it, or give another --dir",
            dir.display()
        )));
    }
    let stop = stop_signal()?;
    let stage = Stage::set(dir).await?;

    let lab = ActionsLab::start(&stage)?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let config_file = stage.write_config(address, None)?;
    stage
        .github
        .set_webhook_url(Some(&format!("http://{address}/webhooks/github")));
    let discord = Discord::start(&stage.github).await?;
    discord.configure(
        &config_file,
        &[(1, stage.author.login()), (2, stage.reviewer.login())],
    )?;

    let mut config = Config::load(Some(&config_file))?;
    config.web.public_url = Some(format!("http://{address}").parse()?);
    chat::register(&config).await?;
    // A green build waits for the poll. A shorter one would take the cores from the builders.
    config.timing.poll = landbot_core::Span::seconds(1);
    // Sixty times the usual polls get sixty times the quota.
    stage.github.set_rate_limit(60 * 5_000);
    let show = async {
        wait_until_ready(address).await?;
        discord
            .set_endpoint(&format!("http://{address}/webhooks/discord"))
            .await?;
        write_env(&stage, &discord, &config_file, address)?;
        eprintln!(
            "The status page is at http://{address}/ and the Discord channel at {}/\n",
            discord.url()
        );
        if !args.no_story {
            play(&stage, &lab, |line| drop(print(&line.to_string()))).await?;
            show_channel(&discord).await?;
            if args.dir.is_some() {
                print(&format!(
                    "\nSee for yourself: git -C {}/llvm-project.git log --oneline",
                    stage.dir.display()
                ))?;
            }
        }
        if args.no_story || args.keep_running {
            let env = quoted(stage.dir.join("env"));
            eprintln!(
                "The sandbox and the service are running; Ctrl-C stops them. The status page is at http://{address}/\nIn another shell:\n  . {env}\n  landbot plan 136133"
            );
            std::future::pending::<()>().await;
        }
        Ok(())
    };
    tokio::select! {
        ended = serve(listener, &config, false, stop) => ended,
        shown = show => shown,
    }
}

/// Prints how the story's two incidents ended up in Discord.
async fn show_channel(discord: &Discord) -> Result<()> {
    let messages = wait_for("Discord to show both reapplies", || async {
        let messages = discord.messages();
        let reapplied = messages
            .iter()
            .filter(|it| it.content.contains("**Reapplied:**"));
        Ok((reapplied.count() >= 2).then_some(messages))
    });
    for message in messages.await? {
        let (who, text) = ("discord".to_owned(), message.headline());
        print(&Line { who, text }.to_string())?;
    }
    Ok(())
}

async fn wait_until_ready(address: SocketAddr) -> Result<()> {
    let http = plain_client(&format!("http://{address}"), Duration::from_secs(60))?;
    for _ in 0..2400 {
        if http
            .get(format!("http://{address}/readyz"))
            .send()
            .await
            .is_ok_and(|reply| reply.status().is_success())
        {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    bail!("the service did not get ready in a minute")
}

fn write_env(stage: &Stage, discord: &Discord, config: &Path, service: SocketAddr) -> Result<()> {
    let variables = [
        ("LANDBOT_CONFIG", config.display().to_string()),
        ("LANDBOT_URL", format!("http://{service}")),
        (
            "LANDBOT_CACHE",
            stage.dir.join("cache").display().to_string(),
        ),
        ("GITHUB_TOKEN", stage.reviewer.token().to_owned()),
        ("SANDBOX_URL", stage.github.url().to_owned()),
        ("SANDBOX_DISCORD_URL", discord.url().to_owned()),
        ("SANDBOX_AUTHOR_TOKEN", stage.author.token().to_owned()),
    ];
    sandbox::write_env(&stage.dir, &variables).map(drop)
}
