//! The files that say how the code is built, and with what, apart from its build files.

use crate::{code::Language, paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    /// What a CI system runs.
    Workflow,
    /// Which compiler runs, and with which options.
    Toolchain,
    Container,
    /// Which versions of other projects are used, by code in this language or else by any.
    Dependencies(Option<Language>),
}

#[rustfmt::skip]
const WORKFLOWS: [&str; 8] = [
    ".gitlab-ci.yml", ".travis.yml", ".cirrus.yml", "appveyor.yml", ".appveyor.yml",
    "azure-pipelines.yml", "Jenkinsfile", "CMakePresets.json",
];
const WORKFLOW_DIRECTORIES: [&str; 6] = [
    ".github/workflows/",
    ".github/actions/",
    ".circleci/",
    ".buildkite/",
    ".ci/",
    "ci/",
];
#[rustfmt::skip]
const TOOLCHAINS: [&str; 12] = [
    "rust-toolchain", "rust-toolchain.toml", ".tool-versions", "mise.toml", ".nvmrc", ".node-version",
    ".go-version", ".java-version", ".sdkmanrc", ".bazelversion", ".bazelrc", "gradle-wrapper.properties",
];
#[rustfmt::skip]
const DEPENDENCIES: [(Option<Language>, &[&str]); 5] = [
    (Some(Language::Rust), &["Cargo.toml", "Cargo.lock"]),
    (Some(Language::Go), &["go.mod", "go.sum", "go.work"]),
    (Some(Language::TypeScript), &["package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml"]),
    (Some(Language::Java), &[
        "pom.xml", "build.gradle", "build.gradle.kts", "gradle.properties", "gradle.lockfile", "libs.versions.toml",
    ]),
    (None, &[
        "conanfile.txt", "conanfile.py", "vcpkg.json", "MODULE.bazel", "WORKSPACE", "DEPS", ".gitmodules",
        "requirements.txt", "environment.yml", "pixi.toml",
    ]),
];
/// Words in the names of files that a project has made up to pin a version in.
const PINS: [&str; 9] = [
    "version",
    "versions",
    "hash",
    "commit",
    "revision",
    "pin",
    "pins",
    "deps",
    "dependencies",
];

impl Setup {
    pub fn of(path: &str) -> Option<Self> {
        let (name, extension) = (paths::name(path), paths::extension(path));
        let is_script = matches!(extension, "yml" | "yaml" | "sh" | "ps1" | "bat");
        let is_toolchain = TOOLCHAINS.contains(&name)
            || name.starts_with("tsconfig") && extension == "json"
            || path.ends_with(".cargo/config.toml")
            || extension == "cmake" && path.to_ascii_lowercase().contains("toolchain");
        let is_container = matches!(paths::stem(path), "Dockerfile" | "Containerfile")
            || matches!(extension, "Dockerfile" | "dockerfile" | "nix")
            || name == "devcontainer.json";
        if is_toolchain {
            Some(Self::Toolchain)
        } else if is_container {
            Some(Self::Container)
        } else if let Some((language, _)) = DEPENDENCIES.iter().find(|it| it.1.contains(&name)) {
            Some(Self::Dependencies(*language))
        } else if WORKFLOWS.contains(&name)
            || is_script && WORKFLOW_DIRECTORIES.iter().any(|it| path.starts_with(it))
        {
            Some(Self::Workflow)
        } else {
            (matches!(extension, "lock" | "wrap") || is_pin(path))
                .then_some(Self::Dependencies(None))
        }
    }

    /// What such a file is, for people to read.
    pub fn role(self) -> &'static str {
        match self {
            Self::Workflow => "says how the code is built",
            Self::Toolchain => "chooses the toolchain or its options",
            Self::Container => "makes the build's environment",
            Self::Dependencies(_) => "pins what the code is built against",
        }
    }
}

/// A `VERSION` at the root is the project's own.
fn is_pin(path: &str) -> bool {
    let is_data = matches!(
        paths::extension(path),
        "" | "txt" | "json" | "toml" | "yml" | "yaml" | "env" | "version" | "commit" | "hash"
    );
    let is_aside = |part: &str| part.starts_with("test") || part.starts_with("doc");
    if !is_data || path.split('/').any(is_aside) {
        return false;
    }
    let name = paths::name(path).to_ascii_lowercase();
    let is_own = !path.contains('/') && paths::stem(&name) == "version";
    !is_own && name.split(['.', '-', '_']).any(|it| PINS.contains(&it))
}
