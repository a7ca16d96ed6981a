//! Finds the names that a C file uses and does not declare, and reports them as clang does.
//!
//! With it a build's colour and log follow from the sources, so a scenario also shows whether a
//! revert mends the branch. A scenario about any other error gives the log itself.

use std::collections::BTreeSet;

use super::repository::Tree;

const TYPES: [&str; 4] = ["int", "long", "void", "define"];
const KEYWORDS: [&str; 3] = ["const", "extern", "return"];

pub fn words(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect()
}

/// The words of a line before its comment.
fn code(line: &str) -> Vec<&str> {
    let comment = [line.find("/*"), line.find("//")].into_iter().flatten();
    words(&line[..comment.min().unwrap_or(line.len())])
}

/// The names that follow a type.
fn declared(line: &str) -> Vec<&str> {
    let code = code(line);
    let pairs = code.windows(2).filter(|pair| TYPES.contains(&pair[0]));
    pairs.map(|pair| pair[1]).collect()
}

/// One source file while it is being compiled.
struct Unit<'a> {
    compiler: &'a Tree,
    known: BTreeSet<&'a str>,
    log: String,
}

impl<'a> Unit<'a> {
    fn read(&mut self, path: &str, text: &'a str) {
        for (number, line) in (1..).zip(text.lines()) {
            self.known.extend(declared(line));
            if let Some(header) = line.strip_prefix("#include ") {
                let header = format!("include/{}", header.trim_matches('"'));
                self.read(&format!("/w/compiler/{header}"), &self.compiler[&header]);
            }
            let is_unknown = |word: &&str| {
                !word.starts_with(|c: char| c.is_ascii_digit()) && !self.known.contains(word)
            };
            let name = code(line).into_iter().find(is_unknown);
            if let Some(name) = name.filter(|_| !line.starts_with('#')) {
                let column = line.find(name).unwrap() + 1;
                self.log += &format!(
                    "{path}:{number}:{column}: error: use of undeclared identifier '{name}'\n{number:5} | {line}\n      | {:>column$}\n",
                    "^"
                );
            }
        }
    }
}

/// The errors in `sources`, which are checked out in `directory`, with the headers of `compiler`.
pub fn compile(directory: &str, sources: &Tree, compiler: &Tree) -> String {
    let files = sources.iter().filter(|(path, _)| path.ends_with(".c"));
    let logs = files.map(|(path, text)| {
        let mut unit = Unit {
            compiler,
            known: TYPES.into_iter().chain(KEYWORDS).collect(),
            log: String::new(),
        };
        unit.read(&format!("/w/{directory}/{path}"), text);
        unit.log
    });
    logs.collect()
}
