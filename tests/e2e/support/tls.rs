//! HTTPS on loopback, under a certificate of its own.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tempfile::TempDir;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    process::Command,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

/// Has `openssl` write `server.key` and `server.crt` for 127.0.0.1 in its working directory.
pub async fn certify(mut openssl: Command) -> Result<()> {
    let made = openssl
        .args(["req", "-x509", "-noenc", "-subj", "/CN=server"])
        .args(["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"])
        .args(["-addext", "subjectAltName=IP:127.0.0.1"])
        .args(["-addext", "basicConstraints=CA:FALSE"])
        .args(["-keyout", "server.key", "-out", "server.crt"])
        .output()
        .await?;
    ensure!(made.status.success(), "{made:?}");
    Ok(())
}

/// It passes on all that it gets to a plain HTTP server.
pub struct Https {
    pub url: String,
    pub certificate: PathBuf,
    _task: JoinSet<()>,
    _dir: TempDir,
}

impl Https {
    pub async fn before(plain_url: &str) -> Result<Self> {
        let (dir, mut openssl) = (tempfile::tempdir()?, Command::new("openssl"));
        openssl.current_dir(dir.path());
        certify(openssl).await?;
        let certificate = dir.path().join("server.crt");
        #[expect(deprecated, reason = "landbot uses this provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_file(&certificate)?],
                PrivateKeyDer::from_pem_file(dir.path().join("server.key"))?,
            )?;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}", listener.local_addr()?);
        let (target, mut task) = (plain_url.replace("http://", ""), JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let (accept, target) = (acceptor.accept(client), target.clone());
                connections.spawn(async move {
                    let (mut client, mut server) =
                        (accept.await?, TcpStream::connect(target).await?);
                    copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        Ok(Self {
            url,
            certificate,
            _task: task,
            _dir: dir,
        })
    }
}
