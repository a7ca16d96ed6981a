//! An invisible line at the end of each reply, by which the command line finds the answer to its command.

use landbot_core::{
    command::{CommandMessage, Reception},
    record::Decision,
};

const START: &str = "<!-- answers ";
const ACCEPTED: &str = "accepted";
const REFUSED: &str = "refused";

/// Adds it to the reply among the notes of `decision`, if there is one.
pub(super) fn add(decision: &mut Decision, message: &CommandMessage, reception: Reception) {
    let outcome = if reception == Reception::Done {
        ACCEPTED
    } else {
        REFUSED
    };
    let names = [
        format!("reply:{}", message.id),
        format!("reply-to:{}", message.caller()),
    ];
    for note in decision
        .notes
        .iter_mut()
        .filter(|it| names.contains(&it.comment))
    {
        note.text += &format!("\n\n{START}{} {outcome} -->", message.id);
    }
}

/// If `comment` answers the command with that id: the answer, and whether the command was accepted.
pub fn read<'a>(comment: &'a str, id: &str) -> Option<(&'a str, bool)> {
    // An answer may quote what someone wrote, so only the last one counts.
    let (answer, receipt) = comment.rsplit_once(START)?;
    match receipt.strip_prefix(id)?.split(' ').nth(1)? {
        ACCEPTED => Some((answer, true)),
        REFUSED => Some((answer, false)),
        _ => None,
    }
}
