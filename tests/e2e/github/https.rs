//! GitHub over HTTPS, behind a company's proxy and certificate.

use anyhow::Result;

use crate::support::{
    process::{Service, landbot, run},
    proxy::Proxy,
    scene::*,
    tls::Https,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_is_opened_through_a_tunnel_and_only_to_a_server_that_is_trusted() -> Result<()> {
    let scene = Scene::green(OPEN).await?;
    let (https, proxy) = (
        Https::before(scene.github.url()).await?,
        Proxy::start().await?,
    );
    let config = scene.instance("service", "", &[(scene.github.url(), &https.url)])?;
    let mut doctor = landbot(scene.dir());
    scene.github.take_transcript();
    let untrusting = run(doctor.arg("doctor").arg("--config").arg(&config)).await;
    assert_eq!(untrusting.code, 1);
    assert_has(
        &untrusting.out,
        &["add it to the system's root certificates"],
    );
    assert!(scene.github.transcript().exchanges.is_empty());

    // These stand in for the system's root certificates.
    let [roots, git_roots] = ["SSL_CERT_FILE", "GIT_SSL_CAINFO"]
        .map(|name| format!("{name}={}", https.certificate.display()));
    let env = ["env", &roots, &git_roots, &proxy.variable("HTTPS_PROXY")];
    let service = Service::spawn_under(&env, &config, &[]).await?;
    let service = scene.hear(service).await?;
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.revert_of("Add volume").await?;
    service.untroubled().await?;

    // Neither the API nor git has gone around the proxy.
    drop(proxy);
    service.troubled_by("cannot reach GitHub").await?;
    service.troubled_by("cannot fetch").await.map(drop)
}
