//! The names and places that blame needs of each language's errors.

use crate::samples::named;
use crate::{first, read};

#[test]
fn each_error_gives_its_names_with_the_subject_first() {
    let cases: [(&str, &[&str]); 11] = [
        ("rustc", &["", "restock Jar", "u32 u8"]),
        ("rustc module", &["gone", "crate::cup cup"]),
        ("tsc pretty", &["./jar gone", "./cup", ""]),
        (
            "go",
            &["Gone jar", "Pour jar", "Restock Jar", "x", "M", "Lid Jar"],
        ),
        ("go import", &["example.org/kit/cup"]),
        (
            "javac",
            &[
                "kit.gone",
                "run Runnable",
                "restock Jar",
                "pour Jar",
                "lid Jar",
                "Jar",
            ],
        ),
        ("maven", &["OutOfMemoryErrors Run"]),
        ("meson", &["gone"]),
        ("meson source", &["pear.c"]),
        ("automake", &["GONE"]),
        ("autoconf", &["AC_GONE_MACRO"]),
    ];
    for (name, expected) in cases {
        let errors = read(named(name)).errors;
        let names = errors.iter().map(|error| error.symbols.join(" "));
        assert_eq!(
            Vec::from_iter(names.take(expected.len())),
            expected,
            "{name}"
        );
    }
}

#[test]
fn related_places_become_frames() {
    let cases = [
        ("rustc", 0, "src/jar.rs", 1, "function defined here"),
        (
            "rustc",
            1,
            "src/jar.rs",
            2,
            "method `restock` not found for this struct",
        ),
        (
            "tsc pretty",
            2,
            "jar.ts",
            1,
            "An argument for 'b' was not provided.",
        ),
    ];
    for (name, index, file, line, text) in cases {
        let frames = read(named(name)).errors.remove(index).frames;
        let frames = Vec::from_iter(frames.iter().map(|it| (&*it.file, it.line, &*it.text)));
        assert_eq!(frames, [(file, Some(line), text)], "{name}");
    }
}

#[test]
fn the_echoed_source_is_kept() {
    let cases = [
        ("rustc", "jar::pour(1)"),
        ("tsc pretty", r#"import { pour, gone } from "./jar";"#),
        ("javac", "import kit.gone.Cup;"),
    ];
    for (name, source) in cases {
        assert_eq!(first(named(name)).source.as_deref(), Some(source));
    }
}

#[test]
fn colour_inside_a_heading_hides_no_error_of_a_long_log() {
    let progress = "   Compiling jug v0.1.0\n".repeat(10_000);
    for name in ["rustc syntax", "tsc pretty"] {
        let coloured = named(name).replace("error", "\x1b[91merror\x1b[0m");
        assert_eq!(
            first(&format!("{coloured}\n{progress}")),
            first(named(name))
        );
    }
}
