//! A place that the log names, found in a repository and traced through its range.

use std::rc::Rc;

use super::CommitId;
use crate::{
    code::Code,
    locate::{Clue, Fit, Located, Route, locate, locate_pasted},
    timeline::{Result, Timeline},
    trace::{Touch, trace_anchored},
};

/// A file of a repository that the log names, as the red build had it.
pub struct Place {
    pub repo: usize,
    pub path: String,
    pub line: Option<usize>,
    pub code: Rc<Code>,
    pub route: Route,
    pub fit: Fit,
    pub is_guess: bool,
    /// Newest first. Empty if there is no line.
    pub touches: Vec<Touch>,
}

impl Place {
    pub fn find(timelines: &[Timeline], clue: &Clue) -> Result<Option<Self>> {
        let found = locate(timelines, clue)?;
        found
            .map(|it| Self::traced(timelines, it, clue.line, clue.anchor))
            .transpose()
    }

    /// The place of a line that the build pasted into a file of its own.
    pub fn find_pasted(timelines: &[Timeline], clue: &Clue) -> Result<Option<Self>> {
        let found = locate_pasted(timelines, clue)?;
        found
            .map(|(it, line)| Self::traced(timelines, it, Some(line), clue.anchor))
            .transpose()
    }

    fn traced(
        timelines: &[Timeline],
        found: Located,
        line: Option<usize>,
        anchor: Option<&str>,
    ) -> Result<Self> {
        let timeline = &timelines[found.repo];
        let code = timeline.code(&found.path, timeline.at_bad(&found.path)?)?;
        let line = line.filter(|_| found.route != Route::Generated);
        // An error at the end of a file is placed just past its last line.
        let line = line.map(|line| line.min(code.line_count().saturating_sub(1)));
        let touches = line.map(|line| trace_anchored(timeline, &found.path, line, anchor));
        Ok(Self {
            repo: found.repo,
            path: found.path,
            line,
            code,
            route: found.route,
            fit: found.fit,
            is_guess: found.is_guess,
            touches: touches.transpose()?.unwrap_or_default(),
        })
    }

    /// The place of the declaration that the annotation on this line belongs to.
    pub fn annotated(self, timelines: &[Timeline]) -> Result<Self> {
        let is_annotation = |line: &usize| {
            let text = self.code.line(*line).trim();
            text.is_empty() || text.starts_with('@') && !text.ends_with(['{', '}', ';'])
        };
        let mut below = self
            .line
            .into_iter()
            .flat_map(|it| it..self.code.line_count());
        let Some(line) = below.find(|it| !is_annotation(it)) else {
            return Ok(self);
        };
        Ok(Self {
            line: Some(line),
            touches: trace_anchored(&timelines[self.repo], &self.path, line, None)?,
            ..self
        })
    }

    pub fn commit(&self, touch: &Touch) -> CommitId {
        CommitId {
            repo: self.repo,
            step: touch.step,
        }
    }

    /// What a commit did to this file, if it changed it since the line was written.
    pub fn touch_by(&self, commit: CommitId) -> Option<&Touch> {
        self.touches.iter().find(|it| self.commit(it) == commit)
    }

    pub fn statement(&self) -> &str {
        self.line.map_or("", |line| self.code.statement_text(line))
    }

    /// Whether the statement was there, as it is, before the range.
    pub fn is_old(&self) -> bool {
        self.line.is_some() && !self.touches.iter().any(Touch::changed_code)
    }

    /// `path:line`, between backticks.
    pub fn label(&self) -> String {
        match self.line {
            Some(line) => format!("`{}:{}`", self.path, line + 1),
            None => format!("`{}`", self.path),
        }
    }
}
