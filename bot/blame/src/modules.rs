//! Which file can use which other's names, in the languages that have modules.
//!
//! No import is resolved exactly, since that takes the build's configuration. A file reaches a
//! module whose name it spells.

use crate::{
    Sha,
    code::{Code, Language, has_word},
    paths,
    timeline::{Result, Timeline},
};

/// The name by which other files refer to the module or package that this file is or is in.
pub fn name_of(path: &str) -> Option<&str> {
    let directory = paths::directory(path);
    match (Language::of(path), paths::stem(path)) {
        (Language::Rust, "lib") => Some(paths::name(paths::directory(directory))),
        (Language::Rust, "mod") | (Language::TypeScript, "index") | (Language::Go, _) => {
            Some(paths::name(directory))
        }
        (Language::Rust | Language::TypeScript | Language::Java, stem) => Some(stem),
        _ => None,
    }
}

/// Whether the code at `user` can refer to the names of the file at `path`.
pub fn reaches(user: &str, code: &Code, path: &str) -> bool {
    let Some(name) = name_of(path).filter(|_| Language::of(path) == code.language) else {
        return false;
    };
    let is_beside = paths::directory(user) == paths::directory(path);
    let is_spelled = code.holds(name) || code.holds(&name.replace('-', "_"));
    match code.language {
        Language::Go | Language::Java => is_beside || is_spelled,
        Language::Rust => {
            let is_root = matches!(paths::stem(path), "lib" | "main" | "mod");
            let is_above = is_root && user.starts_with(paths::directory(path));
            is_spelled || is_above && (code.holds("crate") || code.holds("super"))
        }
        _ => is_spelled,
    }
}

/// Whether TypeScript at `user` imports a file that, in `commit`, exports again `name`, or else
/// any name, of the one at `path`.
pub fn is_passed_on(
    timeline: &Timeline,
    commit: &Sha,
    user: &str,
    code: &str,
    path: &str,
    name: Option<&str>,
) -> Result<bool> {
    if [user, path].map(Language::of) != [Language::TypeScript; 2] {
        return Ok(false);
    }
    let imports = strings(code).filter(|it| it.starts_with('.'));
    for spelled in imports.collect::<std::collections::BTreeSet<_>>() {
        let module = paths::join(paths::directory(user), spelled.trim_end_matches(".js"));
        for file in [format!("{module}.ts"), paths::join(&module, "index.ts")] {
            let blob = timeline.range.history.file(commit, &file)?;
            let Some(between) = timeline.code_if_here(&file, blob)? else {
                continue;
            };
            let statements = between
                .lines_with("from")
                .into_iter()
                .map(|it| between.statement_text(it));
            let mut exports = statements.filter(|it| it.starts_with("export"));
            let has_name = |it: &str| {
                name.is_none_or(|name| has_word(it, name) || it.starts_with("export * from"))
            };
            if exports.any(|it| has_name(it) && is_imported(&file, it, path)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether a name that stands alone in `user` could mean one that `path` declares for `owner`.
pub fn is_found_bare(user: &str, code: &Code, path: &str, owner: Option<&str>) -> bool {
    match Language::of(user) {
        Language::Go => owner.is_none() && paths::directory(user) == paths::directory(path),
        Language::TypeScript => owner.is_none() && user == path,
        Language::Rust => owner.is_none() && user == path || imports_all(code),
        _ => true,
    }
}

/// Whether the code takes or passes on all the names of some module, without spelling them.
pub fn imports_all(code: &Code) -> bool {
    let text = code.text();
    text.contains("::*") || text.contains("export *")
}

/// Whether other code cannot tell in which of two files a name is declared.
pub fn are_one(a: &str, b: &str) -> bool {
    let module = |path: &str| match (Language::of(path), paths::stem(path)) {
        (Language::Go, _) | (Language::Rust, "mod") | (Language::TypeScript, "index") => {
            paths::directory(path).to_owned()
        }
        (_, stem) => paths::join(paths::directory(path), stem),
    };
    Language::of(a) == Language::of(b) && module(a) == module(b)
}

/// Whether a string in the code at `user` names the module of `path`, as Go's and TypeScript's
/// imports do.
pub fn is_imported(user: &str, code: &str, path: &str) -> bool {
    strings(code).any(|spelled| is_meant(user, spelled, path))
}

/// The first string of each line.
fn strings(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter_map(|it| it.split(['"', '\'']).nth(1))
}

/// Whether the file is, or is part of, the module that `user` spells in this way.
pub fn is_meant(user: &str, spelled: &str, path: &str) -> bool {
    let directory = paths::directory(path);
    if Language::of(user) != Language::of(path) {
        return false;
    }
    match Language::of(path) {
        Language::Go => {
            !directory.is_empty() && format!("/{spelled}").ends_with(&format!("/{directory}"))
        }
        Language::Java => {
            format!("/{directory}").ends_with(&format!("/{}", spelled.replace('.', "/")))
        }
        Language::TypeScript => {
            let bare = |path: &str| {
                let stem = paths::join(paths::directory(path), paths::stem(path));
                stem.trim_end_matches("/index").to_owned()
            };
            match spelled.starts_with('.') {
                true => bare(&paths::join(paths::directory(user), spelled)) == bare(path),
                // The first part of an alias, such as `@/`, stands for some directory.
                false => spelled
                    .split_once('/')
                    .is_some_and(|(_, rest)| bare(path).ends_with(&format!("/{}", bare(rest)))),
            }
        }
        _ => name_of(path) == Some(spelled) && path.starts_with(paths::directory(user)),
    }
}
