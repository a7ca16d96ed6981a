//! CMake fails in a helper, on a name that was put in a list far from any frame.

use std::collections::BTreeSet;

use super::{Finding, Side, Weight};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit, Place},
    code::{Code, Language, arguments, find_word, quote, words},
    complaint::Fault,
    paths,
    timeline::Result,
};

/// How many assignments deep a value is followed.
const DEPTH: usize = 4;

type Variables<'a> = BTreeSet<&'a str>;

/// A commit changed a variable or a loop that feeds one of the calls on the stack.
pub fn inputs(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    for place in case
        .places()
        .filter(|it| it.code.language == Language::CMake)
    {
        let Some(line) = place.line else { continue };
        let variables = feeding_variables(&place.code, line);
        for edit in case.edits_of(place, "")? {
            findings.extend(new_input(case, place, &variables, &edit?));
        }
    }
    Ok(())
}

/// The most telling value that an edit gave to the variables, and that they still have.
fn new_input(case: &Case, place: &Place, variables: &Variables, edit: &Edit) -> Option<Finding> {
    let subjects = subjects(case);
    let [before, after, now] =
        [&edit.old, &edit.new, &place.code].map(|it| assigned(it, variables));
    let count = |values: &[&str], value| values.iter().filter(|it| **it == value).count();
    let lines = edit
        .added_lines()
        .filter(|&line| feeds(&edit.new, line, variables));
    let added = lines.flat_map(|line| values(edit.new.line(line)).map(move |value| (line, value)));
    let gained =
        added.filter(|&(_, it)| count(&after, it) > count(&before, it) && now.contains(&it));
    let weighed = gained.map(|(line, value)| {
        let lists = variables_in(value).chain(variables.get(value).copied());
        let listed = assigned(&place.code, &lists.collect());
        let subject = subjects
            .iter()
            .find(|it| is_made_of(it, value) || listed.contains(it));
        let is_first = count(&before, value) == 0 || case.complaint.fault == Fault::Duplicate;
        let is_loop = edit.new.command(line) == "foreach";
        let otherwise = Weight::likely_if(is_loop && subjects.is_empty());
        (
            Weight::cause_if(subject.is_some() && is_first, otherwise),
            line,
            subject,
        )
    });
    let (weight, line, subject) = weighed.max()?;
    let about = subject
        .map(|it| format!(", and the error is about `{it}`"))
        .unwrap_or_default();
    let text = format!(
        "It added {}, which feeds the call at {}{about}.",
        edit.cite(line),
        place.label()
    );
    Some(
        Side::Use
            .finding(edit.commit, Kind::BuildList, weight, text)
            .at(place),
    )
}

/// Whether this is a CMake command that does not spell what the error is about, but is handed it.
pub fn is_only_a_conduit(case: &Case, place: &Place) -> bool {
    let subjects = subjects(case);
    let spells = |value| subjects.iter().any(|subject| is_made_of(subject, value));
    place.code.language == Language::CMake
        && !subjects.is_empty()
        && !arguments(place.statement()).any(spells)
}

/// A CMake command is often a long list, to which everyone adds.
pub fn is_a_list(code: &Code, command: &str) -> bool {
    code.language == Language::CMake && command.lines().count() > 3
}

/// The targets and files that the error is about.
fn subjects<'a>(case: &'a Case) -> Vec<&'a str> {
    let file = case.complaint.listed_path().map(paths::name);
    let names = case.complaint.names.iter().map(|name| name.text.as_str());
    file.into_iter()
        .chain(names.filter(|name| !paths::is_absolute(name)))
        .collect()
}

/// Whether a name such as `sort-gpu-12` or `test_sort.c` may be built from the value `sort`.
fn is_made_of(name: &str, value: &str) -> bool {
    let value = paths::name(value);
    let is_wordy = value.len() > 2 && value.starts_with(char::is_alphabetic);
    let stands_alone = |(at, _): (usize, &str)| {
        !name[..at].ends_with(char::is_alphanumeric)
            && !name[at + value.len()..].starts_with(char::is_alphanumeric)
    };
    name == value || is_wordy && name.match_indices(value).any(stands_alone)
}

/// The variables that the command at `line` reads, and those that go into them.
fn feeding_variables(code: &Code, line: usize) -> Variables<'_> {
    let mut variables = Variables::new();
    let mut statements = vec![line];
    for _ in 0..DEPTH {
        variables.extend(
            statements
                .iter()
                .flat_map(|&it| variables_in(code.statement_text(it))),
        );
        statements = assignments(code, &variables).collect();
    }
    variables
}

fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    let expanded = text
        .split("${")
        .skip(1)
        .filter_map(|rest| words(rest).next());
    let lists = find_word(text, "LISTS").take(1);
    expanded.chain(lists.flat_map(|at| words(&text[at..]).skip(1)))
}

fn assignments(code: &Code, variables: &Variables) -> impl Iterator<Item = usize> {
    (0..code.line_count())
        .filter(|&line| code.statement(line).start == line && feeds(code, line, variables))
}

/// Whether the command at `line` gives one of the variables a value.
fn feeds(code: &Code, line: usize, variables: &Variables) -> bool {
    let position = match code.command(line).as_str() {
        "set" | "foreach" | "option" => 1,
        "list" | "file" => 2,
        _ => return false,
    };
    arguments(code.statement_text(line))
        .nth(position)
        .is_some_and(|it| variables.contains(it))
}

fn values(text: &str) -> impl Iterator<Item = &str> {
    const SYNTAX: [&str; 8] = [
        "set", "list", "foreach", "file", "append", "in", "lists", "items",
    ];
    arguments(text).filter(|it| !SYNTAX.iter().any(|word| word.eq_ignore_ascii_case(it)))
}

fn assigned<'a>(code: &'a Code, variables: &Variables) -> Vec<&'a str> {
    let statements = assignments(code, variables).map(|line| code.statement_text(line));
    statements.flat_map(|text| values(text).skip(1)).collect()
}

/// A commit removed the target or command that CMake misses, or added one that it has twice.
pub fn targets(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let misses_a_file = case.complaint.file.is_some() && case.complaint.unmade_target().is_none();
    if case.error.class != Class::Configure || misses_a_file {
        return Ok(());
    }
    let is_duplicate = case.complaint.fault == Fault::Duplicate;
    for name in subjects(case).into_iter().take(3) {
        let edits = case.build_edits(name)?;
        let gain =
            |it: &Edit| makers(&it.new, name).len() as isize - makers(&it.old, name).len() as isize;
        for edit in &edits {
            let own: isize = edits
                .iter()
                .filter(|it| it.commit == edit.commit)
                .map(gain)
                .sum();
            let since: isize = edits
                .iter()
                .filter(|it| it.commit >= edit.commit)
                .map(gain)
                .sum();
            let (kind, verb, code) = match is_duplicate {
                true if gain(edit) > 0 && own > 0 => (Kind::NameAdded, "added", &edit.new),
                false if gain(edit) < 0 && own < 0 && since < 0 => {
                    (Kind::NameRemoved, "removed", &edit.old)
                }
                _ => continue,
            };
            let side = if is_duplicate && case.names(edit) {
                Side::Use
            } else {
                Side::Definition
            };
            let command = quote(code.statement_text(makers(code, name)[0]));
            let text = format!(
                "It {verb} {command} in `{}`, and the error is about `{name}`.",
                edit.path
            );
            findings.push(side.finding(edit.commit, kind, Weight::Cause, text));
        }
    }
    Ok(())
}

/// The lines that make a target, a function or a macro of that name.
pub fn makers(code: &Code, name: &str) -> Vec<usize> {
    const ENDINGS: [&str; 6] = [
        "library",
        "executable",
        "_target",
        "tool",
        "function",
        "macro",
    ];
    let mut lines = code.lines_with(name);
    lines.retain(|&line| {
        let command = code.command(line);
        let mut all = arguments(code.statement_text(line));
        if command.ends_with("tablegen") {
            return all.skip_while(|it| *it != "TARGET").nth(1) == Some(name);
        }
        ENDINGS.iter().any(|it| command.ends_with(it))
            && all.nth(1) == Some(name)
            && line <= code.statement(line).start + 1
    });
    lines
}
