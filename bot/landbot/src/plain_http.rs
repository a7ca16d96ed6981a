//! HTTP with no credentials, for Buildbot, log storage and the service itself.

use std::time::Duration;

use anyhow::Result;

const CONNECT: Duration = Duration::from_secs(10);
/// Ends a download that trickles for ever.
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);
const MOST_REDIRECTS: usize = 5;

/// For servers that take no token. None of them can send it on to another.
pub fn plain_client(read_timeout: Duration) -> Result<reqwest::Client> {
    let agent = concat!("landbot/", env!("CARGO_PKG_VERSION"));
    Ok(reqwest::Client::builder()
        .user_agent(agent)
        .connect_timeout(CONNECT)
        .read_timeout(read_timeout)
        .timeout(LONGEST_DOWNLOAD)
        .redirect(reqwest::redirect::Policy::custom(stay_on_server))
        .build()?)
}

fn stay_on_server(attempt: reqwest::redirect::Attempt<'_>) -> reqwest::redirect::Action {
    let (to, earlier) = (attempt.url(), attempt.previous());
    let is_same = |from: &url::Url| {
        let is_upgrade = to.scheme() == "https" && to.port().is_none() && to.host() == from.host();
        is_upgrade || to.origin() == from.origin()
    };
    if earlier.len() > MOST_REDIRECTS {
        attempt.error(format!("it redirects more than {MOST_REDIRECTS} times"))
    } else if earlier.first().is_some_and(is_same) {
        attempt.follow()
    } else {
        let other = to.origin().ascii_serialization();
        attempt.error(format!("it redirects to another server, {other}"))
    }
}
