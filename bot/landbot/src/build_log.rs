//! The log of a build, from its download to its errors.

use std::{
    io::{BufRead, BufReader, Read, Seek},
    os::unix::fs::FileExt,
    sync::LazyLock,
};

use anyhow::Result;
use landbot_blame::{BuildError, Class, Diagnosis};
use regex::bytes::Regex;

/// A log on its way from a server. It goes to a file, so its size costs no memory. Of a very long one
/// it keeps the start and the end, which is where a build that stops at an error has that error.
pub struct Spool {
    file: std::fs::File,
    /// How much of the start is kept, and the least that is kept of the end.
    start: u64,
    end: u64,
    size: u64,
    received: u64,
    is_cut: bool,
}

impl Spool {
    /// A server that sends this many times what is kept may never stop.
    const PATIENCE: u64 = 16;

    pub fn new() -> Result<Self> {
        Self::keeping(224 << 20, 16 << 20)
    }

    fn keeping(start: u64, end: u64) -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            start,
            end,
            size: 0,
            received: 0,
            is_cut: false,
        })
    }

    /// Returns whether it takes more.
    pub fn add(&mut self, bytes: &[u8]) -> Result<bool> {
        self.file.write_all_at(bytes, self.size)?;
        self.size += bytes.len() as u64;
        self.received += bytes.len() as u64;
        let room = self.start + 2 * self.end;
        if self.size > room {
            self.drop_the_middle()?;
        }
        Ok(self.received < Self::PATIENCE * room)
    }

    fn drop_the_middle(&mut self) -> Result<()> {
        let mut end = vec![0; usize::try_from(self.end)?];
        self.file.read_exact_at(&mut end, self.size - self.end)?;
        // The second half of a line could name a file that does not exist.
        let line_end = end.iter().position(|&byte| byte == b'\n');
        let end = &end[line_end.unwrap_or(end.len())..];
        self.file.write_all_at(end, self.start)?;
        (self.size, self.is_cut) = (self.start + end.len() as u64, true);
        Ok(self.file.set_len(self.size)?)
    }

    /// Whether a part of the log has been left out.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Notes that the caller leaves a part out.
    pub fn skip(&mut self) {
        self.is_cut = true;
    }

    /// What is left out may hold a build error, so a cut log that shows none is not understood.
    pub async fn diagnose(&mut self) -> Result<Diagnosis> {
        self.file.rewind()?;
        let file = self.file.try_clone()?;
        let mut diagnosis = tokio::task::spawn_blocking(|| landbot_blame::diagnose(file)).await??;
        diagnosis.tests.is_cut |= self.is_cut;
        if self.is_cut && !diagnosis.class.is_build_breakage() {
            let why = "the log is too long to read whole, and the parts that were read show no build error";
            diagnosis.class = Class::Unknown;
            diagnosis.errors.splice(..0, unread(why).errors);
        }
        Ok(diagnosis)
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

/// What stands for a failed step's log that could not be read.
pub fn unread(why: &str) -> Diagnosis {
    let error = BuildError {
        class: Class::Unknown,
        message: why.to_owned(),
        ..BuildError::default()
    };
    Diagnosis {
        class: Class::Unknown,
        errors: vec![error],
        ..Diagnosis::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_error_in_a_long_log_is_found_or_else_the_cut_is_reported() -> Result<()> {
        const LINES: usize = 500;
        for (at, class) in [
            (0, Class::Compile),
            (LINES / 2, Class::Unknown),
            (LINES - 1, Class::Compile),
        ] {
            let mut spool = Spool::keeping(1000, 500)?;
            for line in 0..LINES {
                let text = match line == at {
                    true => "lib/a.c:1:1: error: unknown type name 'x'\n",
                    false => "[1/2] Building C object b.o\n",
                };
                assert!(spool.add(text.as_bytes())?);
            }
            assert!(spool.file.metadata()?.len() <= 2000);
            let diagnosis = spool.diagnose().await?;
            assert_eq!(diagnosis.class, class, "{at}");
            let error = &diagnosis.errors[0];
            assert!(error.file.as_deref() == Some("lib/a.c") || error.message.contains("too long"));
        }
        Ok(())
    }

    #[test]
    fn a_log_without_end_is_given_up() -> Result<()> {
        let mut spool = Spool::keeping(1000, 500)?;
        let taken = (0..1000).take_while(|_| spool.add(&[b'.'; 1000]).unwrap());
        assert_eq!(taken.count(), 31);
        Ok(())
    }
}
