//! The top of the front page: whether each branch is green, and if not, why.

use landbot_core::{
    Span,
    policy::Mode,
    text::{count, list},
    view::summary::Phase,
};
use maud::{Markup, html};

use super::{
    incident,
    parts::{Site, Tone, moment, prose},
};
use crate::web::api::{BranchView, Health, IncidentView, Status};

/// How many incidents are shown in full, and how many more as a line each.
const IN_FULL: usize = 2;
const IN_BRIEF: usize = 3;

/// A tab says how things stand without being opened.
pub(super) fn title(status: &Status) -> String {
    let Some(it) = status.branches.first() else {
        return "Unknown".to_owned();
    };
    let sign = Tone::from(it.state).sign();
    format!("{sign} {} is {}", it.branch, it.state)
}

pub(super) fn all(site: &Site, status: &Status) -> Markup {
    html! {
        @for it in &status.branches { (branch(site, status, it)) }
        @if status.branches.is_empty() {
            p.banner.grey {
                strong { "Unknown. " }
                (prose("This page shows a repository only once GitHub has said that it is public, and GitHub has not \
                    said so of any. If it is private, whoever runs landbot can add it to `show_private`, under `[web]`. \
                    If it is public, `landbot doctor` checks its name and that the App is installed on it."))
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
    let counts = Vec::from_iter(counts.map(|(state, count)| format!("{count} {state}")));
    let causes: Vec<&IncidentView> = (it.incidents.iter())
        .filter_map(|id| status.incidents.iter().find(|it| it.id == *id))
        .collect();
    let live = causes
        .iter()
        .filter(|it| it.phase == Some(Phase::Red))
        .count();
    let (in_full, rest) = causes.split_at(live.clamp(1, IN_FULL).min(causes.len()));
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
                        @if let Some(doubt) = &it.doubt {
                            strong { @if it.state == Health::Red { "More may be broken: " } @else { "The reason: " } (prose(doubt)) ". " }
                        }
                        @if !counts.is_empty() { a href="builders" { "Builders" } ": " (list(&counts)) ". " }
                        @if it.unbuilt > 0 && it.state == Health::Green {
                            "None has yet built the last "
                            @if it.unbuilt == 1 { "commit" } @else { (count(it.unbuilt, "commit")) } ". "
                        }
                        @if !it.uses.is_empty() { "They also build " (list(&it.uses)) ". " }
                        @if it.mode == Some(Mode::Observe) { "landbot only observes breakages here, and reverts nothing unless asked." }
                    }
                }
            }
            @for cause in in_full { (incident::cause(site, cause)) }
            @for cause in rest.iter().take(IN_BRIEF) { .tight { (incident::row(site, cause)) } }
            @if rest.len() > IN_BRIEF {
                p { a href="incidents" { (count(rest.len() - IN_BRIEF, "more incident")) } }
            }
            @if !it.unexplained.is_empty() {
                p {
                    "Red, and landbot has no error to show: " (incident::some_builders(&it.unexplained)) ". "
                    span.faint { "Each link leads to the build's log. Perhaps only flaky tests failed, or the log could not be read." }
                }
            }
            @if !counts.is_empty() { (last_green(site, it)) }
        }
    }
}

fn last_green(site: &Site, branch: &BranchView) -> Markup {
    html! {
        dl.facts.last-green {
            dt { "Last green" }
            @if let Some(it) = &branch.last_green {
                @let summary = &it.commit.summary;
                dd {
                    (site.described(&summary.commit, Some(summary)))
                    span.faint { ". It passed on every builder " (site.ago(it.commit.finished)) ", and is " (it.place()) "." }
                }
            } @else {
                dd.faint { "No recent commit is known to have passed on every builder." }
            }
        }
    }
}
