//! The sources of the two repositories, and the compiler that says what is wrong with them.
//!
//! A file is a few lines that are far enough apart for git to merge edits of any two. A line of the
//! header declares a name, and a line of a source may use one. The app may also have parts: files
//! that each define one name, and that are built only if `CMakeLists.txt` lists them.

use std::ops::Range;

use landbot_core::RepoName;

/// All that must stay text when landbot repeats it.
pub const HOSTILE: &str =
    "@everyone ``` <script>x</script> Fixes #1 /cherry-pick abc /landbot land";
const LINES_IN_A_FILE: usize = 6;
pub const HEADER: Range<usize> = 0..LINES_IN_A_FILE;
/// Each is a file of its own, which exists while the line has a name.
pub const PARTS: Range<usize> = 3 * LINES_IN_A_FILE..3 * LINES_IN_A_FILE + 2;
const LINES: usize = listing_of(PARTS.end);

/// The line of `CMakeLists.txt` that lists a part, if it has a name.
pub const fn listing_of(part: usize) -> usize {
    part + PARTS.end - PARTS.start
}

fn part_of(listing: usize) -> usize {
    listing - PARTS.len()
}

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

    pub fn files(self) -> &'static [&'static str] {
        match self {
            Self::App => &[
                "include/api.h",
                "src/alpha.c",
                "src/beta.c",
                "src/gamma.c",
                "src/delta.c",
                "CMakeLists.txt",
            ],
            Self::Tests => &["cases/one.c", "cases/two.c", "cases/three.c"],
        }
    }

    pub fn file_of(self, at: usize) -> &'static str {
        self.files()[match at.checked_sub(PARTS.start) {
            None => at / LINES_IN_A_FILE,
            Some(part) => 3 + part.min(PARTS.len()),
        }]
    }

    /// The lines that may use a name.
    pub fn uses(self) -> Range<usize> {
        match self {
            Self::App => HEADER.end..PARTS.start,
            Self::Tests => 0..PARTS.start,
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
    /// How it reads as line `at` of `repo`.
    pub fn text(self, repo: Repo, at: usize) -> String {
        if repo.uses().contains(&at) {
            let name = self.name.map(|name| format!("limit_{name} + "));
            let remark = self.is_hostile.then(|| format!(" /* {HOSTILE} */"));
            let (name, remark) = (name.unwrap_or_default(), remark.unwrap_or_default());
            return format!("  return {name}{};{remark}", self.number);
        }
        match self.name {
            None => String::new(),
            Some(name) if HEADER.contains(&at) => format!("extern const long int limit_{name};"),
            Some(name) if PARTS.contains(&at) => format!("const long int limit_{name} = 1;"),
            Some(_) => format!("target_sources(app PRIVATE {})", repo.file_of(part_of(at))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tree(pub [Line; LINES]);

#[derive(Clone, Copy, PartialEq)]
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

/// As `line: name+number -> name+number`, for the trace.
impl std::fmt::Debug for Edit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [old, new] = [self.old, self.new].map(|it| match it.name {
            Some(name) => format!("limit_{name}+{}", it.number),
            None => it.number.to_string(),
        });
        write!(f, "{}: {old} -> {new}", self.at)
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
        lines[repo.uses().end - 1].name = Some(repo as u32 + 1);
        Self(lines)
    }

    pub fn declared(&self) -> impl Iterator<Item = u32> {
        self.0[HEADER].iter().filter_map(|it| it.name)
    }

    /// The first of `lines` that has no name.
    pub fn free(&self, mut lines: Range<usize>) -> Option<usize> {
        lines.find(|at| self.0[*at].name.is_none())
    }

    /// The part that defines `name`, if the build leaves it out.
    pub fn unlisted(&self, name: u32) -> Option<usize> {
        let is_listed = |part: usize| self.0[listing_of(part)].name.is_some();
        { PARTS }.find(|at| self.0[*at].name == Some(name) && !is_listed(*at))
    }

    pub fn edits_to(&self, other: &Self) -> Vec<Edit> {
        let mut edits = Vec::new();
        for at in 0..LINES {
            let (old, new) = (self.0[at], other.0[at]);
            if old != new {
                edits.push(Edit { at, old, new });
            }
        }
        edits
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

    /// `None` if it has no such file.
    pub fn text(&self, repo: Repo, path: &str) -> Option<String> {
        let end = [LINES, PARTS.start][repo as usize];
        let first = (0..end).find(|at| repo.file_of(*at) == path)?;
        let mut text = String::from(match first {
            _ if PARTS.contains(&first) && self.0[first].name.is_none() => return None,
            0 if repo == Repo::App => "#pragma once\n",
            _ if first >= PARTS.end => "add_executable(app src/alpha.c src/beta.c)\n",
            _ => "#include \"api.h\"\n",
        });
        for at in (first..end).take_while(|at| repo.file_of(*at) == path) {
            let line = self.0[at].text(repo, at);
            text += &if repo.uses().contains(&at) {
                format!("int step_{at}(void) {{\n{line}\n}}\n\n")
            } else if at >= PARTS.end {
                format!("# Part {at}.\n{line}\n\n\n")
            } else {
                format!("/* Setting {at}. */\n{line}\n\n\n")
            };
        }
        Some(text)
    }
}

/// In the order in which a build meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// `CMakeLists.txt` lists a part that does not exist.
    MissingSource,
    /// A use of a name that the header lacks.
    Undeclared,
    /// A use of a name whose part is not built.
    Undefined,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Error {
    pub repo: Repo,
    pub at: usize,
    pub name: u32,
    pub flaw: Flaw,
}

impl Error {
    /// Whether one use of a name is at fault in both, be it for the compiler or the linker.
    pub fn is_same_use(&self, other: &Self) -> bool {
        (self.repo, self.at, self.name) == (other.repo, other.at, other.name)
    }

    pub fn undeclared(repo: Repo, at: usize, name: u32) -> Self {
        let flaw = Flaw::Undeclared;
        Self {
            repo,
            at,
            name,
            flaw,
        }
    }

    pub fn file(self) -> &'static str {
        self.repo.file_of(self.at)
    }

    pub fn printed(self, tree: &Tree) -> String {
        let Self { repo, at, name, .. } = self;
        let (file, line) = (self.file(), at % LINES_IN_A_FILE * 4 + 3);
        let place = format!("/build/{}/{file}:{line}", repo.name().name());
        match self.flaw {
            Flaw::MissingSource => format!(
                "CMake Error at {file}:{} (target_sources):\n  Cannot find source file:\n\n    {}\n\n\n",
                (at - PARTS.end) * 4 + 3,
                repo.file_of(part_of(at))
            ),
            Flaw::Undeclared => format!(
                "{place}:10: error: use of undeclared identifier 'limit_{name}'\n{}\n         ^\n",
                tree.0[at].text(repo, at)
            ),
            Flaw::Undefined => format!(
                "/usr/bin/ld: CMakeFiles/app.dir/{file}.o: in function `step_{at}':\n{place}: undefined reference to `limit_{name}'\n"
            ),
        }
    }
}

/// All that is wrong with `tree`, which is of `repo`, given `app`. The tests are not linked.
pub fn compile(repo: Repo, tree: &Tree, app: &Tree) -> Vec<Error> {
    let flaw_at = |at: usize, name: u32| {
        if at >= PARTS.end {
            (tree.0[part_of(at)].name.is_none()).then_some(Flaw::MissingSource)
        } else if !repo.uses().contains(&at) {
            None
        } else if app.declared().all(|declared| declared != name) {
            Some(Flaw::Undeclared)
        } else {
            tree.unlisted(name).map(|_| Flaw::Undefined)
        }
    };
    let error_at = |at: usize| {
        let name = tree.0[at].name?;
        Some(Error {
            repo,
            at,
            name,
            flaw: flaw_at(at, name)?,
        })
    };
    (0..LINES).filter_map(error_at).collect()
}

/// What a build prints of that. It stops after the first stage that fails.
pub fn build(repo: Repo, tree: &Tree, app: &Tree) -> Vec<Error> {
    let mut errors = compile(repo, tree, app);
    let first = errors.iter().map(|it| it.flaw).min();
    errors.retain(|it| Some(it.flaw) == first);
    errors
}
