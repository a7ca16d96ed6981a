//! Walks an operation's fields over the world.

use serde_json::{Map, Value, json};

use super::document::{Field, Operation};
use super::node::{Failure, Node, Out, Resolved, record, value};
use crate::auth::Who;
use crate::render::node_id;
use crate::world::{AccountKind, Key, Permission, World};

/// GitHub works out a diff for each list of files. Its users report time-outs at 50 in a request, and none at 25.
const MOST_DIFFS: usize = 25;

pub struct Executor<'a> {
    pub world: &'a mut World,
    pub who: &'a Who,
    points: u64,
    path: Vec<Value>,
    errors: Vec<Value>,
    wrote: bool,
    /// How many pull requests' files it has listed.
    diffs: usize,
}

impl<'a> Executor<'a> {
    /// Returns the reply, and whether a mutation took effect. `None` if it would time out.
    pub fn run(world: &'a mut World, who: &'a Who, operation: &Operation) -> Option<(Value, bool)> {
        let mut executor = Self {
            world,
            who,
            points: operation.points,
            path: Vec::new(),
            errors: Vec::new(),
            wrote: false,
            diffs: 0,
        };
        let root = if operation.is_mutation {
            Node::Mutation
        } else {
            Node::Query
        };
        let body = match executor.object(&root, &operation.fields.iter().collect::<Vec<_>>()) {
            Ok(data) if executor.errors.is_empty() => json!({"data": data}),
            Ok(data) => json!({"data": data, "errors": executor.errors}),
            Err(failure) => json!({"errors": [failure.json(&executor.path)]}),
        };
        (executor.diffs <= MOST_DIFFS).then_some((body, executor.wrote))
    }

    fn object(&mut self, node: &Node, fields: &[&Field]) -> Result<Value, Failure> {
        let fields: Vec<_> = fields
            .iter()
            .filter(|field| field.only_on.iter().all(|name| node.is_a(name)))
            .collect();
        let mut object = Map::new();
        for field in &fields {
            if object.contains_key(&field.key) {
                continue;
            }
            // A field asked for twice is resolved once, with both selections.
            let same = fields.iter().filter(|other| other.key == field.key);
            let children: Vec<&Field> = same.flat_map(|other| &other.children).collect();
            self.path.push(json!(field.key));
            let result = match self.resolve(node, field) {
                Ok(out) => self.complete(out, &children)?,
                Err(failure) if failure.fatal => return Err(failure),
                Err(failure) => {
                    self.errors.push(failure.json(&self.path));
                    Value::Null
                }
            };
            self.path.pop();
            object.insert(field.key.clone(), result);
        }
        Ok(Value::Object(object))
    }

    fn complete(&mut self, out: Out, fields: &[&Field]) -> Result<Value, Failure> {
        match out {
            Out::Value(value) => Ok(value),
            Out::Node(node) => match self.wall_around(&node) {
                Some(why) => {
                    let failure = Failure::local("FORBIDDEN", why);
                    self.errors.push(failure.json(&self.path));
                    Ok(Value::Null)
                }
                None => self.object(&node, fields),
            },
            Out::List(items) => {
                let mut list = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    self.path.push(json!(index));
                    list.push(self.complete(item, fields)?);
                    self.path.pop();
                }
                Ok(Value::Array(list))
            }
        }
    }

    fn wall_around(&self, node: &Node) -> Option<String> {
        let (Node::Repository(repo) | Node::Pull(Key { repo, .. })) = node else {
            return None;
        };
        (self.world.quirks).wall(self.who, &self.world.repos[*repo].owner)
    }

    fn resolve(&mut self, node: &Node, field: &Field) -> Resolved {
        let quirks = &self.world.quirks;
        let fails = |key: Key| (quirks.failing_fields).contains(&(key, field.name.clone()));
        self.diffs += usize::from(field.name == "files");
        match node {
            Node::Pull(_) if quirks.is_enterprise && field.name.starts_with("stack") => {
                Err(Failure::no_field("PullRequest", field))
            }
            Node::Pull(key) if fails(*key) => Err(Failure::local(
                "SERVICE_UNAVAILABLE",
                "Something went wrong",
            )),
            _ if field.name == "__typename" => Ok(value(node.type_name())),
            Node::Query => self.query(field),
            Node::Mutation => self.mutate(field).inspect(|_| self.wrote = true),
            Node::Repository(repo) => self.repository(*repo, field),
            Node::Branch(repo, name) => self.branch(*repo, name, field),
            Node::Commit(repo, sha) => self.commit(*repo, sha, field),
            Node::Tree(repo, oid) => self.tree(*repo, oid, field),
            Node::Rollup(repo, sha) => self.rollup(*repo, sha, field),
            Node::CheckRun(repo, check) => self.check_run(*repo, check, field),
            Node::Status(repo, status) => self.status(*repo, status, field),
            Node::Issue(key) => self.issue(*key, node.type_name(), field),
            Node::Pull(key) => self.pull(*key, field),
            Node::Stack(key) => self.stack(*key, field),
            Node::Thread(key, index) => self.thread(*key, *index, field),
            Node::Record(name, fields) => {
                let found = fields.iter().find(|(own, _)| *own == field.name);
                found
                    .map(|(_, out)| out.clone())
                    .ok_or_else(|| Failure::no_field(name, field))
            }
        }
    }

    fn query(&mut self, field: &Field) -> Resolved {
        match field.name.as_str() {
            "repository" => {
                let [owner, name] =
                    ["owner", "name"].map(|arg| field.text(arg).unwrap_or_default());
                let repo = self.world.visible_repo(self.who, owner, name);
                repo.map(|repo| Node::Repository(repo).into())
                    .ok_or_else(|| {
                        Failure::not_found(format_args!(
                            "a Repository with the name '{owner}/{name}'"
                        ))
                    })
            }
            "node" => match self.comment_node(&field.args["id"]) {
                Some(comment) => Ok(comment),
                None => self.node(&field.args["id"]).map(Out::from),
            },
            // Its type is User even for an App, whose login here keeps its `[bot]`.
            "viewer" => Ok(record("User", [("login", value(self.who.login()))])),
            "rateLimit" => {
                let now = self.world.now();
                let quota = self.world.credentials.quota(self.who, "graphql", now);
                Ok(record(
                    "RateLimit",
                    [
                        ("cost", value(self.points)),
                        ("limit", value(quota.limit)),
                        ("used", value(quota.used + 1)),
                        (
                            "remaining",
                            value(quota.limit.saturating_sub(quota.used + 1)),
                        ),
                        ("resetAt", value(quota.reset)),
                    ],
                ))
            }
            _ => Err(Failure::no_field("Query", field)),
        }
    }

    fn comment_node(&self, id: &Value) -> Option<Out> {
        let mut repos =
            (0..self.world.repos.len()).filter(|&repo| self.may(repo, Permission::Read));
        repos.find_map(|repo| {
            let repo = &self.world.repos[repo];
            let on_issue = repo.comments.iter().find(|it| *id == node_id("IC", it.id));
            let on_commit = repo
                .commit_comments
                .iter()
                .find(|it| *id == node_id("CC", it.id));
            (on_issue.map(|it| self.comment("IssueComment", "IC", it)))
                .or_else(|| on_commit.map(|it| self.comment("CommitComment", "CC", it)))
        })
    }

    /// The PR or review thread with this global id.
    pub fn node(&self, id: &Value) -> Result<Node, Failure> {
        let repos = (0..self.world.repos.len()).filter(|&repo| self.may(repo, Permission::Read));
        let within = |key: Key| {
            if *id == node_id("PR", self.world.issue(key).id) {
                return Some(Node::Pull(key));
            }
            let index = self
                .world
                .pull(key)
                .threads
                .iter()
                .position(|thread| *id == node_id("PRRT", thread.id))?;
            Some(Node::Thread(key, index))
        };
        let found = repos
            .flat_map(|repo| self.world.all_pulls(repo))
            .find_map(within);
        found.ok_or_else(|| Failure::not_found(format_args!("a node with the global id of {id}")))
    }

    pub fn may(&self, repo: usize, permission: Permission) -> bool {
        self.world.repos[repo].permission(self.who) >= permission
    }

    pub fn actor(&self, login: &str) -> Out {
        let account = &self.world.accounts[login];
        let kind = match account.kind {
            AccountKind::User => "User",
            AccountKind::Bot => "Bot",
            AccountKind::Organization => "Organization",
        };
        record(
            kind,
            [
                ("login", value(login.trim_end_matches("[bot]"))),
                ("id", value(node_id("U", account.id))),
                ("databaseId", value(account.id)),
            ],
        )
    }
}
