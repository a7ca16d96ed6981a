//! The difference between two versions of a file, blind to comments, spacing and empty lines.

use std::{ops::Range, rc::Rc};

use imara_diff::{Algorithm, InternedInput};

use super::{Code, is_code};

pub struct Diff {
    pub hunks: Vec<Hunk>,
    /// The lines that hold code, on each side.
    old_lines: Rc<[usize]>,
    new_lines: Rc<[usize]>,
}

/// Lines replaced by others. Either side may be empty.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Diff {
    pub fn new(old: &Code, new: &Code) -> Self {
        let (old, new) = (old.keys(), new.keys());
        // Most commits change one small part of a file, and only that part need be compared.
        let same = |(a, b): &(&u64, &u64)| a == b;
        let head = old.hashes.iter().zip(&new.hashes).take_while(same).count();
        let (before, after) = (&old.hashes[head..], &new.hashes[head..]);
        let tail = before
            .iter()
            .rev()
            .zip(after.iter().rev())
            .take_while(same)
            .count();
        let mut input = InternedInput::default();
        input.update_before(before[..before.len() - tail].iter().copied());
        input.update_after(after[..after.len() - tail].iter().copied());
        let mut diff = imara_diff::Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_no_heuristic(&input);
        let shift = |range: Range<u32>| head + range.start as usize..head + range.end as usize;
        let hunks = diff.hunks().map(|hunk| Hunk {
            old: file_lines(&old.lines, shift(hunk.before)),
            new: file_lines(&new.lines, shift(hunk.after)),
        });
        Self {
            hunks: hunks.collect(),
            old_lines: old.lines.clone(),
            new_lines: new.lines.clone(),
        }
    }

    /// Where a line of the new version was in the old one. A changed line gives its hunk's start.
    pub fn old_line(&self, line: usize) -> usize {
        let hunks = self.hunks.iter().map(|hunk| (&hunk.new, &hunk.old));
        carry(line, hunks, &self.new_lines, &self.old_lines)
    }

    /// Where a line of the old version is in the new one. A changed line gives its hunk's start.
    pub fn new_line(&self, line: usize) -> usize {
        let hunks = self.hunks.iter().map(|hunk| (&hunk.old, &hunk.new));
        carry(line, hunks, &self.old_lines, &self.new_lines)
    }

    /// The hunks that add to these lines of the new version, or remove from between them.
    pub fn touching(&self, lines: Range<usize>) -> impl Iterator<Item = &Hunk> {
        self.hunks
            .iter()
            .filter(move |hunk| overlap(&hunk.new, &lines))
    }
}

/// An empty range overlaps only one that it lies strictly inside.
fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The lines that hold code, and a hash of each that ignores its spacing.
pub struct Keys {
    lines: Rc<[usize]>,
    hashes: Vec<u64>,
}

impl Code {
    fn keys(&self) -> &Keys {
        self.keys.get_or_init(|| {
            let hashed =
                (0..self.line_count()).filter_map(|line| Some((line, hash(self.line(line))?)));
            let (lines, hashes): (Vec<usize>, _) = hashed.unzip();
            Keys {
                lines: lines.into(),
                hashes,
            }
        })
    }
}

/// FNV-1a, since it can skip bytes without copying the rest. A line with no code has none.
fn hash(line: &str) -> Option<u64> {
    let mut code = line
        .trim_ascii()
        .bytes()
        .filter(|&byte| is_code(byte.into()))
        .peekable();
    code.peek()?;
    Some(code.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    }))
}

fn file_lines(filled: &[usize], Range { start, end }: Range<usize>) -> Range<usize> {
    if start < end {
        return filled[start]..filled[end - 1] + 1;
    }
    let gap = start.checked_sub(1).map_or(0, |before| filled[before] + 1);
    gap..gap
}

fn carry<'a>(
    line: usize,
    hunks: impl Iterator<Item = (&'a Range<usize>, &'a Range<usize>)>,
    from: &[usize],
    to: &[usize],
) -> usize {
    let rank = |lines: &[usize], line: usize| lines.partition_point(|&other| other < line);
    let (from_end, to_end) = match hunks.take_while(|(here, _)| here.start <= line).last() {
        Some((here, there)) if here.contains(&line) => return there.start,
        Some((here, there)) => (here.end, there.end),
        None => (0, 0),
    };
    let index = rank(to, to_end) + rank(from, line) - rank(from, from_end);
    to.get(index).or(to.last()).copied().unwrap_or(0)
}
