//! `landbot replay`.

use anyhow::Result;
use landbot_blame::Class;
use landbot_core::{
    RepoName, Span,
    record::Grade,
    text::{count, list},
};

use super::{
    checkout, github_as_user, print,
    project::{self, Cache},
    report::Shape,
};
use crate::{
    config::{Config, policies},
    service::{
        replay::replay,
        report::{Operation, Report},
    },
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The repository [default: all those of the configuration, or else this checkout's]
    #[arg(value_name = "OWNER/REPO")]
    name: Option<RepoName>,
    /// The same, as an option
    #[arg(short = 'R', long, value_name = "OWNER/REPO", conflicts_with = "name")]
    repo: Option<RepoName>,
    #[command(flatten)]
    shape: Shape,
    /// The pause after each page of builds, each build's logs, and each question to GitHub
    /// [default: 500ms where there is a Buildbot master to spare, and otherwise none]
    #[arg(long, value_name = "SPAN")]
    pace: Option<Span>,
    #[command(flatten)]
    cache: Cache,
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let period = args.shape.check()?;
    let known = policies::load(config)?;
    let here = checkout::upstream(config, &known);
    let repo = (args.name.or(args.repo)).or(here.clone().filter(|_| config.file.is_none()));
    let github;
    let policies = match &repo {
        Some(repo) => {
            let mut policies = project::policies_of(repo, known);
            github = github_as_user(config).await?;
            for policy in policies.values_mut() {
                policy.branch = github.history(&policy.watched(), None).await?.0;
            }
            policies
        }
        None => {
            github = github_as_user(config).await?;
            known
        }
    };
    let pace = match args.pace {
        Some(pace) => pace,
        None if policies.values().any(|it| it.buildbot.is_some()) => "500ms".parse()?,
        None => Span::default(),
    };
    let mut config = config.clone();
    if config.file.is_none() {
        config.data_dir = args.cache.dir(&config)?;
    }
    let lender = (repo.as_ref().or(here.as_ref())).and_then(|it| checkout::lender(it, &config));
    let replayed = replay(&config, policies, github, period, pace, lender).await?;
    let report = Report {
        gaps: replayed.gaps,
        ..Report::new(
            Operation::Replay,
            replayed.period,
            replayed.incidents,
            None,
            &config.github.git_url,
        )
    };
    args.shape.show(&report)?;
    if args.shape.json {
        return Ok(());
    }
    print(&format!("\n{}", in_short(&report, repo.as_ref())))
}

/// The lines that a maintainer would paste to colleagues. They stand without the rest.
fn in_short(report: &Report, repo: Option<&RepoName>) -> String {
    let [from, until] = [report.period.from, report.period.until].map(|it| it.date_naive());
    let whose = repo.map_or("these repositories".to_owned(), ToString::to_string);
    let caveat = match report.gaps.is_empty() {
        true => "",
        false => " Not all of that time could be read, so there may have been more.",
    };
    let (all, others): (Vec<_>, Vec<_>) = report.incidents.iter().partition(|it| it.is_breakage());
    let of = |class| others.iter().filter(|it| it.class == class).count();
    let kinds = [
        (
            others.iter().filter(|it| it.flaky).count(),
            "of a flaky test",
        ),
        (of(Class::Infra), "of a machine"),
        (of(Class::Unknown), "that landbot does not understand"),
    ];
    let kinds = kinds.iter().filter(|(number, _)| *number > 0);
    let kinds =
        match list(kinds.map(|(number, what)| format!("{} {what}", count(*number, "failure")))) {
            kinds if kinds.is_empty() => kinds,
            kinds => format!(", apart from {kinds}"),
        };
    if all.is_empty() {
        return format!(
            "From {from} to {until}, landbot found no breakage in {whose}{kinds}.{caveat}"
        );
    }
    let named: Vec<_> = report
        .incidents
        .iter()
        .filter(|it| it.named.is_some())
        .collect();
    let graded = |grade| named.iter().filter(|it| it.grade == grade).count();
    let (right, wrong) = (graded(Grade::Right), graded(Grade::Wrong));
    let verdicts = match (named.len(), named.len() - right - wrong) {
        (0, _) => "landbot would have named no culprit.".to_owned(),
        (total, open) => format!(
            "landbot would have named the culprit of {total}: {right} rightly and {wrong} wrongly{}.",
            match open {
                0 => String::new(),
                _ => format!(", with {open} that the later builds do not settle"),
            }
        ),
    };
    let saved = match report.hours.could_have_saved {
        hours if hours > 0.0 => format!(
            " Merging its right reverts at once would have saved up to {}.",
            length(hours)
        ),
        _ => String::new(),
    };
    format!(
        "From {from} to {until}, {whose} had {}{kinds}.{caveat}\n{verdicts}\nThe build was red for {}.{saved}",
        count(all.len(), "breakage"),
        length(report.hours.red),
    )
}

fn length(hours: f64) -> String {
    match (hours * 3600.0).round() as usize {
        seconds @ ..60 => count(seconds, "second"),
        seconds @ ..3600 => count(seconds / 60, "minute"),
        _ => format!("{hours:.1} hours"),
    }
}
