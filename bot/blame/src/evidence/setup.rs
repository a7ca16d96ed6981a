//! Changes to how the code is built: workflows, toolchains, containers, pins and submodules.
//!
//! git does not show which of these a builder uses, so one makes a likely cause only when the
//! error points to the dependency that it changed.

use super::{Finding, Side, Weight};
use crate::{
    EvidenceKind as Kind,
    case::{Case, Edit, Place},
    code::{Language, has_word, words},
    complaint::{Fault, is_about_the_dialect},
    paths,
    setup::Setup,
    timeline::Result,
};

/// Directories whose children are named after other projects.
#[rustfmt::skip]
const VENDORS: [&str; 9] = [
    "node_modules", "_deps", "third_party", "third-party", "thirdparty", "vendor", "external", "subprojects", "include",
];
/// Parts of an import's path that name no dependency.
#[rustfmt::skip]
const COMMON: [&str; 17] = [
    "use", "pub", "import", "from", "type", "static", "std", "core", "crate", "self", "super", "com",
    "org", "java", "util", "github", "src",
];
/// Words of a workflow or a container file that choose a tool or an option.
#[rustfmt::skip]
const TOOLS: [&str; 24] = [
    "gcc", "g++", "clang", "llvm", "msvc", "xcode", "cmake", "meson", "make", "cargo", "rust", "go-version",
    "jdk", "java", "node-version", "flags", "install", "image", "container", "runs-on", "from ", "version",
    "toolchain", " -d",
];

pub fn changed(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    if !case.error.class.is_build_breakage() {
        return Ok(());
    }
    let named = dependencies_named(case);
    // With a cause at hand, a change counts only if it could have made sound code fail.
    let is_open = findings.iter().all(|it| it.weight < Weight::Likely);
    let is_ours = |it: &Finding| it.side == Side::Definition && it.weight == Weight::Cause;
    if findings.iter().any(is_ours) {
        return Ok(());
    }
    let is_fickle = case.complaint.is_only_a_warning() || is_about_the_dialect(case.error);
    let wanted = |path: &str| Setup::of(path).is_some() || Language::of(path) == Language::CMake;
    for (commit, change) in case.changes(wanted) {
        let setup = Setup::of(&change.path);
        if matches!(setup, Some(Setup::Dependencies(Some(it))) if it != case.language()) {
            continue;
        }
        let Some(edit) = case.read(commit, change)? else {
            continue;
        };
        let lines = telling_lines(&edit, setup);
        let is_pin = matches!(setup, None | Some(Setup::Dependencies(_)));
        let mut tie = None;
        for name in named.iter().filter(|_| is_pin) {
            if let Some(&line) = lines.iter().find(|&&it| is_about(&edit, it, name))
                && !is_own(case, name)?
            {
                tie = Some((line, name));
                break;
            }
        }
        let role = setup.unwrap_or(Setup::Dependencies(None)).role();
        let (weight, line, about) = match (tie, lines.first()) {
            (Some((line, name)), _) => (
                Weight::Likely,
                line,
                format!(", and the error is about `{name}`"),
            ),
            (None, Some(&line)) if is_open || is_fickle && !is_pin => {
                (Weight::Support, line, String::new())
            }
            _ => continue,
        };
        let text = format!(
            "It wrote {}, in a file that {role}{about}.",
            edit.cite(line)
        );
        findings.push(Side::Definition.finding(commit, Kind::BuildSetup, weight, text));
    }
    submodules(case, &named, is_open, findings)
}

fn submodules(
    case: &Case,
    named: &[String],
    is_open: bool,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let frames = case.error.frames.iter().map(|it| &it.file);
    let files = case.error.file.iter().chain(frames);
    let files: Vec<String> = files
        .map(|it| format!("/{}", paths::join("", it)))
        .collect();
    for (commit, step) in case.commits() {
        let timeline = &case.timelines[commit.repo];
        let history = timeline.range.history;
        if timeline.at_bad(".gitmodules")?.is_none() {
            continue;
        }
        for path in history.moved_submodules(timeline.parent(commit.step), &step.sha)? {
            let is_named = files.iter().any(|it| it.contains(&format!("/{path}/")))
                || named
                    .iter()
                    .any(|it| has_word(&plain(paths::name(&path)), &plain(it)));
            if is_named || is_open {
                let about = if is_named {
                    ", which the error points to"
                } else {
                    ""
                };
                let text = format!("It moved the submodule `{path}`{about}.");
                let weight = Weight::likely_if(is_named);
                findings.push(Side::Definition.finding(commit, Kind::BuildSetup, weight, text));
            }
        }
    }
    Ok(())
}

/// The new lines of an edit that could change the outcome of a build.
fn telling_lines(edit: &Edit, setup: Option<Setup>) -> Vec<usize> {
    let diff = edit.diff();
    let is_telling = |line: &usize| {
        let text = edit.new.line(*line).to_ascii_lowercase();
        match setup {
            None => text.contains("git_tag") || text.contains("url_hash") || has_word(&text, "url"),
            Some(Setup::Workflow | Setup::Container) => TOOLS.iter().any(|it| text.contains(it)),
            Some(_) => !describes_the_project(edit, *line),
        }
    };
    // A dependency that is only added leaves the others as they were.
    let is_pin = matches!(setup, None | Some(Setup::Dependencies(_)));
    let hunks = diff.hunks.iter().filter(|it| !is_pin || !it.old.is_empty());
    hunks
        .flat_map(|it| it.new.clone())
        .filter(is_telling)
        .collect()
}

/// Whether a manifest's line gives the project's own name, version or the like.
fn describes_the_project(edit: &Edit, line: usize) -> bool {
    #[rustfmt::skip]
    const KEYS: [&str; 12] = [
        "name", "version", "description", "author", "authors", "license", "readme", "keywords",
        "categories", "repository", "homepage", "documentation",
    ];
    let code = &edit.new;
    let is_key = words(code.line(line))
        .next()
        .is_some_and(|it| KEYS.contains(&it));
    let mut above = (0..line).rev().map(|it| code.line(it).trim());
    is_key
        && match paths::name(edit.path) {
            "Cargo.toml" => above
                .find(|it| it.starts_with('['))
                .is_some_and(|it| it.ends_with("package]")),
            "package.json" => code.block_around(line).is_some_and(|it| it.start == 0),
            _ => false,
        }
}

/// Whether a changed line pins this dependency. Its name may be above it, or be the file's.
fn is_about(edit: &Edit, line: usize, name: &str) -> bool {
    let own = edit.new.line(line);
    let keys = [
        "version", "git_tag", "url", "rev", "revision", "tag", "commit",
    ];
    let is_bare = words(&own.to_ascii_lowercase())
        .next()
        .is_some_and(|it| keys.contains(&it));
    let start = match edit.new.language {
        Language::CMake => edit.new.statement(line).start,
        _ => line.saturating_sub(usize::from(is_bare)),
    };
    let name = plain(name);
    has_word(&plain(edit.new.lines(start..line + 1)), &name)
        || edit.new.line_count() == 1 && has_word(&plain(edit.path), &name)
}

/// Projects spell one name with either case, and with `-` or `_`.
fn plain(text: &str) -> String {
    text.to_ascii_lowercase().replace('_', "-")
}

/// The other projects that the error may be about.
fn dependencies_named(case: &Case) -> Vec<String> {
    let complaint = &case.complaint;
    if matches!(complaint.fault, Fault::Syntax | Fault::Unused) {
        return Vec::new();
    }
    let mut names: Vec<&str> = Vec::new();
    let is_foreign = |file: &&String| case.places().all(|it| !paths::same_file(&it.path, file));
    let frames = case.error.frames.iter().map(|it| &it.file);
    for file in case.error.file.iter().chain(frames).filter(is_foreign) {
        for pair in paths::components(paths::directory(file)).windows(2) {
            let versioned = pair[1]
                .rsplit_once(['-', '@'])
                .filter(|(_, it)| it.contains('.'));
            names.extend(versioned.map(|(name, _)| name));
            names.extend(
                VENDORS
                    .contains(&pair[0])
                    .then(|| pair[1].trim_end_matches("-src")),
            );
        }
    }
    let missing = complaint.file.iter();
    names.extend(missing.filter_map(|it| it.split('/').find(|it| !it.contains('.'))));
    match case
        .site
        .as_ref()
        .filter(|it| it.code.language.has_modules())
    {
        Some(site) => names.extend(packages_named(case, site)),
        None => names.extend(complaint.names.iter().filter_map(|it| it.owner.as_deref())),
    }
    names.retain(|it| it.len() > 2 && !COMMON.contains(it));
    names.into_iter().map(str::to_owned).collect()
}

/// The packages that the error's names are imported from, in the languages with modules.
fn packages_named<'a>(case: &'a Case, site: &'a Place) -> Vec<&'a str> {
    let (complaint, code) = (&case.complaint, &site.code);
    let owners = complaint.names.iter().filter_map(|it| it.owner.as_deref());
    let names = complaint.names.iter().map(|it| it.text.as_str());
    let mut packages = Vec::new();
    // Rust and Go name a package where they use it, and a type's name says nothing of its package.
    if matches!(code.language, Language::Rust | Language::Go) && !complaint.is_about_a_member {
        packages.extend(owners.clone());
        let module = complaint.module.iter();
        packages.extend(module.filter_map(|it| it.split('/').find(|it| !it.contains('.'))));
    }
    for name in names.chain(owners) {
        let statements = code
            .lines_with(name)
            .into_iter()
            .map(|it| code.statement_text(it));
        for import in statements.filter(|it| matches!(words(it).next(), Some("use" | "import"))) {
            match code.language {
                Language::Rust => packages.extend(words(import).nth(1)),
                Language::TypeScript => {
                    let spelled = import.split(['"', '\'']).nth(1);
                    let foreign =
                        spelled.filter(|it| !it.starts_with('.') && !it.starts_with("@/"));
                    let parts = |it: &'a str| it.split('/').nth(usize::from(it.starts_with('@')));
                    packages.extend(foreign.and_then(parts));
                }
                _ if has_word(import, "java") => {}
                _ => packages.extend(words(import).filter(|it| *it != name)),
            }
        }
    }
    packages
}

/// Whether the project has a module or a package of this name, which is then no dependency.
fn is_own(case: &Case, name: &str) -> Result<bool> {
    let Some(site) = case
        .site
        .as_ref()
        .filter(|it| it.code.language.has_modules())
    else {
        return Ok(false);
    };
    let name = plain(name);
    let has_it = |path: &str| {
        let mut parts = path.split('/');
        case.may_declare(path)
            && !parts.clone().any(|it| VENDORS.contains(&it))
            && parts.any(|it| plain(paths::stem(it)) == name)
    };
    let range = case.timelines[site.repo].range;
    Ok(!range.history.find(&range.bad, &has_it)?.is_empty())
}
