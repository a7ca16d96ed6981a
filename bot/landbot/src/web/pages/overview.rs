//! The parts of the front page.

use landbot_core::{
    Span,
    command::Reception,
    model::Target,
    record::FlakyTest,
    text::{count, list, one_line},
};
use maud::{Markup, html};

use super::{
    grid, incident,
    parts::{Site, Tone, badge, card, link, moment, prose, rows},
    queue,
};
use crate::web::api::{
    BranchView, CommandView, Grid, Health, LandingView, RecordView, RevertState, RevertView, Status,
};

/// How many of each the front page has room for.
pub(super) const BUILDERS: usize = 5;
const COMMITS: usize = 10;
const CAUSES: usize = 2;
const LANDINGS: usize = 2;
const REVERTS: usize = 3;
const FLAKY_TESTS: usize = 5;
const COMMANDS: usize = 4;
const NOTICES: usize = 3;

/// A tab says how things stand without being opened.
pub(super) fn title(status: &Status) -> String {
    let Some(it) = status.branches.first() else {
        return "Unknown".to_owned();
    };
    format!(
        "{} {} is {}",
        Tone::from(it.state).sign(),
        it.branch,
        it.state
    )
}

pub(super) fn branches(site: &Site, status: &Status) -> Markup {
    html! {
        @for it in &status.branches { (branch(site, status, it)) }
        @if status.branches.is_empty() {
            p.banner.grey {
                strong { "Unknown. " }
                "No repository is known to be public. The operator can list private ones in "
                code { "show_private" } ", under " code { "[web]" } "."
            }
        }
    }
}

fn branch(site: &Site, status: &Status, it: &BranchView) -> Markup {
    let tone = Tone::from(it.state);
    let counts = it
        .builders
        .each()
        .into_iter()
        .filter(|(_, count)| *count > 0);
    let counts: Vec<String> = counts
        .map(|(state, count)| format!("{count} {state}"))
        .collect();
    let causes =
        (it.incidents.iter()).filter_map(|id| status.incidents.iter().find(|it| it.id == *id));
    html! {
        section.card.branch.(tone.class()) id={ "branch-" (it.repo) } {
            header {
                span.lamp aria-hidden="true" { (tone.sign()) }
                div {
                    h2 { (it.repo) " " (it.branch) " is " em { (it.state) } }
                    p {
                        @if let Some(since) = it.since {
                            "For " (Span::between(since, site.now).rough()) ", since " (moment(since)) ". "
                        }
                        @if let Some(doubt) = &it.doubt { strong { "In doubt: " (doubt) ". " } }
                        @if !counts.is_empty() { a href="builders" { "Builders" } ": " (list(&counts)) ". " }
                        @if it.unbuilt > 0 && it.state == Health::Green {
                            "None has yet built the last " (count(it.unbuilt, "commit")) ". "
                        }
                        @if !it.uses.is_empty() { "They also build " (list(&it.uses)) "." }
                    }
                }
            }
            @for cause in causes.take(CAUSES) { (incident::cause(site, cause)) }
            @if it.incidents.len() > CAUSES {
                p { a href="incidents" { (count(it.incidents.len() - CAUSES, "more incident")) } }
            }
            @if !it.unexplained.is_empty() {
                p {
                    "Red, with no incident: " (incident::some_builders(&it.unexplained)) ". "
                    span.faint { "Only flaky tests failed there, or the log has not been read. Each link leads to the log." }
                }
            }
        }
    }
}

/// Whatever keeps landbot from doing as it usually does.
pub(super) fn notices(site: &Site, status: &Status) -> Markup {
    let notice =
        |tone, word, text: String| html! { (badge(tone, word)) " " (site.sentence(&text)) };
    let pauses = status
        .pauses
        .iter()
        .map(|it| notice(Tone::Red, "paused", it.to_string()));
    let troubles = (status.troubles.iter())
        .map(|(what, why)| notice(Tone::Red, "trouble", format!("{what}: {why}")));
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
            section.card #notices aria-label="Pauses, troubles, holds and mutes" {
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
    card("queue", "Queue", corner, queue::list(site, all, LANDINGS))
}

pub(super) fn builders(site: &Site, grids: &[Grid], total: usize) -> Markup {
    let corner = see_all("builders", total, BUILDERS);
    card(
        "builders",
        "Builders",
        corner,
        grid::tables(site, grids, COMMITS),
    )
}

pub(super) fn reverts(site: &Site, all: &[RevertView]) -> Markup {
    let corner = see_all("reverts", all.len(), REVERTS);
    card(
        "reverts",
        "Reverts and reapplies",
        corner,
        revert_rows(site, all, REVERTS),
    )
}

pub(super) fn revert_rows(site: &Site, all: &[RevertView], most: usize) -> Markup {
    rows(
        all,
        most,
        "No revert is under way, and nothing waits for a reapply.",
        |it| {
            let (tone, word) = match it.state {
                RevertState::Reverted => (Tone::Amber, "waits for a reapply".to_owned()),
                RevertState::Proposed => (Tone::Red, "revert proposed".to_owned()),
                RevertState::Reapplied => (Tone::Green, "reapplied".to_owned()),
                RevertState::GivenUp => (Tone::Grey, "revert given up".to_owned()),
                other => (Tone::Grey, format!("revert {other}")),
            };
            html! {
                p {
                    @if let Some(pr) = &it.pr { (site.pr(pr)) } @else { (site.commit(&it.commit)) }
                    " " (badge(tone, &word))
                }
                p.faint {
                    @if let Some(author) = &it.author { "By " (author) ". " }
                    @if let Some(pr) = &it.revert { "Revert: " (site.pr(pr)) ". " }
                    @if let Some(pr) = &it.reapply { "Reapply: " (site.pr(pr)) ". " }
                    @if let Some(at) = it.idle_since { "Last moved " (site.ago(at)) "." }
                }
                @if let Some(why) = &it.why { p.faint { (prose(why)) } }
            }
        },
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
    let figure = |label: &str, value: String| html! { div { dt { (label) } dd { (value) } } };
    let tally = &it.tally;
    let time = tally.median_seconds_to_revert.map(Span::seconds);
    let body = html! {
        dl.figures {
            @for (label, number) in [
                ("Right", tally.right), ("Wrong", tally.wrong), ("Disputed", tally.disputed),
                ("Missed", tally.missed), ("Unknown", tally.unknown),
            ] {
                (figure(label, number.to_string()))
            }
            (figure("Median to revert", time.map_or("–".to_owned(), Span::rough)))
        }
    };
    let corner = html! { "Of the last " a href="incidents" { (count(it.incidents, "incident")) } };
    card("record", "landbot's record", corner, body)
}

pub(super) fn commands(site: &Site, all: &[CommandView]) -> Markup {
    let latest = &all[..all.len().min(COMMANDS)];
    let list = rows(latest, COMMANDS, "Nobody has given one.", |it| {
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
    });
    card("commands", "Recent commands", html! {}, list)
}
