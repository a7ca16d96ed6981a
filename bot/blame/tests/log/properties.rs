//! Seeded, so that a failure repeats.

use std::io::{self, Read};

use fastrand::Rng;
use landbot_blame::{Class, diagnose};

use crate::{read, samples};

#[test]
fn mangled_logs_give_a_sound_diagnosis() {
    let samples = samples::all();
    let lines: Vec<_> = samples
        .iter()
        .flat_map(|sample| sample.log.lines())
        .chain(crate::runners::all().flat_map(|sample| sample.log.lines()))
        .collect();
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let mut log = Vec::new();
        for _ in 0..rng.usize(1..30) {
            let mut line = lines[rng.usize(..lines.len())].as_bytes().to_vec();
            let at = rng.usize(..=line.len());
            match rng.u8(..6) {
                0 => line.truncate(at),
                1 => drop(line.drain(..at)),
                2 => line.insert(at, rng.u8(..)),
                3 => drop(line.splice(at..at, "‘é".bytes())),
                _ => {}
            }
            log.extend(line);
            log.extend((rng.u8(..10) > 0).then_some(b'\n'));
        }
        let diagnosis = read(&log);
        let first = diagnosis
            .errors
            .first()
            .map_or(Class::None, |error| error.class);
        assert_eq!(diagnosis.class, first, "seed {seed}");
        for error in &diagnosis.errors {
            assert_ne!(error.class, Class::None, "seed {seed}");
            assert!(
                error.signature().0.starts_with(&error.class.to_string()),
                "seed {seed}"
            );
        }
    }
}

/// The reader takes a mebibyte at a time, and holds back the last 96 KiB of it.
#[test]
fn an_error_reads_the_same_across_the_edge_of_a_block() {
    let log = samples::named("gcc template");
    let expected = read(log);
    let mut rng = Rng::with_seed(1);
    for edge in [1 << 20, (1 << 20) - (96 << 10)] {
        for _ in 0..6 {
            let filler = |bytes: usize| format!("{}\n", "z".repeat(63)).repeat(bytes / 64);
            let before = filler(edge - rng.usize(..log.len()));
            assert_eq!(
                read(format!("{before}{log}\n{}", filler(200 << 10))),
                expected
            );
        }
    }
}

#[test]
fn an_endless_line_hides_nothing_after_it() {
    let log = samples::named("clang notes");
    let long = io::repeat(b'z').take(5 << 20);
    let diagnosis = diagnose(long.chain(&b"\n"[..]).chain(log.as_bytes()));
    assert_eq!(diagnosis.expect("readable"), read(log));
}

#[test]
fn short_reads_change_nothing() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.by_ref().take(1).read(buffer)
        }
    }
    for sample in samples::all() {
        let diagnosis = diagnose(Trickle(sample.log.as_bytes()));
        assert_eq!(
            diagnosis.expect("readable"),
            read(sample.log),
            "{}",
            sample.name
        );
    }
}
