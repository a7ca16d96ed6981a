//! Whether a line in a C compiler's form is a compiler's judgement of the source. Linters, tests
//! and compilers that meet a full disk all print that form.

use crate::log::meaning::{
    is_about_io, is_authors, is_foreign, is_known_fault, is_missing_file, names_a_warning,
    speaks_of_code,
};
use crate::log::model::{BuildError, Class};
use crate::log::text::{base_name, contains_any, pattern, starts_with_any};

/// The extensions of what compilers read. The C++ library's headers have none.
const SOURCES: &str = "c cc cp cpp cxx c++ cppm ixx h hh hp hpp hxx h++ i ii inc inl ipp tcc tpp txx \
    def gen in m mm cu cuh hip cl clcpp hlsl metal ispc modulemap td s asm f for f77 f90 f95 f03 \
    f08 cuf swift cs d zig vala y yy ypp l";

/// The faults of the source that a compiler cannot go on from, besides a missing file.
const FATAL_FAULTS: &[&str] = &[
    "too many errors",
    "cyclic dependency in module",
    "could not build module",
    "instantiation depth",
    "exceeded maximum depth",
    "nesting level",
    "nested too deeply",
];

/// MSVC's fatal errors that are about the source: its brackets, directives and limits.
const FATAL_CODES: &[u32] = &[
    1003, 1004, 1010, 1012, 1014, 1016, 1017, 1018, 1019, 1020, 1021, 1022, 1026, 1057, 1061, 1070,
    1071, 1075, 1091, 1128, 1189, 1202, 1903,
];

/// `Class::None` means that only the command which printed the error can tell.
pub fn class(error: &BuildError, is_fatal: bool) -> Class {
    let message = error.message.as_str();
    let name = base_name(error.file.as_deref().unwrap_or(""));
    let extension = name.rsplit_once('.').map(|it| it.1.to_ascii_lowercase());
    let is = |kinds: &str| (extension.as_ref()).is_some_and(|it| kinds.split(' ').any(|k| k == it));
    let is_linters =
        pattern!(r" (\[[A-Za-z][A-Za-z0-9_.,+-]*\]|\([a-z]+(_[a-z]+)+\))$|-Wclang-format");
    let understood = |is_understood| match is_understood {
        true => Class::Compile,
        false => Class::Unknown,
    };
    if is_authors(error) {
        Class::Compile
    } else if is_tests(message) {
        Class::Test
    } else if is_linters.is_match(message) || is("py pyi sh js yml yaml md rst") {
        Class::Unknown
    } else if let Some(code) = msvc_code(message) {
        let lacks_source = code == 1083 && is_missing_file(message) && message.contains("No such");
        understood(code >= 2000 || FATAL_CODES.contains(&code) || lacks_source)
    } else if names_a_warning(message) || is_missing_file(message) {
        Class::Compile
    } else if is_foreign(message) || is_about_io(message) {
        Class::Unknown
    } else if is_fatal {
        understood(is_known_fault(message) || contains_any(message, FATAL_FAULTS))
    } else if extension.is_some() && !is(SOURCES) {
        Class::None
    } else if error.column.is_some() || error.source.is_some() || is("s asm td") {
        Class::Compile
    } else {
        // With no column it is an old compiler's or nvcc's, which begin in lower case, or Doxygen's.
        let is_sentence = pattern!(r"^[A-Z][a-z]").is_match(message);
        let is_about_comment = contains_any(message, &["document", " command", "comment"]);
        match speaks_of_code(message) && !is_sentence && !is_about_comment {
            true => Class::Compile,
            false => Class::None,
        }
    }
}

fn msvc_code(message: &str) -> Option<u32> {
    message.strip_prefix('C')?.split_once(':')?.0.parse().ok()
}

fn is_tests(message: &str) -> bool {
    const FILE_CHECK: &[&str] = &[
        ": expected string not found in input",
        ": excluded string found in input",
        ": is not on the line after the previous match",
        ": is not on the same line as the previous match",
        ": is on the same line as previous match",
        ": no match expected",
    ];
    // gtest's on Windows, then Boost.Test's, CppUTest's and XCTest's.
    const ASSERTIONS: &[&str] = &[
        "Expected equality of",
        "Expected: ",
        "Value of: ",
        "in \"",
        "Failure in TEST",
        "-[",
    ];
    contains_any(message, FILE_CHECK)
        || starts_with_any(message, ASSERTIONS)
        || pattern!(r"^[A-Za-z0-9_]+\.[A-Za-z0-9_]+ : ").is_match(message)
}
