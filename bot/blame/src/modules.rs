//! Which file can use which other's names, in the languages that have modules.
//!
//! No import is resolved exactly, since that takes the build's configuration. A file reaches a
//! module whose name it spells.

use crate::{
    code::{Code, Language},
    paths,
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

/// Whether a name that stands alone in `user` could mean one that `path` declares for `owner`.
pub fn is_found_bare(user: &str, path: &str, owner: Option<&str>) -> bool {
    match Language::of(user) {
        Language::Go => owner.is_none() && paths::directory(user) == paths::directory(path),
        Language::TypeScript => owner.is_none() && user == path,
        _ => true,
    }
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
