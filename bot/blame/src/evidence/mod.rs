//! The kinds of evidence for a commit. Each is one function in `UNITS`.

mod build_lists;
mod classes;
mod cmake;
mod conditions;
mod declarations;
mod files;
mod first_use;
mod flags;
mod frames;
mod function;
mod generated;
mod hints;
mod includes;
mod libraries;
mod line;
mod link;
mod members;
mod setup;
mod signatures;
mod syntax;
mod targets;
mod traits;
mod unplaced;
mod warnings;

use crate::{
    EvidenceKind, HistoryError,
    case::{Case, CommitId, Place},
    timeline::Result,
};

/// A unit may read the findings of those before it.
type Unit = fn(&Case, &mut Vec<Finding>) -> Result<()>;

const UNITS: &[Unit] = &[
    line::failing_line,
    first_use::of_name,
    first_use::of_header,
    conditions::written,
    signatures::changed,
    frames::named_lines,
    frames::macro_used,
    syntax::line_before,
    syntax::unmatched,
    declarations::removed,
    declarations::added,
    classes::access_narrowed,
    classes::virtual_undefined,
    members::unmet,
    traits::removed,
    includes::removed,
    files::module_removed,
    files::removed,
    files::includer_moved,
    files::listed,
    files::no_longer_made,
    link::undefined,
    link::definition_added,
    build_lists::source_added,
    libraries::export_list,
    libraries::link_list,
    build_lists::library_missing,
    build_lists::search_path,
    cmake::inputs,
    cmake::targets,
    targets::cycle,
    targets::unlisted_source,
    targets::missing,
    warnings::last_use_removed,
    warnings::enumerator_added,
    flags::warning_flag,
    flags::refused,
    flags::settings,
    flags::edition,
    generated::input_changed,
    line::moved_out_of_reach,
    // These are less direct, and most of them look only while the error is unexplained.
    conditions::widened,
    conditions::narrowed,
    conditions::macro_changed,
    function::changed,
    members::type_changed,
    unplaced::name_introduced,
    unplaced::header_included,
    setup::changed,
    hints::touched_file,
    hints::touched_name,
];

pub fn gather(case: &Case) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for unit in UNITS {
        unit(case, &mut findings)?;
    }
    Ok(findings)
}

/// Whether no commit is yet a likely cause.
fn is_open(findings: &[Finding]) -> bool {
    findings.iter().all(|it| it.weight < Weight::Likely)
}

/// The least that a commit's change to a declaration weighs, when an earlier commit is seen to have
/// written the failing code. That code may have been sound until this change, so even a change that
/// is too weak to convict must keep its author from being named.
fn least_after_a_use(case: &Case, findings: &[Finding], commit: CommitId) -> Weight {
    let is_earlier_use = |it: &Finding| {
        it.side == Side::Use
            && it.weight >= Weight::Likely
            && it.commit.repo == commit.repo
            && it.commit < commit
    };
    Weight::likely_if(case.language().has_modules() && findings.iter().any(is_earlier_use))
}

/// For an error after the first, a file that a partial clone lacks only means no evidence.
pub fn gather_if_here(case: &Case) -> Result<Vec<Finding>> {
    match gather(case) {
        Err(HistoryError::MissingBlob(_)) => Ok(Vec::new()),
        gathered => gathered,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Was near. Only orders the suspects.
    Hint,
    /// Could be the cause, but so could things that git does not show.
    Support,
    /// Is the cause unless something better is found.
    Likely,
    /// Explains the error.
    Cause,
}

/// An error takes two things that do not fit. Commits on one side are rival explanations;
/// commits on different sides have collided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The code that fails.
    Use,
    /// The calls, instantiations and includes that lead to it.
    Chain,
    /// What it relies on.
    Definition,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub commit: CommitId,
    pub kind: EvidenceKind,
    pub side: Side,
    pub weight: Weight,
    /// The commit changed a line that was there, perhaps in a way that did no harm.
    pub is_edit: bool,
    pub text: String,
}

impl Side {
    fn finding(
        self,
        commit: CommitId,
        kind: EvidenceKind,
        weight: Weight,
        text: String,
    ) -> Finding {
        Finding {
            commit,
            kind,
            side: self,
            weight,
            is_edit: false,
            text,
        }
    }
}

impl Finding {
    fn edit(self, is_edit: bool) -> Self {
        Self { is_edit, ..self }
    }

    /// A finding is no surer than the place that it rests on.
    fn at(mut self, place: &Place) -> Self {
        if place.is_guess {
            self.weight = self.weight.min(Weight::Support);
        }
        self
    }
}

impl Weight {
    fn cause_if(is_sure: bool, otherwise: Self) -> Self {
        if is_sure { Self::Cause } else { otherwise }
    }

    fn likely_if(is_likely: bool) -> Self {
        if is_likely {
            Self::Likely
        } else {
            Self::Support
        }
    }
}
