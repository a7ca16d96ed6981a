//! Missing and duplicate symbols, in each linker's words. `driver` reads their other errors.

use super::compiler::split_project;
use super::{Event, Format};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, base_name, ends_with_any, pattern, quoted, starts_with_any};

/// GNU ld and gold.
pub const GNU: Format = Format {
    triggers: &[
        "undefined reference",
        "multiple definition",
        "relocation ",
        "discarded section",
    ],
    late_triggers: &[],
    read: read_gnu,
};

/// Every flavour of lld, and mold.
pub const LLD: Format = Format {
    triggers: &["ror:"],
    late_triggers: &[],
    read: read_lld,
};

pub const LD64: Format = Format {
    triggers: &["referenced from:", "duplicate symbol"],
    late_triggers: &[],
    read: read_ld64,
};

pub const MSVC: Format = Format {
    triggers: &[" error "],
    late_triggers: &[],
    read: read_msvc,
};

pub const AIX: Format = Format {
    triggers: &["ERROR"],
    late_triggers: &[],
    read: read_aix,
};

pub fn is_linker(program: &str) -> bool {
    let name = base_name(program.trim());
    let name = name.strip_suffix(".exe").unwrap_or(name);
    matches!(
        name,
        "ld" | "lld" | "rust-lld" | "mold" | "gold" | "LINK" | "collect2"
    ) || starts_with_any(name, &["ld.", "ld64", "lld-link", "nvlink"]) && !name.ends_with(".so")
        || ends_with_any(name, &["-ld", "-ld.bfd", "-ld.gold", "-linker-wrapper"])
}

/// Reads `a.c:3`, `a.c:(.text+0x1)`, `a.o:a.c:function f` or `lib.a(a.o):(f)`.
fn frame(kind: FrameKind, text: &str, function: &str) -> Option<Frame> {
    let (place, detail) = text
        .split_once(":(")
        .or(text.split_once(":function "))
        .unwrap_or((text, ""));
    let function = match detail {
        _ if !function.is_empty() || detail.starts_with('.') => function,
        _ if text.contains(":(") => detail.strip_suffix(')').unwrap_or(detail),
        _ => detail,
    };
    let mut place = Place::parse(place)?;
    if let Some(end) = [".o:", ".o):", ".obj:"]
        .iter()
        .find_map(|o| Some(place.file.find(o)? + o.len()))
    {
        // The object's path tells more than a bare source name after it.
        let (object, source) = (&place.file[..end - 1], &place.file[end..]);
        place.file = if place.line.is_some() { source } else { object };
    }
    Some(Frame::new(kind, place, function))
}

/// A link error is placed at the first source line that it names.
fn placed(mut error: BuildError) -> Event {
    if let Some(frame) = error.frames.iter().find(|frame| frame.line.is_some()) {
        (error.file, error.line) = (Some(frame.file.clone()), frame.line);
    }
    Event::Error(error)
}

fn read_gnu(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let found = pattern!(
        r"^(.*?): (?:error: )?((?:undefined reference to|multiple definition of|relocation truncated to fit:|relocation R_[0-9A-Z_a-z]+ against) .*)"
    );
    let discarded = line.starts_with('`') && line.contains("defined in discarded section");
    let (origin, message) = match found.captures(line) {
        Some(found) => (found.get(1)?.as_str(), found.get(2)?.as_str()),
        None => ("", discarded.then_some(line)?),
    };
    let origin = match origin.split_once(": ") {
        Some((program, _)) if base_name(program).contains("lld") => return None,
        Some((program, rest)) if is_linker(program) => rest.trim_start_matches("error: "),
        _ => origin,
    };
    // Warnings, echoed source and commit subjects have the same words, but no such place.
    let is_place =
        frame(FrameKind::Reference, origin, "").is_some() && !origin.ends_with("warning");
    if !(is_place || discarded) || is_linker(origin) && base_name(origin).contains("lld") {
        return None;
    }
    let (message, first_defined) = match message.split_once("'; ") {
        Some((head, rest)) => (
            &message[..=head.len()],
            rest.strip_suffix(": first defined here"),
        ),
        None => (message, None),
    };
    let is_duplicate = message.starts_with("multiple");
    let kind = if is_duplicate {
        FrameKind::Definition
    } else {
        FrameKind::Reference
    };
    let mut error = BuildError::new(Class::Link, message).about(quoted(message).first());

    let scope = cursor.preceding().next().unwrap_or_default();
    let within = scope
        .split_once(": in function ")
        .or(scope.split_once(": In function "));
    let function = within
        .and_then(|(_, name)| quoted(name).pop())
        .unwrap_or_default();
    let object = within.and_then(|(object, _)| object.rsplit(": ").next());
    if within.is_some() {
        error.quote(&scope);
    }
    error.quote(line);
    let gold = cursor.take_if(|text| text.ends_with(": previous definition here"));
    gold.iter().for_each(|text| error.quote(text));
    let previous = gold.as_deref().and_then(|text| text.rsplit(": ").nth(1));
    let places = [
        frame(kind, origin, &function).filter(|_| !is_linker(origin)),
        object.and_then(|object| frame(kind, object, &function)),
        first_defined
            .or(previous)
            .and_then(|place| frame(kind, place, "")),
    ];
    places
        .into_iter()
        .flatten()
        .for_each(|frame| error.add_frame(frame));
    Some(placed(error))
}

fn read_lld(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let (program, message) = split_project(line).0.split_once(": error: ")?;
    if !is_linker(program)
        || !(message.contains("symbol: ")
            || message.contains("undefined reference")
            || has_details(cursor))
    {
        return None;
    }
    let symbol = message
        .split_once("symbol: ")
        .or(message.split_once("-undefined: "));
    let symbols = symbol.map_or_else(|| quoted(message), |(_, name)| vec![name.to_owned()]);
    let mut error = BuildError::new(Class::Link, message)
        .about(symbols)
        .quoting(line);
    let mut kind = FrameKind::Reference;
    while let Some(text) = cursor.take_if(|text| text.trim_start().starts_with(">>>")) {
        error.quote(&text);
        let detail = text.trim_start_matches(['>', ' ']);
        let place = if let Some(place) = detail.strip_prefix("referenced by ") {
            kind = FrameKind::Reference;
            place
        } else if let Some(place) = detail
            .strip_prefix("defined at ")
            .or(detail.strip_prefix("defined in "))
        {
            kind = FrameKind::Definition;
            place
        } else if let Some(name) = detail.strip_prefix("did you mean: ") {
            error = error.about([name]);
            continue;
        } else {
            detail
        };
        // `a.c:3 (/src/a.c:3)` gives the full path second.
        let full = place
            .strip_suffix(')')
            .and_then(|rest| rest.split_once(" ("));
        let place = full
            .filter(|_| !place.contains(":("))
            .map_or(place, |(_, full)| full);
        frame(kind, place, "")
            .into_iter()
            .for_each(|frame| error.add_frame(frame));
    }
    Some(placed(error))
}

fn has_details(cursor: &Cursor) -> bool {
    cursor
        .following()
        .next()
        .is_some_and(|text| text.starts_with(">>>"))
}

fn read_ld64(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let text = line.trim_start();
    let (kind, problem, name) = match text.strip_suffix(", referenced from:") {
        Some(name) => (FrameKind::Reference, "undefined", name),
        None => {
            let name = text
                .strip_prefix("duplicate symbol ")?
                .strip_suffix(" in:")?;
            (FrameKind::Definition, "duplicate", name)
        }
    };
    let name = name.trim_matches(['"', '\'']);
    let message = format!("{problem} symbol: {name}");
    let mut error = BuildError::new(Class::Link, &message)
        .about([name])
        .quoting(line);
    let is_detail = |text: &str| text.starts_with("    ") && !text.ends_with("referenced from:");
    while let Some(text) = cursor.take_if(is_detail) {
        error.quote(&text);
        let (function, object) = text.rsplit_once(" in ").unwrap_or(("", &text));
        frame(kind, object, function)
            .into_iter()
            .for_each(|frame| error.add_frame(frame));
    }
    Some(placed(error))
}

fn read_msvc(line: &str, _: &mut Cursor) -> Option<Event> {
    let (text, project) = split_project(line);
    let (origin, rest) = text.split_once(" : ")?;
    let message = rest.trim_start_matches("fatal ").strip_prefix("error ")?;
    let (code, text) = message.strip_prefix("LNK")?.split_once(": ")?;
    let mut error = BuildError::new(Class::Link, message)
        .making(project)
        .quoting(line);
    // A C++ name is quoted and followed by its mangled form; a C name is bare.
    let name = |text: &str| match text.strip_prefix('"') {
        Some(rest) => rest.split('"').next().map(str::to_owned),
        None => text.split(' ').next().map(str::to_owned),
    };
    let frames = if let Some((_, rest)) = text.split_once("unresolved external symbol ") {
        error = error.about(name(rest));
        let function = rest
            .split_once(" referenced in function ")
            .and_then(|(_, f)| name(f));
        [
            frame(FrameKind::Reference, origin, &function.unwrap_or_default()),
            None,
        ]
    } else if let Some((_, other)) = text.split_once(" already defined in ") {
        error = error.about(name(text));
        [origin, other].map(|object| frame(FrameKind::Definition, object, ""))
    } else if matches!(code, "1120" | "1169") {
        // These only count the errors above.
        return Some(Event::Symptom(error));
    } else {
        error = error.about(quoted(text));
        // LNK2xxx and LNK4xxx are about symbols. Of the fatal ones, these few are about the inputs.
        let lacks_input = matches!(code, "1104" | "1181")
            && pattern!(r"(?i)\.(lib|obj|def|res)\b").is_match(text);
        let is_fault = matches!(
            code,
            "1112" | "1149" | "1170" | "1179" | "1189" | "1218" | "1248" | "1561"
        );
        if code.starts_with('1') && !lacks_input && !is_fault {
            error.class = Class::Unknown;
        }
        [None, None]
    };
    frames
        .into_iter()
        .flatten()
        .for_each(|frame| error.add_frame(frame));
    Some(placed(error))
}

fn read_aix(line: &str, _: &mut Cursor) -> Option<Event> {
    let (_, message) = line.strip_prefix("ld: 07")?.split_once("ERROR: ")?;
    let symbol = message.split_once("symbol: ").map(|(_, name)| name);
    Some(placed(
        BuildError::new(Class::Link, message)
            .about(symbol)
            .quoting(line),
    ))
}
