//! Picks the edits that are worth reading as code, out of all that the ranges hold.

use std::rc::Rc;

use super::{Case, CommitId, Edit, Place};
use crate::{
    Change,
    code::{Code, Language},
    digest::Digest,
    timeline::Result,
};

/// A file that the log names has all its edits read, unless it has more than this.
const FEW_EDITS: usize = 30;

/// A change that has been picked and not yet read.
#[derive(Clone)]
pub struct Pick<'a> {
    pub commit: CommitId,
    pub change: &'a Change,
    pub digest: Rc<Digest>,
}

impl<'a> Case<'a> {
    /// The changes to the code of the files that `wanted` picks, oldest first.
    pub fn picks(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<Pick<'a>>> {
        let mut changes: Vec<(CommitId, &Change)> = self.changes(wanted).collect();
        // git keeps a file's older versions as differences from its newer ones, so this order is
        // much the quickest to read.
        changes.sort_by_key(|&(commit, change)| std::cmp::Reverse((&change.path, commit)));
        let mut picks = Vec::new();
        for (commit, change) in changes {
            let digest = self.timelines[commit.repo].digest(change)?;
            picks.extend(digest.filter(|it| it.changes_code()).map(|digest| Pick {
                commit,
                change,
                digest,
            }));
        }
        picks.sort_by_key(|it| (it.commit, &it.change.path));
        Ok(picks)
    }

    pub fn changes(
        &self,
        wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (CommitId, &'a Change)> {
        let all = self.commits();
        all.flat_map(|(commit, step)| step.changes.iter().map(move |change| (commit, change)))
            .filter(move |(_, change)| wanted(&change.path))
    }

    /// The picks whose changed statements have `text`. A change elsewhere in a file can alter what
    /// a name means, so those of the files that the log names count too, while they are few.
    pub fn picks_near(&self, text: &str, wanted: impl Fn(&str) -> bool) -> Result<Vec<Pick<'a>>> {
        let mut picks = self.picks(wanted)?;
        let named = picks.iter().filter(|it| self.names_path(&it.change.path));
        let are_few = named.count() <= FEW_EDITS;
        picks.retain(|it| it.digest.mentions(text) || are_few && self.names_path(&it.change.path));
        Ok(picks)
    }

    /// A change with both sides as code, unless a partial clone lacks one.
    /// A renamed file is compared with its old self.
    pub fn read(&self, commit: CommitId, change: &'a Change) -> Result<Option<Edit<'a>>> {
        let timeline = &self.timelines[commit.repo];
        let earlier = timeline.predecessor(commit.step, change)?;
        let old = timeline.code_if_here(&earlier.path, earlier.old)?;
        let new = timeline.code_if_here(&change.path, change.new)?;
        Ok(old.zip(new).map(|(old, new)| Edit {
            commit,
            path: &change.path,
            old,
            new,
        }))
    }

    /// Reads the picks that have `text` on either side one by one, so that a caller keeps in
    /// memory only those that it needs.
    pub fn read_each<'s>(
        &'s self,
        picks: impl IntoIterator<Item = Pick<'a>> + 's,
        text: &'s str,
    ) -> impl Iterator<Item = Result<Edit<'a>>> + 's {
        let picks = picks.into_iter();
        picks.filter_map(move |it| self.read_with(it.commit, it.change, text).transpose())
    }

    fn read_with(&self, at: CommitId, change: &'a Change, text: &str) -> Result<Option<Edit<'a>>> {
        let has = |blob| self.timelines[at.repo].contains(&change.path, blob, text);
        if has(change.new)? || has(change.old)? {
            return self.read(at, change);
        }
        Ok(None)
    }

    /// The changes to files that `wanted` picks and that have `text` on either side, oldest first.
    /// It reads them all, so it is for build files and other small sets.
    pub fn edits(&self, text: &str, wanted: impl Fn(&str) -> bool) -> Result<Vec<Edit<'a>>> {
        self.changes(wanted)
            .filter_map(|(commit, change)| self.read_with(commit, change, text).transpose())
            .collect()
    }

    /// The edits that `picks_near` finds.
    pub fn edits_near(&self, text: &str, wanted: impl Fn(&str) -> bool) -> Result<Vec<Edit<'a>>> {
        self.read_each(self.picks_near(text, wanted)?, text)
            .collect()
    }

    pub fn source_edits(&self, text: &str) -> Result<Vec<Edit<'a>>> {
        self.edits_near(text, |path| Language::of(path).is_source())
    }

    pub fn build_edits(&self, text: &str) -> Result<Vec<Edit<'a>>> {
        self.edits(text, |path| Language::of(path).is_build())
    }

    /// The edits near `text` in files that the failing code could get a declaration from.
    pub fn header_edits(&self, text: &str) -> Result<Vec<Edit<'a>>> {
        self.edits_near(text, |path| self.may_declare(path))
    }

    /// The edits of one file that have `text` and that `picks_near` finds, oldest first.
    pub fn edits_of<'s>(
        &'s self,
        place: &Place,
        text: &'s str,
    ) -> Result<impl Iterator<Item = Result<Edit<'a>>> + use<'s, 'a>> {
        let mut picks = self.picks_near(text, |path| path == place.path)?;
        picks.retain(|it| it.commit.repo == place.repo);
        Ok(self.read_each(picks, text))
    }

    /// The changed files that had `text` before the range, as they were then.
    pub fn old_files_with<'s>(
        &'s self,
        text: &'s str,
        wanted: impl Fn(&str) -> bool + 's,
    ) -> impl Iterator<Item = Result<Rc<Code>>> + 's {
        let mut seen = std::collections::HashSet::new();
        let firsts = self.changes(wanted);
        let firsts = firsts.filter(move |(at, change)| seen.insert((at.repo, &change.path)));
        firsts.filter_map(move |(at, change)| {
            let timeline = &self.timelines[at.repo];
            match timeline.contains(&change.path, change.old, text) {
                Ok(true) => timeline.code_if_here(&change.path, change.old).transpose(),
                Ok(false) => None,
                Err(error) => Some(Err(error)),
            }
        })
    }
}
