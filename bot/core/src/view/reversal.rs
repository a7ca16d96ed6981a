//! What landbot says in comments about a revert.

use super::{description, reapply};
use crate::{
    model::{CommitRef, Login, PrRef, Pull},
    record::{Decision, Place, PrKind, Reversal, Stage},
    revert::{
        author_of,
        rules::{Objection, Reason},
        step::{CloseReason, Dependents, ReversalNews, ReversalStep},
    },
    text::{link, mention, paragraphs, prose},
    world::{ChangeKind, Fetch, World},
};

/// The section of the status comment that a reversal writes.
pub(super) const SECTION: &str = "reversal";

/// Makes the comments that one look at a reversal calls for.
pub(crate) fn tell(step: &mut ReversalStep<'_>) -> Fetch<()> {
    for news in std::mem::take(&mut step.news) {
        match news {
            ReversalNews::Closing(pr, why) => closing(&pr, &why, &mut step.decision),
            ReversalNews::MadeWay { own, theirs, asker } => {
                let why = CloseReason::ReplacedBy(PrKind::Revert, theirs);
                let text = format!(
                    "{}I am closing this, because {why}. Comment `/landbot land` there.",
                    mention([Some(&asker)])
                );
                step.decision.notify(&own, "made-way".to_owned(), text);
            }
            ReversalNews::Standing {
                objection,
                dependents,
            } => standing(step, objection.as_ref(), &dependents)?,
            ReversalNews::GoesAlong(commit) => goes_along(step, &commit)?,
            ReversalNews::NeedsCommitter(objections) => needs_committer(step, &objections)?,
            ReversalNews::Unlanded(revert) => unlanded(step, &revert),
            ReversalNews::Undone(by) => status(step, format!("**Undone** in {by}.")),
            ReversalNews::Reverted {
                by,
                missing,
                guesses,
                dependents,
            } => reapply::reverted(step, &by, &missing, &guesses, &dependents)?,
            ReversalNews::FixIsOut(by) => reapply::fix_is_out(step, &by),
            ReversalNews::Reminder => reapply::reminder(step),
            ReversalNews::GivenUp => reapply::given_up(step),
            ReversalNews::Reapplied(with) => reapply::reapplied(step, &with),
        }
    }
    Ok(())
}

pub(crate) fn closing(pr: &PrRef, why: &CloseReason, decision: &mut Decision) {
    decision.status(pr, SECTION, format!("**Closed:** {why}."));
}

impl std::fmt::Display for CloseReason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Needless(why) => write!(f, "no longer needed, because {}", prose(&why.to_string())),
            Self::ReplacedBy(PrKind::Revert, pr) => write!(f, "{pr} makes the same revert"),
            Self::ReplacedBy(PrKind::Reapply, pr) => write!(f, "{pr} reapplies the change instead"),
            Self::Outgrown => f.write_str("a later commit builds on the change and did not mend it, so I am opening a revert of both"),
            Self::RevertedBy(sha) => write!(f, "{sha} has reverted the change already"),
            Self::ReappliedBy(sha) => write!(f, "{sha} has brought the change back already"),
            Self::Idle(span) => write!(f, "nothing has happened to the reapply for {span}"),
            Self::OpenedLate(Some(first)) => write!(f, "a request of mine reached GitHub late, and opened {first} a second time"),
            Self::OpenedLate(None) => f.write_str("a request of mine reached GitHub late, when this was no longer needed"),
        }
    }
}

pub(super) fn place(reversal: &Reversal) -> Place {
    Place::of(&reversal.commit, reversal.pr.as_ref())
}

/// Sets the status comment on the change itself.
pub(super) fn status(step: &mut ReversalStep<'_>, text: String) {
    step.decision.status(place(&step.reversal), SECTION, text);
}

pub(super) fn original(reversal: &Reversal) -> String {
    (reversal.pr.as_ref()).map_or(reversal.commit.sha.to_string(), PrRef::to_string)
}

/// The author, and whoever merged the change, asked landbot to, or pushed it.
pub(super) fn people<'a>(
    world: World<'a>,
    commit: &CommitRef,
    pull: Option<&'a Pull>,
) -> Fetch<Vec<Option<&'a Login>>> {
    let Some(pull) = pull else {
        let push = world
            .mainline(&commit.repo)?
            .push_of(&commit.sha, world.branch_pushes(&commit.repo)?);
        return Ok(vec![push.and_then(|push| push.by.as_ref())]);
    };
    let merger = pull.merge().and_then(|merge| merge.by.as_ref());
    Ok(vec![
        Some(author_of(world, pull)),
        merger,
        world.state.lander_of(Some(&pull.pr)),
    ])
}

/// What landbot does about a change that still stands, and what people can do about that.
fn stance(
    reversal: &Reversal,
    is_merged: bool,
    objection: Option<&Objection>,
) -> Option<(String, &'static str)> {
    const VETO: &str = "If this is wrong, close the revert or comment `/landbot not-me`. For time to fix it, comment `/landbot fixing` or `/landbot hold 2h`.";
    Some(
        match (&reversal.stage, reversal.revert().map(|it| &it.pr)) {
            (Stage::Withdrawn { why }, _) => {
                (format!("No revert is needed, because {}.", prose(why)), "")
            }
            (Stage::Dismissed, Some(pr)) if is_merged => (
                format!(
                    "{pr} was merged, but the branch has no exact revert, so I am leaving this to people."
                ),
                "",
            ),
            (Stage::Dismissed, Some(pr)) => (
                format!("{pr} was closed, so I am leaving this to people."),
                "",
            ),
            (Stage::Waiting { why, .. }, None) => {
                (format!("A revert is on hold: {}.", prose(why)), "")
            }
            (Stage::Waiting { why, .. }, Some(pr)) => (
                format!("The revert, {pr}, is on hold: {}.", prose(why)),
                VETO,
            ),
            (Stage::Declined { why }, None) => (
                format!("I am not reverting it, because {}.", prose(why)),
                match objection.map(|it| &it.reason) {
                    Some(Reason::Conflict(..)) => "It needs a fix, or a revert made by hand.",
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
        },
    )
}

fn standing(
    step: &mut ReversalStep<'_>,
    objection: Option<&Objection>,
    dependents: &Dependents,
) -> Fetch<()> {
    let (world, reversal) = (step.world, &step.reversal);
    let revert = reversal
        .revert()
        .map_or(Ok(None), |it| world.pull(&it.pr))?;
    let Some((stance, advice)) =
        stance(reversal, revert.and_then(Pull::merge).is_some(), objection)
    else {
        return Ok(());
    };
    let rest = paragraphs([description::dependents(dependents), advice.to_owned()]);
    let (status, opening) = match world.state.accusers(&reversal.commit).next() {
        _ if matches!(reversal.stage, Stage::Withdrawn { .. } | Stage::Dismissed) => {
            (format!("**Not reverted.** {stance}"), String::new())
        }
        Some(incident) => (
            paragraphs([
                format!("**Blamed.** {stance}"),
                description::accusation(incident),
                rest,
            ]),
            format!(
                "This change broke {}. ",
                link(incident.lead().builder(), &incident.lead().first.url)
            ),
        ),
        None => (
            paragraphs([format!("**Revert asked for.** {stance}"), rest]),
            "A revert of this change was asked for. ".to_owned(),
        ),
    };
    if reversal.told {
        let notice = format!(
            "{}{opening}{stance}",
            mention(people(world, &reversal.commit, step.pull)?)
        );
        step.decision.status(place(reversal), SECTION, status);
        step.decision.notify(
            place(reversal),
            format!("blamed:{}", reversal.name(PrKind::Revert)),
            notice,
        );
    }

    let Some(revert) = reversal.revert() else {
        return Ok(());
    };
    let next = match (&reversal.stage, objection) {
        // When landbot closes its own revert, it says why there already.
        (Stage::Withdrawn { .. }, _) if revert.is_own() => return Ok(()),
        (Stage::Dismissed, _) if !reversal.told => return Ok(()),
        (Stage::Proposed, _) if step.to_queue.is_some() || world.state.queued(&revert.pr).is_some() => String::new(),
        (Stage::Proposed, _) if matches!(world.kind_of_commit(&reversal.commit)?, ChangeKind::Revert(_)) => {
            " That brings a change back, so it needs review like any other.".to_owned()
        }
        (Stage::Proposed, Some(Objection { reason, .. })) if !matches!(reason, Reason::ModeMergesNone | Reason::NotOwn) => {
            format!(" I am not merging it myself, because {}. A committer can comment `/landbot land`.", prose(&reason.to_string()))
        }
        (Stage::Proposed, _) => " A committer can comment `/landbot land` to merge it. It needs no approval. If it is wrong, close it.".to_owned(),
        _ => format!(" {stance}"),
    };
    step.decision.status(
        &revert.pr,
        SECTION,
        format!("**Reverts** {}.{next}", original(reversal)),
    );
    Ok(())
}

fn needs_committer(step: &mut ReversalStep<'_>, objections: &[Objection]) -> Fetch<()> {
    let Some(revert) = step.reversal.revert() else {
        return Ok(());
    };
    // A revert that may itself be broken is news even to whoever has been asked to land it, so that gets a comment of its own.
    let (suffix, advice) = match objections.iter().all(Objection::yields_to_land) {
        true => (
            "",
            "If it should go in now, comment `/landbot land`. If it is wrong, close it.",
        ),
        false => (
            ":blocked",
            "`/landbot land` does not get past that. Run the check again if one has failed, or merge the revert on GitHub, or close it.",
        ),
    };
    let people = people(step.world, &step.reversal.commit, step.pull)?;
    let reasons: Vec<String> = objections
        .iter()
        .map(|it| format!("- {}", prose(&it.reason.to_string())))
        .collect();
    let text = format!(
        "{}This revert needs a committer. I am not merging it myself, because:\n\n{}\n\n{advice}",
        mention(
            people
                .into_iter()
                .chain(step.policy.maintainers.iter().map(Some))
        ),
        reasons.join("\n"),
    );
    let name = format!(
        "needs-committer:{}{suffix}",
        step.reversal.name(PrKind::Revert)
    );
    step.decision.notify(&revert.pr, name, text);
    Ok(())
}

/// Tells the people of another commit that landbot's revert takes it out.
fn goes_along(step: &mut ReversalStep<'_>, commit: &CommitRef) -> Fetch<()> {
    let (pull, Some(revert)) = (step.world.pull_of(commit)?, step.reversal.revert()) else {
        return Ok(());
    };
    let why = match &step.reversal.requested {
        Some(request) if step.reversal.along.contains(&commit.sha) => {
            format!("as {} asked", request.by)
        }
        _ => "which it builds on, because a build with both still fails".to_owned(),
    };
    let text = format!(
        "{}{} reverts this along with {}, {why}. \
         If this is wrong, a committer can close the revert, or comment `/landbot hold 2h` here.",
        mention(people(step.world, commit, pull)?),
        revert.pr,
        original(&step.reversal),
    );
    let name = format!("along:{}", step.reversal.name(PrKind::Revert));
    step.decision
        .notify(Place::of(commit, pull.map(|pull| &pull.pr)), name, text);
    Ok(())
}

fn unlanded(step: &mut ReversalStep<'_>, revert: &PrRef) {
    if let Some(contact) = &step.policy.contact {
        let text = format!(
            "{revert} has been open for more than {}, and no build has shown the error gone. It needs a committer to land it or close it.",
            step.policy.revert.escalate_after
        );
        step.decision
            .notify(contact, format!("unlanded:{revert}"), text);
    }
}
