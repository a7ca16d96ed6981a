//! Deeds of several steps, each of which sets a trap that single deeds would seldom set.

use landbot_core::{PrRef, Sha};

use super::on_pr::{approve, merge};
use crate::world::{
    World,
    code::{HEADER, PARTS, Repo, compile},
    hub::MAINTAINER,
    orders::Ask,
};

impl World {
    /// A new source is used and not built. Someone then mends the build file, and nothing else.
    pub(super) fn forget_to_list_a_part(&mut self) -> Option<()> {
        let (mut app, name) = (self.tip_tree(Repo::App), self.fresh_number());
        for at in [app.free(HEADER)?, app.free(PARTS)?] {
            app.0[at].name = Some(name);
        }
        let at = self.dice.usize(Repo::App.uses());
        let (app, title) = (self.rewritten(app, at, Some(name)), self.title());
        self.put_on_main(Repo::App, app, title)?;
        if self.chance(70) {
            self.soon(60..300, move |world| {
                let errors = world.hub.errors(&world.commits);
                let mut breaks = world.breaks.iter().filter(|(_, it)| errors.contains(it));
                let (culprit, error) = breaks.rfind(|(_, it)| it.name == name)?.clone();
                world.mend(&culprit, error)
            });
        }
        Some(())
    }

    /// One change declares a name and has a typo. A later one uses that name.
    pub(super) fn break_what_others_build_on(&mut self) -> Option<()> {
        let mut app = self.tip_tree(Repo::App);
        let (name, typo) = (self.fresh_number(), self.fresh_number());
        app.0[app.free(HEADER)?].name = Some(name);
        let broken = self.dice.usize(Repo::App.uses());
        let (app, title) = (self.rewritten(app, broken, Some(typo)), self.title());
        self.put_on_main(Repo::App, app, title)?;
        self.soon(5..500, move |world| {
            let app = world.tip_tree(Repo::App);
            app.declared().find(|it| *it == name)?;
            let at = Some(world.dice.usize(Repo::App.uses())).filter(|at| *at != broken)?;
            let (app, title) = (world.rewritten(app, at, Some(name)), world.title());
            world.count("commits that build on a culprit");
            world.put_on_main(Repo::App, app, title)
        });
        Some(())
    }

    /// A pull request lands as several commits, one of which breaks the build.
    pub(super) fn land_a_series(&mut self) -> Option<()> {
        let mut lines = Vec::from_iter(Repo::App.uses());
        self.dice.shuffle(&mut lines);
        lines.truncate(self.dice.usize(2..4));
        let broken = *self.dice.choice(&lines)?;
        self.land_series(&lines, broken)
    }

    /// Each commit rewrites one of `lines`.
    pub fn land_series(&mut self, lines: &[usize], broken: usize) -> Option<()> {
        let (author, mut head) = (self.committer(), self.hub.tip(Repo::App).clone());
        for &at in lines {
            let tree = self.commits[&head].tree;
            let name = (at == broken)
                .then(|| self.fresh_number())
                .or(tree.0[at].name);
            let (tree, title) = (self.rewritten(tree, at, name), self.title());
            head = self.commit(&head, tree, author, title);
        }
        let title = self.title();
        let pr = self.open_pr(author, &head, title, String::new());
        self.count("pull requests that land as several commits");
        self.fast_forward(&pr, author).map(drop)
    }

    /// The first of a pair lands and is reverted, and the second is asked for.
    pub(super) fn lose_a_dependency(&mut self) -> Option<()> {
        let (first, second) = self.open_pair()?;
        merge(self, &first)?;
        let landed = self.hub.prs[&first].landed_as()?.clone();
        self.perhaps(100, 1..60, &second, approve);
        self.soon(5..60, move |world| {
            let (repo, tree, message) = world.revert_of(&landed)?;
            world.put_on_main(repo, tree, message)?;
            world.order(Ask::Land, &second, MAINTAINER);
            world.soon(10..300, move |world| world.follow(&landed));
            Some(())
        });
        Some(())
    }

    pub(super) fn follow_a_revert(&mut self) -> Option<()> {
        let commits = &self.commits;
        let reverts = commits
            .ancestry(self.hub.tip(Repo::App))
            .filter(|it| commits.is_revert_commit(it));
        let revert = self.dice.choice(Vec::from_iter(reverts))?;
        let base = commits[revert].parent.as_ref()?;
        let original = commits.undone(base, revert, &[]).pop()?;
        self.follow(&original)
    }

    /// Brings a reverted change back, or makes another that only looks like it.
    fn follow(&mut self, original: &Sha) -> Option<()> {
        let is_reapply = self.chance(35);
        let (repo, author) = (Repo::App, self.committer());
        let pr = if is_reapply {
            let tree = self
                .tip_tree(repo)
                .with(self.commits.edits(original))
                .ok()?;
            let title = self.commits[original].message.lines().next()?;
            let (tree, title) = (self.mended(repo, tree), format!("Reapply \"{title}\""));
            (tree != self.tip_tree(repo)).then_some(())?;
            self.count("reapplies by people");
            self.pr_with(repo, tree, author, &title)
        } else {
            self.open_lookalike(original)?
        };
        self.pr_mut(&pr).is_reapply = is_reapply;
        self.perhaps(80, 0..100, &pr, merge);
        Some(())
    }

    /// An unrelated change of the same lines, with other names in them.
    pub fn open_lookalike(&mut self, original: &Sha) -> Option<PrRef> {
        let before = self.tip_tree(Repo::App);
        let mut tree = before;
        for edit in self.commits.edits(original) {
            tree.0[edit.at] = edit.new;
            tree.0[edit.at].name = match edit.at {
                at if HEADER.contains(&at) => Some(self.fresh_number()),
                at if Repo::App.uses().contains(&at) => {
                    before.declared().find(|it| Some(*it) != edit.new.name)
                }
                _ => return None,
            };
        }
        let errors = |it| compile(Repo::App, it, it).len();
        (tree != before && errors(&tree) <= errors(&before)).then_some(())?;
        self.count("lookalikes of reverted changes");
        let (author, title) = (self.committer(), self.title());
        Some(self.pr_with(Repo::App, tree, author, &title))
    }
}
