//! A queued plan.

use landbot_core::{
    Span,
    record::{SoakState, Step, StepState},
    text::{list, one_line},
};
use maud::{Markup, html};

use super::{
    graph,
    parts::{Site, Tone, badge},
};
use crate::web::api::{LandingView, is_left_out, other_problems, standing_in_queue};

pub(super) const NONE: &str =
    "Nothing is queued. To queue a pull request, comment `/landbot land` on it.";

pub(super) fn plan(site: &Site, it: &LandingView) -> Markup {
    let (plan, place) = (&it.plan, |pr| {
        it.plan.steps.iter().position(|step| step.pr() == pr)
    });
    let after: Vec<Vec<usize>> = (plan.steps.iter())
        .map(|step| {
            step.after
                .iter()
                .filter_map(|it| place(it.pr.clone()))
                .collect()
        })
        .collect();
    let rows = graph::lay_out(&after);
    html! {
        p.faint {
            @if it.queued_by.is_empty() { "Queued by landbot, as the policy allows" } @else { "Queued by " (list(&it.queued_by)) }
        }
        ol.plan {
            @for (index, step) in plan.steps.iter().enumerate() {
                @let (word, tone) = standing_in_queue(step);
                li.(tone.class()) {
                    (graph::draw(&rows, index))
                    div.tight {
                        p { (site.pr(&step.pr())) " " (badge(tone, word)) " " (one_line(&step.title)) }
                        (notes(site, &format!("{}-{index}", it.pr), step))
                    }
                }
            }
        }
        @for problem in other_problems(plan) {
            p { (badge(Tone::Red, "problem")) " " (site.sentence(problem)) }
        }
    }
}

fn notes(site: &Site, id: &str, step: &Step) -> Markup {
    let soak = step
        .soak
        .as_ref()
        .filter(|it| step.state == StepState::Landed && it.state != SoakState::Passed);
    let estimate = step
        .estimate_seconds
        .filter(|seconds| *seconds > 0 && step.queued);
    html! {
        @if is_left_out(step) {
            p { "landbot does not merge this one until it is queued. A committer can comment " code { "/landbot land" } " on it." }
        }
        @for wait in &step.waits { p.faint { (site.sentence(&wait.text)) } }
        @if let Some(soak) = soak { p.faint { "Its soak " (site.sentence(&soak.text)) } }
        @if let Some(seconds) = estimate { p.faint { "Can land in about " (Span::seconds(seconds).rough()) ", if nothing else holds it up" } }
        @if !step.after.is_empty() {
            details id=(id) {
                summary { "Why this order" }
                ul.points {
                    @for after in &step.after { li { "After " (site.pr(&after.pr)) ": " (site.sentence(&after.why)) } }
                }
            }
        }
    }
}
