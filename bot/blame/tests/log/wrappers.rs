//! However a log was stored or passed on, it reads the same.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use landbot_blame::{Class, diagnose};

use crate::{read, samples};

fn each_line(log: &str, wrap: impl Fn(&str) -> String) -> String {
    log.lines().map(|line| wrap(line) + "\n").collect()
}

fn utf16(log: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{log}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).expect("a vector takes any bytes");
    encoder.finish().expect("a vector takes any bytes")
}

fn lettered(log: &str) -> String {
    let header = "hninja\nh in dir /w (timeout 1200 secs)\nh  TOKEN=secret\n";
    header.to_owned() + &each_line(log, |line| format!("o{line}"))
}

#[test]
fn every_sample_reads_the_same_in_every_wrapper() {
    for sample in samples::all() {
        let log = sample.log;
        let stamped = |line: &str| format!("2030-01-02T03:04:05.6789012Z {line}");
        let coloured = log.replace("error:", "\x1b[1;31merror:\x1b[m\x1b[K");
        let is_built = read(log).class.is_build_breakage();
        let forms: [(_, Vec<u8>); 15] = [
            ("CRLF", log.replace('\n', "\r\n").into()),
            ("BOM", format!("\u{feff}{log}").into()),
            ("UTF-16LE", utf16(log, u16::to_le_bytes)),
            ("UTF-16BE", utf16(log, u16::to_be_bytes)),
            ("gzip", gzip(log.as_bytes())),
            ("gzipped UTF-16", gzip(&utf16(log, u16::to_le_bytes))),
            (
                "colours",
                each_line(&coloured, |line| format!("\x1b[1m{line}\x1b[0m")).into(),
            ),
            ("Actions", each_line(log, stamped).into()),
            (
                "annotations",
                each_line(log, |line| match is_built && line.contains("error") {
                    true => stamped(&format!("##[error]{line}")),
                    false => stamped(line),
                })
                .into(),
            ),
            (
                "gh",
                each_line(log, |line| format!("job\tstep\t{}", stamped(line))).into(),
            ),
            (
                "no-break spaces",
                log.replace("\n  ", "\n\u{a0}\u{a0}").into(),
            ),
            (
                "letters and times",
                each_line(log, |line| format!("e{}", stamped(line))).into(),
            ),
            ("stream letters", lettered(log).into()),
            ("mail", each_line(log, |line| format!("> {line}")).into()),
            (
                "mailed letters",
                each_line(&lettered(log), |line| format!("> > {line}")).into(),
            ),
        ];
        let expected = read(log);
        for (form, bytes) in forms {
            assert_eq!(read(bytes), expected, "{} with {form}", sample.name);
        }
    }
}

#[test]
fn a_prefix_of_any_shape_is_seen_through() {
    let prefixes: [fn(usize) -> String; 10] = [
        |n| format!("2030-01-02T03:04:05.{n:06}Z 01{} ", ["O", "E"][n % 2]),
        |n| format!("[{}] ", ["linux-gcc", "docs"][n % 2]),
        |n| format!("03:04:{:02}  ", n % 60),
        |n| format!("#9 {n}.27 "),
        |_| "builder-1  | ".to_owned(),
        |_| "Step #2 - \"make\": ".to_owned(),
        |n| format!("Jan 02 03:04:05 host ci[{n}]: "),
        |n| format!("[03:04:05]W:\t [Step {}/9] ", n % 9),
        |n| format!("2030/01/02 03:04:05,{n:03} INFO "),
        |_| "kit> ".to_owned(),
    ];
    let names = [
        "gcc template",
        "clang notes",
        "gnu ld",
        "cmake stack",
        "lit",
        "ctest",
        "rustc",
        "go",
        "javac",
        "maven",
        "traceback",
    ];
    for log in names.map(samples::named) {
        for prefix in prefixes {
            let lines = log.lines().enumerate();
            let wrapped: String = lines
                .map(|(n, line)| format!("{}{line}\n", prefix(n)))
                .collect();
            assert_eq!(read(&wrapped), read(log), "{wrapped}");
            assert_eq!(read(wrapped.replace(' ', "\u{a0}")).class, read(log).class);
        }
    }
}

#[test]
fn a_prefix_may_start_in_the_middle_of_a_log() {
    let log = samples::named("gcc template");
    let preamble = "Cloning the repository\n".repeat(100);
    let wrapped = each_line(log, |line| format!("[linux] {line}"));
    assert_eq!(read(preamble + &wrapped), read(log));
}

#[test]
fn carriage_returns_end_lines_only_where_nothing_else_does() {
    let log = samples::named("gcc template");
    assert_eq!(read(log.replace('\n', "\r")), read(log));
    assert_eq!(read("a.c:1:1: error: no\rall is well\ndone\n").errors, []);
}

#[test]
fn headers_are_read_but_never_quoted() {
    let log = "hninja\nh in dir /w\nh  A=a.c:1:1: error: secret\noFAILED: a.o\nh  B=secret\n\
               hcommand timed out: 9 seconds without output running [b'secret']\n";
    let diagnosis = read(log);
    assert_eq!(diagnosis.errors[0].message, "command timed out");
    assert!(!format!("{diagnosis:?}").contains("secret"));
}

#[test]
fn words_that_start_with_a_stream_letter_keep_it() {
    let error = crate::first("hello.c:1:1: error: no\nother.c:1:1: error: no\n");
    assert_eq!(error.file.as_deref(), Some("hello.c"));
}

#[test]
fn a_damaged_gzip_is_an_error_that_says_so() {
    let bytes = gzip(samples::named("lld").as_bytes());
    let error = diagnose(&bytes[..bytes.len() / 2]).expect_err("half a stream");
    assert!(
        error.to_string().starts_with("cannot unzip the log"),
        "{error}"
    );
}

#[test]
fn an_empty_log_has_no_errors() {
    assert_eq!(read("").class, Class::None);
}
