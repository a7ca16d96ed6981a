//! An incident as a row of a list, and as the reason for a red branch.

use landbot_blame::{Suspect, Verdict};
use landbot_core::{RepoName, record::Grade, text::one_line, view::summary::Phase};
use maud::{Markup, html};

use super::parts::{Site, Tone, badge, link};
use crate::web::api::{BuildView, IncidentView, Retraction};

const BUILDERS_NAMED: usize = 3;
/// On the front page, the other suspects and tests are a click away.
const IN_SIGHT: usize = 3;

pub(super) fn standing(it: &IncidentView) -> Markup {
    match it.phase {
        Some(Phase::Red) => badge(Tone::Red, "red"),
        Some(Phase::Reverted) => badge(Tone::Amber, "reverted"),
        Some(Phase::Reapplied) => badge(Tone::Green, "reapplied"),
        Some(Phase::Over) | None if it.gone => badge(Tone::Grey, "error gone"),
        Some(Phase::Over) | None => badge(Tone::Grey, "closed"),
    }
}

pub(super) fn grade(grade: Grade) -> Markup {
    match grade {
        Grade::Right => badge(grade.into(), "blame was right"),
        Grade::Wrong => badge(grade.into(), "blame was wrong"),
        Grade::Missed => badge(grade.into(), "cause was missed"),
        Grade::Unknown => html! {},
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

pub(super) fn suspect(site: &Site, it: &Suspect) -> Markup {
    match it.repo.parse::<RepoName>() {
        Ok(repo) => site.commit(&repo.commit(&it.sha)),
        Err(_) => html! { (one_line(&it.title)) },
    }
}

fn label(why: Retraction) -> &'static str {
    match why {
        Retraction::Cleared => "Cleared",
        Retraction::Dropped | Retraction::Reconsidered => "Was blamed",
    }
}

pub(super) fn row(site: &Site, it: &IncidentView) -> Markup {
    html! {
        p.spread {
            span { a href={ "incidents/" (it.id) } { (it.id) } " " (standing(it)) " " (grade(it.grade)) }
            small { (it.what_failed) " on " (some_builders(&it.builds)) ", " (site.ago(it.opened)) }
        }
        p { code { (one_line(&it.message)) } }
        @match (it.verdict, it.retracted.last(), &it.suspects[..]) {
            (Verdict::Culprit, _, [top, ..]) => p {
                span.faint { @if it.phase == Some(Phase::Reverted) { "Reverted: " } @else { "Culprit: " } }
                (suspect(site, top))
            },
            (_, Some(earlier), _) => p { span.faint { (label(earlier.why)) ": " } (site.commit(&earlier.commit)) },
            (_, None, [top, others @ ..]) => p {
                span.faint { "Suspect: " } (suspect(site, top))
                @if !others.is_empty() { span.faint { ", and " (others.len()) " more" } }
            },
            (_, None, []) => {}
        }
    }
}

/// The first `in_sight` of `items`, and the rest folded.
fn folded<T>(id: String, items: &[T], in_sight: usize, item: impl Fn(&T) -> Markup) -> Markup {
    let (first, rest) = items.split_at(items.len().min(in_sight));
    html! {
        @for it in first { dd { (item(it)) } }
        @if !rest.is_empty() {
            dd { details id=(id) { summary { (rest.len()) " more" } .tight { @for it in rest { p { (item(it)) } } } } }
        }
    }
}

/// The error, who is behind it, and what happens next. Up to `in_sight` suspects are shown unfolded.
pub(super) fn facts(site: &Site, it: &IncidentView, in_sight: usize) -> Markup {
    html! {
        @if it.tests.is_empty() {
            dt { "Error" }
            dd { strong { code { (one_line(&it.message)) } } }
        } @else {
            dt { "Tests" }
            (folded(format!("tests-{}", it.id), &it.tests, IN_SIGHT, |test| {
                html! { strong { code { (test.name) } } " " (test.how) }
            }))
        }
        dt { "Seen on" }
        dd { (some_builders(&it.builds)) span.faint { " (" (it.what_failed) ")" } }
        @match (it.verdict, it.suspects.first()) {
            (Verdict::Culprit, Some(top)) => { dt { "Culprit" } dd { (suspect(site, top)) } }
            (_, Some(_)) => {
                dt { @if it.suspects.len() == 1 { "Suspect" } @else { "Suspects" } }
                (folded(format!("suspects-{}", it.id), &it.suspects, in_sight, |it| suspect(site, it)))
            }
            (_, None) if it.retracted.is_empty() => {
                dt { "Cause" }
                dd { "landbot blames no commit. " (site.sentence(it.explanation.first().map_or("", String::as_str))) }
            }
            (_, None) => {}
        }
        @for earlier in &it.retracted {
            dt { (label(earlier.why)) }
            dd {
                (site.commit(&earlier.commit)) ". "
                @match earlier.why {
                    Retraction::Cleared => "landbot blamed it, and builds then showed that it was not the cause.",
                    Retraction::Dropped => "A force-push has since removed it from the branch.",
                    Retraction::Reconsidered => "After later builds, landbot is no longer sure that it was the cause.",
                }
            }
        }
        @if !it.ranges.is_empty() && (it.verdict != Verdict::Culprit || in_sight > IN_SIGHT) {
            dt { "Range" }
            dd {
                @for (index, range) in it.ranges.iter().enumerate() {
                    @if index > 0 { ", " }
                    (site.compare(&range.repo, &range.good, &range.bad))
                }
                span.faint { " (from the last good build to the first bad one)" }
            }
        }
        @if let Some(next) = &it.next { dt { "Next" } dd { strong { (site.sentence(next)) } } }
    }
}

pub(super) fn cause(site: &Site, it: &IncidentView) -> Markup {
    html! {
        dl.facts {
            (facts(site, it, IN_SIGHT))
            dt { "Incident" }
            dd { a href={ "incidents/" (it.id) } { (it.id) ": the log, evidence and timeline" } " " (standing(it)) }
        }
    }
}
