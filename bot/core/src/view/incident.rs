//! What landbot says about an error.

use crate::{
    model::{CommitRef, Pull},
    record::Incident,
    text::{block, code, link, list, mention, prose},
};

const MOST_BUILDERS: usize = 5;
const MOST_LOG_LINES: usize = 15;
const MOST_REASONS: usize = 4;

/// The builders that failed, each linked to its first red build.
pub fn builders(incident: &Incident) -> String {
    let mut names: Vec<String> = incident
        .streaks
        .iter()
        .take(MOST_BUILDERS)
        .map(|streak| link(streak.builder(), &streak.first.url))
        .collect();
    if incident.streaks.len() > MOST_BUILDERS {
        names.push(format!("{} more", incident.streaks.len() - MOST_BUILDERS));
    }
    list(names)
}

pub fn error(incident: &Incident) -> String {
    match incident.error.excerpt.as_slice() {
        [] => block(std::slice::from_ref(&incident.error.message)),
        lines => block(&lines[..lines.len().min(MOST_LOG_LINES)]),
    }
}

/// The evidence against `commit`, then why the verdict is what it is.
pub(crate) fn reasons(incident: &Incident, commit: Option<&CommitRef>) -> String {
    let Some(finding) = &incident.finding else {
        return String::new();
    };
    let suspect = finding
        .suspects
        .iter()
        .find(|suspect| Some(&suspect.sha) == commit.map(|commit| &commit.sha));
    let evidence = suspect
        .into_iter()
        .flat_map(|suspect| &suspect.evidence)
        .map(|evidence| &evidence.text)
        .take(MOST_REASONS);
    let lines = evidence.chain(finding.explanation.iter().take(MOST_REASONS));
    lines
        .map(|line| format!("- {}", prose(line)))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(crate) fn how_to_reproduce(incident: &Incident) -> String {
    let lead = incident.lead();
    let checkouts = lead.first.revisions.iter().filter_map(|(repo, revision)| {
        let estimated = if revision.low() == revision.high() {
            String::new()
        } else {
            format!("  # the build had {revision}")
        };
        Some(format!(
            "git -C {} checkout {}{estimated}",
            repo.name(),
            revision.high()?
        ))
    });
    let target = incident
        .error
        .target
        .as_ref()
        .map(|target| format!(" The failing target is {}.", code(target)))
        .unwrap_or_default();
    format!(
        "To reproduce, check out what the build had, and run its step {} as the log of {} shows it.{target}\n\n{}",
        code(&lead.step),
        link(lead.builder(), &lead.first.url),
        block(&checkouts.collect::<Vec<_>>()),
    )
}

pub(crate) fn author_and_merger(pull: Option<&Pull>) -> String {
    mention([
        pull.map(|pull| &pull.author),
        pull.and_then(|pull| pull.merge()?.by.as_ref()),
    ])
}

pub(crate) fn question(incident: &Incident, suspect: &CommitRef, pull: Option<&Pull>) -> String {
    format!(
        "{}Could this change be why {} broke? I am not sure, so I am reverting nothing.\n\n{}\n\n{}",
        author_and_merger(pull),
        builders(incident),
        error(incident),
        reasons(incident, Some(suspect)),
    )
}

pub(crate) fn withdrawal(incident: &Incident, suspect: &CommitRef) -> String {
    let answer = match (incident.culprit(), &incident.gone) {
        (Some(culprit), _) if culprit == *suspect => {
            "Later builds show that it was; see the status comment.".to_owned()
        }
        (Some(culprit), _) => format!("Withdrawn: the culprit is {culprit}. Sorry for the noise."),
        (None, Some(pass)) => format!(
            "Withdrawn: the error is gone on {}.",
            link(&pass.builder, &pass.url)
        ),
        (None, None) if incident.suspects().contains(suspect) => {
            "It may have, but the question can wait while other evidence is followed.".to_owned()
        }
        (None, None) => {
            "Withdrawn: this change is no longer a suspect. Sorry for the noise.".to_owned()
        }
    };
    format!(
        "I asked whether this change broke {}. {answer}",
        builders(incident)
    )
}

pub(crate) fn broken_worker(incident: &Incident) -> String {
    format!(
        "{} keeps failing, and no commit explains it. Its worker may need attention.\n\n{}\n\n{}",
        builders(incident),
        error(incident),
        reasons(incident, None),
    )
}
