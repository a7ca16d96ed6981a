//! The changes that the policy leaves to people to revert.

use super::author_of;
use crate::{
    model::{CommitRef, Pull},
    revert::context::RevertContext,
    world::Fetch,
};

/// Why `commit`, which landed as `pull`, is not to be taken out unasked.
pub(super) fn of(
    case: &RevertContext<'_>,
    commit: &CommitRef,
    pull: Option<&Pull>,
) -> Fetch<Option<String>> {
    let (world, rules) = (case.world, &case.policy.revert);
    if let Some(pattern) = rules
        .comment_only
        .first_match(world.facts.paths.get(commit)?)
    {
        return Ok(Some(format!(
            "the policy leaves reverts in `{pattern}` to people"
        )));
    }
    let Some(pull) = pull else {
        return Ok(None);
    };
    let author = author_of(world, pull);
    if rules.exempt_authors.contains(author) {
        return Ok(Some(format!("the policy exempts changes by {author}")));
    }
    let label = rules.opt_out_label.as_ref();
    Ok(label
        .filter(|_| pull.has_label(label))
        .map(|label| format!("it has the label `{label}`")))
}
