//! `landbot serve`.

use anyhow::{Result, anyhow};
use tokio::net::TcpListener;

use super::shell::stop_signal;
use crate::{config::Config, service::serve};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Decide as usual, but only log each write. This keeps a database of its own
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(args: Args, mut config: Config) -> Result<()> {
    // A dry run leaves Discord alone. Otherwise a missing token is told now, not at the first incident.
    config.discord = config.discord.filter(|_| !args.dry_run);
    config.discord.as_ref().map(|it| it.token()).transpose()?;
    config.database.url = config.database.postgres()?;
    let listener = TcpListener::bind(config.listen).await;
    let listener = listener.map_err(|error| {
        anyhow!(
            "cannot listen on {}: {error}; set `listen` to a free address",
            config.listen
        )
    })?;
    serve(listener, &config, args.dry_run, stop_signal()?).await
}
