//! What a failed command was for, as far as the name of its target tells.

use super::model::{BuildError, Class};
use super::text::{base_name, ends_with_any};

/// Whether `target` is the object of a file that the error names.
pub fn is_source_of(error: &BuildError, target: &str) -> bool {
    let Some((stem, "o" | "obj")) = base_name(target).rsplit_once('.') else {
        return false;
    };
    let mut files = error
        .file
        .iter()
        .chain(error.frames.iter().map(|frame| &frame.file));
    error.class == Class::Compile && files.any(|file| base_name(file) == stem)
}

pub fn is_compiled(target: &str) -> bool {
    ends_with_any(
        target,
        &[
            ".o", ".obj", ".lo", ".bc", ".pch", ".gch", ".pcm", ".mod", ".inc",
        ],
    )
}

/// The words of a target that names a task, such as `check-kit` or `:app:lintDebug`, not a file.
fn task_words(target: &str) -> Vec<String> {
    let name = base_name(target).trim_end_matches(".util");
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars().filter(|_| !name.contains('.')) {
        if c.is_ascii_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = c.is_ascii_lowercase();
        spaced.push(c.to_ascii_lowercase());
    }
    let words = spaced.split([' ', '-', '_', ':']);
    words.map(str::to_owned).collect()
}

fn has_word(target: &str, wanted: &[&str]) -> bool {
    let words = task_words(target);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    // `compileTestJava` and `buildCMakeDebug` are the build, whatever else they are called.
    has(wanted) && !has(&["compile", "compiler", "build"])
}

/// Whether the command ran tests. `jug_test` is rather a program that was being linked.
pub fn is_test(target: &str) -> bool {
    let name = base_name(target);
    let is_task = target.contains(':') && !target.contains(['/', '\\']);
    matches!(
        name,
        "check" | "test" | "tests" | "test.util" | "RUN_TESTS" | "test-suite.log"
    ) || name.starts_with("check-") && !name.contains('.') && !is_inspection(target)
        || is_task && has_word(target, &["test", "surefire", "failsafe"])
}

/// Whether the command ran a linter or a documentation tool, which may hold a compiler's front end
/// but not the build's flags and generated files.
pub fn is_inspection(target: &str) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "lint", "tidy", "format", "cppcheck", "iwyu", "analyze", "checkstyle", "spotless", "clippy",
        "vet", "doc", "docs", "doxygen", "javadoc",
    ];
    has_word(target, WORDS)
}
