//! `landbot blame`.

mod build;

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use landbot_blame::{Blame, BuildError, Circumstances, Range, Sha, Verdict};
use landbot_core::text::one_line;

use super::{
    diagnose, print, print_json,
    render::{BOLD, DIM, RED, YELLOW},
};
use crate::{config::Config, failure::bad_input, git::history::GitHistory};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The build's log: a file, - for standard input, or a build's address
    #[arg(long)]
    log: Option<String>,
    /// With --log, one range for each repository that the build used. Without it, a build's address
    #[arg(required = true, value_name = "[PATH:]GOOD..BAD | BUILD_URL")]
    what: Vec<String>,
    /// Where to keep the history that is fetched for a build's address [default: ~/.cache/landbot]
    #[arg(long, env = "LANDBOT_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One `[PATH:]GOOD..BAD`.
struct Checkout {
    path: String,
    history: GitHistory,
    good: Sha,
    bad: Sha,
}

impl Checkout {
    fn open(text: &str) -> Result<Self> {
        // A path may hold a colon, and the name of a commit may not.
        let (path, range) = text.rsplit_once(':').unwrap_or((".", text));
        let ends = range
            .split_once("..")
            .filter(|(good, bad)| !good.is_empty() && !bad.starts_with('.'));
        let (good, bad) = ends.ok_or_else(|| {
            anyhow::anyhow!(
                "`{text}` is not a range; write GOOD..BAD, or PATH:GOOD..BAD for another checkout"
            )
        })?;
        let history = GitHistory::open(Path::new(path))?;
        let (good, bad) = (
            history.resolve(good)?,
            history.resolve(if bad.is_empty() { "HEAD" } else { bad })?,
        );
        history.check_range(&good, &bad)?;
        Ok(Self {
            path: path.to_owned(),
            history,
            good,
            bad,
        })
    }

    fn range(&self) -> Range<'_> {
        Range {
            repo: self.path.clone(),
            history: &self.history,
            good: self.good.clone(),
            bad: self.bad.clone(),
        }
    }
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let (error, blame) = match (&args.log, args.what.as_slice()) {
        (Some(log), ranges) => of_log(log, ranges, config).await?,
        (None, [url]) if url.contains("://") => build::blame(url, args.cache, config).await?,
        (None, _) => {
            return Err(bad_input(
                "give the build's log with --log, or only the address of a build",
            ));
        }
    };
    for warning in &blame.warnings {
        eprintln!("warning: {}", one_line(warning));
    }
    if args.json {
        print_json(&blame)
    } else {
        print(&report(error.as_ref(), &blame)?)
    }
}

async fn of_log(
    log: &str,
    ranges: &[String],
    config: &Config,
) -> Result<(Option<BuildError>, Blame)> {
    let checkouts = ranges
        .iter()
        .map(|text| Checkout::open(text).map_err(bad_input))
        .collect::<Result<Vec<_>>>()?;
    // One repository may stand still while another moves.
    if checkouts
        .iter()
        .all(|checkout| checkout.good == checkout.bad)
    {
        return Err(bad_input(
            "the range is empty: GOOD and BAD are the same commit; give the last good commit as GOOD",
        ));
    }
    let diagnosis = diagnose::read(log, config).await?;
    let ranges: Vec<Range<'_>> = checkouts.iter().map(Checkout::range).collect();
    let blame = landbot_blame::blame(&diagnosis.errors, &ranges, &Circumstances::default())?;
    Ok((diagnosis.errors.into_iter().next(), blame))
}

fn report(error: Option<&BuildError>, blame: &Blame) -> Result<String> {
    const MOST_SHOWN: usize = 3;
    let mut text = error
        .map(|error| format!("{}: {}\n\n", blame.class, diagnose::headline(error)))
        .unwrap_or_default();
    for (rank, suspect) in blame.suspects.iter().take(MOST_SHOWN).enumerate() {
        let (style, word) = if rank == 0 && blame.verdict == Verdict::Culprit {
            (RED, "culprit")
        } else {
            (YELLOW, "suspect")
        };
        let repo = if suspect.repo == "." {
            String::new()
        } else {
            format!(" in {}", suspect.repo)
        };
        writeln!(
            text,
            "{style}{word}{style:#} {BOLD}{}{BOLD:#}{repo}  {}",
            suspect.sha.short(),
            one_line(&suspect.title)
        )?;
        for evidence in suspect.evidence.iter().take(MOST_SHOWN) {
            writeln!(text, "    {}", one_line(&evidence.text))?;
        }
    }
    text.push_str(if blame.suspects.is_empty() {
        "no suspect\n"
    } else {
        "\n"
    });
    for line in &blame.explanation {
        writeln!(text, "{DIM}{}{DIM:#}", one_line(line))?;
    }
    Ok(text)
}
