//! `landbot discord`.

use anyhow::Result;

use super::print;
use crate::{chat, config::Config};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Register the slash commands in the server of the configured channel
    Register,
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    match args.command {
        Command::Register => print(&chat::register(config).await?),
    }
}
