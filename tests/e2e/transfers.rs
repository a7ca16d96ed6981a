//! Fetches and pushes: what they send, how long they may take, and what is tried again.

use std::{convert::Infallible, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{body::Body, response::IntoResponse};
use landbot::{
    config::Config,
    git::{Deadlines, Mirrors},
    github::GitHub,
    ports::Git,
};
use landbot_core::{Time, model::Branch, record::Proposal};
use landbot_sandbox::{MAIN, story::wait_for};

use crate::support::{scene::*, server::Server};

fn branch(name: &str) -> Branch {
    Branch {
        repo: COMPILER.parse().unwrap(),
        name: name.to_owned(),
    }
}

/// Mirrors in `dir` that fetch and push as the App.
async fn mirrors(scene: &Scene, dir: &Path) -> Result<Mirrors> {
    let config = Config::load(Some(&scene.config_file()))?.github;
    let github = GitHub::as_app(&config, [&branch(MAIN).repo]).await?;
    Ok(Mirrors::new(
        dir.to_owned(),
        &config,
        Arc::new(github),
        None,
    ))
}

/// Pushes a commit of `count` files, each with a text of its own.
async fn push_files(scene: &Scene, name: &str, count: usize) -> Result<String> {
    let paths = Vec::from_iter((0..count).map(|number| format!("{name}/{number}")));
    let files = Vec::from_iter(paths.iter().map(|it| (it.as_str(), it.as_str())));
    scene.neighbour.commit(COMPILER, MAIN, name, &files).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_sends_only_the_revert_though_the_branch_has_moved() -> Result<()> {
    let (scene, dir) = (Scene::new("", "").await?, tempfile::tempdir()?);
    push_files(&scene, "many", 200).await?;
    let undone = scene.innocent(COMPILER).await?.parse()?;
    let mirrors = mirrors(&scene, dir.path()).await?;
    mirrors.fetch(&branch(MAIN)).await?;
    let proposal = Proposal {
        onto: branch(MAIN).repo.commit(&undone),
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

    scene.innocent(COMPILER).await?;
    mirrors.push(&branch("landbot/revert"), &head).await??;
    let sent = scene.github.pushed_objects();
    assert!(matches!(sent[..], [1..=3]), "{sent:?}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_is_tried_again_unless_a_rule_refused_it() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.land_typo().await?;
    let timeout = "Unable to determine if workflow can be created or updated due to timeout; \
        `workflows` scope may be required.";
    scene.github.refuse_pushes(Some(timeout));
    assert!(!scene.build_unseen("logged").await?);
    scene.tick_in_trouble().await?;
    assert_has(
        &format!("{:?}", scene.engine.troubles()),
        &["due to timeout"],
    );
    scene.github.refuse_pushes(None);
    scene.after_hours(1).await?;
    scene.only(COMPILER, "Revert").await?;

    let mirrors = mirrors(&scene, &scene.dir().join("mirrors")).await?;
    let (name, tip) = (branch("landbot/other"), scene.tip(COMPILER).parse()?);
    for (why, is_final) in [
        ("Internal Server Error", false),
        ("failure", false),
        ("push declined due to repository rule violations", true),
        (
            "refusing to allow a GitHub App to create or update workflow",
            true,
        ),
    ] {
        scene.github.refuse_pushes(Some(why));
        let pushed = mirrors.push(&name, &tip).await;
        assert_has(&format!("{pushed:?}"), &[why]);
        assert_eq!(pushed.is_ok(), is_final, "{why}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn git_gets_a_new_token_when_its_own_is_refused() -> Result<()> {
    let (scene, dir) = (Scene::new("", "").await?, tempfile::tempdir()?);
    scene.github.set_private(COMPILER, true)?;
    let mirrors = mirrors(&scene, dir.path()).await?;
    mirrors.fetch(&branch(MAIN)).await?;
    let minted = || {
        let sent = scene.github.take_transcript().exchanges.into_iter();
        sent.filter(|it| it.path.ends_with("/access_tokens"))
            .count()
    };
    minted();

    let tip = scene.innocent(COMPILER).await?;
    scene.github.expire_tokens();
    mirrors.fetch(&branch(MAIN)).await?;
    mirrors.fetch(&branch(MAIN)).await?;
    assert_eq!(minted(), 1);
    scene.github.expire_tokens();
    mirrors.push(&branch("other"), &tip.parse()?).await??;
    assert_eq!(scene.github.branch(COMPILER, "other")?, Some(tip));

    // A person's token cannot be renewed.
    let config = Config::load(Some(&scene.config_file()))?.github;
    let github = Arc::new(GitHub::as_user(&config, "revoked".into())?);
    let mirrors = Mirrors::new(dir.path().to_owned(), &config, github, None);
    let fetched = mirrors.fetch(&branch(MAIN)).await;
    assert_has(&format!("{fetched:?}"), &["Authentication failed"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transfer_that_trickles_is_ended_with_all_its_processes() -> Result<()> {
    // Each answer holds a clone of this for as long as someone listens to it.
    let listened = Arc::new(());
    let weak = Arc::downgrade(&listened);
    let server = Server::start(move |_| {
        let bytes = futures_util::stream::unfold(weak.upgrade(), async |listened| {
            tokio::time::sleep(Duration::from_millis(50)).await;
            Some((Ok::<_, Infallible>("0"), listened))
        });
        Body::from_stream(bytes).into_response()
    })
    .await;
    let ((github, config), dir) = (server.as_github()?, tempfile::tempdir()?);
    let second = Duration::from_secs(1);
    let deadlines = Deadlines {
        first_fetch: second,
        fetch: second,
        push: second,
    };
    let mirrors = Mirrors::new(dir.path().to_owned(), &config, Arc::new(github), None);
    let mirrors = mirrors.with_deadlines(deadlines);
    let fetched = mirrors.fetch(&branch(MAIN)).await;
    assert_has(&format!("{fetched:?}"), &["cannot fetch", "more than 1s"]);
    let mirror = git2::Repository::open_bare(dir.path().join(format!("{COMPILER}.git")))?;
    let head = mirror.blob(b"")?.to_string().parse()?;
    let pushed = mirrors.push(&branch("other"), &head).await;
    assert_has(&format!("{pushed:?}"), &["cannot push", "more than 1s"]);
    wait_for("git to hang up", || async {
        Ok((Arc::strong_count(&listened) == 1).then_some(()))
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_is_tidied_without_rewriting_its_large_pack() -> Result<()> {
    let (scene, dir) = (Scene::new("", "").await?, tempfile::tempdir()?);
    push_files(&scene, "many", 200).await?;
    let mirrors = mirrors(&scene, dir.path()).await?;
    mirrors.fetch(&branch(MAIN)).await?;
    let path = dir.path().join(format!("{COMPILER}.git"));
    let files = |name| -> Vec<_> {
        let files = std::fs::read_dir(path.join("objects").join(name));
        files
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
            .collect()
    };
    let large = files("pack");

    // With these settings, git's own upkeep would join all packs at the end of the next fetch.
    let mirror = git2::Repository::open_bare(&path)?;
    for (key, value) in [
        ("fetch.unpackLimit", 1),
        ("gc.autoPackLimit", 1),
        ("gc.autoDetach", 0),
    ] {
        mirror.config()?.set_i32(key, value)?;
    }
    scene.innocent(COMPILER).await?;

    // Loose objects that no ref reaches, as a revert's commit is before its push.
    let is_counted = |text: &String| {
        let id = git2::Oid::hash_object(git2::ObjectType::Blob, text.as_bytes());
        id.is_ok_and(|id| id.as_bytes()[0] == 0x17)
    };
    let texts = (0..)
        .map(|it: u32| it.to_string())
        .filter(is_counted)
        .take(10);
    let loose = Vec::from_iter(texts.map(|text| mirror.blob(text.as_bytes()).unwrap()));
    mirrors.fetch(&branch(MAIN)).await?;
    wait_for("the repack", || async {
        Ok(files("17").is_empty().then_some(()))
    })
    .await?;
    assert!(!large.is_empty() && large.iter().all(|file| file.exists()));
    assert!(loose.iter().all(|id| mirror.find_blob(*id).is_ok()));
    Ok(())
}
