//! The files that point an ordinary landbot service at the stage.

use std::fs::OpenOptions;
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{PROJECT, Stage};

const SECRET: u32 = 0o600;
const PUBLIC: u32 = 0o644;

impl Stage {
    /// Writes the App's secrets, the policies and `landbot.toml`, whose path it returns.
    /// The builders are those of the Buildbot master at `buildbot`, or else Actions workflows.
    pub fn write_config(&self, listen: SocketAddr, buildbot: Option<&str>) -> Result<PathBuf> {
        self.write("app.pem", SECRET, &self.github.app_key()?)?;
        self.write("webhook-secret", SECRET, &self.github.webhook_secret())?;

        let (source, master) = match buildbot {
            Some(url) => ("buildbot", format!("buildbot = {}\n", json!(url))),
            None => ("actions", String::new()),
        };
        let project = include_str!("policies/llvm-project.toml").replace("{source}", source);
        std::fs::create_dir_all(self.dir.join("policies"))?;
        self.write(
            "policies/llvm-project.toml",
            PUBLIC,
            &project.replace("# {buildbot}\n", &master),
        )?;
        self.write(
            "policies/llvm-test-suite.toml",
            PUBLIC,
            include_str!("policies/llvm-test-suite.toml"),
        )?;

        // A JSON string is a TOML string too.
        let [data_dir, policies, key, secret] =
            ["service", "policies", "app.pem", "webhook-secret"]
                .map(|name| Value::from(self.dir.join(name).to_string_lossy()));
        let (url, app_id) = (self.github.url(), self.github.app_id());
        let config = format!(
            r#"listen = "{listen}"
data_dir = {data_dir}
policies = {policies}
default_repo = "{PROJECT}"

[github]
api_url = "{url}"
git_url = "{url}"
app_id = {app_id}
private_key_file = {key}
webhook_secret_file = {secret}

[timing]
poll = "500ms"
write_spacing = "0s"
"#
        );
        self.write("landbot.toml", PUBLIC, &config)
    }

    fn write(&self, name: &str, mode: u32, text: &str) -> Result<PathBuf> {
        let path = self.dir.join(name);
        write(&path, mode, text).map(|()| path)
    }
}

pub(crate) fn write_secret(path: &Path, text: &str) -> Result<()> {
    write(path, SECRET, text)
}

fn write(path: &Path, mode: u32, text: &str) -> Result<()> {
    let file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode)
        .open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
