//! The REST API of one Buildbot master, read anonymously.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use landbot_core::{Sha, Time, model::Colour};
use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    failure::{bad_input, out_of_reach},
    plain_http::plain_client,
};

const PROPERTIES: &str =
    "property=revision&property=got_revision&property=branch&property=workername&property=reason";
const PAGE: usize = 200;
/// A listing of finished builds stops at so many, and the next poll goes on from there.
pub(super) const MOST_LISTED: usize = 25 * PAGE;
const LARGEST_REPLY: usize = 64 << 20;

/// Buildbot's codes for how a step or a build ended.
pub(super) const SUCCESS: i64 = 0;
pub(super) const WARNINGS: i64 = 1;
pub(super) const FAILURE: i64 = 2;
pub(super) const SKIPPED: i64 = 3;

pub struct Master {
    url: String,
    http: reqwest::Client,
    hangs: crate::hang::Hangs,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotFound(String);

/// The address of a build's page.
#[derive(Debug, PartialEq)]
pub struct Page {
    pub master: String,
    builder: u64,
    number: u64,
}

impl Page {
    pub fn parse(url: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(https?://[^#]+?)/*#/?builders/([0-9]+)/builds/([0-9]+)(?:[/?].*)?$")
                .expect("a valid pattern")
        });
        let found = FORM.captures(url)?;
        Some(Self {
            master: found[1].to_owned(),
            builder: found[2].parse().ok()?,
            number: found[3].parse().ok()?,
        })
    }
}

#[derive(Clone, Deserialize)]
pub(crate) struct WireBuild {
    pub buildid: u64,
    pub builderid: u64,
    pub buildrequestid: Option<u64>,
    pub number: u64,
    pub started_at: i64,
    pub complete_at: Option<i64>,
    pub results: Option<i64>,
    /// Each is a pair of value and origin.
    #[serde(default)]
    properties: Value,
}

impl WireBuild {
    /// `None` until it ends.
    pub fn colour(&self) -> Option<Colour> {
        Some(match self.results? {
            SUCCESS | WARNINGS => Colour::Green,
            FAILURE => Colour::Red,
            _ => Colour::Grey,
        })
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties[name][0]
            .as_str()
            .filter(|value| !value.is_empty())
    }

    /// Whether its sources are named by codebase. It then has no `revision` or `branch`, unless there is only one.
    pub fn has_codebases(&self) -> bool {
        let has = |name: &str| !self.properties[name].is_null();
        self.properties["got_revision"][0].is_object() || !(has("revision") || has("got_revision"))
    }

    /// The commit that a source step checked out for a codebase.
    pub fn got_revision(&self, codebase: &str) -> Option<Sha> {
        self.properties["got_revision"][0][codebase]
            .as_str()?
            .parse()
            .ok()
    }
}

#[derive(Deserialize)]
pub struct Builder {
    builderid: u64,
    pub name: String,
    masterids: Vec<u64>,
}

impl Builder {
    /// Its name, if a master runs it. One that was removed has no master, nor has any while its master restarts.
    pub fn running(&self) -> Option<&str> {
        (!self.masterids.is_empty()).then_some(&self.name)
    }
}

impl Master {
    pub fn new(url: &str) -> Result<Self> {
        let http = plain_client(url, Duration::from_secs(60))?;
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            http,
            hangs: Default::default(),
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn page_url(&self, build: &WireBuild) -> String {
        format!(
            "{}/#/builders/{}/builds/{}",
            self.url, build.builderid, build.number
        )
    }

    /// One item, by an address that a person gave. `None` if there is no such item.
    pub(super) async fn find<T: DeserializeOwned>(
        &self,
        path: &str,
        kind: &str,
    ) -> Result<Option<T>> {
        match self.list(path, kind).await {
            Err(error) if error.is::<NotFound>() => Ok(None),
            found => Ok(found?.pop()),
        }
    }

    /// Every reply is a list under the name of its kind. A 404 is an error, because a proxy may be its cause.
    pub(crate) async fn list<T: DeserializeOwned>(&self, path: &str, kind: &str) -> Result<Vec<T>> {
        let (http, cheap) = (
            self.http.clone(),
            format!("{}/api/v2/builders?limit=1", self.url),
        );
        let probe = move || {
            let answer = http.get(&cheap).send();
            async { answer.await.is_ok() }
        };
        let server = format!("Buildbot at {}", self.url);
        self.hangs
            .watch(&server, self.read_list(path, kind), probe)
            .await
    }

    async fn read_list<T: DeserializeOwned>(&self, path: &str, kind: &str) -> Result<Vec<T>> {
        let unreachable = |error| out_of_reach("Buildbot", &self.url, error);
        let request = self
            .http
            .get(format!("{}/api/v2/{path}", self.url))
            .header("accept", "application/json");
        let mut response = request.send().await.map_err(unreachable)?;
        let status = response.status().as_u16();
        let refusal = || {
            format!(
                "Buildbot at {} answered {status} for {kind}; check the address",
                self.url
            )
        };
        match status {
            200 => {}
            404 => bail!(NotFound(refusal())),
            _ => bail!(refusal()),
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend_from_slice(&chunk);
            ensure!(
                bytes.len() <= LARGEST_REPLY,
                "Buildbot at {} sent more than {} MiB of {kind}, which is the limit",
                self.url,
                LARGEST_REPLY >> 20
            );
        }
        let items = serde_json::from_slice(&bytes).and_then(|mut reply: HashMap<String, Value>| {
            serde_json::from_value(reply.remove(kind).into())
        });
        items.with_context(|| format!("{} did not answer as a Buildbot master does", self.url))
    }

    /// By id. They include builders that are long gone.
    pub async fn builders(&self) -> Result<HashMap<u64, Builder>> {
        let builders: Vec<Builder> = self.list("builders", "builders").await?;
        Ok(builders.into_iter().map(|it| (it.builderid, it)).collect())
    }

    /// No build that finishes from now on has a lower id.
    pub(super) async fn first_unfinished_id(&self) -> Result<u64> {
        let id_of = async |query| {
            let builds: Vec<WireBuild> = self
                .list(&format!("builds?{query}&limit=1"), "builds")
                .await?;
            anyhow::Ok(builds.first().map(|it| it.buildid))
        };
        // This comes first, or a build that starts between the two would be in neither.
        let newest = id_of("order=-buildid").await?.unwrap_or(0);
        let running = id_of("complete=false&order=buildid").await?;
        Ok(running.map_or(newest, |it| it.min(newest)))
    }

    /// Properties cost the master a query for each build, so those of `known` are not asked for again.
    pub(super) async fn finished_since(
        &self,
        (since, first_id): (Time, u64),
        known: &[WireBuild],
    ) -> Result<Vec<WireBuild>> {
        let mut since = since.timestamp();
        let mut builds = Vec::new();
        if !known.is_empty() {
            let known: HashMap<u64, &WireBuild> = known.iter().map(|it| (it.buildid, it)).collect();
            let bare = self.finished(since, first_id, "").await?;
            builds.extend((bare.iter()).map_while(|it| known.get(&it.buildid).copied().cloned()));
            let Some(first_new) = bare.get(builds.len()) else {
                return Ok(builds);
            };
            since = first_new.complete_at.unwrap_or(since);
            builds.retain(|build| build.complete_at < Some(since));
        }
        builds.extend(self.finished(since, first_id, PROPERTIES).await?);
        Ok(builds)
    }

    /// One query covers every builder. Ids are given at the start, so only the finish time is a cursor.
    async fn finished(
        &self,
        since: i64,
        first_id: u64,
        properties: &str,
    ) -> Result<Vec<WireBuild>> {
        let mut builds = Vec::new();
        loop {
            let offset = builds.len();
            let path = format!(
                "builds?complete_at__ge={since}&buildid__ge={first_id}&order=complete_at&order=buildid&limit={PAGE}&offset={offset}&{properties}"
            );
            builds.extend(self.list(&path, "builds").await?);
            if builds.len() < offset + PAGE || builds.len() >= MOST_LISTED {
                return Ok(builds);
            }
        }
    }

    /// Newest first.
    pub(super) async fn builds_of(
        &self,
        builder: u64,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<WireBuild>> {
        let before = before
            .map(|number| format!("&number__lt={number}"))
            .unwrap_or_default();
        self.list(
            &format!("builders/{builder}/builds?order=-number&limit={limit}{before}&{PROPERTIES}"),
            "builds",
        )
        .await
    }

    /// One page, newest first, and where the next one starts.
    pub(super) async fn finished_between(
        &self,
        from: Time,
        to: Time,
    ) -> Result<(Vec<WireBuild>, Option<Time>)> {
        let (from, to) = (from.timestamp(), to.timestamp());
        let path = format!(
            "builds?complete_at__ge={from}&complete_at__le={to}&order=-complete_at&limit={PAGE}&{PROPERTIES}"
        );
        let builds: Vec<WireBuild> = self.list(&path, "builds").await?;
        let last = builds.get(PAGE - 1).and_then(|last| last.complete_at);
        Ok((builds, last.and_then(|at| Time::from_timestamp(at, 0))))
    }

    /// A request whose worker is lost is built again.
    pub(crate) async fn last_build_for(&self, request: u64) -> Result<Option<WireBuild>> {
        let path = format!("buildrequests/{request}/builds?order=-buildid&limit=1&{PROPERTIES}");
        Ok(self.list(&path, "builds").await?.pop())
    }

    pub(super) async fn build_at(&self, page: &Page) -> Result<WireBuild> {
        let found = self
            .find(
                &format!(
                    "builders/{}/builds/{}?{PROPERTIES}",
                    page.builder, page.number
                ),
                "builds",
            )
            .await?;
        found.ok_or_else(|| {
            bad_input(format!(
                "{} has no build {} of builder {}; check the address",
                self.url, page.number, page.builder
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Page;

    #[test]
    fn a_page_keeps_the_path_of_its_master() {
        let page = Some(Page {
            master: "https://lab.example/buildbot".to_owned(),
            builder: 69,
            number: 12,
        });
        assert_eq!(
            Page::parse("https://lab.example/buildbot/#/builders/69/builds/12"),
            page
        );
        assert_eq!(
            Page::parse("https://lab.example/buildbot/#builders/69/builds/12/steps/3/logs/stdio"),
            page
        );
        assert_eq!(
            Page::parse("https://lab.example/buildbot/#/builders/69"),
            None
        );
    }
}
