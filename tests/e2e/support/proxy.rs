//! A real forward proxy, tinyproxy, which listens on loopback and connects nowhere else.

use std::{collections::BTreeMap, fs, net::TcpListener, process::Stdio};

use anyhow::{Context, Result};
use landbot_sandbox::{BOT_LOGIN, Channel, Exchange, Sandbox, story::wait_for};
use tempfile::TempDir;
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

pub struct Proxy {
    port: u16,
    _child: Child,
    dir: TempDir,
}

impl Proxy {
    pub async fn start() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let at = dir.path().display();
        fs::write(dir.path().join("hosts"), "^127\\.0\\.0\\.1$\n")?;
        let config = format!(
            "Listen 127.0.0.1\nPort {port}\nLogFile \"{at}/log\"\nLogLevel Connect\nTimeout 600\n\
             Filter \"{at}/hosts\"\nFilterDefaultDeny Yes\n"
        );
        fs::write(dir.path().join("config"), config)?;
        let child = Command::new("tinyproxy")
            .args(["-d", "-c", &format!("{at}/config")])
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start tinyproxy; run tests/setup/system.sh test")?;
        wait_for("the proxy to listen", || async {
            Ok(TcpStream::connect(("127.0.0.1", port)).await.ok())
        })
        .await?;
        Ok(Self {
            port,
            _child: child,
            dir,
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The setting of the environment variable `name` that sends a program's requests through it.
    pub fn variable(&self, name: &str) -> String {
        format!("{name}={}", self.url())
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.dir.path().join("log"))?)
    }

    /// It has carried each of the requests that the server at `url` has received.
    pub fn assert_carried_all(&self, url: &str, received: &[Exchange]) -> Result<()> {
        assert!(!received.is_empty());
        let (log, mut counts) = (self.log()?, BTreeMap::new());
        for it in received {
            let request = format!("{} {url}{}", it.method, it.path);
            *counts.entry(request).or_insert(0) += 1;
        }
        for (request, count) in counts {
            let carried = log.matches(&request).count();
            assert!(carried >= count, "{carried} of {count}: {request}");
        }
        Ok(())
    }

    /// It has carried every request that `github` got from landbot, and Buildbot's lists and logs.
    pub fn assert_carried(&self, github: &Sandbox, buildbot: &str) -> Result<()> {
        let (received, log) = (github.transcript().by(BOT_LOGIN).exchanges, self.log()?);
        self.assert_carried_all(github.url(), &received)?;
        for channel in [Channel::Rest, Channel::GraphQl, Channel::Git] {
            assert!(
                received.iter().any(|it| it.channel == channel),
                "{channel:?}"
            );
        }
        for path in ["builders", "builds?", "logs/"] {
            assert!(
                log.contains(&format!("GET {buildbot}api/v2/{path}")),
                "{path}"
            );
        }
        Ok(())
    }
}
