//! `landbot blame`.

mod answer;
mod build;
mod comment;
mod latest;
mod order;
mod verify;
mod verify_test;

use std::path::Path;

use anyhow::Result;
use landbot_blame::{Circumstances, Class, Range, Sha, Verdict};
use landbot_core::text::one_line;

use self::answer::{Answer, revert_command};
use super::{
    checkout::{RepoOption, Scope},
    diagnose, print, print_json,
    project::Cache,
    shell::quoted,
};
use crate::{config::Config, failure::bad_input, git::history::GitHistory};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The build's log: a file, - for standard input, or a build's address
    #[arg(long, conflicts_with = "repo")]
    log: Option<String>,
    /// A build's address; the latest red run of the default branch if left out. With --log, one range for
    /// each repository that the build used
    #[arg(value_name = "BUILD_URL | [PATH:]GOOD..BAD")]
    what: Vec<String>,
    #[command(flatten)]
    repo: RepoOption,
    #[command(flatten)]
    cache: Cache,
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
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// If there is a culprit, also post the answer on its pull request, unless it is there already
    #[arg(long, conflicts_with = "log")]
    comment: bool,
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
        (Some(_), []) => {
            return Err(bad_input(
                "--log needs the commits to look at; add GOOD..BAD, from the last good commit to the one that failed",
            ));
        }
        (Some(log), ranges) => of_log(log, ranges, &args, config).await?,
        (None, _) if args.verify.is_some() => {
            return Err(bad_input(
                "--verify builds from your checkouts; give the log or the build's address with --log, and then the ranges",
            ));
        }
        (None, []) => {
            latest::blame(Scope::new(config, args.repo.clone())?, &args.cache, config).await?
        }
        (None, [url]) if url.contains("://") => build::at(url, &args.cache, config).await?,
        (None, _) => {
            return Err(bad_input(
                "give the build's log with --log, or only the address of a build",
            ));
        }
    };
    for warning in &answer.blame.warnings {
        eprintln!("warning: {}", one_line(warning));
    }
    match (args.json, args.markdown) {
        (true, _) => print_json(&answer)?,
        (_, true) => print(&answer.markdown())?,
        _ => print(&answer.text())?,
    }
    if args.comment {
        comment::post_once(&answer, config).await?;
    }
    Ok(())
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
    let culprit = blame
        .suspects
        .first()
        .filter(|_| blame.verdict == Verdict::Culprit);
    let revert = culprit.and_then(|culprit| {
        let checkout = checkouts.iter().find(|it| it.path == culprit.repo)?;
        let is_merge = checkout
            .history
            .resolve(&format!("{}^2", culprit.sha))
            .is_ok();
        let dir = (checkout.path != ".").then(|| quoted(&checkout.path));
        Some(revert_command(dir.as_deref(), &culprit.sha, is_merge))
    });
    Ok(Answer {
        headline: diagnose::first(&diagnosis.errors, diagnosis.failed_tests()),
        rebuilds,
        revert,
        ..Answer::of(blame)
    })
}
