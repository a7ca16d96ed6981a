//! What landbot says about an error.

use landbot_blame::EvidenceKind;

use super::dispute;
use crate::{
    incident::{IncidentNews, IncidentStep},
    model::{CommitRef, Pull},
    record::{Incident, Place, Streak},
    text::{block, bullets, code, count, fold, link, list, mention, paragraphs, prose},
    world::{Fetch, World},
};

const MOST_BUILDERS: usize = 5;
const MOST_LOG_LINES: usize = 15;
const MOST_TESTS: usize = 5;
const MOST_REASONS: usize = 4;

/// The builders that failed, each linked to its first red build.
pub fn builders(incident: &Incident) -> String {
    some_builders(incident, |it| link(it.builder(), &it.first.url))
}

/// The same with no links, for a commit message.
pub(super) fn builder_names(incident: &Incident) -> String {
    some_builders(incident, |it| code(it.builder()))
}

/// The builder that the error is from, linked to its first red build.
pub(super) fn first_builder(incident: &Incident) -> String {
    link(incident.lead().builder(), &incident.lead().first.url)
}

fn some_builders(incident: &Incident, name: impl Fn(&Streak) -> String) -> String {
    let mut names = Vec::from_iter(incident.streaks.iter().take(MOST_BUILDERS).map(name));
    if incident.streaks.len() > MOST_BUILDERS {
        names.push(format!("{} more", incident.streaks.len() - MOST_BUILDERS));
    }
    list(names)
}

/// The log's lines for the error, or the failing tests with the output of the first.
pub fn error(incident: &Incident) -> String {
    if incident.error.excerpt.is_empty() && !incident.tests.is_empty() {
        return tests(incident);
    }
    paragraphs([tests(incident), block(error_lines(incident))])
}

pub(super) fn error_lines(incident: &Incident) -> &[String] {
    match incident.error.excerpt.as_slice() {
        [] => std::slice::from_ref(&incident.error.message),
        lines => &lines[..lines.len().min(MOST_LOG_LINES)],
    }
}

/// The first few failing tests as one sentence, with how each failed.
pub(super) fn tests(incident: &Incident) -> String {
    let shown = incident.tests.iter().take(MOST_TESTS);
    let mut parts: Vec<String> = shown
        .map(|it| format!("{} {}", code(&it.name), it.kind))
        .collect();
    match incident.tests.len() + incident.unlisted_tests - parts.len() {
        0 => {}
        more => parts.push(format!("{} failed", count(more, "more test"))),
    }
    if parts.is_empty() {
        String::new()
    } else {
        format!("{}.", list(parts))
    }
}

/// How to run the first failing test.
fn how_to_run(incident: &Incident) -> String {
    let command = incident
        .tests
        .first()
        .map(|it| &it.command)
        .filter(|it| !it.is_empty());
    command.map_or(String::new(), |it| {
        format!("To run the test:\n\n{}", block(std::slice::from_ref(it)))
    })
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
    bullets(lines.map(|line| prose(line)))
}

pub(crate) fn how_to_reproduce(incident: &Incident) -> String {
    let lead = incident.lead();
    let checkouts = lead.first.revisions.iter().filter_map(|(repo, revision)| {
        let estimated = if revision.low() == revision.high() {
            String::new()
        } else {
            format!("  # the build used a commit from {revision}")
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
        .filter(|_| incident.tests.is_empty())
        .map(|target| format!(" The failing target is {}.", code(target)))
        .unwrap_or_default();
    let steps = format!(
        "To reproduce it, check out what the build used, and run the commands of the step {} from the log of {}.{target}\n\n{}",
        code(&lead.step),
        first_builder(incident),
        block(&checkouts.collect::<Vec<_>>()),
    );
    paragraphs([steps, how_to_run(incident)])
}

pub(crate) fn author_and_merger(pull: Option<&Pull>) -> String {
    mention([
        pull.map(|pull| &pull.author),
        pull.and_then(|pull| pull.merge()?.by.as_ref()),
    ])
}

/// Makes the comments that one look at an incident calls for.
pub(crate) fn tell(world: World<'_>, step: &mut IncidentStep) -> Fetch<()> {
    let IncidentStep {
        incident,
        decision,
        news,
        ..
    } = step;
    dispute::settle(world, incident, decision)?;
    let (id, home) = (&incident.id, &incident.lead().home);
    let policy = world.policy(home);
    for news in news {
        match (news, &policy.contact) {
            (IncidentNews::Question { suspect, stands }, _) => {
                let pull = world.pull_of(suspect)?;
                let text = if *stands {
                    question(incident, suspect, pull)
                } else {
                    withdrawal(incident, suspect)
                };
                decision.say(
                    Place::of(suspect, pull.map(|pull| &pull.pr)),
                    "question",
                    id,
                    text,
                );
            }
            (IncidentNews::MadeFlaky(suspect), _) => {
                let pull = world.pull_of(suspect)?;
                let place = Place::of(suspect, pull.map(|pull| &pull.pr));
                decision.say(place, "question", id, made_flaky(incident, pull));
            }
            (IncidentNews::BrokenWorker, Some(contact)) => {
                decision.notify(contact, format!("worker:{id}"), broken_worker(incident))
            }
            (IncidentNews::Outage, Some(contact)) => {
                let text = format!(
                    "Many unrelated errors appeared at once on the builders of {home}, which looks like an outage. \
                     I am not reverting anything for them on my own. To list them, comment `/landbot status` in that repository."
                );
                // So the contact gets one such comment a day at most.
                let day = incident.opened.format("%Y-%m-%d");
                decision.notify(contact, format!("outage:{home}:{day}"), text);
            }
            (IncidentNews::BrokenWorker | IncidentNews::Outage, None) => {}
            (IncidentNews::Tripped { commit, why }, _) => {
                let policy = world.policy(&commit.repo);
                let text = format!(
                    "{}I was wrong, and I am sorry: {}. {}\n\n\
                     To be safe, I have turned off automatic reverts in {}, and will only comment on broken builds. \
                     To turn them back on, a maintainer can comment `/landbot resume` in that repository.",
                    mention(policy.maintainers.iter().map(Some)),
                    prose(why),
                    prose(&incident.history.why),
                    commit.repo,
                );
                let own = Place::of(commit, world.pull_of(commit)?.map(|pull| &pull.pr));
                for place in policy.contact.iter().map(Place::from).chain([own]) {
                    decision.notify(place, format!("breaker:{id}"), text.clone());
                }
            }
        }
    }
    Ok(())
}

fn question(incident: &Incident, suspect: &CommitRef, pull: Option<&Pull>) -> String {
    let evidence = paragraphs([reasons(incident, Some(suspect)), how_to_run(incident)]);
    let suspects = incident.finding.iter().flat_map(|it| &it.suspects);
    let mut against = suspects
        .filter(|it| it.sha == suspect.sha)
        .flat_map(|it| &it.evidence)
        .peekable();
    let is_weak =
        against.peek().is_some() && against.all(|it| it.kind == EvidenceKind::TouchedFile);
    let ground = match is_weak {
        true => {
            " I ask only because it landed since the last good build, and touched a file that is involved. No commit clearly explains the error."
        }
        false => "",
    };
    paragraphs([
        format!(
            "{}Could this change be why {} failed?{ground}",
            author_and_merger(pull),
            builders(incident)
        ),
        error(incident),
        "I am not sure, so I am reverting nothing for now, and will update this comment when I know more. \
         If it is the cause, please push a fix, or have a committer comment `/landbot revert`. If it is not, you can ignore this."
            .to_owned(),
        fold("Why I ask", &evidence),
    ])
}

fn withdrawal(incident: &Incident, suspect: &CommitRef) -> String {
    let answer = match (incident.culprit(), &incident.gone) {
        (Some(culprit), _) if culprit == *suspect => "Later builds show that it did.".to_owned(),
        (Some(culprit), _) => {
            format!("Please ignore that: the culprit is {culprit}. Sorry for the noise.")
        }
        (None, Some(pass)) => format!(
            "Please ignore that: the error is gone in a later build of {}.",
            link(&pass.builder, &pass.url)
        ),
        (None, None) if incident.suspects().contains(suspect) => {
            "It is still a suspect, but you need not do anything for now.".to_owned()
        }
        (None, None) => {
            "Please ignore that: this change is no longer a suspect. Sorry for the noise."
                .to_owned()
        }
    };
    format!(
        "I asked whether this change broke {}. {answer}",
        builders(incident)
    )
}

fn made_flaky(incident: &Incident, pull: Option<&Pull>) -> String {
    let question = format!(
        "{}A test that this change edited has failed on {}, and then passed with nothing changed that would fix it. \
         Could this change have made it flaky? I revert nothing for a flaky test.",
        author_and_merger(pull),
        builders(incident),
    );
    paragraphs([question, error(incident), how_to_run(incident)])
}

fn broken_worker(incident: &Incident) -> String {
    paragraphs([
        format!(
            "{} keeps failing, and I found no commit that explains it. Its worker may need attention.",
            builders(incident)
        ),
        error(incident),
        reasons(incident, None),
        format!(
            "I am reverting nothing for this. To have me ignore a builder while it is repaired, \
             a maintainer can comment `/landbot mute BUILDER 1d` in {}.",
            incident.lead().home
        ),
    ])
}
