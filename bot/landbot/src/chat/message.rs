//! What an incident's message says, and its buttons.

use landbot_core::{
    PrRef, Sha, Time,
    record::{Incident, Stage},
    text::{link, prose},
    view::{
        incident as words,
        summary::{self, Phase},
    },
    world::State,
};

use super::{
    client::{Button, Message},
    markdown::{Text, render},
};
use crate::{config::Config, web::Shown};

const LONGEST_BUTTON_ID: usize = 100;

/// What a button asks for. All of it is in the button, so a press means what its presser saw.
pub enum Press {
    Hold(PrRef),
    Land(PrRef, Sha),
}

impl Press {
    /// Buttons stay in the channel across releases, so these forms must stay readable.
    pub fn read(custom_id: &str) -> Option<Self> {
        match Vec::from_iter(custom_id.split(' '))[..] {
            ["hold", pr] => Some(Self::Hold(pr.parse().ok()?)),
            ["land", pr, head] => Some(Self::Land(pr.parse().ok()?, head.parse().ok()?)),
            _ => None,
        }
    }

    fn button(&self) -> Option<Button> {
        let (label, custom_id) = match self {
            Self::Hold(pr) => ("Hold the revert".to_owned(), format!("hold {pr}")),
            Self::Land(pr, head) => (
                format!("Land revert #{}", pr.number),
                format!("land {pr} {head}"),
            ),
        };
        (custom_id.len() <= LONGEST_BUTTON_ID).then_some(Button { label, custom_id })
    }
}

fn presses(state: &State, incident: &Incident) -> Vec<Press> {
    let Some(it) = summary::reversal(state, incident).filter(|it| it.stage == Stage::Proposed)
    else {
        return Vec::new();
    };
    let revert = it.revert();
    // An author without write access may hold only their own change.
    let held = it.pr.as_ref().or(revert.map(|revert| &revert.pr));
    // What anyone else has pushed needs to be looked at on GitHub.
    let landed = revert.filter(|it| {
        it.pushed.as_ref() == Some(&it.head)
            && state.queued(&it.pr).is_none_or(|pin| pin.asker().is_none())
    });
    let land = landed.map(|it| Press::Land(it.pr.clone(), it.head.clone()));
    held.cloned()
        .map(Press::Hold)
        .into_iter()
        .chain(land)
        .collect()
}

/// By this a message is found again when the answer to its posting was lost.
pub fn footer(incident: &Incident) -> String {
    format!("Incident {}", incident.id)
}

/// `None` if it involves a repository that may not be shown.
pub fn of(
    state: &State,
    incident: &Incident,
    now: Time,
    shown: &Shown,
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
    if !shown.incident(incident) || !shown.text(&body) {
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
        buttons: presses(state, incident)
            .iter()
            .filter_map(Press::button)
            .collect(),
    })
}
