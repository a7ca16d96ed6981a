//! Reviews, and the threads of comments on a PR's diff.

use serde::Deserialize;

use crate::http::call::{Answer, Call, Refusal, check_length, created, ok};
use crate::world::pulls::{Review, Thread, Verdict};
use crate::world::{Key, Permission, World};

#[derive(Deserialize)]
struct NewComment {
    body: String,
    path: Option<String>,
    line: Option<u64>,
    commit_id: Option<String>,
    in_reply_to: Option<u64>,
}

/// The commit reviewed, which is the head unless another of the PR's is named.
fn reviewed_commit(world: &World, key: Key, named: Option<&String>) -> Option<String> {
    let pull = world.pull(key);
    named
        .map_or(Some(&pull.head_sha), |sha| {
            pull.commits.contains(sha).then_some(sha)
        })
        .cloned()
}

fn add_review(
    world: &mut World,
    key: Key,
    author: &str,
    verdict: Verdict,
    body: String,
    sha: String,
) -> Review {
    let submitted_at = (verdict != Verdict::Pending).then(|| world.now());
    let review = Review {
        id: world.new_id(),
        author: author.to_owned(),
        verdict,
        body,
        sha,
        submitted_at,
    };
    world.pull_mut(key).reviews.push(review.clone());
    if submitted_at.is_some() {
        world.touch(key);
        world.cross_reference(key, author, &review.body);
        world.review_hook(key, &review, "submitted", author);
    }
    review
}

/// A thread with no comments yet, if the PR changes the file.
fn new_thread(world: &mut World, key: Key, comment: &NewComment, sha: &str) -> Option<Thread> {
    let file = world
        .pull(key)
        .files
        .iter()
        .find(|file| Some(&file.path) == comment.path.as_ref())?;
    let (path, patch) = (file.path.clone(), file.patch.clone());
    Some(Thread {
        id: world.new_id(),
        path,
        line: comment.line,
        sha: sha.to_owned(),
        patch,
        resolved: false,
        comments: Vec::new(),
    })
}

/// Adds a comment to `thread` and stores the thread, new or not.
fn add_comment(
    world: &mut World,
    key: Key,
    mut thread: Thread,
    review: &Review,
    body: &str,
) -> serde_json::Value {
    let comment = world.new_comment(review.id, &review.author, body);
    world.cross_reference(key, &review.author, body);
    thread.comments.push(comment.clone());
    let json = world.review_comment_json(key, &thread, &comment);
    let threads = &mut world.pull_mut(key).threads;
    match threads.iter_mut().find(|stored| stored.id == thread.id) {
        Some(stored) => *stored = thread,
        None => threads.push(thread),
    }
    json
}

pub fn create(world: &mut World, call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct New {
        event: Option<String>,
        commit_id: Option<String>,
        #[serde(default)]
        body: String,
        #[serde(default)]
        comments: Vec<NewComment>,
    }
    let (key, new, actor) = (call.pull(world)?, call.json::<New>()?, call.actor()?);
    let own = world.issue(key).author == actor;
    let verdict = match new.event.as_deref() {
        Some("APPROVE") if own => Err("Review Can not approve your own pull request"),
        Some("REQUEST_CHANGES") if own => {
            Err("Review Can not request changes on your own pull request")
        }
        Some("REQUEST_CHANGES" | "COMMENT") if new.body.is_empty() && new.comments.is_empty() => {
            Err("Review body can't be blank")
        }
        _ if check_length("Review", &new.body).is_err() => {
            Err("Review body is too long (maximum is 65536 characters)")
        }
        Some("APPROVE") => Ok(Verdict::Approved),
        Some("REQUEST_CHANGES") => Ok(Verdict::ChangesRequested),
        Some("COMMENT") => Ok(Verdict::Commented),
        Some(_) => Err("The event is not APPROVE, REQUEST_CHANGES or COMMENT"),
        None => Ok(Verdict::Pending),
    };
    let verdict = verdict.map_err(Refusal::unprocessable)?;
    let sha = reviewed_commit(world, key, new.commit_id.as_ref());
    let sha =
        sha.ok_or_else(|| Refusal::unprocessable("The commit is not part of the pull request"))?;
    let threads: Option<Vec<Thread>> = new
        .comments
        .iter()
        .map(|comment| new_thread(world, key, comment, &sha))
        .collect();
    let threads = threads.ok_or_else(|| Refusal::unprocessable("Path could not be resolved"))?;
    let review = add_review(world, key, actor, verdict, new.body, sha);
    for (thread, comment) in threads.into_iter().zip(&new.comments) {
        add_comment(world, key, thread, &review, &comment.body);
    }
    ok(world.review_json(key, &review))
}

pub fn list(world: &mut World, call: &Call) -> Answer {
    let key = call.pull(world)?;
    let visible = |review: &&Review| {
        review.verdict != Verdict::Pending || call.who.login() == Some(&review.author)
    };
    Ok(call.page(
        world,
        world.pull(key).reviews.iter().filter(visible),
        |review| world.review_json(key, review),
    ))
}

pub fn dismiss(world: &mut World, call: &Call) -> Answer {
    let (key, id) = (call.pull(world)?, call.id("id")?);
    call.require(world, key.repo, Permission::Write)?;
    let review = world
        .pull_mut(key)
        .reviews
        .iter_mut()
        .find(|review| review.id == id)
        .ok_or_else(Refusal::not_found)?;
    if !matches!(
        review.verdict,
        Verdict::Approved | Verdict::ChangesRequested
    ) {
        return Err(Refusal::unprocessable(
            "Only an approval or a request for changes can be dismissed",
        ));
    }
    review.verdict = Verdict::Dismissed;
    let review = review.clone();
    world.touch(key);
    world.review_hook(key, &review, "dismissed", call.actor()?);
    ok(world.review_json(key, &review))
}

pub fn create_comment(world: &mut World, call: &Call) -> Answer {
    const RESOURCE: &str = "PullRequestReviewComment";
    let (key, new) = (call.pull(world)?, call.json::<NewComment>()?);
    check_length(RESOURCE, &new.body)?;
    let sha = reviewed_commit(world, key, new.commit_id.as_ref());
    let sha = sha.ok_or_else(|| {
        Refusal::invalid(RESOURCE, "commit_id", "is not part of the pull request")
    })?;
    let thread = match new.in_reply_to {
        Some(id) => world
            .pull(key)
            .threads
            .iter()
            .find(|thread| thread.comments.iter().any(|comment| comment.id == id))
            .cloned(),
        None => new_thread(world, key, &new, &sha),
    };
    let thread =
        thread.ok_or_else(|| Refusal::invalid(RESOURCE, "path", "could not be resolved"))?;
    // A lone comment comes in a review of its own.
    let review = add_review(
        world,
        key,
        call.actor()?,
        Verdict::Commented,
        String::new(),
        sha,
    );
    created(add_comment(world, key, thread, &review, &new.body))
}

pub fn list_comments(world: &mut World, call: &Call) -> Answer {
    let key = call.pull(world)?;
    let threads = world.pull(key).threads.iter();
    let mut all: Vec<_> = threads
        .flat_map(|thread| thread.comments.iter().map(move |comment| (thread, comment)))
        .collect();
    all.sort_by_key(|(_, comment)| comment.id);
    Ok(call.page(world, all, |(thread, comment)| {
        world.review_comment_json(key, thread, comment)
    }))
}
