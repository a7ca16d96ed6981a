//! Puts a scene where the release 0.1.0 left off.
//!
//! `released.sql` is a dump of that release's database, and `released.jsonl` lists all that had happened on
//! GitHub by then, its own writes included. That release's code made both, so neither is ever edited.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use landbot_core::Time;
use landbot_sandbox::{BOT_LOGIN, Person};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use crate::support::{
    postgres::{execute, sqlite_url},
    scene::{COMPILER, OPEN, Scene},
};

/// What stands for the sandbox's address in both files.
const OLD_URL: &str = "http://github.test";

#[derive(Deserialize)]
struct Event {
    /// The story is set in the future, because the sandbox's clock starts at the present and only advances.
    at: Time,
    #[serde(flatten)]
    action: Action,
    /// The id or the commit that came of it at the time.
    made: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    /// Names the first commit of a scene's repository.
    Start { repo: String },
    Commit {
        by: String,
        repo: String,
        branch: String,
        message: String,
        files: Vec<(String, String)>,
    },
    Request {
        by: String,
        method: String,
        path: String,
        body: Value,
    },
    /// `logged` builds the compiler's tip.
    Build,
}

/// Today's sandbox gives other ids and commits than the recorded one did. This maps the old to the new.
struct Names {
    url: String,
    known: BTreeMap<String, String>,
    word: Regex,
}

impl Names {
    fn add(&mut self, old: String, new: String) {
        // A command's id is its comment's, padded with zeros.
        let pad = |id: &str| format!("{id:0>20}");
        self.known.extend([(pad(&old), pad(&new)), (old, new)]);
    }

    fn translate(&self, text: &str) -> String {
        let translate = |found: &Captures<'_>| {
            let old = &found[0];
            // A commit may be abbreviated.
            match self.known.iter().find(|(name, _)| name.starts_with(old)) {
                Some((name, new)) if name == old => new.clone(),
                Some((_, new)) => new[..old.len()].to_owned(),
                None => old.to_owned(),
            }
        };
        (self.word.replace_all(text, translate)).replace(OLD_URL, &self.url)
    }
}

/// A scene whose engine has just started on the released database. Its transcript begins there.
pub async fn restore() -> Result<Scene> {
    let mut scene = Scene::new(OPEN, OPEN).await?;
    let mut names = Names {
        url: scene.github.url().to_owned(),
        known: BTreeMap::new(),
        word: Regex::new("[0-9a-f]{7,40}")?,
    };
    for line in include_str!("released.jsonl").lines() {
        let event: Event = serde_json::from_str(&names.translate(line))?;
        let wait = (event.at - scene.github.now()).to_std();
        scene.github.advance(wait.unwrap_or(Duration::ZERO));
        let new = perform(&scene, event.action).await.context(line)?;
        let recorded: Event = serde_json::from_str(line)?;
        if let Some((old, new)) = recorded.made.zip(new) {
            names.add(old, new);
        }
    }
    scene.database = scene.dir().join("released.db");
    let dump = names.translate(include_str!("released.sql"));
    execute(&sqlite_url(&scene.database), &dump).await?;
    scene.pass(60);
    scene.github.take_transcript();
    scene.restart().await?;
    Ok(scene)
}

/// Returns the id or the commit that comes of it.
async fn perform(scene: &Scene, action: Action) -> Result<Option<String>> {
    let person = |login: &str| -> Result<Person> {
        match login {
            BOT_LOGIN => scene.github.as_app(COMPILER),
            _ => scene.github.person(login),
        }
    };
    Ok(match action {
        Action::Start { repo } => Some(scene.tip(&repo)),
        Action::Commit {
            by,
            repo,
            branch,
            message,
            files,
        } => {
            let files = Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)));
            Some(
                person(&by)?
                    .commit(&repo, &branch, &message, &files)
                    .await?,
            )
        }
        Action::Request {
            by,
            method,
            path,
            body,
        } => {
            let reply = person(&by)?.api(method.parse()?, &path, body).await?;
            let id = reply["id"].as_u64().map(|id| id.to_string());
            id.or(reply["sha"].as_str().map(str::to_owned))
        }
        Action::Build => {
            scene.build_unseen("logged").await?;
            let runs = format!("/repos/{COMPILER}/actions/runs?per_page=1");
            Some(scene.reviewer.get(&runs).await?["workflow_runs"][0]["id"].to_string())
        }
    })
}
