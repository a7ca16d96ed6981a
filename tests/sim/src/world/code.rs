//! The sources of the two repositories, and the compiler that says what is wrong with them.
//!
//! A file is a few lines that are far enough apart for git to merge edits of any two. A line of the
//! header declares a name, and any other line may use one.

use std::fmt::Write;

use landbot_core::RepoName;

/// All that must stay text when landbot repeats it.
pub const HOSTILE: &str =
    "@everyone ``` <script>x</script> Fixes #1 /cherry-pick abc /landbot land";
pub const LINES_IN_A_FILE: usize = 6;
const LINES: usize = 3 * LINES_IN_A_FILE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repo {
    App,
    /// Built against the app's header. Its commits start no build.
    Tests,
}

impl Repo {
    pub const ALL: [Self; 2] = [Self::App, Self::Tests];

    pub fn name(self) -> RepoName {
        let name = match self {
            Self::App => "acme/app",
            Self::Tests => "acme/tests",
        };
        name.parse().expect("a valid name")
    }

    pub fn of(name: &RepoName) -> Self {
        match name.name() {
            "app" => Self::App,
            "tests" => Self::Tests,
            _ => panic!("landbot asked about {name}, which it does not watch"),
        }
    }

    pub fn files(self) -> [&'static str; 3] {
        match self {
            Self::App => ["include/api.h", "src/alpha.c", "src/beta.c"],
            Self::Tests => ["cases/one.c", "cases/two.c", "cases/three.c"],
        }
    }

    pub fn file_of(self, at: usize) -> &'static str {
        self.files()[at / LINES_IN_A_FILE]
    }

    /// The lines that may use a name.
    pub fn uses(self) -> std::ops::Range<usize> {
        match self {
            Self::App => LINES_IN_A_FILE..LINES,
            Self::Tests => 0..LINES,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Line {
    pub name: Option<u32>,
    /// Changes the text and not the meaning.
    pub number: u32,
    pub is_hostile: bool,
}

impl Line {
    fn statement(self) -> String {
        let name = self.name.map(|name| format!("limit_{name} + "));
        let remark = self.is_hostile.then(|| format!(" /* {HOSTILE} */"));
        let (name, remark) = (name.unwrap_or_default(), remark.unwrap_or_default());
        format!("  return {name}{};{remark}", self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tree(pub [Line; LINES]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edit {
    pub at: usize,
    pub old: Line,
    pub new: Line,
}

impl Edit {
    pub fn undone(self) -> Self {
        Self {
            old: self.new,
            new: self.old,
            ..self
        }
    }
}

impl Tree {
    /// The app declares three names, and each repository uses one of them.
    pub fn first(repo: Repo) -> Self {
        let mut lines = [Line::default(); LINES];
        if repo == Repo::App {
            for (name, line) in (1..=3).zip(&mut lines) {
                line.name = Some(name);
            }
        }
        lines[LINES - 1].name = Some(repo as u32 + 1);
        Self(lines)
    }

    pub fn declared(&self) -> impl Iterator<Item = u32> {
        self.0[..LINES_IN_A_FILE].iter().filter_map(|it| it.name)
    }

    pub fn edits_to(&self, other: &Self) -> Vec<Edit> {
        let pairs = self.0.into_iter().zip(other.0).enumerate();
        pairs
            .filter(|(_, (old, new))| old != new)
            .map(|(at, (old, new))| Edit { at, old, new })
            .collect()
    }

    /// Fails with the line that conflicts.
    pub fn with(mut self, edits: impl IntoIterator<Item = Edit>) -> Result<Self, usize> {
        for Edit { at, old, new } in edits {
            if ![old, new].contains(&self.0[at]) {
                return Err(at);
            }
            self.0[at] = new;
        }
        Ok(self)
    }

    pub fn text(&self, repo: Repo, file: usize) -> String {
        let mut text = String::from(match (repo, file) {
            (Repo::App, 0) => "#pragma once\n",
            _ => "#include \"api.h\"\n",
        });
        for at in file * LINES_IN_A_FILE..(file + 1) * LINES_IN_A_FILE {
            let line = self.0[at];
            let written = match line.name {
                _ if repo.uses().contains(&at) => {
                    writeln!(text, "int step_{at}(void) {{\n{}\n}}\n", line.statement())
                }
                Some(name) => writeln!(text, "/* Setting {at}. */\nextern int limit_{name};\n\n"),
                None => writeln!(text, "/* Setting {at}. */\n\n\n"),
            };
            written.expect("a string takes any text");
        }
        text
    }
}

/// A use of a name that the header lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Error {
    pub repo: Repo,
    pub at: usize,
    pub name: u32,
}

impl Error {
    pub fn printed(self, tree: &Tree) -> String {
        format!(
            "/build/{}/{}:{}:10: error: use of undeclared identifier 'limit_{}'\n{}\n         ^\n",
            self.repo.name().name(),
            self.repo.file_of(self.at),
            self.at % LINES_IN_A_FILE * 4 + 3,
            self.name,
            tree.0[self.at].statement()
        )
    }
}

/// The errors of `tree`, which is of `repo`, with the header of `app`.
pub fn compile(repo: Repo, tree: &Tree, app: &Tree) -> Vec<Error> {
    let uses = repo.uses().filter_map(|at| Some((at, tree.0[at].name?)));
    uses.filter(|(_, name)| app.declared().all(|declared| declared != *name))
        .map(|(at, name)| Error { repo, at, name })
        .collect()
}
