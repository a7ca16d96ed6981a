//! The failing lines of a log, beside the lines of the change that may have caused them.

use landbot_core::text::{count, one_line};
use maud::{Markup, html};

use super::parts::{Site, link};
use crate::{store::SuspectDiff, web::api::IncidentDetail};

pub(super) fn side_by_side(site: &Site, detail: &IncidentDetail) -> Markup {
    html! {
        .sides {
            .tight { (log(detail)) }
            @if let [first, others @ ..] = &detail.diffs[..] {
                .tight #change {
                    (change(site, first))
                    @if !others.is_empty() {
                        details #other-changes {
                            summary { "The " (if others.len() == 1 { "change of the next suspect" } else { "changes of the next suspects" }) }
                            .tight { @for it in others { (change(site, it)) } }
                        }
                    }
                }
            }
        }
    }
}

fn log(detail: &IncidentDetail) -> Markup {
    let it = &detail.incident;
    let message = one_line(&it.message);
    let command = it.tests.first().map(|it| &it.command);
    html! {
        h3 {
            "The log"
            @if let Some(build) = it.builds.first().filter(|_| it.builds.len() == 1) { " of " (link(&build.builder, &build.url)) }
        }
        pre.lines #excerpt tabindex="0" role="region" aria-label="The log" {
            @for line in &detail.excerpt { span.wrapped[line.contains(&message)].named[line.contains(&message)] { (line) "\n" } }
            @if detail.excerpt.is_empty() { span.wrapped { (message) } }
        }
        @if let Some(command) = command.filter(|it| !it.is_empty()) {
            p { "To run the test: " code #command { (command) } }
        }
        @if !detail.other_errors.is_empty() && it.tests.is_empty() {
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

fn change(site: &Site, diff: &SuspectDiff) -> Markup {
    html! {
        h3 { "From the diff of " (site.commit(&diff.commit)) }
        @for hunk in &diff.hunks {
            pre.lines tabindex="0" role="region" aria-label={ "Changes to " (hunk.path) } {
                span.faint.wrapped { (hunk.path) "\n" }
                @for line in &hunk.lines {
                    @let number = String::from_iter(line.number.map(|it| it.to_string()));
                    span.green[line.sign == '+'].red[line.sign == '-'].named[line.is_named].wrapped[line.is_named] {
                        span.faint { (format!("{number:>4} ")) } (line.sign) " " (line.text) "\n"
                    }
                }
            }
        }
    }
}
