//! The command that someone probably meant by a word that is none.

use strsim::damerau_levenshtein;

use super::COMMANDS;
use crate::text::nearest;

/// What other bots, and git, call the same things. These are only ever suggested, never obeyed.
const OTHER_NAMES: [(&str, &[&str]); 9] = [
    (
        "land",
        &["merge", "queue", "enqueue", "submit", "ship", "r+"],
    ),
    (
        "cancel",
        &["unland", "unqueue", "dequeue", "stop", "abort", "r-"],
    ),
    ("release", &["unhold", "unblock"]),
    ("resume", &["unpause"]),
    ("mute BUILDER 0s", &["unmute"]),
    ("revert", &["rollback", "backout"]),
    ("reapply", &["reland", "recommit", "unrevert"]),
    ("retry", &["rerun", "re-run", "retest"]),
    ("why", &["blame", "explain"]),
];

/// The words that follow `/landbot` in the suggestion. After a mention, `word` may be mere talk, and then
/// only a slip in a command's own name is looked for.
pub(super) fn meant_by(word: &str, is_surely_a_command: bool) -> Option<&'static str> {
    let word = word
        .trim_end_matches([':', ',', '?', '.', '!'])
        .to_lowercase();
    let others = OTHER_NAMES
        .iter()
        .flat_map(|(_, names)| names.iter().copied());
    let others = others.filter(|name| {
        *name == word || (is_surely_a_command && damerau_levenshtein(name, &word) == 1)
    });
    // Whoever writes `unX` wants the opposite of `X`.
    let own = (COMMANDS.iter().map(|spec| spec.name))
        .filter(|name| word.strip_prefix("un") != Some(name));
    let found = nearest(&word, own.chain(others))?;
    let renamed = OTHER_NAMES.iter().find(|(_, names)| names.contains(&found));
    Some(renamed.map_or(found, |(command, _)| command))
}
