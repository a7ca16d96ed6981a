//! What a revert would break, as far as the diffs show.

use landbot_blame::{ConflictKind, SemanticConflict};

use super::context::RevertContext;
use crate::{
    incident::range,
    model::{Ranges, RepoName, Sha, Span, Time},
    record::Stage,
    world::{ConflictQuestion, Fetch, World},
};

/// A test may land this long before the change that it needs.
const HEAD_START: Span = Span::hours(6);
/// So many of another repository's commits are searched when their times are unknown.
const UNDATED: usize = 50;
/// So many commits are searched for a builder that seldom runs. That is two days of llvm-project.
const MOST_UNPASSED: usize = 300;

/// The commits with which the revert applies cleanly, and may not build.
pub(super) fn semantic<'a>(context: &RevertContext<'a>) -> Fetch<Vec<&'a SemanticConflict>> {
    let (world, repo) = (context.world, context.repo());
    let mainline = world.mainline(repo)?;
    let mut undo: Vec<Sha> = context.undone()?.into_iter().map(|it| it.sha).collect();
    // What a reapply adds has been there before, so its users may be older than it is.
    for original in world.state.reversals.values() {
        if matches!(&original.stage, Stage::Reapplied { with } if undo.contains(with)) {
            undo.extend(original.commits().map(|it| it.sha));
        }
    }
    undo.retain(|sha| mainline.parent(sha).is_some());
    undo.sort_by_key(|sha| std::cmp::Reverse(mainline.position(sha)));
    undo.dedup();
    let Some(oldest) = undo.last() else {
        return Ok(Vec::new());
    };
    let Some((parent, tip)) = mainline.parent(oldest).zip(mainline.tip()) else {
        return Ok(Vec::new());
    };
    // What landed since the last pass may be broken too, and the change may have mended that.
    let findings = context.accusers.iter().filter_map(|it| it.finding.as_ref());
    let passes = findings.filter_map(|it| Some(&it.ranges.get(repo)?.0));
    let pass = passes
        .filter(|it| mainline.get(it).is_some())
        .min_by_key(|it| mainline.position(it));
    let start = pass.filter(|it| mainline.contains(parent, it));
    let mut ranges = Ranges::from([(repo.clone(), (start.unwrap_or(parent).clone(), tip.clone()))]);
    let landed = world.landed_at(&repo.commit(oldest))?;
    for other in world.built_with(repo) {
        let range = since(world, other, landed)?;
        ranges.extend(range.map(|range| (other.clone(), range)));
    }
    let repo = repo.clone();
    let question = ConflictQuestion { repo, undo, ranges };
    // For a reapply the range starts at the original, and what has passed since then needed no mending.
    let is_disproved = |it: &SemanticConflict| {
        matches!(it.kind, ConflictKind::Overwritten | ConflictKind::Completed)
            && pass.is_some_and(|pass| mainline.contains(pass, &it.sha))
    };
    let found = world.facts.semantic_conflicts.get(&question)?.iter();
    Ok(found.filter(|it| !is_disproved(it)).collect())
}

/// The earlier commits whose lines the revert puts back, and that one of the failing builders has never passed.
/// Another builder may have passed them, and yet build less than that one does. A mute keeps a builder from
/// accusing a change, but must not make a revert look safer, so muted builders count here.
pub(super) fn unpassed<'a>(context: &RevertContext<'a>) -> Fetch<Vec<&'a SemanticConflict>> {
    let (world, repo) = (context.world, context.repo());
    let mainline = world.mainline(repo)?;
    let undo = Vec::from_iter(context.undone()?.into_iter().map(|it| it.sha));
    let mut good = Vec::new();
    for incident in &context.accusers {
        good.extend(range::all_last_good(
            world,
            incident,
            &context.reversal.commit,
        )?);
    }
    let passes = good.iter().filter_map(|it| it.revisions.get(repo)?.low());
    let Some((pass, newest)) = (passes.filter_map(|it| mainline.position(it)).min())
        .zip(undo.iter().filter_map(|it| mainline.position(it)).max())
        .filter(|(pass, newest)| pass + undo.len() < *newest)
    else {
        return Ok(Vec::new());
    };
    let ends = [pass.max(newest.saturating_sub(MOST_UNPASSED)), newest];
    let ends = ends.map(|position| mainline.commits()[position].sha.clone());
    let question = ConflictQuestion {
        repo: repo.clone(),
        undo,
        ranges: Ranges::from([(repo.clone(), ends.into())]),
    };
    let found = world.facts.semantic_conflicts.get(&question)?.iter();
    Ok(found
        .filter(|it| it.kind == ConflictKind::Overwritten)
        .collect())
}

/// The commits of `repo` that may need a change which `landed` then, if there are any.
fn since(world: World<'_>, repo: &RepoName, landed: Option<Time>) -> Fetch<Option<(Sha, Sha)>> {
    let mainline = world.mainline(repo)?;
    let mut earlier = world
        .branch_pushes(repo)?
        .iter()
        .rev()
        .filter(|it| Some(it.at + HEAD_START) < landed);
    let dated = earlier.find_map(|push| mainline.get(&push.after));
    let start = dated.or_else(|| {
        mainline
            .commits()
            .iter()
            .rev()
            .take(UNDATED + 1)
            .next_back()
    });
    let range = start
        .zip(mainline.tip())
        .filter(|(start, tip)| start.sha != **tip);
    Ok(range.map(|(start, tip)| (start.sha.clone(), tip.clone())))
}
