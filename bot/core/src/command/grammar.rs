//! The table of commands, and how to find one in a comment.

use super::{
    arguments::{self, bare},
    suggestions,
};
use crate::{
    model::{CommitSpec, PrSpec, Span},
    text::{code, own_words},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Plan,
    Status,
    Why,
    Help,
    Land {
        with: Vec<PrSpec>,
        after: Vec<PrSpec>,
    },
    Cancel,
    Hold {
        span: Span,
        reason: String,
    },
    Release,
    Fixing {
        fix: Option<PrSpec>,
    },
    NotMe {
        reason: String,
    },
    Revert {
        /// With none, the change that the command is on.
        commits: Vec<CommitSpec>,
        reason: String,
    },
    Reapply {
        unchanged: bool,
    },
    /// Says whether a pull request is the reapply of this one.
    StateReapply {
        reapply: PrSpec,
        is_it: bool,
    },
    Retry {
        /// With none, the only one that it can be.
        incident: Option<String>,
    },
    Bisect {
        incident: Option<String>,
    },
    SkipSoak {
        reason: String,
    },
    Mute {
        builder: String,
        span: Span,
        reason: String,
    },
    Pause {
        reason: String,
    },
    Resume,
}

/// Why a line that addresses landbot is no command, as Markdown.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable(pub String);

/// One command, as `help`, the manual and the chat's menu show it.
pub struct Spec {
    pub name: &'static str,
    pub arguments: &'static str,
    pub does: &'static str,
    pub about: About,
    pub who: Who,
    pub(super) impact: Impact,
    read: fn(&[&str]) -> Result<Command, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum About {
    Pull,
    Repo,
    Either,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Impact {
    Nothing,
    /// It only keeps landbot from doing something, so no limit on commands refuses it.
    Stops,
    Changes,
}

/// Who may give a command. A committer is anyone with write access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    Anyone,
    Author,
    AuthorOnce,
    Holder,
    Committers,
    Maintainers,
}

pub static COMMANDS: [Spec; 18] = [
    Spec {
        name: "plan",
        arguments: "",
        does: "show what lands first, and what each step waits for",
        about: About::Pull,
        who: Who::Anyone,
        impact: Impact::Nothing,
        read: |words| bare(words, Command::Plan),
    },
    Spec {
        name: "status",
        arguments: "",
        does: "show what is red, queued, paused and muted",
        about: About::Repo,
        who: Who::Anyone,
        impact: Impact::Nothing,
        read: |words| bare(words, Command::Status),
    },
    Spec {
        name: "why",
        arguments: "",
        does: "show the evidence for a blame, or the reason for a wait",
        about: About::Either,
        who: Who::Anyone,
        impact: Impact::Nothing,
        read: |_| Ok(Command::Why),
    },
    Spec {
        name: "help",
        arguments: "",
        does: "list these commands",
        about: About::Repo,
        who: Who::Anyone,
        impact: Impact::Nothing,
        read: |_| Ok(Command::Help),
    },
    Spec {
        name: "land",
        arguments: "[with PR…] [after PR…]",
        does: "queue this pull request and those named by `Depends-On:` or `with`; wait for those named `after`",
        about: About::Pull,
        who: Who::Committers,
        impact: Impact::Changes,
        read: arguments::land,
    },
    Spec {
        name: "cancel",
        arguments: "",
        does: "take it out of the queue",
        about: About::Pull,
        who: Who::Author,
        impact: Impact::Stops,
        read: |words| bare(words, Command::Cancel),
    },
    Spec {
        name: "hold",
        arguments: "[2h] [reason]",
        does: "keep it from landing, or from being reverted, for a time",
        about: About::Pull,
        who: Who::AuthorOnce,
        impact: Impact::Stops,
        read: arguments::hold,
    },
    Spec {
        name: "release",
        arguments: "",
        does: "end a hold",
        about: About::Pull,
        who: Who::Holder,
        impact: Impact::Changes,
        read: |words| bare(words, Command::Release),
    },
    Spec {
        name: "fixing",
        arguments: "[PR]",
        does: "say that a fix is coming, which delays the revert for a limited time",
        about: About::Pull,
        who: Who::AuthorOnce,
        impact: Impact::Stops,
        read: arguments::fixing,
    },
    Spec {
        name: "not-me",
        arguments: "[reason]",
        does: "dispute the blame, which delays the revert and asks the maintainers to look",
        about: About::Pull,
        who: Who::AuthorOnce,
        impact: Impact::Stops,
        read: |words| {
            Ok(Command::NotMe {
                reason: words.join(" "),
            })
        },
    },
    Spec {
        name: "revert",
        arguments: "[COMMIT…] [reason]",
        does: "open a revert of this landed change, or one revert of the commits named",
        about: About::Pull,
        who: Who::Committers,
        impact: Impact::Changes,
        read: arguments::revert,
    },
    Spec {
        name: "reapply",
        arguments: "[unchanged] [is PR] [not PR]",
        does: "open a reapply of this reverted change, or say that a pull request is or is not one",
        about: About::Pull,
        who: Who::Committers,
        impact: Impact::Changes,
        read: arguments::reapply,
    },
    Spec {
        name: "retry",
        arguments: "[INCIDENT]",
        does: "re-run the jobs that failed on the main branch, to see whether they fail again",
        about: About::Either,
        who: Who::Committers,
        impact: Impact::Changes,
        read: |words| arguments::incident(words).map(|incident| Command::Retry { incident }),
    },
    Spec {
        name: "bisect",
        arguments: "[INCIDENT]",
        does: "rebuild older commits, to find the one that broke the main branch",
        about: About::Either,
        who: Who::Committers,
        impact: Impact::Changes,
        read: |words| arguments::incident(words).map(|incident| Command::Bisect { incident }),
    },
    Spec {
        name: "skip-soak",
        arguments: "reason",
        does: "queue it without waiting for the builders",
        about: About::Pull,
        who: Who::Maintainers,
        impact: Impact::Changes,
        read: arguments::skip_soak,
    },
    Spec {
        name: "mute",
        arguments: "BUILDER [1d [reason]]",
        does: "ignore a builder for a time: blame nobody for it, and do not wait for it; `0s` ends that",
        about: About::Repo,
        who: Who::Maintainers,
        impact: Impact::Changes,
        read: arguments::mute,
    },
    Spec {
        name: "pause",
        arguments: "[reason]",
        does: "open and merge nothing in this repository",
        about: About::Repo,
        who: Who::Maintainers,
        impact: Impact::Stops,
        read: |words| {
            Ok(Command::Pause {
                reason: words.join(" "),
            })
        },
    },
    Spec {
        name: "resume",
        arguments: "[reason]",
        does: "end a pause, or turn automatic reverts back on after a wrong one",
        about: About::Repo,
        who: Who::Maintainers,
        impact: Impact::Changes,
        read: |_| Ok(Command::Resume),
    },
];

impl Spec {
    fn usage(&self) -> String {
        format!("/landbot {} {}", self.name, self.arguments)
            .trim_end()
            .to_owned()
    }
}

/// The commands as a Markdown table.
pub fn help() -> String {
    let rows = COMMANDS.iter().map(|spec| {
        let who = match spec.who {
            Who::Anyone => "anyone",
            Who::Author => "committers, the author",
            Who::AuthorOnce => "committers, a blamed author once",
            Who::Holder => "committers, whoever set it",
            Who::Committers => "committers",
            Who::Maintainers => "maintainers",
        };
        format!("| `{}` | {} | {who} |\n", spec.usage(), spec.does)
    });
    format!(
        "| Command | Does | Who |\n|---|---|---|\n{}",
        rows.collect::<String>()
    )
}

/// Some mail programs put the message that is answered below a header, with no `>` before its lines.
fn starts_quoted_mail(line: &str) -> bool {
    let line = line.to_lowercase();
    line.starts_with("from: ")
        || ["original message", "forwarded message"].contains(&line.trim_matches(['-', ' ']))
}

/// The line of a comment that starts with `/landbot` or `@landbot`, outside quotes, code and lists.
pub fn parse(comment: &str) -> Option<Result<Command, Unreadable>> {
    Some(read(comment)?.map(|(_, command)| command))
}

/// A command, with its row of the table.
type Read = Result<(&'static Spec, Command), Unreadable>;

pub(super) fn read(comment: &str) -> Option<Read> {
    let mut lines = own_words(comment);
    lines.truncate(
        lines
            .iter()
            .position(|line| starts_quoted_mail(line))
            .unwrap_or(lines.len()),
    );
    let mut commands = lines
        .iter()
        .enumerate()
        .filter_map(|(index, line)| Some((index, parse_line(line)?)));
    let (index, command) = commands.next()?;
    let next_word = lines
        .get(index + 1)
        .and_then(|line| line.split_whitespace().next())
        .unwrap_or_default();
    let goes_on = ["with", "after", "once", "when", "if"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(next_word));
    // Half of what was meant could land something too soon.
    Some(match command {
        _ if commands.next().is_some() => Err(Unreadable(
            "I have done nothing. Give one command in a comment.".to_owned(),
        )),
        Ok((_, Command::Land { .. })) if goes_on => Err(Unreadable(
            "I have done nothing, because the next line seems to be part of the command. Put the whole command on one line."
                .to_owned(),
        )),
        command => command,
    })
}

fn parse_line(line: &str) -> Option<Read> {
    let words: Vec<&str> = line.trim_end_matches('.').split_whitespace().collect();
    let (address, words) = words.split_first()?;
    let is_slash = address.eq_ignore_ascii_case("/landbot");
    if !is_slash
        && !address
            .trim_end_matches([':', ','])
            .eq_ignore_ascii_case("@landbot")
    {
        return None;
    }
    let words = if words.is_empty() { &["help"] } else { words };
    // "not me" and "skip soak" are two words.
    for (name, arguments) in [2, 1]
        .into_iter()
        .filter_map(|length| words.split_at_checked(length))
    {
        let name = name.join("-");
        let name = name.trim_end_matches([':', ',', '?', '.']);
        if let Some(spec) = COMMANDS
            .iter()
            .find(|spec| spec.name.eq_ignore_ascii_case(name))
        {
            if line.ends_with('?') && arguments.is_empty() && spec.who != Who::Anyone {
                return Some(Err(Unreadable(format!(
                    "That reads as a question, so I have done nothing. Write `{}`.",
                    spec.usage()
                ))));
            }
            let read = (spec.read)(arguments).map(|command| (spec, command));
            return Some(
                read.map_err(|why| Unreadable(format!("{why} Write `{}`.", spec.usage()))),
            );
        }
    }
    let verb = words[0];
    match suggestions::meant_by(verb, is_slash) {
        Some(meant) => Some(Err(Unreadable(format!(
            "I do not know {}. Did you mean `/landbot {meant}`?",
            code(verb)
        )))),
        // "@landbot thanks" is talk, not a slip.
        None => is_slash.then(|| {
            Err(Unreadable(format!(
                "I do not know {}. `/landbot help` lists the commands.",
                code(verb)
            )))
        }),
    }
}
