//! Finds the policies: the compiled-in ones, and over them the operator's files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use landbot_core::{
    RepoName,
    policy::{FormatError, Policies, Policy},
    text::nearest,
};

use crate::{
    config::{Config, read_text},
    failure::bad_input,
};

const COMPILED_IN: [&str; 3] = [
    include_str!("../../../../policies/llvm-project.toml"),
    include_str!("../../../../policies/llvm-test-suite.toml"),
    include_str!("../../../../policies/llvm-zorg.toml"),
];

fn compiled_in_order() -> impl Iterator<Item = Policy> {
    COMPILED_IN
        .iter()
        .map(|text| Policy::parse(text).expect("a test checks the compiled-in policies"))
}

pub fn compiled_in_text(repo: &RepoName) -> Option<&'static str> {
    let position = compiled_in_order().position(|policy| policy.repo == *repo)?;
    Some(COMPILED_IN[position])
}

pub fn compiled_in() -> Policies {
    compiled_in_order()
        .map(|policy| (policy.repo.clone(), policy))
        .collect()
}

/// The repository that a bare number means when nothing else says.
pub fn default_repo(config: &Config) -> Result<RepoName> {
    if let Some(repo) = config
        .default_repo
        .as_ref()
        .or(config.repos.iter().flatten().next())
    {
        return Ok(repo.clone());
    }
    let first = read(config.policies.as_slice())?
        .into_values()
        .chain(compiled_in_order())
        .next();
    first
        .map(|policy| policy.repo)
        .ok_or_else(|| bad_input("no repository is known; write owner/repo#number"))
}

/// The files that `paths` name: each itself, or the TOML files directly in it.
pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = path
            .read_dir()
            .map_err(|error| bad_input(format!("cannot read {}: {error}", path.display())))?;
        let is_toml = |file: &PathBuf| {
            file.is_file()
                && file
                    .extension()
                    .is_some_and(|it| it.eq_ignore_ascii_case("toml"))
        };
        let mut found: Vec<PathBuf> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(is_toml)
            .collect();
        found.sort();
        files.extend(found);
    }
    Ok(files)
}

pub fn broken(file: &Path, error: &FormatError) -> anyhow::Error {
    bad_input(format!(
        "{}:{}: {}",
        file.display(),
        error.line,
        error.message
    ))
}

pub fn read(paths: &[PathBuf]) -> Result<Policies> {
    let mut policies = Policies::new();
    for file in files(paths)? {
        let policy = Policy::parse(&read_text(&file)?).map_err(|error| broken(&file, &error))?;
        if let Some(earlier) = policies.insert(policy.repo.clone(), policy) {
            return Err(bad_input(format!(
                "{}: another file has the policy of {} already; keep one",
                file.display(),
                earlier.repo
            )));
        }
    }
    Ok(policies)
}

/// The policies in force. With no configuration that is all the compiled-in ones. An operator
/// gets only the repositories that they name or give a file.
pub fn load(config: &Config) -> Result<Policies> {
    let own = read(config.policies.as_slice())?;
    let Some(repos) = &config.repos else {
        return Ok(if config.policies.is_some() {
            own
        } else {
            compiled_in()
        });
    };
    let mut known = compiled_in();
    known.extend(own);
    let policy_of = |repo: &RepoName| {
        known
            .get(repo)
            .cloned()
            .unwrap_or_else(|| Policy::plain(repo))
    };
    Ok(repos
        .iter()
        .map(|repo| (repo.clone(), policy_of(repo)))
        .collect())
}

/// The same for a service that is running, whose configuration file may have been given more repositories.
pub fn load_again(config: &Config) -> Result<Policies> {
    match &config.file {
        Some(file) => load(&Config::load(Some(file))?),
        None => load(config),
    }
}

/// What is wrong between `policy` and the others, though it is right by itself.
pub fn warnings(policy: &Policy, all: &Policies) -> Vec<String> {
    let used = policy
        .builders
        .iter()
        .flat_map(|group| &group.uses)
        .map(|uses| &uses.repo);
    let unknown: BTreeSet<&RepoName> = used.filter(|repo| !all.contains_key(repo)).collect();
    let unknown = unknown.into_iter().map(|repo| {
        format!("its builders use {repo}, which has no policy, so no culprit can be named on them")
    });
    let groups = || all.values().flat_map(|home| &home.builders);
    let names: Vec<String> = groups()
        .flat_map(|group| group.names.patterns().to_vec())
        .collect();
    let unwatched = policy
        .soaks()
        .flat_map(|soak| soak.builders.unmatched(&names))
        .filter(|pattern| !groups().any(|group| group.names.matches(pattern)));
    let unwatched = unwatched.map(|pattern| {
        format!("a soak names `{pattern}`, which is in no [[builders]] group, so it cannot pass")
    });
    let ordered = policy
        .order
        .iter()
        .flat_map(|rule| rule.after.iter().chain(&rule.before))
        .filter(|repo| !all.contains_key(repo));
    let ordered = ordered.map(|repo| {
        let meant = nearest(repo.as_str(), all.keys().map(RepoName::as_str))
            .map(|meant| format!("; did you mean {meant}?"));
        format!(
            "an order rule names {repo}, which has no policy{}",
            meant.unwrap_or_default()
        )
    });
    unknown
        .chain(unwatched)
        .chain(ordered)
        .map(|warning| format!("{}: {warning}", policy.repo))
        .collect()
}
