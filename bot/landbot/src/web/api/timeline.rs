//! What happened in an incident, from its builds, its history and the commands on its pull requests.

use anyhow::Result;
use landbot_core::{
    CommitRef, Time,
    command::Reception,
    model::Target,
    record::{BuildRef, Incident, Stage},
    text::count,
};
use serde::Serialize;

use crate::web::context::{PageContext, last_blamed};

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
            let text = format!(
                "`{}` started its last build without this error",
                good.builder
            );
            add(Some(good.started), Green, text, Some(good));
        }
        let others = match it.streaks.len() - 1 {
            0 => String::new(),
            others => format!(", as did {}", count(others, "other builder")),
        };
        let text = format!("`{}` failed with this error{others}", lead.builder());
        add(Some(it.opened), Red, text, Some(&lead.first));
        for named in &history.namings {
            let text = format!("landbot blamed {}", named.commit);
            add(Some(named.at), Step, text, None);
        }
        for dropped in &history.dropped {
            let text = format!(
                "landbot saw that a force-push had removed {}",
                dropped.commit
            );
            add(Some(dropped.at), Step, text, None);
        }

        let reversal = last_blamed(it).and_then(|it| self.state.reversal_of(&it));
        let [change, revert, reapply] = reversal.map_or([None; 3], |it| {
            let [revert, reapply] = [it.revert(), it.reapply()].map(|it| it.map(|it| &it.pr));
            [it.pr.as_ref(), revert, reapply]
        });
        let in_pr = revert.map(|pr| format!(" in {pr}")).unwrap_or_default();
        let text = format!("A revert was proposed{in_pr}");
        add(history.revert_opened, Step, text, None);

        let places: Vec<Target> = [change, revert, reapply]
            .into_iter()
            .flatten()
            .cloned()
            .map(Target::Pr)
            .chain(last_blamed(it).map(Target::Commit))
            .collect();
        let commands = self.store.commands_on(&places, MOST_COMMANDS).await?;
        for command in self.shown_commands(commands).await?.into_iter().rev() {
            let refused = if command.outcome == Some(Reception::Refused) {
                ", and landbot refused"
            } else {
                ""
            };
            let said = command.text.replace('`', "'");
            let text = format!("{} said `{said}` on {}{refused}", command.by, command.on);
            add(Some(command.at), Command, text, None);
        }

        let ended_as = |is_so: fn(&Stage) -> bool| reversal.filter(|it| is_so(&it.stage))?.ended;
        let dismissed = (history.revert_dismissed).or(ended_as(|it| *it == Stage::Dismissed));
        let text = format!("Someone closed the revert{in_pr} without merging it");
        add(dismissed, Step, text, None);
        let withdrawn = revert.and(ended_as(|it| matches!(it, Stage::Withdrawn { .. })));
        let text = format!("The revert{in_pr} was no longer needed");
        add(withdrawn, Step, text, None);

        let by = |commit: &Option<CommitRef>| {
            String::from_iter(commit.iter().map(|it| format!(" in {it}")))
        };
        let text = format!("The change was reverted{}", by(&history.reverted_by));
        add(history.reverted, Step, text, None);
        let is_the_revert = match &history.mended_by {
            Some(_) => history.mended_by == history.reverted_by,
            None => history.reverted.is_some(),
        };
        let text = format!("The error was probably fixed{}", by(&history.mended_by));
        add(history.mended.filter(|_| !is_the_revert), Step, text, None);
        if let Some(pass) = &it.gone {
            let text = format!("A build on `{}` no longer had the error", pass.builder);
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
            format!("The change was reapplied{}", by(&history.reapplied_by)),
            None,
        );
        add(
            it.ended,
            Green,
            "landbot closed the incident".to_owned(),
            None,
        );

        // GitHub's times are whole seconds, and within one the order above is the likelier.
        events.sort_by_key(|it| it.at.timestamp());
        Ok(events)
    }
}
