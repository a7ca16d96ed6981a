//! Who wrote the failing line.

use super::{Finding, Side, Weight, cmake, is_open};
use crate::{
    Class, EvidenceKind as Kind,
    case::{Case, CommitId, Place},
    code::{
        Code, Language, argument_counts, has_word, is_word_char, quote, receivers, squash, words,
    },
    complaint::{Complaint, Fault},
    locate::Route,
    timeline::Result,
    trace::{How, Touch, trace_anchored},
};

/// How many other failing uses of a name are followed back.
const MOST_SIBLINGS: usize = 12;

pub fn failing_line(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let Some(site) = case
        .site
        .as_ref()
        .filter(|_| case.error.class != Class::Link)
    else {
        return Ok(());
    };
    let mut found = Vec::new();
    for finding in site.touches.iter().filter_map(|it| weigh(case, site, it)) {
        let is_origin = finding.weight == Weight::Cause && !finding.is_edit;
        found.push(finding);
        if is_origin {
            break;
        }
    }
    let author = found.iter().rfind(|it| it.weight == Weight::Cause);
    if let Some(author) = author.map(|it| it.commit)
        && let Some((step, label)) = siblings(case, site)?.into_iter().min()
        && step < Some(author.step)
    {
        // The same error on an older line: the build was broken before this line came.
        for finding in &mut found {
            finding.weight = finding.weight.min(Weight::Support);
        }
        found.extend(step.map(|step| {
            let text = format!("It wrote {label}, the oldest of the lines that fail in this way.");
            Side::Use.finding(
                CommitId { step, ..author },
                Kind::UseAdded,
                Weight::Cause,
                text,
            )
        }));
    }
    findings.extend(found.into_iter().map(|finding| finding.at(site)));
    Ok(())
}

fn weigh(case: &Case, site: &Place, touch: &Touch) -> Option<Finding> {
    let label = match site.route {
        Route::Direct => site.label(),
        _ => format!(
            "{} (built as `{}`)",
            site.label(),
            case.error.file.as_ref()?
        ),
    };
    let code = quote(site.code.line(site.line?));
    let finding = |kind, weight, text| Side::Use.finding(site.commit(touch), kind, weight, text);
    match &touch.how {
        How::Wrote => {
            let text = format!("It wrote the failing line, {label}: {code}.");
            let weight = Weight::cause_if(!cmake::is_only_a_conduit(case, site), Weight::Likely);
            Some(finding(Kind::FailingLine, weight, text))
        }
        How::Edited { before, after } => {
            let (weight, is_edit) = weigh_edit(case, site, touch, before, after);
            let text = match focus(case, site).into_iter().find(|it| touch.brought(it)) {
                Some(word) => format!("It put `{word}` in the failing line, {label}: {code}."),
                None => format!(
                    "It changed the failing line, {label}, which was {}.",
                    quote(before)
                ),
            };
            Some(finding(Kind::FailingLine, weight, text).edit(is_edit))
        }
        How::Moved { from } => {
            let text = format!("It moved the failing line, {label}, from its place in `{from}`.");
            Some(finding(Kind::MovedCode, Weight::Support, text))
        }
        How::Reformatted | How::PassedBy => None,
    }
}

/// The weight of an edit, and whether it left alone what the error points at.
fn weigh_edit(
    case: &Case,
    site: &Place,
    touch: &Touch,
    before: &str,
    after: &str,
) -> (Weight, bool) {
    let complaint = &case.complaint;
    if let Some(needle) = complaint
        .needle()
        .filter(|it| has_word(site.statement(), it))
    {
        // A file may be looked for in another directory now, or a member in another class.
        let file = complaint.file.as_deref();
        let is_redirected = file.is_some_and(|it| after.contains(it) && !before.contains(it));
        let is_member = complaint.subject().is_some_and(|name| name.owner.is_some());
        let is_origin = touch.brought(needle) || is_redirected;
        if case.language().has_modules() && !is_origin {
            return weigh_lookup(case, touch, needle, before, after);
        }
        return (
            Weight::cause_if(is_origin, Weight::likely_if(is_member)),
            !is_origin,
        );
    }
    let line = squash(site.code.line(site.line.unwrap_or_default()));
    let has_lost_its_end = !line.is_empty() && squash(before) == line + ";";
    if complaint.fault == Fault::Syntax && has_lost_its_end {
        return (Weight::Cause, false);
    }
    if complaint.is_about_arity {
        let is_recounted = |word| argument_counts(before, word) != argument_counts(after, word);
        return match complaint.keyword().filter(|it| has_word(after, it)) {
            Some(callee) if is_recounted(callee) => (Weight::Cause, false),
            Some(_) => (Weight::Support, true),
            None => (
                Weight::cause_if(words(after).any(is_recounted), Weight::Support),
                true,
            ),
        };
    }
    let parameters = |text: &str| {
        let declared =
            Code::new(case.language(), text.as_bytes()).declarations(complaint.keyword()?);
        declared.into_iter().next()?.parameters
    };
    let is_redeclared = complaint.fault == Fault::Mismatch
        && site
            .line
            .is_some_and(|it| site.code.function_around(it).is_none())
        && parameters(before) != parameters(after);
    if is_redeclared || focus(case, site).iter().any(|word| touch.brought(word)) {
        return (Weight::Cause, false);
    }
    // Two declarations clash by their names, and in Java by their parameters too.
    if complaint.fault == Fault::Duplicate && case.language().has_modules() {
        let is_renamed = complaint.names.iter().any(|it| touch.brought(&it.text));
        let is_overload = case.language() == Language::Java && before.contains('(');
        return (Weight::likely_if(is_renamed || is_overload), true);
    }
    if complaint.is_only_a_warning() {
        return (Weight::likely_if(may_raise(complaint, before, after)), true);
    }
    let is_weak = complaint.fault == Fault::MissingFile || cmake::is_a_list(&site.code, after);
    (Weight::cause_if(!is_weak, Weight::Support), true)
}

/// The weight of an edit that kept the missing name. It can have done harm only by having the
/// name looked for in another type or module.
fn weigh_lookup(
    case: &Case,
    touch: &Touch,
    name: &str,
    before: &str,
    after: &str,
) -> (Weight, bool) {
    let complaint = &case.complaint;
    let owner = complaint.subject().and_then(|it| it.owner.as_deref());
    let spelled = complaint.module.as_deref().or_else(|| {
        let mut symbols = case.error.symbols.iter().map(String::as_str);
        symbols.find(|it| it.contains('/'))
    });
    let is_redirected = spelled.is_some_and(|it| after.contains(it) && !before.contains(it));
    if is_redirected || owner.is_some_and(|it| touch.brought(it)) {
        return (Weight::Cause, false);
    }
    let old = receivers(before, name);
    let is_elsewhere = receivers(after, name).iter().any(|it| !old.contains(it));
    (Weight::likely_if(is_elsewhere), true)
}

/// Whether an edit could be what raised a warning. One that is about a name on the line is raised
/// only by a change next to that name.
fn may_raise(complaint: &Complaint, before: &str, after: &str) -> bool {
    let Some(name) = complaint.keyword().filter(|it| has_word(after, it)) else {
        return complaint.fault != Fault::Unused;
    };
    let clause = |text: &str| {
        let mut clauses = text.split([',', ';', '{']);
        clauses.find(|it| has_word(it, name)).map(squash)
    };
    match complaint.fault {
        Fault::Unused => has_word(after, "static") && !has_word(before, "static"),
        _ => clause(before) != clause(after),
    }
}

/// The words of the failing statement that the error points at.
fn focus<'a>(case: &'a Case, site: &'a Place) -> Vec<&'a str> {
    let position = site.line.zip(case.error.column);
    let pointed = position.and_then(|(line, column)| site.code.token_at(line, column as usize));
    let pointed = pointed.filter(|token| token.starts_with(is_word_char));
    case.complaint
        .keyword()
        .into_iter()
        .chain(pointed)
        .collect()
}

/// The other lines with the same fault, each with the step that wrote it, if one did.
fn siblings(case: &Case, site: &Place) -> Result<Vec<(Option<usize>, String)>> {
    use Fault::{Incomplete, Mismatch, MissingFile, Undeclared};
    let complaint = &case.complaint;
    let spreads = matches!(
        complaint.fault,
        Undeclared | Incomplete | Mismatch | MissingFile
    );
    let Some(word) = complaint.keyword().filter(|_| spreads) else {
        return Ok(Vec::new());
    };
    let origin = |touches: &[Touch]| {
        let is_origin = |touch: &&Touch| match complaint.needle() {
            Some(_) => touch.brought(word),
            None => touch.changed_code(),
        };
        touches.iter().find(is_origin).map(|touch| touch.step)
    };
    let mut origins = Vec::new();
    let alike = case
        .others
        .iter()
        .filter(|it| complaint.is_same_fault(&Complaint::of(it)));
    for other in alike.take(MOST_SIBLINGS) {
        if let Some(other) = case.other_site(other)?
            && other.repo == site.repo
            && has_word(other.statement(), word)
        {
            origins.push((origin(&other.touches), other.label()));
        }
    }
    // A C compiler tells of a name with no declaration only at its first use.
    let says = |phrase| case.error.message.contains(phrase);
    let is_told_once = complaint.fault == Undeclared && (says("implicit") || says("first use in"));
    if is_told_once && !site.code.declares(word) {
        let built = site.line.map(|line| site.code.conditions(line));
        for call in site.code.mentions(word).iter().take(MOST_SIBLINGS) {
            // A member of the same name is something else.
            let text = site.code.line(call.line);
            let is_member = [".", "->"]
                .iter()
                .any(|it| text.contains(&format!("{it}{word}")));
            if !is_member && Some(site.code.conditions(call.line)) == built {
                let timeline = &case.timelines[site.repo];
                let touches = trace_anchored(timeline, &site.path, call.line, Some(word))?;
                origins.push((
                    origin(&touches),
                    format!("`{}:{}`", site.path, call.line + 1),
                ));
            }
        }
    }
    Ok(origins)
}

/// Code that moves can leave behind a declaration of the project's own.
pub fn moved_out_of_reach(case: &Case, findings: &mut Vec<Finding>) -> Result<()> {
    let name = case
        .complaint
        .needle()
        .filter(|_| is_open(findings) && case.misses_a_declaration());
    let (Some(name), Some(site)) = (name, &case.site) else {
        return Ok(());
    };
    let timeline = &case.timelines[site.repo];
    for touch in &site.touches {
        if let How::Moved { from } = &touch.how
            && let Some(old) =
                timeline.code_if_here(from, timeline.before_step(touch.step, from)?)?
            && old.declares(name)
        {
            let text = format!(
                "It moved the failing line, {}, away from the declaration of `{name}` in `{from}`.",
                site.label()
            );
            let finding =
                Side::Use.finding(site.commit(touch), Kind::MovedCode, Weight::Likely, text);
            findings.push(finding.at(site));
        }
    }
    Ok(())
}
