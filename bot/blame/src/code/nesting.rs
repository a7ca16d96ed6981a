//! What encloses a place: braces, `#if`s and CMake's blocks.

use std::ops::Range;

use super::{Code, Language, has_word, keywords, words};

pub struct Block {
    span: Range<usize>,
    parent: Option<usize>,
    pub kind: BlockKind,
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Namespace,
    Class,
    Enum,
    /// A function's body, a block inside one, or an initialiser.
    Body,
    /// The names that one statement imports or exports.
    Import,
}

/// Openers less closers. A file that compiles has none, but for tricks with macros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Imbalance {
    pub braces: isize,
    pub parentheses: isize,
    pub conditions: isize,
}

impl Code {
    /// The blocks around an offset, innermost first.
    pub(super) fn blocks_at(&self, offset: usize) -> impl Iterator<Item = &Block> {
        let blocks = self.blocks.get_or_init(|| self.find_blocks());
        let last = blocks.partition_point(|block| block.span.start < offset);
        std::iter::successors(last.checked_sub(1), |&index| blocks[index].parent)
            .map(|index| &blocks[index])
            .filter(move |block| block.span.contains(&offset))
    }

    /// The lines of the function that `line` is in, with its head.
    pub fn function_around(&self, line: usize) -> Option<Range<usize>> {
        let body = self
            .blocks_at(self.offset(line))
            .filter(|block| block.kind == BlockKind::Body)
            .last()?;
        let head = self.statement(self.line_at(body.span.start)).start;
        Some(head..self.line_at(body.span.end) + 1)
    }

    /// The lines of the innermost block that `line` starts in, with its head.
    pub fn block_around(&self, line: usize) -> Option<Range<usize>> {
        let block = self.blocks_at(self.offset(line).saturating_sub(1)).next()?;
        let head = self.statement(self.line_at(block.span.start)).start;
        Some(head..self.line_at(block.span.end) + 1)
    }

    /// The lines that can read a variable which is declared at `line`, in a function or its head.
    pub fn scope_of_variable(&self, line: usize) -> Option<Range<usize>> {
        let statement = self.statement(line);
        let text = self.lines(statement.clone()).trim();
        let keyword = words(text).find(|it| *it != "else");
        let is_head = matches!(keyword, Some("if" | "for" | "while" | "switch"));
        let opens = text.ends_with('{') && (is_head || self.function_around(line).is_none());
        match self.block_around(if opens { statement.end } else { line })? {
            _ if is_head && !opens && text.ends_with(';') => Some(statement),
            block => Some(line..block.end),
        }
    }

    /// Whether the line starts directly inside a class or an enum.
    pub fn is_in_a_type(&self, line: usize) -> bool {
        let block = self.blocks_at(self.offset(line).saturating_sub(1)).next();
        block.is_some_and(|it| matches!(it.kind, BlockKind::Class | BlockKind::Enum))
    }

    /// The name of the class that the line starts directly inside.
    pub fn class_around(&self, line: usize) -> Option<&str> {
        let block = self.blocks_at(self.offset(line)).next()?;
        (block.kind == BlockKind::Class).then_some(&block.name)
    }

    /// The last `public:`, `protected:` or `private:` before the line, in its class.
    pub fn access(&self, line: usize) -> Option<&str> {
        let class = self.blocks_at(self.offset(line)).next()?;
        let mut own = (self.line_at(class.span.start)..line)
            .rev()
            .filter(|&at| self.class_around(at) == Some(&class.name));
        own.find_map(|at| {
            let (label, _) = self.line(at).trim().split_once(':')?;
            ["public", "protected", "private"]
                .contains(&label)
                .then_some(label)
        })
    }

    fn find_blocks(&self) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        let mut head_start = 0;
        self.for_each_sign(|at, sign| {
            if sign == b'{' {
                let start = head_start.max(self.offset(self.head_line(self.line_at(at))));
                let parent = open.last().copied();
                let head = &self.bare[start..at];
                let (kind, name) = match parent.map(|it| &blocks[it]) {
                    Some(outer) if outer.kind == BlockKind::Import => {
                        (outer.kind, outer.name.as_str())
                    }
                    _ if self.language.has_modules() => keywords::classify(self.language, head),
                    _ => classify(head),
                };
                let name = name.to_owned();
                open.push(blocks.len());
                blocks.push(Block {
                    span: at..self.bare.len(),
                    parent,
                    kind,
                    name,
                });
            } else if sign == b'}'
                && let Some(index) = open.pop()
            {
                blocks[index].span.end = at;
            }
            if b"{};".contains(&sign) {
                head_start = at + 1;
            }
        });
        blocks
    }

    /// Where the head of a block may start: a list of base classes can take several lines.
    fn head_line(&self, line: usize) -> usize {
        let mut head = self.statement(line).start;
        for _ in 0..8 {
            match self.previous_line(head) {
                Some(_) if self.language.has_modules() && self.language != Language::Rust => break,
                Some(before) if self.line(before).trim_end().ends_with([',', ':']) => {
                    head = self.statement(before).start;
                }
                _ => break,
            }
        }
        head
    }

    /// Visits brackets and semicolons. Only the first branch of an `#if` counts,
    /// because each branch may open the same block.
    fn for_each_sign(&self, mut visit: impl FnMut(usize, u8)) {
        let mut in_else: Vec<bool> = Vec::new();
        let mut in_directive = false;
        for line in 0..self.line_count() {
            let start = self.offset(line);
            let text = &self.bare[start..self.offset(line + 1)];
            if let Some(directive) = text.trim_ascii_start().strip_prefix('#')
                && !self.language.has_modules()
            {
                in_directive = true;
                match Nesting::of(words(directive).next().unwrap_or_default()) {
                    Nesting::Opens => in_else.push(false),
                    Nesting::Branches => in_else.iter_mut().rev().take(1).for_each(|it| *it = true),
                    Nesting::Closes => drop(in_else.pop()),
                    Nesting::Neither => {}
                }
            }
            if in_directive {
                in_directive = text.trim_ascii_end().ends_with('\\');
            } else if !in_else.contains(&true) {
                for (at, sign) in text.bytes().enumerate() {
                    if matches!(sign, b'{' | b'}' | b'(' | b')' | b';') {
                        visit(start + at, sign);
                    }
                }
            }
        }
    }

    pub fn imbalance(&self) -> Imbalance {
        let mut sum = Imbalance::default();
        self.for_each_sign(|_, sign| match sign {
            b'{' => sum.braces += 1,
            b'}' => sum.braces -= 1,
            b'(' => sum.parentheses += 1,
            b')' => sum.parentheses -= 1,
            _ => {}
        });
        for (_, nesting) in self.nestings() {
            sum.conditions += isize::from(nesting == Nesting::Opens);
            sum.conditions -= isize::from(nesting == Nesting::Closes);
        }
        sum
    }

    /// The lines of the `#if`s, or of CMake's `if`s, loops and functions, that govern `line`.
    /// A header's include guard is not among them.
    pub fn conditions(&self, line: usize) -> Vec<usize> {
        let mut open: Vec<Vec<usize>> = Vec::new();
        for (at, nesting) in self.nestings().take_while(|(at, _)| *at < line) {
            match nesting {
                Nesting::Opens => open.push(vec![at]),
                Nesting::Branches => open.iter_mut().rev().take(1).for_each(|it| it.push(at)),
                Nesting::Closes => drop(open.pop()),
                Nesting::Neither => {}
            }
        }
        let mut lines = open.concat();
        lines.retain(|&at| !self.is_include_guard(at));
        lines
    }

    fn is_include_guard(&self, line: usize) -> bool {
        let next: Vec<&str> = words(self.lines(line + 1..line + 3)).take(2).collect();
        self.previous_line(line).is_none()
            && matches!(next[..], ["define", name] if has_word(self.line(line), name))
    }

    fn nestings(&self) -> impl Iterator<Item = (usize, Nesting)> {
        let nestings = self.nestings.get_or_init(|| match self.language {
            Language::CMake => (0..self.line_count())
                .filter(|&line| self.heads.get(line) == Some(&line))
                .map(|line| (line, Nesting::of(&self.command(line))))
                .collect(),
            _ => self
                .directives()
                .map(|(line, text)| (line, Nesting::of(words(text).next().unwrap_or_default())))
                .collect(),
        });
        nestings.iter().copied()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    Opens,
    Branches,
    Closes,
    Neither,
}

impl Nesting {
    fn of(keyword: &str) -> Self {
        match keyword {
            "if" | "ifdef" | "ifndef" | "foreach" | "while" | "function" | "macro" => Self::Opens,
            "else" | "elif" | "elifdef" | "elifndef" | "elseif" => Self::Branches,
            "endif" | "endforeach" | "endwhile" | "endfunction" | "endmacro" => Self::Closes,
            _ => Self::Neither,
        }
    }
}

/// What the text before a `{` opens, and its name.
fn classify(head: &str) -> (BlockKind, &str) {
    let last_name = |text| words(text).rfind(|word| *word != "final").unwrap_or("");
    if has_word(head, "namespace") || head.trim_end().ends_with('"') {
        return (BlockKind::Namespace, last_name(head));
    }
    let keyword = ["class", "struct", "union", "enum"]
        .iter()
        .filter_map(|keyword| super::find_word(head, keyword).last())
        .max();
    let Some(rest) = keyword.map(|at| &head[at..]) else {
        return (BlockKind::Body, "");
    };
    let named = before_bases(rest);
    let after_parenthesis = named.rsplit_once(')').map(|(_, after)| after);
    let is_function = after_parenthesis.is_some_and(|after| {
        words(after).all(|word| ["const", "noexcept", "override", "final"].contains(&word))
    });
    if is_function || named.contains('=') {
        return (BlockKind::Body, "");
    }
    let name = last_name(named.split('<').next().unwrap_or(named));
    let name = if name == named.trim() { "" } else { name };
    if has_word(head, "enum") {
        (BlockKind::Enum, name)
    } else {
        (BlockKind::Class, name)
    }
}

/// A class's head up to the `:` that starts its bases.
fn before_bases(head: &str) -> &str {
    let colon = head
        .match_indices(':')
        .find(|&(at, _)| !head[..at].ends_with(':') && !head[at + 1..].starts_with(':'));
    colon.map_or(head, |(at, _)| &head[..at])
}
