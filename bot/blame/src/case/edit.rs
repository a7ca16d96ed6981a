//! A change to one file, with both sides read as code.

use std::rc::Rc;

use super::{CommitId, Place};
use crate::code::{Code, Diff, Mention, quote};

/// One file as one commit changed it. A side that does not exist is empty.
pub struct Edit<'a> {
    pub commit: CommitId,
    pub path: &'a str,
    pub old: Rc<Code>,
    pub new: Rc<Code>,
}

impl Edit<'_> {
    pub fn diff(&self) -> Diff {
        Diff::new(&self.old, &self.new)
    }

    pub fn added_lines(&self) -> impl Iterator<Item = usize> + use<> {
        self.diff().hunks.into_iter().flat_map(|hunk| hunk.new)
    }

    pub fn removed_lines(&self) -> impl Iterator<Item = usize> + use<> {
        self.diff().hunks.into_iter().flat_map(|hunk| hunk.old)
    }

    /// A line of the new side and where it is, for people to read.
    pub fn cite(&self, line: usize) -> String {
        self.new.cite(self.path, line)
    }

    /// A sentence on what became of a declaration.
    pub fn describe_change(&self, old: &Mention, new: Option<&Mention>) -> String {
        let (path, was) = (self.path, quote(self.old.statement_text(old.line)));
        match new.map(|new| (new.line + 1, quote(self.new.statement_text(new.line)))) {
            Some((line, now)) => format!("It changed `{path}:{line}` from {was} to {now}."),
            None => format!("It removed {was} from `{path}`."),
        }
    }

    pub fn is_of(&self, place: &Place) -> bool {
        self.commit.repo == place.repo && self.path == place.path
    }
}
