//! Rebuilds on the failing builder itself, through a Buildbot master's force scheduler.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use http::header::{COOKIE, SET_COOKIE};
use landbot_core::{
    RepoName, Sha, Span,
    model::{Branch, Codebase, Colour, Details},
    record::{RebuildJob, RebuildOrder},
    world::{RebuildStatus, Rebuilt},
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    codebases::{Relation, Stamps},
    master::{Master, WireBuild},
};
use crate::{
    config::BuildbotRebuilder,
    failure::out_of_reach,
    github::escaped,
    plain_http::credential_client,
    ports::{Rebuilder, Refusal},
};

/// How far this machine's clock may be ahead of the master's.
const DRIFT: Span = Span::hours(1);

pub(super) struct Lab {
    config: BuildbotRebuilder,
    password: SecretString,
    master: Master,
    /// It follows no redirect, so the password and the cookie go to the configured address alone.
    http: reqwest::Client,
}

pub(super) struct Force<'a> {
    pub lab: Arc<Lab>,
    pub job: &'a RebuildJob,
}

impl Lab {
    pub fn new(config: &BuildbotRebuilder) -> Result<Self> {
        Ok(Self {
            config: config.clone(),
            password: config.password()?,
            master: Master::new(config.url.as_str())?,
            http: credential_client(config.url.as_str(), Duration::from_secs(60))?,
        })
    }

    fn scheduler_path(&self) -> String {
        format!(
            "forceschedulers/{}",
            escaped(&self.config.scheduler).replace('+', "%20")
        )
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let url = self.master.url();
        let response = request.send().await;
        let response = response.map_err(|error| out_of_reach("Buildbot", url, error))?;
        let status = response.status();
        ensure!(
            !status.is_server_error(),
            "Buildbot at {url} answered {status}"
        );
        Ok(response)
    }

    /// The control API ignores a password, and wants the session's cookie.
    async fn log_in(&self) -> Result<Result<String, Refusal>> {
        let request = self.http.get(format!("{}/auth/login", self.master.url()));
        let request = request.basic_auth(&self.config.user, Some(self.password.expose_secret()));
        let response = self.send(request).await?;
        // The session is set again once it holds the user, and the last word counts.
        let cookies: BTreeMap<&str, &str> = (response.headers().get_all(SET_COOKIE).iter())
            .filter_map(|cookie| cookie.to_str().ok()?.split(';').next()?.split_once('='))
            .collect();
        if response.status().is_client_error() || cookies.is_empty() {
            return Ok(Err(Refusal("Buildbot did not accept the login".to_owned())));
        }
        let pairs = cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        Ok(Ok(pairs.collect::<Vec<_>>().join("; ")))
    }

    /// What the names of the scheduler's fields for `repo` start with, which is nothing without codebases.
    ///
    /// A scheduler drops what it has no field for. It would then build the tip, or make a build that
    /// passes for one of the branch. So one that lacks a field is refused.
    async fn prefix_for(&self, repo: &RepoName) -> Result<Result<String, Refusal>> {
        let name = &self.config.scheduler;
        let found: Option<Value> = self
            .master
            .find(&self.scheduler_path(), "forceschedulers")
            .await?;
        let Some(scheduler) = found else {
            return Ok(Err(Refusal(format!(
                "Buildbot has no force scheduler {name}"
            ))));
        };
        let fields = flattened(&scheduler["all_fields"]);
        let named = |name: &str| fields.iter().find(|field| field["fullName"] == name);
        let codebase = |field: &&Value| {
            let name = field["fullName"].as_str()?.strip_suffix("_revision")?;
            let repository =
                named(&format!("{name}_repository")).and_then(|it| it["default"].as_str());
            Some(Codebase {
                name: name.to_owned(),
                repository: repository.unwrap_or_default().to_owned(),
                commit: None,
            })
        };
        let codebases = Vec::from_iter(fields.iter().filter_map(codebase));
        let own = Codebase::position(&codebases, repo);
        let prefix = own.map_or_else(String::new, |at| format!("{}_", codebases[at].name));
        let revision = format!("{prefix}revision");
        let mut needed = ["reason", &revision]
            .into_iter()
            .chain(self.config.target_property.as_deref())
            .chain(self.config.tests_property.as_deref());
        Ok(
            match needed.find(|name| named(name).is_none_or(|field| field["type"] == "fixed")) {
                Some(field) => Err(Refusal(format!(
                    "the force scheduler {name} takes no {field}"
                ))),
                None => Ok(prefix),
            },
        )
    }
}

/// The fields of a form, with those that are nested in them.
fn flattened(fields: &Value) -> Vec<&Value> {
    let fields = fields.as_array().into_iter().flatten();
    (fields.flat_map(|field| [vec![field], flattened(&field["fields"])].concat())).collect()
}

impl Force<'_> {
    fn commit<'a>(&self, order: &'a RebuildOrder) -> Option<&'a Sha> {
        order.commits.get(&self.job.repo.to_string())
    }

    async fn commit_of(&self, build: &WireBuild) -> Result<Option<Sha>> {
        if !build.has_codebases() {
            return Ok(build.property("revision").and_then(|it| it.parse().ok()));
        }
        let branch = Branch {
            repo: self.job.repo.clone(),
            name: self.job.branch.clone(),
        };
        Ok(
            match Stamps::default()
                .relation(&self.lab.master, build, &branch)
                .await?
            {
                Relation::Built(commit, _) => Some(commit),
                Relation::Aside | Relation::Unrelated => None,
            },
        )
    }
}

#[async_trait]
impl Rebuilder for Force<'_> {
    async fn start(&self, order: &RebuildOrder) -> Result<Result<(), Refusal>> {
        let lab = &self.lab;
        let prefix = match lab.prefix_for(&self.job.repo).await? {
            Ok(prefix) => prefix,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let builders = lab.master.builders().await?;
        let Some((builder, _)) = builders
            .iter()
            .find(|(_, it)| it.running() == Some(&self.job.builder))
        else {
            return Ok(Err(Refusal(format!(
                "Buildbot has no builder {}",
                self.job.builder
            ))));
        };
        let cookie = match lab.log_in().await? {
            Ok(cookie) => cookie,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut params = json!({
            "builderid": builder.to_string(),
            format!("{prefix}branch"): self.job.branch,
            format!("{prefix}revision"): self.commit(order),
            "reason": order.name,
        });
        if let Some((property, target)) = lab
            .config
            .target_property
            .as_ref()
            .zip(order.target.as_ref())
        {
            params[property] = json!(target);
        }
        if let Some(property) = &lab.config.tests_property {
            params[property] = json!(order.tests.join("\n"));
        }
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "force", "params": params});
        let request = lab.http.post(format!(
            "{}/api/v2/{}",
            lab.master.url(),
            lab.scheduler_path()
        ));
        let response = lab.send(request.header(COOKIE, cookie).json(&call)).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(Ok(()));
        }
        let reply: Value = response.json().await.unwrap_or_default();
        let why = &reply["error"]["message"];
        Ok(Err(Refusal(format!("Buildbot answered {status}: {why}"))))
    }

    async fn progress(&self, order: &RebuildOrder) -> Result<RebuildStatus> {
        #[derive(Deserialize)]
        struct Buildset {
            bsid: u64,
        }
        #[derive(Deserialize)]
        struct Request {
            buildrequestid: u64,
            complete: bool,
        }
        let master = &self.lab.master;
        // The first of that name, because a person's rebuild of it may repeat the reason.
        let path = format!(
            "buildsets?reason__contains={}&submitted_at__ge={}&order=bsid&limit=1",
            escaped(&order.name),
            DRIFT.before(order.asked).timestamp()
        );
        let Some(Buildset { bsid }) = master.list(&path, "buildsets").await?.pop() else {
            return Ok(RebuildStatus::Absent);
        };
        let path = format!("buildrequests?buildsetid={bsid}");
        let Some(request) = master.list::<Request>(&path, "buildrequests").await?.pop() else {
            return Ok(RebuildStatus::Running(None));
        };
        let build = master.last_build_for(request.buildrequestid).await?;
        let url = build.as_ref().map(|build| master.page_url(build));
        if !request.complete || build.as_ref().is_some_and(|build| build.colour().is_none()) {
            return Ok(RebuildStatus::Running(url));
        }
        // A request that was cancelled, or collapsed into another, leaves no build.
        let build = match build {
            Some(build) if self.commit_of(&build).await?.as_ref() == self.commit(order) => {
                Some(build)
            }
            _ => None,
        };
        let colour = build
            .as_ref()
            .and_then(|build| build.colour())
            .unwrap_or(Colour::Grey);
        let details = match build {
            Some(build) if colour != Colour::Grey => {
                master.details(build.buildid, colour, &[]).await?
            }
            _ => Details::default(),
        };
        Ok(RebuildStatus::Ended(Rebuilt {
            url,
            colour,
            details,
        }))
    }
}
