//! A change on its way out of the branch, or back in.

use maud::{Markup, html};

use super::parts::{Site, Tone, badge};
use crate::web::api::{RevertState, RevertView};

pub(super) const NONE: &str = "No revert is under way, and nothing waits for a reapply.";

pub(super) fn row(site: &Site, it: &RevertView) -> Markup {
    let is_observed = it.only_observed && matches!(it.state, RevertState::Declined);
    let (tone, word) = match it.state {
        _ if is_observed => (Tone::Grey, "not reverted"),
        RevertState::Proposed => (Tone::Red, "revert proposed"),
        RevertState::Declined => (Tone::Red, "needs a person"),
        RevertState::Paused => (Tone::Amber, "revert waiting"),
        RevertState::Withdrawn => (Tone::Grey, "no revert needed"),
        RevertState::Dismissed => (Tone::Grey, "revert closed"),
        RevertState::Reverted | RevertState::GivenUp => (Tone::Amber, "reverted"),
        RevertState::Reapplied => (Tone::Green, "reapplied"),
    };
    html! {
        p {
            (badge(tone, word)) " "
            @if it.cleared { (badge(Tone::Green, "cleared")) " " }
            (site.commit(&it.commit))
        }
        @if is_observed {
            p.faint { "landbot blames this commit. It only observes this repository, so it tells nobody and reverts nothing." }
        } @else if let Some(next) = &it.next {
            p.faint { (site.sentence(next)) }
        } @else if let Some(pr) = it.reapply.as_ref().or(it.revert.as_ref()) {
            p.faint { "See " (site.pr(pr)) "." }
        }
        @if let Some(commit) = &it.reverted_by {
            p { small {
                "Reverted in " (site.commit(commit)) "."
                @if let Some(at) = it.idle_since { " The last activity was " (site.ago(at)) "." }
            } }
        }
    }
}
