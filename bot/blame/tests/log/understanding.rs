//! An error convicts only if it is understood. Seeded, so that a failure repeats.

use fastrand::Rng;
use landbot_blame::{BuildError, Class};

use crate::{first, read, samples};

/// Words that no tool prints, or a few that it might print in another language.
fn strange_words(rng: &mut Rng) -> String {
    const FOREIGN: &[&str] = &[
        "Auf dem Gerät ist kein Platz",
        "la variable n'a pas été déclarée",
        "geen ruimte meer over",
        "デバイスに空き領域がありません",
        "нет места на устройстве",
    ];
    if rng.bool() {
        return FOREIGN[rng.usize(..FOREIGN.len())].to_owned();
    }
    let words = (0..rng.usize(1..7)).map(|_| {
        let letters = std::iter::repeat_with(|| rng.lowercase()).take(5);
        format!("zq{}", String::from_iter(letters))
    });
    Vec::from_iter(words).join(" ")
}

fn can_convict(error: &BuildError) -> bool {
    error.class.is_build_breakage() && error.has_known_words()
}

#[test]
fn no_real_error_can_convict_once_its_words_are_strange() {
    let mut replaced = 0;
    for sample in samples::all() {
        let Some(error) = read(sample.log).errors.into_iter().next() else {
            continue;
        };
        // A sample that has no place may be read by a later line instead.
        if error.line.is_none() || !sample.log.contains(&error.message) {
            continue;
        }
        for seed in 0..8 {
            let words = strange_words(&mut Rng::with_seed(seed));
            let errors = read(sample.log.replace(&error.message, &words)).errors;
            let mut strange = errors.iter().filter(|it| it.message.contains(&words));
            assert!(!strange.any(can_convict), "{} with {words}", sample.name);
            replaced += 1;
        }
    }
    assert!(replaced > 400, "{replaced}");
}

#[test]
fn a_fatal_error_of_unknown_meaning_is_unknown_and_voids_its_commands_others() {
    let forms = [
        "/w/a.cpp:90:1: fatal error: ",
        "D:\\w\\a.cpp(90): fatal error C1999: ",
        "/w/a.cu(90): catastrophic error: ",
        "/tmp/a.s:90: Fatal error: ",
        "cc1plus: fatal error: ",
        "fatal error: ",
        "ld.lld: error: ",
    ];
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let form = forms[rng.usize(..forms.len())];
        let earlier = ["", "/w/a.cpp:4:1: error: unknown type name 'Cup'\n"][rng.usize(..2)];
        let output = format!("{earlier}{form}{}\n", strange_words(&mut rng));
        let log = match rng.u8(..3) {
            0 => format!("FAILED: a.o\nc++ -c a.cpp\n{output}"),
            1 => format!("{output}make: *** [Makefile:2: a.o] Error 1\n"),
            _ => output,
        };
        let diagnosis = read(&log);
        assert_eq!(diagnosis.class, Class::Unknown, "{log}");
        assert!(!diagnosis.errors.iter().any(can_convict), "{log}");
    }
}

#[test]
fn the_real_errors_of_each_tool_are_in_known_words() {
    let names = [
        "gcc template",
        "msbuild",
        "tablegen",
        "gnu ld",
        "cmake stack",
        "sphinx at once",
        "rustc",
        "tsc",
        "go",
        "maven",
        "meson",
    ];
    for name in names {
        assert!(can_convict(&first(samples::named(name))), "{name}");
    }
}
