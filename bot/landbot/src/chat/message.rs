//! What an incident's message says, and its buttons.

use landbot_core::{
    Time,
    record::Incident,
    text::{link, prose},
    view::{
        actions::{OfferedAction, actions},
        incident as words,
        summary::{self, Phase},
    },
    world::State,
};

use super::{
    client::{Button, Message},
    markdown::{Text, render},
};
use crate::{config::Config, web::Visibility};

const LONGEST_BUTTON_ID: usize = 100;

/// The action of a pressed button. Buttons stay in the channel across releases, so these forms must stay readable.
pub fn action_of(custom_id: &str) -> Option<OfferedAction> {
    match Vec::from_iter(custom_id.split(' '))[..] {
        ["hold", pr] => Some(OfferedAction::Hold(pr.parse().ok()?)),
        ["land", pr, head] => Some(OfferedAction::Land(pr.parse().ok()?, head.parse().ok()?)),
        _ => None,
    }
}

fn button(action: &OfferedAction) -> Option<Button> {
    let (label, custom_id) = match action {
        OfferedAction::Hold(pr) => ("Hold the revert".to_owned(), format!("hold {pr}")),
        OfferedAction::Land(pr, head) => (
            format!("Land revert #{}", pr.number),
            format!("land {pr} {head}"),
        ),
    };
    (custom_id.len() <= LONGEST_BUTTON_ID).then_some(Button { label, custom_id })
}

/// By this a message is found again when the answer to its posting was lost.
pub fn footer(incident: &Incident) -> String {
    format!("Incident {}", incident.id)
}

/// What replaces the message of an incident that may no longer be shown.
pub fn withdrawn(incident: &Incident, config: &Config) -> Message {
    let text = Text {
        footer: Some(&footer(incident)),
        ..Text::of("This incident involves a private repository, so it is no longer shown here.")
    };
    Message::of(render(&text, &config.github.git_url))
}

/// `None` if it involves a repository that may not be shown.
pub fn of(
    state: &State,
    incident: &Incident,
    now: Time,
    visibility: &Visibility,
    config: &Config,
) -> Option<Message> {
    let headline = match summary::phase(state, incident) {
        Phase::Red => "🔴 **Red:**",
        Phase::Reverted => "🟡 **Reverted:**",
        Phase::Reapplied => "🟢 **Reapplied:**",
        Phase::Over => "🟢 **Over:**",
    };
    let pr = summary::reversal(state, incident).and_then(|it| it.pr.as_ref());
    let culprit = match (pr, incident.culprit()) {
        (Some(pr), _) => format!(", from {pr}"),
        (None, Some(commit)) => format!(", from {commit}"),
        (None, None) => String::new(),
    };
    let page = config.web.incident_url(&incident.id);
    let evidence = page.as_ref().map(|page| format!(" [Evidence](<{page}>)"));
    // The error comes last, since it is what may have to be cut.
    let body = format!(
        "{headline} {} failure on {}{culprit}.{}\n\n**Next:** {}\n\n{}",
        incident.error.class,
        words::builders(incident),
        evidence.unwrap_or_default(),
        prose(&summary::next(state, incident, now)),
        words::error(incident),
    );
    if !visibility.shows_incident(incident) || !visibility.shows_text(&body) {
        return None;
    }
    let build = &incident.lead().first;
    let rest = match (page, pr) {
        (Some(page), _) => format!("[The status page](<{page}>) has the rest."),
        (None, Some(pr)) => format!("The rest is on {pr}."),
        (None, None) => format!(
            "The rest is in the log of {}.",
            link(&build.builder, &build.url)
        ),
    };
    let text = Text {
        body: &body,
        rest: &rest,
        footer: Some(&footer(incident)),
    };
    Some(Message {
        content: render(&text, &config.github.git_url),
        buttons: actions(state, incident).iter().filter_map(button).collect(),
    })
}
