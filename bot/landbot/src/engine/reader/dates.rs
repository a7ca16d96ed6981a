//! Keeps a build that is dated in the future from hiding the builds that end after it.

use anyhow::{Result, bail};
use landbot_core::{
    RepoName, Time,
    model::{Build, Push, stamp},
};

use super::logs::WORTH_READING;
use crate::{
    engine::context::Context,
    ports::{CLOCKS_DIFFER, CiKind},
    store::keys,
};

fn pushes<'a>(cx: &'a Context, repo: &RepoName) -> &'a [Push] {
    let pushes = cx.known.facts.pushes.get(&cx.base_policies[repo].watched());
    pushes.ok().and_then(Option::as_deref).unwrap_or_default()
}

/// The latest time at which a build can have ended. GitHub's clock counts too, in case this machine's is behind.
pub(super) fn horizon(cx: &Context, repo: &RepoName) -> Time {
    let pushed = pushes(cx, repo).last().map(|push| push.at);
    pushed.unwrap_or_default().max(cx.now()) + CLOCKS_DIFFER
}

/// Where the next listing starts. A stored cursor that is in the future has passed over builds, so it goes back.
pub(super) async fn cursor(cx: &Context, repo: &RepoName, kind: &CiKind) -> Result<Option<Time>> {
    let stored: Option<Time> = cx.store.mark(&keys::build_cursor(kind, repo)).await?;
    let now = cx.now();
    Ok(stored.map(|it| match it > now + CLOCKS_DIFFER {
        true => WORTH_READING.before(now),
        false => it.min(now),
    }))
}

/// Fails if the last build of a listing is dated in the future.
pub(super) fn check(cx: &Context, repo: &RepoName, latest: Option<&Build>) -> Result<()> {
    match latest.filter(|it| it.finished > horizon(cx, repo)) {
        Some(build) => bail!(
            "{} is dated {}, which is in the future; it counts as having ended when it was read; check the clocks",
            build.url,
            stamp(build.finished)
        ),
        None => Ok(()),
    }
}

/// Replaces times that cannot be true by the widest that can. Left as they are, they would make the build
/// the latest for good, retire every other builder, and credit it with commits that it never had.
pub(super) fn mend(cx: &Context, build: &mut Build) {
    if build.finished <= horizon(cx, &build.repo) {
        return;
    }
    build.finished = cx.now();
    let mainline = cx.known.facts.mainlines.get(&build.repo).ok();
    let pushed = mainline.and_then(|it| it.pushed(&build.commit, pushes(cx, &build.repo)));
    let earliest = pushed.unwrap_or(WORTH_READING.before(build.finished));
    build.started = build.started.min(earliest).min(build.finished);
}
