//! Takes the read of each feed as far as it can go without waiting.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Result, anyhow};
use landbot_core::{RepoName, Span};

use super::{
    Reader,
    branches::{self, Moves},
    builds::Batch,
    comments::{self, Comments},
    default_branches,
    feeds::{Feed, Haste, Probe, Tick},
};
use crate::{
    engine::context::Context,
    ports::{Ci, CiKind, Listing},
    sources::Task,
};

/// How long GitHub's word on whether a repository is private stands, while nothing new is read of it.
const VISIBILITY: Span = Span::seconds(5 * 60);

/// A read that is under way.
pub(super) enum Read {
    Comments(Task<Comments>),
    /// A listing that waits for the name of the branch.
    Unnamed(&'static CiKind),
    Listing(Task<(Arc<dyn Ci>, Listing)>),
    Logs(Batch),
    /// Builds that wait for the branches, so that every commit that they may contain is known.
    Unplaced(Batch, Vec<(Feed, Tick)>),
    DefaultBranch(Task<String>),
    Branch(Task<Moves>),
    Visibility(Task<bool>),
}

impl Reader {
    /// Returns whether any read has begun or ended, which may let another go on.
    pub(super) async fn advance(&mut self, cx: &mut Context) -> Result<bool> {
        let mut has_moved_on = false;
        for feed in self.feeds.matching(|_| true) {
            let has_begun = self.feeds.begin(&feed, &cx.sources.tasks);
            let stepped = self.step(cx, &feed, has_begun).await;
            // Only the database fails so. The read is made again.
            has_moved_on |= stepped.inspect_err(|_| self.feeds.progress(&feed).abandon())?;
        }
        Ok(has_moved_on)
    }

    async fn step(&mut self, cx: &mut Context, feed: &Feed, has_begun: bool) -> Result<bool> {
        let read = match self.reads.remove(feed) {
            _ if has_begun => self.start(cx, feed).await?,
            Some(read) => read,
            None => return Ok(false),
        };
        let Some(read) = self.go_on(cx, feed, read).await? else {
            return Ok(true);
        };
        self.reads.insert(feed.clone(), read);
        let progress = self.feeds.progress(feed);
        let started = progress.running().filter(|_| !progress.is_late);
        let Some(error) = started.and_then(|(_, at)| cx.sources.tasks.lateness(at)) else {
            return Ok(has_begun);
        };
        progress.is_late = true;
        self.report::<()>(cx, feed, Err(error));
        Ok(true)
    }

    async fn start(&mut self, cx: &Context, feed: &Feed) -> Result<Read> {
        Ok(match feed {
            Feed::Comments(repo) => Read::Comments(comments::start(cx, repo).await?),
            Feed::Builds(_, kind) => Read::Unnamed(kind),
            Feed::Branch(repo) => match default_branches::ask(cx, repo).await {
                Some(task) => Read::DefaultBranch(task),
                None => self.start_branch(cx, feed).await,
            },
            Feed::Visibility(repo) => {
                let (forge, repo) = (cx.sources.forge.clone(), repo.clone());
                let read = async move { forge.is_private(&repo).await };
                Read::Visibility(cx.sources.tasks.start(feed.lane(), read).await)
            }
        })
    }

    async fn start_branch(&mut self, cx: &Context, feed: &Feed) -> Read {
        let probe = self.feeds.progress(feed).take_probe();
        Read::Branch(branches::start(cx, feed.repo(), probe).await)
    }

    /// Returns the read if it is not over.
    async fn go_on(
        &mut self,
        cx: &mut Context,
        feed: &Feed,
        mut read: Read,
    ) -> Result<Option<Read>> {
        let repo = feed.repo();
        loop {
            read = match read {
                Read::Comments(mut task) => match task.take() {
                    None => return Ok(Some(Read::Comments(task))),
                    Some(read) => break self.take_comments(cx, feed, read).await?,
                },
                Read::Unnamed(kind) if !default_branches::is_unknown(cx, repo) => {
                    let reader = self.builds.entry(feed.clone()).or_default();
                    Read::Listing(reader.list(cx, repo, kind).await?)
                }
                Read::Unnamed(kind) => {
                    if self
                        .feeds
                        .progress(&Feed::Branch(repo.clone()))
                        .is_owed(Haste::Poll)
                    {
                        return Ok(Some(Read::Unnamed(kind)));
                    }
                    let unnamed = Err(anyhow!("the default branch is unknown"));
                    break self.end::<()>(cx, feed, unnamed).unwrap_or(());
                }
                Read::Listing(mut task) => match task.take() {
                    None => return Ok(Some(Read::Listing(task))),
                    Some(Ok(listing)) => {
                        let reader = self.builds.entry(feed.clone()).or_default();
                        Read::Logs(reader.sift(cx, repo, listing))
                    }
                    Some(Err(error)) => break self.end::<()>(cx, feed, Err(error)).unwrap_or(()),
                },
                Read::Logs(mut batch) => {
                    let logs = &mut self.builds.entry(feed.clone()).or_default().logs;
                    if !logs.read(cx, &batch.ci, &mut batch.builds).await {
                        return Ok(Some(Read::Logs(batch)));
                    }
                    let branches = self.ask_for_branches(cx, feed, &batch);
                    Read::Unplaced(batch, branches)
                }
                Read::Unplaced(batch, branches) => {
                    if !self.may_keep(feed, &batch, &branches) {
                        return Ok(Some(Read::Unplaced(batch, branches)));
                    }
                    let reader = self.builds.entry(feed.clone()).or_default();
                    let caveat = reader.keep(cx, repo, batch).await?;
                    self.end(cx, feed, Ok(()));
                    break self.set_caveat(cx, feed, caveat);
                }
                Read::DefaultBranch(mut task) => {
                    match task
                        .take()
                        .map(|name| default_branches::learn(cx, repo, name))
                    {
                        None => return Ok(Some(Read::DefaultBranch(task))),
                        Some(Ok(())) => self.start_branch(cx, feed).await,
                        Some(Err(error)) => break self.take_branch(cx, feed, Err(error)).await?,
                    }
                }
                Read::Branch(mut task) => match task.take() {
                    None => return Ok(Some(Read::Branch(task))),
                    Some(read) => break self.take_branch(cx, feed, read).await?,
                },
                Read::Visibility(mut task) => match task.take() {
                    None => return Ok(Some(Read::Visibility(task))),
                    Some(read) => break self.take_visibility(cx, feed, read),
                },
            };
        }
        Ok(None)
    }

    async fn take_comments(
        &mut self,
        cx: &mut Context,
        feed: &Feed,
        read: Result<Comments>,
    ) -> Result<()> {
        let (repo, began) = (feed.repo(), self.feeds.progress(feed).running());
        let ids = match read {
            Ok(read) => Ok(comments::store(cx, repo, read).await?),
            Err(error) => Err(error),
        };
        let ids = self.end(cx, feed, ids).unwrap_or_default();
        (self.listed).extend(ids.into_iter().filter_map(|id| Some((id, began?.0))));
        // A decision that waits for a slow answer would otherwise have to begin again at each poll.
        let repos = BTreeSet::from([repo.clone()]);
        if self.polled.remove(repo) && !cx.awaits_github(&repos) {
            cx.forget_github(&repos);
        }
        Ok(())
    }

    async fn take_branch(
        &mut self,
        cx: &mut Context,
        feed: &Feed,
        read: Result<Moves>,
    ) -> Result<()> {
        // GitHub shows a repository as private until the App is installed on it.
        if read.is_ok() && self.feeds.progress(feed).caveat.is_some() {
            self.visibility_stands.remove(feed.repo());
        }
        let read = self.end(cx, feed, read);
        if branches::learn(cx, feed.repo(), read).await? {
            self.confirm_public(cx, feed.repo());
        }
        Ok(())
    }

    /// While GitHub cannot be asked, its last word stands for what was read before it: an outage is when
    /// the page is wanted most.
    fn take_visibility(&mut self, cx: &mut Context, feed: &Feed, read: Result<bool>) {
        let (repo, read) = (feed.repo(), self.end(cx, feed, read));
        match read {
            Some(true) => cx.privacy.hide(repo),
            Some(false) if !self.feeds.progress(feed).is_owed(Haste::AtOnce) => {
                cx.privacy.confirm(repo)
            }
            Some(false) | None => return,
        }
        (self.visibility_stands).insert(repo.clone(), cx.steady() + VISIBILITY);
    }

    /// Something new has been read of `repo`, which may have turned private before that was written.
    pub(super) fn confirm_public(&mut self, cx: &mut Context, repo: &RepoName) {
        if !cx.privacy.is_private(repo) {
            let now = cx.now();
            cx.privacy.doubt(repo, now);
            self.visibility_stands.remove(repo);
            (self.feeds).want(&Feed::Visibility(repo.clone()), Haste::Awaited);
        }
    }

    /// Asks for the branches that new builds were made of. GitHub's list of pushes may lag, so what blame
    /// will rest on is fetched whatever that says.
    fn ask_for_branches(
        &mut self,
        cx: &mut Context,
        feed: &Feed,
        batch: &Batch,
    ) -> Vec<(Feed, Tick)> {
        let (repo, mut branches, mut to_fetch) = (feed.repo(), BTreeSet::new(), BTreeSet::new());
        let mainline = cx.known.facts.mainlines.get(repo).ok();
        let mut has_logs = false;
        for reading in &batch.builds {
            let build = &reading.build;
            if reading.is_again && reading.has_failed() {
                continue;
            }
            let group = cx.base_policies[repo].group_of(&build.builder);
            let used = group
                .iter()
                .flat_map(|it| &it.uses)
                .map(|it| it.repo.clone());
            branches.extend(used.clone().chain([repo.clone()]));
            if !build.failures().is_empty() {
                to_fetch.extend(used);
            }
            if mainline.is_none_or(|it| it.position(&build.commit).is_none()) {
                to_fetch.insert(repo.clone());
            }
            has_logs |= !build.failures().is_empty();
        }
        let is_awaited = self.feeds.progress(feed).is_owed(Haste::Awaited);
        let haste = if is_awaited {
            Haste::Awaited
        } else {
            Haste::AtOnce
        };
        let mut asked = Vec::new();
        for repo in branches {
            // A log may quote any repository that its builder checks out.
            if has_logs {
                self.confirm_public(cx, &repo);
            }
            let (must_fetch, feed) = (to_fetch.contains(&repo), Feed::Branch(repo));
            if self.feeds.get(&feed).is_some() {
                if must_fetch {
                    self.feeds.progress(&feed).want_probe(Probe::Fetch);
                }
                asked.push((feed.clone(), self.feeds.want(&feed, haste)));
            }
        }
        asked
    }

    /// New builds also wait for the comments, which may mute their builder, and for a source that they may
    /// only repeat. Neither is waited for once it is late.
    fn may_keep(&self, feed: &Feed, batch: &Batch, branches: &[(Feed, Tick)]) -> bool {
        let goes_first = |other: &Feed| match other {
            Feed::Comments(repo) => repo == feed.repo(),
            Feed::Builds(repo, kind) => {
                repo == feed.repo() && batch.ci.kind().repeats_others && !kind.repeats_others
            }
            Feed::Branch(_) | Feed::Visibility(_) => false,
        };
        let mut first = self.feeds.iter().filter(|(other, _)| goes_first(other));
        (branches.iter()).all(|(branch, tick)| self.feeds.has_read(branch, *tick))
            && (branches.is_empty() || first.all(|(_, it)| it.running().is_none() || it.is_late))
    }

    fn end<T>(&mut self, cx: &mut Context, feed: &Feed, result: Result<T>) -> Option<T> {
        self.feeds.progress(feed).end(result.is_ok());
        self.report(cx, feed, result)
    }

    /// Tells the troubles, the writes and the branch's health whether a feed can be read.
    fn report<T>(&mut self, cx: &mut Context, feed: &Feed, result: Result<T>) -> Option<T> {
        let is_under_way = self.feeds.progress(feed).running().is_some();
        let caveat = match feed {
            Feed::Builds(_, kind) if is_under_way => Some(format!(
                "the builds on {} are taking long to read",
                kind.name
            )),
            Feed::Builds(_, kind) => Some(format!("{} cannot be reached", kind.name)),
            Feed::Branch(_) => Some("the branch cannot be read".to_owned()),
            Feed::Comments(_) | Feed::Visibility(_) => None,
        };
        self.set_caveat(cx, feed, caveat.filter(|_| result.is_err()));
        match (feed, &result, feed.unread()) {
            // The rules that cannot do without the latest builds go by the caveat.
            (Feed::Comments(_) | Feed::Branch(_), _, Some(unread)) => {
                cx.set_unread(unread, result.is_err())
            }
            (Feed::Visibility(repo), Err(error), _) if !cx.privacy.is_unconfirmed(repo) => {
                tracing::warn!("cannot tell whether {repo} is private: {error:#}");
                return None;
            }
            _ => {}
        }
        cx.health.report(feed.component(), result)
    }

    pub(super) fn set_caveat(&mut self, cx: &mut Context, feed: &Feed, caveat: Option<String>) {
        self.feeds.progress(feed).caveat = caveat;
        let own = self.feeds.iter().filter(|(it, _)| it.repo() == feed.repo());
        if let Some(history) = cx.known.facts.builds.get_mut(feed.repo()) {
            history.trouble = own.filter_map(|(_, it)| it.caveat.clone()).last();
        }
    }
}
