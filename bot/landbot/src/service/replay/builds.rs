//! The builders, with no build that has yet to finish.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use landbot_core::{
    Time,
    model::{Build, Details},
    policy::Uses,
};

use super::{archive::Archive, past::Then};
use crate::ports::{Ci, CiKind, Clock, Listing, Wanted};

pub(super) struct CiThen {
    ci: Arc<dyn Ci>,
    archive: Arc<Archive>,
    then: Arc<Then>,
    /// By the time of their end.
    builds: Vec<Build>,
    /// When each builder's first build ended.
    builders: BTreeMap<String, Time>,
}

impl CiThen {
    pub fn new(
        ci: Arc<dyn Ci>,
        archive: Arc<Archive>,
        then: Arc<Then>,
        mut builds: Vec<Build>,
    ) -> Self {
        builds.sort_by_key(|build| build.finished);
        let newest_first = builds.iter().rev();
        let mut builders = BTreeMap::new();
        builders.extend(newest_first.map(|build| (build.builder.clone(), build.finished)));
        Self {
            ci,
            archive,
            then,
            builds,
            builders,
        }
    }
}

#[async_trait]
impl Ci for CiThen {
    fn kind(&self) -> &'static CiKind {
        self.ci.kind()
    }

    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing> {
        let now = self.then.now();
        let ended = &self.builds[..self.builds.partition_point(|it| it.finished <= now)];
        let new = &ended[ended.partition_point(|it| Some(it.finished) < since)..];
        let builders = self.builders.iter().filter(|(_, first)| **first <= now);
        Ok(Listing {
            builders: builders.map(|(name, _)| name.clone()).collect(),
            builds: (new.iter().filter(|it| wanted(&it.builder)).cloned()).collect(),
            read_to: None,
        })
    }

    async fn details(&self, build: &Build, uses: &[Uses]) -> Result<Details> {
        self.archive.details(&*self.ci, build, uses).await
    }

    async fn trail(&self, _: &str) -> Result<Option<Vec<Build>>> {
        Ok(None)
    }
}
