//! Repositories, branches and git objects.

use anyhow::Context;

use super::document::Field;
use super::execute::Executor;
use super::node::{Failure, Node, Out, Resolved, connection, maybe, of, record, value};
use crate::git::Signature;
use crate::render::node_id;
use crate::world::{Key, RepoId};

impl Executor<'_> {
    pub fn repository(&mut self, id: RepoId, field: &Field) -> Resolved {
        let repo = &self.world.repos[id];
        Ok(match field.name.as_str() {
            "id" => value(node_id("R", repo.id)),
            "name" => value(&repo.name),
            "nameWithOwner" => value(repo.full_name()),
            "owner" => self.actor(&repo.owner),
            "url" => value(self.world.web_url(id)),
            "isPrivate" => value(repo.private),
            "isFork" => value(repo.parent.is_some()),
            "parent" => maybe(repo.parent.map(Node::Repository)),
            "defaultBranchRef" => self.branch_named(id, &repo.default_branch),
            "ref" => {
                let name = field.text("qualifiedName").unwrap_or_default();
                self.branch_named(id, name.strip_prefix("refs/heads/").unwrap_or(name))
            }
            "object" => self.git_object(
                id,
                field
                    .text("expression")
                    .or(field.text("oid"))
                    .unwrap_or_default(),
            )?,
            "pullRequests" => self.pulls(self.world.all_pulls(id), field)?,
            "pullRequest" => Node::Pull(
                self.numbered(id, field, "a PullRequest", |key| self.world.is_pull(key))?,
            )
            .into(),
            "issue" => {
                Node::Issue(self.numbered(id, field, "an Issue", |key| !self.world.is_pull(key))?)
                    .into()
            }
            "issueOrPullRequest" => {
                self.subject(self.numbered(id, field, "an issue or pull request", |_| true)?)
            }
            _ => return Err(Failure::no_field("Repository", field)),
        })
    }

    fn numbered(
        &self,
        repo: RepoId,
        field: &Field,
        what: &str,
        fits: impl Fn(Key) -> bool,
    ) -> Result<Key, Failure> {
        let number = &field.args["number"];
        let key = number.as_u64().map(|number| Key { repo, number });
        key.filter(|&key| self.world.repos[repo].issues.contains_key(&key.number) && fits(key))
            .ok_or_else(|| Failure::not_found(format_args!("{what} with the number of {number}")))
    }

    /// The branch, or null if it does not exist.
    pub fn branch_named(&self, repo: RepoId, name: &str) -> Out {
        maybe(
            self.world.repos[repo]
                .branches
                .contains_key(name)
                .then(|| Node::Branch(repo, name.to_owned())),
        )
    }

    fn git_object(&self, repo: RepoId, expression: &str) -> Resolved {
        match self.world.repos[repo].git.object(expression)? {
            Some((oid, kind)) => self.object_of_kind(repo, oid, &kind),
            None => Ok(value(())),
        }
    }

    fn object_of_kind(&self, repo: RepoId, oid: String, kind: &str) -> Resolved {
        Ok(match kind {
            "commit" => Node::Commit(repo, oid).into(),
            "blob" => {
                let text = self.world.repos[repo]
                    .git
                    .run(&["cat-file", "blob", &oid])?;
                let binary = text.contains('\0');
                record(
                    "Blob",
                    [
                        ("oid", value(oid)),
                        ("isBinary", value(binary)),
                        ("isTruncated", value(false)),
                        ("text", value((!binary).then_some(text))),
                    ],
                )
            }
            "tree" => Node::Tree(repo, oid).into(),
            _ => record("Tag", [("oid", value(oid))]),
        })
    }

    pub fn tree(&self, repo: RepoId, oid: &str, field: &Field) -> Resolved {
        let entry = |line: &str| {
            let (about, name) = line.split_once('\t').context("git listed no name")?;
            let [_, kind, oid] = about.split(' ').collect::<Vec<_>>()[..] else {
                return Err(anyhow::anyhow!("cannot read git's tree entry {line:?}").into());
            };
            let object = self.object_of_kind(repo, oid.to_owned(), kind)?;
            Ok(record(
                "TreeEntry",
                [
                    ("name", value(name)),
                    ("type", value(kind)),
                    ("object", object),
                ],
            ))
        };
        match field.name.as_str() {
            "oid" => Ok(value(oid)),
            "entries" => {
                let listed = self.world.repos[repo].git.run(&["ls-tree", "-z", oid])?;
                let entries: Result<_, Failure> =
                    listed.split_terminator('\0').map(entry).collect();
                entries.map(Out::List)
            }
            _ => Err(Failure::no_field("Tree", field)),
        }
    }

    /// A connection of PRs, with the filters and the order that its arguments ask for.
    fn pulls(&self, mut keys: Vec<Key>, field: &Field) -> Resolved {
        keys.retain(|&key| {
            let (pull, labels) = (self.world.pull(key), &self.world.issue(key).labels);
            field.admits("states", self.state(key))
                && field.admits("baseRefName", &pull.base_branch)
                && field.admits("headRefName", &pull.head_branch)
                && (field.args["labels"].is_null()
                    || labels.iter().any(|label| field.admits("labels", label)))
        });
        if field.args["orderBy"]["field"] == "UPDATED_AT" {
            keys.sort_by_key(|&key| self.world.issue(key).update_order);
        }
        if field.args["orderBy"]["direction"] == "DESC" {
            keys.reverse();
        }
        connection(of!("PullRequest"), field, keys, |key| {
            Node::Pull(key).into()
        })
    }

    pub fn branch(&self, repo: RepoId, name: &str, field: &Field) -> Resolved {
        Ok(match field.name.as_str() {
            "name" => value(name),
            "prefix" => value("refs/heads/"),
            "repository" => Node::Repository(repo).into(),
            "target" => maybe(
                self.world.repos[repo]
                    .branches
                    .get(name)
                    .map(|sha| Node::Commit(repo, sha.clone())),
            ),
            // Those that have the branch as their head, not as their base.
            "associatedPullRequests" => {
                let homes = 0..self.world.repos.len();
                let from_here = |&key: &Key| {
                    self.world.pull(key).head_repo == repo
                        && self.world.pull(key).head_branch == name
                };
                self.pulls(
                    homes
                        .flat_map(|home| self.world.all_pulls(home))
                        .filter(from_here)
                        .collect(),
                    field,
                )?
            }
            _ => return Err(Failure::no_field("Ref", field)),
        })
    }

    fn git_actor(&self, by: &Signature) -> Out {
        let login = by
            .email
            .strip_suffix("@users.noreply.github.com")
            .filter(|login| self.world.user_token(login).is_ok());
        let user = maybe(login.map(|login| self.actor(login)));
        record(
            "GitActor",
            [
                ("name", value(&by.name)),
                ("email", value(&by.email)),
                ("date", value(by.date)),
                ("user", user),
            ],
        )
    }

    pub fn commit(&mut self, repo: RepoId, sha: &str, field: &Field) -> Resolved {
        let commit = self.world.repos[repo]
            .commit(sha)
            .with_context(|| format!("the commit {sha} is gone"))?;
        let node = |sha: &str| Node::Commit(repo, sha.to_owned()).into();
        Ok(match field.name.as_str() {
            "id" => value(node_id("C", sha)),
            "oid" => value(sha),
            "url" => value(format!("{}/commit/{sha}", self.world.web_url(repo))),
            "message" => value(&commit.message),
            "messageHeadline" => value(commit.title()),
            "authoredDate" => value(commit.author.date),
            "committedDate" => value(commit.committer.date),
            "author" => self.git_actor(&commit.author),
            "committer" => self.git_actor(&commit.committer),
            "parents" => connection(
                of!("Commit"),
                field,
                commit.parents.iter().map(String::as_str),
                node,
            )?,
            "history" => {
                let home = &mut self.world.repos[repo];
                // One run of git for the first page, rather than one for each commit.
                home.log(sha, 100)?;
                let mut args = vec!["rev-list", sha, "--"];
                args.extend(field.text("path"));
                connection(
                    ("CommitHistoryConnection", "CommitEdge"),
                    field,
                    home.git.run(&args)?.lines(),
                    node,
                )?
            }
            "associatedPullRequests" => {
                self.pulls(self.world.pulls_with_commit(repo, sha), field)?
            }
            "statusCheckRollup" => self.rollup_of(repo, sha),
            "checkSuites" => self.suites_of(repo, sha, field)?,
            _ => return Err(Failure::no_field("Commit", field)),
        })
    }
}
