//! Doubts that the tree is what the log shows, in the languages with modules.

use std::collections::BTreeSet;

use super::{Hearing, stale};
use crate::{
    FrameKind,
    case::{Case, Place},
    code::{Code, Language, Mention, argument_counts, has_word, squash},
    complaint::{Fault, Name},
    evidence::{Side, Weight},
    modules, paths,
    timeline::Result,
};

/// The missing name and its place, if the error is of these languages and has a suspect.
fn missing<'a>(hearing: &Hearing<'a>) -> Option<(&'a Name, &'a Place)> {
    let case = hearing.case;
    let applies = hearing.suspect.is_some()
        && case.language().has_modules()
        && case.complaint.fault == Fault::Undeclared;
    let (site, _) = case.failing_line().filter(|_| applies)?;
    Some((case.complaint.subject()?, site))
}

/// Go, tsc and Maven do not echo the failing line, so only the name shows that it is the right one.
pub fn name_is_not_on_the_line(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let Some((name, site)) = missing(hearing).filter(|_| case.error.source.is_none()) else {
        return Ok(None);
    };
    let name = case.complaint.module.as_ref().unwrap_or(&name.text);
    // A JSX element calls a function that it does not spell.
    let is_element = site.path.ends_with("sx") && site.statement().contains('<');
    let is_absent = !is_element && !has_word(site.statement(), name);
    Ok(is_absent.then(|| stale(format!("{} does not mention `{name}`", site.label()))))
}

/// rustc echoes the other lines that it points to, such as the declaration of a type.
pub fn note_differs(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let echoes: Vec<(usize, String)> = (case.error.excerpt.iter())
        .filter_map(|it| it.split_once(" | "))
        .filter_map(|(number, code)| Some((number.trim().parse().ok()?, code)))
        .map(|(number, code)| (number, Code::new(Language::Rust, code.as_bytes())))
        .map(|(number, code)| (number, squash(code.text())))
        .collect();
    let differs = |place: &&Place| {
        let Some(line) = place.line.filter(|_| place.code.language == Language::Rust) else {
            return false;
        };
        // A mark may stand before the code, and a long line may be cut.
        let actual = squash(place.code.line(line));
        let mut own = echoes.iter().filter(|it| it.0 == line + 1).peekable();
        own.peek().is_some() && !own.any(|(_, it)| it.ends_with(&actual) || it.contains("..."))
    };
    let mut notes = case.frames_of(FrameKind::Note);
    let place = notes.find(|it| !it.is_guess && is_relative(case, it) && differs(it));
    Ok(place.map(|it| {
        stale(format!(
            "`{}` does not have the line that the log shows",
            it.path
        ))
    }))
}

/// Whether the log spells the place as cargo spells a workspace's files. Others may be namesakes
/// in another crate.
fn is_relative(case: &Case, place: &Place) -> bool {
    case.error.frames.iter().any(|it| it.file == place.path)
}

/// A changed file has the missing name where the compiler looked for it, as when a build uses an
/// old jar or old type declarations of a sibling package.
pub fn name_is_declared(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let is_removed = hearing.findings.iter().any(|it| {
        Some(it.commit) == hearing.suspect
            && it.side == Side::Definition
            && it.weight == Weight::Cause
    });
    let applies = !is_removed && case.complaint.module.is_none() && !may_be_hidden(case);
    let Some((name, site)) = missing(hearing).filter(|_| applies) else {
        return Ok(None);
    };
    let timeline = &case.timelines[site.repo];
    let changed = timeline.changed_paths().chain([site.path.as_str()]);
    let changed: BTreeSet<&str> = changed.filter(|it| case.may_declare(it)).collect();
    for path in changed {
        let blob = timeline.at_bad(path)?;
        if !timeline.contains(path, blob, &name.text)? {
            continue;
        }
        let code = timeline.code(path, blob)?;
        let declarations = code.declarations(&name.text);
        let is_tagged = timeline.contains(path, blob, "go:build")?
            || timeline.contains(path, blob, "+build")?;
        let (bad, import) = (&timeline.range.bad, site.statement());
        let is_imported = modules::is_imported(&site.path, import, path)
            || modules::is_passed_on(timeline, bad, &site.path, import, path, Some(&name.text))?;
        let is_there = |it: &Mention| {
            is_meant(case, site, name, path, is_imported, it)
                && is_always_built(path, &code, it.line)
        };
        if !is_tagged && declarations.iter().any(is_there) {
            return Ok(Some(stale(format!(
                "`{path}` does declare `{}`",
                name.text
            ))));
        }
    }
    Ok(None)
}

/// Whether the compiler hints that the name exists, and cannot be used in this way.
fn may_be_hidden(case: &Case) -> bool {
    const HINTS: [&str; 6] = [
        "trait",
        "not a method",
        "was found for",
        "configured out",
        "typeof ",
        "pointer to",
    ];
    let mut lines = case.error.excerpt.iter();
    lines.any(|line| HINTS.iter().any(|it| line.contains(it)))
}

/// Whether the failing line would find this declaration of the file at `path`, which the line may
/// itself import.
fn is_meant(
    case: &Case,
    site: &Place,
    name: &Name,
    path: &str,
    is_imported: bool,
    found: &Mention,
) -> bool {
    let is_beside = paths::directory(path) == paths::directory(&site.path);
    match (site.code.language, &name.owner, &found.owner) {
        (language, Some(wanted), Some(owner)) => {
            let is_called = !argument_counts(site.statement(), &name.text).is_empty();
            let is_its_type = match language {
                // Go qualifies the types of other packages.
                Language::Go => is_beside != case.error.message.contains(&format!(".{owner} ")),
                Language::Java => paths::stem(path) == owner,
                _ => true,
            };
            wanted == owner
                && is_its_type
                && is_called == found.parameters.is_some()
                && (path == site.path || modules::reaches(&site.path, &site.code, path))
        }
        _ if found.owner.is_some() || case.complaint.is_about_a_member => false,
        (Language::Go, None, _) => is_beside,
        (Language::Go, Some(package), _) => {
            modules::name_of(path) == Some(package)
                && name.text.starts_with(char::is_uppercase)
                && modules::is_imported(&site.path, site.code.text(), path)
        }
        (Language::Rust, Some(module), _) => {
            modules::name_of(path) == Some(module)
                && site.statement().contains(&format!("crate::{module}::"))
                && path
                    .strip_suffix(&format!("src/{module}.rs"))
                    .is_some_and(|it| site.path.starts_with(it))
        }
        (Language::TypeScript, Some(_), _) => {
            found.is_offered && !found.signature.contains("default") && is_imported
        }
        _ => false,
    }
}

/// Whether nothing in the file or its name keeps this line from some builds.
fn is_always_built(path: &str, code: &Code, line: usize) -> bool {
    match code.language {
        // `_test`, `_linux` and `_arm64` are among the endings that choose when a file is built.
        Language::Go => !paths::stem(path).contains('_') && !code.text().contains("import \"C\""),
        Language::Rust => {
            let is_conditional = |line| code.attributes(line).any(|it| it.starts_with("#[cfg("));
            let block = code.block_around(line).map(|lines| lines.start);
            !is_conditional(line)
                && !block.is_some_and(is_conditional)
                && !code.text().contains("#![cfg(")
        }
        _ => true,
    }
}
