//! The status comment on the revert of a change that is still in.

use super::Standing;
use crate::{
    model::ReviewDecision,
    record::Stage,
    revert::rules::Reason,
    text::prose,
    view::{incident as about, reversal::original},
    world::{ChangeKind, Fetch},
};

impl Standing<'_> {
    /// `None` if the comment stays as it is.
    pub(super) fn on_the_revert(&self) -> Fetch<Option<String>> {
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
