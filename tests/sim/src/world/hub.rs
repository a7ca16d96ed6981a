//! GitHub at one moment: the branches, the pull requests, and who may write.

use std::collections::BTreeMap;

use landbot_core::{
    Login, PrNumber, PrRef, Sha, Time,
    model::{Merge, Push, Status},
};

use super::{
    World,
    checks::CheckRun,
    code::{Edit, Error, HEADER, Repo, Tree, compile},
    commits::{Commit, Commits},
};

pub type Who = &'static str;

pub const LANDBOT: Who = "landbot[bot]";
pub const MAINTAINER: Who = "ada";
/// These always have write access.
pub const COMMITTERS: [Who; 3] = [MAINTAINER, "bo", "cy"];
/// Has write access at first, and may lose it.
pub const LEAVER: Who = "dee";
pub const STRANGER: Who = "eve";

pub fn login(who: Who) -> Login {
    who.to_owned().into()
}

#[derive(Clone)]
pub struct Hub {
    /// The moves of each main, oldest first.
    pub pushes: [Vec<Push>; 2],
    pub prs: BTreeMap<PrRef, Pr>,
    /// The branches that landbot has pushed, as it pushed them.
    pub branches: BTreeMap<String, Sha>,
    pub has_left: bool,
}

#[derive(Clone)]
pub struct Pr {
    pub pr: PrRef,
    pub repo: Repo,
    pub author: Who,
    pub title: String,
    pub body: String,
    pub branch: String,
    /// Oldest first, and never empty.
    pub pushes: Vec<Push>,
    pub status: Status,
    pub closed_by: Option<Who>,
    pub draft: bool,
    pub edited: Option<Time>,
    pub approvals: Vec<Approval>,
    /// Those at its head.
    pub checks: Vec<CheckRun>,
    pub labels: Vec<String>,
    /// What its `Depends-On:` line names.
    pub needs: Option<PrRef>,
    /// If landbot opened it: the commits that it undoes, newest first.
    pub undoes: Vec<Sha>,
    /// Whoever opened it meant it to bring a reverted change back.
    pub is_reapply: bool,
    /// The commits that it became on main, oldest first.
    pub landed: Vec<Sha>,
    /// The last time that something happened for which a landing may stop.
    pub disturbed: Time,
}

#[derive(Clone)]
pub struct Approval {
    pub by: Who,
    pub head: Sha,
    pub at: Time,
}

impl Pr {
    pub fn head(&self) -> &Sha {
        &self.pushes[self.pushes.len() - 1].after
    }

    pub fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    pub fn landed_as(&self) -> Option<&Sha> {
        match &self.status {
            Status::Merged(merge) => Some(&merge.commit),
            Status::Open | Status::Closed => None,
        }
    }

    pub fn merged_by(&self) -> Option<&Login> {
        match &self.status {
            Status::Merged(merge) => merge.by.as_ref(),
            Status::Open | Status::Closed => None,
        }
    }

    pub fn is_landbots_revert(&self) -> bool {
        self.author == LANDBOT && !self.is_reapply
    }

    pub fn is_landbots_reapply(&self) -> bool {
        self.author == LANDBOT && self.is_reapply
    }
}

impl Hub {
    pub fn tip(&self, repo: Repo) -> &Sha {
        let pushes = &self.pushes[repo as usize];
        &pushes[pushes.len() - 1].after
    }

    pub fn can_write(&self, who: &str) -> bool {
        COMMITTERS.contains(&who) || (who == LEAVER && !self.has_left)
    }

    pub fn pr_of(&self, commit: &Sha) -> Option<&Pr> {
        self.prs.values().find(|pr| pr.landed.contains(commit))
    }

    /// The commits that landed as one change with `commit`, oldest first.
    pub fn change_of<'a>(&'a self, commit: &'a Sha) -> &'a [Sha] {
        self.pr_of(commit)
            .map_or(std::slice::from_ref(commit), |pr| &pr.landed)
    }

    /// What a build of the two tips would find.
    pub fn errors(&self, commits: &Commits) -> Vec<Error> {
        let tree = |repo| &commits[self.tip(repo)].tree;
        let errors = Repo::ALL.map(|repo| compile(repo, tree(repo), tree(Repo::App)));
        errors.concat()
    }

    /// Where a pull request left main.
    pub fn base_of<'a>(&self, commits: &'a Commits, pr: &'a Pr) -> &'a Sha {
        commits.merge_base(pr.head(), self.tip(pr.repo))
    }

    /// Those that a pull request has and main lacks, oldest first.
    pub fn commits_of<'a>(&self, commits: &'a Commits, pr: &'a Pr) -> Vec<&'a Sha> {
        commits.after(self.base_of(commits, pr), pr.head())
    }

    /// Those of them that main had until a force-push.
    pub fn dropped_beneath<'a>(&self, commits: &'a Commits, pr: &'a Pr) -> Vec<&'a Sha> {
        let pushes = &self.pushes[pr.repo as usize];
        let mut own = self.commits_of(commits, pr);
        own.retain(|sha| pushes.iter().any(|it| commits.holds(&it.after, sha)));
        own
    }

    pub fn edits_of(&self, commits: &Commits, pr: &Pr) -> Vec<Edit> {
        commits.between(self.base_of(commits, pr), pr.head())
    }

    /// Main with the pull request merged. `None` if they conflict.
    pub fn merged(&self, commits: &Commits, pr: &Pr) -> Option<Tree> {
        let main = commits[self.tip(pr.repo)].tree;
        main.with(self.edits_of(commits, pr)).ok()
    }
}

impl World {
    pub fn pr_mut(&mut self, pr: &PrRef) -> &mut Pr {
        self.hub.prs.get_mut(pr).expect("a known pull request")
    }

    pub fn commit(&mut self, parent: &Sha, tree: Tree, author: Who, message: String) -> Sha {
        self.commits.add(Commit {
            repo: self.commits[parent].repo,
            parent: Some(parent.clone()),
            tree,
            message,
            author,
            dated: self.second(),
        })
    }

    /// Moves main, and notes the truth: which errors that has brought. All the new commits answer for them.
    pub fn move_main(&mut self, to: &Sha, by: Who) {
        let repo = self.commits[to].repo;
        self.note_conflicts();
        let (before, errors) = (self.hub.tip(repo).clone(), self.hub.errors(&self.commits));
        let is_forward = self.commits.holds(to, &before);
        let new_commits = self
            .commits
            .after(&before, to)
            .into_iter()
            .filter(|_| is_forward);
        let new_commits: Vec<Sha> = new_commits.cloned().collect();
        let push = Push {
            is_forced: !is_forward,
            before,
            after: to.clone(),
            at: self.second(),
            by: Some(login(by)),
        };
        self.hub.pushes[repo as usize].push(push);
        let all = self.hub.errors(&self.commits);
        let new = all.iter().filter(|it| is_forward && !errors.contains(it));
        for error in new {
            // A broken use that now fails in another way is still the fault of whoever wrote it, since their
            // revert takes it out.
            let is_earlier_form = |it: &Error| errors.contains(it) && it.is_same_use(error);
            let wrote_it = |sha: &Sha| {
                let writes = |it: &Edit| {
                    it.at == error.at
                        && it.new.name == Some(error.name)
                        && it.old.name != it.new.name
                };
                self.commits[sha].repo == error.repo && self.commits.edits(sha).iter().any(writes)
            };
            let earlier =
                (self.breaks.iter()).filter(|(by, it)| is_earlier_form(it) && wrote_it(by));
            let guilty = Vec::from_iter(earlier.map(|(by, _)| by.clone()))
                .into_iter()
                .chain(self.left_behind(to, error))
                .chain(new_commits.clone());
            self.breaks.extend(guilty.map(|sha| (sha, *error)));
        }
        for sha in &new_commits {
            let Commit {
                author, message, ..
            } = &self.commits[sha];
            let (title, edits) = (
                message.lines().next().unwrap_or_default(),
                self.commits.edits(sha),
            );
            self.log(format!("{sha:?} lands, of {author}: {title:?} {edits:?}"));
        }
        self.log(format!("main of {repo:?} is {to:?}, with errors {all:?}"));
        self.note_conflicts();
        self.hook_push(repo);
        if repo == Repo::App {
            self.request_builds();
        }
    }

    fn note_conflicts(&mut self) {
        let open = self.hub.prs.values().filter(|pr| pr.is_open());
        let conflicting = open.filter(|pr| self.hub.merged(&self.commits, pr).is_none());
        for pr in conflicting.map(|pr| pr.pr.clone()).collect::<Vec<_>>() {
            self.pr_mut(&pr).disturbed = self.now;
        }
    }

    /// If `revert` has brought `error`: the commit that wrote the use, and the last to drop the declaration.
    /// The revert must stay, and they cannot stand with it. A use that a revert put back is still its writer's.
    fn left_behind(&self, revert: &Sha, error: &Error) -> Vec<Sha> {
        let name = Some(error.name);
        let last = |repo, does_it: &dyn Fn(&Sha, &Edit) -> bool| {
            let renames = |sha, edit: &Edit| edit.old.name != edit.new.name && does_it(sha, edit);
            let mut history = self.commits.ancestry(self.hub.tip(repo));
            history
                .find(|sha| self.commits.edits(sha).iter().any(|it| renames(*sha, it)))
                .cloned()
        };
        let user = last(error.repo, &|sha, it| {
            it.at == error.at && it.new.name == name && !self.commits.is_revert_commit(sha)
        });
        let remover = last(Repo::App, &|_, it| {
            HEADER.contains(&it.at) && it.old.name == name
        });
        let both = user.into_iter().chain(remover);
        // A person may have added to a revert of landbot's before it was merged.
        let Commit {
            author, message, ..
        } = &self.commits[revert];
        let is_revert = self.commits.is_revert_commit(revert)
            || (*author == LANDBOT && message.starts_with("Revert"));
        both.filter(|_| is_revert).collect()
    }

    pub fn open_pr(&mut self, author: Who, head: &Sha, title: String, body: String) -> PrRef {
        let Commit { repo, parent, .. } = self.commits[head].clone();
        // The contact is issue 1.
        let pr = repo.name().pr(PrNumber(self.hub.prs.len() as u32 + 2));
        let push = Push {
            is_forced: false,
            before: parent.unwrap_or_else(|| head.clone()),
            after: head.clone(),
            at: self.second(),
            by: Some(login(author)),
        };
        self.log(format!("{author} opens {pr} at {head:?}: {title:?}"));
        let opened = Pr {
            pr: pr.clone(),
            repo,
            author,
            title,
            body,
            branch: format!("topic-{}", pr.number),
            pushes: vec![push],
            status: Status::Open,
            closed_by: None,
            draft: false,
            edited: None,
            approvals: Vec::new(),
            checks: Vec::new(),
            is_reapply: false,
            landed: Vec::new(),
            labels: Vec::new(),
            needs: None,
            undoes: Vec::new(),
            disturbed: self.now,
        };
        self.hub.prs.insert(pr.clone(), opened);
        self.queue_checks(&pr);
        self.hook_pr("pull_request", &pr);
        pr
    }

    pub fn push_to_pr(&mut self, pr: &PrRef, head: Sha, by: Who) {
        let (now, at) = (self.now, self.second());
        let is_forced = !self.commits.holds(&head, self.hub.prs[pr].head());
        let it = self.pr_mut(pr);
        it.pushes.push(Push {
            is_forced,
            before: it.head().clone(),
            after: head,
            at,
            by: Some(login(by)),
        });
        it.disturbed = now;
        self.queue_checks(pr);
        self.hook_pr("pull_request", pr);
    }

    pub fn close_pr(&mut self, pr: &PrRef, by: Who) {
        let it = self.pr_mut(pr);
        (it.status, it.closed_by) = (Status::Closed, Some(by));
        self.hook_pr("pull_request", pr);
    }

    /// `None` if it conflicts.
    pub fn squash(&mut self, pr: &PrRef, by: Who, message: String) -> Option<Sha> {
        let it = &self.hub.prs[pr];
        let tree = self.hub.merged(&self.commits, it)?;
        let (tip, author) = (self.hub.tip(it.repo).clone(), it.author);
        let commit = self.commit(&tip, tree, author, message);
        self.land(pr, vec![commit], by)
    }

    /// Lands each commit of a pull request that is based on main's tip, as it is.
    pub fn fast_forward(&mut self, pr: &PrRef, by: Who) -> Option<Sha> {
        let it = &self.hub.prs[pr];
        let commits = self.commits.after(self.hub.tip(it.repo), it.head());
        self.land(pr, commits.into_iter().cloned().collect(), by)
    }

    fn land(&mut self, pr: &PrRef, commits: Vec<Sha>, by: Who) -> Option<Sha> {
        let commit = commits.last()?.clone();
        self.pr_mut(pr).status = Status::Merged(Merge {
            commit: commit.clone(),
            at: self.second(),
            by: Some(login(by)),
        });
        self.pr_mut(pr).landed = commits;
        self.move_main(&commit, by);
        self.hook_pr("pull_request", pr);
        Some(commit)
    }
}
