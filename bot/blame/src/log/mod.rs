//! Reads a build log into its errors.
//!
//! `scan` finds the few lines that hold a trigger word, one of the `formats` reads each such line
//! with its neighbours into an event, and `findings` decides which events the build failed for.

mod findings;
mod formats;
mod line;
mod machine;
mod model;
mod scan;
mod signature;
mod text;
mod triggers;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

pub use model::{BuildError, Class, Diagnosis, Frame, FrameKind, Signature};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Reads a log of any size, plain or gzipped, in bounded memory.
///
/// # Errors
/// Only when `log` cannot be read or is a damaged gzip stream. Any bytes are a log.
pub fn diagnose(mut log: impl Read) -> io::Result<Diagnosis> {
    let mut magic = Vec::new();
    log.by_ref().take(2).read_to_end(&mut magic)?;
    let mut bytes = magic.chain(log);
    if magic == GZIP_MAGIC {
        read(&mut MultiGzDecoder::new(bytes))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot unzip the log: {error}")))
    } else {
        read(&mut bytes)
    }
}

fn read(bytes: &mut dyn Read) -> io::Result<Diagnosis> {
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    let mut findings = findings::Findings::default();
    scan::scan(text, &mut findings)?;
    Ok(findings.conclude())
}
