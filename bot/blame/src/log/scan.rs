//! Streams a log through a fixed buffer, and decodes only the lines near a trigger word.

use std::io::{self, Read};

use memchr::{memchr, memrchr};

use super::findings::Findings;
use super::formats::{self, Event};
use super::line::{Layout, Line, MAX_LINE};
use super::prefix::Prefix;
use super::tests::TestReader;
use super::triggers;

const BLOCK: usize = 1 << 20;
/// How many bytes a format can see on each side of its line.
const REACH: usize = 96 << 10;

/// Records each of the log's events in `findings`.
pub fn scan(log: impl Read, findings: &mut Findings) -> io::Result<()> {
    let mut buffer = Buffer::new(log);
    buffer.fill()?;
    let mut layout = Layout::of(&buffer.bytes);
    // Lines before `next` are searched, and those before `claimed` belong to an earlier event.
    let (mut next, mut claimed) = (0, 0_usize);
    // Lines before `heard` are shown to the reader of tests, or were of no use to it.
    let mut heard = 0;
    loop {
        let (bytes, limit) = (&buffer.bytes[..], buffer.searchable());
        let tail = if buffer.is_last {
            bytes.len() - last_lines(bytes).len()
        } else {
            limit
        };
        while next < limit {
            let (triggers, end) = if next >= tail && findings.is_flooded() {
                (&triggers::CLOSING, limit)
            } else if next >= tail {
                (&triggers::ALL, limit)
            } else if findings.is_flooded() {
                (&triggers::DECIDING, tail)
            } else if let Some(end) = findings.failed_output_end(buffer.dropped + next as u64) {
                let end = (end - buffer.dropped).min(tail as u64);
                (&triggers::ALL, end as usize)
            } else {
                (&triggers::FAST, tail)
            };
            let Some(hit) = triggers.find(&bytes[next..end]) else {
                next = end;
                continue;
            };
            let start = line_start(bytes, next + hit);
            let mut cursor = Cursor {
                before: last_lines(&bytes[claimed..start]),
                after: first_lines(&bytes[start..]),
                offset: buffer.dropped + start as u64,
                layout: &layout,
            };
            let Some(line) = cursor.next_line() else {
                break;
            };
            let unread = cursor.clone();
            let event = formats::read(&line, triggers, &mut cursor);
            // A healthy log is mostly these, and such a line can have no unknown prefix.
            let is_routine = matches!(event, Some(Event::TestsBegan(_) | Event::TestsEnded(_)));
            if !is_routine
                && let Some(prefix) = Prefix::around(&line.text, || unread.neighbours())
                && layout.can_learn(&prefix)
            {
                layout.learn(prefix);
                continue;
            }
            show_lines(&bytes[..start], heard, &layout, &mut findings.tests);
            if !line.is_header {
                let place = Cursor::at_end(&bytes[..start], &layout);
                findings.tests.read(&line.text, &place);
            }
            heard = (unread.offset - buffer.dropped) as usize;
            if line.is_annotated {
                findings.note_annotation();
            }
            next = (cursor.offset - buffer.dropped) as usize;
            if let Some(event) = event {
                // A mere sign of failure may be the context that a later error needs.
                if !matches!(event, Event::Failure(_)) {
                    claimed = next;
                }
                findings.record(event, buffer.dropped + start as u64);
            }
        }
        show_lines(&bytes[..next], heard, &layout, &mut findings.tests);
        if buffer.is_last {
            let tail = Cursor {
                before: last_lines(bytes),
                after: &[],
                offset: buffer.dropped + bytes.len() as u64,
                layout: &layout,
            };
            if let Some(event) = formats::read_end(&tail) {
                findings.record(event, tail.offset);
            }
            findings.end_file();
            return Ok(());
        }
        let done = next - last_lines(&bytes[..next]).len();
        buffer.drop_front(done);
        (next, claimed) = (next - done, claimed.saturating_sub(done));
        heard = next;
        buffer.fill()?;
    }
}

/// Shows `tests` the lines from `start` on, for as long as it needs those with no trigger word.
fn show_lines(bytes: &[u8], mut start: usize, layout: &Layout, tests: &mut TestReader) {
    while start < bytes.len() && tests.needs_every_line() {
        let end = line_end(bytes, start);
        let line = Line::new(&bytes[start..end], layout);
        if !line.is_header {
            tests.read(&line.text, &Cursor::at_end(&bytes[..start], layout));
        }
        start = end;
    }
}

/// The first line, and the whole lines within reach of it.
fn first_lines(bytes: &[u8]) -> &[u8] {
    match line_end(bytes, 0) + REACH {
        end if end < bytes.len() => &bytes[..line_start(bytes, end)],
        _ => bytes,
    }
}

/// The whole lines within reach of the end.
fn last_lines(bytes: &[u8]) -> &[u8] {
    match bytes.len().checked_sub(REACH + 1) {
        Some(cut) => &bytes[line_end(bytes, cut)..],
        None => bytes,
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
    /// Whether a lone carriage return ends each line. In other logs it rewrites the line.
    ends_lines_with_cr: Option<bool>,
}

impl<R: Read> Buffer<R> {
    fn new(log: R) -> Self {
        Self {
            log,
            bytes: Vec::with_capacity(BLOCK + 4 * REACH),
            dropped: 0,
            is_last: false,
            ends_lines_with_cr: None,
        }
    }

    fn fill(&mut self) -> io::Result<()> {
        // Cutting the unfinished line keeps an endless one from filling the memory.
        let unfinished = line_start(&self.bytes, self.bytes.len());
        self.bytes.truncate(unfinished + MAX_LINE);
        let mut block = self.log.by_ref().take(BLOCK as u64);
        self.is_last = block.read_to_end(&mut self.bytes)? < BLOCK;
        let has_one_line = || memchr(b'\n', self.bytes.trim_ascii_end()).is_none();
        if *self.ends_lines_with_cr.get_or_insert_with(has_one_line) {
            let returns = self.bytes.iter_mut().filter(|byte| **byte == b'\r');
            returns.for_each(|byte| *byte = b'\n');
        }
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
    layout: &'a Layout,
}

impl<'a> Cursor<'a> {
    /// A view of the last lines of `bytes` alone.
    fn at_end(bytes: &'a [u8], layout: &'a Layout) -> Self {
        Self {
            before: last_lines(bytes),
            after: &[],
            offset: 0,
            layout,
        }
    }

    /// Where the next line starts in the log.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn next_line(&mut self) -> Option<Line> {
        let (raw, rest) = self.after.split_at(line_end(self.after, 0));
        self.after = rest;
        self.offset += raw.len() as u64;
        (!raw.is_empty()).then(|| Line::new(raw, self.layout))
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

    /// The nearest few lines with text, on both sides.
    fn neighbours(&self) -> Vec<String> {
        let has_text = |text: &String| !text.is_empty();
        let above = self.preceding().take(8).filter(has_text).take(3);
        let below = self.following().take(8).filter(has_text).take(3);
        above.chain(below).collect()
    }

    /// The earlier lines, nearest first, back to the last event.
    pub fn preceding(&self) -> impl Iterator<Item = String> {
        let lines = self.before.strip_suffix(b"\n").unwrap_or(self.before);
        lines
            .rsplit(|&byte| byte == b'\n')
            .map(|raw| Line::new(raw, self.layout))
            .take_while(|line| !line.is_header)
            .map(|line| line.text)
    }
}
