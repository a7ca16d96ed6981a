//! Asks the git program about a repository that libgit2 cannot open.

use std::{path::Path, process::Command};

use anyhow::{Context, bail};

pub fn rev_parse(path: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let output = Command::new("git")
        .arg("-C")
        .arg(path)
        .arg("rev-parse")
        .args(arguments)
        // A partial clone would fetch what it lacks. An empty list allows no protocol.
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "")
        .output()
        .context("this kind of repository needs the git program, which did not start")?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        bail!("{}", complaint.lines().next().unwrap_or("git failed"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
