//! What an error's message complains of, whichever tool wrote it.

mod languages;
mod phrases;

use self::phrases::{DIALECTS, FAULTS, KEYWORDS, OWNER_FIRST, REQUIREMENTS};
use crate::{
    BuildError, Class,
    code::{is_word_char, words},
    paths,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    MissingFile,
    /// The compiler knows no such name.
    Undeclared,
    /// A type is named, but its definition is not in sight.
    Incomplete,
    /// The linker finds no definition.
    Undefined,
    Duplicate,
    /// A use or a definition does not fit a declaration.
    Mismatch,
    /// Code does not supply or handle a field, a method or a variant that its type has.
    Unmet,
    Unused,
    Syntax,
    /// The machine lacks a package, a tool or a version that the project asks for.
    Requirement,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// An identifier, or for CMake any name.
    pub text: String,
    /// The class or namespace that it was looked for in.
    pub owner: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Complaint {
    pub fault: Fault,
    /// What the message is about, its subject first. Suggestions are left out.
    pub names: Vec<Name>,
    /// The missing file, as the message spells it.
    pub file: Option<String>,
    /// The missing module or package, as the message spells it.
    pub module: Option<String>,
    /// The name of the warning that the build treats as an error, without its `-W`.
    pub warning: Option<String>,
    /// Whether all that is wrong is the number of arguments.
    pub is_about_arity: bool,
    /// Whether the missing name was surely looked for in a type, and not in a module or a scope.
    pub is_about_a_member: bool,
}

impl Complaint {
    pub fn of(error: &BuildError) -> Self {
        if let Some(complaint) = languages::complaint(error) {
            return complaint;
        }
        let message = ["; did you mean", ", did you mean", " [-W"]
            .iter()
            .fold(error.message.as_str(), |text, end| {
                text.split(end).next().unwrap_or(text)
            });
        let (phrase, quotes) = split_quotes(message);
        let fault = fault(error, &phrase);
        let names = match (error.class, fault) {
            (_, Fault::MissingFile) => Vec::new(),
            (Class::Configure, _) => error.symbols.iter().map(|it| Name::plain(it)).collect(),
            (Class::Link, _) => link_names(error),
            // clang names the function of a bad call only in its note.
            (_, Fault::Mismatch) if quotes.is_empty() => {
                let notes = error.frames.iter().filter(|it| {
                    it.text.ends_with("declared here") || it.text.ends_with("defined here")
                });
                notes
                    .filter_map(|note| Name::declared_by(split_quotes(&note.text).1.first()?))
                    .take(1)
                    .collect()
            }
            _ => compile_names(fault, &phrase, &quotes),
        };
        Self {
            fault,
            names,
            file: (fault == Fault::MissingFile)
                .then(|| missing_file(error, &phrase, &quotes))
                .flatten(),
            module: None,
            warning: warning(&error.message),
            is_about_arity: is_about_arity(error),
            is_about_a_member: false,
        }
    }

    pub fn subject(&self) -> Option<&Name> {
        self.names.first()
    }

    /// The word that must be in the failing statement for this error to happen, if there is one.
    pub fn needle(&self) -> Option<&str> {
        match self.fault {
            Fault::MissingFile => self.file.as_deref().map(paths::name),
            Fault::Undeclared | Fault::Undefined => self.subject().map(|name| name.text.as_str()),
            _ => None,
        }
    }

    /// The one word that the message is most about.
    pub fn keyword(&self) -> Option<&str> {
        self.needle()
            .or(self.subject().map(|name| name.text.as_str()))
    }

    /// The missing file as a build file would name it: a directory stands for its CMake file.
    pub fn listed_path(&self) -> Option<&str> {
        Some(self.file.as_deref()?.trim_end_matches("/CMakeLists.txt"))
    }

    /// What make or ninja has no rule for, if it is named like a target and not like a file.
    pub fn unmade_target(&self) -> Option<&str> {
        let name = paths::name(self.file.as_deref()?);
        (!name.contains('.')).then_some(name)
    }

    /// Whether only a compiler's mood makes this an error. A call with no declaration is a real
    /// fault, though C compilers file it under warnings.
    pub fn is_only_a_warning(&self) -> bool {
        self.warning.is_some() && !matches!(self.fault, Fault::Undeclared | Fault::Duplicate)
    }

    pub fn is_same_fault(&self, other: &Self) -> bool {
        (self.fault, self.subject(), &self.file) == (other.fault, other.subject(), &other.file)
            && (self.subject().is_some() || self.file.is_some())
    }
}

impl Name {
    pub fn plain(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            owner: None,
        }
    }

    /// The name that a type or a signature declares: `f` in `const T& ns::Box<T>::f(int)`.
    fn declared_by(text: &str) -> Option<Self> {
        let text = text.replace("(anonymous namespace)", "");
        let mut depth = 0_usize;
        let mut outside = String::new();
        for c in text.chars() {
            match c {
                '<' | '{' => depth += 1,
                '>' | '}' if depth > 0 => depth -= 1,
                '(' | '[' | '@' if depth == 0 => break,
                _ if depth == 0 => outside.push(c),
                _ => {}
            }
        }
        let last = outside
            .split(|c| !is_word_char(c) && !":~".contains(c))
            .rfind(|part| words(part).next_back().is_some_and(is_identifier))?;
        let mut parts = words(last).rev().map(str::to_owned);
        Some(Self {
            text: parts.next()?,
            owner: parts.next(),
        })
    }

    /// The name in a symbol that the linker left mangled: `Box::lid` in `_ZNK2ns3Box3lidEv`.
    fn mangled_as(symbol: &str) -> Option<Self> {
        let rest = symbol.strip_prefix("_Z").or(symbol.strip_prefix("__Z"))?;
        let is_nested = rest.starts_with('N');
        let mut rest = rest.trim_start_matches(['N', 'K', 'L']);
        let mut parts = Vec::new();
        while let Some(digits @ 1..) = rest.find(|c: char| !c.is_ascii_digit())
            && (is_nested || parts.is_empty())
        {
            let (part, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
            parts.push(part.to_owned());
            rest = after;
        }
        if is_nested && rest.starts_with(['C', 'D']) {
            // A constructor or a destructor is named after its class.
            parts.extend(parts.last().cloned());
        } else if is_nested && !rest.starts_with('E') {
            return None;
        }
        Some(Self {
            text: parts.pop()?,
            owner: parts.pop(),
        })
    }

    /// Whether two unrelated things are unlikely to share this name.
    pub fn is_distinctive(&self) -> bool {
        let inner = self.text.trim_matches('_').get(1..).unwrap_or_default();
        let humps = inner.contains(char::is_uppercase) && inner.contains(char::is_lowercase);
        self.text.len() >= 8 && (inner.contains('_') || humps)
    }
}

pub fn is_identifier(word: &str) -> bool {
    !word.starts_with(|c: char| c.is_ascii_digit()) && !KEYWORDS.contains(&word)
}

pub fn is_about_the_dialect(error: &BuildError) -> bool {
    let notes = error.frames.iter().map(|frame| &frame.text);
    let mut texts = std::iter::once(&error.message).chain(notes);
    texts.any(|text| DIALECTS.iter().any(|it| text.contains(it)))
}

/// The command in `CMake Error at CMakeLists.txt:3 (add_library):`.
pub fn cmake_command(error: &BuildError) -> Option<&str> {
    let heading = error.excerpt.first()?.trim().strip_prefix("CMake Error")?;
    Some(heading.strip_suffix("):")?.rsplit_once(" (")?.1)
}

fn fault(error: &BuildError, phrase: &str) -> Fault {
    let says = |phrases: &[&str]| phrases.iter().any(|it| phrase.contains(it));
    if phrase.starts_with("file ") && phrase.contains("does not exist") {
        return Fault::MissingFile;
    }
    let found = FAULTS.iter().find(|(_, phrases)| says(phrases));
    let fault = found.map_or(Fault::Other, |(fault, _)| *fault);
    // Other commands say "requires" of their own arguments.
    let probes = [
        "message",
        "find_",
        "cmake_minimum",
        "project",
        "enable_language",
        "pkg_",
    ];
    let command = cmake_command(error).map(str::to_ascii_lowercase);
    let is_probe = command.is_none_or(|command| probes.iter().any(|it| command.starts_with(it)));
    match (error.class, fault) {
        (Class::Configure, Fault::MissingFile | Fault::Duplicate) => fault,
        (Class::Configure, _) if is_probe && says(REQUIREMENTS) && !phrase.contains("target") => {
            Fault::Requirement
        }
        (Class::Configure, Fault::Syntax | Fault::Undeclared) => fault,
        (Class::Configure, _) => Fault::Other,
        (Class::Link, Fault::Undefined | Fault::Duplicate) => fault,
        (Class::Link, _) => Fault::Other,
        _ => fault,
    }
}

/// The message in lower case with each quote emptied, and the quotes.
fn split_quotes(message: &str) -> (String, Vec<&str>) {
    let mut phrase = String::new();
    let mut quotes = Vec::new();
    let mut rest = message;
    while let Some(open) = rest.find(['\'', '‘', '"', '`']) {
        let (before, from_sign) = rest.split_at(open);
        let mut chars = from_sign.chars();
        let closers: &[char] = match chars.next() {
            Some('"') => &['"'],
            _ => &['\'', '’'],
        };
        phrase.push_str(before);
        rest = chars.as_str();
        let is_apostrophe = before.ends_with(is_word_char);
        match rest.split_once(closers).filter(|_| !is_apostrophe) {
            Some((quote, after)) => {
                let is_alias = before.ends_with("aka ");
                quotes.extend(Some(quote).filter(|_| !is_alias));
                phrase.push_str("''");
                rest = after;
            }
            None => phrase.push('\''),
        }
    }
    phrase.push_str(rest);
    (phrase.to_lowercase(), quotes)
}

fn compile_names(fault: Fault, phrase: &str, quotes: &[&str]) -> Vec<Name> {
    let mut names: Vec<Name> = quotes
        .iter()
        .filter_map(|quote| Name::declared_by(quote))
        .collect();
    if fault == Fault::Incomplete && phrase.contains("type ''") {
        names.reverse();
    }
    if fault != Fault::Undeclared || names.is_empty() {
        names.dedup();
        return names;
    }
    let has_owner = ["member", "field", " in ''", "in namespace"];
    if OWNER_FIRST.iter().any(|it| phrase.contains(it)) {
        names.reverse();
    }
    let mut name = names.swap_remove(0);
    if has_owner.iter().any(|it| phrase.contains(it)) {
        let standard = quotes.contains(&"std").then(|| "std".to_owned());
        name.owner = names.pop().map(|it| it.text).or(standard).or(name.owner);
    }
    vec![name]
}

fn link_names(error: &BuildError) -> Vec<Name> {
    // A version script's error names the version first.
    let position = usize::from(error.message.starts_with("version script assignment"));
    let Some(symbol) = error.symbols.get(position) else {
        return Vec::new();
    };
    let symbol = symbol.trim_start_matches("__declspec(dllimport) ");
    let symbol = symbol.strip_prefix("__imp_").unwrap_or(symbol);
    if let Some(name) = Name::mangled_as(symbol) {
        return vec![name];
    }
    let name = Name::declared_by(symbol).filter(|_| !symbol.starts_with("operator "));
    // Apple's and 32-bit Windows' linkers show a C name with an underscore in front.
    let is_decorated = error.excerpt.iter().any(|line| {
        line.contains("referenced from:") || line.contains("ld64") || line.contains("function _")
    });
    let bare = symbol.strip_prefix('_').filter(|_| is_decorated);
    bare.and_then(Name::declared_by)
        .or(name)
        .into_iter()
        .collect()
}

fn missing_file(error: &BuildError, phrase: &str, quotes: &[&str]) -> Option<String> {
    let unquoted = || {
        error
            .message
            .split(": No such file")
            .next()?
            .rsplit(' ')
            .next()
    };
    let named = error.symbols.first().map(String::as_str);
    let named = named.or(quotes.first().copied()).or_else(unquoted)?;
    Some(
        if phrase.contains("cmakelists.txt file") || phrase.contains("existing directory") {
            format!("{named}/CMakeLists.txt")
        } else {
            named.to_owned()
        },
    )
}

fn is_about_arity(error: &BuildError) -> bool {
    let says_so = |text: &str| {
        let has = |words: &[&str]| words.iter().any(|it| text.contains(it));
        text.contains("argument")
            && has(&[
                "too few",
                "too many",
                "requires ",
                "expects ",
                "does not take",
                "takes just",
            ])
    };
    let notes = error.frames.iter().map(|frame| frame.text.as_str());
    let reasons: Vec<&str> = notes
        .filter(|it| {
            it.contains("not viable") || it.contains("expects") || it.contains("conversion")
        })
        .collect();
    // Every class has copy and move constructors that do not fit either.
    let mut own = reasons
        .iter()
        .filter(|it| !it.contains("implicit"))
        .peekable();
    says_so(&error.message) || own.peek().is_some() && own.all(|it| says_so(it))
}

fn warning(message: &str) -> Option<String> {
    let Some((_, flags)) = message.rsplit_once(" [-W") else {
        let is_msvc = message.starts_with("C4") || message.contains("C2220");
        return words(message).next().filter(|_| is_msvc).map(str::to_owned);
    };
    let last = flags.trim_end_matches(']').rsplit("-W").next()?;
    let name = last.strip_prefix("error=").unwrap_or(last);
    Some(name.trim_end_matches('=').to_owned())
}

impl BuildError {
    /// Whether it says that the machine lacks a package, a tool or a version.
    pub fn is_unmet_requirement(&self) -> bool {
        Complaint::of(self).fault == Fault::Requirement
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compilers_agree_on_the_fault_and_the_name() {
        use Fault::*;
        #[rustfmt::skip]
        let cases = [
            ("no member named 'lid' in 'ns::Box<int>'; did you mean 'id'?", Undeclared, "Box::lid"),
            ("‘const struct Box’ {aka ‘struct b’} has no member named ‘lid’", Undeclared, "Box::lid"),
            ("C2039: 'lid': is not a member of 'ns::Box'", Undeclared, "Box::lid"),
            ("'map' in namespace 'std' does not name a template type", Undeclared, "std::map"),
            ("no declaration matches ‘const T& ns::Box<T>::lid(int) const’", Mismatch, "Box::lid"),
            ("field 'lid' has incomplete type 'Lid'", Incomplete, "Lid"),
            ("storage size of 'lid' isn't known", Incomplete, "lid"),
            ("unused variable 'expected' [-Werror,-Wunused-variable]", Unused, "expected"),
            ("expected ';' before 'lid'", Syntax, "lid"),
        ];
        for (message, fault, name) in cases {
            let complaint = Complaint::of(&BuildError {
                class: Class::Compile,
                message: message.to_owned(),
                ..BuildError::default()
            });
            let subject = complaint.subject().unwrap();
            let owner = subject.owner.iter().map(|owner| format!("{owner}::"));
            let found = owner.collect::<String>() + &subject.text;
            assert_eq!((complaint.fault, found.as_str()), (fault, name));
        }
    }

    #[test]
    fn a_warning_is_known_by_its_flag() {
        for message in ["x [-Werror=shadow]", "x [-Werror,-Wshadow]", "x [-Wshadow]"] {
            assert_eq!(warning(message).as_deref(), Some("shadow"));
        }
    }
}
