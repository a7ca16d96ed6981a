//! The record as one page that needs no other file.

use landbot_core::record::Grade;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Entry, Report, plots};
use crate::web::pages::{
    STYLE,
    parts::{link, prose},
};

pub(super) fn tone(grade: Grade) -> &'static str {
    match grade {
        Grade::Right => "green",
        Grade::Wrong => "red",
        Grade::Missed => "amber",
        Grade::Unknown => "grey",
    }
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
                        div.tight { h1 { (self.title()) } p.faint { (self.summary()) } }
                        @for gap in &self.gaps { p.banner.amber { (gap) } }
                        div.columns { (self.grades_card()) (self.hours_card()) }
                        @if let Some(plot) = plots::time_red(self) {
                            section.card {
                                header {
                                    h2 { "The longest breakages with a grade" }
                                    small { "Pale: after a right revert was due" }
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
                dl.figures {
                    @for (grade, number) in self.grades() {
                        div { dt { span class={ "badge " (tone(grade)) } { (grade) } } dd { (number) } }
                    }
                }
                div { (plots::grades_by_day(self)) }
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
                            small { (figure.method) }
                        }
                    }
                }
            }
        }
    }

    fn incidents_card(&self, grade: Grade) -> Markup {
        let incidents: Vec<&Entry> = self.graded(grade).collect();
        html! {
            @if !incidents.is_empty() {
                details.card open[grade != Grade::Unknown] {
                    summary { span class={ "badge " (tone(grade)) } { (incidents.len()) " " (grade) } }
                    ul.rows { @for it in incidents { (incident(it)) } }
                }
            }
        }
    }
}

fn incident(it: &Entry) -> Markup {
    html! {
        li.tight {
            p { strong { (link(&it.id, &it.url)) } " " code { (it.message) } }
            @for culprit in &it.culprits {
                p { "Named " (link(&culprit.commit.to_string(), &culprit.url)) " " (culprit.title.as_deref().unwrap_or_default()) }
            }
            p { (prose(&it.why)) }
            small { (it.course()) }
        }
    }
}
