//! A small summary of what one commit changed in one file.
//!
//! A long range has far too many versions to read each as code. The digest is made once from the
//! raw bytes, at about the cost of comparing them, and tells which versions are worth reading.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr3, memmem, memrchr, memrchr3};

/// How many equal bytes show that two versions are in step again.
const ANCHOR: usize = 96;
/// How far the statement around a changed line is followed on each side.
const REACH: usize = 1500;
/// Sets the hash of a word that may be declared apart from that of its other mentions.
const DECLARED: u64 = 0x9e37_79b9_7f4a_7c15;

/// A no from a digest is certain, and a yes is only likely.
pub struct Digest {
    /// The lines that differ, on the old side and the new. Comments count here.
    spans: Vec<(Range<usize>, Range<usize>)>,
    /// A Bloom filter of the words in the changed statements.
    words: Vec<u64>,
    changes_conditions: bool,
}

impl Digest {
    pub fn new(old: &[u8], new: &[u8]) -> Self {
        let mut spans = Vec::new();
        let mut texts = Vec::new();
        let mut changes_conditions = false;
        let (mut old_lines, mut new_lines) = (LineCounter::default(), LineCounter::default());
        for (before, after) in differences(old, new) {
            spans.push((old_lines.of(old, &before), new_lines.of(new, &after)));
            if is_comment(old, &before) && is_comment(new, &after) {
                continue;
            }
            for (bytes, span) in [(old, before), (new, after)] {
                changes_conditions |= has_condition(bytes, &span);
                texts.push(statements(bytes, &span));
            }
        }
        let length: usize = texts.iter().map(|text| text.len()).sum();
        let mut digest = Self {
            spans,
            words: vec![0; length.div_ceil(48).min(1024)],
            changes_conditions,
        };
        for text in texts {
            digest.add(text);
        }
        digest
    }

    /// Whether anything changed but comments.
    pub fn changes_code(&self) -> bool {
        !self.words.is_empty()
    }

    /// Whether an `#if` or one of its branches may have changed.
    pub fn changes_conditions(&self) -> bool {
        self.changes_conditions
    }

    /// Whether the changed statements may have every word of `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.changes_code() && crate::code::words(text).all(|it| self.has(hash(it.as_bytes())))
    }

    /// Whether a changed statement may declare `name`, as C would.
    pub fn may_declare(&self, name: &str) -> bool {
        self.changes_code() && self.has(hash(name.as_bytes()) ^ DECLARED)
    }

    /// Where a line of the new version was, if nothing changed within `margin` lines of it.
    pub fn old_line(&self, line: usize, margin: usize) -> Option<usize> {
        let mut moved = line;
        for (old, new) in &self.spans {
            if new.start > line + margin {
                break;
            }
            if new.end + margin > line {
                return None;
            }
            moved = line - new.end + old.end;
        }
        Some(moved)
    }

    fn add(&mut self, text: &[u8]) {
        let (mut at, mut depth) = (0, 0_usize);
        while at < text.len() {
            let start = at;
            while at < text.len() && is_word_byte(text[at]) {
                at += 1;
            }
            if at > start {
                let hash = hash(&text[start..at]);
                self.set(hash);
                if stands_as_declared(&text[..start], &text[at..], depth > 0) {
                    self.set(hash ^ DECLARED);
                }
                continue;
            }
            match text[at] {
                b'(' => depth += 1,
                b')' => depth = depth.saturating_sub(1),
                b';' | b'{' | b'}' | b'#' => depth = 0,
                // A comment's parentheses need not match.
                b'/' => depth = 0,
                _ => {}
            }
            at += 1;
        }
    }

    fn bits(&self, hash: u64) -> [(usize, u64); 3] {
        let hash = (hash ^ hash >> 29).wrapping_mul(DECLARED);
        [hash >> 43, hash >> 22, hash >> 1].map(|it| {
            (
                (it as usize >> 6 & 0x7fff) % self.words.len(),
                1 << (it & 63),
            )
        })
    }

    fn set(&mut self, hash: u64) {
        for (index, bit) in self.bits(hash) {
            self.words[index] |= bit;
        }
    }

    fn has(&self, hash: u64) -> bool {
        let bits = self.bits(hash);
        bits.iter()
            .all(|(index, bit)| self.words[*index] & bit != 0)
    }
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_')
}

/// FNV-1a.
fn hash(word: &[u8]) -> u64 {
    word.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// Rules out the commonest uses of a word: as a type, a qualifier, a member or an argument.
fn stands_as_declared(before: &[u8], after: &[u8], in_parentheses: bool) -> bool {
    if matches!(before, [.., b'.'] | [.., b'-', b'>']) {
        return false;
    }
    match after {
        [b')', ..] => true,
        _ if in_parentheses => false,
        [b':', b':', ..] | [b'-', b'>', ..] | [b'.' | b'>', ..] | [b' ', b'*' | b'&', ..] => false,
        _ => true,
    }
}

/// Turns ascending ranges of bytes into ranges of lines.
#[derive(Default)]
struct LineCounter {
    offset: usize,
    line: usize,
}

impl LineCounter {
    fn of(&mut self, bytes: &[u8], span: &Range<usize>) -> Range<usize> {
        let [start, end] = [span.start, span.end].map(|offset| {
            self.line += memchr_iter(b'\n', &bytes[self.offset..offset]).count();
            self.offset = offset;
            self.line
        });
        start..end
    }
}

/// Ranges of whole lines that hold every difference. They need not be the smallest that do.
pub fn differences(old: &[u8], new: &[u8]) -> Vec<(Range<usize>, Range<usize>)> {
    let mut spans = Vec::new();
    let (mut at_old, mut at_new) = (0, 0);
    loop {
        let (a, b) = (&old[at_old..], &new[at_new..]);
        let same = common_prefix(a, b);
        if same == a.len() && same == b.len() {
            return spans;
        }
        let start = memrchr(b'\n', &a[..same]).map_or(0, |at| at + 1);
        let (a, b) = (&a[start..], &b[start..]);
        let (end_a, end_b) = back_in_step(a, b).unwrap_or((a.len(), b.len()));
        let same = common_lines_at_end(&a[..end_a], &b[..end_b]);
        let (from_old, from_new) = (at_old + start, at_new + start);
        (at_old, at_new) = (from_old + end_a - same, from_new + end_b - same);
        spans.push((from_old..at_old, from_new..at_new));
    }
}

/// The start of a later line in each text from which both read alike.
fn back_in_step(a: &[u8], b: &[u8]) -> Option<(usize, usize)> {
    let mut distance = ANCHOR;
    loop {
        let start = distance + memchr(b'\n', a.get(distance..)?)?;
        let anchor = a.get(start..start + ANCHOR)?;
        if let Some(at) = memmem::find(&b[..b.len().min(4 * start + ANCHOR)], anchor) {
            return Some((start + 1, at + 1));
        }
        distance = 2 * start;
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut same = 0;
    for step in [4096, 64, 1] {
        while a
            .get(same..same + step)
            .is_some_and(|it| b.get(same..same + step) == Some(it))
        {
            same += step;
        }
    }
    same
}

/// The length of the whole lines that both texts end with.
fn common_lines_at_end(a: &[u8], b: &[u8]) -> usize {
    let mut same = 0;
    for step in [4096, 64, 1] {
        while same + step <= a.len().min(b.len())
            && a[a.len() - same - step..][..step] == b[b.len() - same - step..][..step]
        {
            same += step;
        }
    }
    let starts_line = |text: &[u8]| matches!(text[..text.len() - same], [] | [.., b'\n']);
    if starts_line(a) && starts_line(b) {
        return same;
    }
    memchr(b'\n', &a[a.len() - same..]).map_or(0, |at| same - at - 1)
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)
}

/// Whether the lines are surely no more than a comment, as the licence at the top of a file is.
fn is_comment(bytes: &[u8], span: &Range<usize>) -> bool {
    let is_in_block = || {
        let before = &bytes[..span.start];
        memmem::rfind(before, b"/*") > memmem::rfind(before, b"*/")
    };
    let text = &bytes[span.clone()];
    let is_plain = |line: &[u8]| line.is_empty() || line.starts_with(b"//");
    let is_starred = |line: &[u8]| matches!(line, [] | [b'*'] | [b'*' | b'|', b' ' | b'*', ..]);
    lines(text).all(is_plain)
        || lines(text).all(is_starred) && memmem::find(text, b"*/").is_none() && is_in_block()
}

fn has_condition(bytes: &[u8], span: &Range<usize>) -> bool {
    let is_condition = |line: &[u8]| {
        let directive = line.strip_prefix(b"#").map(<[u8]>::trim_ascii_start);
        matches!(directive, Some([b'i', b'f', ..] | [b'e', b'l' | b'n', ..]))
    };
    bytes[..span.start].trim_ascii_end().ends_with(b"\\")
        || lines(&bytes[span.clone()]).any(is_condition)
}

/// The lines, and the rest of the statements that they begin and end in.
fn statements<'a>(bytes: &'a [u8], span: &Range<usize>) -> &'a [u8] {
    let first = span.start.saturating_sub(REACH);
    let start =
        memrchr3(b';', b'{', b'}', &bytes[first..span.start]).map_or(first, |it| first + it);
    let is_finished = matches!(
        bytes[start..span.end].trim_ascii_end().last(),
        Some(b';' | b'{' | b'}')
    );
    let last = bytes.len().min(span.end + REACH);
    let end = match is_finished {
        true => span.end,
        false => memchr3(b';', b'{', b'}', &bytes[span.end..last]).map_or(last, |it| span.end + it),
    };
    &bytes[start..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_changed_word_is_mentioned_and_every_other_line_is_followed() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let line = |number: usize| match number % 3 {
                0 => {
                    "  return nothing(at, all, that, tells, this, line, from, its, like);\n".into()
                }
                _ => format!("int word{number} = 0;\n"),
            };
            let old: Vec<String> = (0..random.usize(..150)).map(line).collect();
            let mut new = old.clone();
            for edit in 0..random.usize(..5) {
                let start = random.usize(..=new.len());
                let end = new.len().min(start + random.usize(..20));
                let added = (0..random.usize(..20)).map(|it| line(1000 + 20 * edit + it));
                new.splice(start..end, added);
            }
            let digest = Digest::new(old.concat().as_bytes(), new.concat().as_bytes());
            for (side, other) in [(&old, &new), (&new, &old)] {
                for changed in side.iter().filter(|it| !other.contains(it)) {
                    assert!(digest.mentions(changed), "seed {seed}: {changed}");
                }
            }
            for (number, text) in new.iter().enumerate() {
                if let Some(was) = digest.old_line(number, 0) {
                    assert_eq!(old[was], *text, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn a_new_licence_changes_no_code() {
        for (old, new) in [
            ("// Ours.\nint a;\n", "// Theirs,\n// too.\nint a;\n"),
            (
                "/*\n * Ours.\n */\nint a;\n",
                "/*\n * Theirs.\n */\nint a;\n",
            ),
        ] {
            assert!(!Digest::new(old.as_bytes(), new.as_bytes()).changes_code());
        }
        assert!(Digest::new(b"a = b\n * c;\n", b"a = b\n * d;\n").mentions("d"));
    }
}
