//! The sentences that the text and the page share.

use landbot_core::{
    Span, Time,
    model::stamp,
    record::{Grade, IncidentKind},
    text::{count, list},
};

use super::{Culprit, Entry, Operation, Report};

/// One number of hours, with how it was come by.
pub struct Figure {
    pub name: &'static str,
    pub value: String,
    pub method: String,
}

pub(super) fn length(hours: f64) -> String {
    match hours * 3600.0 {
        ..=0.0 => "0 h".to_owned(),
        seconds @ ..60.0 => format!("{seconds:.0} s"),
        ..3600.0 => format!("{:.0} min", hours * 60.0),
        _ => format!("{hours:.1} h"),
    }
}

impl Report {
    /// What the grades mean.
    pub const LEGEND: &str = "Right or wrong: later builds showed whether the blamed commit was the cause. \
        Missed: people found a cause, and landbot had blamed no commit. Unknown: nothing shows either.";

    pub fn title(&self) -> String {
        let whose = match self.operation {
            Operation::Replay => "Replay",
            Operation::DryRun => "Dry run",
            Operation::Live => "Record",
        };
        let (from, until) = (stamp(self.period.from), stamp(self.period.until));
        format!("{whose} from {from} to {until}")
    }

    pub fn grades(&self) -> [(Grade, usize); 4] {
        self.tally.grades()
    }

    /// One line for build errors, and one for tests and crashes.
    pub fn by_kind(&self) -> [String; 2] {
        self.parts().map(|(kind, part)| {
            let grades = part
                .tally
                .grades()
                .map(|(grade, number)| format!("{number} {grade}"));
            match part.tally.incidents() {
                0 => format!("{}: none.", kind.heading()),
                all => format!(
                    "{}: {all} ({}), red for {}.",
                    kind.heading(),
                    grades.join(", "),
                    length(part.hours_red)
                ),
            }
        })
    }

    pub fn summary(&self) -> String {
        let all = &self.incidents;
        let of = |is: fn(&Entry) -> bool| all.iter().filter(|it| is(it)).count();
        let parts = [
            (of(|it| it.named.is_some()), "with a commit blamed"),
            (of(|it| it.revert_due.is_some()), "ready to revert"),
            (of(|it| it.by_landbot), "reverted by landbot"),
            (self.tally.disputed, "disputed with `/landbot not-me`"),
            (of(|it| it.flaky), "from flaky tests"),
            (
                of(|it| it.kind == IncidentKind::Other),
                "where the machine failed or the log was not understood",
            ),
        ];
        let parts = parts.iter().filter(|(number, _)| *number > 0);
        let parts = list(parts.map(|(number, what)| format!("{number} {what}")));
        let colon = if parts.is_empty() { "" } else { ": " };
        format!("{}{colon}{parts}.", count(all.len(), "incident"))
    }

    pub fn figures(&self) -> Vec<Figure> {
        let figure = |name, hours, method: &str| Figure {
            name,
            value: length(hours),
            method: method.to_owned(),
        };
        let hours = &self.hours;
        let mut figures = vec![figure(
            "red",
            hours.red,
            "from each first red build until a revert or fix landed; overlaps count once, and flaky tests do not count",
        )];
        if self.operation == Operation::Live {
            figures.push(match hours.saved {
                Some(saved) => figure(
                    "saved",
                    saved,
                    "by landbot's reverts of the right commit, compared with the baseline (an estimate)",
                ),
                None => Figure {
                    value: "unknown".to_owned(),
                    ..figure(
                        "saved",
                        0.0,
                        "people fixed too few breakages to compare with; pass the baseline from `landbot replay` as --baseline",
                    )
                },
            });
        }
        figures.push(figure(
            "could have saved",
            hours.could_have_saved,
            "at most, if each rightly blamed commit had been reverted as soon as its revert was ready",
        ));
        figures.extend(hours.baseline.map(|baseline| {
            let method = "how long people usually take from the first red build to a revert or fix";
            figure("baseline", baseline, method)
        }));
        figures
    }
}

impl Culprit {
    /// Its title and author, as far as they are known.
    pub fn description(&self) -> String {
        let author = self.author.iter().map(|it| format!(" (by {it})"));
        self.title.iter().cloned().chain(author).collect()
    }
}

impl Entry {
    /// What happened when, counted from the first red build.
    pub fn course(&self) -> String {
        const MOST_BUILDERS: usize = 3;
        let mut builders: Vec<String> = self.builders.iter().take(MOST_BUILDERS).cloned().collect();
        if self.builders.len() > MOST_BUILDERS {
            builders.push(format!("{} more", self.builders.len() - MOST_BUILDERS));
        }
        let mended = if self.is_own_cure() {
            "reverted by landbot"
        } else {
            "reverted or fixed"
        };
        let step = |(what, at): (&str, Option<Time>)| {
            Some(match Span::between(self.opened, at?) {
                after if after < Span::seconds(1) => format!(", {what} at once"),
                after => format!(", {what} after {}", after.rough()),
            })
        };
        let steps = [
            ("a commit blamed", self.named),
            ("ready to revert", self.revert_due),
            (mended, self.mended),
            ("seen to be gone", self.recovered),
        ];
        format!(
            "First seen on {} at {}{}.",
            list(builders),
            stamp(self.opened),
            String::from_iter(steps.into_iter().filter_map(step))
        )
    }
}
