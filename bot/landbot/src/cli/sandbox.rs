//! `landbot sandbox`: a GitHub on loopback with one CMake project, and no landbot.

use std::{
    ffi::OsStr,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use landbot_sandbox::{
    Options, Visit,
    story::{Playground, WIDGET},
};

use super::{
    print,
    shell::{quoted, stop_signal},
};
use crate::{config::Config, failure::bad_input};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A new or empty directory, for the GitHub, your clone and the file `env`
    #[arg(long, required_unless_present = "browse")]
    dir: Option<PathBuf>,
    /// In place of a browser, open the address that `landbot init` printed and press each button
    #[arg(long, value_name = "URL", conflicts_with = "dir")]
    browse: Option<String>,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let Some(dir) = args.dir else {
        let first = Visit::to(&args.browse.unwrap_or_default()).map_err(bad_input)?;
        return first.click_through().await;
    };
    let entries = std::fs::create_dir_all(&dir).and_then(|()| dir.read_dir());
    let mut entries =
        entries.map_err(|error| bad_input(format!("cannot make {}: {error}", dir.display())))?;
    if entries.next().is_some() {
        return Err(bad_input(format!(
            "{} is not empty; remove it, or give another --dir",
            dir.display()
        )));
    }
    let (dir, stop) = (dir.canonicalize()?, stop_signal()?);
    let mut playground = Playground::set(&dir, Options::default()).await?;
    let (url, service) = (playground.github.url(), Config::default().listen);
    let env = write_env(
        &dir,
        &[
            ("GITHUB_SERVER_URL", url),
            ("GITHUB_API_URL", url),
            ("GITHUB_TOKEN", playground.user.token()),
            (
                "LANDBOT_CONFIG",
                &dir.join("landbot.toml").to_string_lossy(),
            ),
            ("LANDBOT_CACHE", &dir.join("cache").to_string_lossy()),
            ("LANDBOT_URL", &format!("http://{service}")),
        ],
    )?;
    eprintln!(
        "A GitHub with the project {WIDGET} is at {url}; Ctrl-C stops it.\n\
         Your clone is {}. In another shell:\n  . {}\n\
         Push a commit that breaks the build, and then ask in the clone which one it was:\n  landbot blame\n\
         Or set up the service, which reverts it:\n  landbot init {WIDGET} --url \"$LANDBOT_URL\"",
        playground.clone.display(),
        quoted(&env)
    );
    tokio::select! {
        ended = playground.run_builds(|line| drop(print(&line.to_string()))) => ended,
        () = stop => Ok(()),
    }
}

/// Writes `dir/env` in one rename, so that whoever waits for the file never reads half of it.
pub(super) fn write_env(dir: &Path, variables: &[(&str, impl AsRef<OsStr>)]) -> Result<PathBuf> {
    let (mut file, path) = (tempfile::NamedTempFile::new_in(dir)?, dir.join("env"));
    for (name, value) in variables {
        writeln!(file, "export {name}={}", quoted(value))?;
    }
    file.persist(&path)?;
    Ok(path)
}
