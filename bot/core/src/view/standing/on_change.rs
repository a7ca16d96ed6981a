//! The comments on the change itself: what it broke, what landbot does about that, and what its author can do.

use super::Standing;
use crate::{
    model::PrRef,
    record::{Pin, Stage, Tracked},
    revert::{rules::Reason, step::Dependents},
    text::{bullets, code, fold, link, paragraphs, prose},
    view::{
        description::{self, Order},
        incident as about,
    },
};

impl Standing<'_> {
    /// The status comment, and the shorter comment that notifies people.
    pub(super) fn on_the_change(
        &self,
        stance: String,
        dependents: &Dependents,
    ) -> (String, String) {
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
    pub(super) fn stance(&self) -> Option<String> {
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
}
