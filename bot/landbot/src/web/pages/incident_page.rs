//! The page of one incident.

use landbot_blame::Verdict;
use landbot_core::{record::Grade, text::count};
use maud::{Markup, html};

use super::{
    diff,
    incident::{facts, grade, standing, suspect},
    parts::{Site, Tone, badge, card, link, moment},
};
use crate::web::api::{Event, EventKind, IncidentDetail, IncidentView};

/// The reasons against the other suspects are a click away.
const SUSPECTS_IN_SIGHT: usize = 3;
const REASONS: usize = 6;
const EVENTS_LISTED: usize = 12;

pub(super) fn page(site: &Site, detail: &IncidentDetail) -> Markup {
    let it = &detail.incident;
    html! {
        h1 { "Incident " (it.id) " " (standing(it)) }
        .card #facts {
            dl.facts {
                (facts(site, it, usize::MAX))
                @if it.grade != Grade::Unknown { dt { "Grade" } dd { (grade(it.grade)) " " (site.sentence(&detail.grade_why)) } }
            }
        }
        section.card #error aria-label="The log and the change" { (diff::side_by_side(site, detail)) }
        .columns {
            .stack { (card("evidence", "Evidence", html! {}, evidence(site, it))) }
            .stack { (card("timeline", "Timeline", html! {}, timeline(site, detail))) }
        }
    }
}

fn evidence(site: &Site, it: &IncidentView) -> Markup {
    let against = |index: usize| {
        let one = &it.suspects[index];
        html! {
            .tight {
                p {
                    @if index == 0 && it.verdict == Verdict::Culprit { (badge(Tone::Red, "culprit")) } @else { (badge(Tone::Grey, "suspect")) }
                    " " (suspect(site, one))
                }
                ul.points { @for evidence in one.evidence.iter().take(REASONS) { li { (site.sentence(&evidence.text)) } } }
            }
        }
    };
    let (all, in_sight) = (it.suspects.len(), it.suspects.len().min(SUSPECTS_IN_SIGHT));
    html! {
        @for index in 0..in_sight { (against(index)) }
        @if all > in_sight {
            details #more-evidence {
                summary { (count(all - in_sight, "more suspect")) }
                .stack { @for index in in_sight..all { (against(index)) } }
            }
        }
        @if !it.explanation.is_empty() {
            .tight.faint { @for why in it.explanation.iter().take(REASONS) { p { (site.sentence(why)) } } }
        } @else if all == 0 {
            p.faint { "landbot has no evidence against any commit." }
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
