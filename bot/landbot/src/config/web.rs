//! The `[web]` section.

use std::net::SocketAddr;

use landbot_core::RepoName;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// Who reaches the status page, and what it may show.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    /// The status page's address as its readers know it, for links to it.
    #[schemars(with = "Option<String>")]
    pub public_url: Option<Url>,
    /// A second address, which serves `/webhooks/*` and nothing else.
    pub webhook_listen: Option<SocketAddr>,
    /// The private repositories that the pages, the API, the metrics and Discord may show.
    pub show_private: Vec<RepoName>,
}

impl WebConfig {
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let is_bad = |url: &Url| !super::is_plain_address(url);
        (self.public_url.as_ref().is_some_and(is_bad))
            .then_some("`public_url` must be a web address with no query and no login in it")
    }

    pub fn incident_url(&self, id: &str) -> Option<Url> {
        incident_url(self.public_url.as_ref()?, id)
    }
}

/// The page of an incident, on the status page at `site`.
pub fn incident_url(site: &Url, id: &str) -> Option<Url> {
    let mut url = site.clone();
    let path = url.path_segments_mut().ok();
    path?.pop_if_empty().extend(["incidents", id]);
    Some(url)
}
