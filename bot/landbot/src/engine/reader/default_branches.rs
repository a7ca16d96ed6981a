//! Asks GitHub which branch to watch, where a policy names none.

use anyhow::{Context as _, Result};
use landbot_core::{RepoName, world::Unread};

use crate::{
    engine::context::Context,
    sources::{Lane, Task},
};

/// Until the branch is named, neither it nor its builds can be read.
pub(super) fn is_unknown(cx: &Context, repo: &RepoName) -> bool {
    (cx.base_policies.get(repo)).is_some_and(|it| it.branch.is_empty())
}

/// `None` if there is no need to ask. It asks again while a default branch cannot be fetched, because that
/// may have been renamed.
pub(super) async fn ask(cx: &Context, repo: &RepoName) -> Option<Task<String>> {
    let may_be_renamed =
        cx.default_branches.contains_key(repo) && cx.unread.contains(&Unread::News(repo.clone()));
    if !is_unknown(cx, repo) && !may_be_renamed {
        return None;
    }
    let (forge, of) = (cx.sources.forge.clone(), repo.clone());
    let read = async move {
        let name = forge.default_branch(&of).await?;
        name.context("GitHub does not show the repository; run `landbot doctor`")
    };
    Some(cx.sources.tasks.start(Lane::Api(repo.clone()), read).await)
}

/// Fails if the branch is still unknown.
pub(super) fn learn(cx: &mut Context, repo: &RepoName, name: Result<String>) -> Result<()> {
    match name {
        Ok(name) => {
            for policies in [&mut cx.base_policies, &mut cx.known.policies] {
                (policies.entry(repo.clone())).and_modify(|it| it.branch.clone_from(&name));
            }
            cx.default_branches.insert(repo.clone(), name);
            Ok(())
        }
        Err(_) if !is_unknown(cx, repo) => Ok(()),
        Err(error) => Err(error),
    }
}
