//! GN's errors, with the imports that led to them.

use super::compiler::is_caret;
use super::{Event, Format};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, quoted, starts_with_any};

pub const GN: Format = Format {
    triggers: &["ERROR"],
    late_triggers: &[],
    read,
};

const UNPLACED: &[&str] = &[
    "ERROR Unresolved dependencies",
    "ERROR Dependency cycle",
    "ERROR Can't load",
    "ERROR Input to target",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let (place, message) = match line.strip_prefix("ERROR at ") {
        Some(rest) => rest
            .split_once(": ")
            .map(|(place, message)| (Place::with_line(place), message))?,
        None => (
            None,
            line.strip_prefix("ERROR ")
                .filter(|_| starts_with_any(line, UNPLACED))?,
        ),
    };
    let mut error = BuildError::new(Class::Configure, message)
        .at(place)
        .quoting(line);
    let mut explanation = Vec::new();
    let is_detail = |text: &str| {
        !text.is_empty()
            && !starts_with_any(
                text,
                &[
                    "ERROR", "@@@", "+ ", "FAILED", "ninja: ", "program ", "Process ",
                ],
            )
    };
    for _ in 0..40 {
        let Some(text) = cursor.take_if(is_detail) else {
            break;
        };
        error.quote(&text);
        let see = text
            .strip_prefix("See ")
            .and_then(|rest| rest.split_once(": "));
        if let Some((place, why)) =
            see.and_then(|(place, why)| Some((Place::with_line(place)?, why)))
        {
            error.add_frame(Frame::new(FrameKind::Call, place, why));
        } else if error.frames.is_empty() && is_caret(&text) {
            error.source = explanation.pop().map(|code: String| code.trim().to_owned());
        } else if error.frames.is_empty() {
            explanation.push(text);
        }
    }
    let words = explanation.iter().take(3).map(|text| text.trim());
    let message = std::iter::once(message)
        .chain(words)
        .collect::<Vec<_>>()
        .join(" ");
    error.message = BuildError::new(Class::Configure, &message).message;
    if message.starts_with("Script returned") {
        error.class = Class::Unknown;
    }
    Some(Event::Fatal(error.about(quoted(&message))))
}
