//! The titles and descriptions of the reverts and reapplies that landbot opens.
//!
//! A description becomes a commit message, so it mentions nobody and reads as plain text. What is only
//! for the pull request stands in a block quote, which the commit leaves out. Tools downstream look for a
//! title that starts `Revert "`, for `This reverts commit` with a full id, and for `Reverts owner/repo#N`.

use landbot_blame::Class;

use super::{incident as about, original::Original};
use crate::{
    model::{PrRef, Sha},
    record::{Action, Incident, Intent, PrKind, Proposal},
    revert::step::{Dependents, ReversalStep, ToOpen},
    text::{address, code, count, defuse, indented, list, message, paragraphs},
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
    let (kind, verb, undo, (body, commit_body), author) = match to_open {
        ToOpen::Revert { undo, dependents } => {
            let body = of_revert(step, undo, dependents);
            let bodies = (body.clone(), message::without_quotes(&body));
            (PrKind::Revert, "Revert", undo.clone(), bodies, None)
        }
        ToOpen::Reapply { revert, originals } => {
            let originals = match originals.as_slice() {
                [] => std::slice::from_ref(&reversal.commit.sha),
                all => all,
            };
            let mut original = Original::of(step, originals)?;
            original.credits.text = of_reapply(step, revert, originals, &original.description);
            let bodies = (original.credits.to_string(), original.for_own_commit());
            (
                PrKind::Reapply,
                "Reapply",
                vec![revert.clone()],
                bodies,
                original.author,
            )
        }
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
        commit_body: Some(commit_body),
        author,
    };
    Ok(Some(Intent {
        key: reversal.open_key(kind),
        action: Action::Open(proposal),
    }))
}

fn title(step: &ReversalStep<'_>, verb: &str) -> Fetch<String> {
    let message = step.world.message_of(&step.reversal.commit)?;
    let own = message.lines().next().unwrap_or_default();
    // Neither one commit of several nor GitHub's title for a merge commit says what the change is.
    let says_little = !step.reversal.siblings.is_empty() || own.starts_with("Merge pull request #");
    let title = match step.pull.filter(|_| says_little) {
        Some(pull) => format!("{} (#{})", pull.title, pull.pr.number),
        None => own.to_owned(),
    };
    let title = defuse(&message::without_skip_ci(&title));
    let cut: String = title.chars().take(LONGEST_QUOTE).collect();
    let covered = match &step.to_open {
        Some(ToOpen::Revert { undo: all, .. } | ToOpen::Reapply { originals: all, .. }) => &all[..],
        None => &[],
    };
    let along = covered.iter().filter(|it| step.reversal.along.contains(it));
    let more = match along.count() {
        0 => String::new(),
        others => format!(" and {}", count(others, "more commit")),
    };
    let ellipsis = if cut == title { "" } else { "…" };
    Ok(format!("{verb} \"{cut}{ellipsis}\"{more}"))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}

/// What a change did, up to the colon before the error.
pub(super) fn what_broke(incident: &Incident, builders: &str) -> String {
    match incident.error.class {
        Class::Test => format!("broke tests on {builders}"),
        Class::Crash => format!("broke {builders} with this crash"),
        Class::Configure | Class::Compile | Class::Link => {
            format!("broke {builders} with this {} error", incident.error.class)
        }
        Class::Infra | Class::Unknown | Class::None => format!("broke {builders} with this error"),
    }
}

/// When the changes that build on another are to be reverted.
pub(super) enum Order {
    /// It is still in, so they go first.
    Before,
    After,
}

pub(super) fn dependents(dependents: &Dependents, order: Order) -> String {
    let when = match order {
        Order::Before => "before the change that they build on",
        Order::After => "too",
    };
    let users = dependents.users.iter().rev().map(|it| {
        format!(
            "{}@{} (it uses {})",
            it.repo,
            it.sha.short(),
            code(&it.name)
        )
    });
    match list(dependents.linked.iter().map(PrRef::to_string).chain(users)).as_str() {
        "" => String::new(),
        all => format!(
            "Later changes build on the code that a revert removes, and may break without it. If so, revert them {when}, in this order: {all}."
        ),
    }
}

fn of_revert(step: &ReversalStep<'_>, undo: &[Sha], later: &Dependents) -> String {
    let reversal = &step.reversal;
    let mut parts = vec![lines(
        undo.iter().map(|sha| format!("This reverts commit {sha}.")),
    )];
    parts.extend(reversal.pr.as_ref().map(|pr| format!("Reverts {pr}")));
    let fixes = undo.iter().filter(|sha| {
        !reversal.includes(&reversal.commit.repo.commit(sha)) && !reversal.along.contains(sha)
    });
    parts.push(match list(fixes.map(Sha::short)).as_str() {
        "" => String::new(),
        fixes => format!(
            "This also reverts {fixes}, which tried to fix the change, but the build still failed."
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
    let mut evidence = Vec::new();
    if let Some(incident) = step.world.state.accusers(&reversal.commit).next() {
        parts.push(format!(
            "The change {}:",
            what_broke(incident, &about::builder_names(incident))
        ));
        parts.push(about::tests(incident));
        parts.push(indented(&lines(
            about::error_lines(incident).iter().map(|it| defuse(it)),
        )));
        parts.push(first_red_build(incident));
        if incident.streaks.len() > 1 {
            evidence.push(format!(
                "The failing builds: {}.",
                about::builders(incident)
            ));
        }
        evidence.push(about::reasons(incident, incident.culprit().as_ref()));
        evidence.push(about::how_to_reproduce(incident));
    }
    evidence.push(dependents(later, Order::Before));
    let quoted = |line: &str| format!("> {line}").trim_end().to_owned();
    parts.push(lines(paragraphs(evidence).lines().map(quoted)));
    paragraphs(parts)
}

fn first_red_build(incident: &Incident) -> String {
    address(&incident.lead().first.url).map_or(String::new(), |url| format!("See {url}"))
}

fn of_reapply(
    step: &ReversalStep<'_>,
    revert: &Sha,
    originals: &[Sha],
    description: &str,
) -> String {
    let (world, reversal) = (step.world, &step.reversal);
    let relands = |sha| format!("This relands commit {sha}.");
    let mut parts = vec![
        lines(originals.iter().rev().map(relands)),
        format!("It was reverted in {revert}."),
    ];
    parts.extend(reversal.pr.as_ref().map(|pr| format!("Original PR: {pr}")));
    if !description.is_empty() {
        // As a block, so that its mentions, commands and links do not act a second time.
        parts.extend(["Original description:".to_owned(), indented(description)]);
    }
    if let Some(incident) = world.state.incidents_of(reversal).next() {
        let wrong = format!(
            "Before the revert, it was blamed for breaking {} with {}.\n{}",
            about::builder_names(incident),
            code(&incident.error.message),
            first_red_build(incident)
        );
        parts.push(wrong.trim_end().to_owned());
    }
    paragraphs(parts)
}
