//! What people do to a pull request.

use landbot_core::PrRef;

use crate::world::{
    World,
    code::{Repo, Tree, compile},
    hub::{Approval, LANDBOT, MAINTAINER, Who},
    orders::Ask,
};

/// `None` if it is too late for that.
type DeedOnPr = fn(&mut World, &PrRef) -> Option<()>;

const ON_OPEN: [(u32, DeedOnPr); 13] = [
    (8, close),
    (8, push),
    (5, force_push),
    (6, retitle),
    (4, dismiss),
    (6, approve),
    (4, merge),
    (12, land),
    (12, |world, pr| world.say(Ask::Cancel, pr)),
    (14, hold),
    (5, |world, pr| world.say(Ask::Release, pr)),
    (3, |world, pr| world.say(Ask::Nothing, pr)),
    (3, plead),
];

const ON_LANDED: [(u32, DeedOnPr); 4] = [
    (6, hold),
    (2, |world, pr| world.say(Ask::Release, pr)),
    (2, |world, pr| world.say(Ask::Revert, pr)),
    (5, plead),
];

impl World {
    fn say(&mut self, ask: Ask, pr: &PrRef) -> Option<()> {
        let by = self.anyone();
        self.order(ask, pr, by);
        Some(())
    }

    /// With an open pull request, or with one that has broken the build.
    pub fn meddle_somewhere(&mut self) -> Option<()> {
        let is_guilty = |sha| self.breaks.iter().any(|(culprit, _)| culprit == sha);
        let prs = self.hub.prs.values();
        let hot = prs.filter(|pr| pr.is_open() || pr.landed_as().is_some_and(is_guilty));
        let hot: Vec<PrRef> = hot.map(|pr| pr.pr.clone()).collect();
        let pr = self.dice.choice(hot)?;
        meddle(self, &pr)
    }

    /// People notice what landbot has opened.
    pub fn react_to(&mut self, pr: &PrRef) {
        if self.hub.prs[pr].is_landbots_reapply() {
            self.perhaps(60, 20..200, pr, mend_reapply);
            self.perhaps(20, 1..300, pr, meddle);
        } else {
            self.perhaps(20, 0..4, pr, meddle);
            self.perhaps(40, 4..200, pr, meddle);
            self.perhaps(35, 20..300, pr, land);
            self.perhaps(20, 1..90, pr, |world, _| world.fix());
        }
    }

    pub(super) fn perhaps(
        &mut self,
        percent: u32,
        seconds: std::ops::Range<u64>,
        pr: &PrRef,
        deed: DeedOnPr,
    ) {
        if self.is_stormy && self.chance(percent) {
            let pr = pr.clone();
            self.soon(seconds, move |world| deed(world, &pr));
        }
    }

    /// `tree` without the uses of names that it cannot build with, and without what makes a test fail.
    pub fn mended(&self, repo: Repo, mut tree: Tree) -> Tree {
        let app = [tree, self.tip_tree(Repo::App)][repo as usize];
        for error in compile(repo, &tree, &app) {
            tree.0[error.at].name = None;
        }
        self.suite.mended(tree)
    }

    /// Names the deed in the trace, if the pull request is still open.
    fn deed(&mut self, who: Who, does: &str, pr: &PrRef) -> Option<()> {
        let is_open = self.hub.prs[pr].is_open();
        is_open.then(|| self.log(format!("{who} {does} {pr}")))
    }
}

pub(super) fn meddle(world: &mut World, pr: &PrRef) -> Option<()> {
    let is_open = world.hub.prs[pr].is_open();
    world.weighted(if is_open { &ON_OPEN } else { &ON_LANDED })(world, pr)
}

pub(super) fn land(world: &mut World, pr: &PrRef) -> Option<()> {
    world.hub.prs[pr].is_open().then_some(())?;
    world.say(Ask::Land, pr)
}

fn hold(world: &mut World, pr: &PrRef) -> Option<()> {
    let minutes = world.dice.u64(2..30);
    world.say(Ask::Hold(minutes), pr)
}

fn plead(world: &mut World, pr: &PrRef) -> Option<()> {
    let ask = [Ask::Fixing, Ask::NotMe][world.dice.usize(..2)];
    world.say(ask, pr)
}

fn close(world: &mut World, pr: &PrRef) -> Option<()> {
    let who = world.committer();
    world.deed(who, "closes", pr)?;
    world.close_pr(pr, who);
    Some(())
}

pub fn merge(world: &mut World, pr: &PrRef) -> Option<()> {
    let who = world.committer();
    world.deed(who, "merges", pr)?;
    let it = &world.hub.prs[pr];
    let message = format!("{} (#{})\n\n{}", it.title, pr.number, it.body);
    world.squash(pr, who, message).map(drop)
}

/// Sometimes whoever pushes is the reviewer, whose approval then no longer counts.
fn push(world: &mut World, pr: &PrRef) -> Option<()> {
    let who = world.committer();
    world.deed(who, "pushes to", pr)?;
    let it = &world.hub.prs[pr];
    let (head, at) = (it.head().clone(), world.dice.usize(it.repo.uses()));
    let tree = world.commits[&head].tree;
    let tree = world.rewritten(tree, at, tree.0[at].name);
    let head = world.commit(&head, tree, who, "More".to_owned());
    world.push_to_pr(pr, head, who);
    world.count("pushes to pull requests");
    world.perhaps(50, 2..100, pr, land);
    Some(())
}

/// The same change on today's main.
fn force_push(world: &mut World, pr: &PrRef) -> Option<()> {
    let it = world.hub.prs[pr].clone();
    let tree = world.hub.merged(&world.commits, &it)?;
    let who = if it.author == LANDBOT {
        "cy"
    } else {
        it.author
    };
    world.deed(who, "force-pushes", pr)?;
    let (tip, message) = (
        world.hub.tip(it.repo).clone(),
        &world.commits[it.head()].message,
    );
    let head = world.commit(&tip, tree, who, format!("{message}\n\nRebased."));
    world.push_to_pr(pr, head, who);
    world.count("pushes to pull requests");
    Some(())
}

fn retitle(world: &mut World, pr: &PrRef) -> Option<()> {
    world.deed(MAINTAINER, "edits", pr)?;
    let (now, second, is_title) = (world.now, world.second(), world.dice.bool());
    let it = world.pr_mut(pr);
    if is_title {
        &mut it.title
    } else {
        &mut it.body
    }
    .push_str(" (edited)");
    (it.edited, it.disturbed) = (Some(second), now);
    world.hook_pr("pull_request", pr);
    Some(())
}

pub(super) fn approve(world: &mut World, pr: &PrRef) -> Option<()> {
    let author = world.hub.prs[pr].author;
    let by = std::iter::repeat_with(|| world.anyone()).find(|who| *who != author)?;
    world.deed(by, "approves", pr)?;
    let at = world.second();
    let it = world.pr_mut(pr);
    let head = it.head().clone();
    it.approvals.retain(|earlier| earlier.by != by);
    it.approvals.push(Approval { by, head, at });
    world.hook_pr("pull_request_review", pr);
    Some(())
}

fn dismiss(world: &mut World, pr: &PrRef) -> Option<()> {
    world.deed(MAINTAINER, "dismisses the approvals of", pr)?;
    let now = world.now;
    let it = world.pr_mut(pr);
    it.approvals.clear();
    it.disturbed = now;
    world.hook_pr("pull_request_review", pr);
    Some(())
}

/// Takes the names that nothing declares out of landbot's draft, and marks it ready.
fn mend_reapply(world: &mut World, pr: &PrRef) -> Option<()> {
    let who = world.committer();
    world.deed(who, "mends", pr)?;
    let (repo, head) = (world.hub.prs[pr].repo, world.hub.prs[pr].head().clone());
    let tree = world.mended(repo, world.commits[&head].tree);
    let head = world.commit(&head, tree, who, "Mend it".to_owned());
    world.pr_mut(pr).draft = false;
    world.push_to_pr(pr, head, who);
    world.perhaps(90, 2..100, pr, approve);
    Some(())
}
