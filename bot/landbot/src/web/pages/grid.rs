//! Builders against commits.

use landbot_core::model::Colour;
use maud::{Markup, html};

use super::parts::{Site, Tone, badge, link, prose, web_address};
use crate::web::api::{CellView, CommitView, Grid, Health};

impl From<Health> for Tone {
    fn from(health: Health) -> Self {
        match health {
            Health::Green => Self::Green,
            Health::Red => Self::Red,
            Health::Unknown | Health::Muted => Self::Grey,
        }
    }
}

pub(super) const NONE: &str =
    "landbot knows of no builder. A policy names them under `[[builders]]`.";

/// The newest `columns` commits of each grid.
pub(super) fn tables(site: &Site, grids: &[Grid], columns: usize, none: &str) -> Markup {
    html! {
        @for grid in grids { (table(site, grid, columns)) }
        @if grids.is_empty() { p.faint { (prose(none)) } }
    }
}

fn table(site: &Site, grid: &Grid, columns: usize) -> Markup {
    html! {
        .tight {
            table.grid {
                caption.unseen { "Builds of " (grid.repo) ", the newest commit first" }
                thead {
                    tr {
                        th scope="col" { (grid.repo) }
                        th scope="col" { "Latest" }
                        @for commit in grid.commits.iter().take(columns) {
                            th.cell scope="col" {
                                a href=[web_address(&site.commit_url(&grid.repo.commit(&commit.sha)))] title=(tooltip(commit)) {
                                    (commit.sha.as_str()[..7])
                                }
                            }
                        }
                    }
                }
                tbody {
                    @for builder in &grid.builders {
                        tr {
                            th scope="row" { (link(&builder.name, builder.furthest.as_ref().map_or("", |it| &it.url))) }
                            td {
                                (badge(builder.state.into(), &builder.state.to_string()))
                                @if let Some(build) = &builder.furthest { " " small { (site.ago(build.finished)) } }
                            }
                            @for build in builder.builds.iter().take(columns) {
                                @if let Some(build) = build { (cell(build)) } @else { td.cell {} }
                            }
                        }
                    }
                }
            }
            details id={ "commits-" (grid.repo) } {
                summary { "The commits, newest first" }
                ul.points { @for it in grid.commits.iter().take(columns) { li { (site.commit(&grid.repo.commit(&it.sha))) } } }
            }
        }
    }
}

fn tooltip(commit: &CommitView) -> String {
    let author = commit.author.iter().map(|it| format!(" by {it}"));
    commit.title.iter().cloned().chain(author).collect()
}

fn cell(build: &CellView) -> Markup {
    let (tone, word) = match build.colour {
        Colour::Green => (Tone::Green, "green"),
        Colour::Red => (Tone::Red, "red"),
        Colour::Grey => (Tone::Grey, "no result"),
    };
    html! {
        td.cell.(tone.class()) { a href=[web_address(&build.url)] aria-label=(word) { (tone.sign()) } }
    }
}

pub(super) fn legend() -> Markup {
    html! { "✓ green, ✕ red, ? no result, · not built. The newest commit is on the left." }
}
