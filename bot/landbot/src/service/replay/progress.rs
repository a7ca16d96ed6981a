//! How far through a stretch of the past some work has come.

use std::{ops::Range, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use landbot_core::{Span, Time, model::stamp};

/// A line on standard error, and under it a bar if that is a terminal.
pub(super) struct Progress {
    bar: ProgressBar,
    from: Time,
}

fn seconds(from: Time, to: Time) -> u64 {
    Span::between(from, to).duration().as_secs()
}

impl Progress {
    pub fn start(what: &str, stretch: Range<Time>) -> Self {
        eprintln!("{what}");
        let style = ProgressStyle::with_template("{spinner} {wide_bar} {msg}, {eta} left");
        let bar = ProgressBar::new(seconds(stretch.start, stretch.end))
            .with_style(style.expect("a valid template"))
            .with_message(stamp(stretch.start))
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(200));
        Self {
            bar,
            from: stretch.start,
        }
    }

    pub fn reach(&self, moment: Time) {
        self.bar.set_position(seconds(self.from, moment));
        self.bar.set_message(stamp(moment));
    }
}
