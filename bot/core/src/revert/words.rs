//! What landbot says about a revert and a reapply.
//!
//! A description becomes a commit message, so it mentions nobody. Tools downstream look for a title
//! that starts `Revert "`, for `This reverts commit` with a full id, and for `Reverts owner/repo#N`.

use crate::{
    model::{PrRef, Pull, Sha},
    record::{Incident, Place, Stage, Tracked},
    revert::{
        context::{PrKind, RevertContext},
        follow_ups::FollowUp,
        lifecycle::Obstacle,
    },
    text::{block, code, defuse, link, list, mention, prose},
    view::incident as about,
    world::Fetch,
};

/// GitHub refuses a title of more than 256 characters, and the merge adds a number.
const LONGEST_QUOTE: usize = 220;

pub(super) fn title(verb: &str, case: &RevertContext<'_>) -> String {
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

fn original(case: &RevertContext<'_>) -> String {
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

fn accusation(case: &RevertContext<'_>, incident: &Incident) -> [String; 4] {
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
    case: &RevertContext<'_>,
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
        parts.push("The last of these is the culprit. The others name it and change the same files, and a build with them still fails.".to_owned());
    }
    parts.extend(
        case.it
            .requested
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

/// What landbot does about a commit that still stands, and what people can do about that.
fn stance(case: &RevertContext<'_>, obstacle: Option<Obstacle>) -> Option<(String, &'static str)> {
    const VETO: &str = "If this is wrong, close the revert or comment `/landbot not-me`. For time to fix it, comment `/landbot fixing` or `/landbot hold 2h`.";
    let revert = case.it.revert.as_ref().map(|it| &it.pr);
    Some(match (&case.it.stage, revert) {
        (Stage::Withdrawn { why }, _) => {
            (format!("No revert is needed, because {}.", prose(why)), "")
        }
        (Stage::Dismissed, Some(pr)) => (
            format!("{pr} was closed, so I am leaving this to people."),
            "",
        ),
        (Stage::Waiting { why, .. }, None) => (format!("A revert is on hold: {}.", prose(why)), ""),
        (Stage::Waiting { why, .. }, Some(pr)) => (
            format!("The revert, {pr}, is on hold: {}.", prose(why)),
            VETO,
        ),
        (Stage::Declined { why }, None) => (
            format!("I am not reverting it, because {}.", prose(why)),
            match obstacle {
                Some(Obstacle::Conflict) => "It needs a fix, or a revert made by hand.",
                _ => "A committer can ask for a revert with `/landbot revert`.",
            },
        ),
        (Stage::Declined { why }, Some(pr)) => (
            format!(
                "{pr} would revert it. I am leaving that to people, because {}.",
                prose(why)
            ),
            "",
        ),
        (_, Some(pr)) => (
            format!("{pr} reverts it. That implies no fault, and I will help to reapply it."),
            VETO,
        ),
        (_, None) => return None,
    })
}

pub(super) fn report_revert(
    case: &mut RevertContext<'_>,
    incident: Option<&Incident>,
    dependents: &[PrRef],
    obstacle: Option<Obstacle>,
) -> Fetch<()> {
    let Some((stance, advice)) = stance(case, obstacle) else {
        return Ok(());
    };
    let is_live = !matches!(case.it.stage, Stage::Withdrawn { .. } | Stage::Dismissed);
    case.it.told |= is_live;
    let (status, opening) = match incident {
        _ if !is_live => (format!("**Not reverted.** {stance}"), String::new()),
        Some(incident) => {
            let parts = [format!("**Blamed.** {stance}")]
                .into_iter()
                .chain(accusation(case, incident));
            let lead = incident.lead();
            (
                paragraphs(parts.chain([dependents_line(dependents), advice.to_owned()])),
                format!(
                    "This change broke {}. ",
                    link(lead.builder(), &lead.first.url)
                ),
            )
        }
        None => (
            paragraphs([
                format!("**Revert asked for.** {stance}"),
                dependents_line(dependents),
                advice.to_owned(),
            ]),
            "A revert of this change was asked for. ".to_owned(),
        ),
    };
    if case.it.told {
        let notice = format!("{}{opening}{stance}", case.people()?);
        case.decision.status(case.place(), "reversal", status);
        case.decision.notify(
            case.place(),
            format!("blamed:{}", case.it.name(PrKind::Revert)),
            notice,
        );
    }

    // When landbot closes its own revert, it says why there already.
    let is_closed_by_us =
        |it: &Tracked| it.is_own() && matches!(case.it.stage, Stage::Withdrawn { .. });
    let Some(revert) = case.it.revert.as_ref().filter(|it| !is_closed_by_us(it)) else {
        return Ok(());
    };
    let next = match (&case.it.stage, obstacle) {
        (Stage::Proposed, _) if case.world.state.queued(&revert.pr).is_some() => String::new(),
        (Stage::Proposed, _) if case.is_exact_revert()? => " That brings a change back, so it needs review like any other.".to_owned(),
        (Stage::Proposed, Some(Obstacle::NeedsCommitter(why))) => format!(" I am not merging it myself, because {why}. A committer can comment `/landbot land`."),
        (Stage::Proposed, _) => " A committer can comment `/landbot land` to merge it. It needs no approval. Closing it ends the matter.".to_owned(),
        (Stage::Dismissed, _) if !case.it.told => return Ok(()),
        _ => format!(" {stance}"),
    };
    let status = format!("**Reverts** {}.{next}", original(case));
    case.decision.status(&revert.pr, "reversal", status);
    Ok(())
}

/// Tells the people of each other commit that landbot's revert takes out.
pub(super) fn tell_follow_ups(
    case: &mut RevertContext<'_>,
    follow_ups: &[FollowUp<'_>],
) -> Fetch<()> {
    let revert = case.it.revert.as_ref();
    let Some(revert) = revert.filter(|it| it.is_own() && case.it.stage == Stage::Proposed) else {
        return Ok(());
    };
    for it in follow_ups {
        let text = format!(
            "{}{} reverts this along with {}, which it builds on, because a build with both still fails. \
             If this is wrong, a committer can close the revert, or comment `/landbot hold 2h` here.",
            case.people_of(&it.commit, it.pull)?,
            revert.pr,
            original(case),
        );
        let place = Place::of(&it.commit, it.pull.map(|pull| &pull.pr));
        case.decision.notify(
            place,
            format!("along:{}", case.it.name(PrKind::Revert)),
            text,
        );
    }
    Ok(())
}

pub(super) fn unlanded(case: &RevertContext<'_>, revert: &Pull) -> String {
    format!(
        "{} has been open for more than {}, and no build has shown the error gone. It needs a committer to land it or close it.",
        revert.pr, case.policy.revert.escalate_after
    )
}

pub(super) fn reapply_description(
    case: &RevertContext<'_>,
    revert: &Sha,
    undone: &[Sha],
) -> Fetch<String> {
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
    let commits = originals.iter().filter_map(|sha| mainline.get(sha));
    let mut authors: Vec<&str> = commits
        .flat_map(|commit| {
            let lines = commit.message.lines();
            let co_authors = lines.filter_map(|line| line.strip_prefix("Co-authored-by: "));
            co_authors.chain([commit.author.as_str()])
        })
        .filter(|author| !author.contains("[bot]"))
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

fn from_a_fork(case: &RevertContext<'_>, revert: &Sha) -> String {
    let branch = case.it.name(PrKind::Reapply);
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
    case: &mut RevertContext<'_>,
    revert: &Sha,
    reapply: Option<&Pull>,
    missing: &[&str],
    dependents: &[PrRef],
) -> Fetch<()> {
    let is_own = case.it.reapply.as_ref().is_some_and(Tracked::is_own);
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
    let name = format!("reverted:{}", case.it.name(PrKind::Revert));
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
                case.people()?
            ),
        );
    }
    if let Some(tracked) = &case.it.revert
        && let Some(merged) = case.world.pull(&tracked.pr)?
        && merged.merge().is_some()
    {
        case.decision.status(
            &merged.pr,
            "reversal",
            format!("**Reverted** {}.", original(case)),
        );
    }

    let Some(pull) = reapply.filter(|pull| pull.is_open()) else {
        return Ok(());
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
    Ok(())
}

pub(super) fn reminder(case: &RevertContext<'_>, reapply: Option<&Pull>) -> String {
    let what = reapply.map_or("This change is still reverted".to_owned(), |pull| {
        format!("The reapply, {}, is idle", pull.pr)
    });
    let rules = &case.policy.reapply;
    let who = mention([case.it.author.as_ref()]);
    format!(
        "{who}{what}. After {} without progress I stop following it, and close my draft if there is one.",
        rules.give_up_after
    )
}

pub(super) fn report_reapplied(case: &mut RevertContext<'_>, with: &Sha) {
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
