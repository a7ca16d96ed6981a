//! Reactions to comments on issues, PRs and commits.

use serde::Deserialize;
use serde_json::{Value, json};

use super::issues::find;
use crate::http::call::{Answer, Call, Refusal, created, ok};
use crate::world::{Repo, World, issues::Comment};

const CONTENTS: [&str; 8] = [
    "+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes",
];

fn render<On>(
    world: &World,
    comment: &Comment<On>,
    (id, by, content): &(u64, String, String),
) -> Value {
    json!({"id": id, "node_id": format!("REA_{id}"), "user": world.user_json(by), "content": content, "created_at": comment.created_at})
}

pub fn list(world: &mut World, call: &Call) -> Answer {
    let comments = &world.repos[call.repo(world)?].comments;
    let comment = &comments[find(call, comments)?];
    ok(comment
        .reactions
        .iter()
        .map(|it| render(world, comment, it))
        .collect::<Value>())
}

pub fn create(world: &mut World, call: &Call) -> Answer {
    add(world, call, |repo| &mut repo.comments)
}

pub fn create_on_commit(world: &mut World, call: &Call) -> Answer {
    add(world, call, |repo| &mut repo.commit_comments)
}

/// The same reaction again is answered with the first, and 200.
fn add<On: Clone>(
    world: &mut World,
    call: &Call,
    comments: fn(&mut Repo) -> &mut Vec<Comment<On>>,
) -> Answer {
    #[derive(Deserialize)]
    struct New {
        content: String,
    }
    let (repo, New { content }, actor) = (call.repo(world)?, call.json()?, call.actor()?);
    if !CONTENTS.contains(&content.as_str()) {
        return Err(Refusal::invalid(
            "Reaction",
            "content",
            "Content is not included in the list",
        ));
    }
    let index = find(call, comments(&mut world.repos[repo]))?;
    let comment = comments(&mut world.repos[repo])[index].clone();
    if let Some(same) = comment
        .reactions
        .iter()
        .find(|(_, by, it)| by == actor && *it == content)
    {
        return ok(render(world, &comment, same));
    }
    let reaction = (world.new_id(), actor.to_owned(), content);
    let json = render(world, &comment, &reaction);
    comments(&mut world.repos[repo])[index]
        .reactions
        .push(reaction);
    created(json)
}
