//! Where builds come from: one trait over Buildbot, Actions, and check runs and statuses.

use std::{
    io::{BufRead, BufReader, Read, Seek, Write},
    sync::{Arc, LazyLock},
};

use anyhow::Result;
use async_trait::async_trait;
use landbot_blame::Diagnosis;
use landbot_core::{
    Time,
    model::{Build, Details, Failure},
    policy::{Policy, Source, Uses},
};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::{
    buildbot::Buildbot,
    github::{Actions, Checks, GitHub},
};

pub type Wanted<'a> = &'a (dyn Fn(&str) -> bool + Sync);

#[derive(Default)]
pub struct Listing {
    /// Those that exist, whether or not they have built lately.
    pub builders: Vec<String>,
    pub builds: Vec<Build>,
    /// The end of the last build that was looked at, wanted or not, if the next listing may start there.
    pub read_to: Option<Time>,
}

/// A page of old builds, of every builder.
#[derive(Default, Serialize, Deserialize)]
pub struct Past {
    pub builds: Vec<Build>,
    /// If there may be more, they are no later than this.
    pub rest: Option<Time>,
}

/// One source of builds of one repository's watched branch.
#[async_trait]
pub trait Ci: Send + Sync {
    fn source(&self) -> Source;
    /// For people: "… cannot be reached".
    fn name(&self) -> &'static str;
    /// Finished builds, without details: all since a time and perhaps some before, or else the last few.
    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing>;
    async fn details(&self, build: &Build, uses: &[Uses]) -> Result<Details>;
    /// The newest page of the builds from one second to another. `None` if there is no such list.
    async fn past(&self, _from: Time, _to: Time) -> Result<Option<Past>> {
        Ok(None)
    }
    /// If `url` is the page of a build here: that build, then earlier ones of its builder.
    async fn trail(&self, url: &str) -> Result<Option<Vec<Build>>>;
}

/// The sources that a policy's builders need. Statuses come last, because one may only repeat a build.
pub fn for_policy(policy: &Policy, github: &Arc<GitHub>) -> Result<Vec<Arc<dyn Ci>>> {
    let has = |source| policy.builders.iter().any(|group| group.source == source);
    let branch = policy.watched();
    let mut sources: Vec<Arc<dyn Ci>> = Vec::new();
    if let Some(url) = policy.buildbot.as_ref().filter(|_| has(Source::Buildbot)) {
        sources.push(Arc::new(Buildbot::new(url, branch.clone())?));
    }
    if has(Source::Actions) {
        sources.push(Arc::new(Actions::new(github.clone(), branch.clone())));
    }
    if has(Source::Checks) {
        sources.push(Arc::new(Checks::new(github.clone(), branch)));
    }
    Ok(sources)
}

/// A log on its way from a server. It goes to a file, so its size costs no memory.
pub struct Spool {
    file: std::fs::File,
    size: usize,
}

impl Spool {
    const LARGEST: usize = 256 << 20;

    pub fn new() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            size: 0,
        })
    }

    /// Returns whether there is room for more.
    pub fn add(&mut self, bytes: &[u8]) -> Result<bool> {
        self.file.write_all(bytes)?;
        self.size += bytes.len();
        Ok(self.size < Self::LARGEST)
    }

    pub async fn diagnose(&mut self) -> Result<Diagnosis> {
        self.file.rewind()?;
        let file = self.file.try_clone()?;
        Ok(tokio::task::spawn_blocking(|| landbot_blame::diagnose(file)).await??)
    }

    /// The commits that git says it checked out, and ids that stand alone on a line.
    pub fn checkouts(&mut self) -> Result<Vec<String>> {
        const MOST: usize = 20;
        /// A longer line is read in pieces, so that it costs no memory either.
        const PIECE: u64 = 64 << 10;
        static CHECKOUT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"HEAD is now at ([0-9a-f]{7,40})|^(?:[oe]|\S+Z )?'?([0-9a-f]{40})'?\s*$")
                .expect("a valid pattern")
        });
        self.file.rewind()?;
        let (mut ids, mut line) = (Vec::new(), Vec::new());
        let mut log = BufReader::new(&self.file);
        while ids.len() < MOST && (&mut log).take(PIECE).read_until(b'\n', &mut line)? > 0 {
            let id = CHECKOUT
                .captures(&line)
                .and_then(|found| found.get(1).or(found.get(2)));
            ids.extend(id.map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()));
            line.clear();
        }
        Ok(ids)
    }
}

pub fn failure(step: String, diagnosis: Diagnosis) -> Failure {
    const MOST_ERRORS: usize = 30;
    Failure {
        step,
        class: diagnosis.class,
        errors: diagnosis.errors.into_iter().take(MOST_ERRORS).collect(),
    }
}
