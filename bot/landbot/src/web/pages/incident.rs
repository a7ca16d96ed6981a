//! An incident: as a row of a list, as the reason for a red branch, and as a page.

use landbot_blame::{Suspect, Verdict};
use landbot_core::{
    RepoName,
    record::Grade,
    text::{count, one_line},
    view::summary::Phase,
};
use maud::{Markup, html};

use super::parts::{Site, Tone, badge, card, link, moment, prose};
use crate::web::api::{BuildView, Event, EventKind, IncidentDetail, IncidentView};

const BUILDERS_NAMED: usize = 3;
const SUSPECTS_LISTED: usize = 5;
const EVENTS_LISTED: usize = 12;

fn standing(it: &IncidentView) -> Markup {
    match it.phase {
        Some(Phase::Red) => badge(Tone::Red, "red"),
        Some(Phase::Reverted) => badge(Tone::Amber, "reverted"),
        Some(Phase::Reapplied) => badge(Tone::Green, "reapplied"),
        Some(Phase::Over) | None => badge(Tone::Grey, "over"),
    }
}

pub(super) fn some_builders(builds: &[BuildView]) -> Markup {
    html! {
        @for (index, build) in builds.iter().take(BUILDERS_NAMED).enumerate() {
            @if index > 0 { ", " }
            (link(&build.builder, &build.url))
        }
        @if builds.len() > BUILDERS_NAMED { " and " (builds.len() - BUILDERS_NAMED) " more" }
    }
}

fn place(it: &IncidentView) -> Markup {
    html! {
        @if let Some(file) = &it.file {
            code { (one_line(file)) @if let Some(line) = it.line { ":" (line) } }
        }
    }
}

fn suspect(site: &Site, it: &Suspect) -> Markup {
    html! {
        @if let Ok(repo) = it.repo.parse::<RepoName>() { (site.commit(&repo.commit(&it.sha))) " " }
        (one_line(&it.title))
    }
}

pub(super) fn row(site: &Site, it: &IncidentView) -> Markup {
    html! {
        p.spread {
            span { a href={ "incidents/" (it.id) } { (it.id) } " " (standing(it)) }
            small { (it.class) " error on " (count(it.builds.len(), "builder")) ", " (site.ago(it.opened)) }
        }
        p { code { (one_line(&it.message)) } }
        @if let (Verdict::Culprit, Some(top)) = (it.verdict, it.suspects.first()) {
            p.faint { "Culprit: " (suspect(site, top)) }
        }
    }
}

/// The error, who is behind it, and what happens next.
pub(super) fn facts(site: &Site, it: &IncidentView) -> Markup {
    html! {
        dt { "Error" }
        dd { strong { code { (one_line(&it.message)) } } }
        dt { "On" }
        dd { (some_builders(&it.builds)) }
        @match (it.verdict, it.suspects.first()) {
            (Verdict::Culprit, Some(top)) => { dt { "Culprit" } dd { (suspect(site, top)) } }
            (_, Some(_)) => {
                dt { "Suspects" }
                @for it in it.suspects.iter().take(3) { dd { (suspect(site, it)) } }
            }
            (_, None) => {
                dt { "Culprit" }
                dd { "None is known. " (prose(it.explanation.first().map_or("", String::as_str))) }
            }
        }
        @if let Some(next) = &it.next { dt { "Next" } dd { strong { (site.sentence(next)) } } }
    }
}

pub(super) fn cause(site: &Site, it: &IncidentView) -> Markup {
    html! {
        dl.facts {
            (facts(site, it))
            dt { "Incident" }
            dd { a href={ "incidents/" (it.id) } { (it.id) ": the log, evidence and timeline" } " " (standing(it)) }
        }
    }
}

pub(super) fn page(site: &Site, detail: &IncidentDetail) -> Markup {
    let it = &detail.incident;
    let grade = match detail.grade {
        Grade::Right => Some(badge(Tone::Green, "right")),
        Grade::Wrong => Some(badge(Tone::Red, "wrong")),
        Grade::Missed => Some(badge(Tone::Amber, "missed")),
        Grade::Unknown => None,
    };
    html! {
        h1 { "Incident " (it.id) " " (standing(it)) }
        .card {
            dl.facts {
                (facts(site, it))
                @if let Some(grade) = grade { dt { "Record" } dd { (grade) " " (site.sentence(&detail.grade_why)) } }
            }
        }
        .columns {
            .stack {
                (card("error", "Error", html! { (it.class) }, error(detail)))
                (card("evidence", "Evidence", html! {}, evidence(site, it)))
            }
            .stack { (card("timeline", "Timeline", html! {}, timeline(site, detail))) }
        }
    }
}

fn error(detail: &IncidentDetail) -> Markup {
    let it = &detail.incident;
    html! {
        .tight {
            p { (place(it)) }
            pre #excerpt tabindex="0" role="region" aria-label="The log" {
                @for line in &detail.excerpt { (line) "\n" }
                @if detail.excerpt.is_empty() { (one_line(&it.message)) }
            }
            @if !detail.other_errors.is_empty() {
                details #other-errors {
                    summary { (count(detail.other_errors.len(), "other error")) }
                    ul.points { @for error in &detail.other_errors { li { code { (error) } } } }
                }
            }
            details #first-builds {
                summary { "The whole log, on " (count(it.builds.len(), "builder")) }
                ul.points { @for build in &it.builds { li { (link(&build.builder, &build.url)) } } }
            }
        }
    }
}

fn evidence(site: &Site, it: &IncidentView) -> Markup {
    html! {
        @for (index, one) in it.suspects.iter().take(SUSPECTS_LISTED).enumerate() {
            .tight {
                p {
                    @if index == 0 && it.verdict == Verdict::Culprit { (badge(Tone::Red, "culprit")) } @else { (badge(Tone::Grey, "suspect")) }
                    " " (suspect(site, one))
                }
                ul.points { @for evidence in one.evidence.iter().take(6) { li { (prose(&evidence.text)) } } }
            }
        }
        .tight.faint {
            @for why in it.explanation.iter().take(6) { p { (prose(why)) } }
            @if it.explanation.is_empty() { p { "There is nothing more to say yet." } }
        }
    }
}

/// The latest events are in sight, and the earlier ones are a click away.
fn timeline(site: &Site, detail: &IncidentDetail) -> Markup {
    let events = |events: &[Event]| {
        html! {
            ol.timeline {
                @for event in events {
                    @let tone = match event.kind {
                        EventKind::Green => Tone::Green,
                        EventKind::Red => Tone::Red,
                        EventKind::Step => Tone::Amber,
                        EventKind::Command => Tone::Grey,
                    };
                    li.(tone.class()) {
                        small { (moment(event.at)) }
                        (site.sentence(&event.text))
                        @if let Some(url) = &event.url { " (" (link("build", url)) ")" }
                    }
                }
            }
        }
    };
    let (earlier, latest) =
        (detail.timeline).split_at(detail.timeline.len().saturating_sub(EVENTS_LISTED));
    html! {
        @if !earlier.is_empty() {
            details #earlier { summary { (count(earlier.len(), "earlier event")) } (events(earlier)) }
        }
        (events(latest))
    }
}
