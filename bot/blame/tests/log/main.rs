//! The log reader: text in, expected values out.

mod classes;
mod details;
mod files;
mod languages;
mod properties;
mod runners;
mod samples;
mod signatures;
mod understanding;
mod wrappers;

use landbot_blame::{BuildError, Diagnosis, diagnose};

fn read(log: impl AsRef<[u8]>) -> Diagnosis {
    diagnose(log.as_ref()).expect("a slice can be read")
}

fn first(log: &str) -> BuildError {
    let mut errors = read(log).errors.into_iter();
    errors
        .next()
        .unwrap_or_else(|| panic!("no error in:\n{log}"))
}
