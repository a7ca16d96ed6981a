//! What people do. Each deed is one entry in a list, with how often it happens.

mod on_pr;
mod stories;

use landbot_core::{PrRef, Sha};

pub use self::on_pr::merge;
use self::on_pr::{approve, land, meddle};
use super::{
    World,
    code::{Error, Flaw, HEADER, HOSTILE, Line, Repo, Tree, listing_of},
    hub::{COMMITTERS, LEAVER, MAINTAINER, STRANGER, Who},
    orders::Ask,
};

/// `None` where there is nothing to do it to.
type Deed = fn(&mut World) -> Option<()>;

const DEEDS: [(u32, Deed); 17] = [
    (14, |world| world.land_by_hand(World::harmless)),
    (14, |world| world.land_by_hand(World::risky)),
    (7, World::forget_to_list_a_part),
    (4, World::break_what_others_build_on),
    (4, World::land_a_series),
    (3, World::lose_a_dependency),
    (2, World::follow_a_revert),
    (14, |world| world.propose(World::harmless)),
    (6, |world| world.propose(World::risky)),
    (5, World::propose_pair),
    (8, World::fix),
    (4, World::fail_to_fix),
    (6, World::revert_by_hand),
    (12, World::meddle_somewhere),
    (4, World::overrule),
    (1, |world| {
        let repo = world.some_repo();
        world.rewrite_main(repo)
    }),
    (1, |world| {
        world.log(format!("{LEAVER} loses write access"));
        world.hub.has_left = true;
        Some(())
    }),
];

impl World {
    pub fn act(&mut self) -> Option<()> {
        (0..5).find_map(|_| self.weighted(&DEEDS)(self))
    }

    fn committer(&mut self) -> Who {
        COMMITTERS[self.dice.usize(..COMMITTERS.len())]
    }

    fn anyone(&mut self) -> Who {
        match self.dice.u32(..10) {
            0 => STRANGER,
            1 => LEAVER,
            _ => self.committer(),
        }
    }

    fn title(&mut self) -> String {
        let number = self.fresh_number();
        if self.chance(25) {
            format!("Change {number} {HOSTILE}")
        } else {
            format!("Change {number}")
        }
    }

    pub fn tip_tree(&self, repo: Repo) -> Tree {
        self.commits[self.hub.tip(repo)].tree
    }

    fn some_repo(&mut self) -> Repo {
        Repo::ALL[usize::from(self.chance(25))]
    }

    /// `tree` with one line written anew.
    fn rewritten(&mut self, mut tree: Tree, at: usize, name: Option<u32>) -> Tree {
        tree.0[at] = Line {
            name,
            number: self.fresh_number(),
            is_hostile: self.chance(20),
        };
        tree
    }

    /// Sound on today's main. It may still touch a broken line, or meet a rename before it lands.
    fn harmless(&mut self, repo: Repo) -> Tree {
        let (tree, at) = (self.tip_tree(repo), self.dice.usize(repo.uses()));
        let declared: Vec<u32> = self.tip_tree(Repo::App).declared().collect();
        let name = tree.0[at].name.or(self.dice.choice(declared));
        self.rewritten(tree, at, name)
    }

    /// Uses a name that nothing declares, or renames one that either repository may use.
    fn risky(&mut self, repo: Repo) -> Tree {
        let (mut tree, name) = (self.tip_tree(repo), Some(self.fresh_number()));
        if repo == Repo::App && self.chance(30) {
            tree.0[self.dice.usize(..3)].name = name;
            return tree;
        }
        let at = self.dice.usize(repo.uses());
        self.rewritten(tree, at, name)
    }

    pub fn pr_with(&mut self, repo: Repo, tree: Tree, author: Who, message: &str) -> PrRef {
        let tip = self.hub.tip(repo).clone();
        let head = self.commit(&tip, tree, author, message.to_owned());
        let (title, body) = message.split_once("\n\n").unwrap_or((message, ""));
        self.open_pr(author, &head, title.to_owned(), body.to_owned())
    }

    /// By any committer.
    pub fn put_on_main(&mut self, repo: Repo, tree: Tree, message: String) -> Option<()> {
        let author = self.committer();
        self.put_on_main_as(author, repo, tree, message)
    }

    /// With a pull request or without.
    pub fn put_on_main_as(
        &mut self,
        author: Who,
        repo: Repo,
        tree: Tree,
        message: String,
    ) -> Option<()> {
        if self.chance(80) {
            let pr = self.pr_with(repo, tree, author, &message);
            return merge(self, &pr);
        }
        let tip = self.hub.tip(repo).clone();
        let commit = self.commit(&tip, tree, author, message);
        self.move_main(&commit, author);
        Some(())
    }

    fn land_by_hand(&mut self, change: fn(&mut Self, Repo) -> Tree) -> Option<()> {
        let repo = self.some_repo();
        let (tree, title) = (change(self, repo), self.title());
        self.put_on_main(repo, tree, title)
    }

    fn propose(&mut self, change: fn(&mut Self, Repo) -> Tree) -> Option<()> {
        let (repo, author) = (self.some_repo(), self.anyone());
        let (tree, title) = (change(self, repo), self.title());
        let pr = self.pr_with(repo, tree, author, &title);
        self.review_and_land(&pr);
        Some(())
    }

    fn review_and_land(&mut self, pr: &PrRef) {
        self.perhaps(90, 1..200, pr, approve);
        self.perhaps(90, 1..120, pr, land);
        self.perhaps(45, 10..240, pr, meddle);
    }

    fn propose_pair(&mut self) -> Option<()> {
        let (first, second) = self.open_pair()?;
        self.perhaps(95, 1..100, &first, approve);
        self.perhaps(25, 10..240, &first, meddle);
        self.review_and_land(&second);
        Some(())
    }

    /// The app gains a name, and a test that uses it depends on that.
    pub fn open_pair(&mut self) -> Option<(PrRef, PrRef)> {
        let (mut app, name) = (self.tip_tree(Repo::App), Some(self.fresh_number()));
        app.0[app.free(HEADER)?].name = name;
        let (author, title) = (self.committer(), self.title());
        let first = self.pr_with(Repo::App, app, author, &title);
        let at = self.dice.usize(Repo::Tests.uses());
        let tests = self.rewritten(self.tip_tree(Repo::Tests), at, name);
        let message = format!("{}\n\nDepends-On: {first}", self.title());
        let second = self.pr_with(Repo::Tests, tests, author, &message);
        self.pr_mut(&second).needs = Some(first.clone());
        Some((first, second))
    }

    /// An error that main has, and the commit that brought it.
    fn some_break(&mut self) -> Option<(Sha, Error)> {
        let error = self.dice.choice(self.hub.errors(&self.commits))?;
        self.breaks.iter().rfind(|(_, it)| *it == error).cloned()
    }

    fn fix(&mut self) -> Option<()> {
        let (culprit, error) = self.some_break()?;
        self.mend(&culprit, error)
    }

    fn mend(&mut self, culprit: &Sha, error: Error) -> Option<()> {
        let title = if self.dice.bool() {
            format!("Fix the build after {culprit}")
        } else {
            self.title()
        };
        let mut app = self.tip_tree(Repo::App);
        let (repo, mut tree) = match (error.flaw, app.free(HEADER)) {
            (Flaw::MissingSource, _) => {
                app.0[error.at].name = None;
                (Repo::App, app)
            }
            (Flaw::Undefined, _) => {
                app.0[listing_of(app.unlisted(error.name)?)].name = Some(0);
                self.count("fixes in build files");
                (Repo::App, app)
            }
            (Flaw::Undeclared, Some(at)) if self.chance(30) => {
                app.0[at].name = Some(error.name);
                (Repo::App, app)
            }
            _ => {
                let tree = self.tip_tree(error.repo);
                (error.repo, self.rewritten(tree, error.at, None))
            }
        };
        let at = self.dice.usize(repo.uses());
        if at != error.at && self.chance(20) {
            let typo = Some(self.fresh_number());
            tree = self.rewritten(tree, at, typo);
            self.count("fixes that break something else");
        }
        self.count("fixes by people");
        self.put_on_main(repo, tree, title)
    }

    fn fail_to_fix(&mut self) -> Option<()> {
        let (culprit, error) = self.some_break()?;
        (error.flaw != Flaw::MissingSource).then_some(())?;
        let tree = self.rewritten(self.tip_tree(error.repo), error.at, Some(error.name));
        self.put_on_main(error.repo, tree, format!("Try to mend {culprit}"))
    }

    /// The tree and the message that revert the whole change that `commit` is of.
    pub fn revert_of(&self, commit: &Sha) -> Option<(Repo, Tree, String)> {
        let repo = self.commits[commit].repo;
        let undo = Vec::from_iter(self.hub.change_of(commit).iter().rev().cloned());
        let tree = self.commits.revert(self.hub.tip(repo), &undo).ok()?;
        let title = self.commits[commit].message.lines().next()?;
        let named = Vec::from_iter(undo.iter().map(|sha| format!("This reverts commit {sha}.")));
        Some((
            repo,
            tree,
            format!("Revert \"{title}\"\n\n{}", named.join("\n")),
        ))
    }

    fn revert_by_hand(&mut self) -> Option<()> {
        let (culprit, _) = self.some_break()?;
        let (repo, tree, message) = self.revert_of(&culprit)?;
        self.count("reverts by people");
        if self.dice.bool() {
            return self.put_on_main(repo, tree, message);
        }
        let author = self.anyone();
        let pr = self.pr_with(repo, tree, author, &message);
        self.perhaps(70, 10..400, &pr, meddle);
        self.perhaps(50, 10..400, &pr, land);
        Some(())
    }

    pub fn rewrite_main(&mut self, repo: Repo) -> Option<()> {
        let dropped = &self.hub.change_of(self.hub.tip(repo))[0];
        let parent = self.commits[dropped].parent.clone()?;
        self.log(format!("{MAINTAINER} force-pushes main of {repo:?}"));
        self.count("rewrites of main");
        self.rewritten = Some(self.now);
        self.move_main(&parent, MAINTAINER);
        Some(())
    }

    fn overrule(&mut self) -> Option<()> {
        let pr = self.dice.choice(self.hub.prs.keys())?.clone();
        let by = if self.chance(80) { MAINTAINER } else { "bo" };
        if self.chance(30) {
            let builder = *self.dice.choice(&self.setup.builders)?;
            self.order(Ask::Mute(builder), &pr, by);
        } else {
            self.order(Ask::Pause, &pr, by);
            self.perhaps(80, 60..600, &pr, |world, pr| {
                world.order(Ask::Resume, pr, MAINTAINER);
                Some(())
            });
        }
        Some(())
    }
}
