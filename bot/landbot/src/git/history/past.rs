//! Finds the earlier commits that changed a few paths, without comparing whole trees.

use git2::{Oid, Repository};
use landbot_blame::{Commit, HistoryError, Sha};

use super::{GitHistory, changed_files};
use crate::git::diff::changed_unless_over;

/// A commit of more files says nothing of what belongs together, and one of every file would take much memory to list.
const SWEEP: usize = 1000;

/// A path, and what each step along it led to in the last commit that was looked at.
struct Watch<'a> {
    names: Vec<&'a str>,
    /// The root tree comes first. It is shorter than the path where the path does not exist.
    ids: Vec<Oid>,
    changes: usize,
}

impl Watch<'_> {
    fn target(&self) -> Option<Oid> {
        self.ids.get(self.names.len()).copied()
    }

    /// Moves to another commit's tree. Only the directories that differ are read.
    fn move_to(&mut self, repo: &Repository, root: Oid) -> Result<(), git2::Error> {
        let mut ids = vec![root];
        for (depth, name) in self.names.iter().enumerate() {
            if self.ids.get(depth) == Some(&ids[depth]) {
                ids.extend(&self.ids[depth + 1..]);
                break;
            }
            let object = repo.find_object(ids[depth], None)?;
            match object.as_tree().and_then(|tree| tree.get_name(name)) {
                Some(entry) => ids.push(entry.id()),
                None => break,
            }
        }
        self.ids = ids;
        Ok(())
    }
}

impl GitHistory {
    /// As `History::changes_to`, without sweeps. It stops where a shallow or partial clone has no more.
    pub(super) fn walk_back(
        &self,
        last: &Sha,
        paths: &[&str],
        depth: usize,
        most: usize,
    ) -> Result<Vec<Commit>, HistoryError> {
        let mut watches = Vec::from_iter(paths.iter().map(|path| Watch {
            names: path.split('/').collect(),
            ids: Vec::new(),
            changes: 0,
        }));
        let mut next = Some(self.commit(&self.repo(), last)?.id());
        let (mut found, mut child) = (Vec::new(), None::<(Oid, Oid)>);
        for _ in 0..=depth {
            self.count_read();
            let repo = self.repo();
            let Some(commit) = next.and_then(|id| repo.find_commit(id).ok()) else {
                break;
            };
            let mut is_wanted = false;
            for watch in &mut watches {
                let later = watch.target();
                if watch.move_to(&repo, commit.tree_id()).is_err() {
                    return Ok(found);
                }
                if child.is_some() && watch.target() != later {
                    watch.changes += 1;
                    is_wanted = true;
                }
            }
            if let Some((id, tree)) = child.filter(|_| is_wanted)
                && let Ok(sha) = id.to_string().parse()
                && let Ok(Some(changed)) = changed_unless_over(SWEEP, &repo, commit.tree_id(), tree)
            {
                found.push(Commit {
                    sha,
                    message: String::new(),
                    changes: changed_files(&changed),
                });
            }
            watches.retain(|it| it.changes < most);
            child = Some((commit.id(), commit.tree_id()));
            next = commit.parent_id(0).ok().filter(|_| !watches.is_empty());
        }
        Ok(found)
    }
}
