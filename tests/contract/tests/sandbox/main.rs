//! The sandbox behaves as GitHub does, and all that it says fits GitHub's schemas.

mod actions;
mod auth;
mod checker;
mod faults;
mod git;
mod graphql;
mod issues;
mod merging;
mod pulls;
mod setup;
mod webhooks;

use std::time::Duration;

use anyhow::Result;
use landbot_contract::{Side, check};
use landbot_sandbox::{NewPr, Options, Permission, Person, Pr, Sandbox};
use reqwest::Method;
use serde_json::Value;

const REPO: &str = "acme/widget";
const API: &str = "/repos/acme/widget";
const MINUTE: Duration = Duration::from_secs(60);

/// One repository with one commit, two committers, an outsider and the App, on virtual time.
struct Scene {
    github: Sandbox,
    author: Person,
    reviewer: Person,
    outsider: Person,
    app: Person,
    first: String,
    _dir: tempfile::TempDir,
}

impl Scene {
    async fn new() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let github = Sandbox::start(
            dir.path(),
            Options {
                virtual_time: true,
                record: true,
            },
        )
        .await?;
        github.create_repo(REPO)?;
        let author = github.add_user("author", &[(REPO, Permission::Write)])?;
        Ok(Self {
            first: author
                .commit(REPO, "main", "Start", &[("a.txt", "one\n")])
                .await?,
            author,
            reviewer: github.add_user("reviewer", &[(REPO, Permission::Maintain)])?,
            outsider: github.add_user("outsider", &[])?,
            app: github.as_app(REPO)?,
            github,
            _dir: dir,
        })
    }

    /// The author's PR from the branch `name`, which adds `NAME.txt`.
    async fn pr(&self, name: &str) -> Result<Pr> {
        self.pr_onto(name, "main").await
    }

    async fn pr_onto(&self, name: &str, base: &str) -> Result<Pr> {
        let title = format!("Add {name}");
        self.author.branch_from(REPO, name, base).await?;
        self.author
            .commit(REPO, name, &title, &[(&format!("{name}.txt"), "new\n")])
            .await?;
        self.author
            .open(
                REPO,
                NewPr {
                    base,
                    ..NewPr::new(name, &title, "Because.")
                },
            )
            .await
    }

    async fn head(&self, pr: &Pr) -> Result<String> {
        Ok(self.author.pr(pr).await?.head_sha)
    }

    /// Git's answer in a fresh checkout of main.
    async fn on_main(&self, args: &[&str]) -> Result<String> {
        self.reviewer.checkout(REPO, "main").await?.git(args).await
    }

    /// A client with no token, which follows no redirect.
    fn bare(&self, method: Method, path: &str) -> Result<reqwest::RequestBuilder> {
        let client = reqwest::Client::builder()
            .tls_certs_only([])
            .no_proxy()
            .user_agent("test")
            .redirect(reqwest::redirect::Policy::none());
        Ok(client
            .build()?
            .request(method, format!("{}{path}", self.github.url())))
    }

    /// The webhooks so far whose names, `event` or `event.action`, start with `prefix`.
    fn hooks(&self, prefix: &str) -> Vec<(String, Value)> {
        let named =
            self.github
                .transcript()
                .webhooks
                .into_iter()
                .map(|hook| match hook.payload["action"].as_str() {
                    Some(action) => (format!("{}.{action}", hook.event), hook.payload),
                    None => (hook.event, hook.payload),
                });
        named.filter(|(name, _)| name.starts_with(prefix)).collect()
    }

    fn hook_names(&self, prefix: &str) -> Vec<String> {
        self.hooks(prefix)
            .into_iter()
            .map(|(name, _)| name[prefix.len()..].to_owned())
            .collect()
    }

    fn conforms(&self) -> Result<()> {
        assert_eq!(check(&self.github.transcript()), []);
        Ok(())
    }

    /// For a test that sends bad requests on purpose.
    fn replies_conform(&self) -> Result<()> {
        let mut violations = check(&self.github.transcript());
        violations.retain(|violation| violation.side != Side::Request);
        assert_eq!(violations, []);
        Ok(())
    }
}

/// The status and the body, whatever they are.
async fn send(who: &Person, method: Method, path: &str, body: Value) -> Result<(u16, Value)> {
    let request = who.request(method, path);
    let reply = if body.is_null() {
        request
    } else {
        request.json(&body)
    }
    .send()
    .await?;
    Ok((
        reply.status().as_u16(),
        reply.json().await.unwrap_or_default(),
    ))
}

async fn status_of(who: &Person, path: &str) -> Result<u16> {
    Ok(send(who, Method::GET, path, Value::Null).await?.0)
}

/// The value at `pointer` in each item of a list.
fn each(list: &Value, pointer: &str) -> Value {
    let items = list
        .as_array()
        .unwrap_or_else(|| panic!("{list} is not a list"));
    items
        .iter()
        .map(|item| item.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

/// The path of a `Link` header's entry.
fn link(reply: &reqwest::Response, rel: &str) -> Option<String> {
    let mut entries = reply.headers().get("link")?.to_str().ok()?.split(", ");
    let url = entries.find_map(|entry| entry.strip_suffix(&format!(">; rel=\"{rel}\"")))?;
    Some(url[url.find("/repos/")?..].to_owned())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, with: &str) {
    let error = format!("{:#}", result.expect_err(with));
    assert!(error.contains(with), "{error:?} lacks {with:?}");
}
