//! Where a database is, and how it is opened.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use landbot_core::Span;
use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection, Executor,
    any::{AnyConnectOptions, AnyPoolOptions},
};
use url::Url;

use super::{
    Store,
    schema::{self, Dialect, LATEST},
    session::{self, Settings},
};
use crate::{
    config::{Config, PostgresUrl},
    failure::root_cause,
};

/// GitHub waits ten seconds for the answer to a webhook.
const CONNECT: Duration = Duration::from_secs(8);
const DRY_RUN_SCHEMA: &str = "landbot_dry_run";

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres {
        url: PostgresUrl,
        /// Without one, the user's own.
        schema: Option<&'static str>,
        /// How long a transaction may stand idle. A paused instance's locks go with it.
        idle: Span,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

/// The driver's errors repeat their cause at each level.
fn plain(error: sqlx::Error) -> anyhow::Error {
    anyhow!(root_cause(error))
}

impl Location {
    /// The service's database. A dry run has one of its own.
    pub fn of(config: &Config, dry_run: bool) -> Result<Self> {
        Ok(match config.database.postgres()? {
            Some(url) => Self::Postgres {
                url,
                schema: dry_run.then_some(DRY_RUN_SCHEMA),
                idle: config.database.lease,
            },
            None => Self::in_data_dir(config, dry_run),
        })
    }

    pub fn in_data_dir(config: &Config, dry_run: bool) -> Self {
        let name = if dry_run { "dry-run.db" } else { "landbot.db" };
        Self::Sqlite(config.data_dir.join(name))
    }

    pub(super) fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Postgres { .. } => Dialect::Postgres,
        }
    }

    pub(super) fn is_absent(&self) -> bool {
        matches!(self, Self::Sqlite(file) if !file.exists())
    }

    fn options(&self, access: Access) -> Result<AnyConnectOptions> {
        sqlx::any::install_default_drivers();
        let url = match self {
            Self::Sqlite(file) => {
                let path = Url::from_file_path(std::path::absolute(file)?)
                    .map_err(|()| anyhow!("{} is no path", file.display()))?;
                let mode = if access == Access::Read { "ro" } else { "rwc" };
                format!("sqlite://{}?mode={mode}", path.path()).parse()?
            }
            Self::Postgres { url, .. } => url.expose(),
        };
        Ok(AnyConnectOptions::from_url(&url)?)
    }

    async fn log_in(&self, access: Access) -> Result<AnyConnection> {
        let options = self.options(access)?;
        let connection = tokio::time::timeout(CONNECT, options.connect()).await;
        let connection = connection.map_err(|_| anyhow!("it does not answer"))?;
        connection.map_err(|error| match root_cause(error) {
            // The driver always sends it, and landbot stores no floats.
            cause if cause.contains("startup parameter: extra_float_digits") => anyhow!(
                "{cause}; add `ignore_startup_parameters = extra_float_digits` to PgBouncer's configuration"
            ),
            cause => anyhow!(cause),
        })
    }

    /// Unlike a pool, which tries again until its time is up, this says why it failed.
    pub(super) async fn connect(&self, access: Access) -> Result<AnyConnection> {
        let mut connection = self.log_in(access).await?;
        if let Self::Postgres { schema, idle, .. } = self {
            let mut other = self.log_in(access).await?;
            let check = session::ensure_unshared([&mut connection, &mut other]);
            (tokio::time::timeout(CONNECT, check).await).map_err(|_| {
                anyhow!("it does not answer two connections at once; if it is a pooler, give it a larger pool")
            })??;
            other.close().await?;
            (Settings::new(*schema, *idle, access).apply(&mut connection)).await?;
            let encoding: String = sqlx::query_scalar("SHOW server_encoding")
                .fetch_one(&mut connection)
                .await?;
            ensure!(
                matches!(&*encoding, "UTF8" | "SQL_ASCII"),
                "its encoding is {encoding}, which cannot hold every title; create it with ENCODING 'UTF8'"
            );
        }
        Ok(connection)
    }

    fn pool(&self, access: Access) -> Result<AnyPool> {
        let pool = match self {
            // One connection, because SQLite takes one writer and fails a reader that turns into a second.
            // A file cannot hang up, so it is not pinged before each query.
            Self::Sqlite(_) => AnyPoolOptions::new()
                .max_connections(1)
                .test_before_acquire(false),
            Self::Postgres { schema, idle, .. } => {
                let settings = Settings::new(*schema, *idle, access);
                AnyPoolOptions::new()
                    .acquire_timeout(CONNECT)
                    .after_connect(move |connection, _| {
                        Box::pin(settings.clone().apply(connection))
                    })
            }
        };
        Ok(pool.connect_lazy_with(self.options(access)?))
    }

    /// How many migrations it has had. This changes nothing, and fails for a newer release's.
    pub(super) async fn version(&self) -> Result<i64> {
        if self.is_absent() {
            return Ok(0);
        }
        let mut connection = self.connect(Access::Read).await?;
        let version = schema::version(&mut connection, self.dialect()).await;
        connection.close().await?;
        version
    }

    pub(super) async fn migrate(&self, version: i64) -> Result<()> {
        let mut migrator = schema::migrator(self.dialect());
        if let Self::Postgres {
            schema: Some(schema),
            ..
        } = self
        {
            migrator.create_schema(*schema);
        }
        let pool = self.pool(Access::Write)?;
        let migrated = migrator.run_to(version, &pool).await;
        pool.close().await;
        migrated.map_err(|error| anyhow!("{error}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => write!(f, "SQLite at {}", file.display()),
            Self::Postgres { url, schema, .. } => {
                write!(f, "PostgreSQL at {url}")?;
                schema.map_or(Ok(()), |schema| write!(f, ", schema {schema}"))
            }
        }
    }
}

fn cannot_open(location: &Location) -> String {
    format!("cannot open the database, {location}")
}

impl Store {
    fn on(pool: AnyPool, dialect: Dialect) -> Self {
        Self {
            pool,
            dialect,
            lease: None,
        }
    }

    /// Makes the tables, or brings them up to date.
    pub async fn open(location: &Location) -> Result<Self> {
        let open = async {
            match location.version().await {
                // Only a writer can roll back what a crash left, and it will meet any other fault itself.
                Err(error)
                    if location.dialect() == Dialect::Sqlite && error.is::<sqlx::Error>() => {}
                version => drop(version?),
            }
            let pool = location.pool(Access::Write)?;
            if location.dialect() == Dialect::Sqlite {
                let logged = pool.execute("PRAGMA journal_mode = WAL").await;
                logged.map_err(plain)?;
            }
            location.migrate(LATEST).await?;
            anyhow::Ok(Self::on(pool, location.dialect()))
        };
        open.await.with_context(|| cannot_open(location))
    }

    pub async fn open_sqlite(file: &Path) -> Result<Self> {
        Self::open(&Location::Sqlite(file.to_owned())).await
    }

    /// For a look at a service's database, which may be running. Nothing is made or upgraded.
    pub async fn open_to_read(location: &Location) -> Result<Self> {
        let open = async {
            let version = location.version().await?;
            ensure!(version > 0, "the service has not run on it yet");
            ensure!(
                version == LATEST,
                "it is from an older release; start the service once, which upgrades it"
            );
            Ok(Self::on(location.pool(Access::Read)?, location.dialect()))
        };
        open.await.with_context(|| cannot_open(location))
    }

    /// Gone when its last clone is dropped.
    pub async fn in_memory() -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .connect("sqlite::memory:")
            .await?;
        schema::migrator(Dialect::Sqlite).run(&pool).await?;
        Ok(Self::on(pool, Dialect::Sqlite))
    }

    /// Says in one line how the configured database stands, or why the service could not use it. Changes nothing.
    pub async fn check(config: &Config) -> Result<String> {
        let location = Location::of(config, false)?;
        let check = async {
            let version = location.version().await?;
            if version < LATEST && location.dialect() == Dialect::Postgres {
                let may_create: Option<bool> =
                    sqlx::query_scalar("SELECT has_schema_privilege(current_schema(), 'CREATE')")
                        .fetch_one(&mut location.connect(Access::Read).await?)
                        .await?;
                ensure!(
                    may_create == Some(true),
                    "its user may not create tables; make that user the database's owner"
                );
            }
            Ok(match version {
                0 => format!("{location}, to be made at the first start"),
                LATEST => format!("{location}, up to date"),
                _ => format!("{location}, to be upgraded at the next start"),
            })
        };
        check.await.with_context(|| cannot_open(&location))
    }
}
