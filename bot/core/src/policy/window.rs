//! When changes may land: windows that open by a crontab line, and freezes.

use chrono::{NaiveDateTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use cron::Schedule;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use super::Policy;
use crate::{
    model::{Span, Time},
    text::nearest,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// A five-field crontab line: minute, hour, day of month, month, weekday.
    #[schemars(with = "String")]
    pub opens: Crontab,
    /// How long it stays open each time.
    pub lasts: Span,
    /// An IANA time zone, such as `Europe/Berlin`.
    #[serde(deserialize_with = "zone")]
    #[schemars(with = "String")]
    pub zone: Tz,
}

/// A time in which nothing but reverts lands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Freeze {
    /// A time with its offset, such as `2027-01-12T00:00:00Z`.
    #[serde(deserialize_with = "quoted_or_not")]
    #[schemars(with = "String")]
    pub from: Time,
    #[serde(deserialize_with = "quoted_or_not")]
    #[schemars(with = "String")]
    pub until: Time,
    pub reason: String,
}

fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tz, D::Error> {
    let name = String::deserialize(deserializer)?;
    let zone = chrono_tz::TZ_VARIANTS
        .iter()
        .find(|zone| zone.name().eq_ignore_ascii_case(&name));
    zone.copied().ok_or_else(|| {
        let meant = nearest(&name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
        D::Error::custom(format!(
            "{name:?} is not a time zone; write it like {:?}",
            meant.unwrap_or("Europe/Berlin")
        ))
    })
}

fn quoted_or_not<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map_err(|_| {
        D::Error::custom(format!(
            "{text} is not a time with an offset; write it like 2027-01-12T00:00:00Z"
        ))
    })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Crontab {
    line: String,
    /// Two when the line restricts both kinds of day: crontab fires on either, the `cron` crate on both.
    schedules: Vec<Schedule>,
}

impl TryFrom<String> for Crontab {
    type Error = String;

    fn try_from(line: String) -> Result<Self, String> {
        let bad = |why: &str| format!("{line:?} is not a crontab line: {why}");
        let spelled_out = match line.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            other => other,
        };
        let [minute, hour, day, month, weekday] =
            spelled_out.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(bad(
                "give five fields: minute, hour, day of month, month and weekday",
            ));
        };
        let names =
            weekday_names(weekday).ok_or_else(|| bad("weekdays are 0 to 7 or Sun to Sat"))?;
        let days = if day.starts_with('*') || weekday.starts_with('*') {
            vec![(day, names.as_str())]
        } else {
            vec![(day, "*"), ("*", names.as_str())]
        };
        let schedules = days
            .iter()
            .map(|(day, weekday)| format!("0 {minute} {hour} {day} {month} {weekday}").parse());
        let schedules = schedules
            .collect::<Result<_, _>>()
            .map_err(|_| bad("a field is malformed or out of range"))?;
        Ok(Self { line, schedules })
    }
}

/// Spells weekdays by name, because Sunday is 0 or 7 in crontab and 1 in the `cron` crate.
fn weekday_names(field: &str) -> Option<String> {
    const NAMES: [&str; 8] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    let number = |day: &str| {
        NAMES
            .iter()
            .position(|name| name.eq_ignore_ascii_case(day))
            .or(day.parse().ok())
    };
    let mut names = Vec::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (0, 6),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, number(range)?),
        };
        let last = if last == 0 && first > 0 { 7 } else { last };
        let days = NAMES.get(first..=last).filter(|days| !days.is_empty())?;
        names.extend(
            days.iter()
                .copied()
                .step_by(step.parse().ok().filter(|step| *step > 0)?),
        );
    }
    Some(names.join(","))
}

impl From<Crontab> for String {
    fn from(crontab: Crontab) -> Self {
        crontab.line
    }
}

impl std::fmt::Display for Crontab {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.line)
    }
}

impl Window {
    /// The first opening later than `time`.
    pub fn opening_after(&self, time: Time) -> Option<Time> {
        // The schedule runs on the wall clock, where each time comes once. Starting a little early
        // catches a time that a clock change moved past `time`.
        let wall = time
            .with_timezone(&self.zone)
            .naive_local()
            .checked_sub_signed(TimeDelta::hours(3))?
            .and_utc();
        let openings = self.opens.schedules.iter().filter_map(|schedule| {
            schedule
                .after(&wall)
                .filter_map(|wall| self.instant(wall.naive_utc()))
                .find(|opening| *opening > time)
        });
        openings.min()
    }

    /// As cron does it: a repeated time counts the first time, and a skipped one when the gap ends.
    fn instant(&self, wall: NaiveDateTime) -> Option<Time> {
        let found = (0..=24 * 60).find_map(|late| {
            self.zone
                .from_local_datetime(&(wall + TimeDelta::minutes(late)))
                .earliest()
        });
        found.map(|time| time.to_utc())
    }

    fn is_open(&self, time: Time) -> bool {
        self.opening_after(self.lasts.before(time))
            .is_some_and(|opening| opening <= time)
    }

    pub(super) fn flaw(&self) -> Option<&'static str> {
        if self.lasts == Span::default() {
            Some("`lasts` must be longer than zero")
        } else {
            self.opening_after(Time::UNIX_EPOCH + Span::hours(48))
                .is_none()
                .then_some("this window never opens")
        }
    }
}

impl Policy {
    pub fn freeze_at(&self, time: Time) -> Option<&Freeze> {
        self.freeze
            .iter()
            .find(|freeze| (freeze.from..freeze.until).contains(&time))
    }

    /// The first moment from `time` on at which a change may land.
    pub fn next_landing_time(&self, mut time: Time) -> Option<Time> {
        loop {
            if let Some(freeze) = self.freeze_at(time) {
                time = freeze.until;
            } else if self.window.is_empty()
                || self.window.iter().any(|window| window.is_open(time))
            {
                return Some(time);
            } else {
                time = self
                    .window
                    .iter()
                    .filter_map(|window| window.opening_after(time))
                    .min()?;
            }
        }
    }
}
