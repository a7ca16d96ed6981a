//! Who wrote the other lines that the error names: notes, calls, instantiations, includes.

use super::{Finding, Side, Weight, cmake, declarations::Declared};
use crate::{
    Class, EvidenceKind as Kind, Frame, FrameKind,
    case::{Case, CommitId, Place},
    code::{has_word, words},
    complaint::Fault,
    timeline::Result,
    trace::How,
};

/// With more candidates than this, a change to one of them says little.
const FEW_CANDIDATES: usize = 3;

pub fn named_lines(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    if case.error.class == Class::Link {
        return Ok(());
    }
    let signatures: Vec<Finding> = findings
        .iter()
        .filter(|it| it.kind == Kind::SignatureChanged)
        .cloned()
        .collect();
    for (frame, place) in &case.frames {
        let Some(line) = place
            .line
            .filter(|_| !is_site(case, place) && !place.statement().trim().is_empty())
        else {
            continue;
        };
        let (side, weight, role) = bearing(case, frame, place);
        for touch in &place.touches {
            let brought_name = case
                .complaint
                .names
                .iter()
                .any(|it| touch.brought(&it.text));
            let is_origin = touch.how == How::Wrote || brought_name;
            let (kind, verb, ceiling) = match touch.how {
                How::Reformatted | How::PassedBy => continue,
                How::Moved { .. } => (Kind::MovedCode, "moved", Weight::Support),
                How::Wrote => (Kind::Frame, "wrote", Weight::Cause),
                _ if case.complaint.is_about_arity => (Kind::Frame, "changed", Weight::Support),
                _ if !is_origin && cmake::is_a_list(&place.code, place.statement()) => {
                    (Kind::Frame, "changed", Weight::Support)
                }
                _ if side == Side::Chain && !is_origin => (
                    Kind::Frame,
                    "changed",
                    Weight::likely_if(weight == Weight::Cause),
                ),
                How::Edited { .. } => (Kind::Frame, "changed", Weight::Cause),
            };
            let text = format!("It {verb} {}, {role}.", place.code.cite(&place.path, line));
            let commit = place.commit(touch);
            let is_cleared = frame.kind == FrameKind::Note && is_cleared(case, &signatures, commit);
            let ceiling = if is_cleared { Weight::Support } else { ceiling };
            let finding = side.finding(commit, kind, weight.min(ceiling), text);
            // A declaration that is rewritten past recognition is still only a change to an old one.
            let may_be_harmless = !is_origin
                || side == Side::Definition
                    && case.complaint.fault != Fault::Duplicate
                    && !is_first_declaration(case, place, commit)?;
            findings.push(finding.edit(may_be_harmless).at(place));
        }
    }
    Ok(())
}

/// Whether the commit declared the error's subject at this place, and changed no declaration of it.
fn is_first_declaration(case: &Case, place: &Place, commit: CommitId) -> Result<bool> {
    let name = case.complaint.subject();
    let Some(name) = name.filter(|it| has_word(place.statement(), &it.text)) else {
        return Ok(false);
    };
    let all = Declared::all(case, name)?;
    let own: Vec<_> = all.iter().filter(|it| it.edit.commit == commit).collect();
    Ok(own.iter().any(|it| it.edit.is_of(place)) && own.iter().all(|it| it.old.is_empty()))
}

/// Whether comparing signatures has shown that this commit is not what broke the fit.
fn is_cleared(case: &Case, signatures: &[Finding], commit: CommitId) -> bool {
    let breaker = signatures
        .iter()
        .find(|it| it.weight == Weight::Cause && !it.is_edit);
    let own = signatures
        .iter()
        .filter(|it| it.commit == commit)
        .map(|it| it.weight)
        .max();
    breaker.is_some_and(|it| it.commit != commit)
        || case.complaint.fault == Fault::Mismatch && own == Some(Weight::Support)
}

fn is_site(case: &Case, place: &Place) -> bool {
    let statement = |place: &Place| place.line.map(|line| place.code.statement(line));
    let site = case.site.as_ref();
    site.is_some_and(|site| site.path == place.path && statement(site) == statement(place))
}

/// What a frame has to do with this kind of error, and how to say so.
fn bearing(case: &Case, frame: &Frame, place: &Place) -> (Side, Weight, &'static str) {
    let complaint = &case.complaint;
    let site_is_new = case.site.as_ref().is_some_and(|site| !site.is_old());
    // A new compiler warns of old code wherever that is reached from.
    let is_fragile = complaint.is_only_a_warning() || complaint.fault == Fault::Requirement;
    match frame.kind {
        FrameKind::Include => {
            let is_excused = matches!(complaint.fault, Fault::Syntax | Fault::MissingFile);
            let weight = Weight::likely_if(!(is_fragile || is_excused || site_is_new));
            (Side::Chain, weight, "which includes the failing file")
        }
        FrameKind::Macro if !frame.text.starts_with("in expansion") => {
            let is_aside = complaint
                .needle()
                .is_some_and(|it| !has_word(place.statement(), it));
            let weight = Weight::cause_if(!is_fragile && !is_aside, Weight::Support);
            (
                Side::Definition,
                weight,
                "in a macro that the failing line expands",
            )
        }
        FrameKind::Macro | FrameKind::Instantiation | FrameKind::Call => {
            let is_blameless = complaint.fault == Fault::MissingFile && site_is_new;
            let is_open = !is_fragile && !is_blameless;
            let weight = Weight::cause_if(
                is_open && !cmake::is_only_a_conduit(case, place),
                Weight::likely_if(is_open),
            );
            (Side::Chain, weight, "which leads to the failing line")
        }
        _ => (
            Side::Definition,
            weigh_note(case, frame),
            "which the compiler points to",
        ),
    }
}

fn weigh_note(case: &Case, frame: &Frame) -> Weight {
    let says = |phrase| frame.text.contains(phrase);
    let candidates = case.error.frames.iter().filter(|other| {
        other.text.starts_with("candidate") && !other.text.starts_with("candidate expects")
    });
    match case.complaint.fault {
        // A spelling suggestion, an opening bracket, or the class that lacks the name.
        Fault::Undeclared | Fault::Incomplete | Fault::Syntax => Weight::Support,
        Fault::Mismatch if says("defined here") && says("class") => Weight::Support,
        _ if case.complaint.is_only_a_warning() => {
            Weight::cause_if(says("deprecated") || says("overridden"), Weight::Support)
        }
        _ if says("candidate") => {
            Weight::cause_if(candidates.count() <= FEW_CANDIDATES, Weight::Support)
        }
        _ => Weight::Cause,
    }
}

/// gcc may place an error in a macro's definition and not say where that was expanded.
pub fn macro_used(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let is_told = case
        .error
        .frames
        .iter()
        .any(|it| it.text.starts_with("in expansion"));
    let Some(site) = case.site.as_ref().filter(|site| site.is_old() && !is_told) else {
        return Ok(());
    };
    let ["define", name] = words(site.statement()).take(2).collect::<Vec<_>>()[..] else {
        return Ok(());
    };
    // With the name in the macro's body missing, no use of the macro can compile.
    let weight = Weight::likely_if(case.complaint.fault == Fault::Undeclared);
    for edit in &case.edits_near(name, |path| case.names_path(path))? {
        let mut added = edit.added_lines();
        if edit.new.uses(name) > edit.old.uses(name)
            && let Some(line) = added.find(|&line| has_word(edit.new.line(line), name))
        {
            let text = format!("It added a use of the failing macro: {}.", edit.cite(line));
            findings.push(Side::Chain.finding(edit.commit, Kind::UseAdded, weight, text));
        }
    }
    Ok(())
}
