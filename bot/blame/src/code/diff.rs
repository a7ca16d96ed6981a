//! The difference between two versions of a file, blind to comments, spacing and empty lines.

use std::ops::Range;

use imara_diff::{Algorithm, InternedInput};

use super::{Code, squash};

pub struct Diff {
    pub hunks: Vec<Hunk>,
    /// The lines that hold code, on each side.
    old_lines: Vec<usize>,
    new_lines: Vec<usize>,
}

/// Lines replaced by others. Either side may be empty.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Diff {
    pub fn new(old: &Code, new: &Code) -> Self {
        let (old_lines, old_keys) = filled_lines(old);
        let (new_lines, new_keys) = filled_lines(new);
        let mut input = InternedInput::default();
        input.update_before(old_keys.into_iter());
        input.update_after(new_keys.into_iter());
        let mut diff = imara_diff::Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_no_heuristic(&input);
        let hunks = diff
            .hunks()
            .map(|hunk| Hunk {
                old: file_lines(&old_lines, hunk.before),
                new: file_lines(&new_lines, hunk.after),
            })
            .collect();
        Self {
            hunks,
            old_lines,
            new_lines,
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

fn filled_lines(code: &Code) -> (Vec<usize>, Vec<String>) {
    (0..code.line_count())
        .map(|line| (line, squash(code.line(line))))
        .filter(|(_, key)| !key.is_empty())
        .unzip()
}

fn file_lines(filled: &[usize], range: Range<u32>) -> Range<usize> {
    let (start, end) = (range.start as usize, range.end as usize);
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
