//! One request as a handler sees it, and the replies that a handler can give.

use std::collections::HashMap;
use std::str::FromStr;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::auth::Who;
use crate::world::{Key, Permission, RepoId, World};

/// The most characters in the body of a PR or a comment.
const LONGEST_BODY: usize = 65_536;

pub type Answer = Result<Reply, Refusal>;

pub enum Body {
    Empty,
    Json(Value),
    Bytes(Vec<u8>),
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Body,
    /// Whether the request changed anything.
    pub wrote: bool,
}

impl Reply {
    pub fn new(status: u16, body: Body) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body,
            wrote: false,
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, Body::Json(body))
    }

    pub fn text(status: u16, text: String) -> Self {
        Self::new(status, Body::Bytes(text.into_bytes()))
            .header("content-type", "text/plain; charset=utf-8")
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

pub fn ok(body: Value) -> Answer {
    Ok(Reply::json(200, body))
}

pub fn created(body: Value) -> Answer {
    Ok(Reply::json(201, body))
}

pub fn no_content() -> Answer {
    Ok(Reply::new(204, Body::Empty))
}

/// An error reply.
pub struct Refusal {
    pub status: u16,
    pub message: String,
    pub errors: Option<Value>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            errors: None,
        }
    }

    pub fn not_found() -> Self {
        Self::new(404, "Not Found")
    }

    /// The 422 of most routes, whose `errors` are objects.
    pub fn invalid(resource: &str, field: &str, message: &str) -> Self {
        let error =
            json!({"resource": resource, "field": field, "code": "custom", "message": message});
        Self {
            errors: Some(json!([error])),
            ..Self::new(422, "Validation Failed")
        }
    }

    /// The 422 of reviews, whose `errors` are strings.
    pub fn unprocessable(message: &str) -> Self {
        Self {
            errors: Some(json!([message])),
            ..Self::new(422, "Unprocessable Entity")
        }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::new(500, format!("{error:#}"))
    }
}

impl From<Refusal> for Reply {
    fn from(
        Refusal {
            status,
            message,
            errors,
        }: Refusal,
    ) -> Self {
        let mut body = json!({"message": message, "documentation_url": "https://docs.github.com/rest", "status": status.to_string()});
        if let Some(errors) = errors {
            body["errors"] = errors;
        }
        Self::json(status, body)
    }
}

pub fn check_length(resource: &str, body: &str) -> Result<(), Refusal> {
    if body.chars().count() > LONGEST_BODY {
        return Err(Refusal::invalid(
            resource,
            "body",
            "Body is too long (maximum is 65536 characters)",
        ));
    }
    Ok(())
}

pub struct Call {
    pub who: Who,
    pub method: Method,
    /// What stands before `path` on an Enterprise Server.
    pub root: &'static str,
    pub path: String,
    pub params: HashMap<String, String>,
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The path and the query.
    pub fn address(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!("{}?{}", self.path, query.extend_pairs(&self.query).finish())
    }

    /// A part of the path, by its name in the route.
    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    pub fn id(&self, name: &str) -> Result<u64, Refusal> {
        self.param(name).parse().map_err(|_| Refusal::not_found())
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query
            .iter()
            .rfind(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    /// Whether the filter `name` is absent or equal to `value`.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        self.query(name).is_none_or(|wanted| wanted == value)
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let parse = |text: &str| {
            text.parse().map_err(|_| {
                Refusal::new(422, format!("The {name} parameter is not valid: {text}"))
            })
        };
        self.query(name).map(parse).transpose()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let body: &[u8] = if self.body.is_empty() {
            b"{}"
        } else {
            &self.body
        };
        let value: Value =
            serde_json::from_slice(body).map_err(|_| Refusal::new(400, "Problems parsing JSON"))?;
        let value = if value.is_null() { json!({}) } else { value };
        serde_json::from_value(value)
            .map_err(|error| Refusal::new(422, format!("Invalid request.\n\n{error}")))
    }

    /// The login that a write is made under.
    pub fn actor(&self) -> Result<&str, Refusal> {
        self.who
            .login()
            .ok_or_else(|| Refusal::new(401, "Requires authentication"))
    }

    pub fn forbidden(&self) -> Refusal {
        let token = if self.who.is_bot() {
            "integration"
        } else {
            "personal access token"
        };
        Refusal::new(403, format!("Resource not accessible by {token}"))
    }

    /// The repository in the path, if the caller may read it.
    pub fn repo(&self, world: &World) -> Result<RepoId, Refusal> {
        let repo = world
            .visible_repo(&self.who, self.param("owner"), self.param("repo"))
            .ok_or_else(Refusal::not_found)?;
        // Any user may comment on a public repository, but an App only where it is installed.
        if self.method != Method::GET && self.who.is_bot() {
            self.require(world, repo, Permission::Write)?;
        }
        Ok(repo)
    }

    pub fn require(&self, world: &World, repo: RepoId, needed: Permission) -> Result<(), Refusal> {
        if world.repos[repo].permission(&self.who) < needed {
            Err(self.forbidden())
        } else {
            Ok(())
        }
    }

    pub fn writable_repo(&self, world: &World) -> Result<RepoId, Refusal> {
        let repo = self.repo(world)?;
        self.require(world, repo, Permission::Write).map(|()| repo)
    }

    /// Lets through the author of a thing, and those with write access.
    pub fn require_owner(&self, world: &World, repo: RepoId, author: &str) -> Result<(), Refusal> {
        if self.actor()? == author {
            Ok(())
        } else {
            self.require(world, repo, Permission::Write)
        }
    }

    pub fn issue(&self, world: &World) -> Result<Key, Refusal> {
        let key = Key {
            repo: self.repo(world)?,
            number: self.id("number")?,
        };
        world.repos[key.repo]
            .issues
            .contains_key(&key.number)
            .then_some(key)
            .ok_or_else(Refusal::not_found)
    }

    pub fn pull(&self, world: &World) -> Result<Key, Refusal> {
        Some(self.issue(world)?)
            .filter(|&key| world.is_pull(key))
            .ok_or_else(Refusal::not_found)
    }

    /// The commit that `{ref}` in the path names.
    pub fn commit(&self, world: &mut World, repo: RepoId) -> Result<crate::git::Commit, Refusal> {
        let name = self.param("ref");
        world.repos[repo]
            .commit(name)
            .ok_or_else(|| Refusal::new(422, format!("No commit found for SHA: {name}")))
    }

    pub fn per_page(&self) -> usize {
        self.query("per_page")
            .and_then(|size| size.parse().ok())
            .filter(|&size| size > 0)
            .map_or(30, |size: usize| size.min(100))
    }

    /// One entry of a `Link` header: this request, with `name` as its place in the list.
    pub fn link(&self, world: &World, rel: &str, name: &str, value: impl ToString) -> String {
        let kept = self
            .query
            .iter()
            .filter(|(key, _)| !["page", "before", "after"].contains(&key.as_str()));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(kept)
            .append_pair(name, &value.to_string())
            .finish();
        let (url, Self { root, path, .. }) = (&world.url, self);
        format!("<{url}{root}{path}?{query}>; rel=\"{rel}\"")
    }

    /// The page asked for, as an array.
    pub fn page<T>(
        &self,
        world: &World,
        items: impl IntoIterator<Item = T>,
        render: impl Fn(T) -> Value,
    ) -> Reply {
        self.wrapped_page(world, items, render, |_, page| page)
    }

    /// The page asked for, as `{total_count, NAME: [...]}`.
    pub fn counted_page<T>(
        &self,
        world: &World,
        name: &str,
        items: impl IntoIterator<Item = T>,
        render: impl Fn(T) -> Value,
    ) -> Reply {
        self.wrapped_page(
            world,
            items,
            render,
            |total, page| json!({"total_count": total, name: page}),
        )
    }

    pub fn wrapped_page<T>(
        &self,
        world: &World,
        items: impl IntoIterator<Item = T>,
        render: impl Fn(T) -> Value,
        wrap: impl FnOnce(usize, Value) -> Value,
    ) -> Reply {
        let items: Vec<T> = items.into_iter().collect();
        let (total, size) = (items.len(), self.per_page());
        let page = self
            .query("page")
            .and_then(|page| page.parse().ok())
            .map_or(1, |page: usize| page.max(1));
        let last = total.div_ceil(size).max(1);
        let rels = [
            ("prev", page - 1, page > 1),
            ("next", page.saturating_add(1), page < last),
            ("last", last, page < last),
            ("first", 1, page > 1),
        ];
        let links = rels
            .into_iter()
            .filter(|&(_, _, exists)| exists)
            .map(|(rel, to, _)| self.link(world, rel, "page", to));
        let shown = items
            .into_iter()
            .skip((page - 1).saturating_mul(size))
            .take(size)
            .map(render)
            .collect();
        with_links(Reply::json(200, wrap(total, shown)), links.collect())
    }
}

pub fn with_links(reply: Reply, links: Vec<String>) -> Reply {
    if links.is_empty() {
        reply
    } else {
        reply.header("link", links.join(", "))
    }
}
