//! HTTP to servers on loopback.

/// A client with no root certificates, because reading the system's costs far more than a request.
pub fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder().tls_certs_only([]).no_proxy();
    builder.build().expect("a TLS provider is installed")
}

pub async fn get(url: impl reqwest::IntoUrl) -> reqwest::Result<reqwest::Response> {
    client().get(url).send().await
}
