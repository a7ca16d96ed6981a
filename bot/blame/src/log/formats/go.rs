//! The Go compiler. It prints no severity, and its linters and tests print the same form, so only
//! its own messages count.

use super::{Event, Format};
use crate::log::meaning::is_about_io;
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, pattern, quoted, starts_with_any};

pub const GO: Format = Format {
    triggers: &[".go:", "relocation "],
    late_triggers: &["go.mod", "import cycle", "go: "],
    read,
};

#[rustfmt::skip]
const FAULTS: &[&str] = &[
    "undefined", "cannot use ", "cannot convert ", "cannot assign", "cannot refer", "cannot infer",
    "cannot range", "cannot call", "cannot index", "cannot take", "cannot define", "cannot embed",
    "cannot find package", "cannot find module", "and not used", "but not used", "is not used",
    "not enough ", "too many arguments", "too many return", "too many values", "too few values",
    "missing return", "missing function body", "missing go.sum entry", "syntax error", "expected '",
    "redeclared", "already declared", "assignment mismatch", "invalid operation", "invalid argument:",
    "invalid use", "invalid recursive", "invalid composite", "invalid receiver", "mismatched types",
    "unknown field", "duplicate ", "does not implement", "does not satisfy", "does not match",
    "is not a type", "is not an expression", "is not constant", "is not an interface", "used as value",
    "not exported", "unexported", "no new variables", "non-boolean", "non-name ", "multiple-value",
    "impossible type", "overflows", "initialization cycle", "import cycle", "not terminated",
    "no required module provides", "is not in std", "is not in GOROOT", "no matching files found",
    "internal package", "requires go1.", "ambiguous selector",
];

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let placed = pattern!(r"^(vet: )?((?:[A-Za-z]:)?[^ \t:]+\.go:[0-9]+:[0-9]+): (.+)");
    let Some(found) = placed.captures(line) else {
        return read_tool(line, cursor);
    };
    let details: Vec<_> = std::iter::from_fn(|| cursor.take_if(|text| text.starts_with('\t')))
        .take(20)
        .collect();
    let text = &found[3];
    let signatures = details.iter().map(|it| it.trim());
    let signatures = signatures.filter(|it| starts_with_any(it, &["have ", "want "]));
    let message: Vec<_> = std::iter::once(text).chain(signatures).collect();
    let is_linters =
        found.get(1).is_some() || pattern!(r" \(([a-z][a-z0-9]+|[A-Z]+[0-9]+)\)$").is_match(text);
    let class = if is_tests_output(cursor) {
        Class::Test
    } else if text.starts_with("internal compiler error") {
        Class::Crash
    } else if contains_any(text, FAULTS) && !is_linters && !is_about_io(text) {
        Class::Compile
    } else {
        Class::Unknown
    };
    let error = BuildError::new(class, &message.join(" "))
        .at(Place::with_line(&found[2]))
        .about(names(text))
        .quoting(line);
    let error = details.iter().fold(error, |error, it| error.quoting(it));
    // `go test ./...` goes on to test the packages that did build.
    Some(match class {
        Class::Compile => Event::Fatal(error),
        Class::Test => Event::Noise,
        _ => Event::Error(error),
    })
}

/// Whether a test's verdict follows, with no word of a package that could not be built.
fn is_tests_output(cursor: &Cursor) -> bool {
    let mut has_verdict = false;
    for text in cursor.following().take(200) {
        if text.ends_with(" failed]") {
            return false;
        }
        has_verdict |= starts_with_any(&text, &["--- FAIL: ", "--- PASS: "]);
    }
    has_verdict
}

/// The name that the message is about, and then the package or type that should hold it.
fn names(message: &str) -> Vec<String> {
    let member = pattern!(r"\(type \*?([^ ]+) has no field or method ([^ ,)]+)");
    if let Some(found) = member.captures(message) {
        return vec![found[2].to_owned(), last_part(&found[1]).to_owned()];
    }
    let owned = pattern!(r"unknown field '?([^ ']+)'? in struct literal of type ([^ ,]+)");
    if let Some(found) = owned.captures(message) {
        return vec![found[1].to_owned(), last_part(&found[2]).to_owned()];
    }
    let package = pattern!(r"(?:provides|providing|^) ?package ([^ ;:]+)|^pattern ([^ ]+):");
    if let Some(found) = package.captures(message) {
        return Vec::from_iter(
            found
                .iter()
                .flatten()
                .nth(1)
                .map(|it| it.as_str().to_owned()),
        );
    }
    // The callee is printed as an expression, which may have calls of its own.
    let callee = pattern!(r"(?:in call to|in argument to) [^:]*\)\.(\w+)($|[:\[])");
    if let Some(found) = callee.captures(message) {
        return vec![found[1].to_owned()];
    }
    let named = pattern!(
        r#"(?:^undefined:|in call to|in argument to|not used:|(?:missing|for) method|^method|values? but|variables? but|^name) ([^ ,()"]+)|^([^ "]+) (?:redeclared|declared|not exported|is not a)"#
    );
    match named
        .captures(message)
        .and_then(|it| it.get(1).or(it.get(2)))
    {
        Some(name) => name
            .as_str()
            .rsplit('.')
            .take(2)
            .map(str::to_owned)
            .collect(),
        None => quoted(message),
    }
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// What the `go` command and the linker say, with no place in a source file.
fn read_tool(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let error = |class, message| BuildError::new(class, message).quoting(line);
    if let Some(found) = pattern!(r"^([^ ]*go\.mod:[0-9:]*[0-9]): (.+)").captures(line) {
        let error = error(Class::Configure, found.get(2)?.as_str());
        return Some(Event::Fatal(error.at(Place::with_line(&found[1]))));
    }
    if let Some(found) = pattern!(r"^[^ ]+: (relocation target ([^ ]+) not defined)").captures(line)
    {
        let error = error(Class::Link, found.get(1)?.as_str());
        return Some(Event::Error(error.about([last_part(&found[2])])));
    }
    if line.starts_with("\timports ") && line.contains("import cycle not allowed") {
        let chain = cursor.preceding().take(20);
        let chain = chain.take_while(|text| text.starts_with("\timports "));
        let chain = [line.to_owned()].into_iter().chain(chain);
        let names = chain.filter_map(|it| Some(it.split([' ', ':']).nth(1)?.to_owned()));
        let error = error(Class::Compile, "import cycle not allowed");
        return Some(Event::Fatal(error.about(names)));
    }
    line.starts_with("go: updates to go.mod needed")
        .then(|| Event::Fatal(error(Class::Configure, line)))
}
