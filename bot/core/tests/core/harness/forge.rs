//! GitHub in memory: two repositories, their pull requests, and who may write to them.

use std::collections::{BTreeMap, BTreeSet};

use landbot_core::{
    CommitRef, Login, PrNumber, PrRef, RepoName, Sha, Time,
    model::{
        Branch, Check, CheckState, Details, Glance, Merge, MergeQueue, MergeRules, Pull,
        PullCommit, Push, Status,
    },
    text::links,
};

use super::repository::{Node, Repository, changed_paths, merge, no_commit};

pub fn compiler() -> RepoName {
    "acme/compiler".parse().unwrap()
}

pub fn tests() -> RepoName {
    "acme/tests".parse().unwrap()
}

pub fn login(name: &str) -> Login {
    name.to_owned().into()
}

pub fn landbot() -> Login {
    login("landbot[bot]")
}

/// A pull request, with what GitHub keeps beside what it shows.
pub struct Entry {
    pub pull: Pull,
    pub pushes: Vec<Push>,
    /// Each with the head that it ran on.
    pub checks: Vec<(Sha, Check)>,
    /// The commits that it became, oldest first.
    pub landed: Vec<Sha>,
}

pub struct Forge {
    pub now: Time,
    pub repos: BTreeMap<RepoName, Repository>,
    pub entries: BTreeMap<PrRef, Entry>,
    numbers: BTreeMap<RepoName, u32>,
    /// Whether someone can write. `None` if GitHub does not say.
    pub access: BTreeMap<(RepoName, Login), Option<bool>>,
    /// The checks that a branch rule requires.
    pub enforced: BTreeSet<(RepoName, String)>,
    /// By the id of the check run.
    pub check_logs: Vec<Details>,
    /// The pushes to each main that GitHub goes on listing while its list lags.
    pub lagging_pushes: BTreeMap<RepoName, Vec<Push>>,
}

impl Forge {
    pub fn new() -> Self {
        let repos = [compiler(), tests()];
        let committers = ["author", "reviewer", "neighbour"].map(login);
        let access = repos.iter().flat_map(|repo| {
            (committers.iter()).map(move |who| ((repo.clone(), who.clone()), Some(true)))
        });
        Self {
            now: "2025-05-05T09:00:00Z".parse().unwrap(),
            repos: (repos.iter().map(|it| (it.clone(), Repository::new(it)))).collect(),
            entries: BTreeMap::new(),
            numbers: BTreeMap::from([(compiler(), 0), (tests(), 499)]),
            access: access.collect(),
            enforced: BTreeSet::new(),
            lagging_pushes: BTreeMap::new(),
            check_logs: Vec::new(),
        }
    }

    pub fn repo_mut(&mut self, repo: &RepoName) -> &mut Repository {
        self.repos.get_mut(repo).unwrap()
    }

    pub fn entry_mut(&mut self, pr: &PrRef) -> &mut Entry {
        self.entries.get_mut(pr).expect("that is no pull request")
    }

    pub fn can_write(&self, repo: &RepoName, who: &Login) -> Option<bool> {
        let access = self.access.get(&(repo.clone(), who.clone()));
        access.copied().unwrap_or(Some(false))
    }

    /// The number of a new issue or pull request.
    pub fn next_number(&mut self, repo: &RepoName) -> PrRef {
        let number = self.numbers.get_mut(repo).unwrap();
        *number += 1;
        repo.pr(PrNumber(*number))
    }

    /// Opens a pull request of one commit, whose message is its title and description.
    pub fn open(&mut self, head: &CommitRef, branch: &str, by: &Login) -> PrRef {
        let pr = self.next_number(&head.repo);
        let message = &self.repos[&head.repo].node(&head.sha).commit.message;
        let (title, body) = message.split_once("\n\n").unwrap_or((message, ""));
        let pull = Pull {
            pr: pr.clone(),
            url: format!("https://github.example.org/{}/pull/{}", pr.repo, pr.number),
            title: title.to_owned(),
            body: body.to_owned(),
            author: by.clone(),
            status: Status::Open,
            draft: false,
            head: no_commit(),
            head_branch: branch.to_owned(),
            head_repo: Some(head.repo.clone()),
            base: "main".to_owned(),
            created: self.now,
            edited: None,
            mergeable: None,
            blocked: None,
            review_decision: None,
            merge_queue: MergeQueue::Off,
            labels: Vec::new(),
            paths: Vec::new(),
            has_more_paths: false,
            commit_count: 0,
            reviews: Vec::new(),
            unresolved_threads: 0,
            checks: Vec::new(),
            below: Vec::new(),
            above: Vec::new(),
            in_native_stack: false,
            named_by: Vec::new(),
        };
        let entry = Entry {
            pull,
            pushes: Vec::new(),
            checks: Vec::new(),
            landed: Vec::new(),
        };
        self.entries.insert(pr.clone(), entry);
        self.push_to(&pr, &head.sha, by);
        pr
    }

    pub fn push_to(&mut self, pr: &PrRef, head: &Sha, by: &Login) {
        let repo = &self.repos[&pr.repo];
        let (base, entry) = (repo.fork_point(head), self.entries.get_mut(pr).unwrap());
        entry.pull.paths = changed_paths(repo.tree(base), repo.tree(head));
        entry.pull.commit_count = repo.between(base, head).len();
        entry.pushes.push(Push {
            before: std::mem::replace(&mut entry.pull.head, head.clone()),
            after: head.clone(),
            at: self.now,
            by: Some(by.clone()),
            is_forced: false,
        });
    }

    /// Lands a pull request as one commit with the message `squashed`, or else commit by commit.
    pub fn merge(&mut self, pr: &PrRef, by: &Login, squashed: Option<String>) -> Result<(), &str> {
        let (pull, now) = (self.pull(pr).unwrap(), self.now);
        if !pull.is_open()
            || pull.draft
            || pull.blocked == Some(true)
            || pull.mergeable == Some(false)
        {
            return Err("Pull Request is not mergeable");
        }
        let repo = self.repo_mut(&pr.repo);
        let mut base = repo.fork_point(&pull.head).clone();
        let message = |sha: Sha| (repo.node(&sha).commit.message.clone(), sha);
        let parts: Vec<(String, Sha)> = match squashed {
            Some(message) => vec![(message, pull.head.clone())],
            None => (repo.between(&base, &pull.head).into_iter().map(message)).collect(),
        };
        let (mut tip, mut landed) = (repo.tip().clone(), Vec::new());
        for (message, part) in parts {
            let tree = merge(repo.tree(&base), repo.tree(&tip), repo.tree(&part)).unwrap();
            tip = repo.commit(Some(&tip), tree, message, (&pull.author, now));
            landed.push(tip.clone());
            base = part;
        }
        if pull.base == "main" {
            repo.move_branch(&tip, by, now);
        }
        let entry = self.entry_mut(pr);
        entry.landed = landed;
        entry.pull.status = Status::Merged(Merge {
            commit: tip,
            at: now,
            by: Some(by.clone()),
        });
        Ok(())
    }

    /// A pull request as GitHub shows it now.
    pub fn pull(&self, pr: &PrRef) -> Option<Pull> {
        let entry = self.entries.get(pr)?;
        let mut pull = entry.pull.clone();
        let required = self.enforced.iter().filter(|(repo, _)| *repo == pr.repo);
        let required: Vec<&String> = required.map(|(_, name)| name).collect();

        let at_head = entry.checks.iter().filter(|(head, _)| *head == pull.head);
        pull.checks.extend(at_head.map(|(_, check)| Check {
            enforced: required.contains(&&check.name),
            ..check.clone()
        }));
        pull.blocked = Some(!required.iter().all(|name| {
            (pull.checks.iter()).any(|it| it.name == **name && it.state == CheckState::Passed)
        }));
        if pull.is_open() {
            pull.mergeable = Some(self.repos[&pr.repo].merged_with(&pull.head).is_ok());
        }
        if pull.has_more_paths {
            pull.paths.truncate(1);
        }
        for other in self.entries.values().map(|other| &other.pull) {
            let names_it = other.body.contains(&format!("#{}", pr.number))
                && (links::read(&other.pr, &other.body).links.iter()).any(|link| link.to == *pr);
            (pull.named_by).extend(names_it.then(|| (other.pr.clone(), other.body.clone())));
        }
        Some(pull)
    }

    pub fn entries_of(&self, repo: &RepoName) -> impl DoubleEndedIterator<Item = &Entry> {
        (self.entries.values()).filter(move |entry| entry.pull.pr.repo == *repo)
    }

    pub fn open_into(&self, branch: &Branch) -> Vec<Glance> {
        let pulls = self.entries_of(&branch.repo).rev().map(|it| &it.pull);
        let open = pulls.filter(|pull| pull.is_open() && pull.base == branch.name);
        let glance = |pull: &Pull| Glance {
            pr: pull.pr.clone(),
            paths: pull.paths.clone(),
        };
        open.map(glance).collect()
    }

    pub fn entry_from<'a>(&'a self, branch: &'a Branch) -> Option<&'a Entry> {
        (self.entries_of(&branch.repo)).find(|entry| entry.pull.head_branch == branch.name)
    }

    pub fn pushes(&self, branch: &Branch) -> Option<Vec<Push>> {
        match branch.name.as_str() {
            "main" => {
                let lagging = self.lagging_pushes.get(&branch.repo);
                Some(lagging.unwrap_or(&self.repos[&branch.repo].pushes).clone())
            }
            _ => Some(self.entry_from(branch)?.pushes.clone()),
        }
    }

    pub fn pull_of(&self, commit: &CommitRef) -> Option<PrRef> {
        let mut entries = self.entries_of(&commit.repo);
        let entry = entries.find(|entry| entry.landed.contains(&commit.sha))?;
        Some(entry.pull.pr.clone())
    }

    pub fn merge_rules(&self, repo: &RepoName) -> MergeRules {
        let required = self.enforced.iter().filter(|(of, _)| of == repo);
        MergeRules {
            required_checks: required.map(|(_, name)| name.clone()).collect(),
            ..MergeRules::default()
        }
    }

    /// Each push is one commit, which whoever pushed it wrote.
    pub fn pull_commits(&self, pr: &PrRef) -> Vec<PullCommit> {
        let commit = |push: &Push| {
            let Node { commit, parent, .. } = self.repos[&pr.repo].node(&push.after);
            PullCommit {
                sha: commit.sha.clone(),
                message: commit.message.clone(),
                author: commit.author.clone(),
                login: push.by.clone(),
                parents: parent.iter().cloned().collect(),
            }
        };
        self.entries[pr].pushes.iter().map(commit).collect()
    }

    pub fn checks_pulls(&self, repo: &RepoName) -> bool {
        self.enforced.iter().any(|(of, _)| of == repo)
            || self.entries_of(repo).any(|entry| !entry.checks.is_empty())
    }
}
