//! A real PostgreSQL server of a test's own, on loopback, and a real PgBouncer in front of it.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use landbot::{config::PostgresUrl, store::Location};
use landbot_core::Span;
use landbot_sandbox::story::wait_for;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    sync::Mutex,
};

/// As it stands in an address. No log or error may hold its first word.
pub const PASSWORD: &str = "hunter2%2F%40";
const NOBODY: u32 = 65534;
/// The server stops at once when its standard input closes, so it cannot outlive the tests.
const RUN: &str =
    r#"exec 3<&0; "$0" "$@" & server=$!; (read -r _ <&3; kill -QUIT $server) & wait $server"#;

pub struct Postgres {
    server: Mutex<Option<Child>>,
    port: u16,
    dir: TempDir,
}

fn programs() -> Result<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let debian = debian
        .map(|it| it.path().join("bin"))
        .filter(|it| it.join("initdb").exists());
    std::env::var_os("POSTGRES_BIN")
        .map(PathBuf::from)
        .or(debian.max())
        .context("no PostgreSQL: run tests/setup/postgres.sh")
}

/// As the owner of `dir`.
fn command(dir: &Path, program: impl AsRef<Path>) -> Result<Command> {
    let (mut command, owner) = (Command::new(program.as_ref()), dir.metadata()?);
    command.uid(owner.uid()).gid(owner.gid()).current_dir(dir);
    Ok(command)
}

impl Postgres {
    /// Its databases sort text as English does, like most real ones.
    pub async fn start() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        // PostgreSQL does not run as root.
        if dir.path().metadata()?.uid() == 0 {
            std::os::unix::fs::chown(&dir, Some(NOBODY), Some(NOBODY))?;
        }
        std::fs::write(dir.path().join("password"), "hunter2/@")?;
        let made = command(dir.path(), programs()?.join("initdb"))?
            .args([
                "data",
                "--no-sync",
                "--username=landbot",
                "--auth=md5",
                "--pwfile=password",
            ])
            .args([
                "--encoding=UTF8",
                "--locale=C",
                "--locale-provider=icu",
                "--icu-locale=en-US",
            ])
            .output()
            .await?;
        ensure!(
            made.status.success(),
            "{}",
            String::from_utf8_lossy(&made.stderr)
        );
        let postgres = Self {
            server: Mutex::default(),
            port: free_port()?,
            dir,
        };
        postgres.resume().await?;
        Ok(postgres)
    }

    pub async fn resume(&self) -> Result<()> {
        let server = command(self.dir.path(), "sh")?
            .args(["-c", RUN])
            .arg(programs()?.join("postgres"))
            .args([
                "-D",
                "data",
                "-h",
                "127.0.0.1",
                "-k",
                "",
                "-F",
                "-B",
                "16MB",
            ])
            .args(["-p", &self.port.to_string(), "-c", "log_min_messages=panic"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()?;
        *self.server.lock().await = Some(server);
        let url = self.url("postgres");
        wait_for("PostgreSQL to start", || async {
            Ok(connect(&url).await.ok().map(drop))
        })
        .await
    }

    /// As a power cut: no connection is told, and the next start recovers from the log.
    pub async fn crash(&self) -> Result<()> {
        let mut server = self
            .server
            .lock()
            .await
            .take()
            .context("it is not running")?;
        drop(server.stdin.take());
        server.wait().await?;
        Ok(())
    }

    /// From now on it takes only TLS. Returns the file of its certificate, which is for 127.0.0.1 alone.
    pub async fn demand_tls(&self) -> Result<PathBuf> {
        self.crash().await?;
        let data = self.dir.path().join("data");
        super::tls::certify(command(&data, "openssl")?).await?;
        std::fs::write(data.join("postgresql.auto.conf"), "ssl = on\n")?;
        std::fs::write(
            data.join("pg_hba.conf"),
            "hostssl all all 127.0.0.1/32 md5\n",
        )?;
        self.resume().await?;
        Ok(data.join("server.crt"))
    }

    fn url(&self, database: &str) -> String {
        format!(
            "postgres://landbot:{PASSWORD}@127.0.0.1:{}/{database}",
            self.port
        )
    }

    /// Makes an empty database, and returns its address.
    pub async fn create(&self, name: &str) -> Result<String> {
        self.create_with(name, "").await
    }

    pub async fn create_with(&self, name: &str, options: &str) -> Result<String> {
        let create = AssertSqlSafe(format!("CREATE DATABASE {name} {options}"));
        connect(&self.url("postgres"))
            .await?
            .execute(create)
            .await?;
        Ok(self.url(name))
    }
}

/// A real PgBouncer in front of one server.
pub struct PgBouncer {
    _process: Child,
    /// The server's port, and its own.
    ports: [u16; 2],
}

impl Postgres {
    /// `settings` are more lines for its section `[pgbouncer]`.
    pub async fn behind_pgbouncer(&self, settings: &str) -> Result<PgBouncer> {
        let (dir, port) = (self.dir.path(), free_port()?);
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_file = users\n{settings}\n",
            self.port
        );
        std::fs::write(dir.join("users"), "\"landbot\" \"hunter2/@\"\n")?;
        std::fs::write(dir.join(format!("{port}.ini")), config)?;
        let process = command(dir, "sh")?
            .args(["-c", &RUN.replace("-QUIT", "-TERM"), "pgbouncer", "-q"])
            .arg(format!("{port}.ini"))
            .env("PATH", format!("{}:/usr/sbin", std::env::var("PATH")?))
            .stdin(Stdio::piped())
            .spawn()?;
        wait_for(
            "PgBouncer, which tests/setup/postgres.sh installs",
            || async {
                let connected = tokio::net::TcpStream::connect(("127.0.0.1", port)).await;
                Ok(connected.ok().map(drop))
            },
        )
        .await?;
        Ok(PgBouncer {
            _process: process,
            ports: [self.port, port],
        })
    }
}

impl PgBouncer {
    /// What it needs before it takes landbot's driver.
    pub const IGNORES: &str = "ignore_startup_parameters = extra_float_digits";

    /// The address through it of the database at `direct`.
    pub fn url(&self, direct: &str) -> String {
        let [server, own] = self.ports.map(|port| format!(":{port}/"));
        direct.replace(&server, &own)
    }
}

fn free_port() -> Result<u16> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    Ok(listener.local_addr()?.port())
}

/// To either kind of database, past landbot.
pub async fn connect(url: &str) -> Result<AnyConnection> {
    sqlx::any::install_default_drivers();
    Ok(AnyConnection::connect(url).await?)
}

pub fn sqlite_url(file: &Path) -> String {
    format!("sqlite://{}?mode=rwc", file.display())
}

pub async fn execute(url: &str, sql: &str) -> Result<()> {
    let mut connection = connect(url).await?;
    connection.execute(AssertSqlSafe(sql)).await?;
    Ok(connection.close().await?)
}

/// The one column of text that `sql` selects.
pub async fn select(url: &str, sql: &str) -> Result<Vec<String>> {
    let mut connection = connect(url).await?;
    let rows = sqlx::query_scalar(AssertSqlSafe(sql))
        .fetch_all(&mut connection)
        .await?;
    connection.close().await?;
    Ok(rows)
}

pub fn location(url: &str) -> Result<Location> {
    Ok(Location::Postgres {
        url: PostgresUrl::try_from(url.to_owned()).map_err(anyhow::Error::msg)?,
        schema: None,
        idle: Span::seconds(60),
    })
}
