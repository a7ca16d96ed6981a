//! The titles and descriptions of the reverts and reapplies that landbot opens.
//!
//! A description becomes a commit message, so it mentions nobody. Tools downstream look for a title
//! that starts `Revert "`, for `This reverts commit` with a full id, and for `Reverts owner/repo#N`.

use super::incident as about;
use crate::{
    model::{Commit, PrRef, Sha},
    record::{Action, Incident, Intent, PrKind, Proposal},
    revert::step::{Dependents, ReversalStep, ToOpen},
    text::{code, defuse, list, paragraphs},
    world::Fetch,
};

/// GitHub refuses a title of more than 256 characters, and the merge adds a number.
const LONGEST_QUOTE: usize = 220;

/// The write that opens the pull request that `step` asks for.
pub(crate) fn opening(step: &ReversalStep<'_>) -> Fetch<Option<Intent>> {
    let (world, reversal) = (step.world, &step.reversal);
    let repo = &reversal.commit.repo;
    let (Some(to_open), Some(tip)) = (&step.to_open, world.mainline(repo)?.tip()) else {
        return Ok(None);
    };
    let (kind, verb, undo, body) = match to_open {
        ToOpen::Revert { undo, dependents } => (
            PrKind::Revert,
            "Revert",
            undo.clone(),
            of_revert(step, undo, dependents),
        ),
        ToOpen::Reapply { revert, originals } => (
            PrKind::Reapply,
            "Reapply",
            vec![revert.clone()],
            of_reapply(step, revert, originals)?,
        ),
    };
    let proposal = Proposal {
        onto: repo.commit(tip),
        undo,
        dated: world.now,
        branch: format!("{}{}", step.policy.branch_prefix, reversal.name(kind)),
        base: step.policy.branch.clone(),
        title: title(step, verb)?,
        body,
        draft: kind == PrKind::Reapply && !reversal.may_return_unchanged,
        is_reapply: kind == PrKind::Reapply,
    };
    Ok(Some(Intent {
        key: reversal.open_key(kind),
        action: Action::Open(proposal),
    }))
}

fn title(step: &ReversalStep<'_>, verb: &str) -> Fetch<String> {
    let title = match step.pull.filter(|_| !step.reversal.siblings.is_empty()) {
        Some(pull) => defuse(&format!("{} (#{})", pull.title, pull.pr.number)),
        None => defuse(
            step.world
                .message_of(&step.reversal.commit)?
                .lines()
                .next()
                .unwrap_or_default(),
        ),
    };
    let cut: String = title.chars().take(LONGEST_QUOTE).collect();
    Ok(format!(
        "{verb} \"{cut}{}\"",
        if cut == title { "" } else { "…" }
    ))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}

/// The error, the evidence, and how to reproduce it.
pub(super) fn accusation(incident: &Incident) -> String {
    paragraphs([
        format!(
            "It broke {} with this {} error:",
            about::builders(incident),
            incident.error.class
        ),
        about::error(incident),
        about::reasons(incident, incident.culprit().as_ref()),
        about::how_to_reproduce(incident),
    ])
}

pub(super) fn dependents(dependents: &Dependents) -> String {
    let users = dependents
        .users
        .iter()
        .rev()
        .map(|it| format!("{} (it uses {})", it.sha.short(), code(&it.name)));
    match list(dependents.linked.iter().map(PrRef::to_string).chain(users)).as_str() {
        "" => String::new(),
        all => format!(
            "These landed later and build on it. If they cannot stand alone, revert them too, in this order: {all}."
        ),
    }
}

fn of_revert(step: &ReversalStep<'_>, undo: &[Sha], later: &Dependents) -> String {
    let reversal = &step.reversal;
    let mut parts = vec![lines(
        undo.iter().map(|sha| format!("This reverts commit {sha}.")),
    )];
    parts.extend(reversal.pr.as_ref().map(|pr| format!("Reverts {pr}")));
    let fixes = undo
        .iter()
        .filter(|sha| !reversal.includes(&reversal.commit.repo.commit(sha)));
    parts.push(match list(fixes.map(Sha::short)).as_str() {
        "" => String::new(),
        fixes => format!(
            "It also takes out {fixes}, which tried to fix the change. The build still fails."
        ),
    });
    parts.extend(
        reversal
            .requested
            .as_ref()
            .map(|it| match it.reason.as_str() {
                "" => format!("Asked for by {}.", it.by),
                reason => format!("Asked for by {}: {}", it.by, code(reason)),
            }),
    );
    parts.extend(
        step.world
            .state
            .accusers(&reversal.commit)
            .next()
            .map(accusation),
    );
    parts.push(dependents(later));
    paragraphs(parts)
}

fn of_reapply(step: &ReversalStep<'_>, revert: &Sha, undone: &[Sha]) -> Fetch<String> {
    let (world, reversal) = (step.world, &step.reversal);
    let mainline = world.mainline(&reversal.commit.repo)?;
    let originals = if undone.is_empty() {
        std::slice::from_ref(&reversal.commit.sha)
    } else {
        undone
    };
    let mut parts = vec![
        lines(
            originals
                .iter()
                .rev()
                .map(|sha| format!("This relands commit {sha}.")),
        ),
        format!("It was reverted in {revert}."),
    ];
    parts.extend(reversal.pr.as_ref().map(|pr| format!("Original PR: {pr}")));
    parts.extend(world.state.incidents_of(reversal).next().map(|incident| {
        format!(
            "What was wrong: it broke {} with {}.",
            about::builders(incident),
            code(&incident.error.message)
        )
    }));
    // The squash commit's author is whoever opened the pull request, which here is landbot.
    let commits = originals.iter().filter_map(|sha| mainline.get(sha));
    let mut authors: Vec<&str> = commits.flat_map(Commit::authors).collect();
    authors.sort_unstable();
    authors.dedup();
    parts.push(lines(
        authors
            .iter()
            .map(|author| format!("Co-authored-by: {}", defuse(author))),
    ));
    Ok(paragraphs(parts))
}
