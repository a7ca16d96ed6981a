//! The form above a list, and the links to its other pages.

use landbot_core::record::{IncidentKind, Tally};
use maud::{Markup, html};

use crate::web::api::{Filter, Paging};

pub(super) enum Field {
    /// With what can be searched for.
    Search(&'static str),
    /// With its label.
    Author(&'static str),
    Builder,
    Grade,
    Kind,
}

pub(super) fn form(filter: &Filter, fields: &[Field]) -> Markup {
    let text = |name: &str, label: &str, value: &str, hint: &str| {
        html! {
            label.(name) {
                (label)
                input type="search" id={ "filter-" (name) } name=(name) value=(value) placeholder=(hint) maxlength="200";
            }
        }
    };
    html! {
        form.filter role="search" {
            @for field in fields {
                @match field {
                    Field::Search(hint) => (text("q", "Search", &filter.search, hint)),
                    Field::Author(label) => (text("author", label, &filter.author, "")),
                    Field::Builder => (text("builder", "Builder", &filter.builder, "")),
                    Field::Grade => label {
                        "Grade"
                        select #filter-grade name="grade" {
                            option value="" { "any" }
                            @for (grade, _) in Tally::default().grades() {
                                option value=(grade) selected[filter.grade == Some(grade)] { (grade) }
                            }
                        }
                    },
                    Field::Kind => label {
                        "Kind"
                        select #filter-kind name="kind" {
                            option value="" { "any" }
                            @for kind in [IncidentKind::Build, IncidentKind::Test, IncidentKind::Other] {
                                option value=(kind) selected[filter.kind == Some(kind)] { (kind.heading()) }
                            }
                        }
                    },
                }
            }
            span {
                button { "Search" }
                @if !filter.is_empty() { " " a href="?" { "Show all" } }
            }
        }
    }
}

/// What a list with no rows says.
pub(super) fn none<'a>(filter: &Filter, unfiltered: &'a str) -> &'a str {
    if filter.is_empty() {
        unfiltered
    } else {
        "Nothing here matches the search."
    }
}

pub(super) fn pager(filter: &Filter, Paging { page, pages }: Paging) -> Markup {
    html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                span.faint { "Page " (page) " of " (pages) }
                @if page > 1 { a rel="prev" href=(filter.link("page", page - 1)) { "Previous" } }
                @if page < pages { a rel="next" href=(filter.link("page", page + 1)) { "Next" } }
            }
        }
    }
}
