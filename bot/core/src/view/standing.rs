//! What landbot says about a change that is still in, and that is blamed or that someone wants reverted.
//!
//! The words change only with the stage of the revert, and not with each thing that it waits for in the queue.
//! Otherwise every check would cost an edit of three comments.

use super::{
    description::{self, Order},
    incident as about,
    reversal::{SECTION, original, people, place},
};
use crate::{
    model::{PrRef, Pull, ReviewDecision},
    record::{Incident, Pin, PrKind, Stage, Tracked},
    revert::{
        also_undone, awaits_land,
        rules::{Objection, Reason},
        step::{Dependents, ReversalStep},
    },
    text::{bullets, code, fold, link, list, mention, paragraphs, prose},
    world::{ChangeKind, Fetch},
};

struct Standing<'a> {
    step: &'a ReversalStep<'a>,
    /// The first objection to the revert.
    objection: Option<&'a Objection>,
    /// The first error that the change is blamed for. With none, a person has asked for the revert.
    incident: Option<&'a Incident>,
    revert: Option<&'a Pull>,
    /// The revert is merged only on a committer's command.
    awaits_land: bool,
    /// The other commits that the revert takes out, as a list.
    others: String,
}

pub(super) fn tell(
    step: &mut ReversalStep<'_>,
    objection: Option<&Objection>,
    dependents: &Dependents,
) -> Fetch<()> {
    let (world, reversal) = (step.world, &step.reversal);
    let it = Standing {
        step,
        objection,
        incident: world.state.accusers(&reversal.commit).next(),
        revert: (reversal.revert()).map_or(Ok(None), |it| world.pull(&it.pr))?,
        awaits_land: awaits_land(world, reversal)?,
        others: list(
            also_undone(world, reversal)?
                .iter()
                .map(|it| it.sha.short()),
        ),
    };
    let Some(stance) = it.stance() else {
        return Ok(());
    };
    let (status, notice) = it.on_the_change(stance, dependents);
    let on_the_revert = it.on_the_revert()?;
    if reversal.told {
        let people = mention(people(world, &reversal.commit, step.pull)?);
        let name = format!("blamed:{}", reversal.name(PrKind::Revert));
        step.decision.status(place(reversal), SECTION, status);
        (step.decision).notify(place(reversal), name, people + &notice);
    }
    if let Some((revert, text)) = reversal.revert().zip(on_the_revert) {
        step.decision.status(&revert.pr, SECTION, text);
    }
    Ok(())
}

impl Standing<'_> {
    fn revert_pr(&self) -> Option<&PrRef> {
        self.step.reversal.revert().map(|it| &it.pr)
    }

    fn reason(&self) -> Option<&Reason> {
        self.objection.map(|it| &it.reason)
    }

    fn is_merged(&self) -> bool {
        self.revert.and_then(Pull::merge).is_some()
    }

    /// A sentence about the other commits that the revert takes out, if there are any.
    fn also(&self, revert: &str) -> String {
        match self.others.as_str() {
            "" => String::new(),
            others => format!(" {revert} also takes out {others}."),
        }
    }

    /// Keeps "not yet" from reading as a promise to merge.
    fn after_the_wait(&self) -> &'static str {
        match self.awaits_land {
            true => {
                " Even after that, I will merge the revert only if a committer comments `/landbot land` on it."
            }
            false => "",
        }
    }

    /// The status comment, and the shorter comment that notifies people.
    fn on_the_change(&self, stance: String, dependents: &Dependents) -> (String, String) {
        let reversal = &self.step.reversal;
        if matches!(reversal.stage, Stage::Withdrawn { .. } | Stage::Dismissed) {
            let headline = match reversal.stage == Stage::Dismissed && self.is_merged() {
                true => "Please check how much of this change is still in.",
                false => "Not reverted.",
            };
            return (format!("**{headline}** {stance}"), stance);
        }
        let stance = stance + &self.also("The revert");
        let (lead, brief, evidence) = match self.incident {
            Some(incident) => {
                let broke = description::what_broke(incident, &about::builders(incident));
                let evidence = paragraphs([
                    about::reasons(incident, incident.culprit().as_ref()),
                    about::how_to_reproduce(incident),
                ]);
                (
                    format!("**This change {broke}:**\n\n{}", about::error(incident)),
                    format!(
                        "This change broke {}: {}",
                        about::first_builder(incident),
                        code(&incident.error.message)
                    ),
                    fold(
                        "Why I blame this change, and how to reproduce the failure",
                        &evidence,
                    ),
                )
            }
            None => {
                let asked = match &reversal.requested {
                    Some(request) if request.reason.is_empty() => format!(" by {}.", request.by),
                    Some(request) => format!(" by {}: {}", request.by, code(&request.reason)),
                    None => ".".to_owned(),
                };
                (
                    format!("**A revert of this change was asked for**{asked}"),
                    format!("A revert of this change was asked for{asked}"),
                    String::new(),
                )
            }
        };
        let (later, options) = (
            description::dependents(dependents, Order::Before),
            bullets(self.options()),
        );
        (
            paragraphs([lead, stance.clone(), later, options.clone(), evidence]),
            paragraphs([brief, stance, options]),
        )
    }

    /// What landbot has done about the change, and will do. `None` while its revert is being opened.
    fn stance(&self) -> Option<String> {
        let (state, reversal) = (self.step.world.state, &self.step.reversal);
        Some(match (&reversal.stage, self.revert_pr()) {
            (Stage::Withdrawn { why }, _) => {
                let pass = (state.incidents_of(reversal).rev()).find_map(|it| it.gone.as_ref());
                let pass = pass.map(|it| format!(" See {}.", link(&it.builder, &it.url)));
                format!(
                    "No revert is needed any more, because {}.{}",
                    prose(why),
                    pass.unwrap_or_default()
                )
            }
            (Stage::Dismissed, Some(pr)) if self.is_merged() => format!(
                "The revert, {pr}, was merged, but no commit on the branch undoes exactly this change. \
                 So I have stopped tracking it, and will not offer a reapply."
            ),
            (Stage::Dismissed, Some(pr)) => format!(
                "The revert of this change, {pr}, was closed without being merged, so I will not open another on my own. \
                 If the change should be reverted after all, a committer can comment `/landbot revert`."
            ),
            (Stage::Waiting { why, .. }, None) => {
                format!("I am not opening a revert yet, because {}.", prose(why))
            }
            (Stage::Waiting { why, .. }, Some(pr)) => format!(
                "{pr} would revert it. I am not merging that yet, because {}.{}",
                prose(why),
                self.after_the_wait()
            ),
            (Stage::Declined { why }, None) => {
                format!("I am not reverting it, because {}.", prose(why))
            }
            (Stage::Declined { why }, Some(pr)) => format!(
                "{pr} would revert it. I will not merge that on my own, because {}.",
                prose(why)
            ),
            (_, Some(pr)) => self.proposal(pr),
            (_, None) => return None,
        })
    }

    fn proposal(&self, pr: &PrRef) -> String {
        let (step, reversal) = (self.step, &self.step.reversal);
        let opened = match reversal.revert().is_some_and(Tracked::is_own) {
            true => format!("I have opened {pr} to revert it."),
            false => format!("Someone has opened {pr} to revert it."),
        };
        let is_automatic = step.to_queue.is_some()
            || (step.world.state.queued(pr)).is_some_and(|pin| pin.asker().is_none());
        let when = match (is_automatic, reversal.requested.is_some()) {
            (true, true) => "I plan to merge that myself once its checks show that it is safe.",
            (true, false) => {
                "I plan to merge that myself once the builds confirm the failure and the revert is shown to be safe."
            }
            (false, _) if step.world.state.queued(pr).and_then(Pin::asker).is_some() => {
                "A committer has queued that, and I will merge it as soon as it is ready."
            }
            (false, _) => "I will merge that only if a committer comments `/landbot land` there.",
        };
        let comfort = match reversal.requested {
            None => " A revert is routine, and the change can be reapplied with a fix.",
            Some(_) => "",
        };
        format!("{opened} {when}{comfort}")
    }

    /// What the reader can do. Each command is one that would be accepted now.
    fn options(&self) -> Vec<String> {
        let (reversal, mut options) = (&self.step.reversal, Vec::new());
        let is_declined = matches!(reversal.stage, Stage::Declined { .. });
        let is_unanswered = self.incident.is_some_and(|it| {
            !(it.responses.iter()).any(|response| reversal.includes(&response.commit))
        });
        let is_held = matches!(self.reason(), Some(Reason::Held(_)));
        options.extend(match (is_declined, self.revert_pr(), self.reason()) {
            (true, _, Some(Reason::Conflict(..))) => {
                Some("Please push a fix, or make the revert by hand.".to_owned())
            }
            (true, _, Some(Reason::ReapplyIsOpen(pr))) => {
                Some(format!("To undo this revert, review and land {pr}."))
            }
            (true, Some(pr), _) => Some(format!("To merge it, a committer can comment `/landbot land` on {pr}.")),
            (true, None, Some(Reason::Refused(_))) => {
                Some("To have me try again, a committer can comment `/landbot revert`.".to_owned())
            }
            (true, None, _) => Some(
                "Please push a fix, or have a committer comment `/landbot revert`, and I will open a revert.".to_owned(),
            ),
            _ if is_held => Some(
                "A committer can comment `/landbot release` to end the hold now, or `/landbot hold 1d` for more time.".to_owned(),
            ),
            _ if is_unanswered && self.awaits_land => Some(format!(
                "If a fix is on its way, comment `/landbot fixing`. That holds the revert for {}, even if a committer queues it.",
                self.step.policy.revert.fix_wait
            )),
            _ if is_unanswered => Some(format!(
                "If a fix is on its way, comment `/landbot fixing` to delay the revert by {}.",
                self.step.policy.revert.fix_wait
            )),
            _ => Some("To delay the revert, a committer can comment `/landbot hold 2h`.".to_owned()),
        });
        if is_unanswered {
            options.push("If this change is not the cause, comment `/landbot not-me`.".to_owned());
        }
        options.extend((self.revert_pr()).map(|pr| format!("To reject the revert, close {pr}.")));
        options
    }

    /// The status comment on the revert. `None` if it stays as it is.
    fn on_the_revert(&self) -> Fetch<Option<String>> {
        let (step, world, reversal) = (self.step, self.step.world, &self.step.reversal);
        let (Some(revert), original) = (reversal.revert(), original(reversal)) else {
            return Ok(None);
        };
        let land = "To merge it, a committer can comment `/landbot land`.";
        let close = "To reject it, close it.";
        let next = match (&reversal.stage, self.reason()) {
            // When landbot closes its own revert, it says why there already.
            (Stage::Withdrawn { .. }, _) if revert.is_own() => return Ok(None),
            (Stage::Dismissed, _) if !reversal.told => return Ok(None),
            (Stage::Withdrawn { why }, _) => {
                format!("It is no longer needed, because {}. You can close it.", prose(why))
            }
            (Stage::Dismissed, _) if self.is_merged() => {
                "It was merged, but not as an exact revert, so I have stopped tracking the change.".to_owned()
            }
            (Stage::Dismissed, _) => format!(
                "This pull request was closed without being merged, so I will not open another on my own. \
                 To ask for one, a committer can comment `/landbot revert` on {original}."
            ),
            (Stage::Waiting { why, .. }, _) => {
                format!("I am not merging it yet, because {}.{}", prose(why), self.after_the_wait())
            }
            (Stage::Declined { why }, Some(Reason::Conflict(..))) => {
                format!("I cannot merge it, because {}. Please update it by hand, or close it.", prose(why))
            }
            (Stage::Declined { why }, _) => {
                format!("I will not merge it on my own, because {}. {land} {close}", prose(why))
            }
            _ if step.to_queue.is_some() || world.state.queued(&revert.pr).is_some() => String::new(),
            _ if matches!(world.kind_of_commit(&reversal.commit)?, ChangeKind::Revert(_)) => {
                "That was itself a revert, so this brings a change back, and needs review like any other.".to_owned()
            }
            (_, Some(reason)) if !matches!(reason, Reason::ModeMergesNone | Reason::NotOwn) => format!(
                "I will not merge it on my own, because {}. {land} {close}",
                prose(&reason.to_string())
            ),
            _ if self.revert.is_some_and(|it| it.review_decision == Some(ReviewDecision::Required)) => {
                format!("{land} GitHub also requires an approval. {close}")
            }
            _ => format!("{land} It needs no approval. {close}"),
        };
        let broke = (self.incident).map(|it| format!(", which broke {}", about::first_builder(it)));
        let text = format!(
            "**Reverts** {original}{}.{} {next}",
            broke.unwrap_or_default(),
            self.also("This pull request")
        );
        Ok(Some(text.trim_end().to_owned()))
    }
}
