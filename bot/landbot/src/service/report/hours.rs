//! The hours of red that were saved, and that could have been.

use std::collections::HashMap;

use landbot_core::{Span, Time};
use serde::Serialize;

use super::Entry;

/// A median of fewer says nothing of how long people take.
const FEWEST_FOR_A_BASELINE: usize = 3;

/// Of breakages alone: a failing worker or a flaky test is not the branch's fault.
#[derive(Debug, PartialEq, Serialize)]
pub struct Hours {
    /// In which some builder had one.
    pub red: f64,
    /// By landbot's own right reverts, against people who take `baseline`. `None` without one.
    pub saved: Option<f64>,
    /// By merging each right revert the moment it was due.
    pub could_have_saved: f64,
    /// From a first red build to people's revert or fix.
    pub baseline: Option<f64>,
}

fn hours(span: Span) -> f64 {
    span.duration().as_secs_f64() / 3600.0
}

impl Hours {
    pub(super) fn of(incidents: &[Entry], until: Time, baseline: Option<Span>) -> Self {
        let breakages = incidents.iter().filter(|it| it.is_breakage());
        let breakages: Vec<&Entry> = breakages.collect();
        let baseline = baseline.or_else(|| time_people_take(&breakages));
        let end = |it: &Entry| it.end(until);
        let unaided = |it: &Entry| match baseline.filter(|_| it.is_own_cure()) {
            Some(baseline) => (it.opened + baseline).clamp(end(it), until),
            None => end(it),
        };
        let is_known = baseline.is_some() || !breakages.iter().any(|it| it.is_own_cure());
        Self {
            red: red(incidents, until),
            saved: is_known.then(|| greener(&breakages, end, unaided)),
            could_have_saved: greener(&breakages, |it| it.soonest_end(until), end),
            baseline: baseline.map(hours),
        }
    }
}

/// The hours in which some builder had one of the breakages among `incidents`.
pub(super) fn red<'a>(incidents: impl IntoIterator<Item = &'a Entry>, until: Time) -> f64 {
    let breakages = Vec::from_iter(incidents.into_iter().filter(|it| it.is_breakage()));
    greener(&breakages, |it| it.opened, |it| it.end(until))
}

fn time_people_take(breakages: &[&Entry]) -> Option<Span> {
    let theirs = breakages.iter().filter(|it| !it.by_landbot);
    let times: Vec<Span> = theirs
        .filter_map(|it| Some(Span::between(it.opened, it.mended?)))
        .collect();
    (times.len() >= FEWEST_FOR_A_BASELINE).then(|| Span::median(times))?
}

/// The hours in which some builder is green if each incident ends `sooner`, and red if `later`.
/// An hour counts once, and not at all on a builder that another incident keeps red.
fn greener(
    incidents: &[&Entry],
    sooner: impl Fn(&Entry) -> Time,
    later: impl Fn(&Entry) -> Time,
) -> f64 {
    // What each moment adds to the incidents that are open on a builder, in either case.
    let mut steps: Vec<(Time, &str, (i32, i32))> = Vec::new();
    for it in incidents {
        for builder in &it.builders {
            let own = [
                (it.opened, (1, 1)),
                (sooner(it), (-1, 0)),
                (later(it), (0, -1)),
            ];
            steps.extend(own.map(|(at, step)| (at, builder.as_str(), step)));
        }
    }
    steps.sort_by_key(|(at, ..)| *at);
    let gains = |(if_sooner, if_later): (i32, i32)| i32::from(if_sooner == 0 && if_later > 0);
    let mut open: HashMap<&str, (i32, i32)> = HashMap::new();
    let (mut total, mut gaining, mut since) = (0.0, 0, Time::MIN_UTC);
    for (at, builder, step) in steps {
        if gaining > 0 {
            total += hours(Span::between(since, at));
        }
        let open = open.entry(builder).or_default();
        gaining -= gains(*open);
        *open = (open.0 + step.0, open.1 + step.1);
        gaining += gains(*open);
        since = at;
    }
    total
}

#[cfg(test)]
mod tests {
    use landbot_blame::Class;
    use landbot_core::record::{Grade, IncidentKind};

    use super::*;

    fn at(hour: u64) -> Time {
        Time::UNIX_EPOCH + Span::hours(hour)
    }

    /// Red from `opened`, with a revert due an hour later, and mended by a person.
    fn right(builder: &str, opened: u64, mended: u64) -> Entry {
        Entry {
            id: String::new(),
            grade: Grade::Right,
            why: String::new(),
            class: Class::Compile,
            kind: IncidentKind::Build,
            what_failed: String::new(),
            flaky: false,
            message: String::new(),
            builders: vec![builder.to_owned()],
            url: String::new(),
            culprits: Vec::new(),
            by_landbot: false,
            opened: at(opened),
            named: Some(at(opened)),
            revert_due: Some(at(opened + 1)),
            mended: Some(at(mended)),
            recovered: Some(at(mended + 1)),
            ended: None,
            commits: Vec::new(),
        }
    }

    fn red_and_could(incidents: &[Entry]) -> (f64, f64) {
        let hours = Hours::of(incidents, at(100), None);
        (hours.red, hours.could_have_saved)
    }

    #[test]
    fn an_hour_that_two_incidents_share_counts_once() {
        assert_eq!(red_and_could(&[right("a", 0, 6)]), (6.0, 5.0));
        let apart = [right("a", 0, 6), right("b", 2, 10)];
        assert_eq!(red_and_could(&apart), (10.0, 9.0));
        let together = [right("a", 0, 6), right("a", 2, 10)];
        assert_eq!(red_and_could(&together), (10.0, 8.0));
    }

    #[test]
    fn a_failing_test_is_red_time_unless_it_is_flaky() {
        let test = |flaky| Entry {
            kind: IncidentKind::Test,
            flaky,
            ..right("a", 0, 6)
        };
        assert_eq!(red_and_could(&[test(false)]), (6.0, 5.0));
        assert_eq!(red_and_could(&[test(true)]), (0.0, 0.0));
    }

    #[test]
    fn nothing_is_saved_while_another_breakage_keeps_the_builder_red() {
        let missed = |builder| Entry {
            grade: Grade::Missed,
            ..right(builder, 0, 4)
        };
        assert_eq!(red_and_could(&[right("a", 0, 6), missed("a")]), (6.0, 2.0));
        assert_eq!(red_and_could(&[right("a", 0, 6), missed("b")]), (6.0, 5.0));
    }

    #[test]
    fn a_revert_that_people_beat_or_that_was_wrong_saves_nothing() {
        let wrong = Entry {
            grade: Grade::Wrong,
            by_landbot: true,
            ..right("a", 10, 16)
        };
        let incidents = [right("a", 5, 3), wrong];
        let hours = Hours::of(&incidents, at(100), Some(Span::hours(50)));
        assert_eq!((hours.could_have_saved, hours.saved), (0.0, Some(0.0)));
    }

    #[test]
    fn own_reverts_are_held_against_how_long_people_take() {
        let own = |opened| Entry {
            by_landbot: true,
            ..right("a", opened, opened + 1)
        };
        let mut incidents = vec![own(0), own(97), right("a", 10, 12), right("a", 20, 25)];
        let saved = |incidents: &[Entry], given| Hours::of(incidents, at(100), given).saved;
        assert_eq!(saved(&incidents, None), None);
        assert_eq!(saved(&incidents, Some(Span::hours(2))), Some(2.0));
        // The median is five hours, and the future is not counted.
        incidents.push(right("a", 30, 60));
        assert_eq!(saved(&incidents, None), Some(4.0 + 2.0));
    }
}
