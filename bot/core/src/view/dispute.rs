//! What landbot says when someone disputes its blame with `/landbot not-me`.

use std::collections::BTreeMap;

use super::incident as about;
use crate::{
    model::{CommitRef, Login, stamp},
    policy::Mode,
    record::{BlameResponse, Decision, Hold, Incident, Place},
    revert::awaits_land,
    text::{bullets, code, fold, link, mention, paragraphs},
    world::{Fetch, World},
};

/// The name of the comment, which goes by the first of the incidents that are disputed together.
pub(crate) fn name(incident: &Incident) -> String {
    format!("dispute:{}", incident.id)
}

/// What becomes of the revert of `commit` when a hold on it ends.
pub(crate) fn after_the_hold(world: World<'_>, commit: &CommitRef) -> Fetch<String> {
    let reversal =
        (world.state.reversal_of(commit)).filter(|it| it.ended.is_none() && it.stage.is_standing());
    let Some(reversal) = reversal.filter(|it| it.revert().is_some() || it.stage.is_going_ahead())
    else {
        return Ok("As things stand, I will not revert this change after that either.".to_owned());
    };
    let may = match reversal.revert().map(|it| &it.pr) {
        Some(pr) if awaits_land(world, reversal)? => {
            return Ok(format!(
                "Even after that, I will merge the revert, {pr}, only if a committer comments `/landbot land` there."
            ));
        }
        Some(pr) => format!("merge the revert, {pr}, with no further command"),
        None if world.mode(&commit.repo)? == Mode::Merge => {
            "open a revert and merge it myself".to_owned()
        }
        None => "open a revert".to_owned(),
    };
    Ok(match reversal.requested {
        Some(_) => format!("After that, I may {may}."),
        None => format!("If the build still fails after that, I may {may}."),
    })
}

/// Asks `people` who is right about `commit`.
pub(crate) fn question(
    world: World<'_>,
    (incident, commit): (&Incident, &CommitRef),
    hold: &Hold,
    people: &[&Login],
) -> Fetch<String> {
    let state = world.state;
    let reason = match hold.reason.as_str() {
        "" => ".".to_owned(),
        reason => format!(": {}", code(reason)),
    };
    let lead = format!(
        "{}I {} breaking {}, and {} disputes that{reason}",
        mention(people.iter().copied().map(Some)),
        if incident.culprit().is_some() {
            "blamed this change for"
        } else {
            "suspected this change of"
        },
        about::builders(incident),
        hold.by,
    );
    let reversal = state.reversal_of(commit).filter(|it| it.ended.is_none());
    let delay = "comment `/landbot hold 1d` to delay a revert while the real cause is found";
    let release = "comment `/landbot release` to end the hold";
    let (innocent, guilty) = match reversal.map(|it| (it, it.revert())) {
        Some((it, _)) if !it.stage.is_standing() => (
            "comment `/landbot reapply unchanged` to bring it back".to_owned(),
            "there is nothing to do: it has been reverted".to_owned(),
        ),
        Some((it, Some(revert))) => (
            format!("close the revert, {}", revert.pr),
            match awaits_land(world, it)? {
                true => format!("{release}, and then `/landbot land` on {}", revert.pr),
                false => format!("{release}, so that I can merge the revert"),
            },
        ),
        Some((it, None)) if it.stage.is_going_ahead() => (
            delay.to_owned(),
            format!("{release}, so that I can open a revert"),
        ),
        _ => (
            "there is nothing to do: I am not reverting it".to_owned(),
            "it needs a fix. For a revert, comment `/landbot release` and then `/landbot revert`"
                .to_owned(),
        ),
    };
    let until = (state.holds.get(&hold.on)).map_or(hold.until, |it| it.until.max(hold.until));
    let deadline = match reversal.is_some_and(|it| it.stage.is_going_ahead()) {
        true => format!(
            "If nobody answers, the hold ends at {}. {}",
            stamp(until),
            after_the_hold(world, commit)?
        ),
        false => String::new(),
    };
    let request = match people {
        [] => "Any committer can settle this:",
        _ => "Could you check who is right?",
    };
    Ok(paragraphs([
        lead,
        about::error(incident),
        request.to_owned(),
        bullets([
            format!("If the change is innocent, {innocent}."),
            format!("If the change is the cause, {guilty}."),
        ]),
        deadline,
        fold("My evidence", &about::reasons(incident, Some(commit))),
    ]))
}

/// Rewrites each question about `incident` that no longer needs an answer.
pub(super) fn settle(world: World<'_>, incident: &Incident, decision: &mut Decision) -> Fetch<()> {
    // The commits of one pull request share a comment, which is about the latest dispute.
    let mut latest = BTreeMap::new();
    for dispute in incident.disputes() {
        let pr = world.pull_of(&dispute.commit)?.map(|pull| &pull.pr);
        latest.insert(Place::of(&dispute.commit, pr), dispute);
    }
    for (place, dispute) in latest {
        let all = (world.state.incidents.values())
            .map(|it| if it.id == incident.id { incident } else { it });
        let disputed = Vec::from_iter(all.filter(|it| it.responses.contains(dispute)));
        let outcomes: Option<Vec<String>> =
            disputed.iter().map(|it| outcome(it, dispute)).collect();
        let (Some(first), Some([outcome, ..])) = (disputed.first(), outcomes.as_deref()) else {
            continue;
        };
        let text = format!(
            "{} disputed that this change broke {}. Nobody needs to answer that any more: {outcome}.",
            dispute.by,
            about::builders(first)
        );
        decision.notify(place, name(first), text);
    }
    Ok(())
}

/// What has happened since `dispute` to settle it.
fn outcome(incident: &Incident, dispute: &BlameResponse) -> Option<String> {
    let (history, culprit) = (&incident.history, incident.culprit());
    let is_since =
        |time: Option<_>| time > Some(dispute.at) && culprit.as_ref() == Some(&dispute.commit);
    Some(match (&culprit, &incident.gone) {
        (_, Some(_)) if history.has_cleared(&dispute.commit) => {
            "builds have shown that it was not the cause".to_owned()
        }
        (Some(other), _) if *other != dispute.commit => format!("I now blame {other}"),
        (_, Some(pass)) => format!(
            "the error is gone in a later build of {}",
            link(&pass.builder, &pass.url)
        ),
        _ if is_since(history.reverted) => "the change has been reverted".to_owned(),
        _ if is_since(history.revert_dismissed) => "its revert is no longer open".to_owned(),
        _ => return None,
    })
}
