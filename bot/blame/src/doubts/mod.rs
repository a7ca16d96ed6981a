//! The evidence against any commit being the culprit. Each kind is one function in `DOUBTS`.

mod modules;
mod other_errors;

use crate::{
    Circumstances, Class, EvidenceKind, FrameKind,
    case::{Case, CommitId},
    code::{Language, Usage, is_header},
    complaint::Fault,
    evidence::{Finding, Side, Weight},
    includes::Finder,
    locate::{Clue, Fit, Route, locate},
    paths,
    timeline::Result,
};

pub struct Hearing<'a> {
    pub case: &'a Case<'a>,
    pub findings: &'a [Finding],
    /// The commit that is the culprit if no doubt is raised.
    pub suspect: Option<CommitId>,
    pub circumstances: &'a Circumstances,
}

type Doubt = fn(&Hearing) -> Result<Option<String>>;

const DOUBTS: &[Doubt] = &[
    not_a_build_error,
    unknown_words,
    unmet_requirement,
    worker_changed,
    toolchain_changed_later,
    line_differs,
    modules::note_differs,
    name_is_not_used,
    name_is_declared,
    modules::name_is_not_on_the_line,
    modules::name_is_declared,
    system_header_is_gone,
    file_is_there,
    file_is_not_asked_for,
    other_errors::same_error_on_older_code,
    other_errors::old_code_in_another_dialect,
    other_errors::broken_anyway,
];

/// The first reason to name no culprit, as a sentence.
pub fn first(hearing: &Hearing) -> Result<Option<String>> {
    DOUBTS
        .iter()
        .find_map(|doubt| doubt(hearing).transpose())
        .transpose()
}

fn stale(what: String) -> String {
    format!("{what}, so the build directory may be stale, or the log may be of another revision.")
}

fn not_a_build_error(hearing: &Hearing) -> Result<Option<String>> {
    let class = hearing.case.error.class;
    Ok((!class.is_build_breakage()).then(|| {
        format!(
            "The failure is of the kind `{class}`. One log is enough to name a culprit only for a configure, compile or link error."
        )
    }))
}

fn unknown_words(hearing: &Hearing) -> Result<Option<String>> {
    Ok((!hearing.case.error.has_known_words())
        .then(|| "I do not know what this error means, so I name no culprit for it.".to_owned()))
}

fn unmet_requirement(hearing: &Hearing) -> Result<Option<String>> {
    let is_unmet = hearing.case.complaint.fault == Fault::Requirement;
    Ok(is_unmet.then(|| {
        "The worker lacks a package, tool or version that the build asks for. Its owner may need to install that.".to_owned()
    }))
}

/// On a changed worker, only a fault that any toolchain would reject is a commit's.
fn worker_changed(hearing: &Hearing) -> Result<Option<String>> {
    let complaint = &hearing.case.complaint;
    let is_explained = |finding: &Finding| {
        let is_ours =
            finding.side == Side::Definition || hearing.case.error.class == Class::Configure;
        let is_system_file = complaint.fault == Fault::MissingFile
            && hearing
                .case
                .site
                .as_ref()
                .is_some_and(|site| site.statement().contains('<'));
        finding.weight == Weight::Cause && (is_ours || (!finding.is_edit && !is_system_file))
    };
    let is_open = complaint.warning.is_some() || !hearing.findings.iter().any(is_explained);
    Ok((hearing.circumstances.environment_changed && is_open).then(|| {
        "The worker or its toolchain has changed since the last good build, and that may be the cause.".to_owned()
    }))
}

/// A warning on a new line may have been no error until a later commit changed the compiler.
fn toolchain_changed_later(hearing: &Hearing) -> Result<Option<String>> {
    let (case, Some(suspect)) = (hearing.case, hearing.suspect) else {
        return Ok(None);
    };
    let is_its_own = |it: &Finding| it.kind == EvidenceKind::BuildSetup && it.commit == suspect;
    if hearing.findings.iter().any(is_its_own) {
        return Ok(None);
    }
    let is_later = |it: &&Finding| {
        it.kind == EvidenceKind::BuildSetup && it.commit.repo == suspect.repo && it.commit > suspect
    };
    Ok(hearing.findings.iter().find(is_later).map(|later| {
        format!(
            "{} changed how the code is built after {}, which may have been correct until then.",
            case.step(later.commit).sha.short(),
            case.step(suspect).sha.short()
        )
    }))
}

fn line_differs(hearing: &Hearing) -> Result<Option<String>> {
    let site = hearing.case.site.iter();
    let mut places = site.chain(hearing.case.frames_of(FrameKind::Call));
    let differing = places.find(|place| place.fit == Fit::Contradicted);
    Ok(differing.map(|place| {
        stale(format!(
            "`{}` does not have the line that the log shows",
            place.path
        ))
    }))
}

/// The failing code does not use the name that it is said to miss.
fn name_is_not_used(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let repeated = case
        .complaint
        .keyword()
        .filter(|_| case.complaint.fault == Fault::Duplicate);
    let Some(name) = case.complaint.needle().or(repeated) else {
        return Ok(None);
    };
    if case.error.class == Class::Link {
        let mut users = case.frames_of(FrameKind::Reference);
        if users.any(|place| place.code.holds(name)) {
            return Ok(None);
        }
        for place in case.frames_of(FrameKind::Reference) {
            for edit in case.edits_of(place, name)? {
                if edit?.old.holds(name) {
                    let what = format!("`{}` no longer uses `{name}`", place.path);
                    return Ok(Some(stale(what)));
                }
            }
        }
        return Ok(None);
    }
    let is_expanded = case
        .error
        .frames
        .iter()
        .any(|frame| frame.kind == FrameKind::Macro);
    let site = case.site.as_ref().filter(|site| {
        site.code.language == Language::C && site.route >= Route::Copy && site.fit != Fit::Confirmed
    });
    // Some compilers do not tell of macros, so a line with one may hide the name.
    let may_hide = |text: &str| {
        crate::code::words(text).any(|it| it.len() > 2 && !it.contains(char::is_lowercase))
    };
    let site = site.filter(|site| site.line.is_some() && !is_expanded);
    let site = site.filter(|site| {
        case.error.column.is_some() && !case.error.message.starts_with('C')
            || !may_hide(site.statement())
    });
    Ok(site.map(|site| stale(format!("{} does not mention `{name}`", site.label()))))
}

/// A changed header that the failing code includes has the missing name.
fn name_is_declared(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let name = case.complaint.subject();
    let Some(name) = name.filter(|_| case.complaint.fault == Fault::Undeclared) else {
        return Ok(None);
    };
    // Without a suspect the doubt would change no verdict, and it is costly to raise.
    let Some(site) = case.site.as_ref().filter(|_| hearing.suspect.is_some()) else {
        return Ok(None);
    };
    let mut picks = case.picks_near(&name.text, is_header)?;
    // A member counts even if no commit touched it, and one version of each header shows it.
    if name.owner.is_some() {
        picks = case.picks(is_header)?;
        picks.sort_by_key(|it| (it.commit.repo, &it.change.path));
        picks.dedup_by_key(|it| (it.commit.repo, &it.change.path));
    }
    for edit in case.read_each(picks, &name.text) {
        let edit = edit?;
        let Some(code) = case
            .at_bad(&edit)?
            .filter(|_| (name.owner.is_some() || !edit.old.holds(&name.text)) && !edit.is_of(site))
        else {
            continue;
        };
        let is_generated = paths::extension(edit.path) == "td" && site.route != Route::Generated;
        let is_plain = code.declarations(&name.text).iter().any(|it| {
            let is_global =
                it.usage == Usage::Macro || !code.holds("namespace") && it.owner.is_none();
            let is_found = if name.owner.is_some() {
                it.owner == name.owner
            } else {
                is_global
            };
            (is_found || is_generated) && code.conditions(it.line).is_empty()
        });
        let finder = Finder::new(&case.timelines[site.repo]);
        let mut is_included = false;
        for (line, spelled) in site.code.includes().filter(|_| is_plain) {
            is_included |= Some(line) < site.line
                && site.code.conditions(line).is_empty()
                && finder.resolve(&site.path, spelled)?.as_deref() == Some(edit.path);
        }
        if is_plain && (is_included || is_generated || name.owner.is_some() && case.sees(&edit)?) {
            return Ok(Some(stale(format!(
                "`{}` does declare `{}`",
                edit.path, name.text
            ))));
        }
    }
    Ok(None)
}

fn system_header_is_gone(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let (Some(missing), Some(site)) = (&case.complaint.file, &case.site) else {
        return Ok(None);
    };
    let is_ours = |it: &Finding| it.side == Side::Definition && it.weight >= Weight::Likely;
    if !site.statement().contains(&format!("<{missing}>")) || hearing.findings.iter().any(is_ours) {
        return Ok(None);
    }
    let is_let_in =
        |it: &Finding| it.kind == EvidenceKind::Condition && it.weight >= Weight::Likely;
    let was_included = || -> Result<bool> {
        for code in case.old_files_with(missing, |it| Language::of(it) == Language::C) {
            let code = code?;
            let mut includes = code.includes();
            if includes.any(|(line, it)| it == missing && code.conditions(line).is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let is_in_tree = Finder::new(&case.timelines[site.repo])
        .resolve(&site.path, missing)?
        .is_some();
    let why = if !missing.contains(['.', '/']) && !is_in_tree {
        "is named like a standard C++ header"
    } else if site.is_old() && !hearing.findings.iter().any(is_let_in)
        || !is_in_tree && was_included()?
    {
        "was already included in the last good build, and no commit removed it"
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "`<{missing}>` {why}, so the worker may lack it."
    )))
}

fn file_is_there(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let Some(missing) = &case.complaint.file else {
        return Ok(None);
    };
    let mut found = None;
    if paths::is_absolute(missing) {
        let clue = Clue {
            path: missing,
            ..Clue::default()
        };
        let file = locate(case.timelines, &clue)?.filter(|it| it.route == Route::Direct);
        // A file at the root could be a namesake of any other.
        found = file.map(|it| it.path).filter(|path| path.contains('/'));
    } else if let Some(site) = case
        .site
        .as_ref()
        .filter(|site| site.route == Route::Direct)
    {
        // Only these are looked for beside the file that names them.
        let is_local = site.statement().contains(&format!("\"{missing}\""))
            || paths::name(&site.path) == "CMakeLists.txt";
        let path = paths::join(paths::directory(&site.path), missing);
        if is_local && case.timelines[site.repo].at_bad(&path)?.is_some() {
            found = Some(path);
        }
    }
    Ok(found.map(|path| stale(format!("The tree has the missing `{path}`"))))
}

/// A build directory remembers the headers and the globbed sources of the last build.
fn file_is_not_asked_for(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let Some(name) = case.complaint.listed_path().map(paths::name) else {
        return Ok(None);
    };
    if case.places().any(|it| it.code.holds(paths::stem(name))) {
        return Ok(None);
    }
    let mut is_forgotten = case.site.is_none() && is_header(name);
    for edit in case
        .build_edits(name)?
        .into_iter()
        .chain(case.source_edits(name)?)
    {
        if case.at_bad(&edit)?.is_some_and(|code| code.holds(name)) {
            return Ok(None);
        }
        is_forgotten |= edit.old.holds(name) && (case.site.is_none() || case.names(&edit));
    }
    Ok(is_forgotten.then(|| stale(format!("I found nothing that still asks for `{name}`"))))
}
