//! `landbot diagnose`.

use std::{fmt::Write, fs::File};

use anyhow::Result;
use futures_util::FutureExt;
use landbot_blame::{BuildError, Class, Diagnosis};
use landbot_core::text::{count, one_line};

use super::{
    github_as_user, print, print_json,
    render::{BOLD, DIM},
};
use crate::{ci, config::Config, failure::bad_input};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A log file or a zip of logs, - for standard input, or the address of a Buildbot build or an Actions run
    log: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    const MOST_SHOWN: usize = 5;
    let diagnosis = read(&args.log, config).await?;
    if args.json {
        return print_json(&diagnosis);
    }
    let Some((first, rest)) = diagnosis.errors.split_first() else {
        return print(
            if diagnosis.class == Class::None {
                "none: this log shows no failure".to_owned()
            } else {
                diagnosis.class.to_string()
            }
            .as_str(),
        );
    };
    let mut text = format!("{BOLD}{}{BOLD:#}: {}\n", diagnosis.class, headline(first));
    for line in &first.excerpt {
        writeln!(text, "    {DIM}{}{DIM:#}", one_line(line))?;
    }
    for error in rest.iter().take(MOST_SHOWN) {
        writeln!(text, "then: {}", headline(error))?;
    }
    if rest.len() > MOST_SHOWN {
        writeln!(
            text,
            "and {}; --json lists them",
            count(rest.len() - MOST_SHOWN, "more error")
        )?;
    }
    print(&text)
}

pub(super) fn headline(error: &BuildError) -> String {
    let line = error
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    one_line(&error.file.as_ref().map_or(error.message.clone(), |file| {
        format!("{file}{line}: {}", error.message)
    }))
}

pub(super) async fn read(log: &str, config: &Config) -> Result<Diagnosis> {
    let github = || github_as_user(config).boxed();
    let failures = if let Some(failures) = ci::failures_at(log, &github).await? {
        failures
    } else if log.starts_with("http://") || log.starts_with("https://") {
        return Err(not_a_build(log));
    } else {
        let read = if log == "-" {
            landbot_blame::diagnose_file(std::io::stdin().lock())
        } else {
            File::open(log).and_then(landbot_blame::diagnose_file)
        };
        return read.map_err(|error| bad_input(format!("cannot read {log}: {error}")));
    };
    let first = failures
        .into_iter()
        .find(|failure| failure.class != Class::None);
    Ok(first
        .map(|failure| Diagnosis {
            class: failure.class,
            errors: failure.errors,
        })
        .unwrap_or_default())
}

pub(super) fn not_a_build(url: &str) -> anyhow::Error {
    bad_input(format!(
        "{url} is not a build's page; give one like …/#/builders/12/builds/345 or …/actions/runs/678"
    ))
}
