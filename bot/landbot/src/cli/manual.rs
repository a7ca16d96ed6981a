//! `landbot manual` and `landbot completions`, both made from the definitions that `--help` uses.

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::failure::bad_input;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Write a page for each command here, in place of printing the first
    dir: Option<PathBuf>,
}

pub(super) fn run(args: Args) -> Result<()> {
    let Some(dir) = args.dir else {
        let page = clap_mangen::Man::new(Cli::command().disable_help_subcommand(true));
        return Ok(page.render(&mut std::io::stdout())?);
    };
    std::fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
        .map_err(|error| bad_input(format!("cannot write to {}: {error}", dir.display())))
}

pub(super) fn completions(shell: Shell) -> Result<()> {
    // By way of memory, because the generator panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "landbot", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
