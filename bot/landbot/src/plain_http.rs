//! The one place that builds HTTP clients, for GitHub, Buildbot, Discord and the service itself.
//!
//! Each obeys the proxy variables, trusts the system's root certificates, and gives every request a deadline
//! that runs to the last byte of its reply. A server that trickles therefore fails like one that is silent.

use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, redirect::Policy};

const CONNECT: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);
const MOST_REDIRECTS: usize = 5;

/// For requests that carry no secret. It follows redirects on the same server only.
pub fn plain_client(server: &str, deadline: Duration) -> Result<Client> {
    build(server, deadline, Policy::custom(stay_on_server))
}

/// For requests that carry a token or a password. It follows no redirect.
pub fn credential_client(server: &str, deadline: Duration) -> Result<Client> {
    build(server, deadline, Policy::none())
}

/// As [`plain_client`], with time enough for a large log.
pub fn download_client(server: &str) -> Result<Client> {
    plain_client(server, LONGEST_DOWNLOAD)
}

/// A proxy tunnels HTTPS, but relays plain HTTP itself. Some then close the connection after one reply without
/// saying so, and a second request on it is lost.
fn is_relayed(server: &str, proxies: &Matcher) -> bool {
    (server.parse::<Uri>())
        .is_ok_and(|it| it.scheme_str() == Some("http") && proxies.intercept(&it).is_some())
}

fn build(server: &str, deadline: Duration, redirects: Policy) -> Result<Client> {
    // An error only means that a provider is installed already.
    #[expect(
        deprecated,
        reason = "the other provider needs CMake to build and takes minutes longer"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let is_relayed = is_relayed(server, &Matcher::from_env());
    Client::builder()
        .pool_max_idle_per_host(if is_relayed { 0 } else { usize::MAX })
        .user_agent(concat!("landbot/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT)
        .read_timeout(LONGEST_SILENCE)
        .timeout(deadline)
        .redirect(redirects)
        .build()
        .context("cannot make an HTTP client; check the system's root certificates")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_http_through_a_proxy_is_relayed() {
        let proxy = Matcher::builder().all("http://127.0.0.1:1");
        let proxies = proxy.no("near.example").build();
        assert!(is_relayed("http://lab.example:8010/ci", &proxies));
        assert!(!is_relayed("https://lab.example", &proxies));
        assert!(!is_relayed("http://near.example", &proxies));
    }
}
