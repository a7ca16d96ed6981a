//! Follows one statement back through a range, across reformats, moves, renames and reverts.

use std::{collections::BTreeSet, rc::Rc};

use crate::{
    code::{Code, Diff, LONGEST_STATEMENT, has_word, squash, words},
    timeline::{Result, Timeline},
};

/// A shorter statement, such as `break;`, turns up in unrelated hunks by chance.
const SHORTEST_MOVE: usize = 8;
/// How many of a commit's other files are searched for code that it may have moved.
const MOVE_SOURCES: usize = 200;

/// What one commit did to a file that the statement was in.
pub struct Touch {
    pub step: usize,
    pub how: How,
    /// The file, and the statement's line in it, after the commit.
    pub path: String,
    pub line: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum How {
    Wrote,
    Edited {
        before: String,
        after: String,
    },
    Moved {
        from: String,
    },
    Reformatted,
    /// Changed other parts of the file.
    PassedBy,
}

impl Touch {
    /// Whether the statement has `word` because of this commit.
    pub fn brought(&self, word: &str) -> bool {
        match &self.how {
            How::Wrote => true,
            How::Edited { before, after } => has_word(after, word) && !has_word(before, word),
            _ => false,
        }
    }

    pub fn changed_code(&self) -> bool {
        matches!(self.how, How::Wrote | How::Edited { .. })
    }
}

/// The commits that changed the statement's file, newest first, back to the one that wrote it.
pub fn trace(timeline: &Timeline, path: &str, line: usize) -> Result<Vec<Touch>> {
    trace_anchored(timeline, path, line, None)
}

/// Like `trace`, but goes on past any rewrite that keeps the word `anchor`.
pub fn trace_anchored(
    timeline: &Timeline,
    path: &str,
    mut line: usize,
    anchor: Option<&str>,
) -> Result<Vec<Touch>> {
    let mut touches = Vec::new();
    let mut path = path.to_owned();
    let mut step = timeline.steps.len();
    while step > 0 {
        step -= 1;
        let Some(change) = timeline.steps[step].change(&path) else {
            continue;
        };
        let cancels = timeline.steps[step].cancels;
        if crate::code::Language::of(&path).is_source()
            && let Some(digest) = timeline.digest(change)?
            && let Some(old_line) = digest.old_line(line, LONGEST_STATEMENT + 1)
        {
            // Most changes are far from the statement, and need not be read as code.
            touches.extend(cancels.is_none().then(|| Touch {
                step,
                how: How::PassedBy,
                path: path.clone(),
                line,
            }));
            line = old_line;
            continue;
        }
        let earlier = timeline.predecessor(step, change)?;
        let old = timeline.code(&earlier.path, earlier.old)?;
        let new = timeline.code(&path, change.new)?;
        let (mut how, mut old_line) = step_back(&old, &new, line, anchor);
        let mut old_path = earlier.path.clone();
        if let Some(reverted) = cancels.filter(|&other| other < step && how != How::PassedBy) {
            // A revert only put back what was there before the commit that it reverts.
            let original = timeline.code(&path, timeline.before_step(reverted, &path)?)?;
            (step, line) = (reverted, step_back(&original, &new, line, anchor).1);
            continue;
        }
        if how == How::Wrote
            && let Some((from, at)) = moved_from(timeline, step, &path, &new, line)?
        {
            (old_path, old_line) = (from, at);
            how = How::PassedBy;
        }
        if old_path != path && matches!(how, How::PassedBy | How::Reformatted) {
            let from = old_path.clone();
            how = How::Moved { from };
        } else if let How::Moved { from } = &mut how {
            from.clone_from(&path);
        }
        let is_origin = how == How::Wrote;
        if cancels.is_none() {
            touches.push(Touch {
                step,
                how,
                path,
                line,
            });
        }
        if is_origin {
            break;
        }
        (path, line) = (old_path, old_line);
    }
    Ok(touches)
}

/// What became the statement at `line` of `new`, and where that was in `old`.
fn step_back(old: &Code, new: &Code, line: usize, anchor: Option<&str>) -> (How, usize) {
    let diff = Diff::new(old, new);
    let statement = new.statement(line);
    let old_line = diff.old_line(line);
    let key = new.statement_key(line);
    let hunks: Vec<_> = diff.touching(statement.clone()).collect();
    if hunks.is_empty() {
        // Lines taken from a statement's start or end leave no mark inside it.
        let is_whole = old.statement_key(old_line) == key || key.is_empty();
        let is_cut = diff.touching(statement.start.saturating_sub(1)..statement.end + 1);
        if is_whole || is_cut.count() == 0 || !squash(old.statement_text(old_line)).contains(&key) {
            return (How::PassedBy, old_line);
        }
    }
    let kept = statement
        .clone()
        .filter(|at| hunks.iter().all(|hunk| !hunk.new.contains(at)))
        .filter(|&at| words(new.line(at)).next().is_some());
    let replaced = hunks.iter().flat_map(|hunk| hunk.old.clone());
    let candidates = heads(old, replaced.chain(kept.map(|at| diff.old_line(at))));
    let within = |head: usize| {
        let text = squash(new.line(line));
        let mut lines = old.statement(head);
        let same = lines.find(|&at| squash(old.line(at)) == text);
        same.unwrap_or(head)
    };
    if let Some(head) = same_code(old, &candidates, &key) {
        return (How::Reformatted, within(head));
    }
    let only_layout = hunks
        .iter()
        .all(|hunk| squash(old.lines(hunk.old.clone())) == squash(new.lines(hunk.new.clone())));
    if only_layout && !hunks.is_empty() {
        return (How::Reformatted, old_line);
    }
    if let Some(head) = removed_copy(old, &diff, &key) {
        let from = String::new();
        return (How::Moved { from }, within(head));
    }
    let after = new.statement_text(line);
    let likeness = |head: &usize| likeness(old.statement_text(*head), after);
    let anchor = anchor.filter(|word| has_word(after, word));
    let is_anchored =
        |head: &usize| anchor.is_some_and(|it| has_word(old.statement_text(*head), it));
    let is_akin = |head: &usize| likeness(head) >= 50 || is_anchored(head);
    match candidates.into_iter().filter(is_akin).max_by_key(likeness) {
        Some(head) => {
            let (before, after) = (old.statement_text(head).to_owned(), after.to_owned());
            (How::Edited { before, after }, within(head))
        }
        None => (How::Wrote, old_line),
    }
}

fn heads(code: &Code, lines: impl Iterator<Item = usize>) -> BTreeSet<usize> {
    lines.map(|line| code.statement(line).start).collect()
}

/// A formatter may join statements on one line, or part them.
fn same_code(old: &Code, candidates: &BTreeSet<usize>, key: &str) -> Option<usize> {
    let pieces = |key: &str| -> Vec<String> {
        let pieces = key.split([';', '{', '}']).filter(|piece| !piece.is_empty());
        pieces.map(str::to_owned).collect()
    };
    let wanted = pieces(key);
    candidates.iter().copied().find(|&head| {
        let other = old.statement_key(head);
        // A lost semicolon is no matter of layout.
        let holds = key.ends_with(';') && other.contains(key);
        let is_part = holds && wanted.iter().all(|piece| pieces(&other).contains(piece));
        !key.is_empty() && (other == key || is_part)
    })
}

fn removed_copy(old: &Code, diff: &Diff, key: &str) -> Option<usize> {
    let removed = diff.hunks.iter().flat_map(|hunk| hunk.old.clone());
    heads(old, removed)
        .into_iter()
        .find(|&head| key.len() >= SHORTEST_MOVE && old.statement_key(head) == key)
}

/// The other file, and the line in it, from which the commit took this statement.
fn moved_from(
    timeline: &Timeline,
    step: usize,
    path: &str,
    code: &Rc<Code>,
    line: usize,
) -> Result<Option<(String, usize)>> {
    let key = code.statement_key(line);
    let Some(word) = words(code.statement_text(line)).max_by_key(|word| word.len()) else {
        return Ok(None);
    };
    let others = timeline.steps[step].changes.iter().filter(|other| {
        other.path != path && crate::code::Language::of(&other.path) == code.language
    });
    for other in others.take(MOVE_SOURCES) {
        if timeline.contains(&other.path, other.old, word)?
            && let Some(old) = timeline.code_if_here(&other.path, other.old)?
            && let Some(new) = timeline.code_if_here(&other.path, other.new)?
            && let Some(head) = removed_copy(&old, &Diff::new(&old, &new), &key)
        {
            return Ok(Some((other.path.clone(), head)));
        }
    }
    Ok(None)
}

/// The share of their words that two statements have in common, from 0 to 100.
fn likeness(a: &str, b: &str) -> usize {
    let (a, b): (BTreeSet<_>, BTreeSet<_>) = (words(a).collect(), words(b).collect());
    200 * a.intersection(&b).count() / (a.len() + b.len()).max(1)
}
