//! The sentences that the text and the page share.

use landbot_core::{
    Span, Time,
    model::stamp,
    record::Grade,
    text::{count, list},
};

use super::{Entry, Operation, Report};

/// One number of hours, with how it was come by.
pub struct Figure {
    pub name: &'static str,
    pub value: String,
    pub method: String,
}

fn length(hours: f64) -> String {
    match hours * 3600.0 {
        ..=0.0 => "0 h".to_owned(),
        seconds @ ..60.0 => format!("{seconds:.0} s"),
        ..3600.0 => format!("{:.0} min", hours * 60.0),
        _ => format!("{hours:.1} h"),
    }
}

impl Report {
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
        let tally = &self.tally;
        [
            (Grade::Right, tally.right),
            (Grade::Wrong, tally.wrong),
            (Grade::Missed, tally.missed),
            (Grade::Unknown, tally.unknown),
        ]
    }

    pub fn summary(&self) -> String {
        let all = &self.incidents;
        let of = |is: fn(&Entry) -> bool| all.iter().filter(|it| is(it)).count();
        let parts = [
            (
                of(|it| !it.class.is_build_breakage()),
                "with no build error",
            ),
            (of(|it| it.named.is_some()), "with a culprit named"),
            (of(|it| it.revert_due.is_some()), "with a revert due"),
            (of(|it| it.by_landbot), "reverted by landbot"),
            (self.tally.disputed, "disputed"),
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
            "from each first red build until its revert or fix landed, with overlaps counted once",
        )];
        if self.operation == Operation::Live {
            figures.push(match hours.saved {
                Some(saved) => figure(
                    "saved",
                    saved,
                    "by landbot's own right reverts, if people would have taken the baseline: an estimate",
                ),
                None => Figure {
                    value: "unknown".to_owned(),
                    ..figure(
                        "saved",
                        0.0,
                        "people mended too few to compare with; give a replay's baseline as --baseline",
                    )
                },
            });
        }
        figures.push(figure(
            "could have saved",
            hours.could_have_saved,
            "of the red, had each right revert been merged the moment it was due: an upper bound",
        ));
        figures.extend(hours.baseline.map(|baseline| {
            let method = "the time that people take from a first red build to its revert or fix";
            figure("baseline", baseline, method)
        }));
        figures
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
            "mended"
        };
        let step = |(what, at): (&str, Option<Time>)| {
            Some(match Span::between(self.opened, at?) {
                after if after < Span::seconds(1) => format!(", {what} at once"),
                after => format!(", {what} after {}", after.rough()),
            })
        };
        let steps = [
            ("named", self.named),
            ("revert due", self.revert_due),
            (mended, self.mended),
            ("passed", self.recovered),
        ];
        format!(
            "Red on {} at {}{}.",
            list(builders),
            stamp(self.opened),
            String::from_iter(steps.into_iter().filter_map(step))
        )
    }
}
