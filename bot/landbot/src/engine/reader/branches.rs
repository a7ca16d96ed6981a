//! Reads a watched branch, its pushes, and the policy file that the repository keeps on it.

use anyhow::{Context as _, Result, anyhow, ensure};
use landbot_core::{
    Need, RepoName,
    model::{Mainline, Push},
    policy::{OWN_POLICY_PATH, Policy},
};

use super::feeds::Probe;
use crate::{
    engine::{context::Context, health::Component},
    sources::{Lane, PUSHES_REACH, Task},
    store::keys,
};

const LARGEST_OWN_POLICY: usize = 1 << 20;

/// The branch's commits and its pushes, each only if it has changed.
pub(super) struct Moves {
    mainline: Option<Mainline>,
    pushes: Option<Vec<Push>>,
}

/// Fetches the branch, unless `probe` shows that it has not moved.
pub(super) async fn start(cx: &Context, repo: &RepoName, probe: Probe) -> Task<Moves> {
    let (branch, sources) = (cx.base_policies[repo].watched(), cx.sources.clone());
    let known = cx.known.facts.mainlines.get(repo).ok().cloned();
    let pushes = cx.known.facts.pushes.get(&branch).ok().cloned();
    let mut pushes = pushes.flatten().unwrap_or_default();
    // A fetch also mends a mirror.
    let must_fetch = known.is_none() || cx.health.suspects_mirror_of(repo);
    let probe = if must_fetch { Probe::Fetch } else { probe };
    let horizon = PUSHES_REACH.before(cx.now());
    let read = async move {
        let list = |since| (sources.tasks).within_deadline(sources.forge.pushes(&branch, since));
        let known = known.as_ref();
        // That the pushes are unchanged costs no quota and no process.
        let listed = match probe {
            Probe::Pushes => list(None).await.ok().flatten().and_then(|mut it| it.pop()),
            Probe::Tip | Probe::Fetch => None,
        };
        let shown = match probe {
            Probe::Tip => (sources.tasks)
                .within_deadline(sources.forge.tip(&branch))
                .await
                .ok()
                .flatten(),
            Probe::Pushes | Probe::Fetch => listed.as_ref().map(|it| it.after.clone()),
        };
        let is_at_rest = shown.is_some_and(|it| Some(&it) == known.and_then(Mainline::tip));
        let mainline = match is_at_rest {
            true => None,
            false => sources.git()?.sync(&branch, known).await?,
        };
        let tip = mainline.as_ref().or(known).and_then(Mainline::tip);
        // A force-push may have taken the branch back to where it was.
        let has_latest = listed.is_none_or(|it| pushes.contains(&it));
        if has_latest && pushes.last().map(|push| &push.after) == tip {
            let pushes = None;
            return Ok(Moves { mainline, pushes });
        }
        let since = pushes.last().map_or(horizon, |push| push.at);
        let newer = list(Some(since)).await?;
        let newer = newer.context("GitHub does not show the pushes to the branch")?;
        let oldest = newer.iter().map(|push| push.at).min();
        pushes
            .retain(|push| push.at >= horizon && (Some(push.at) < oldest || !newer.contains(push)));
        pushes.extend(newer);
        let pushes = Some(pushes);
        Ok(Moves { mainline, pushes })
    };
    cx.sources.tasks.start(Lane::Git(repo.clone()), read).await
}

/// Takes in what was read, or that it could not be. Returns whether the branch has moved.
pub(super) async fn learn(cx: &mut Context, repo: &RepoName, read: Option<Moves>) -> Result<bool> {
    let (facts, mut has_moved) = (&mut cx.known.facts, false);
    match read {
        Some(Moves { mainline, pushes }) => {
            cx.known.fetches.cancel_need(&Need::Mainline(repo.clone()));
            if let Some(mainline) = mainline {
                facts.set_mainline(repo, mainline);
                has_moved = true;
            }
            if pushes.is_some() {
                facts.pushes.set(cx.base_policies[repo].watched(), pushes);
            }
        }
        None => facts.mainlines.forget(|known, _| known == repo),
    }
    apply_own_policy(cx, repo).await?;
    Ok(has_moved)
}

/// The last good file is stored, so that it stays in force over a restart.
async fn apply_own_policy(cx: &mut Context, repo: &RepoName) -> Result<()> {
    let (base, key) = (&cx.base_policies[repo], keys::own_policy(repo));
    let read = read_own_policy(cx, base).await;
    let read = read.map_err(|error| anyhow!("{error:#}; the last good one stays in force"));
    let policy = match cx.health.report(Component::OwnPolicy(repo.clone()), read) {
        Some((policy, text)) => cx.store.set_mark(&key, &text).await.map(|()| policy)?,
        None => with_last_good(cx, base).await?,
    };
    cx.known.policies.insert(repo.clone(), policy);
    Ok(())
}

pub(super) async fn with_last_good(cx: &Context, base: &Policy) -> Result<Policy> {
    let last_good: Option<String> = cx.store.mark(&keys::own_policy(&base.repo)).await?;
    let policy = base.with_own(&last_good.unwrap_or_default());
    Ok(policy.unwrap_or_else(|_| base.clone()))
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
