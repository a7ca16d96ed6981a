//! The page's plots. Widths are shares of the page, so that their labels keep their size on a phone.

use chrono::Datelike;
use landbot_core::{Span, Time, record::Grade, text::count};
use maud::{Markup, html};

use super::{Entry, Report, html::tone};

const MOST_COLUMNS: usize = 45;
const MOST_BARS: usize = 10;

fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}%", 100.0 * part / whole)
}

/// A column for each day, or for each few days of a long period.
pub(super) fn grades_by_day(report: &Report) -> Markup {
    const TOP: f64 = 18.0;
    const HEIGHT: f64 = 120.0;
    let (from, until) = (report.period.from, report.period.until);
    let day =
        |time: Time| (time.num_days_from_ce() - from.num_days_from_ce()).unsigned_abs() as usize;
    let days_each = (day(until) + 1).div_ceil(MOST_COLUMNS);
    let mut columns = vec![Vec::new(); day(until) / days_each + 1];
    for (grade, _) in report.grades() {
        for it in report.graded(grade) {
            columns[day(it.opened) / days_each].push(grade);
        }
    }
    let most = columns.iter().map(Vec::len).max().unwrap_or(0).max(1);
    let (across, unit) = (columns.len() as f64, HEIGHT / most as f64);
    let mut blocks = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let mut y = TOP + HEIGHT;
        for same in column.chunk_by(Grade::eq) {
            y -= unit * same.len() as f64;
            blocks.push((index as f64, y, same[0], same.len()));
        }
    }
    let scale = format!(
        "At most {} in {}",
        count(most, "incident"),
        count(days_each, "day")
    );
    html! {
        svg.plot width="100%" height=(TOP + HEIGHT + 20.0) role="img" aria-label="Incidents by day and grade" {
            text y=(TOP - 5.0) { (scale) }
            @for y in [TOP, TOP + HEIGHT] { line x2="100%" y1=(y) y2=(y) {} }
            @for (index, y, grade, number) in blocks {
                rect class=(tone(grade)) x=(percent(index + 0.1, across)) width=(percent(0.8, across))
                    y=(format!("{y:.1}")) height=(format!("{:.1}", unit * number as f64)) {
                    title { (number) " " (grade) }
                }
            }
            text y=(TOP + HEIGHT + 16.0) { (from.format("%Y-%m-%d")) }
            text x="100%" y=(TOP + HEIGHT + 16.0) text-anchor="end" { (until.format("%Y-%m-%d")) }
        }
    }
}

/// A bar for each of the longest breakages, pale for the part that a revert could have saved.
pub(super) fn time_red(report: &Report) -> Option<Markup> {
    const ROW: usize = 32;
    let until = report.period.until;
    let until_end = |it: &Entry| Span::between(it.opened, it.end(until));
    let graded = report
        .incidents
        .iter()
        .filter(|it| it.grade != Grade::Unknown);
    let mut longest: Vec<&Entry> = graded.collect();
    longest.sort_by_key(|it| std::cmp::Reverse(until_end(it)));
    longest.truncate(MOST_BARS);
    let scale = until_end(longest.first()?).max(Span::seconds(1));
    let width = |span: Span| {
        percent(
            span.duration().as_secs_f64(),
            scale.duration().as_secs_f64(),
        )
    };
    Some(html! {
        svg.plot width="100%" height=(ROW * longest.len()) role="img" aria-label="The longest breakages" {
            @for (row, it) in longest.iter().enumerate() {
                g class=(tone(it.grade)) transform=(format!("translate(0 {})", ROW * row)) {
                    text y="12" { (it.id) ", " (it.grade) ", red for " (until_end(it).rough()) }
                    rect.pale y="16" height="10" width=(width(until_end(it))) {}
                    rect y="16" height="10" width=(width(Span::between(it.opened, it.soonest_end(until)))) {}
                }
            }
        }
    })
}
