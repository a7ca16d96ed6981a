//! The record as one page that needs no other file.

use landbot_core::{Span, record::Grade};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Entry, Report, plots, words::length};
use crate::web::{
    api::Tone,
    pages::{
        STYLE,
        parts::{Site, grade_table, link, prose},
    },
};

pub(super) fn tone(grade: Grade) -> &'static str {
    Tone::from(grade).class()
}

impl Report {
    pub fn html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "landbot: " (self.title()) }
                    style { (PreEscaped(STYLE)) (PreEscaped(include_str!("plots.css"))) }
                }
                body {
                    main {
                        div.tight { h1 { (self.title()) } p.faint { (prose(&self.summary())) } }
                        @for gap in &self.gaps { p.banner.amber { (gap) } }
                        div.columns { (self.grades_card()) (self.hours_card()) }
                        @if let Some(plot) = plots::time_red(self) {
                            section.card {
                                header {
                                    h2 { "The longest breakages that have a grade" }
                                    small { "The pale part is what a prompt revert would have saved" }
                                }
                                div { (plot) }
                            }
                        }
                        @for grade in Self::WORST_FIRST { (self.incidents_card(grade)) }
                    }
                }
            }
        };
        page.into_string()
    }

    fn grades_card(&self) -> Markup {
        html! {
            section.card {
                header { h2 { "Grades" } }
                div.tight {
                    (grade_table(self.parts().map(|(kind, part)| (kind, &part.tally)), None))
                    small { (Self::LEGEND) }
                }
                @if !self.incidents.is_empty() && self.period.from + Span::DAY < self.period.until { div { (plots::grades_by_day(self)) } }
            }
        }
    }

    fn hours_card(&self) -> Markup {
        html! {
            section.card {
                header { h2 { "Hours of red" } }
                ul.rows {
                    @for figure in self.figures() {
                        li {
                            div.spread { h3 { (figure.name) } strong { (figure.value) } }
                            small { (prose(&figure.method)) }
                        }
                    }
                    li {
                        @for (kind, part) in self.parts() {
                            p.spread { span { "Red from " (kind.heading().to_lowercase()) } strong { (length(part.hours_red)) } }
                        }
                    }
                }
            }
        }
    }

    fn incidents_card(&self, grade: Grade) -> Markup {
        let incidents: Vec<&Entry> = self.graded(grade).collect();
        let site = |it: &Entry| Site::new(&self.site, self.period.until, it.commits.clone());
        html! {
            @if !incidents.is_empty() {
                details.card open[grade != Grade::Unknown] {
                    summary { span class={ "badge " (tone(grade)) } { (incidents.len()) " " (grade) } }
                    ul.rows { @for it in incidents { (incident(&site(it), it)) } }
                }
            }
        }
    }
}

fn incident(site: &Site, it: &Entry) -> Markup {
    html! {
        li.tight {
            p { strong { (link(&it.id, &it.url)) } " " (it.what_failed) ": " code { (it.message) } }
            @for culprit in &it.culprits {
                p { "Blamed " (site.commit(&culprit.commit)) }
            }
            p { (site.sentence(&it.why)) }
            small { (it.course()) }
        }
    }
}
