//! Changes to what gets built, searched and linked.

use super::{Finding, Side, Weight, libraries::is_about_linking, link::Symbol};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, Usage, arguments, is_header},
    paths,
    timeline::Result,
};

/// How many sources that one edit drops from the build are searched for a symbol.
const MOST_SOURCES: usize = 50;

/// How many more times a commit's build files name `file` than they did.
fn gained(edits: &[Edit], edit: &Edit, file: &str) -> isize {
    let count = |code: &Code| code.lines_with(file).len() as isize;
    let own = edits.iter().filter(|other| other.commit == edit.commit);
    own.map(|it| count(&it.new) - count(&it.old)).sum()
}

/// Old code fails because a commit had it built, or built into one more target.
pub fn source_added(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let sources = case
        .places()
        .filter(|it| it.code.language == Language::C && !is_header(&it.path));
    for source in sources {
        let name = paths::name(&source.path);
        let edits = case.build_edits(name)?;
        for edit in edits.iter().filter(|it| it.commit.repo == source.repo) {
            if edit.new.lines_with(name).len() <= edit.old.lines_with(name).len()
                || !source.path.starts_with(paths::directory(edit.path))
                || gained(&edits, edit, name) <= 0
            {
                continue;
            }
            // Of a new file, its own lines tell more. It may be an old one renamed.
            let is_new = case
                .step(edit.commit)
                .change(&source.path)
                .is_some_and(|it| it.old.is_none());
            // A whole new build file may only restate an old one.
            let is_first = edit.old.line_count() > 0
                && (!edit.old.holds(name) || case.error.class == Class::Link);
            let weight =
                Weight::likely_if(is_first && !is_new && !case.complaint.is_only_a_warning());
            let text = format!(
                "It added `{name}`, which fails, to the build in `{}`.",
                edit.path
            );
            findings.push(
                Side::Chain
                    .finding(edit.commit, Kind::BuildList, weight, text)
                    .at(source),
            );
        }
    }
    Ok(())
}

/// The source that defines the symbol is no longer built.
pub fn source_dropped(case: &Case, symbol: &Symbol, findings: &mut Vec<Finding>) -> Result<()> {
    let edits = case.build_edits("")?;
    for edit in &edits {
        let removed = edit
            .removed_lines()
            .flat_map(|line| arguments(edit.old.line(line)));
        for source in removed
            .filter(|it| Language::of(it) == Language::C)
            .take(MOST_SOURCES)
        {
            let file = paths::name(source);
            let count = |code: &Code| code.lines_with(file).len();
            let is_back = case
                .at_bad(edit)?
                .is_some_and(|it| count(&it) >= count(&edit.old));
            if is_back || gained(&edits, edit, file) >= 0 {
                continue;
            }
            for path in paths::ancestors(edit.path).map(|it| paths::join(it, source)) {
                let code = case.timelines[edit.commit.repo].code_at_bad(&path)?;
                if code.is_some_and(|code| !symbol.find(&code, Usage::Definition).is_empty()) {
                    let name = &symbol.name.text;
                    let text = format!(
                        "It took `{path}`, which defines `{name}`, out of `{}`.",
                        edit.path
                    );
                    findings.push(Side::Definition.finding(
                        edit.commit,
                        Kind::BuildList,
                        Weight::Cause,
                        text,
                    ));
                }
            }
        }
    }
    Ok(())
}

/// The linker cannot find `-lx`: a commit asked for `x`, or removed the target of that name.
pub fn library_missing(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let wanted = case
        .error
        .message
        .split([' ', ':'])
        .find_map(|word| word.strip_prefix("-l"));
    let Some(wanted) = wanted.filter(|_| case.error.class == Class::Link) else {
        return Ok(());
    };
    let line_where = |code: &Code, is_command: fn(&str) -> bool| {
        let names =
            |line| arguments(code.line(line)).any(|it| it.trim_start_matches("-l") == wanted);
        (0..code.line_count()).find(|&line| names(line) && is_command(&code.command(line)))
    };
    let links = |code| line_where(code, is_about_linking);
    let makes = |code| line_where(code, |command| command.ends_with("library"));
    let edits = case.build_edits(wanted)?;
    for edit in &edits {
        let is_made = edits
            .iter()
            .any(|it| it.commit >= edit.commit && makes(&it.new).is_some());
        if let Some(line) = links(&edit.new).filter(|_| links(&edit.old).is_none()) {
            let text = format!("It added {}, and that library is missing.", edit.cite(line));
            findings.push(Side::Use.finding(edit.commit, Kind::BuildList, Weight::Likely, text));
        } else if makes(&edit.old).is_some() && !is_made {
            let text = format!(
                "It removed the missing library `{wanted}` from `{}`.",
                edit.path
            );
            findings.push(Side::Definition.finding(
                edit.commit,
                Kind::BuildList,
                Weight::Cause,
                text,
            ));
        }
    }
    Ok(())
}

/// The missing header is in the tree, but its directory is no longer searched.
pub fn search_path(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let missing = case.complaint.file.as_ref();
    let Some(missing) = missing.filter(|_| case.error.class == Class::Compile) else {
        return Ok(());
    };
    let searched = |code: &Code| -> Vec<String> {
        let lines =
            (0..code.line_count()).filter(|&it| code.command(it).contains("include_directories"));
        let directories = lines.flat_map(|line| arguments(code.line(line)));
        directories
            .map(|it| it.trim_end_matches('>').to_owned())
            .collect()
    };
    for edit in case.build_edits("")? {
        let (old, new) = (searched(&edit.old), searched(&edit.new));
        for directory in old.iter().filter(|it| !new.contains(it)) {
            for root in [paths::directory(edit.path), ""] {
                let path = paths::join(root, &format!("{directory}/{missing}"));
                if case.timelines[edit.commit.repo].at_bad(&path)?.is_some() {
                    let text = format!(
                        "It took the directory of `{path}` off the include path in `{}`.",
                        edit.path
                    );
                    findings.push(Side::Definition.finding(
                        edit.commit,
                        Kind::BuildList,
                        Weight::Likely,
                        text,
                    ));
                }
            }
        }
    }
    Ok(())
}
