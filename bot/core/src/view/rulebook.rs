//! The rules on reverts, as the manual shows them.

use crate::revert::rules::{Awaited, Effect, Gate, RULES, Waiver};

/// The rules of one gate as a Markdown table.
pub fn table(gate: Gate) -> String {
    let rules = RULES
        .iter()
        .filter(|(of, _)| *of == gate)
        .flat_map(|(_, rules)| *rules);
    let rows = rules.map(|rule| {
        let effect = match rule.effect {
            Effect::Needless => "drops the revert",
            Effect::LeaveToPeople => "leaves it to people",
            Effect::Wait(Awaited::Time | Awaited::GitHub) => "waits",
            Effect::Wait(Awaited::Builds) => "waits for builds",
            Effect::Wait(Awaited::Checks) => "waits for the checks",
            Effect::Wait(Awaited::Rerun | Awaited::Committer) => {
                "waits, and asks a committer at once"
            }
        };
        let commands = rule.waived_by.iter().map(|waiver| match waiver {
            Waiver::Revert => "`revert`",
            Waiver::Land => "`land`",
        });
        format!(
            "| {} | {effect} | {} |\n",
            rule.when,
            Vec::from_iter(commands).join(", ")
        )
    });
    format!(
        "| When | landbot | Overruled by |\n|---|---|---|\n{}",
        String::from_iter(rows)
    )
}
