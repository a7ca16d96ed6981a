//! What a CI system or a wrapping tool puts in front of each line.
//!
//! No system is known by name. Tools begin their lines in known ways, so whatever stands before
//! such an opening is a prefix if the lines around it start with text of the same shape.

use super::text::{pattern, starts_with_any};

#[derive(Clone, PartialEq, Eq)]
enum Field {
    /// Anything in square brackets.
    Bracketed,
    /// Any word with a digit in it, such as a time, a counter or a worker's name.
    Numbered,
    Gap,
    Literal(String),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Prefix {
    fields: Vec<Field>,
    /// How many blanks follow the fields. Any more are the line's own indentation.
    blanks: usize,
}

impl Prefix {
    /// The prefix that nearly all of a log's first lines have. It may be only an indentation.
    pub fn of_all(lines: &[String]) -> Option<Self> {
        let mut candidates = lines.iter().filter_map(|line| Self::before_opening(line));
        let enough = (lines.len() - lines.len() / 10).max(2);
        candidates.find_map(|prefix| prefix.shared_by(lines, enough))
    }

    /// The prefix that `line` shares with half of its neighbours, or with one that has an opening.
    pub fn around(line: &str, neighbours: impl FnOnce() -> Vec<String>) -> Option<Self> {
        let prefix = Self::before_opening(line).filter(|_| !line.starts_with("  "))?;
        let lines = neighbours();
        let mut others = lines.iter().filter_map(|line| Self::before_opening(line));
        let enough = match others.any(|other| other.fields == prefix.fields) {
            true => 1,
            false => lines.len().div_ceil(2).max(1),
        };
        let prefix = prefix.shared_by(&lines, enough)?;
        (!prefix.fields.is_empty()).then_some(prefix)
    }

    fn before_opening(line: &str) -> Option<Self> {
        let text = &line[..opening(line).filter(|start| *start > 0)?];
        let mut rest = text.trim_end_matches(is_blank);
        let blanks = text.len() - rest.len();
        let mut fields = Vec::new();
        while let Some((field, after)) = first_field(rest) {
            fields.push(field);
            rest = after;
        }
        // Plain words are the start of a sentence, or of a name with a space in it.
        let is_label = !text.trim_end().ends_with(char::is_alphabetic)
            || fields
                .iter()
                .any(|field| matches!(field, Field::Numbered | Field::Bracketed));
        (is_label && !is_quotation(text)).then_some(Self { fields, blanks })
    }

    fn shared_by(mut self, lines: &[String], enough: usize) -> Option<Self> {
        let mut count = 0;
        for rest in lines
            .iter()
            .filter_map(|line| self.after_fields(line))
            .collect::<Vec<_>>()
        {
            match rest.find(|c| !is_blank(c)) {
                Some(0) => continue,
                Some(blanks) => self.blanks = self.blanks.min(blanks),
                None => {}
            }
            count += 1;
        }
        (count >= enough).then_some(self)
    }

    fn after_fields<'a>(&self, line: &'a str) -> Option<&'a str> {
        self.fields.iter().try_fold(line, |rest, wanted| {
            let (field, rest) = first_field(rest)?;
            (field == *wanted).then_some(rest)
        })
    }

    /// A line that lacks the prefix is left as it is, even if it starts alike, as `[3/9]` may.
    pub fn strip<'a>(&self, line: &'a str) -> &'a str {
        let rest = self.after_fields(line).and_then(|rest| {
            let blanks = rest.find(|c| !is_blank(c)).unwrap_or(rest.len());
            (blanks > 0 || rest.is_empty()).then(|| &rest[blanks.min(self.blanks)..])
        });
        rest.filter(|_| opening(line) != Some(0)).unwrap_or(line)
    }
}

fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t'
}

fn first_field(text: &str) -> Option<(Field, &str)> {
    let is_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let first = text.chars().next()?;
    if let Some((_, rest)) = text.strip_prefix('[').and_then(|it| it.split_once(']')) {
        return Some((Field::Bracketed, rest));
    }
    if is_blank(first) {
        return Some((Field::Gap, text.trim_start_matches(is_blank)));
    }
    let end = text.find(|c| !is_word(c)).unwrap_or(text.len());
    let (word, rest) = text.split_at(end.max(first.len_utf8()));
    Some(if word.contains(|c: char| c.is_ascii_digit()) {
        (Field::Numbered, rest)
    } else {
        (Field::Literal(word.to_owned()), rest)
    })
}

/// Whether `text` marks its line as quoted source, a diff or a test's output, or begins a path.
fn is_quotation(text: &str) -> bool {
    let marks = ["# ", "E ", "/", "; ", "* ", "+", "-", ">>>", "= ", "../"];
    starts_with_any(text.trim_start(), &marks)
        || pattern!(r"^ *[0-9]+(: | +\| )|^[A-Za-z]:[/\\]|^ +\| ").is_match(text)
}

/// Where the first words stand with which some tool begins a line.
fn opening(line: &str) -> Option<usize> {
    let openings = pattern!(
        r#"(?x) (?:^|[\ \t]) (?:
          # A place, or a program, and a severity.
            (?:[A-Za-z]:)? [!\#-9;-~]+ (?::[0-9]+)* \ ?[:-]\ + (?:fatal\ )? (?:[Ee]rror|ERROR|warning|WARNING|note) [:\ ]
          | [!-~]+\.[A-Za-z+]+ (?: [:(][0-9][0-9:,)]*:\  | :\(\.[a-z] | :\ [Ii]n\  )
          | (?:[!-~]*[/-])? (?:ld(?:\.[a-z]+)?|g?make(?:\[[0-9]+\])?|ninja):\ 
          # A severity or a verdict.
          | (?:fatal\ )?error(?:\[E[0-9]+\])?:\  | (?:warning|note|fatal|ERROR|X?FAIL|FAILED|FAILURE|PASS|UNRESOLVED):\ 
          | \[(?:INFO|WARNING|ERROR)\] | \[\ +(?:RUN|OK|FAILED)\ +\] | ---\ FAIL | BUILD\ FAILED
          # Progress, and the headings of reports.
          | \[\ *[0-9]+(?:%|\ ?/\ ?[0-9/]+)\] | --\ [A-Z] | CMake\ (?:Error|Warning) | Test\ project\ 
          | In\ file\ included\ from\  | Included\ from\  | Undefined\ symbols | Traceback\ \(most
          | running\ [0-9]+\ tests? | PLEASE\ submit | (?:Process\ completed|program\ finished)\ with
        )"#
    );
    let found = openings.find(line)?;
    Some(found.start() + usize::from(found.as_str().starts_with(is_blank)))
}
