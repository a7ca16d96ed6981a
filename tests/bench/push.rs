//! Counts what the push of a revert sends, when the server's branch has moved since the last fetch.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, Result};
use landbot::{config::GitHubConfig, git::Mirrors, github::GitHub, ports::Git};
use landbot_core::{RepoName, Sha, Time, model::Branch, record::Proposal};

use crate::{big_repo::git, measure::output};

/// An empty repository that borrows the objects of `repo`.
fn borrower(dir: &Path, repo: &Path) -> Result<()> {
    git2::Repository::init_bare(dir)?;
    let objects = repo.join("objects");
    let alternates = dir.join("objects/info/alternates");
    Ok(fs::write(
        alternates,
        objects.as_os_str().as_encoded_bytes(),
    )?)
}

pub async fn objects_sent(repo: &Path) -> Result<u32> {
    let (dir, name): (_, RepoName) = (tempfile::tempdir()?, "acme/project".parse()?);
    let [server, mirror] =
        ["server", "mirrors"].map(|it| dir.path().join(format!("{it}/{name}.git")));
    let id = |name| -> Result<Sha> {
        Ok(output(git(repo).args(["rev-parse", name]))?
            .trim()
            .parse()?)
    };
    let (tip, undone) = (id("main")?, id("main~10")?);
    borrower(&server, repo)?;
    borrower(&mirror, repo)?;
    // The server keeps the pack as it arrives, and tells of no branch but its own.
    for setting in [
        ["receive.unpackLimit", "1"],
        ["core.alternateRefsCommand", "true"],
    ] {
        output(git(&server).arg("config").args(setting))?;
    }
    let who = ["-c", "user.name=git", "-c", "user.email=git@example.org"];
    let ahead = [
        "commit-tree",
        "-m",
        "Move on",
        "-p",
        tip.as_str(),
        &format!("{tip}^{{tree}}"),
    ];
    let ahead = output(git(&server).args(who).args(ahead))?;
    output(git(&server).args(["update-ref", "refs/heads/main", ahead.trim()]))?;

    let config = GitHubConfig {
        // Nothing is asked of it.
        api_url: "http://127.0.0.1:1".parse()?,
        git_url: format!("file://{}/server", dir.path().display()).parse()?,
        ..GitHubConfig::default()
    };
    let forge = Arc::new(GitHub::as_user(&config, "unused".into())?);
    let mirrors = Mirrors::new(dir.path().join("mirrors"), &config, forge, None);
    let proposal = Proposal {
        onto: name.commit(&tip),
        undo: vec![undone],
        dated: Time::default(),
        branch: "revert".to_owned(),
        base: "main".to_owned(),
        title: "Revert".to_owned(),
        body: String::new(),
        draft: false,
        is_reapply: false,
        commit_body: None,
        author: None,
    };
    let head = mirrors.commit(&proposal).await?;
    let branch = Branch {
        repo: name,
        name: "revert".to_owned(),
    };
    mirrors.push(&branch, &head).await??;

    // The server adds the bases of deltas to the pack, so this is the most that can have been sent.
    let files = fs::read_dir(server.join("objects/pack"))?.flatten();
    let pack = (files.map(|it| it.path())).find(|it| it.extension() == Some("pack".as_ref()));
    let pack = fs::read(pack.context("the server has no new pack")?)?;
    let count = pack.get(8..).and_then(<[u8]>::first_chunk);
    Ok(u32::from_be_bytes(*count.context("the pack is cut short")?))
}
