//! What landbot says about a revert and a reapply.
//!
//! A description becomes a commit message, so it mentions nobody. Tools downstream look for a title
//! that starts `Revert "`, for `This reverts commit` with a full id, and for `Reverts owner/repo#N`.

use super::{Case, Own, Stage};
use crate::{
    Asked, PrRef, Sha,
    incident::{Incident, words as about},
    pull::Pull,
    text::{block, code, defuse, list, prose},
};

/// GitHub refuses a title of more than 256 characters, and the merge adds a number.
const LONGEST_QUOTE: usize = 220;

pub(super) fn title(verb: &str, case: &Case<'_>) -> String {
    let title = defuse(case.landed.title());
    let cut: String = title.chars().take(LONGEST_QUOTE).collect();
    format!("{verb} \"{cut}{}\"", if cut == title { "" } else { "…" })
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn original(case: &Case<'_>) -> String {
    case.it
        .pr
        .as_ref()
        .map_or(case.it.commit.sha.to_string(), PrRef::to_string)
}

fn dependents_line(dependents: &[PrRef]) -> String {
    if dependents.is_empty() {
        return String::new();
    }
    format!(
        "These landed later and build on it. If they cannot stand alone, revert them too, in this order: {}.",
        list(dependents)
    )
}

fn accusation(case: &Case<'_>, incident: &Incident) -> [String; 4] {
    [
        format!(
            "It broke {} with this {} error:",
            about::builders(incident),
            incident.error.class
        ),
        about::error(incident),
        about::reasons(incident, Some(&case.it.commit)),
        about::how_to_reproduce(incident),
    ]
}

pub(super) fn revert_description(
    case: &Case<'_>,
    undo: &[Sha],
    incident: Option<&Incident>,
    dependents: &[PrRef],
) -> String {
    let mut parts = vec![
        undo.iter()
            .map(|sha| format!("This reverts commit {sha}."))
            .collect::<Vec<_>>()
            .join("\n"),
    ];
    parts.extend(case.it.pr.as_ref().map(|pr| format!("Reverts {pr}")));
    if undo.len() > 1 {
        parts.push("The last of these is the culprit. The others tried to mend it, and a build with them still fails.".to_owned());
    }
    parts.extend(
        case.it
            .asked
            .as_ref()
            .map(|word| match word.reason.as_str() {
                "" => format!("Asked for by {}.", word.by),
                reason => format!("Asked for by {}: {}", word.by, code(reason)),
            }),
    );
    parts.extend(
        incident
            .into_iter()
            .flat_map(|incident| accusation(case, incident)),
    );
    parts.push(dependents_line(dependents));
    paragraphs(parts)
}

pub(super) fn report_revert(
    case: &mut Case<'_>,
    incident: Option<&Incident>,
    dependents: &[PrRef],
    left_to_people: Option<&str>,
) {
    let revert = case.it.revert.clone();
    let is_open = revert.as_ref().map(|it| &it.pr);
    let stance = match (&case.it.stage, is_open) {
        (Stage::Withdrawn { why }, _) => format!("No revert is needed, because {}.", prose(why)),
        (Stage::Dismissed, Some(pr)) => format!("{pr} was closed, so I am leaving this to people."),
        (Stage::Paused { why, .. }, _) => format!("The revert is on hold: {}.", prose(why)),
        (Stage::Declined { why }, None) => format!(
            "I am not reverting it, because {}. A committer can with `/landbot revert`.",
            prose(why)
        ),
        (Stage::Declined { why }, Some(pr)) => format!(
            "{pr} would revert it. I am leaving that to people, because {}.",
            prose(why)
        ),
        (_, Some(pr)) => {
            format!("{pr} reverts it. That implies no fault, and I will help to reapply it.")
        }
        (_, None) => return,
    };
    let is_live = !matches!(case.it.stage, Stage::Withdrawn { .. } | Stage::Dismissed);
    let mut status = vec![format!(
        "**{}** {stance}",
        if is_live && incident.is_some() {
            "Blamed."
        } else {
            "Revert:"
        }
    )];
    if is_live {
        status.extend(
            incident
                .into_iter()
                .flat_map(|incident| accusation(case, incident)),
        );
        status.push(dependents_line(dependents));
        if revert.is_some() || matches!(case.it.stage, Stage::Paused { .. }) {
            status.push("If this is wrong, close the revert. For time to fix it, comment `/landbot hold 2h`.".to_owned());
        }
        let what = incident.map_or(
            "A revert of this change was asked for.".to_owned(),
            |incident| {
                format!(
                    "This change broke {}.",
                    crate::text::link(incident.lead().builder(), &incident.lead().first.url)
                )
            },
        );
        let notice = format!("{}{what} {stance}", about::author_and_merger(case.pull));
        case.decision
            .status(case.place(), "reversal", paragraphs(status));
        case.decision.notify(
            case.place(),
            format!("blamed:{}", case.name(Own::Revert)),
            notice,
        );
        case.it.told = true;
    } else if case.it.told {
        case.decision
            .status(case.place(), "reversal", paragraphs(status));
    }

    let Some(revert) = revert.filter(|revert| is_live || !revert.is_own()) else {
        return;
    };
    let next = match (&case.it.stage, left_to_people) {
        (Stage::Proposed, _) if case.world.state.queued(&revert.pr).is_some() => String::new(),
        (Stage::Proposed, Some(why)) => format!("I am not merging it myself, because {why}. A committer can comment `/landbot land`."),
        (Stage::Proposed, None) => "A committer can comment `/landbot land` to merge it. It needs no approval. Closing it ends the matter.".to_owned(),
        _ => stance,
    };
    let original = original(case);
    case.decision.status(
        &revert.pr,
        "reversal",
        format!("**Reverts** {original}. {next}")
            .trim_end()
            .to_owned(),
    );
}

pub(super) fn unlanded(case: &Case<'_>, revert: &Pull) -> String {
    format!(
        "{} has been open for more than {}, and no build has shown the error gone. It needs a committer to land it or close it.",
        revert.pr, case.policy.revert.escalate_after
    )
}

pub(super) fn reapply_description(case: &Case<'_>, revert: &Sha, undone: &[Sha]) -> Asked<String> {
    let mainline = case.world.mainline(&case.it.commit.repo)?;
    let own = [case.it.commit.sha.clone()];
    let originals = if undone.is_empty() { &own } else { undone };
    let mut parts = vec![
        originals
            .iter()
            .rev()
            .map(|sha| format!("This relands commit {sha}."))
            .collect::<Vec<_>>()
            .join("\n"),
    ];
    parts.push(format!("It was reverted in {revert}."));
    parts.extend(case.it.pr.as_ref().map(|pr| format!("Original PR: {pr}")));
    let incident = case
        .world
        .state
        .incidents
        .values()
        .find(|incident| incident.culprit().as_ref() == Some(&case.it.commit));
    parts.extend(incident.map(|incident| {
        format!(
            "What was wrong: it broke {} with {}.",
            about::builders(incident),
            code(&incident.error.message)
        )
    }));
    // The squash commit's author is whoever opened the pull request, which here is landbot.
    let mut authors: Vec<&str> = originals
        .iter()
        .filter_map(|sha| Some(mainline.get(sha)?.author.as_str()))
        .collect();
    authors.sort_unstable();
    authors.dedup();
    parts.push(
        authors
            .iter()
            .map(|author| format!("Co-authored-by: {}", defuse(author)))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    Ok(paragraphs(parts))
}

fn from_a_fork(case: &Case<'_>, revert: &Sha) -> String {
    let branch = case.name(Own::Reapply);
    let commands = [
        format!("git fetch upstream {}", case.policy.branch),
        format!("git switch -c {branch} FETCH_HEAD"),
        format!("git revert --no-edit {revert}"),
        "# make the fix and commit it, then:".to_owned(),
        format!("git push origin {branch}"),
    ];
    format!(
        "To reapply it, run this in a clone of your fork in which `upstream` is {}, and open a pull request that says what was wrong \
         and how it is fixed. I will recognise it, and a committer's `/landbot land` there puts it in this one's place.\n\n{}",
        case.it.commit.repo,
        block(&commands),
    )
}

pub(super) fn report_reverted(
    case: &mut Case<'_>,
    revert: &Sha,
    reapply: Option<&Pull>,
    missing: &[&str],
    dependents: &[PrRef],
) {
    let is_own = case.it.reapply.as_ref().is_some_and(super::Tracked::is_own);
    let next = match reapply {
        Some(pull) if is_own => format!(
            "{} is a reapply for you to push the fix to, on the branch {}.",
            pull.pr,
            code(&pull.head_branch)
        ),
        Some(pull) => format!("{} reapplies it.", pull.pr),
        None => from_a_fork(case, revert),
    };
    let status = paragraphs([
        format!("**Reverted** in {revert}. {next}"),
        dependents_line(dependents),
    ]);
    case.decision.status(case.place(), "reversal", status);
    let name = format!("reverted:{}", case.name(Own::Revert));
    let pointer = if is_own {
        next
    } else {
        "The status comment says how it comes back.".to_owned()
    };
    if is_own || reapply.is_none() {
        case.decision.notify(
            case.place(),
            name,
            format!(
                "{}This change was reverted in {revert}. {pointer}",
                about::author_and_merger(case.pull)
            ),
        );
    }
    if let Some(Ok(Some(merged))) = case.it.revert.as_ref().map(|it| case.world.pull(&it.pr))
        && merged.merge().is_some()
    {
        case.decision.status(
            &merged.pr,
            "reversal",
            format!("**Reverted** {}.", original(case)),
        );
    }

    let Some(pull) = reapply.filter(|pull| pull.is_open()) else {
        return;
    };
    let original = original(case);
    let next = if case.world.state.queued(&pull.pr).is_some() || (is_own && missing.is_empty()) {
        String::new()
    } else if is_own {
        let needs: Vec<String> = missing.iter().map(|what| format!("- {what}")).collect();
        format!(
            " Say in the description how it was fixed. I will queue it with no further command once it has:\n\n{}",
            needs.join("\n")
        )
    } else {
        " A committer's `/landbot land` queues it in the original's place.".to_owned()
    };
    case.decision.status(
        &pull.pr,
        &format!("reapply:{}", case.it.commit.sha.short()),
        format!("**Reapplies** {original}.{next}"),
    );
}

pub(super) fn reminder(case: &Case<'_>, reapply: Option<&Pull>) -> String {
    let what = reapply.map_or("This change is still reverted".to_owned(), |pull| {
        format!("The reapply, {}, is idle", pull.pr)
    });
    let rules = &case.policy.reapply;
    let who = crate::text::mention([case.it.author.as_ref()]);
    format!(
        "{who}{what}. After {} without progress I stop following it, and close my draft if there is one.",
        rules.give_up_after
    )
}

pub(super) fn report_reapplied(case: &mut Case<'_>, with: &Sha) {
    let by = case
        .it
        .reapply
        .as_ref()
        .map(|it| format!(" by {}", it.pr))
        .unwrap_or_default();
    case.decision.status(
        case.place(),
        "reversal",
        format!("**Reapplied**{by} in {with}."),
    );
}
