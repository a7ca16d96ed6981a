//! Link errors that come from what a target links or exports.

use super::{Finding, Side, Weight, is_open};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, arguments, words},
    complaint::Fault,
    paths,
    timeline::Result,
};

/// Words of a link command that name no library.
#[rustfmt::skip]
const SYNTAX: [&str; 10] = ["PUBLIC", "PRIVATE", "INTERFACE", "STATIC", "SHARED", "DEPENDS", "\\", "=", "+=", ":="];

pub fn is_about_linking(text: &str) -> bool {
    text.to_ascii_lowercase().contains("link")
        || text.contains("LIBS")
        || text.contains("LIBRARIES")
}

/// The libraries that a build file links, each with the first argument of its command and its line.
fn linked(code: &Code) -> Vec<(&str, &str, usize)> {
    let mut found = Vec::new();
    let mut in_list = false;
    for line in 0..code.line_count() {
        let statement = code.statement(line);
        in_list &= statement.start != line;
        let is_link_command = code.command(line).contains("link");
        let target = arguments(code.statement_text(line))
            .nth(1)
            .unwrap_or_default();
        for argument in arguments(code.line(line)) {
            let is_keyword = is_about_linking(argument)
                && !argument.contains(char::is_lowercase)
                && !argument.starts_with('$');
            let is_library = (in_list || is_link_command)
                && !is_keyword
                && !SYNTAX.contains(&argument)
                && !argument.contains("link_")
                && Language::of(argument) != Language::C
                && (argument != target || code.language != Language::CMake);
            found.extend(is_library.then_some((argument, target, line)));
            in_list = in_list && argument != "DEPENDS" || is_keyword;
        }
    }
    found
}

/// The failing target no longer links a library, or has begun to link the one that fails.
pub fn link_list(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    if case.error.class != Class::Link || case.complaint.fault != Fault::Undefined {
        return Ok(());
    }
    let (targets, is_open) = (target_names(case), is_open(findings));
    for edit in case.build_edits("")? {
        let (old, new) = (linked(&edit.old), linked(&edit.new));
        let at_bad = case.at_bad(&edit)?;
        let now = at_bad.as_deref().map(linked).unwrap_or_default();
        let lacks = |list: &[(&str, &str, usize)], library: &str, target: &str| {
            list.iter()
                .all(|it| it.0 != library || it.1 != target && targets.contains(&target))
        };
        let is_beside = is_beside(case, &edit, &targets);
        let lost = old.iter().find(|&&(library, target, _)| {
            (is_beside || targets.contains(&target))
                && lacks(&new, library, target)
                && lacks(&now, library, target)
        });
        if let Some(&(library, target, _)) = lost.filter(|_| at_bad.is_some()) {
            let is_only_loss = new.iter().all(|it| !lacks(&old, it.0, it.1));
            let is_its_own = targets.contains(&target);
            let weight = Weight::likely_if(
                is_its_own && is_only_loss || is_open && (is_its_own || is_only_loss),
            );
            let text = format!("It removed `{library}` from what `{}` links.", edit.path);
            findings.push(Side::Definition.finding(edit.commit, Kind::BuildList, weight, text));
        }
        let gained = new.iter().find(|&&(library, target, _)| {
            holds_the_use(case, library) && lacks(&old, library, target)
        });
        if let Some(&(_, target, line)) = gained {
            let text = format!(
                "It added {}, and the undefined symbol is used in that library.",
                edit.cite(line)
            );
            let weight = Weight::likely_if(is_open && (is_beside || targets.contains(&target)));
            findings.push(Side::Chain.finding(edit.commit, Kind::BuildList, weight, text));
        }
    }
    Ok(())
}

/// Whether the build file is the one for the failing code or the failing target.
fn is_beside(case: &Case, edit: &Edit, targets: &[&str]) -> bool {
    let directory = paths::directory(edit.path);
    let mut places = case.places();
    places.any(|it| it.repo == edit.commit.repo && paths::directory(&it.path) == directory)
        || targets.contains(&paths::name(directory))
        || (0..edit.new.line_count()).any(|line| {
            edit.new.statement(line).start == line
                && edit.new.command(line).starts_with("add_")
                && arguments(edit.new.statement_text(line))
                    .nth(1)
                    .is_some_and(|it| targets.contains(&it))
        })
}

fn holds_the_use(case: &Case, library: &str) -> bool {
    let library = library.trim_start_matches("-l").trim_end_matches(".a");
    let mut files = case.error.frames.iter().map(|it| &it.file);
    files.any(|it| it.contains(&format!("lib{library}.")) || it.contains(&format!("{library}.lib")))
}

/// What the build files may call the target that failed.
fn target_names<'a>(case: &'a Case) -> Vec<&'a str> {
    let made = case.error.target.as_deref().into_iter();
    let objects = case.error.frames.iter().map(|frame| frame.file.as_str());
    let parts = made
        .clone()
        .chain(objects.clone())
        .flat_map(paths::components);
    let libraries =
        objects.filter(|it| it.contains(".so") || it.contains(".a(") || it.ends_with(".dylib"));
    let files = made
        .chain(libraries)
        .map(paths::stem)
        .flat_map(|it| [it, it.trim_start_matches("lib")]);
    parts
        .filter_map(|it| it.strip_suffix(".dir"))
        .map(|it| it.trim_start_matches("obj."))
        .chain(files)
        .collect()
}

/// Whether the file lists the symbols that a shared library offers.
fn is_export_list(path: &str) -> bool {
    const EXTENSIONS: [&str; 9] = [
        "exports", "exp", "def", "map", "sym", "syms", "symbols", "ver", "version",
    ];
    let name = paths::name(path).to_ascii_lowercase();
    EXTENSIONS.contains(&paths::extension(&name))
        || Language::of(path) == Language::Other
            && (name.contains("export") || name.contains("symbols"))
}

/// A symbol left an export list, or joined one without a definition.
pub fn export_list(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let name = case.complaint.subject();
    let Some(name) = name.filter(|_| case.complaint.fault == Fault::Undefined) else {
        return Ok(());
    };
    let bare = name.text.trim_start_matches('_');
    // A table of macro calls has the extension of Windows' export lists.
    let entry = |code: &Code| {
        (0..code.line_count()).find(|&line| {
            let mut names = words(code.line(line));
            !code.line(line).contains('(') && names.any(|it| it.trim_start_matches('_') == bare)
        })
    };
    let is_used = case.places().any(|it| it.code.is_used(&name.text));
    let edits = case.edits(bare, is_export_list)?;
    for edit in &edits {
        let mut since = edits.iter().filter(|it| it.commit >= edit.commit);
        match (entry(&edit.old), entry(&edit.new)) {
            (Some(_), None) if since.all(|it| entry(&it.new).is_none()) => {
                let text = format!(
                    "It took `{}` off the export list `{}`.",
                    name.text, edit.path
                );
                findings.push(Side::Definition.finding(
                    edit.commit,
                    Kind::BuildList,
                    Weight::Cause,
                    text,
                ));
            }
            (None, Some(line)) if !is_used => {
                let text = format!("It exported the undefined symbol: {}.", edit.cite(line));
                findings.push(Side::Use.finding(
                    edit.commit,
                    Kind::BuildList,
                    Weight::Likely,
                    text,
                ));
            }
            _ => {}
        }
    }
    Ok(())
}
