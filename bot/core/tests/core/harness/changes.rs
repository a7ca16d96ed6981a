//! The steps that make commits: `push`, `open` and `land`, with the edits under them.

use landbot_core::{CommitRef, Login, RepoName, Sha, record::Place};

use super::{
    forge::login,
    repository::Tree,
    script::Step,
    stage::Stage,
    steps::{by, repo_of},
};

impl Stage<'_> {
    fn edit(&self, tree: &mut Tree, edit: &Step) {
        let (path, text) = (edit.word(0), self.expand(&edit.text()));
        let old = tree.remove(path).unwrap_or_default();
        let new = match edit.verb.as_str() {
            "write" => format!("{text}\n"),
            "append" => format!("{old}{text}\n"),
            "prepend" => format!("{text}\n{old}"),
            "edit" => {
                let (from, to) = text.split_once(" =>").expect("write OLD => NEW");
                assert!(old.contains(from), "{path} has no {from:?}");
                old.replace(from, to.strip_prefix(' ').unwrap_or(to))
            }
            verb => panic!("there is no edit {verb}"),
        };
        tree.insert(path.to_owned(), new);
    }

    /// Makes the commit that a step describes. With no edits, it adds a note that no build reads.
    fn make(
        &mut self,
        step: &Step,
        repo: &RepoName,
        parent: Option<Sha>,
        who: &Login,
    ) -> CommitRef {
        let (history, now) = (&self.outside.forge.repos[repo], self.outside.forge.now);
        let mut tree = (parent.as_ref()).map_or_else(Tree::new, |sha| history.tree(sha).clone());
        let name = (step.words.first().cloned()).unwrap_or_else(|| now.timestamp().to_string());
        let (mut title, mut body) = ("Add a note".to_owned(), String::new());
        let mut is_described = false;

        if let Some(undone) = step.option("reverts") {
            let sha = self.commit(undone).sha;
            title = format!("Revert \"{}\"", history.node(&sha).commit.title());
            body = format!("This reverts commit {sha}.");
            tree = history.revert(&tree, &[sha]).expect("the revert conflicts");
            is_described = true;
        }
        for edit in step.steps() {
            match edit.verb.as_str() {
                "body" => body = self.expand(&edit.text()),
                "nothing" => {}
                _ => self.edit(&mut tree, &edit),
            }
            is_described |= edit.verb != "body";
        }
        if !is_described {
            tree.insert(format!("notes/{name}"), "a note\n".to_owned());
        }
        if !step.inline().is_empty() {
            title = self.expand(step.inline());
        }
        let message = format!("{title}\n\n{body}").trim_end().to_owned();
        let history = self.outside.forge.repo_mut(repo);
        repo.commit(&history.commit(parent.as_ref(), tree, message, (who, now)))
    }

    fn name(&mut self, name: &str, place: Place) {
        let earlier = self.names.insert(name.to_owned(), place);
        assert!(earlier.is_none(), "the name {name} is taken");
    }

    /// Pushes a commit to the watched branch, or to a pull request.
    pub fn push(&mut self, step: &Step) {
        step.allow_options(&["by", "in", "to", "reverts"]);
        let who = by(step, "neighbour");
        if let Some(pr) = step.option("to").map(|name| self.pr(name)) {
            let head = self.outside.forge.entries[&pr].pull.head.clone();
            let commit = self.make(step, &pr.repo, Some(head), &who);
            return self.outside.forge.push_to(&pr, &commit.sha, &who);
        }
        let (repo, now) = (repo_of(step), self.outside.forge.now);
        let tip = self.outside.forge.repos[&repo].head().cloned();
        let commit = self.make(step, &repo, tip, &who);
        (self.outside.forge.repo_mut(&repo)).move_branch(&commit.sha, &who, now);
        if let Some(name) = step.words.first() {
            self.name(name, Place::Commit(commit));
        }
    }

    pub fn open(&mut self, step: &Step) {
        step.allow_options(&["by", "in", "reverts", "paths"]);
        let (name, repo, who) = (step.word(0), repo_of(step), by(step, "author"));
        let tip = self.outside.forge.repos[&repo].tip().clone();
        let head = self.make(step, &repo, Some(tip), &who);
        let pr = self.outside.forge.open(&head, name, &who);
        self.outside.forge.entry_mut(&pr).pull.has_more_paths = step.option("paths") == Some("cut");
        if step.has_word("forked") {
            self.outside.forge.entry_mut(&pr).pull.head_repo = format!("{who}/fork").parse().ok();
        }
        if step.has_word("approved") {
            self.approve(&pr, login("reviewer"));
        }
        self.name(name, Place::Thread(pr));
    }

    pub fn open_issue(&mut self, step: &Step) {
        step.allow_options(&["in"]);
        let issue = self.outside.forge.next_number(&repo_of(step));
        self.name(step.word(0), Place::Thread(issue));
    }

    /// A person merges a pull request on GitHub.
    pub fn merge(&mut self, name: &str, who: &Login, is_squashed: bool) {
        let pr = self.pr(name);
        let pull = &self.outside.forge.entries[&pr].pull;
        let message = format!("{} (#{})\n\n{}", pull.title, pr.number, pull.body);
        let merged = (self.outside.forge).merge(&pr, who, is_squashed.then_some(message));
        merged.unwrap();
    }
}
