//! What happened in an incident, from its builds, its history and the commands on its pull requests.

use anyhow::Result;
use landbot_core::{
    Time,
    command::Reception,
    model::Target,
    record::{BuildRef, Incident},
    text::count,
    view::summary,
};
use serde::Serialize;

use crate::web::context::PageContext;

const MOST_COMMANDS: u32 = 40;

#[derive(Serialize)]
pub struct Event {
    pub at: Time,
    pub kind: EventKind,
    /// Plain text, with names between backticks.
    pub text: String,
    /// The build that shows it.
    pub url: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Green,
    Red,
    /// On the way from blame to reapply.
    Step,
    Command,
}

impl PageContext {
    pub(super) async fn timeline(&self, it: &Incident) -> Result<Vec<Event>> {
        use EventKind::{Command, Green, Red, Step};
        let mut events = Vec::new();
        let mut add = |at: Option<Time>, kind, text: String, build: Option<&BuildRef>| {
            let url = build.map(|it| it.url.clone());
            events.extend(at.map(|at| Event {
                at,
                kind,
                text,
                url,
            }));
        };
        let (lead, history) = (it.lead(), &it.history);
        if let Some(good) = &lead.good {
            let text = format!("`{}` started its last good build", good.builder);
            add(Some(good.started), Green, text, Some(good));
        }
        let others = match it.streaks.len() - 1 {
            0 => String::new(),
            others => format!(", as did {}", count(others, "other builder")),
        };
        let text = format!("`{}` went red{others}", lead.builder());
        add(Some(it.opened), Red, text, Some(&lead.first));
        for named in &history.namings {
            let text = format!("landbot named the culprit, `{}`", named.commit);
            add(Some(named.at), Step, text, None);
        }

        let reversal = summary::reversal(&self.state, it);
        let [change, revert, reapply] = reversal.map_or([None; 3], |it| {
            let [revert, reapply] = [it.revert(), it.reapply()].map(|it| it.map(|it| &it.pr));
            [it.pr.as_ref(), revert, reapply]
        });
        let [as_revert, as_reapply] =
            [revert, reapply].map(|pr| pr.map(|pr| format!(" in {pr}")).unwrap_or_default());
        add(
            history.revert_opened,
            Step,
            format!("A revert was proposed{as_revert}"),
            None,
        );

        let places: Vec<Target> = [change, revert, reapply]
            .into_iter()
            .flatten()
            .cloned()
            .map(Target::Pr)
            .chain(it.culprit().map(Target::Commit))
            .collect();
        let commands = self.store.commands_on(&places, MOST_COMMANDS).await?;
        for command in self.shown_commands(commands).await? {
            let refused = if command.outcome == Some(Reception::Refused) {
                ", and was refused"
            } else {
                ""
            };
            let said = command.text.replace('`', "'");
            let text = format!("{} said `{said}` on {}{refused}", command.by, command.on);
            add(Some(command.at), Command, text, None);
        }

        add(
            history.reverted,
            Step,
            "The change was reverted".to_owned(),
            None,
        );
        let fixed = history.mended.filter(|_| history.reverted.is_none());
        add(
            fixed,
            Step,
            "A change that mended it landed".to_owned(),
            None,
        );
        if let Some(pass) = &it.gone {
            let text = format!("`{}` got past the error", pass.builder);
            add(
                history.recovered.or(Some(pass.started)),
                Green,
                text,
                Some(pass),
            );
        }
        add(
            history.reapplied,
            Step,
            format!("The change was reapplied{as_reapply}"),
            None,
        );
        add(it.ended, Green, "The incident ended".to_owned(), None);

        // GitHub's times are whole seconds, and within one the order above is the likelier.
        events.sort_by_key(|it| it.at.timestamp());
        Ok(events)
    }
}
