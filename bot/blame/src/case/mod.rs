//! One error laid over the repositories: its places, their past, and the changes around them.

mod edit;
mod place;
mod search;

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc};

pub use self::{edit::Edit, place::Place};
use crate::{
    BuildError, Class, Frame, FrameKind,
    code::{Code, Language, is_header, words},
    complaint::{Complaint, Fault, Name, cmake_command},
    includes::{self, Follow},
    locate::Clue,
    modules, paths,
    timeline::{Result, Step, Timeline},
};

/// A commit of one of the ranges. Within a repository, the later is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitId {
    pub repo: usize,
    pub step: usize,
}

/// Files of the red build, by repository and path.
pub type Files = BTreeMap<(usize, String), Rc<Code>>;

pub struct Case<'a> {
    pub timelines: &'a [Timeline<'a>],
    pub error: &'a BuildError,
    pub complaint: Complaint,
    /// The log's other errors.
    pub others: &'a [BuildError],
    /// Where the error is.
    pub site: Option<Place>,
    pub frames: Vec<(&'a Frame, Place)>,
    /// The source that was being compiled, where only the target names it.
    pub unit: Option<Place>,
    visible: OnceCell<Files>,
    always_visible: OnceCell<Files>,
}

impl<'a> Case<'a> {
    pub fn new(
        timelines: &'a [Timeline<'a>],
        error: &'a BuildError,
        others: &'a [BuildError],
    ) -> Result<Self> {
        let mut complaint = Complaint::of(error);
        let site = site_of(timelines, error)?;
        if let Some(site) = site.as_ref().filter(|_| overrides_nothing(error)) {
            let head = site.statement().split_once('(').map(|(head, _)| head);
            let method = head.and_then(|it| words(it).next_back());
            complaint.names.extend(method.map(Name::plain));
        }
        let mut frames = Vec::new();
        for frame in &error.frames {
            let source = paths::source_of_object(&frame.file);
            let clue = Clue {
                path: source.as_deref().unwrap_or(&frame.file),
                line: from_zero(frame.line),
                words: complaint.needle().into_iter().collect(),
                command: (frame.kind == FrameKind::Call).then_some(frame.text.as_str()),
                neighbours: neighbours(error),
                is_of_object: source.is_some(),
                ..Clue::default()
            };
            frames.extend(Place::find(timelines, &clue)?.map(|place| (frame, place)));
        }
        let source = error.target.as_deref().and_then(paths::source_of_object);
        let unit = source
            .filter(|_| error.class == Class::Compile)
            .map(|path| {
                let clue = Clue {
                    path: &path,
                    is_of_object: true,
                    ..Clue::default()
                };
                Place::find(timelines, &clue)
            });
        Ok(Self {
            timelines,
            error,
            site,
            complaint,
            others,
            frames,
            unit: unit.transpose()?.flatten(),
            visible: OnceCell::new(),
            always_visible: OnceCell::new(),
        })
    }

    pub fn step(&self, commit: CommitId) -> &'a Step {
        &self.timelines[commit.repo].steps[commit.step]
    }

    /// The commits that can be suspects: all but those reverted, and their reverts.
    pub fn commits(&self) -> impl Iterator<Item = (CommitId, &'a Step)> + use<'a> {
        let timelines = self.timelines.iter().enumerate();
        timelines.flat_map(|(repo, timeline)| {
            let steps = timeline.steps.iter().enumerate();
            steps
                .filter(|(_, step)| step.cancels.is_none())
                .map(move |(index, step)| (CommitId { repo, step: index }, step))
        })
    }

    pub fn failing_line(&self) -> Option<(&Place, usize)> {
        let site = self.site.as_ref()?;
        Some((site, site.line?))
    }

    pub fn misses_a_declaration(&self) -> bool {
        let is_missing = matches!(self.complaint.fault, Fault::Undeclared | Fault::Incomplete);
        is_missing && self.error.class == Class::Compile
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let frames = self.frames.iter().map(|(_, place)| place);
        self.site.iter().chain(frames).chain(&self.unit)
    }

    pub fn frames_of(&self, kind: FrameKind) -> impl Iterator<Item = &Place> {
        let frames = self.frames.iter();
        frames.filter_map(move |(frame, place)| (frame.kind == kind).then_some(place))
    }

    /// The case of another error of the log, unless a partial clone lacks one of its files.
    pub fn of_other(&self, other: &'a BuildError) -> Result<Option<Self>> {
        match Self::new(self.timelines, other, &[]) {
            Err(crate::HistoryError::MissingBlob(_)) => Ok(None),
            case => case.map(Some),
        }
    }

    /// The site of another error of the log, unless a partial clone lacks its file.
    pub fn other_site(&self, other: &BuildError) -> Result<Option<Place>> {
        match site_of(self.timelines, other) {
            Err(crate::HistoryError::MissingBlob(_)) => Ok(None),
            site => site,
        }
    }

    /// The language of the failing code. Without a place it is taken for C.
    pub fn language(&self) -> Language {
        let own = self.site.as_ref().map(|site| site.code.language);
        own.filter(|it| it.is_source()).unwrap_or(Language::C)
    }

    /// Whether the failing code could get a declaration from this file.
    pub fn may_declare(&self, path: &str) -> bool {
        match self.language() {
            Language::C => is_header(path) || self.names_path(path),
            language => Language::of(path) == language,
        }
    }

    /// Whether the log names the edited file.
    pub fn names(&self, edit: &Edit) -> bool {
        self.places().any(|place| edit.is_of(place))
    }

    /// Whether the log names a file with this path, in any repository.
    pub fn names_path(&self, path: &str) -> bool {
        self.places().any(|place| place.path == path)
    }

    /// Whether the failing code is known to include the edited file. A no may be mistaken.
    pub fn sees(&self, edit: &Edit) -> Result<bool> {
        let file = (edit.commit.repo, edit.path.to_owned());
        Ok(self.names(edit) || self.imports(edit)? || self.visible()?.contains_key(&file))
    }

    /// Whether the failing code includes the edited file in every configuration.
    pub fn always_sees(&self, edit: &Edit) -> Result<bool> {
        let file = (edit.commit.repo, edit.path.to_owned());
        Ok(self.imports(edit)? || self.always_visible()?.contains_key(&file))
    }

    fn imports(&self, edit: &Edit) -> Result<bool> {
        let Some(site) = self.site.as_ref().filter(|it| it.repo == edit.commit.repo) else {
            return Ok(false);
        };
        let timeline = &self.timelines[site.repo];
        let before = timeline.parent(edit.commit.step);
        Ok(modules::reaches(&site.path, &site.code, edit.path)
            || modules::is_passed_on(
                timeline,
                before,
                &site.path,
                site.code.text(),
                edit.path,
                None,
            )?)
    }

    /// The files that the log names and those that they may include.
    pub fn visible(&self) -> Result<&Files> {
        self.included(&self.visible, Follow::All)
    }

    pub fn always_visible(&self) -> Result<&Files> {
        self.included(&self.always_visible, Follow::Unconditional)
    }

    fn included<'s>(&self, cache: &'s OnceCell<Files>, follow: Follow) -> Result<&'s Files> {
        if let Some(files) = cache.get() {
            return Ok(files);
        }
        let mut files = Files::new();
        for (repo, timeline) in self.timelines.iter().enumerate() {
            let places = self.places().filter(|place| place.repo == repo);
            let roots: Vec<&str> = places.map(|place| place.path.as_str()).collect();
            let found = includes::closure(timeline, &roots, follow)?.into_iter();
            files.extend(found.map(|(path, code)| ((repo, path), code)));
        }
        Ok(cache.get_or_init(|| files))
    }

    /// The edited file as the red build had it.
    pub fn at_bad(&self, edit: &Edit) -> Result<Option<Rc<Code>>> {
        self.timelines[edit.commit.repo].code_at_bad(edit.path)
    }
}

fn site_of(timelines: &[Timeline], error: &BuildError) -> Result<Option<Place>> {
    let Some(path) = &error.file else {
        return Ok(None);
    };
    let complaint = Complaint::of(error);
    let quoted = error.symbols.iter().map(String::as_str);
    let clue = Clue {
        path,
        line: from_zero(error.line),
        column: exact_column(error, &complaint, path),
        echo: error.source.as_deref(),
        words: complaint.keyword().into_iter().chain(quoted).collect(),
        anchor: complaint.needle().or(complaint
            .keyword()
            .filter(|_| complaint.is_only_a_warning())),
        command: cmake_command(error),
        neighbours: neighbours(error),
        is_of_object: false,
    };
    match Place::find(timelines, &clue)? {
        None => Place::find_pasted(timelines, &clue),
        Some(place) if overrides_nothing(error) => place.annotated(timelines).map(Some),
        found => Ok(found),
    }
}

/// javac reports this at the `@Override` above a method, and does not name the method.
fn overrides_nothing(error: &BuildError) -> bool {
    error
        .message
        .starts_with("method does not override or implement")
}

/// MSVC's columns are rough, a warning may be about a comment, and a grammar's are its output's.
fn exact_column(error: &BuildError, complaint: &Complaint, path: &str) -> Option<usize> {
    let is_msvc = error.message.starts_with('C');
    let is_exact = !is_msvc
        && !complaint.is_only_a_warning()
        && !error.message.contains("comment")
        && !matches!(paths::extension(path), "y" | "l");
    error
        .column
        .filter(|_| is_exact)
        .map(|column| column as usize)
}

fn neighbours(error: &BuildError) -> Vec<&str> {
    let frames = error.frames.iter().map(|frame| frame.file.as_str());
    error
        .file
        .as_deref()
        .into_iter()
        .chain(frames)
        .take(8)
        .collect()
}

fn from_zero(line: Option<u32>) -> Option<usize> {
    (line? as usize).checked_sub(1)
}
