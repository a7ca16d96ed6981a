//! The command line. Results go to standard output, and progress to standard error.

mod blame;
mod checkout;
mod db;
mod demo;
mod diagnose;
mod discord;
mod doctor;
mod help;
mod init;
mod logging;
mod manual;
mod plan;
mod policy;
mod project;
mod recent;
mod render;
mod replay;
mod report;
mod sandbox;
mod serve;
mod settings;
mod shell;
mod status;
mod verbs;
mod workflows;

use std::{
    io::{ErrorKind, Write},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, parser::ValueSource};

use self::settings::Settings;
use crate::{
    config::Config,
    failure::BadInput,
    github::{GitHub, user_token},
};

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Exit status: 0 it answered, 1 it could not, 2 the call or its input was wrong."
)]
struct Cli {
    /// The configuration file
    #[arg(long, global = true, env = "LANDBOT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show in which order linked pull requests land, and what each waits for
    Plan(plan::Args),
    #[command(flatten)]
    Verb(verbs::Verb),
    /// Show what is red and since when, and with a service also what is queued, held or being reverted
    Status(status::Args),
    /// Say what went wrong in a build log
    Diagnose(diagnose::Args),
    /// Name the commit that broke the latest red run, or any other build
    Blame(blame::Args),
    /// Check policy files, and show how they are understood
    #[command(subcommand)]
    Policy(policy::Command),
    /// Run the service, as a GitHub App
    Serve(serve::Args),
    /// Create the GitHub App, a configuration and a starter policy
    Init(Box<init::Args>),
    /// Check the set-up, and say how to mend it
    Doctor(doctor::Args),
    /// Show what landbot would have done about past builds, writing nothing
    Replay(replay::Args),
    /// Show how often the service was right or wrong, and how long the build was red
    Report(report::Args),
    /// Set up Discord
    Discord(discord::Args),
    /// Back up, restore or copy the database
    Db(db::Args),
    /// Print the man page
    Manual(manual::Args),
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Run a GitHub on loopback with one CMake project, to try landbot on
    Sandbox(sandbox::Args),
    /// Play a landing, two reverts and two reapplies against a GitHub on loopback
    Demo(demo::Args),
}

pub fn main() -> ExitCode {
    let matches = help::grouped(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let settings = Settings {
        file: cli.config.clone(),
        is_from_environment: matches.value_source("config") == Some(ValueSource::EnvVariable),
    };
    logging::start(matches!(cli.command, Command::Serve(_)));
    match run(cli, &settings) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads our output has had enough of it.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("landbot: {error:#}");
            ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
        }
    }
}

fn run(cli: Cli, settings: &Settings) -> Result<()> {
    let (config, any_config) = (|| settings.load(), || settings.load_if_made());
    tokio::runtime::Runtime::new()?.block_on(async {
        match cli.command {
            Command::Plan(args) => plan::run(args, &any_config()?).await,
            Command::Verb(verb) => verbs::run(verb, &any_config()?).await,
            Command::Status(args) => status::run(args, settings).await,
            Command::Diagnose(args) => diagnose::run(args, &any_config()?).await,
            Command::Blame(args) => blame::run(args, &any_config()?).await,
            Command::Policy(command) => policy::run(command, &config()?).await,
            Command::Serve(args) => serve::run(args, config()?).await,
            Command::Init(args) => init::run(*args, cli.config.as_deref()).await,
            Command::Doctor(args) => doctor::run(args, cli.config.as_deref()).await,
            Command::Replay(args) => replay::run(args, &any_config()?).await,
            Command::Report(args) => report::run(args, &config()?).await,
            Command::Discord(args) => discord::run(args, &config()?).await,
            Command::Db(args) => db::run(args, &config()?).await,
            Command::Manual(args) => manual::run(args),
            Command::Completions { shell } => manual::completions(shell),
            Command::Sandbox(args) => sandbox::run(args).await,
            Command::Demo(args) => demo::run(args).await,
        }
    })
}

async fn github_as_user(config: &Config) -> Result<Arc<GitHub>> {
    Ok(Arc::new(GitHub::as_user(
        &config.github,
        user_token(&config.github).await?,
    )?))
}

/// Colours reach only a terminal, and not one with `NO_COLOR` set.
fn print(text: &str) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{}", text.trim_end())?)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(
        std::io::stdout(),
        "{}",
        serde_json::to_string_pretty(value)?
    )?)
}
