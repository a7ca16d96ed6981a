//! Tells from a file's name what it is written in.

use crate::paths;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// C and whatever shares its comments and braces, TableGen and yacc included.
    C,
    CMake,
    /// Make, Bazel, GN and Meson.
    OtherBuild,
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
        let extension = paths::extension(path).to_ascii_lowercase();
        if SOURCES.contains(&extension.as_str()) || is_header(path) {
            Self::C
        } else if extension == "cmake" || paths::name(path) == "CMakeLists.txt" {
            Self::CMake
        } else if BUILD_EXTENSIONS.contains(&extension.as_str())
            || BUILD_NAMES.contains(&paths::stem(path))
        {
            Self::OtherBuild
        } else {
            Self::Other
        }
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
    HEADERS.contains(&extension.to_ascii_lowercase().as_str())
}
