//! rustc, which gives an error's place on the line below it, and cargo.

use super::compiler::{self, gutter};
use super::{Event, Format, MAX_TEXT, driver, linker};
use crate::log::meaning::{is_about_io, is_authors, is_foreign};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, clip, contains_any, pattern, quoted, starts_with_any};

pub const RUST: Format = Format {
    // The third is `error` in colour, as the raw log has it.
    triggers: &["ror:", "ror[", "ror\x1b"],
    late_triggers: &[],
    read,
};

/// What a linker or a build script's C compiler said, behind rustc's or cargo's own marks.
pub const RELAYED: Format = Format {
    triggers: &["ror:", "ld: ", "undefined reference"],
    late_triggers: &[],
    read: read_relayed,
};

/// cargo's words for a fault of the manifest or the lock file.
const MANIFEST_FAULTS: &[&str] = &[
    "failed to parse manifest",
    "failed to parse lock file",
    "failed to load manifest",
    "cyclic package dependency",
    "--locked was passed",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let heading = pattern!(r"^(?:([^ ]+\.rs:[0-9:]+): )?error(?:\[(E[0-9]{4})\])?: (.*)");
    let found = heading.captures(line)?;
    let (code, text) = (found.get(2).map(|code| code.as_str()), &found[3]);
    let arrow = cursor.following().take(3).take_while(|it| !it.is_empty());
    let arrow = arrow
        .take_while(|it| !starts_with_any(it, &["error", "warning"]))
        .position(|it| pointed_place(&it).is_some());
    if arrow.is_none() && code.is_none() && found.get(1).is_none() {
        return read_cargo(line, text, cursor);
    }
    let message = code.map_or(text.to_owned(), |code| format!("{code}: {text}"));
    let mut error = BuildError::new(Class::Compile, &message)
        .at(found.get(1).and_then(|it| Place::with_line(it.as_str())))
        .about(backticked(text))
        .quoting(line);
    let mut body: Vec<_> = (0..arrow.unwrap_or(0))
        .filter_map(|_| cursor.take_if(|_| true))
        .collect();
    body.extend(std::iter::from_fn(|| cursor.take_if(is_body)).take(300));
    body.iter().for_each(|text| error.quote(text));
    error = with_places(error, &body);

    let says = |phrases: &[&str]| body.iter().any(|text| contains_any(text, phrases));
    let is_comment = |code: &str| starts_with_any(code, &["///", "//!"]);
    let is_linters = says(&["rust-clippy", "clippy::", "rustdoc::"])
        || error.source.as_deref().is_some_and(is_comment) && says(&["-D ", "deny("]);
    let is_missing_file = text.starts_with("couldn't") && text.ends_with("(os error 2)");
    // A macro can do anything while it runs, such as ask a database.
    let is_macros = says(&["originates in the"]) || text.ends_with(" panicked");
    error.class = match code {
        _ if says(&["target may not be installed"]) => Class::Infra,
        // These are about the compiler's channel, or the crates in the build directory.
        Some("E0461" | "E0462" | "E0464" | "E0554") => Class::Unknown,
        Some(_) => Class::Compile,
        None if text.starts_with("internal compiler error") => Class::Crash,
        None if error.file.as_ref().is_some_and(|it| it.ends_with(".toml")) => Class::Configure,
        None if is_authors(&error) || is_missing_file => Class::Compile,
        None if is_linters || is_macros || is_about_io(text) || is_foreign(text) => Class::Unknown,
        None => Class::Compile,
    };
    if let Some(lint) = denied_lint(&body).filter(|_| error.class == Class::Compile) {
        error.message = format!("{} [-Werror={lint}]", error.message);
    }
    Some(Event::Error(error))
}

/// What rustc quotes. The apostrophe of a lifetime neither opens nor closes a quotation.
fn backticked(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

fn is_body(line: &str) -> bool {
    pattern!(r"^ *([0-9]* *\||[0-9]+ [-+~]|= (note|help)|--> |::: |\.\.\.)|^(note|help): |^ {6}")
        .is_match(line)
}

fn pointed_place(line: &str) -> Option<Place<'_>> {
    let line = line.trim_start();
    Place::with_line(line.strip_prefix("--> ").or(line.strip_prefix("::: "))?)
}

/// The first arrow is the error's place. Each note's, and each line with a lesser label, is a frame.
fn with_places(mut error: BuildError, body: &[String]) -> BuildError {
    let (mut place, mut heading) = (None, None);
    for text in body {
        if starts_with_any(text, &["note: ", "help: "]) {
            heading = Some(text.as_str());
        } else if let Some(pointed) = pointed_place(text) {
            place = Some(pointed);
            if error.file.is_none() {
                error = error.at(place);
            } else if let Some(note) = heading.and_then(|it| it.strip_prefix("note: ")) {
                error.add_frame(Frame::new(FrameKind::Note, pointed, note));
            }
        } else if let (Some(place), None, Some((number, code))) =
            (&mut place, heading, gutter(text))
        {
            place.line = number.or(place.line);
            let marks = code.trim_start_matches([' ', '|', '_']);
            let label = marks.trim_start_matches(['^', '-', ' ']);
            if number.is_some() {
                if number == error.line && error.source.is_none() {
                    error.source = Some(clip(code.trim_start_matches([' ', '|', '/']), MAX_TEXT));
                }
            } else if marks.starts_with('^') && !contains_any(label, &["help: ", "argument"]) {
                error = error.about(backticked(label));
            } else if marks.starts_with('-') && !label.is_empty() {
                error.add_frame(Frame::new(FrameKind::Note, *place, label));
            }
        }
    }
    error
}

fn denied_lint(body: &[String]) -> Option<String> {
    let note = pattern!(r"= note: `(?:-D ([a-z_-]+)|#\[(?:deny|forbid)\(([a-z_]+)\)\])`");
    let found = body.iter().find_map(|text| note.captures(text))?;
    Some(found.get(1).or(found.get(2))?.as_str().replace('-', "_"))
}

fn read_cargo(line: &str, text: &str, cursor: &mut Cursor) -> Option<Event> {
    let causes = causes(cursor);
    let message = [text.to_owned()].into_iter().chain(causes.clone());
    let message = message.collect::<Vec<_>>().join(": ");
    let error = |class| {
        let error = BuildError::new(class, &message).quoting(line);
        causes.iter().fold(error, |error, it| error.quoting(it))
    };
    if starts_with_any(text, &["could not compile `", "aborting due to "]) {
        let signal = pattern!(r"\(signal: [0-9]+, (SIG[A-Z]+)");
        let Some(signal) = causes.iter().find_map(|cause| signal.captures(cause)) else {
            let step = BuildError::new(Class::Unknown, text).quoting(line);
            return Some(match text.starts_with("could not") {
                true => Event::CompilerFailed(step),
                false => Event::Failure(step),
            });
        };
        let crash = BuildError::new(Class::Crash, &format!("{text}: {}", &signal[1]));
        return Some(Event::FailedAbove(crash.quoting(line)));
    }
    if text.starts_with("the compiler unexpectedly panicked") {
        return Some(Event::Error(error(Class::Crash)));
    }
    // The manifest of a crate from a registry is too new for this cargo, or damaged.
    if contains_any(text, MANIFEST_FAULTS) && !message.contains("registry") {
        let names = quoted(&message);
        let file = names.iter().find(|name| name.ends_with("Cargo.toml"));
        let error = error(Class::Configure).at(file.and_then(|file| Place::parse(file)));
        return Some(Event::Fatal(
            error.about(names.iter().filter(|it| Some(*it) != file)),
        ));
    }
    (!causes.is_empty()).then(|| Event::Symptom(error(Class::Unknown)))
}

/// The first line under each `Caused by:`. They stay in place, as a build script's output follows.
fn causes(cursor: &Cursor) -> Vec<String> {
    let is_part = |text: &String| text.is_empty() || starts_with_any(text, &["Caused by:", "  "]);
    let lines: Vec<_> = cursor.following().take(40).take_while(is_part).collect();
    let pairs = lines.windows(2).filter(|pair| pair[0] == "Caused by:");
    pairs.map(|pair| pair[1].trim().to_owned()).collect()
}

fn read_relayed(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let mark = pattern!(r"^ *(= note: |cargo:warning=)|^warning: [^ ]+@[0-9][^ ]*: ").find(line)?;
    let formats = [linker::GNU, linker::LLD, compiler::COMPILER, driver::DRIVER];
    let mut formats = formats.iter();
    formats.find_map(|format| (format.read)(&line[mark.end()..], cursor))
}
