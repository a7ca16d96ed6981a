//! `landbot blame`.

mod build;
mod order;
mod verify;
mod verify_test;

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use landbot_blame::{Blame, Circumstances, Class, Range, Sha, Verdict};
use landbot_core::{record::RebuildResult, text::one_line};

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
    /// Prove the culprit by running this shell command on commits of the range, in a temporary tree.
    /// It gets the failed target in $LANDBOT_TARGET, and the tree of range N in $LANDBOT_TREE_N
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// With --verify, how often a failing test is taken to fail by chance. A lower rate takes fewer runs
    #[arg(long, value_name = "PERCENT", default_value_t = 30, requires = "verify", value_parser = clap::value_parser!(u8).range(..=90))]
    flake_rate: u8,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Answer {
    /// What failed, in one line.
    #[serde(skip)]
    headline: Option<String>,
    #[serde(flatten)]
    blame: Blame,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rebuilds: Vec<RebuildResult>,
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
    let answer = match (&args.log, args.what.as_slice()) {
        _ if args.verify.as_ref().is_some_and(|it| it.trim().is_empty()) => {
            return Err(bad_input("--verify needs a command that builds"));
        }
        (Some(log), ranges) => of_log(log, ranges, &args, config).await?,
        (None, _) if args.verify.is_some() => {
            return Err(bad_input(
                "--verify builds from your checkouts; give the log or the build's address with --log, and then the ranges",
            ));
        }
        (None, [url]) if url.contains("://") => {
            let (error, blame) = build::blame(url, args.cache, config).await?;
            Answer {
                headline: error.as_ref().map(diagnose::headline),
                blame,
                rebuilds: Vec::new(),
            }
        }
        (None, _) => {
            return Err(bad_input(
                "give the build's log with --log, or only the address of a build",
            ));
        }
    };
    for warning in &answer.blame.warnings {
        eprintln!("warning: {}", one_line(warning));
    }
    if args.json {
        print_json(&answer)
    } else {
        print(&report(answer.headline.as_deref(), &answer.blame)?)
    }
}

async fn of_log(log: &str, ranges: &[String], args: &Args, config: &Config) -> Result<Answer> {
    let checkouts = ranges
        .iter()
        .map(|text| Checkout::open(text).map_err(bad_input))
        .collect::<Result<Vec<_>>>()?;
    let mut paths = std::collections::BTreeSet::new();
    if let Some(twice) = checkouts.iter().find(|it| !paths.insert(&it.path)) {
        return Err(bad_input(format!(
            "there are two ranges for {}; give one for each repository, as PATH:GOOD..BAD",
            twice.path
        )));
    }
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
    let mut blame = match diagnosis.failed_tests() {
        [] => landbot_blame::blame(&diagnosis.errors, &ranges, &Circumstances::default())?,
        tests => landbot_blame::blame_tests(tests, &ranges)?,
    };
    order::doubt(&mut blame, &checkouts)?;
    let (error, test) = (diagnosis.errors.first(), diagnosis.failed_tests().first());
    let rate = f64::from(args.flake_rate) / 100.0;
    let flaky = test.map(|test| verify_test::Flaky { test, rate });
    let rebuilds = match args.verify.as_deref().zip(error) {
        Some((command, error)) if !matches!(error.class, Class::Infra | Class::None) => {
            verify::verify(command, &checkouts, error, flaky, &mut blame).await?
        }
        _ => Vec::new(),
    };
    Ok(Answer {
        headline: (test.map(diagnose::test_headline)).or(error.map(diagnose::headline)),
        blame,
        rebuilds,
    })
}

fn report(headline: Option<&str>, blame: &Blame) -> Result<String> {
    const MOST_SHOWN: usize = 3;
    let mut text = headline
        .map(|headline| format!("{}: {headline}\n\n", blame.class))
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
