//! `PLACE: error: MESSAGE`, as gcc, clang, clang-cl, MSVC, nvcc, flang, TableGen and the
//! assemblers print it, with the chains above it and the notes below.

use super::{Event, Format, MAX_TEXT, judgement};
use crate::log::meaning::{is_foreign, is_missing_file};
use crate::log::model::{BuildError, Class, Frame, FrameKind};
use crate::log::scan::Cursor;
use crate::log::text::{Place, base_name, clip, contains_any, is_number, quoted, starts_with_any};

pub const COMPILER: Format = Format {
    triggers: &["ror:", " error ", "sorry, unimpl"],
    late_triggers: &[],
    read,
};

pub const GFORTRAN: Format = Format {
    triggers: &["ror:"],
    late_triggers: &[],
    read: read_gfortran,
};

/// How many lines of context are read on each side of an error.
const MAX_CONTEXT: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Severity {
    Error,
    /// An error that the tool cannot go on from.
    Fatal,
    Warning,
    Note,
}

const SEVERITIES: &[(&str, Severity)] = &[
    ("error", Severity::Error),
    ("fatal error", Severity::Fatal),
    ("catastrophic error", Severity::Fatal),
    ("Error", Severity::Error),
    ("Fatal error", Severity::Fatal),
    ("Fatal Error", Severity::Fatal),
    ("sorry, unimplemented", Severity::Error),
    ("warning", Severity::Warning),
    ("Warning", Severity::Warning),
    ("remark", Severity::Warning),
    ("portability", Severity::Warning),
    ("note", Severity::Note),
    ("message", Severity::Note),
    ("Info", Severity::Note),
    ("in the context", Severity::Note),
    ("because", Severity::Note),
];

struct Diagnostic<'a> {
    place: Place<'a>,
    severity: Severity,
    /// With MSVC's code in front.
    message: &'a str,
    /// The project that MSBuild appends.
    project: Option<&'a str>,
}

impl<'a> Diagnostic<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (line, project) = split_project(line);
        let (place, rest) = line.split_once(": ")?;
        // Older clang-cl puts two spaces here.
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        let (severity, message) = SEVERITIES.iter().find_map(|&(word, severity)| {
            let rest = rest.strip_prefix(word)?;
            let coded = rest.strip_prefix(' ').filter(|rest| starts_with_code(rest));
            Some((severity, rest.trim_start().strip_prefix(':').or(coded)?))
        })?;
        Some(Self {
            place: Place::with_line(place)?,
            severity,
            message: message.trim(),
            project,
        })
    }
}

/// `C2065: `, `A2008: ` or `#20-D: `.
fn starts_with_code(text: &str) -> bool {
    let code = text.split_once(':').map_or("", |(code, _)| code.trim_end());
    !code.contains(' ') && code.contains(|c: char| c.is_ascii_digit())
}

pub fn split_project(line: &str) -> (&str, Option<&str>) {
    match line.strip_suffix("proj]").and(line.rsplit_once(" [")) {
        Some((rest, project)) => (
            rest,
            base_name(project).rsplit_once('.').map(|split| split.0),
        ),
        None => (line, None),
    }
}

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let found = Diagnostic::parse(line)?;
    let is_fatal = found.severity == Severity::Fatal;
    if !is_fatal && found.severity != Severity::Error {
        return None;
    }
    if found.message.starts_with("MSB") {
        // MSBuild's own errors only say that something it ran has failed.
        let step = BuildError::new(Class::Unknown, found.message).making(found.project);
        return Some(Event::FailedAbove(step.quoting(line)));
    }
    let scratch = ["CMakeTmp", "CMakeScratch", "meson-private"];
    if base_name(found.place.file).starts_with("conftest.")
        || contains_any(found.place.file, &scratch)
    {
        // A configure step's probes fail by design.
        return Some(Event::Noise);
    }
    // MSVC's C2220 only says that the warning on the next line is fatal.
    let is_warning =
        |text: &str| Diagnostic::parse(text).is_some_and(|d| d.severity == Severity::Warning);
    let warning = cursor.take_if(|text| found.message.starts_with("C2220") && is_warning(text));
    // clang wraps a long line to the width of the terminal.
    let wrapped = cursor.take_if(|text| found.message.is_empty() && text.starts_with("      "));
    let message = match warning.as_deref().and_then(Diagnostic::parse) {
        Some(warning) => format!("{} ({})", warning.message, found.message),
        None => wrapped
            .as_deref()
            .unwrap_or(found.message)
            .trim()
            .to_owned(),
    };

    let mut error = BuildError::new(Class::None, &message)
        .at(Some(found.place))
        .making(found.project)
        .about(symbols(&message));
    let above = chains_above(cursor, found.place.file);
    above
        .iter()
        .take(8)
        .rev()
        .for_each(|text| error.quote(text));
    error.quote(line);
    warning
        .iter()
        .chain(&wrapped)
        .for_each(|text| error.quote(text));
    // Half the frames are kept for the chains, however many candidates the notes list.
    notes_below(&mut error, cursor);
    error.frames.truncate(super::MAX_FRAMES / 2);
    for frame in above.iter().filter_map(|text| chain_frame(text)) {
        error.add_frame(frame);
    }
    sort_gcc_includes(&mut error, &above);
    // An assembler whose input was cut short finds faults in the last line.
    let is_cut_short =
        (cursor.preceding().take(2)).any(|text| text.contains("Warning: end of file"));
    error.class = judgement::class(&error, is_fatal || is_cut_short);
    Some(match error.class {
        Class::None => Event::Symptom(error),
        Class::Unknown if is_fatal || is_cut_short => Event::Derailed(error),
        _ => Event::Error(error),
    })
}

fn symbols(message: &str) -> Vec<String> {
    match message.strip_suffix(": No such file or directory") {
        Some(header) if !header.contains(' ') => vec![header.to_owned()],
        _ => quoted(message),
    }
}

/// The lines that lead up to an error, nearest first.
fn chains_above(cursor: &Cursor, file: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut echoes = Vec::new();
    for text in cursor.preceding().take(MAX_CONTEXT) {
        if gutter(&text).is_some() {
            // Newer gcc echoes the source under `required from here`.
            echoes.push(text);
        } else if chain_frame(&text).is_some() && (echoes.is_empty() || !is_include(&text))
            || echoes.is_empty() && is_scope(&text, file)
        {
            lines.append(&mut echoes);
            lines.push(text);
        } else {
            break;
        }
    }
    lines
}

/// gcc's `file: In function 'f':` and the like.
fn is_scope(line: &str, file: &str) -> bool {
    starts_with_any(
        line,
        &["In function ", "In member function ", "In constructor "],
    ) || contains_any(line, &[": In instantiation of ", ": In substitution of "])
        || line.starts_with(file) && line.ends_with(':')
        || line.ends_with(':') && contains_any(line, &[": In ", ": At "])
}

fn is_include(line: &str) -> bool {
    chain_frame(line).is_some_and(|frame| frame.kind == FrameKind::Include)
}

fn chain_frame(line: &str) -> Option<Frame> {
    let line = line.trim_start();
    let place = |text| Place::with_line(str::trim_end_matches(text, [':', ',']));
    let included = ["In file included from ", "Included from ", "from "];
    let included = included.iter().find_map(|start| line.strip_prefix(start));
    let imported = || Some(line.split_once("' imported from ")?.1);
    if let Some(rest) = included.or_else(imported) {
        return Some(Frame::new(FrameKind::Include, place(rest)?, ""));
    }
    if let Some((function, rest)) = line
        .strip_prefix("inlined from ")
        .and(line.rsplit_once(" at "))
    {
        return Some(Frame::new(FrameKind::Instantiation, place(rest)?, function));
    }
    let (rest, text) = line.split_once(":   ")?;
    starts_with_any(text, &["required ", "recursively required ", "in "]).then_some(Frame::new(
        FrameKind::Instantiation,
        place(rest)?,
        text,
    ))
}

/// gcc lists the nearest includer first, and clang last.
fn sort_gcc_includes(error: &mut BuildError, above: &[String]) {
    let first = error
        .frames
        .iter()
        .position(|frame| frame.kind == FrameKind::Include);
    if let Some(first) = first
        && above
            .iter()
            .any(|text| text.trim_start().starts_with("from "))
    {
        let includes = error.frames[first..].iter();
        let count = includes
            .take_while(|frame| frame.kind == FrameKind::Include)
            .count();
        error.frames[first..first + count].reverse();
    }
}

/// Splits `  12 | code` into its line number, which a caret's line lacks, and its code.
pub fn gutter(line: &str) -> Option<(Option<u32>, &str)> {
    let (number, code) = line.split_once('|')?;
    let number = number.strip_suffix(' ')?.trim();
    (is_number(number) || number.is_empty() || number == "+++").then(|| (number.parse().ok(), code))
}

pub fn is_caret(line: &str) -> bool {
    line.contains('^') && line.chars().all(|c| " \t^~-".contains(c))
}

fn notes_below(error: &mut BuildError, cursor: &mut Cursor) {
    for _ in 0..MAX_CONTEXT {
        if let Some(code) = take_echo(error, cursor) {
            if error.frames.is_empty() && error.source.is_none() {
                error.source = code.map(|code| clip(code.trim(), MAX_TEXT));
            }
            continue;
        }
        // A note may have a chain of its own, which looks the same as the next error's.
        let mut ahead = cursor.clone();
        while ahead.take(chain_frame).is_some() {}
        let Some((text, frame)) = ahead.take(|text| Some((text.to_owned(), note(text)?))) else {
            return;
        };
        *cursor = ahead;
        error.quote(&text);
        frame.into_iter().for_each(|frame| error.add_frame(frame));
    }
}

/// Takes echoed source, and gives its code if it can be the error's own line.
fn take_echo(error: &mut BuildError, cursor: &mut Cursor) -> Option<Option<String>> {
    if let Some(text) = cursor.take_if(|text| gutter(text).is_some() || is_caret(text)) {
        error.quote(&text);
        let own = gutter(&text).filter(|(number, _)| *number == error.line);
        return Some(own.map(|(_, code)| code.to_owned()));
    }
    // With no gutter, only the caret below marks a line as source. A fix-it may follow.
    let mut ahead = cursor.clone();
    let code = ahead.take_if(|text| Diagnostic::parse(text).is_none())?;
    let caret = ahead.take_if(is_caret)?;
    let fix = ahead
        .take_if(|text| text.starts_with("  ") && !text.contains(": ") && note(text).is_none());
    *cursor = ahead;
    [&code, &caret]
        .into_iter()
        .chain(&fix)
        .for_each(|text| error.quote(text));
    Some(Some(code))
}

/// Reads a line that belongs to the error above it, and the place that it names, if any.
fn note(line: &str) -> Option<Option<Frame>> {
    const INSTANTIATION: &[&str] = &[
        "in instantiation of",
        "while substituting",
        "while checking",
        "see reference to",
        "while compiling",
        "instantiated from",
    ];
    if let Some(found) = Diagnostic::parse(line) {
        let kind = if contains_any(found.message, &["from macro", "of macro"]) {
            FrameKind::Macro
        } else if starts_with_any(found.message, INSTANTIATION) {
            FrameKind::Instantiation
        } else {
            FrameKind::Note
        };
        let is_note = found.severity == Severity::Note;
        return is_note.then(|| Some(Frame::new(kind, found.place, found.message)));
    }
    // nvcc: `detected during instantiation of "f" at line 3 of FILE`, or `FILE(3): here`.
    let text = split_project(line).0.trim_start();
    if let Some(place) = text.strip_suffix(": here").and_then(Place::with_line) {
        return Some(Some(Frame::new(FrameKind::Instantiation, place, "")));
    }
    if starts_with_any(text, &["detected during", "instantiation of "]) {
        let frame = text.rsplit_once(" at line ").and_then(|(what, place)| {
            let (line, file) = place.split_once(" of ")?;
            let place = Place {
                line: line.parse().ok(),
                ..Place::parse(file)?
            };
            Some(Frame::new(FrameKind::Instantiation, place, what))
        });
        return Some(frame);
    }
    // MSVC lists template arguments in an indented `with [ T=int ]`.
    let is_argument = line.starts_with("        ")
        && (matches!(text, "with" | "[" | "]" | "and")
            || text.contains('=') && !text.contains(": "));
    (is_argument || text.starts_with("note: ")).then_some(None)
}

/// gfortran prints the place and the source first, and `Error:` last.
fn read_gfortran(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let message = line
        .strip_prefix("Error: ")
        .or(line.strip_prefix("Fatal Error: "))?;
    let above: Vec<_> = cursor.preceding().take(8).collect();
    let is_place = |text: &String| text.ends_with(':') && gutter(text).is_none();
    let first = above.iter().position(is_place)?;
    let place = Place::with_line(above[first].trim_end_matches(':'))?;
    let is_understood =
        !is_foreign(message) && (line.starts_with("Error") || is_missing_file(message));
    let class = if is_understood {
        Class::Compile
    } else {
        Class::Unknown
    };
    let mut error = BuildError::new(class, message)
        .at(Some(place))
        .about(quoted(message));
    above[..=first]
        .iter()
        .rev()
        .for_each(|text| error.quote(text));
    Some(Event::Error(error.quoting(line)))
}
