//! The sources of builds, each with its rebuilder. A new one is a module here with a [`Provider`], and
//! one entry in [`PROVIDERS`].

pub mod actions;
pub mod buildbot;
pub mod checks;
mod local;

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures_util::future::BoxFuture;
use landbot_core::{model::Failure, policy::Policy};

pub use self::{actions::Actions, checks::Checks, local::Local};
use crate::{
    config::RebuildsConfig,
    github::GitHub,
    ports::{Ci, CiKind, Rebuilders},
};

/// The registry.
const PROVIDERS: [&dyn Provider; 3] = [&buildbot::Entry, &actions::Entry, &checks::Entry];

/// Makes a client for GitHub, if one is needed. Someone who asks only about Buildbot needs no token.
pub type LazyGitHub<'a> = &'a (dyn Fn() -> BoxFuture<'a, Result<Arc<GitHub>>> + Sync);

/// How to reach one kind of source.
#[async_trait]
trait Provider: Sync {
    fn kind(&self) -> &'static CiKind;

    /// The builds of the branch that `policy` watches.
    fn connect(&self, policy: &Policy, github: &Arc<GitHub>) -> Result<Arc<dyn Ci>>;

    /// Every builder there, whether or not `policy` names it.
    async fn builder_names(&self, policy: &Policy, github: LazyGitHub<'_>) -> Result<Vec<String>> {
        let ci = self.connect(policy, &github().await?)?;
        Ok(ci.finished(&|_| true, None).await?.builders)
    }

    fn is_build_page(&self, _url: &str) -> bool {
        false
    }

    /// The failed steps of the build whose page is `url`. `None` if that is no page of this kind of source.
    async fn failures_at(&self, _url: &str, _: LazyGitHub<'_>) -> Result<Option<Vec<Failure>>> {
        Ok(None)
    }

    /// Adds those of its kind that the operator's configuration names.
    fn add_rebuilders(
        &self,
        _: &RebuildsConfig,
        _: &Arc<GitHub>,
        _: &mut Rebuilders,
    ) -> Result<()> {
        Ok(())
    }
}

/// Those that a policy's builders need. One that may repeat another's builds comes after it.
fn providers_of(policy: &Policy) -> Result<Vec<&'static dyn Provider>> {
    let sources = || policy.builders.iter().map(|group| group.source);
    let mut providers = PROVIDERS.to_vec();
    providers.retain(|it| sources().any(|source| source == it.kind().source));
    for source in sources() {
        let is_known = providers.iter().any(|it| it.kind().source == source);
        ensure!(is_known, "landbot cannot read builds from {source:?}");
    }
    providers.sort_by_key(|it| it.kind().repeats_others);
    Ok(providers)
}

/// The sources that a policy's builders need, in the order to read them.
pub fn for_policy(policy: &Policy, github: &Arc<GitHub>) -> Result<Vec<Arc<dyn Ci>>> {
    let providers = providers_of(policy)?.into_iter();
    providers.map(|it| it.connect(policy, github)).collect()
}

/// Every builder at the policy's sources.
pub async fn builder_names(policy: &Policy, github: LazyGitHub<'_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for provider in providers_of(policy)? {
        names.extend(provider.builder_names(policy, github).await?);
    }
    Ok(names)
}

pub fn is_build_page(url: &str) -> bool {
    PROVIDERS.iter().any(|it| it.is_build_page(url))
}

/// The failed steps of the build whose page is `url`. `None` if that is no build's page.
pub async fn failures_at(url: &str, github: LazyGitHub<'_>) -> Result<Option<Vec<Failure>>> {
    for provider in PROVIDERS {
        if let Some(failures) = provider.failures_at(url, github).await? {
            return Ok(Some(failures));
        }
    }
    Ok(None)
}

/// The rebuilders that the operator's configuration names. A local one is never among them.
pub fn rebuilders(config: &RebuildsConfig, github: &Arc<GitHub>) -> Result<Rebuilders> {
    let mut all = Rebuilders::within(config.allowance());
    for provider in PROVIDERS {
        provider.add_rebuilders(config, github, &mut all)?;
    }
    Ok(all)
}
