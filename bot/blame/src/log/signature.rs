//! Names an error so that every builder that hits it gives the same name.

use super::machine;
use super::model::{BuildError, Class, FrameKind, Signature};
use super::text::{base_name, contains_any, pattern, split_quotes};

/// Which of a message's quoted names says what the error is about, for every compiler.
#[derive(Clone, Copy)]
enum Subject {
    First,
    Second,
    /// The one before any suggestion or alias.
    Last,
    /// Compilers quote different things, so none can be used.
    Nothing,
}
use Subject::{First, Last, Nothing, Second};

/// Each kind of fault in the words of gcc, clang, MSVC and nvcc. The first match counts.
const COMPILE_FAULTS: &[(&str, Subject, &[&str])] = &[
    (
        "missing-file",
        First,
        &[
            "file not found",
            "No such file or directory",
            "annot open source file",
            "Could not find include file",
        ],
    ),
    (
        "undeclared",
        Second,
        &[
            "'' has no member named",
            "does not have any field named",
            "class '' has no member",
            "namespace '' has no member",
        ],
    ),
    (
        "undeclared",
        First,
        &[
            "undeclared",
            "was not declared",
            "has not been declared",
            "unknown type name",
            "does not name a",
            "no member named",
            "no type named",
            "no template named",
            "is not a member of",
            "implicit declaration of function",
            "implicitly declaring library",
            "identifier not found",
            "'' is undefined",
            "'' undefined; assuming",
        ],
    ),
    (
        "bad-call",
        First,
        &[
            "no matching function",
            "no matching member function",
            "no matching constructor",
            "function does not take",
            "no overloaded function",
            "no instance of overloaded",
            "no matching overloaded function",
            "too few arguments to function ''",
            "too many arguments to function ''",
            "arguments for call",
        ],
    ),
    (
        "redefinition",
        First,
        &[
            "redefinition",
            "redeclaration of",
            "already has a body",
            "redeclared",
            "cannot be overloaded",
        ],
    ),
    (
        "mismatch",
        First,
        &[
            "conflicting types for",
            "no declaration matches",
            "does not match any declaration",
            "overloaded member function not found",
            "conflicting declaration",
        ],
    ),
    (
        "incomplete",
        Last,
        &["incomplete type ''", "undefined type", "uses undefined"],
    ),
    (
        "access",
        First,
        &[
            "is private",
            "is protected",
            "is a private",
            "is a protected",
            "cannot access pr",
        ],
    ),
    (
        "deleted",
        First,
        &[
            "deleted function",
            "deleted constructor",
            "deleted member function",
            "implicitly-deleted",
        ],
    ),
    (
        "ambiguous",
        First,
        &["is ambiguous", "ambiguous call", "ambiguous symbol"],
    ),
    ("abstract", Nothing, &["abstract type", "abstract class"]),
    (
        "override",
        First,
        &[
            "but does not override",
            "did not override",
            "does not override any",
        ],
    ),
    (
        "unhandled-case",
        First,
        &["not handled in switch", "in switch of enum"],
    ),
    (
        "unused",
        First,
        &["unused ", "but not used", "unreferenced ", "never used"],
    ),
    ("deprecated", First, &["is deprecated", "C4996"]),
    (
        "no-return",
        Nothing,
        &[
            "control reaches end",
            "does not return a value",
            "not all control paths return",
            "no return statement",
            "must return a value",
        ],
    ),
    (
        "sign-compare",
        Nothing,
        &["different sign", "signed/unsigned mismatch"],
    ),
    (
        "narrowing",
        Nothing,
        &["narrowing conversion", "cannot be narrowed"],
    ),
];

const LINK_FAULTS: &[(&str, &[&str])] = &[
    (
        "undefined",
        &["undefined ", "Undefined ", "unresolved external"],
    ),
    (
        "duplicate",
        &["multiple definition", "duplicate symbol", "already defined"],
    ),
    (
        "missing-library",
        &[
            "cannot find",
            "unable to find library",
            "not found",
            "cannot open",
            "could not open",
        ],
    ),
];

impl BuildError {
    /// The same for one fault on any line, worker, target variant and compiler.
    pub fn signature(&self) -> Signature {
        let fault = match self.class {
            Class::Compile => format!("{} {}", self.file_name(), self.compile_fault()),
            Class::Link => self.link_fault(),
            Class::Configure => format!("{} {}", self.file_name(), self.configure_fault()),
            Class::Infra => {
                machine::cause(&self.message).map_or_else(|| wording(&self.message), str::to_owned)
            }
            Class::Test => self
                .target
                .clone()
                .unwrap_or_else(|| wording(&self.message)),
            Class::Crash | Class::None => wording(&self.message),
        };
        Signature(format!("{}: {}", self.class, fault.trim()))
    }

    /// Only a file's name is the same under every worker's root.
    fn file_name(&self) -> &str {
        // gcc places an error in a macro's body, and the others where the macro is used.
        let mut frames = self
            .frames
            .iter()
            .take_while(|frame| frame.kind == FrameKind::Macro);
        let used = frames
            .by_ref()
            .filter(|frame| frame.text.starts_with("in expansion of"))
            .last();
        base_name(
            used.map(|frame| &frame.file)
                .or(self.file.as_ref())
                .map_or("", String::as_str),
        )
    }

    fn compile_fault(&self) -> String {
        let (words, names) = split_quotes(&self.message);
        let known = COMPILE_FAULTS
            .iter()
            .find(|(_, _, phrases)| contains_any(&words, phrases));
        let Some(&(kind, subject, _)) = known else {
            return wording(&self.message);
        };
        let name = match subject {
            First => names
                .first()
                .copied()
                .or(self.symbols.first().map(String::as_str)),
            Second => names.get(1).copied(),
            Last => names.last().copied(),
            Nothing => None,
        };
        let name = name.unwrap_or("");
        let name = if kind == "missing-file" {
            base_name(name).to_owned()
        } else {
            last_name(name)
        };
        format!("{kind} {name}")
    }

    fn link_fault(&self) -> String {
        let known = LINK_FAULTS
            .iter()
            .find(|(_, phrases)| contains_any(&self.message, phrases));
        match (known, self.symbols.first()) {
            (Some((kind, _)), Some(symbol)) => format!("{kind} {}", qualified_name(symbol)),
            _ => wording(&self.message),
        }
    }

    fn configure_fault(&self) -> String {
        wording(&self.message)
    }
}

/// `ns::f` of `public: int __cdecl ns::f<T>(int) const`.
fn qualified_name(declaration: &str) -> String {
    let mut depth = 0_usize;
    let mut bare = String::new();
    for c in declaration.chars().take_while(|&c| c != '@') {
        match c {
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '(' | '[' if depth == 0 => break,
            _ if depth == 0 => bare.push(c),
            _ => {}
        }
    }
    let name = bare
        .split([' ', '*', '&'])
        .rfind(|word| !word.is_empty())
        .unwrap_or("");
    name.trim_start_matches(['.', '_']).to_owned()
}

fn last_name(declaration: &str) -> String {
    qualified_name(declaration)
        .rsplit("::")
        .next()
        .unwrap_or("")
        .to_owned()
}

/// A message without its directories, addresses, flags and kind of quote marks.
fn wording(message: &str) -> String {
    let noise = pattern!(r#"(?:[A-Za-z]:)?[^ '"`‘(]*[/\\]|0x[0-9a-f]+| \[-W[^\]]*\]|['"`‘’]"#);
    noise.replace_all(message, "").chars().take(200).collect()
}
