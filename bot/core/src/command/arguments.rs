//! Reads the words that follow a command's name.

use std::ops::Range;

use crate::{
    command::Command,
    model::{CommitSpec, PrSpec, Span},
    text::code,
};

const DEFAULT_HOLD: Span = Span::hours(2);
const DEFAULT_MUTE: Span = Span::hours(24);
const LONGEST: Span = Span::hours(7 * 24);

fn unexpected(word: &str) -> String {
    format!("I did not expect {}.", code(word))
}

pub(super) fn bare(words: &[&str], command: Command) -> Result<Command, String> {
    words
        .first()
        .map_or(Ok(command), |word| Err(unexpected(word)))
}

/// Any other word is refused: "land once the bots are green" must not land at once.
pub(super) fn land(words: &[&str]) -> Result<Command, String> {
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

pub(super) fn hold(words: &[&str]) -> Result<Command, String> {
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
    let (span, reason) = match leading_span(words) {
        Some(found) => found,
        None if words
            .first()
            .is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit())) =>
        {
            return Err(format!("{} is not a length of time.", code(words[0])));
        }
        None => (DEFAULT_HOLD, words),
    };
    if span > LONGEST {
        return Err(format!("A hold lasts at most {LONGEST}."));
    }
    Ok(Command::Hold {
        span,
        reason: reason.join(" "),
    })
}

pub(super) fn reapply(words: &[&str]) -> Result<Command, String> {
    match words {
        [word, rest @ ..] if word.eq_ignore_ascii_case("unchanged") => {
            bare(rest, Command::Reapply { unchanged: true })
        }
        [word, rest @ ..] if ["is", "not"].iter().any(|it| it.eq_ignore_ascii_case(word)) => {
            let (is_it, rest) = match rest {
                [not, rest @ ..] if not.eq_ignore_ascii_case("not") => (false, rest),
                rest => (word.eq_ignore_ascii_case("is"), rest),
            };
            let (pr, rest) = rest.split_first().ok_or("A pull request is missing.")?;
            let reapply = pr
                .parse()
                .map_err(|_| format!("{} is not a pull request.", code(pr)))?;
            bare(rest, Command::StateReapply { reapply, is_it })
        }
        _ => bare(words, Command::Reapply { unchanged: false }),
    }
}

/// An incident's id is a date and a number.
pub(super) fn incident(words: &[&str]) -> Result<Option<String>, String> {
    let is_id = |id: &str| id.contains('-') && id.chars().all(|c| c == '-' || c.is_ascii_digit());
    match words {
        [] => Ok(None),
        [id] if is_id(id.trim_matches('`')) => Ok(Some(id.trim_matches('`').to_owned())),
        [word] => Err(format!(
            "{} is not an incident's id, such as `20260131-2`.",
            code(word)
        )),
        [_, word, ..] => Err(unexpected(word)),
    }
}

pub(super) fn skip_soak(words: &[&str]) -> Result<Command, String> {
    if words.is_empty() {
        Err("The reason is missing.".to_owned())
    } else {
        Ok(Command::SkipSoak {
            reason: words.join(" "),
        })
    }
}

/// The length of time that `words` start with, and the rest. "3 days" is two words, and "3d" one.
fn leading_span<'a>(words: &'a [&'a str]) -> Option<(Span, &'a [&'a str])> {
    [2, 1].into_iter().find_map(|length| {
        let span = words
            .get(..length)?
            .concat()
            .trim_end_matches([',', ':'])
            .parse()
            .ok()?;
        Some((span, &words[length..]))
    })
}

/// Anything but a pull request is refused, since a mistyped one would otherwise go unnoticed.
pub(super) fn fixing(words: &[&str]) -> Result<Command, String> {
    let is_filler = |word: &str| {
        ["in", "with"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(word))
    };
    match words {
        [] => Ok(Command::Fixing { fix: None }),
        [word, rest @ ..] if is_filler(word) && !rest.is_empty() => {
            fixing(&rest[..rest.len().min(2)])
        }
        [pr, rest @ ..] => {
            let fix = pr
                .parse()
                .map_err(|_| format!("{} is not a pull request.", code(pr)))?;
            bare(rest, Command::Fixing { fix: Some(fix) })
        }
    }
}

/// A workflow's name may have spaces, so the name is all that comes before the length of time.
pub(super) fn mute(words: &[&str]) -> Result<Command, String> {
    const LONGEST_NAME: usize = 20;
    // In "Clang 18 1d" the number belongs to the name.
    let span_at =
        |at: usize| leading_span(&words[at..]).filter(|_| leading_span(&words[at + 1..]).is_none());
    let found =
        (1..words.len().min(LONGEST_NAME)).find_map(|at| Some((&words[..at], span_at(at)?)));
    let (name, (span, reason)) = found.unwrap_or((words, (DEFAULT_MUTE, &[])));
    let name = name.join(" ");
    let builder = name
        .strip_suffix(" for")
        .unwrap_or(&name)
        .trim_matches(['`', '"'])
        .to_owned();
    if builder.is_empty() {
        Err("The builder is missing.".to_owned())
    } else if span > LONGEST {
        Err(format!("A mute lasts at most {LONGEST}."))
    } else {
        Ok(Command::Mute {
            builder,
            span,
            reason: reason.join(" "),
        })
    }
}

/// The commits that `words` start with, and the rest.
fn leading_commits<'a>(mut words: &'a [&'a str]) -> (Vec<CommitSpec>, &'a [&'a str]) {
    let read = |word: &str| {
        let parts = word
            .trim_end_matches([':', ';', '.'])
            .split(',')
            .filter(|it| !it.is_empty());
        let specs: Option<Vec<CommitSpec>> =
            parts.map(|it| it.trim_matches('`').parse().ok()).collect();
        specs.filter(|it| !it.is_empty())
    };
    let is_filler = |word: &&&str| {
        ["and", "commit", "commits", ","]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(word))
    };
    let mut commits = Vec::new();
    loop {
        let at = words.iter().take_while(is_filler).count();
        let Some(more) = words.get(at).and_then(|word| read(word)) else {
            return (commits, words);
        };
        commits.extend(more);
        words = &words[at + 1..];
    }
}

/// Whether a word is meant for a commit and is none: an id that is too short or has a slip, or a range.
fn looks_like_a_commit(word: &str) -> bool {
    let digits = word.bytes().take_while(u8::is_ascii_hexdigit);
    digits.clone().count() >= 5 && digits.clone().any(|it| it.is_ascii_digit())
}

/// A commit or a pull request in the reason for a revert, if the writer may have meant that to go. One in a reason that
/// starts like "breaks", or after a word like "because", only explains. A word like "instead" casts doubt on that.
fn other_target(reason: &str) -> Option<&str> {
    const CONJUNCTIONS: [&str; 3] = ["because", "since", "see"];
    const VERBS: [&str; 6] = ["causes", "caused", "breaks", "broke", "fails", "conflicts"];
    const REDIRECTS: [&str; 6] = ["instead", "rather", "also", "too", "along", "well"];
    let words = reason.split([' ', ',']).flat_map(|it| it.split(".."));
    let words = words.map(|word| word.trim_matches(|it| "`()[]\"'.:;!".contains(it)));
    let words = Vec::from_iter(words.filter(|it| !it.is_empty()));
    let has = |places: Range<usize>, set: &[&str]| {
        let mut some = words.iter().take(places.end).skip(places.start);
        some.any(|word| set.iter().any(|it| it.eq_ignore_ascii_case(word)))
    };
    let after_subject = usize::from(has(0..1, &["it", "this"]));
    let is_a_complaint = has(0..after_subject + 1, &VERBS) && !has(0..words.len(), &REDIRECTS);
    let is_target = |&(at, word): &(usize, &&str)| {
        let is_number = word.bytes().all(|it| it.is_ascii_digit());
        let is_hex = word
            .bytes()
            .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        let is_commit = (word.parse::<CommitSpec>().is_ok()
            && word.contains(|it: char| it.is_ascii_digit()))
            || (is_hex && !is_number && looks_like_a_commit(word));
        let is_pull = word.parse::<PrSpec>().is_ok()
            && (!is_number || has(at.saturating_sub(1)..at, &["pr", "pull", "request"]));
        let explains = has(0..at, &CONJUNCTIONS) && !has(at..at + 3, &REDIRECTS);
        (is_commit || is_pull) && !is_a_complaint && !explains
    };
    let found = words.iter().enumerate().find(is_target);
    found.map(|(_, word)| *word)
}

/// A reason is free text, but talk about a revert, or a revert of something else, must not revert this.
pub(super) fn revert(words: &[&str]) -> Result<Command, String> {
    const TALK: [&str; 16] = [
        "if", "when", "once", "after", "unless", "until", "later", "not", "is", "isn't", "was",
        "wasn't", "has", "should", "would", "looks",
    ];
    const MOST_COMMITS: usize = 20;
    let (commits, words) = leading_commits(words);
    let reason = words.join(" ");
    let first = words
        .first()
        .map_or("", |word| word.trim_end_matches([',', ':']));
    if first.parse::<PrSpec>().is_ok() && (words.len() == 1 || first.parse::<u8>().is_err()) {
        Err(
            "I revert only the pull request that the command is on, or commits by their ids, so I have done nothing."
                .to_owned(),
        )
    } else if looks_like_a_commit(first.trim_matches('`')) {
        Err(format!(
            "{} is not one commit's id, of 7 to 40 digits.",
            code(first)
        ))
    } else if commits.len() > MOST_COMMITS {
        Err(format!(
            "One revert takes out at most {MOST_COMMITS} commits."
        ))
    } else if reason.ends_with('?') || TALK.iter().any(|word| word.eq_ignore_ascii_case(first)) {
        Err("That reads as a question or a condition, so I have done nothing.".to_owned())
    } else if let Some(other) = other_target(&reason) {
        Err(format!(
            "I cannot tell whether {} is to be reverted, so I have done nothing. Put the ids of all commits to revert right after `revert`. If it only explains the revert, end the reason with \"see\" and that name.",
            code(other)
        ))
    } else {
        Ok(Command::Revert { commits, reason })
    }
}
