//! Changes to the compiler's flags, in a build file or in a workflow.

use std::collections::BTreeSet;

use super::{Finding, Side, Weight, is_open};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, Edit},
    code::{Code, Language, arguments, quote},
    complaint::{Complaint, is_about_the_dialect},
    paths,
    setup::Setup,
    timeline::Result,
};

/// Parts of the names of the warnings that `-Wall` and `-Wextra` raise most often.
#[rustfmt::skip]
const USUAL: [&str; 14] = [
    "unused", "sign-compare", "uninitialized", "parentheses", "reorder", "return-type", "format",
    "missing-field", "missing-braces", "deprecated", "implicit-f", "incompatible", "misleading", "pedantic",
];
/// The ways to make every warning an error.
#[rustfmt::skip]
const FATAL: [&str; 9] = [
    "-Werror", "/WX", "-WX", "--werror", "--enable-werror", "-Dwarnings", "-Dwerror=true",
    "-DLLVM_ENABLE_WERROR=ON", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON",
];
/// How many other errors are searched for the same warning on an older line.
const MOST_OTHERS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Raises,
    Unsilences,
    MakesFatal,
    RaisesMany,
}

fn passes_flags(path: &str) -> bool {
    let is_setup = Setup::of(path).is_some_and(|it| !matches!(it, Setup::Dependencies(_)));
    Language::of(path).is_build() || is_setup
}

pub fn warning_flag(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some(warning) = &case.complaint.warning else {
        return Ok(());
    };
    let raising = [format!("-W{warning}"), format!("-Werror={warning}")];
    let silencing = [format!("-Wno-{warning}"), format!("-Wno-error={warning}")];
    let fatal = FATAL.map(str::to_owned);
    let broad = ["-Wall", "-Wextra", "-pedantic"].map(str::to_owned);
    let is_usual = warning == "switch" || USUAL.iter().any(|it| warning.contains(it));
    let edits = case.edits("", passes_flags)?;
    for edit in &edits {
        for (flags, effect) in [
            (&raising[..], Effect::Raises),
            (&silencing[..], Effect::Unsilences),
            (&fatal[..], Effect::MakesFatal),
            (&broad[..], Effect::RaisesMany),
        ] {
            let is_added = effect != Effect::Unsilences;
            let (verb, with) = match is_added {
                true => ("added", &edit.new),
                false => ("removed", &edit.old),
            };
            let is_moved = |flag: &str| {
                let mut own = edits.iter().filter(|it| it.commit == edit.commit);
                own.any(|it| line_of(if is_added { &it.old } else { &it.new }, flag).is_some())
            };
            let mut changed = flags.iter().filter_map(|it| Some((it, line_of(with, it)?)));
            let Some((_, line)) = changed.find(|(flag, _)| !is_moved(flag)) else {
                continue;
            };
            // Which branch a builder takes is not in git.
            let applies = with.conditions(line).is_empty() && governs(case, edit);
            // A makefile gives `-Werror` to other tools as well.
            let is_for_compiler =
                with.language != Language::OtherBuild || with.line(line).contains("FLAGS");
            let weight = match effect {
                Effect::Raises | Effect::Unsilences => Weight::cause_if(applies, Weight::Support),
                _ if !applies || !is_for_compiler => Weight::Support,
                Effect::MakesFatal => {
                    Weight::cause_if(!was_fatal(case, edit)?, Weight::likely_if(is_usual))
                }
                Effect::RaisesMany => Weight::likely_if(is_usual),
            };
            if weight == Weight::Cause {
                spare_later_lines(case, edit, findings)?;
            }
            let code = quote(with.line(line));
            let text = format!(
                "It {verb} {code} in `{}`, and the error is `-W{warning}`.",
                edit.path
            );
            findings.push(Side::Definition.finding(edit.commit, Kind::Flag, weight, text));
        }
    }
    Ok(())
}

/// Whether warnings were errors in some build before this edit. That may be the one that failed.
fn was_fatal(case: &Case, edit: &Edit) -> Result<bool> {
    let timeline = &case.timelines[edit.commit.repo];
    let wanted = |path: &str| {
        let is_above = path.matches('/').count() <= 1 || path.starts_with("cmake/");
        passes_flags(path) && (is_above || Setup::of(path).is_some())
    };
    for path in timeline
        .range
        .history
        .find(timeline.parent(edit.commit.step), &wanted)?
    {
        let code = timeline.code_if_here(&path, timeline.before_step(edit.commit.step, &path)?)?;
        if code.is_some_and(|code| FATAL.iter().any(|it| line_of(&code, it).is_some())) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// If a flag also fails a line that is older than it, the build was red before any newer line came.
fn spare_later_lines(case: &Case, flag: &Edit, findings: &mut [Finding]) -> Result<()> {
    let alike = case
        .others
        .iter()
        .filter(|it| Complaint::of(it).warning.is_some());
    for other in alike.take(MOST_OTHERS) {
        let is_older = case.other_site(other)?.is_some_and(|site| {
            let mut changes = site.touches.iter().filter(|it| it.changed_code());
            site.line.is_some() && changes.all(|it| site.commit(it) <= flag.commit)
        });
        for later in findings
            .iter_mut()
            .filter(|it| is_older && it.commit > flag.commit)
        {
            later.weight = later.weight.min(Weight::Support);
        }
    }
    Ok(())
}

/// The line that passes the flag to the build, and not only to a probe, a test or a message.
fn line_of(code: &Code, flag: &str) -> Option<usize> {
    let is_aside = |line| {
        let command = code.command(line);
        [
            "check_", "try_", "if", "elseif", "message", "option", "name", "echo",
        ]
        .iter()
        .any(|it| command.starts_with(it))
            || ["CMAKE_REQUIRED_", "REPLACE"]
                .iter()
                .any(|it| code.statement_text(line).contains(it))
    };
    let has_flag = |line| {
        let text = code.line(line).replace("-D warnings", "-Dwarnings");
        let mut arguments = text.split(|c: char| c.is_whitespace() || "()[]\"',;".contains(c));
        arguments.any(|it| {
            it.strip_suffix(flag)
                .is_some_and(|it| it.is_empty() || it.ends_with('='))
        })
    };
    let spaced = (flag == "-Dwarnings").then(|| code.lines_with("-D warnings"));
    let mut lines = code
        .lines_with(flag)
        .into_iter()
        .chain(spaced.into_iter().flatten());
    lines.find(|&line| has_flag(line) && !is_aside(line))
}

/// Whether the edited build file, or the `cmake` directory that it is in, is above the failing code.
/// A workflow or a toolchain file is above all of its repository.
pub fn governs(case: &Case, edit: &Edit) -> bool {
    let mut places = case.places().filter(|it| it.repo == edit.commit.repo);
    if Setup::of(edit.path).is_some() {
        return places.next().is_some();
    }
    // A project may have build files for several tools.
    let target = case.error.target.as_deref().unwrap_or_default();
    if target.contains("CMakeFiles") && Language::of(edit.path) != Language::CMake {
        return false;
    }
    let directory = paths::directory(edit.path);
    let directory = directory.split("cmake").next().unwrap_or(directory);
    places.any(|it| it.path.starts_with(directory))
}

/// The tool refuses an option, which a commit began to pass.
pub fn refused(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let message = case.error.message.split(" [-W").next().unwrap_or_default();
    let is_refusal = [
        "unknown",
        "unrecognized",
        "unsupported",
        "unused during",
        "invalid",
    ]
    .iter()
    .any(|it| message.contains(it));
    let mut quoted = message.split([' ', '\'', '‘', '’', '"', '`', ';']);
    let flag = quoted.find(|it| it.starts_with('-') && it.len() > 3);
    let Some(flag) = flag.filter(|_| is_refusal && case.error.line.is_none()) else {
        return Ok(());
    };
    let edits = case.edits(flag, passes_flags)?;
    if edits.first().is_some_and(|it| it.old.holds(flag)) {
        return Ok(());
    }
    for edit in edits.iter().filter(|it| !it.old.holds(flag)) {
        if let Some(line) = line_of(&edit.new, flag) {
            let text = format!(
                "It added {}, and the tool refuses `{flag}`.",
                edit.cite(line)
            );
            findings.push(Side::Use.finding(edit.commit, Kind::Flag, Weight::Likely, text));
        }
    }
    Ok(())
}

/// A crate moved to another edition of Rust, and rustc speaks of editions or of how they read paths.
pub fn edition(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let errors = std::iter::once(case.error).chain(case.others.iter().take(MOST_OTHERS));
    let mut notes = errors.flat_map(|it| &it.excerpt);
    let applies = case.language() == Language::Rust
        && is_open(findings)
        && notes.any(|it| it.contains("edition") || it.contains("no external crate"));
    let Some(site) = case.site.as_ref().filter(|_| applies) else {
        return Ok(());
    };
    let mut manifest = None;
    for directory in paths::ancestors(&site.path) {
        let path = paths::join(directory, "Cargo.toml");
        if case.timelines[site.repo].at_bad(&path)?.is_some() {
            manifest = Some(path);
            break;
        }
    }
    let line_in = |code: &Code| {
        let mut lines = code.lines_with("edition").into_iter();
        lines.find(|&it| code.line(it).starts_with("edition"))
    };
    for edit in case.edits("edition", |path| manifest.as_deref() == Some(path))? {
        let was = line_in(&edit.old).map(|it| edit.old.statement_key(it));
        if let Some(line) = line_in(&edit.new)
            && was != Some(edit.new.statement_key(line))
            && edit.commit.repo == site.repo
        {
            let text = format!(
                "It wrote {}, and the error is one that a change of edition brings.",
                edit.cite(line)
            );
            findings.push(Side::Definition.finding(edit.commit, Kind::Flag, Weight::Likely, text));
        }
    }
    Ok(())
}

/// Another language standard or another definition can break any old line, or none.
pub fn settings(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    const DIALECTS: [&str; 7] = [
        "-std=",
        "_STANDARD",
        "_std_",
        "-fno-exceptions",
        "-fno-rtti",
        "_REQUIRES_EH",
        "_REQUIRES_RTTI",
    ];
    if case.error.class != Class::Compile || !is_open(findings) {
        return Ok(());
    }
    // The settings with their values, so that a line which only moved counts for nothing.
    let chosen = |code: &Code| -> BTreeSet<String> {
        let arguments: Vec<&str> = arguments(code.text()).chain([""]).collect();
        let settings = arguments
            .windows(2)
            .filter(|pair| DIALECTS.iter().any(|it| pair[0].contains(it)));
        let is_a_variable = |it: &str| it.ends_with("_STANDARD") || it.contains("_REQUIRES_");
        settings
            .map(|pair| pair[..1 + usize::from(is_a_variable(pair[0]))].concat())
            .collect()
    };
    let edits = case.edits("", passes_flags)?;
    for edit in edits.iter().filter(|edit| governs(case, edit)) {
        let added = edit.added_lines().map(|line| (&edit.new, line));
        let lines: Vec<_> = added
            .chain(edit.removed_lines().map(|line| (&edit.old, line)))
            .collect();
        let with = |words: &[&str]| {
            let mut lines = lines.iter();
            lines.find(|(code, line)| words.iter().any(|it| code.line(*line).contains(it)))
        };
        let dialect = with(&DIALECTS);
        let Some((code, line)) = dialect.or_else(|| with(&["_definitions"])) else {
            continue;
        };
        let is_likely = dialect.is_some()
            && is_about_the_dialect(case.error)
            && code.language == Language::CMake
            && code.conditions(*line).is_empty()
            && chosen(&edit.old) != chosen(&edit.new);
        let text = format!(
            "It changed {} in `{}`, which may affect the failing code.",
            quote(code.line(*line)),
            edit.path
        );
        let weight = Weight::likely_if(is_likely);
        findings.push(Side::Definition.finding(edit.commit, Kind::Flag, weight, text));
    }
    Ok(())
}
