//! `landbot diagnose`.

use std::{fmt::Write, fs::File};

use anyhow::Result;
use futures_util::FutureExt;
use landbot_blame::{BuildError, Class, Diagnosis, Extent, FailedTest, StackFrame, Tests};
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

/// How many errors, tests or frames are shown after the first.
const MOST_SHOWN: usize = 5;

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let diagnosis = read(&args.log, config).await?;
    if args.json {
        return print_json(&diagnosis);
    }
    let mut text = if diagnosis.failed_tests().is_empty() {
        errors(&diagnosis)?
    } else {
        failed_tests(&diagnosis.tests)?
    };
    let flaky = &diagnosis.tests.flaky;
    for test in flaky.iter().take(MOST_SHOWN) {
        let name = one_line(&test.name);
        writeln!(text, "flaky: {name} failed, and passed on a retry")?;
    }
    text += &more(flaky.len(), "more flaky test");
    print(&text)
}

fn errors(diagnosis: &Diagnosis) -> Result<String> {
    let Some((first, rest)) = diagnosis.errors.split_first() else {
        return Ok(match diagnosis.class {
            Class::None => "none: this log shows no failure\n".to_owned(),
            class => format!("{class}\n"),
        });
    };
    let mut text = format!("{BOLD}{}{BOLD:#}: {}\n", diagnosis.class, headline(first));
    text += &output(&first.excerpt, &first.stack)?;
    for error in rest.iter().take(MOST_SHOWN) {
        writeln!(text, "then: {}", headline(error))?;
    }
    text += &more(rest.len(), "more error");
    Ok(text
        + match diagnosis.class {
            Class::Infra => "The log shows that the machine failed, and not the code.\n",
            Class::Unknown => "landbot does not recognise this failure, so read the log itself.\n",
            _ => "",
        })
}

fn failed_tests(tests: &Tests) -> Result<String> {
    let Some((first, rest)) = tests.failed.split_first() else {
        return Ok(String::new());
    };
    let mut text = format!("{BOLD}test{BOLD:#}: {}\n", test_headline(first));
    text += &output(&first.excerpt, &first.stack)?;
    writeln!(text, "    to run it: {}", one_line(&first.command))?;
    for test in rest.iter().take(MOST_SHOWN) {
        writeln!(text, "then: {}", test_headline(test))?;
    }
    text += &more(rest.len(), "more test");
    if tests.is_cut {
        writeln!(
            text,
            "more tests failed than the {} that landbot lists",
            Tests::MOST_NAMES
        )?;
    } else if first.run.extent == Extent::Partial {
        writeln!(
            text,
            "the log does not show the whole run, so other tests may fail too"
        )?;
    }
    Ok(text)
}

fn output(excerpt: &[String], stack: &[StackFrame]) -> Result<String> {
    let mut text = String::new();
    for line in excerpt {
        writeln!(text, "    {DIM}{}{DIM:#}", one_line(line))?;
    }
    for frame in stack.iter().take(MOST_SHOWN) {
        let parts = [
            Some(frame.function.clone()),
            place(frame.file.as_deref(), frame.line),
        ];
        let parts: Vec<_> = parts
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
            .collect();
        writeln!(text, "    in {}", one_line(&parts.join(" at ")))?;
    }
    Ok(text)
}

/// The line that counts what was not shown of `total` items, if anything.
fn more(total: usize, noun: &str) -> String {
    match total.saturating_sub(MOST_SHOWN) {
        0 => String::new(),
        rest => format!("and {}; --json lists them\n", count(rest, noun)),
    }
}

fn place(file: Option<&str>, line: Option<u32>) -> Option<String> {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    file.map(|file| format!("{file}{line}"))
}

/// The first failing test, or else the first error, in one line.
pub(super) fn first(errors: &[BuildError], tests: &[FailedTest]) -> Option<String> {
    (tests.first().map(test_headline)).or_else(|| errors.first().map(headline))
}

pub(super) fn test_headline(test: &FailedTest) -> String {
    let place = place(test.file.as_deref(), test.line).filter(|_| test.line.is_some());
    let place = place.map(|it| format!(" at {it}")).unwrap_or_default();
    one_line(&format!("{} {}{place}", test.name, test.kind))
}

pub(super) fn headline(error: &BuildError) -> String {
    one_line(&match place(error.file.as_deref(), error.line) {
        Some(place) => format!("{place}: {}", error.message),
        None => error.message.clone(),
    })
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
            tests: failure.tests,
        })
        .unwrap_or_default())
}

pub(super) fn not_a_build(url: &str) -> anyhow::Error {
    bad_input(format!(
        "{url} is not a build's page; give one like …/#/builders/12/builds/345 or …/actions/runs/678"
    ))
}
