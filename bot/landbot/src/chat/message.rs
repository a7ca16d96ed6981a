//! What an incident's message says, and its buttons.

use landbot_core::{
    CommitRef, Time,
    record::Incident,
    text::{code, link, list, paragraphs, prose},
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
const MOST_SUSPECTS: usize = 2;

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

/// The culprit, or else the likeliest suspects, each with its title and author.
fn blamed(incident: &Incident) -> String {
    let describe = |commit: &CommitRef| match incident.history.summary_of(commit) {
        Some(it) => format!("{commit} {} by {}", code(&it.title), code(&it.author)),
        None => commit.to_string(),
    };
    if let Some(culprit) = summary::culprit(incident) {
        return format!("**Culprit:** {}", describe(&culprit));
    }
    let mut suspects = incident.suspects();
    suspects.retain(|it| !incident.history.has_cleared(it));
    let mut named = Vec::from_iter(suspects.iter().take(MOST_SUSPECTS).map(describe));
    if suspects.len() > MOST_SUSPECTS {
        named.push(format!("{} more", suspects.len() - MOST_SUSPECTS));
    }
    match suspects.len() {
        0 => String::new(),
        1 => format!("**Suspect:** {}", list(named)),
        _ => format!("**Suspects:** {}", list(named)),
    }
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
        Phase::Over if incident.gone.is_some() => "🟢 **Error gone:**",
        Phase::Over => "⚪ **No longer followed:**",
    };
    let pr = summary::reversal(state, incident).and_then(|it| it.pr.as_ref());
    let page = config.web.incident_url(&incident.id);
    let evidence = page
        .as_ref()
        .map(|page| format!(" [See the evidence](<{page}>)"));
    // The error comes last, since it is what may have to be cut.
    let body = paragraphs([
        format!(
            "{headline} {} on {}.{}",
            summary::what_failed(incident),
            words::builders(incident),
            evidence.unwrap_or_default(),
        ),
        blamed(incident),
        format!("**Next:** {}", prose(&summary::next(state, incident, now))),
        words::error(incident),
    ]);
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
