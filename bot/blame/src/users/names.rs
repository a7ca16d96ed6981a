//! The names that a commit declares in source files, and the lines elsewhere that mean those very names.

use std::collections::BTreeSet;

use super::{Addition, Edit, File, Kind, Restored, Written};
use crate::{
    code::{
        Code, Language, Mention, Usage, argument_counts, find_word, has_word, is_header, words,
    },
    paths,
    timeline::Result,
};

/// A declaration in C or one of its relatives.
pub(super) struct Declared {
    mention: Mention,
    /// The other declarations of the name in its scope, which the revert leaves or puts back.
    others: Vec<Mention>,
    is_type: bool,
    pub is_private: bool,
}

pub(super) fn declared(edit: &Edit<'_>, wanted: &Written<'_>) -> Vec<Addition> {
    let written = edit.written.iter();
    let names: BTreeSet<&str> = written.flat_map(|&it| words(edit.new.line(it))).collect();
    let mut additions = Vec::new();
    for name in names
        .into_iter()
        .filter(|name| wanted.has(name) && is_name(name))
    {
        let mut mentions = edit.new.mentions(name);
        mentions.retain(|it| it.declares() && edit.written.binary_search(&it.line).is_ok());
        for mention in mentions {
            let statement = edit.new.statement_text(mention.line);
            // A namespace may be opened anywhere, and a call of an override still finds the base's.
            if has_word(statement, "override") || follows(statement, "namespace", name) {
                continue;
            }
            let same = |it: &Mention| it.declares() && it.is_local;
            let count = |code: &Code| code.mentions(name).into_iter().filter(same).count();
            if mention.is_local && count(&edit.new) <= count(&edit.old) {
                continue;
            }
            let is_type = mention.parameters.is_none() && is_type(statement, name);
            let is_linkable = mention.usage == Usage::Definition
                && !is_type
                && !has_word(statement, "static")
                && (mention.owner.is_none() || mention.is_out_of_line);
            let declared = Declared {
                is_private: mention.is_local || !(is_header(edit.path) || is_linkable),
                mention,
                others: Vec::new(),
                is_type,
            };
            additions.push(edit.adds(name, Kind::Declared(declared)));
        }
    }
    additions
}

impl Declared {
    /// Finds the other declarations of `name`. Returns whether none of them can stand in for this one.
    pub fn compare(&mut self, name: &str, restored: &Restored<'_>) -> Result<bool> {
        let mention = &self.mention;
        if mention.is_local {
            return Ok(true);
        }
        self.others = restored.search(("declaration", name), |code| match code.language {
            Language::C => code.declarations(name),
            _ => Vec::new(),
        })?;
        // A type that was only declared cannot be used as one that is defined can.
        self.others
            .retain(|it| it.owner == mention.owner && !(self.is_type && it.usage != mention.usage));
        // A new value or body takes nothing from a user.
        let is_kept = |other: &Mention| match mention.usage {
            _ if mention.parameters.is_none() => true,
            Usage::Macro => other.parameters == mention.parameters,
            _ => other.signature == mention.signature,
        };
        Ok(!self.others.iter().any(is_kept))
    }

    pub fn uses(&self, addition: &Addition, file: &File<'_>) -> Result<Vec<usize>> {
        let (name, code) = (addition.name.as_str(), file.code);
        if code.language != Language::C {
            return Ok(Vec::new());
        }
        let mentions = code.mentions(name);
        let mut lines = Vec::new();
        for (index, it) in mentions.iter().enumerate() {
            let statement = code.statement_text(it.line);
            let is_member = is_accessed(code.line(it.line), name);
            let declaration = mentions[..index].iter().rfind(|it| it.declares());
            let is_shadowed = !is_member && declaration.is_some_and(|it| it.is_local);
            let is_meant = if it.declares() {
                // The definition of a member needs its declaration.
                it.is_out_of_line && it.owner == self.mention.owner
            } else if self.mention.is_local {
                match declaration.filter(|_| is_shadowed) {
                    Some(it) => file.origin(it.line)? == Some(addition.step),
                    None => false,
                }
            } else {
                !is_shadowed
                    && self.is_called(statement, name)
                    && self.is_meant(addition, file, it, is_member)?
            };
            lines.extend(is_meant.then_some(it.line));
        }
        Ok(lines)
    }

    /// Whether a statement calls this function, and not another form of it that stays.
    fn is_called(&self, statement: &str, name: &str) -> bool {
        let (Some(own), counts) = (&self.mention.parameters, argument_counts(statement, name))
        else {
            return true;
        };
        let is_extended = |other: &Mention| {
            (other.parameters.as_ref())
                .is_some_and(|it| it.len() < own.len() && own.starts_with(it))
        };
        let needs_it = |&count: &usize| {
            let mut others = self.others.iter().filter(|it| it.takes(count));
            // A definition does not show its parameters' defaults.
            (self.mention.takes(count) || (self.others.is_empty() && count < own.len()))
                && !others.any(is_extended)
        };
        counts.is_empty() || counts.iter().any(needs_it)
    }

    /// Whether a use of the name in `file` refers to this declaration, and not to a namesake.
    fn is_meant(
        &self,
        addition: &Addition,
        file: &File<'_>,
        used: &Mention,
        is_member: bool,
    ) -> Result<bool> {
        let (name, owner) = (addition.name.as_str(), self.mention.owner.as_deref());
        let is_standard = file.code.line(used.line).contains(&format!("std::{name}"));
        if is_standard || (is_member && owner.is_none()) {
            return Ok(false);
        }
        if file.path == addition.path || paths::stem(file.path) == paths::stem(&addition.path) {
            return Ok(true);
        }
        let is_own = |it: &Mention| it.usage != Usage::Declaration && it.owner.is_none();
        if !is_member && file.code.declarations(name).iter().any(is_own) {
            return Ok(false);
        }
        // What a source file defines is seen only through a declaration, here or in an older header.
        let is_declared = is_header(&addition.path) || !file.code.declarations(name).is_empty();
        if !is_declared && !is_compound(name) {
            return Ok(false);
        }
        let is_fresh = !self.others.is_empty() || !file.had(name)?;
        let is_included = !file.inclusions(&addition.path)?.is_empty();
        Ok(match owner {
            Some(owner) if file.code.holds(owner) => true,
            // Many classes have a `size`, and few have a `cellCount`.
            Some(_) => is_fresh && (is_included || is_compound(name)),
            None => is_fresh || is_included,
        })
    }
}

fn is_name(word: &str) -> bool {
    const KEYWORDS: &str = "auto bool char class const constexpr double enum explicit extern final float \
        for if inline int long namespace noexcept operator override return short signed static struct \
        switch template typedef typename union unsigned using virtual void volatile while";
    !word.starts_with(|c: char| c.is_ascii_digit()) && !has_word(KEYWORDS, word)
}

fn follows(text: &str, keyword: &str, name: &str) -> bool {
    let mut pairs = words(text).zip(words(text).skip(1));
    pairs.any(|pair| pair == (keyword, name))
}

fn is_type(statement: &str, name: &str) -> bool {
    let keywords = ["struct", "class", "union", "enum", "using"];
    has_word(statement, "typedef") || keywords.iter().any(|it| follows(statement, it, name))
}

/// Whether `name` stands only after `.` or `->` on this line.
fn is_accessed(line: &str, name: &str) -> bool {
    let mut before = find_word(line, name).map(|at| line[..at].trim_end());
    before.all(|before| before.ends_with('.') || before.ends_with("->"))
}

/// Whether a name is made of several words.
fn is_compound(name: &str) -> bool {
    let mut pairs = name.trim_matches('_').as_bytes().windows(2);
    pairs.any(|it| it[1] == b'_' || (it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase()))
}

/// The name that a line of Python, Rust, Go, JavaScript or the like defines.
fn definition(line: &str) -> Option<&str> {
    const MODIFIERS: &str = "pub crate super export default async unsafe public abstract";
    const KEYWORDS: &str =
        "def fn func function class struct enum trait interface type macro_rules";
    let line = line.trim_start();
    let mut words = words(line).skip_while(|word| has_word(MODIFIERS, word));
    let is_code = line.starts_with(|c: char| c.is_ascii_lowercase());
    let keyword = words.next().filter(|_| is_code)?;
    words.next().filter(|_| has_word(KEYWORDS, keyword))
}

fn definitions(code: &Code, name: &str) -> Vec<usize> {
    let mut lines = code.lines_with(name);
    lines.retain(|&line| definition(code.line(line)) == Some(name));
    lines
}

pub(super) fn is_newly_defined(name: &str, restored: &Restored<'_>) -> Result<bool> {
    let earlier = restored.search(("definition", name), |code| definitions(code, name))?;
    Ok(earlier.is_empty())
}

pub(super) fn defined(edit: &Edit<'_>) -> Vec<Addition> {
    const PROGRAMS: &str = "py rs go js mjs jsx ts tsx rb java kt swift scala cs php lua sh";
    if !has_word(PROGRAMS, paths::extension(edit.path)) {
        return Vec::new();
    }
    let written = edit.written.iter();
    written
        .filter_map(|&line| definition(edit.new.line(line)))
        .map(|name| edit.adds(name, Kind::Defined))
        .collect()
}

pub(super) fn defined_uses(addition: &Addition, file: &File<'_>) -> Result<Vec<usize>> {
    let (name, code) = (addition.name.as_str(), file.code);
    let is_meant = file.path == addition.path
        || (paths::extension(file.path) == paths::extension(&addition.path)
            && definitions(code, name).is_empty()
            && (is_compound(name) || code.holds(paths::stem(&addition.path)))
            && !file.had(name)?);
    let is_use = |&line: &usize| {
        let text = code.line(line).trim_start();
        is_meant && !text.starts_with(['#', '/', '*']) && definition(text) != Some(name)
    };
    Ok(code.lines_with(name).into_iter().filter(is_use).collect())
}
