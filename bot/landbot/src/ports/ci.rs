//! What the engine asks of a source of builds.

use anyhow::Result;
use async_trait::async_trait;
use landbot_blame::Class;
use landbot_core::{
    Time,
    model::{Build, Details},
    policy::{Source, Uses},
};
use serde::{Deserialize, Serialize};

/// One kind of source, with all that its callers need to know about what it can do.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CiKind {
    /// What a policy calls it.
    pub source: Source,
    /// For people: "… cannot be reached".
    pub name: &'static str,
    /// What its cursors are stored under. Unlike the name, it never changes.
    pub key: &'static str,
    /// A listing names every builder that exists, so one that is left out is gone.
    pub lists_all_builders: bool,
    /// One of its builds may only be the report of another source's, to which it then links.
    pub repeats_others: bool,
}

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

/// The log of one of a build's jobs is missing. It may come later, so the build is to be read again.
#[derive(Debug, thiserror::Error)]
#[error("there is no log of the job `{job}`; it may have expired")]
pub struct Incomplete {
    pub job: String,
    /// All that could be read, for a caller that can wait no longer.
    pub details: Details,
}

impl Incomplete {
    /// What was read before `error`, if that shows why the build failed.
    pub fn salvage(error: &anyhow::Error) -> Option<Details> {
        let details = &error.downcast_ref::<Self>()?.details;
        let mut classes = details.failures.iter().map(|it| it.class);
        (classes.any(|it| !matches!(it, Class::Unknown | Class::None))).then(|| details.clone())
    }
}

/// One source of builds of one repository's watched branch.
#[async_trait]
pub trait Ci: Send + Sync {
    fn kind(&self) -> &'static CiKind;
    /// Finished builds, without details: all since a time and perhaps some before, or else the last few.
    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing>;
    /// The last few builds in the fewest requests, for someone who is waiting. It may leave out earlier attempts.
    async fn latest(&self, wanted: Wanted<'_>) -> Result<Listing> {
        self.finished(wanted, None).await
    }
    async fn details(&self, build: &Build, uses: &[Uses]) -> Result<Details>;
    /// How each step ended, with no log read. `None` if that cannot be had more cheaply than the details.
    async fn steps(&self, _: &Build) -> Result<Option<Details>> {
        Ok(None)
    }
    /// Reads one log of a green build, to show that those of a red one could be read.
    async fn try_a_log(&self, _: &Build) -> Result<()> {
        Ok(())
    }
    /// The newest page of the builds from one second to another. `None` if there is no such list.
    async fn past(&self, _from: Time, _to: Time) -> Result<Option<Past>> {
        Ok(None)
    }
    /// If `url` is the page of a build here: that build, then earlier ones of its builder.
    async fn trail(&self, url: &str) -> Result<Option<Vec<Build>>>;
}
