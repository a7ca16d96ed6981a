//! A real Buildbot master, whose builds are written into its database and not run.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Result, ensure};
use landbot_core::Time;
use landbot_sandbox::{MAIN, story::wait_for};
use serde_json::json;
use sqlx::{
    Connection, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};
use tokio::process::{Child, Command};

use super::free_port;
use crate::measure::output;

/// Buildbot's codes for a step or a build.
const SUCCESS: i64 = 0;
const FAILURE: i64 = 2;

pub struct Lab {
    pub url: String,
    dir: PathBuf,
    database: SqliteConnection,
    builders: HashMap<String, i64>,
    _master: Child,
}

pub struct Build {
    pub builder: String,
    pub commit: String,
    pub started: Time,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub name: &'static str,
    pub has_failed: bool,
    pub log: String,
}

impl Build {
    /// Makes `name` its last step, and a failed one.
    pub fn fail(&mut self, name: &'static str, log: String) {
        let before = self.steps.iter().take_while(|step| step.name != name);
        self.steps.truncate(before.count());
        self.steps.push(Step {
            name,
            has_failed: true,
            log,
        });
    }

    pub fn is_red(&self) -> bool {
        self.steps.iter().any(|step| step.has_failed)
    }
}

fn result(has_failed: bool) -> i64 {
    if has_failed { FAILURE } else { SUCCESS }
}

impl Lab {
    pub async fn start(dir: &Path, builders: &[String]) -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let program = root.join(".cache/buildbot/bin/buildbot");
        ensure!(
            program.exists(),
            "Buildbot is not installed: run tests/setup/buildbot.sh"
        );
        output(
            std::process::Command::new(&program)
                .arg("create-master")
                .arg(dir),
        )?;
        fs::copy(root.join("tests/buildbot/crowd.py"), dir.join("master.cfg"))?;
        let (port, log) = (free_port()?, dir.join("twistd.log"));
        let printed = File::options().create(true).append(true).open(&log)?;
        let master = Command::new(&program)
            .args(["start", "--nodaemon"])
            .arg(dir)
            .env("LAB_WEB_PORT", port.to_string())
            .env("LAB_BUILDERS", builders.join(" "))
            .stdin(Stdio::null())
            .stdout(printed.try_clone()?)
            .stderr(printed)
            .kill_on_drop(true)
            .spawn()?;
        wait_for("the Buildbot master to start", || async {
            let log = fs::read_to_string(&log)?;
            ensure!(!log.contains("startup failed"), "{log}");
            Ok(log.contains("BuildMaster is running").then_some(()))
        })
        .await?;

        // The builds have no requests behind them.
        let options = SqliteConnectOptions::new()
            .filename(dir.join("state.sqlite"))
            .foreign_keys(false)
            .synchronous(SqliteSynchronous::Off);
        let mut database = SqliteConnection::connect_with(&options).await?;
        // This only spares the run the master's own time.
        sqlx::query("CREATE INDEX builds_complete_at ON builds (complete_at)")
            .execute(&mut database)
            .await?;
        let builders: Vec<(String, i64)> = sqlx::query_as("SELECT name, id FROM builders")
            .fetch_all(&mut database)
            .await?;
        Ok(Self {
            url: format!("http://127.0.0.1:{port}"),
            dir: dir.to_owned(),
            database,
            builders: builders.into_iter().collect(),
            _master: master,
        })
    }

    /// How many requests it has answered.
    pub fn requests(&self) -> Result<usize> {
        Ok(fs::read_to_string(self.dir.join("http.log"))?
            .lines()
            .count())
    }

    pub async fn finish(&mut self, build: &Build, now: Time) -> Result<()> {
        let insert = "INSERT INTO builds (number, builderid, buildrequestid, workerid, masterid, started_at, complete_at, state_string, results)
            SELECT COALESCE(MAX(number), 0) + 1, $1, 1, 1, 1, $2, $3, '', $4 FROM builds WHERE builderid = $1";
        let id = sqlx::query(insert)
            .bind(self.builders[&build.builder])
            .bind(build.started.timestamp())
            .bind(now.timestamp())
            .bind(result(build.is_red()))
            .execute(&mut self.database)
            .await?
            .last_insert_rowid();
        let properties =
            json!({ "revision": build.commit, "branch": MAIN, "workername": "worker" });
        sqlx::query(
            "INSERT INTO build_properties SELECT $1, key, json_quote(value), '' FROM json_each($2)",
        )
        .bind(id)
        .bind(properties.to_string())
        .execute(&mut self.database)
        .await?;
        for (step, number) in build.steps.iter().zip(0..) {
            self.add_step(id, number, step).await?;
        }
        Ok(())
    }

    async fn add_step(&mut self, build: i64, number: i64, step: &Step) -> Result<()> {
        let insert = "INSERT INTO steps (number, name, buildid, state_string, results, urls_json) VALUES ($1, $2, $3, '', $4, '[]')";
        let id = sqlx::query(insert)
            .bind(number)
            .bind(step.name)
            .bind(build)
            .bind(result(step.has_failed))
            .execute(&mut self.database)
            .await?
            .last_insert_rowid();
        // Each line starts with the letter of its stream.
        let lines: Vec<String> = step.log.lines().map(|line| format!("o{line}")).collect();
        let insert = "INSERT INTO logs VALUES ($1, 'stdio', 'stdio', $1, 1, $2, 's');
            INSERT INTO logchunks VALUES ($1, 0, $2 - 1, $3, 0)";
        sqlx::query(insert)
            .bind(id)
            .bind(i64::try_from(lines.len())?)
            .bind(lines.join("\n").into_bytes())
            .execute(&mut self.database)
            .await?;
        Ok(())
    }
}
