//! The log of a build, from its download to its errors.

use std::{
    io::{BufRead, BufReader, Read, Seek, Write},
    sync::LazyLock,
};

use anyhow::Result;
use landbot_blame::Diagnosis;
use landbot_core::model::Failure;
use regex::bytes::Regex;

/// A log on its way from a server. It goes to a file, so its size costs no memory.
pub struct Spool {
    file: std::fs::File,
    size: usize,
}

impl Spool {
    const LARGEST: usize = 256 << 20;

    pub fn new() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            size: 0,
        })
    }

    /// Returns whether there is room for more.
    pub fn add(&mut self, bytes: &[u8]) -> Result<bool> {
        self.file.write_all(bytes)?;
        self.size += bytes.len();
        Ok(self.size < Self::LARGEST)
    }

    pub async fn diagnose(&mut self) -> Result<Diagnosis> {
        self.file.rewind()?;
        let file = self.file.try_clone()?;
        Ok(tokio::task::spawn_blocking(|| landbot_blame::diagnose(file)).await??)
    }

    /// The commits that git says it checked out, and ids that stand alone on a line.
    pub fn checkouts(&mut self) -> Result<Vec<String>> {
        const MOST: usize = 20;
        /// A longer line is read in pieces, so that it costs no memory either.
        const PIECE: u64 = 64 << 10;
        static CHECKOUT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"HEAD is now at ([0-9a-f]{7,40})|^(?:[oe]|\S+Z )?'?([0-9a-f]{40})'?\s*$")
                .expect("a valid pattern")
        });
        self.file.rewind()?;
        let (mut ids, mut line) = (Vec::new(), Vec::new());
        let mut log = BufReader::new(&self.file);
        while ids.len() < MOST && (&mut log).take(PIECE).read_until(b'\n', &mut line)? > 0 {
            let id = CHECKOUT
                .captures(&line)
                .and_then(|found| found.get(1).or(found.get(2)));
            ids.extend(id.map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()));
            line.clear();
        }
        Ok(ids)
    }
}

pub fn failure(step: String, diagnosis: Diagnosis) -> Failure {
    const MOST_ERRORS: usize = 30;
    Failure {
        step,
        class: diagnosis.class,
        errors: diagnosis.errors.into_iter().take(MOST_ERRORS).collect(),
    }
}
