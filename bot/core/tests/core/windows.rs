use landbot_core::{Time, policy::Policy};

fn policy(opens: &str, lasts: &str, zone: &str) -> Policy {
    Policy::parse(&format!(
        "repo = 'o/r'\n[[window]]\nopens = '{opens}'\nlasts = '{lasts}'\nzone = '{zone}'"
    ))
    .unwrap()
}

fn at(time: &str) -> Time {
    format!("{time}:00Z").parse().unwrap()
}

fn openings(opens: &str, zone: &str, after: &str, count: usize) -> Vec<String> {
    let window = &policy(opens, "1h", zone).window[0];
    let times = std::iter::successors(window.opening_after(at(after)), |time| {
        window.opening_after(*time)
    });
    times
        .take(count)
        .map(|time| time.format("%a %d %H:%M").to_string())
        .collect()
}

#[test]
fn weekdays_are_numbered_as_in_crontab() {
    let days = |field: &str| openings(&format!("0 9 * * {field}"), "UTC", "2027-01-02T12:00", 3);
    assert_eq!(
        days("1-5"),
        ["Mon 04 09:00", "Tue 05 09:00", "Wed 06 09:00"]
    );
    assert_eq!(days("Mon-FRI"), days("1-5"));
    assert_eq!(days("0"), ["Sun 03 09:00", "Sun 10 09:00", "Sun 17 09:00"]);
    assert_eq!(days("7"), days("0"));
    assert_eq!(
        days("5-7"),
        ["Sun 03 09:00", "Fri 08 09:00", "Sat 09 09:00"]
    );
    assert_eq!(
        days("*/3"),
        ["Sun 03 09:00", "Wed 06 09:00", "Sat 09 09:00"]
    );
}

#[test]
fn a_day_of_the_month_and_a_weekday_mean_either() {
    assert_eq!(
        openings("0 9 6 * 1", "UTC", "2027-01-02T12:00", 3),
        ["Mon 04 09:00", "Wed 06 09:00", "Mon 11 09:00"]
    );
    // As in crontab, a field that starts with a star narrows the other.
    assert_eq!(
        openings("0 9 */2 * 1", "UTC", "2027-01-02T12:00", 2),
        ["Mon 11 09:00", "Mon 25 09:00"]
    );
}

#[test]
fn a_clock_change_neither_skips_nor_repeats_a_window() {
    // Berlin has no 02:30 on 28 March 2027, and has it twice on 31 October.
    assert_eq!(
        openings("30 2 * * *", "Europe/Berlin", "2027-03-27T00:00", 3),
        ["Sat 27 01:30", "Sun 28 01:00", "Mon 29 00:30"]
    );
    assert_eq!(
        openings("30 2 * * *", "Europe/Berlin", "2027-10-30T00:00", 3),
        ["Sat 30 00:30", "Sun 31 00:30", "Mon 01 01:30"]
    );
}

#[test]
fn a_change_may_land_inside_a_window_and_outside_a_freeze() {
    let mut policy = policy("0 9 * * 1-5", "8h", "America/New_York");
    for (now, next) in [
        ("2027-01-04T14:00", "2027-01-04T14:00"),
        ("2027-01-04T21:59", "2027-01-04T21:59"),
        ("2027-01-08T22:00", "2027-01-11T14:00"),
    ] {
        assert_eq!(policy.next_landing_time(at(now)), Some(at(next)));
    }
    policy = policy.with_own("[[freeze]]\nfrom = 2027-01-04T00:00:00Z\nuntil = '2027-01-06T01:00:00+01:00'\nreason = 'release'").unwrap();
    assert_eq!(
        policy.next_landing_time(at("2027-01-04T15:00")),
        Some(at("2027-01-06T14:00"))
    );
}
