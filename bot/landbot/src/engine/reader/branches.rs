//! Reads the watched branches, their pushes, and the policy file that each repository keeps on its own.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, anyhow, ensure};
use futures_util::future::join_all;
use landbot_core::{
    RepoName,
    model::{Mainline, Push},
    policy::{OWN_POLICY_PATH, Policy},
    world::Unread,
};

use crate::{
    engine::{context::Context, health::Component},
    sources::PUSHES_REACH,
    store::keys,
};

const LARGEST_OWN_POLICY: usize = 1 << 20;

/// Those in `moved` are fetched even if GitHub lists no new push.
pub(super) async fn read(
    cx: &mut Context,
    repos: &BTreeSet<RepoName>,
    moved: &BTreeSet<RepoName>,
) -> Result<()> {
    let read = (repos.iter()).map(|repo| read_branch(cx, repo, moved.contains(repo)));
    for (repo, read) in repos.iter().zip(join_all(read).await) {
        cx.set_unread(Unread::News(repo.clone()), read.is_err());
        let facts = &mut cx.known.facts;
        match cx.health.report(Component::Mirror(repo.clone()), read) {
            Some((mainline, pushes)) => {
                if let Some(mainline) = mainline {
                    facts.set_mainline(repo, mainline);
                }
                if pushes.is_some() {
                    facts.pushes.set(cx.base_policies[repo].watched(), pushes);
                }
            }
            None => facts.mainlines.forget(|known, _| known == repo),
        }
        apply_own_policy(cx, repo).await?;
    }
    Ok(())
}

/// The branch's commits and its pushes, each only if it has changed.
async fn read_branch(
    cx: &Context,
    repo: &RepoName,
    must_fetch: bool,
) -> Result<(Option<Mainline>, Option<Vec<Push>>)> {
    let (branch, forge) = (cx.base_policies[repo].watched(), &cx.sources.forge);
    let known = cx.known.facts.mainlines.get(repo).ok();
    // That the pushes are unchanged costs no quota and no process. A fetch also mends a mirror.
    let is_at_rest = !must_fetch
        && known.is_some()
        && cx.health.is_well()
        && matches!(forge.pushes(&branch, None).await, Ok(Some(pushes))
            if pushes.last().map(|push| &push.after) == known.and_then(Mainline::tip));
    let mainline = if is_at_rest {
        None
    } else {
        cx.sources.git()?.sync(&branch, known).await?
    };
    let tip = mainline.as_ref().or(known).and_then(Mainline::tip);
    let pushes = cx.known.facts.pushes.get(&branch).ok();
    let pushes = pushes.and_then(Option::as_deref).unwrap_or_default();
    if pushes.last().map(|push| &push.after) == tip {
        return Ok((mainline, None));
    }
    let horizon = PUSHES_REACH.before(cx.now());
    let since = pushes.last().map_or(horizon, |push| push.at);
    let newer = (forge.pushes(&branch, Some(since)).await?)
        .context("GitHub does not show the pushes to the branch")?;
    let oldest = newer.iter().map(|push| push.at).min();
    let is_kept =
        |push: &&Push| push.at >= horizon && (Some(push.at) < oldest || !newer.contains(push));
    let mut pushes: Vec<Push> = pushes.iter().filter(is_kept).cloned().collect();
    pushes.extend(newer);
    Ok((mainline, Some(pushes)))
}

/// The last good file is stored, so that it stays in force over a restart.
async fn apply_own_policy(cx: &mut Context, repo: &RepoName) -> Result<()> {
    let (base, key) = (&cx.base_policies[repo], keys::own_policy(repo));
    let read = read_own_policy(cx, base).await;
    let read = read.map_err(|error| anyhow!("{error:#}; the last good one stays in force"));
    let policy = match cx.health.report(Component::OwnPolicy(repo.clone()), read) {
        Some((policy, text)) => cx.store.set_mark(&key, &text).await.map(|()| policy)?,
        None => {
            let last_good: String = cx.store.mark(&key).await?.unwrap_or_default();
            base.with_own(&last_good).unwrap_or_else(|_| base.clone())
        }
    };
    cx.known.policies.insert(repo.clone(), policy);
    Ok(())
}

/// The policy in force and the text of the file, which is read from the watched branch and never from
/// a pull request.
async fn read_own_policy(cx: &Context, base: &Policy) -> Result<(Policy, String)> {
    let mainline = cx.known.facts.mainlines.get(&base.repo).ok();
    let tip = (mainline.and_then(Mainline::tip)).context("the branch cannot be read")?;
    let (git, tip) = (cx.sources.git()?, base.repo.commit(tip));
    let bytes = git.file(&tip, OWN_POLICY_PATH).await?.unwrap_or_default();
    ensure!(
        bytes.len() <= LARGEST_OWN_POLICY,
        "it is larger than 1 MiB, which is the limit"
    );
    let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    let policy = base.with_own(&text).map_err(|error| anyhow!("{error}"))?;
    Ok((policy, text))
}
