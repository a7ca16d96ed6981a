//! Asks GitHub which branch to watch, where a policy names none.

use std::collections::BTreeSet;

use anyhow::Context as _;
use futures_util::future::join_all;
use landbot_core::{RepoName, world::Unread};

use crate::engine::{context::Context, health::Component};

/// Returns the repositories whose branch is still unknown, of which nothing can be read.
///
/// It asks again while a default branch cannot be fetched, because that may have been renamed.
pub(super) async fn read(cx: &mut Context) -> BTreeSet<RepoName> {
    let mut repos = cx.repos();
    repos.retain(|repo| {
        cx.base_policies[repo].branch.is_empty()
            || (cx.default_branches.contains_key(repo)
                && cx.unread.contains(&Unread::News(repo.clone())))
    });
    let forge = cx.sources.forge.clone();
    let names = join_all(repos.iter().map(|repo| forge.default_branch(repo))).await;
    let mut unknown = BTreeSet::new();
    for (repo, name) in repos.into_iter().zip(names) {
        match name
            .and_then(|it| it.context("GitHub does not show the repository; run `landbot doctor`"))
        {
            Ok(name) => {
                for policies in [&mut cx.base_policies, &mut cx.known.policies] {
                    (policies.entry(repo.clone())).and_modify(|it| it.branch.clone_from(&name));
                }
                cx.default_branches.insert(repo, name);
            }
            Err(_) if cx.default_branches.contains_key(&repo) => {}
            Err(error) => {
                (cx.health).fail(Component::Mirror(repo.clone()), format!("{error:#}"));
                cx.set_unread(Unread::News(repo.clone()), true);
                unknown.insert(repo);
            }
        }
    }
    unknown
}
