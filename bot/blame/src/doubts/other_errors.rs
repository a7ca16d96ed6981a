//! Doubts that the log's other errors raise: the build would be red without the suspect.

use super::Hearing;
use crate::{
    BuildError, Class, EvidenceKind, FrameKind,
    case::{Case, CommitId, Place},
    code::{Language, quote},
    complaint::{Complaint, Fault, is_about_the_dialect},
    evidence::{self, Finding, Side, Weight},
    timeline::Result,
    verdict,
};

/// How many other errors are traced to the commits that wrote them.
const MOST_TRACED: usize = 20;
/// How many other errors have all their evidence gathered.
const MOST_HEARD: usize = 6;

impl Hearing<'_> {
    /// Whether a commit changed something that old code relies on.
    fn explains_old_code(&self) -> bool {
        self.findings.iter().any(|it| {
            (it.side == Side::Definition || it.kind == EvidenceKind::Syntax)
                && it.weight >= Weight::Likely
        })
    }

    /// Whether the code was as it is before the suspect, or before the range if there is none.
    fn is_older(&self, place: &Place) -> bool {
        let mut changes = place.touches.iter().filter(|it| it.changed_code());
        let is_earlier = |it: CommitId| {
            self.suspect
                .is_some_and(|suspect| it.repo == suspect.repo && it < suspect)
        };
        place.line.is_some() && changes.all(|it| is_earlier(place.commit(it)))
    }
}

/// An error that also fires on older code is new to the builder, wherever it fires first.
pub fn same_error_on_older_code(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let warning = &case.complaint.warning;
    // An error that is reached through new code may well be in old code, many times.
    let is_in_new_code = case.site.as_ref().is_some_and(|site| !site.is_old());
    let is_alike = |other: &&BuildError| match warning {
        Some(_) => Complaint::of(other).warning == *warning,
        None => {
            is_in_new_code
                && case.complaint.fault == Fault::Other
                && other.message == case.error.message
        }
    };
    if hearing.explains_old_code() {
        return Ok(None);
    }
    for other in case.others.iter().filter(is_alike).take(MOST_TRACED) {
        let Some(other) = case.of_other(other)? else {
            continue;
        };
        let mut places = other.site.iter().chain(other.frames_of(FrameKind::Macro));
        if let Some(site) = &other.site
            && places.all(|it| hearing.is_older(it))
        {
            let what = match warning {
                Some(name) => format!("The warning `{name}`"),
                None => "The same error".to_owned(),
            };
            return Ok(Some(format!(
                "{what} also fires at {}, which is older code, so the compiler or its flags may have changed.",
                site.label()
            )));
        }
    }
    Ok(None)
}

/// Code that compiled before the range is refused for its language standard.
pub fn old_code_in_another_dialect(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    let is_sure = |it: &Finding| {
        it.side != Side::Use && it.weight == Weight::Cause && !it.is_edit
            || it.kind == EvidenceKind::Flag && it.weight >= Weight::Likely
    };
    if hearing.findings.iter().any(is_sure) {
        return Ok(None);
    }
    let errors = std::iter::once(case.error).chain(case.others);
    for error in errors
        .filter(|it| is_about_the_dialect(it))
        .take(MOST_TRACED)
    {
        if let Some(site) = case.other_site(error)?.filter(Place::is_old) {
            return Ok(Some(format!(
                "{} has not changed since the last good build, yet needs other language options, so the builder's flags may have changed.",
                site.label()
            )));
        }
    }
    Ok(None)
}

/// A later error shows that the build was broken before the suspect, or apart from any commit.
pub fn broken_anyway(hearing: &Hearing) -> Result<Option<String>> {
    let case = hearing.case;
    // After a syntax error a compiler misreads sound code.
    let Some(suspect) = hearing.suspect.filter(|_| is_about_a_name(&case.complaint)) else {
        return Ok(None);
    };
    // Without a module, tsc misjudges all the code that uses its types, however old that is.
    if case.language() == Language::TypeScript && case.complaint.module.is_some() {
        return Ok(None);
    }
    let mut heard = vec![case.complaint.clone()];
    for error in case.others {
        let complaint = Complaint::of(error);
        if heard.len() > MOST_HEARD {
            break;
        }
        if !is_about_a_name(&complaint) || heard.iter().any(|it| it.is_same_fault(&complaint)) {
            continue;
        }
        heard.push(complaint);
        let Some(other) = case.of_other(error)? else {
            continue;
        };
        let findings = evidence::gather_if_here(&other)?;
        let is_involved = |it: &Finding| it.commit == suspect && it.weight > Weight::Hint;
        if findings.iter().any(is_involved) {
            continue;
        }
        let message = quote(&error.message);
        if let Some(earlier) = own_cause(hearing, &other, &findings)
            .filter(|it| it.repo == suspect.repo && *it < suspect)
        {
            return Ok(Some(format!(
                "{} explains a later error, {message}, so the build was broken before {}.",
                case.step(earlier).sha.short(),
                case.step(suspect).sha.short()
            )));
        }
        if !hearing.explains_old_code() && is_an_old_reference(&other, &findings) {
            return Ok(Some(format!(
                "Code that has not changed since the last good build fails to link too, with {message}, so an object or a library may be damaged."
            )));
        }
    }
    Ok(None)
}

fn is_about_a_name(complaint: &Complaint) -> bool {
    matches!(
        complaint.fault,
        Fault::Undeclared | Fault::Undefined | Fault::Mismatch
    ) && complaint.subject().is_some()
}

/// The commit behind another error, unless that error may only follow from the first.
fn own_cause(hearing: &Hearing, other: &Case, findings: &[Finding]) -> Option<CommitId> {
    let commit = verdict::decide(findings).culprit()?;
    let name = other.complaint.subject()?;
    // A name is also missing when its own declaration has failed.
    let is_plainly_missing = other.complaint.needle().is_some()
        && name.is_distinctive()
        && !other.places().any(|it| it.code.declares(&name.text));
    let is_sure = |it: &Finding| {
        let stands_alone =
            it.side == Side::Definition || is_plainly_missing && !hearing.explains_old_code();
        it.commit == commit && it.weight == Weight::Cause && !it.is_edit && stands_alone
    };
    findings.iter().any(is_sure).then_some(commit)
}

fn is_an_old_reference(other: &Case, findings: &[Finding]) -> bool {
    let mut users = other.frames_of(FrameKind::Reference);
    let name = other.complaint.needle();
    other.error.class == Class::Link
        && findings.iter().all(|it| it.weight == Weight::Hint)
        && name.is_some_and(|name| users.any(|it| it.code.is_used(name)))
}
