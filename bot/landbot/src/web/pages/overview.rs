//! The parts of the front page that are below the branches.

use landbot_core::{
    Span,
    command::Reception,
    model::Target,
    record::{FlakyTest, IncidentKind},
    text::{count, one_line},
};
use maud::{Markup, html};

use super::{
    grid,
    parts::{Site, Tone, badge, card, grade_table, link, rows},
    queue, reverts,
};
use crate::web::api::{CommandView, Grid, LandingView, RecordView, RevertView, Status};

/// How many of each the front page has room for.
pub(super) const BUILDERS: usize = 5;
const COMMITS: usize = 10;
const LANDINGS: usize = 2;
const REVERTS: usize = 3;
const FLAKY_TESTS: usize = 5;
const COMMANDS: usize = 4;
const NOTICES: usize = 3;

/// Whatever keeps landbot from doing as it usually does.
pub(super) fn notices(site: &Site, status: &Status) -> Markup {
    let notice =
        |tone, word, text: String| html! { (badge(tone, word)) " " (site.sentence(&text)) };
    let pauses = status
        .pauses
        .iter()
        .map(|it| notice(Tone::Red, "paused", it.to_string()));
    let troubles = (status.troubles.iter())
        .map(|(what, why)| notice(Tone::Red, "problem", format!("{what}: {why}")));
    let holds =
        (status.holds.iter()).map(|it| notice(Tone::Amber, "held", format!("{} is {it}", it.on)));
    let mutes = status
        .mutes
        .iter()
        .map(|it| notice(Tone::Grey, "muted", it.to_string()));
    let all: Vec<Markup> = pauses.chain(troubles).chain(holds).chain(mutes).collect();
    let (first, rest) = all.split_at(all.len().min(NOTICES));
    html! {
        @if !all.is_empty() {
            section.card #notices aria-label="Pauses, problems, holds and mutes" {
                .tight {
                    @for notice in first { p { (notice) } }
                    @if !rest.is_empty() {
                        details #more-notices {
                            summary { (rest.len()) " more" }
                            .tight { @for notice in rest { p { (notice) } } }
                        }
                    }
                }
            }
        }
    }
}

fn see_all(page: &str, total: usize, shown: usize) -> Markup {
    html! { @if total > shown { a href=(page) { "All " (total) } } }
}

pub(super) fn queue(site: &Site, all: &[LandingView]) -> Markup {
    let corner = see_all("queue", all.len(), LANDINGS);
    let plans = rows(all, LANDINGS, queue::NONE, |it| queue::plan(site, it));
    card("queue", "Queue", corner, plans)
}

pub(super) fn builders(site: &Site, grids: &[Grid], total: usize) -> Markup {
    let corner = see_all("builders", total, BUILDERS);
    card(
        "builders",
        "Builders",
        corner,
        grid::tables(site, grids, COMMITS, grid::NONE),
    )
}

pub(super) fn reverts(site: &Site, all: &[RevertView]) -> Markup {
    let corner = see_all("reverts", all.len(), REVERTS);
    card(
        "reverts",
        "Reverts and reapplies",
        corner,
        rows(all, REVERTS, reverts::NONE, |it| reverts::row(site, it)),
    )
}

pub(super) fn flaky_tests(site: &Site, all: &[FlakyTest]) -> Markup {
    let list = rows(all, FLAKY_TESTS, "", |it| {
        html! {
            p { code { (one_line(&it.name)) } " " (badge(Tone::Amber, &format!("{}%", it.percent()))) }
            p.faint {
                "Failed " (it.failures) " of " (count(it.runs, "run")) "."
                @if let Some(last) = it.latest.first() {
                    " Last on " (link(&last.builder, &last.url)) ", " (site.ago(last.at)) "."
                }
            }
        }
    });
    html! { @if !all.is_empty() { (card("flaky", "Flakiest tests", html! {}, list)) } }
}

pub(super) fn record(it: &RecordView) -> Markup {
    let time = it.tally.median_seconds_to_revert.map(Span::seconds);
    let parts = [
        (IncidentKind::Build, &it.builds),
        (IncidentKind::Test, &it.tests),
    ];
    let body = html! {
        .tight {
            (grade_table(parts, Some("incidents")))
            small {
                "The missed column counts the incidents in which landbot named no commit and people found the cause."
                @if it.tally.disputed > 0 { " Authors disputed " (it.tally.disputed) "." }
                @if let Some(time) = time { " The median time from red to reverted is " (time.rough()) "." }
            }
        }
    };
    let corner = html! { a href="incidents" { (count(it.incidents, "recent incident")) } };
    card("record", "Was the blame right?", corner, body)
}

pub(super) fn commands(site: &Site, all: &[CommandView]) -> Markup {
    let latest = &all[..all.len().min(COMMANDS)];
    let list = rows(
        latest,
        COMMANDS,
        "Nobody has given landbot a command yet.",
        |it| {
            html! {
                p {
                    code { (it.text) }
                    @match it.outcome {
                        None => { " " (badge(Tone::Grey, "pending")) }
                        Some(Reception::Done) => {}
                        Some(_) => { " " (badge(Tone::Amber, "refused")) }
                    }
                    br;
                    small {
                        (it.by) " on "
                        @match &it.on {
                            Target::Pr(pr) => (site.pr(pr)),
                            Target::Commit(commit) => (site.commit(commit)),
                            Target::Repo(repo) => (repo),
                        }
                        ", " (site.ago(it.at))
                    }
                }
            }
        },
    );
    card("commands", "Recent commands", html! {}, list)
}
