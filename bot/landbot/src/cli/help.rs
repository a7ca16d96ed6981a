//! `landbot --help`, with the commands grouped by who needs them.

use std::fmt::Write;

use clap::Command;
use landbot_core::command::Who;

use super::{render::BOLD, verbs};

/// Each heading, with the commands under it that are not verbs.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "With only a GitHub token",
        &["blame", "status", "replay", "diagnose", "plan"],
    ),
    ("For authors", &[]),
    ("For committers", &[]),
    ("For maintainers", &[]),
    (
        "For whoever runs the service",
        &[
            "init", "doctor", "serve", "policy", "report", "discord", "db",
        ],
    ),
    (
        "To learn landbot",
        &["demo", "sandbox", "manual", "completions"],
    ),
];

/// Its heading, and its place under that.
fn place(name: &str) -> (usize, usize) {
    if let Some(spec) = verbs::specs().find(|it| it.name == name) {
        return match spec.who {
            Who::Committers => (2, 0),
            Who::Maintainers => (3, 0),
            _ => (1, 0),
        };
    }
    let mut groups = GROUPS.iter().enumerate();
    let listed = groups
        .find_map(|(group, (_, names))| Some((group, names.iter().position(|it| *it == name)?)));
    listed.unwrap_or((GROUPS.len() - 1, usize::MAX))
}

/// clap has headings for options, and none for commands.
pub(super) fn grouped(cli: Command) -> Command {
    let mut commands: Vec<&Command> = cli.get_subcommands().collect();
    commands.sort_by_cached_key(|it| place(it.get_name()));
    let mut text = String::new();
    let mut above = None;
    for command in commands {
        let (name, group) = (command.get_name(), place(command.get_name()).0);
        if above.replace(group) != Some(group) {
            let _ = writeln!(text, "\n{BOLD}{}:{BOLD:#}", GROUPS[group].0);
        }
        let about = command.get_about().map(ToString::to_string);
        let _ = writeln!(text, "  {name:<12} {}", about.unwrap_or_default());
    }
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{text}\n\
         Those for authors, committers and maintainers comment on GitHub as you, and print the service's answer.\n\
         `landbot COMMAND --help` says more about each.\n\n\
         {BOLD}Options:{BOLD:#}\n{{options}}{{after-help}}"
    ))
}
