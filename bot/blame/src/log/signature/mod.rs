//! Names an error so that every builder that hits it gives the same name.

mod compile;
mod faults;
mod names;

use super::machine::Trouble;
use super::model::{BuildError, Class, FrameKind, Signature};
use super::text::{base_name, contains_any, ends_with_any, pattern};
use names::{qualified_name, without_variant, wording};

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
            "unable to find",
            "not found",
            "cannot open",
            "could not open",
        ],
    ),
];

const ONE_COMPILER: &[&str] = &[".rs", ".go", ".ts", ".tsx"];

/// Where CMake's advice starts, which changes with its version and with the worker.
const ADVICE: &[&str] = &[
    " Tried extensions",
    " but the target was not found",
    " The existing target is",
    " You are running version",
    " See documentation",
    " (did you mean",
    " (found version",
];

/// Whether a message's words, with its quotes emptied, are those of a common kind of compile fault.
pub(super) fn names_a_fault(words: &str) -> bool {
    let mut faults = faults::FAULTS.iter();
    faults.any(|(_, _, phrases)| contains_any(words, phrases))
}

impl BuildError {
    /// The same for one fault on any line, worker, target variant and compiler.
    pub fn signature(&self) -> Signature {
        let fault = match self.class {
            // These languages have one compiler each, so its own words name the fault.
            Class::Compile if ends_with_any(self.file_name(), ONE_COMPILER) => {
                format!("{} {}", self.file_name(), wording(&self.message))
            }
            Class::Compile => format!("{} {}", self.file_name(), compile::fault(self)),
            Class::Link => self.link_fault(),
            Class::Configure => self.configure_fault(),
            Class::Crash => format!("{} {}", self.file_name(), wording(&self.message)),
            // A test's directory is part of its name.
            Class::Test
                if self
                    .target
                    .as_ref()
                    .is_some_and(|name| self.message.starts_with(name)) =>
            {
                self.message.clone()
            }
            Class::Unknown => format!("{} {}", self.file_name(), wording(&self.message)),
            Class::Infra | Class::Test | Class::None => match Trouble::of(&self.message) {
                Some(trouble) => trouble.name().to_owned(),
                None => wording(&self.message),
            },
        };
        Signature(format!("{}: {}", self.class, fault.trim()))
    }

    /// Only a file's name is the same under every worker's root.
    fn file_name(&self) -> &str {
        // gcc places an error in a macro's body, and the others where the macro is used.
        let macros = self
            .frames
            .iter()
            .take_while(|frame| frame.kind == FrameKind::Macro);
        let used = macros
            .filter(|frame| frame.text.starts_with("in expansion of"))
            .last();
        let path = used.map(|frame| &frame.file).or(self.file.as_ref());
        let name = base_name(path.map_or("", String::as_str));
        let is_temporary = name.ends_with(".s")
            && pattern!(r"^cc[0-9A-Za-z]{6}\.s$|-[0-9a-f]{6}\.s$").is_match(name);
        if is_temporary { "" } else { name }
    }

    fn link_fault(&self) -> String {
        let known = LINK_FAULTS
            .iter()
            .find(|(_, phrases)| contains_any(&self.message, phrases));
        let Some(((kind, _), symbol)) = known.zip(self.symbols.first()) else {
            return wording(&self.message);
        };
        if *kind == "missing-library" {
            let name = base_name(symbol).trim_start_matches("-l");
            return format!("{kind} {}", name.trim_end_matches(".lib"));
        }
        // Mach-O and 32-bit Windows put `_` before a C name, AIX `.` before a function's.
        let name = qualified_name(symbol.trim_start_matches("__imp_"));
        format!("{kind} {}", name.trim_start_matches(['_', '.']))
    }

    fn configure_fault(&self) -> String {
        let message = self.message.as_str();
        if contains_any(
            message,
            &["no known rule to make it", "No rule to make target"],
        ) {
            let input = self.symbols.first().map_or("", |path| base_name(path));
            return format!("missing-input {}", without_variant(input));
        }
        let end = ADVICE
            .iter()
            .filter_map(|advice| message.find(advice))
            .min();
        let mut message =
            message[..end.unwrap_or(message.len())].replace("links to target", "links to:");
        if let Some(target) = self.target.as_deref().filter(|target| !target.is_empty()) {
            message = message.replace(target, without_variant(target));
        }
        format!("{} {}", self.file_name(), wording(&message))
    }
}
