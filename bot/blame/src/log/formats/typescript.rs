//! tsc, plain or pretty, and the bundlers that pass its errors on.

use super::{Event, Format, MAX_TEXT};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, clip, pattern, quoted};

pub const TSC: Format = Format {
    triggers: &[" error ", "ror\x1b", "ERROR"],
    late_triggers: &["error TS"],
    read,
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let own = pattern!(r"^(?:Error: |ERROR in )?(?:(.+?)(?::| -) )?error (TS[0-9]+: .*)");
    let (place, message, next) = if let Some(found) = own.captures(line) {
        (found.get(1), found[2].to_owned(), None)
    } else {
        let place = pattern!(r"^(?:\[tsl\] )?ERROR in ([^ ]+)").captures(line)?;
        let next = cursor.take_if(|text| pattern!(r"^ *TS[0-9]+: ").is_match(text))?;
        (place.get(1), next.trim().to_owned(), Some(next))
    };
    let place = match place {
        Some(place) => Some(Place::with_line(place.as_str())?),
        None => None,
    };
    let code = message.get(2..message.find(':')?)?.parse().ok()?;
    let names = quoted(&message);
    let mut error = BuildError::new(class(code, place), &message)
        .at(place)
        .about(names.iter().map(|name| name.trim_matches('"')))
        .quoting(line);
    next.iter().for_each(|text| error.quote(text));
    details(&mut error, cursor);
    Some(Event::Error(error))
}

fn class(code: u32, place: Option<Place>) -> Class {
    match code {
        // A file could not be read or written, or another project's output is stale.
        5012 | 5033 | 5083 | 6305 => Class::Unknown,
        _ if place.is_some_and(|place| !place.file.ends_with(".json")) => Class::Compile,
        5000..7000 | 18002 | 18003 => Class::Configure,
        _ if place.is_some() => Class::Configure,
        _ => Class::Unknown,
    }
}

/// The indented reasons, and in the pretty form the source and the related places.
fn details(error: &mut BuildError, cursor: &mut Cursor) {
    let echo = pattern!(r"^([0-9]+) (.*)");
    let mut related: Option<String> = None;
    for _ in 0..60 {
        let mut ahead = cursor.clone();
        ahead.take_if(str::is_empty);
        let is_detail = |text: &str| {
            (text.starts_with("  ") || echo.is_match(text)) && !text.contains("error TS")
        };
        let Some(text) = ahead.take_if(is_detail) else {
            return;
        };
        *cursor = ahead;
        error.quote(&text);
        let is_prose = text
            .trim_start()
            .starts_with(|c: char| c.is_alphabetic() || c == '\'');
        if let Some(found) = echo.captures(&text) {
            if found[1].parse().ok() == error.line {
                error.source = Some(clip(found[2].trim(), MAX_TEXT));
            }
        } else if Place::with_line(&text).is_some() {
            related = Some(text);
        } else if let Some(place) = related.take_if(|_| is_prose) {
            let frame = Place::with_line(&place).map(|it| Frame::new(FrameKind::Note, it, &text));
            frame.into_iter().for_each(|frame| error.add_frame(frame));
        }
    }
}

/// tsc sorts its errors by file. All that comes from a missing module has the type `any`, so its
/// complaints of that type, which have codes from 7000 up, can come before their cause.
pub fn put_missing_module_first(errors: &mut [BuildError]) {
    let is_about_any =
        |it: &BuildError| it.message.starts_with("TS70") && it.message.contains("implicitly has");
    let is_missing = |it: &BuildError| it.message.starts_with("TS2307");
    if errors.first().is_some_and(is_about_any)
        && let Some(cause) = errors.iter().position(is_missing)
    {
        errors[..=cause].rotate_right(1);
    }
}
