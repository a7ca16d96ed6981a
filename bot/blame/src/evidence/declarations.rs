//! Who removed or added a declaration that the failing code depends on.

use super::{Finding, Side, Weight, least_after_a_use};
use crate::{
    Class, EvidenceKind as Kind, FrameKind,
    case::{Case, Edit, Place},
    code::{Code, Language, Mention, Usage, has_word, is_header, quote, words},
    complaint::{Fault, Name, is_identifier},
    modules, paths,
    timeline::Result,
};

/// How many names of the failing statement are looked up when the message gives no lead.
pub const MOST_NAMES: usize = 12;
/// A name that more edits touch is a common one, and only those that may declare it are read.
pub const MANY_EDITS: usize = 40;

/// The declarations of a name that the failing line could mean, before and after one edit.
pub struct Declared<'a> {
    pub edit: Edit<'a>,
    pub old: Vec<Mention>,
    pub new: Vec<Mention>,
}

impl<'a> Declared<'a> {
    /// The edits that changed how the name is declared, or took it out of a file.
    pub fn all(case: &Case<'a>, name: &Name) -> Result<Vec<Self>> {
        let text = name.text.as_str();
        let mut picks = case.picks_near(text, |path| case.may_declare(path))?;
        if picks.len() > MANY_EDITS && case.language() == Language::C {
            picks.retain(|it| it.digest.may_declare(text));
        }
        let mut all = Vec::new();
        for edit in case.read_each(picks, text) {
            let this = Self::of(case, name, edit?);
            let is_same = this.old.len() == this.new.len()
                && this.old.iter().all(|it| it.is_among(&this.new));
            if !is_same || !this.edit.new.holds(text) {
                all.push(this);
            }
        }
        Ok(all)
    }

    pub fn of(case: &Case, name: &Name, edit: Edit<'a>) -> Self {
        let site = case.site.as_ref().filter(|site| edit.is_of(site));
        let touch = site.and_then(|site| site.touch_by(edit.commit));
        let line = touch.map(|touch| touch.line);
        let in_scope = |code: &Code, line: Option<usize>| {
            let function = line.and_then(|line| code.function_around(line));
            let mut mentions = match function {
                Some(_) => code.mentions(&name.text),
                None => code.declarations(&name.text),
            };
            mentions.retain(|it| {
                let is_in_reach = function
                    .as_ref()
                    .is_some_and(|lines| lines.contains(&it.line));
                let is_forward = it.usage == Usage::Declaration;
                let is_enough = case.complaint.fault != Fault::Incomplete || !is_forward;
                let is_the_failing_one =
                    line.is_some_and(|line| code.statement(line).contains(&it.line));
                it.declares()
                    && (site.is_some() || it.is_offered)
                    && is_enough
                    && !is_the_failing_one
                    && (!it.is_local || is_in_reach && name.owner.is_none())
            });
            mentions
        };
        Self {
            old: in_scope(&edit.old, line.map(|line| edit.diff().old_line(line))),
            new: in_scope(&edit.new, line),
            edit,
        }
    }

    pub fn gains(&self) -> bool {
        self.new.len() > self.old.len()
    }

    /// The old line and owner of a declaration that has no successor.
    pub fn lost(&self, name: &Name) -> Option<(usize, Option<String>)> {
        // A function's overloads and prototypes come and go, but each member or variable counts.
        let is_gone = |old: &&Mention| {
            let count = |all: &[Mention]| all.iter().filter(|it| it.owner == old.owner).count();
            let is_field = old.owner.is_some() && old.parameters.is_none();
            count(&self.new) == 0 || is_field && count(&self.new) < count(&self.old)
        };
        let is_constructor = |old: &Mention| old.owner.as_ref() == Some(&name.text);
        let gone = self
            .old
            .iter()
            .filter(is_gone)
            .filter(|it| !is_constructor(it));
        if let Some(old) = gone.min_by_key(|old| old.owner != name.owner) {
            return Some((old.line, old.owner.clone()));
        }
        // Macros and generators declare names in ways that no pattern knows.
        let edit = &self.edit;
        if !is_header(edit.path) || !name.is_distinctive() || edit.new.holds(&name.text) {
            return None;
        }
        let is_table = matches!(paths::extension(edit.path), "def" | "td");
        let mentions = edit.old.mentions(&name.text);
        let first = mentions
            .iter()
            .find(|it| is_table || !it.is_local && !it.is_in_directive);
        first.map(|old| (old.line, None))
    }
}

/// The missing name was there until some commit took it away or renamed it.
pub fn removed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    if !case.misses_a_declaration() {
        return Ok(());
    }
    // gcc names the variable whose type is incomplete, and not the type.
    let names = match case.error.message.contains("storage size") {
        true => names_on_the_line(case),
        false => case.complaint.subject().cloned().into_iter().collect(),
    };
    for name in names {
        let all = Declared::all(case, &name)?;
        for this in &all {
            let edit = &this.edit;
            let mut gainers = all.iter().filter(|it| it.gains()).map(|it| &it.edit);
            let is_back = gainers
                .clone()
                .any(|it| it.path == edit.path && it.commit > edit.commit);
            let Some((line, owner)) = this.lost(&name).filter(|_| !is_back) else {
                continue;
            };
            if stays_in_reach(case, edit, &name.text, owner.as_deref())? {
                continue;
            }
            let mut weight = weigh(case, edit, &name, owner.as_deref())?;
            let was = quote(edit.old.line(line));
            let mut text = format!(
                "It removed `{}` from `{}`, which had {was}",
                name.text, edit.path
            );
            if let Some(home) = gainers.find(|it| it.commit == edit.commit && it.path != edit.path)
            {
                text += &format!(", and put it in `{}`", home.path);
                // A module's names do not come with an import of another module.
                let may_follow = !case.language().has_modules()
                    || owner.is_some()
                    || modules::imports_all(&edit.new);
                if may_follow && case.always_sees(home)? {
                    weight = weight.min(Weight::likely_if(!case.names(home)));
                }
            }
            if !is_a_namesake(case, edit, &name, owner.as_deref()) {
                weight = weight.max(least_after_a_use(case, findings, edit.commit));
            }
            text.push('.');
            findings.push(Side::Definition.finding(edit.commit, Kind::NameRemoved, weight, text));
        }
    }
    Ok(())
}

/// Whether a name that left one file is, then or later, in another where its users find it too.
fn stays_in_reach(case: &Case, edit: &Edit, name: &str, owner: Option<&str>) -> Result<bool> {
    if !case.language().has_modules() {
        return Ok(false);
    }
    let is_as_good = |path: &str| path != edit.path && modules::are_one(path, edit.path);
    let timeline = &case.timelines[edit.commit.repo];
    for (commit, change) in case.changes(is_as_good) {
        let is_since = commit.repo == edit.commit.repo && commit >= edit.commit;
        let declares = |blob| -> Result<bool> {
            if !timeline.contains(&change.path, blob, name)? {
                return Ok(false);
            }
            let all = timeline.code(&change.path, blob)?.declarations(name);
            Ok(all.iter().any(|it| it.owner.as_deref() == owner))
        };
        // A file that had the name all along is the same code for another platform.
        if is_since && declares(change.new)? && !declares(change.old)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// How surely a declaration in the edited file is the one that the error means.
pub fn weigh(case: &Case, edit: &Edit, name: &Name, owner: Option<&str>) -> Result<Weight> {
    // A class with no name may be known by a typedef's.
    let owners = name.owner.as_deref().zip(owner.filter(|it| !it.is_empty()));
    if owners.is_some_and(|(wanted, actual)| wanted == actual) {
        return Ok(Weight::Cause);
    }
    if let Some((wanted, actual)) = owners
        && inherits(case, edit, wanted, actual)?
    {
        return Ok(Weight::Cause);
    }
    let is_of_another = owners.is_some();
    if is_a_namesake(case, edit, name, owner) {
        return Ok(Weight::Support);
    }
    let is_generator_input = matches!(paths::extension(edit.path), "td" | "proto");
    Ok(if case.sees(edit)? {
        // The other class may be a base of the one that the error names.
        let is_sure =
            !is_of_another && !is_in_another_module(case, edit, name) && case.always_sees(edit)?;
        Weight::cause_if(
            is_sure,
            Weight::likely_if(name.is_distinctive() || !is_of_another),
        )
    } else if name.is_distinctive() && !is_of_another {
        Weight::cause_if(is_generator_input, Weight::Likely)
    } else {
        Weight::Support
    })
}

/// Whether `heir` is seen to extend, implement or embed `base`, in the languages with modules.
fn inherits(case: &Case, edit: &Edit, heir: &str, base: &str) -> Result<bool> {
    let Some(site) = case
        .site
        .as_ref()
        .filter(|it| it.code.language.has_modules())
    else {
        return Ok(false);
    };
    let says_so = |code: &Code| {
        code.lines_with(base)
            .into_iter()
            .any(|line| match code.language {
                Language::Go => {
                    code.class_around(line) == Some(heir)
                        && code.line(line).trim().trim_start_matches('*') == base
                }
                _ => {
                    let head: Vec<&str> = words(code.statement_text(line)).collect();
                    let is_heir =
                        |it: &[&str]| matches!(it[0], "class" | "interface") && it[1] == heir;
                    head.windows(2).any(is_heir)
                }
            })
    };
    let own = paths::join(paths::directory(edit.path), &format!("{heir}.java"));
    let own = case.timelines[edit.commit.repo].code_at_bad(&own)?;
    Ok(says_so(&site.code) || says_so(&edit.new) || own.is_some_and(|it| says_so(&it)))
}

/// Whether the language's rules keep the missing name from meaning this declaration.
fn is_a_namesake(case: &Case, edit: &Edit, name: &Name, owner: Option<&str>) -> bool {
    let complaint = &case.complaint;
    let is_missing = complaint.fault == Fault::Undeclared && complaint.subject() == Some(name);
    let Some(site) = case
        .site
        .as_ref()
        .filter(|_| complaint.fault == Fault::Undeclared)
    else {
        return false;
    };
    match (site.code.language, &name.owner) {
        // A macro is in scope without an import, and another name of the line may have one.
        (Language::Rust, None) if !is_missing || case.error.message.contains("macro") => false,
        (_, None) => !modules::is_found_bare(&site.path, &site.code, edit.path, owner),
        // javac gives the enclosing class as the owner of any name.
        (Language::Java | Language::C, Some(_)) => false,
        (_, Some(_)) => is_missing && complaint.is_about_a_member != owner.is_some(),
    }
}

/// Whether the error names a module, and the edit is of another, which that one may pass on.
fn is_in_another_module(case: &Case, edit: &Edit, name: &Name) -> bool {
    let is_named = |owner: &str| modules::name_of(edit.path) == Some(owner);
    matches!(
        case.language(),
        Language::Rust | Language::Go | Language::TypeScript
    ) && case.complaint.fault == Fault::Undeclared
        && name.owner.as_deref().is_some_and(|it| !is_named(it))
}

/// The identifiers of the failing statement, the nearest to the error first.
pub fn names_on_the_line(case: &Case) -> Vec<Name> {
    let Some((site, line)) = case.failing_line() else {
        return Vec::new();
    };
    let pointed = case
        .error
        .column
        .and_then(|it| site.code.token_at(line, it as usize));
    let own = [
        pointed.unwrap_or_default(),
        site.code.line(line),
        site.statement(),
    ];
    let expansions = case.frames_of(FrameKind::Macro).map(Place::statement);
    // What the compiler quotes is often an expression, as it stands after macros are expanded.
    let quoted = case.error.symbols.iter().map(String::as_str);
    // A label must fit what its `switch` is on.
    let is_label = words(site.statement()).next() == Some("case");
    let switch = site.code.block_around(line).filter(|_| is_label);
    let switch = switch.map(|lines| site.code.statement_text(lines.start));
    // A `catch` must fit what the calls of its `try` throw.
    let is_catch = case.error.message.contains("never thrown");
    let tried = site.code.block_around(line).filter(|_| is_catch);
    let tried = tried.map_or("", |lines| site.code.lines(lines));
    let calls = tried
        .split_inclusive('(')
        .filter_map(|it| words(it.strip_suffix('(')?).next_back());
    let texts = quoted
        .chain(own)
        .chain(switch)
        .chain(expansions)
        .chain(calls);
    // Some of C++'s keywords are common names of methods elsewhere.
    let is_name = |word: &&str| {
        is_identifier(word)
            || site.code.language.has_modules() && matches!(*word, "new" | "default" | "delete")
    };
    let mut names = Vec::new();
    for name in texts.flat_map(words).filter(is_name).map(Name::plain) {
        if !names.contains(&name) && names.len() < MOST_NAMES {
            names.push(name);
        }
    }
    names
}

/// A new declaration clashes with an old line, or makes it ambiguous.
pub fn added(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let is_clash =
        case.complaint.fault == Fault::Duplicate || case.error.message.contains("ambiguous");
    let site = case.site.as_ref().filter(|site| site.is_old() && is_clash);
    let (Some(site), Some(name)) = (site, case.complaint.subject()) else {
        return Ok(());
    };
    if case.error.class != Class::Compile || !has_word(site.statement(), &name.text) {
        return Ok(());
    }
    for this in Declared::all(case, name)?.iter().filter(|it| it.gains()) {
        let edit = &this.edit;
        if let Some(added) = this.new.iter().find(|it| !it.is_among(&this.old))
            && case.sees(edit)?
        {
            let text = format!(
                "It added another `{}`: {}.",
                name.text,
                edit.cite(added.line)
            );
            findings.push(Side::Definition.finding(
                edit.commit,
                Kind::NameAdded,
                Weight::Likely,
                text,
            ));
        }
    }
    Ok(())
}
