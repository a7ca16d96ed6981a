//! Tells declarations from uses in Rust, Go, TypeScript and Java, where a keyword or the enclosing
//! block says which a name is.

use super::{
    Code, Language, Mention, Usage, calls, find_word, has_word, is_word_char, nesting::BlockKind,
    squash, words,
};

/// How much of a statement is read on each side of a name.
const REACH: usize = 1500;

/// The words after which a name is being declared.
fn introducers(language: Language) -> &'static [&'static str] {
    match language {
        Language::Rust => &[
            "fn", "struct", "enum", "trait", "type", "const", "static", "mod", "union", "let",
        ],
        Language::Go => &["func", "type", "var", "const"],
        Language::TypeScript => &[
            "function",
            "class",
            "interface",
            "type",
            "enum",
            "const",
            "let",
            "var",
            "namespace",
        ],
        _ => &["class", "interface", "enum", "record"],
    }
}

/// The words that may stand before a member's name in TypeScript and Rust.
#[rustfmt::skip]
const MODIFIERS: [&str; 14] = [
    "pub", "crate", "super", "public", "private", "protected", "readonly", "static", "async",
    "abstract", "override", "declare", "get", "set",
];
/// Words that can stand before a name in Java without being its type.
#[rustfmt::skip]
const BEFORE_A_USE: [&str; 11] = [
    "return", "else", "new", "case", "throw", "throws", "extends", "implements", "instanceof",
    "assert", "yield",
];

/// One mention of a name, and what stands around it.
struct Spot<'a> {
    language: Language,
    /// The statement up to the name, without the space at its ends.
    before: &'a str,
    after: &'a str,
    block: Option<BlockKind>,
    in_parentheses: bool,
}

impl Code {
    pub(super) fn mention_by_keyword(&self, at: usize, name: &str) -> Mention {
        let line = self.line_at(at);
        let lines = self.statement(line);
        let (start, end) = (self.offset(lines.start), at + name.len());
        let statement = &self.bare[start.max(at.saturating_sub(REACH))..at];
        let lead = statement.rsplit([';', '{', '}']).next().unwrap_or_default();
        let tail = &self.bare[end..self.offset(lines.end).clamp(end, end + REACH)];
        let block = self.blocks_at(at).next();
        let spot = Spot {
            language: self.language,
            before: lead.trim(),
            after: tail.trim_start(),
            block: block.map(|it| it.kind),
            in_parentheses: lead.matches('(').count() > lead.matches(')').count(),
        };
        let class = block.filter(|it| matches!(it.kind, BlockKind::Class | BlockKind::Enum));
        let owner = spot.receiver().or(class.map(|it| it.name.as_str()));
        let import = self.import_around(at, statement);
        let is_declared = match import {
            Some(_) => spot.is_imported(),
            None => spot.is_declared() || self.is_in_a_group(line) && spot.before.is_empty(),
        };
        let is_local = import.is_none() && (spot.in_parentheses || self.is_in_a_body(at));
        let (parameters, rest) = calls::typed_parameters(self.language, spot.after).unzip();
        let listed = parameters.as_ref().map(|it| format!("({})", it.join(",")));
        let rest = rest.unwrap_or(spot.after);
        let is_field = parameters.is_none() && class.is_some();
        let rest = rest
            .split(|c| ";{}".contains(c) || is_field && c == '\n')
            .next();
        let signature = match import {
            Some(_) => name.to_owned(),
            None => {
                let rest = squash(rest.unwrap_or_default());
                squash(lead) + name + &listed.unwrap_or_default() + rest.trim_end_matches(',')
            }
        };
        Mention {
            line,
            usage: match is_declared {
                true => Usage::Definition,
                false => Usage::Use,
            },
            owner: owner.map(str::to_owned),
            is_local,
            is_in_directive: false,
            is_out_of_line: false,
            is_offered: match (import, self.language) {
                (Some(keyword), _) => matches!(keyword, "pub" | "export"),
                (None, Language::TypeScript) => owner.is_some() || has_word(lead, "export"),
                (None, _) => true,
            },
            signature,
            parameters,
        }
    }

    /// The first word of the import, or of the list of exports, that an offset is in.
    fn import_around<'a>(&'a self, at: usize, statement: &'a str) -> Option<&'a str> {
        let list = self.blocks_at(at).find(|it| it.kind == BlockKind::Import);
        let first = words(statement).next().filter(|_| is_import(statement));
        list.map(|it| it.name.as_str()).or(first)
    }

    /// Whether the line is directly inside Go's `const (`, `var (` or `type (`.
    fn is_in_a_group(&self, line: usize) -> bool {
        let is_outermost = |line: &&str| line.starts_with(|c: char| !c.is_whitespace());
        let mut above = (0..line).rev().map(|it| self.line(it));
        self.language == Language::Go
            && self.blocks_at(self.offset(line)).next().is_none()
            && above.find(is_outermost).is_some_and(is_group)
    }
}

/// Whether the line opens one of Go's groups of declarations.
pub fn is_group(line: &str) -> bool {
    let keyword = line.trim().strip_suffix('(').map(str::trim_end);
    matches!(keyword, Some("const" | "var" | "type" | "import"))
}

/// Whether the line opens a list of imported or exported names that goes on below it.
pub fn opens_imports(line: &str) -> bool {
    let head = line.split_once('{').map(|(head, _)| head);
    head.is_some_and(is_head_of_imports) && line.matches('{').count() > line.matches('}').count()
}

fn is_head_of_imports(head: &str) -> bool {
    is_import(head) || matches!(head.trim(), "export" | "export type")
}

pub fn is_import(statement: &str) -> bool {
    let mut words = words(statement).skip_while(|it| matches!(*it, "pub" | "crate" | "super"));
    let is_call = statement.contains("import(") || statement.contains("use(");
    matches!(words.next(), Some("use" | "import")) && !is_call
}

impl<'a> Spot<'a> {
    fn previous(&self) -> &'a str {
        self.before
            .rsplit(|c| !is_word_char(c))
            .next()
            .unwrap_or("")
    }

    /// The type in Go's `func (s *Shelf) Name`.
    fn receiver(&self) -> Option<&'a str> {
        let inside = self.before.strip_prefix("func (")?.strip_suffix(')')?;
        words(inside.split('[').next()?)
            .next_back()
            .filter(|_| !inside.contains(')'))
    }

    /// An import declares only the last part of its path, or the name that it gives to that.
    fn is_imported(&self) -> bool {
        !self.after.starts_with([':', '.']) && words(self.after).next() != Some("as")
    }

    fn is_declared(&self) -> bool {
        let is_pointer = self.before.ends_with("*const");
        if introducers(self.language).contains(&self.previous()) && !is_pointer {
            // Rust's `'static Name` is a use, and `let Some(x)` a pattern.
            let is_pattern = self.previous() == "let"
                && self.after.starts_with(['(', '{', ':'])
                && !self.after.starts_with(": ");
            return !self.before.ends_with("'static") && !is_pattern;
        }
        if self.block == Some(BlockKind::Enum)
            && !self.in_parentheses
            && (self.before.is_empty() || self.before.ends_with(','))
        {
            return true;
        }
        match self.language {
            Language::Go => self.is_declared_in_go(),
            Language::Java => self.is_declared_in_java(),
            _ => self.is_declared_before_its_type(),
        }
    }

    /// Rust's and TypeScript's members and parameters.
    fn is_declared_before_its_type(&self) -> bool {
        let own = self.before.rsplit(',').next().unwrap_or_default();
        // TypeScript marks an optional member with `?`, which elsewhere is an operator.
        let after = match self.language {
            Language::TypeScript => self.after.strip_prefix('?').unwrap_or(self.after),
            _ => self.after,
        };
        let has_type = after.starts_with(':') && !after.starts_with("::");
        if self.before.ends_with("macro_rules!") || self.before.ends_with("let mut") {
            return true;
        }
        if self.in_parentheses {
            return has_type && !own.contains('?');
        }
        let is_first =
            words(own).all(|it| MODIFIERS.contains(&it)) && !own.contains(['.', '=', '@', ':']);
        let is_method =
            self.language == Language::TypeScript && after.starts_with(['(', '<', '=', '!']);
        self.block == Some(BlockKind::Class) && is_first && (has_type || is_method)
    }

    fn is_declared_in_go(&self) -> bool {
        let is_list = |text: &str| text.chars().all(|c| is_word_char(c) || ", \t".contains(c));
        let is_first = self.before.is_empty() || self.before.ends_with(',') && is_list(self.before);
        let assigned = self.after.split_once(":=").map(|(names, _)| names);
        let is_parameter = self.in_parentheses
            && self.before.starts_with("func")
            && self.before.ends_with(['(', ','])
            && !self.after.starts_with([')', '.']);
        self.receiver().is_some()
            || is_parameter
            || assigned.is_some_and(is_list) && is_list(self.before)
            || self.block == Some(BlockKind::Class)
                && is_first
                && !self.after.is_empty()
                && !self.after.starts_with('.')
    }

    fn is_declared_in_java(&self) -> bool {
        let is_typed = match self.before.chars().last() {
            Some('>') => self.before.contains('<') && !self.before.ends_with("->"),
            Some(']') => self.before.ends_with("[]"),
            Some(c) => is_word_char(c) && !BEFORE_A_USE.contains(&self.previous()),
            // A constructor needs no word before it.
            None => self.block == Some(BlockKind::Class) && self.after.starts_with('('),
        };
        let is_member = self.block != Some(BlockKind::Body) && !self.in_parentheses;
        is_typed
            && (self.after.starts_with([';', '=', ',', ')', ':'])
                || is_member && self.after.starts_with('('))
    }
}

/// What the text before a `{` opens, and its name. An import is named by its first word.
pub fn classify(language: Language, head: &str) -> (BlockKind, &str) {
    let first = words(head).next().unwrap_or_default();
    if is_head_of_imports(head) {
        return (BlockKind::Import, first);
    }
    let after = |keyword: &str| {
        let at = find_word(head, keyword).next()?;
        let rest = &head[at + keyword.len()..];
        let is_plain = head[..at].matches('(').count() == head[..at].matches(')').count();
        (is_plain && !head[..at].ends_with('.')).then_some(rest)
    };
    let name = |keyword: &str| words(after(keyword)?).next();
    if ["fn", "func", "function"]
        .iter()
        .any(|it| after(it).is_some())
    {
        return (BlockKind::Body, "");
    }
    let named = |kind, keywords: &[&str]| Some((kind, keywords.iter().find_map(|it| name(it))?));
    let found = match language {
        Language::Rust => after("impl")
            .map(|rest| (BlockKind::Class, implemented(rest)))
            .or_else(|| named(BlockKind::Class, &["struct", "trait", "union"]))
            .or_else(|| named(BlockKind::Namespace, &["mod"])),
        Language::Go => {
            let last = words(head).next_back();
            let own = words(head).find(|it| *it != "type");
            own.filter(|_| matches!(last, Some("struct" | "interface")))
                .map(|it| (BlockKind::Class, it))
        }
        Language::TypeScript => named(BlockKind::Class, &["class", "interface"])
            .or_else(|| named(BlockKind::Namespace, &["namespace"]))
            .or_else(|| {
                let is_alias = matches!(first, "type" | "export") && head.contains('=');
                named(BlockKind::Class, &["type"]).filter(|_| is_alias)
            }),
        _ => named(BlockKind::Class, &["class", "interface"]).or_else(|| {
            let is_record = after("record").is_some_and(|it| it.starts_with(' '));
            named(BlockKind::Class, &["record"]).filter(|_| is_record)
        }),
    };
    found
        .or_else(|| named(BlockKind::Enum, &["enum"]))
        .unwrap_or((BlockKind::Body, ""))
}

/// The type in what follows Rust's `impl`: `Shelf` in `<T> fmt::Debug for Shelf<T> where T: Copy`.
fn implemented(rest: &str) -> &str {
    let mut depth = 0_usize;
    let outside = rest.split_inclusive(['<', '>']).filter(|part| {
        let is_outside = depth == 0;
        depth += usize::from(part.ends_with('<'));
        depth = depth.saturating_sub(usize::from(part.ends_with('>')));
        is_outside
    });
    let names = outside.flat_map(words).take_while(|it| *it != "where");
    names.last().unwrap_or_default()
}
