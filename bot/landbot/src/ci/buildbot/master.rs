//! The REST API of one Buildbot master, read anonymously.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use landbot_blame::{Class, Diagnosis};
use landbot_core::{
    Time,
    model::{Colour, Details, Failure},
    policy::Uses,
};
use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    build_log::{Spool, failure},
    failure::{bad_input, root_cause},
    plain_http::plain_client,
};

const PROPERTIES: &str =
    "property=revision&property=got_revision&property=branch&property=workername&property=reason";
const PAGE: usize = 200;
/// Buildbot cuts a line at 4 KiB, so this many fit in a reply.
const LOG_WINDOW: u64 = 10_000;
const MOST_LOG_LINES: u64 = 5_000_000;
const LARGEST_REPLY: usize = 64 << 20;
const MOST_FAILED_STEPS: usize = 8;
const MOST_LOGS: usize = 4;

/// Buildbot's codes for how a step or a build ended.
const SUCCESS: i64 = 0;
const WARNINGS: i64 = 1;
const FAILURE: i64 = 2;
const SKIPPED: i64 = 3;

pub struct Master {
    url: String,
    http: reqwest::Client,
    hangs: crate::hang::Hangs,
}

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

#[derive(Deserialize)]
struct Step {
    stepid: u64,
    name: String,
    results: Option<i64>,
}

#[derive(Deserialize)]
struct Log {
    logid: u64,
    name: String,
    num_lines: u64,
    #[serde(rename = "type")]
    kind: String,
}

impl Master {
    pub fn new(url: &str) -> Result<Self> {
        let http = plain_client(Duration::from_secs(60))?;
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

    /// Every reply is a list under the name of its kind. What does not exist is an empty one.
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
        let unreachable = |error| {
            anyhow!(
                "cannot reach Buildbot at {}: {}; check the address and the network",
                self.url,
                root_cause(error)
            )
        };
        let request = self
            .http
            .get(format!("{}/api/v2/{path}", self.url))
            .header("accept", "application/json");
        let mut response = request.send().await.map_err(unreachable)?;
        match response.status().as_u16() {
            200 => {}
            404 if path != "builders" => return Ok(Vec::new()),
            status => bail!(
                "Buildbot at {} answered {status} for {kind}; check the address",
                self.url
            ),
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

    /// Properties cost the master a query for each build, so those of `known` are not asked for again.
    pub(super) async fn finished_since(
        &self,
        since: Time,
        known: &[WireBuild],
    ) -> Result<Vec<WireBuild>> {
        let mut since = since.timestamp();
        let mut builds = Vec::new();
        if !known.is_empty() {
            let known: HashMap<u64, &WireBuild> = known.iter().map(|it| (it.buildid, it)).collect();
            let bare = self.finished(since, "").await?;
            builds.extend((bare.iter()).map_while(|it| known.get(&it.buildid).copied().cloned()));
            let Some(first_new) = bare.get(builds.len()) else {
                return Ok(builds);
            };
            since = first_new.complete_at.unwrap_or(since);
            builds.retain(|build| build.complete_at < Some(since));
        }
        builds.extend(self.finished(since, PROPERTIES).await?);
        Ok(builds)
    }

    /// One query covers every builder. Ids are given at the start, so only the finish time is a cursor.
    async fn finished(&self, since: i64, properties: &str) -> Result<Vec<WireBuild>> {
        const MOST: usize = 25 * PAGE;
        let mut builds = Vec::new();
        loop {
            let offset = builds.len();
            let path = format!(
                "builds?complete_at__ge={since}&order=complete_at&order=buildid&limit={PAGE}&offset={offset}&{properties}"
            );
            builds.extend(self.list(&path, "builds").await?);
            if builds.len() < offset + PAGE || builds.len() >= MOST {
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
        let mut found = self
            .list(
                &format!(
                    "builders/{}/builds/{}?{PROPERTIES}",
                    page.builder, page.number
                ),
                "builds",
            )
            .await?;
        found.pop().ok_or_else(|| {
            bad_input(format!(
                "{} has no build {} of builder {}; check the address",
                self.url, page.number, page.builder
            ))
        })
    }

    pub async fn failures_at(&self, page: &Page) -> Result<Vec<Failure>> {
        Ok(self
            .details(self.build_at(page).await?.buildid, Colour::Red, &[])
            .await?
            .failures)
    }

    /// A worker keeps its directory from build to build, so no build is fresh.
    pub(crate) async fn details(
        &self,
        build: u64,
        colour: Colour,
        uses: &[Uses],
    ) -> Result<Details> {
        let steps: Vec<Step> = self.list(&format!("builds/{build}/steps"), "steps").await?;
        let ended_as = |results: &'static [i64]| {
            (steps.iter()).filter(move |step| step.results.is_some_and(|it| results.contains(&it)))
        };
        let names = |results| ended_as(results).map(|step| step.name.clone()).collect();
        let passed = || ended_as(&[SUCCESS, WARNINGS]);
        // A step that may fail, as with `warnOnFailure`, shows its failure and leaves the build green.
        let (tolerated, failed): (&[i64], &[i64]) = match colour {
            Colour::Green => (&[FAILURE], &[]),
            _ => (&[], &[FAILURE]),
        };
        let mut details = Details {
            passed_steps: names(&[SUCCESS, WARNINGS]),
            skipped_steps: names(&[SKIPPED]),
            tolerated_steps: names(tolerated),
            ..Details::default()
        };
        for uses in uses {
            let Some(step) = passed().find(|step| Some(&step.name) == uses.step.as_ref()) else {
                continue;
            };
            let ids = details.checkouts.entry(uses.repo.clone()).or_default();
            if let Some(log) = self.logs(step).await?.first() {
                *ids = self.read(log).await?.checkouts()?;
            }
        }
        for step in ended_as(failed).take(MOST_FAILED_STEPS) {
            let failed = failure(step.name.clone(), self.diagnose(step).await?);
            // A script's own step holds the output of the steps that it opens, which come after it.
            let first = |failure: &Failure| {
                failure
                    .errors
                    .first()
                    .map(landbot_blame::BuildError::signature)
            };
            details
                .failures
                .retain(|earlier| first(earlier).is_none() || first(earlier) != first(&failed));
            details.failures.push(failed);
        }
        Ok(details)
    }

    /// Its text logs, standard output first.
    async fn logs(&self, step: &Step) -> Result<Vec<Log>> {
        let mut logs: Vec<Log> = self
            .list(&format!("steps/{}/logs", step.stepid), "logs")
            .await?;
        logs.retain(|log| log.kind != "h");
        logs.sort_by_key(|log| log.name != "stdio");
        Ok(logs)
    }

    /// Side logs speak only when standard output does not, or a failed test's would pass for a build's.
    async fn diagnose(&self, step: &Step) -> Result<Diagnosis> {
        for log in self.logs(step).await?.iter().take(MOST_LOGS) {
            let diagnosis = self.read(log).await?.diagnose().await?;
            if diagnosis.class != Class::None {
                return Ok(diagnosis);
            }
        }
        Ok(Diagnosis::default())
    }

    /// The stream letters stay, so that the reader knows the header, which holds the worker's environment.
    async fn read(&self, log: &Log) -> Result<Spool> {
        #[derive(Deserialize)]
        struct Chunk {
            content: String,
        }
        let mut spool = Spool::new()?;
        for offset in (0..log.num_lines.min(MOST_LOG_LINES)).step_by(LOG_WINDOW as usize) {
            let chunks: Vec<Chunk> = self
                .list(
                    &format!(
                        "logs/{}/contents?offset={offset}&limit={LOG_WINDOW}",
                        log.logid
                    ),
                    "logchunks",
                )
                .await?;
            for chunk in chunks {
                if !spool.add(chunk.content.as_bytes())? {
                    return Ok(spool);
                }
            }
        }
        Ok(spool)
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
