//! Imports go only downward. This reads the `crate::` paths that each source file names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use regex::Regex;

/// Bottom up. A module may name those of its own layer and of the layers before it.
type Layers = &'static [&'static [&'static str]];

const CORE: Layers = &[
    &["model", "policy", "text"],
    &["record"],
    &["world"],
    &["incident"],
    &["revert"],
    &["landing"],
    &["view"],
    &["decide", "command"],
];

/// The engine is below the adapters, so that it can reach them only through the ports.
const SERVICE: Layers = &[
    &["build_log", "failure", "hang", "plain_http"],
    &["config"],
    &["ports"],
    &["store"],
    &["sources"],
    &["engine"],
    &["git", "github"],
    &["ci"],
    &["web"],
    &["chat"],
    &["service"],
    &["cli"],
];

fn rust_files(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().unwrap().map(|it| it.unwrap().path());
    let files = entries.flat_map(|it| {
        if it.is_dir() {
            rust_files(&it)
        } else {
            vec![it]
        }
    });
    files
        .filter(|it| it.extension().is_some_and(|it| it == "rs"))
        .collect()
}

/// The first name of each path after `root`, as `a`, `d` and `e` in `root::{a::{b, c}, d}` and `root::e::f`.
fn names_after(root: &str, source: &str) -> Vec<String> {
    let code = Regex::new(r"(?m)^\s*//.*").unwrap().replace_all(source, "");
    let token = Regex::new(r"\w+|[{},]").unwrap();
    let mut names = Vec::new();
    for found in Regex::new(&format!(r"\b{root}::"))
        .unwrap()
        .find_iter(&code)
    {
        let (mut depth, mut is_first) = (0, true);
        for token in token.find_iter(&code[found.end()..]) {
            match token.as_str() {
                "{" => depth += 1,
                "}" => depth -= 1,
                "," => is_first = depth == 1,
                name if std::mem::take(&mut is_first) => names.push(name.to_owned()),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    names
}

/// Each use of a module by one that is below it, in the crate at `bot/NAME`.
fn upward_imports(name: &str, layers: Layers) -> Vec<String> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{name}/src"));
    let mut ranks = BTreeMap::new();
    let lib = std::fs::read_to_string(src.join("lib.rs")).unwrap();
    let exports: Vec<&str> = lib.split("\npub use ").skip(1).collect();
    for (rank, module) in
        (layers.iter().enumerate()).flat_map(|(rank, it)| it.iter().map(move |it| (rank, *it)))
    {
        // What the crate's root exports again is of the layer that it comes from.
        let exported = exports.iter().flat_map(|it| names_after(module, it));
        ranks.extend(exported.chain([module.to_owned()]).map(|it| (it, rank)));
    }
    let rank_of = |name: &str| {
        *ranks
            .get(name)
            .unwrap_or_else(|| panic!("`{name}` is in no layer"))
    };
    let mut upward = Vec::new();
    for file in rust_files(&src) {
        let path = file.strip_prefix(&src).unwrap();
        let module = path
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let named = names_after("crate", &std::fs::read_to_string(&file).unwrap());
        let above = named.iter().filter(|it| rank_of(it) > rank_of(module));
        upward.extend(above.map(|it| format!("{} uses {it}", path.display())));
    }
    upward
}

#[test]
fn the_service_imports_only_downward() {
    assert_eq!(upward_imports("landbot", SERVICE), [""; 0]);
}

#[test]
fn the_core_imports_only_downward() {
    assert_eq!(upward_imports("core", CORE), [""; 0]);
}

#[test]
fn every_form_of_path_is_read() {
    let source =
        "use crate::{a::{b, c}, D,\n e::f};\n/// [`crate::g`]\nfn h() { crate::i::j(k, l) }";
    assert_eq!(names_after("crate", source), ["a", "D", "e", "i"]);
}
