//! What resolving a field gives: objects, values, connections and failures.

use serde::Serialize;
use serde_json::{Value, json};

use super::document::Field;
use crate::world::checks::{CheckRun, Status};
use crate::world::{Key, RepoId};

#[derive(Clone)]
pub enum Node {
    Query,
    Mutation,
    Repository(RepoId),
    Branch(RepoId, String),
    Commit(RepoId, String),
    Tree(RepoId, String),
    Rollup(RepoId, String),
    CheckRun(RepoId, Box<CheckRun>),
    Status(RepoId, Box<Status>),
    Issue(Key),
    Pull(Key),
    /// The stack that holds this PR.
    Stack(Key),
    /// A review thread, by its place in the PR.
    Thread(Key, usize),
    /// An object whose fields take no arguments, with its type's name.
    Record(&'static str, Vec<(&'static str, Out)>),
}

impl Node {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Query => "Query",
            Self::Mutation => "Mutation",
            Self::Repository(_) => "Repository",
            Self::Branch(..) => "Ref",
            Self::Commit(..) => "Commit",
            Self::Tree(..) => "Tree",
            Self::Rollup(..) => "StatusCheckRollup",
            Self::CheckRun(..) => "CheckRun",
            Self::Status(..) => "StatusContext",
            Self::Issue(_) => "Issue",
            Self::Pull(_) => "PullRequest",
            Self::Stack(_) => "PullRequestStack",
            Self::Thread(..) => "PullRequestReviewThread",
            Self::Record(name, _) => name,
        }
    }

    /// Whether a fragment on `condition`, a type, interface or union, applies.
    pub fn is_a(&self, condition: &str) -> bool {
        let own = self.type_name();
        match condition {
            "Node" | "PullRequestTimelineItems" => true,
            "Actor" => ["User", "Bot"].contains(&own),
            "GitObject" => ["Commit", "Blob", "Tree", "Tag"].contains(&own),
            "RequirableByPullRequest" | "StatusCheckRollupContext" => {
                ["CheckRun", "StatusContext"].contains(&own)
            }
            "Comment" => [
                "Issue",
                "PullRequest",
                "CommitComment",
                "IssueComment",
                "PullRequestReview",
                "PullRequestReviewComment",
            ]
            .contains(&own),
            "Closable" | "Labelable" | "IssueOrPullRequest" | "ReferencedSubject" => {
                ["Issue", "PullRequest"].contains(&own)
            }
            _ => condition == own,
        }
    }
}

#[derive(Clone)]
pub enum Out {
    Value(Value),
    Node(Node),
    List(Vec<Out>),
}

impl From<Node> for Out {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

pub fn value(value: impl Serialize) -> Out {
    Out::Value(json!(value))
}

/// A value that REST has in lower case, as a GraphQL enum.
pub fn shouted(name: impl Serialize) -> Out {
    value(json!(name).as_str().map(str::to_uppercase))
}

pub fn maybe(out: Option<impl Into<Out>>) -> Out {
    out.map_or(Out::Value(Value::Null), Into::into)
}

pub fn record(name: &'static str, fields: impl Into<Vec<(&'static str, Out)>>) -> Out {
    Node::Record(name, fields.into()).into()
}

/// The names of a connection's type and of its edges' type.
macro_rules! of {
    ($name:literal) => {
        (concat!($name, "Connection"), concat!($name, "Edge"))
    };
}
pub(super) use of;

/// The page of `items` that the field's arguments select. A cursor is a place in the list.
pub fn connection<T>(
    (name, edge): (&'static str, &'static str),
    field: &Field,
    items: impl IntoIterator<Item = T>,
    render: impl FnMut(T) -> Out,
) -> Resolved {
    let items: Vec<T> = items.into_iter().collect();
    let total = items.len();
    let cursor = |index: usize| format!("cursor:{index}");
    let place = |arg: &str| {
        let parse = |text: &str| text.strip_prefix("cursor:")?.parse::<usize>().ok();
        let invalid = || {
            Failure::fatal(
                Some("INVALID_CURSOR_ARGUMENTS"),
                format!("`{arg}` is not a valid cursor."),
            )
        };
        field
            .text(arg)
            .map(|text| parse(text).ok_or_else(invalid))
            .transpose()
    };
    let size = |arg: &str| field.args[arg].as_u64().map_or(total, |size| size as usize);
    let end = place("before")?.unwrap_or(total).min(total);
    let start = place("after")?
        .map_or(0, |index| index.saturating_add(1))
        .min(end);
    let end = end.min(start + size("first"));
    let start = start.max(end.saturating_sub(size("last")));
    let nodes: Vec<Out> = items
        .into_iter()
        .take(end)
        .skip(start)
        .map(render)
        .collect();
    let edges = (start..).zip(&nodes).map(|(index, node)| {
        record(
            edge,
            [("cursor", value(cursor(index))), ("node", node.clone())],
        )
    });
    let page_info = [
        ("hasPreviousPage", value(start > 0)),
        ("hasNextPage", value(end < total)),
        ("startCursor", value((start < end).then(|| cursor(start)))),
        ("endCursor", value((start < end).then(|| cursor(end - 1)))),
    ];
    Ok(record(
        name,
        [
            ("totalCount", value(total)),
            ("pageInfo", record("PageInfo", page_info)),
            ("edges", Out::List(edges.collect())),
            ("nodes", Out::List(nodes)),
        ],
    ))
}

pub type Resolved = Result<Out, Failure>;

pub struct Failure {
    kind: Option<&'static str>,
    message: String,
    extensions: Option<Box<Value>>,
    /// Whether the reply has no data at all, rather than a null at this field.
    pub fatal: bool,
}

impl Failure {
    pub fn fatal(kind: Option<&'static str>, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            extensions: None,
            fatal: true,
        }
    }

    pub fn local(kind: &'static str, message: impl Into<String>) -> Self {
        Self {
            kind: Some(kind),
            message: message.into(),
            extensions: None,
            fatal: false,
        }
    }

    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::local("NOT_FOUND", format!("Could not resolve to {what}."))
    }

    pub fn no_field(type_name: &str, field: &Field) -> Self {
        let name = &field.name;
        let message =
            format!("Field '{name}' doesn't exist on type '{type_name}', or the sandbox lacks it");
        let about = json!({"code": "undefinedField", "typeName": type_name, "fieldName": name});
        Self {
            extensions: Some(about.into()),
            ..Self::fatal(None, message)
        }
    }

    pub fn json(&self, path: &[Value]) -> Value {
        let mut error = json!({"message": self.message});
        if let Some(kind) = self.kind {
            error["type"] = json!(kind);
        }
        if let Some(extensions) = &self.extensions {
            error["extensions"] = json!(extensions);
        }
        if !path.is_empty() {
            error["path"] = json!(path);
        }
        error
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::fatal(Some("INTERNAL"), format!("{error:#}"))
    }
}
