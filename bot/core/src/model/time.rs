//! Moments and lengths of time, as people write them.

use std::{fmt, ops::Add, str::FromStr, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Time = DateTime<Utc>;

/// A length of time, such as `90s`, `45m`, `12h` or `7d`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Span(Duration);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "{0:?} is not a length of time of at most ten years; write it like \"45m\", \"12h\" or \"7d\""
)]
pub struct BadSpan(String);

impl Span {
    /// Keeps every sum of a time and a span in range.
    const LONGEST: Self = Self::hours(10 * 366 * 24);

    pub const DAY: Self = Self::hours(24);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn hours(hours: u64) -> Self {
        Self::seconds(hours * 3600)
    }

    /// Zero if `to` is the earlier.
    pub fn between(from: Time, to: Time) -> Self {
        Self((to - from).to_std().unwrap_or_default()).min(Self::LONGEST)
    }

    /// Of an even number, the longer of the middle two.
    pub fn median(spans: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut spans = Vec::from_iter(spans);
        spans.sort_unstable();
        spans.get(spans.len() / 2).copied()
    }

    pub fn duration(self) -> Duration {
        self.0
    }

    pub fn before(self, time: Time) -> Time {
        time.checked_sub_signed(self.delta())
            .unwrap_or(Time::MIN_UTC)
    }

    /// Rounded up to one unit, for a reader who wants the size and not the digits.
    pub fn rough(self) -> String {
        match self.0.as_secs() {
            seconds @ ..120 => format!("{seconds}s"),
            seconds @ ..7200 => format!("{}m", seconds.div_ceil(60)),
            seconds @ ..172_801 => format!("{}h", seconds.div_ceil(3600)),
            seconds => format!("{}d", seconds.div_ceil(86_400)),
        }
    }

    fn delta(self) -> TimeDelta {
        TimeDelta::from_std(self.0).unwrap_or(TimeDelta::MAX)
    }
}

impl Add<Span> for Time {
    type Output = Time;

    fn add(self, span: Span) -> Time {
        self.checked_add_signed(span.delta())
            .unwrap_or(Time::MAX_UTC)
    }
}

impl FromStr for Span {
    type Err = BadSpan;

    fn from_str(text: &str) -> Result<Self, BadSpan> {
        // In upper case, `30M` would be read as months.
        let span = humantime::parse_duration(&text.to_ascii_lowercase())
            .ok()
            .map(Self);
        span.filter(|span| *span <= Self::LONGEST)
            .ok_or_else(|| BadSpan(text.to_owned()))
    }
}

impl TryFrom<String> for Span {
    type Error = BadSpan;

    fn try_from(text: String) -> Result<Self, BadSpan> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            seconds if seconds > 172_800 && seconds % 86_400 == 0 => {
                write!(f, "{}d", seconds / 86_400)
            }
            seconds if seconds > 0 && seconds % 3600 == 0 => write!(f, "{}h", seconds / 3600),
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

/// A moment as comments show it. It is absolute, so a comment does not go out of date.
pub fn stamp(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}
