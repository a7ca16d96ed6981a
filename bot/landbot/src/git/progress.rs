//! Shows how a long fetch is going: in the service's log, or else as a bar on a terminal.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use regex::Regex;

const BETWEEN_LOG_LINES: Duration = Duration::from_secs(5);

pub(super) struct Progress<'a> {
    what: &'a str,
    /// It draws nothing unless standard error is a terminal.
    bar: ProgressBar,
    logged: Option<Instant>,
}

/// One of git's reports, such as `Receiving objects:  45% (450/1000), 1.20 MiB | 2.00 MiB/s`.
#[derive(Debug, PartialEq)]
struct Report {
    text: String,
    percent: u64,
}

impl Report {
    /// The server words some of these, so only what fits the form is shown.
    fn read(line: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:remote: )?([A-Za-z ]{1,40}): +([0-9]{1,3})% (\([0-9/]+\)(?:, [0-9][0-9A-Za-z. |/]{0,40})?)")
                .expect("a valid pattern")
        });
        let (_, [phase, percent, amounts]) = FORM.captures(line)?.extract();
        Some(Self {
            text: format!("{phase} {percent}% {}", amounts.trim_end()),
            percent: percent.parse().ok()?,
        })
    }
}

impl<'a> Progress<'a> {
    pub fn of(what: &'a str) -> Self {
        let bar = match tracing::enabled!(tracing::Level::INFO) {
            true => ProgressBar::hidden(),
            false => ProgressBar::new(100).with_finish(ProgressFinish::AndClear),
        };
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("a valid template");
        Self {
            what,
            bar: bar.with_style(style),
            logged: None,
        }
    }

    pub fn finish(self) {
        if self.logged.is_some() {
            tracing::info!(
                "fetched {} in {} s",
                self.what,
                self.bar.elapsed().as_secs()
            );
        }
    }

    /// Returns whether the line was a report of progress.
    pub fn show(&mut self, line: &str) -> bool {
        let Some(Report { text, percent }) = Report::read(line) else {
            return false;
        };
        if (self.logged).is_none_or(|at| at.elapsed() >= BETWEEN_LOG_LINES) {
            tracing::info!("fetching {}: {text}", self.what);
            self.logged = Some(Instant::now());
        }
        self.bar.set_message(format!("{text} of {}", self.what));
        self.bar.set_position(percent);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::Report;

    #[test]
    fn only_reports_of_progress_are_shown() {
        let shown = |line| Report::read(line).map(|report| (report.percent, report.text));
        assert_eq!(
            shown("Receiving objects:  45% (450/1000), 1.20 MiB | 2.00 MiB/s   "),
            Some((
                45,
                "Receiving objects 45% (450/1000), 1.20 MiB | 2.00 MiB/s".into()
            ))
        );
        assert_eq!(
            shown("remote: Counting objects: 100% (7/7), done.\x1b[2J"),
            Some((100, "Counting objects 100% (7/7)".into()))
        );
        assert_eq!(shown("fatal: early EOF"), None);
    }
}
