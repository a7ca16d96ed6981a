//! Streams a log through a fixed buffer, and decodes only the lines near a trigger word.

use std::io::{self, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr, memrchr};

use super::formats::{self, Event, FORMATS};
use super::line::{Line, MAX_LINE, Streams};

const BLOCK: usize = 1 << 20;
/// How many bytes a format can see on each side of its line.
const REACH: usize = 96 << 10;

static TRIGGERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut words: Vec<_> = FORMATS.iter().flat_map(|format| format.triggers).collect();
    words.sort_unstable();
    words.dedup();
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(words)
        .expect("a few short words")
});

/// Calls `record` with each event, and the offset in the log at which it starts.
pub fn scan(log: impl Read, mut record: impl FnMut(Event, u64)) -> io::Result<()> {
    let mut buffer = Buffer::new(log);
    buffer.fill()?;
    let streams = Streams::of(&buffer.bytes);
    // Lines before `next` are searched, and those before `claimed` belong to an earlier event.
    let (mut next, mut claimed) = (0, 0_usize);
    loop {
        let (bytes, limit) = (&buffer.bytes[..], buffer.searchable());
        while next < limit {
            let Some(hit) = TRIGGERS.find(&bytes[next..limit]) else {
                next = limit;
                break;
            };
            let start = line_start(bytes, next + hit.start());
            let mut cursor = Cursor {
                before: &bytes[start.saturating_sub(REACH).max(claimed)..start],
                after: &bytes[start..bytes.len().min(line_end(bytes, start) + REACH)],
                offset: buffer.dropped + start as u64,
                streams,
            };
            let line = cursor.next_line();
            let event = line.and_then(|line| formats::read(&line, &mut cursor));
            next = (cursor.offset - buffer.dropped) as usize;
            if let Some(event) = event {
                record(event, buffer.dropped + start as u64);
                claimed = next;
            }
        }
        if buffer.is_last {
            let tail = Cursor {
                before: &bytes[bytes.len().saturating_sub(REACH)..],
                after: &[],
                offset: buffer.dropped + bytes.len() as u64,
                streams,
            };
            if let Some(event) = formats::read_end(&tail) {
                record(event, tail.offset);
            }
            return Ok(());
        }
        let done = next.saturating_sub(REACH);
        buffer.drop_front(done);
        (next, claimed) = (next - done, claimed.saturating_sub(done));
        buffer.fill()?;
    }
}

fn line_start(bytes: &[u8], within: usize) -> usize {
    memrchr(b'\n', &bytes[..within]).map_or(0, |newline| newline + 1)
}

fn line_end(bytes: &[u8], within: usize) -> usize {
    memchr(b'\n', &bytes[within..]).map_or(bytes.len(), |newline| within + newline + 1)
}

struct Buffer<R> {
    log: R,
    bytes: Vec<u8>,
    /// How many bytes came before `bytes`.
    dropped: u64,
    is_last: bool,
}

impl<R: Read> Buffer<R> {
    fn new(log: R) -> Self {
        Self {
            log,
            bytes: Vec::with_capacity(BLOCK + 4 * REACH),
            dropped: 0,
            is_last: false,
        }
    }

    fn fill(&mut self) -> io::Result<()> {
        // Cutting the unfinished line keeps an endless one from filling the memory.
        let unfinished = line_start(&self.bytes, self.bytes.len());
        self.bytes.truncate(unfinished + MAX_LINE);
        let mut block = self.log.by_ref().take(BLOCK as u64);
        self.is_last = block.read_to_end(&mut self.bytes)? < BLOCK;
        Ok(())
    }

    /// The end of the lines that have all their reach in the buffer.
    fn searchable(&self) -> usize {
        if self.is_last {
            return self.bytes.len();
        }
        let finished = line_start(&self.bytes, self.bytes.len());
        line_start(&self.bytes, finished.saturating_sub(REACH))
    }

    fn drop_front(&mut self, count: usize) {
        self.bytes.drain(..count);
        self.dropped += count as u64;
    }
}

/// A format's view of the lines around its own. Buildbot's header lines are never in it.
#[derive(Clone)]
pub struct Cursor<'a> {
    before: &'a [u8],
    after: &'a [u8],
    offset: u64,
    streams: Streams,
}

impl Cursor<'_> {
    /// Where the next line starts in the log.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn next_line(&mut self) -> Option<Line> {
        let (raw, rest) = self.after.split_at(line_end(self.after, 0));
        self.after = rest;
        self.offset += raw.len() as u64;
        (!raw.is_empty()).then(|| Line::new(raw, self.streams))
    }

    /// Takes the next line if `read` makes something of it. No other format will see that line.
    pub fn take<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut ahead = self.clone();
        let line = ahead.next_line().filter(|line| !line.is_header)?;
        let value = read(&line.text)?;
        *self = ahead;
        Some(value)
    }

    pub fn take_if(&mut self, wanted: impl FnOnce(&str) -> bool) -> Option<String> {
        self.take(|text| wanted(text).then(|| text.to_owned()))
    }

    /// The next lines, left in place.
    pub fn following(&self) -> impl Iterator<Item = String> {
        let mut ahead = self.clone();
        std::iter::from_fn(move || ahead.take_if(|_| true))
    }

    /// The earlier lines, nearest first, back to the last event.
    pub fn preceding(&self) -> impl Iterator<Item = String> {
        let lines = self.before.strip_suffix(b"\n").unwrap_or(self.before);
        lines
            .rsplit(|&byte| byte == b'\n')
            .map(|raw| Line::new(raw, self.streams))
            .take_while(|line| !line.is_header)
            .map(|line| line.text)
    }
}
