//! `PROGRAM: error: MESSAGE`, with no place in a source file.

use super::compiler::split_project;
use super::linker::is_linker;
use super::{Event, Format};
use crate::log::meaning::{
    has_system_reason, is_about_io, is_foreign, is_missing_file, names_a_warning, speaks_of_code,
    speaks_of_linking,
};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{base_name, contains_any, ends_with_any, pattern, quoted, starts_with_any};

pub const DRIVER: Format = Format {
    triggers: &["ror:", " error ", "ld: ", "ld.bfd: ", "fatal"],
    late_triggers: &[],
    read,
};

/// These only say that an earlier error was fatal.
const ECHOES: &[&str] = &[
    "ld returned ",
    "linker command failed",
    "assembler command failed",
    "too many errors emitted",
    "symbol(s) not found",
    "duplicate symbols for",
    "duplicate symbol for",
    "final link failed: bad value",
    "final link failed: nonrepresentable",
    "DSO missing from command line",
    "Could not parse ",
    "Could not scan ",
    "lto-wrapper failed",
    "Semantic errors in ",
    "Error count reached limit",
];

/// GNU ld and ld64 do not mark these as errors.
const UNMARKED: &[&str] = &[
    "cannot find ",
    "cannot open ",
    "can't open ",
    "not found",
    "unrecognized ",
    "unrecognised ",
    "unknown option",
    "final link failed",
    "error adding symbols",
    "file not recognized",
    "will not fit in region",
    "overflowed by",
    "syntax error",
    "hidden symbol ",
    "version node not found",
    "out of range",
    "failed",
    "duplicate symbol",
    "Cannot find ",
    "file too short",
    "file truncated",
    "malformed archive",
    "format not recognized",
    "can not be used when making",
];

/// A compiler's driver reads no source, so all that it can judge is its command line.
const COMMAND_LINE_FAULTS: &[&str] = &["argument", "option", "invalid value", "no input files"];

/// The tools that are built on clang's front end print its errors, and then say this.
pub const CLANG_TOOL: Format = Format {
    triggers: &["while processing"],
    late_triggers: &[],
    read: |line, _| {
        let error = || BuildError::new(Class::Unknown, line).quoting(line);
        (line.starts_with("Error while processing ")).then(|| Event::Derailed(error()))
    },
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let (text, project) = split_project(line);
    let text = if project.is_some() {
        text.trim_start()
    } else {
        text
    };
    let marked = pattern!(
        r"^(?:([^ :]+|[A-Za-z]:[^:]+|/[^:]+) *: |(nvcc|ptxas|nvlink) +|(ptxas [^;]+); |(<unknown>):0: )?(?:[Ff]atal error|[Ee]rror|fatal|Command line error)( [A-Z]+[0-9]+)? *: (.*)"
    );
    let (program, message) = match marked.captures(text) {
        Some(found) => {
            let program = found
                .get(1)
                .or(found.get(2))
                .or(found.get(3))
                .or(found.get(4));
            (
                program.map_or("", |program| program.as_str()),
                found.get(6)?.as_str(),
            )
        }
        None => text.split_once(": ").filter(|(program, message)| {
            is_linker(program)
                && !contains_any(message, &["warning: ", "WARNING: "])
                && (contains_any(message, UNMARKED) || message.contains("error: "))
        })?,
    };
    // A linker that has failed in unknown words has still said why.
    let reason = contains_any(message, &["ld returned ", "linker command failed"])
        .then(|| cursor.preceding().next());
    if let Some(reason) = reason
        .flatten()
        .filter(|reason| reason.contains(": ") && !contains_any(reason, &["warning: ", " -o "]))
    {
        let class = known_as(Class::Link, speaks_of_linking(&reason));
        return Some(Event::Symptom(
            BuildError::new(class, &reason)
                .quoting(&reason)
                .quoting(line),
        ));
    }
    let class = class(program, message, text);
    let error = BuildError::new(class, message)
        .making(project)
        .about(symbols(message))
        .quoting(line);
    let is_echo = contains_any(message, ECHOES);
    let is_builders = is_linker(program) || is_compiler(program) || text.starts_with("fatal error");
    if class == Class::Unknown && is_builders && !is_echo {
        return Some(Event::Derailed(error));
    }
    if !class.is_build_breakage() || is_echo {
        return Some(Event::Symptom(error));
    }
    let note = cursor.take_if(|text| text.starts_with("note: "));
    Some(Event::Error(
        note.into_iter()
            .fold(error, |error, note| error.quoting(&note)),
    ))
}

fn is_compiler(program: &str) -> bool {
    pattern!(
        r"(^|[-.])(gcc|g\+\+|cc|c\+\+|clang|clang\+\+|cl|flang|gfortran|cc1[a-z]*|c1|c1xx|f951|as|nvcc|ptxas|tblgen)($|[-._ ])"
    )
    .is_match(base_name(program))
}

fn known_as(class: Class, is_understood: bool) -> Class {
    if is_understood { class } else { Class::Unknown }
}

fn class(program: &str, message: &str, line: &str) -> Class {
    let name = base_name(program);
    let is_plain = !is_foreign(message) && !is_about_io(message) && !has_system_reason(message);
    let reads_code = program.starts_with("ptxas")
        || program.starts_with('<')
        || ends_with_any(program, &[".s", ".S", "tblgen"]);
    if is_linker(program) || name == "lto1" || message.contains("linker command") {
        known_as(Class::Link, speaks_of_linking(message))
    } else if reads_code {
        known_as(Class::Compile, is_plain && speaks_of_code(message))
    } else if is_compiler(program) {
        let libraries = [".a'", ".so'", ".o'", ".lib'", ".a: ", ".so: ", ".o: "];
        let class = match contains_any(message, &libraries) {
            true => Class::Link,
            false => Class::Compile,
        };
        let lacks_input =
            is_missing_file(message) || message.starts_with("no such file or directory");
        let is_about_flags = is_plain && contains_any(message, COMMAND_LINE_FAULTS);
        known_as(
            class,
            lacks_input || is_about_flags || is_compilers(message),
        )
    } else if starts_with_any(
        name,
        &["ccache", "sccache", "distcc", "icecc", "buildcache"],
    ) {
        // These stand between the build and the compiler, and never read the source.
        Class::Infra
    } else if program.is_empty() && is_compilers(message) {
        Class::Compile
    } else if line.starts_with("error") && is_plain && speaks_of_code(message) {
        Class::None
    } else {
        Class::Unknown
    }
}

/// What compilers say with no program name in front.
fn is_compilers(message: &str) -> bool {
    names_a_warning(message)
        || starts_with_any(
            message,
            &[
                "unknown argument",
                "unknown target ",
                "invalid value '",
                "Could not parse ",
                "Semantic errors in ",
            ],
        )
}

fn symbols(message: &str) -> Vec<String> {
    let bare = pattern!(
        r"(?:cannot find|unable to find library|library not found for) ([^ :'`]+)|^([^ ]+): No such file"
    );
    match bare
        .captures(message)
        .and_then(|found| found.get(1).or(found.get(2)))
    {
        Some(name) => vec![name.as_str().to_owned()],
        None => quoted(message),
    }
}
