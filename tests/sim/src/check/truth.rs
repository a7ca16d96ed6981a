//! What has become of a landed change, going by the trees and by what people meant.

use landbot_core::Sha;

use crate::world::{
    World,
    code::{Edit, Error, HEADER, Repo},
    hub::Hub,
    lab::{Run, Verdict},
};

impl World {
    /// The errors that the landing of `sha` brought to main. A removal and a use of one name may land at about the
    /// same time. The removal has brought the error too, if a build has passed with the use and without the removal.
    pub(super) fn errors_of<'a>(&'a self, sha: &'a Sha) -> impl Iterator<Item = &'a Error> {
        let holds = move |run: &Run, sha: &Sha| {
            (run.revision(self.commits[sha].repo)).is_some_and(|had| self.commits.holds(had, sha))
        };
        let has_use = move |run: &Run, error: &Error| {
            (run.revision(error.repo))
                .is_some_and(|had| self.commits[had].tree.0[error.at].name == Some(error.name))
        };
        let has_removed = move |error: &Error| {
            let removes = |it: &Edit| it.old.name == Some(error.name) && it.new.name != it.old.name;
            let edits = self.commits.edits(sha);
            self.commits[sha].repo == Repo::App
                && edits
                    .iter()
                    .any(|it| HEADER.contains(&it.at) && removes(it))
        };
        let brought = self.breaks.iter().filter(move |(by, error)| {
            let mut passes = self.runs.iter().filter(|it| it.verdict == Verdict::Passed);
            by == sha
                || (has_removed(error)
                    && passes.any(|it| holds(it, by) && has_use(it, error) && !holds(it, sha)))
        });
        brought.map(|(_, error)| error)
    }

    /// Whether `sha` is on main, and undoing it would change something.
    pub(super) fn stands(&self, hub: &Hub, sha: &Sha) -> bool {
        let (commits, tip) = (&self.commits, hub.tip(self.commits[sha].repo));
        commits.holds(tip, sha)
            && commits.revert(tip, std::slice::from_ref(sha)) != Ok(commits[tip].tree)
    }

    /// Whether `edits` write again each line that `original` wrote, wherever in its file.
    pub(super) fn restores(&self, edits: &[Edit], original: &Sha) -> bool {
        let file = |edit: &Edit| self.commits[original].repo.file_of(edit.at);
        let is_repeated = |edit: &Edit| {
            edits
                .iter()
                .any(|it| it.new == edit.new && file(it) == file(edit))
        };
        self.commits.edits(original).iter().all(is_repeated)
    }

    /// The commits that wrote what `revert` took out.
    pub(super) fn originals_of<'a>(&'a self, revert: &'a Sha) -> impl Iterator<Item = &'a Sha> {
        let taken_out = self.commits.edits(revert);
        let wrote = move |edit: &Edit| {
            taken_out
                .iter()
                .any(|it| it.at == edit.at && it.old == edit.new)
        };
        (self.commits.ancestry(revert))
            .filter(move |sha| self.commits.edits(sha).iter().any(&wrote))
    }

    /// Whether `sha` has been reverted, and has not been brought back.
    pub(super) fn is_out(&self, hub: &Hub, sha: &Sha) -> bool {
        let (commits, own) = (&self.commits, self.commits.edits(sha));
        let mut is_out = false;
        for later in commits.after(sha, hub.tip(commits[sha].repo)) {
            let edits = commits.edits(later);
            is_out = if is_out {
                let is_meant = hub.pr_of(later).is_some_and(|pr| pr.is_reapply)
                    && edits.iter().any(|it| own.iter().any(|own| own.at == it.at));
                !is_meant && !self.restores(&edits, sha)
            } else {
                own.iter().all(|it| edits.contains(&it.undone())) && commits.is_revert_commit(later)
            };
        }
        is_out
    }

    /// The commit that brought `error` by writing a line with a name that was never used
    /// before, if no other commit on either main has touched that name.
    pub(super) fn plain_culprit(&self, error: &Error) -> Option<&Sha> {
        let names = |sha: &&Sha| {
            let has_name = |it: &Edit| [it.old.name, it.new.name].contains(&Some(error.name));
            self.commits.edits(sha).iter().any(has_name)
        };
        let histories = Repo::ALL.map(|repo| self.commits.ancestry(self.hub.tip(repo)));
        let mut naming = histories.into_iter().flatten().filter(names);
        let sha = naming.next()?;
        let is_plain = error.repo == self.commits[sha].repo
            && error.name > 3
            && naming.next().is_none()
            && self.errors_of(sha).any(|it| it == error)
            && self.commits.edits(sha).iter().any(|it| it.at == error.at);
        is_plain.then_some(sha)
    }
}
