//! Finds the file that holds a test.

use std::cmp::Reverse;

use super::{is_test, vocabulary::Words};
use crate::{
    BuildError, FailedTest, TestRunner,
    code::{self, Language, has_word},
    paths,
    timeline::{Result, Timeline},
};

/// How many files are opened to find one test.
const MOST_OPENED: usize = 40;
const LIT_CONFIGS: [&str; 4] = [
    "lit.cfg.py",
    "lit.cfg",
    "lit.common.cfg.py",
    "lit.common.cfg",
];

pub struct Source {
    pub repo: usize,
    pub path: String,
    /// As the red build had it.
    pub text: String,
    /// The name that declares the test, in a file that may hold many.
    pub case: Option<String>,
    /// The line at which it failed, if that is in this file.
    pub line: Option<u32>,
    /// Whether another file could be meant just as well.
    pub is_guess: bool,
}

impl Source {
    fn read(timelines: &[Timeline], (repo, path): File, is_guess: bool) -> Result<Self> {
        let timeline = &timelines[repo];
        Ok(Self {
            text: timeline
                .text(&path, timeline.at_bad(&path)?)?
                .unwrap_or_default(),
            repo,
            path,
            case: None,
            line: None,
            is_guess,
        })
    }

    pub fn failing_line(&self) -> Option<&str> {
        let line = self.text.lines().nth(self.line?.checked_sub(1)? as usize)?;
        Some(line.trim()).filter(|it| !it.is_empty())
    }
}

/// A repository's index, and a path in it.
type File = (usize, String);

pub fn find(timelines: &[Timeline], test: &FailedTest) -> Result<Option<Source>> {
    let logged = paths::components(test.file.as_deref().unwrap_or("")).join("/");
    let mut source = match test.run.runner {
        TestRunner::Lit => {
            let (suite, path) = test.name.split_once(" :: ").unwrap_or(("", &test.name));
            if paths::extension(path).is_empty() {
                by_declaration(timelines, test, &logged)?
            } else {
                by_path(timelines, path, suite, &logged)?
            }
        }
        TestRunner::Pytest => {
            let (path, item) = test.name.split_once("::").unwrap_or((&test.name, ""));
            let item = item.split('[').next().unwrap_or(item);
            let case = code::words(item).next_back().map(str::to_owned);
            by_path(timelines, path, "", &logged)?.map(|it| Source { case, ..it })
        }
        _ => by_declaration(timelines, test, &logged)?,
    };
    if let Some(source) = &mut source {
        source.line = test
            .line
            .filter(|_| paths::name(&logged) == paths::name(&source.path));
    }
    Ok(source)
}

/// The source that a compiler was given when it crashed.
pub fn compiled(timelines: &[Timeline], error: &BuildError) -> Result<Option<Source>> {
    match error.target.as_deref().and_then(paths::source_of_object) {
        Some(path) => by_path(timelines, &path, "", ""),
        None => Ok(None),
    }
}

fn files(timelines: &[Timeline], wanted: &dyn Fn(&str) -> bool) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for (repo, timeline) in timelines.iter().enumerate() {
        let found = timeline.range.history.find(&timeline.range.bad, wanted)?;
        files.extend(found.into_iter().map(|path| (repo, path)));
    }
    Ok(files)
}

/// The file whose path ends in `tail`. lit gives a path from its suite's root, so among namesakes
/// the one wins whose configuration gives the suite that name.
fn by_path(
    timelines: &[Timeline],
    tail: &str,
    suite: &str,
    logged: &str,
) -> Result<Option<Source>> {
    let ends_in = |path: &str, tail: &str| {
        (path.strip_suffix(tail)).is_some_and(|root| root.is_empty() || root.ends_with('/'))
    };
    let mut found = files(timelines, &|path| ends_in(path, tail))?;
    // A build may generate `x.test` to run the program that it makes of `x.c`.
    if let Some(stem) = tail.strip_suffix(".test").filter(|_| found.is_empty()) {
        found = files(timelines, &|path| {
            path.rsplit_once('.').is_some_and(|it| ends_in(it.0, stem))
                && Language::of(path).is_source()
        })?;
    }
    let is_cut = found.len() > MOST_OPENED;
    found.sort_by_key(|(_, path)| Reverse(paths::shared_suffix(path, logged)));
    let mut ranked = Vec::new();
    for (repo, path) in found.into_iter().take(MOST_OPENED) {
        let fit = suite_fit(&timelines[repo], &path, suite)?;
        let in_log = paths::shared_suffix(&path, logged);
        let is_changed = timelines[repo].changed_paths().any(|it| it == path);
        ranked.push(((in_log, fit), is_changed, (repo, path)));
    }
    ranked.sort_by_key(|(fit, is_changed, (_, path))| (Reverse((*fit, *is_changed)), path.len()));
    let is_guess = match &ranked[..] {
        [((_, Fit::OtherSuite), ..), ..] => true,
        [first, second, ..] => is_cut || first.0 == second.0,
        _ => false,
    };
    let best = ranked.into_iter().next();
    best.map(|(.., file)| Source::read(timelines, file, is_guess))
        .transpose()
}

/// What the nearest of lit's configurations above a file says of a suite's name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    OtherSuite,
    Unknown,
    /// It has this many of the name's first letters. A build may add the platform's name.
    Named(usize),
}

fn suite_fit(timeline: &Timeline, path: &str, suite: &str) -> Result<Fit> {
    for directory in paths::ancestors(path).filter(|_| !suite.is_empty()) {
        for name in LIT_CONFIGS {
            let config = paths::join(directory, name);
            let text = timeline
                .text(&config, timeline.at_bad(&config)?)?
                .unwrap_or_default();
            let settings = text
                .lines()
                .filter(|it| it.trim_start().starts_with("config.name"));
            let names = settings.filter_map(|it| it.split(['"', '\'', '%', '{']).nth(1));
            let fits =
                names
                    .filter(|it| !it.is_empty())
                    .map(|name| match suite.starts_with(name) {
                        true => Fit::Named(name.len()),
                        false => Fit::OtherSuite,
                    });
            if let Some(fit) = fits.max() {
                return Ok(fit);
            }
        }
    }
    Ok(Fit::Unknown)
}

/// The file that declares a test which is named by no path. The log's own file is tried first, and
/// then the files whose paths are most like the name.
fn by_declaration(
    timelines: &[Timeline],
    test: &FailedTest,
    logged: &str,
) -> Result<Option<Source>> {
    let (language, group, case) = declaration(test);
    let is_logged = |path: &str| paths::name(path) == paths::name(logged);
    let found = files(timelines, &|path| {
        is_logged(path)
            || (language == Language::Rust || is_test(path)) && Language::of(path) == language
    })?;
    let name = Words::of(&test.name);
    let mut ranked = Vec::from_iter(found.into_iter().map(|(repo, path)| {
        let is_changed = timelines[repo].changed_paths().any(|it| it == path);
        let shared = name.count_in(&Words::of(&path));
        let fit = (
            paths::shared_suffix(&path, logged),
            shared + usize::from(is_changed),
        );
        (Reverse(fit), (repo, path))
    }));
    ranked.sort();
    let mut holders = Vec::new();
    for (_, file) in ranked.iter().take(MOST_OPENED) {
        let source = Source::read(timelines, file.clone(), false)?;
        if has_word(&source.text, case) && group.is_none_or(|it| has_word(&source.text, it)) {
            let is_certain = is_logged(&source.path);
            holders.push(source);
            if is_certain || holders.len() == 2 {
                break;
            }
        }
    }
    let is_guess = holders.len() > 1;
    if let Some(source) = holders.into_iter().next() {
        let case = Some(case.to_owned());
        return Ok(Some(Source {
            case,
            is_guess,
            ..source
        }));
    }
    // CTest's names are given in a build file, and often after the program's source.
    let mut files = ranked.into_iter().map(|(_, file)| file);
    let named = files.find(|(_, path)| is_logged(path) || paths::stem(path) == test.name);
    named
        .map(|file| Source::read(timelines, file, true))
        .transpose()
}

/// The language of a test, and the names of its fixture and its case as its source spells them.
fn declaration(test: &FailedTest) -> (Language, Option<&str>, &str) {
    let last = test.name.rsplit(' ').next().unwrap_or(&test.name);
    match test.run.runner {
        TestRunner::Go => (Language::Go, None, last.split('/').next().unwrap_or(last)),
        TestRunner::Cargo | TestRunner::Nextest => (
            Language::Rust,
            None,
            last.rsplit("::").next().unwrap_or(last),
        ),
        TestRunner::Catch2 => (Language::C, None, &test.name),
        TestRunner::Ctest if !test.name.contains('.') => (Language::C, None, &test.name),
        _ => {
            // gtest numbers the parameters and the types that it runs a case with.
            let mut parts = last
                .rsplit(['/', '.'])
                .filter(|it| it.parse::<u32>().is_err());
            let case = parts.next().unwrap_or(last);
            (Language::C, parts.next(), case)
        }
    }
}
