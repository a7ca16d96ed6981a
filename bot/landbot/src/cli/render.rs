//! A plan for people: as a table for a terminal, or as Markdown.

use anstyle::{AnsiColor, Style};
use landbot_core::{
    Span, Time,
    model::{Check, CheckState},
    record::{BuilderReport, BuilderState, Plan, Step, StepState},
    text::{code, count, link, list, one_line, prose},
};

use crate::web::api::{Tone, other_problems, standing};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();

/// A terminal's link. It goes with the colours wherever those are left out.
pub(super) fn hyperlink(text: &str, url: &str) -> String {
    format!("\x1b]8;;{}\x1b\\{text}\x1b]8;;\x1b\\", one_line(url))
}

fn styled((word, tone): (&'static str, Tone)) -> (&'static str, Style) {
    let style = match tone {
        Tone::Green => GREEN,
        Tone::Red => RED,
        Tone::Amber => YELLOW,
        Tone::Grey => DIM,
    };
    (word, style)
}

fn check(check: &Check, now: Time) -> String {
    let age = check
        .finished
        .map(|at| format!(" {} ago", Span::between(at, now).rough()))
        .unwrap_or_default();
    let state = match check.state {
        CheckState::Passed => "passed",
        CheckState::Running => "is running",
        CheckState::Failed => "failed",
    };
    format!("`{}` {state}{age}", check.name)
}

/// What there is to say of a step, as labels and plain text.
fn rows(step: &Step, now: Time) -> Vec<(&'static str, String)> {
    let mut rows: Vec<(&str, String)> = step
        .replaces
        .iter()
        .map(|pr| ("replaces", format!("{pr}, which was reverted")))
        .collect();
    rows.extend(
        step.after
            .iter()
            .map(|after| ("after", format!("{}: {}", after.pr, after.why))),
    );
    if step.state == StepState::Open {
        let approvals = match (step.is_revert, step.approvals.is_empty()) {
            (true, _) => "no approval is needed if its diff is exactly a revert".to_owned(),
            (false, true) => "no approval".to_owned(),
            (false, false) => format!("approved by {}", list(&step.approvals)),
        };
        let conflicts = step
            .conflicts
            .map(|conflicts| {
                if conflicts {
                    ", conflicts"
                } else {
                    ", no conflicts"
                }
            })
            .unwrap_or_default();
        rows.push((
            "review",
            format!(
                "{approvals}, {}{conflicts}",
                count(step.unresolved_threads, "open thread")
            ),
        ));
        rows.extend(step.checks.iter().map(|it| ("checks", check(it, now))));
    }
    rows.extend(step.waits.iter().map(|wait| ("waits", wait.text.clone())));
    rows.extend(
        step.estimate_seconds
            .filter(|seconds| *seconds > 0)
            .map(|seconds| {
                (
                    "estimate",
                    format!("can land in about {}", Span::seconds(seconds).rough()),
                )
            }),
    );
    rows.extend(step.soak.iter().map(|soak| ("soak", soak.text.clone())));
    rows
}

fn builder(it: &BuilderReport) -> (&'static str, Style, String) {
    let lag = it.lag.map(|lag| {
        if lag == 0 {
            "up to date".to_owned()
        } else {
            format!("{} behind", count(lag, "commit"))
        }
    });
    let usual = it
        .usual_seconds
        .map(|seconds| format!("takes about {}", Span::seconds(seconds.max(1)).rough()));
    let notes = lag
        .into_iter()
        .chain(usual)
        .chain(it.soaked.then(|| "soaked".to_owned()))
        .collect::<Vec<_>>()
        .join(", ");
    match it.state {
        BuilderState::Green => ("green", GREEN, notes),
        BuilderState::Red => ("red", RED, notes),
        BuilderState::Unknown => ("unknown", YELLOW, notes),
    }
}

fn builders(step: &Step) -> impl Iterator<Item = &BuilderReport> {
    step.soak.iter().flat_map(|soak| &soak.builders)
}

/// `standing` gives the word for each step.
pub(super) fn table(plan: &Plan, standing: fn(&Step) -> (&'static str, Tone), now: Time) -> String {
    let width = plan
        .steps
        .iter()
        .map(|step| step.pr().to_string().len())
        .max()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for (index, step) in plan.steps.iter().enumerate() {
        let ((word, style), name) = (styled(standing(step)), step.pr().to_string());
        let (pad, queued) = (
            " ".repeat(width - name.len()),
            if step.queued { " (queued)" } else { "" },
        );
        lines.push(format!(
            "{} {BOLD}{}{BOLD:#}{pad}  {style}{word}{style:#}{queued}  {}",
            index + 1,
            hyperlink(&name, &step.url),
            one_line(&step.title)
        ));
        let mut above = "";
        for (label, text) in rows(step, now) {
            let style = if label == "waits" { YELLOW } else { DIM };
            lines.push(format!(
                "    {style}{:<8}{style:#} {}",
                if label == above { "" } else { label },
                text.split(char::is_control).collect::<String>()
            ));
            above = label;
        }
        let width = builders(step).map(|it| it.name.len()).max().unwrap_or(0);
        for it in builders(step) {
            let ((word, style, notes), name) =
                (builder(it), format!("{:<width$}", one_line(&it.name)));
            let name = it
                .url
                .as_ref()
                .map_or(name.clone(), |url| hyperlink(&name, url));
            let notes = if notes.is_empty() {
                notes
            } else {
                format!("{}  {DIM}{notes}{DIM:#}", " ".repeat(5 - word.len().min(5)))
            };
            lines.push(format!(
                "             {name}  {style}{word}{style:#}{notes}"
            ));
        }
    }
    lines.extend(
        other_problems(plan).map(|text| format!("{RED}problem{RED:#}  {}", one_line(text))),
    );
    lines.extend(plan.guesses.iter().map(|guess| {
        let name = hyperlink(&guess.repo.pr(guess.number).to_string(), &guess.url);
        format!(
            "{DIM}related{DIM:#}  {name}  {} {DIM}(not in the plan, though {}){DIM:#}",
            one_line(&guess.title),
            guess.why
        )
    }));
    lines.join("\n")
}

/// Titles stay out of the graph, where they could not be made harmless.
fn mermaid(plan: &Plan) -> String {
    let mut lines = vec!["```mermaid".to_owned(), "flowchart LR".to_owned()];
    for (index, step) in plan.steps.iter().enumerate() {
        lines.push(format!(
            "  s{index}[\"{}#35;{}<br>{}\"]",
            step.repo,
            step.number,
            standing(step).0
        ));
        for earlier in step
            .after
            .iter()
            .filter_map(|after| plan.steps.iter().position(|other| other.pr() == after.pr))
        {
            let label = plan.steps[earlier]
                .soak
                .as_ref()
                .map(|soak| format!("|soak on {}|", count(soak.builders.len(), "builder")));
            lines.push(format!(
                "  s{earlier} -->{} s{index}",
                label.unwrap_or_default()
            ));
        }
    }
    lines.join("\n") + "\n```"
}

pub(super) fn markdown(plan: &Plan, now: Time) -> String {
    let mut lines = vec![mermaid(plan), String::new()];
    for (index, step) in plan.steps.iter().enumerate() {
        lines.push(format!(
            "{}. {} {}: **{}**",
            index + 1,
            link(&step.pr().to_string(), &step.url),
            code(&step.title),
            standing(step).0
        ));
        lines.extend(
            rows(step, now)
                .iter()
                .map(|(label, text)| format!("    - {label}: {}", prose(text))),
        );
        lines.extend(builders(step).map(|it| {
            let (word, _, notes) = builder(it);
            format!(
                "        - {}: {word}, {notes}",
                link(&it.name, it.url.as_deref().unwrap_or_default())
            )
            .trim_end_matches([' ', ','])
            .to_owned()
        }));
    }
    lines.extend(other_problems(plan).map(|text| format!("\nProblem: {}", prose(text))));
    lines.extend(plan.guesses.iter().map(|it| {
        format!(
            "\nRelated: {} {} (not in the plan, though {})",
            link(&it.repo.pr(it.number).to_string(), &it.url),
            code(&it.title),
            it.why
        )
    }));
    lines.join("\n")
}
