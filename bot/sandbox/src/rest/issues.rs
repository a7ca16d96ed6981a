//! Issues, labels, and comments on issues, PRs and commits.

use serde::Deserialize;
use serde_json::json;

use super::pulls::check_text;
use crate::clock::Time;
use crate::http::call::{Answer, Call, Refusal, check_length, created, no_content, ok};
use crate::world::issues::Comment;
use crate::world::{Key, Permission, RepoId, World};

#[derive(Deserialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Object { name: String },
}

fn apply_labels(world: &mut World, key: Key, actor: &str, labels: &[Label]) {
    for Label::Name(name) | Label::Object { name } in labels {
        world.set_label(key, actor, name, true);
    }
}

pub fn create(world: &mut World, call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct New {
        title: String,
        body: Option<String>,
        #[serde(default)]
        labels: Vec<Label>,
    }
    let (repo, new, actor) = (call.repo(world)?, call.json::<New>()?, call.actor()?);
    check_text("Issue", Some(&new.title), new.body.as_deref())?;
    let key = world.open_issue(repo, actor, &new.title, &new.body.unwrap_or_default());
    // GitHub drops other people's labels without a word.
    if call.require(world, repo, Permission::Write).is_ok() {
        apply_labels(world, key, actor, &new.labels);
    }
    created(world.issue_json(key))
}

pub fn get(world: &mut World, call: &Call) -> Answer {
    ok(world.issue_json(call.issue(world)?))
}

pub fn add_labels(world: &mut World, call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct New {
        labels: Vec<Label>,
    }
    let key = call.issue(world)?;
    call.require(world, key.repo, Permission::Triage)?;
    apply_labels(world, key, call.actor()?, &call.json::<New>()?.labels);
    ok(world.labels_json(key))
}

pub fn remove_label(world: &mut World, call: &Call) -> Answer {
    let key = call.issue(world)?;
    call.require(world, key.repo, Permission::Triage)?;
    if !world.set_label(key, call.actor()?, call.param("name"), false) {
        return Err(Refusal::new(404, "Label does not exist"));
    }
    ok(world.labels_json(key))
}

fn comment_body(call: &Call, resource: &str) -> Result<String, Refusal> {
    #[derive(Deserialize)]
    struct Text {
        body: String,
    }
    let Text { body } = call.json()?;
    if body.trim().is_empty() {
        return Err(Refusal::invalid(resource, "body", "Body cannot be blank"));
    }
    check_length(resource, &body).map(|()| body)
}

/// The place of the comment in the path.
pub(super) fn find<On>(call: &Call, comments: &[Comment<On>]) -> Result<usize, Refusal> {
    let id = call.id("id")?;
    comments
        .iter()
        .rposition(|comment| comment.id == id)
        .ok_or_else(Refusal::not_found)
}

pub fn create_comment(world: &mut World, call: &Call) -> Answer {
    let (key, body, actor) = (
        call.issue(world)?,
        comment_body(call, "IssueComment")?,
        call.actor()?,
    );
    let comment = world.new_comment(key.number, actor, &body);
    world.repos[key.repo].comments.push(comment.clone());
    world.touch(key);
    world.cross_reference(key, actor, &body);
    world.comment_hook(key.repo, &comment, "created", actor, json!({}));
    created(world.comment_json(key.repo, &comment))
}

pub fn get_comment(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let comments = &world.repos[repo].comments;
    ok(world.comment_json(repo, &comments[find(call, comments)?]))
}

fn changeable_comment(world: &World, call: &Call) -> Result<(RepoId, usize), Refusal> {
    let repo = call.repo(world)?;
    let index = find(call, &world.repos[repo].comments)?;
    call.require_owner(world, repo, &world.repos[repo].comments[index].author)
        .map(|()| (repo, index))
}

pub fn update_comment(world: &mut World, call: &Call) -> Answer {
    let ((repo, index), actor, now) =
        (changeable_comment(world, call)?, call.actor()?, world.now());
    let comment = &mut world.repos[repo].comments[index];
    let from = std::mem::replace(&mut comment.body, comment_body(call, "IssueComment")?);
    (comment.updated_at, comment.editor) = (now, Some(actor.to_owned()));
    let comment = comment.clone();
    let key = Key {
        repo,
        number: comment.on,
    };
    world.touch(key);
    world.cross_reference(key, actor, &comment.body);
    world.comment_hook(
        repo,
        &comment,
        "edited",
        actor,
        json!({"changes": {"body": {"from": from}}}),
    );
    ok(world.comment_json(repo, &comment))
}

pub fn delete_comment(world: &mut World, call: &Call) -> Answer {
    let (repo, index) = changeable_comment(world, call)?;
    let comment = world.repos[repo].comments.remove(index);
    world.comment_hook(repo, &comment, "deleted", call.actor()?, json!({}));
    no_content()
}

/// `since` goes by the last update, and includes its own second.
fn comments_since<'a>(
    world: &'a World,
    call: &Call,
    repo: RepoId,
) -> Result<Vec<&'a Comment<u64>>, Refusal> {
    let since = call.parsed::<Time>("since")?;
    Ok(world.repos[repo]
        .comments
        .iter()
        .filter(|comment| since.is_none_or(|since| comment.updated_at >= since))
        .collect())
}

pub fn list_comments(world: &mut World, call: &Call) -> Answer {
    let key = call.issue(world)?;
    let own = comments_since(world, call, key.repo)?
        .into_iter()
        .filter(|comment| comment.on == key.number);
    Ok(call.page(world, own, |comment| world.comment_json(key.repo, comment)))
}

pub fn list_repo_comments(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let mut comments = comments_since(world, call, repo)?;
    if call.query("sort") == Some("updated") {
        comments.sort_by_key(|comment| comment.updated_at);
    }
    // `direction` is ignored without `sort`.
    if call.query("sort").is_some() && call.query("direction") == Some("desc") {
        comments.reverse();
    }
    Ok(call.page(world, comments, |comment| world.comment_json(repo, comment)))
}

pub fn create_commit_comment(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let (sha, body) = (
        call.commit(world, repo)?.sha,
        comment_body(call, "CommitComment")?,
    );
    let comment = world.new_comment(sha, call.actor()?, &body);
    world.repos[repo].commit_comments.push(comment.clone());
    world.commit_comment_hook(repo, &comment);
    created(world.commit_comment_json(repo, &comment))
}

pub fn list_commit_comments(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let sha = call.commit(world, repo)?.sha;
    let own = world.repos[repo]
        .commit_comments
        .iter()
        .filter(|comment| comment.on == sha);
    Ok(call.page(world, own, |comment| {
        world.commit_comment_json(repo, comment)
    }))
}

/// Oldest first, with no way to ask for only the recent ones.
pub fn list_repo_commit_comments(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let all = &world.repos[repo].commit_comments;
    Ok(call.page(world, all, |comment| {
        world.commit_comment_json(repo, comment)
    }))
}

pub fn update_commit_comment(world: &mut World, call: &Call) -> Answer {
    let (repo, now) = (call.repo(world)?, world.now());
    let index = find(call, &world.repos[repo].commit_comments)?;
    call.require_owner(
        world,
        repo,
        &world.repos[repo].commit_comments[index].author,
    )?;
    let comment = &mut world.repos[repo].commit_comments[index];
    (comment.body, comment.updated_at) = (comment_body(call, "CommitComment")?, now);
    comment.editor = Some(call.actor()?.to_owned());
    ok(world.commit_comment_json(repo, &world.repos[repo].commit_comments[index]))
}
