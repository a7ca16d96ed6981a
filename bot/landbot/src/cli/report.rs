//! `landbot report`, and the period and the output that `landbot replay` shares with it.

use std::{fs::File, path::PathBuf};

use anstyle::Style;
use anyhow::{Context, Result};
use chrono::{NaiveDate, NaiveTime, SubsecRound};
use landbot_core::{Span, Time, model::stamp, record::Grade, text::one_line};

use super::{
    print, print_json,
    render::{BOLD, DIM, GREEN, RED, YELLOW, hyperlink},
};
use crate::{
    config::Config,
    failure::bad_input,
    ports::{Clock, SystemClock},
    service::report::{Operation, Period, Report},
    store::{Location, Store},
};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    shape: Shape,
    /// Read the record of `serve --dry-run`
    #[arg(long)]
    dry_run: bool,
    /// How long people take to fix a breakage, as a replay measured it [default: the median in this record]
    #[arg(long, value_name = "SPAN")]
    baseline: Option<Span>,
}

#[derive(clap::Args)]
pub(super) struct Shape {
    /// The start: how long ago, or a date or time in UTC, like 2026-11-01 or 2026-11-01T09:00:00Z
    #[arg(long, default_value = "30d", value_name = "WHEN", value_parser = moment)]
    since: Time,
    /// The end, written in the same way [default: now]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Time>,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Also write one HTML page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn moment(text: &str) -> Result<Time, &'static str> {
    let ago = text
        .parse()
        .map(|span: Span| span.before(SystemClock.now()));
    let day = text
        .parse()
        .map(|day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc());
    (ago.ok().or(day.ok()).or(text.parse().ok()))
        .ok_or("write it like 30d, 12h, 2026-11-01 or 2026-11-01T09:00:00Z")
}

impl Shape {
    /// Also tries the page's file, so that hours of work do not end in a wrong path.
    pub(super) fn check(&self) -> Result<Period> {
        const LONGEST: Span = Span::hours(5 * 366 * 24);
        // Builds and pushes are timed to the second.
        let from = self.since.trunc_subsecs(0);
        let until = self.until.unwrap_or_else(|| SystemClock.now());
        if until < from || from + LONGEST < until {
            return Err(bad_input(format!(
                "--since ({}) must come before --until ({}), and by at most five years",
                stamp(from),
                stamp(until)
            )));
        }
        if let Some(path) = &self.html {
            let opened = File::options().create(true).append(true).open(path);
            opened.map_err(|why| bad_input(format!("cannot write {}: {why}", path.display())))?;
        }
        Ok(Period { from, until })
    }

    pub(super) fn show(&self, report: &Report) -> Result<()> {
        if let Some(path) = &self.html {
            std::fs::write(path, report.html())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if self.json {
            print_json(report)
        } else {
            print(&text(report))
        }
    }
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let period = args.shape.check()?;
    let store = Store::open_to_read(&Location::of(config, args.dry_run)?).await?;
    let incidents = store.records_since(period.from).await?.incidents;
    let operation = if args.dry_run {
        Operation::DryRun
    } else {
        Operation::Live
    };
    args.shape.show(&Report::new(
        operation,
        period,
        incidents.into_values().collect(),
        args.baseline,
        &config.github.git_url,
    ))
}

fn style(grade: Grade) -> Style {
    match grade {
        Grade::Right => GREEN,
        Grade::Wrong => RED,
        Grade::Missed => YELLOW,
        Grade::Unknown => DIM,
    }
}

/// The totals come last, where a terminal leaves them in sight.
fn text(report: &Report) -> String {
    let mut lines = Vec::new();
    for grade in Report::WORST_FIRST.into_iter().rev() {
        let style = style(grade);
        for it in report.graded(grade) {
            let id = hyperlink(&it.id, &it.url);
            lines.push(format!(
                "{style}{grade}{style:#}  {id}  {}: {}",
                it.what_failed, it.message
            ));
            lines.extend(it.culprits.iter().map(|culprit| {
                let commit = hyperlink(&culprit.commit.to_string(), &culprit.url);
                format!("    Blamed {commit}  {}", culprit.description())
            }));
            lines.push(format!("    {}\n    {DIM}{}{DIM:#}\n", it.why, it.course()));
        }
    }
    lines.push(format!(
        "{BOLD}{}{BOLD:#}\n{}",
        report.title(),
        report.summary()
    ));
    let grades = report.grades().map(|(grade, number)| {
        let style = style(grade);
        format!("{number} {style}{grade}{style:#}")
    });
    lines.push(grades.join(", "));
    lines.extend(report.by_kind());
    lines.push(format!("{DIM}{}{DIM:#}\n", Report::LEGEND));
    lines.extend(report.figures().iter().map(|it| {
        format!(
            "{:<16}  {:>8}  {DIM}{}{DIM:#}",
            it.name, it.value, it.method
        )
    }));
    let gaps = report.gaps.iter();
    lines.extend(gaps.map(|gap| format!("{YELLOW}gap{YELLOW:#}  {}", one_line(gap))));
    lines.join("\n")
}
