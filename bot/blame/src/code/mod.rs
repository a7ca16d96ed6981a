//! One version of a file, read just well enough to tell code from comments and layout.
//!
//! Nothing here parses a language. Lines count from 0.

mod calls;
mod diff;
mod keywords;
mod language;
mod lex;
mod mentions;
mod nesting;

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    ops::Range,
};

pub use calls::{argument_counts, receivers};
pub use diff::Diff;
pub use keywords::is_import;
pub use language::{Language, is_header, is_translation_unit};
pub use mentions::{Mention, Usage};
pub use nesting::Imbalance;

/// A statement longer than this is a table, whose rows are better taken one by one.
pub const LONGEST_STATEMENT: usize = 30;

pub struct Code {
    pub language: Language,
    /// ASCII, with comments blanked. Offsets are those of the file.
    text: String,
    /// The same, with the insides of a source's strings blanked too.
    bare: String,
    /// Where each line starts, and last where the text ends.
    starts: Vec<usize>,
    /// For each line, the first line of its statement.
    heads: Vec<usize>,
    blocks: OnceCell<Vec<nesting::Block>>,
    nestings: OnceCell<Vec<(usize, nesting::Nesting)>>,
    keys: OnceCell<diff::Keys>,
    /// The declarations of each name that has been asked for.
    declared: RefCell<HashMap<String, Vec<Mention>>>,
}

impl Code {
    pub fn new(language: Language, bytes: &[u8]) -> Self {
        let (text, bare) = lex::blank(language, bytes);
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
        if starts.last() != Some(&text.len()) {
            starts.push(text.len());
        }
        let heads = lex::statement_heads(language, &bare);
        Self {
            language,
            text,
            bare,
            starts,
            heads,
            blocks: OnceCell::new(),
            nestings: OnceCell::new(),
            keys: OnceCell::new(),
            declared: RefCell::default(),
        }
    }

    pub fn line_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The text of these lines. Lines past the end are empty.
    pub fn lines(&self, lines: Range<usize>) -> &str {
        &self.text[self.offset(lines.start)..self.offset(lines.end)]
    }

    pub fn line(&self, line: usize) -> &str {
        self.lines(line..line + 1)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn offset(&self, line: usize) -> usize {
        self.starts[line.min(self.line_count())]
    }

    fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }

    /// The lines of the statement, directive or command that `line` is part of.
    pub fn statement(&self, line: usize) -> Range<usize> {
        let Some(&head) = self.heads.get(line) else {
            return line..line + 1;
        };
        let end = self.heads.partition_point(|&other| other <= head);
        if self.language != Language::CMake && end - head > LONGEST_STATEMENT {
            return line..line + 1;
        }
        head..end
    }

    pub fn statement_text(&self, line: usize) -> &str {
        self.lines(self.statement(line))
    }

    /// The statement without its layout, so that a reformatted one compares equal.
    pub fn statement_key(&self, line: usize) -> String {
        let key = squash(self.statement_text(line));
        let key = key.trim_matches(['{', '}']);
        match self.language {
            Language::CMake => key.to_ascii_lowercase(),
            _ => key.to_owned(),
        }
    }

    /// The nearest line before `line` that holds any code.
    pub fn previous_line(&self, line: usize) -> Option<usize> {
        (0..line.min(self.line_count())).rfind(|&at| !self.line(at).trim().is_empty())
    }

    /// Rust's attributes on the lines above `line`, the nearest first.
    pub fn attributes(&self, line: usize) -> impl Iterator<Item = &str> {
        let above = std::iter::successors(self.previous_line(line), |&it| self.previous_line(it));
        above
            .map(|it| self.line(it).trim())
            .take_while(|it| it.starts_with('#'))
    }

    /// The lines that hold `word`, which may be a file's name or a flag, as a whole.
    pub fn lines_with(&self, word: &str) -> Vec<usize> {
        let mut lines: Vec<usize> = find_word(&self.text, word)
            .map(|at| self.line_at(at))
            .collect();
        lines.dedup();
        lines
    }

    pub fn holds(&self, word: &str) -> bool {
        has_word(&self.text, word)
    }

    /// The word or the sign at a column, counted from 1 as compilers do.
    pub fn token_at(&self, line: usize, column: usize) -> Option<&str> {
        let rest = self.line(line).get(column.checked_sub(1)?..)?;
        let length = rest.find(|c| !is_word_char(c)).unwrap_or(rest.len());
        rest.get(..length.max(1))
            .filter(|token| !token.trim().is_empty())
    }

    /// Each `#include`, with its line and the path as written.
    pub fn includes(&self) -> impl Iterator<Item = (usize, &str)> {
        self.directives().filter_map(|(line, directive)| {
            let rest = directive
                .strip_prefix("include")
                .or_else(|| directive.strip_prefix("import"))?;
            Some((line, rest.split(['"', '<', '>']).nth(1)?))
        })
    }

    /// Each preprocessor line, without its `#`.
    fn directives(&self) -> impl Iterator<Item = (usize, &str)> {
        let signs = memchr::memchr_iter(b'#', self.text.as_bytes());
        let signs = signs.filter(|_| !self.language.has_modules());
        signs.filter_map(|at| {
            let line = self.line_at(at);
            let is_first = self.text[self.offset(line)..at].trim().is_empty();
            is_first.then(|| (line, self.text[at + 1..self.offset(line + 1)].trim()))
        })
    }

    /// A line and where it is, for people to read.
    pub fn cite(&self, path: &str, line: usize) -> String {
        format!("{} at `{path}:{}`", quote(self.line(line)), line + 1)
    }

    /// The name of the CMake command that `line` is part of, in lower case.
    pub fn command(&self, line: usize) -> String {
        let first = words(self.statement_text(line)).next();
        first.unwrap_or_default().to_ascii_lowercase()
    }
}

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c| !is_word_char(c))
        .filter(|word| !word.is_empty())
}

/// The words and paths in part of a build file. A path loses the variable that it starts with.
pub fn arguments(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "()\",;".contains(c))
        .map(|argument| {
            argument
                .rsplit_once("}/")
                .map_or(argument, |(_, path)| path)
        })
        .filter(|argument| !argument.is_empty())
}

/// The offsets at which `word` stands with no letter, digit or `_` next to it.
pub fn find_word<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    memchr::memmem::find_iter(text.as_bytes(), word.as_bytes()).filter(move |&at| {
        !word.is_empty()
            && !text[..at].ends_with(is_word_char)
            && !text[at + word.len()..].starts_with(is_word_char)
    })
}

pub fn has_word(text: &str, word: &str) -> bool {
    find_word(text, word).next().is_some()
}

/// Text without white space and line continuations.
pub fn squash(text: &str) -> String {
    text.chars().filter(|&c| is_code(c)).collect()
}

fn is_code(c: char) -> bool {
    c.is_ascii_graphic() && c != '\\'
}

/// Code on one short line, fit to stand between backticks.
pub fn quote(text: &str) -> String {
    const LONGEST: usize = 90;
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let short: String = line.chars().take(LONGEST).collect();
    let cut = if short.len() < line.len() { "…" } else { "" };
    format!("`{}{cut}`", short.replace('`', "'"))
}

#[cfg(test)]
mod tests;
