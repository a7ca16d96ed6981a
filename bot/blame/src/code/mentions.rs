//! Tells the declarations and definitions of a name from its uses, by the words next to it.

use super::{Code, calls, find_word, has_word, is_word_char, nesting::BlockKind, squash, words};

/// A name that a file repeats more often is too common to be evidence, and costly to follow.
const MOST_MENTIONS: usize = 2000;
/// How much of a statement is read on each side of a name.
const REACH: usize = 1500;

const TYPE_KEYWORDS: [&str; 8] = [
    "struct",
    "class",
    "union",
    "enum",
    "namespace",
    "concept",
    "def",
    "multiclass",
];
/// Words that can stand before a name without being its type.
const BEFORE_A_USE: [&str; 17] = [
    "return",
    "else",
    "new",
    "delete",
    "case",
    "goto",
    "throw",
    "sizeof",
    "do",
    "co_return",
    "co_await",
    "public",
    "private",
    "protected",
    "typename",
    "friend",
    "operator",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Use,
    Declaration,
    Definition,
    Macro,
}

#[derive(Clone, Debug)]
pub struct Mention {
    pub line: usize,
    pub usage: Usage,
    /// The qualifier, or else the class or enum that it stands in.
    pub owner: Option<String>,
    /// Whether it is inside a function or a parameter list.
    pub is_local: bool,
    pub is_in_directive: bool,
    /// Whether it is qualified, as the definition of a member outside its class is.
    pub is_out_of_line: bool,
    /// Whether other files get the name from here, which they do not from a plain import.
    pub is_offered: bool,
    /// The declaration without its layout, its body and its parameters' names.
    pub signature: String,
    /// The types of the parameters, if it has a list of them.
    pub parameters: Option<Vec<String>>,
}

impl Mention {
    pub fn declares(&self) -> bool {
        self.usage != Usage::Use
    }

    pub fn is_among(&self, others: &[Self]) -> bool {
        others
            .iter()
            .any(|it| it.signature == self.signature && it.owner == self.owner)
    }

    /// Whether it can be called with this many arguments.
    pub fn takes(&self, count: usize) -> bool {
        self.parameters.as_ref().is_some_and(|all| {
            let needed = all.iter().filter(|it| !it.ends_with(['=', '.'])).count();
            needed <= count && (count <= all.len() || all.iter().any(|it| it.ends_with('.')))
        })
    }
}

impl Code {
    pub fn mentions(&self, name: &str) -> Vec<Mention> {
        find_word(&self.bare, name)
            .take(MOST_MENTIONS)
            .map(|at| self.mention(at, name))
            .collect()
    }

    /// The declarations and definitions of `name` that can be seen outside a function.
    pub fn declarations(&self, name: &str) -> Vec<Mention> {
        let find = || {
            let outside = find_word(&self.bare, name)
                .take(MOST_MENTIONS)
                .filter(|&at| !self.is_in_a_body(at) || self.line(self.line_at(at)).contains('#'));
            let mentions = outside.map(|at| self.mention(at, name));
            mentions
                .filter(|it| it.declares() && !it.is_local)
                .collect()
        };
        self.declared
            .borrow_mut()
            .entry(name.to_owned())
            .or_insert_with(find)
            .clone()
    }

    pub(super) fn is_in_a_body(&self, at: usize) -> bool {
        self.blocks_at(at).any(|it| it.kind == BlockKind::Body)
    }

    pub fn declares(&self, name: &str) -> bool {
        self.mentions(name).iter().any(Mention::declares)
    }

    pub fn uses(&self, name: &str) -> usize {
        let mentions = self.mentions(name);
        mentions.iter().filter(|it| !it.declares()).count()
    }

    pub fn is_used(&self, name: &str) -> bool {
        find_word(&self.bare, name).any(|at| !self.mention(at, name).declares())
    }

    fn mention(&self, at: usize, name: &str) -> Mention {
        if self.language.has_modules() {
            return self.mention_by_keyword(at, name);
        }
        let line = self.line_at(at);
        let lines = self.statement(line);
        let start = self.offset(lines.start).max(at.saturating_sub(REACH));
        let end = at + name.len();
        let lead = &self.bare[start..at];
        if lead.trim_start().starts_with('#') {
            let defines = words(lead).map(|word| word.contains("define")).eq([true]);
            let after = &self.bare[end..self.offset(lines.end)];
            return Mention {
                line,
                usage: if defines { Usage::Macro } else { Usage::Use },
                owner: None,
                is_local: false,
                is_in_directive: true,
                is_out_of_line: false,
                is_offered: true,
                signature: self.statement_key(line),
                parameters: calls::parameters(after)
                    .filter(|_| after.starts_with('('))
                    .map(|(it, _)| it),
            };
        }
        let lead = lead.rsplit([';', '{', '}']).next().unwrap_or(lead);
        let tail = &self.bare[end..self.bare.len().min(end + REACH)];
        let (lead, tail) = match self.is_in_a_body(at) {
            true => (lead, tail),
            false => without_parentheses(lead, tail),
        };
        let (before, qualifier) = without_qualifiers(lead);
        let block = self.blocks_at(at).next();
        let class = block.filter(|block| matches!(block.kind, BlockKind::Class | BlockKind::Enum));
        let in_parentheses = lead.matches('(').count() > lead.matches(')').count();
        let surroundings = Surroundings {
            before,
            after: tail.trim_start(),
            block: block.map(|block| block.kind),
            in_parentheses,
            follows_block: self.bare[..at - lead.len()].ends_with('}') && !lead.contains('\n'),
            is_constructor: qualifier.or(class.map(|class| class.name.as_str())) == Some(name),
        };
        let is_pointer = surroundings.is_function_pointer();
        let own_end = match surroundings.block {
            Some(BlockKind::Enum) => tail.find([',', '}', '#']),
            _ => tail.find([';', '{', '}']),
        };
        let own = &tail[..own_end.unwrap_or(0)];
        let (parameters, rest) = calls::parameters(own).unzip();
        let listed = parameters.as_ref().map(|it| format!("({})", it.join(",")));
        let (listed, rest) = (listed.unwrap_or_default(), rest.unwrap_or(own));
        Mention {
            line,
            usage: surroundings.usage(),
            owner: qualifier
                .or(class.map(|class| class.name.as_str()))
                .map(str::to_owned),
            is_local: (in_parentheses && !is_pointer) || self.is_in_a_body(at),
            is_in_directive: false,
            is_out_of_line: qualifier.is_some(),
            is_offered: true,
            signature: squash(lead) + name + &listed + &squash(rest),
            parameters,
        }
    }
}

struct Surroundings<'a> {
    /// The statement up to the name and its qualifiers.
    before: &'a str,
    after: &'a str,
    block: Option<BlockKind>,
    in_parentheses: bool,
    follows_block: bool,
    is_constructor: bool,
}

impl Surroundings<'_> {
    fn usage(&self) -> Usage {
        let previous = self.before.rsplit(|c| !is_word_char(c)).next();
        let previous = previous.unwrap_or_default();
        if self.block == Some(BlockKind::Enum) {
            let starts_entry = self.before.is_empty() || self.before.ends_with(',');
            return definition_if(starts_entry && !self.in_parentheses);
        }
        if TYPE_KEYWORDS.contains(&previous) || self.is_decorated_class() {
            if self.after.starts_with(';') {
                return Usage::Declaration;
            }
            let opens = self.after.starts_with(['{', ':', '<', '=']) && !self.is_qualifier();
            return definition_if(opens || self.after.starts_with("final"));
        }
        if !self.is_declarator() {
            return Usage::Use;
        }
        let is_defined = if self.after.starts_with('(') && self.block != Some(BlockKind::Body) {
            self.has_body()
        } else {
            !has_word(self.before, "extern") && self.block != Some(BlockKind::Class)
        };
        if is_defined {
            Usage::Definition
        } else {
            Usage::Declaration
        }
    }

    fn is_qualifier(&self) -> bool {
        self.after.starts_with("::")
    }

    /// As in `class EXPORT Name {`.
    fn is_decorated_class(&self) -> bool {
        let mut last = words(self.before).rev();
        last.next()
            .is_some_and(|word| !word.contains(|c: char| c.is_ascii_lowercase()))
            && matches!(last.next(), Some("class" | "struct"))
            && self.after.starts_with(['{', ':', 'f'])
    }

    /// As in `void (*name)(int)`.
    fn is_function_pointer(&self) -> bool {
        squash(self.before).ends_with("(*")
            && self.block != Some(BlockKind::Body)
            && self.after.starts_with(')')
    }

    fn is_declarator(&self) -> bool {
        if self.is_function_pointer() {
            return true;
        }
        let ends_well = self
            .after
            .starts_with(['(', ';', ',', '=', '[', ')', '{', ':'])
            || self.after.starts_with(|c: char| c.is_ascii_uppercase())
            || self.after.starts_with("__");
        if !ends_well || self.is_qualifier() || self.after.starts_with("==") {
            return false;
        }
        let in_body = self.block == Some(BlockKind::Body);
        let typed = self.before.trim_end_matches(['*', '&', ' ', '\t', '\n']);
        let clause = typed.rsplit(['(', ',', '>']).next().unwrap_or(typed);
        let is_expression = clause.contains(['=', '+', '-', '?', '|', '!', '.'])
            || has_word(typed, "return")
            || (in_body && self.in_parentheses && typed.len() < self.before.len());
        match typed.chars().last() {
            _ if is_expression => false,
            None => self.follows_block || (self.is_constructor && !in_body),
            Some(':' | '~') => self.is_constructor && !in_body,
            Some('>') => typed.contains('<') && !typed.ends_with("->") && !typed.ends_with(">>>"),
            Some(')') => !in_body && !self.in_parentheses && self.after.starts_with('('),
            Some(',') => !self.in_parentheses && self.starts_with_type(),
            Some(c) if is_word_char(c) => words(typed)
                .next_back()
                .is_some_and(|word| !BEFORE_A_USE.contains(&word)),
            Some(_) => false,
        }
    }

    /// As in `int first, name;`.
    fn starts_with_type(&self) -> bool {
        let first = self.before.split([',', '=', '(', '<', ':']).next();
        words(first.unwrap_or_default()).count() > 1
    }

    fn has_body(&self) -> bool {
        let end = self.after.find([';', '{']).unwrap_or(0);
        let rest = squash(self.after[..end].rsplit(')').next().unwrap_or_default());
        self.after[end..].starts_with('{') || rest.ends_with("=default")
    }
}

fn definition_if(defines: bool) -> Usage {
    if defines {
        Usage::Definition
    } else {
        Usage::Use
    }
}

/// Takes `A::B<T>::` off the end of `lead`, and gives its last name.
fn without_qualifiers(lead: &str) -> (&str, Option<&str>) {
    let mut rest = lead.trim();
    let mut nearest = None;
    while let Some(mut scope) = rest.trim_end_matches('~').strip_suffix("::") {
        if scope.ends_with('>') {
            scope = scope.rsplit_once('<').map_or(scope, |(name, _)| name);
        }
        let outside = scope.trim_end_matches(is_word_char);
        nearest = nearest.or(Some(&scope[outside.len()..]).filter(|name| !name.is_empty()));
        rest = outside.trim_end();
    }
    (rest, nearest)
}

/// `int (name)(void)` declares what `int name(void)` does, and keeps a macro from expanding.
fn without_parentheses<'a>(lead: &'a str, tail: &'a str) -> (&'a str, &'a str) {
    let inside = lead.strip_suffix('(').zip(tail.strip_prefix(')'));
    inside
        .filter(|(_, rest)| rest.trim_start().starts_with('('))
        .unwrap_or((lead, tail))
}
