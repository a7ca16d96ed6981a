//! `landbot db`.

use std::path::PathBuf;

use anyhow::Result;

use super::print;
use crate::{
    config::Config,
    failure::bad_input,
    store::{Location, backup},
};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write the database to a new file. The service may keep running
    Backup { file: PathBuf },
    /// Fill an empty database from a backup of either kind of database
    Restore { file: PathBuf },
    /// Fill the configured PostgreSQL database, which must be empty, from SQLite
    Copy {
        /// The SQLite file; the one in `data_dir` if left out
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let database = Location::of(config, false)?;
    print(&match args.command {
        Command::Backup { file } => {
            let rows = backup::back_up(&database, &file).await?;
            format!("Saved {rows} rows of {database} in {}.", file.display())
        }
        Command::Restore { file } => {
            let rows = backup::restore(&file, &database).await?;
            format!(
                "Restored {rows} rows to {database}.\nWhat stopped landbot since the backup may be lost, so the service starts paused. Read `landbot status`, and then comment `/landbot resume` in each repository."
            )
        }
        Command::Copy { .. } if matches!(database, Location::Sqlite(_)) => {
            return Err(bad_input(
                "there is nowhere to copy to; set `url` or `url_file` under [database], or LANDBOT_DATABASE_URL",
            ));
        }
        Command::Copy { from } => {
            let from = from.map_or_else(|| Location::in_data_dir(config, false), Location::Sqlite);
            let rows = backup::copy(&from, &database).await?;
            format!(
                "Copied {rows} rows from {from} to {database}.\nStop any service that still uses the file before you start one on the copy."
            )
        }
    })
}
