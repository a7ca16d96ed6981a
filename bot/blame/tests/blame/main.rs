//! Plays the scenarios in `scenarios/`: a history and a log in, a verdict out.
//!
//! `== Title` starts a scenario, and these directives make it up:
//!
//! | Directive | Meaning |
//! |---|---|
//! | `@repo NAME` | starts another repository; the first is `app` |
//! | `@commit TITLE` | starts a commit; files before the first are the good build's |
//! | `@file PATH` | writes the lines that follow |
//! | `@edit PATH: OLD => NEW` | replaces text once; `\n` is a line break |
//! | `@delete PATH`, `@move PATH PATH` | |
//! | `@submodule PATH` | pins the submodule to another commit |
//! | `@unfetched PATH` | the clone lacks the file's present content |
//! | `@green` | the good build's commit, if not the first |
//! | `@red` | the red build's commit, if not the last |
//! | `@worker-changed` | |
//! | `@log` | the lines that follow are the build's log |
//! | `@culprit A, B`, `@suspects A, B`, `@none` | the verdict, and the titles of the first suspects |
//! | `@added A` | the suspects that added the failing test |
//! | `@innocent` | any verdict but culprit |
//! | `@refused` | blame gives an error |
//! | `@says TEXT` | the answer has this text, or this kind of evidence |
//! | `@fixes A, B` | the possible fixes after the red build |

mod memory;
mod unknown_words;

use std::collections::HashSet;

use landbot_blame::{
    Blame, BuildError, Circumstances, FailedTest, Range, Sha, Verdict, blame, blame_tests,
    diagnose, possible_fixes,
};
use memory::Memory;

macro_rules! scenarios {
    ($($name:ident),*) => {
        const ALL: &[&str] = &[$(include_str!(concat!("scenarios/", stringify!($name), ".txt"))),*];
        $(
            #[test]
            fn $name() {
                play_all(include_str!(concat!("scenarios/", stringify!($name), ".txt")));
            }
        )*
    };
}

scenarios!(
    lines,
    names,
    files,
    linking,
    cmake,
    warnings,
    paths,
    doubts,
    other_errors,
    surroundings,
    languages,
    modules,
    setup,
    tests,
    fixes
);

fn play_all(text: &str) {
    let scenarios: Vec<&str> = text.split("== ").skip(1).collect();
    assert!(!scenarios.is_empty());
    let failures: Vec<String> = scenarios
        .iter()
        .filter_map(|text| {
            let (title, _) = text.split_once('\n').unwrap();
            Some(format!("{title}: {}", Scenario::read(text).play().err()?))
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[derive(Default)]
struct Scenario<'a> {
    repos: Vec<(Memory, Option<usize>)>,
    log: String,
    errors: Vec<BuildError>,
    tests: Vec<FailedTest>,
    circumstances: Circumstances,
    expectations: Vec<(&'a str, &'a str)>,
}

impl<'a> Scenario<'a> {
    fn read(text: &'a str) -> Self {
        let mut scenario = Self::default();
        scenario.apply("repo", "app", "");
        for part in text.split("\n@").skip(1) {
            let (head, body) = part.split_once('\n').unwrap_or((part, ""));
            let (directive, argument) = head.split_once(' ').unwrap_or((head, ""));
            scenario.apply(directive, argument, &format!("{}\n", body.trim_end()));
        }
        assert!(
            !scenario.expectations.is_empty() && !scenario.errors.is_empty(),
            "{text}"
        );
        scenario
    }

    fn apply(&mut self, directive: &'a str, argument: &'a str, body: &str) {
        if directive == "repo" {
            self.repos.push((Memory::new(argument), None));
            return self.apply("commit", "Start", "");
        }
        let (repo, red) = self.repos.last_mut().unwrap();
        match directive {
            "commit" => repo.commit(argument),
            "file" => repo.write(argument, body),
            "edit" => {
                let edit = argument.replace("\\n", "\n");
                let (path, edit) = edit.split_once(": ").unwrap();
                let (old, new) = edit.split_once(" =>").unwrap();
                let text = repo.read(path);
                assert!(text.contains(old), "{argument}");
                repo.write(
                    path,
                    &text.replacen(old, new.strip_prefix(' ').unwrap_or(new), 1),
                );
            }
            "delete" => drop(repo.files().remove(argument).unwrap()),
            "move" => {
                let (from, to) = argument.split_once(' ').unwrap();
                let blob = repo.files().remove(from).unwrap();
                repo.files().insert(to.to_owned(), blob);
            }
            "unfetched" => {
                let blob = repo.files()[argument];
                repo.absent.insert(blob);
            }
            "submodule" => repo
                .submodules
                .push((repo.commits.len() - 1, argument.to_owned())),
            "green" => repo.good = repo.commits.len() - 1,
            "red" => *red = Some(repo.commits.len() - 1),
            "worker-changed" => self.circumstances.environment_changed = true,
            "log" => {
                body.clone_into(&mut self.log);
                let diagnosis = diagnose(body.as_bytes()).unwrap();
                self.tests = diagnosis.failed_tests().to_vec();
                self.errors = diagnosis.errors;
            }
            _ => self.expectations.push((directive, argument)),
        }
    }

    /// One range per repository, from its red commit and its last.
    fn ranges(&self, ends: impl Fn(usize, usize) -> (usize, usize)) -> Vec<Range<'_>> {
        let ranges = self.repos.iter().map(|(repo, red)| {
            let last = repo.commits.len() - 1;
            let (good, bad) = ends(red.unwrap_or(last), last);
            Range {
                repo: repo.name.clone(),
                history: repo,
                good: Memory::sha(good.max(repo.good)),
                bad: Memory::sha(bad),
            }
        });
        ranges.collect()
    }

    fn play(&self) -> Result<(), String> {
        let ranges = self.ranges(|red, _| (0, red));
        let answer = match &self.tests[..] {
            [] => blame(&self.errors, &ranges, &self.circumstances),
            tests => blame_tests(tests, &ranges),
        };
        let shown = format!("{answer:#?}");
        for &(expectation, argument) in &self.expectations {
            let titles: Vec<&str> = argument.split_terminator(", ").collect();
            let is = |blame: &Blame, verdict| {
                let found: Vec<&str> = blame.suspects.iter().map(|it| it.title.as_str()).collect();
                blame.verdict == verdict && found.starts_with(&titles)
            };
            let holds = match (expectation, &answer) {
                ("says", _) => shown.contains(argument),
                ("refused", _) => answer.is_err(),
                ("culprit", Ok(blame)) => is(blame, Verdict::Culprit),
                ("suspects", Ok(blame)) => is(blame, Verdict::Suspects),
                ("none", Ok(blame)) => is(blame, Verdict::None),
                ("added", Ok(blame)) => {
                    let adders = blame.suspects.iter().filter(|it| it.added_the_test());
                    adders
                        .map(|it| it.title.as_str())
                        .eq(titles.iter().copied())
                }
                ("innocent", Ok(blame)) => blame.verdict != Verdict::Culprit,
                ("fixes", Ok(blame)) => self.fixes(blame) == titles,
                _ => false,
            };
            if !holds {
                return Err(format!(
                    "expected @{expectation} {argument}, but got {shown}"
                ));
            }
        }
        Ok(())
    }

    fn fixes(&self, blame: &Blame) -> Vec<&str> {
        let first = &blame.suspects[0];
        let index = Memory::index(&first.sha);
        let alone = self.ranges(|_, _| (index - 1, index));
        let culprit = alone.iter().find(|it| it.repo == first.repo).unwrap();
        let later = self.ranges(|red, last| (red, last));
        let search = |later: &[Range<'_>], cleared: &mut HashSet<Sha>| {
            possible_fixes(&self.errors[0], culprit, later, cleared).unwrap()
        };
        let fixes = search(&later, &mut HashSet::new());
        // Asked again after each commit, it comes to the same answer.
        let mut cleared = HashSet::new();
        let longest = self.repos.iter().map(|(it, _)| it.commits.len()).max();
        for count in 0..longest.unwrap() {
            search(
                &self.ranges(|red, last| (red, last.min(red + count))),
                &mut cleared,
            );
        }
        assert_eq!(search(&later, &mut cleared), fixes);
        let titles = fixes.iter().map(|fix| {
            let (repo, _) = self
                .repos
                .iter()
                .find(|(it, _)| it.name == fix.repo)
                .unwrap();
            repo.commits[Memory::index(&fix.sha)].0.as_str()
        });
        titles.collect()
    }
}
