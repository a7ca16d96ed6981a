//! What landbot says in comments about a revert.

use super::{incident as about, reapply, standing};
use crate::{
    model::{CommitRef, Login, PrRef, Pull},
    record::{Decision, Place, PrKind, Reversal},
    revert::{
        author_of,
        rules::{Objection, Reason},
        step::{CloseReason, ReversalNews, ReversalStep},
    },
    text::{bullets, mention, prose},
    world::{Fetch, World},
};

/// The section of the status comment that a reversal writes.
pub(super) const SECTION: &str = "reversal";

/// Makes the comments that one look at a reversal calls for.
pub(crate) fn tell(step: &mut ReversalStep<'_>) -> Fetch<()> {
    for news in std::mem::take(&mut step.news) {
        match news {
            ReversalNews::Closing(pr, why) => {
                closing(&pr, &why, &mut step.decision);
                if matches!(why, CloseReason::RevertDropped) {
                    reapply::clear_ended_draft(step);
                }
            }
            ReversalNews::MadeWay { own, theirs, asker } => {
                let why = CloseReason::ReplacedBy(PrKind::Revert, theirs);
                let text = format!(
                    "{}I am closing this, because {why}. To merge that one instead, comment `/landbot land` there.",
                    mention([Some(&asker)])
                );
                step.decision.notify(&own, "made-way".to_owned(), text);
            }
            ReversalNews::Standing {
                objection,
                dependents,
            } => standing::tell(step, objection.as_ref(), &dependents)?,
            ReversalNews::GoesAlong(commit) => goes_along(step, &commit)?,
            ReversalNews::NeedsCommitter(objections) => needs_committer(step, &objections)?,
            ReversalNews::Unlanded(revert) => unlanded(step, &revert),
            ReversalNews::Undone(by) => status(
                step,
                format!("**Undone** in {by}, which brings back what this change had reverted."),
            ),
            ReversalNews::Reverted {
                by,
                missing,
                guesses,
                dependents,
            } => reapply::reverted(step, &by, &missing, &guesses, &dependents)?,
            ReversalNews::RevertDropped => status(
                step,
                "**Not reverted.** A force-push has removed the revert, so this change is in again.".to_owned(),
            ),
            ReversalNews::Dropped => reapply::dropped(step),
            ReversalNews::FixIsOut(by) => reapply::fix_is_out(step, &by),
            ReversalNews::Reminder => reapply::reminder(step)?,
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
            Self::Needless(why) => write!(f, "this revert is no longer needed, because {}", prose(&why.to_string())),
            Self::ReplacedBy(PrKind::Revert, pr) => write!(f, "{pr} makes the same revert"),
            Self::ReplacedBy(PrKind::Reapply, pr) => write!(f, "{pr} reapplies the change instead"),
            Self::Outgrown => f.write_str("a later commit tried to fix the change and failed, so I am opening a revert of both"),
            Self::BaseDropped(sha) => write!(f, "merging it would bring back {sha}, which a force-push has removed. If the revert is still due, I will open a new one"),
            Self::RevertedBy(sha) => write!(f, "{sha} has reverted the change already"),
            Self::ReappliedBy(sha) => write!(f, "{sha} has brought the change back already"),
            Self::RevertDropped => f.write_str("the revert is no longer on the branch, so the change is still in and needs no reapply"),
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
        return Ok(vec![world.pusher_of(commit)?]);
    };
    let merger = pull.merge().and_then(|merge| merge.by.as_ref());
    Ok(vec![
        Some(author_of(world, pull)),
        merger,
        world.state.lander_of(Some(&pull.pr)),
    ])
}

fn needs_committer(step: &mut ReversalStep<'_>, objections: &[Objection]) -> Fetch<()> {
    let Some(revert) = step.reversal.revert() else {
        return Ok(());
    };
    // A revert that may itself be broken is news even to whoever has been asked to land it, so that gets a comment of its own.
    let is_risky = (objections.iter()).any(|it| matches!(it.reason, Reason::SemanticConflicts(_)));
    let (suffix, advice) = match objections.iter().all(Objection::yields_to_land) {
        true if is_risky => (
            "",
            "The revert may break the build in another way, so a fix may be safer. To merge it now anyway, comment `/landbot land`. To reject it, close it.",
        ),
        true => (
            "",
            "To merge it now anyway, comment `/landbot land`. To reject it, close it.",
        ),
        false => (
            ":blocked",
            "`/landbot land` cannot override that. If a check failed by chance, re-run it. If the revert itself is broken, close it and fix the original error instead. To merge it regardless, do so on GitHub.",
        ),
    };
    let people = people(step.world, &step.reversal.commit, step.pull)?;
    let reasons = bullets(objections.iter().map(|it| prose(&it.reason.to_string())));
    let (stance, later) = match objections.iter().all(Objection::is_wait) {
        true if objections.iter().all(Objection::may_end_by_itself) => (
            "I cannot merge it on my own yet",
            " If nobody acts, I will merge it once that wait is over, which may take a long time.",
        ),
        true => (
            "I cannot merge it on my own",
            " Waiting will not help: it stays queued, but does not land until a person acts.",
        ),
        false => ("I will not merge it on my own", ""),
    };
    let text = format!(
        "{}This revert needs a committer to look at it. {stance}, because:\n\n{reasons}\n\n{advice}{later}",
        mention(
            people
                .into_iter()
                .chain(step.policy.maintainers.iter().map(Some))
        ),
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
            format!("That is what {} asked for.", request.by)
        }
        _ => "This change tried to fix that one, but a build with both still fails.".to_owned(),
    };
    let text = format!(
        "{}I have opened {} to revert this change together with {}. {why}\n\n\
         To stop that, a committer can close the revert, or comment `/landbot hold 2h` here to delay it.",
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
        let incident = step.world.state.accusers(&step.reversal.commit).next();
        let broke = incident.map(|it| format!(", which broke {},", about::first_builder(it)));
        let text = format!(
            "{}{} is still on the branch, and its revert, {revert}, has been open for more than {}. \
             Could a committer look at the revert, and either comment `/landbot land` there or close it?",
            original(&step.reversal),
            broke.unwrap_or_default(),
            step.policy.revert.escalate_after
        );
        step.decision
            .notify(contact, format!("unlanded:{revert}"), text);
    }
}
