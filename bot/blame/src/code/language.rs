//! Tells from a file's name what it is written in.

use crate::{paths, setup::Setup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// C and whatever shares its comments and braces, TableGen and yacc included.
    C,
    Rust,
    Go,
    /// With JavaScript.
    TypeScript,
    Java,
    CMake,
    /// Make, Bazel, GN and Meson.
    OtherBuild,
    /// Workflows, lock files and the like, which have comments and no other known form.
    Settings,
    Other,
}

const SOURCES: [&str; 13] = [
    "c", "cc", "cpp", "cxx", "c++", "cppm", "m", "mm", "cu", "hip", "cl", "y", "l",
];
const HEADERS: [&str; 14] = [
    "h", "hh", "hpp", "hxx", "h++", "cuh", "inc", "inl", "ipp", "tcc", "tpp", "def", "td", "proto",
];
const BUILD_NAMES: [&str; 4] = ["Makefile", "GNUmakefile", "BUILD", "meson"];
const BUILD_EXTENSIONS: [&str; 6] = ["mk", "am", "bzl", "bazel", "gn", "gni"];

impl Language {
    pub fn of(path: &str) -> Self {
        let extension = paths::extension(path);
        match extension {
            "rs" => return Self::Rust,
            "go" => return Self::Go,
            "ts" | "tsx" | "mts" | "cts" | "js" | "jsx" | "mjs" => return Self::TypeScript,
            "java" => return Self::Java,
            _ => {}
        }
        if SOURCES.iter().any(|it| it.eq_ignore_ascii_case(extension)) || is_header(path) {
            Self::C
        } else if extension == "cmake" || paths::name(path) == "CMakeLists.txt" {
            Self::CMake
        } else if BUILD_EXTENSIONS.contains(&extension) || BUILD_NAMES.contains(&paths::stem(path))
        {
            Self::OtherBuild
        } else if Setup::of(path).is_some() {
            Self::Settings
        } else {
            Self::Other
        }
    }

    /// Whether names are followed in it.
    pub fn is_source(self) -> bool {
        self == Self::C || self.has_modules()
    }

    pub fn has_modules(self) -> bool {
        matches!(self, Self::Rust | Self::Go | Self::TypeScript | Self::Java)
    }

    pub fn is_build(self) -> bool {
        matches!(self, Self::CMake | Self::OtherBuild)
    }
}

/// Whether other files get declarations from this one, directly or through a generator.
pub fn is_header(path: &str) -> bool {
    let extension = paths::extension(paths::filled_in(path).unwrap_or(path));
    if extension.is_empty() {
        // C++ library headers, such as `include/vector`, have no extension.
        let in_lower_case = !paths::name(path).contains(|c: char| c.is_ascii_uppercase());
        let directory = paths::directory(path).to_ascii_lowercase();
        return in_lower_case && (directory.contains("include") || directory.contains("header"));
    }
    HEADERS.iter().any(|it| it.eq_ignore_ascii_case(extension))
}

/// Whether a file is compiled on its own, so that an error in it cannot follow from one in another such file.
pub fn is_translation_unit(path: &str) -> bool {
    Language::of(path) == Language::C && !is_header(path)
}
