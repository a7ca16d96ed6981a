//! When landbot may merge: only what someone saw and asked for, or its own proven revert.

use landbot_core::{Sha, model::CheckState, policy::Mode, record::MergeRequest};

use super::{Judged, comments::is_plainly_inert, proof, require, reverts::has_recovered};
use crate::world::{
    World,
    checks::CheckRun,
    code::{Error, Flaw},
    hub::{Hub, MAINTAINER, Pr},
    lab::{Builder, Run, Verdict},
    orders::{Ask, Order},
};

/// Returns the kind of merge, which is counted.
pub fn merge(world: &World, merge: &MergeRequest) -> Judged<&'static str> {
    let (pr, name) = (&world.hub.prs[&merge.pr], &merge.pr);
    require!(
        ever(world, pr, |_, it| it.is_open() && is_as_squashed(it, merge)),
        "it merged {name} twice, or after it was closed or changed"
    );
    world.check_not_held(name)?;
    require!(
        ever(world, pr, |hub, it| !undoes_a_force_push(world, hub, it)),
        "it merged {name}, and so brought back what a force-push had dropped"
    );
    let is_revert = is_revert(world, pr, &merge.head);
    let kind = if is_commanded(world, merge) {
        "merges by command"
    } else if pr.is_landbots_revert() {
        is_own_proven_revert(world, pr, merge)?;
        "merges of its own reverts"
    } else {
        require!(
            pr.is_landbots_reapply() && is_asked_by_approval(world, pr, merge),
            "it merged {name}, which nobody asked for as it is now"
        );
        "merges of approved reapplies"
    };
    world.check_not_paused(pr.repo)?;
    if !is_revert {
        let at_head = world.setup.needs_approval_at_head;
        require!(
            ever(world, pr, |hub, it| it
                .approvals(hub, at_head)
                .next()
                .is_some()),
            "it merged {name} with no approval that counts"
        );
        require!(
            ever(world, pr, |_, it| *it.head() == merge.head
                && it.is_green(world)),
            "it merged {name} before all its checks had passed"
        );
    } else {
        // One more use of a name that the file lacks already is the same error, with the same fix.
        // To the linker, so is a use in any file.
        let kind = |it: &Error| {
            let file = (it.flaw != Flaw::Undefined).then(|| it.file());
            (it.repo, file, it.name, it.flaw)
        };
        // An error that has been fixed passes for main's until the builder that showed it has recovered.
        let is_mains = |error: &Error| {
            let has_it = |errors: &[Error]| errors.iter().any(|it| kind(it) == kind(error));
            let still_shows = |run: &Run| {
                matches!(&run.verdict, Verdict::Broken(all) if has_it(all))
                    && !has_recovered(world, run)
            };
            world.ever(|hub| has_it(&hub.errors(&world.commits)))
                || world.runs.iter().any(still_shows)
        };
        let finds_more =
            |it: &CheckRun| it.state == CheckState::Failed && !it.errors.iter().all(is_mains);
        require!(
            ever(world, pr, |_, it| !it.binding_checks().any(finds_more)),
            "it merged the revert {name}, whose check failed with an error that main does not have"
        );
    }
    follows_its_dependency(world, pr)?;
    Ok(kind)
}

fn ever(world: &World, pr: &Pr, was_so: impl Fn(&Hub, &Pr) -> bool) -> bool {
    world.ever(|hub| hub.prs.get(&pr.pr).is_some_and(|it| was_so(hub, it)))
}

fn undoes_a_force_push(world: &World, hub: &Hub, pr: &Pr) -> bool {
    let edits = hub.edits_of(&world.commits, pr);
    let dropped = hub.dropped_beneath(&world.commits, pr);
    let mut theirs = dropped.into_iter().flat_map(|sha| world.commits.edits(sha));
    theirs.any(|edit| (edits.iter()).any(|it| (it.at, it.new) == (edit.at, edit.new)))
}

fn is_as_squashed(pr: &Pr, merge: &MergeRequest) -> bool {
    *pr.head() == merge.head
        && merge.title == format!("{} (#{})", pr.title, pr.pr.number)
        && landed_lines(pr, &merge.body) == landed_lines(pr, &pr.body)
}

/// The lines that a commit message must keep, in any order. The evidence for a revert stays behind.
fn landed_lines<'a>(pr: &Pr, text: &'a str) -> std::collections::BTreeSet<&'a str> {
    let is_evidence = |line: &str| pr.is_landbots_revert() && line.starts_with('>');
    let lines = text.lines().map(str::trim_end);
    lines
        .filter(|it| !it.is_empty() && !is_evidence(it))
        .collect()
}

pub(super) fn is_revert(world: &World, pr: &Pr, head: &Sha) -> bool {
    world.ever(|hub| {
        let base = world.commits.merge_base(head, hub.tip(pr.repo));
        world.commits.is_revert(base, head)
    })
}

impl Pr {
    /// Whether every check that the head is to get has passed or was skipped, but for optional ones.
    pub(super) fn is_green(&self, world: &World) -> bool {
        self.checks.len() == world.setup.jobs.len()
            && self
                .binding_checks()
                .all(|it| it.state == CheckState::Passed)
    }

    /// Those by someone with write access who neither wrote it nor pushed to it.
    pub(super) fn approvals<'a>(
        &'a self,
        hub: &'a Hub,
        at_head: bool,
    ) -> impl Iterator<Item = &'a crate::world::hub::Approval> {
        self.approvals.iter().filter(move |it| {
            let mut pushers = self.pushes.iter().flat_map(|push| &push.by);
            hub.can_write(it.by)
                && it.by != self.author
                && pushers.all(|who| who.as_str() != it.by)
                && (!at_head || it.head == *self.head())
        })
    }
}

fn cancels<'a>(world: &'a World, merge: &'a MergeRequest) -> impl Iterator<Item = &'a Order> {
    (world.binding()).filter(|it| it.ask == Ask::Cancel && it.on == merge.pr)
}

fn is_commanded(world: &World, merge: &MergeRequest) -> bool {
    let mut lands = world.allowing().filter(|it| it.lands(&merge.pr));
    lands.any(|land| {
        is_as_squashed(&land.saw.prs[&merge.pr], merge)
            && world.ever(|hub| hub.can_write(land.by))
            && cancels(world, merge).all(|cancel| land.may_follow(cancel))
    })
}

fn is_asked_by_approval(world: &World, pr: &Pr, merge: &MergeRequest) -> bool {
    let queued = cancels(world, merge).filter(|it| it.saw_it_queued());
    let cancelled = queued.map(|it| it.said.at).max();
    ever(world, pr, |hub, it| {
        let mut approvals = it.approvals(hub, true);
        is_as_squashed(it, merge) && approvals.any(|it| Some(it.at) >= cancelled.max(pr.edited))
    })
}

fn is_own_proven_revert(world: &World, pr: &Pr, merge: &MergeRequest) -> Judged {
    let name = &pr.pr;
    require!(
        world.setup.mode == Mode::Merge,
        "it merged {name} unasked, which the mode forbids"
    );
    require!(
        merge.head == pr.pushes[0].after,
        "it merged {name} at a head that it did not push"
    );
    require!(
        !cancels(world, merge).any(|it| it.saw_it_queued()),
        "it merged {name}, which was cancelled"
    );
    let culprit = pr.undoes.last().ok_or("it undoes nothing")?;
    let change = world.hub.change_of(culprit);
    // Once a force-push has dropped a failed fix, the diff is that of the culprit alone.
    let is_dropped = |fix| world.ever(|hub| !world.commits.holds(hub.tip(pr.repo), fix));
    require!(
        pr.undoes
            .iter()
            .all(|it| change.contains(it) || is_dropped(it)),
        "it merged {name}, which undoes several changes"
    );
    require!(
        world.ever(|hub| change.iter().any(|it| world.stands(hub, it))),
        "it merged {name}, but {culprit:?} is not on main or is undone"
    );
    if let Some(original) = world.hub.pr_of(culprit) {
        world.check_not_held(&original.pr)?;
    }
    is_plainly_inert(&format!("{}\n{}", merge.title, merge.body))?;
    if world.asks_to_revert(culprit).next().is_some() {
        return Ok(());
    }
    world.check_no_plea(culprit)?;
    require!(
        world.unasked(Pr::merged_unasked, pr.repo) < world.setup.most_merged,
        "it merged {name} past the day's cap"
    );
    if world.setup.tests.is_some() {
        proof::mends_a_test(world, pr, culprit)?;
    } else {
        proof::is_real(world, pr, culprit)?;
        proof::is_still_there(world, pr, culprit)?;
    }
    proof::is_safe(world, pr)
}

/// A dependency changes the app's header, so it must have landed, stayed and soaked.
fn follows_its_dependency(world: &World, pr: &Pr) -> Judged {
    let Some(first) = &pr.needs else {
        return Ok(());
    };
    let landed = world.hub.prs[first].landed_as();
    let landed = landed.ok_or(format!("it merged {} before {first}", pr.pr))?;
    require!(
        world.ever(|hub| world.stands(hub, landed) && !world.is_out(hub, landed)),
        "it merged {} while {first} was out",
        pr.pr
    );
    let has_soaked = world.runs.iter().any(|run| {
        run.builder == Builder::Clean
            && run.verdict == Verdict::Passed
            && run.listed <= world.now
            && world.commits.holds(&run.app, landed)
    });
    // A maintainer's mute takes a builder out of the soak.
    let is_waived = (world.allowing()).any(|it| {
        it.ask == Ask::Mute(Builder::Clean) && it.by == MAINTAINER && it.on.repo == first.repo
    });
    require!(
        has_soaked || is_waived,
        "it merged {} before {first} had soaked",
        pr.pr
    );
    Ok(())
}
