//! Link errors: who began to use a symbol, and who lost or doubled its definition.

use super::{Finding, Side, Weight, build_lists, declarations::MANY_EDITS, is_open};
use crate::{
    Class, EvidenceKind as Kind, FrameKind,
    case::{Case, CommitId, Edit, Place},
    code::{Code, Language, Mention, Usage, has_word, is_header, quote},
    complaint::{Fault, Name},
    paths,
    timeline::Result,
};

/// The symbol of a link error, and the edits of sources that mention it.
pub struct Symbol<'a> {
    pub name: &'a Name,
    edits: Vec<Edit<'a>>,
}

impl<'a> Symbol<'a> {
    pub fn of(case: &'a Case<'a>, fault: Fault) -> Result<Option<Self>> {
        let applies = case.error.class == Class::Link && case.complaint.fault == fault;
        let Some(name) = case.complaint.subject().filter(|_| applies) else {
            return Ok(None);
        };
        let text = name.text.as_str();
        let mut picks = case.picks_near(text, |path| Language::of(path) == Language::C)?;
        let is_common = picks.len() > MANY_EDITS;
        if is_common {
            let owner = name.owner.as_deref().unwrap_or_default();
            picks.retain(|it| {
                let is_declaration = it.digest.may_declare(text)
                    && (is_header(&it.change.path) || it.digest.mentions(owner));
                is_declaration || case.names_path(&it.change.path)
            });
        }
        let mut symbol = Self {
            name,
            edits: Vec::new(),
        };
        for edit in case.read_each(picks, text) {
            let edit = edit?;
            if !is_common || symbol.is_affected_by(&edit) {
                symbol.edits.push(edit);
            }
        }
        Ok(Some(symbol))
    }

    /// Whether an edit changed the symbol's declarations, or made the file one of its users.
    fn is_affected_by(&self, edit: &Edit) -> bool {
        let differs = |usage| {
            self.altered(edit, usage).is_some()
                || self.find(&edit.old, usage).len() != self.find(&edit.new, usage).len()
        };
        self.begins(edit) || differs(Usage::Declaration) || differs(Usage::Definition)
    }

    /// Whether the file began to use the symbol. It may have used a namesake from another scope.
    fn begins(&self, edit: &Edit) -> bool {
        let (old, new) = (self.uses(&edit.old), self.uses(&edit.new));
        let may_be_it = |it: &Mention| {
            !it.is_out_of_line || self.name.owner.is_none() || it.owner == self.name.owner
        };
        old.is_empty() && !new.is_empty() || !old.iter().any(may_be_it) && new.iter().any(may_be_it)
    }

    /// Whether a use in this code is surely of the symbol, and not of a namesake.
    fn is_surely_used(&self, code: &Code) -> bool {
        let is_qualified = |it: &Mention| it.is_out_of_line && it.owner == self.name.owner;
        self.name.is_distinctive() || self.uses(code).iter().any(is_qualified)
    }

    /// Its declarations or its definitions, apart from namesakes in other classes.
    pub fn find(&self, code: &Code, usage: Usage) -> Vec<Mention> {
        let mut found = code.declarations(&self.name.text);
        found.retain(|it| it.usage == usage && (it.owner.is_none() || it.owner == self.name.owner));
        found
    }

    fn uses(&self, code: &Code) -> Vec<Mention> {
        let mut found = code.mentions(&self.name.text);
        found.retain(|it| !it.declares());
        found
    }

    fn by(&self, commit: CommitId) -> impl Iterator<Item = &Edit<'a>> {
        let start = self.edits.partition_point(|edit| edit.commit < commit);
        self.edits[start..]
            .iter()
            .take_while(move |edit| edit.commit == commit)
    }

    /// How many declarations or definitions a commit added, less those that it removed.
    fn gained(&self, commit: CommitId, usage: Usage) -> isize {
        let count = |code| self.find(code, usage).len() as isize;
        self.by(commit)
            .map(|it| count(&it.new) - count(&it.old))
            .sum()
    }

    /// A declaration or definition that an edit did not keep as it was.
    fn altered(&self, edit: &Edit, usage: Usage) -> Option<Mention> {
        let new = self.find(&edit.new, usage);
        self.find(&edit.old, usage)
            .into_iter()
            .find(|it| !it.is_among(&new))
    }

    fn is_surely(&self, mention: &Mention) -> bool {
        mention.owner == self.name.owner || self.name.is_distinctive()
    }

    /// When a file that fails to link began to use the symbol.
    fn onset(&self, place: &Place) -> Onset {
        let Some(first_use) = self.uses(&place.code).first().map(|it| it.line) else {
            return Onset::Unknown;
        };
        let word = &self.name.text;
        let line = place.line.filter(|_| has_word(place.statement(), word));
        let begins = |it: &&Edit| it.is_of(place) && self.begins(it);
        if let Some(edit) = self.edits.iter().rfind(begins) {
            let keys = |code: &Code| -> Vec<String> {
                self.uses(code)
                    .iter()
                    .map(|it| code.statement_key(it.line))
                    .collect()
            };
            let was_moved = self.by(edit.commit).any(|other| {
                let (old, new) = (keys(&other.old), keys(&other.new));
                keys(&edit.new)
                    .iter()
                    .all(|key| old.contains(key) && !new.contains(key))
            });
            return match was_moved {
                true => Onset::Moved(edit.commit, first_use),
                false => Onset::At(edit.commit, line.unwrap_or(first_use)),
            };
        }
        // Older uses of a member's common name may be of something else, so only the line can tell.
        let is_common = !self.name.is_distinctive() && self.name.owner.is_some();
        let origin = place.touches.iter().find(|touch| touch.brought(word));
        match origin.zip(line).filter(|_| is_common) {
            Some((touch, line)) => Onset::At(place.commit(touch), line),
            None => Onset::BeforeTheRange,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Onset {
    BeforeTheRange,
    At(CommitId, usize),
    Moved(CommitId, usize),
    /// The use is in a header or a macro.
    Unknown,
}

type Unit = fn(&Case, &Symbol, &mut Vec<Finding>) -> Result<()>;

/// The evidence on a symbol that has no definition. Its edits are read once for all the units.
pub fn undefined(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    const UNITS: [Unit; 5] = [
        use_added,
        declared_only,
        definition_removed,
        definition_changed,
        build_lists::source_dropped,
    ];
    let Some(symbol) = Symbol::of(case, Fault::Undefined)? else {
        return Ok(());
    };
    UNITS.iter().try_for_each(|it| it(case, &symbol, findings))
}

fn is_hidden(definition: &Mention) -> bool {
    definition.signature.starts_with("static") || definition.signature.contains("inline")
}

/// A compiler's own tests hold sources that no build compiles.
fn is_test_input(path: &str) -> bool {
    path.split('/')
        .any(|it| matches!(it, "Inputs" | "testdata"))
}

fn use_added(case: &Case, symbol: &Symbol, findings: &mut Vec<Finding>) -> Result<()> {
    let name = &symbol.name.text;
    let users = case.frames_of(FrameKind::Reference);
    let onsets: Vec<(Onset, &Place)> = users.map(|place| (symbol.onset(place), place)).collect();
    let first = onsets
        .iter()
        .map(|(onset, _)| *onset)
        .min()
        .unwrap_or(Onset::Unknown);
    for (onset, place) in onsets {
        let (commit, line, verb, weight) = match onset {
            Onset::At(commit, line) => (
                commit,
                line,
                "added",
                Weight::cause_if(onset == first, Weight::Support),
            ),
            Onset::Moved(commit, line) => (commit, line, "moved", Weight::Support),
            _ => continue,
        };
        let cited = place.code.cite(&place.path, line);
        let text = format!("It {verb} a use of the undefined `{name}`: {cited}.");
        findings.push(
            Side::Use
                .finding(commit, Kind::UseAdded, weight, text)
                .at(place),
        );
    }
    // A file that the log names may have had a use before, and lost it for a while.
    let is_earlier = |it: &Edit| matches!(first, Onset::At(commit, _) if it.commit < commit);
    let begins = |it: &&Edit| {
        (!case.names(it) || is_earlier(it)) && symbol.begins(it) && symbol.is_surely_used(&it.new)
    };
    // A linker may name only the library or the program that holds the use.
    let names_no_user = case.error.frames.iter().all(|frame| {
        paths::source_of_object(&frame.file).is_none() && Language::of(&frame.file) != Language::C
    });
    for edit in symbol.edits.iter().filter(begins) {
        let weight = match first {
            // The linker may have stopped before it came to this file.
            Onset::At(commit, _) if commit.repo == edit.commit.repo && edit.commit < commit => {
                let mut is_bare = symbol.gained(edit.commit, Usage::Declaration) > 0;
                for home in symbol.by(edit.commit) {
                    let defines = !symbol.find(&home.new, Usage::Definition).is_empty();
                    is_bare &= !(defines && is_built(case, home)?);
                }
                Weight::cause_if(is_bare, Weight::Support)
            }
            Onset::Unknown => {
                Weight::likely_if(names_no_user && !is_test_input(edit.path) || case.sees(edit)?)
            }
            _ => Weight::Support,
        };
        let text = format!("It began to use `{name}` in `{}`.", edit.path);
        findings.push(Side::Use.finding(edit.commit, Kind::UseAdded, weight, text));
    }
    Ok(())
}

/// A new overload or member, or a function that was a macro, shares its name with older uses.
/// A virtual function needs no use at all.
fn declared_only(_: &Case, symbol: &Symbol, findings: &mut Vec<Finding>) -> Result<()> {
    let is_explained = findings.iter().any(|it| it.weight == Weight::Cause);
    for edit in &symbol.edits {
        let old = symbol.find(&edit.old, Usage::Declaration);
        let new = symbol.find(&edit.new, Usage::Declaration);
        if let Some(added) = new.iter().find(|it| !it.is_among(&old))
            && symbol.gained(edit.commit, Usage::Declaration) > 0
            && symbol.gained(edit.commit, Usage::Definition) <= 0
        {
            let was_a_macro = !symbol.find(&edit.old, Usage::Macro).is_empty();
            let has_namesakes = !old.is_empty() || added.owner.is_some() || was_a_macro;
            let weight =
                Weight::likely_if(!is_explained && has_namesakes && symbol.is_surely(added));
            let text = format!(
                "It declared {}, and added no definition.",
                edit.cite(added.line)
            );
            findings.push(Side::Use.finding(edit.commit, Kind::NameAdded, weight, text));
        }
    }
    Ok(())
}

fn definition_removed(case: &Case, symbol: &Symbol, findings: &mut Vec<Finding>) -> Result<()> {
    let count = |code| symbol.find(code, Usage::Definition).len();
    for edit in symbol
        .edits
        .iter()
        .filter(|it| count(&it.new) < count(&it.old))
    {
        let lost = symbol.altered(edit, Usage::Definition);
        let Some(lost) =
            lost.filter(|it| !is_hidden(it) || is_header(edit.path) || case.names(edit))
        else {
            continue;
        };
        let mut later = symbol.edits.iter().filter(|it| it.commit > edit.commit);
        let is_back = later.any(|it| symbol.gained(it.commit, Usage::Definition) > 0);
        let home = symbol
            .by(edit.commit)
            .find(|it| count(&it.new) > count(&it.old));
        let (name, was) = (&symbol.name.text, quote(edit.old.statement_text(lost.line)));
        let (weight, text) = match home {
            Some(home) => (
                // Another directory is often another library, which an old user does not link.
                Weight::likely_if(
                    !is_back
                        && (is_elsewhere(edit, home) && is_open(findings)
                            || !is_built(case, home)?),
                ),
                format!(
                    "It moved the definition of `{name}` from `{}` to `{}`.",
                    edit.path, home.path
                ),
            ),
            None => (
                Weight::cause_if(
                    symbol.is_surely(&lost) && !is_back,
                    Weight::likely_if(!is_back),
                ),
                format!(
                    "It removed the definition of `{name}` from `{}`: {was}.",
                    edit.path
                ),
            ),
        };
        findings.push(Side::Definition.finding(edit.commit, Kind::NameRemoved, weight, text));
    }
    Ok(())
}

fn is_elsewhere(edit: &Edit, home: &Edit) -> bool {
    paths::directory(edit.path) != paths::directory(home.path) && !is_header(home.path)
}

/// Whether a declaration has an attribute, or a macro for one, that exports it from a library.
fn is_exported(mention: &Mention) -> bool {
    const MARKS: [&str; 7] = [
        "_API",
        "_ABI",
        "EXPORT",
        "LINKAGE",
        "_VIS",
        "INTERFACE",
        "dllexport",
    ];
    let (lead, _) = mention
        .signature
        .rsplit_once('(')
        .unwrap_or((&mention.signature, ""));
    MARKS.iter().any(|it| lead.contains(it))
}

/// Whether the edited file is an old one, or a new one that some build file was told of.
fn is_built(case: &Case, edit: &Edit) -> Result<bool> {
    let name = paths::name(edit.path);
    let is_listed = case.build_edits(name)?.iter().any(|it| it.new.holds(name));
    Ok(is_listed || edit.old.line_count() > 0)
}

/// The definition was hidden from other files, or parted from its declaration.
fn definition_changed(case: &Case, symbol: &Symbol, findings: &mut Vec<Finding>) -> Result<()> {
    // Only a C++ symbol, which is shown with its parameters, changes with its signature.
    let has_signature = case
        .error
        .symbols
        .first()
        .is_some_and(|it| it.contains('('));
    let halves = [
        (Usage::Definition, Usage::Declaration),
        (Usage::Declaration, Usage::Definition),
    ];
    for edit in &symbol.edits {
        for (half, other_half) in halves {
            let old = symbol.find(&edit.old, half);
            let now = symbol
                .find(&edit.new, half)
                .into_iter()
                .find(|it| !it.is_among(&old));
            let (Some(was), Some(now)) = (symbol.altered(edit, half), now) else {
                continue;
            };
            let kept_pace = symbol
                .by(edit.commit)
                .any(|it| symbol.altered(it, other_half).is_some());
            let from_name = |it: &Mention| {
                it.signature
                    .split_once('(')
                    .map(|(_, rest)| rest.to_owned())
            };
            let is_parted = has_signature && !kept_pace && from_name(&was) != from_name(&now);
            let is_broken =
                is_parted || half == Usage::Definition && is_hidden(&now) && !is_hidden(&was);
            let weight = Weight::cause_if(
                is_broken && symbol.is_surely(&was),
                Weight::likely_if(is_broken || is_exported(&was) && !is_exported(&now)),
            );
            let text = edit.describe_change(&was, Some(&now));
            findings.push(Side::Definition.finding(
                edit.commit,
                Kind::SignatureChanged,
                weight,
                text,
            ));
        }
    }
    Ok(())
}

/// A second definition of the symbol, or one in a header that is no longer `inline` or `extern`.
pub fn definition_added(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some(symbol) = Symbol::of(case, Fault::Duplicate)? else {
        return Ok(());
    };
    let exported = |code| {
        symbol
            .find(code, Usage::Definition)
            .into_iter()
            .find(|it| !is_hidden(it))
    };
    // Two commits that each add one definition have collided.
    let mut side = Side::Definition;
    for edit in symbol.edits.iter().filter(|it| exported(&it.old).is_none()) {
        let Some(added) = exported(&edit.new) else {
            continue;
        };
        let was_moved = symbol
            .by(edit.commit)
            .any(|it| exported(&it.old).is_some() && exported(&it.new).is_none());
        let is_linked = case.names(edit) || is_header(edit.path) && case.sees(edit)?;
        let may_be_linked = symbol.name.is_distinctive() && is_header(edit.path);
        let weight = Weight::cause_if(is_linked && !was_moved, Weight::likely_if(may_be_linked));
        let text = format!(
            "It added a definition of `{}`: {}.",
            symbol.name.text,
            edit.cite(added.line)
        );
        findings.push(side.finding(edit.commit, Kind::NameAdded, weight, text));
        side = Side::Use;
    }
    Ok(())
}
