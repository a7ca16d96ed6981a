//! What blame needs beyond the first error's place.

use landbot_blame::FrameKind::{Call, Definition, Include, Instantiation, Note, Reference};
use landbot_blame::{BuildError, FrameKind};

use crate::samples::named;
use crate::{first, read};

fn frames(error: &BuildError) -> Vec<(FrameKind, &str, Option<u32>)> {
    let frames = error.frames.iter();
    frames
        .map(|frame| (frame.kind, frame.file.as_str(), frame.line))
        .collect()
}

#[test]
fn gcc_chains_are_kept_nearest_first() {
    let error = first(named("gcc template"));
    let expected = [
        (Instantiation, "/w/app/main.cpp", Some(9)),
        (Include, "/w/inc/shelf.h", Some(2)),
        (Include, "/w/app/main.cpp", Some(1)),
    ];
    assert_eq!(frames(&error), expected);
    assert_eq!(error.symbols, ["struct Pear", "grams"]);
    assert_eq!(error.source.as_deref(), Some("return t.grams;"));
    assert_eq!(error.target.as_deref(), Some("app/main.cpp.o"));
    assert_eq!(error.column, Some(12));
}

#[test]
fn notes_go_to_their_own_error() {
    let errors = read(named("clang notes")).errors;
    let expected = [
        (Note, "/w/jug.h", Some(3)),
        (Include, "/w/mid.h", Some(2)),
        (Include, "/w/top.cpp", Some(1)),
    ];
    assert_eq!(errors.len(), 2);
    assert_eq!(frames(&errors[0]), expected);
    assert_eq!(errors[0].source.as_deref(), Some("pour(1, 2);"));
    assert_eq!(frames(&errors[1]), []);
    assert_eq!(
        errors[1].target.as_deref(),
        Some("CMakeFiles/t.dir/top.cpp.o")
    );
}

#[test]
fn mixed_jobs_get_their_own_targets() {
    let errors = read(named("mixed make jobs")).errors;
    let targets: Vec<_> = errors.iter().map(|error| error.target.as_deref()).collect();
    assert_eq!(targets, [Some("obj/one.c.o"), Some("obj/two.c.o")]);
}

#[test]
fn a_summary_does_not_repeat_an_error() {
    let errors = read(named("msbuild")).errors;
    assert_eq!(errors.len(), 1);
    assert_eq!(errors[0].target.as_deref(), Some("kitchen"));
}

#[test]
fn one_symbol_gathers_its_references() {
    let errors = read(named("gnu ld")).errors;
    let expected = [
        (Reference, "/w/a.c", Some(3)),
        (Reference, "obj/a.c.o", None),
        (Reference, "b.c", None),
    ];
    assert_eq!(errors.len(), 1);
    assert_eq!(frames(&errors[0]), expected);
    assert_eq!(errors[0].frames[0].text, "main");
    assert_eq!(errors[0].symbols, ["pour"]);
    assert_eq!(errors[0].target.as_deref(), Some("bin/app"));
}

#[test]
fn other_tools_keep_their_frames() {
    let cases: [(_, &[_]); 6] = [
        (
            "gnu ld duplicate",
            &[
                (Definition, "/w/b.c", Some(1)),
                (Definition, "/w/a.c", Some(2)),
            ],
        ),
        (
            "lld",
            &[
                (Reference, "/w/a.cpp", Some(3)),
                (Reference, "obj/a.cpp.o", None),
            ],
        ),
        ("nvcc", &[(Instantiation, "/w/use.cu", Some(20))]),
        ("tablegen", &[(Include, "/w/All.td", Some(1))]),
        ("cmake stack", &[(Call, "fruit/CMakeLists.txt", Some(2))]),
        ("gn", &[(Call, "//BUILD.gn", Some(1))]),
    ];
    for (name, expected) in cases {
        assert_eq!(frames(&first(named(name))), expected, "{name}");
    }
    assert_eq!(first(named("cmake stack")).symbols, ["pear.c"]);
}

#[test]
fn a_flood_keeps_its_first_errors_and_the_exit_code_still_counts() {
    let log: String = (1..=6000)
        .map(|line| format!("a.c:{line}:1: error: no\n"))
        .collect();
    let lines: Vec<_> = read(&log)
        .errors
        .iter()
        .filter_map(|error| error.line)
        .collect();
    assert_eq!(lines, (1..=100).collect::<Vec<_>>());
    assert_eq!(read(log + "program finished with exit code 0\n").errors, []);
}
