//! Reads a command out of a comment.

use crate::{
    Span,
    ids::PrSpec,
    text::{code, nearest, own_words},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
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
    Revert {
        reason: String,
    },
    Reapply {
        unchanged: bool,
    },
    SkipSoak {
        reason: String,
    },
    Plan,
    Help,
}

/// Why a line that addresses landbot is no command, as Markdown.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable(pub String);

const DEFAULT_HOLD: Span = Span::hours(2);
const LONGEST_HOLD: Span = Span::hours(7 * 24);

type Reader = fn(&[&str]) -> Result<Command, String>;

/// Each command's name, its arguments, what it does, and how to read it.
const COMMANDS: [(&str, &str, &str, Reader); 9] = [
    (
        "land",
        " [with PR…] [after PR…]",
        "queue this pull request, its `Depends-On:` lines, and those named `with`",
        land,
    ),
    ("cancel", "", "take it out of the queue", |words| {
        bare(words, Command::Cancel)
    }),
    (
        "hold",
        " [2h] [reason]",
        "keep it from landing, or from being reverted, for a time",
        hold,
    ),
    ("release", "", "end a hold", |words| {
        bare(words, Command::Release)
    }),
    (
        "revert",
        " [reason]",
        "open a revert of this landed change",
        |words| {
            Ok(Command::Revert {
                reason: words.join(" "),
            })
        },
    ),
    (
        "reapply",
        " [unchanged]",
        "open a reapply of this reverted change",
        reapply,
    ),
    (
        "skip-soak",
        " reason",
        "queue it without waiting for the builders (maintainers only)",
        skip_soak,
    ),
    (
        "plan",
        "",
        "show what lands first, and what each step waits for",
        |words| bare(words, Command::Plan),
    ),
    ("help", "", "list these commands", |_| Ok(Command::Help)),
];

/// The commands as a Markdown table.
pub fn help() -> String {
    let rows = COMMANDS
        .iter()
        .map(|(name, arguments, does, _)| format!("| `/landbot {name}{arguments}` | {does} |\n"));
    format!(
        "| Command | Does |\n|---|---|\n{}",
        rows.collect::<String>()
    )
}

/// The line of a comment that starts with `/landbot` or `@landbot`, outside quotes, code and lists.
pub fn parse(comment: &str) -> Option<Result<Command, Unreadable>> {
    let lines = own_words(comment);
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
        Ok(Command::Land { .. }) if goes_on => Err(Unreadable(
            "I have done nothing, because the next line seems to be part of the command."
                .to_owned(),
        )),
        command => command,
    })
}

fn parse_line(line: &str) -> Option<Result<Command, Unreadable>> {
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
    let (verb, arguments) = words.split_first().unwrap_or((&"help", &[]));
    if let Some((name, usage, _, read)) = COMMANDS
        .iter()
        .find(|(name, ..)| name.eq_ignore_ascii_case(verb))
    {
        return Some(
            read(arguments)
                .map_err(|why| Unreadable(format!("{why} Write `/landbot {name}{usage}`."))),
        );
    }
    match nearest(verb, COMMANDS.iter().map(|(name, ..)| *name)) {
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

fn unexpected(word: &str) -> String {
    format!("I did not expect {}.", code(word))
}

fn bare(words: &[&str], command: Command) -> Result<Command, String> {
    words
        .first()
        .map_or(Ok(command), |word| Err(unexpected(word)))
}

/// Any other word is refused: "land once the bots are green" must not land at once.
fn land(words: &[&str]) -> Result<Command, String> {
    let mut lists: [Option<Vec<PrSpec>>; 2] = [None, None];
    let mut current = None;
    for word in words
        .iter()
        .flat_map(|word| word.split(','))
        .filter(|word| !word.is_empty())
    {
        match (word.to_ascii_lowercase().as_str(), current) {
            ("with", _) => current = Some(0),
            ("after", _) => current = Some(1),
            ("and", Some(_)) => {}
            (_, Some(list)) => {
                let pr = word
                    .parse()
                    .map_err(|_| format!("{} is not a pull request.", code(word)))?;
                lists[list].get_or_insert_default().push(pr);
            }
            (_, None) => return Err(unexpected(word)),
        }
        if let Some(list) = current {
            lists[list].get_or_insert_default();
        }
    }
    if lists.iter().flatten().any(Vec::is_empty) {
        return Err("A pull request is missing.".to_owned());
    }
    let [with, after] = lists.map(Option::unwrap_or_default);
    Ok(Command::Land { with, after })
}

fn hold(words: &[&str]) -> Result<Command, String> {
    let words = match words {
        [word, ..] if word.eq_ignore_ascii_case("until") => {
            return Err("Say how long, not until when.".to_owned());
        }
        [word, rest @ ..]
            if word.eq_ignore_ascii_case("for")
                && rest
                    .first()
                    .is_some_and(|next| next.starts_with(|c: char| c.is_ascii_digit())) =>
        {
            rest
        }
        words => words,
    };
    // "3 days" is two words, and "3d" one.
    let read = |length: usize| {
        Some((
            words.get(..length)?.concat().parse().ok()?,
            &words[length..],
        ))
    };
    let (span, reason) = match read(2).or_else(|| read(1)) {
        Some(found) => found,
        None if words
            .first()
            .is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit())) =>
        {
            return Err(format!("{} is not a length of time.", code(words[0])));
        }
        None => (DEFAULT_HOLD, words),
    };
    if span > LONGEST_HOLD {
        return Err(format!("A hold lasts at most {LONGEST_HOLD}."));
    }
    Ok(Command::Hold {
        span,
        reason: reason.join(" "),
    })
}

fn reapply(words: &[&str]) -> Result<Command, String> {
    match words {
        [word, rest @ ..] if word.eq_ignore_ascii_case("unchanged") => {
            bare(rest, Command::Reapply { unchanged: true })
        }
        _ => bare(words, Command::Reapply { unchanged: false }),
    }
}

fn skip_soak(words: &[&str]) -> Result<Command, String> {
    if words.is_empty() {
        Err("The reason is missing.".to_owned())
    } else {
        Ok(Command::SkipSoak {
            reason: words.join(" "),
        })
    }
}
